//! Chooses the changes of a parameter, and checks that the differences which they give are a derivative.

use itertools::{Itertools, izip};

use super::outputs::{Entry, Outputs};
use crate::bus::Bus;
use crate::fault::{Fault, Result};
use crate::mesh::point::significant;
use crate::protocol::Topic;
use crate::run::Census;
use crate::run::baseline::{Baseline, Departure, Replayed};

/// The usual step as a fraction of the parameter, and the step of a parameter that is zero.
const STEP: f64 = 1e-3;
pub const STEP_FROM_ZERO: f64 = 1e-6;
/// A smooth steady problem needs only one solve, with this fraction of the usual step.
const SHORT: f64 = 1e-2;
/// The least and the largest relative change of the outputs that a short step is trusted with.
const TRUSTED_CHANGE: [f64; 2] = [1e-8, 1e-2];
/// The usual step may distort the cells by this much.
const MOST_DISTORTION: f64 = 0.01;
/// The multiples of the usual step that are tried in turn: in a smooth problem, and in a grainy one.
const LADDERS: [&[f64]; 2] = [&[1.0, 10.0, 0.03], &[30.0, 15.0]];
/// Slopes agree within this fraction. Beyond the second they say nothing.
const AGREEMENT: [f64; 2] = [0.02, 0.3];
/// Slopes also agree if the whole parameter times their difference is below this fraction of the output.
const NEGLIGIBLE: f64 = 1e-4;
/// Round-off makes an output scatter by up to this many of its error bars.
const SCATTER: f64 = 10.0;

pub fn first_step(value: f64) -> f64 {
    if value == 0.0 { STEP_FROM_ZERO } else { STEP * value.abs() }
}

/// The parabola through the outputs at three values of a parameter.
struct Stencil {
    slopes: Vec<f64>,
    /// The differences between the slopes of its two chords.
    bends: Vec<f64>,
}

pub struct Differences<'a> {
    bus: &'a Bus<'a>,
    census: &'a Census,
    baseline: &'a mut Baseline,
    outputs: &'a Outputs,
    /// The outputs of the unchanged model, solved as the changed ones are.
    centre: Vec<f64>,
    is_precise: bool,
}

impl<'a> Differences<'a> {
    pub async fn new(
        bus: &'a Bus<'a>,
        census: &'a Census,
        baseline: &'a mut Baseline,
        outputs: &'a Outputs,
    ) -> Result<Self> {
        let replayed = baseline.reference(bus, census).await?;
        let mut differences = Self { bus, census, baseline, outputs, centre: Vec::new(), is_precise: true };
        differences.centre = differences.read(replayed).await?;
        Ok(differences)
    }

    async fn read(&mut self, Replayed { outputs, is_precise }: Replayed) -> Result<Vec<f64>> {
        self.is_precise &= is_precise;
        let numbers = outputs.map(|(summary, _)| self.outputs.aligned(&Outputs::of(&summary)));
        let numbers: Option<Vec<f64>> = self.bus.broadcast(Topic::Readings, numbers).await;
        numbers.ok_or_else(|| Fault::run("it changes which parts touch"))
    }

    async fn departure(&self, name: &str, change: f64) -> Result<Departure> {
        self.baseline.departure(self.bus, &[(name.to_owned(), self.baseline.model.parameters[name] + change)]).await
    }

    async fn solve(&mut self, departure: Departure) -> Result<Vec<f64>> {
        let replayed = self.baseline.replay(self.bus, self.census, departure).await?;
        self.read(replayed).await
    }

    async fn at(&mut self, name: &str, change: f64) -> Result<Vec<f64>> {
        let departure = self.departure(name, change).await?;
        self.solve(departure).await
    }

    /// The largest relative change that these slopes make of an output over a step.
    fn change(&self, slopes: &[f64], step: f64) -> f64 {
        let relative = |(entry, slope): (&Entry, &f64)| (slope * step).abs() / entry.scale.max(100.0 * entry.bar);
        izip!(self.outputs.each(), slopes).map(relative).fold(0.0, f64::max)
    }

