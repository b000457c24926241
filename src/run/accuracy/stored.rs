//! Stores a run's meshes beside its checkpoints, and resumes on them.
//!
//! A checkpoint of format 1 has no meshes. Its run had no estimate, and so resumes as under `accuracy = false`, whose
//! meshes are those of that release.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Estimator;
use crate::adviser::accuracy::Output;
use crate::agent::messages::Survey;
use crate::agent::solver::{Held, survey_shapes};
use crate::bus::Agreed;
use crate::fault::{Fault, Result};
use crate::mesh::{Mesh, Order};
use crate::model::{Geometry, Model, Solve};
use crate::protocol::Topic;
use crate::run::{Meshes, Run};
use crate::store::checkpoint::{Checkpoint, CheckpointFolder, decode, encode};

/// One subdomain's entry in the file of meshes.
#[derive(Serialize, Deserialize)]
struct Stored<M> {
    mesh: M,
    order: Order,
    /// What the passes have learnt of slowly converging outputs. Only the first subdomain's entry has it.
    amplifications: Vec<(Output, f64)>,
}

impl Estimator<'_> {
    /// Writes the meshes into the checkpoint folder, which only a job's head has.
    pub async fn store(&self, folder: Option<&mut CheckpointFolder>) -> Result<(), Agreed> {
        let (bus, known) = (self.trials.bus, self.searched.as_ref().and_then(|it| it.assessment.as_ref()));
        let entries = self.drafts.iter().map(|draft| {
            let amplifications =
                known.iter().filter(|_| draft.index() == 0).flat_map(|it| it.amplifications.clone()).collect();
            (draft.index(), encode(&Stored { mesh: &draft.mesh, order: draft.order(), amplifications }))
        });
        let mut file = folder.as_ref().map(|folder| folder.begin_meshes());
        let add = |(subdomain, bytes): (usize, Vec<u8>)| {
            file.iter_mut().for_each(|it| it.add_note(&subdomain.to_string(), &bytes))
        };
        bus.funnel(Topic::Save, entries, add).await;
        bus.agree(folder.zip(file).map_or(Ok(()), |(folder, file)| folder.keep_meshes(file))).await
    }
}

impl<'m> Run<'m> {
    /// Takes the meshes of the checkpoint that the run resumes from, which only a job's head has. Tells whether the run
    /// can go on from that checkpoint.
    pub(in crate::run) async fn recall_discretisation(
        &mut self,
        checkpoint: Option<&Checkpoint>,
    ) -> Result<bool, Agreed> {
        let (bus, model) = (self.bus, self.supervisor.model);
        if bus.combine(Topic::Save, checkpoint.is_some_and(|it| !it.has_meshes()), |a, b| a || b).await {
            // The meshes that format 1 chose for a stated accuracy came from a search that is gone.
            let can_resume = !model.solve.is_accuracy_stated || model.solve.accuracy.is_none();
            if can_resume {
                self.may_adapt = false;
                self.supervisor.adopt(Box::leak(Box::new(Model {
                    solve: Solve { accuracy: None, ..model.solve },
                    ..model.clone()
                })));
            }
            return Ok(can_resume);
        }
        let (_, mut surveys) = bus.agree(survey_shapes(model, bus)).await?;
        let (ranks, hosted) = (bus.job_ranks(), (0..model.subdomains.len()).filter(|&it| bus.hosts(it)));
        for index in hosted.skip(bus.rank() - ranks.start).step_by(ranks.len()) {
            if let Geometry::Figure(figure) = &model.subdomains[index].geometry.value {
                surveys.push(Survey::of_figure(index, &model.subdomains[index], figure));
            }
        }
        let read =
            |wanted: Vec<usize>| wanted.into_iter().map(|it| checkpoint.expect("a head has one").mesh(it)).collect();
        let found: Result<Vec<Vec<u8>>> =
            bus.ask_head(Topic::Save, surveys.iter().map(|it| it.subdomain).collect_vec(), read).await;
        let unreadable = |error| Fault::run(format!("cannot read the checkpoint's meshes: {error}"));
        let found =
            found.and_then(|all| all.iter().map(|bytes| decode::<Stored<Mesh>>(bytes).map_err(unreadable)).collect());
        let (mut meshes, mut amplifications) = (Meshes::default(), BTreeMap::new());
        for (survey, stored) in surveys.into_iter().zip(bus.agree::<Vec<_>>(found).await?) {
            amplifications.extend(stored.amplifications);
            meshes.surveys.push(survey.holding(&stored.mesh, stored.order));
            meshes.stored.insert(meshes.surveys[meshes.surveys.len() - 1].subdomain, Held::Mesh(stored.mesh));
        }
        (self.meshes, self.may_adapt) = (Some(meshes), false);
        self.choose_discretisation().await?;
        let amplifications =
            bus.combine(Topic::Save, amplifications, |some, more| some.into_iter().chain(more).collect()).await;
        self.estimator.as_mut().expect("it was just made").goal.amplifications = amplifications;
        Ok(true)
    }
}
