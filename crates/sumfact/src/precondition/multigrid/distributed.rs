//! The algebraic cycle on a divided mesh. PETSc runs it on the hosts, and each rank holds the rows of its own nodes.

use super::LevelProblem;
use super::cycle::{BoxedCycle, Cycle, Rhs};
use crate::operator::noise;
use crate::{Family, Space, Vector};
use std::collections::HashMap;
use sumfact_algebra::{Csr, Grid};
use sumfact_core::budget::ensure_memory;
use sumfact_core::{Precision, Result, Scalar, ensure};
use sumfact_runtime::{AlgebraicSolver, NodalMatrix, Reduce};

/// For elasticity, smoothed aggregation with the rigid motions, and the smoother and the W-cycle of one process.
const AGGREGATION: &str = "-pc_type gamg -pc_gamg_aggressive_coarsening 1 -pc_gamg_threshold 0.01 \
    -pc_gamg_coarse_eq_limit 500 -pc_mg_cycle_type w -mg_levels_pc_type jacobi -mg_levels_ksp_max_it 3";
/// For all else hypre's BoomerAMG, with symmetric Gauss–Seidel. Unlike GAMG, it follows stretched cells.
const CLASSICAL: &str = "-pc_type hypre -pc_hypre_boomeramg_coarsen_type HMIS -pc_hypre_boomeramg_interp_type ext+i \
    -pc_hypre_boomeramg_P_max 4 -pc_hypre_boomeramg_strong_threshold 0.35 -pc_hypre_boomeramg_no_CF \
    -pc_hypre_boomeramg_relax_type_all l1scaled-SOR/Jacobi -pc_hypre_boomeramg_relax_type_coarse Gaussian-elimination";
const CG: &str = "-ksp_type cg -ksp_norm_type natural -ksp_atol 1e-300 -ksp_divtol 1e30";
/// The factor by which a step of CG is to reduce the error, as it does with the cycle of one process on a good mesh.
const RATE: f64 = 0.1;
/// The most cycles that are taken to that end.
const MOST_CYCLES: f64 = 8.0;

/// What the cycle is for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    /// A problem that one process would factor. CG solves it so closely that the result is linear and symmetric.
    Small,
    /// Any other. A trial solve shows how many cycles it takes to match one of one process.
    Large,
    /// The vector field at the vertices that corrects `hcurl` or `hdiv`. It gets one cycle, since its slow modes are
    /// left to the potentials.
    Auxiliary,
}

/// Returns the cycle for the sum of the ranks' grids, which are on a `space` of order 1 in `h1`.
pub(super) fn build<T: Scalar>(
    problem: &LevelProblem<'_, T>,
    space: &Space<T>,
    grid: Grid,
    purpose: Purpose,
) -> Result<BoxedCycle<T>> {
    let (halo, block, owned) = (space.halo(), space.components(), space.owned_dofs());
    // The matrix, and then PETSc's copy with its coarse levels and their products.
    let bytes = 50.0 * grid.matrix.0.values.len() as f64;
    problem.agreed(ensure_memory(bytes, "the algebraic levels", "use more nodes, a coarser mesh, or Jacobi"))?;
    let mut scale = grid.scale.clone();
    halo.sum(&mut scale)?;
    let is_finite = grid.matrix.0.values.iter().chain(&scale).all(|value| value.is_finite());
    ensure!(!halo.ranks.any(!is_finite)?, Solver, "order 1 is not finite; rescale the coefficients, or use Jacobi");
    // PETSc has absolute thresholds, so it gets a matrix whose largest entry is 1.
    let largest = scale.iter().fold(f64::MIN_POSITIVE, |most, &entry| most.max(entry));
    let unit = -1.0 / halo.ranks.reduce([-largest], Reduce::Min)?[0];
    // Each diagonal entry is raised above its rounding, and an empty row gets one like those of its node.
    let shift = shift(problem);
    let raise = |dof: usize| match scale[dof / block * block..][..block].iter().copied().fold(0.0, f64::max) {
        _ if dof >= owned => 0.0,
        _ if scale[dof] > 0.0 => shift * unit * scale[dof],
        0.0 => 1.0,
        others => unit * others,
    };
    let matrix = nodal_matrix(problem, space, &grid.matrix, unit, raise)?;
    let rotates = block > 1 && purpose != Purpose::Auxiliary && problem.weak.may_rotate_freely();
    let points = rotates.then(|| coordinates(space)).transpose()?;
    drop(grid);

    let method = match purpose {
        Purpose::Small => format!("{CG} -ksp_rtol 1e-9 -ksp_max_it 300"),
        Purpose::Large => format!("{CG} -ksp_rtol 1e-5 -ksp_max_it 20"),
        Purpose::Auxiliary => "-ksp_type preonly".to_owned(),
    };
    let options = format!("{method} {}", if rotates { AGGREGATION } else { CLASSICAL });
    let mut solver = halo.ranks.algebraic_solver(matrix, points.as_deref(), &options)?;
    if purpose == Purpose::Large {
        let mut load = space.zeros();
        noise(&mut load)?;
        let mut load: Vec<_> =
            load.read()?.iter().zip(&scale).map(|(&b, entry)| b.into() * (unit * entry).sqrt()).collect();
        solver.solve(&mut load)?;
        let (degree, range) = polynomial(solver.spectrum()?);
        solver.fix_polynomial(degree, range)?;
    }
    let is_free = scale.iter().enumerate().map(|(dof, &entry)| dof < owned && entry > 0.0).collect();
    Ok(Box::new(Distributed { space: space.clone(), solver, is_free, unit, values: scale }))
}

