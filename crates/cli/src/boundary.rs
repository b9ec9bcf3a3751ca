//! How the flags for boundary conditions share the boundary.

use crate::expression::FlagCoefficient;
use sumfact::{Coefficient, Mesh, Result, internal};

/// Has each value with no name leave the boundaries that any of the `conditions` names, and the sliding `walls`.
pub fn share(mesh: &Mesh, conditions: Vec<&mut FlagCoefficient>, walls: &[String]) -> Result<()> {
    // An unknown name is the fault of the flag that has it.
    conditions.iter().try_for_each(|condition| condition.with(|data| internal::check_boundaries(mesh, data)))?;
    let named = conditions.iter().flat_map(|condition| &condition.groups).chain(walls);
    let named: Vec<_> = named.filter(|label| !internal::names_points(mesh, label)).cloned().collect();
    for FlagCoefficient { value, .. } in conditions {
        *value = named.iter().fold(value.clone(), Coefficient::except);
    }
    Ok(())
}
