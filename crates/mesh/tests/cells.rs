//! Building, checking, ordering and refining meshes.

use std::f64::consts::PI;
use sumfact_core::{ErrorKind, Result};
use sumfact_mesh::{Arrays, Face, Group, Mesh, RawMesh};

/// Makes multilinear cells.
fn flat(dimension: usize, space_dimension: usize, points: &[f64], cells: &[usize]) -> Result<Mesh> {
    Mesh::from_arrays(&Arrays { dimension, space_dimension, order: 1, points, cells, ..Arrays::default() })
}

/// Makes one cell that interpolates a map.
fn mapped<const S: usize>(dimension: usize, order: usize, map: impl Fn([f64; 3]) -> [f64; S]) -> Result<Mesh> {
    let n = order + 1;
    let cells: Vec<_> = (0..n.pow(dimension as u32)).collect();
    let points: Vec<_> =
        cells.iter().flat_map(|k| map([k % n, k / n % n, k / n / n].map(|i| i as f64 / order as f64))).collect();
    Mesh::from_arrays(&Arrays {
        dimension,
        space_dimension: S,
        order,
        points: &points,
        cells: &cells,
        ..Arrays::default()
    })
}

/// Returns the cells of a mesh in the given order, without groups.
fn to_raw(mesh: &Mesh, cells: impl Iterator<Item = usize> + Clone) -> RawMesh {
    RawMesh {
        dimension: mesh.dimension(),
        space_dimension: mesh.space_dimension(),
        order: mesh.order(),
        vertices: cells.clone().flat_map(|cell| mesh.cell_vertices(cell)).copied().collect(),
        nodes: cells.clone().flat_map(|cell| mesh.cell_nodes(cell)).copied().collect(),
        tags: cells.map(|cell| mesh.tag(cell)).collect(),
        ..RawMesh::default()
    }
}

/// Makes a box that is periodic in every direction.
fn torus(counts: &[usize]) -> Result<Mesh> {
    let mesh = Mesh::unit_box(counts)?;
    let (mut raw, corners) = (to_raw(&mesh, 0..mesh.cells()), 1 << counts.len());
    for (k, vertex) in raw.vertices.iter_mut().enumerate() {
        let x = |axis: usize| mesh.cell_nodes(k / corners)[axis * corners + k % corners];
        *vertex =
            counts.iter().enumerate().fold(0, |id, (a, &n)| id * n + (x(a) * n as f64).round() as usize % n) as u32;
    }
    Mesh::new(raw)
}

/// Makes a row of unit-high quadrilaterals between the given abscissae, below and above.
fn strip(below: &[f64], above: &[f64]) -> Result<Mesh> {
    let points: Vec<_> = below.iter().zip(above).flat_map(|(&a, &b)| [a, 0.0, b, 1.0]).collect();
    flat(2, 2, &points, &(0..below.len() - 1).flat_map(|i| [0, 2, 1, 3].map(|k| 2 * i + k)).collect::<Vec<_>>())
}

#[track_caller]
fn assert_refused(result: Result<Mesh>, kind: ErrorKind, words: &str) {
    let error = result.map(|mesh| mesh.cells()).expect_err(words);
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
}

#[test]
fn a_box_has_its_entities_and_named_sides() -> Result<()> {
    let mesh = Mesh::unit_box(&[2, 3, 4])?;
    assert_eq!(mesh.entity_counts(), [60, 40 + 45 + 48, 36 + 32 + 30, 24]);
    assert_eq!((mesh.outer_faces().len(), mesh.regions().len(), mesh.regions()[0].id), (52, 1, 1));
    for (mesh, factor) in [(mesh.refine(0)?, 1), (mesh.refine(2)?, 16)] {
        assert!((mesh.measure() - 1.0).abs() < 1e-13);
        let expected = [("xmin", 12), ("xmax", 12), ("ymin", 8), ("ymax", 8), ("zmin", 6), ("zmax", 6)];
        assert_eq!(mesh.boundaries().len(), 6);
        for (side, (group, (name, count))) in mesh.boundaries().iter().zip(expected).enumerate() {
            assert_eq!(
                (group.id, group.name.as_deref(), group.members.len()),
                (side as i64 + 1, Some(name), count * factor)
            );
            for &face in &group.members {
                assert_eq!(mesh.face_nodes(face)[side / 2 * 4..][..4], [(side % 2) as f64; 4]);
            }
        }
    }
    let line = Mesh::unit_box(&[3])?;
    assert_eq!(line.face_nodes(line.boundaries()[1].members[0]), [1.0]);
    Ok(())
}

