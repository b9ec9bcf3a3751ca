//! Nodes, elements and sets as finite element programs list them: in any order, and of any dimensions.

mod cells;
mod sets;

pub use sets::Set;

use super::node_index::NodeIndex;
use super::periodic::{Affine, PeriodicMaster};
use super::{DimensionAndId, ElementBuilder};
use crate::formats::layout::Layout;
use crate::formats::parsed::{NONE, ParsedMesh};
use crate::geometry::Vec3;
use std::collections::BTreeMap;
use std::rc::Rc;
use sumfact_core::{Result, bail, ensure};

#[derive(Clone)]
struct Element {
    layout: Rc<Layout>,
    /// Where its nodes begin.
    start: usize,
    tag: u64,
}

/// What the reader of a format collects. The elements of the highest dimension become the cells, and the sets and
/// numbers become groups of cells, faces, edges or points.
///
/// Nodes and elements have an index, which counts from 0, and a tag, which is what the file calls them.
#[derive(Clone, Default)]
pub struct Model {
    /// The position of each node, which is NaN until it is defined.
    pub points: Vec<Vec3>,
    pub node_tags: Vec<u64>,
    /// For each node, the one that stands for it as a vertex. It is empty if cells share their nodes.
    pub vertices: Vec<u32>,
    index: NodeIndex,
    elements: Vec<Element>,
    /// The nodes of each element, with x running fastest.
    nodes: Vec<u32>,
    /// The elements that have each number, such as that of a material.
    numbered: BTreeMap<DimensionAndId, Vec<u32>>,
    /// The names of those numbers.
    pub names: BTreeMap<DimensionAndId, String>,
    pub sets: Vec<Set>,
    /// For each period, the map from the masters if it is known, and the pairs of a node and its master.
    pub periods: Vec<(Option<Affine>, Vec<[u32; 2]>)>,
    /// Whether the file holds one partition of a larger mesh.
    pub is_piece: bool,
    pub notices: Vec<String>,
    left_out: BTreeMap<String, usize>,
}

/// Finds the elements of a model by their tags.
pub struct ElementIndex(NodeIndex);

impl ElementIndex {
    pub fn get(&self, tag: u64) -> Option<u32> {
        self.0.get(tag)
    }
}

impl Model {
    /// Starts a model. Nodes with tags below `dense_tags` are found through an array.
    pub fn new(dense_tags: usize) -> Self {
        Self { index: NodeIndex::new(dense_tags), ..Self::default() }
    }

    /// Returns the index of a node, which may be defined later.
    #[inline]
    pub fn node(&mut self, tag: u64) -> Result<u32> {
        self.index.get(tag).map_or_else(|| self.index.add(tag).and_then(|_| self.push_node(tag, [f64::NAN; 3])), Ok)
    }

    /// Returns the index of a node, if the file has mentioned it.
    pub fn find_node(&self, tag: u64) -> Option<u32> {
        self.index.get(tag)
    }

    /// Gives a node its position, and returns its index.
    pub fn define_node(&mut self, tag: u64, point: Vec3) -> Result<u32> {
        ensure_finite(tag, point)?;
        let node = self.node(tag)?;
        let old = std::mem::replace(&mut self.points[node as usize], point);
        ensure!(old[0].is_nan() || old == point, Mesh, "node {tag} is defined twice; give each node its own number");
        Ok(node)
    }

    /// Adds a node of a format that refers to nodes by their position, and returns its index.
    pub fn add_point(&mut self, tag: u64, point: Vec3) -> Result<u32> {
        ensure_finite(tag, point)?;
        self.push_node(tag, point)
    }

    fn push_node(&mut self, tag: u64, point: Vec3) -> Result<u32> {
        let node = next_index(self.points.len())?;
        self.points.push(point);
        self.node_tags.push(tag);
        Ok(node)
    }

    /// Adds an element by the indices of its nodes, and returns its own. A node on an edge may be [`NONE`], or lie
    /// beyond the end of the list: that edge is straight.
    pub fn add_element(&mut self, layout: &Rc<Layout>, tag: u64, listed: &[u32]) -> Result<u32> {
        let (element, start) = (next_index(self.elements.len())?, self.nodes.len());
        self.nodes.resize(start + layout.lattice.len(), NONE);
        let own = &mut self.nodes[start..];
        for (place, &node) in layout.places.iter().zip(listed) {
            if let Some(place) = *place {
                own[place] = node;
            }
        }
        let is_on_edge = |place: usize| layout.centres.get(place).is_some_and(|set| set.count_ones() == 2);
        let is_whole = own.iter().enumerate().all(|(place, &node)| node != NONE || is_on_edge(place));
        ensure!(is_whole, Mesh, "element {tag} lacks a node that is not on an edge; list all its nodes");
        self.elements.push(Element { layout: layout.clone(), start, tag });
        Ok(element)
    }

    /// Returns the number of elements so far.
    pub fn element_count(&self) -> usize {
        self.elements.len()
    }

    /// Returns about how many numbers of 8 bytes the nodes and elements take.
    pub fn size(&self) -> usize {
        4 * self.points.len() + 3 * self.elements.len() + self.nodes.len() / 2
    }

