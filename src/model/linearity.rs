//! Whether the equation of `u` is linear, judged by how it is written. A term that stands alone may be affine in the
//! solution; a coefficient that multiplies it must not use it.

use super::types::{Heat, Interface, InterfaceLaw, Law, Model, Source};
use crate::expr::{Expr, Variable};
use crate::fault::Place;

fn is_linear<'e>(mut all: impl Iterator<Item = (&'e Expr, &'e Place)>, alone: &[Option<&Expr>]) -> bool {
    all.all(|(expr, _)| {
        let stands_alone = alone.iter().flatten().any(|&term| std::ptr::eq(term, expr));
        if stands_alone { expr.is_affine_in(&Variable::SOLUTION) } else { !expr.uses_any(&Variable::SOLUTION) }
    })
}

impl Heat {
    pub fn is_linear(&self) -> bool {
        let (Source::Density(source) | Source::Total(source)) = &self.source.value;
        is_linear(self.expressions(), &[Some(source)])
    }
}

impl Law {
    pub fn is_linear(&self) -> bool {
        let Self::Flux(flux) = self else { return true };
        flux.radiation.is_none() && is_linear(self.expressions(), &[flux.influx.as_ref().map(|influx| &influx.value)])
    }
}

impl Interface {
    pub fn is_linear(&self) -> bool {
        let transfer = if let InterfaceLaw::Transfer(transfer) = &self.law { Some(&transfer.value) } else { None };
        is_linear(self.expressions(), &[transfer, self.source.as_ref().map(|source| &source.value)])
    }
}

impl Model {
    pub fn is_linear(&self) -> bool {
        self.subdomains.iter().flat_map(|subdomain| &subdomain.heat).all(Heat::is_linear)
            && self.boundaries.iter().flat_map(|boundary| &boundary.law).all(Law::is_linear)
            && self.interfaces.iter().all(Interface::is_linear)
    }
}
