//! A law in one file, as `docs/architecture.md` describes: the flux is `-(diffusion + |grad u|²) grad u`.

use super::newton::assert_quadratic;
use super::{Case, assert_near};
use crate::fault::Result;
use crate::mesh::point::dot;
use crate::mesh::quadrature;
use crate::physics::{Properties, State, Term, WeakForm, diffusion};
use crate::space::{Layout, gradient};

/// Boundaries, sources and the linear part of the flux are those of plain diffusion.
struct Stiffening<'m>(Box<dyn WeakForm + 'm>);

fn claim<'m>(layout: &Layout<'m>) -> Option<Result<Box<dyn WeakForm + 'm>>> {
    let plain = diffusion::claim(layout).filter(|_| layout.subdomain.name == "stiffening")?;
    Some(plain.map(|plain| Box::new(Stiffening(plain)) as _))
}

impl WeakForm for Stiffening<'_> {
    fn layout(&self) -> &Layout<'_> {
        self.0.layout()
    }

    fn properties(&self) -> Properties {
        Properties { is_nonlinear: true, ..self.0.properties() }
    }

    fn term_count(&self) -> usize {
        self.0.term_count()
    }

    fn term(&self, index: usize, state: &State, term: &mut Term) -> Result<()> {
        self.0.term(index, state, term)?;
        let layout = self.layout();
        if index >= layout.mesh.cell_count() {
            return Ok(());
        }
        let (map, nodes) = (layout.mesh.cell_map(index), layout.cell_nodes(index));
        for at in quadrature::rule(map.shape, layout.full_degree(map.form())) {
            let frame = map.frame(at);
            let tests: Vec<_> = at.basis(layout.element).gradients.iter().map(|&it| frame.gradient(it)).collect();
            let slope = gradient(|node| state.values[node as usize], nodes, &tests);
            let (weight, square) = (layout.space.weight(&map, at, &frame), dot(slope, slope));
            let along = |i: usize| dot(slope, tests[i]);
            term.add(nodes.len(), |i, j| weight * (square * dot(tests[i], tests[j]) + 2.0 * along(i) * along(j)));
            (0..nodes.len()).for_each(|i| term.load[i] += 2.0 * weight * square * along(i));
        }
        Ok(())
    }
}

#[test]
fn a_new_law_gets_newton_probes_flows_and_any_rank_count() {
    for ranks in [1, 3] {
        // A flux of 10 needs a slope of 2 in the new law, and of 10 in the plain one.
        let mut case = Case::new(
            "defaults = { diffusion = 1, cells = [4, 4], element = 'p2', split = 2 }
            subdomain = { stiffening.rectangle = [[0, 0], [1, 1]], plain.rectangle = [[1, 0], [2, 1]] }
            boundary = { left.value = 0, right.influx = 10 }
            probe.end.at = [2, 0.3]",
        );
        case.job.laws = Some(&[claim, diffusion::claim]);
        let summary = case.ranks(ranks).solve();
        assert_near(summary.probe("end"), 12.0, 1e-7);
        assert_near(summary.boundaries["left"].flow, 10.0, 1e-7);
        assert_quadratic(&summary);
    }
}
