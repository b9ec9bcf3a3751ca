//! Linear operators that are applied without a matrix.

mod assembly;
mod bilinear;
mod blocks;
mod builder;
mod diagonal;
mod elements;
mod fusion;
mod linear_map;
mod maps;
mod materials;
mod metrics;
mod moments;
mod nonlinear;
mod sparse;

pub use assembly::Assembly;
use assembly::Choice;
pub(crate) use bilinear::BilinearForm;
pub(crate) use blocks::BlockForm;
pub use builder::OperatorBuilder;
pub(crate) use elements::Pattern;
pub(crate) use fusion::{Fusion, Product};
pub use linear_map::LinearMap;
pub(crate) use linear_map::{BoxedMap, noise};
pub(crate) use materials::{MaterialSurvey, Materials};
pub(crate) use metrics::CellMetric;
pub use nonlinear::Nonlinear;
pub use sparse::SparseMatrix;
pub use sumfact_core::task::KernelChoice as KernelInfo;

use crate::lower::{BoundKernel, FormBuilder, IntegralGroup, Port};
use crate::{Device, Space, Term, Vector, View, ViewMut};
use sumfact_core::expr::Expr;
use sumfact_core::task::{Accum, Target};
use sumfact_core::{Result, Scalar, ensure, error};
use sumfact_runtime::{SpaceId, VectorLayout};

/// A linear map A between vectors on one device: a bilinear form, a building block or a discrete derivative.
///
/// Applying it takes O(P^(d+1)) work a tensor cell and O(P^(2d)) any other, gives the same bits every time, and may be done from several threads at
/// once. It fails if a vector is of another device, space or length. After a [`Parameter`](crate::Parameter) or a
/// [`Field`](crate::Field) in it has changed, the next application first updates what is stored, in place.
///
/// On a [divided](crate::Mesh::partition) mesh all ranks apply it together, one application at a time.
///
/// ```
/// use sumfact::{Assembly, Coefficient, Device, Mesh, Operator, Space, Term};
///
/// let space = Space::<f64>::h1(&Device::from_env()?, &Mesh::unit_box([4])?, 2)?;
/// let a = Operator::builder(&space, [Term::diffusion(2.0), Term::mass(3.0)]).assembly(Assembly::None).build()?;
/// let (u, mut y) = (space.interpolate(Coefficient::scalar(|p| p.x))?, space.zeros());
/// a.apply(&u, &mut y)?;
/// assert!((y.dot(&u)? - 3.0).abs() < 1e-12); // ∫ 2 + 3x²
/// # Ok::<(), sumfact::Error>(())
/// ```
pub struct Operator<T: Scalar = f64> {
    device: Device,
    /// The input, then the output.
    ends: [End; 2],
    /// The kernels whose results add up: one for each batch of cells, and one for each group of faces.
    parts: Vec<KernelPair>,
    /// The kernel over the cells that are left for the time of the exchange between ranks.
    late: Option<KernelPair>,
    pub(crate) choice: Choice,
    /// The entries that a bilinear form with [`Assembly::Sparse`] stores on this rank.
    pub(crate) entries: usize,
    /// The bilinear form, if the operator is one.
    pub(crate) bilinear: Option<BilinearForm<T>>,
    /// In its place, the form on a mixed or a complex space.
    pub(crate) blocks: Option<std::sync::Arc<BlockForm<T>>>,
}

/// The length and the space of the vectors on one side of an operator.
type End = (usize, Option<SpaceId>);

fn end_of<T: Scalar>(space: &Space<T>) -> End {
    (space.dofs(), Some(space.signature()))
}

/// The kernels of one summand of an operator and of its transpose.
#[derive(Clone)]
struct KernelPair {
    forward: BoundKernel,
    /// The transpose, unless it is the same.
    backward: Option<BoundKernel>,
}

