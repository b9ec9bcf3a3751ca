//! Spaces, and the functions in them.

use crate::call::{AnyScalar, Result, choose, compute, guarded, with_scalar};
use crate::mesh::{Array, Mesh};
use crate::term::{Coefficient, Term};
use crate::vector::{Device, Vector};
use pyo3::prelude::*;
use std::path::PathBuf;
use std::sync::Mutex;
use sumfact::{Quadrature, Scalar, Series, Vtu, internal::FAMILIES};
use sumfact::{Scope, Supports};
use sumfact_core::lock;

#[pyclass(frozen, module = "sumfact._native")]
pub struct Space(pub AnyScalar);

impl Space {
    pub fn get<T: Scalar>(&self) -> Result<&sumfact::Space<T>> {
        self.0.get()
    }
}

#[pymethods]
impl Space {
    /// `element` is the family, the order, the components, the vectors and the walls;
    /// `rule` is the quadrature's name and points.
    #[new]
    fn new(
        py: Python<'_>,
        device: &Device,
        mesh: &Mesh,
        element: (String, usize, usize, Option<Vec<usize>>, Vec<String>),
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
            let space = element.4.iter().fold(space, |space, wall| space.slip(wall));
            let space = quadrature.into_iter().fold(space, |space, rule| space.quadrature(rule));
            Ok(Self(AnyScalar::new::<T>(space.build(&device.0, &mesh.0)?)))
        })
    }

    fn complex(&self, py: Python<'_>) -> Result<Self> {
        compute!(py, self.0.is_f32, T => Ok(Self(AnyScalar::new::<T>(self.get::<T>()?.complex()?))))
    }

    #[staticmethod]
    fn mixed(py: Python<'_>, fields: Vec<Py<Self>>) -> Result<Self> {
        compute!(py, fields.first().is_some_and(|first| first.get().0.is_f32), T => {
            let fields = fields.iter().map(|field| field.get().get::<T>()).collect::<Result<Vec<_>>>()?;
            Ok(Self(AnyScalar::new::<T>(sumfact::Space::mixed(fields)?)))
        })
    }

    fn split(&self, py: Python<'_>, u: &Vector) -> Result<Vec<Vector>> {
        compute!(py, self.0.is_f32, T => {
            Ok(self.get::<T>()?.split(u.get::<T>()?)?.into_iter().map(Vector::from).collect())
        })
    }

    fn join(&self, py: Python<'_>, fields: Vec<PyRef<'_, Vector>>) -> Result<Vector> {
        let fields: Vec<&Vector> = fields.iter().map(|field| &**field).collect();
        compute!(py, self.0.is_f32, T => {
            let fields = fields.into_iter().map(Vector::get::<T>).collect::<Result<Vec<_>>>()?;
            Ok(self.get::<T>()?.join(fields)?.into())
        })
    }

    fn join_dirichlet(&self, py: Python<'_>, fields: Vec<Option<Py<Dirichlet>>>) -> Result<Dirichlet> {
        compute!(py, self.0.is_f32, T => {
            let fields = fields.iter().map(|field| field.as_ref().map(|it| it.get().get::<T>()).transpose());
            Ok(Dirichlet(AnyScalar::new::<T>(self.get::<T>()?.join_dirichlet(fields.collect::<Result<Vec<_>>>()?)?)))
        })
    }

    fn mesh(&self) -> Result<Mesh> {
        with_scalar!(self.0.is_f32, T => self.get::<T>().map(|it| Mesh(it.mesh().clone())))
    }

    /// Returns the number of unknowns and of components.
    fn sizes(&self) -> Result<(usize, usize)> {
        with_scalar!(self.0.is_f32, T => self.get::<T>().map(|it| (it.dofs(), it.components())))
    }

    fn points_per_cell(&self) -> Result<usize> {
        with_scalar!(self.0.is_f32, T => self.get::<T>().map(|it| it.points_per_cell()))
    }

    fn discretize(&self, py: Python<'_>, how: &str, function: &Coefficient) -> Result<Vector> {
        compute!(py, self.0.is_f32, T => Ok(Vector::from(match how {
            "source" => self.get::<T>()?.source(&function.0),
            "neumann" => self.get::<T>()?.neumann(&function.0),
            _ => self.get::<T>()?.interpolate(&function.0),
        }?)))
    }

    fn load(&self, py: Python<'_>, term: &Term) -> Result<Vector> {
        compute!(py, self.0.is_f32, T => Ok(self.get::<T>()?.load(term.0.clone())?.into()))
    }

    fn point_load(&self, py: Python<'_>, force: &Coefficient, point: Vec<f64>) -> Result<Vector> {
        compute!(py, self.0.is_f32, T => Ok(self.get::<T>()?.point_load(&force.0, point)?.into()))
    }

    fn parse(
        &self,
        text: &str,
        values: Vec<(String, PyRef<'_, Coefficient>)>,
        fields: Vec<(String, PyRef<'_, Field>)>,
    ) -> Result<Coefficient> {
        guarded(|| {
            let mut scope = with_scalar!(self.0.is_f32, T => Scope::of(self.get::<T>()?));
            for (name, value) in values {
                scope = scope.define(&name, &value.0)?;
            }
            for (name, field) in fields {
                scope = with_scalar!(field.0.is_f32, T => scope.field(&name, field.0.get::<sumfact::Field<T>>()?)?);
            }
            Ok(Coefficient(scope.parse(text)?))
        })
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
    fn new(
        py: Python<'_>,
        space: &Space,
        data: Option<&Coefficient>,
        pins: Vec<(Option<String>, PyRef<'_, Coefficient>, Vec<f64>)>,
        unknowns: Option<(PyRef<'_, Coefficient>, Array<usize>)>,
    ) -> Result<Self> {
        let supports = data.into_iter().fold(Supports::new(), |supports, data| supports.dirichlet(&data.0));
        let supports = pins.into_iter().fold(supports, |supports, (name, value, point)| match name {
            Some(name) => supports.named_pin(&name, &value.0, point),
            None => supports.pin(&value.0, point),
        });
        let supports = unknowns.into_iter().fold(supports, |supports, (g, dofs)| supports.dofs(&g.0, dofs.0));
        compute!(py, space.0.is_f32, T => Ok(Self(AnyScalar::new::<T>(space.get::<T>()?.constrain(&supports)?))))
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

/// The name, the space, the function and the formula of each field of a file.
pub type Fields<'py> = Vec<(String, PyRef<'py, Space>, PyRef<'py, Vector>, PyRef<'py, Coefficient>)>;

/// Where fields are written: to one file, or as the frame of a series at a time.
pub enum Destination<'a> {
    File(PathBuf),
    Frame(&'a Mutex<Series>, f64),
}

pub fn write_fields(py: Python<'_>, fields: &Fields<'_>, destination: Destination<'_>) -> Result<()> {
    let fields: Vec<_> = fields.iter().map(|(name, space, u, f)| (name, &**space, &**u, &f.0)).collect();
    compute!(py, fields.first().is_some_and(|first| first.1.0.is_f32), T => {
        let mut file = Vtu::<T>::new();
        for (name, space, u, f) in fields {
            file = file.expression(name, space.get()?, u.get()?, f)?;
        }
        Ok(match destination {
            Destination::File(path) => file.write(path),
            Destination::Frame(series, time) => lock(series).write(time, &file),
        }?)
    })
}

#[pyfunction]
pub fn write_vtu(py: Python<'_>, path: PathBuf, fields: Fields<'_>) -> Result<()> {
    write_fields(py, &fields, Destination::File(path))
}
