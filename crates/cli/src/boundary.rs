//! How the flags for boundary conditions share the boundary.

use crate::expression::FlagCoefficient;
use sumfact::{Coefficient, Mesh, Result, internal};

/// Has each value with no name leave the boundaries that any of the `conditions` names.
pub fn share(mesh: &Mesh, conditions: Vec<&mut FlagCoefficient>) -> Result<()> {
    // An unknown name is the fault of the flag that has it.
    conditions.iter().try_for_each(|condition| condition.with(|data| internal::check_boundaries(mesh, data)))?;
    let named: Vec<_> = conditions.iter().flat_map(|condition| condition.groups.clone()).collect();
    for FlagCoefficient { value, .. } in conditions {
        *value = named.iter().fold(value.clone(), Coefficient::except);
    }
    Ok(())
}
