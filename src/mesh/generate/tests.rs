use std::f64::consts::{PI, TAU};

use itertools::{Itertools, iproduct};

use super::*;
use crate::mesh::figure::Outline;
use crate::mesh::{Sag, point};

/// Marks where a function changes sign.
struct Zeros(fn(Point) -> f64);

const NO_MARKS: Zeros = Zeros(|_| 1.0);

impl Marks for Zeros {
    fn breaks(&self, curve: &dyn Fn(f64) -> Point) -> Vec<f64> {
        let sign = |t: f64| self.0(curve(t)) > 0.0;
        let halve = |(from, to): (f64, f64), _| {
            let middle = from.midpoint(to);
            if sign(middle) == sign(from) { (middle, to) } else { (from, middle) }
        };
        let spans = spacing::divide(0.0, 1.0, 7).tuple_windows().filter(|&(from, to)| sign(from) != sign(to));
        spans.map(|span| (0..55).fold(span, halve).0).collect()
    }

    fn crossings(&self, curve: &dyn Fn(f64) -> Point) -> Vec<f64> {
        self.breaks(curve)
    }
}

fn polygon(corners: &[[f64; 2]]) -> Outline {
    Outline::Polygon(corners.to_vec())
}

fn rectangle(low: [f64; 2], high: [f64; 2]) -> Outline {
    Outline::Rectangle { low, high }
}

fn disk(x: f64, y: f64, radius: f64) -> Outline {
    Outline::Disk { centre: [x, y], radius }
}

/// A polygon with its corners at equal angles about the origin.
fn star(radii: impl ExactSizeIterator<Item = f64>) -> Outline {
    let step = TAU / radii.len() as f64;
    let corner = |(i, radius): (usize, f64)| [radius * (i as f64 * step).cos(), radius * (i as f64 * step).sin()];
    Outline::Polygon(radii.enumerate().map(corner).collect())
}

fn plane(outline: Outline, holes: &[Outline]) -> Figure {
    Figure::Plane { outline, holes: holes.to_vec() }
}

fn plate(holes: &[Outline]) -> Figure {
    plane(rectangle([0.0; 2], [1.0; 2]), holes)
}

fn marked(figure: &Figure, size: f64, order: Order, refinements: u32, marks: &Zeros) -> Mesh {
    let mesh = mesh(figure, &Transform::default(), Resolution::Size(size), order, refinements, marks).unwrap();
    mesh.assert_sound();
    mesh
}

fn sized(figure: &Figure, size: f64) -> Mesh {
    marked(figure, size, Order::First, 0, &NO_MARKS)
}

fn assert_near(value: f64, expected: f64, tolerance: f64) {
    assert!((value - expected).abs() <= tolerance * expected.abs(), "{value} is not {expected}");
}

/// The triangles' angles in degrees, with the place of each.
fn angles(mesh: &Mesh) -> impl Iterator<Item = (f64, Point)> {
    iproduct!(0..mesh.cell_count(), 0..3).map(|(cell, corner)| {
        let [at, a, b] = [0, 1, 2].map(|step| mesh.point(mesh.cell(cell)[(corner + step) % 3]));
        (point::dot(point::unit(point::sub(a, at)), point::unit(point::sub(b, at))).acos().to_degrees(), at)
    })
}

fn facet_length(mesh: &Mesh, facet: &crate::mesh::Facet) -> f64 {
    let (a, b) = mesh.facet_nodes(facet, Order::First).collect_tuple().unwrap();
    point::distance(mesh.point(a), mesh.point(b))
}

