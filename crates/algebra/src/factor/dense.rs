//! Elimination inside one front, as recursions that leave nearly all arithmetic to faer's matrix product.
//!
//! faer's own factorizations take a whole square matrix. A front needs a tall panel whose pivots may come only from its
//! top, and a say in each pivot. Work is split by size alone, so the bits do not depend on the number of threads.

use super::{Pivoting, Symmetry, both};
use faer::linalg::matmul::matmul;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, MatMut, MatRef, Par};

/// What takes the place of a pivot that is only rounding. It is near the scaled diagonal, 1, but can be told from it.
pub(super) const PINNED: f64 = 1.000_000_123;
/// Panels up to this width are eliminated column by column.
const NARROW: usize = 8;
/// Products with up to this many multiplications are plain loops, since faer's kernels for them are not optimised.
const TINY: usize = 16 * 16 * 16;
/// Products with more multiplications than this are shared among threads.
const SHARED: usize = 1 << 24;

thread_local! {
    /// Whether this thread may call faer. Its first product reserves twice the size of the cache, little of which it
    /// touches, and it aborts if a limit on the address space forbids that.
    static HAS_ROOM: bool = std::hint::black_box(&mut Vec::<u8>::new()).try_reserve_exact(256 << 20).is_ok();
}

fn column(matrix: MatRef<'_, f64>, j: usize) -> &[f64] {
    matrix.col(j).try_as_col_major().expect("fronts are stored by columns").as_slice()
}

fn column_mut(matrix: MatMut<'_, f64>, j: usize) -> &mut [f64] {
    matrix.col_mut(j).try_as_col_major_mut().expect("fronts are stored by columns").as_slice_mut()
}

fn subtract_multiple(y: &mut [f64], factor: f64, x: &[f64]) {
    y.iter_mut().zip(x).for_each(|(y, x)| *y -= factor * x);
}

/// Subtracts A B from C.
pub(crate) fn subtract_product(mut c: MatMut<'_, f64>, a: MatRef<'_, f64>, b: MatRef<'_, f64>) {
    let (m, n, k) = (c.nrows(), c.ncols(), a.ncols());
    if m * n * k <= TINY || n == 1 || k == 1 || !HAS_ROOM.with(|has_room| *has_room) {
        for j in 0..n {
            let target = column_mut(c.rb_mut(), j);
            (0..k).for_each(|i| subtract_multiple(target, b[(i, j)], column(a, i)));
        }
    } else if m * n * k <= SHARED || m.max(n) <= 512 {
        matmul(c, Accum::Add, a, b, -1.0, Par::Seq);
    } else if m >= n {
        let ((c1, c2), (a1, a2)) = (c.split_at_row_mut(m / 2), a.split_at_row(m / 2));
        rayon::join(|| subtract_product(c1, a1, b), || subtract_product(c2, a2, b));
    } else {
        let ((c1, c2), (b1, b2)) = (c.split_at_col_mut(n / 2), b.split_at_col(n / 2));
        rayon::join(|| subtract_product(c1, a, b1), || subtract_product(c2, a, b2));
    }
}

/// The same on and below the diagonal of a tall C. What is above it becomes meaningless.
fn subtract_lower(c: MatMut<'_, f64>, a: MatRef<'_, f64>, b: MatRef<'_, f64>) {
    if c.ncols() <= 48 {
        return subtract_product(c, a, b);
    }
    let (half, is_large) = (c.ncols() / 2, c.nrows() * c.ncols() * a.ncols() > SHARED);
    let ((c11, _, c21, c22), (a1, a2), (b1, b2)) =
        (c.split_at_mut(half, half), a.split_at_row(half), b.split_at_col(half));
    let corners = || both(is_large, || subtract_lower(c11, a1, b1), || subtract_lower(c22, a2, b2));
    both(is_large, || subtract_product(c21, a2, b1), corners);
}

/// Subtracts L D Lᵀ from the lower part of C. D is the diagonal of a factored `panel`, and L its last rows.
pub(super) fn subtract_symmetric(c: MatMut<'_, f64>, panel: MatRef<'_, f64>) {
    let (l, n, k) = (panel.subrows(panel.nrows() - c.nrows(), c.nrows()), c.ncols(), panel.ncols());
    let mut scaled = Vec::with_capacity(n * k);
    for j in 0..k {
        let pivot = panel[(j, j)];
        scaled.extend(column(l, j)[..n].iter().map(|entry| entry * pivot));
    }
    subtract_lower(c, l, MatRef::from_column_major_slice(&scaled, n, k).transpose());
}

