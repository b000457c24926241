//! Generalised plane strain: each bonded body has the one strain along z that leaves no force along z.

use itertools::{Itertools, izip};
use ndarray::{Array1, Array2, arr1};

use super::Solid;
use crate::agent::Supervisor;
use crate::agent::executive::bonded_sets;
use crate::bus::{Agreed, Bus};
use crate::fault::Fault;
use crate::host::scalars::Scalars;
use crate::model::Subdomain;
use crate::physics::WeakForm;
use crate::physics::elasticity::Freedom;
use crate::protocol::{Field, TimeLevel, Topic};
use crate::readout::Fields;
use crate::solve::find_bracketed;

const MAX_ROUNDS: usize = 100;
/// The force that is left is at most this many tolerances of the stresses that make it up.
const TOLERANCES: f64 = 10.0;

fn is_generalised(subdomain: &Subdomain) -> bool {
    subdomain.elasticity.as_ref().is_some_and(|elasticity| elasticity.is_generalised())
}

impl<'m> Solid<'m> {
    pub(super) async fn find_axial_bodies(&mut self, bus: &Bus<'_>) {
        let subdomains = &self.model.subdomains;
        if !subdomains.iter().any(is_generalised) {
            return;
        }
        let number = |ranks: Vec<Vec<Freedom>>| {
            let long = ranks.iter().flatten().filter(|it| is_generalised(&subdomains[it.piece.subdomain as usize]));
            let long = long.sorted_by_key(|it| it.piece).collect_vec();
            let sets = bonded_sets(&long);
            let body_of = |freedom: &Freedom| {
                let index = long.binary_search_by_key(&freedom.piece, |it| it.piece).ok()?;
                sets.iter().position(|set| set.binary_search(&index).is_ok())
            };
            ranks.iter().map(|own| (sets.len(), own.iter().map(body_of).collect())).collect()
        };
        let (count, bodies): (usize, Vec<Option<usize>>) = bus.consult(Topic::Freedom, self.freedoms(), number).await;
        self.axial_strains = vec![0.0; count];
        izip!(&mut self.pieces, bodies).for_each(|(piece, body)| piece.axial_body = body);
    }

    pub(super) async fn find_axial_strains(
        &mut self,
        bus: &Bus<'_>,
        supervisor: &mut Supervisor<'_>,
        scalars: &mut Scalars<'m>,
        time_level: TimeLevel,
    ) -> Result<(), Agreed> {
        let start = arr1(&self.axial_strains);
        let relax = async |strains: &Array1<f64>| {
            self.axial_strains = strains.to_vec();
            let own = self.pieces.iter().filter_map(|it| Some((it.form.layout().piece.id, strains[it.axial_body?])));
            scalars.amend_inputs(own, |inputs, strain| inputs.axial_strain = strain);
            self.equilibrate(bus, supervisor, scalars, time_level).await?;
            let mut sums = Array2::zeros((3, strains.len()));
            for (body, local) in
                izip!(&self.pieces, &self.system.locals).filter_map(|(it, local)| Some((it.axial_body?, local)))
            {
                let fields = Fields::new(scalars.of(Field::U, local.layout().piece.id), Some(local), time_level);
                sums.column_mut(body).scaled_add(1.0, &arr1(&fields.axial_integrals()));
            }
            let sums = bus.combine(Topic::Sum, sums, |some, more| some + more).await;
            let [forces, sizes] = [0, 1].map(|row| &sums.row(row) / &sums.row(2));
            Ok((
                strains - forces,
                TOLERANCES * self.model.solve.tolerance * sizes.fold(0.0, |most: f64, &it| most.max(it)),
            ))
        };
        let is_found = find_bracketed(bus, start, MAX_ROUNDS, relax).await?;
        let cause = "the strain along z of generalised plane strain was not found; loosen `solve.tolerance`";
        bus.agree(if is_found { Ok(()) } else { Err(Fault::run(cause)) }).await
    }
}
