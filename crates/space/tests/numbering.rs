//! Cells that share an unknown must mean the same thing by it.

use sumfact_core::element::{Element, Family};
use sumfact_core::shape::CellShape;
use sumfact_core::{Entry, ErrorKind, Result};
use sumfact_mesh::{Arrays, Mesh};
use sumfact_space::Numbering;

type Vector = [f64; 3];

fn element(family: Family, order: usize, dimension: usize) -> Element {
    let components = if matches!(family, Family::H1 | Family::L2) { 2 } else { dimension };
    Element { family, order, cell: CellShape::tensor(dimension).into(), components }
}

/// Returns the rotations of a cell, each as the corner that takes the place of every corner.
fn rotations(d: usize) -> Vec<Vec<usize>> {
    let permutations = [([0, 1, 2], 0), ([1, 0, 2], 1), ([0, 2, 1], 1), ([2, 1, 0], 1), ([1, 2, 0], 0), ([2, 0, 1], 0)];
    let mut rotations = Vec::new();
    for (axes, parity) in &permutations[..[1, 2, 6][d - 1]] {
        for flips in (0..1usize << d).filter(|flips| flips.count_ones() % 2 == *parity) {
            rotations
                .push((0..1 << d).map(|k| (0..d).map(|a| (k >> a & 1) << axes[a]).sum::<usize>() ^ flips).collect());
        }
    }
    rotations
}

/// Makes a grid of unit cells, in which cell k is turned by rotation `turn(k)`.
fn grid(counts: &[usize], turn: impl Fn(usize) -> usize) -> Result<Mesh> {
    let (d, n) = (counts.len(), [0, 1, 2].map(|axis| counts.get(axis).copied().unwrap_or(1)));
    let points: Vec<_> = (0..512).flat_map(|k| (0..d).map(move |axis| f64::from(k >> (3 * axis) & 7))).collect();
    let (rotations, mut cells) = (rotations(d), Vec::new());
    for cell in 0..n.iter().product() {
        let origin = cell % n[0] + 8 * (cell / n[0] % n[1]) + 64 * (cell / n[0] / n[1]);
        cells.extend(
            rotations[turn(cell) % rotations.len()].iter().map(|k| origin + (k & 1) + 4 * (k & 2) + 16 * (k & 4)),
        );
    }
    Mesh::from_arrays(&Arrays {
        dimension: d,
        space_dimension: d,
        order: 1,
        points: &points,
        cells: &cells,
        ..Arrays::default()
    })
}

/// Returns the position of each unknown of a unit cell or face, and the direction of the field that it measures.
///
/// On a unit cube the tangent and the normal of component c are both the cell's axis c. The components of a scalar
/// space stand for the coordinate axes.
fn functionals(element: Element, nodes: &[f64], entries: &[Entry]) -> Vec<(usize, Vector, Vector)> {
    let corner = |k: usize| [0, 1, 2].map(|c| nodes.get((c << element.dimension()) + k).copied().unwrap_or(0.0));
    let axes = [0, 1, 2]
        .map(|a| [0, 1, 2].map(|c| if a < element.dimension() { corner(1 << a)[c] - corner(0)[c] } else { 0.0 }));
    let block = element.size() / element.components;
    let functional = |(local, entry): (usize, &Entry)| {
        let (component, k) = (local / block, local % block);
        let [nx, ny, _] = element.shape(component);
        let t = [(0, k % nx), (1, k / nx % ny), (2, k / nx / ny)].map(|(a, i)| element.nodes(component, a).points()[i]);
        let position = [0, 1, 2].map(|c| corner(0)[c] + (0..3).map(|a| t[a] * axes[a][c]).sum::<f64>());
        let scalar = matches!(element.family, Family::H1 | Family::L2);
        let direction = if scalar { [0, 1, 2].map(|c| f64::from(c == component)) } else { axes[component] };
        Some((entry.index()?, position, direction.map(|x| if entry.negated() { -x } else { x })))
    };
    entries.iter().enumerate().filter_map(functional).collect()
}

fn close(a: Vector, b: Vector) -> bool {
    (0..3).all(|c| (a[c] - b[c]).abs() < 1e-13)
}

