//! Dirichlet and Neumann data.

use super::{Space, Tracked};
use crate::pass::{Jet, Job, Pass};
use crate::term::Kind;
use crate::{Coefficient, Family, Mesh, Operator, Vector};
use std::sync::PoisonError;
use sumfact_core::expr::Graph;
use sumfact_core::{Result, Scalar, ensure};
use sumfact_mesh::Face;

/// The unknowns that a Dirichlet condition fixes, with their values.
///
/// Where those read a [`Parameter`](crate::Parameter), a solver takes its value at the start of each solve.
///
/// ```
/// use sumfact::{Coefficient, Device, Mesh, Space};
///
/// let space = Space::<f64>::h1(&Device::from_env()?, &Mesh::unit_box([4])?, 2)?;
/// let mut left = space.dirichlet(Coefficient::piecewise().on("xmin", 5.0))?;
/// assert_eq!(left.dofs().len(), 1);
/// assert_eq!(left.values()?.sum()?, 5.0);
/// # Ok::<(), sumfact::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Dirichlet<T: Scalar = f64> {
    pub(crate) dofs: Vec<u32>,
    pub(crate) held: Vec<Held>,
    values: Tracked<T>,
    /// What the condition was made from, if it has a value with no name, which other conditions may narrow.
    unnamed: Option<(Space<T>, Coefficient)>,
}

/// Faces on which all components but the `free` ones are fixed, in a space of any order.
#[derive(Clone, Debug)]
pub(crate) struct Held {
    pub faces: Vec<Face>,
    pub free: Vec<usize>,
}

impl<T: Scalar> Dirichlet<T> {
    /// Returns the unknowns that are fixed, in ascending order. They include the components of a vector across the
    /// axis of a periodic sector, which are always zero.
    pub fn dofs(&self) -> impl ExactSizeIterator<Item = usize> {
        self.dofs.iter().map(|&dof| dof as usize)
    }

    /// Returns the function that has the given values at those unknowns, and zero at the others. It is first brought
    /// up to date with its parameters, as by [`Tracked::current`].
    pub fn values(&mut self) -> Result<&Vector<T>> {
        self.values.current()
    }

    /// Returns the [`values`](Self::values) as they were last computed.
    pub(crate) fn last(&self) -> &Vector<T> {
        &self.values.values
    }

    /// Returns the condition of a space with no data, if that holds some unknowns at zero by itself.
    pub(crate) fn of_pins(space: &Space<T>) -> Option<Self> {
        let values = Tracked::new((space.zeros(), Vec::new()));
        space.numbering.constraints().map(|_| Self { dofs: space.pinned(), held: Vec::new(), values, unnamed: None })
    }

    /// Returns the condition that holds the unknowns marked as `fixed`, which are those of `held`, at zero.
    pub(crate) fn at_zero(space: &Space<T>, fixed: &[bool], held: &[Held]) -> Self {
        let dofs = (0..).zip(fixed).filter(|pair| *pair.1).map(|pair| pair.0).collect();
        Self { dofs, held: held.to_vec(), values: Tracked::new((space.zeros(), Vec::new())), unnamed: None }
    }

    /// Says whether there are such `faces`, and all components are fixed on all of them. All ranks call this together.
    pub(crate) fn covers(&self, mesh: &Mesh, faces: &[Face]) -> Result<bool> {
        let is_fixed =
            |face| self.held.iter().any(|held| held.free.is_empty() && held.faces.binary_search(face).is_ok());
        let ranks = &mesh.division.ranks;
        Ok(ranks.any(!faces.is_empty())? && !ranks.any(!faces.iter().all(is_fixed))?)
    }

    /// Keeps the value with no name off the boundaries that a Robin term of `a` names.
    pub(crate) fn make_room_for(&mut self, a: &Operator<T>) -> Result<()> {
        let (Some((space, g)), Some((form, _))) = (&self.unnamed, &a.origin) else { return Ok(()) };
        let robin = form.terms.iter().filter(|term| term.kind == Kind::Robin);
        let labels: Vec<_> = robin.flat_map(|term| term.coefficient.named()).filter(|label| !g.leaves(label)).collect();
        if !labels.is_empty() {
            *self = space.dirichlet(labels.into_iter().fold(g.clone(), Coefficient::except))?;
        }
        Ok(())
    }

