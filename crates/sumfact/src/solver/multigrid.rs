//! Multigrid: the order is halved down to 1, where the matrix is assembled and coarsened algebraically.
//!
//! A point smoother cannot see the kernel of curl or div, so for `hcurl` and `hdiv` each order also smooths the
//! potentials of that kernel (Hiptmair), and order 1 is solved through nodal spaces (Hiptmair and Xu).

mod algebraic;
mod chebyshev;
mod level;
mod problem;

pub(super) use problem::{Problem, coordinates};

use super::map::Boxed;
use crate::update::Update;
use crate::{Family, Operator, Space, Vector};
use level::{Level, convert};
use sumfact_core::{Precision, Result, Scalar, ensure};

/// Returns one cycle, which is symmetric and positive definite. Above order 1, `scales` gets the inverse of the
/// diagonal that the finest smoother uses.
pub(super) fn build<T: Scalar>(problem: &Problem<'_, T>, scales: &mut Option<Vector<T>>) -> Result<Boxed<'static, T>> {
    // The mass term of `hcurl` and `hdiv` would drown in the rounding of the other term.
    let (space, is_double) = (problem.finest, T::PRECISION == Precision::Double);
    if is_double && space.family() == Family::H1 && space.order() > 1 && has_moderate_cells(space)? {
        match problem.space::<f32, T>(space.order(), space).and_then(|top| descend(problem, &top, scales)) {
            Ok(cycle) => return Ok(convert(cycle, space.extent())),
            // Whatever fails for another reason than the range of `f32` fails again below.
            Err(error) if space.halo().ranks.is_alone() || problem.can_recover(&error) => {}
            Err(error) => return Err(error),
        }
    }
    descend(problem, &problem.space(space.order(), space)?, scales)
}

/// Returns the cycle from a space down. The assembled levels keep the problem's own precision, because rounding
/// the entries of a matrix, unlike those of D, disturbs the functions of least energy.
fn descend<S: Scalar, T: Scalar>(
    problem: &Problem<'_, T>,
    space: &Space<S>,
    scales: &mut Option<Vector<T>>,
) -> Result<Boxed<'static, S>> {
    let order = space.order();
    if order == 1 {
        let space = problem.space::<T, T>(1, problem.finest)?;
        return Ok(convert(algebraic::build(problem, &space)?, space.extent()));
    }
    // The diagonal resembles the operator less as the order rises, which a higher degree makes up for.
    let degree = (order / 2).max(3);
    let mut level = smoothing(problem, space, degree)?;
    if let Some(potential) = problem.potential() {
        let below = potential.space(order, space)?;
        level.correct(
            problem.agreed(Operator::derivative(&below, space))?,
            Box::new(smoothing(&potential, &below, degree - 1)?),
        );
    }
    let below = problem.space(order.div_ceil(2), space)?;
    level.correct(problem.agreed(Operator::interpolation(&below, space))?, descend(problem, &below, scales)?);
    if order == problem.finest.order() {
        scales.insert(problem.finest.zeros()).assign(&level.smoother.inverse)?;
    }
    Ok(Box::new(level))
}

/// Returns a level with no corrections yet.
fn smoothing<S: Scalar, T: Scalar>(problem: &Problem<'_, T>, space: &Space<S>, degree: usize) -> Result<Level<S>> {
    let a = problem.operator(space)?;
    let mut diagonal = a.diagonal()?;
    if S::PRECISION != T::PRECISION {
        ensure!(is_moderate(&diagonal)?, Solver, "the operator is beyond the range of f32");
    }
    let fixed = (0..).zip(problem.fixed(space)?).filter(|pair| pair.1).map(|pair| pair.0).collect();
    super::system::Fixed::new::<S>(space.device(), fixed)?.clear(&mut diagonal)?;
    Level::new(a, diagonal, degree)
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
