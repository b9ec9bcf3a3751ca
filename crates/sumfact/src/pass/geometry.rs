//! The map of a cell at a point, as expressions.

use sumfact_core::expr::{Expr, dot};

/// The position, the Jacobian J and what follows from it.
pub(crate) struct Geometry<'g> {
    /// The coordinates, which are constants beyond the dimension of space.
    pub position: [Expr<'g>; 3],
    /// The columns of J.
    pub tangents: Vec<Vec<Expr<'g>>>,
    /// The rows of |J| J⁻¹.
    pub normals: Vec<Vec<Expr<'g>>>,
    /// |J|, which is √det(JᵀJ) on curves and surfaces.
    pub measure: Expr<'g>,
    pub inverse_measure: Expr<'g>,
    /// For a multilinear map, the vector that multiplies each monomial but the constant one.
    pub monomials: Vec<Expr<'g>>,
    pub space_dimension: usize,
}

impl<'g> Geometry<'g> {
    pub(super) fn new(position: &[Expr<'g>], tangents: Vec<Vec<Expr<'g>>>, monomials: Vec<Expr<'g>>) -> Self {
        let (normals, measure) = if tangents.len() == position.len() {
            adjugate(&tangents)
        } else {
            // J⁻¹ stands for (JᵀJ)⁻¹Jᵀ.
            let gram: Vec<Vec<_>> = tangents.iter().map(|a| tangents.iter().map(|b| dot(a, b)).collect()).collect();
            let (cofactors, determinant) = adjugate(&gram);
            let measure = determinant.sqrt();
            (cofactors.iter().map(|row| combine(&tangents, row, 1.0 / measure, position.len())).collect(), measure)
        };
        let (space_dimension, inverse_measure) = (position.len(), 1.0 / measure);
        let position = [0, 1, 2].map(|axis| position.get(axis).copied().unwrap_or_default());
        Self { position, tangents, normals, measure, inverse_measure, monomials, space_dimension }
    }

    /// Returns J⁻ᵀ `reference`: how gradients and `hcurl` values map.
    pub fn covariant(&self, reference: &[Expr<'g>]) -> Vec<Expr<'g>> {
        combine(&self.normals, reference, self.inverse_measure, self.space_dimension)
    }

    /// Returns J `reference` / |J|: how curls and `hdiv` values map.
    pub fn contravariant(&self, reference: &[Expr<'g>]) -> Vec<Expr<'g>> {
        combine(&self.tangents, reference, self.inverse_measure, self.space_dimension)
    }
}

/// Returns the sum of `vectors`, of length `len`, each times `scale` and its factor.
fn combine<'g>(vectors: &[Vec<Expr<'g>>], factors: &[Expr<'g>], scale: Expr<'g>, len: usize) -> Vec<Expr<'g>> {
    (0..len).map(|k| vectors.iter().zip(factors).map(|(vector, &factor)| vector[k] * scale * factor).sum()).collect()
}

/// Returns the rows of the adjugate, and the determinant, of a square matrix given by columns.
pub(crate) fn adjugate<'g>(columns: &[Vec<Expr<'g>>]) -> (Vec<Vec<Expr<'g>>>, Expr<'g>) {
    let cross =
        |a: &[Expr<'g>], b: &[Expr<'g>]| [(1, 2), (2, 0), (0, 1)].map(|(i, j)| a[i] * b[j] - a[j] * b[i]).to_vec();
    let rows = match columns {
        [a, b, c] => vec![cross(b, c), cross(c, a), cross(a, b)],
        [a, b] => vec![vec![b[1], -b[0]], vec![-a[1], a[0]]],
        [_] => vec![vec![1.0.into()]],
        _ => return (Vec::new(), 1.0.into()),
    };
    let determinant = dot(&rows[0], &columns[0]);
    (rows, determinant)
}
