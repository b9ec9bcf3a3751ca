//! What sumfact adds to its VTK output, so that it is the same mesh when it is read again.
//!
//! Each cell of the output has points of its own, at the order of the fields. These arrays of the file's field data say
//! the rest. Corners are numbered as in VTK.
//!
//! | array | holds |
//! |---|---|
//! | `sumfact:mesh` | the version of this scheme, a hash of the points, the geometry's order, the cells, and the rank |
//! | `sumfact:pyramids` | the hexahedra that stand for pyramids, ascending |
//! | `sumfact:vertices` | the vertex at each corner of each cell; periodic copies have the same |
//! | `sumfact:shared` | pairs of another rank and a vertex that it shares, in an order on which both agree |
//! | `sumfact:periods` | the first three rows of each period's affine map |
//! | `sumfact:group DIMENSION ID NAME` | pairs of a cell and the bit set of its corners that make a member |

use super::Grid;
use super::cells::{CellTypes, LAGRANGE};
use crate::formats::builder::{Model, Set};
use crate::formats::conversion::CellKind;
use crate::formats::layout::{Layout, members, round};
use crate::formats::parsed::NONE;
use crate::formats::shape::{CellShape, position};
use crate::formats::source::Source;
use crate::geometry::{Vec3, dot, minus, norm};
use crate::sets::DisjointSets;
use crate::{Face, Group, Mesh};
use std::collections::BTreeMap;
use std::rc::Rc;
use sumfact_core::{Error, Result, ensure, error};

pub(super) const PREFIX: &str = "sumfact:";
const VERSION: u32 = 1;

/// The field data that describe a mesh in a VTK file.
pub struct VtkTopology {
    /// Arrays of integers, by name.
    pub integers: Vec<(String, Vec<u32>)>,
    /// Arrays of reals, by name.
    pub reals: Vec<(String, Vec<f64>)>,
}

/// Tells whether the points of a file are still those that were written.
fn hash(coordinates: impl Iterator<Item = f64>) -> u32 {
    let mix = |hash: u64, x: f64| (hash.rotate_left(23) ^ (x + 0.0).to_bits()).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (coordinates.fold(0, mix) >> 32) as u32
}

/// Returns which corner of a cell's cube each of VTK's corners is.
fn cube_corners(shape: CellShape) -> impl Iterator<Item = usize> {
    shape.corners().iter().map(|&[x, y, z]| (x + 2 * y + 4 * z) as usize)
}

/// Returns a set of the corners of a cell's cube in VTK's numbers.
fn vtk_set(shape: CellShape, set: u8) -> u8 {
    let places = || members(set).take_while(|&corner| corner < 1 << shape.dimension()).map(|k| shape.corner_place(k));
    let has = |corner: usize| places().any(|place| place == shape.corner_place(corner));
    cube_corners(shape).enumerate().map(|(i, corner)| u8::from(has(corner)) << i).sum()
}

/// Returns the corners of the cube on a face.
fn side(face: Face) -> u8 {
    [0x55, 0xaa, 0x33, 0xcc, 0x0f, 0xf0][usize::from(face.side)]
}

impl Mesh {
    /// Describes the mesh for a file whose points have these `coordinates`, and whose first cells are the mesh's.
    pub fn vtk_topology(&self, coordinates: impl Iterator<Item = f64>) -> VtkTopology {
        let (d, interface) = (self.dimension(), self.interface());
        let header = vec![VERSION, hash(coordinates), self.order() as u32, self.cells() as u32, interface.rank];
        let corners = |cell: usize| cube_corners(self.shape(cell)).map(move |i| self.cell_vertices(cell)[i]);
        let (vertices, cells) = ((0..self.cells()).flat_map(corners), 0..self.cells() as u32);
        let pyramids = cells.filter(|&cell| self.shape(cell as usize) == CellShape::Pyramid);
        let shared = interface.shared.iter().filter(|shared| shared.shape == CellShape::Point);
        let mut integers = vec![
            ("mesh".to_owned(), header),
            ("pyramids".to_owned(), pyramids.collect()),
            ("vertices".to_owned(), vertices.collect()),
            ("shared".to_owned(), shared.flat_map(|shared| [shared.rank, shared.entity]).collect()),
        ];
        fn listed<M: Copy>(dimension: usize, group: &Group<M>, member: impl Fn(M) -> [u32; 2]) -> (String, Vec<u32>) {
            let name = format!("group {dimension} {} {}", group.id, group.name.as_deref().unwrap_or_default());
            (name.trim_end().to_owned(), group.members.iter().flat_map(|&it| member(it)).collect())
        }
        let member = |cell: u32, set: u8| [cell, vtk_set(self.shape(cell as usize), set).into()];
        integers.extend(self.regions().iter().map(|group| listed(d, group, |cell| member(cell, u8::MAX))));
        integers
            .extend(self.boundaries().iter().map(|group| listed(d - 1, group, |face| member(face.cell, side(face)))));
        for (dimension, groups) in self.marks().iter().enumerate() {
            for group in groups {
                let marked =
                    self.marked(&Vec::from_iter(&group.members)).into_iter().map(|(cell, set)| member(cell, set));
                let marked = group.with(marked.filter(|member| member[1].count_ones() == 1 << dimension));
                integers.push(listed(dimension, &marked, |member| member));
            }
        }
        let motions = self.raw.periodicity.motions.iter();
        let rows = motions.flat_map(|(rotation, shift)| (0..3).flat_map(|i| rotation[i].into_iter().chain([shift[i]])));
        fn named<T>(arrays: Vec<(String, Vec<T>)>) -> Vec<(String, Vec<T>)> {
            let filled = arrays.into_iter().filter(|array| !array.1.is_empty());
            filled.map(|(name, values)| (format!("{PREFIX}{name}"), values)).collect()
        }
        VtkTopology { integers: named(integers), reals: named(vec![("periods".to_owned(), rows.collect())]) }
    }

