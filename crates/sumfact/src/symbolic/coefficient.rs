//! Functions of position: coefficients, sources, boundary data and exact solutions.

use super::{Formula, Scope};
use crate::{Field, Mesh, Parameter, Point, Quadrature, Space, Tensor, Vector};
use std::sync::Arc;
use sumfact_core::expr::Expr;
use sumfact_core::{Error, Result, Scalar, ensure};
use sumfact_runtime::Storage;

/// A scalar, vector or matrix function of position, which may differ from region to region.
///
/// As the coefficient of a term, a vector stands for a diagonal matrix. A traced one can also read parameters and
/// fields through its [`Point`].
///
/// ```
/// use sumfact::Coefficient;
///
/// let constant = Coefficient::from([[2.0, 0.5], [0.5, 1.0]]);
/// let traced = Coefficient::scalar(|p| 1.0 + (p.x * p.y).sin());
/// let parsed: Coefficient = "2, x; -x, 1".parse()?;
/// let by_region = Coefficient::piecewise().on("steel", 50.0).on(2, traced).elsewhere(1.0);
/// # Ok::<(), sumfact::Error>(())
/// ```
#[derive(Clone)]
pub struct Coefficient {
    /// Each value with the groups that it was put on, innermost first. One with none covers the rest.
    pub(crate) pieces: Vec<(Vec<String>, Value)>,
    /// The groups that are not part of the rest.
    pub(super) excepted: Vec<String>,
    /// Whether the groups are regions even on a boundary.
    pub(crate) is_by_region: bool,
}

/// A function on one piece, with its entries row by row.
#[derive(Clone)]
pub(crate) struct Value {
    pub rows: usize,
    pub columns: usize,
    pub evaluation: Evaluation,
    /// The entries that a Dirichlet condition leaves open.
    pub free: Vec<usize>,
}

impl Value {
    /// Returns the function that has this value everywhere, with no entry left open.
    pub fn closed(&self) -> Coefficient {
        Coefficient::new(Self { free: Vec::new(), ..self.clone() })
    }

    /// Returns the rows and columns, with a vector as one column. An empty or huge shape is returned as 1 × 1,
    /// so that it fails the later check of the length.
    pub fn shape(&self) -> [usize; 2] {
        match [self.rows, self.columns] {
            [rows, columns] if !(1..1 << 21).contains(&rows.saturating_mul(columns)) => [1, 1],
            [1, columns] => [columns, 1],
            shape => shape,
        }
    }
}

type Sampler = dyn Fn([f64; 3], &mut [f64]) + Send + Sync;

/// How a value is found at a point.
#[derive(Clone)]
pub(crate) enum Evaluation {
    Formula(Arc<Formula>),
    /// A closure that the host calls at every point.
    Sampled(Arc<Sampler>),
    /// Numbers for every point of a mesh and a quadrature rule, by cell, then entry, then point.
    Stored(Arc<Storage>, Mesh, Quadrature),
}

impl Coefficient {
    pub(super) fn new(value: Value) -> Self {
        Self { pieces: vec![(Vec::new(), value)], ..Self::piecewise() }
    }

    fn from_evaluation([rows, columns]: [usize; 2], evaluation: Evaluation) -> Self {
        Self::new(Value { rows, columns, evaluation, free: Vec::new() })
    }

    /// Makes the vector of a formula's outputs.
    pub(crate) fn from_formula(formula: Formula) -> Self {
        Self::shaped([formula.program.outputs.len(), 1], formula)
    }

    /// Makes the matrix of a formula's outputs.
    pub(super) fn shaped(shape: [usize; 2], formula: Formula) -> Self {
        Self::from_evaluation(shape, Evaluation::Formula(formula.into()))
    }

    /// Makes the matrix that the host has `sampler` fill at every point.
    pub(crate) fn sampled(shape: [usize; 2], sampler: Arc<Sampler>) -> Self {
        Self::from_evaluation(shape, Evaluation::Sampled(sampler))
    }

    /// Returns the entries of the pieces that are constants.
    pub(crate) fn constants(&self) -> impl Iterator<Item = f64> {
        let constant =
            |formula: &&Formula| formula.inputs.is_empty() && !(0..3).any(|axis| formula.program.reads(axis));
        self.formulas().filter(constant).flat_map(|formula| formula.program.evaluate(&[0.0; 3]))
    }

