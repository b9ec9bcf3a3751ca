//! Reading Gmsh and MFEM files.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use sumfact_core::line::Line;
use sumfact_mesh::{Group, Mesh};

fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/meshes").join(name)
}

fn read(name: &str) -> Mesh {
    Mesh::read(&sample(name), Default::default()).unwrap()
}

fn tensor(mesh: Mesh) -> Mesh {
    if mesh.is_tensor() { mesh } else { mesh.split().unwrap() }
}

fn text(name: &str) -> String {
    fs::read_to_string(sample(name)).unwrap()
}

fn parse(text: &str) -> Mesh {
    Mesh::parse(text.as_bytes(), Default::default()).unwrap()
}

/// Lists groups as `id name size`.
fn listing<M>(groups: &[Group<M>]) -> String {
    let line =
        |group: &Group<M>| format!("{} {} {}", group.id, group.name.as_deref().unwrap_or("-"), group.members.len());
    groups.iter().map(line).collect::<Vec<_>>().join(", ")
}

/// Returns the points in coordinates that are stored by component.
fn points(mesh: &Mesh, nodes: &[f64]) -> Vec<[f64; 3]> {
    let count = nodes.len() / mesh.space_dimension();
    (0..count).map(|i| [0, 1, 2].map(|axis| nodes.get(axis * count + i).copied().unwrap_or(0.0))).collect()
}

fn close(a: [f64; 3], b: [f64; 3]) -> bool {
    (0..3).all(|axis| (a[axis] - b[axis]).abs() < 1e-11)
}

/// A Gmsh 2.2 file with the nodes of the unit cube, and these elements and further sections.
fn gmsh(elements: &[&str], more: &str) -> String {
    let nodes = "1 0 0 0\n2 1 0 0\n3 1 1 0\n4 0 1 0\n5 0 0 1\n6 1 0 1\n7 1 1 1\n8 0 1 1";
    let (count, elements) = (elements.len(), elements.join("\n"));
    format!(
        "$MeshFormat\n2.2 0 8\n$EndMeshFormat\n$Nodes\n8\n{nodes}\n$EndNodes\n\
         $Elements\n{count}\n{elements}\n$EndElements\n{more}"
    )
}

const TWO_SQUARES: &str = "MFEM mesh v1.3\ndimension 2 # a comment\nelements 2\n4 3 0 1 4 3\n9 3 1 2 5 4\n\
    attribute_sets 3\n\"tôle #1\" 1 9\n\"both\" 2 4 9\n\"unused\" 1 5\nboundary 2\n1 1 0 3\n2 1 2 5\n\
    bdr_attribute_sets 1\n\"ends\" 2 1 2\nvertices 6 2\n0 0\n1 0\n2 0\n0 1\n1 1\n2 1\nmfem_mesh_end\n";

#[test]
fn sizes_and_measures_agree_with_an_independent_reader() {
    // The dimension, space dimension, order and cells, and the measure, from MFEM 4.10.
    let expected = [
        ("arc.mesh", [1, 2, 1, 7], 2.1739677276834577),
        ("dome-o4.msh", [3, 3, 4, 4], 0.5236059203761483),
        ("elbow-o2-binary.msh", [3, 3, 2, 36], 0.6732564536984812),
        ("elbow-o2-serendipity.msh", [3, 3, 2, 36], 0.6729922083485629),
        ("elbow-o2-v22.msh", [3, 3, 2, 36], 0.6732564536984809),
        ("elbow-o3.msh", [3, 3, 3, 24], 0.673346297753644),
        ("elbow-o4-binary.msh", [3, 3, 4, 24], 0.6733241334067677),
        ("elbow-points-lines.msh", [3, 3, 1, 36], 0.6412257587824294),
        ("helix-p3.mesh", [1, 3, 3, 9], 4.272001823046806),
        ("hexes-p2.mesh", [3, 3, 2, 11], 1.045653361157021),
        ("hexes-p4.mesh", [3, 3, 4, 7], 0.9983323800392854),
        ("plate-o2-parametric.msh", [2, 2, 2, 41], 1.848315629543168),
        ("plate-o2-serendipity.msh", [2, 2, 2, 41], 1.8483156295431677),
        ("plate-o3-clockwise.msh", [2, 2, 3, 41], 1.8478946491578128),
        ("plate-o4.msh", [2, 2, 4, 41], 1.8479459138917833),
        ("plate-sparse-tags-v22.msh", [2, 2, 1, 41], 1.8742531113704994),
        ("plate-sparse-tags.msh", [2, 2, 2, 41], 1.848315629543168),
        ("quads-p2-discontinuous.mesh", [2, 2, 2, 9], 1.537768259595381),
        ("quads-p3.mesh", [2, 2, 3, 11], 1.4326396809452595),
        ("quads-periodic.mesh", [2, 2, 1, 15], 1.0),
        ("saddle-p2.mesh", [2, 3, 2, 12], 1.752922008785107),
        ("shell-o2.msh", [2, 3, 2, 25], 1.349447880600531),
        ("wire-o3.msh", [1, 3, 3, 8], 2.4980951994441614),
    ];
    for (name, sizes, measure) in expected {
        let mesh = read(name);
        assert_eq!([mesh.dimension(), mesh.space_dimension(), mesh.order(), mesh.cells()], sizes, "{name}");
        assert!((mesh.measure() / measure - 1.0).abs() < 1e-10, "{name}: {}", mesh.measure());
    }
}

