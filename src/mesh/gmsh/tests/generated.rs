//! Files that Gmsh itself writes.

use std::f64::consts::PI;
use std::process::Command;

use itertools::{Itertools, iproduct};

use super::*;
use crate::mesh::{Facet, Order, Shape, point};

const FORMATS: [&str; 4] = ["-format msh22", "-format msh22 -bin", "-format msh41", "-format msh41 -bin"];

/// A quarter of a ring between the radii 1 and 2: triangles inside 1.5, and quadrangles outside.
const RING: &str = "
    Point(1) = {0, 0, 0};
    For i In {0:2}
        Point(10 + i) = {1 + i / 2, 0, 0, 0.4}; Point(20 + i) = {0, 1 + i / 2, 0, 0.4};
        Circle(30 + i) = {10 + i, 1, 20 + i};
    EndFor
    For i In {0:1}
        Line(10 + i) = {10 + i, 11 + i}; Line(20 + i) = {20 + i, 21 + i};
    EndFor
    Curve Loop(1) = {10, 31, -20, -30}; Plane Surface(1) = {1};
    Curve Loop(2) = {-11, 31, 21, -32}; Plane Surface(2) = {2};
    Transfinite Curve{31, 32} = 7; Transfinite Surface{2}; Recombine Surface{2};";
const FLAT_GROUPS: &str = r#"
    Physical Surface("inner", 1) = {1}; Physical Surface("all", 2) = {1, 2};
    Physical Curve("bore", 1) = {30}; Physical Curve(7) = {30, 32};"#;
const SOLID_GROUPS: &str = r#"
    Physical Volume("inner", 1) = {1}; Physical Volume("all", 2) = {Volume{:}};
    Physical Surface("bore", 1) = {out[5]};"#;

fn gmsh(geometry: &str, options: &str) -> Vec<u8> {
    std::fs::read(written(geometry, options).path().join("part.msh")).unwrap()
}

fn written(geometry: &str, options: &str) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("part.geo"), format!("{geometry}\n")).unwrap();
    let mut command = Command::new("gmsh");
    command.current_dir(&folder).args(["part.geo", "-3", "-o", "part.msh"]).args(options.split_whitespace());
    let output = command.output().expect("these tests need gmsh");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    folder
}

fn file(geometry: &str, options: &str) -> Result<File, String> {
    File::parse("part.msh".into(), &gmsh(geometry, options))
}

fn whole(geometry: &str) -> Mesh {
    mesh_of(&file(geometry, "").unwrap(), None).unwrap()
}

fn assert_ring(file: &File, shapes: &[Shape], tolerance: f64) {
    let mesh = mesh_of(file, Some(&["inner", "2"])).unwrap();
    assert_eq!(mesh.shapes.iter().copied().unique().sorted_by_key(|&shape| shape as u8).collect_vec(), shapes);
    for mesh in [mesh.refined(), mesh.clone().elevated(), mesh] {
        mesh.assert_sound();
        assert!(
            (mesh.measure(Default::default()) / (0.75 * PI) - 1.0).abs() < tolerance,
            "{}",
            mesh.measure(Default::default())
        );
        assert!((mesh.measure_of("bore") / (0.5 * PI) - 1.0).abs() < tolerance);
        assert_eq!(mesh.measure_of("bore"), mesh.measure_of("1"));
    }
    let inner = mesh_of(file, Some(&["inner"])).unwrap();
    assert!((inner.measure(Default::default()) / (1.25 / 4.0 * PI) - 1.0).abs() < 2.0 * tolerance);
}

#[test]
fn every_shape_order_and_format_is_read() {
    let models = [
        (format!("{RING}{FLAT_GROUPS}"), &[Shape::Triangle, Shape::Quadrangle][..]),
        (
            format!("{RING} out[] = Extrude{{0, 0, 1}}{{Surface{{1, 2}}; Layers{{2}}; Recombine;}};{SOLID_GROUPS}"),
            &[Shape::Hexahedron, Shape::Prism],
        ),
        (
            format!(
                "{} out[] = Extrude{{0, 0, 1}}{{Surface{{1, 2}};}};{SOLID_GROUPS}",
                RING.replace("Recombine Surface{2};", "")
            ),
            &[Shape::Tetrahedron],
        ),
    ];
    let orders = [
        ("", 0.02),
        ("Mesh.ElementOrder = 2;", 1e-4),
        ("Mesh.ElementOrder = 2; Mesh.SecondOrderIncomplete = 1;", 1e-4),
    ];
    for ((geometry, shapes), (order, tolerance), format) in iproduct!(&models, orders, FORMATS) {
        assert_ring(&file(&format!("{geometry}{order}"), format).unwrap(), shapes, tolerance);
    }
}

