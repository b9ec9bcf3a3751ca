//! The `nodes` of a curved or periodic MFEM mesh: a vector field, in MFEM's numbering of its unknowns.

use super::{entities_of, space_dimension};
use crate::MAX_GEOMETRY_ORDER;
use crate::formats::conversion::{CellKind, NodeFamily};
use crate::formats::cursor::{Cursor, finite, quoted};
use crate::formats::parsed::{MixedCells, NONE, ParsedMesh, key, padded};
use crate::formats::shape::{CellShape, SHAPES, position};
use std::collections::HashMap;
use sumfact_core::{Result, bail, ensure};

/// The highest order for triangles, tetrahedra and prisms.
const MAX_SIMPLEX_ORDER: u8 = sumfact_core::element::MAX_DENSE_ORDER as u8;

/// The finite element space in which an MFEM file gives its nodes, which MFEM calls a collection.
struct MfemCollection {
    continuous: bool,
    basis: NodeFamily,
    order: u8,
    /// Whether the nodes inside a hexahedron go round it like its corners.
    cyclic_interior: bool,
}

impl MfemCollection {
    fn parse(name: &str) -> Option<Self> {
        let name = &*name.to_ascii_uppercase();
        if let Some(i) = ["LINEAR", "QUADRATIC", "CUBIC"].iter().position(|&old| old == name) {
            let order = i as u8 + 1;
            return Some(Self { continuous: true, basis: NodeFamily::Uniform, order, cyclic_interior: order == 3 });
        }
        let (family, order) = name.rsplit_once("D_P")?;
        let basis = match family.rsplit_once('_')?.0 {
            "H1" | "H1@G" | "L2_T1" => NodeFamily::Lobatto,
            "L2" | "L2_T0" => NodeFamily::Gauss,
            "H1POS" | "H1@P" | "L2_T2" => NodeFamily::Bernstein,
            "H1@U" | "L2_T4" => NodeFamily::Uniform,
            _ => return None,
        };
        Some(Self { continuous: name.starts_with("H1"), basis, order: order.parse().ok()?, cyclic_interior: false })
    }
}

/// Reads what follows the word `nodes`, in a mesh with this many `vertices`.
pub fn read(cursor: &mut Cursor, dimension: usize, vertices: usize, source: &mut ParsedMesh) -> Result<()> {
    cursor.expect("FiniteElementSpace")?;
    cursor.expect("FiniteElementCollection:")?;
    let name = cursor.word();
    let Some(collection) = str::from_utf8(name).ok().and_then(MfemCollection::parse) else {
        bail!(Mesh, "nodes in {} are not supported; call `Mesh::SetCurvature` in MFEM and save again", quoted(name));
    };
    let MfemCollection { continuous, basis, order, .. } = collection;
    let cells = &mut source.cells;
    // Its versions differ in the functions on a pyramid, and the file does not say which it has.
    let is_known = continuous && order == 1 || cells.kinds.iter().all(|kind| kind.shape != CellShape::Pyramid);
    ensure!(
        is_known,
        Mesh,
        "pyramids can have only continuous nodes of order 1; save a curved or periodic mesh from Gmsh"
    );
    let limit = |kind: &CellKind| match kind.shape {
        // Above this order MFEM numbers the control points on a prism's ends unlike those of any other cell.
        CellShape::Prism if continuous && basis == NodeFamily::Bernstein => 3,
        shape if shape.is_tensor() => MAX_GEOMETRY_ORDER as u8,
        _ => MAX_SIMPLEX_ORDER,
    };
    let limit = cells.kinds.iter().map(limit).min().unwrap_or(MAX_SIMPLEX_ORDER);
    ensure!((1..=limit).contains(&order), Limit, "the nodes have order {order}; save them at order 1 to {limit}");
    cells.kinds.iter_mut().for_each(|kind| *kind = CellKind { order, basis, ..*kind });

    cursor.expect("VDim:")?;
    let axes = space_dimension(cursor, dimension)?;
    cursor.expect("Ordering:")?;
    let ordering: u8 = cursor.integer("0 or 1 for the ordering")?;
    ensure!(ordering < 2, Mesh, "the ordering is {ordering}, but must be 0 (by nodes) or 1 (by components)");
    let mut values = Vec::new();
    while !matches!(cursor.peek(), b"" | [b'm' | b'M', ..]) {
        values.push(finite(cursor.float("a coordinate")?)?);
    }

    let (found, count) = (values.len(), values.len() / axes);
    let sum = |per_shape: [usize; 8]| cells.kinds.iter().map(|kind| per_shape[kind.shape as usize]).sum::<usize>();
    let size = |nodes: fn(CellShape, i32) -> Vec<_>| {
        SHAPES.map(|shape| if shape.dimension() == dimension { nodes(shape, order.into()).len() } else { 0 })
    };
    let (all, inner) = (sum(size(CellShape::lattice)), sum(size(CellShape::interior)));
    let least = if continuous { vertices + inner } else { all };
    let advice = "the file was cut short, or its collection or `VDim` is wrong";
    ensure!(least <= count, Mesh, "`nodes` has {found} numbers, but needs at least {}; {advice}", least * axes);
    ensure!(count < NONE as usize / 2, Limit, "the nodes are too many to number in 32 bits; use a coarser mesh");
    cells.nodes = (0..all).map(|node| node as u32).collect();
    let needed = if continuous { number(cells, &collection, dimension, vertices)? } else { all };
    ensure!(found == needed * axes, Mesh, "`nodes` has {found} numbers, but needs {}; {advice}", needed * axes);

    let (node_step, axis_step) = if ordering == 0 { (1, count) } else { (axes, 1) };
    let point =
        |node| [0, 1, 2].map(|axis| if axis < axes { values[node * node_step + axis * axis_step] } else { 0.0 });
    source.points = (0..count).map(point).collect();
    source.space_dimension = axes;
    Ok(())
}