#[test]
fn neighbours_have_the_same_nodes_on_their_common_face() {
    let hexahedra = ["dome-o4.msh", "elbow-o3.msh", "elbow-o2-serendipity.msh", "hexes-p4.mesh"];
    for name in hexahedra.into_iter().chain(["dome-tetrahedra-o2.msh", "plate-o4.msh", "quads-p3.mesh"]) {
        let (mesh, mut first, mut shared) = (tensor(read(name)), HashMap::new(), 0);
        let sides = 2 * mesh.dimension();
        for (cell, side) in (0..sides * mesh.cells()).map(|i| (i / sides, i % sides)) {
            let corners = mesh.cell_vertices(cell).iter().enumerate();
            let mut key: Vec<_> = corners.filter(|(i, _)| i >> (side / 2) & 1 == side % 2).map(|(_, v)| v).collect();
            key.sort();
            let own = points(&mesh, &mesh.face_nodes(sumfact_mesh::Face { cell: cell as u32, side: side as u8 }));
            if let Some(other) = first.insert(key, own.clone()) {
                assert!(own.iter().all(|&a| other.iter().any(|&b| close(a, b))), "{name}, cell {cell}");
                shared += 1;
            }
        }
        assert_eq!(2 * shared + mesh.outer_faces().len(), sides * mesh.cells(), "{name}");
    }
}

#[test]
fn every_node_of_a_sheared_cube_lies_where_the_shear_puts_it() {
    for (name, order, degree) in [
        ("prisms-tetrahedra-o5.msh", 5, 5),
        ("pyramids-o4.msh", 4, 4),
        ("pyramids-o2-serendipity.msh", 2, 2),
        ("slab-o5-v22.msh", 5, 5),
        ("slab-o3-serendipity.msh", 3, 2),
        ("sheared-tetrahedra-p4.mesh", 4, 4),
        ("sheared-tetrahedra-bernstein.mesh", 3, 1),
        ("sheared-prisms-p4.mesh", 4, 4),
        ("sheared-prisms-gauss.mesh", 2, 2),
        ("sheared-hexahedra-cubic.mesh", 3, 3),
    ] {
        let (mesh, line, n) = (read(name), Line::lobatto(order + 1).points, order + 1);
        assert_eq!(mesh.order(), order, "{name}");
        assert!((mesh.measure() - 1.0).abs() < 1e-11, "{name}");
        assert_eq!(mesh.boundaries().iter().map(|group| group.members.len()).sum::<usize>(), mesh.outer_faces().len());
        for cell in 0..mesh.cells() {
            // With the shear undone the cell is trilinear, so its rows of nodes are straight and evenly traced.
            let mut nodes = points(&mesh, mesh.cell_nodes(cell));
            nodes.iter_mut().for_each(|[x, y, z]| *x -= ((*y + 2.0 * *z) / 3.0).powi(degree));
            for (node, step) in (0..nodes.len()).flat_map(|node| [1, n, n * n].map(|step| (node, step))) {
                let i = node / step % n;
                let (a, b) = (nodes[node - i * step], nodes[node + (order - i) * step]);
                assert!(close(nodes[node], [0, 1, 2].map(|k| a[k] + line[i] * (b[k] - a[k]))), "{name}, cell {cell}");
            }
        }
    }
}

#[test]
fn splitting_keeps_the_curved_measure() {
    // The values are MFEM's, on the unsplit cells.
    for (name, measure) in [("dome-tetrahedra-o2.msh", 0.52272928651323), ("plate-triangles-o2.msh", 1.848315629543167)]
    {
        for mesh in [read(name), tensor(read(name))] {
            assert!((mesh.measure() / measure - 1.0).abs() < 1e-10, "{name}");
        }
    }
    assert_eq!(tensor(read("plate-mixed.msh")).cells(), 3 * 39 + 4 * 18);
}