#[test]
fn aligned_runs_of_cells_are_cubes_whatever_the_input_order() -> Result<()> {
    let mesh = Mesh::unit_box(&[8, 8, 8])?;
    for (run, width) in [(8, 0.25), (64, 0.5)] {
        for nodes in mesh.nodes().chunks(24 * run) {
            for axis in 0..3 {
                let values = || nodes.chunks(8).skip(axis).step_by(3).flatten().copied();
                assert_eq!(values().fold(0.0, f64::max) - values().fold(1.0, f64::min), width);
            }
        }
    }
    let mesh = Mesh::unit_box(&[21, 22, 23])?;
    let shuffled = |step: usize| Mesh::new(to_raw(&mesh, (0..mesh.cells()).map(|k| k * step % mesh.cells())));
    assert!(shuffled(1)?.nodes() == shuffled(1009)?.nodes());
    Ok(())
}

#[test]
fn refinement_follows_curved_geometry() -> Result<()> {
    // The volume under z = 1 + x³y², given left-handed; a parabola; and a sector of a cylinder.
    let solid = mapped(3, 3, |[y, x, z]| [x, y, z * (1.0 + x.powi(3) * y * y)])?;
    let curve = mapped(1, 2, |[x, ..]| [x, x * x])?;
    let surface = mapped(2, 14, |[t, z, _]| [(t * PI / 2.0).cos(), (t * PI / 2.0).sin(), 2.0 * z])?;
    let arc = 5f64.sqrt() / 2.0 + 2f64.asinh() / 4.0;
    for (mesh, exact, tolerance) in [(&solid, 13.0 / 12.0, 1e-13), (&curve, arc, 1e-9), (&surface, PI, 1e-9)] {
        for times in 0..3 {
            let fine = mesh.refine(times)?;
            assert_eq!(fine.cells(), 1 << (times * mesh.dimension()));
            assert!((fine.measure() - exact).abs() < tolerance, "{} for {exact}", fine.measure());
            assert_eq!(Mesh::new(to_raw(&fine, 0..fine.cells()))?.entity_counts(), fine.entity_counts());
        }
    }
    for nodes in curve.refine(3)?.nodes().chunks(6) {
        assert!((0..3).all(|k| (nodes[3 + k] - nodes[k] * nodes[k]).abs() < 1e-15));
    }
    Ok(())
}

#[test]
fn periodic_meshes_close_up_unless_they_are_too_thin() -> Result<()> {
    assert_eq!(torus(&[3, 3, 4])?.entity_counts(), [36, 108, 108, 36]);
    let fine = torus(&[3, 4])?.refine(1)?;
    assert_eq!((fine.entity_counts(), fine.outer_faces().len()), ([48, 96, 48, 0], 0));
    for counts in [&[1][..], &[2], &[2, 5], &[3, 1], &[3, 3, 2]] {
        assert_refused(torus(counts), ErrorKind::Mesh, "at least three cells across");
    }
    // Two edges go round the period at the bottom, and the cells on them have no other vertices in common.
    let nodes = vec![0.0, 2.0, 0.0, 1.0, 0.0, 0.0, 1.0, 1.0, 2.0, 4.0, 2.0, 3.0, 0.0, 0.0, 1.0, 1.0];
    let (vertices, tags) = (vec![0, 1, 2, 3, 1, 0, 4, 5], vec![0, 1]);
    let raw = RawMesh { dimension: 2, space_dimension: 2, order: 1, vertices, nodes, tags, ..RawMesh::default() };
    assert_refused(Mesh::new(raw), ErrorKind::Mesh, "different edges between the same two vertices");
    Ok(())
}

