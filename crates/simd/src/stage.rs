//! Several sweeps of a scalar element in one pass, with every stride a constant. They serve mass and diffusion with
//! as many points as nodes, or one more.
//!
//! Contract: the routines touch only the vectors that they ask the context for.

use crate::lanes::{self, Float, Lanes, Routine};
use crate::sweep::{Split, each_size, product};
use crate::{Context, Isa, LineMatrix, Metric, Place};

/// What a stage does, with its matrices A and B and its places p, q and r. N counts the nodes and Q the points.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    /// q = A along x and y of this many planes of p, with r as a plane of scratch.
    Planes(u8),
    /// q = A and r = B along z of the Q × Q × N cube p: the values and their derivative.
    Gradient,
    /// p = A along z of q, plus B along z of r: the transpose of the last.
    Divergence,
    /// p = B (q ∘ A p) along z. Here q is stored D; or the weights, which the one vector at r scales; or, for a
    /// multilinear metric, the [`Measures`](crate::Measures) in scratch.
    Weigh(Metric),
}

/// One such pass.
pub struct Stage<T: Float> {
    routine: Entry<T>,
    work: Work,
    matrices: [LineMatrix<T>; 2],
    places: [Place; 3],
}

type Entry<T> = lanes::Entry<Stage<T>, T>;
/// By nodes from 2, and by extra points: planes to the points, planes back, gradient, divergence and weighing.
pub(crate) type Table<T> = [[[Entry<T>; 5]; 2]; 8];

pub(crate) fn table<V: Lanes>() -> Table<V::Scalar> {
    fn all<V: Lanes, const N: usize, const Q: usize>() -> [Entry<V::Scalar>; 5] {
        [
            V::enter::<Planes<Q, N>>,
            V::enter::<Planes<N, Q>>,
            V::enter::<Columns<N, Q, GRADIENT>>,
            V::enter::<Columns<N, Q, DIVERGENCE>>,
            V::enter::<Columns<N, Q, WEIGH>>,
        ]
    }
    each_size!(N => [all::<V, N, N>(), all::<V, N, { N + 1 }>()]; 2 3 4 5 6 7 8 9)
}

impl<T: Float> Stage<T> {
    /// Prepares the pass, if there is a kernel for the size of its first matrix.
    pub fn new(isa: &Isa<T>, work: Work, matrices: [LineMatrix<T>; 2], places: [Place; 3]) -> Option<Self> {
        let (rows, columns) = (matrices[0].rows, matrices[0].columns);
        let (kind, nodes, points) = match work {
            Work::Planes(_) if rows < columns => (1, rows, columns),
            Work::Planes(_) => (0, columns, rows),
            Work::Gradient => (2, columns, rows),
            Work::Divergence => (3, rows, columns),
            Work::Weigh(_) => (4, columns, rows),
        };
        let routine = isa.fixed.as_ref()?.stages.get(nodes.checked_sub(2)?)?.get(points.checked_sub(nodes)?)?[kind];
        Some(Self { routine, work, matrices, places })
    }

    /// Returns how often a run prefetches.
    pub fn turns(&self) -> usize {
        let (rows, columns) = (self.matrices[0].rows, self.matrices[0].columns);
        let lines = match self.work {
            Work::Planes(planes) => usize::from(planes) * (rows + columns),
            _ => 2 * rows.max(columns).pow(2),
        };
        lines * turns(rows, columns)
    }

    /// Runs the pass.
    #[inline]
    pub fn run(&self, context: &mut Context<'_, T>) {
        // SAFETY: the routine is from an `Isa`.
        unsafe { (self.routine)(self, context) }
    }
}

/// Returns how often a line prefetches: half as often as in a plain sweep, since mass has little to fetch.
const fn turns(rows: usize, columns: usize) -> usize {
    (rows + columns + 4) / 8
}

struct Planes<const R: usize, const C: usize>;

impl<const R: usize, const C: usize> Routine for Planes<R, C> {
    type Job<T: Float> = Stage<T>;

    #[inline(always)]
    unsafe fn run<V: Lanes>(job: &Stage<V::Scalar>, context: &mut Context<'_, V::Scalar>) {
        let (Work::Planes(planes), [p, q, r]) = (job.work, job.places) else { return };
        let (planes, matrix) = (usize::from(planes) * context.group(), Split::<V, R, C, false>::new(&job.matrices[0]));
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

struct Columns<const N: usize, const Q: usize, const WORK: u8>;

impl<const N: usize, const Q: usize, const WORK: u8> Routine for Columns<N, Q, WORK> {
    type Job<T: Float> = Stage<T>;

    #[inline(always)]
    unsafe fn run<V: Lanes>(job: &Stage<V::Scalar>, context: &mut Context<'_, V::Scalar>) {
        let ([a, b], [p, q, r], plane) = (&job.matrices, job.places, Q * Q);
        let (group, cube) = (context.group(), Q * plane);
        let (mut nodal, mut prefetch) = (context.write::<V>(p, group * N * plane), context.prefetch);
        let (mut q, mut r, strides) = match job.work {
            Work::Weigh(Metric::Multilinear) if WORK == WEIGH => (context.write::<V>(q, group * cube), None, [cube; 2]),
            Work::Weigh(metric) if WORK == WEIGH => {
                let factor = if metric == Metric::Cells { Some(context.read_each::<V>(r, 1).cast_mut()) } else { None };
                (context.read_each::<V>(q, cube).cast_mut(), factor, [q.stride, r.stride])
            }
            _ => (context.write::<V>(q, group * cube), Some(context.write::<V>(r, group * cube)), [cube; 2]),
        };
        let (values, slopes) = (Split::<V, Q, N, false>::new(a), Split::<V, Q, N, true>::new(b));
        let (values_back, slopes_back) =
            (Split::<V, N, Q, false>::new(if WORK == WEIGH { b } else { a }), Split::<V, N, Q, true>::new(b));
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
