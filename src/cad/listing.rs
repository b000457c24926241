//! Asks Gmsh for the solids of a file, with their faces.

use super::cache::Folder;
use super::gmsh::Failure;
use super::motion::Motion;
use super::{Face, Solid};
use crate::mesh::{Bounds, point};

/// Gmsh's time limit in seconds: for any file, and for each megabyte.
const SECONDS: [f64; 2] = [60.0, 10.0];

const SCRIPT: &str = r#"
Printf("list") > "list";
solids() = Volume{:};
For i In {0 : #solids() - 1}
  b() = BoundingBox Volume{solids(i)};
  Printf("solid %.0f %.17g %.17g %.17g %.17g %.17g %.17g %.17g", solids(i), Mass Volume{solids(i)},
         b(0), b(1), b(2), b(3), b(4), b(5)) >> "list";
  faces() = Unique(Abs(Boundary{Volume{solids(i)};}));
  For j In {0 : #faces() - 1}
    c() = CenterOfMass Surface{faces(j)};
    Printf("face %.0f %.17g %.17g %.17g %.17g", faces(j), Mass Surface{faces(j)}, c(0), c(1), c(2)) >> "list";
    vertices() = Unique(PointsOf{Surface{faces(j)};});
    For k In {0 : #vertices() - 1}
      c() = Point{vertices(k)};
      Printf("vertex %.17g %.17g %.17g", c(0), c(1), c(2)) >> "list";
    EndFor
  EndFor
EndFor
"#;

/// The solids of a file of so many `bytes`, without their names. Gmsh's lengths are divided by `unit`.
pub fn read(folder: &Folder, bytes: usize, unit: f64) -> Result<Vec<Solid>, String> {
    let list = folder.outcome_of(SCRIPT, SECONDS[0] + SECONDS[1] * bytes as f64 / 1e6);
    let list =
        list.and_then(|done| Ok(std::fs::read_to_string(done.join("list"))?)).map_err(|failure| match failure {
            Failure::Refused(cause) => format!("{cause}; the file may be damaged, so export it again"),
            Failure::Final(cause) => cause,
        })?;
    let (mut solids, scaled) = (Vec::<Solid>::new(), |at| point::scale(at, 1.0 / unit));
    for line in list.lines().skip(1) {
        let (kind, numbers) = line.split_once(' ').unwrap_or_default();
        let numbers: Vec<f64> =
            numbers.split(' ').filter_map(|it| it.parse().ok()).filter(|it: &f64| it.is_finite()).collect();
        match (kind, &numbers[..], solids.last_mut()) {
            ("solid", &[tag, volume, x0, y0, z0, x1, y1, z1], _) => solids.push(Solid {
                name: String::new(),
                aliases: Vec::new(),
                volume: volume.abs() / unit.powi(3),
                bounds: Bounds::of([[x0, y0, z0], [x1, y1, z1]].map(scaled)),
                faces: Vec::new(),
                tag: tag as u32,
                original: (solids.len(), Motion::NONE),
            }),
            ("face", &[tag, area, x, y, z], Some(solid)) => {
                let (area, centre) = (area / unit.powi(2), scaled([x, y, z]));
                solid.faces.push(Face { tag: tag as u32, name: None, area, centre, vertices: Vec::new() });
            }
            ("vertex", &[x, y, z], Some(Solid { faces, .. })) => {
                faces.last_mut().into_iter().for_each(|face| face.vertices.push(scaled([x, y, z])));
            }
            _ => {
                return Err(format!(
                    "Gmsh cannot measure solid {}; repair it, and export it again",
                    solids.len().max(1)
                ));
            }
        }
    }
    Ok(solids)
}
