//! The bases on simplices, prisms and pyramids, from the textbooks' definitions of their spaces.
//!
//! A space is spanned by monomials. Its basis is the one that is dual to the unknowns, each of which is the value at a
//! point, in some direction for a vector field. A wrong space, or unknowns that do not fit it, would show as wrong numbers.

use super::basis::{CellBasis, PointIndex};
use super::physical::{Vec3, dot};
use super::wide::Wide;
use crate::outline::{Corner, lattice};
use sumfact::CellShape::{self, Prism, Pyramid, Triangle};
use sumfact::Family::{self, H1, Hcurl, Hdiv};

/// A field, as terms of a component, a sign and the powers of x, y and z. On a pyramid, 1 − z takes the place of z.
type Monomials = Vec<(usize, f64, Corner)>;

fn raised(mut powers: Corner, axis: usize, by: i32) -> Corner {
    powers[axis] += by;
    powers
}

/// Returns fields that span a space.
fn span(shape: CellShape, family: Family, order: i32) -> Vec<Monomials> {
    let (d, plain) = (shape.dimension(), |component| move |powers| vec![(component, 1.0, powers)]);
    match (shape, family) {
        // Bergot's space: (x/w)^i (y/w)^j w^k with max(i, j) ≤ k ≤ order, where w = 1 − z.
        (Pyramid, _) => lattice(shape, order).into_iter().map(|[i, j, k]| plain(0)([i, j, k - i.min(j)])).collect(),
        (Prism, Hcurl | Hdiv) => {
            let (level, upright) = if family == Hcurl { (order, order - 1) } else { (order - 1, order) };
            let times_z = |fields: Vec<Monomials>, highest: i32| {
                let times =
                    |field: &Monomials, k| field.iter().map(|&(c, sign, it)| (c, sign, raised(it, 2, k))).collect();
                Vec::from_iter(fields.iter().flat_map(|field| (0..=highest).map(move |k| times(field, k))))
            };
            let along_z = lattice(Triangle, level).into_iter().map(plain(2)).collect();
            [times_z(span(Triangle, family, order), level), times_z(along_z, upright)].concat()
        }
        (_, Hcurl | Hdiv) => {
            // All fields of one degree less, and those of the highest degree that are normal, or parallel, to x.
            let lower = lattice(shape, order - 1);
            let mut fields: Vec<_> = (0..d).flat_map(|c| lower.iter().copied().map(plain(c))).collect();
            for &m in lower.iter().filter(|m| m.iter().sum::<i32>() == order - 1) {
                if family == Hdiv {
                    fields.push((0..d).map(|c| (c, 1.0, raised(m, c, 1))).collect());
                    continue;
                }
                // z times the rotation about z is a combination of the two others.
                let planes = [(0, 1), (0, 2), (1, 2)].into_iter().filter(|&(_, b)| b < d && (b == 2 || m[2] == 0));
                fields.extend(planes.map(|(a, b)| vec![(a, 1.0, raised(m, b, 1)), (b, -1.0, raised(m, a, 1))]));
            }
            fields
        }
        _ => lattice(shape, order).into_iter().map(plain(0)).collect(),
    }
}

/// Returns the slots of a field at a point: for each of three components, its value and its three derivatives.
fn slots(field: &Monomials, shape: CellShape, point: Vec3) -> [Wide; 12] {
    let (mut at, mut slopes, mut slots) = (point.map(Wide::from), [1.0; 3], [Wide::default(); 12]);
    if shape == Pyramid {
        (at[2], slopes[2]) = (Wide::from(1.0) - at[2], -1.0);
    }
    let value =
        |factor: f64, powers: Corner| (0..3).fold(factor.into(), |value: Wide, i| value * at[i].power(powers[i]));
    for &(c, sign, powers) in field {
        slots[4 * c] = value(sign, powers);
        for axis in (0..3).filter(|&axis| powers[axis] != 0) {
            slots[4 * c + 1 + axis] = value(sign * slopes[axis] * f64::from(powers[axis]), raised(powers, axis, -1));
        }
    }
    slots
}

/// Overwrites the columns after the first `rows.len()` with the inverse of those first ones times them.
fn eliminate(rows: &mut [Vec<Wide>]) {
    for k in 0..rows.len() {
        let largest = (k..rows.len()).max_by(|&i, &j| rows[i][k].0.abs().total_cmp(&rows[j][k].0.abs()));
        rows.swap(k, largest.unwrap_or(k));
        let factor = rows[k][k].reciprocal();
        let pivot = Vec::from_iter(rows[k].iter().map(|&entry| entry * factor));
        for row in rows.iter_mut().filter(|row| row[k].0 != 0.0) {
            let multiple = row[k];
            row[k..].iter_mut().zip(&pivot[k..]).for_each(|(entry, &other)| *entry = *entry - multiple * other);
        }
        rows[k] = pivot;
    }
}

