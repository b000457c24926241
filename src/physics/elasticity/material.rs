//! Hooke's law with thermal strain, for an isotropic solid.

use crate::fault::Result;
use crate::linalg::{LANES, Lanes};
use crate::mesh::{Coordinates, MAX_NODES, Point, point};
use crate::model::{Elasticity, Plane};
use crate::physics::batch::PointBatch;
use crate::physics::conductivity::Tensor;
use crate::physics::{MaterialPoint, Sign, Term};

/// `stress = lambda tr(strain) + 2 mu strain - thermal`, with the first and the last on the diagonal.
#[derive(Clone, Copy)]
pub struct Material {
    pub lambda: f64,
    pub mu: f64,
    /// In generalised plane strain, this is less the stress that the axial strain causes across the axis.
    pub thermal: f64,
    axial_strain: f64,
    is_plane_stress: bool,
}

impl Material {
    pub const UNIT: Self = Self { lambda: 1.0, mu: 1.0, thermal: 0.0, axial_strain: 0.0, is_plane_stress: false };

    pub fn at(elasticity: &Elasticity, point: &MaterialPoint) -> Result<Self> {
        let young = point.read("young", &elasticity.young, Sign::Positive)?.value;
        let poisson = point.read("poisson", &elasticity.poisson, Sign::Any)?.value;
        if !is_stable(poisson) {
            let (given, is) = (&elasticity.poisson, point::rounded(poisson));
            return Err(point.unfit("poisson", &given.place, &is, "more than -1 and less than 0.5", [&given.value]));
        }
        let swelling = match &elasticity.thermal {
            None => 0.0,
            Some([expansion, reference]) => {
                // A secant `expansion`, given as strain over temperature rise, is undefined where the rise is zero.
                let rise = point.u.value - point.read("reference", reference, Sign::Any)?.value;
                if rise == 0.0 { 0.0 } else { rise * point.read("expansion", expansion, Sign::Any)?.value }
            }
        };
        let material = Self::new(young, poisson, swelling, is_plane_stress(elasticity));
        let axial_strain = point.evaluator.surroundings.map_or(0.0, |around| around.inputs.axial_strain);
        Ok(Self { thermal: material.thermal - material.lambda * axial_strain, axial_strain, ..material })
    }

    #[inline(always)]
    fn new(young: f64, poisson: f64, swelling: f64, is_plane_stress: bool) -> Self {
        let bulk = young / (1.0 - poisson * if is_plane_stress { 1.0 } else { 2.0 });
        let (lambda, mu) = (bulk * poisson / (1.0 + poisson), 0.5 * young / (1.0 + poisson));
        Self { lambda, mu, thermal: bulk * swelling, axial_strain: 0.0, is_plane_stress }
    }

    /// Young's modulus of a solid that is not in plane stress.
    pub fn young(&self) -> f64 {
        self.mu * (3.0 * self.lambda + 2.0 * self.mu) / (self.lambda + self.mu)
    }

    /// The strain along each axis of the mesh when nothing restrains the thermal expansion there.
    pub fn free_strain(&self, space: Coordinates) -> f64 {
        let axes = if space.is_axisymmetric { 3.0 } else { space.dim as f64 };
        self.thermal / (axes * self.lambda + 2.0 * self.mu)
    }

    /// An upper bound on the squared traction per unit of energy.
    pub fn stiffness(&self) -> f64 {
        self.lambda.max(0.0) + 2.0 * self.mu
    }

    /// Adds `stress(u) : strain(v)` at one quadrature point, from each node's gradient `g` and hoop strains `h`.
    #[inline(always)]
    pub fn add_stiffness(&self, term: &mut Term, weight: f64, dim: usize, [g, h]: [&[Point; MAX_NODES]; 2]) {
        let place = |dof: usize| if dim == 2 { (dof / 2, dof % 2) } else { (dof / 3, dof % 3) };
        term.add(term.dofs.len(), |row, column| {
            let ((i, a), (j, b)) = (place(row), place(column));
            let shear = g[i][b] * g[j][a] + 2.0 * h[i][a] * h[j][b] + if a == b { point::dot(g[i], g[j]) } else { 0.0 };
            weight * (self.lambda * (g[i][a] + h[i][a]) * (g[j][b] + h[j][b]) + self.mu * shear)
        });
    }

    /// The stress, from the gradients of the displacement's components and the hoop strain.
    pub fn stress(&self, gradients: &Tensor, hoop: f64) -> Tensor {
        let pressure = self.lambda * (gradients[0][0] + gradients[1][1] + gradients[2][2] + hoop) - self.thermal;
        let entry =
            |i: usize, j: usize| self.mu * (gradients[i][j] + gradients[j][i]) + if i == j { pressure } else { 0.0 };
        let mut stress: Tensor = std::array::from_fn(|i| std::array::from_fn(|j| entry(i, j)));
        stress[2][2] =
            if self.is_plane_stress { 0.0 } else { stress[2][2] + 2.0 * self.mu * (hoop + self.axial_strain) };
        stress
    }
}

#[inline(always)]
fn is_stable(poisson: f64) -> bool {
    poisson > -1.0 && poisson < 0.5
}

#[inline(always)]
fn is_plane_stress(elasticity: &Elasticity) -> bool {
    elasticity.plane.as_ref().is_some_and(|plane| plane.value == Plane::Stress)
}

/// A `Material` in each lane.
pub struct Materials {
    pub lambda: Lanes,
    pub mu: Lanes,
    pub thermal: Lanes,
}

impl Materials {
    #[inline(always)]
    pub fn at(elasticity: &Elasticity, points: &PointBatch) -> Option<Self> {
        let young = points.read(&elasticity.young.value, Sign::Positive)?;
        let poisson = points.read(&elasticity.poisson.value, Sign::Any)?;
        poisson.all(is_stable).then_some(())?;
        let swelling = match &elasticity.thermal {
            None => Lanes::ZERO,
            Some([expansion, reference]) => {
                points.read(&expansion.value, Sign::Any)? * (points.u - points.read(&reference.value, Sign::Any)?)
            }
        };
        let ([mut lambda, mut mu, mut thermal], is_plane_stress) = ([Lanes::ZERO; 3], is_plane_stress(elasticity));
        for lane in 0..LANES {
            let material = Material::new(young.0[lane], poisson.0[lane], swelling.0[lane], is_plane_stress);
            (lambda.0[lane], mu.0[lane], thermal.0[lane]) = (material.lambda, material.mu, material.thermal);
        }
        Some(Self { lambda, mu, thermal })
    }
}

/// The strain around the axis that a radial displacement causes. On the axis it is the radial `slope`.
pub fn hoop_strain(space: Coordinates, x: Point, cell_radius: f64, displacement: f64, slope: f64) -> f64 {
    match space.is_axisymmetric {
        false => 0.0,
        true if x[0] > 1e-8 * cell_radius => displacement / x[0],
        true => slope,
    }
}

/// The von Mises stress of a tensor given as xx, yy, zz, xy, yz, xz.
pub fn von_mises([xx, yy, zz, xy, yz, xz]: [f64; 6]) -> f64 {
    (0.5 * ((xx - yy).powi(2) + (yy - zz).powi(2) + (zz - xx).powi(2)) + 3.0 * (xy * xy + yz * yz + xz * xz)).sqrt()
}
