//! Several sweeps of a scalar element in one pass, with every stride a constant. They serve mass and diffusion with
//! as many points as nodes, or one more.
//!
//! Contract: the routines touch only the vectors that they ask the context for.

use crate::lanes::{self, Float, Lanes, Routine};
use crate::sweep::{EvenOdd, each_size, product};
use crate::{BatchContext, Isa, LineMatrix, Location, Metric};

/// What a [`Stage`] computes, from its two 1D matrices A and B and its three locations p, q and r. N is the number of
/// nodes along an axis, and Q that of points.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StageKind {
    /// q = A along x and y of this many planes of p, with r as a plane of scratch.
    Planes(u8),
    /// q = A and r = B along z of the Q × Q × N cube p: the values and their derivative.
    Gradient,
    /// p = A along z of q, plus B along z of r: the transpose of the last.
    Divergence,
    /// p = B (q ∘ A p) along z. Here q is stored D; or the weights, which the one vector at r scales; or, for a
    /// multilinear metric, the [`MassWeights`](crate::MassWeights) in scratch.
    Weigh(Metric),
}

/// Several sweeps over a batch fused into one routine of fixed size, such as those along x and y of each plane.
pub struct Stage<T: Float> {
    routine: StageFn<T>,
    work: StageKind,
    matrices: [LineMatrix<T>; 2],
    places: [Location; 3],
}

type StageFn<T> = lanes::RoutineFn<Stage<T>, T>;
/// The routines of [`Stage`], by nodes from 2 and by extra points: planes to the points, planes back, gradient,
/// divergence and weighing.
pub(crate) type StageTable<T> = [[[StageFn<T>; 5]; 2]; 8];

pub(crate) fn table<V: Lanes>() -> StageTable<V::Scalar> {
    fn all<V: Lanes, const N: usize, const Q: usize>() -> [StageFn<V::Scalar>; 5] {
        [
            V::enter::<PlaneSweeps<Q, N>>,
            V::enter::<PlaneSweeps<N, Q>>,
            V::enter::<ColumnSweeps<N, Q, GRADIENT>>,
            V::enter::<ColumnSweeps<N, Q, DIVERGENCE>>,
            V::enter::<ColumnSweeps<N, Q, WEIGH>>,
        ]
    }
    each_size!(N => [all::<V, N, N>(), all::<V, N, { N + 1 }>()]; 2 3 4 5 6 7 8 9)
}

impl<T: Float> Stage<T> {
    /// Prepares the pass, if there is a kernel for the size of its first matrix.
    pub fn new(isa: &Isa<T>, work: StageKind, matrices: [LineMatrix<T>; 2], places: [Location; 3]) -> Option<Self> {
        let (rows, columns) = (matrices[0].rows, matrices[0].columns);
        let (kind, nodes, points) = match work {
            StageKind::Planes(_) if rows < columns => (1, rows, columns),
            StageKind::Planes(_) => (0, columns, rows),
            StageKind::Gradient => (2, columns, rows),
            StageKind::Divergence => (3, rows, columns),
            StageKind::Weigh(_) => (4, columns, rows),
        };
        let routine = isa.fixed.as_ref()?.stages.get(nodes.checked_sub(2)?)?.get(points.checked_sub(nodes)?)?[kind];
        Some(Self { routine, work, matrices, places })
    }

    /// Returns how often a run prefetches.
    pub fn turns(&self) -> usize {
        let (rows, columns) = (self.matrices[0].rows, self.matrices[0].columns);
        let lines = match self.work {
            StageKind::Planes(planes) => usize::from(planes) * (rows + columns),
            _ => 2 * rows.max(columns).pow(2),
        };
        lines * turns(rows, columns)
    }

    /// Runs the pass.
    #[inline]
    pub fn run(&self, context: &mut BatchContext<'_, T>) {
        // SAFETY: the routine is from an `Isa`.
        unsafe { (self.routine)(self, context) }
    }
}

/// Returns how many prefetches a line issues: half as often as in a plain sweep, since mass has little to fetch.
const fn turns(rows: usize, columns: usize) -> usize {
    (rows + columns + 4) / 8
}

/// The routine that applies an `R` × `C` matrix along x and y.
struct PlaneSweeps<const R: usize, const C: usize>;

impl<const R: usize, const C: usize> Routine for PlaneSweeps<R, C> {
    type Args<T: Float> = Stage<T>;