/// The basis functions of an element at a list of points. A point's index is the first of a [`PointIndex`].
pub struct TabulatedBasis {
    family: Family,
    /// The components of one function, and how many copies of the functions there are.
    width: usize,
    copies: usize,
    /// For each function, its slots at each point in turn.
    functions: Vec<Vec<f64>>,
}

impl TabulatedBasis {
    /// Takes the point and the direction of each unknown. For a scalar the direction is x.
    ///
    /// # Panics
    /// If the space has another number of unknowns.
    pub fn new(
        (shape, family, order): (CellShape, Family, usize),
        components: usize,
        unknowns: &[[Vec3; 2]],
        points: &[Vec3],
    ) -> Self {
        let (fields, is_vector) = (span(shape, family, order as i32), matches!(family, Hcurl | Hdiv));
        assert_eq!(fields.len(), unknowns.len(), "the unknowns of {family} on a {shape} at order {order}");
        let width = if is_vector { components } else { 1 };
        // A field is the sum of the basis functions, each times the unknown that it measures there.
        let row = |field: &Monomials| {
            let measure = |&[point, direction]: &[Vec3; 2]| {
                let at = slots(field, shape, point);
                (0..3).fold(Wide::default(), |sum, c| sum + at[4 * c] * direction[c].into())
            };
            let values = points.iter().flat_map(|&point| slots(field, shape, point).into_iter().take(4 * width));
            Vec::from_iter(unknowns.iter().map(measure).chain(values))
        };
        let mut rows: Vec<_> = fields.iter().map(row).collect();
        eliminate(&mut rows);
        let functions = rows.iter().map(|row| row[fields.len()..].iter().map(|entry| entry.0).collect()).collect();
        Self { family, width, copies: components / width, functions }
    }

    /// Takes the Lagrange basis on the lattice of an order, with these points.
    pub fn lagrange(shape: CellShape, order: usize, components: usize, points: &[Vec3]) -> (Self, Vec<Vec3>) {
        let nodes =
            Vec::from_iter(lattice(shape, order as i32).iter().map(|it| it.map(|x| f64::from(x) / order as f64)));
        let unknowns = Vec::from_iter(nodes.iter().map(|&node| [node, [1.0, 0.0, 0.0]]));
        (Self::new((shape, H1, order), components, &unknowns, points), nodes)
    }

    /// Returns each function's first slot among those of all components, and its own slots.
    fn each(&self, [point, ..]: PointIndex) -> impl Iterator<Item = (usize, &[f64])> {
        let len = 4 * self.width;
        (0..self.copies)
            .flat_map(move |copy| self.functions.iter().map(move |it| (4 * copy, &it[point * len..][..len])))
    }
}

impl CellBasis for TabulatedBasis {
    fn family(&self) -> Family {
        self.family
    }

    fn components(&self) -> usize {
        self.width * self.copies
    }

    fn functions(&self, at: PointIndex) -> Vec<(usize, usize, [f64; 4])> {
        let mut all = Vec::new();
        for (function, (first, own)) in self.each(at).enumerate() {
            all.extend((first / 4..).zip(own.as_chunks().0).map(|(component, &slots)| (function, component, slots)));
        }
        all
    }

    fn evaluate(&self, at: PointIndex, unknowns: &[f64]) -> Vec<f64> {
        let mut slots = vec![0.0; 4 * self.components()];
        for ((first, own), unknown) in self.each(at).zip(unknowns) {
            slots[first..].iter_mut().zip(own).for_each(|(slot, own)| *slot += unknown * own);
        }
        slots
    }

    fn test(&self, at: PointIndex, flux: &[f64], sums: &mut [f64]) {
        self.each(at).zip(sums).for_each(|((first, own), sum)| *sum += dot(own, &flux[first..]));
    }

    fn square(&self, at: PointIndex, matrix: &[Vec<f64>], sums: &mut [f64]) {
        for ((first, own), sum) in self.each(at).zip(sums) {
            *sum += own.iter().zip(&matrix[first..]).map(|(slot, row)| slot * dot(own, &row[first..])).sum::<f64>();
        }
    }
}
