//! A subdomain's `elasticity`, whose keys are inherited one by one.

use super::layers::Layers;
use super::reader::Reader;
use super::values::{Context, Range, optional};
use super::vocabulary::PLANES;
use super::{Elasticity, Placed, Plane};
use crate::expr::Expr;

const POISSON: Range = Range { contains: |ratio| -1.0 < ratio && ratio < 0.5, rule: "must be above -1 and below 0.5" };

/// Reads a subdomain's elasticity from the `layers` of its `elasticity` tables.
pub fn read(reader: &mut Reader, layers: &Layers, has_heat: bool) -> Option<Elasticity> {
    let context = Context::mechanical(has_heat);
    let [young, poisson] = [("young", Range::POSITIVE), ("poisson", POISSON)].map(|(key, range)| {
        let item = layers.require(reader, key, "which its `elasticity` needs unless that is set to false")?;
        reader.limited(&item, context, &range)
    });
    let thermal = thermal(reader, layers, has_heat);
    let body_force = layers.get(reader, "body_force").map(|item| reader.vector(&item, context));
    let plane = plane(reader, layers);
    Some(Elasticity { young: young?, poisson: poisson?, thermal, body_force: optional(body_force)?, plane })
}

fn thermal(reader: &mut Reader, layers: &Layers, has_heat: bool) -> Option<[Placed<Expr>; 2]> {
    let Some(expansion) = layers.get(reader, "expansion") else {
        layers.forbid(reader, "reference", "has no effect without `expansion`; add that, or remove this");
        return None;
    };
    if !has_heat {
        for key in ["expansion", "reference"] {
            layers.forbid(
                reader,
                key,
                "has no effect on a purely elastic part; remove it, or give `diffusion` or `given`",
            );
        }
        return None;
    }
    let expansion = reader.placed_expr(&expansion, Context::COEFFICIENT);
    let reference = layers.require(reader, "reference", "the u at which `expansion` gives no strain")?;
    let reference = reader.placed_expr(&reference, Context::COEFFICIENT);
    Some([expansion?, reference?])
}

fn plane(reader: &mut Reader, layers: &Layers) -> Option<Placed<Plane>> {
    let Some(item) = layers.get(reader, "plane") else {
        if layers.complete && !reader.setting.is_axisymmetric {
            let message = "its `elasticity` needs `plane` in 2D; give \"strain\" for a long body, \"stress\" for a thin one, or \"generalised\" for a long one with free ends";
            reader.faults_in_2d.push((layers.owner.clone(), message));
        }
        return None;
    };
    if reader.setting.is_axisymmetric {
        return reader.reject(&item, "does not apply in axisymmetric coordinates; remove it");
    }
    reader.implies_dimension(&item, 2, "`plane`");
    Some(item.placed(reader.choice(&item, PLANES)?))
}