impl KernelPair {
    /// Makes the two kernels of an `integrand` that is bilinear in two ports, each changed by `adjust`.
    fn new<'g>(
        builder: &FormBuilder<'g>,
        integrand: Expr<'g>,
        [trial, test]: [&Port<'g>; 2],
        symmetric: bool,
        adjust: impl Fn(&mut sumfact_core::form::Form),
    ) -> Result<Self> {
        let kernel = |from, to: &Port<'g>| {
            let mut spec = builder.spec(Some(from), &to.testing(integrand));
            adjust(&mut spec.form);
            spec.prepare()
        };
        Ok(Self { forward: kernel(trial, test)?, backward: (!symmetric).then(|| kernel(test, trial)).transpose()? })
    }

    fn kernel(&self, transposed: bool) -> &BoundKernel {
        self.backward.as_ref().filter(|_| transposed).unwrap_or(&self.forward)
    }
}

impl<T: Scalar> Operator<T> {
    /// Sets up the sum of `terms` with `space` for trial and test functions. See [`OperatorBuilder::build`].
    pub fn new(space: &Space<T>, terms: impl IntoIterator<Item = Term>) -> Result<Self> {
        Self::builder(space, terms).build()
    }

    /// Makes the sum of some kernels, which is not known to be a form.
    fn of_parts(device: &Device, ends: [End; 2], parts: Vec<KernelPair>, choice: Choice) -> Self {
        Self { device: device.clone(), ends, parts, late: None, choice, entries: 0, bilinear: None, blocks: None }
    }

    /// Returns the device.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Returns the length of A u.
    pub fn rows(&self) -> usize {
        self.ends[1].0
    }

    /// Returns the length of u.
    pub fn columns(&self) -> usize {
        self.ends[0].0
    }

    /// Says whether A is known to equal its transpose.
    pub fn is_symmetric(&self) -> bool {
        self.parts.iter().all(|part| part.backward.is_none())
    }

    /// Returns how the operator is stored; never [`Assembly::Auto`].
    pub fn assembly(&self) -> Assembly {
        self.choice.assembly
    }

    /// Describes the kernel that applies the operator to the cells, or to those of the first shape.
    pub fn kernel(&self) -> KernelInfo {
        self.parts[0].forward.inner.choice()
    }

