//! The heat transfer and the friction of a flow in a smooth duct. `docs/cooling.md` gives the sources.

use std::f64::consts::PI;

use crate::mesh::point::significant;

/// The flow is laminar below the first Reynolds number, and turbulent above the second.
const TRANSITION: [f64; 2] = [2300.0, 4000.0];
const HIGHEST_REYNOLDS: f64 = 5e6;
const PRANDTL: [f64; 2] = [0.5, 2000.0];
/// A turbulent flow has developed after this many diameters.
const ENTRY: f64 = 10.0;

pub struct Duct {
    pub reynolds: f64,
    pub prandtl: f64,
    /// The length over the hydraulic diameter.
    pub slenderness: f64,
    /// The area of the cross-section over its squared perimeter: zero between two plates, and most in a circle.
    pub compactness: f64,
}

fn polynomial(coefficients: [f64; 6], x: f64) -> f64 {
    coefficients.iter().rev().fold(0.0, |sum, coefficient| sum * x + coefficient)
}

/// Darcy's friction factor, by Petukhov.
fn turbulent_friction(reynolds: f64) -> f64 {
    (0.79 * reynolds.ln() - 1.64).powi(-2)
}

impl Duct {
    /// The Nusselt number at a uniform wall temperature and the Poiseuille number of a developed laminar flow. They are
    /// Shah and London's for the rectangle of the same compactness, and go from the square's to the circle's beyond that.
    fn developed(&self) -> [f64; 2] {
        let root = (1.0 - 16.0 * self.compactness).max(0.0).sqrt();
        let aspect = (1.0 - root) / (1.0 + root);
        let rectangle = [
            7.541 * polynomial([1.0, -2.610, 4.970, -5.119, 2.702, -0.548], aspect),
            96.0 * polynomial([1.0, -1.3553, 1.9467, -1.7012, 0.9564, -0.2537], aspect),
        ];
        let roundness = ((16.0 * self.compactness - 1.0) / (4.0 / PI - 1.0)).clamp(0.0, 1.0);
        [0, 1].map(|i| rectangle[i] + roundness * ([3.657, 64.0][i] - rectangle[i]))
    }

    /// A laminar or a turbulent law of the Reynolds number, with a straight line between them in the transition.
    fn blend(&self, laminar: impl Fn(f64) -> f64, turbulent: impl Fn(f64) -> f64) -> f64 {
        let [low, high] = TRANSITION;
        let share = ((self.reynolds - low) / (high - low)).clamp(0.0, 1.0);
        (1.0 - share) * laminar(self.reynolds.min(low)) + share * turbulent(self.reynolds.max(high))
    }

    /// The mean Nusselt number, by Hausen in a laminar flow and by Gnielinski in a turbulent one.
    pub fn nusselt(&self) -> f64 {
        let hausen = |reynolds: f64| {
            let graetz = reynolds * self.prandtl / self.slenderness;
            self.developed()[0] + 0.0668 * graetz / (1.0 + 0.04 * graetz.powf(2.0 / 3.0))
        };
        let gnielinski = |reynolds: f64| {
            let eighth = turbulent_friction(reynolds) / 8.0;
            eighth * (reynolds - 1000.0) * self.prandtl
                / (1.0 + 12.7 * eighth.sqrt() * (self.prandtl.powf(2.0 / 3.0) - 1.0))
        };
        self.blend(hausen, gnielinski)
    }

    /// Darcy's friction factor times the Reynolds number, which stays finite as the flow stops.
    pub fn poiseuille_number(&self) -> f64 {
        self.blend(|_| self.developed()[1], |reynolds| turbulent_friction(reynolds) * reynolds)
    }

    pub fn doubt(&self) -> Option<String> {
        let [reynolds, prandtl, slenderness] =
            [self.reynolds, self.prandtl, self.slenderness].map(|it| significant(it, 3));
        let ([low, high], [least, most]) = (TRANSITION, PRANDTL);
        Some(match () {
            _ if self.reynolds <= low => return None,
            _ if self.reynolds < high => {
                format!(
                    "its Reynolds number of {reynolds} lies in the transition from {low} to {high}, where the flow may be laminar or turbulent"
                )
            }
            _ if self.reynolds > HIGHEST_REYNOLDS => {
                format!("its Reynolds number of {reynolds} is above {HIGHEST_REYNOLDS:e}")
            }
            _ if !(least..=most).contains(&self.prandtl) => {
                format!("its Prandtl number of {prandtl} is not between {least} and {most}")
            }
            _ if self.slenderness < ENTRY => {
                format!("it is only {slenderness} diameters long, and a turbulent flow needs {ENTRY} to develop")
            }
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_laminar_ducts_have_the_tabulated_numbers() {
        for (compactness, nusselt, poiseuille) in
            [(0.25 / PI, 3.66, 64.0), (1.0 / 16.0, 2.98, 56.9), (4.0 / 100.0, 4.44, 72.9), (0.0, 7.54, 96.0)]
        {
            let duct = Duct { reynolds: 100.0, prandtl: 7.0, slenderness: 1e9, compactness };
            assert!((duct.nusselt() - nusselt).abs() < 0.01 && (duct.poiseuille_number() - poiseuille).abs() < 0.1);
        }
    }

    #[test]
    fn a_turbulent_duct_is_near_dittus_and_boelter_and_blasius() {
        let duct = Duct { reynolds: 5e4, prandtl: 2.0, slenderness: 100.0, compactness: 0.25 / PI };
        assert!((duct.nusselt() / (0.023 * 5e4_f64.powf(0.8) * 2_f64.powf(0.4)) - 1.0).abs() < 0.1);
        assert!((duct.poiseuille_number() / (0.316 * 5e4_f64.powf(0.75)) - 1.0).abs() < 0.02);
    }
}
