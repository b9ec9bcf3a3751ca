//! Puts the instances of parts into one model, and finds the members of their sets and surfaces.

use super::elements;
use crate::formats::builder::{ElementIndex, Model, Set};
use crate::formats::cursor::quoted;
use crate::formats::frame::Frame;
use crate::formats::parsed::NONE;
use crate::formats::source::Source;
use crate::sets::ascending;
use std::collections::HashMap;
use std::ops::Range;
use sumfact_core::{Result, bail, error};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum SetKind {
    Nodes,
    Elements,
    Surface,
    NodeSurface,
}

/// What a data line adds to a set.
#[derive(Clone)]
pub enum Item {
    /// Nodes or elements that are listed one by one.
    Tags(Range<u64>),
    /// Those that exist from a first to a last one, in steps.
    Generated(u64, u64, u64),
    /// A number or a set, perhaps after the name of an instance and a dot; and in a surface the label of a side.
    Named(Box<str>, Box<str>),
    /// The nodes of an element set.
    NodesOf(Box<str>),
}

/// One keyword's addition to a set.
#[derive(Clone)]
pub struct Definition {
    pub kind: SetKind,
    pub name: String,
    /// The instance that the members are in.
    pub instance: Option<String>,
    pub is_internal: bool,
    pub items: Vec<Item>,
}

/// A part, an instance of one, or the rest of the file. Each numbers its nodes and elements by itself.
#[derive(Clone, Default)]
pub struct Part {
    pub name: String,
    pub model: Model,
    pub definitions: Vec<Definition>,
    /// The motions of an instance, in turn.
    pub placement: Vec<Frame>,
}

impl Part {
    /// Returns about how many numbers a copy takes.
    pub fn size(&self) -> usize {
        self.model.size() + self.definitions.iter().map(|set| 16 + set.name.len() + 8 * set.items.len()).sum::<usize>()
    }
}

/// A part in the whole model.
struct Placed {
    name: String,
    model: Model,
    elements: ElementIndex,
    first_node: u32,
    first_element: u32,
}

impl Placed {
    fn find(&self, is_node: bool, tag: u64) -> Option<u32> {
        if is_node {
            self.model.find_node(tag).map(|node| self.first_node + node)
        } else {
            self.elements.get(tag).map(|element| self.first_element + element)
        }
    }
}

/// A set of one of the parts.
struct PartSet {
    part: usize,
    kind: SetKind,
    /// Whether Abaqus/CAE made it for its own use, and whether a surface is made of it.
    is_internal: bool,
    is_in_surface: bool,
    set: Set,
}

struct Assembly<'a, 'b> {
    source: &'a mut Source<'b>,
    model: Model,
    has_shells: bool,
    has_solids: bool,
    /// The instances, and last the rest of the file.
    parts: Vec<Placed>,
    by_name: HashMap<String, usize>,
    sets: Vec<PartSet>,
    /// The place of each set, by its part, its kind and its name in capitals.
    places: HashMap<(usize, SetKind, String), usize>,
}

/// Returns the model of the `root` of a file and its `instances`.
pub fn assemble(root: Part, instances: Vec<Part>, has_shells: bool, source: &mut Source) -> Result<Model> {
    let (model, parts, by_name, sets, places) = Default::default();
    let (mut assembly, mut pending) =
        (Assembly { source, model, has_shells, has_solids: false, parts, by_name, sets, places }, Vec::new());
    for Part { name, model, definitions, placement } in instances.into_iter().chain([root]) {
        let (first_node, first_element) = (assembly.model.points.len() as u32, assembly.model.element_count() as u32);
        assembly.model.append(&model, |point| placement.iter().fold(point, |point, frame| frame.place(point)))?;
        pending.extend(definitions.into_iter().map(|definition| (assembly.parts.len(), definition)));
        assembly.by_name.insert(name.to_ascii_uppercase(), assembly.parts.len());
        assembly.parts.push(Placed { name, elements: model.element_index()?, model, first_node, first_element });
    }
    assembly.has_solids = (0..assembly.model.element_count() as u32).any(|it| assembly.model.layout(it).dimension == 3);
    // A surface may come before the sets that it is made of.
    pending.sort_by_key(|(_, definition)| matches!(definition.kind, SetKind::Surface | SetKind::NodeSurface));
    for (part, definition) in pending {
        let name = quoted(definition.name.as_bytes());
        assembly.define(part, definition).map_err(|error| error.context(format_args!("the set {name}")))?;
    }
    assembly.finish()
}