    /// Returns VTK's type for a face as a Lagrange cell of `order`, and its points among those of its cell, which are
    /// numbered with x running fastest.
    pub fn vtk_face(&self, face: Face, order: usize) -> (u8, Vec<usize>) {
        let own = self.shape(face.cell as usize);
        let shape = if own == CellShape::Pyramid { CellShape::Hexahedron } else { own };
        let corners: Vec<_> = round(vtk_set(shape, side(face))).map(|corner| corner as u8).collect();
        let (side, order) = (CellShape::of_entity(corners.len()), order as i32);
        let number = if side == CellShape::Point { 1 } else { LAGRANGE + side as u8 };
        let (lattice, points) = (shape.lattice(order), side.vtk_nodes(order).into_iter());
        (number, points.map(|point| position(&lattice, shape.embed(&corners, order, point))).collect())
    }
}

fn damaged() -> Error {
    error!(Mesh, "the field data `{PREFIX}…` do not fit the cells; write the file again, or delete those arrays")
}

fn field<'a>(grid: &'a Grid, name: &str) -> &'a [f64] {
    grid.topology.iter().find(|array| array.0[PREFIX.len()..] == *name).map_or(&[], |array| &array.1)
}

/// Returns the number of the mesh's cells in a piece that sumfact wrote. Any others show its boundaries.
pub(super) fn cell_count(grid: &Grid) -> usize {
    field(grid, "mesh").get(3).map_or(0, |&count| count as usize)
}

