//! Gmsh files, in formats 2.2 and 4.1.

mod input;

use super::builder::{ElementBuilder, Labels};
use super::cursor::{Cursor, quoted, unexpected};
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
    let mut reader = GmshReader { input: NumberReader { cursor, encoding: Encoding::default() }, version: 0, mesh };
    loop {
        let word = reader.input.cursor.word();
        let name = match word {
            [] => return Ok(reader.mesh),
            [b'$', name @ ..] if !name.starts_with(b"End") => name,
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
    mesh: ElementBuilder,
}

impl GmshReader<'_, '_> {
    fn section(&mut self, name: &[u8]) -> Result<()> {
        match (name, self.version) {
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
        self.version = match cursor.word() {
            b"2" | b"2.0" | b"2.1" | b"2.2" => 2,
            b"4.1" => 4,
            version => bail!(Mesh, "Gmsh format {} is not supported; {CONVERT}", quoted(version)),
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
        self.input.encoding = Encoding { binary, big_endian, wide: (size, self.version) == (8, 4) };
        Ok(())
    }

    fn names(&mut self) -> Result<()> {
        let cursor = &mut *self.input.cursor;
        for _ in 0..cursor.integer::<u64>("a number of names")? {
            let group = (cursor.integer("a dimension")?, cursor.integer::<i64>("a group's number")?.abs());
            self.mesh.name_group(group, cursor.name()?);
        }
        Ok(())
    }

    fn entities(&mut self, partitioned: bool) -> Result<()> {
        let input = &mut self.input;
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
                input.skip_reals(if dimension == 0 { 3 } else { 6 }, "a coordinate")?;
                let groups = input.tags("a group's number")?;
                if dimension > 0 {
                    input.tags("a bounding entity")?;
                }
                // A cut between partitions carries the groups of what was cut, but belongs to none.
                let entity = if parent.0 == dimension { (parent.1, groups) } else { (0, Vec::new()) };
                self.mesh.entities.insert((dimension, tag), entity);
            }
        }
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
            let count = if blocks { input.size("a count")? } else { 16 * u64::from(input.cursor.accept("Affine")) };
            let map: Vec<_> = (0..count).map(|_| input.real("an entry of an affine map")).collect::<Result<_>>()?;
            let mut pairs = Vec::new();
            for _ in 0..input.size("a number of periodic nodes")? {
                pairs.push([input.size("a node's tag")?, input.size("its master's tag")?]);
            }
            self.mesh.add_periodic((dimension, entity), master, &map, &pairs);
        }
        Ok(())
    }
}
