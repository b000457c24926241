//! Cuts a subdomain into pieces that stand alone, and gives each a rank.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::part::Part;
use crate::adviser;
use crate::agent::relaxer::Marks;
use crate::mesh::bisect::Site;
use crate::mesh::split::split;
use crate::mesh::{Facet, Mesh, Point};
use crate::model::Source;
use crate::protocol::{Conditions, Field, Label, Piece, PieceId, Pin, Slice, Surface};

const NOWHERE: u32 = u32::MAX;

/// One field's conditions on a whole subdomain.
pub struct Outfit {
    pub surfaces: Vec<Surface>,
    pub pins: Vec<Pin>,
    pub marks: Marks,
    /// Where a flow enters with nothing to say what it brings.
    pub open_inlet: Option<Point>,
}

/// The cuts depend on the model alone, so that every number of ranks runs the same iteration.
pub fn cut(part: &Part, nodes: usize, mut outfits: [Outfit; 2]) -> Vec<(usize, Piece)> {
    let mesh = &part.mesh;
    outfits.iter_mut().for_each(|outfit| outfit.surfaces.sort_by_key(|surface| (surface.cell, surface.side)));
    let sets = cell_sets(part, nodes, &outfits);

    // Each point belongs to the first piece that has it.
    let (mut owners, mut is_tagged) = (vec![NOWHERE; mesh.points.len()], vec![false; mesh.points.len()]);
    let mut places = vec![(0, 0); mesh.cell_count()];
    outfits.iter().flat_map(|outfit| outfit.marks.marked()).for_each(|node| is_tagged[node as usize] = true);
    for (piece, cells) in (0..).zip(&sets) {
        for (local, &cell) in (0..).zip(cells) {
            places[cell as usize] = (piece, local);
            let carrying = mesh.shapes[cell as usize].node_count(part.element());
            for (i, &node) in mesh.cell(cell as usize).iter().enumerate() {
                let owner = &mut owners[node as usize];
                *owner = piece.min(*owner);
                is_tagged[node as usize] |= *owner != piece && i < carrying;
            }
        }
    }

    let has_total = part.subdomain.heat.as_ref().is_some_and(|heat| matches!(heat.source.value, Source::Total(_)));
    let measure = if has_total { mesh.measure(part.space) } else { 0.0 };
    let (mut locals, mut numbers) = (vec![NOWHERE; mesh.points.len()], vec![0; mesh.points.len()]);
    let (mut pieces, mut first) = (Vec::<(usize, Piece)>::new(), Slice::default());
    for (index, cells) in (0..).zip(&sets) {
        let (own, nodes, owned) = extract(mesh, cells, |node| owners[node as usize] == index, &mut locals);
        nodes[..owned].iter().zip(first.points as u32..).for_each(|(&node, number)| numbers[node as usize] = number);
        let borrow = |&node: &u32| (numbers[node as usize], pieces[owners[node as usize] as usize].0 as u32);
        let tagged = (0..).zip(&nodes).filter(|&(_, &node)| is_tagged[node as usize]);
        let size = Slice { points: owned, cells: cells.len(), connectivity: own.nodes.len() };
        let piece = Piece {
            id: PieceId { subdomain: part.index() as u32, index },
            element: part.brief.advice.element,
            mesh: own,
            conditions: Field::ALL.map(|field| {
                let tagged = tagged.clone().take_while(|_| field.is_in(part.subdomain));
                let tags =
                    tagged.map(|(local, &node)| (local, outfits[field as usize].marks.tag(mesh, node))).collect();
                Conditions { tags, ..Conditions::default() }
            }),
            measure,
            tolerance: part.tolerance,
            first,
            borrowed: nodes[owned..].iter().map(borrow).collect(),
        };
        let middle = (first.cells as f64 + 0.5 * size.cells as f64) / mesh.cell_count() as f64;
        pieces.push((part.brief.share.rank_at(middle), piece));
        first = first + size;
    }
    for (field, Outfit { surfaces, pins, .. }) in outfits.into_iter().enumerate() {
        for surface in surfaces {
            let (piece, cell) = places[surface.cell as usize];
            pieces[piece as usize].1.conditions[field].surfaces.push(Surface { cell, ..surface });
        }
        for pin in pins {
            let (piece, cell) = places[pin.cell as usize];
            pieces[piece as usize].1.conditions[field].pins.push(Pin { cell, ..pin });
        }
    }
    for &facet in &mesh.skin {
        let (piece, cell) = places[facet.cell as usize];
        pieces[piece as usize].1.mesh.skin.push(Facet { cell, label: 0, ..facet });
    }
    pieces
}

fn cell_sets(part: &Part, nodes: usize, outfits: &[Outfit; 2]) -> Vec<Vec<u32>> {
    let mesh = &part.mesh;
    let mut ghosts = FxHashMap::<u32, Vec<Label>>::default();
    for surface in outfits.iter().flat_map(|outfit| &outfit.surfaces) {
        if let Some(coupling) = surface.coupling() {
            ghosts.entry(surface.cell).or_default().extend(coupling.tags.iter().map(|tag| tag.label));
        }
    }
    let has_too_many_ghosts = |sites: &[Site]| {
        let held = || sites.iter().filter_map(|site| ghosts.get(&site.cell)).flatten().collect::<FxHashSet<_>>();
        !ghosts.is_empty()
            && held().len() * adviser::unknowns_a_node(part.subdomain, mesh.dim) > adviser::ghost_limit(mesh.dim)
    };
    // A change spreads along each axis as the root of the diffusion there.
    let k = part.stiffness(if part.subdomain.elasticity.is_some() { Field::Displacement } else { Field::Heat }, 0);
    let reach = std::array::from_fn(|axis| if k[axis][axis] > 0.0 { k[axis][axis].sqrt() } else { 1.0 });
    split(mesh, adviser::piece_count(part.subdomain, mesh.dim, nodes as f64), reach, &has_too_many_ghosts)
}

/// The mesh of some cells, its points' numbers in the whole, and how many of them, the first, it owns.
/// `locals` is scratch space, full of `NOWHERE` before and after.
fn extract(whole: &Mesh, cells: &[u32], owns: impl Fn(u32) -> bool, locals: &mut [u32]) -> (Mesh, Vec<u32>, usize) {
    let all = || cells.iter().flat_map(|&cell| whole.cell(cell as usize)).copied();
    let distinct = all().filter(|&node| std::mem::replace(&mut locals[node as usize], 0) == NOWHERE);
    let (mut nodes, borrowed): (Vec<u32>, Vec<u32>) = distinct.partition(|&node| owns(node));
    let owned = nodes.len();
    nodes.extend(borrowed);
    (0..).zip(&nodes).for_each(|(local, &node)| locals[node as usize] = local);

    let mut mesh = Mesh::new(whole.dim, whole.order);
    mesh.points = nodes.iter().map(|&node| whole.point(node)).collect_vec();
    mesh.starts.reserve_exact(cells.len());
    mesh.shapes.reserve_exact(cells.len());
    mesh.nodes.reserve_exact(cells.iter().map(|&cell| whole.cell(cell as usize).len()).sum());
    for &cell in cells {
        mesh.push_cell(
            whole.shapes[cell as usize],
            whole.cell(cell as usize).iter().map(|&node| locals[node as usize]),
        );
    }
    nodes.iter().for_each(|&node| locals[node as usize] = NOWHERE);
    (mesh, nodes, owned)
}