/// Checks that the boundaries are the sides of the unit box that they are named for, and cover it.
fn assert_named_sides(mesh: &Mesh) {
    for group in mesh.boundaries() {
        let name = group.name.as_deref().unwrap();
        let (axis, level) = (usize::from(name.as_bytes()[0] - b'x'), f64::from(name.ends_with("max")));
        let mut nodes = group.members.iter().flat_map(|&face| points(mesh, &mesh.face_nodes(face)));
        assert!(nodes.all(|node| (node[axis] - level).abs() < 1e-14), "{name}");
    }
    assert_eq!(mesh.boundaries().iter().map(|group| group.members.len()).sum::<usize>(), mesh.outer_faces().len());
}

#[test]
fn splitting_keeps_groups_and_tags_even_in_a_partitioned_file() {
    for mesh in ["prisms-tetrahedra.msh", "prisms-tetrahedra-partitioned.msh"].map(read).map(tensor) {
        assert_eq!(listing(mesh.regions()), "1 prisms 24, 2 tetrahedra 96");
        assert_named_sides(&mesh);
        for (region, children, layer) in [(0, 6, -0.01..0.51), (1, 4, 0.49..1.01)] {
            for &cell in &mesh.regions()[region].members {
                assert!(mesh.cell_nodes(cell as usize)[16..].iter().all(|z| layer.contains(z)));
                let siblings = (0..mesh.cells()).filter(|&other| mesh.tag(other) == mesh.tag(cell as usize));
                assert_eq!(siblings.count(), children);
            }
        }
    }
}

#[test]
fn a_cell_in_two_groups_is_read_once() {
    for name in ["slab-o5-v22.msh", "slab-o3-serendipity.msh"] {
        assert_eq!(listing(read(name).regions()), "1 hexahedra 1, 2 prisms 2, 3 all 3", "{name}");
    }
}

#[test]
fn entities_stand_in_where_there_are_no_groups() {
    let mesh = parse(&gmsh(&["1 15 2 0 1 7", "2 1 2 0 5 1 2", "3 3 2 0 8 1 2 3 4"], ""));
    assert_eq!((listing(mesh.regions()), listing(mesh.boundaries())), ("8 - 1".into(), "5 - 1".into()));
    assert_eq!(mesh.space_dimension(), 2, "a stray point off the plane does not count");
}

#[test]
fn periodic_meshes_have_the_topology_of_a_ring_or_torus_and_keep_their_size() {
    for (name, outer_faces) in [
        ("periodic-square.msh", 8),
        ("periodic-square-v22.msh", 8),
        ("periodic-cube.msh", 18),
        ("periodic-cube-binary.msh", 18),
        ("periodic-cube-v22-binary.msh", 18),
        ("periodic-tetrahedra.msh", 0),
    ] {
        let mesh = read(name);
        let [vertices, edges, faces, volumes] = mesh.entity_counts();
        assert_eq!((vertices + faces, mesh.outer_faces().len()), (edges + volumes, outer_faces), "{name}");
        assert!((mesh.measure() - 1.0).abs() < 1e-12, "{name}");
    }
    assert_eq!(read("periodic-cube.msh").entity_counts()[0], 3 * 3 * 4);
}

#[test]
fn binary_files_are_read_in_either_byte_order_and_word_size() {
    for (big_endian, word) in [(false, 4), (false, 8), (true, 4), (true, 8)] {
        let number = |bits: u64, size: usize| {
            if big_endian { bits.to_be_bytes()[8 - size..].to_vec() } else { bits.to_le_bytes()[..size].to_vec() }
        };
        let numbers = |values: &[u64], size| values.iter().flat_map(|&value| number(value, size)).collect::<Vec<_>>();
        let file = [
            format!("$MeshFormat\n4.1 1 {word}\n").into_bytes(),
            number(1, 4),
            b"\n$EndMeshFormat\n$Nodes\n".to_vec(),
            [numbers(&[1, 2, 10, 32], word), numbers(&[1, 7, 0], 4), numbers(&[2, 10, 32], word)].concat(),
            numbers(&[1.0, 0.0, 0.0, 4.0, 4.0, 0.0].map(f64::to_bits), 8),
            b"\n$EndNodes\n$Elements\n".to_vec(),
            [numbers(&[1, 1, 9, 9], word), numbers(&[1, 7, 1], 4), numbers(&[1, 9, 10, 32], word)].concat(),
            b"\n$EndElements\n".to_vec(),
        ];
        let mesh = Mesh::parse(&file.concat(), Default::default()).unwrap();
        assert_eq!((mesh.nodes(), mesh.tag(0)), (&[1.0, 4.0, 0.0, 4.0][..], 9));
    }
}

