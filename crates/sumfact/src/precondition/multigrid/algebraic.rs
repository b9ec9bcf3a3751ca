//! The solver for order 1: assembled on the host, coarsened there, and applied on the device.
//!
//! On a divided mesh, the first rank gathers the nodal problems and solves them alone.

use super::cycle::{BoxedCycle, Cycle, Rhs, convert};
use super::level::Level;
use super::{LevelProblem, direct};
use crate::operator::BilinearForm;
use crate::space::Gather;
use crate::{Coefficient, Device, Family, Operator, Space, Vector};
use sumfact_algebra::{Csr, Grid, Motions, Tiling};

use sumfact_core::element::Element;
use sumfact_core::{Result, Scalar};

/// A grid with up to this many unknowns is factored.
const DIRECT: usize = 1000;
/// The degree of the smoothers.
const DEGREE: usize = 3;

/// Returns one cycle for a space of order 1, between vectors of precision `S`.
pub(super) fn build<S: Scalar, T: Scalar>(problem: &LevelProblem<'_, T>, space: &Space<T>) -> Result<BoxedCycle<S>> {
    let (is_nodal, constraints, device) = (space.family() == Family::H1, problem.constraints(space)?, space.device());
    let (components, gather) = (if is_nodal { space.components() } else { 1 }, problem.agreed(Gather::new(space))?);
    let points =
        if problem.weak.may_rotate_freely() { gather.vector(space.node_positions()?, components)? } else { Vec::new() };
    let assemble = |weak| BilinearForm::new(weak, [space; 2])?.assemble([&constraints; 2]);
    let own = problem.agreed(problem.form::<T>().and_then(assemble))?;
    problem.agreed(gather.ensure_room(&own))?;
    let whole = |own| Ok(problem.grid(gather.matrix(&gather, own)?, Motions { components, points }));
    if space.global_dofs() <= DIRECT && gather.ranks.is_alone() {
        return direct::on_device(device, &whole(own)?);
    }
    if is_nodal || space.global_dofs() <= DIRECT {
        let grid = whole(own)?.tiled(tiling(space, &gather)?);
        return Ok(convert(gathered(problem, gather, grid)?, space.vector_layout()));
    }
    let (a, grid) = (Operator::from_sparse(device, own.clone(), None)?.across(space, space), whole(own)?);
    let mut diagonal = space.zeros();
    diagonal.set_doubles(&gather.share(&grid.diagonal)?)?;
    let mut level = Level::new(a, diagonal, DEGREE)?;
    if let Some(potential) = problem.potential() {
        let below = potential.space(1, space)?;
        level.correct(problem.agreed(Operator::derivative(&below, space))?, build(&potential, &below)?)?;
    }
    let vertices = problem.agreed(Space::builder(Family::H1, 1).components(space.components()).build_beside(space))?;
    let (nodal, columns) =
        (from_vertices(space, &vertices, &constraints.mask())?, problem.agreed(Gather::new(&vertices))?);
    let motions = Motions { components: space.components(), points: Vec::new() };
    let (_, coarse) = grid.project(&gather.matrix(&columns, nodal.clone())?, motions);
    let (coarse, restriction) = (coarse.tiled(tiling(&vertices, &columns)?), nodal.transposed());
    drop(grid);
    let prolongation = Operator::from_sparse(device, nodal, Some(restriction))?.across(&vertices, space);
    level.correct(prolongation, gathered(problem, columns, coarse)?)?;
    Ok(convert(Box::new(level), space.vector_layout()))
}

/// Returns how the nodes of a space repeat on the first rank, if each holds one vector that the mesh turns.
fn tiling<T: Scalar>(space: &Space<T>, gather: &Gather) -> Result<Tiling> {
    if space.numbering.constraints().is_none_or(|constraints| constraints.dimension() != space.components()) {
        return Ok(Tiling::default());
    }
    Ok(Tiling::new(gather.vector(space.node_positions()?, space.components())?, space.mesh().inner.rotations()))
}

/// Returns one cycle of smoothed aggregation for a grid that the first rank has.
fn gathered<T: Scalar>(problem: &LevelProblem<'_, T>, gather: Gather, grid: Grid) -> Result<BoxedCycle<T>> {
    let device = problem.finest.device();
    if gather.ranks.is_alone() {
        return aggregate(device, grid);
    }
    // The gathered vectors are on the host.
    let cycle = || if grid.matrix.rows() <= DIRECT { direct::on_host(&grid) } else { aggregate(device, grid) };
    let cycle = problem.agreed((gather.ranks.rank == 0).then(cycle).transpose())?;
    let [b, x] = [(); 2].map(|()| Vector::zeros(device, gather.len));
    Ok(Box::new(Gathered { gather, cycle, b, x }))
}