/// Figures without acute corners, each with a size.
fn gallery() -> Vec<(Figure, f64)> {
    let perforations = iproduct!(0..8, 0..8).map(|(i, j)| disk(0.08 + 0.12 * i as f64, 0.08 + 0.12 * j as f64, 0.05));
    vec![
        (plane(disk(3.0, -2.0, 1.0), &[]), 0.05),
        (plane(disk(0.0, 0.0, 1.0), &[]), 10.0),
        (plane(disk(0.0, 0.0, 1.0), &[disk(0.0, 0.0, 0.998)]), 0.2),
        (plane(disk(0.0, 0.0, 1.0), &[disk(0.3, 0.4, 0.4999)]), 0.1),
        (plane(polygon(&[[0.0, 0.0], [0.0, 2.0], [1.0, 2.0], [1.0, 1.0], [2.0, 1.0], [2.0, 0.0]]), &[]), 0.1),
        (plane(polygon(&[[0.0, 0.0], [1.0, 1.0], [0.999, 1.001], [-0.001, 0.001]]), &[]), 0.1),
        (plane(polygon(&[[0.0, 0.0], [1.0, 0.0], [1.0, 0.99999], [0.99999, 1.0], [0.0, 1.0]]), &[]), 0.2),
        (plane(star([1.0; 2000].into_iter()), &[]), 0.2),
        (plane(star([1.0; 600].into_iter()), &[star([0.99; 600].into_iter())]), 0.2),
        (plate(&[disk(0.5, 0.5, 1e-5)]), 0.2),
        (plate(&[rectangle([0.1, 0.001], [0.9, 0.2]), polygon(&[[0.2, 0.5], [0.8, 0.5], [0.8, 0.501]])]), 0.1),
        (plate(&perforations.collect_vec()), 0.1),
        (plate(&[disk(0.0, 0.0, 0.2), rectangle([0.4, 0.7], [0.6, 1.0])]), 0.1),
    ]
}

#[test]
fn grids_fill_their_blocks_and_name_their_sides() {
    let brick = Figure::Box { low: [0.1, 0.0, -1.0], high: [0.4, 0.2, -0.5] };
    let sheet = plane(rectangle([0.1, 0.0], [0.4, 0.2]), &[]);
    let cases = [(brick, 180, &[0.1, 0.4, 0.0, 0.2, -1.0, -0.5][..]), (sheet, 12, &[0.1, 0.4, 0.0, 0.2])];
    for ((figure, cells, planes), order, refinements) in iproduct!(&cases, [Order::First, Order::Second], 0..2) {
        let mesh = marked(figure, 0.1, order, refinements, &NO_MARKS);
        assert_eq!(mesh.cell_count(), cells << (refinements as usize * mesh.dim));
        assert_eq!(figure.estimated_cells(&Transform::default(), Resolution::Size(0.1)), *cells as f64);
        assert_near(mesh.measure(Default::default()), figure.measure(&Transform::default()), 1e-12);
        let names = grid::side_names(mesh.dim);
        assert_near(names.iter().map(|name| mesh.measure_of(name)).sum(), figure.surface(&Transform::default()), 1e-12);
        for (side, name) in names.iter().enumerate() {
            let mut nodes = mesh.facets_called(name).flat_map(|facet| mesh.facet_nodes(facet, order));
            assert!(nodes.all(|node| mesh.point(node)[side / 2] == planes[side]), "{name}");
        }
    }
}

#[test]
fn quarter_turns_are_exact() {
    let transform = Transform { scale: 2.0, degrees: -270.0, translate: [1.0, 0.0, 0.0], ..Transform::default() };
    assert_eq!(transform.apply([0.1, 0.25, 0.3]), [0.5, 0.2, 0.6]);
    let bounds = plane(disk(1.0, 0.0, 0.5), &[]).bounds(&transform);
    assert_eq!([bounds.low, bounds.high], [[0.0, 1.0, 0.0], [2.0, 3.0, 0.0]]);
    let cyclic = Transform { degrees: 120.0, axis: point::unit([1.0; 3]), ..Transform::default() };
    assert!(point::distance(cyclic.apply([1.0, 2.0, 3.0]), [3.0, 1.0, 2.0]) < 1e-14);
}

#[test]
fn vertices_stand_where_boundaries_start_and_stop() {
    let marks = Zeros(|at| at[0] - 0.37);
    let cube = Figure::Box { low: [0.0; 3], high: [1.0; 3] };
    let triangle = plane(polygon(&[[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]]), &[]);
    for figure in [plate(&[]), plate(&[disk(0.5, 0.5, 0.3)]), triangle, cube.clone()] {
        let mesh = marked(&figure, 0.25, Order::First, 0, &marks);
        for facet in &mesh.skin {
            let levels = mesh.facet_nodes(facet, Order::First).map(|node| marks.0(mesh.point(node)));
            assert!(levels.clone().all(|level| level < 1e-14) || levels.clone().all(|level| level > -1e-14));
        }
    }
    let count = |resolution, marks| {
        mesh(&cube, &Transform::default(), resolution, Order::First, 0, marks).unwrap().points.len()
    };
    assert_eq!(count(Resolution::Cells([1; 3]), &marks), 8);
    assert_eq!(count(Resolution::AboutCells([1; 3]), &marks), 12);
    assert_eq!(count(Resolution::AboutCells([1; 3]), &Zeros(|at| at[0] + at[1] - 0.5)), 8);
}

