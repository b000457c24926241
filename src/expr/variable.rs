//! The quantities that are known only when an expression is evaluated.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variable {
    X,
    Y,
    Z,
    T,
    U,
    FluxX,
    FluxY,
    FluxZ,
}

impl Variable {
    pub const ALL: [Self; 8] = [Self::X, Self::Y, Self::Z, Self::T, Self::U, Self::FluxX, Self::FluxY, Self::FluxZ];
    pub const POSITION: [Self; 3] = [Self::X, Self::Y, Self::Z];

    pub fn name(self) -> &'static str {
        match self {
            Self::X => "x",
            Self::Y => "y",
            Self::Z => "z",
            Self::T => "t",
            Self::U => "u",
            Self::FluxX => "flux_x",
            Self::FluxY => "flux_y",
            Self::FluxZ => "flux_z",
        }
    }

    pub(super) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|variable| variable.name() == name)
    }
}

/// A value for every variable.
#[derive(Clone, Copy, Debug, Default)]
pub struct Values([f64; Variable::ALL.len()]);

impl Values {
    /// The position is `point`, and everything else zero.
    #[inline]
    pub fn at([x, y, z]: [f64; 3]) -> Self {
        Self::default().with(Variable::X, x).with(Variable::Y, y).with(Variable::Z, z)
    }

    #[inline]
    pub fn with(mut self, variable: Variable, value: f64) -> Self {
        self.0[variable as usize] = value;
        self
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

    pub fn contains(self, variable: Variable) -> bool {
        self.0 & (1 << variable as u32) != 0
    }
}
