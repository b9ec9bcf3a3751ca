//! I-DEAS universal files, as Salome, NX and Gmsh write them: numbered datasets, each between two lines of `-1`.

use super::builder::{Model, Set};
use super::cursor::{Cursor, text};
use super::layout::{FROM_GMSH, Layouts, NodeWords};
use crate::sets::ascending;
use std::collections::HashSet;
use sumfact_core::{Result, bail, ensure};

/// The nodes go round the bottom, then up the sides, and then round the top.
const CELLS: &[NodeWords] = &[
    (1, "0 01 1"),
    (2, "0 01 1 12 2 20"),
    (2, "0 01 1 12 2 23 3 30"),
    (2, "0 01 1 12 2 23 3 30 0123"),
    (3, "0 01 1 12 2 20 03 13 23 3"),
    (3, "0 01 1 12 2 23 3 30 04 14 24 34 4"),
    (3, "0 01 1 12 2 20 03 14 25 3 34 4 45 5 53"),
    (3, "0 01 1 12 2 23 3 30 04 15 26 37 4 45 5 56 6 67 7 74"),
];

/// A group, with the tags of its nodes and elements.
struct Group {
    id: i64,
    name: String,
    nodes: Vec<u64>,
    elements: Vec<u64>,
}

#[derive(Default)]
struct Contents {
    model: Model,
    /// The physical property of each element.
    properties: Vec<i64>,
    groups: Vec<Group>,
    /// The coordinate systems that nodes are given in, and those that differ from the global one.
    used_systems: HashSet<i64>,
    local_systems: HashSet<i64>,
}

/// Reads a file. Its groups are the groups or, if none has elements, its physical properties are.
pub fn read(cursor: &mut Cursor) -> Result<Model> {
    let mut contents = Contents { model: Model::new(cursor.file_size() / 4), ..Contents::default() };
    cursor.locating(|cursor| contents.datasets(cursor))?;
    let Contents { mut model, properties, groups, used_systems, local_systems } = contents;
    if let Some(system) = used_systems.intersection(&local_systems).min() {
        bail!(Mesh, "nodes are given in the local coordinate system {system}; export the mesh in the global one");
    }
    if groups.iter().all(|group| group.elements.is_empty()) {
        (0..).zip(properties).for_each(|(element, property)| model.number(element, property));
    }
    let index = model.element_index()?;
    for Group { id, name, nodes, elements } in groups {
        let mut set = Set { id: Some(id), name: Some(name), ..Set::default() };
        set.elements.extend(elements.iter().filter_map(|&tag| index.get(tag)));
        let mut own: Vec<_> = nodes.iter().filter_map(|&tag| model.find_node(tag)).collect();
        let unknown = elements.len() + nodes.len() - set.elements.len() - own.len();
        model.leave_out(unknown, "members of groups that are not in the mesh");
        // Some programs list the nodes of a group's elements too.
        if !own.is_empty() {
            let implied = ascending(set.elements.iter().flat_map(|&element| model.element_nodes(element)).copied());
            own = ascending(own);
            if own != implied {
                model.sets.push(Set { id: set.id, name: set.name.clone(), nodes: own, ..Set::default() });
            }
        }
        model.sets.push(set);
    }
    Ok(model)
}

fn integers<const N: usize>(cursor: &mut Cursor, what: &str) -> Result<[i64; N]> {
    let mut values = [0; N];
    values.iter_mut().try_for_each(|value| cursor.integer(what).map(|read| *value = read))?;
    Ok(values)
}

/// Takes a line with a name, unless the name was blank and the next record is there already.
fn name(cursor: &mut Cursor) -> String {
    let line = cursor.clone().line();
    let numbers = text(line).split_whitespace().map(|word| word.parse::<f64>().ok()).collect::<Option<Vec<_>>>();
    if line == b"-1" || numbers.is_some_and(|numbers| numbers.len() >= 3) { String::new() } else { text(cursor.line()) }
}

impl Contents {
    fn datasets(&mut self, cursor: &mut Cursor) -> Result<()> {
        let mut follows_delimiter = false;
        loop {
            let line = cursor.line();
            match line {
                b"" => return Ok(()),
                _ if !follows_delimiter => {}
                b"2411" | b"781" | b"15" => self.nodes(cursor)?,
                b"2412" => self.elements(cursor, false)?,
                b"780" => self.elements(cursor, true)?,
                b"71" => bail!(Mesh, "the elements are in the old dataset 71; export them as dataset 2412"),
                b"2435" | b"2452" | b"2467" | b"2477" => self.groups(cursor, 2)?,
                b"752" | b"2417" | b"2429" | b"2430" | b"2432" => self.groups(cursor, 0)?,
                b"2420" => self.systems(cursor)?,
                b"18" => self.local_systems.extend(2..100),
                _ => {}
            }
            follows_delimiter = line == b"-1";
        }
    }