#[test]
fn groups_follow_their_cells_and_faces() -> Result<()> {
    let group = |id, members| Group { id, name: None, members };
    let point = |vertex| [vertex, u32::MAX, u32::MAX, u32::MAX];
    let mesh = Mesh::new(RawMesh {
        dimension: 1,
        space_dimension: 1,
        order: 1,
        vertices: vec![30, 20, 0, 10, 10, 20],
        nodes: vec![3.0, 2.0, 0.0, 1.0, 1.0, 2.0],
        tags: vec![7, 8, 9],
        regions: vec![group(4, vec![0, 2]), group(1, vec![0, 0])],
        boundaries: vec![Group { id: 5, name: None, members: vec![point(30), point(20), point(15), point(99)] }],
        ..RawMesh::default()
    })?;
    assert_eq!((mesh.nodes(), [0, 1, 2].map(|cell| mesh.tag(cell))), (&[0.0, 1.0, 1.0, 2.0, 2.0, 3.0][..], [8, 9, 7]));
    assert_eq!(mesh.regions(), [group(1, vec![2]), group(2, vec![0]), group(4, vec![1, 2])]);
    assert_eq!(mesh.boundaries()[0].members, [0, 1].map(|side| Face { cell: 2, side }));
    assert_eq!(mesh.outer_faces(), [Face { cell: 0, side: 0 }, Face { cell: 2, side: 1 }]);
    assert!(mesh.notices()[0].contains("clockwise") && mesh.notices()[1].contains("no cell"));
    let fine = mesh.refine(1)?;
    assert_eq!((fine.tag(3), &fine.regions()[0]), (9, &group(1, vec![4, 5])));
    assert_eq!(fine.boundaries()[0].members, [Face { cell: 4, side: 0 }, Face { cell: 5, side: 1 }]);
    Ok(())
}

#[test]
fn sound_cells_of_extreme_shape_are_accepted() -> Result<()> {
    let straight_corner = flat(2, 2, &[0.0, 0.0, 1.0, 0.0, 0.0, 1.0, 0.5, 0.5], &[0, 1, 2, 3])?;
    let needle = mapped(3, 1, |[x, y, z]| [5.0 + x, 1e-8 * y, 1e-8 * z])?;
    let far = mapped(3, 2, |x| x.map(|x| 4e6 + x / 1024.0))?;
    let tiny = mapped(2, 1, |[x, y, _]| [1e-20 * y, 1e-20 * x])?;
    for (mesh, exact) in [(straight_corner, 0.5), (needle, 1e-16), (far, 2f64.powi(-30)), (tiny, 1e-40)] {
        assert!((mesh.measure() / exact - 1.0).abs() < 1e-12, "{} for {exact}", mesh.measure());
    }
    // Three curves meet at a point, and a slit has two outer edges in one place.
    assert_eq!(flat(1, 2, &[0.0, 0.0, 1.0, 0.0, 0.0, 1.0, -1.0, 0.0], &[0, 1, 0, 2, 0, 3])?.outer_faces().len(), 3);
    let points: Vec<_> = (0..9).chain([5]).flat_map(|k| [k % 3, k / 3].map(f64::from)).collect();
    assert_eq!(flat(2, 2, &points, &[0, 1, 3, 4, 1, 2, 4, 5, 3, 4, 6, 7, 4, 9, 7, 8])?.outer_faces().len(), 10);
    Ok(())
}

#[test]
fn bad_cells_are_refused_with_their_cause_and_place() {
    let refused = |result, words| assert_refused(result, ErrorKind::Mesh, words);
    refused(strip(&[0.0, 1.0, 2.0], &[0.0, 3.0, 2.0]), "cell 1 near (2.0, 0.5) is tangled");
    refused(strip(&[0.0, 1.0, 1.0], &[0.0, 1.0, 1.0]), "cell 1 near (1.0, 0.5) is collapsed");
    refused(strip(&[0.0, 2.0, 1.5, 3.0], &[0.0, 2.0, 1.5, 3.0]), "folded");
    refused(strip(&[0.0, 1.0, f64::NAN], &[0.0, 1.0, 2.0]), "cell 1 has a coordinate that is not a finite");
    refused(mapped(3, 1, |[x, y, z]| [x, y, z * (1.0 - 1.1 * x * y)]), "tangled");
    refused(mapped(2, 3, |[x, y, _]| [(x - 0.5).powi(3) - 0.01 * x, y]), "tangled");
    refused(mapped(2, 1, |[x, y, _]| [x, y * (x - 0.4), 0.3 * x]), "tangled");
    refused(mapped(1, 1, |_| [1.0, 2.0]), "collapsed");
    refused(flat(1, 1, &[0.0, 1.0], &[0, 0]), "vertex twice");
    refused(flat(1, 2, &[0.0, 0.0, 1.0, 1.0], &[0, 1, 1, 0]), "same vertices");
    refused(flat(1, 1, &[0.0, 1.0, 2.0, 3.0], &[0, 1, 1, 2, 1, 3]), "more than two cells");
    refused(flat(2, 2, &[], &[]), "no cells");
    refused(flat(3, 2, &[], &[]), "dimension 3 in a space of dimension 2");
    assert_refused(flat(1, 1, &[0.0, 1.0], &[0, 1, 1, 2]), ErrorKind::Argument, "cell 1 uses point 2");
    assert_refused(flat(2, 2, &[0.0, 1.0], &[0, 1, 1]), ErrorKind::Argument, "4 numbers each");
}

