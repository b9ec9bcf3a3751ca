//! The sections of Gmsh's formats 2.2 and 4.1.

use super::elements::Element;
use super::input::{Encoding, Input};
use super::periodic::Link;
use super::{File, Run};
use crate::formats::cursor::{Cursor, quoted, unexpected};
use crate::formats::source::{NONE, padded};
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashMap};
use sumfact_core::{Result, bail, ensure, error};

const CONVERT: &str = "save it in format 4.1 or 2.2, as with `gmsh FILE -save -format msh41 -o mesh.msh`";

/// Reads every section.
pub fn read(cursor: &mut Cursor) -> Result<File> {
    let mut reader = Reader { input: Input { cursor, encoding: Encoding::default() }, state: State::default() };
    loop {
        let word = reader.input.cursor.word();
        let name = match word {
            [] => return Ok(reader.state.file),
            [b'$', name @ ..] if !name.starts_with(b"End") => name,
            _ => return Err(unexpected(word, "the name of a section, such as `$Nodes`")),
        };
        reader.section(name)?;
        reader.input.cursor.expect(&format!("$End{}", String::from_utf8_lossy(name)))?;
    }
}

/// The index of each node by its tag. Tags that are large for the size of the file go in a hash table.
#[derive(Default)]
struct NodeIndex {
    dense: Vec<u32>,
    sparse: HashMap<u64, u32>,
    count: u32,
}

impl NodeIndex {
    fn add(&mut self, tag: u64, file_size: usize) -> Result<()> {
        ensure!(self.get(tag).is_none(), Mesh, "node {tag} is defined twice; give each node its own tag");
        ensure!(self.count < NONE - 1, Limit, "the nodes are too many to number in 32 bits; use a coarser mesh");
        if tag < file_size as u64 / 4 {
            self.dense.resize(self.dense.len().max(tag as usize + 1), NONE);
            self.dense[tag as usize] = self.count;
        } else {
            self.sparse.insert(tag, self.count);
        }
        self.count += 1;
        Ok(())
    }

    fn get(&self, tag: u64) -> Option<u32> {
        let dense = usize::try_from(tag).ok().and_then(|tag| self.dense.get(tag));
        dense.or_else(|| self.sparse.get(&tag)).copied().filter(|&index| index != NONE)
    }
}

#[derive(Default)]
struct State {
    /// The major version, or 0 before `$MeshFormat`.
    version: u8,
    file: File,
    index: NodeIndex,
    types: BTreeMap<i64, Element>,
    /// The elements so far by their corners and last node, since format 2.2 repeats one for each of its groups.
    seen: [HashMap<([u32; 8], u32), u32>; 4],
}

struct Reader<'a, 'b> {
    input: Input<'a, 'b>,
    state: State,
}

impl Reader<'_, '_> {
    fn section(&mut self, name: &[u8]) -> Result<()> {
        match (name, self.state.version) {
            (b"MeshFormat", _) => self.format(),
            (b"NOD" | b"NOE", _) => bail!(Mesh, "Gmsh format 1 is not supported; {CONVERT}"),
            (b"Nodes" | b"Elements", 0) => bail!(Mesh, "the `$MeshFormat` section is missing; {CONVERT}"),
            (b"PhysicalNames", _) => self.names(),
            (b"Entities", 4) => self.entities(false),
            (b"PartitionedEntities", 4) => self.entities(true),
            (b"Nodes", 4) => self.node_blocks(),
            (b"Nodes" | b"ParametricNodes", 2) => self.node_list(name != b"Nodes"),
            (b"Elements", 4) => self.element_blocks(),
            (b"Elements", 2) => self.element_list(),
            (b"Periodic", _) => self.periodic(),
            _ => self.input.cursor.skip_to(&[b"$End", name].concat()),
        }
    }