    pub fn layout(&self, element: u32) -> &Layout {
        &self.elements[element as usize].layout
    }

    pub fn element_tag(&self, element: u32) -> u64 {
        self.elements[element as usize].tag
    }

    /// Returns the nodes of an element, with x running fastest.
    pub fn element_nodes(&self, element: u32) -> &[u32] {
        let Element { layout, start, .. } = &self.elements[element as usize];
        &self.nodes[*start..][..layout.lattice.len()]
    }

    /// Returns the vertex at each corner of an element, padded with [`NONE`].
    #[inline]
    fn corners(&self, element: u32) -> [u32; 8] {
        let (mut corners, nodes) = ([NONE; 8], self.element_nodes(element));
        for (corner, &place) in corners.iter_mut().zip(&self.layout(element).corners) {
            *corner = self.vertices.get(nodes[place] as usize).copied().unwrap_or(nodes[place]);
        }
        corners
    }

    /// Checks that no two elements have one tag.
    pub fn element_index(&self) -> Result<ElementIndex> {
        let mut index = NodeIndex::new(4 * self.elements.len());
        for &Element { tag, .. } in &self.elements {
            ensure!(index.get(tag).is_none(), Mesh, "element {tag} is defined twice; give each its own number");
            index.add(tag)?;
        }
        Ok(ElementIndex(index))
    }

    /// Puts an element in the group with this number.
    pub fn number(&mut self, element: u32, id: i64) {
        let dimension = self.layout(element).dimension;
        self.numbered.entry((dimension, id)).or_default().push(element);
    }

    /// Has the notice of what is left out count some more things.
    pub fn leave_out(&mut self, count: usize, what: &str) {
        if count > 0 {
            *self.left_out.entry(what.to_owned()).or_default() += count;
        }
    }

    /// Adds the nodes and elements of another model, after those of this one. The nodes are not found by their tags.
    pub fn append(&mut self, other: &Self, place: impl Fn(Vec3) -> Vec3) -> Result<()> {
        let (first, start) = (self.points.len() as u32, self.nodes.len());
        next_index(self.points.len() + other.points.len())?;
        next_index(self.elements.len() + other.elements.len())?;
        self.points.extend(other.points.iter().map(|&point| place(point)));
        self.node_tags.extend(&other.node_tags);
        self.nodes.extend(other.nodes.iter().map(|&node| if node == NONE { NONE } else { first + node }));
        let moved = |element: &Element| Element { start: start + element.start, ..element.clone() };
        self.elements.extend(other.elements.iter().map(moved));
        other.left_out.iter().for_each(|(what, &count)| self.leave_out(count, what));
        Ok(())
    }

    /// Picks the cells, and makes groups of the numbers and sets.
    pub fn into_parsed(mut self) -> Result<ParsedMesh> {
        let dimension = self.elements.iter().map(|element| element.layout.dimension).max().unwrap_or(0);
        ensure!(
            dimension > 0,
            Mesh,
            "there are no lines, surface elements or volume elements; generate the mesh first"
        );
        for (element, Element { tag, .. }) in (0..).zip(&self.elements) {
            let is_undefined = |&&node: &&u32| node != NONE && self.points[node as usize][0].is_nan();
            if let Some(&node) = self.element_nodes(element).iter().find(is_undefined) {
                let node = self.node_tags[node as usize];
                bail!(Mesh, "element {tag} uses node {node}, which is not among the nodes; export the mesh again");
            }
        }
        let mut builder = ElementBuilder::default();
        let cells = self.add_cells(dimension, &mut builder)?;
        self.add_groups(dimension, &cells, &mut builder)?;
        builder.points = self.points;
        let is_periodic = !self.periods.is_empty();
        for (entity, (affine, pairs)) in (1..).zip(self.periods) {
            builder.links.insert((dimension - 1, -entity), PeriodicMaster { master: 0, affine, pairs: Some(pairs) });
        }
        let mut parsed = builder.into_parsed()?;
        parsed.is_piece = self.is_piece;
        // The builder's notices speak of Gmsh's sections.
        parsed.notices = self.notices;
        parsed.notices.extend(is_periodic.then(|| "joined the periodic faces that the file pairs".into()));
        let left_out: Vec<_> = self.left_out.iter().map(|(what, count)| format!("{what} ({count})")).collect();
        parsed.notices.extend((!left_out.is_empty()).then(|| format!("left out: {}", some_of(&left_out))));
        Ok(parsed)
    }
}

/// Lists the first few items for a message.
pub fn some_of(items: &[String]) -> String {
    const MOST: usize = 8;
    let more = items.len().saturating_sub(MOST);
    items[..items.len() - more].join(", ") + &if more > 0 { format!(" and {more} more") } else { String::new() }
}

fn ensure_finite(tag: u64, point: Vec3) -> Result<()> {
    ensure!(point.iter().all(|x| x.is_finite()), Mesh, "node {tag} has a coordinate that is not finite; correct it");
    Ok(())
}

fn next_index(count: usize) -> Result<u32> {
    ensure!(count < NONE as usize / 2, Limit, "the nodes or elements are too many to number in 32 bits");
    Ok(count as u32)
}