/// Returns the degree and the range of the Chebyshev polynomial that brings a cycle with this spectrum to the [`RATE`].
fn polynomial([least, most]: [f64; 2]) -> (u8, [f64; 2]) {
    // Beyond the range the polynomial could be negative, so that reaches past the estimate, and past the 1 of a cycle.
    let (root, most) = ((most / least).sqrt(), 1.05 * most.max(1.0));
    let degree = (RATE.ln() / ((root - 1.0) / (root + 1.0)).ln()).ceil().clamp(1.0, MOST_CYCLES);
    // Modes that are too slow for the degree are left to the iteration above.
    (if degree.is_nan() { 1 } else { degree as u8 }, [least.max(most / (4.0 * degree * degree)), most])
}

/// Returns the share of the diagonal that makes the matrix definite. Where it has a null space, the cycle magnifies the
/// rounding of a residual there by the inverse of this.
fn shift<T: Scalar>(problem: &LevelProblem<'_, T>) -> f64 {
    match (problem.finest.family(), problem.is_regular, T::PRECISION) {
        (Family::H1, true, precision) => 4.0 * precision.epsilon(),
        (_, _, Precision::Single) => 2e-6,
        // The levels above may be in `f32`.
        (Family::H1, ..) => 1e-9,
        _ => 1e-11,
    }
}

/// Returns `unit` times this rank's `matrix`, with `raise` added to the diagonal, in dense blocks.
fn nodal_matrix<T: Scalar>(
    problem: &LevelProblem<'_, T>,
    space: &Space<T>,
    matrix: &Csr,
    unit: f64,
    raise: impl Fn(usize) -> f64,
) -> Result<NodalMatrix> {
    let (block, nodes) = (space.components(), space.dofs() / space.components());
    let rows = |node: usize| node * block..(node + 1) * block;
    let pattern = Csr::from_rows(nodes, nodes, |node, row| {
        row.add(node, 1.0);
        rows(node).flat_map(|i| matrix.row(i)).for_each(|(j, _)| row.add(j / block, 1.0));
    });
    let (starts, columns) = (pattern.0.starts, pattern.0.columns);
    let (mut values, mut places) = (vec![0.0; columns.len() * block * block], vec![0; nodes]);
    for (node, &[start, end]) in starts.windows(2).flat_map(<&[usize; 2]>::try_from).enumerate() {
        columns[start..end].iter().enumerate().for_each(|(place, &other)| places[other as usize] = place);
        for (i, row) in rows(node).zip(values[start * block * block..].chunks_mut((end - start) * block)) {
            let entries = matrix.row(i).map(|(j, value)| (j, unit * value)).chain([(i, raise(i))]);
            entries.for_each(|(j, value)| row[places[j / block] * block + j % block] += value);
        }
    }
    let owned = space.owned_dofs();
    let ghost_blocks =
        |dof: usize| if dof < owned { 0 } else { (starts[dof / block + 1] - starts[dof / block]) as u32 };
    let mut foreign: Vec<_> = (0..space.dofs()).map(ghost_blocks).collect();
    space.halo().sum(&mut foreign)?;
    let (numbers, total) = problem.agreed(space.global_numbers())?;
    let numbers = numbers.into_iter().step_by(block).map(|number| number / block as u32).collect();
    let foreign = foreign.into_iter().take(owned).step_by(block).collect();
    Ok(NodalMatrix { block, total: total / block, numbers, foreign, starts, columns, values })
}