#[test]
fn triangles_are_well_shaped_and_as_many_as_estimated() {
    for (number, (figure, size)) in gallery().into_iter().enumerate() {
        let mesh = marked(&figure, size, Order::Second, 0, &NO_MARKS);
        assert!(angles(&mesh).all(|(angle, _)| angle > 24.9), "figure {number}");
        assert!(mesh.skin.iter().all(|facet| facet_length(&mesh, facet) < 1.00001 * size));
        assert_near(mesh.measure(Default::default()), figure.measure(&Transform::default()), 1e-4);
        let ratio = figure.estimated_cells(&Transform::default(), Resolution::Size(size)) / mesh.cell_count() as f64;
        assert!((1.0 / 1.5..1.5).contains(&ratio), "figure {number}: {ratio}");
    }
}

#[test]
fn the_typical_edge_has_the_wanted_size() {
    let mesh = sized(&plane(disk(0.0, 0.0, 1.0), &[]), 0.03);
    assert_near(PI / mesh.cell_count() as f64, 0.433 * 0.03 * 0.03, 0.05);
}

#[test]
fn only_acute_corners_of_the_figure_have_sharp_angles() {
    let mut random = fastrand::Rng::with_seed(1);
    let wedges = [1e-3, 0.02, 0.2, 0.5].map(|height| polygon(&[[0.0, 0.0], [1.0, 0.0], [0.7, 0.7 * height]]));
    let stars = (5..60).map(|count| star((0..count).map(|_| 0.02 + random.f64()))).collect_vec();
    for outline in wedges.into_iter().chain(stars) {
        let (corners, figure) = (outline.corners(), plane(outline, &[]));
        let mesh = sized(&figure, 0.02 + random.f64() / 3.0);
        assert!(
            angles(&mesh).all(|(angle, at)| angle < 130.1 && (angle > 24.9 || corners.contains(&at))),
            "{figure:?}"
        );
        assert!(mesh.skin.iter().all(|facet| facet_length(&mesh, facet) > 1e-6), "{figure:?}");
        assert_near(mesh.measure(Default::default()), figure.measure(&Transform::default()), 1e-10);
    }
}

#[test]
fn the_mesh_does_not_depend_on_the_units() {
    let cells = |unit: f64, shift: f64| {
        let holes = [
            disk(shift + 0.5 * unit, 0.5 * unit, 0.2 * unit),
            rectangle([shift + 0.1 * unit, 0.01 * unit], [shift + 0.9 * unit, 0.1 * unit]),
        ];
        sized(&plane(rectangle([shift, 0.0], [shift + unit, unit]), &holes), 0.1 * unit).nodes
    };
    for unit in [1e-12, 1e-6, 3.0, 1e12] {
        assert!(cells(unit, 0.0) == cells(1.0, 0.0), "{unit}");
    }
    assert_near(cells(1.0, 1e7).len() as f64, cells(1.0, 0.0).len() as f64, 0.1);
}

#[test]
fn all_nodes_of_a_circle_lie_on_it_with_the_exact_sag() {
    let figure = plane(disk(0.0, 0.0, 1.0), &[disk(0.49, 0.0, 0.5)]);
    let coarse = sized(&figure, 0.3).cell_count();
    for (order, refinements) in iproduct!([Order::First, Order::Second], 0..3) {
        let mesh = marked(&figure, 0.3, order, refinements, &NO_MARKS);
        assert_eq!(mesh.cell_count(), coarse << (2 * refinements));
        assert!(mesh.facets_called("holes").eq(mesh.facets_called("hole1")));
        for facet in &mesh.skin {
            let (centre, radius, Sag { convex: sag, concave: none }) = match facet.label {
                0 => ([0.0; 3], 1.0, facet.sag),
                _ => ([0.49, 0.0, 0.0], 0.5, Sag { convex: facet.sag.concave, concave: facet.sag.convex }),
            };
            let nodes = mesh.facet_nodes(facet, order).map(|node| mesh.point(node));
            nodes.clone().for_each(|at| assert_near(point::distance(at, centre), radius, 1e-14));
            assert_near(sag, radius - point::distance(point::mean(nodes.take(2)), centre), 1e-8);
            assert_eq!(none, 0.0);
        }
    }
}