    /// Returns the pieces that are formulas.
    pub(crate) fn formulas(&self) -> impl Iterator<Item = &Formula> {
        self.pieces.iter().filter_map(|piece| {
            if let Evaluation::Formula(formula) = &piece.1.evaluation { Some(&**formula) } else { None }
        })
    }

    /// Returns the rows and columns of the first piece, with a vector as one column.
    pub(crate) fn shape(&self) -> [usize; 2] {
        self.pieces.first().map_or([1, 1], |piece| piece.1.shape())
    }

    /// Says whether one coefficient is a clone of the other.
    pub(crate) fn is(&self, other: &Self) -> bool {
        let identity = |(groups, value): &(Vec<String>, Value)| match &value.evaluation {
            Evaluation::Formula(formula) => (groups.clone(), Arc::as_ptr(formula).addr()),
            Evaluation::Sampled(sampler) => (groups.clone(), Arc::as_ptr(sampler).addr()),
            Evaluation::Stored(storage, ..) => (groups.clone(), Arc::as_ptr(storage).addr()),
        };
        (&self.excepted, self.is_by_region) == (&other.excepted, other.is_by_region)
            && self.pieces.iter().map(identity).eq(other.pieces.iter().map(identity))
    }

    /// Traces a scalar formula, which is then evaluated on the device.
    pub fn scalar(formula: impl for<'g> FnOnce(Point<'g>) -> Expr<'g>) -> Self {
        Self::matrix(|p| [[formula(p)]])
    }

    /// Traces a vector formula, which is then evaluated on the device.
    pub fn vector<const N: usize>(formula: impl for<'g> FnOnce(Point<'g>) -> [Expr<'g>; N]) -> Self {
        Self::matrix(|p| [formula(p)])
    }

    /// Traces a matrix formula, row by row, which is then evaluated on the device.
    pub fn matrix<const R: usize, const C: usize>(
        formula: impl for<'g> FnOnce(Point<'g>) -> [[Expr<'g>; C]; R],
    ) -> Self {
        Self::from_evaluation([R, C], Evaluation::Formula(Formula::of(|p| formula(p).concat()).into()))
    }

    /// Traces a vector or matrix formula whose shape comes from the fields in it.
    pub fn tensor(formula: impl for<'g> FnOnce(Point<'g>) -> Tensor<'g>) -> Self {
        let (formula, shape) = Formula::trace(|p| {
            let tensor = formula(p);
            (tensor.entries(), [tensor.rows(), tensor.columns()])
        });
        Self::from_evaluation(shape, Evaluation::Formula(formula.into()))
    }

    /// Takes a plain closure, which the host calls at every point. It returns a matrix row by row: `[[c]]` is a
    /// scalar and `[[a, b]]` a vector. Tracing is faster, where the function can be written as a formula.
    pub fn from_fn<const R: usize, const C: usize>(
        function: impl Fn([f64; 3]) -> [[f64; C]; R] + Send + Sync + 'static,
    ) -> Self {
        let sampler = move |x, entries: &mut [f64]| entries.copy_from_slice(function(x).as_flattened());
        Self::sampled([R, C], Arc::new(sampler))
    }

    /// Takes a `rows` × `columns` matrix at every quadrature point of `space`, in the order of
    /// [`Space::coordinates`]: by cell, then entry, then point. It is refused wherever other points are needed.
    pub fn from_points<T: Scalar>(space: &Space<T>, values: Vector<T>, rows: usize, columns: usize) -> Self {
        let evaluation = Evaluation::Stored(Arc::new(values.storage), space.mesh().clone(), space.quadrature());
        Self::from_evaluation([rows, columns], evaluation)
    }

    /// Parses text such as `sin(pi*x)`, `1, 0, y` or `2, x; -x, 1`, with named `constants` beside `x y z pi`.
    /// An entry that is just `free` leaves that component of a Dirichlet condition open. A [`Scope`] has further names.
    ///
    /// # Errors
    /// [`ErrorKind::Expression`](crate::ErrorKind::Expression), pointing at the place.
    pub fn parse(text: &str, constants: &[(&str, f64)]) -> Result<Self> {
        let mut scope = Scope::default();
        for (k, &(name, value)) in constants.iter().enumerate() {
            let is_new = constants[..k].iter().all(|earlier| earlier.0 != name);
            ensure!(is_new, Expression, "the name `{name}` has a meaning already; choose another");
            scope = scope.define(name, value)?;
        }
        scope.parse(text)
    }

    /// Keeps the pieces by region where a boundary integral reads them, as it may a material's. Each face takes the piece
    /// of the cell behind it.
    #[must_use]
    pub fn by_region(self) -> Self {
        Self { is_by_region: true, ..self }
    }

    /// Leaves these entries of Dirichlet data open.
    #[doc(hidden)]
    pub fn leaving_free(mut self, entries: &[usize]) -> Self {
        self.pieces.iter_mut().for_each(|(_, value)| value.free = entries.to_vec());
        self
    }

    /// Starts a function that is given group by group, and is zero wherever it is not given.
    pub fn piecewise() -> Self {
        Self { pieces: Vec::new(), excepted: Vec::new(), is_by_region: false }
    }

    /// Gives the value on a region, or for boundary data on a boundary, by its name or number.
    #[must_use]
    pub fn on(mut self, group: impl ToString, value: impl Into<Self>) -> Self {
        let Self { mut pieces, excepted, .. } = value.into();
        // A value with exceptions is piecewise itself, which is refused where it is used.
        pieces.iter_mut().for_each(|(groups, _)| groups.extend_from_slice(&excepted));
        pieces.iter_mut().for_each(|(groups, _)| groups.push(group.to_string()));
        self.pieces.append(&mut pieces);
        self
    }

    /// Gives the value on the cells, or the outer faces, that no group covers.
    #[must_use]
    pub fn elsewhere(mut self, value: impl Into<Self>) -> Self {
        let Self { pieces, excepted, .. } = value.into();
        self.pieces.extend(pieces);
        self.excepted.extend(excepted);
        self
    }

    /// Keeps the value that has no name off a region or a boundary. Dirichlet data then leaves room for a Neumann load.
    ///
    /// ```
    /// use sumfact::{Coefficient, Device, Mesh, Space};
    ///
    /// let space = Space::<f64>::h1(&Device::from_env()?, &Mesh::unit_box([4])?, 2)?;
    /// assert_eq!(space.dirichlet(Coefficient::from(0.0).except("xmax"))?.dofs().len(), 1);
    /// # Ok::<(), sumfact::Error>(())
    /// ```
    #[must_use]
    pub fn except(mut self, group: impl ToString) -> Self {
        self.excepted.push(group.to_string());
        self
    }
}