    fn nodes(&mut self, cursor: &mut Cursor) -> Result<()> {
        let mut last = None;
        while !cursor.accept("-1") {
            let [tag, system, _, _] = integers(cursor, "a node's label, coordinate system or colour")?;
            if last.replace(system) != Some(system) {
                self.used_systems.insert(system);
            }
            let mut coordinate = || cursor.float("a coordinate");
            self.model.define_node(tag as u64, [coordinate()?, coordinate()?, coordinate()?])?;
        }
        Ok(())
    }

    fn elements(&mut self, cursor: &mut Cursor, is_old: bool) -> Result<()> {
        let (layouts, from_gmsh, mut nodes) = (Layouts::new(&[CELLS]), Layouts::new(&[FROM_GMSH]), Vec::new());
        while !cursor.accept("-1") {
            let what = "an element's label, type, table or number of nodes";
            let [tag, descriptor, property, count] = if is_old {
                integers(cursor, what).map(|[tag, kind, _, property, _, _, _, count]| [tag, kind, property, count])?
            } else {
                integers(cursor, what).map(|[tag, kind, property, _, _, count]| [tag, kind, property, count])?
            };
            let dimension = match descriptor {
                11..=39 => Some(1),
                41..=99 => Some(2),
                101..=119 | 312..=319 => Some(3),
                121..=299 => None,
                _ => Some(usize::MAX),
            };
            if dimension == Some(1) {
                (0..if is_old { 5 } else { 3 })
                    .try_for_each(|_| integers::<1>(cursor, "a beam's section").map(drop))?;
            }
            nodes.clear();
            for _ in 0..count {
                nodes.push(self.model.node(cursor.integer("a node's label")?)?);
            }
            let Some(dimension) = dimension else {
                self.model.leave_out(1, "springs, masses and rigid elements");
                continue;
            };
            let layouts = if matches!(descriptor, 94 | 112 | 115) { &from_gmsh } else { &layouts };
            // These are the cubic cells, which have as many nodes as some others.
            let is_cubic = matches!(descriptor, 43 | 53 | 63 | 73 | 93);
            let Some(layout) = layouts.with_nodes(dimension, nodes.len()).filter(|_| !is_cubic) else {
                bail!(
                    Mesh,
                    "element type {descriptor} with {count} nodes is not supported; use linear or parabolic ones"
                );
            };
            self.model.add_element(layout, tag as u64, &nodes)?;
            self.properties.push(property);
        }
        Ok(())
    }

    /// Reads groups, whose members each have a type, a tag and `more` numbers.
    fn groups(&mut self, cursor: &mut Cursor, more: usize) -> Result<()> {
        while !cursor.accept("-1") {
            let header = text(cursor.line());
            let numbers: Vec<i64> = header.split_whitespace().map_while(|word| word.parse().ok()).collect();
            ensure!(numbers.len() >= 6, Mesh, "expected a group's number and size; the file is damaged or cut short");
            let mut group = Group { id: numbers[0], name: name(cursor), nodes: Vec::new(), elements: Vec::new() };
            for _ in 0..numbers[numbers.len() - 1] {
                match integers(cursor, "the type or the tag of a group's member")? {
                    [7, tag] => group.nodes.push(tag as u64),
                    [8, tag] => group.elements.push(tag as u64),
                    _ => {}
                }
                (0..more).try_for_each(|_| integers::<1>(cursor, "a member's component").map(drop))?;
            }
            self.groups.push(group);
        }
        Ok(())
    }

    fn systems(&mut self, cursor: &mut Cursor) -> Result<()> {
        integers::<1>(cursor, "a part's number")?;
        name(cursor);
        while !cursor.accept("-1") {
            let [label, kind, _] = integers(cursor, "a coordinate system's label, type or colour")?;
            name(cursor);
            let mut is_global = kind == 0;
            for i in 0..12 {
                is_global &= (cursor.float("an entry of a transform")? - f64::from(i % 4 == 0)).abs() < 1e-12;
            }
            self.local_systems.extend((!is_global).then_some(label));
        }
        Ok(())
    }
}