#[test]
fn attribute_sets_name_an_attribute_or_make_a_further_group() {
    let mesh = parse(TWO_SQUARES);
    assert_eq!(listing(mesh.regions()), "4 - 1, 9 tôle #1 1, 10 both 2");
    assert_eq!(listing(mesh.boundaries()), "1 - 1, 2 - 1, 3 ends 2");
}

#[test]
fn inline_meshes_fill_their_box() {
    for (shape, cells) in
        [("segment", 2), ("quad", 6), ("tri", 12), ("hex", 24), ("wedge", 48), ("tet", 144), ("pyramid", 144)]
    {
        let file =
            format!("MFEM INLINE mesh v1.0\ntype = {shape}\nnx = 2; ny=3\nnz = 4 # deep\nsx = 1\nsy = 1\nsz = 1");
        let mesh = parse(&file);
        assert_eq!(mesh.cells(), cells, "{shape}");
        assert_named_sides(&mesh);
        assert!((parse(&file.replace("sx = 1", "sx = 2.5")).measure() - 2.5).abs() < 1e-12, "{shape}");
    }
    let square = parse("MFEM INLINE mesh v1.0\ntype = quad\nnx = 2\nny = 3\nsx = 1\nsy = 1");
    assert_eq!(listing(square.boundaries()), "1 ymin 2, 2 xmax 3, 3 ymax 2, 4 xmin 3");
}

#[test]
fn line_ends_spaces_and_unknown_sections_change_nothing() {
    let whole = |mesh: Mesh| (mesh.nodes().to_vec(), listing(mesh.regions()), listing(mesh.boundaries()));
    for file in [text("plate-o1.msh"), text("plate-o2-v22.msh"), text("quads-p3.mesh"), TWO_SQUARES.into()] {
        let comments = file.replace("$Nodes\n", "$Notes\n$Nodes \"#\n$EndNotes\n$Nodes\n");
        let ends = ["\r\n", " \t\n", "\n\n  "].map(|end| file.replace('\n', end));
        for variant in ends.into_iter().chain([format!("\u{feff}{file}"), file.trim_end().into(), comments]) {
            assert_eq!(whole(parse(&variant)), whole(parse(&file)));
        }
    }
    assert!(listing(read("plate-crlf.msh").boundaries()).contains("3 côté chaud "));
}

#[test]
fn what_cannot_be_used_is_refused_by_name() {
    let square = ["1 3 2 1 1 1 2 3 4"];
    let curved = text("quads-p3.mesh");
    for (file, words) in [
        ("MFEM NURBS mesh v1.0\n".into(), "line 1: NURBS"),
        ("MFEM NC mesh v1.0\n".into(), "non-conforming"),
        ("MFEM mesh v1.1\n".into(), "non-conforming"),
        ("MFEM mesh v9\n".into(), "`MFEM mesh v9` is not supported"),
        ("MFEM INLINE mesh v1.0\ntype = quad\nnx = 2\nsx = 1".into(), "ny and sy"),
        ("MFEM INLINE mesh v1.0\ntype=tri\nnx=999999999999\nny=999999999999\nsx=1\nsy=1".into(), "lower nx"),
        (TWO_SQUARES.replace("9 3 1 2 5 4", "9 3 1 2 6 4"), "line 5: there is no vertex 6"),
        (TWO_SQUARES.replace("9 3 1 2 5 4", "9 3 1 2 2 4"), "line 5: the element uses a vertex twice"),
        (TWO_SQUARES.replace("vertices 6", "vertices 4000000000"), "too short"),
        (curved.replace("H1_2D_P3", "ND_2D_P3"), "`ND_2D_P3` are not supported"),
        (curved.replace("H1_2D_P3", "H1_2D_P2"), "has 242 numbers, but needs 118"),
        (curved.replace("H1_2D_P3", "H1_2D_P24"), "order 1 to 23"),
        (gmsh(&["1 34 2 1 1 1 2 3"], ""), "element type 34"),
        (gmsh(&["1 15 2 1 1 1"], ""), "generate the mesh"),
        (gmsh(&square, "").replace("2.2", "3"), "format `3` is not supported"),
        (gmsh(&square, "").replace("8 0 1 1", "7 0 1 1"), "line 13: node 7 is defined twice"),
        (gmsh(&square, "$Notes\nno end\n"), "line 19: expected `$EndNotes`"),
        (gmsh(&square, "$Periodic\n1\n1 2 4\n2\n2 1\n3 4\n$EndPeriodic"), "three cells across"),
        (text("periodic-cube.msh").replace("16 1 0 0 1 ", "16 1 0 0 2 "), "their nodes do not match"),
        ("a part\n".into(), "not a mesh in a known format"),
    ] {
        let message = Mesh::parse(file.as_bytes(), Default::default()).unwrap_err().to_string();
        assert!(message.contains(words), "`{message}` lacks `{words}`");
    }
}