    fn format(&mut self) -> Result<()> {
        let cursor = &mut *self.input.cursor;
        self.state.version = match cursor.word() {
            b"2" | b"2.0" | b"2.1" | b"2.2" => 2,
            b"4.1" => 4,
            version => bail!(Mesh, "Gmsh format {} is not supported; {CONVERT}", quoted(version)),
        };
        let binary = cursor.integer::<u8>("0 for text or 1 for binary")? != 0;
        let size: u8 = cursor.integer("the size of a number")?;
        let mut big_endian = false;
        if binary {
            let known = size == 8 || (size, self.state.version) == (4, 4);
            ensure!(known, Mesh, "binary numbers of {size} bytes are not supported; save the mesh as text");
            cursor.finish_line();
            cursor.binary = true;
            big_endian = match cursor.raw("the number 1 in binary")? {
                [1, 0, 0, 0] => false,
                [0, 0, 0, 1] => true,
                _ => bail!(Mesh, "the binary data are damaged; copy the file again without converting line ends"),
            };
        }
        self.input.encoding = Encoding { binary, big_endian, wide: (size, self.state.version) == (8, 4) };
        Ok(())
    }

    fn names(&mut self) -> Result<()> {
        let cursor = &mut *self.input.cursor;
        for _ in 0..cursor.integer::<u64>("a number of names")? {
            let group = (cursor.integer("a dimension")?, cursor.integer::<i64>("a group's number")?.abs());
            self.state.file.names.insert(group, cursor.name()?);
        }
        Ok(())
    }

    fn entities(&mut self, partitioned: bool) -> Result<()> {
        let input = &mut self.input;
        input.start_data();
        if partitioned {
            self.state.file.partitions.0 = input.size("a number of partitions")?;
            for _ in 0..input.size("a number of ghost entities")? {
                input.int("a ghost entity")?;
                input.int("a partition")?;
            }
        }
        let counts: Vec<_> = (0..4).map(|_| input.size("a number of entities")).collect::<Result<_>>()?;
        for (dimension, count) in counts.into_iter().enumerate() {
            for _ in 0..count {
                let tag = input.int("an entity")?;
                let mut parent = (dimension, tag);
                if partitioned {
                    parent = (input.dimension()?, input.int("a parent entity")?);
                    let owner = input.tags("a partition")?.first().map(|&partition| ((dimension, tag), partition));
                    self.state.file.partitions.1.extend(owner);
                }
                input.skip_reals(if dimension == 0 { 3 } else { 6 }, "a coordinate")?;
                let groups = input.tags("a group's number")?;
                if dimension > 0 {
                    input.tags("a bounding entity")?;
                }
                // A cut between partitions carries the groups of what was cut, but belongs to none.
                let entity = if parent.0 == dimension { (parent.1, groups) } else { (0, Vec::new()) };
                self.state.file.entities.insert((dimension, tag), entity);
            }
        }
        Ok(())
    }

    fn node_tag(&mut self) -> Result<()> {
        self.state.index.add(self.input.size("a node's tag")?, self.input.cursor.file_size())
    }

    fn node_blocks(&mut self) -> Result<()> {
        for _ in 0..self.input.blocks()? {
            let dimension = self.input.dimension()?;
            let (entity, first) = (self.input.int("an entity")?, self.state.index.count);
            let parameters = if self.input.int("0 or 1 for parametric nodes")? == 0 { 0 } else { dimension as u64 };
            let count = self.input.size("a number of nodes")?;
            (0..count).try_for_each(|_| self.node_tag())?;
            self.state.file.node_blocks.push(((dimension, entity), first..self.state.index.count));
            for _ in 0..count {
                self.state.file.points.push(self.input.point()?);
                self.input.skip_reals(parameters, "a parametric coordinate")?;
            }
        }
        Ok(())
    }

    fn node_list(&mut self, parametric: bool) -> Result<()> {
        let count: u64 = self.input.cursor.integer("a number of nodes")?;
        self.input.start_data();
        for _ in 0..count {
            self.node_tag()?;
            self.state.file.points.push(self.input.point()?);
            if parametric {
                let dimension = self.input.dimension()?;
                let (entity, end) = (self.input.int("an entity")?, self.state.index.count);
                self.state.file.node_blocks.push(((dimension, entity), end - 1..end));
                self.input.skip_reals(dimension as u64 % 3, "a parametric coordinate")?;
            }
        }
        Ok(())
    }

    fn element_blocks(&mut self) -> Result<()> {
        for _ in 0..self.input.blocks()? {
            self.input.dimension()?;
            let (entity, number) = (self.input.int("an entity")?, self.input.int("an element type")?);
            for _ in 0..self.input.size("a number of elements")? {
                let tag = self.input.size("an element's tag")?;
                self.element(number, tag, [0, entity, 0])?;
            }
        }
        Ok(())
    }

