//! Spaces, and the functions in them.

use crate::call::{Erased, Outcome, choose, guarded, released, typed};
use crate::formula::{Coefficient, pick};
use crate::mesh::Mesh;
use crate::vector::{Device, Vector};
use pyo3::prelude::*;
use std::path::PathBuf;
use sumfact::{Family, Flux, Quadrature, Scalar, Vtu};

#[pyclass(frozen, module = "sumfact._native")]
pub struct Space(pub Erased);

impl Space {
    pub fn of<T: Scalar>(&self) -> Outcome<&sumfact::Space<T>> {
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
        single: bool,
    ) -> Outcome<Self> {
        let family = choose("family", &element.0, &[Family::H1, Family::L2, Family::Hcurl, Family::Hdiv])?;
        let quadrature = match choose("quadrature", &rule.0, &["gauss", "lobatto"])? {
            "gauss" => rule.1.map(Quadrature::Gauss),
            _ => Some(Quadrature::Lobatto(rule.1.unwrap_or(element.1.saturating_add(2)))),
        };
        released(py, || {
            typed!(single, T => {
                let space = sumfact::Space::<T>::builder(family, element.1).components(element.2);
                let space = element.3.iter().fold(space, |space, firsts| space.vectors(firsts.iter().copied()));
                let space = quadrature.into_iter().fold(space, |space, rule| space.quadrature(rule));
                Ok(Self(Erased::new::<T>(space.build(&device.0, &mesh.0)?)))
            })
        })
    }

    /// Returns the number of unknowns, of components, and of points in a cell.
    fn sizes(&self) -> Outcome<(usize, usize, usize)> {
        typed!(self.0.single, T => self.of::<T>().map(|it| (it.dofs(), it.components(), it.points_per_cell())))
    }

    /// Returns the rows and columns of a quantity of the space's functions.
    fn shape(&self, quantity: &str) -> Outcome<(usize, usize)> {
        let mut shape = (1, 1);
        guarded(|| {
            let _ = typed!(self.0.single, T => sumfact::Term::custom(self.of::<T>()?, |p, u| {
                let tensor = pick(p, u, quantity);
                shape = (tensor.rows(), tensor.columns());
                Flux::value(0.0)
            }));
            Ok(shape)
        })
    }

    fn discretize(&self, py: Python<'_>, how: &str, function: &Coefficient) -> Outcome<Vector> {
        released(py, || {
            typed!(self.0.single, T => Ok(Vector::from(match how {
                "source" => self.of::<T>()?.source(&function.0),
                "neumann" => self.of::<T>()?.neumann(&function.0),
                _ => self.of::<T>()?.interpolate(&function.0),
            }?)))
        })
    }

    fn at_points(&self, py: Python<'_>, what: &str) -> Outcome<Vector> {
        released(py, || {
            typed!(self.0.single, T => Ok(Vector::from(match what {
                "weights" => self.of::<T>()?.weights(),
                _ => self.of::<T>()?.coordinates(),
            }?)))
        })
    }

    fn l2_error(&self, py: Python<'_>, u: &Vector, exact: &Coefficient) -> Outcome<f64> {
        released(py, || typed!(self.0.single, T => Ok(self.of::<T>()?.l2_error(u.of::<T>()?, &exact.0)?)))
    }
}

#[pyclass(frozen, module = "sumfact._native")]
pub struct Dirichlet(Erased);

impl Dirichlet {
    pub fn of<T: Scalar>(&self) -> Outcome<&sumfact::Dirichlet<T>> {
        self.0.get()
    }
}

#[pymethods]
impl Dirichlet {
    #[new]
    fn new(py: Python<'_>, space: &Space, data: &Coefficient) -> Outcome<Self> {
        released(py, || typed!(space.0.single, T => Ok(Self(Erased::new::<T>(space.of::<T>()?.dirichlet(&data.0)?)))))
    }

    fn dofs(&self) -> Outcome<Vec<usize>> {
        typed!(self.0.single, T => Ok(self.of::<T>()?.dofs().collect()))
    }

    fn values(&self, py: Python<'_>) -> Outcome<Vector> {
        released(py, || typed!(self.0.single, T => Ok(self.of::<T>()?.clone().values()?.try_clone()?.into())))
    }
}

#[pyclass(frozen, module = "sumfact._native")]
pub struct Field(pub Erased);

#[pymethods]
impl Field {
    #[new]
    fn new(py: Python<'_>, name: &str, space: &Space) -> Outcome<Self> {
        released(
            py,
            || typed!(space.0.single, T => Ok(Self(Erased::new::<T>(sumfact::Field::<T>::new(name, space.of()?)?)))),
        )
    }

    fn set(&self, py: Python<'_>, u: &Vector) -> Outcome<()> {
        released(py, || typed!(self.0.single, T => Ok(self.0.get::<sumfact::Field<T>>()?.set(u.of()?)?)))
    }
}

#[pyfunction]
pub fn write_vtu(
    py: Python<'_>,
    path: PathBuf,
    fields: Vec<(String, PyRef<'_, Space>, PyRef<'_, Vector>)>,
) -> Outcome<()> {
    let fields: Vec<_> = fields.iter().map(|(name, space, u)| (name, &**space, &**u)).collect();
    released(py, || {
        typed!(fields.first().is_some_and(|first| first.1.0.single), T => {
            let mut file = Vtu::<T>::new();
            for (name, space, u) in fields {
                file = file.field(name, space.of()?, u.of()?)?;
            }
            Ok(file.write(path)?)
        })
    })
}