#[test]
fn a_rectangle_with_holes_keeps_its_side_names() {
    let mesh = sized(&plate(&[disk(0.7, 0.7, 0.1), rectangle([0.1; 2], [0.3; 2])]), 0.1);
    assert_near(mesh.measure_of("hole2"), 0.8, 1e-12);
    for (side, name) in grid::side_names(2).iter().enumerate() {
        assert_near(mesh.measure_of(name), 1.0, 1e-12);
        let mut nodes = mesh.facets_called(name).flat_map(|facet| mesh.facet_nodes(facet, Order::First));
        assert!(nodes.all(|node| mesh.point(node)[side / 2] == (side % 2) as f64));
    }
}

#[test]
fn holes_may_reach_beyond_the_outline_and_into_each_other() {
    let slot = [disk(0.3, 0.5, 0.1), rectangle([0.3, 0.4], [0.7, 0.6]), disk(0.7, 0.5, 0.1)];
    let halves = [rectangle([-2.0, -2.0], [0.0, 2.0]), rectangle([-2.0, -2.0], [2.0, 0.0]), disk(0.0, 0.0, 0.5)];
    let lens = 2.0 * PI / 3.0 - 0.75_f64.sqrt();
    for (figure, area, rim) in [
        (plate(&[disk(0.0, 0.0, 0.5)]), 1.0 - PI / 16.0, 3.0 + PI / 4.0),
        (plate(&[rectangle([0.2, 0.7], [0.5, 0.1 * 3.0 + 0.7])]), 0.91, 4.6),
        (plate(&[rectangle([0.1, 0.4], [0.9, 0.6]), rectangle([0.4, 0.1], [0.6, 0.9])]), 0.72, 7.2),
        (plate(&slot), 0.92 - 0.01 * PI, 4.8 + 0.2 * PI),
        (plane(disk(0.0, 0.0, 1.0), &halves[..1]), PI / 2.0, PI + 2.0),
        (plane(disk(0.0, 0.0, 1.0), &halves), 3.0 * PI / 16.0, 1.0 + 0.75 * PI),
        (plane(disk(0.0, 0.0, 1.0), &[disk(0.6, 0.8, 1.0)]), PI - lens, TAU),
    ] {
        let turned = Transform { degrees: 17.0, ..Transform::default() };
        let mesh = mesh(&figure, &turned, Resolution::Size(0.1), Order::Second, 0, &NO_MARKS).unwrap();
        mesh.assert_sound();
        assert_near(mesh.measure(Default::default()), area, 1e-5);
        assert_near(figure.measure(&turned), area, 1e-12);
        assert_near(figure.surface(&turned), rim, 1e-12);
        let (own, meshed) = (figure.bounds(&turned), mesh.bounds());
        assert!(point::distance(own.low, meshed.low) + point::distance(own.high, meshed.high) < 2e-3, "{figure:?}");
    }
    let mesh = sized(&plate(&[rectangle([0.2, 0.7], [0.5, 2.0])]), 0.2);
    assert_near(mesh.measure_of("top"), 0.7, 1e-12);
    assert_near(mesh.measure_of("hole1"), 0.9, 1e-12);
}

