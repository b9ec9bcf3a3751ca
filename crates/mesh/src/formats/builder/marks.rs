//! Finds a cell for each element of the groups of points and of edges.

use crate::formats::conversion::CellKind;
use crate::formats::parsed::MixedCells;
use crate::{Group, Mark, Marks};
use std::collections::HashMap;

/// Turns groups of `elements`, by dimension, into marks on the `cells`. Elements that no cell has are left out, such as
/// the centre of an arc.
pub(super) fn on_cells(
    groups: [Vec<Group<u32>>; 2],
    elements: &[MixedCells],
    cells: &MixedCells,
    position: impl Fn(u32) -> [f64; 3],
) -> Marks {
    if groups.iter().all(Vec::is_empty) {
        return Marks::default();
    }
    let (elements, all) = ([0, 1].map(|dimension| nodes(&elements[dimension])), nodes(cells));
    let mut cells_at: HashMap<u32, Vec<usize>> = elements.iter().flatten().map(|own| (own[0], Vec::new())).collect();
    for (cell, nodes) in all.iter().enumerate() {
        for node in *nodes {
            cells_at.get_mut(node).into_iter().for_each(|list| list.push(cell));
        }
    }
    let mark = |own: &[u32]| {
        let cell = cells_at[&own[0]].iter().find(|&&cell| all[cell].contains(&own[own.len() - 1]))?;
        Some(Mark { tag: cells.tags[*cell], nodes: own.iter().map(|&node| position(node)).collect() })
    };
    [0, 1].map(|dimension| {
        let marked = |group: &Group<u32>| {
            group.with(group.members.iter().filter_map(|&k| mark(elements[dimension][k as usize])))
        };
        groups[dimension].iter().map(marked).filter(|group| !group.members.is_empty()).collect()
    })
}

/// Returns the nodes of each element.
fn nodes(elements: &MixedCells) -> Vec<&[u32]> {
    let (mut rest, mut sizes) = (&elements.nodes[..], Vec::<(CellKind, usize)>::new());
    let next = |kind: &CellKind| {
        if sizes.iter().all(|known| known.0 != *kind) {
            sizes.push((*kind, kind.nodes().len()));
        }
        rest.split_off(..sizes.iter().find(|known| known.0 == *kind)?.1)
    };
    elements.kinds.iter().map_while(next).collect()
}
