//! Supports along edges and at points: the physical groups of curves and points, and boundaries with `edges`.

use itertools::Itertools;

use crate::agent::part::Part;
use crate::expr::Condition;
use crate::mesh::{Order, Point, Ridge};
use crate::model::{Boundary, Selector};

/// The nodes of an element of this order that a boundary holds along edges or at points, rather than on faces.
pub fn nodes_on_ridges(part: &Part, boundary: &Boundary, element: Order) -> Vec<u32> {
    let Selector::Faces { on, condition } = &boundary.selector else { return Vec::new() };
    let is_named = |name: &String| on.as_ref().is_none_or(|on| on.value.contains(name));
    let holds = |points: &[Point]| condition.iter().all(|it| it.holds_near(points, [part.tolerance; 2]));
    let selected = condition.as_ref().filter(|_| boundary.is_on_edges).map(|it| edges(part, it, &is_named));
    let ridges = part.brief.ridges.iter().filter(|ridge| on.is_some() && is_named(&ridge.name)).chain(&selected);
    let tests = ridges.filter(|ridge| !ridge.edges.is_empty()).map(|ridge| ridge.covers(part.tolerance)).collect_vec();
    if tests.is_empty() {
        return Vec::new();
    }
    let is_held = |x: Point| tests.iter().any(|covers| covers(x)) && (boundary.is_on_edges || holds(&[x]));
    let nodes = part.mesh.node_flags(element).into_iter().positions(|is_node| is_node);
    nodes.filter(|&node| is_held(part.mesh.points[node])).map(|node| node as u32).collect()
}

/// The edges of the skin on which a `where` holds, among the faces with a name that `is_named` accepts.
fn edges(part: &Part, condition: &Condition, is_named: &dyn Fn(&String) -> bool) -> Ridge {
    let mut edges = Vec::new();
    for (index, (facet, face)) in part.mesh.skin.iter().zip(&part.skin.faces).enumerate() {
        let (names, shape) = (&part.mesh.labels[facet.label as usize], face.map.shape);
        // Without `on`, every name is accepted, and so is the lack of one.
        if names.iter().chain([&String::new()]).any(is_named) {
            let sides = shape.sides().iter().map(|side| side.nodes(Order::Second));
            let all = sides.map(|nodes| [0, 1, 2].map(|node| face.map.position_at(shape.nodes()[nodes[node]])));
            edges.extend(all.filter(|edge| part.meets(condition, index, &edge[..2])));
        }
    }
    Ridge { name: String::new(), edges }
}
