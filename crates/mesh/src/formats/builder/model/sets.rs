//! From the sets of a model to groups of cells, faces, edges and points.

use super::cells::distinct;
use super::{Model, some_of};
use crate::formats::builder::{ElementBuilder, ElementRun, Labels};
use crate::formats::conversion::CellKind;
use crate::formats::parsed::{NONE, key, padded};
use crate::formats::shape::{CellShape, position};
use crate::sets::ascending;
use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use sumfact_core::Result;
use sumfact_core::budget::ensure_memory;

/// A set as a file gives it. It becomes a group in each dimension in which it has members.
#[derive(Clone, Default)]
pub struct Set {
    /// Its number. A set with none, or with one that is taken, gets the next above all others.
    pub id: Option<i64>,
    /// Its name. Sets of one name are one group.
    pub name: Option<String>,
    pub elements: Vec<u32>,
    /// Faces, edges or corners: each an element and a set of its corners.
    pub sides: Vec<(u32, u8)>,
    /// Elements whose outer faces are meant.
    pub skin: Vec<u32>,
    /// Nodes, which stand for the faces that they span, or else for the edges, or else for themselves.
    pub nodes: Vec<u32>,
}

/// The vertices that go round a face, an edge or a point, or else the index of a cell; padded with [`NONE`].
type Member = [u32; 4];

fn vertices_of(member: &Member) -> &[u32] {
    &member[..member.iter().take_while(|&&vertex| vertex != NONE).count()]
}

/// The elements that are cells, listed under each of their vertices.
struct Incidence<'a> {
    model: &'a Model,
    dimension: usize,
    starts: Vec<usize>,
    cells: Vec<u32>,
}

impl<'a> Incidence<'a> {
    fn new(model: &'a Model, dimension: usize) -> Self {
        let all = || (0..model.elements.len() as u32).filter(|&element| model.layout(element).dimension == dimension);
        let visit = |add: &mut dyn FnMut(usize, u32)| {
            for cell in all() {
                let corners = model.corners(cell);
                let is_new = |&(i, vertex): &(usize, &u32)| *vertex != NONE && !corners[..i].contains(vertex);
                corners.iter().enumerate().filter(is_new).for_each(|(_, &vertex)| add(vertex as usize, cell));
            }
        };
        let mut starts = vec![0; model.points.len() + 1];
        visit(&mut |vertex, _| starts[vertex] += 1);
        (1..starts.len()).for_each(|vertex| starts[vertex] += starts[vertex - 1]);
        let mut cells = vec![0; starts[model.points.len()]];
        visit(&mut |vertex, cell| {
            starts[vertex] -= 1;
            cells[starts[vertex]] = cell;
        });
        Self { model, dimension, starts, cells }
    }

    fn around(&self, node: u32) -> &[u32] {
        &self.cells[self.starts[node as usize]..self.starts[node as usize + 1]]
    }

    /// Counts the cells that have all vertices of a member, up to two.
    fn cells_with(&self, member: &Member) -> usize {
        let vertices = vertices_of(member);
        let near = vertices.iter().map(|&vertex| self.around(vertex)).min_by_key(|cells| cells.len());
        let has_all = |corners: [u32; 8]| vertices.iter().all(|vertex| corners.contains(vertex));
        near.unwrap_or_default().iter().filter(|&&cell| has_all(self.model.corners(cell))).take(2).count()
    }

    /// Returns the nodes along the edge between two vertices, if a cell has it.
    fn curve(&self, ends: &[u32]) -> Option<Vec<u32>> {
        self.around(ends[0]).iter().find_map(|&cell| {
            let (layout, corners) = (self.model.layout(cell), self.model.corners(cell));
            let &edge =
                layout.edges.iter().find(|&&edge| key(distinct(&corners, edge)) == key(ends.iter().copied()))?;
            let (edge, order) = ([edge.trailing_zeros() as u8, edge.ilog2() as u8], i32::from(layout.kind.order));
            let place = |step| position(&layout.lattice, layout.kind.shape.embed(&edge, order, [step, 0, 0]));
            let nodes = (0..=order).map(|step| self.model.element_nodes(cell)[place(step)]);
            Some(nodes.filter(|&node| node != NONE).collect())
        })
    }