    /// Sets y = A u.
    pub fn apply<'a>(&self, u: impl Into<View<'a, T>>, y: impl Into<ViewMut<'a, T>>) -> Result<()> {
        self.run(false, u.into(), y.into(), Accum::Replace)
    }

    /// Adds A u to y.
    pub fn apply_add<'a>(&self, u: impl Into<View<'a, T>>, y: impl Into<ViewMut<'a, T>>) -> Result<()> {
        self.run(false, u.into(), y.into(), Accum::Add)
    }

    /// Sets y = Aᵀ v. On a complex space, this is the conjugate transpose.
    pub fn apply_transposed<'a>(&self, v: impl Into<View<'a, T>>, y: impl Into<ViewMut<'a, T>>) -> Result<()> {
        self.run(true, v.into(), y.into(), Accum::Replace)
    }

    /// Adds Aᵀ v to y.
    pub fn apply_transposed_add<'a>(&self, v: impl Into<View<'a, T>>, y: impl Into<ViewMut<'a, T>>) -> Result<()> {
        self.run(true, v.into(), y.into(), Accum::Add)
    }

    /// Returns vᵀ A u, which for a bilinear form is a(u, v). On a complex space, it is the real part of a(u, v̄).
    pub fn form<'a>(&self, u: impl Into<View<'a, T>>, v: impl Into<View<'a, T>>) -> Result<f64> {
        let mut y = self.end(1).zeros();
        self.apply(u.into(), &mut y)?;
        v.into().with(self.end(1), "the test function", |v| y.dot(v))
    }

    /// Returns the diagonal of A, as a Jacobi preconditioner needs it.
    ///
    /// No matrix is formed: each cell takes O(P^(d+1)) work, and the result stays on the device.
    ///
    /// # Errors
    /// [`ErrorKind::NotSquare`](crate::ErrorKind::NotSquare) unless this is a bilinear form on one space.
    pub fn diagonal(&self) -> Result<Vector<T>> {
        let mut diagonal = self.end(0).zeros();
        BoundKernel::sum(&self.diagonal_kernels()?, None, &mut diagonal)?;
        self.add_own_couplings(&mut diagonal)?;
        diagonal.sum_shared().map(|()| diagonal)
    }

    /// Prepares the kernels that sum the diagonal. They omit the couplings within a cell that is its own periodic neighbour.
    pub(crate) fn diagonal_kernels(&self) -> Result<Vec<BoundKernel>> {
        let square = self.bilinear.as_ref().filter(|_| self.ends[0] == self.ends[1]);
        let form =
            square.ok_or_else(|| error!(NotSquare, "only a form on one space, of one real field, has a diagonal"))?;
        let kernels: Result<Vec<_>> = form.groups.iter().map(|group| group.diagonal(&form.trial)).collect();
        Ok(kernels?.into_iter().flatten().collect())
    }

    /// Writes each cell's matrix, row by row. A row is a test function and a column a trial function, in the order
    /// of [`Space::cell_dofs`] and without its signs. Cells of different shapes have matrices of different sizes.
    ///
    /// # Errors
    /// If `matrices` has another length than cells × rows × columns, or this is not a form over the cells alone.
    pub fn element_matrices<'a>(&self, matrices: impl Into<ViewMut<'a, T>>) -> Result<()> {
        self.matrices(matrices.into(), Accum::Replace)
    }

    /// Adds the [element matrices](Self::element_matrices) to what is there.
    pub fn element_matrices_add<'a>(&self, matrices: impl Into<ViewMut<'a, T>>) -> Result<()> {
        self.matrices(matrices.into(), Accum::Add)
    }

    fn matrices(&self, matrices: ViewMut<'_, T>, accum: Accum) -> Result<()> {
        let groups = self.bilinear.as_ref().map_or(&[][..], |form| &form.groups);
        let over_cells = !groups.is_empty() && groups.iter().all(|group| group.domain.faces().is_none());
        let remedy = "leave Robin and other boundary terms out, and use one real field";
        ensure!(over_cells, Argument, "only a form over the cells has element matrices; {remedy}");
        let wanted = VectorLayout {
            device: &self.device,
            len: groups.iter().map(IntegralGroup::matrices_len).sum(),
            space: None,
        };
        matrices.with(wanted, "the output", |y| {
            if let [only] = groups {
                return only.matrices(y.storage.target(accum)?, accum);
            }
            let mut all = groups.iter().map(IntegralGroup::host_matrices::<T>).collect::<Result<Vec<_>>>()?.concat();
            if accum == Accum::Add {
                all.iter_mut().zip(y.storage.doubles()?).for_each(|(sum, old)| *sum += old);
            }
            y.set_doubles(&all)
        })
    }

    /// Describes the input (0) or the output (1).
    pub(crate) fn end(&self, which: usize) -> VectorLayout<'_> {
        VectorLayout { device: &self.device, len: self.ends[which].0, space: self.ends[which].1.as_ref() }
    }

    /// Announces that A, or Aᵀ, will be applied soon, so that a GPU compiles its kernels side by side with others.
    pub(crate) fn expect(&self, transposed: bool) {
        self.parts.iter().chain(&self.late).for_each(|part| part.kernel(transposed).inner.expect());
    }

    fn run(&self, transposed: bool, x: View<'_, T>, y: ViewMut<'_, T>, accum: Accum) -> Result<()> {
        let ends = [(self.end(transposed.into()), "the input"), (self.end((!transposed).into()), "the output")];
        x.with_output(y, ends, |x, y| {
            let (x, y) = (x.storage.source()?, y.storage.target(accum)?);
            let run = |part: &KernelPair, y: Target<'_>, accum| part.kernel(transposed).run(Some(x), y, accum);
            let early = |mut y: Target<'_>| {
                run(&self.parts[0], y.reborrow(), accum)?;
                self.parts[1..].iter().try_for_each(|part| run(part, y.reborrow(), Accum::Add))
            };
            let late = |y: Target<'_>| self.late.as_ref().map_or(Ok(()), |part| run(part, y, Accum::Add));
            ends[1].0.assemble::<T>((y, accum), early, late)
        })
    }
}

impl<T: Scalar> std::fmt::Debug for Operator<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Operator({} × {} on {})", self.rows(), self.columns(), self.device)
    }
}
