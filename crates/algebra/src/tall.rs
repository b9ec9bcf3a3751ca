//! Products of tall matrices, whose columns are separate vectors: the bytes of numbers of one precision.
//!
//! A few rows at a time are copied side by side in `f64`, so each vector passes through memory once.

use crate::factor::subtract_product;
use bytemuck::{cast_slice, cast_slice_mut};
use faer::{MatMut, MatRef};
use rayon::prelude::*;
use std::ops::Range;
use sumfact_core::{Precision, Scalar, with_scalar};

/// The rows that a thread takes at a time. Sums are formed piece by piece, so they do not depend on the threads.
const PIECE: usize = 8192;
/// The rows that are copied at a time.
const RUN: usize = 256;

fn runs(rows: Range<usize>, len: usize) -> impl Iterator<Item = Range<usize>> {
    rows.clone().step_by(len).map(move |start| start..rows.end.min(start + len))
}

/// Copies some rows of the vectors to `packed`, column by column.
fn pack(vectors: &[&[u8]], precision: Precision, rows: Range<usize>, packed: &mut Vec<f64>) {
    packed.clear();
    for vector in vectors {
        with_scalar!(precision, |T| packed.extend(cast_slice::<_, T>(vector)[rows.clone()].iter().map(|&x| wide(x))));
    }
}

fn wide<T: Scalar>(number: T) -> f64 {
    number.into()
}

/// Subtracts A B from C, which has so many `rows` and `columns`. All are stored column by column.
fn subtract(c: &mut [f64], [rows, columns]: [usize; 2], a: &[f64], b: &[f64]) {
    let inner = b.len() / columns;
    let (a, b) = (MatRef::from_column_major_slice(a, rows, inner), MatRef::from_column_major_slice(b, inner, columns));
    subtract_product(MatMut::from_column_major_slice_mut(c, rows, columns), a, b);
}

/// Returns Xᵀ Y over the first `rows`, row by row. X and Y must each have a vector.
pub fn gram(x: &[&[u8]], y: &[&[u8]], precision: Precision, rows: usize) -> Vec<f64> {
    let of_piece = |piece: Range<usize>| {
        let (mut sums, [mut left, mut right, mut turned]) = (vec![0.0; x.len() * y.len()], [const { Vec::new() }; 3]);
        for run in runs(piece, RUN) {
            pack(x, precision, run.clone(), &mut left);
            pack(y, precision, run.clone(), &mut right);
            turned.resize(right.len(), 0.0);
            for (j, column) in right.chunks(run.len()).enumerate() {
                turned.chunks_exact_mut(y.len()).zip(column).for_each(|(row, entry)| row[j] = -entry);
            }
            subtract(&mut sums, [y.len(), x.len()], &turned, &left);
        }
        sums
    };
    let pieces: Vec<_> = Vec::from_iter(runs(0..rows, PIECE)).into_par_iter().map(of_piece).collect();
    (0..x.len() * y.len()).map(|entry| pieces.iter().map(|sums| sums[entry]).sum()).collect()
}

/// Sets Y = X C, where C is stored column by column. X and Y must each have a vector.
pub fn combine(x: &[&[u8]], c: &[f64], y: Vec<&mut [u8]>, precision: Precision) {
    let (rows, negated) = (x[0].len() / precision.bytes(), Vec::from_iter(c.iter().map(|entry| -entry)));
    let mut pieces: Vec<_> = runs(0..rows, PIECE).map(|piece| (piece, Vec::new())).collect();
    for vector in y {
        pieces
            .iter_mut()
            .zip(vector.chunks_mut(PIECE * precision.bytes()))
            .for_each(|(piece, part)| piece.1.push(part));
    }
    pieces.into_par_iter().for_each(|(piece, mut parts)| {
        let (mut packed, mut sums) = (Vec::new(), Vec::new());
        for run in runs(piece.clone(), RUN) {
            pack(x, precision, run.clone(), &mut packed);
            sums.clear();
            sums.resize(run.len() * parts.len(), 0.0);
            subtract(&mut sums, [run.len(), parts.len()], &packed, &negated);
            for (part, sums) in parts.iter_mut().zip(sums.chunks(run.len())) {
                with_scalar!(precision, |T| {
                    let part = &mut cast_slice_mut::<_, T>(part)[run.start - piece.start..];
                    part.iter_mut().zip(sums).for_each(|(entry, &sum)| *entry = T::rounded(sum));
                });
            }
        }
    });
}
