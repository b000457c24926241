//! Meshes of polygons, disks and shapes with holes.

use itertools::Itertools;
use spade::Triangulation as _;

use super::border::Border;
use super::path::{Circle, Path};
use super::triangulation::Triangulation;
use super::{Request, estimate};
use crate::mesh::figure::Resolution;
use crate::mesh::{Facet, Mesh, Order, Shape, point};

/// The most cells that thin parts may need beyond those of the wanted size.
const MOST_THIN_CELLS: f64 = 2e7;

pub fn check(border: &Border) -> Result<(), String> {
    let segments = border.segments(f64::INFINITY, |_| Vec::new())?;
    let triangulation = Triangulation::new(border, &segments, f64::INFINITY)?;
    triangulation.refuse_near_contact()?;
    triangulation.inside().map(drop)
}

pub fn mesh(border: &Border, request: &Request) -> Result<Mesh, String> {
    let Resolution::Size(size) = request.resolution else {
        return Err("`cells` needs a box or a rectangle without holes; give `size` instead".into());
    };
    check(border)?;
    let size = size / request.transform.scale;
    let estimate = estimate::cells(border, size);
    request.check_count(estimate.total(), 2)?;
    if estimate.thin > MOST_THIN_CELLS {
        return Err(format!(
            "it is so thin that well-shaped triangles would number about {:.1e}; describe a thin layer as a rectangle, \
             whose cells may be stretched",
            estimate.thin
        ));
    }
    let map = request.transform.mapping();
    let segments = border.segments(size, |path| request.marks.breaks(&|t| map(path.at(t))))?;
    let mut triangulation = Triangulation::new(border, &segments, size)?;
    triangulation.refine()?;
    let circles = circles_by_label(border);
    let mesh = (0..request.refinements).fold(triangles(&triangulation)?, |mesh, _| halved(mesh, &circles));
    Ok(finished(mesh, request.order, &circles))
}

/// For each label, the circle that its curves lie on, if they do. The arcs of a circle are the only curves with its
/// label.
pub fn circles_by_label(border: &Border) -> Vec<Option<Circle>> {
    let mut circles = vec![None; border.labels.len()];
    for curve in &border.curves {
        if let Path::Arc(arc) = curve.path {
            circles[curve.label as usize] = Some(arc.circle);
        }
    }
    circles
}

/// Halves the edges of a first-order mesh.
pub fn halved(mesh: Mesh, circles: &[Option<Circle>]) -> Mesh {
    finished(mesh, Order::Second, circles).subdivided()
}

pub fn finished(plain: Mesh, order: Order, circles: &[Option<Circle>]) -> Mesh {
    let mut mesh = if order == Order::Second { plain.elevated() } else { plain };
    follow_circles(&mut mesh, circles);
    mesh
}

fn triangles(triangulation: &Triangulation) -> Result<Mesh, String> {
    let (border, delaunay) = (triangulation.border, &triangulation.delaunay);
    let mut mesh = Mesh { labels: border.labels.clone(), ..Mesh::new(2, Order::First) };
    let mut numbers = vec![None; delaunay.num_vertices()];
    for (face, cell) in triangulation.inside()?.into_iter().zip(0..) {
        let edges = delaunay.face(face).adjacent_edges();
        let nodes = edges.map(|edge| {
            *numbers[edge.from().index()].get_or_insert_with(|| {
                mesh.points.push(triangulation.place(edge.from().data()));
                mesh.points.len() as u32 - 1
            })
        });
        mesh.push_cell(Shape::Triangle, nodes);
        mesh.skin.extend(edges.iter().zip(0..).filter_map(|(edge, side)| {
            let curve = &border.curves[triangulation.segment_along(edge.fix())?.1.curve];
            Some(Facet { cell, side, label: curve.label, sag: curve.sag })
        }));
    }
    Ok(mesh)
}

/// Gives the facets on circles their exact sag, and moves their middle nodes onto the circles.
fn follow_circles(mesh: &mut Mesh, circles_by_label: &[Option<Circle>]) {
    for number in 0..mesh.skin.len() {
        let facet = mesh.skin[number];
        let Some(&Some(circle)) = circles_by_label.get(facet.label as usize) else { continue };
        let nodes = mesh.facet_nodes(&facet, mesh.order).collect_vec();
        mesh.skin[number].sag = circle.sag(point::distance(mesh.point(nodes[0]), mesh.point(nodes[1])));
        if let Some(&middle) = nodes.get(2) {
            mesh.points[middle as usize] = circle.project(mesh.point(middle));
        }
    }
}