/// A cycle that the first rank runs for all.
struct Gathered<T: Scalar> {
    gather: Gather,
    cycle: Option<BoxedCycle<T>>,
    b: Vector<T>,
    x: Vector<T>,
}

impl<T: Scalar> Cycle<T> for Gathered<T> {
    fn run(&mut self, b: Rhs<'_, T>, x: &mut Vector<T>) -> Result<()> {
        self.b.write()?.copy_from_slice(&self.gather.vector(b.finish()?.read()?.to_vec(), 1)?);
        self.cycle.iter_mut().try_for_each(|cycle| cycle.run(Rhs::Ready(&self.b), &mut self.x))?;
        x.write()?.copy_from_slice(&self.gather.share(self.x.read()?)?);
        Ok(())
    }
}

/// Returns one cycle of smoothed aggregation.
fn aggregate<T: Scalar>(device: &Device, grid: Grid) -> Result<BoxedCycle<T>> {
    let unknowns = grid.matrix.rows();
    if unknowns <= DIRECT {
        return direct::on_device(device, &grid);
    }
    let mut diagonal = Vector::zeros(device, unknowns);
    diagonal.set_doubles(&grid.diagonal)?;
    let mut level = Level::new(Operator::from_sparse(device, grid.matrix.clone(), None)?, diagonal, DEGREE)?;
    let (prolongation, motions, tiling) = grid.prolongation(level.smoother.radius);
    let coarse = prolongation.0.width;
    if coarse == 0 {
        return Ok(Box::new(level));
    }
    // A second visit keeps the rate from falling with the number of levels, and is cheap where they shrink fast.
    level.visits = if coarse > DIRECT && 4 * coarse <= unknowns { 2 } else { 1 };
    let (restriction, coarse) = grid.project(&prolongation, motions);
    drop(grid);
    level.correct(
        Operator::from_sparse(device, prolongation, Some(restriction))?,
        aggregate(device, coarse.tiled(tiling))?,
    )?;
    Ok(Box::new(level))
}

/// Returns the interpolation of a vector field with values at the vertices in `hcurl` or `hdiv` of order 1.
///
/// An unknown is a linear function of the mean of the field over the vertices of its edge or face. Only its
/// owner has its row.
fn from_vertices<T: Scalar>(space: &Space<T>, vertices: &Space<T>, fixed: &[bool]) -> Result<Csr> {
    let (owned, d) = (space.owned_dofs(), space.components());
    let unit = |k: usize| (0..d).map(|axis| if axis == k { "1" } else { "0" }).collect::<Vec<_>>().join(",");
    let directions = (0..d).map(|k| space.interpolate(unit(k).parse::<Coefficient>()?)?.storage.doubles());
    let directions = directions.collect::<Result<Vec<_>>>()?;
    // For each batch and each of its unknowns, the share of each corner.
    let shares = |element: Element| {
        Vec::from_iter(element.functionals().iter().map(|it| element.cell.shape.corner_weights(it.point)))
    };
    let shares = Vec::from_iter((0..space.domains.len()).map(|batch| shares(space.numbering.element(batch))));
    let mut places = vec![(0, 0); space.dofs()];
    for cell in (0..space.mesh().cells()).rev() {
        let dofs =
            space.numbering.cell(cell).iter().enumerate().filter_map(|(local, entry)| Some((local, entry.index()?)));
        dofs.rev().for_each(|(local, dof)| places[dof] = (cell, local));
    }
    Ok(Csr::from_rows(space.dofs(), vertices.dofs(), |dof, row| {
        let ((cell, local), is_free) = (places[dof], dof < owned && !fixed[dof]);
        let (entries, shares) = (vertices.numbering.cell(cell), shares[space.numbering.batch_of(cell)][local]);
        for (corners, direction) in entries.chunks(entries.len() / d).zip(&directions).filter(|_| is_free) {
            for (&entry, share) in corners.iter().zip(shares).filter(|pair| pair.1 > 1e-9) {
                let weight = share * direction[dof];
                vertices.numbering.combination(entry).for_each(|(column, turn)| row.add(column, weight * turn));
            }
        }
    }))
}