impl Assembly<'_, '_> {
    fn define(
        &mut self,
        part: usize,
        Definition { kind, name, instance, is_internal, items }: Definition,
    ) -> Result<()> {
        let find = |name: String| self.by_name.get(&name.to_ascii_uppercase()).copied().ok_or(name);
        let within = instance.map_or(Ok(part), find);
        let within = within.map_err(|name| error!(Mesh, "there is no instance {}", quoted(name.as_bytes())))?;
        let (is_node, mut new) = (matches!(kind, SetKind::Nodes | SetKind::NodeSurface), Set::default());
        let mut members = Vec::new();
        for item in items {
            let placed = &self.parts[within];
            match item {
                Item::Tags(tags) => {
                    let (before, count) = (members.len(), (tags.end - tags.start) as usize);
                    members.extend(tags.filter_map(|tag| placed.find(is_node, tag)));
                    self.model.leave_out(before + count - members.len(), "members of sets that are not in the mesh");
                }
                Item::Generated(first, last, step) => {
                    let all = if is_node { placed.model.points.len() } else { placed.model.element_count() };
                    let count = last.saturating_sub(first) / step + 1;
                    self.source.allow(count.min(all as u64) as usize, "the generated sets")?;
                    let find = |tag| placed.find(is_node, tag);
                    if count <= all as u64 {
                        members.extend((first..=last).step_by(step as usize).filter_map(find));
                    } else {
                        let tag =
                            |i| if is_node { placed.model.node_tags[i] } else { placed.model.element_tag(i as u32) };
                        let is_in = |tag: &u64| (first..=last).contains(tag) && (tag - first).is_multiple_of(step);
                        members.extend((0..all).map(tag).filter(is_in).filter_map(find));
                    }
                }
                Item::NodesOf(set) => {
                    for element in self.members(within, false, &set, false)? {
                        members.extend(self.model.element_nodes(element).iter().filter(|&&node| node != NONE));
                    }
                }
                Item::Named(member, _) if kind != SetKind::Surface => {
                    members.extend(self.members(within, is_node, &member, kind == SetKind::NodeSurface)?);
                }
                // A surface of nothing is that of the whole model.
                Item::Named(member, _) if member.is_empty() => {
                    self.source.allow(self.model.element_count(), "the surfaces")?;
                    new.skin.extend(0..self.model.element_count() as u32);
                }
                Item::Named(member, label) if label.is_empty() => {
                    for element in self.members(within, false, &member, false)? {
                        match self.model.layout(element) {
                            shell if self.has_shells && shell.dimension == 2 => {
                                new.sides.push((element, shell.whole()))
                            }
                            _ => new.skin.push(element),
                        }
                    }
                }
                Item::Named(_, label) if &*label == "EDGE" && self.has_solids => {
                    self.model.leave_out(1, "free edges of shells beside the solids");
                }
                Item::Named(member, label) if &*label == "EDGE" => {
                    new.skin.extend(self.members(within, false, &member, false)?)
                }
                Item::Named(member, label) => {
                    for element in self.members(within, false, &member, true)? {
                        let Some(side) = elements::side(self.model.layout(element), &label) else {
                            let (tag, label) = (self.model.element_tag(element), quoted(label.as_bytes()));
                            bail!(Mesh, "element {tag} has no side {label}; use labels such as `S1`");
                        };
                        new.sides.push((element, side));
                    }
                }
            }
        }
        let place = *self.places.entry((part, kind, name.to_ascii_uppercase())).or_insert(self.sets.len());
        if place == self.sets.len() {
            let is_internal = is_internal || name.starts_with('_');
            let set = Set { name: Some(name), ..Set::default() };
            self.sets.push(PartSet { part, kind, is_internal, is_in_surface: false, set });
        }
        let set = &mut self.sets[place].set;
        if is_node { &mut set.nodes } else { &mut set.elements }.extend(ascending(members));
        set.sides.append(&mut new.sides);
        set.skin.append(&mut new.skin);
        Ok(())
    }

