//! The middle of the diffusion operator in one pass: on each plane of points, the x and y derivatives, D, and their
//! transposes. Only one plane of one derivative is ever in memory, and the other stays in registers.
//!
//! Contract: the routines touch only the vectors that they ask the context for.

use crate::lanes::{self, Float, Lanes, Routine};
use crate::multilinear::{self, PlaneJacobian, Vec3};
use crate::prefetch::Prefetch;
use crate::sweep::{EvenOdd, each_size, product, turns};
use crate::{BatchContext, Isa, LineMatrix, Location};

/// How the pointwise factor D is stored. In each case the number for mass, if there is one, comes last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metric {
    /// A block of points for each entry of the upper triangle.
    Points,
    /// One number for each such entry, to be multiplied by the weight.
    Cells,
    /// The vectors of the monomials of the cell's map, and then the coefficient.
    Multilinear,
}

const POINTS: u8 = Metric::Points as u8;
const CELLS: u8 = Metric::Cells as u8;
const MULTILINEAR: u8 = Metric::Multilinear as u8;

/// The fused middle of scalar diffusion and mass on a batch. It replaces the values u at the points by Gxᵀfx + Gyᵀfy +
/// m·u, and their z derivative by fz, where f = D ∇u and G is the 1D derivative matrix.
pub struct Laplace<T: Float> {
    routine: LaplaceFn<T>,
    dimension: usize,
    derivative: [LineMatrix<T>; 2],
    /// The position and the weight of each point on a line.
    rule: Vec<[T; 2]>,
    mass: bool,
    /// The values, their z derivative, a plane of scratch, and the metric.
    places: [Location; 4],
    /// How far apart the metric's entries are.
    spacing: usize,
}

type LaplaceFn<T> = lanes::RoutineFn<Laplace<T>, T>;
/// The routines of [`Laplace`], by number of points from 2, dimension from 2, and metric.
pub(crate) type LaplaceTable<T> = [[[LaplaceFn<T>; 3]; 2]; 9];

pub(crate) fn table<V: Lanes>() -> LaplaceTable<V::Scalar> {
    each_size!(Q => each_size!(D => [
        V::enter::<LaplaceRoutine<Q, D, POINTS>>, V::enter::<LaplaceRoutine<Q, D, CELLS>>, V::enter::<LaplaceRoutine<Q, D, MULTILINEAR>>
    ]; 2 3); 2 3 4 5 6 7 8 9 10)
}

impl<T: Float> Laplace<T> {
    /// Prepares the pass, if there is a kernel of its size. `derivative` is the matrix on the points of `rule` and
    /// its transpose; `places` are those of the values, their z derivative, a plane of scratch, and the metric,
    /// whose entries are `spacing` apart.
    pub fn new(
        isa: &Isa<T>,
        dimension: usize,
        rule: Vec<[T; 2]>,
        derivative: [LineMatrix<T>; 2],
        (metric, spacing, mass): (Metric, usize, bool),
        places: [Location; 4],
    ) -> Option<Self> {
        let by_size = isa.fixed.as_ref()?.laplace.get(rule.len().checked_sub(2)?)?;
        let routine = by_size.get(dimension.checked_sub(2)?)?[metric as usize];
        Some(Self { routine, dimension, derivative, rule, mass, places, spacing })
    }

    /// Returns how often a run prefetches.
    pub fn turns(&self) -> usize {
        let q = self.rule.len();
        q.pow(self.dimension as u32 - 1) * (3 * turns(q, q) + q)
    }

    /// Runs the pass.
    #[inline]
    pub fn run(&self, context: &mut BatchContext<'_, T>) {
        // SAFETY: the routine is from an `Isa`, and of the rule's size.
        unsafe { (self.routine)(self, context) }
    }
}

/// The routine that runs a [`Laplace`] with `Q` points along each of `D` axes.
struct LaplaceRoutine<const Q: usize, const D: usize, const METRIC: u8>;

impl<const Q: usize, const D: usize, const METRIC: u8> Routine for LaplaceRoutine<Q, D, METRIC> {
    type Args<T: Float> = Laplace<T>;

    #[inline(always)]
    unsafe fn run<V: Lanes>(args: &Laplace<V::Scalar>, context: &mut BatchContext<'_, V::Scalar>) {
        let (points, group) = (Q.pow(D as u32), context.group());
        let (spacing, each) = if METRIC == POINTS { (args.spacing, points) } else { (1, 1) };
        let (u, gy) = (context.write::<V>(args.places[0], group * points), context.write::<V>(args.places[2], Q * Q));
        let gz = if D == 3 { context.write::<V>(args.places[1], group * points) } else { u };
        let last = spacing.saturating_mul(LaplaceBatch::<V, Q, D, METRIC>::ENTRIES + usize::from(args.mass) - 1);
        let data = context.read_each::<V>(args.places[3], last.saturating_add(each));
        let derivative = [&EvenOdd::new(&args.derivative[0]), &EvenOdd::new(&args.derivative[1])];
        let (rule, mass, mut prefetch) = (&args.rule[..Q], args.mass, context.prefetch);
        for batch in 0..group {
            // SAFETY: these are one batch's part of what the context gave, and its planes.
            unsafe {
                let (u, gz, data) =
                    (u.add(batch * points), gz.add(batch * points), data.add(batch * args.places[3].stride));
                let batch = LaplaceBatch::<V, Q, D, METRIC> { derivative, rule, mass, u, gy, gz, data, spacing };
                for k in 0..points / (Q * Q) {
                    batch.plane(k, &mut prefetch);
                }
            }
        }
        context.prefetch = prefetch;
    }
}

