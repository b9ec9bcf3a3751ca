//! The middle of the diffusion operator in one pass: on each plane of points, the x and y derivatives, D, and their
//! transposes. Only one plane of one derivative is ever in memory, and the other stays in registers.
//!
//! Contract: the routines touch only the vectors that they ask the context for.

use crate::lanes::{self, Float, Lanes, Routine};
use crate::sweep::{Split, each_size, product, turns};
use crate::{Context, Isa, LineMatrix, Place};

/// How D is had. In each case the number for mass, if there is one, comes last.
#[derive(Clone, Copy, Debug)]
pub enum Metric {
    /// A block of points for each entry of the upper triangle.
    Points,
    /// One number for each such entry, to be multiplied by the weight.
    Cells,
    /// The vector of each monomial x, y, xy, z, xz, yz, xyz of the cell's map, and then the coefficient.
    Multilinear,
}

const POINTS: u8 = Metric::Points as u8;
const CELLS: u8 = Metric::Cells as u8;
const MULTILINEAR: u8 = Metric::Multilinear as u8;

/// Replaces the values u at the points by Gxᵀfx + Gyᵀfy + m·u, and their z derivative by fz, where f = D ∇u.
pub struct Laplace<T: Float> {
    routine: Entry<T>,
    dimension: usize,
    derivative: [LineMatrix<T>; 2],
    /// The position and the weight of each point on a line.
    rule: Vec<[T; 2]>,
    mass: bool,
    /// The values, their z derivative, a plane of scratch, and the metric.
    places: [Place; 4],
    /// How far apart the metric's entries are.
    spacing: usize,
}

type Entry<T> = lanes::Entry<Laplace<T>, T>;
/// By number of points from 2, dimension from 2, and metric.
pub(crate) type Table<T> = [[[Entry<T>; 3]; 2]; 9];