/// Returns the coordinates of this rank's own nodes, from the lowest corner of the mesh.
fn coordinates<T: Scalar>(space: &Space<T>) -> Result<Vec<f64>> {
    let (points, d) = (space.node_positions()?, space.components());
    let lowest = points.iter().fold([f64::INFINITY; 3], |low, x| [0, 1, 2].map(|axis| low[axis].min(x[axis])));
    let lowest = space.halo().ranks.reduce(lowest, Reduce::Min)?;
    Ok((0..space.owned_dofs()).map(|dof| points[dof / d][dof % d] - lowest[dof % d]).collect())
}

/// Returns a `matrix` from `columns` to `rows` with the ghosts' rows filled in from their owners.
pub(super) fn with_ghost_rows<T: Scalar>(matrix: &Csr, [columns, rows]: [&Space<T>; 2]) -> Result<Csr> {
    let (halo, (numbers, _)) = (rows.halo(), columns.global_numbers()?);
    let dofs: HashMap<_, _> = numbers.iter().copied().zip(0..).skip(columns.halo().sharing.private).collect();
    let shared = halo.sharing.private..rows.dofs();
    let longest = shared.clone().map(|i| matrix.row(i).count()).max().unwrap_or(0);
    let longest = -halo.ranks.reduce([-(longest as f64)], Reduce::Min)?[0] as usize;
    // The k-th entry of every shared row travels in the k-th exchange, as the number of its column and its value.
    let exchange = |k| {
        let entry = |i| matrix.row(i).nth(k).map_or([0.0; 2], |(j, value)| [numbers[j].into(), value]);
        let mut entries: Vec<_> = shared.clone().map(entry).collect();
        halo.join(&mut entries, ([0.0; 2], |a, b| [a[0] + b[0], a[1] + b[1]]), || Ok(())).map(|()| entries)
    };
    let exchanged = (0..longest).map(exchange).collect::<Result<Vec<_>>>()?;
    Ok(Csr::from_rows(rows.dofs(), columns.dofs(), |i, row| match i.checked_sub(shared.start) {
        None => matrix.row(i).for_each(|(j, value)| row.add(j, value)),
        Some(place) => {
            let entries = exchanged.iter().map(|entries| entries[place]).filter(|entry| entry[1] != 0.0);
            entries.for_each(|[number, value]| row.add(dofs[&(number as u32)], value));
        }
    }))
}

struct Distributed<T: Scalar> {
    space: Space<T>,
    solver: Box<dyn AlgebraicSolver>,
    /// Whether each unknown is this rank's own, and is not fixed.
    is_free: Vec<bool>,
    /// The factor by which the solver's matrix is scaled.
    unit: f64,
    values: Vec<f64>,
}

impl<T: Scalar> Cycle<T> for Distributed<T> {
    fn run(&mut self, b: Rhs<'_, T>, x: &mut Vector<T>) -> Result<()> {
        let Self { space, solver, is_free, unit, values } = self;
        let mask = |values: &mut [f64]| values.iter_mut().zip(&*is_free).filter(|it| !it.1).for_each(|it| *it.0 = 0.0);
        values.iter_mut().zip(b.finish()?.read()?).for_each(|(value, &b)| *value = *unit * b.into());
        mask(values);
        solver.solve(values)?;
        mask(values);
        space.halo().sum(values)?;
        x.set_doubles(values)
    }
}