#[test]
fn a_fold_between_the_samples_is_found_and_a_near_one_is_not() -> Result<()> {
    // |J| = 3 (x − a)² + 3 (y − b)² + 3 (z − c)² + ε, whose least value ε is at no sample.
    let dip = |[x, y, z]: [f64; 3], [a, b, c]: [f64; 3], d: usize, least: f64| {
        let across = [y - b, z - c][..d - 1].iter().map(|t| 3.0 * t * t).sum::<f64>();
        (x - a).powi(3) + x * (across + least)
    };
    for at in [[0.37, 0.61, 0.2], [0.03, 0.9, 0.55]] {
        for least in [-1e-4, 1e-4] {
            let cells = [
                mapped(1, 3, |x| [dip(x, at, 1, least)]),
                mapped(2, 3, |x| [dip(x, at, 2, least), x[1]]),
                mapped(2, 3, |x| [dip(x, at, 2, least), x[1], 2.0 * x[1]]),
                mapped(3, 3, |x| [dip(x, at, 3, least), x[1], x[2]]),
                mapped(3, 5, |x| [x[1], dip(x, at, 3, least), x[2]]),
            ];
            for cell in cells {
                if least < 0.0 {
                    assert_refused(cell, ErrorKind::Mesh, "tangled");
                } else {
                    assert!(cell?.measure() > 0.0);
                }
            }
        }
    }
    // |J| may vanish on a whole side, as in a quarter-point element.
    assert!((mapped(3, 2, |[x, y, z]| [x * x, y * (1.0 + z), z])?.measure() - 1.5).abs() < 1e-12);
    Ok(())
}

#[test]
fn hanging_nodes_are_refused_by_name() {
    let plane = [[0.0, 0.0], [1.0, 0.0], [0.0, 2.0], [1.0, 2.0], [2.0, 0.0], [1.0, 0.7], [2.0, 0.7], [2.0, 2.0]];
    let quads = [0, 1, 2, 3, 1, 4, 5, 6, 5, 6, 3, 7];
    let words = "non-conforming: cell 1 has a hanging node at (1.0, 0.7";
    assert_refused(flat(2, 2, plane.as_flattened(), &quads), ErrorKind::Mesh, words);
    let points: Vec<_> = [0.0, 1.0].iter().flat_map(|&z| plane.map(|[x, y]| [x, y, z])).collect();
    let hexes: Vec<_> = quads.chunks(4).flat_map(|quad| (0..8).map(|k| quad[k % 4] + k / 4 * 8)).collect();
    assert_refused(flat(3, 3, points.as_flattened(), &hexes), ErrorKind::Mesh, "non-conforming");
}

#[test]
fn sizes_beyond_the_limits_are_refused_before_any_work() -> Result<()> {
    assert_refused(Mesh::unit_box(&[100_000; 3]), ErrorKind::Limit, "1.000e15 cells");
    assert_refused(Mesh::unit_box(&[usize::MAX; 3]), ErrorKind::Limit, "use fewer cells");
    assert_refused(Mesh::unit_box(&[3, 0]), ErrorKind::Argument, "3x0");
    for times in [10, 30, usize::MAX] {
        assert_refused(Mesh::unit_box(&[1, 1, 1])?.refine(times), ErrorKind::Limit, "refine fewer times");
    }
    assert_refused(mapped(1, 24, |[x, ..]| [x]), ErrorKind::Limit, "order 24");
    Ok(())
}
