//! Generated code against plain loops.

use bytemuck::Pod;
use std::ops::{Add, Neg};
use std::sync::Arc;
use sumfact_core::expr::Op;
use sumfact_core::{Entry, Precision, Real};
use sumfact_jit::{Array, Buffer, KernelBuilder, Run, RunIndices, RunLayout, Width};

fn array(buffer: Buffer, start: usize, step: usize, strides: [usize; 3]) -> Array {
    Array { buffer, start, batch_stride: if buffer == Buffer::Scratch { 0 } else { step }, group_step: step, strides }
}

fn widths() -> Vec<Width> {
    let widths = Vec::from_iter(Width::available());
    assert!(widths.contains(&Width::Avx2));
    widths
}

fn operations_agree<T: Real>(width: Width, of: fn(f64) -> T) {
    let lanes = width.bytes() / size_of::<T>();
    let special = [0.0, -0.0, 1.0, -2.5, 0.375, 7.0, f64::INFINITY, f64::NAN];
    let (ops, len) = (Vec::from_iter(Op::ALL.iter().copied().filter(|&op| KernelBuilder::supports(op))), 512 / lanes);
    let arguments = [1, 8, 64].map(|period| Vec::from_iter((0..512).map(|k| of(special[k / period % 8]))));
    let mut code = KernelBuilder::new(T::PRECISION, width);
    code.nest([len, 1, 1], |code| {
        let values = [0, 1, 2].map(|k| code.load(&array(Buffer::Read(k), 0, 0, [1, 0, 0]), [0; 3]));
        for (k, &op) in ops.iter().enumerate() {
            let result = code.apply(op, &values);
            code.store(&array(Buffer::Scratch, k * len, 0, [1, 0, 0]), [0; 3], result);
        }
    });
    let mut results = vec![of(0.0); ops.len() * 512];
    code.finish().unwrap().run(&mut results, &arguments.each_ref().map(|it| &it[..]), &[], 0, 1);
    for (op, results) in ops.iter().zip(results.chunks(512)) {
        for (k, &result) in results.iter().enumerate() {
            let given = arguments.each_ref().map(|it| it[k].into());
            let (found, exact): (f64, f64) = (result.into(), of(op.evaluate(given)).into());
            let agrees = found.to_bits() == exact.to_bits() || found.is_nan() && exact.is_nan();
            assert!(agrees, "{op:?} of {given:?} on {lanes} lanes is {found}, not {exact}");
        }
    }
}

#[test]
#[cfg_attr(not(target_arch = "x86_64"), ignore = "needs AVX2")]
fn each_operation_has_the_exact_value_at_each_width() {
    for width in widths() {
        operations_agree::<f64>(width, |x| x);
        operations_agree::<f32>(width, |x| x as f32);
    }
}

/// Replaces `len` vectors by sums of their products with each other and with 14 buffers, in loops along all three axes.
/// That takes more registers of both kinds than there are, and stores where loads are still to come.
#[test]
#[cfg_attr(not(target_arch = "x86_64"), ignore = "needs AVX2")]
fn a_block_that_spills_and_works_in_place_is_exact_on_each_batch() {
    for (len, width) in widths().into_iter().flat_map(|width| [5, 40, 300].map(|len| (len, width))) {
        let (counts, turns, step, lanes) = ([2, 3, 2], 12, 12 * len, width.bytes() / 8);
        let own = array(Buffer::Scratch, 0, step, [len, 2 * len, 6 * len]);
        let mut code = KernelBuilder::new(Precision::Double, width);
        code.nest(counts, |code| {
            let at = |k: usize| Array { start: k % len, ..own };
            let old = Vec::from_iter((0..len).map(|k| code.load(&at(k), [0; 3])));
            let sums = Vec::from_iter((0..len).map(|k| code.apply(Op::Add, &[old[k], old[(k + 1) % len]])));
            for k in 0..len {
                let factor = code.load(&array(Buffer::Read(k % 14), 0, turns, [6, 2, 1]), [0; 3]);
                let product = code.apply(Op::Mul, &[sums[len - 1 - k], factor]);
                let terms = if k % 3 == 0 { [product, old[k]] } else { [old[k], product] };
                let new = code.apply(if k % 3 == 2 { Op::Add } else { Op::Sub }, &terms);
                code.store(&at(k + 2), [0; 3], new);
            }
        });
        code.prefetch(&[]);
        let whole = |count: usize, seed: usize| Vec::from_iter((0..count).map(|k| ((k * k + seed) % 23) as f64));
        let (old, factors) = (whole(2 * step * lanes, 0), Vec::from_iter((0..14).map(|k| whole(3 * turns * lanes, k))));
        let mut new = old.clone();
        code.finish().unwrap().run(&mut new, &Vec::from_iter(factors.iter().map(|it| &it[..])), &[], 1, 2);
        for (place, &found) in new.iter().enumerate() {
            let (lane, k, turn) = (place % lanes, (place / lanes + len - 2) % len, place / lanes / len);
            let old = |k: usize| old[(turn * len + k % len) * lanes + lane];
            let read = (1 + turn / turns) * turns + turn % 2 * 6 + turn / 2 % 3 * 2 + turn / 6 % 2;
            let product = (old(len - 1 - k) + old(len - k)) * factors[k % 14][read * lanes + lane];
            assert_eq!(found, [product - old(k), old(k) - product, old(k) + product][k % 3], "{len}: {place}");
        }
    }
}