#[test]
fn random_holes_are_refused_or_leave_what_they_do_not_cover() {
    let (mut random, mut meshed) = (fastrand::Rng::with_seed(1), 0);
    for round in 0..54 {
        // On a lattice, the shapes often touch and run along each other.
        let mut draw = || if round % 2 == 0 { f64::from(random.u8(1..9)) / 10.0 } else { 0.1 + 0.7 * random.f64() };
        let mut shape = |kind: usize, size: f64| match (kind % 3, [draw(), draw(), size * draw(), size * draw()]) {
            (0, [x, y, radius, _]) => disk(x, y, radius),
            (1, [x, y, width, height]) => rectangle([x - width, y - height], [x + width, y + height]),
            (_, [x, y, width, height]) => polygon(&[[x - width, y - height], [x + width, y - height], [x, y + height]]),
        };
        let figure = plane(shape(round, 1.0), &[shape(round / 3, 0.5), shape(round / 9, 0.5)]);
        if let Err(message) = figure.check() {
            assert!(
                ["cuts nothing", "cut off", "leave nothing", " touches "].iter().any(|it| message.contains(it)),
                "{message} {figure:?}"
            );
            assert!(round % 2 == 0 || !message.contains("touches"), "{message} {figure:?}");
            continue;
        }
        let mesh = marked(&figure, 0.3, Order::Second, 0, &NO_MARKS);
        assert_near(mesh.measure(Default::default()), figure.measure(&Transform::default()), 1e-3);
        assert!((0..mesh.cell_count()).all(|cell| figure.covers(mesh.middle_of(cell))), "{figure:?}");
        let mut samples = (0..20).map(|_| [random.f64(), random.f64(), 0.0]).filter(|&at| figure.covers(at));
        assert!(samples.all(|at| !mesh.locate(&[at], 1e-6).is_empty()), "{figure:?}");
        meshed += 1;
    }
    assert!(meshed > 10, "{meshed}");
}

#[test]
fn a_polygon_sags_where_it_traces_a_curve() {
    let arc_height = 1.0 - (PI / 16.0).cos();
    for facet in sized(&plane(star([1.0; 16].into_iter()), &[]), 0.1).refined().skin {
        assert!((arc_height..2.0 * arc_height).contains(&facet.sag.convex) && facet.sag.concave == 0.0);
    }
    let house = polygon(&[[0.0, 0.0], [2.0, 0.0], [2.0, 1.0], [1.0, 1.2], [0.0, 1.0]]);
    assert!(sized(&plane(house, &[]), 0.3).skin.iter().all(|facet| facet.sag == Sag::default()));
    let fillet = (0..=4).map(|step| (f64::from(step) * PI / 8.0).sin_cos()).map(|(sin, cos)| [0.1 * cos, 0.1 * sin]);
    let filleted = Outline::Polygon(fillet.chain([[-5.0, 0.1], [-5.0, -5.0], [0.1, -5.0]]).collect());
    let largest = sized(&plane(filleted, &[]), 1.0).skin.iter().map(|facet| facet.sag.convex).fold(0.0, f64::max);
    assert!((0.1 * arc_height..0.2 * arc_height).contains(&largest));
}

#[test]
fn a_last_corner_that_repeats_the_first_up_to_round_off_is_dropped() {
    let mesh = sized(&plane(polygon(&[[1.0, 0.0], [0.0, 1.0], [0.0, 0.0], [1.0, -2e-16]]), &[]), 2.0);
    assert_eq!(mesh.cell_count(), 1);
}