    /// Returns the faces, or the edges in 3D, whose nodes are all among `nodes`, each with its number of cells. The nodes
    /// are `marked`. If they are all vertices, the others do not count.
    fn spanned(&self, nodes: &[u32], marked: &[bool], dimension: usize) -> Vec<(Member, usize)> {
        let only_vertices = nodes.iter().all(|&node| !self.around(node).is_empty());
        let (mut found, mut here) = (Vec::new(), Vec::new());
        for &node in nodes {
            for &cell in self.around(node) {
                let (layout, corners) = (self.model.layout(cell), self.model.corners(cell));
                // Each entity is found from its least vertex.
                let (mut own, mut usable) = (0, 0);
                for (i, &vertex) in corners[..layout.corners.len()].iter().enumerate() {
                    own |= u8::from(vertex == node) << i;
                    usable |= u8::from(vertex >= node && marked[vertex as usize]) << i;
                }
                let is_marked = |set: u8| {
                    let on_edges = layout.centres.iter().zip(self.model.element_nodes(cell));
                    let mut on_edges = on_edges.filter(|(centre, _)| centre.count_ones() == 2 && **centre & !set == 0);
                    only_vertices || on_edges.all(|(_, &node)| node == NONE || marked[node as usize])
                };
                let entities = if dimension + 1 == self.dimension { &layout.faces } else { &layout.edges };
                for &set in entities.iter().filter(|&&set| set & own != 0 && set & !usable == 0 && is_marked(set)) {
                    let member: Member = padded(distinct(&corners, set));
                    here.extend((member[dimension] != NONE).then(|| (key(member), member)));
                }
            }
            here.sort_unstable();
            found.extend(here.chunk_by(|a, b| a.0 == b.0).map(|copies| (copies[0].1, copies.len())));
            here.clear();
        }
        found
    }

    /// Returns the dimension and the members of what a set of nodes stands for, and whether that has all its vertices.
    fn of_nodes(&self, nodes: &[u32], marked: &mut [bool]) -> (usize, Vec<Member>, bool) {
        let vertices: Vec<_> = nodes.iter().copied().filter(|&node| !self.around(node).is_empty()).collect();
        let covers = |members: &[Member]| ascending(members.iter().flat_map(vertices_of)).len() == vertices.len();
        let all = |found: &[(Member, usize)]| found.iter().map(|found| found.0).collect::<Vec<_>>();
        nodes.iter().for_each(|&node| marked[node as usize] = true);
        let faces = self.spanned(nodes, marked, self.dimension - 1);
        let edges = if faces.is_empty() && self.dimension == 3 { self.spanned(nodes, marked, 1) } else { Vec::new() };
        nodes.iter().for_each(|&node| marked[node as usize] = false);
        let outer: Vec<_> = faces.iter().filter(|face| face.1 == 1).map(|face| face.0).collect();
        if !outer.is_empty() {
            let is_whole = covers(&outer);
            return (self.dimension - 1, outer, is_whole);
        }
        match [(self.dimension - 1, all(&faces)), (1, all(&edges))].into_iter().find(|(_, members)| covers(members)) {
            Some((dimension, members)) if !members.is_empty() => (dimension, members, true),
            _ => (0, vertices.iter().map(|&vertex| padded([vertex])).collect(), true),
        }
    }
}

/// A group in the making.
struct Gathered {
    dimension: usize,
    id: Option<i64>,
    name: Option<String>,
    is_of_nodes: bool,
    members: Vec<Member>,
}

