//! `relaxation`, `acceleration`, `omega` and `tolerance`, in `[solve]` and on an interface, and `policy`.

use super::item::{Item, Table};
use super::reader::Reader;
use super::vocabulary::{ACCELERATIONS, RELAXATIONS};
use super::{InterfaceId, Model, Relaxation, Solve};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub enum Acceleration {
    #[default]
    Auto,
    None,
    Aitken,
    Anderson,
    Krylov,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Policy {
    #[default]
    Global,
    Local,
    Asynchronous,
}

/// The methods that one table asks for. On an interface, what is left open follows `[solve]`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Wishes {
    pub relaxation: Relaxation,
    pub acceleration: Acceleration,
    pub omega: Option<f64>,
    pub tolerance: Option<f64>,
}

/// How one interface is relaxed, with nothing left to `Auto`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Recipe {
    pub relaxation: Relaxation,
    pub acceleration: Acceleration,
    /// The relaxation parameter. None leaves it to the formula.
    pub omega: Option<f64>,
    pub tolerance: f64,
}

/// Reads the methods of `[solve]` or of an interface. `solve` is given for an interface's table.
pub(super) fn read_wishes(reader: &mut Reader, table: &Table, policy: Policy, solve: Option<&Solve>) -> Wishes {
    let relaxation = table.get("relaxation").map_or(Some(Relaxation::Auto), |item| reader.choice(item, RELAXATIONS));
    let acceleration = table.get("acceleration").and_then(|item| reader.choice(item, ACCELERATIONS));
    let omega = table.get("omega").filter(|item| !item.as_text().is_some_and(|text| text.eq_ignore_ascii_case("auto")));
    let wishes = Wishes {
        relaxation: relaxation.unwrap_or_default(),
        acceleration: acceleration.unwrap_or_default(),
        omega: omega.and_then(|item| reader.positive(item)),
        tolerance: table.get("tolerance").and_then(|item| tolerance(reader, item)),
    };
    if let (Some(item), Some(Relaxation::Auto)) = (omega, relaxation)
        && solve.is_none_or(|solve| solve.relaxation == Relaxation::Auto)
    {
        reader.report(item, "means something else to each method; name the method with `relaxation`, or remove this");
    }
    if wishes.acceleration == Acceleration::Krylov && policy != Policy::Global {
        let cause = "\"krylov\" needs every interface to take part in every step, so it needs `policy = \"global\"`";
        reader.report(&table["acceleration"], format!("{cause}; use \"anderson\", \"aitken\" or \"none\""));
    }
    check_multilevel(reader, table, wishes, policy, solve);
    wishes
}

/// Refuses choices for single interfaces beside `multilevel`, which works on the whole model at once.
fn check_multilevel(reader: &mut Reader, table: &Table, wishes: Wishes, policy: Policy, solve: Option<&Solve>) {
    const CAUSE: &str = "\"multilevel\" works on the whole model at once";
    let is_named = wishes.relaxation == Relaxation::Multilevel;
    let Some(relaxation) = solve.map_or(Some(wishes.relaxation), |solve| (!is_named).then_some(solve.relaxation))
    else {
        return reader.report(&table["relaxation"], format!("{CAUSE}; set it in [solve]"));
    };
    let conflicts = [
        ("relaxation", !is_named && wishes.relaxation != Relaxation::Auto),
        ("acceleration", !matches!(wishes.acceleration, Acceleration::Auto | Acceleration::Krylov)),
        ("omega", wishes.omega.is_some()),
        ("policy", solve.is_none() && policy != Policy::Global),
    ];
    for (key, _) in conflicts.into_iter().filter(|conflict| conflict.1 && relaxation == Relaxation::Multilevel) {
        reader.report(
            &table[key],
            format!("{CAUSE}, in one Krylov iteration; remove this, or choose another `solve.relaxation`"),
        );
    }
}

fn tolerance(reader: &mut Reader, item: &Item) -> Option<f64> {
    let tolerance = reader.positive(item)?;
    if tolerance < 1.0 { Some(tolerance) } else { reader.expected(item, "a relative error below 1, such as 1e-8") }
}

