use super::*;
use crate::{Csr, Motions};

/// Returns the cells of a block of `sides` cells, in a scrambled order, with the nodes of elements of an `order`.
fn block(sides: [usize; 3], order: usize) -> (usize, Elements) {
    let [nx, ny, nz] = sides.map(|side| side * order + 1);
    let (mut elements, cells) = (Elements::default(), sides.iter().product::<usize>());
    for cell in (0..cells).map(|k| k * 7919 % cells) {
        let first = [cell % sides[0], cell / sides[0] % sides[1], cell / sides[0] / sides[1]].map(|k| k * order);
        elements.push((0..(order + 1).pow(3)).map(|row| {
            let [x, y, z] = [0, 1, 2].map(|axis| first[axis] + row / (order + 1).pow(axis as u32) % (order + 1));
            Link { row: row as u32, unknown: (x + nx * (y + ny * z)) as u32, weight: 1.0 }
        }));
    }
    (nx * ny * nz, elements)
}

/// Returns the largest residual, relative to the load, after some `rounds` of solving, if every element has `matrix`.
fn residual(analysis: &Arc<Analysis>, matrix: &[f64], symmetry: Symmetry, rounds: usize) -> (f64, Factor) {
    let (elements, n, size) = (&analysis.elements, analysis.places.len(), matrix.len().isqrt());
    let subtract_image = |x: &[f64], r: &mut [f64]| {
        for links in (0..elements.len()).map(|element| elements.links(element)) {
            for (i, j) in links.iter().flat_map(|i| links.iter().map(move |j| (i, j))) {
                let entry = i.weight * matrix[i.row as usize * size + j.row as usize] * j.weight;
                r[i.unknown as usize] -= entry * x[j.unknown as usize];
            }
        }
    };
    let largest = |r: &[f64]| r.iter().map(|r| r.abs()).max_by(f64::total_cmp).unwrap();
    let pivoting = Pivoting { symmetry, noise: 1e-11, null_energy: None, shift: 0.0 };
    let (mut factor, mut r) = (Factor::new(analysis.clone(), &vec![matrix; elements.len()], pivoting), vec![0.0; n]);
    subtract_image(&(0..n).map(|i| ((i * i) as f64).sin()).collect::<Vec<_>>(), &mut r);
    let load = largest(&r);
    for _ in 0..rounds {
        let mut x = r.clone();
        factor.solve(&mut x);
        subtract_image(&x, &mut r);
    }
    (largest(&r) / load, factor)
}

fn square(size: usize, entry: impl Fn(f64, f64) -> f64) -> Vec<f64> {
    (0..size * size).map(|at| entry((at / size) as f64, (at % size) as f64)).collect()
}

#[test]
fn every_kind_of_matrix_is_solved() {
    let (unknowns, elements) = block([7, 5, 6], 2);
    let analysis = Arc::new(Analysis::new(unknowns, elements));
    let laplacian = |shift: f64| square(27, |i, j| if i == j { 26.0 + shift } else { -1.0 });
    let cases = [
        (laplacian(1.0), Symmetry::Symmetric, true, 1),
        (laplacian(0.0), Symmetry::Semidefinite, true, 1),
        (laplacian(0.0), Symmetry::Symmetric, true, 1),
        (laplacian(-3.3), Symmetry::Symmetric, false, 2),
        (square(27, |i, j| (i * i + 3.0 * j * j * j + i * j).sin()), Symmetry::General, false, 2),
        // The first pivot of each cell is zero.
        (square(27, |i, j| if i == j { 0.0 } else { (i * j).cos() }), Symmetry::Symmetric, false, 5),
        (square(27, |i, j| if i == j { 0.0 } else { (i * j + i).cos() }), Symmetry::General, false, 5),
    ];
    for (case, (matrix, symmetry, is_positive, rounds)) in cases.into_iter().enumerate() {
        let (residual, factor) = residual(&analysis, &matrix, symmetry, rounds);
        assert!(residual < 1e-12 && factor.is_positive() == is_positive, "case {case}: {residual:e}");
    }
}

#[test]
fn elements_may_be_apart_repeat_an_unknown_or_have_none() {
    let (mut elements, link) = (Elements::default(), |row, unknown, weight| Link { row, unknown, weight });
    for first in (0..300).step_by(3) {
        elements.push([link(0, first, 1.0), link(1, first, -0.6), link(1, first + 1, 0.8)]);
        elements.push([]);
    }
    let analysis = Arc::new(Analysis::new(300, elements));
    for (matrix, symmetry) in [([2.0, 1.0, 1.0, 3.0], Symmetry::Symmetric), ([1.0, 1.0, 5.0, 3.0], Symmetry::General)] {
        assert!(residual(&analysis, &matrix, symmetry, 1).0 < 1e-14);
    }
    let mut x = [1.0; 2];
    let pivoting = Pivoting { symmetry: Symmetry::General, noise: 0.0, null_energy: None, shift: 0.0 };
    Factor::new(Analysis::new(2, Elements::default()).into(), &[], pivoting).solve(&mut x);
    assert_eq!(x, [0.0; 2]);
}

#[test]
fn a_block_is_cut_by_planes_and_the_estimate_is_the_memory_taken() {
    let (unknowns, elements) = block([12, 10, 8], 2);
    let analysis = Arc::new(Analysis::new(unknowns, elements));
    assert_eq!(analysis.root.pivots.len(), 21 * 17);
    fn bytes(block: &Block) -> usize {
        8 * (block.panel.len() + block.upper.len()) + block.children.iter().map(bytes).sum::<usize>()
    }
    for symmetry in [Symmetry::Symmetric, Symmetry::General] {
        let factor = residual(&analysis, &square(27, |i, j| f64::from(i == j)), symmetry, 0).1;
        let ratio = analysis.cost(symmetry).kept_bytes / bytes(&factor.root) as f64;
        assert!((1.0..1.1).contains(&ratio), "{ratio}");
    }
}

/// Factors the Laplacian of a periodic grid, 10 nodes wide, plus `shift` times the identity.
fn periodic(n: usize, shift: f64) -> (Factor, Grid) {
    let matrix = Csr::from_rows(n, n, |i, row| {
        row.add(i, 4.0 + shift);
        [1, 10, n - 1, n - 10].into_iter().for_each(|step| row.add((i + step) % n, -1.0));
    });
    let grid = Grid::new(matrix, Precision::Double, Motions { components: 1, points: Vec::new() });
    (Factor::of_grid(&grid), grid)
}

#[test]
fn the_inverse_of_a_grid_solves_it_even_if_it_is_singular() {
    for shift in [0.5, 0.0] {
        let (mut factor, grid) = periodic(70, shift);
        let load: Vec<_> = (0..70).map(|i| f64::from(i) - 34.5).collect();
        let (mut x, inverse) = (load.clone(), factor.inverse().expect("it is well conditioned"));
        factor.solve(&mut x);
        for (i, row) in inverse.chunks(70).enumerate() {
            assert!((row.iter().zip(&load).map(|(a, b)| a * b).sum::<f64>() - x[i]).abs() < 1e-11, "row {i}");
            assert!((grid.matrix.row(i).map(|(j, a)| a * x[j]).sum::<f64>() - load[i]).abs() < 1e-11, "row {i}");
        }
    }
}

#[test]
fn there_is_no_inverse_where_rounding_would_spoil_it() {
    assert!(periodic(500, 1e-9).0.inverse().is_some() && periodic(500, 3e-13).0.inverse().is_none());
}