/// Fills in the cells' nodes for a continuous collection, and returns how many different ones there are.
///
/// The vertices come first, then the insides of edges, of faces and of cells, each in order of first appearance. An
/// edge runs from its lower vertex to its higher, and a face lies as it does in the first cell that has it.
fn number(cells: &mut MixedCells, collection: &MfemCollection, dimension: usize, vertices: usize) -> Result<usize> {
    let order = i32::from(collection.order);
    let lattices = SHAPES.map(|shape| shape.lattice(order));
    let mut interiors = SHAPES.map(|shape| shape.interior(order));
    if collection.cyclic_interior {
        interiors[CellShape::Hexahedron as usize] =
            CellShape::Hexahedron.corners().iter().map(|at| at.map(|x| x + 1)).collect();
    }
    let (mut nodes, mut next) = (std::mem::take(&mut cells.nodes), vertices);
    for depth in 0..=if order == 1 { 0 } else { dimension } {
        let entities = SHAPES.map(|shape| entities_of(shape, depth));
        let mut known = HashMap::<[u32; 4], (usize, [u32; 4])>::new();
        let mut start = 0;
        for (cell, (shape, corners)) in cells.iter().enumerate() {
            let lattice = &lattices[shape as usize];
            let mut set = |at, node: usize| nodes[start + position(lattice, at)] = node as u32;
            if depth == dimension {
                interiors[shape as usize].iter().zip(next..).for_each(|(&at, node)| set(at, node));
                next += interiors[shape as usize].len();
            }
            for entity in &entities[shape as usize] {
                let own = || entity.iter().map(|&corner| corners[usize::from(corner)]);
                if depth == 0 {
                    own().for_each(|vertex| set(shape.embed(entity, order, [0; 3]), vertex as usize));
                    continue;
                }
                let inside = &interiors[CellShape::of_entity(entity.len()) as usize];
                let (first, frame) = *known.entry(key(own())).or_insert_with(|| {
                    next += inside.len();
                    (next - inside.len(), if depth == 1 { key(own()) } else { padded(own()) })
                });
                let frame = frame.map(|vertex| corners.iter().take_while(|&&corner| corner != vertex).count() as u8);
                let frame = &frame[..entity.len()];
                ensure!(
                    frame.len() < 4 || shape.embed(frame, 1, [1, 1, 0]) == shape.corners()[usize::from(frame[2])],
                    Mesh,
                    "element {cell} goes round a face differently from its neighbour; check the order of its vertices"
                );
                inside.iter().zip(first..).for_each(|(&at, node)| set(shape.embed(frame, order, at), node));
            }
            start += lattice.len();
        }
    }
    cells.nodes = nodes;
    Ok(next)
}
