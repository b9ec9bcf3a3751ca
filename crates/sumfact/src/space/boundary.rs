//! Dirichlet and Neumann data.

use super::Space;
use crate::pass::{Jet, Pass};
use crate::{Coefficient, Family, Vector};
use std::sync::Arc;
use sumfact_core::expr::Graph;
use sumfact_core::{Entry, Result, Scalar, ensure};
use sumfact_mesh::Face;

/// The unknowns that a Dirichlet condition fixes, with their values.
#[derive(Clone, Debug)]
pub struct Dirichlet<T: Scalar = f64> {
    pub(crate) dofs: Vec<u32>,
    pub(crate) held: Vec<Held>,
    values: Arc<Vector<T>>,
}

/// Faces on which all components but the `free` ones are fixed, in a space of any order.
#[derive(Clone, Debug)]
pub(crate) struct Held {
    pub faces: Vec<Face>,
    pub free: Vec<usize>,
}

impl<T: Scalar> Dirichlet<T> {
    /// Returns the unknowns that are fixed, in ascending order.
    pub fn dofs(&self) -> impl ExactSizeIterator<Item = usize> {
        self.dofs.iter().map(|&dof| dof as usize)
    }

    /// Returns the function that has the given values at those unknowns, and zero at the others.
    pub fn values(&self) -> &Vector<T> {
        &self.values
    }
}

/// Boundary data is [piecewise](Coefficient::piecewise) by boundary; a plain value covers the faces with one cell.
/// These fail for `l2`, and if the data has the wrong shape, names a boundary that the mesh lacks, or is not finite.
impl<T: Scalar> Space<T> {
    /// Interpolates `g` on the boundary: all of it for `h1`, its tangential part for `hcurl` and its normal part for
    /// `hdiv`. Where boundaries meet, the one given first wins.
    pub fn dirichlet(&self, g: impl Into<Coefficient>) -> Result<Dirichlet<T>> {
        let (g, mesh, family) = (g.into(), &*self.mesh.inner, self.family());
        ensure!(family != Family::L2, Argument, "l2 has no unknowns on the boundary for Dirichlet data; use h1");
        let (mut fixed, mut held, mut values) = (vec![false; self.dofs()], Vec::new(), self.zeros());
        for (faces, piece, free) in g.by_piece(mesh, "the Dirichlet data")? {
            let separable = free.is_empty() || family == Family::H1;
            ensure!(separable, Argument, "{family} cannot leave a component `free`; give the whole vector");
            if faces.is_empty() {
                continue;
            }
            let mut unclaimed = self.numbering.on_faces(&faces, |component| !free.contains(&component));
            for entry in &mut unclaimed.entries {
                if entry.index().is_some_and(|dof| std::mem::replace(&mut fixed[dof], true)) {
                    *entry = Entry::ABSENT;
                }
            }
            self.add_interpolant(&self.domain.behind(mesh, &faces)?, &self.layout(&unclaimed)?, &piece, &mut values)?;
            held.push(Held { faces, free: free.to_vec() });
        }
        Ok(Dirichlet {
            dofs: (0..).zip(fixed).filter(|pair| pair.1).map(|pair| pair.0).collect(),
            held,
            values: values.into(),
        })
    }

    /// Returns the load ∫ g·v over the boundary for every basis function v: a flux or a traction for `h1`. For
    /// `hcurl` only the tangential part of g counts. For `hdiv` g is a scalar, and the load is ∫ g v·n, with n outward.
    pub fn neumann(&self, g: impl Into<Coefficient>) -> Result<Vector<T>> {
        let (faces, g) = g.into().on_faces(&self.mesh.inner, "the Neumann data")?;
        let (element, restriction) = self.numbering.trace(&faces)?;
        if faces.is_empty() {
            return Ok(self.zeros());
        }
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