pub(crate) fn table<V: Lanes>() -> Table<V::Scalar> {
    each_size!(Q => each_size!(D => [
        V::enter::<Planes<Q, D, POINTS>>, V::enter::<Planes<Q, D, CELLS>>, V::enter::<Planes<Q, D, MULTILINEAR>>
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
        places: [Place; 4],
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
    pub fn run(&self, context: &mut Context<'_, T>) {
        // SAFETY: the routine is from an `Isa`, and of the rule's size.
        unsafe { (self.routine)(self, context) }
    }
}

/// A vector in space, in each lane.
#[derive(Clone, Copy)]
struct Triple<V>([V; 3]);

impl<V: Lanes> Triple<V> {
    /// Returns self·factor + other.
    #[inline(always)]
    fn mul_add(self, factor: V, Self(c): Self) -> Self {
        let Self(a) = self;
        Self([a[0].mul_add(factor, c[0]), a[1].mul_add(factor, c[1]), a[2].mul_add(factor, c[2])])
    }

    #[inline(always)]
    fn times(self, factor: V) -> Self {
        Self([self.0[0] * factor, self.0[1] * factor, self.0[2] * factor])
    }

    #[inline(always)]
    fn dot<const D: usize>(self, Self(b): Self) -> V {
        let planar = self.0[1].mul_add(b[1], self.0[0] * b[0]);
        if D == 3 { self.0[2].mul_add(b[2], planar) } else { planar }
    }

    #[inline(always)]
    fn cross(self, Self(b): Self) -> Self {
        let Self(a) = self;
        Self([
            a[2].neg_mul_add(b[1], a[1] * b[2]),
            a[0].neg_mul_add(b[2], a[2] * b[0]),
            a[1].neg_mul_add(b[0], a[0] * b[1]),
        ])
    }
}

struct Planes<const Q: usize, const D: usize, const METRIC: u8>;

impl<const Q: usize, const D: usize, const METRIC: u8> Routine for Planes<Q, D, METRIC> {
    type Job<T: Float> = Laplace<T>;

    #[inline(always)]
    unsafe fn run<V: Lanes>(job: &Laplace<V::Scalar>, context: &mut Context<'_, V::Scalar>) {
        let (planes, points) = (if D == 3 { Q } else { 1 }, Q.pow(D as u32));
        let entries = if METRIC == MULTILINEAR { ((1 << D) - 1) * D + 1 } else { D * (D + 1) / 2 };
        let (spacing, each) = if METRIC == POINTS { (job.spacing, points) } else { (1, 1) };
        let group = context.group();
        let (u, gy) = (context.write::<V>(job.places[0], group * points), context.write::<V>(job.places[2], Q * Q));
        let gz = if D == 3 { context.write::<V>(job.places[1], group * points) } else { u };
        let last = spacing.saturating_mul(entries + usize::from(job.mass) - 1);
        let data = context.read_each::<V>(job.places[3], last.saturating_add(each));
        let forward = Split::<V, Q, Q, true>::new(&job.derivative[0]);
        let backward = Split::<V, Q, Q, true>::new(&job.derivative[1]);
        let (rule, zero, mut prefetch) = (&job.rule[..Q], V::zero(), context.prefetch);

        // SAFETY: a point is below `points`, a point of a plane below Q², and an entry below `entries`, or equal to
        // it only if there is a mass term.
        unsafe {
            for batch in 0..group {
                let (u, gz, data) =
                    (u.add(batch * points), gz.add(batch * points), data.add(batch * job.places[3].stride));
                macro_rules! monomial {
                    ($bits:literal) => {{
                        let at = data.wrapping_add(($bits - 1) * D);
                        let known = METRIC == MULTILINEAR && $bits < 1 << D;
                        Triple(if known {
                            [*at, *at.add(1), if D == 3 { *at.add(2) } else { zero }]
                        } else {
                            [zero; 3]
                        })
                    }};
                }
                for k in 0..planes {
                    let (plane, z) = (u.add(k * Q * Q), V::splat(rule[k][0]));
                    for i in 0..Q {
                        prefetch.advance(turns(Q, Q));
                        forward.line::<false>(plane.add(i), gy.add(i), Q);
                    }
                    let [mut along_x, mut along_y, mut twist] = [monomial!(1), monomial!(2), monomial!(3)];
                    if D == 3 {
                        along_x = monomial!(5).mul_add(z, along_x);
                        along_y = monomial!(6).mul_add(z, along_y);
                        twist = monomial!(7).mul_add(z, twist);
                    }
                    for j in 0..Q {
                        let (first, y) = ((k * Q + j) * Q, V::splat(rule[j][0]));
                        let line_weight = V::splat(if D == 3 { rule[j][1] * rule[k][1] } else { rule[j][1] });
                        let jx = twist.mul_add(y, along_x);
                        let (along_z, turn) =
                            (monomial!(6).mul_add(y, monomial!(4)), monomial!(7).mul_add(y, monomial!(5)));
                        let (mut gx, mut reaction) = ([zero; Q], [zero; Q]);
                        prefetch.advance(turns(Q, Q) + Q);
                        product!(forward, |i| *u.add(first + i), |i, value| gx[i] = value);
                        for i in 0..Q {
                            let (point, weight) = (first + i, line_weight * V::splat(rule[i][1]));
                            let g = Triple([gx[i], *gy.add(j * Q + i), *gz.add(point)]);
                            let flux = if METRIC == MULTILINEAR {
                                // The rows n of the adjugate of J give D = w c n nᵀ / |J|.
                                let x = V::splat(rule[i][0]);
                                let (jy, jz) = (twist.mul_add(x, along_y), turn.mul_add(x, along_z));
                                let n = if D == 3 {
                                    [jy.cross(jz), jz.cross(jx), jx.cross(jy)]
                                } else {
                                    [
                                        Triple([jy.0[1], zero - jy.0[0], zero]),
                                        Triple([zero - jx.0[1], jx.0[0], zero]),
                                        jz,
                                    ]
                                };
                                let measure = n[0].dot::<D>(jx);
                                reaction[i] = measure;
                                let planar = n[1].mul_add(g.0[1], n[0].times(g.0[0]));
                                let sum = if D == 3 { n[2].mul_add(g.0[2], planar) } else { planar };
                                let scale = weight * *data.add(entries - 1) / measure;
                                Triple([n[0].dot::<D>(sum), n[1].dot::<D>(sum), n[2].dot::<D>(sum)]).times(scale)
                            } else {
                                let at = data.add(if METRIC == POINTS { point } else { 0 });
                                let mut d = [zero; 6];
                                for entry in 0..entries {
                                    d[entry] = *at.add(entry * spacing);
                                }
                                let rows = [
                                    Triple([d[0], d[1], d[2]]),
                                    Triple([d[1], d[D], d[4]]),
                                    Triple([d[2], d[4], d[5]]),
                                ];
                                let flux = Triple([rows[0].dot::<D>(g), rows[1].dot::<D>(g), rows[2].dot::<D>(g)]);
                                if METRIC == POINTS { flux } else { flux.times(weight) }
                            };
                            (gx[i], *gy.add(j * Q + i)) = (flux.0[0], flux.0[1]);
                            if D == 3 {
                                *gz.add(point) = flux.0[2];
                            }
                        }
                        if job.mass {
                            for i in 0..Q {
                                let weight = line_weight * V::splat(rule[i][1]);
                                reaction[i] = *u.add(first + i)
                                    * match METRIC {
                                        POINTS => *data.add(entries * spacing + first + i),
                                        CELLS => *data.add(entries) * weight,
                                        _ => *data.add(entries) * weight * reaction[i],
                                    };
                            }
                        }
                        product!(backward, |i| gx[i], |i, value| *u.add(first + i) = value);
                        if job.mass {
                            for i in 0..Q {
                                *u.add(first + i) = *u.add(first + i) + reaction[i];
                            }
                        }
                    }
                    for i in 0..Q {
                        prefetch.advance(turns(Q, Q));
                        backward.line::<true>(gy.add(i), plane.add(i), Q);
                    }
                }
            }
        }
        context.prefetch = prefetch;
    }
}
