//! The cells of a model: with a node on every edge, and of their true shape where a file collapses a larger one.

use super::Model;
use crate::formats::builder::ElementBuilder;
use crate::formats::conversion::CellKind;
use crate::formats::layout::{Layout, members, round, shape_with};
use crate::formats::parsed::{NONE, key, repeats};
use crate::geometry::{cross, dot, minus};
use sumfact_core::Result;

/// Returns the different vertices among a `set` of `corners`, in an order that goes round it.
pub(super) fn distinct(corners: &[u32; 8], set: u8) -> impl Iterator<Item = u32> {
    let is_first = move |&i: &usize| members(set).take_while(|&j| j < i).all(|j| corners[j] != corners[i]);
    round(set).filter(is_first).map(|i| corners[i])
}

impl Model {
    /// Gives the builder the elements of a dimension, and returns the cell that each element became, or [`NONE`].
    pub(super) fn add_cells(&mut self, dimension: usize, builder: &mut ElementBuilder) -> Result<Vec<u32>> {
        let (cells, mut places) = (&mut builder.cells[dimension], vec![NONE; self.elements.len()]);
        let mut smaller: Vec<Layout> = Vec::new();
        for (element, place) in (0..).zip(&mut places) {
            if self.layout(element).dimension != dimension {
                continue;
            }
            *place = cells.kinds.len() as u32;
            let (own, start) = (self.elements[element as usize].layout.clone(), cells.nodes.len());
            let (mut layout, corners) = (&*own, self.corners(element));
            let listed = &corners[..layout.corners.len()];
            let collapsed = if repeats(listed) && self.vertices.is_empty() { self.true_shape(element) } else { None };
            if let Some((kind, vertices)) = collapsed {
                let known = smaller.iter().position(|layout| layout.kind == kind).unwrap_or(smaller.len());
                smaller.extend((known == smaller.len()).then(|| Layout::in_order(kind)));
                layout = &smaller[known];
                let old = || own.centres.iter().zip(self.element_nodes(element)).filter(|old| *old.1 != NONE);
                cells.nodes.extend(layout.centres.iter().map(|&set| {
                    let around = key(members(set).map(|i| vertices[i]));
                    let is_there =
                        |old: u8| old.count_ones() == set.count_ones() && key(distinct(&corners, old)) == around;
                    old().find(|old| is_there(*old.0)).map_or(NONE, |old| *old.1)
                }));
                cells.vertices.extend(vertices);
            } else {
                cells.nodes.extend(self.element_nodes(element));
                cells.vertices.extend(listed);
            }
            cells.kinds.push(layout.kind);
            cells.tags.push(self.element_tag(element));
            for (i, &set) in layout.centres.iter().enumerate() {
                if cells.nodes[start + i] == NONE {
                    let ends = || members(set).map(|i| self.points[cells.nodes[start + layout.corners[i]] as usize]);
                    let centre = [0, 1, 2].map(|k| ends().map(|end| end[k]).sum::<f64>() / f64::from(set.count_ones()));
                    cells.nodes[start + i] = self.push_node(0, centre)?;
                }
            }
        }
        Ok(places)
    }

    /// Returns the kind and the vertices of the triangle, tetrahedron, pyramid or prism that an element stands for by
    /// repeating vertices, if it does.
    fn true_shape(&self, element: u32) -> Option<(CellKind, Vec<u32>)> {
        let (layout, corners) = (self.layout(element), self.corners(element));
        let faces: Vec<Vec<u32>> = layout.faces.iter().map(|&face| distinct(&corners, face).collect()).collect();
        let of_size = |size: usize| faces.iter().filter(|face| face.len() == size).collect::<Vec<_>>();
        let mut all = Vec::new();
        for &vertex in &corners[..layout.corners.len()] {
            all.extend((!all.contains(&vertex)).then_some(vertex));
        }
        let is_edge = |a: u32, b: u32| layout.edges.iter().any(|&edge| key(distinct(&corners, edge)) == key([a, b]));
        let mut vertices = match (layout.dimension, all.len(), &of_size(3)[..], &of_size(4)[..]) {
            _ if layout.centres.is_empty() => return None,
            (2, 3, ..) if of_size(2).len() == 3 => all,
            (3, 4, [_, _, _, _], []) => all,
            (3, 5, [_, _, _, _], [base]) => {
                base.iter().chain(all.iter().filter(|vertex| !base.contains(vertex))).copied().collect()
            }
            (3, 6, [bottom, top], [_, _, _]) => {
                let above = bottom.iter().map(|&low| top.iter().copied().find(|&high| is_edge(low, high)));
                bottom.iter().copied().map(Some).chain(above).collect::<Option<_>>()?
            }
            _ => return None,
        };
        if layout.dimension == 3 {
            let base = if vertices.len() == 5 { 4 } else { 3 };
            let [a, b, c] = [1, base - 1, base].map(|i| [vertices[i], vertices[0]].map(|v| self.points[v as usize]));
            if dot(cross(minus(a[0], a[1]), minus(b[0], b[1])), minus(c[0], c[1])) < 0.0 {
                vertices.chunks_exact_mut(base).for_each(|end| end[1..].reverse());
            }
        }
        let serendipity = layout.kind.serendipity && vertices.len() > layout.dimension + 1;
        let kind = CellKind { shape: shape_with(layout.dimension, vertices.len())?, serendipity, ..layout.kind };
        (!repeats(&vertices)).then_some((kind, vertices))
    }
}
