//! The geometry of multilinear cells, from the vector of each monomial x, y, xy, z, xz, yz, xyz of their maps.
//!
//! Contract: the routine touches only the vectors that it asks the context for.

use crate::lanes::{Entry, Float, Lanes, Routine};
use crate::{Context, Isa, Place};

/// A vector in space, in each lane.
#[derive(Clone, Copy)]
pub(crate) struct Triple<V>(pub [V; 3]);

impl<V: Lanes> Triple<V> {
    /// Returns self·factor + other.
    #[inline(always)]
    pub fn mul_add(self, factor: V, Self(c): Self) -> Self {
        let Self(a) = self;
        Self([a[0].mul_add(factor, c[0]), a[1].mul_add(factor, c[1]), a[2].mul_add(factor, c[2])])
    }

    #[inline(always)]
    pub fn times(self, factor: V) -> Self {
        Self([self.0[0] * factor, self.0[1] * factor, self.0[2] * factor])
    }

    #[inline(always)]
    pub fn dot<const D: usize>(self, Self(b): Self) -> V {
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

/// Returns how many numbers the monomials of a map have.
pub(crate) const fn numbers(dimension: usize) -> usize {
    ((1 << dimension) - 1) * dimension
}

/// A map in `D` dimensions on a plane of constant z: its derivatives along x and y at the origin, and along both.
#[derive(Clone, Copy)]
pub(crate) struct Plane<V, const D: usize> {
    map: *const V,
    along_x: Triple<V>,
    along_y: Triple<V>,
    twist: Triple<V>,
}

/// The Jacobian on a line along x: its first column, and the others at the start with their slopes.
#[derive(Clone, Copy)]
pub(crate) struct Line<V, const D: usize> {
    along_x: Triple<V>,
    along_y: [Triple<V>; 2],
    along_z: [Triple<V>; 2],
}

impl<V: Lanes, const D: usize> Plane<V, D> {
    /// # Safety
    /// `map` has the [`numbers`] of a map for as long as the plane is used.
    #[inline(always)]
    pub unsafe fn new(map: *const V, z: V) -> Self {
        let zero = Triple([V::zero(); 3]);
        let plane = Self { map, along_x: zero, along_y: zero, twist: zero };
        Self { map, along_x: plane.sloped(1, 4, z), along_y: plane.sloped(2, 4, z), twist: plane.sloped(3, 4, z) }
    }

    /// Returns the vector of the monomial that has x, y and z as the bits of its number do.
    #[inline(always)]
    fn monomial(&self, number: usize) -> Triple<V> {
        let mut vector = [V::zero(); 3];
        for axis in 0..if number < 1 << D { D } else { 0 } {
            // SAFETY: this is one of the map's numbers.
            vector[axis] = unsafe { *self.map.add((number - 1) * D + axis) };
        }
        Triple(vector)
    }

    /// Returns the factor of a monomial once the variable of this `bit` has a `value`.
    #[inline(always)]
    fn sloped(&self, number: usize, bit: usize, value: V) -> Triple<V> {
        if D == 3 { self.monomial(number + bit).mul_add(value, self.monomial(number)) } else { self.monomial(number) }
    }

    #[inline(always)]
    pub fn line(&self, y: V) -> Line<V, D> {
        Line {
            along_x: self.twist.mul_add(y, self.along_x),
            along_y: [self.along_y, self.twist],
            along_z: [self.sloped(4, 2, y), self.sloped(5, 2, y)],
        }
    }
}

impl<V: Lanes, const D: usize> Line<V, D> {
    /// Returns the rows of the adjugate of the Jacobian, and its determinant.
    #[inline(always)]
    pub fn adjugate(&self, x: V) -> ([Triple<V>; 3], V) {
        let (Self { along_x: jx, along_y, along_z }, zero) = (*self, V::zero());
        let (jy, jz) = (along_y[1].mul_add(x, along_y[0]), along_z[1].mul_add(x, along_z[0]));
        let rows = if D == 3 {
            [jy.cross(jz), jz.cross(jx), jx.cross(jy)]
        } else {
            [Triple([jy.0[1], zero - jy.0[0], zero]), Triple([zero - jx.0[1], jx.0[0], zero]), jz]
        };
        (rows, rows[0].dot::<D>(jx))
    }
}

impl<V: Lanes> Line<V, 3> {
    /// Returns the determinant's factors of 1, x and x².
    #[inline(always)]
    fn determinant(&self) -> Triple<V> {
        let (normal, turn) = (self.along_x.cross(self.along_y[0]), self.along_x.cross(self.along_y[1]));
        let [start, slope] = self.along_z;
        Triple([normal.dot::<3>(start), normal.dot::<3>(slope) + turn.dot::<3>(start), turn.dot::<3>(slope)])
    }
}

/// The D of mass in three dimensions: at each point, the weight times the coefficient times the determinant.
pub struct Measures<T: Float> {
    routine: Entry<Self, T>,
    rule: Vec<[T; 2]>,
    places: [Place; 2],
}

impl<T: Float> Measures<T> {
    /// Takes the position and the weight of each point on a line, the place of the monomials, which the coefficient
    /// follows, and that of the result.
    pub fn new(isa: &Isa<T>, rule: Vec<[T; 2]>, places: [Place; 2]) -> Self {
        Self { routine: isa.measures, rule, places }
    }

    /// Computes them for each batch of the group.
    #[inline]
    pub fn run(&self, context: &mut Context<'_, T>) {
        // SAFETY: the routine is from an `Isa`.
        unsafe { (self.routine)(self, context) }
    }
}

pub(crate) struct Measure;

impl Routine for Measure {
    type Job<T: Float> = Measures<T>;

    #[inline(always)]
    unsafe fn run<V: Lanes>(job: &Measures<V::Scalar>, context: &mut Context<'_, V::Scalar>) {
        let (rule, [from, to], group) = (&job.rule[..], job.places, context.group());
        let maps = context.read_each::<V>(from, numbers(3) + 1);
        let mut result = context.write::<V>(to, rule.len().saturating_pow(3).saturating_mul(group));
        // SAFETY: each batch has its map and coefficient, and a result for each point.
        unsafe {
            for batch in 0..group {
                let map = maps.add(batch * from.stride);
                for &[z, z_weight] in rule {
                    let plane = Plane::<V, 3>::new(map, V::splat(z));
                    for &[y, y_weight] in rule {
                        let factor = *map.add(numbers(3)) * V::splat(y_weight * z_weight);
                        let Triple([a, b, c]) = plane.line(V::splat(y)).determinant().times(factor);
                        for &[x, weight] in rule {
                            *result = c.mul_add(V::splat(x), b).mul_add(V::splat(x), a) * V::splat(weight);
                            result = result.add(1);
                        }
                    }
                }
            }
        }
    }
}
