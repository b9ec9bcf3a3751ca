//! Spaces, and the functions in them.

use crate::call::{AnyScalar, Result, choose, compute, with_scalar};
use crate::mesh::Mesh;
use crate::term::Coefficient;
use crate::vector::{Device, Vector};
use pyo3::prelude::*;
use std::path::PathBuf;
use sumfact::{Quadrature, Scalar, Vtu, internal::FAMILIES};

#[pyclass(frozen, module = "sumfact._native")]
pub struct Space(pub AnyScalar);

impl Space {
    pub fn get<T: Scalar>(&self) -> Result<&sumfact::Space<T>> {
        self.0.get()
    }
}

#[pymethods]
impl Space {
    /// `element` is the family, the order, the components and the vectors; `rule` is the quadrature's name and points.
    #[new]
    fn new(
        py: Python<'_>,
        device: &Device,
        mesh: &Mesh,
        element: (String, usize, usize, Option<Vec<usize>>),
        rule: (String, Option<usize>),
        is_f32: bool,
    ) -> Result<Self> {
        let family = choose("family", &element.0, FAMILIES)?;
        let quadrature = match choose("quadrature", &rule.0, &["gauss", "lobatto"])? {
            "gauss" => rule.1.map(Quadrature::Gauss),
            _ => Some(Quadrature::Lobatto(rule.1.unwrap_or(element.1.saturating_add(2)))),
        };
        compute!(py, is_f32, T => {
            let space = sumfact::Space::<T>::builder(family, element.1).components(element.2);
            let space = element.3.iter().fold(space, |space, firsts| space.vectors(firsts.iter().copied()));
            let space = quadrature.into_iter().fold(space, |space, rule| space.quadrature(rule));
            Ok(Self(AnyScalar::new::<T>(space.build(&device.0, &mesh.0)?)))
        })
    }

    fn mesh(&self) -> Result<Mesh> {
        with_scalar!(self.0.is_f32, T => self.get::<T>().map(|it| Mesh(it.mesh().clone())))
    }

    /// Returns the number of unknowns, of components, and of points in a cell.
    fn sizes(&self) -> Result<(usize, usize, usize)> {
        with_scalar!(self.0.is_f32, T => self.get::<T>().map(|it| (it.dofs(), it.components(), it.points_per_cell())))
    }

    fn discretize(&self, py: Python<'_>, how: &str, function: &Coefficient) -> Result<Vector> {
        compute!(py, self.0.is_f32, T => Ok(Vector::from(match how {
            "source" => self.get::<T>()?.source(&function.0),
            "neumann" => self.get::<T>()?.neumann(&function.0),
            _ => self.get::<T>()?.interpolate(&function.0),
        }?)))
    }

    fn at_points(&self, py: Python<'_>, what: &str) -> Result<Vector> {
        compute!(py, self.0.is_f32, T => Ok(Vector::from(match what {
            "weights" => self.get::<T>()?.weights(),
            _ => self.get::<T>()?.coordinates(),
        }?)))
    }

    fn l2_error(&self, py: Python<'_>, u: &Vector, exact: &Coefficient) -> Result<f64> {
        compute!(py, self.0.is_f32, T => Ok(self.get::<T>()?.l2_error(u.get::<T>()?, &exact.0)?))
    }
}

#[pyclass(frozen, module = "sumfact._native")]
pub struct Dirichlet(AnyScalar);

impl Dirichlet {
    pub fn get<T: Scalar>(&self) -> Result<&sumfact::Dirichlet<T>> {
        self.0.get()
    }
}

#[pymethods]
impl Dirichlet {
    #[new]
    fn new(py: Python<'_>, space: &Space, data: &Coefficient) -> Result<Self> {
        compute!(py, space.0.is_f32, T => Ok(Self(AnyScalar::new::<T>(space.get::<T>()?.dirichlet(&data.0)?))))
    }

    fn dofs(&self) -> Result<Vec<usize>> {
        with_scalar!(self.0.is_f32, T => Ok(self.get::<T>()?.dofs().collect()))
    }

    fn values(&self, py: Python<'_>) -> Result<Vector> {
        compute!(py, self.0.is_f32, T => Ok(self.get::<T>()?.clone().values()?.try_clone()?.into()))
    }
}

#[pyclass(frozen, module = "sumfact._native")]
pub struct Field(pub AnyScalar);

#[pymethods]
impl Field {
    #[new]
    fn new(py: Python<'_>, name: &str, space: &Space) -> Result<Self> {
        compute!(py, space.0.is_f32, T => {
            Ok(Self(AnyScalar::new::<T>(sumfact::Field::<T>::new(name, space.get()?)?)))
        })
    }

    fn set(&self, py: Python<'_>, u: &Vector) -> Result<()> {
        compute!(py, self.0.is_f32, T => Ok(self.0.get::<sumfact::Field<T>>()?.set(u.get()?)?))
    }
}

#[pyfunction]
pub fn write_vtu(
    py: Python<'_>,
    path: PathBuf,
    fields: Vec<(String, PyRef<'_, Space>, PyRef<'_, Vector>)>,
) -> Result<()> {
    let fields: Vec<_> = fields.iter().map(|(name, space, u)| (name, &**space, &**u)).collect();
    compute!(py, fields.first().is_some_and(|first| first.1.0.is_f32), T => {
        let mut file = Vtu::<T>::new();
        for (name, space, u) in fields {
            file = file.field(name, space.get()?, u.get()?)?;
        }
        Ok(file.write(path)?)
    })
}
