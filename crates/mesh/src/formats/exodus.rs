//! Exodus II files, in classic NetCDF or in HDF5. Blocks are regions, and side sets and node sets are boundaries.

use super::builder::{Model, Set};
use super::cursor::{quoted, whole_number};
use super::layout::{COMMON, Layout, Layouts, NodeWords};
use super::recognise::other_format;
use super::source::Source;
use netcdf_reader::{NcFile, NcMetadataMode, NcOpenOptions, NcVariable};
use sumfact_core::{Error, Result, bail, ensure, error};

const CELLS: &[NodeWords] = &[
    (2, "0 1 2 -"),
    (2, "01 12 20 -"),
    (2, "0 1 2 3 -"),
    (3, "0 1 2 3 -"),
    (3, "01 12 20 03 13 23 -"),
    (3, "01 12 23 30 04 14 24 34 0123"),
    (3, "01 12 20 03 14 25 34 45 53"),
    (3, "01 12 20 03 14 25 34 45 53 -"),
    (3, "01 12 20 03 14 25 34 45 53 0143 1254 2035"),
    (3, "0 1 2 3 4 5 6 7 -"),
    (3, "01 12 23 30 04 15 26 37 45 56 67 74"),
    (3, "01 12 23 30 04 15 26 37 45 56 67 74 01234567 0123 4567 0374 1265 0154 2376"),
];

/// How the name of an element type begins, with its dimension and its number of corners.
const TYPES: [(&str, usize, usize); 14] = [
    ("HEX", 3, 8),
    ("WED", 3, 6),
    ("PYR", 3, 5),
    ("TET", 3, 4),
    ("QUA", 2, 4),
    ("TRI", 2, 3),
    ("SHE", 2, 4),
    ("BAR", 1, 2),
    ("BEA", 1, 2),
    ("TRU", 1, 2),
    ("EDG", 1, 2),
    ("ROD", 1, 2),
    ("SPH", 0, 1),
    ("CIR", 0, 1),
];

fn damaged(cause: impl std::fmt::Display) -> Error {
    let cause = cause.to_string().replace(char::is_control, " ");
    error!(
        Mesh,
        "the NetCDF or HDF5 data cannot be read: {cause}; copy the file again, or convert it with `nccopy -k 2`"
    )
}

struct ExodusReader<'a, 'b> {
    file: &'a NcFile,
    source: &'a mut Source<'b>,
    model: Model,
    /// For each block, the index of its first element, and whether the first two sides of one are its own two faces.
    /// For triangles with three coordinates, Cubit says that they are and libMesh that they are not.
    blocks: Vec<(usize, Option<bool>)>,
}

/// Reads a NetCDF or HDF5 file.
pub fn read(bytes: &[u8], source: &mut Source) -> Result<Model> {
    // Deflate packs about 1000 bytes into one at most.
    let most = bytes.len().saturating_mul(1100);
    let options = NcOpenOptions {
        metadata_mode: NcMetadataMode::Lossy,
        max_chunk_bytes: most,
        max_read_bytes: most,
        ..NcOpenOptions::default()
    };
    let file = NcFile::from_bytes_with_options(bytes, options).map_err(damaged);
    let file = file.and_then(|file| {
        let has_mesh = file.variables().map_err(damaged)?.iter().any(|variable| variable.name().starts_with("connect"));
        let remedy = "export the mesh as Exodus II, with its cells in blocks";
        ensure!(has_mesh, Mesh, "this NetCDF or HDF5 file has no blocks of Exodus II; {remedy}");
        Ok(file)
    });
    let file = &file.map_err(|error| other_format(bytes).unwrap_or(error))?;
    let mut reader = ExodusReader { file, source, model: Model::default(), blocks: Vec::new() };
    let coordinates = reader.nodes()?;
    reader.blocks(coordinates)?;
    reader.sets()?;
    reader.model.is_piece = file.dimension("num_processors").is_ok_and(|processors| processors.size > 1);
    Ok(reader.model)
}

