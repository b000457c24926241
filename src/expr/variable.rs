//! The quantities that are known only when an expression is evaluated.

use super::input::{Input, InputReader};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variable {
    X,
    Y,
    Z,
    T,
    /// The unknown of the equation that the expression belongs to, whatever the user calls that field.
    U,
    Ua,
    Ub,
    FluxX,
    FluxY,
    FluxZ,
    DispX,
    DispY,
    DispZ,
    StressXx,
    StressYy,
    StressZz,
    StressXy,
    StressXz,
    StressYz,
    VonMises,
    /// A time inside the step that ends at `T`. It decides on which side of its jumps an expression is.
    InsideT,
}

impl Variable {
    /// All variables that users can name.
    pub const ALL: [Self; Self::InsideT as usize] = {
        use Variable::*;
        [
            X, Y, Z, T, U, Ua, Ub, FluxX, FluxY, FluxZ, DispX, DispY, DispZ, StressXx, StressYy, StressZz, StressXy,
            StressXz, StressYz, VonMises,
        ]
    };
    pub const POSITION: [Self; 3] = [Self::X, Self::Y, Self::Z];
    pub const SOLUTION: [Self; 3] = [Self::U, Self::Ua, Self::Ub];
    /// `u` on the two sides of an interface.
    pub const SIDES: [Self; 2] = [Self::Ua, Self::Ub];
    pub const FLUX: [Self; 3] = [Self::FluxX, Self::FluxY, Self::FluxZ];
    pub const DISPLACEMENT: [Self; 3] = [Self::DispX, Self::DispY, Self::DispZ];
    /// The stress components in VTK's order, and then the von Mises stress.
    pub const STRESS: [Self; 7] = [
        Self::StressXx,
        Self::StressYy,
        Self::StressZz,
        Self::StressXy,
        Self::StressYz,
        Self::StressXz,
        Self::VonMises,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::X => "x",
            Self::Y => "y",
            Self::Z => "z",
            Self::T | Self::InsideT => "t",
            Self::U => "u",
            Self::Ua => "ua",
            Self::Ub => "ub",
            Self::FluxX => "flux_x",
            Self::FluxY => "flux_y",
            Self::FluxZ => "flux_z",
            Self::DispX => "disp_x",
            Self::DispY => "disp_y",
            Self::DispZ => "disp_z",
            Self::StressXx => "stress_xx",
            Self::StressYy => "stress_yy",
            Self::StressZz => "stress_zz",
            Self::StressXy => "stress_xy",
            Self::StressXz => "stress_xz",
            Self::StressYz => "stress_yz",
            Self::VonMises => "von_mises",
        }
    }

    pub(super) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|variable| variable.name() == name)
    }
}

/// A value for every variable.
#[derive(Clone, Copy, Default)]
pub struct Values<'r>([f64; Variable::InsideT as usize + 1], Option<&'r dyn InputReader>);

impl Values<'_> {
    /// These values, with inputs from `reader`. Without a reader, every input is NaN.
    #[inline]
    pub fn reading(self, reader: &dyn InputReader) -> Values<'_> {
        Values(self.0, Some(reader))
    }

    pub(super) fn input(&self, input: Input) -> (f64, f64) {
        self.1.map_or((f64::NAN, 0.0), |reader| reader.read(input))
    }

    /// Values in which the position is the given point, and everything else zero.
    #[inline]
    pub fn at([x, y, z]: [f64; 3]) -> Self {
        Self::default().with(Variable::X, x).with(Variable::Y, y).with(Variable::Z, z)
    }

    #[inline]
    pub fn with(mut self, variable: Variable, value: f64) -> Self {
        self.set(variable, value);
        self
    }

    /// Sets a variable. Setting `T` also sets `InsideT`, which can be set apart afterwards.
    #[inline]
    pub fn set(&mut self, variable: Variable, value: f64) {
        self.0[variable as usize] = value;
        if variable == Variable::T {
            self.0[Variable::InsideT as usize] = value;
        }
    }

    /// These values at the time `t`, but whatever jumps in time is on the side where it is at `inside`.
    #[inline]
    pub fn when(self, t: f64, inside: f64) -> Self {
        self.with(Variable::T, t).with(Variable::InsideT, inside)
    }

    /// These values at the time inside the step.
    pub(super) fn inside(&self) -> Self {
        self.with(Variable::T, self.get(Variable::InsideT))
    }

    #[inline]
    pub(super) fn get(&self, variable: Variable) -> f64 {
        self.0[variable as usize]
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct VariableSet(u32);

impl VariableSet {
    pub fn insert(&mut self, variable: Variable) {
        self.0 |= 1 << variable as u32;
    }

    const INPUT: u32 = 1 << 31;

    pub fn insert_input(&mut self) {
        self.0 |= Self::INPUT;
    }

    #[inline]
    pub fn has_input(self) -> bool {
        self.0 & Self::INPUT != 0
    }

    pub fn is_within(self, variables: &[Variable]) -> bool {
        let is_allowed = |variable: &Variable| !self.contains(*variable) || variables.contains(variable);
        !self.has_input() && Variable::ALL.iter().all(is_allowed)
    }

    pub fn contains(self, variable: Variable) -> bool {
        self.0 & (1 << variable as u32) != 0
    }
}
