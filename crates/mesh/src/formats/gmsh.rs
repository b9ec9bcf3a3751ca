//! Gmsh files, in formats 1, 2, 4.0 and 4.1.

mod input;

use super::builder::{ElementBuilder, Labels};
use super::cursor::{Cursor, begins, quoted, unexpected};
use super::parsed::ParsedMesh;
use input::{Encoding, NumberReader};
use sumfact_core::{Result, bail, ensure};

const CONVERT: &str = "save it in format 4.1 or 2.2, as with `gmsh FILE -save -format msh41 -o mesh.msh`";

/// Reads a file.
pub fn read(cursor: &mut Cursor) -> Result<ParsedMesh> {
    cursor.locating(sections)?.into_parsed()
}

fn sections(cursor: &mut Cursor) -> Result<ElementBuilder> {
    let mesh = ElementBuilder::new(cursor.file_size() / 4);
    let mut reader =
        GmshReader { input: NumberReader { cursor, encoding: Encoding::default() }, version: 0, is_early: false, mesh };
    loop {
        let word = reader.input.cursor.word();
        let name = match word {
            [] => return Ok(reader.mesh),
            [b'$', name @ ..] if !begins(name, "End") => name,
            _ => return Err(unexpected(word, "the name of a section, such as `$Nodes`")),
        };
        reader.section(name)?;
        reader.input.cursor.expect(&format!("$End{}", String::from_utf8_lossy(name)))?;
    }
}

/// Reads the sections of a Gmsh file into an [`ElementBuilder`].
struct GmshReader<'a, 'b> {
    input: NumberReader<'a, 'b>,
    /// The major version, or 0 before `$MeshFormat`.
    version: u8,
    /// Whether the format is 4.0, which lays out its blocks in another way than 4.1.
    is_early: bool,
    mesh: ElementBuilder,
}

impl GmshReader<'_, '_> {
    fn section(&mut self, name: &[u8]) -> Result<()> {
        match (&name.to_ascii_lowercase()[..], self.version) {
            (b"meshformat", _) => self.format(),
            (b"nod" | b"noe", 0) => self.node_list(false),
            (b"elm", 0) => self.first_element_list(),
            (b"nodes" | b"elements", 0) => bail!(Mesh, "the `$MeshFormat` section is missing; {CONVERT}"),
            (b"physicalnames", _) => self.names(),
            (b"entities", 4) => self.entities(false),
            (b"partitionedentities", 4) => self.entities(true),
            (b"nodes", 4) if self.is_early => self.early_node_blocks(),
            (b"elements", 4) if self.is_early => self.early_element_blocks(),
            (b"nodes", 4) => self.node_blocks(),
            (b"nodes", 2) => self.node_list(false),
            (b"parametricnodes", 2) => self.node_list(true),
            (b"elements", 4) => self.element_blocks(),
            (b"elements", 2) => self.element_list(),
            (b"periodic", _) => self.periodic(),
            _ => self.input.cursor.skip_to(&[b"$End", name].concat()),
        }
    }

    fn format(&mut self) -> Result<()> {
        let cursor = &mut *self.input.cursor;
        let version = cursor.peek();
        (self.version, self.is_early) = match cursor.float("the version").unwrap_or(0.0) {
            2.0..3.0 => (2, false),
            4.0 => (4, true),
            4.1 => (4, false),
            _ => bail!(Mesh, "Gmsh format {} is not supported; {CONVERT}", quoted(version)),
        };
        // Format 2.2 repeats an element for each of its groups.
        self.mesh.lists_once = self.version == 4;
        let binary = cursor.integer::<u8>("0 for text or 1 for binary")? != 0;
        let size: u8 = cursor.integer("the size of a number")?;
        let mut big_endian = false;
        if binary {
            let known = size == 8 || (size, self.version) == (4, 4);
            ensure!(known, Mesh, "binary numbers of {size} bytes are not supported; save the mesh as text");
            cursor.finish_line();
            cursor.binary = true;
            big_endian = match cursor.raw("the number 1 in binary")? {
                [1, 0, 0, 0] => false,
                [0, 0, 0, 1] => true,
                _ => bail!(Mesh, "the binary data are damaged; copy the file again without converting line ends"),
            };
        }
        self.input.encoding = Encoding { binary, big_endian, wide: (size, self.version) == (8, 4) && !self.is_early };
        Ok(())
    }

    fn names(&mut self) -> Result<()> {
        let cursor = &mut *self.input.cursor;
        for _ in 0..cursor.integer::<u64>("a number of names")? {
            let group = (cursor.integer("a dimension")?, cursor.integer::<i64>("a group's number")?.abs());
            // Names that came from a MED file are padded with blanks.
            self.mesh.name_group(group, cursor.name()?.trim_end().to_owned());
        }
        Ok(())
    }