/// Replaces a tall panel by its L D Lᵀ factors: D on the diagonal, and L below.
pub(super) fn ldlt(panel: MatMut<'_, f64>, pivoting: &Pivoting) {
    let width = panel.ncols();
    if width > NARROW {
        let half = (width / 2).next_multiple_of(4);
        let (mut left, right) = panel.split_at_col_mut(half);
        let mut right = right.split_at_row_mut(half).1;
        ldlt(left.rb_mut(), pivoting);
        subtract_symmetric(right.rb_mut(), left.rb());
        return ldlt(right, pivoting);
    }
    let mut panel = panel;
    for j in 0..width {
        let (done, rest) = panel.rb_mut().split_at_col_mut(j);
        let target = &mut column_mut(rest, 0)[j..];
        for (i, earlier) in (0..j).map(|i| (i, column(done.rb(), i))) {
            subtract_multiple(target, earlier[j] * earlier[i], &earlier[j..]);
        }
        divide(target, pivoting);
    }
}

/// Replaces a tall panel by its L U factors, with pivots from its first `candidates` rows. Row j is exchanged with the
/// one that is `swaps[j]` further down.
pub(super) fn lu(panel: MatMut<'_, f64>, candidates: usize, swaps: &mut [u32], pivoting: &Pivoting) {
    match swaps {
        [] => {}
        [swap] => {
            let entries = column_mut(panel, 0);
            let row = (1..candidates).fold(0, |best, i| if entries[i].abs() > entries[best].abs() { i } else { best });
            entries.swap(0, row);
            *swap = row as u32;
            divide(entries, pivoting);
        }
        _ => {
            let half = swaps.len() / 2;
            let ((mut left, mut right), (first, second)) = (panel.split_at_col_mut(half), swaps.split_at_mut(half));
            lu(left.rb_mut(), candidates, first, pivoting);
            exchange_rows(right.rb_mut(), first);
            let ((l11, l21), (mut u12, mut rest)) = (left.split_at_row_mut(half), right.split_at_row_mut(half));
            solve_unit_lower(l11.rb(), u12.rb_mut());
            subtract_product(rest.rb_mut(), l21.rb(), u12.rb());
            lu(rest, candidates - half, second, pivoting);
            exchange_rows(l21, second);
        }
    }
}

pub(super) fn exchange_rows(mut matrix: MatMut<'_, f64>, swaps: &[u32]) {
    for j in 0..matrix.ncols() {
        let entries = column_mut(matrix.rb_mut(), j);
        swaps.iter().enumerate().for_each(|(i, &down)| entries.swap(i, i + down as usize));
    }
}

/// Replaces X by L⁻¹ X, where L has ones on its diagonal.
pub(super) fn solve_unit_lower(l: MatRef<'_, f64>, mut x: MatMut<'_, f64>) {
    let n = l.nrows();
    if n > NARROW {
        let ((l11, _, l21, l22), (mut x1, mut x2)) = (l.split_at(n / 2, n / 2), x.split_at_row_mut(n / 2));
        solve_unit_lower(l11, x1.rb_mut());
        subtract_product(x2.rb_mut(), l21, x1.rb());
        return solve_unit_lower(l22, x2);
    }
    for j in 0..x.ncols() {
        let entries = column_mut(x.rb_mut(), j);
        for i in 1..n {
            let (known, rest) = entries.split_at_mut(i);
            subtract_multiple(rest, known[i - 1], &column(l, i - 1)[i..]);
        }
    }
}

/// Makes the first entry of a column a pivot that is safe, and divides the others by it.
///
/// A pivot is never put off to a later front, which would upset the estimate of memory. It is changed instead, and the
/// Krylov method around the factors makes up for that.
fn divide(entries: &mut [f64], &Pivoting { symmetry, noise, .. }: &Pivoting) {
    /// A pivot is raised to this share of its column, which balances the change against the growth of rounding.
    const LEAST: f64 = 1e-8;
    let [pivot, below @ ..] = entries else { return };
    if symmetry == Symmetry::Semidefinite {
        *pivot = if *pivot <= noise { 1.0 } else { *pivot };
    } else if pivot.abs() <= noise.max(1e-3) {
        let largest = below.iter().fold(0.0, |most: f64, entry| most.max(entry.abs()));
        // Beside a pivot that is rounding, a semi-definite matrix has no entry above the root of that.
        if largest > 10.0 * noise.sqrt() {
            *pivot = pivot.abs().max(LEAST * largest).copysign(*pivot);
        } else if pivot.abs() <= noise {
            *pivot = PINNED;
        }
    }
    let inverse = pivot.recip();
    below.iter_mut().for_each(|entry| *entry *= inverse);
}