impl Model {
    /// Gives the builder a group for each number and set. `cells` has the cell that each element became.
    pub(super) fn add_groups(&mut self, dimension: usize, cells: &[u32], builder: &mut ElementBuilder) -> Result<()> {
        let numbered = std::mem::take(&mut self.numbered).into_iter().map(|(key, elements)| Set {
            id: Some(key.1),
            name: self.names.get(&key).cloned(),
            elements,
            ..Set::default()
        });
        let mut sets: Vec<_> = numbered.collect();
        sets.append(&mut self.sets);
        // Sides have the first claim to a number, and nodes the last.
        sets.sort_by_key(|set| (!set.nodes.is_empty(), set.sides.is_empty()));
        let listed: usize = sets.iter().map(|set| set.elements.len() + set.sides.len() + set.nodes.len()).sum();
        ensure_memory(64.0 * listed as f64, "listing the sets", "use fewer overlapping sets")?;

        let incidence = OnceCell::new();
        let incidence = || incidence.get_or_init(|| Incidence::new(self, dimension));
        let (groups, [partial, renamed], strays) = self.gather(dimension, cells, sets, &incidence);
        for (entity, (group, id)) in (1..).zip(numbers(groups)) {
            let Gathered { dimension: own, name, mut members, .. } = group;
            builder.entities.insert((own, entity), (0, vec![id]));
            builder.names.extend(name.map(|name| ((own, id), name)));
            let (labels, runs) = (Labels { entity, ..Labels::default() }, &mut builder.runs[own]);
            if own == dimension {
                let members = ascending(members.iter().map(|member| member[0]));
                let run = |cells: &[u32]| ElementRun { labels, cells: cells[0]..cells[0] + cells.len() as u32 };
                runs.extend(members.chunk_by(|a, b| a + 1 == *b).map(run));
                continue;
            }
            let lower = &mut builder.cells[own];
            let first = lower.kinds.len() as u32;
            members.sort_by_cached_key(|&member| key(member));
            members.dedup_by_key(|member| key(*member));
            for vertices in members.iter().map(vertices_of) {
                let mut kind = CellKind::linear(CellShape::of_entity(vertices.len()));
                // A face takes its shape from its cell, but an edge or a point is later found by its own.
                if (own, dimension) == (1, 3) {
                    let Some(nodes) = incidence().curve(vertices) else { continue };
                    kind.order = nodes.len() as u8 - 1;
                    lower.nodes.extend(nodes);
                } else if own == 0 {
                    lower.nodes.extend(vertices);
                }
                lower.kinds.push(kind);
                lower.tags.push(0);
                lower.vertices.extend(vertices);
            }
            runs.push(ElementRun { labels, cells: first..lower.kinds.len() as u32 });
        }
        let beams = self.elements.iter().filter(|element| (dimension, element.layout.dimension) == (3, 1)).count();
        self.leave_out(beams, "beams and lines beside the solids, which only mark edges");
        self.leave_out(
            strays,
            ["points off the cells", "lines that lie on no cell", "shells that lie on no cell"][dimension - 1],
        );
        if !renamed.is_empty() {
            let sets = some_of(&renamed);
            self.notices.push(format!("node sets that differ from the boundary of the same name are called {sets}"));
        }
        if !partial.is_empty() {
            let sets = some_of(&partial);
            self.notices.push(format!("these node sets give only their outer faces, and not all their nodes: {sets}"));
        }
        Ok(())
    }