    fn entities(&mut self, partitioned: bool) -> Result<()> {
        let (input, is_early) = (&mut self.input, self.is_early);
        // Every count of this section takes eight bytes in format 4.0.
        let narrow = input.encoding;
        input.encoding.wide |= is_early;
        input.start_data();
        if partitioned {
            self.mesh.partitions.0 = input.size("a number of partitions")?;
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
                    self.mesh.partitions.1.extend(owner);
                }
                input.skip_reals(if dimension == 0 && !is_early { 3 } else { 6 }, "a coordinate")?;
                let groups = input.tags("a group's number")?;
                if dimension > 0 {
                    input.tags("a bounding entity")?;
                }
                // A cut between partitions carries the groups of what was cut, but belongs to none.
                let entity = if parent.0 == dimension { (parent.1, groups) } else { (0, Vec::new()) };
                self.mesh.entities.insert((dimension, tag), entity);
            }
        }
        input.encoding = narrow;
        Ok(())
    }

    fn node_blocks(&mut self) -> Result<()> {
        let input = &mut self.input;
        for _ in 0..input.blocks()? {
            let entity = (input.dimension()?, input.int("an entity")?);
            let parameters = if input.int("0 or 1 for parametric nodes")? == 0 { 0 } else { entity.0 as u64 };
            let count = input.size("a number of nodes")?;
            for tag in (0..count).map(|_| input.size("a node's tag")).collect::<Result<Vec<_>>>()? {
                self.mesh.add_node(tag, input.point()?, Some(entity))?;
                input.skip_reals(parameters, "a parametric coordinate")?;
            }
        }
        Ok(())
    }

    /// Reads the head of a list of nodes or elements in format 4.0, and has `block` read each block, given its entity,
    /// its third number and its size.
    fn early_blocks(&mut self, block: fn(&mut Self, (usize, i64), i64, u64) -> Result<()>) -> Result<()> {
        self.input.start_data();
        let (blocks, _) = (self.input.long("a number of blocks")?, self.input.long("a count")?);
        for _ in 0..blocks {
            let (entity, dimension) = (self.input.int("an entity")?, self.input.dimension()?);
            let (kind, count) = (self.input.int("the type of a block")?, self.input.long("the size of a block")?);
            block(self, (dimension, entity), kind, count)?;
        }
        Ok(())
    }

    fn early_node_blocks(&mut self) -> Result<()> {
        self.early_blocks(|Self { input, mesh, .. }, entity, parametric, count| {
            (0..count).try_for_each(|_| {
                mesh.add_node(input.size("a node's tag")?, input.point()?, Some(entity))?;
                input.skip_reals(if parametric == 0 { 0 } else { entity.0 as u64 % 3 }, "a parametric coordinate")
            })
        })
    }

    fn early_element_blocks(&mut self) -> Result<()> {
        self.early_blocks(|Self { input, mesh, .. }, (_, entity), number, count| {
            (0..count).try_for_each(|_| {
                let (tag, labels) = (input.size("an element's tag")?, Labels { entity, ..Labels::default() });
                mesh.add_element(number, tag, labels, || input.size("a node's tag"))
            })
        })
    }

    /// Reads the elements of format 1.
    fn first_element_list(&mut self) -> Result<()> {
        let input = &mut self.input;
        for _ in 0..input.size("a number of elements")? {
            let (tag, number) = (input.size("an element's tag")?, input.int("an element type")?);
            let (group, entity) = (input.int("a group")?.abs(), input.int("an entity")?.abs());
            input.size("a number of nodes")?;
            self.mesh
                .add_element(number, tag, Labels { group, entity, partition: 0 }, || input.size("a node's tag"))?;
        }
        Ok(())
    }

    fn node_list(&mut self, parametric: bool) -> Result<()> {
        let input = &mut self.input;
        let count: u64 = input.cursor.integer("a number of nodes")?;
        input.start_data();
        for _ in 0..count {
            let (tag, point) = (input.size("a node's tag")?, input.point()?);
            let entity = if parametric { Some((input.dimension()?, input.int("an entity")?)) } else { None };
            self.mesh.add_node(tag, point, entity)?;
            input.skip_reals(entity.map_or(0, |(dimension, _)| dimension as u64 % 3), "a parametric coordinate")?;
        }
        Ok(())
    }

    fn element_blocks(&mut self) -> Result<()> {
        for _ in 0..self.input.blocks()? {
            self.input.dimension()?;
            let (entity, number) = (self.input.int("an entity")?, self.input.int("an element type")?);
            for _ in 0..self.input.size("a number of elements")? {
                let tag = self.input.size("an element's tag")?;
                let labels = Labels { entity, ..Labels::default() };
                self.mesh.add_element(number, tag, labels, || self.input.size("a node's tag"))?;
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
                let labels = Labels { group, entity, partition: if partitions > 0 { partition } else { 0 } };
                self.mesh.add_element(number, tag, labels, || self.input.size("a node's tag"))?;
            }
            left = left.saturating_sub(count);
        }
        Ok(())
    }

    fn periodic(&mut self) -> Result<()> {
        // Format 2.2 writes this section as text even in a binary file.
        let blocks = self.version == 4;
        let encoding = if blocks { self.input.encoding } else { Encoding::default() };
        let mut input = NumberReader { cursor: self.input.cursor, encoding };
        input.start_data();
        for _ in 0..input.size("a number of periodic entities")? {
            let dimension = input.dimension()?;
            let (entity, master) = (input.int("an entity")?, input.int("its master entity")?);
            let (is_early_binary, mut nodes) = (self.is_early && encoding.binary, None);
            let count = if is_early_binary {
                // A negative number of nodes announces a map, and the true number follows that.
                nodes = Some(input.long("a number of periodic nodes")?).filter(|&nodes| nodes as i64 >= 0);
                16 * u64::from(nodes.is_none())
            } else if blocks && !self.is_early {
                input.size("a count")?
            } else {
                16 * u64::from(input.cursor.accept("Affine"))
            };
            let map: Vec<_> = (0..count).map(|_| input.real("an entry of an affine map")).collect::<Result<_>>()?;
            let mut pairs = Vec::new();
            let count = if is_early_binary { NumberReader::long } else { NumberReader::size };
            for _ in 0..nodes.map_or_else(|| count(&mut input, "a number of periodic nodes"), Ok)? {
                pairs.push([input.size("a node's tag")?, input.size("its master's tag")?]);
            }
            self.mesh.add_periodic((dimension, entity), master, &map, &pairs);
        }
        Ok(())
    }
}