impl Wishes {
    /// Whether these wishes need relaxation formulas, because the whole model's Krylov iteration cannot grant them.
    fn need_formulas(&self) -> bool {
        self.relaxation.is_classical()
            || self.omega.is_some()
            || !matches!(self.acceleration, Acceleration::Auto | Acceleration::Krylov)
    }
}

impl Relaxation {
    fn is_classical(self) -> bool {
        !matches!(self, Self::Auto | Self::Balancing | Self::Multilevel)
    }

    /// The default acceleration. Aitken's factor is a secant, which stale data or a secant in the formula would
    /// mislead.
    fn best_acceleration(self, policy: Policy) -> Acceleration {
        match (policy, self) {
            (Policy::Global, _) => Acceleration::Krylov,
            (_, Self::Shooting | Self::InterfaceNewton | Self::Schur) => Acceleration::None,
            (Policy::Local, _) | (_, Self::Geometric) => Acceleration::Aitken,
            (Policy::Asynchronous, _) => Acceleration::None,
        }
    }
}

impl Model {
    pub fn interface_wishes(&self) -> impl Iterator<Item = &Wishes> {
        self.interfaces.iter().chain(&self.tuned).map(|interface| &interface.wishes)
    }

    fn wishes(&self, id: InterfaceId) -> Wishes {
        match id {
            InterfaceId::Declared(index) => self.interfaces[index].wishes,
            InterfaceId::Found(a, b) => {
                self.tuned.iter().rfind(|it| it.joins(a, b)).map(|it| it.wishes).unwrap_or_default()
            }
        }
    }

    /// Whether each interface gets a relaxer with a formula of its own.
    pub fn has_formulas(&self) -> bool {
        let Solve { relaxation, acceleration, omega, policy, .. } = self.solve;
        policy != Policy::Global
            || Wishes { relaxation, acceleration, omega, tolerance: None }.need_formulas()
            || self.interface_wishes().any(Wishes::need_formulas)
    }

    /// How an interface is relaxed in a model that `has_formulas`. `None` stands for the cuts inside the subdomains,
    /// which take no classical formula from the user: `split` must not change what is compared.
    pub fn recipe(&self, interface: Option<InterfaceId>) -> Recipe {
        let (solve, is_global) = (&self.solve, self.solve.policy == Policy::Global);
        let own = interface.map(|id| self.wishes(id)).unwrap_or_default();
        let named = [own.relaxation, solve.relaxation].into_iter().find(|&named| named != Relaxation::Auto);
        let named = named.filter(|named| interface.is_some() || !named.is_classical());
        let takes_balancing = is_global && (interface.is_some() || !solve.relaxation.is_classical());
        let acceleration =
            [own.acceleration, solve.acceleration].into_iter().find(|&named| named != Acceleration::Auto);
        let relaxation = named.unwrap_or(if takes_balancing { Relaxation::Balancing } else { Relaxation::Robin });
        Recipe {
            relaxation,
            acceleration: acceleration.unwrap_or(relaxation.best_acceleration(solve.policy)),
            omega: own.omega.or(solve.omega.filter(|_| interface.is_some() && named == Some(solve.relaxation))),
            tolerance: own.tolerance.unwrap_or(solve.tolerance),
        }
    }

    /// The strictest tolerance among the interfaces where two subdomains touch.
    pub fn tolerance_between(&self, a: usize, b: usize) -> f64 {
        let declared = || self.interfaces_between(a, b).map(|(_, interface)| interface);
        let has_rest = declared().all(|interface| interface.condition.is_some());
        let rest = has_rest.then(|| self.wishes(InterfaceId::Found(a, b)).tolerance);
        let all = declared().map(|interface| interface.wishes.tolerance).chain(rest);
        all.map(|tolerance| tolerance.unwrap_or(self.solve.tolerance)).fold(f64::INFINITY, f64::min)
    }
}