/// Returns the position and direction of every unknown, having checked that all its cells agree on them.
fn meanings(mesh: &Mesh, numbering: &Numbering) -> Vec<(Vector, Vector)> {
    let (element, mut meanings) = (numbering.element(0), vec![None; numbering.len()]);
    for cell in 0..mesh.cells() {
        for (index, x, v) in functionals(element, mesh.cell_nodes(cell), numbering.cell(cell)) {
            let first = *meanings[index].get_or_insert((x, v));
            assert!(close(first.0, x) && close(first.1, v), "{element:?}: {first:?} against {x:?}, {v:?}");
        }
    }
    meanings.into_iter().map(|meaning| meaning.expect("every unknown is in a cell")).collect()
}

/// Checks every space on a grid: the unknowns agree, and are as many as in a tensor product of 1D spaces.
fn assert_conforming(mesh: &Mesh, counts: &[usize]) -> Result<()> {
    let d = counts.len();
    for family in [Family::H1, Family::L2, Family::Hcurl, Family::Hdiv].into_iter().take(2 * d) {
        for p in 1..=4 {
            let along = |c: usize, axis: usize| match family {
                Family::L2 => counts[axis] * (p + 1),
                Family::Hcurl => counts[axis] * p + usize::from(axis != c),
                Family::Hdiv => counts[axis] * p + usize::from(axis == c),
                _ => counts[axis] * p + 1,
            };
            let element = element(family, p, d);
            let expected: usize =
                (0..element.components).map(|c| (0..d).map(|axis| along(c, axis)).product::<usize>()).sum();
            assert_eq!(meanings(mesh, &Numbering::new(mesh, element)?).len(), expected, "{element:?}");
        }
    }
    Ok(())
}

#[test]
fn two_cells_agree_in_every_relative_rotation() -> Result<()> {
    for (counts, turns) in [(&[2, 1][..], 4), (&[2, 1, 1], 24)] {
        assert_eq!(rotations(counts.len()).len(), turns);
        for turn in 0..turns {
            for first in [0, 7 * turn + 3] {
                assert_conforming(&grid(counts, |cell| [first, turn][cell])?, counts)?;
            }
        }
    }
    Ok(())
}

#[test]
fn grids_of_rotated_cells_conform() -> Result<()> {
    for counts in [&[5][..], &[5, 4], &[4, 3, 3]] {
        assert_conforming(&grid(counts, |cell| cell * cell * 7 % 31)?, counts)?;
    }
    Ok(())
}

#[test]
fn components_are_interleaved_and_cells_touch_unknowns_in_order() -> Result<()> {
    let mesh = grid(&[3, 2, 2], |cell| 5 * cell)?;
    for family in [Family::H1, Family::L2] {
        let scalar = Numbering::new(&mesh, Element { components: 1, ..element(family, 3, 3) })?;
        let (pair, mut touched) = (Numbering::new(&mesh, element(family, 3, 3))?, 0);
        for cell in 0..mesh.cells() {
            let nodes = scalar.cell(cell);
            let expected = (0..2).flat_map(|c| nodes.iter().map(move |node| Entry(2 * node.0 + c)));
            assert!(expected.eq(pair.cell(cell).iter().copied()));
            touched += nodes.iter().filter(|node| node.0 >= touched).count() as u32;
            assert!(nodes.iter().all(|node| node.0 < touched));
        }
    }
    Ok(())
}