    fn element_list(&mut self) -> Result<()> {
        let mut left: u64 = self.input.cursor.integer("a number of elements")?;
        self.input.start_data();
        while left > 0 {
            // In binary, a run of elements shares its type and its number of labels.
            let input = &mut self.input;
            let own_tag = if input.encoding.binary { None } else { Some(input.size("an element's tag")?) };
            let number = input.int("an element type")?;
            let count = if input.encoding.binary { input.size("a number of elements")? } else { 1 };
            let labels = input.size("a number of tags")?;
            for _ in 0..count {
                let tag = own_tag.map_or_else(|| self.input.size("an element's tag"), Ok)?;
                // The group, the entity, the number of partitions, and the partition that owns the element.
                let mut owners = [0; 4];
                for i in 0..labels {
                    let label = self.input.int("a group, an entity or a partition")?;
                    if i < 4 {
                        owners[i as usize] = label.abs();
                    }
                }
                let [group, entity, partitions, partition] = owners;
                self.element(number, tag, [group, entity, if partitions > 0 { partition } else { 0 }])?;
            }
            left = left.saturating_sub(count);
        }
        Ok(())
    }

    /// Reads the nodes of an element of type `number`.
    fn element(&mut self, number: i64, tag: u64, [group, entity, partition]: [i64; 3]) -> Result<()> {
        let State { version, file, index, types, seen } = &mut self.state;
        let Element { kind, places } = match types.entry(number) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(Element::new(number)?),
        };
        let dimension = kind.shape.dimension();
        let (cells, runs) = (&mut file.cells[dimension], &mut file.runs[dimension]);
        let start = cells.nodes.len();
        cells.nodes.resize(start + places.len(), 0);
        for place in places.iter() {
            let node = self.input.size("a node's tag")?;
            cells.nodes[start + place] = index.get(node).ok_or_else(|| {
                error!(Mesh, "element {tag} uses node {node}, which `$Nodes` does not define; export the mesh again")
            })?;
        }
        let count = kind.shape.corners().len();
        let corners: [u32; 8] = padded(places[..count].iter().map(|place| cells.nodes[start + place]));
        let new = u32::try_from(cells.kinds.len()).ok().filter(|&new| new < NONE);
        let new = new.ok_or_else(|| error!(Limit, "the elements are too many to number in 32 bits"))?;
        let key = (corners, cells.nodes[start + places[places.len() - 1]]);
        let cell = if *version == 2 { *seen[dimension].entry(key).or_insert(new) } else { new };
        if cell == new {
            cells.kinds.push(*kind);
            cells.tags.push(tag);
            cells.vertices.extend(&corners[..count]);
        } else {
            cells.nodes.truncate(start);
        }
        match runs.last_mut() {
            Some(run) if (run.group, run.entity, run.partition, run.cells.end) == (group, entity, partition, cell) => {
                run.cells.end += 1
            }
            _ => runs.push(Run { group, entity, partition, cells: cell..cell + 1 }),
        }
        Ok(())
    }

    fn periodic(&mut self) -> Result<()> {
        // Format 2.2 writes this section as text even in a binary file.
        let blocks = self.state.version == 4;
        let encoding = if blocks { self.input.encoding } else { Encoding::default() };
        let mut input = Input { cursor: self.input.cursor, encoding };
        input.start_data();
        for _ in 0..input.size("a number of periodic entities")? {
            let dimension = input.dimension()?;
            let (entity, master) = (input.int("an entity")?, input.int("its master entity")?);
            let count = if blocks { input.size("a count")? } else { 16 * u64::from(input.cursor.accept("Affine")) };
            let map: Vec<_> = (0..count).map(|_| input.real("an entry of an affine map")).collect::<Result<_>>()?;
            let count = input.size("a number of periodic nodes")?;
            let affine = map.as_chunks().0.try_into().ok();
            let mut pairs = Vec::new();
            for _ in 0..count {
                let pair = [input.size("a node's tag")?, input.size("its master's tag")?];
                // Gmsh also lists the nodes of entities that it did not save.
                if let [Some(node), Some(master)] = pair.map(|tag| self.state.index.get(tag)) {
                    pairs.push([node, master]);
                }
            }
            self.state
                .file
                .links
                .insert((dimension, entity), Link { master, affine, pairs: (count > 0).then_some(pairs) });
        }
        Ok(())
    }
}
