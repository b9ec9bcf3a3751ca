//! From terms and spaces to an operator.

use super::bilinear::BilinearForm;
use super::{Assembly, Operator, end_of};
use crate::weak_form::WeakForm;
use crate::{Space, Term};
use sumfact_core::expr::Graph;
use sumfact_core::{ErrorKind, Result, Scalar, ensure};

/// For each cell on the interface between ranks, so many interior cells are computed while messages travel. Their output
/// is zeroed by a kernel of its own, so there should be no more of them than it takes.
const OVERLAP: usize = 4;

/// A solve with multigrid applies its operator about so often. Below so many unknowns, the set-up is too short to matter.
const ONE_SOLVE: (f64, usize) = (20.0, 50_000);

/// An [`Operator`] in the making.
#[derive(Clone, Debug)]
#[must_use]
pub struct OperatorBuilder<T: Scalar = f64> {
    trial: Space<T>,
    test: Space<T>,
    terms: Vec<Term>,
    assembly: Assembly,
    fallback: bool,
    /// Whether the operator serves a single solve, so that its set-up counts as much as its applications.
    pub(crate) is_for_one_solve: bool,
}

impl<T: Scalar> OperatorBuilder<T> {
    /// Takes the test functions from another space on the same mesh. The finer of the two quadratures is used.
    pub fn test_space(mut self, space: &Space<T>) -> Self {
        self.test = space.clone();
        self
    }

    /// Chooses what is stored.
    pub fn assembly(mut self, assembly: Assembly) -> Self {
        self.assembly = assembly;
        self
    }

    /// Forces the kernel that works for every size, to compare it with the specialized one.
    pub fn fallback_kernel(mut self, forced: bool) -> Self {
        self.fallback = forced;
        self
    }

    /// Evaluates the coefficients and the geometry, and stores what the assembly asks for.
    ///
    /// # Errors
    /// If there is no term, a term does not suit the spaces, a coefficient has the wrong shape, names a region that
    /// the mesh lacks or is not finite somewhere, a custom term is not linear or has a wrong shape, or the data does
    /// not fit in memory.
    pub fn build(self) -> Result<Operator<T>> {
        self.trial.ensure_beside(&self.test)?;
        if self.trial.signature() != self.test.signature() {
            [&self.trial, &self.test].iter().try_for_each(|space| space.ensure_single("a form between two spaces"))?;
        }
        let weak = Term::sum(&self.terms, &self.trial, &self.test)?;
        ensure!(
            weak.integrals.iter().all(|integral| weak.is_linear(integral)),
            Argument,
            "a term is not linear in the unknown; move any source into the load, or use `Nonlinear`"
        );
        if self.trial.product.is_some() {
            return Operator::of_blocks(weak, &self.trial, self.assembly, self.fallback);
        }
        let form = BilinearForm::new(weak, [&self.trial, &self.test])?;
        let assembly = match self.assembly {
            Assembly::Auto if self.is_for_one_solve => form.assembly_for_one_solve()?,
            asked => asked,
        };
        form.into_operator(assembly, self.fallback)
    }
}

impl<T: Scalar> Operator<T> {
    /// Starts the sum of `terms`, for a choice of test space, assembly or kernel.
    pub fn builder(space: &Space<T>, terms: impl IntoIterator<Item = Term>) -> OperatorBuilder<T> {
        let (trial, test, terms) = (space.clone(), space.clone(), terms.into_iter().collect());
        OperatorBuilder { trial, test, terms, assembly: Assembly::Auto, fallback: false, is_for_one_solve: false }
    }

    /// Sets up a bilinear weak form with `space` for trial and test functions.
    pub(crate) fn of_form(weak: WeakForm, space: &Space<T>, assembly: Assembly) -> Result<Self> {
        if space.product.is_some() {
            return Self::of_blocks(weak, space, assembly, false);
        }
        BilinearForm::new(weak, [space; 2])?.into_operator(assembly, false)
    }

    /// Returns the same form with nothing stored, if any rank has matrices. Rounding those gives a constant or a
    /// rigid motion an energy, which the sweeps do not.
    pub(crate) fn without_element_matrices(&self) -> Result<Option<Self>> {
        let Some(BilinearForm { weak, trial, test, .. }) = &self.bilinear else { return Ok(None) };
        let rebuild = || BilinearForm::new(weak.clone(), [trial, test])?.into_operator(Assembly::None, false);
        trial
            .halo()
            .ranks
            .any(matches!(self.assembly(), Assembly::Element | Assembly::Sparse))?
            .then(rebuild)
            .transpose()
    }
}

impl<T: Scalar> BilinearForm<T> {
    /// Returns what to ask for where the set-up counts: one that would take longer than it saves is ruled out.
    fn assembly_for_one_solve(&self) -> Result<Assembly> {
        if self.is_fastest_assembled() {
            return Ok(Assembly::Partial);
        }
        let stores_nothing = self.is_stiff()
            && self.trial.dofs() >= ONE_SOLVE.1
            && self.groups[0].density(&Graph::default())?.cheapest(ONE_SOLVE.0).assembly == Assembly::None;
        Ok(if stores_nothing { Assembly::None } else { Assembly::Auto })
    }

    /// Stores what the assembly asks for, and prepares the kernels.
    pub fn into_operator(self, asked: Assembly, fallback: bool) -> Result<Operator<T>> {
        let operator = self.prepare(asked, fallback)?;
        Ok(Operator { bilinear: Some(self), ..operator })
    }

    fn prepare(&self, asked: Assembly, fallback: bool) -> Result<Operator<T>> {
        if asked == Assembly::Sparse || asked == Assembly::Auto && !fallback && self.is_fastest_assembled() {
            match self.sparse_operator() {
                Err(error) if asked == Assembly::Auto && error.kind() == ErrorKind::Memory => {}
                operator => return operator,
            }
        }
        let (spaces, mesh) = ([&self.trial, &self.test], &*self.trial.mesh().inner);
        // Some cells that share no unknown come during the exchange with other ranks, if there is one to hide.
        let exchanges = spaces.iter().any(|space| !space.halo().sharing.neighbours.is_empty());
        let late = (mesh.cells() - mesh.interface().cells).min(OVERLAP * mesh.interface().cells);
        let splits = late > 0 && exchanges && self.groups[0].domain.is_whole();
        let early = splits.then(|| self.run_of_cells(&self.groups[0], late..mesh.cells())).transpose()?;
        let groups = std::iter::once(early.as_ref().unwrap_or(&self.groups[0])).chain(&self.groups[1..]);
        let built: Vec<_> = groups.map(|group| group.kernels(asked.into(), fallback)).collect::<Result<_>>()?;
        let (choice, parts) = (built[0].0, built.into_iter().map(|pair| pair.1).collect());
        let late = splits
            .then(|| self.run_of_cells(&self.groups[0], 0..late)?.kernels(choice, fallback))
            .transpose()?
            .map(|pair| pair.1);
        Ok(Operator { late, ..Operator::of_parts(self.trial.device(), spaces.map(end_of), parts, choice) })
    }
}