#[test]
fn traces_measure_values_tangents_and_outward_fluxes() -> Result<()> {
    for counts in [&[2][..], &[2, 2], &[2, 2, 2]] {
        let (mesh, d) = (grid(counts, |cell| 7 * cell + 1)?, counts.len());
        for family in [Family::H1, Family::Hcurl, Family::Hdiv].into_iter().take(2 * d - 1) {
            let numbering = Numbering::new(&mesh, element(family, 3, d))?;
            let (meanings, trace) =
                (meanings(&mesh, &numbering), numbering.element(0).trace(CellShape::tensor(d - 1).into()));
            let restriction = numbering.trace(0, trace, mesh.outer_faces());
            // A flux has the nodes of `l2`.
            let trace = if family == Family::Hdiv { Element { family: Family::L2, order: 2, ..trace } } else { trace };
            let masked = numbering.on_faces(0, mesh.outer_faces(), |component| component == 1);
            assert_eq!((restriction.cells(), masked.cells()), (d << d, d << d));
            for (k, &face) in mesh.outer_faces().iter().enumerate() {
                let functionals = functionals(trace, &mesh.face_nodes(face), restriction.cell(k));
                for &(index, x, v) in &functionals {
                    let outward =
                        [0, 1, 2].map(|c| if c < d && (x[c] - 1.0).abs() == 1.0 { (x[c] - 1.0) * v[0] } else { 0.0 });
                    let v = if family == Family::Hdiv { outward } else { v };
                    assert!(close(meanings[index].0, x) && close(meanings[index].1, v), "{family} in {d}D");
                }
                let kept = functionals.iter().map(|f| f.0).filter(|index| family != Family::H1 || index % 2 == 1);
                assert!(kept.eq(masked.cell(k).iter().filter_map(|entry| entry.index())));
                let whole = numbering.cell(face.cell as usize);
                assert!(masked.cell(k).iter().zip(whole).all(|(a, b)| *a == Entry::ABSENT || a == b));
            }
        }
    }
    Ok(())
}

#[test]
fn h1_is_continuous_round_a_moebius_strip() -> Result<()> {
    let point = |k: usize| {
        let (angle, across) = ((k / 2) as f64 * std::f64::consts::TAU / 7.0, (k % 2) as f64 - 0.5);
        let radius = 3.0 + across * (angle / 2.0).cos();
        [radius * angle.cos(), radius * angle.sin(), across * (angle / 2.0).sin()]
    };
    let points: Vec<_> = (0..14).flat_map(point).collect();
    let cells: Vec<_> = (0..6).flat_map(|k| 2 * k..2 * k + 4).chain([12, 13, 1, 0]).collect();
    let arrays =
        Arrays { dimension: 2, space_dimension: 3, order: 1, points: &points, cells: &cells, ..Arrays::default() };
    let mesh = Mesh::from_arrays(&arrays)?;
    let numbering = Numbering::new(&mesh, Element { components: 1, ..element(Family::H1, 4, 2) })?;
    let (t, mut heights) = (numbering.element(0).nodes(0, 0).points(), vec![None; 7 * 4 * 5]);
    assert_eq!(numbering.len(), heights.len());
    for cell in 0..7 {
        for (k, entry) in numbering.cell(cell).iter().enumerate() {
            let (z, s, t) = (&mesh.cell_nodes(cell)[8..], t[k % 5], t[k / 5]);
            let height = (1.0 - t) * ((1.0 - s) * z[0] + s * z[1]) + t * ((1.0 - s) * z[2] + s * z[3]);
            assert!((*heights[entry.0 as usize].get_or_insert(height) - height).abs() < 1e-14);
        }
    }
    assert!(Numbering::new(&mesh, element(Family::Hdiv, 1, 2)).unwrap_err().to_string().contains("plane 2D mesh"));
    Ok(())
}

#[test]
fn refusals_name_their_cause() -> Result<()> {
    let mesh = Mesh::unit_box(&[2, 2, 2])?;
    for (element, kind, words) in [
        (element(Family::H1, 0, 3), ErrorKind::Argument, "lowest is 1"),
        (element(Family::H1, 1, 2), ErrorKind::Argument, "dimension 2"),
        (element(Family::L2, usize::MAX, 3), ErrorKind::Limit, "limit of 23"),
        (Element { components: 1, ..element(Family::Hcurl, 1, 3) }, ErrorKind::Argument, "has 3 components"),
        (Element { components: usize::MAX, ..element(Family::H1, 1, 3) }, ErrorKind::Limit, "limit of 256"),
    ] {
        let error = Numbering::new(&mesh, element).unwrap_err();
        assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
    }
    let constants = Numbering::new(&mesh, element(Family::L2, 0, 3))?;
    assert_eq!(constants.len(), 16);

    Ok(())
}
