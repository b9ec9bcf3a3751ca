//! The small dense problems that a basis reduces an eigenproblem to. They are the same on all ranks.

/// A matrix, column by column.
pub(super) type Columns = Vec<Vec<f64>>;

pub(super) fn dot(x: &[f64], y: &[f64]) -> f64 {
    x.iter().zip(y).map(|(x, y)| x * y).sum()
}

pub(super) fn add_scaled(y: &mut [f64], factor: f64, x: &[f64]) {
    y.iter_mut().zip(x).for_each(|(y, x)| *y += factor * x);
}

/// Returns the sum of some columns with so many `rows`, each times its weight.
pub(super) fn product(columns: &[Vec<f64>], weights: &[f64], rows: usize) -> Vec<f64> {
    let mut sum = vec![0.0; rows];
    columns.iter().zip(weights).for_each(|(column, &weight)| add_scaled(&mut sum, weight, column));
    sum
}

pub(super) fn diagonal(values: &[f64]) -> Columns {
    (0..values.len()).map(|j| (0..values.len()).map(|i| if i == j { values[j] } else { 0.0 }).collect()).collect()
}

/// Adds columns of the new full length to a symmetric matrix, and the same as rows.
pub(super) fn grow(matrix: &mut Columns, columns: Columns) {
    let old = matrix.len();
    matrix.iter_mut().enumerate().for_each(|(i, column)| column.extend(columns.iter().map(|new| new[i])));
    let mean =
        |i: usize, j: usize| if i < old { columns[j][i] } else { (columns[j][i] + columns[i - old][old + j]) / 2.0 };
    matrix.extend((0..columns.len()).map(|j| (0..old + columns.len()).map(|i| mean(i, j)).collect()));
}

/// Returns an orthonormal basis of the span of some columns.
pub(super) fn orthonormal(columns: impl Iterator<Item = Vec<f64>>) -> Columns {
    let mut basis = Columns::new();
    for mut column in columns {
        let before = dot(&column, &column);
        for known in basis.iter().chain(&basis) {
            let amount = dot(known, &column);
            add_scaled(&mut column, -amount, known);
        }
        let after = dot(&column, &column);
        if after > 1e-20 * before && after.is_normal() {
            basis.push(column.iter().map(|entry| entry / after.sqrt()).collect());
        }
    }
    basis
}

/// Returns the eigenvalues of a symmetric matrix, ascending, and their vectors.
///
/// Jacobi's rotations keep the digits of the small eigenvalues beside entries that are many powers of ten larger, as
/// those of rough corrections are. The QR method would not.
pub(super) fn eigen(mut a: Columns) -> (Vec<f64>, Columns) {
    /// The rotations converge quadratically, and have long ended by then.
    const SWEEPS: usize = 40;
    let (n, mut vectors) = (a.len(), diagonal(&vec![1.0; a.len()]));
    for _ in 0..SWEEPS {
        let mut is_diagonal = true;
        for (p, q) in (1..n).flat_map(|q| (0..q).map(move |p| (p, q))) {
            let (pp, pq, qq) = (a[p][p], a[q][p], a[q][q]);
            if pq.abs() <= f64::EPSILON * pp.abs().sqrt() * qq.abs().sqrt() || !pq.is_normal() {
                continue;
            }
            let cotangent = (qq - pp) / (2.0 * pq);
            let tangent = cotangent.signum() / (cotangent.abs() + cotangent.hypot(1.0));
            let (cosine, sine) = (tangent.hypot(1.0).recip(), tangent / tangent.hypot(1.0));
            for matrix in [&mut a, &mut vectors] {
                let (left, right) = matrix.split_at_mut(q);
                for (x, y) in left[p].iter_mut().zip(&mut right[0]) {
                    (*x, *y) = (cosine * *x - sine * *y, sine * *x + cosine * *y);
                }
            }
            (a[p][p], a[q][q], a[p][q], a[q][p]) = (pp - tangent * pq, qq + tangent * pq, 0.0, 0.0);
            (0..n).for_each(|i| (a[i][p], a[i][q]) = (a[p][i], a[q][i]));
            is_diagonal = false;
        }
        if is_diagonal {
            break;
        }
    }
    let mut pairs: Vec<_> = (0..n).map(|j| a[j][j]).zip(vectors).collect();
    pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
    pairs.into_iter().unzip()
}
