//! The geometry of multilinear cells, from the vector of each monomial x, y, xy, z, xz, yz, xyz of their maps.
//!
//! Contract: the routine touches only the vectors that it asks the context for.

use crate::lanes::{Float, Lanes, Routine, RoutineFn};
use crate::{BatchContext, Isa, Location};

/// Three SIMD vectors: a point or a direction in space for each cell of a batch.
#[derive(Clone, Copy)]
pub(crate) struct Vec3<V>(pub [V; 3]);

impl<V: Lanes> Vec3<V> {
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

/// The Jacobian of a multilinear cell on a plane of constant z: ∂/∂x and ∂/∂y at x = y = 0, and ∂²/∂x∂y.
#[derive(Clone, Copy)]
pub(crate) struct PlaneJacobian<V, const D: usize> {
    map: *const V,
    along_x: Vec3<V>,
    along_y: Vec3<V>,
    twist: Vec3<V>,
}

/// The Jacobian of a multilinear cell on a line along x: its first column, and the others at x = 0 with their slopes.
#[derive(Clone, Copy)]
pub(crate) struct LineJacobian<V, const D: usize> {
    along_x: Vec3<V>,
    along_y: [Vec3<V>; 2],
    along_z: [Vec3<V>; 2],
}

impl<V: Lanes, const D: usize> PlaneJacobian<V, D> {
    /// # Safety
    /// `map` has the [`numbers`] of a map for as long as the plane is used.
    #[inline(always)]
    pub unsafe fn new(map: *const V, z: V) -> Self {
        let zero = Vec3([V::zero(); 3]);
        let plane = Self { map, along_x: zero, along_y: zero, twist: zero };
        Self { map, along_x: plane.sloped(1, 4, z), along_y: plane.sloped(2, 4, z), twist: plane.sloped(3, 4, z) }
    }

    /// Returns the vector of the monomial that has x, y and z as the bits of its number do.
    #[inline(always)]
    fn monomial(&self, number: usize) -> Vec3<V> {
        let mut vector = [V::zero(); 3];
        for axis in 0..if number < 1 << D { D } else { 0 } {
            // SAFETY: this is one of the map's numbers.
            vector[axis] = unsafe { *self.map.add((number - 1) * D + axis) };
        }
        Vec3(vector)
    }

    /// Returns the factor of a monomial once the variable of this `bit` has a `value`.
    #[inline(always)]
    fn sloped(&self, number: usize, bit: usize, value: V) -> Vec3<V> {
        if D == 3 { self.monomial(number + bit).mul_add(value, self.monomial(number)) } else { self.monomial(number) }
    }

    #[inline(always)]
    pub fn line(&self, y: V) -> LineJacobian<V, D> {
        LineJacobian {
            along_x: self.twist.mul_add(y, self.along_x),
            along_y: [self.along_y, self.twist],
            along_z: [self.sloped(4, 2, y), self.sloped(5, 2, y)],
        }
    }
}

impl<V: Lanes, const D: usize> LineJacobian<V, D> {
    /// Returns the rows of the adjugate of the Jacobian, and its determinant.
    #[inline(always)]
    pub fn adjugate(&self, x: V) -> ([Vec3<V>; 3], V) {
        let (Self { along_x: jx, along_y, along_z }, zero) = (*self, V::zero());
        let (jy, jz) = (along_y[1].mul_add(x, along_y[0]), along_z[1].mul_add(x, along_z[0]));
        let rows = if D == 3 {
            [jy.cross(jz), jz.cross(jx), jx.cross(jy)]
        } else {
            [Vec3([jy.0[1], zero - jy.0[0], zero]), Vec3([zero - jx.0[1], jx.0[0], zero]), jz]
        };
        (rows, rows[0].dot::<D>(jx))
    }
}

impl<V: Lanes> LineJacobian<V, 3> {
    /// Returns the determinant's factors of 1, x and x².
    #[inline(always)]
    fn determinant(&self) -> Vec3<V> {
        let (normal, turn) = (self.along_x.cross(self.along_y[0]), self.along_x.cross(self.along_y[1]));
        let [start, slope] = self.along_z;
        Vec3([normal.dot::<3>(start), normal.dot::<3>(slope) + turn.dot::<3>(start), turn.dot::<3>(slope)])
    }
}

/// Computes the factor D of a mass term on trilinear cells: at each point, weight × coefficient × det J.
pub struct MassWeights<T: Float> {
    routine: RoutineFn<Self, T>,
    rule: Vec<[T; 2]>,
    places: [Location; 2],
}

impl<T: Float> MassWeights<T> {
    /// Takes the position and the weight of each point on a line, the place of the monomials, which the coefficient
    /// follows, and that of the result.
    pub fn new(isa: &Isa<T>, rule: Vec<[T; 2]>, places: [Location; 2]) -> Self {
        Self { routine: isa.mass_weights, rule, places }
    }

    /// Computes D for each batch of the group.
    #[inline]
    pub fn run(&self, context: &mut BatchContext<'_, T>) {
        // SAFETY: the routine is from an `Isa`.
        unsafe { (self.routine)(self, context) }
    }
}

/// The routine that runs [`MassWeights`].
pub(crate) struct MassWeightsRoutine;

impl Routine for MassWeightsRoutine {
    type Args<T: Float> = MassWeights<T>;

    #[inline(always)]
    unsafe fn run<V: Lanes>(args: &MassWeights<V::Scalar>, context: &mut BatchContext<'_, V::Scalar>) {
        let (rule, [from, to], group) = (&args.rule[..], args.places, context.group());
        let maps = context.read_each::<V>(from, numbers(3) + 1);
        let mut result = context.write::<V>(to, rule.len().saturating_pow(3).saturating_mul(group));
        // SAFETY: each batch has its map and coefficient, and a result for each point.
        unsafe {
            for batch in 0..group {
                let map = maps.add(batch * from.stride);
                for &[z, z_weight] in rule {
                    let plane = PlaneJacobian::<V, 3>::new(map, V::splat(z));
                    for &[y, y_weight] in rule {
                        let factor = *map.add(numbers(3)) * V::splat(y_weight * z_weight);
                        let Vec3([a, b, c]) = plane.line(V::splat(y)).determinant().times(factor);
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