    /// Returns a notice for each boundary that the space has made a Neumann load for, and that the value with no name
    /// covers. A load is a plain vector, so a solver cannot tell whether its right-hand side has that one in it.
    pub(crate) fn overridden_loads(&self) -> Result<Vec<String>> {
        let Some((space, g)) = &self.unnamed else { return Ok(Vec::new()) };
        let (labels, mut notices) = (space.loaded.lock().unwrap_or_else(PoisonError::into_inner).clone(), Vec::new());
        for label in labels.iter().filter(|label| !g.leaves(label)) {
            let load = Coefficient::piecewise().on(label, 0.0);
            if self.covers(&space.mesh, &load.faces_by_piece(&space.mesh.inner, "the Neumann data")?[0].1)? {
                notices.push(format!(
                    "the Dirichlet data with no name fixes boundary `{label}` too, so a Neumann load there has no \
                     effect; to leave it open, use `except`, or in Python give it the value None"
                ));
            }
        }
        Ok(notices)
    }

    /// Returns the condition that holds the same unknowns at zero.
    pub(crate) fn homogeneous(&self) -> Self {
        Self { values: Tracked::new((self.last().zeros_like(), Vec::new())), unnamed: None, ..self.clone() }
    }
}

/// Boundary data is [piecewise](Coefficient::piecewise) by boundary; a plain value covers the faces with one cell.
/// These fail for `l2`, and if the data has the wrong shape, names a boundary that the mesh lacks, or is not finite.
impl<T: Scalar> Space<T> {
    /// Interpolates `g` on the boundary: all of it for `h1`, its tangential part for `hcurl` and its normal part for
    /// `hdiv`. Where boundaries meet, the one given first wins.
    ///
    /// A solver keeps a value with no name off the boundaries that its Robin terms name. Keep it off those with a
    /// Neumann load yourself, by [`Coefficient::except`].
    pub fn dirichlet(&self, g: impl Into<Coefficient>) -> Result<Dirichlet<T>> {
        let (g, mesh, family) = (g.into(), &*self.mesh.inner, self.family());
        ensure!(family != Family::L2, Argument, "l2 has no unknowns on the boundary for Dirichlet data; use h1");
        let (mut held, mut functions, mut values, mut jobs) = (Vec::new(), Vec::new(), self.zeros(), Vec::new());
        for (faces, piece, free) in g.by_piece(mesh, "the Dirichlet data")? {
            let separable = free.is_empty() || family == Family::H1;
            ensure!(separable, Argument, "{family} cannot leave a component `free`; give the whole vector");
            held.push(Held { faces, free: free.to_vec() });
            functions.push(piece);
        }
        let claims = self.claims(&held)?;
        for (piece, (Held { faces, .. }, function)) in held.iter().zip(&functions).enumerate() {
            let (cells, to) = (self.domain.behind(mesh, faces)?, self.claimed(&claims, piece)?);
            jobs.extend(self.add_interpolant(&cells, &to, function, &mut values)?);
        }
        values.sum_shared()?;
        Ok(Dirichlet {
            dofs: (0..).zip(claims.fixed).filter(|pair| pair.1).map(|pair| pair.0).collect(),
            held,
            values: Tracked::new((values, jobs)),
            unnamed: g.has_rest().then(|| (self.clone(), g.clone())),
        })
    }

    /// Returns the load ∫ g·v over the boundary for every basis function v: a flux or a traction for `h1`. For
    /// `hcurl` only the tangential part of g counts. For `hdiv` g is a scalar, and the load is ∫ g v·n, with n outward.
    pub fn neumann(&self, g: impl Into<Coefficient>) -> Result<Vector<T>> {
        self.face_load(&g.into()).map(|pair| pair.0)
    }

    /// Returns the [boundary load](Self::neumann), to be kept up to date with the parameters and fields in it.
    pub fn tracked_neumann(&self, g: impl Into<Coefficient>) -> Result<Tracked<T>> {
        self.face_load(&g.into()).map(Tracked::new)
    }

    fn face_load(&self, g: &Coefficient) -> Result<(Vector<T>, Vec<Job>)> {
        let (labels, (faces, g)) = (g.named(), g.on_faces(&self.mesh.inner, "the Neumann data")?);
        self.loaded.lock().unwrap_or_else(PoisonError::into_inner).extend(labels.map(str::to_owned));
        let (element, restriction) = self.numbering.trace(&faces)?;
        let (domain, graph) = (self.domain.of_faces(&self.mesh.inner, &faces)?, Graph::default());
        let pass = Pass::new(&graph, &domain, &self.quadrature.line());
        let test = Jet::new(&graph, self.layout(&restriction)?, element, &pass.lines);
        let v = match self.family() {
            Family::Hdiv => vec![test.value[0] * pass.geometry.inverse_measure],
            _ => test.physical_value(&pass.geometry),
        };
        self.load(pass, &g, &test.port, &v)
    }
}