#[test]
#[cfg_attr(not(target_arch = "x86_64"), ignore = "needs AVX2")]
#[should_panic = "outside its buffer"]
fn a_buffer_that_is_one_number_short_for_the_last_batch_is_refused() {
    let mut code = KernelBuilder::new(Precision::Double, Width::Avx2);
    code.nest([3, 1, 1], |code| {
        let value = code.load(&array(Buffer::Read(0), 0, 3, [1, 0, 0]), [0; 3]);
        code.store(&array(Buffer::Scratch, 0, 3, [1, 0, 0]), [0; 3], value);
    });
    code.finish().unwrap().run(&mut [0.0; 24], &[&[0.0; 35]], &[], 1, 2);
}

/// Moves cells of an edge with 7 numbers that change sign when it is reversed, a vertex, and a face of 3 × 3.
fn runs_agree<T: Pod + PartialEq + std::fmt::Debug + Neg<Output = T> + Add<Output = T>>(
    precision: Precision,
    width: Width,
    of: fn(usize) -> T,
) {
    let (lanes, per_cell, owned) = (width.bytes() / precision.bytes(), 17, 34);
    let edge = |reversed: bool| (0..7).map(|k| Entry::new(if reversed { 6 - k } else { k }, reversed)).collect();
    let face = |turn: usize| {
        let flip = |x: usize, bit: usize| if turn & bit == 0 { x } else { 2 - x };
        let place = |i, j| if turn < 4 { flip(i, 1) + 3 * flip(j, 2) } else { flip(j, 1) + 3 * flip(i, 2) };
        (0..9).map(|k| Entry::new(place(k % 3, k / 3), false)).collect()
    };
    let seen: [Vec<Vec<_>>; 3] =
        [vec![edge(true), edge(false)], vec![vec![Entry::new(0, false)]], (0..8).map(face).collect()];
    let places = [Vec::from_iter((0..7).map(|k| 2 * k)), vec![13], vec![1, 3, 5, 7, 9, 11, 14, 15, 16]];
    let (runs, code_of): (Vec<_>, Vec<_>) = (0..3).map(|k| Run::new(places[k].clone(), &seen[k]).unwrap()).unzip();

    // Only the last of three batches has ghosts. Several lanes meet at each entity.
    let (mut starts, mut codes, mut entries) = (Vec::new(), Vec::new(), vec![Entry::ABSENT; 3 * per_cell * lanes]);
    for slot in 0..9 * lanes {
        let (batch, run, lane) = (slot / (3 * lanes), slot / lanes % 3, slot % lanes);
        let (start, turn) = (lane % (2 + batch / 2) * per_cell + [0, 7, 8][run], (lane + 3 * batch) % seen[run].len());
        starts.push(start as u32);
        codes.push(code_of[run][turn]);
        for (number, offset) in places[run].iter().zip(&seen[run][turn]) {
            entries[(batch * per_cell + number) * lanes + lane] = Entry(start as u32 + offset.0);
        }
    }
    let indices = RunIndices::new(Arc::new(RunLayout::new(precision, width, runs, 5.0)), starts, codes, owned);
    let (x, signed) = (Vec::from_iter((1..=51).map(of)), |x: T, entry: Entry| if entry.negated() { -x } else { x });
    // A part of a cell is moved without generated code.
    for (batches, numbers) in [(0..2, 0..per_cell), (1..3, 0..per_cell), (2..3, 4..15)] {
        let of_batch = |batch: usize| &entries[(batch * per_cell + numbers.start) * lanes..][..numbers.len() * lanes];
        let entries = Vec::from_iter(batches.clone().flat_map(of_batch).copied());
        let mut vectors = vec![of(0); entries.len()];
        indices.gather(batches.clone(), numbers.clone(), x.split_at(owned).into(), &mut vectors);
        assert_eq!(vectors, Vec::from_iter(entries.iter().map(|&it| signed(x[it.index().unwrap()], it))));

        let (terms, mut found, mut exact) = (Vec::from_iter((0..entries.len()).map(of)), x.clone(), x.clone());
        indices.scatter(batches, numbers, &terms, found.split_at_mut(owned).into());
        for (&entry, &term) in entries.iter().zip(&terms) {
            let index = entry.index().unwrap();
            exact[index] = exact[index] + signed(term, entry);
        }
        assert_eq!(found, exact);
    }
}

#[test]
fn runs_move_the_same_numbers_as_an_index_for_each() {
    for width in [Width::Avx2, Width::Avx512] {
        runs_agree(Precision::Double, width, |k| k as f64);
        runs_agree(Precision::Single, width, |k| k as f32);
    }
}

#[test]
fn numbers_with_a_gap_are_no_run() {
    assert!(Run::new(vec![0, 1], &[vec![Entry::new(0, false), Entry::new(2, false)]]).is_none());
}
