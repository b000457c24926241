//! The connected bodies of fluid. In one without an opening, the inflow must balance and the pressure's level is free.

use indexmap::IndexSet;
use itertools::{Itertools, izip};
use serde::{Deserialize, Serialize};

use super::stream::Stream;
use crate::bus::Bus;
use crate::linalg::max_abs;
use crate::mesh::{Bounds, classes};
use crate::physics::flow::Condition;
use crate::protocol::{Label, Topic};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Body {
    /// The first of its subdomains.
    pub subdomain: usize,
    pub is_open: bool,
    pub volume: f64,
    /// The area of its walls.
    wetted: f64,
    walls: Bounds,
}

impl Body {
    fn empty(subdomain: usize) -> Self {
        Self { subdomain, is_open: false, volume: 0.0, wetted: 0.0, walls: Bounds::EMPTY }
    }

    fn merged(self, other: Self) -> Self {
        Self {
            subdomain: self.subdomain.min(other.subdomain),
            is_open: self.is_open || other.is_open,
            volume: self.volume + other.volume,
            wetted: self.wetted + other.wetted,
            walls: self.walls.union(other.walls),
        }
    }

    /// Whether the fluid passes around its walls rather than between them.
    pub fn is_external(&self) -> bool {
        self.is_open && self.wetted > 0.0 && self.volume > self.wetted * max_abs(&self.walls.extent())
    }

    /// The hydraulic diameter, the length of an obstacle, or without walls the side of a square or a cube of the volume.
    pub fn width(&self, dim: usize) -> f64 {
        match () {
            _ if self.is_external() => max_abs(&self.walls.extent()),
            _ if self.wetted > 0.0 => 4.0 * self.volume / self.wetted,
            _ => self.volume.powf(1.0 / dim as f64),
        }
    }
}

/// The connected parts of one piece, each with the labels of its nodes. Leaves each node's part in the stream's `bodies`.
fn parts(stream: &mut Stream) -> Vec<(Body, Vec<Label>)> {
    let (form, layout) = (&stream.form, &stream.form.layout);
    let first = |cell: usize| layout.cell_nodes(cell)[0] as usize;
    let in_cells = (0..layout.mesh.cell_count())
        .flat_map(|cell| layout.cell_nodes(cell).iter().map(move |&it| [first(cell), it as usize]));
    let across = izip!(&*layout.surfaces, &*layout.partners)
        .flat_map(|(it, ghosts)| ghosts.iter().map(|&ghost| [first(it.cell as usize), ghost as usize]));
    let roots = classes(layout.dof_count() / layout.components, in_cells.chain(across));
    let found: IndexSet<usize> = (0..layout.mesh.cell_count()).map(|cell| roots[first(cell)]).collect();
    let of_nodes = roots.iter().map(|root| found.get_index_of(root).unwrap_or(0)).collect_vec();
    let mut parts = vec![(Body::empty(layout.piece.subdomain()), Vec::new()); found.len()];
    layout.shared_nodes().for_each(|(node, _, shared_node)| parts[of_nodes[node]].1.push(shared_node.label));
    stream
        .pressure_weights
        .iter()
        .for_each(|(dof, weight)| parts[of_nodes[dof / layout.components]].0.volume += weight);
    for it in &form.surfaces {
        let body = &mut parts[of_nodes[first(it.surface.cell as usize)]].0;
        body.is_open |= it.condition == Condition::Open;
        if matches!(it.condition, Condition::Held | Condition::Given)
            && form.law(it).is_none_or(|law| law.is_wall_at_rest())
        {
            let facet = layout.maps(&it.surface).1;
            let area = it.surface.region.measure(layout.space, &facet);
            // The axis is held like a wall.
            if area > 0.0 {
                (body.wetted, body.walls) = (body.wetted + area, body.walls.union(facet.bounds()));
            }
        }
    }
    stream.bodies = of_nodes.into_iter().map(|part| part as u32).collect();
    parts
}

/// Finds the bodies of the whole model, and tells each stream those of its nodes.
pub async fn find(bus: &Bus<'_>, mut streams: Vec<&mut Stream<'_>>) -> Vec<Body> {
    let own = streams.iter_mut().map(|stream| parts(stream)).collect_vec();
    let counts = own.iter().map(Vec::len).collect_vec();
    let join = |ranks: Vec<Vec<(Body, Vec<Label>)>>| {
        let all = ranks.iter().flatten().collect_vec();
        let holders =
            all.iter().enumerate().flat_map(|(part, it)| it.1.iter().map(move |label| (label, part))).sorted_unstable();
        let links = holders.tuple_windows().filter(|(a, b)| a.0 == b.0).map(|(a, b)| [a.1, b.1]);
        let (mut roots, mut bodies, mut numbers) = (IndexSet::new(), Vec::<Body>::new(), Vec::new());
        for ((part, _), root) in izip!(&all, classes(all.len(), links)) {
            let (number, is_new) = roots.insert_full(root);
            bodies.extend(is_new.then_some(Body::empty(part.subdomain)));
            bodies[number] = bodies[number].merged(*part);
            numbers.push(number as u32);
        }
        let mut numbers = numbers.into_iter();
        ranks.iter().map(|parts| (bodies.clone(), numbers.by_ref().take(parts.len()).collect_vec())).collect()
    };
    let (bodies, numbers) = bus.consult(Topic::Sharing, own.concat(), join).await;
    let mut rest = &numbers[..];
    for (stream, count) in izip!(streams, counts) {
        let own = rest.split_off(..count).expect("each part has a body");
        stream.bodies.iter_mut().for_each(|body| *body = own[*body as usize]);
    }
    bodies
}