impl From<f64> for Coefficient {
    fn from(value: f64) -> Self {
        [[value]].into()
    }
}

impl<const N: usize> From<[f64; N]> for Coefficient {
    fn from(vector: [f64; N]) -> Self {
        [vector].into()
    }
}

impl<const R: usize, const C: usize> From<[[f64; C]; R]> for Coefficient {
    fn from(rows: [[f64; C]; R]) -> Self {
        Self::matrix(|_| rows.map(|row| row.map(Expr::from)))
    }
}

impl<const N: usize> From<[Option<f64>; N]> for Coefficient {
    /// Makes Dirichlet data that leaves the components with `None` open.
    fn from(vector: [Option<f64>; N]) -> Self {
        let free: Vec<_> = (0..N).filter(|&i| vector[i].is_none()).collect();
        Self::from(vector.map(Option::unwrap_or_default)).leaving_free(&free)
    }
}

impl From<&Parameter> for Coefficient {
    fn from(parameter: &Parameter) -> Self {
        Self::scalar(|p| p.parameter(parameter))
    }
}

impl<T: Scalar> From<&Field<T>> for Coefficient {
    fn from(field: &Field<T>) -> Self {
        Self::tensor(|p| p.field(field).vector())
    }
}

impl From<&Coefficient> for Coefficient {
    fn from(other: &Self) -> Self {
        other.clone()
    }
}

impl std::str::FromStr for Coefficient {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text, &[])
    }
}

impl std::fmt::Debug for Coefficient {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_map().entries(self.pieces.iter().map(|(groups, value)| (groups, (value.rows, value.columns)))).finish()
    }
}