#[test]
fn parametric_and_partitioned_files_are_read() {
    let solid = format!("{RING} out[] = Extrude{{0, 0, 1}}{{Surface{{1, 2}}; Layers{{2}}; Recombine;}};{SOLID_GROUPS}");
    for (extra, format) in iproduct!(["-save_parametric", "-part 3", "-part 3 -part_ghosts"], FORMATS) {
        let options = format!("{format} {extra}");
        assert_ring(
            &file(&format!("{RING}{FLAT_GROUPS}"), &options).unwrap(),
            &[Shape::Triangle, Shape::Quadrangle],
            0.02,
        );
        assert_ring(&file(&solid, &options).unwrap(), &[Shape::Hexahedron, Shape::Prism], 0.02);
    }
}

#[test]
fn the_files_of_partitions_hold_each_cell_once() {
    let solid = format!("{RING} out[] = Extrude{{0, 0, 1}}{{Surface{{1, 2}}; Layers{{2}}; Recombine;}};");
    let geometries = [RING.to_owned(), format!("{RING}{FLAT_GROUPS}"), format!("{solid}{SOLID_GROUPS}"), solid];
    for (geometry, format) in iproduct!(&geometries, FORMATS) {
        let folder = written(geometry, &format!("{format} -part 3 -part_split -part_ghosts"));
        let cells = |file: File| {
            assert!(file.cell_groups().is_empty() || file.ungrouped_cells() == 0);
            let all = geometry.contains("Physical").then_some(&["all"][..]);
            mesh_of(&file, all).unwrap().cell_count()
        };
        let parts = (1..=3).map(|part| File::read(&folder.path().join(format!("part_{part}.msh"))).unwrap());
        assert_eq!(parts.map(cells).sum::<usize>(), cells(file(geometry, "").unwrap()), "{format}");
    }
}

#[test]
fn a_mesh_that_is_written_twice_counts_once() {
    for formats in [[0, 0], [0, 1], [2, 2], [3, 2]] {
        let bytes = formats.map(|format| gmsh(&format!("{RING}{FLAT_GROUPS}"), FORMATS[format])).concat();
        assert_ring(&File::parse("part.msh".into(), &bytes).unwrap(), &[Shape::Triangle, Shape::Quadrangle], 0.02);
    }
}

#[test]
fn periodic_sides_are_noticed() {
    let square = "SetFactory(\"OpenCASCADE\"); Rectangle(1) = {0, 0, 0, 1, 1};";
    for format in FORMATS {
        let periodic = file(&format!("{square} Periodic Curve{{2}} = {{4}} Translate{{1, 0, 0}};"), format);
        assert!(periodic.unwrap().is_periodic() && !file(square, format).unwrap().is_periodic());
    }
}

#[test]
fn incomplete_cells_get_the_nodes_of_complete_ones() {
    let solid = format!("{RING} Extrude{{0, 0, 1}}{{Surface{{1, 2}}; Layers{{2}}; Recombine;}} Mesh.ElementOrder = 2;");
    let (complete, completed) = (whole(&solid), whole(&format!("{solid} Mesh.SecondOrderIncomplete = 1;")));
    assert_eq!(complete.points.len(), completed.points.len());
    for (&a, &b) in complete.nodes.iter().zip(&completed.nodes) {
        assert!(point::distance(complete.point(a), completed.point(b)) < 1e-9);
    }
}