/// Fills the model from pieces that are as sumfact wrote them, and returns whether they are.
pub(super) fn restore(grids: &[Grid], types: &mut CellTypes, model: &mut Model, source: &mut Source) -> Result<bool> {
    let is_intact = |grid: &Grid| match *field(grid, "mesh") {
        [version, sum, _, _, _] => version == VERSION.into() && sum == hash(grid.points.iter().copied()).into(),
        _ => false,
    };
    if !grids.iter().all(is_intact) {
        if grids.iter().any(|grid| !grid.topology.is_empty()) {
            let loss = "so its boundaries, names and joins are not used";
            model.notices.push(format!("the file has changed since sumfact wrote it, {loss}"));
        }
        return Ok(false);
    }
    // The node and the vertex at every corner; the vertices that each rank shares with each other; and the groups.
    let (mut corners, mut shared, mut sets) = (Vec::new(), BTreeMap::<_, Vec<u32>>::new(), BTreeMap::new());
    let mut reductions = Vec::new();
    for grid in grids {
        let (first_cell, first_vertex, count) = (model.element_count() as u32, corners.len() as u32, cell_count(grid));
        let (header, vertices) = (field(grid, "mesh"), field(grid, "vertices"));
        let vertex = |&number: &f64| {
            (0.0..vertices.len() as f64).contains(&number).then(|| first_vertex + number as u32).ok_or_else(damaged)
        };
        ensure!(count <= grid.types.len() && corners.len() + vertices.len() < NONE as usize, Mesh, "{}", damaged());
        let (mut listed, mut nodes) = (vertices.iter(), Vec::new());
        let mut pyramids = field(grid, "pyramids").iter().peekable();
        for cell in 0..count {
            let layout = grid.cell(cell, types, &mut nodes)?.0;
            ensure!(grid.types[cell] > f64::from(LAGRANGE) && header[2] >= 1.0, Mesh, "{}", damaged());
            let mut kind = CellKind { order: layout.kind.order.min(header[2] as u8), ..layout.kind };
            if pyramids.next_if_eq(&&(cell as f64)).is_some() {
                ensure!(kind.shape == CellShape::Hexahedron && kind.order < 10, Mesh, "{}", damaged());
                kind.shape = CellShape::Pyramid;
            }
            let known = reductions.iter().position(|it: &Reduction| (it.from, it.layout.kind) == (layout.kind, kind));
            if known.is_none() {
                reductions.push(Reduction::new(&layout, kind, source)?);
            }
            let element = reductions[known.unwrap_or(reductions.len() - 1)].add(grid, &mut nodes, model)?;
            for &place in &model.layout(element).corners {
                corners.push([model.element_nodes(element)[place], vertex(listed.next().ok_or_else(damaged)?)?]);
            }
        }
        ensure!(listed.next().is_none(), Mesh, "{}", damaged());
        for [other, number] in field(grid, "shared").as_chunks().0 {
            shared.entry([header[4] as u32, *other as u32]).or_default().push(vertex(number)?);
        }
        for (label, members) in &grid.topology {
            let mut words = label[PREFIX.len()..].splitn(4, ' ');
            let (Some("group"), Some(dimension), Some(id)) = (words.next(), words.next(), words.next()) else {
                continue;
            };
            let (id, name) = (id.parse().map_err(|_| damaged())?, words.next().map(str::to_owned));
            let set = sets.entry((dimension, id)).or_insert(Set { id: Some(id), name, ..Set::default() });
            for &[cell, side] in members.as_chunks().0 {
                ensure!((0.0..count as f64).contains(&cell), Mesh, "{}", damaged());
                let (element, side) = (first_cell + cell as u32, side as u8);
                let layout = model.layout(element);
                let is_side = layout.faces.contains(&side) || layout.edges.contains(&side) || side.is_power_of_two();
                ensure!(side == layout.whole() || is_side && side < layout.whole(), Mesh, "{}", damaged());
                set.sides.extend((source.groups.is_none() || side != layout.whole()).then_some((element, side)));
            }
        }
    }
    model.sets.extend(sets.into_values());
    let mut copies = DisjointSets::new(corners.len());
    for (&[own, other], vertices) in &shared {
        let theirs = shared.get(&[other, own]).filter(|theirs| theirs.len() == vertices.len());
        model.is_piece |= theirs.is_none();
        vertices.iter().zip(theirs.into_iter().flatten()).for_each(|(&a, &b)| copies.join(a, b));
    }
    let least = copies.into_least();
    corners.iter_mut().for_each(|corner| corner[1] = least[corner[1] as usize]);
    let periods = grids.first().map_or(&[][..], |grid| field(grid, "periods"));
    join(model, &corners, periods.as_chunks().0.as_chunks().0)?;
    Ok(true)
}

/// Takes a Lagrange cell to the order of the geometry that it was made from.
struct Reduction {
    from: CellKind,
    layout: Rc<Layout>,
    /// For each new node, the listed points that it depends on, and their weights.
    rows: Vec<Vec<(usize, f64)>>,
}

impl Reduction {
    fn new(from: &Layout, kind: CellKind, source: &mut Source) -> Result<Self> {
        let (shape, high, low) = (from.kind.shape, i32::from(from.kind.order), i32::from(kind.order));
        let weights = |order: i32, point| shape.barycentric(order, point).flatten().collect::<Vec<_>>();
        let (layout, points) = (Rc::new(Layout::in_order(kind)), shape.vtk_nodes(high));
        if from.kind == kind {
            let mut rows = vec![Vec::new(); layout.lattice.len()];
            from.places.iter().flatten().enumerate().for_each(|(i, &place)| rows[place].push((i, 1.0)));
            return Ok(Self { from: from.kind, layout, rows });
        }
        source.allow(layout.lattice.len() * points.len() / 8, "the cells' order")?;
        let listed: Vec<_> = points.into_iter().map(|point| weights(high, point)).collect();
        // A point's Lagrange function has a factor for each plane of the lattice between it and a face.
        let factor = |(&n, &(m, whole)): (&i32, &(i32, i32))| {
            (0..n).map(|j| f64::from(high * m - whole * j) / f64::from(whole * (j + 1))).product::<f64>()
        };
        let row = |node @ [x, y, z]: [i32; 3]| {
            // The barycentric coordinates, as fractions. The layers of a pyramid narrow towards its apex.
            let at: Vec<_> = match (kind.shape, (low - z).max(1)) {
                (CellShape::Pyramid, width) => [(x, width), (y, width), (z, low)]
                    .iter()
                    .flat_map(|&(m, whole)| [(whole - m, whole), (m, whole)])
                    .collect(),
                _ => weights(low, node).into_iter().map(|m| (m, low)).collect(),
            };
            let values = listed.iter().map(|point| point.iter().zip(&at).map(factor).product::<f64>());
            values.enumerate().filter(|entry| entry.1 != 0.0).collect()
        };
        Ok(Self { from: from.kind, layout, rows: kind.nodes().into_iter().map(row).collect() })
    }