    /// Central differences, or one-sided ones where the model exists on one side alone. Those leave the centre out, since a
    /// term that is zero there may be discretised otherwise.
    async fn stencil(&mut self, name: &str, step: f64) -> Result<Stencil> {
        let chords = |points: [&[f64]; 3], step: f64, place: f64| {
            let (first, bends): (Vec<_>, Vec<_>) = izip!(points[0], points[1], points[2])
                .map(|(a, b, c)| ((b - a) / step, (c - 2.0 * b + a) / step))
                .unzip();
            Stencil { slopes: izip!(first, &bends).map(|(first, bend)| first + place * bend).collect(), bends }
        };
        let above = self.at(name, step).await;
        let below = match above.is_ok() && self.baseline.model.parameters[name] == 0.0 {
            true => None,
            false => self.at(name, -step).await.ok(),
        };
        let (first, step) = match (above, below) {
            (Ok(above), Some(below)) => return Ok(chords([&below, &self.centre, &above], step, 0.5)),
            (Err(_), Some(below)) => (below, -step),
            (above, None) => (above?, step),
        };
        Ok(chords([&first, &self.at(name, 2.0 * step).await?, &self.at(name, 3.0 * step).await?], step, -1.5))
    }

    /// A step that distorts the meshes and the time steps only a little, with its departure to one side.
    async fn gentle(&self, name: &str, mut step: f64) -> Result<(f64, Departure)> {
        for _ in 0..8 {
            let departure = match self.departure(name, step).await {
                Err(fault) => self.departure(name, -step).await.map_err(|_| fault)?,
                Ok(departure) => departure,
            };
            if departure.distortion <= MOST_DISTORTION {
                return Ok((step, departure));
            }
            step *= (0.8 * MOST_DISTORTION / departure.distortion).max(1e-3);
        }
        Err(Fault::run("even a tiny change of it moves the shapes or the events by a jump"))
    }

    /// The one solve that a smooth steady problem needs. `None` if the problem is not such.
    async fn linearised(&mut self, name: &str) -> Option<Vec<f64>> {
        let (model, value) = (&self.baseline.model, self.baseline.model.parameters[name]);
        (self.is_precise && value != 0.0 && model.time.is_none() && !model.has_contact()).then_some(())?;
        let step = SHORT * first_step(value);
        model.varied(&[(name.to_owned(), value + step)]).ok().filter(|it| model.shares_pieces_with(it))?;
        let departure = self.departure(name, step).await.ok().filter(|it| it.shares_pieces() && !it.is_grainy)?;
        let above = self.solve(departure).await.ok()?;
        let slopes = izip!(above, &self.centre).map(|(above, centre)| (above - centre) / step).collect_vec();
        (self.is_precise && (TRUSTED_CHANGE[0]..TRUSTED_CHANGE[1]).contains(&self.change(&slopes, step)))
            .then_some(slopes)
    }