    /// Returns the nodes or elements that a number or the name of a set stands for, in a part.
    fn members(&mut self, part: usize, is_node: bool, name: &str, for_surface: bool) -> Result<Vec<u32>> {
        let (kind, capitals) = (if is_node { SetKind::Nodes } else { SetKind::Elements }, name.to_ascii_uppercase());
        let in_instance = capitals
            .match_indices('.')
            .take(8)
            .filter_map(|(dot, _)| Some((*self.by_name.get(&capitals[..dot])?, &capitals[dot + 1..])));
        for (part, name) in std::iter::once((part, &capitals[..])).chain(in_instance) {
            if let Ok(tag) = name.parse() {
                let found = self.parts[part].find(is_node, tag);
                self.model.leave_out(found.is_none().into(), "members of sets that are not in the mesh");
                return Ok(Vec::from_iter(found));
            }
            if let Some(&place) = self.places.get(&(part, kind, name.to_owned())) {
                let PartSet { set, is_in_surface, .. } = &mut self.sets[place];
                *is_in_surface |= for_surface;
                let members = if is_node { &set.nodes } else { &set.elements };
                return self.source.allow(4 * members.len(), "the sets of sets").map(|()| members.clone());
            }
        }
        bail!(Mesh, "there is no set {} before it; define that first", quoted(name.as_bytes()))
    }

    /// Names the sets. One in a part has its own name, together with those that are named so in other parts, unless the
    /// assembly has taken it. If it is not the only one, it is also known as `INSTANCE.SET`.
    fn finish(mut self) -> Result<Model> {
        self.sets.retain(|set| !(set.is_internal && set.is_in_surface));
        let root = self.parts.len() - 1;
        let key = |set: &PartSet| (set.kind, set.set.name.as_deref().unwrap_or_default().to_ascii_uppercase());
        let mut owners = HashMap::<_, Vec<usize>>::new();
        self.sets.iter().for_each(|set| owners.entry(key(set)).or_default().push(set.part));
        let mut spellings = HashMap::new();
        for set in self.sets {
            let spelling = spellings.entry(key(&set)).or_insert_with(|| set.set.name.clone()).clone();
            let (owners, PartSet { part, set, .. }) = (&owners[&key(&set)], set);
            if part != root && owners.len() > 1 {
                let name = set.name.as_ref().map(|name| format!("{}.{name}", self.parts[part].name));
                self.model.sets.push(Set { name, ..set.clone() });
            }
            if part == root || owners.last() != Some(&root) {
                self.model.sets.push(if part == root { set } else { Set { name: spelling, ..set } });
            }
        }
        for Placed { name, model, first_element, .. } in self.parts.into_iter().take(root).filter(|_| root > 1) {
            let is_taken = |kind| owners.contains_key(&(kind, name.to_ascii_uppercase()));
            let name =
                if is_taken(SetKind::Elements) || is_taken(SetKind::Surface) { name + "_instance" } else { name };
            let elements = (first_element..).take(model.element_count()).collect();
            self.model.sets.push(Set { name: Some(name), elements, ..Set::default() });
        }
        Ok(self.model)
    }
}