    #[inline(always)]
    unsafe fn run<V: Lanes>(args: &Stage<V::Scalar>, context: &mut BatchContext<'_, V::Scalar>) {
        let (StageKind::Planes(planes), [p, q, r]) = (args.work, args.places) else { return };
        let (planes, matrix) =
            (usize::from(planes) * context.group(), EvenOdd::<V, R, C, false>::new(&args.matrices[0]));
        let (from, to) = (context.read::<V>(p, planes * C * C), context.write::<V>(q, planes * R * R));
        let (between, mut prefetch) = (context.write::<V>(r, R * C), context.prefetch);
        for k in 0..planes {
            // SAFETY: these are the lines of plane k, and of the one in between.
            unsafe {
                for j in 0..C {
                    prefetch.advance(turns(R, C));
                    matrix.line::<false>(from.add((k * C + j) * C), between.add(j * R), 1);
                }
                for i in 0..R {
                    prefetch.advance(turns(R, C));
                    matrix.line::<false>(between.add(i), to.add(k * R * R + i), R);
                }
            }
        }
        context.prefetch = prefetch;
    }
}

const GRADIENT: u8 = 0;
const DIVERGENCE: u8 = 1;
const WEIGH: u8 = 2;

/// The routine for the kinds of stage that work along z.
struct ColumnSweeps<const N: usize, const Q: usize, const WORK: u8>;

impl<const N: usize, const Q: usize, const WORK: u8> Routine for ColumnSweeps<N, Q, WORK> {
    type Args<T: Float> = Stage<T>;

    #[inline(always)]
    unsafe fn run<V: Lanes>(args: &Stage<V::Scalar>, context: &mut BatchContext<'_, V::Scalar>) {
        let ([a, b], [p, q, r], plane) = (&args.matrices, args.places, Q * Q);
        let (group, cube) = (context.group(), Q * plane);
        let (mut nodal, mut prefetch) = (context.write::<V>(p, group * N * plane), context.prefetch);
        let (mut q, mut r, strides) = match args.work {
            StageKind::Weigh(Metric::Multilinear) if WORK == WEIGH => {
                (context.write::<V>(q, group * cube), None, [cube; 2])
            }
            StageKind::Weigh(metric) if WORK == WEIGH => {
                let factor = if metric == Metric::Cells { Some(context.read_each::<V>(r, 1).cast_mut()) } else { None };
                (context.read_each::<V>(q, cube).cast_mut(), factor, [q.stride, r.stride])
            }
            _ => (context.write::<V>(q, group * cube), Some(context.write::<V>(r, group * cube)), [cube; 2]),
        };
        let (values, slopes) = (EvenOdd::<V, Q, N, false>::new(a), EvenOdd::<V, Q, N, true>::new(b));
        let (values_back, slopes_back) =
            (EvenOdd::<V, N, Q, false>::new(if WORK == WEIGH { b } else { a }), EvenOdd::<V, N, Q, true>::new(b));
        for _ in 0..group {
            for column in 0..plane {
                prefetch.advance(2 * turns(N, Q));
                // SAFETY: a column has N entries in the first cube and Q in the others. Weighing writes only the first.
                unsafe {
                    let (nodal, q) = (nodal.add(column), q.add(column));
                    let mut line = [V::zero(); Q];
                    match (WORK, r) {
                        (GRADIENT, Some(r)) => {
                            for k in 0..N {
                                line[k] = *nodal.add(k * plane);
                            }
                            product!(values, |k| line[k], |k, value| *q.add(k * plane) = value);
                            product!(slopes, |k| line[k], |k, value| *r.add(column + k * plane) = value);
                        }
                        (DIVERGENCE, Some(r)) => {
                            product!(values_back, |k| *q.add(k * plane), |k, value| line[k] = value);
                            product!(slopes_back, |k| *r.add(column + k * plane), |k, value| *nodal.add(k * plane) =
                                line[k] + value);
                        }
                        _ => {
                            product!(values, |k| *nodal.add(k * plane), |k, value| line[k] = value * *q.add(k * plane));
                            if let Some(factor) = r {
                                for value in &mut line {
                                    *value = *value * *factor;
                                }
                            }
                            product!(values_back, |k| line[k], |k, value| *nodal.add(k * plane) = value);
                        }
                    }
                }
            }
            (nodal, q) = (nodal.wrapping_add(N * plane), q.wrapping_add(strides[0]));
            r = r.map(|r| r.wrapping_add(strides[1]));
        }
        context.prefetch = prefetch;
    }
}