#[test]
fn bad_figures_are_refused_with_the_place() {
    let alone = |corners: &[[f64; 2]]| plane(polygon(corners), &[]);
    let cases = [
        (alone(&[[1.0, 0.0], [2.0, 1.0], [2.0, 0.0], [1.0, 1.0]]), "outline crosses or touches itself at (1.5, 0.5)"),
        (alone(&[[0.0, 0.0], [2.0, 0.0], [2.0, 1.0], [1.0, 0.0], [0.0, 1.0]]), "itself at (1, 0)"),
        (alone(&[[0.0, 0.0], [3.0, 1.0], [2.0, 3.0], [0.3, 0.1], [0.0, 1.0]]), "itself at (0.3, 0.1)"),
        (alone(&[[0.0, 0.0], [1.0, 1.0], [2.0, 0.0], [2.0, 2.0], [1.0, 1.0], [0.0, 2.0]]), "itself at (1, 1)"),
        (alone(&[[0.0, 0.0], [2.0, 0.0], [1.0, 0.0], [1.0, 1.0]]), "itself at (1, 0)"),
        (alone(&[[0.0, 0.0], [0.1, 0.3], [0.3, 0.9]]), "outline has no area"),
        (alone(&[]), "outline has no area"),
        (plane(disk(0.0, 0.0, 0.0), &[]), "outline has no area"),
        (Figure::Box { low: [0.0; 3], high: [1.0, 0.0, 1.0] }, "no volume: y runs from 0 to 0"),
        (plate(&[disk(3.0, 0.5, 0.1)]), "hole 1 lies outside"),
        (plane(disk(0.0, 0.0, 1.0), &[disk(0.9, 0.9, 0.05)]), "hole 1 lies outside"),
        (plate(&[disk(0.5, 0.5, 0.4), disk(0.5, 0.5, 0.1)]), "hole 2 lies outside the outline or inside another hole"),
        (plate(&[disk(0.3, 0.5, 0.3)]), "hole 1 touches the outline near (0, 0.5)"),
        (plate(&[disk(1.0, 1.0, 1.0)]), "hole 1 touches the outline"),
        (plate(&[rectangle([1.0, 0.2], [1.5, 0.5])]), "hole 1 lies outside"),
        (plate(&[disk(0.3, 0.3, 0.2), disk(0.6, 0.7, 0.3 - 1e-12)]), "touches"),
        (plate(&[disk(0.5, 0.5, 0.2), disk(0.5, 0.5, 0.2)]), "hole 2 lies outside the outline or inside another hole"),
        (
            plate(&[rectangle([0.1; 2], [0.5; 2]), rectangle([0.5; 2], [0.9; 2])]),
            "hole 2 touches hole 1 near (0.5, 0.5)",
        ),
        (plate(&[rectangle([0.4, 0.0], [0.6, 1.0])]), "cut off a piece"),
        (plate(&[rectangle([0.0; 2], [1.0; 2])]), "leave nothing"),
    ];
    for (figure, expected) in cases {
        let message = figure.check().unwrap_err();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn impossible_meshes_are_refused_before_they_are_made() {
    let refusal = |figure: &Figure, transform, size, refinements| {
        mesh(figure, &transform, Resolution::Size(size), Order::First, refinements, &NO_MARKS).unwrap_err()
    };
    let unmoved = Transform::default();
    assert_eq!(plate(&[]).estimated_cells(&unmoved, Resolution::Size(1e-8)), 2e16);
    for figure in [plate(&[]), plate(&[disk(0.5, 0.5, 0.1)])] {
        assert!(refusal(&figure, unmoved, 1e-8, 0).contains("use larger cells"));
        assert!(refusal(&figure, unmoved, 0.1, 99).contains("use larger cells"));
        assert!(refusal(&figure, Transform { translate: [1e16, 0.0, 0.0], ..unmoved }, 0.1, 0).contains("round-off"));
    }
    let film = plane(polygon(&[[0.0, 0.0], [1.0, 0.0], [1.0, 1e-8], [0.0, 1e-8]]), &[]);
    assert!(refusal(&film, unmoved, 0.1, 0).contains("so thin"));
}

#[test]
fn bisection_keeps_a_mesh_sound_and_on_its_circles() {
    let figure = Figure::Plane { outline: rectangle([-1.0, -1.0], [1.0, 1.0]), holes: vec![disk(0.0, 0.0, 0.5)] };
    let mut sketch = Sketch::new(&figure, &Transform::default(), Resolution::Size(0.3), true, 0, &NO_MARKS).unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..3 {
        let before = sketch.mesh(Order::First).unwrap();
        let cells = (0..before.cell_count()).map(|_| random.u8(..20).saturating_sub(16)).collect_vec();
        let asked: usize = cells.iter().map(|depth| 1 << depth).sum();
        sketch.bisect(&crate::mesh::Bisections { cells, tips: [(0, 6)].into_iter().collect() }, [1.0; 3]);
        let mesh = sketch.mesh(Order::Second).unwrap();
        mesh.assert_sound();
        assert!((asked..3 * asked).contains(&mesh.cell_count()));
        assert!((mesh.measure(Default::default()) - (4.0 - PI / 4.0)).abs() < 1e-4);
        let on_hole = mesh.skin.iter().filter(|facet| mesh.labels[facet.label as usize][0] == "holes");
        let mut nodes = on_hole.flat_map(|facet| mesh.facet_nodes(facet, Order::Second));
        assert!(nodes.all(|node| (point::norm(mesh.point(node)) - 0.5).abs() < 1e-14));
    }
}
