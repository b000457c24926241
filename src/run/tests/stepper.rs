//! A step can be rejected, and the meshes replaced, in the middle of a run.

use super::{Case, assert_near};
use crate::bus::Bus;
use crate::bus::local::{self, Conditions};
use crate::run::{Meshes, Run, read_model};

#[derive(Clone, Copy)]
enum Upset {
    None,
    Reject,
    /// Every edge is halved, so the pieces and their ranks change too.
    Refine,
}

/// Both probes after the last step, if this happens before the sixth. The exact `u` is `(1 + x) cos t`, and `c`
/// is its integral in time, so no mesh has an error of its own.
fn end_after(upset: Upset, ranks: usize) -> Vec<f64> {
    let case = Case::new(
        "time = { end = 1, step = 0.1 }
        solve.tolerance = 1e-12
        boundary.all = { rest = true, value = '(1 + x) * cos(t)' }
        probe = { warmth.at = [0.7, 0.4], dose = { at = [1.3, 0.6], of = 'c' } }
        [defaults]
        diffusion = 1e3
        capacity = 1
        initial = '1 + x'
        source = '-(1 + x) * sin(t)'
        field.c = { capacity = 1, initial = 0, source = 'u' }
        [subdomain]
        a = { rectangle = [[0, 0], [1, 1]], cells = [3, 4], element = 'p1', split = 3 }
        b = { rectangle = [[1, 0], [2, 1]], cells = [3, 3], element = 'p2', split = 2 }",
    );
    let census = case.census();
    let task = async |bus: &Bus<'_>| {
        let read = read_model(bus, &case.job);
        let mut run = Run::new(bus, &census, &case.job, &read, 0.0).await.unwrap();
        let (mut host, steps) = (run.prepare().await.unwrap(), run.schedule.as_ref().unwrap().steps());
        for (index, step) in steps.collect::<Vec<_>>().into_iter().enumerate() {
            match upset {
                Upset::Reject if index == 5 => {
                    let longer = step.part(step.end + 0.3, step.length + 0.3, step.length, true);
                    host.try_step(bus, &mut run.supervisor, longer).await.unwrap();
                    host.reject_step(bus).await;
                }
                Upset::Refine if index == 5 => {
                    let (space, state, unknowns) = (host.space.clone(), host.state(), run.take_summary().unknowns);
                    run.meshes = Some(Meshes { refinements: 1, ..Meshes::default() });
                    host = run.prepare().await.unwrap();
                    host.take_up_interpolated(bus, &space, &state).await.unwrap();
                    assert!(!bus.is_root() || run.take_summary().unknowns > 2 * unknowns);
                }
                _ => {}
            }
            host.advance(bus, &mut run.supervisor, (index, step), &mut run.steps).await.unwrap();
        }
        let readings = host.read_probes(bus, false).await.unwrap_or_default();
        readings.iter().zip(&run.supervisor.model.probes).map(|(reading, probe)| reading.values(probe)[0]).collect()
    };
    local::simulate(ranks, 1, Conditions::INSTANT, task).results.swap_remove(0)
}

#[test]
fn a_rejected_step_leaves_no_trace() {
    for (plain, upset) in end_after(Upset::None, 3).into_iter().zip(end_after(Upset::Reject, 3)) {
        assert_near(upset, plain, 1e-10);
    }
}

#[test]
fn new_meshes_take_over_the_values_and_their_history() {
    let plain = end_after(Upset::None, 1);
    assert_near(plain[1], 2.3 * 1_f64.sin(), 0.01);
    for ranks in [1, 4] {
        // A scheme that started afresh would be off by 1e-3.
        plain.iter().zip(end_after(Upset::Refine, ranks)).for_each(|(&plain, upset)| assert_near(upset, plain, 1e-6));
    }
}
