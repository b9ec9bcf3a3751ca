//! Results of a solution, and elastic materials.

use crate::call::{Result, compute, guarded, with_scalar};
use crate::mesh::{Array, Mesh};
use crate::space::{Dirichlet, Space};
use crate::term::{Coefficient, Term};
use crate::vector::Vector;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use sumfact::Reaction;

/// Returns the bytes of the values at many points, which NumPy takes without an object for each.
#[pyfunction]
pub fn probes<'py>(
    py: Python<'py>,
    space: &Space,
    u: &Vector,
    f: &Coefficient,
    points: Array<f64>,
) -> Result<Bound<'py, PyBytes>> {
    let values = compute!(py, space.0.is_f32, T => {
        let space = space.get::<T>()?;
        Ok(space.probes(u.get::<T>()?, &f.0, &space.mesh().locate(&points.0)?)?)
    })?;
    Ok(PyBytes::new(py, &Vec::from_iter(values.into_iter().flat_map(f64::to_ne_bytes))))
}

#[pyfunction]
pub fn integral(py: Python<'_>, space: &Space, u: &Vector, f: &Coefficient, group: Option<&str>) -> Result<Vec<f64>> {
    compute!(py, space.0.is_f32, T => Ok(space.get::<T>()?.integral(u.get::<T>()?, &f.0, group)?))
}

#[pyfunction]
pub fn extreme(
    py: Python<'_>,
    space: &Space,
    u: &Vector,
    f: &Coefficient,
    group: Option<&str>,
    is_greatest: bool,
) -> Result<(f64, Vec<f64>)> {
    compute!(py, space.0.is_f32, T => {
        let (space, u) = (space.get::<T>()?, u.get::<T>()?);
        let found = if is_greatest { space.maximum(u, &f.0, group) } else { space.minimum(u, &f.0, group) }?;
        Ok((found.value, found.point))
    })
}

#[pyfunction]
pub fn reaction(
    py: Python<'_>,
    space: &Space,
    residual: &Vector,
    dirichlet: Option<&Dirichlet>,
    group: &str,
) -> Result<Vec<f64>> {
    compute!(py, space.0.is_f32, T => {
        let dirichlet = dirichlet.map(Dirichlet::get::<T>).transpose()?;
        Ok(Reaction::new(space.get::<T>()?, dirichlet, group)?.value(residual.get::<T>()?)?)
    })
}

#[pyfunction]
pub fn transfer(py: Python<'_>, to: &Space, source: &Space, u: &Vector, f: &Coefficient) -> Result<Vector> {
    compute!(py, to.0.is_f32, T => with_scalar!(source.0.is_f32, S => {
        Ok(to.get::<T>()?.transfer(source.get::<S>()?, u.get::<S>()?, &f.0)?.into())
    }))
}

#[pyclass(frozen, module = "sumfact._native")]
pub struct Solid(sumfact::Solid);

#[pymethods]
impl Solid {
    /// `stiffness` is Young's modulus if there is a mesh with a Poisson's ratio, and otherwise (λ, μ).
    #[new]
    fn new(
        stiffness: &Coefficient,
        poisson: Option<(PyRef<'_, Mesh>, PyRef<'_, Coefficient>)>,
        is_plane_stress: bool,
        thermal_strain: &Coefficient,
    ) -> Result<Self> {
        guarded(|| {
            let solid = match poisson {
                Some((mesh, poisson)) => sumfact::Solid::new(&mesh.0, &stiffness.0, &poisson.0)?,
                None => sumfact::Solid::lame(&stiffness.0),
            };
            Ok(Self(if is_plane_stress { solid.plane_stress() } else { solid }.thermal_strain(&thermal_strain.0)))
        })
    }

    fn term(&self, is_thermal: bool) -> Term {
        Term(if is_thermal { sumfact::Term::thermal_strain(&self.0) } else { sumfact::Term::solid(&self.0) })
    }

    fn stress(&self, space: &Space, is_mises: bool) -> Result<Coefficient> {
        guarded(|| {
            with_scalar!(space.0.is_f32, T => {
                let space = space.get::<T>()?;
                Ok(Coefficient(if is_mises { self.0.mises(space) } else { self.0.stress(space) }?))
            })
        })
    }
}
