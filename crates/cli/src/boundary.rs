//! How the flags for boundary conditions share the boundary.

use crate::expression::FlagCoefficient;
use sumfact::{Coefficient, Mesh, Result, internal};
use sumfact_core::{bail, ensure};

/// Settles where the values with no name hold.
///
/// That of `dirichlet` leaves every boundary that another condition names. Those of the `natural` conditions leave the
/// boundaries of `dirichlet` and the sliding `walls`. Natural conditions add up, so where one names a boundary, another's
/// value with no name may or may not be meant for it. That is refused, and so is a value that is left no face.
pub fn share(
    mesh: &Mesh,
    dirichlet: Option<&mut FlagCoefficient>,
    natural: &mut [&mut FlagCoefficient],
    walls: &[String],
) -> Result<()> {
    // An unknown name is the fault of the flag that has it.
    for condition in dirichlet.iter().chain(&*natural) {
        condition.with(|data| internal::check_boundaries(mesh, data))?;
    }
    let leave = |condition: &mut FlagCoefficient, labels: &[String], is_dirichlet| {
        let boundaries = labels.iter().filter(|label| !internal::names_points(mesh, label));
        let value = boundaries.fold(condition.value.clone(), Coefficient::except);
        let acts = |data| internal::acts_without_name(mesh, data, is_dirichlet);
        ensure!(
            acts(&value)? || !acts(&condition.value)?,
            Argument,
            "{}: the value with no name would have no effect, since other conditions name the whole boundary; give it \
             a boundary of its own",
            condition.flag
        );
        condition.value = value;
        Ok(())
    };
    let mut held = walls.to_vec();
    if let Some(dirichlet) = dirichlet {
        held.extend_from_slice(&dirichlet.groups);
        let others = natural.iter().flat_map(|condition| &condition.groups);
        leave(dirichlet, &Vec::from_iter(others.chain(&held).cloned()), true)?;
    }
    natural.iter_mut().try_for_each(|condition| leave(condition, &held, false))?;

    for FlagCoefficient { flag, value, .. } in natural.iter().map(|condition| &**condition) {
        for other in natural.iter().filter(|other| other.flag != *flag) {
            if let Some(name) = internal::reached_without_name(mesh, value, &other.value)? {
                bail!(
                    Argument,
                    "{flag} has a value with no name, and {} names `{name}`; add `{flag} {name}=VALUE` to have both \
                     there, or `{flag} {name}=0` to keep it off",
                    other.flag
                );
            }
        }
    }
    Ok(())
}