    /// Adds the cell with these `nodes` of the grid, which become those of the model.
    fn add(&self, grid: &Grid, nodes: &mut Vec<u32>, model: &mut Model) -> Result<u32> {
        let first = model.points.len() as u32;
        for row in &self.rows {
            let at = |i: usize, axis: usize| grid.points[3 * nodes[i] as usize + axis];
            // Rounding then scales with the cell, and not with its distance from the origin.
            let offset = |axis| row.iter().map(|&(i, weight)| weight * (at(i, axis) - at(row[0].0, axis))).sum::<f64>();
            model.add_point(nodes[row[0].0].into(), [0, 1, 2].map(|axis| at(row[0].0, axis) + offset(axis)))?;
        }
        nodes.clear();
        nodes.extend(first..model.points.len() as u32);
        model.add_element(&self.layout, model.element_count() as u64, nodes)
    }
}

/// Makes one vertex of the nodes at the `corners` that have the same. With `periods`, only of those in one place, and
/// pairs those that a period takes to each other.
fn join(model: &mut Model, corners: &[[u32; 2]], periods: &[[[f64; 4]; 3]]) -> Result<()> {
    /// No tiling has this many periods, or copies of a vertex.
    const MOST: usize = 64;
    ensure!(periods.len() <= MOST, Mesh, "{}", damaged());
    let (at, mut vertices) = (|node: u32| model.points[node as usize], Vec::from_iter(0..model.points.len() as u32));
    let reach = |origin: Vec3| model.points.iter().map(|&point| norm(minus(point, origin))).fold(0.0, f64::max);
    let size = model.points.first().map_or(0.0, |&first| reach(first));
    // Two copies of a vertex are at least an edge apart, and the corners of fused cells far less.
    let gap = |element: u32, node: u32| {
        let others = model.layout(element).corners.iter().map(|&place| model.element_nodes(element)[place]);
        let distances = others.filter(|&other| other != node).map(|other| norm(minus(at(other), at(node))));
        0.01 * distances.fold(f64::INFINITY, f64::min)
    };
    let owners =
        (0..model.element_count() as u32).flat_map(|cell| model.layout(cell).corners.iter().map(move |_| cell));
    let (mut firsts, mut others) = (vec![NONE; corners.len()], BTreeMap::<u32, Vec<u32>>::new());
    for (&[node, vertex], element) in corners.iter().zip(owners) {
        let (first, distance) = (&mut firsts[vertex as usize], |copy: u32| norm(minus(at(copy), at(node))));
        let is_here = |&copy: &u32| periods.is_empty() || distance(copy) == 0.0 || distance(copy) <= gap(element, node);
        *first = node.min(*first);
        vertices[node as usize] = *first;
        if !is_here(first) {
            let copies = others.entry(vertex).or_insert_with(|| vec![*first]);
            ensure!(copies.len() <= MOST, Mesh, "{}", damaged());
            copies.extend((!copies.iter().any(is_here)).then_some(node));
            vertices[node as usize] = copies.iter().copied().find(is_here).unwrap_or(node);
        }
    }
    for &[x, y, z] in periods {
        let image = |node: u32| [x, y, z].map(|[a, b, c, shift]| dot([a, b, c], at(node)) + shift);
        let pair = |copies: &[u32], master: u32| {
            let miss = |&copy: &u32| norm(minus(image(master), at(copy)));
            let nearest = copies.iter().copied().min_by(|a, b| miss(a).total_cmp(&miss(b)))?;
            (miss(&nearest) <= (1e-6 * size).min(0.01 * miss(&master))).then_some([nearest, master])
        };
        let pairs =
            others.values().flat_map(|copies| copies.iter().filter_map(|&master| pair(copies, master))).collect();
        model.periods.push((Some([x, y, z, [0.0, 0.0, 0.0, 1.0]]), pairs));
    }
    model.vertices = vertices;
    Ok(())
}