    /// The derivative of each output by a parameter.
    pub async fn slopes(&mut self, name: &str, warnings: &mut Vec<String>) -> Result<Vec<f64>> {
        if let Some(slopes) = self.linearised(name).await {
            return Ok(slopes);
        }
        let value = self.baseline.model.parameters[name];
        let (mut step, departure) = self.gentle(name, first_step(value)).await?;
        warnings.extend(departure.leaves_mesh_behind.then(|| {
            format!(
                "the sensitivities to `{name}` may be far off, since it moves a jump or a `where` through a mesh file or a \
                 solid, whose cells do not follow that; compare some values with `sciagents sweep`"
            )
        }));
        let ladder = LADDERS[usize::from(departure.is_grainy)];
        let mut tried = vec![self.stencil(name, ladder[0] * step).await?];
        // A parameter at or near zero does not tell its own scale.
        while value.abs() <= STEP_FROM_ZERO
            && step < 1e6
            && self.change(&tried[0].slopes, step) < 10.0 * TRUSTED_CHANGE[0]
        {
            let Ok((longer, _)) = self.gentle(name, (1e3 * step).max(STEP_FROM_ZERO)).await else { break };
            let Some(stencil) = self.stencil(name, ladder[0] * longer).await.ok().filter(|_| longer > 2.0 * step)
            else {
                break;
            };
            (step, tried[0]) = (longer, stencil);
        }
        let floors = self.outputs.each().map(|it| (NEGLIGIBLE * it.scale).max(it.bar) * STEP / step).collect_vec();
        // How far each slope is from being confirmed by some `doubts`, as a fraction of the slope.
        let misses = |slopes: &[f64], doubts: &[f64]| {
            izip!(slopes, doubts, &floors)
                .map(|(slope, doubt, floor)| ((doubt.abs() - floor) / slope.abs()).max(0.0))
                .collect_vec()
        };
        let mut doubts = if departure.is_grainy { vec![f64::INFINITY; floors.len()] } else { tried[0].bends.clone() };
        let mut slopes = tried[0].slopes.clone();
        for &multiple in &ladder[1..] {
            if misses(&slopes, &doubts).iter().all(|&miss| miss <= AGREEMENT[0]) {
                break;
            }
            let Ok(next) = self.stencil(name, multiple * step).await else { continue };
            // Each output takes the slope that has the best support: from its own chords, or from another step.
            for (index, (slope, doubt)) in izip!(&mut slopes, &mut doubts).enumerate() {
                let own = (next.slopes[index], if departure.is_grainy { f64::INFINITY } else { next.bends[index] });
                let compared = tried.iter().map(|it| (it.slopes[index], it.slopes[index] - next.slopes[index]));
                let best = compared.chain([own, (*slope, *doubt)]).min_by(|a, b| a.1.abs().total_cmp(&b.1.abs()));
                (*slope, *doubt) = best.expect("there are candidates");
            }
            tried.push(next);
        }
        let mut misses = misses(&slopes, &doubts);
        // An output that is zero within its error, and stays so, scatters by its round-off alone.
        for (entry, slope, miss) in izip!(self.outputs.each(), &mut slopes, &mut misses) {
            if *miss > AGREEMENT[0] && entry.scale.max((*slope * step).abs()) <= SCATTER * entry.bar {
                (*slope, *miss) = (0.0, 0.0);
            }
        }
        warnings.extend(self.doubt(name, &misses));
        if let [first, second, ..] = &tried[..] {
            warnings.extend(self.kink(name, [first, second], &floors).filter(|_| !departure.is_grainy));
        }
        Ok(izip!(slopes, misses).map(|(slope, miss)| if miss > AGREEMENT[1] { f64::NAN } else { slope }).collect())
    }

    fn doubt(&self, name: &str, misses: &[f64]) -> Option<String> {
        let doubtful = izip!(self.outputs.each(), misses).filter(|it| *it.1 > AGREEMENT[0]);
        let doubtful = doubtful.sorted_by(|a, b| b.1.total_cmp(a.1)).unique_by(|it| &it.0.path).collect_vec();
        let (&(worst, &miss), others) = doubtful.split_first()?;
        let verdict = match miss > AGREEMENT[1] {
            true => "is not known".to_owned(),
            false => format!("is uncertain by {}%", significant(100.0 * miss, 1)),
        };
        let others =
            if others.is_empty() { String::new() } else { format!(", and {} more are doubtful", others.len()) };
        Some(format!(
            "the sensitivity of {} to `{name}` {verdict}{others}, since the discrete problem does not change smoothly with it; \
             compare some values with `sciagents sweep`",
            worst.path.join(".")
        ))
    }

    /// The warning of an output whose chords differ alike over a short and a long step.
    fn kink(&self, name: &str, [short, long]: [&Stencil; 2], floors: &[f64]) -> Option<String> {
        let has_kink = |&(entry, slope, bend, wider, floor): &(&Entry, &f64, &f64, &f64, &f64)| {
            entry.scale > SCATTER * entry.bar
                && bend.abs() > AGREEMENT[1] * slope.abs() + floor
                && (0.7..1.4).contains(&(wider / bend))
        };
        let (entry, slope, bend, ..): (&Entry, _, _, _, _) =
            izip!(self.outputs.each(), &short.slopes, &short.bends, &long.bends, floors).find(has_kink)?;
        let [below, above] = [-0.5, 0.5].map(|side| significant(slope + side * bend, 3));
        Some(format!(
            "{} has a kink at this value of `{name}`: its slope is {below} below and {above} above, and the sensitivity is their mean",
            entry.path.join(".")
        ))
    }
}