    /// Returns the groups of the sets; the node sets that lose nodes, and those that lose their names; and how many elements of the dimension of faces
    /// lie on no cell.
    fn gather<'a>(
        &self,
        dimension: usize,
        cells: &[u32],
        sets: Vec<Set>,
        incidence: &dyn Fn() -> &'a Incidence<'a>,
    ) -> (Vec<Gathered>, [Vec<String>; 2], usize) {
        // Returns the dimension and the member for a set of an element's corners, unless that is collapsed or astray.
        let member = |element: u32, set: u8| {
            let layout = self.layout(element);
            if (layout.dimension, set) == (dimension, layout.whole()) {
                return Some((dimension, padded([cells[element as usize]])));
            }
            let own = (set.count_ones() as usize - 1).min(2);
            let member: Member = padded(distinct(&self.corners(element), set));
            let lies_on_cell = || layout.dimension == dimension || incidence().cells_with(&member) > 0;
            (own < dimension && member[own] != NONE && lies_on_cell()).then_some((own, member))
        };
        let whole = |&element: &u32| member(element, self.layout(element).whole());
        let is_stray = |element: &u32| self.layout(*element).dimension + 1 == dimension && whole(element).is_none();
        let strays = (0..self.elements.len() as u32).filter(is_stray).count();

        let (mut groups, mut named, mut partial) = (Vec::<Gathered>::new(), HashMap::<_, usize>::new(), Vec::new());
        let (mut marked, mut renamed) = (vec![false; self.points.len()], Vec::new());
        for Set { id, name, elements, sides, skin, nodes } in sets {
            let (mut members, is_of_nodes) = (<[Vec<Member>; 4]>::default(), !nodes.is_empty());
            let mut name = name.filter(|name| !name.is_empty());
            let (solid, thin): (Vec<_>, Vec<_>) = skin.into_iter().partition(|&cell| cells[cell as usize] != NONE);
            let faces = solid.iter().flat_map(|&cell| self.layout(cell).faces.iter().map(move |&face| (cell, face)));
            let outer = faces.filter_map(|(cell, face)| member(cell, face));
            let outer = outer.filter(|face| incidence().cells_with(&face.1) == 1);
            let sides = sides.iter().filter_map(|&(element, set)| member(element, set));
            for (own, member) in elements.iter().chain(&thin).filter_map(whole).chain(sides).chain(outer) {
                members[own].push(member);
            }
            // A node set often repeats a boundary, under the same name.
            let (nodes, namesake) = (ascending(nodes), named.get(&(dimension - 1, name.clone())));
            if let Some(other) = namesake.map(|&known| &groups[known]).filter(|other| is_of_nodes && !other.is_of_nodes)
            {
                let vertices = nodes.iter().filter(|&&node| !incidence().around(node).is_empty());
                if vertices.eq(ascending(other.members.iter().flat_map(vertices_of))) {
                    continue;
                }
                name = name.map(|name| name + "_nodes");
                renamed.extend(name.clone());
            }
            if is_of_nodes {
                let (own, found, is_whole) = incidence().of_nodes(&nodes, &mut marked);
                members[own] = found;
                let label = || name.clone().or(id.map(|id| id.to_string())).unwrap_or_default();
                partial.extend((!is_whole).then(label));
            }
            for (own, mut members) in members.into_iter().enumerate().filter(|(_, members)| !members.is_empty()) {
                let next = groups.len();
                match if name.is_some() { *named.entry((own, name.clone())).or_insert(next) } else { next } {
                    known if known < next => groups[known].members.append(&mut members),
                    _ => groups.push(Gathered { dimension: own, id, name: name.clone(), is_of_nodes, members }),
                }
            }
        }
        (groups, [partial, renamed], strays)
    }
}

/// Gives each group a number of its own in its dimension. One that loses its number and has no name is named for it.
fn numbers(mut groups: Vec<Gathered>) -> impl Iterator<Item = (Gathered, i64)> {
    let (mut taken, mut highest) = (HashSet::new(), [0_i64; 4]);
    for group in &mut groups {
        let wanted = group.id.or_else(|| group.name.as_ref()?.parse::<i32>().ok().map(i64::from));
        group.id = wanted.filter(|&id| taken.insert((group.dimension, id)));
        highest[group.dimension] = highest[group.dimension].max(group.id.unwrap_or(0));
        if let (Some(id), None, None) = (wanted, group.id, &group.name) {
            group.name = Some(format!("{}_{id}", if group.is_of_nodes { "nodeset" } else { "block" }));
        }
    }
    groups.into_iter().map(move |group| {
        let id = group.id.unwrap_or_else(|| {
            highest[group.dimension] = highest[group.dimension].wrapping_add(1);
            highest[group.dimension]
        });
        (group, id)
    })
}
