//! Finite element functions that formulas read.

use super::Outline;
use crate::pass::{ConstraintMap, Given, Jet, Pass};
use crate::{Family, Mesh, Space, Vector, View};
use std::sync::Arc;
use sumfact_core::expr::Expr;
use sumfact_core::form::{Layout, Prepared};
use sumfact_core::task::Accum;
use sumfact_core::{Result, Scalar, ensure};
use sumfact_mesh::Face;
use sumfact_runtime::Update;
use sumfact_space::Numbering;

/// A function of a space, such as a temperature, that formulas read through [`Point::field`](crate::Point::field).
///
/// Whatever was built from it takes the new values when it is next used, with no compilation, allocation or transfer.
/// It takes the memory of two vectors, which its clones share.
///
/// ```
/// use sumfact::{Coefficient, Device, Field, Mesh, Space};
///
/// let space = Space::<f64>::h1(&Device::from_env()?, &Mesh::unit_box([4])?, 2)?;
/// let temperature = Field::new("T", &space)?;
/// temperature.set(&space.interpolate(Coefficient::scalar(|p| p.x))?)?;
/// let radiated = space.source(Coefficient::scalar(|p| p.field(&temperature).value().pow(4.0)))?;
/// assert!((radiated.sum()? - 0.2).abs() < 1e-12); // ∫ x⁴
/// # Ok::<(), sumfact::Error>(())
/// ```
#[derive(Clone)]
pub struct Field<T: Scalar = f64> {
    space: Space<T>,
    pub(super) function: Arc<Function>,
}

/// A field of either precision.
pub(crate) struct Function {
    pub name: String,
    pub mesh: Mesh,
    numbering: Arc<Numbering>,
    restriction: Prepared,
    constraint_map: ConstraintMap,
    values: Arc<Given>,
}

impl<T: Scalar> Field<T> {
    /// Makes the zero function of `space`. Error messages call it `name`.
    pub fn new(name: &str, space: &Space<T>) -> Result<Self> {
        let [mut current, mut spare] = [(); 2].map(|()| space.zeros().storage);
        current.target(Accum::Add)?;
        spare.target(Accum::Add)?;
        let function = Function {
            name: name.to_owned(),
            mesh: space.mesh().clone(),
            numbering: space.numbering.clone(),
            restriction: space.restriction.clone(),
            constraint_map: space.constraint_map.clone(),
            values: Given::new(current, Some(spare)).into(),
        };
        Ok(Self { space: space.clone(), function: function.into() })
    }

    /// Copies `u` into the field, on the device.
    ///
    /// # Errors
    /// If `u` is of another space or device.
    pub fn set<'a>(&self, u: impl Into<View<'a, T>>) -> Result<()> {
        let copy = |u: &Vector<T>| {
            self.function.values.replace(|spare| {
                let mut next = self.space.zeros();
                next.storage = spare.unwrap_or(next.storage);
                next.assign(u).map(|()| next.storage)
            })
        };
        u.into().with(self.space.vector_layout(), "the vector", copy).map_err(|error| error.context(&self.function))
    }
}

impl<T: Scalar> std::fmt::Debug for Field<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Field({}, {:?})", self.function.name, self.space)
    }
}

impl std::fmt::Display for Function {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "field `{}`", self.name)
    }
}

impl Function {
    pub fn outline(&self) -> Outline {
        Outline::new(self.numbering.element(), &self.mesh)
    }

    /// Returns the value and the derivative in space, at the points of a pass over the cells or over `faces`.
    /// On faces there is only the value.
    pub fn quantities<'g>(&self, pass: &mut Pass<'g>, faces: Option<&[Face]>) -> Result<Vec<Expr<'g>>> {
        let (domain, values) = (pass.domain, self.values.current());
        let fits = values.device == domain.device && values.precision == domain.precision;
        ensure!(fits, Argument, "{self} is of another device or precision; make it from a space like this one");
        pass.field(&self.values, |pass| {
            let (element, layout) = match faces {
                None if domain.is_run() => {
                    (self.numbering.element(), domain.layout(self.numbering.restriction(), &self.constraint_map)?)
                }
                None => (self.numbering.element(), Layout::Indexed(self.restriction.clone())),
                Some(faces) => {
                    let family = self.outline().family;
                    ensure!(family == Family::H1, Argument, "{self} is {family}, but a boundary needs h1; use that");
                    let (element, trace) = self.numbering.trace(faces)?;
                    (element, domain.layout(&trace, &self.constraint_map)?)
                }
            };
            let jet = Jet::new(pass.graph, layout, element, &pass.lines);
            Ok((jet.physical(&pass.geometry), jet.port))
        })
    }

    /// Returns a copy in the precision of `T`, which later changes do not reach.
    pub fn frozen<T: Scalar>(&self) -> Result<Self> {
        let from = self.values.current();
        let (device, mut copy) = (&from.device, Vector::<T>::zeros(&from.device, from.len));
        Update::<T, 1, 1, 0, 0>::mixed(device, [from.precision], |x, _, []| (x, []))?.run([&*from], [&mut copy], [])?;
        let (restriction, constraint_map) = if from.precision == T::PRECISION {
            (self.restriction.clone(), self.constraint_map.clone())
        } else {
            let map = ConstraintMap::of(device, T::PRECISION, &self.numbering)?;
            (map.under(device.restriction(self.numbering.restriction(), T::PRECISION)?), map)
        };
        let (name, mesh, numbering) = (self.name.clone(), self.mesh.clone(), self.numbering.clone());
        Ok(Self { name, mesh, numbering, restriction, constraint_map, values: Given::new(copy.storage, None).into() })
    }
}