impl<'a> ExodusReader<'a, '_> {
    fn allow(&mut self, variable: &NcVariable) -> Result<()> {
        let count = usize::try_from(variable.num_elements().map_err(damaged)?).unwrap_or(usize::MAX);
        self.source.allow(count, &format!("the variable {}", quoted(variable.name().as_bytes())))
    }

    /// Returns the values of a variable, which are none if the file lacks it.
    fn numbers(&mut self, name: &str) -> Result<Vec<f64>> {
        let Ok(variable) = self.file.variable(name) else { return Ok(Vec::new()) };
        self.allow(variable)?;
        Ok(self.file.read_variable_as_f64(name).map_err(damaged)?.into_raw_vec_and_offset().0)
    }

    /// Returns the values of a variable that counts up to `count` things from 1, as indices from 0.
    fn indices(&mut self, name: &str, count: usize) -> Result<Vec<u32>> {
        let index = |number: f64| {
            let is_known = (1.0..=count as f64).contains(&number);
            ensure!(is_known, Mesh, "`{name}` lists {number}, but must count from 1 to {count}; export the mesh again");
            Ok(number as u32 - 1)
        };
        self.numbers(name)?.into_iter().map(index).collect()
    }

    /// Returns the variables that are named `stem` and a number, in order, each with an empty set that has the id and
    /// the name of that number in the table with this `prefix`.
    fn listed(&mut self, stem: &str, prefix: &str) -> Result<Vec<(usize, &'a NcVariable, Set)>> {
        let (ids, mut names) = (self.numbers(&format!("{prefix}_prop1"))?, Vec::new());
        if let Ok(variable) = self.file.variable(&format!("{prefix}_names")) {
            // Rows of no width would cost nothing.
            self.source.allow(variable.shape().first().map_or(0, |&rows| rows as usize), "the names")?;
            self.allow(variable)?;
            names = self.file.read_variable_as_strings(variable.name()).map_err(damaged)?;
        }
        let entry = |variable: &'a NcVariable| {
            let number: usize = variable.name().strip_prefix(stem)?.parse().ok()?;
            let id = ids.get(number.checked_sub(1)?).and_then(|&id| whole_number(id));
            let name =
                names.get(number - 1).and_then(|name| name.split('\0').next()).map(|name| name.trim().to_owned());
            Some((number, variable, Set { id, name, ..Set::default() }))
        };
        let mut listed: Vec<_> = self.file.variables().map_err(damaged)?.iter().filter_map(entry).collect();
        listed.sort_by_key(|entry| entry.0);
        Ok(listed)
    }

    /// Reads the nodes, and returns their number of coordinates.
    fn nodes(&mut self) -> Result<usize> {
        let mut axes = vec![self.numbers("coordx")?, self.numbers("coordy")?, self.numbers("coordz")?];
        axes.truncate(axes.iter().rposition(|axis| !axis.is_empty()).map_or(0, |last| last + 1));
        if let (true, Ok(variable)) = (axes.is_empty(), self.file.variable("coord")) {
            let (all, count) = (self.numbers("coord")?, variable.shape().last().map_or(1, |&count| count.max(1)));
            axes = all.chunks(count as usize).take(4).map(<[f64]>::to_vec).collect();
        }
        let fits = (1..=3).contains(&axes.len()) && axes.iter().all(|axis| axis.len() == axes[0].len());
        ensure!(fits, Mesh, "the coordinates are missing or of unequal lengths; export the mesh again");
        for node in 0..axes[0].len() {
            self.model.add_point(node as u64 + 1, [0, 1, 2].map(|k| axes.get(k).map_or(0.0, |axis| axis[node])))?;
        }
        Ok(axes.len())
    }

    fn blocks(&mut self, coordinates: usize) -> Result<()> {
        let (layouts, tags) = (Layouts::new(&[CELLS, COMMON]), self.numbers("elem_num_map")?);
        for (_, variable, mut set) in self.listed("connect", "eb")? {
            let kind = variable.attribute("elem_type").and_then(|attribute| attribute.value.as_string());
            let kind = kind.unwrap_or_default().to_ascii_uppercase();
            let count = if let [_, count] = variable.shape()[..] { count as usize } else { 0 };
            let layout =
                TYPES.iter().find(|known| kind.starts_with(known.0)).and_then(|known| match (known.0, count) {
                    ("SHE", 2) => layouts.with_nodes(1, count),
                    ("SHE", 3) if coordinates == 2 => layouts.with_nodes(1, count),
                    ("SHE", 3 | 6) => layouts.with_nodes(2, count),
                    _ => layouts.with_exactly(known.1, known.2, count),
                });
            let Some(layout) = layout else {
                let kind = quoted(kind.trim_end_matches('\0').as_bytes());
                bail!(Mesh, "element type {kind} with {count} nodes is not supported; use linear or quadratic cells");
            };
            let is_shell = kind.starts_with("SHE") || kind.starts_with("TRISH");
            let is_shell = (is_shell || !kind.starts_with("TRI") || coordinates < 3).then_some(is_shell);
            self.blocks.push((self.model.element_count(), is_shell));
            for nodes in self.indices(variable.name(), self.model.points.len())?.chunks_exact(count) {
                let index = self.model.element_count();
                let tag = tags.get(index).map_or(index as u64 + 1, |&tag| tag as u64);
                set.elements.push(self.model.add_element(layout, tag, nodes)?);
            }
            self.model.sets.push(set);
        }
        let (stated, found) = (self.file.dimension("num_elem"), self.model.element_count());
        let is_whole =
            stated.is_ok_and(|stated| stated.size == found as u64) || self.file.dimension("num_elem").is_err();
        ensure!(is_whole, Mesh, "the blocks have {found} elements, which is not `num_elem`; export the mesh again");
        Ok(())
    }

    fn sets(&mut self) -> Result<()> {
        let elements = self.model.element_count();
        let mut side_sets = Vec::new();
        for (number, variable, set) in self.listed("elem_ss", "ss")? {
            let (owners, sides) =
                (self.indices(variable.name(), elements)?, self.indices(&format!("side_ss{number}"), 6)?);
            ensure!(owners.len() == sides.len(), Mesh, "side set {number} lacks sides; export the mesh again");
            side_sets.push((set, Vec::from_iter(owners.into_iter().zip(sides))));
        }
        let block = |element: u32| self.blocks[self.blocks.partition_point(|block| block.0 <= element as usize) - 1];
        let doubtful = side_sets.iter().flat_map(|set| &set.1).filter(|side| block(side.0).1.is_none());
        let highest = doubtful.map(|side| side.1).max();
        let are_shells =
            highest > Some(2) || (0..elements as u32).any(|element| self.model.layout(element).dimension == 3);
        if highest.is_some() && !are_shells {
            let remedy = "if they are shells, whose edges are sides 3 to 5, give them the type `TRISHELL`";
            self.model.notices.push(format!("sides 1 to 3 of the triangles are taken for their edges; {remedy}"));
        }
        for (mut set, sides) in side_sets {
            for (element, side) in sides {
                let Some(corners) =
                    side_of(self.model.layout(element), block(element).1.unwrap_or(are_shells), side as usize)
                else {
                    let tag = self.model.element_tag(element);
                    bail!(Mesh, "element {tag} has no side {}; export the mesh again", side + 1);
                };
                set.sides.push((element, corners));
            }
            self.model.sets.push(set);
        }
        for (_, variable, set) in self.listed("elem_els", "els")? {
            let elements = self.indices(variable.name(), elements)?;
            self.model.sets.push(Set { elements, ..set });
        }
        for (_, variable, set) in self.listed("node_ns", "ns")? {
            let nodes = self.indices(variable.name(), self.model.points.len())?;
            self.model.sets.push(Set { nodes, ..set });
        }
        Ok(())
    }
}

/// Returns the corners of a side, counted from 0.
fn side_of(layout: &Layout, is_shell: bool, side: usize) -> Option<u8> {
    let own = if is_shell { 2 } else { 0 };
    side.checked_sub(own).map_or(Some(layout.whole()), |face| layout.faces.get(face).copied())
}
