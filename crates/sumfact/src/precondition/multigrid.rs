//! Multigrid: the order is halved down to 1, where the matrix is assembled and coarsened algebraically.
//!
//! In `h1`, [`Smoothing`] chooses between the diagonal and patches.
//!
//! A point smoother cannot see the kernel of curl or div, so for `hcurl` and `hdiv` each order also smooths the
//! potentials of that kernel (Hiptmair), and order 1 is solved through nodal spaces (Hiptmair and Xu).

mod algebraic;
mod chebyshev;
mod cycle;
mod direct;
mod distributed;
mod interval;
mod level;
mod lines;
mod patches;
mod problem;
mod smoothing;

pub(crate) use cycle::Multigrid;
pub(crate) use problem::LevelProblem;
pub(crate) use smoothing::Smoothing;

use crate::{Assembly, Family, Operator, Space, Vector};
use chebyshev::Chebyshev;
use cycle::{BoxedCycle, convert};
use level::Level;
use patches::Patches;
use sumfact_core::cost::SMALL_CELL;
use sumfact_core::{Precision, Result, Scalar, ensure};
use sumfact_runtime::Update;

/// Returns one cycle, which is symmetric and positive definite, in the lowest precision that suits the problem. Above
/// order 1, `scales` gets the inverse of the diagonal that the finest smoother uses.
pub(crate) fn build<T: Scalar>(problem: &LevelProblem<'_, T>, scales: &mut Option<Vector<T>>) -> Result<Multigrid<T>> {
    // The mass term of `hcurl` and `hdiv` would drown in the rounding of the other term.
    let (space, layout) = (problem.finest, problem.finest.vector_layout());
    if T::PRECISION == Precision::Double
        && space.family() == Family::H1
        && space.order() > 1
        && has_moderate_cells(space)?
    {
        match problem.space::<f32, T>(space.order(), space).and_then(|top| descend(problem, &top, scales)) {
            Ok(cycle) => return Ok(Multigrid { cycle: convert(cycle, layout), precision: Precision::Single }),
            // Whatever fails for another reason than the range of `f32` fails again below.
            Err(error) if space.halo().ranks.is_alone() || problem.can_recover(&error) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(Multigrid { cycle: descend(problem, &problem.space(space.order(), space)?, scales)?, precision: T::PRECISION })
}

/// Returns the cycle from a space down. The assembled levels keep the problem's own precision, because rounding
/// the entries of a matrix, unlike those of D, disturbs the functions of least energy.
fn descend<S: Scalar, T: Scalar>(
    problem: &LevelProblem<'_, T>,

    space: &Space<S>,
    scales: &mut Option<Vector<T>>,
) -> Result<BoxedCycle<S>> {
    let (order, smoothing) = (space.order(), problem.smoothing);
    if order == 1 {
        return algebraic::build(problem, &problem.space::<T, T>(1, problem.finest)?);
    }
    // No operator is applied until those of all levels are made, so that a GPU compiles their kernels side by side.
    let transfer = |made: Result<Operator<S>>| {
        problem.agreed(made).inspect(|transfer| [false, true].into_iter().for_each(|back| transfer.expect(back)))
    };
    let (a, diagonal) = discretize(problem, space)?;
    let patches = smoothing.cells.as_ref().map(|cells| Patches::new(problem, cells, space, &diagonal)).transpose()?;
    let potential = problem.potential().map(|potential| -> Result<_> {
        let below = potential.space(order, space)?;
        Ok((transfer(Operator::derivative(&below, space))?, discretize(&potential, &below)?))
    });
    let (potential, below) = (potential.transpose()?, problem.space(smoothing.next_order(order), space)?);
    let (prolongation, coarse) = (transfer(Operator::interpolation(&below, space))?, descend(problem, &below, scales)?);
    let polynomial = smoothing.polynomial(order);

    let mut level = Level::around(Chebyshev::new(a, diagonal, patches, polynomial)?);
    if let Some((derivative, (a, diagonal))) = potential {
        level.correct(derivative, Box::new(Level::new(a, diagonal, polynomial.degree - 1)?))?;
    }
    level.correct(prolongation, coarse)?;
    if order == problem.finest.order() {
        scales.insert(problem.finest.zeros()).assign(&level.smoother.inverse)?;
    }
    Ok(Box::new(level))
}

/// Returns the operator of a level, and its diagonal with zeros for the fixed unknowns.
fn discretize<S: Scalar, T: Scalar>(
    problem: &LevelProblem<'_, T>,
    space: &Space<S>,
) -> Result<(Operator<S>, Vector<S>)> {
    // Small cells would get element matrices, which `f32` rounds too coarsely.
    let assembly = if space.element().size() <= SMALL_CELL { Assembly::Partial } else { Assembly::Auto };
    let a = problem.agreed(problem.form::<S>().and_then(|form| Operator::of_form(form, space, assembly)))?;
    let mut diagonal = a.diagonal()?;
    if S::PRECISION != T::PRECISION {
        ensure!(is_moderate(&diagonal)?, Solver, "the operator is beyond the range of f32");
    }
    problem.constraints(space)?.fixed.clear(&mut diagonal)?;
    a.expect(false);
    Ok((a, diagonal))
}

/// Says whether `f32` can hold the products of up to four lengths that the geometry needs.
fn has_moderate_cells<T: Scalar>(space: &Space<T>) -> Result<bool> {
    let mesh = &space.mesh().inner;
    let here = (0..mesh.cells()).map(|cell| mesh.cell_nodes(cell)).all(|nodes| {
        let across = nodes.chunks(nodes.len() / mesh.space_dimension()).map(|x| (x[x.len() - 1] - x[0]).abs());
        (1e-7..1e7).contains(&across.sum::<f64>())
    });
    space.halo().ranks.any(!here).map(|any| !any)
}

/// Says whether every entry leaves `f32` room for residuals that fall by many digits.
fn is_moderate<S: Scalar>(diagonal: &Vector<S>) -> Result<bool> {
    let outside =
        Update::<S, 1, 0, 0, 1>::new(diagonal.device(), |[d], [], []| ([], [1.0 - (-d).less(-1e-15) * d.less(1e15)]))?;
    Ok(outside.run([diagonal], [], [])? == [0.0])
}