#[test]
fn a_broken_file_is_named_with_the_place_of_its_fault() {
    for (name, place) in [
        ("absurd-count-v22.msh", "line 284"),
        ("absurd-count.mesh", "line 7"),
        ("absurd-count.msh", "line 245"),
        ("collapsed.mesh", "cell 1"),
        ("empty.mesh", "the file is empty"),
        ("nan.mesh", "line 52"),
        ("nan.msh", "line 16"),
        ("negative-vertex.mesh", "line 8"),
        ("no-such-file.msh", "cannot read"),
        ("tangled-hex.mesh", "cell 3"),
        ("truncated-binary.msh", "byte 10234"),
        ("truncated-nodes.mesh", "line 247"),
        ("truncated.msh", "line 199"),
        ("unknown-node.msh", "line 283"),
        ("vertex-out-of-range.mesh", "line 8"),
    ] {
        let message = Mesh::read(&sample("broken").join(name), Default::default()).unwrap_err().to_string();
        assert!(message.contains(&format!("{name}: {place}")), "{message}");
    }
}

#[test]
fn a_folder_is_refused_as_such() {
    assert!(Mesh::read(&sample("broken"), Default::default()).unwrap_err().to_string().contains("is a folder"));
}

#[test]
#[cfg_attr(not(unix), ignore = "needs /dev/zero")]
fn an_endless_input_is_refused_by_its_start() {
    assert!(Mesh::read(Path::new("/dev/zero"), Default::default()).unwrap_err().to_string().contains("not a mesh"));
}

#[test]
#[cfg(unix)]
fn a_long_file_is_read_to_its_end_from_a_pipe() {
    use std::{io::Write, os::fd::AsRawFd};
    let long = text("quads.mesh").replace("\nvertices", &("\n".repeat(5 << 20) + "vertices"));
    let (reader, mut writer) = std::io::pipe().unwrap();
    std::thread::spawn(move || writer.write_all(long.as_bytes()));
    let piped = Mesh::read(Path::new(&format!("/dev/fd/{}", reader.as_raw_fd())), Default::default()).unwrap();
    assert_eq!(piped.measure(), read("quads.mesh").measure());
}

/// Damages a file as a slip or a bad copy might.
fn mutate(file: &mut Vec<u8>, random: &mut fastrand::Rng) {
    const WORDS: [&str; 12] =
        ["0", "1", "2", "3", "5", "11", "-1", "4294967295", "9223372036854775807", "1e308", "", "\""];
    let at = random.usize(..file.len());
    let start = file[..at].iter().rposition(u8::is_ascii_whitespace).map_or(0, |space| space + 1);
    let end = file[at..].iter().position(u8::is_ascii_whitespace).map_or(file.len(), |length| at + length);
    match random.u8(..8) {
        0 => file.truncate(at + 1),
        1 | 2 => file[at] = random.u8(..),
        3 => file[at] = file[random.usize(..file.len())],
        _ => drop(file.splice(start..end, WORDS[random.usize(..WORDS.len())].bytes().chain([b' ']))),
    }
}

#[test]
fn a_damaged_file_gives_an_error_or_a_sound_mesh() {
    let entries = ["", "formats"].into_iter().flat_map(|folder| fs::read_dir(sample(folder)).unwrap());
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let files = paths.iter().filter_map(|path| fs::read(path).ok()).filter(|file| file.len() < 11_000);
    let (mut random, mut outcomes) = (fastrand::Rng::with_seed(1), [0; 2]);
    for original in files.chain([TWO_SQUARES.into()]) {
        for _ in 0..60 {
            let mut file = original.clone();
            (0..random.u8(1..3)).for_each(|_| mutate(&mut file, &mut random));
            let result = Mesh::parse(&file, Default::default());
            outcomes[usize::from(result.is_ok())] += 1;
            assert!(result.is_err() || result.is_ok_and(|mesh| mesh.measure() > 0.0 && mesh.measure().is_finite()));
        }
    }
    assert!(outcomes.iter().all(|&count| count > 100), "refused and accepted: {outcomes:?}");
}