/// Pointers to one batch's data: `u` and `gz` have all its points, `gy` a plane of them, and `data` the entries of its
/// metric. The methods are safe to call for a plane, line or point that the batch has.
struct LaplaceBatch<'a, V: Lanes, const Q: usize, const D: usize, const METRIC: u8> {
    derivative: [&'a EvenOdd<V, Q, Q, true>; 2],
    rule: &'a [[V::Scalar; 2]],
    mass: bool,
    u: *mut V,
    gy: *mut V,
    gz: *mut V,
    data: *const V,
    spacing: usize,
}

impl<V: Lanes, const Q: usize, const D: usize, const METRIC: u8> LaplaceBatch<'_, V, Q, D, METRIC> {
    /// The entries of the metric, but for that of mass.
    const ENTRIES: usize = if METRIC == MULTILINEAR { multilinear::numbers(D) + 1 } else { D * (D + 1) / 2 };

    #[inline(always)]
    unsafe fn plane(&self, k: usize, prefetch: &mut Prefetch) {
        // SAFETY: the lines are those of plane k, and a multilinear metric starts with a map.
        unsafe {
            let ([forward, backward], plane) = (self.derivative, self.u.add(k * Q * Q));
            for i in 0..Q {
                prefetch.advance(turns(Q, Q));
                forward.line::<false>(plane.add(i), self.gy.add(i), Q);
            }
            let map = if METRIC == MULTILINEAR {
                Some(PlaneJacobian::new(self.data, V::splat(self.rule[k][0])))
            } else {
                None
            };
            for j in 0..Q {
                prefetch.advance(turns(Q, Q) + Q);
                self.line([j, k], map);
            }
            for i in 0..Q {
                prefetch.advance(turns(Q, Q));
                backward.line::<true>(self.gy.add(i), plane.add(i), Q);
            }
        }
    }

    /// Replaces the values of a line along x by Gxᵀfx + m·u, and their other derivatives by fy and fz.
    #[inline(always)]
    unsafe fn line(&self, [j, k]: [usize; 2], map: Option<PlaneJacobian<V, D>>) {
        let (&Self { derivative: [forward, backward], rule, u, gy, gz, .. }, first) = (self, (k * Q + j) * Q);
        let line_weight = V::splat(if D == 3 { rule[j][1] * rule[k][1] } else { rule[j][1] });
        #[allow(clippy::manual_map, reason = "all of it must be inlined, which `map` does not promise")]
        let jacobian = if let Some(map) = map { Some(map.line(V::splat(rule[j][0]))) } else { None };
        let (mut gx, mut mass_weights, mut reaction) = ([V::zero(); Q], [V::zero(); Q], [V::zero(); Q]);
        // SAFETY: the points are those of the line, and the entry of mass is read only if there is one.
        unsafe {
            product!(forward, |i| *u.add(first + i), |i, value| gx[i] = value);
            for i in 0..Q {
                let (point, weight) = (first + i, line_weight * V::splat(rule[i][1]));
                let gradient = Vec3([gx[i], *gy.add(j * Q + i), *gz.add(point)]);
                let flux = if let Some(jacobian) = &jacobian {
                    let rows;
                    (rows, mass_weights[i]) = jacobian.adjugate(V::splat(rule[i][0]));
                    Self::mapped(rows, gradient).times(weight * self.entry(Self::ENTRIES - 1, point) / mass_weights[i])
                } else {
                    let flux = self.stored(point, gradient);
                    if METRIC == POINTS { flux } else { flux.times(weight) }
                };
                (gx[i], *gy.add(j * Q + i)) = (flux.0[0], flux.0[1]);
                if D == 3 {
                    *gz.add(point) = flux.0[2];
                }
            }
            if self.mass {
                for i in 0..Q {
                    let (m, weight) = (self.entry(Self::ENTRIES, first + i), line_weight * V::splat(rule[i][1]));
                    reaction[i] = *u.add(first + i)
                        * match METRIC {
                            POINTS => m,
                            CELLS => m * weight,
                            _ => m * weight * mass_weights[i],
                        };
                }
            }
            product!(backward, |i| gx[i], |i, value| *u.add(first + i) = value);
            if self.mass {
                for i in 0..Q {
                    *u.add(first + i) = *u.add(first + i) + reaction[i];
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn entry(&self, entry: usize, point: usize) -> V {
        // SAFETY: passed on from the caller.
        unsafe { *self.data.add(if METRIC == POINTS { point } else { 0 }).add(entry * self.spacing) }
    }

    /// Returns D times `g`, from the upper triangle of D.
    #[inline(always)]
    unsafe fn stored(&self, point: usize, g: Vec3<V>) -> Vec3<V> {
        let mut d = [V::zero(); 6];
        for entry in 0..D * (D + 1) / 2 {
            // SAFETY: passed on from the caller.
            d[entry] = unsafe { self.entry(entry, point) };
        }
        Self::rows_times([Vec3([d[0], d[1], d[2]]), Vec3([d[1], d[D], d[4]]), Vec3([d[2], d[4], d[5]])], g)
    }

    /// Returns N Nᵀ `g`. With the adjugate of J as N, D is w c N Nᵀ / |J|.
    #[inline(always)]
    fn mapped(n: [Vec3<V>; 3], Vec3(g): Vec3<V>) -> Vec3<V> {
        let planar = n[1].mul_add(g[1], n[0].times(g[0]));
        Self::rows_times(n, if D == 3 { n[2].mul_add(g[2], planar) } else { planar })
    }

    #[inline(always)]
    fn rows_times(rows: [Vec3<V>; 3], g: Vec3<V>) -> Vec3<V> {
        Vec3([rows[0].dot::<D>(g), rows[1].dot::<D>(g), rows[2].dot::<D>(g)])
    }
}