#[test]
fn what_is_not_supported_is_refused() {
    let cube = "SetFactory(\"OpenCASCADE\"); Box(1) = {0, 0, 0, 1, 1, 1}; Mesh.MeshSizeMin = 0.5;";
    let cases = [
        (RING.to_string(), "-order 3", "third order"),
        (RING.to_string(), "-format msh40", "version `4` of"),
        (RING.to_string(), "-format msh1", "version `1` of"),
        (RING.to_string(), "-format bdf", "not a Gmsh mesh"),
        (format!("{RING} Physical Curve(1) = {{30}};"), "", "no 2D or 3D cells"),
        (format!("{cube} Physical Surface(1) = {{1}};"), "", "not in a plane of constant z"),
    ];
    for (geometry, options, expected) in cases {
        let message = file(&geometry, options).and_then(|file| mesh_of(&file, None)).unwrap_err();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_damaged_file_gives_an_error_or_a_sound_mesh() {
    let mut random = fastrand::Rng::with_seed(1);
    for format in FORMATS {
        let bytes = gmsh(&format!("{RING}{FLAT_GROUPS} Mesh.ElementOrder = 2;"), format);
        let read = |bytes: &[u8]| File::parse("part.msh".into(), bytes).and_then(|file| mesh_of(&file, Some(&["all"])));
        for _ in 0..500 {
            let place = random.usize(..bytes.len() - 1);
            assert!(read(&bytes[..place]).unwrap_err().starts_with("part.msh"));
            let mut changed = bytes.clone();
            changed[place] = random.choice(*b"0189 -\n\x00\x01\x7f\xff").unwrap();
            assert!(read(&changed).err().is_none_or(|message| message.contains("part.msh")));
        }
    }
}

/// How far a point lies above a surface.
type Height = fn(Point) -> f64;

/// The largest distance of a flat facet from a surface.
fn depth(mesh: &Mesh, facet: &Facet, height: Height) -> f64 {
    let corners = mesh.facet_nodes(facet, Order::First).map(|node| mesh.point(node));
    let middles = iproduct!(corners.clone(), corners.clone()).map(|(a, b)| point::between(a, b, 0.5));
    middles.chain([point::mean(corners)]).map(|at| height(at).abs()).fold(0.0, f64::max)
}

#[test]
fn sag_is_a_fair_estimate_on_curved_surfaces() {
    let cylinder: Height = |[x, y, _]| x.hypot(y) - 1.0;
    let cases: [(&str, Height); 6] = [
        ("Disk(1) = {0, 0, 0, 1};", cylinder),
        ("Cylinder(1) = {0, 0, 0, 0, 0, 1, 1};", cylinder),
        ("Cylinder(1) = {0, 0, 0, 0, 0, 1, 1, Pi / 2};", cylinder),
        ("Disk(1) = {0, 0, 0, 1}; Extrude{0, 0, 0.1}{Surface{1}; Layers{3};}", cylinder),
        ("Sphere(1) = {0, 0, 0, 1};", |at| point::norm(at) - 1.0),
        ("Torus(1) = {0, 0, 0, 2, 0.8};", |[x, y, z]| (x.hypot(y) - 2.0).hypot(z) - 0.8),
    ];
    for ((solid, height), order) in iproduct!(cases, 1..=2) {
        let mesh = whole(&format!(
            "SetFactory(\"OpenCASCADE\"); {solid} Mesh.MeshSizeMax = 0.25; Mesh.ElementOrder = {order};"
        ));
        for facet in &mesh.skin {
            let corners = mesh.facet_nodes(facet, Order::First).map(|node| mesh.point(node));
            let is_cap = mesh.dim == 3 && corners.clone().map(|at| at[2]).all_equal();
            let sag = facet.sag.convex.max(facet.sag.concave);
            if !is_cap && corners.clone().all(|at| height(at).abs() < 1e-6) {
                let ratio = sag / depth(&mesh, facet, height);
                assert!((0.95..2.0).contains(&ratio), "{solid} at order {order}: {ratio}");
            } else {
                assert_eq!(sag, 0.0, "{solid}");
            }
        }
    }
}

#[test]
fn subdivided_chords_keep_their_sag_and_holes_are_concave() {
    let outline = "
        For i In {0:15}
            Point(i + 1) = {Cos(i * Pi / 8), Sin(i * Pi / 8), 0};
        EndFor
        For i In {1:16}
            Line(i) = {i, i % 16 + 1};
        EndFor
        Curve Loop(1) = {1:16};";
    let plate = "Plane Surface(2) = {1}; Rectangle(1) = {-2, -2, 0, 4, 4};
        BooleanDifference(3) = {Surface{1}; Delete;}{Surface{2}; Delete;};";
    let height = 1.0 - (PI / 16.0).cos();
    for extrusion in ["", "Extrude{0, 0, 0.5}{Surface{3};}"] {
        let mesh =
            whole(&format!("SetFactory(\"OpenCASCADE\"); {outline} {plate} {extrusion} Mesh.MeshSizeMax = 0.12;"));
        for facet in &mesh.skin {
            let mut corners = mesh.facet_nodes(facet, Order::First).map(|node| mesh.point(node));
            let expected =
                if corners.all(|[x, y, _]| x.hypot(y) < 1.000_001) { height..2.0 * height } else { 0.0..1e-9 };
            assert!(expected.contains(&facet.sag.concave) && facet.sag.convex < 1e-9, "{:?}", facet.sag);
        }
    }
}

#[test]
fn a_plane_beside_a_fillet_gets_no_large_sag() {
    let mesh = whole(
        "SetFactory(\"OpenCASCADE\"); Box(1) = {0, 0, 0, 2, 2, 2}; Fillet{1}{1:12}{0.2}
         Mesh.MeshSizeFromCurvature = 16; Mesh.MeshSizeMax = 0.4;",
    );
    let largest = mesh.skin.iter().map(|facet| facet.sag.convex.max(facet.sag.concave)).fold(0.0, f64::max);
    assert!((0.003..0.02).contains(&largest), "{largest}");
}
