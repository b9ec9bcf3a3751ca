//! The arrays of a `.vtu` file.

use super::xml::Array;
use super::{pieces, xml};
use crate::io::file;
use std::io::{self, Write};
use std::iter::repeat_n;
use std::path::Path;
use sumfact_core::{Result, Scalar};
use sumfact_mesh::{Face, Group, Mesh};
use sumfact_runtime::Ranks;

/// With more groups than this, a file that shows the boundaries has no array for each.
const MOST_MASKS: usize = 64;
/// The number in `region` of a boundary face, and in `boundary` of a cell.
const NO_GROUP: i64 = -1;

/// Numbers by cell, then entry, then point.
pub struct AtPoints<'a, T> {
    pub values: &'a [T],
    pub entries: usize,
}

/// Consecutive cells of one type.
pub struct CellBlock<'a, T> {
    pub cell_type: u8,
    pub cells: usize,
    /// A cell's points in VTK's order.
    pub nodes: Vec<usize>,
    pub positions: AtPoints<'a, f64>,
    pub fields: Vec<AtPoints<'a, T>>,
}

impl<T> CellBlock<'_, T> {
    /// Returns `components` numbers for each point, with zeros beyond the entries of `data`.
    fn by_point<S: Scalar>(&self, data: &AtPoints<'_, S>, components: usize) -> impl Iterator<Item = S> {
        let size = self.nodes.len();
        let points = data.values.chunks(size * data.entries).flat_map(move |cell| (0..size).map(move |i| &cell[i..]));
        points
            .flat_map(move |from| (0..components).map(move |entry| from.get(entry * size).copied().unwrap_or_default()))
    }
}

/// The contents of a file.
pub struct VtuContents<'a, T> {
    pub mesh: &'a Mesh,
    /// The order of the Lagrange cells.
    pub order: usize,
    /// The cells of the mesh, in order.
    pub blocks: Vec<CellBlock<'a, T>>,
    /// The escaped name of each field, and its number of entries.
    pub fields: Vec<(&'a str, usize)>,
    /// Whether the faces of the boundaries follow as further cells.
    pub shows_boundaries: bool,
}

/// An array with a number for each cell, and then for each face.
enum CellArray<'a> {
    Regions,
    Boundaries,
    InRegion(&'a Group<u32>),
    InBoundary(&'a Group<Face>),
}

impl CellArray<'_> {
    fn name(&self) -> String {
        let label = |kind: &str, id: i64, name: &Option<String>| {
            xml::escape(format!("{kind} {id} {}", name.as_deref().unwrap_or_default()).trim_end())
        };
        match self {
            Self::Regions => "region".into(),
            Self::Boundaries => "boundary".into(),
            Self::InRegion(group) => label("region", group.id, &group.name),
            Self::InBoundary(group) => label("boundary", group.id, &group.name),
        }
    }

    fn kind(&self) -> &'static str {
        if matches!(self, Self::Regions | Self::Boundaries) { "Int64" } else { "UInt8" }
    }
}

/// Returns the first of the `groups` that each of `count` things is in, given the place of a member.
fn first_groups<M>(groups: &[Group<M>], count: usize, place: impl Fn(&M) -> usize) -> Vec<i64> {
    let mut ids = vec![NO_GROUP; count];
    groups.iter().rev().for_each(|group| group.members.iter().for_each(|member| ids[place(member)] = group.id));
    ids
}

/// Returns the number of components in the file for a field with these entries.
fn components(entries: usize) -> usize {
    if entries == 2 { 3 } else { entries }
}

impl<T: Scalar> VtuContents<'_, T> {
    /// Writes one file or, on several ranks or if `path` ends in `.pvtu`, a set of pieces.
    pub fn save(&self, path: &Path, ranks: &Ranks) -> Result<()> {
        if ranks.is_alone() && path.extension().is_none_or(|extension| extension != "pvtu") {
            return file::replace(path, |out| self.write(out));
        }
        pieces::write(path, ranks, &self.declarations(), |out| self.write(out))
    }

    fn cell_arrays(&self) -> Vec<CellArray<'_>> {
        let (regions, boundaries, mut arrays) = (self.mesh.regions(), self.mesh.boundaries(), vec![CellArray::Regions]);
        arrays.extend(self.shows_boundaries.then_some(CellArray::Boundaries));
        if self.shows_boundaries && regions.len() + boundaries.len() <= MOST_MASKS {
            arrays.extend(regions.iter().map(CellArray::InRegion).chain(boundaries.iter().map(CellArray::InBoundary)));
        }
        arrays
    }

    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let shown = self.mesh.boundaries().iter().filter(|_| self.shows_boundaries);
        let mut faces: Vec<Face> = shown.flat_map(|group| &group.members).copied().collect();
        faces.sort_unstable();
        faces.dedup();
        // Each cell's block, and the first of its points.
        let sizes = self.blocks.iter().flat_map(|block| repeat_n(block, block.cells));
        let cells = sizes.scan(0, |next, block| Some((block, std::mem::replace(next, *next + block.nodes.len()))));
        let cells: Vec<_> = cells.collect();
        let points: usize = self.blocks.iter().map(|block| block.cells * block.nodes.len()).sum();
        let coordinates = || self.blocks.iter().flat_map(|block| block.by_point(&block.positions, 3));

        xml::start(out, "UnstructuredGrid")?;
        writeln!(out, "<UnstructuredGrid>\n<FieldData>")?;
        let topology = self.mesh.vtk_topology(coordinates());
        for (name, values) in topology.integers {
            Array::new(&xml::escape(&name), "UInt32", 1, values.len()).write(out, values)?;
        }
        for (name, values) in topology.reals {
            Array::new(&name, "Float64", 1, values.len()).write(out, values)?;
        }
        let count = cells.len() + faces.len();
        writeln!(out, "</FieldData>\n<Piece NumberOfPoints=\"{points}\" NumberOfCells=\"{count}\">")?;

        writeln!(out, "<PointData{}>", self.roles())?;
        for (k, &(name, entries)) in self.fields.iter().enumerate() {
            let values = self.blocks.iter().flat_map(|block| block.by_point(&block.fields[k], components(entries)));
            Array::new(name, &Self::real(), components(entries), points).write(out, values)?;
        }
        writeln!(out, "</PointData>\n<CellData>")?;
        self.write_groups(out, &faces)?;
        writeln!(out, "</CellData>\n<Points>")?;
        Array::new("Points", "Float64", 3, points).write(out, coordinates())?;
        writeln!(out, "</Points>\n<Cells>")?;
        let sides: Vec<_> = faces.iter().map(|&face| self.mesh.vtk_face(face, self.order)).collect();
        let of_cells = cells.iter().map(|(block, first)| (block.cell_type, &block.nodes, *first));
        let of_faces =
            sides.iter().zip(&faces).map(|((kind, nodes), face)| (*kind, nodes, cells[face.cell as usize].1));
        let all = of_cells.chain(of_faces);
        let connectivity =
            all.clone().flat_map(|(_, nodes, first)| nodes.iter().map(move |node| (first + node) as i64));
        let ends = all.clone().scan(0, |end, (_, nodes, _)| {
            *end += nodes.len() as i64;
            Some(*end)
        });
        Array::new("connectivity", "Int64", 1, all.clone().map(|cell| cell.1.len()).sum()).write(out, connectivity)?;
        Array::new("offsets", "Int64", 1, count).write(out, ends)?;
        Array::new("types", "UInt8", 1, count).write(out, all.map(|cell| cell.0))?;
        writeln!(out, "</Cells>\n</Piece>\n</UnstructuredGrid>\n</VTKFile>")
    }

    fn write_groups(&self, out: &mut dyn Write, faces: &[Face]) -> io::Result<()> {
        let count = self.mesh.cells() + faces.len();
        let of_cell = |cell: &u32| *cell as usize;
        let of_face = |face: &Face| self.mesh.cells() + faces.partition_point(|other| other < face);
        let mask = |places: &mut dyn Iterator<Item = usize>| {
            let mut mask = vec![0_u8; count];
            places.for_each(|place| mask[place] = 1);
            mask
        };
        for data in self.cell_arrays() {
            let name = data.name();
            let array = Array::new(&name, data.kind(), 1, count);
            match data {
                CellArray::Regions => array.write(out, first_groups(self.mesh.regions(), count, of_cell)),
                CellArray::Boundaries => array.write(out, first_groups(self.mesh.boundaries(), count, of_face)),
                CellArray::InRegion(group) => array.write(out, mask(&mut group.members.iter().map(of_cell))),
                CellArray::InBoundary(group) => array.write(out, mask(&mut group.members.iter().map(of_face))),
            }?;
        }
        Ok(())
    }

    /// Returns VTK's name for the type of the fields.
    fn real() -> String {
        format!("Float{}", 8 * size_of::<T>())
    }

    /// Returns the attributes that name the first scalar and the first vector.
    fn roles(&self) -> String {
        let first = |wanted| self.fields.iter().find(|field| components(field.1) == wanted);
        let active = |role, wanted| first(wanted).map_or(String::new(), |field| format!(r#" {role}="{}""#, field.0));
        active("Scalars", 1) + &active("Vectors", 3)
    }

    /// Describes the arrays for the index of a set of pieces.
    fn declarations(&self) -> String {
        let array = |kind: &str, name: &str, components: usize| {
            format!("<PDataArray type=\"{kind}\" Name=\"{name}\" NumberOfComponents=\"{components}\"/>\n")
        };
        let fields: String =
            self.fields.iter().map(|field| array(&Self::real(), field.0, components(field.1))).collect();
        let groups: String = self.cell_arrays().iter().map(|data| array(data.kind(), &data.name(), 1)).collect();
        let (roles, points) = (self.roles(), array("Float64", "Points", 3));
        format!(
            "<PPointData{roles}>\n{fields}</PPointData>\n<PCellData>\n{groups}</PCellData>\n\
             <PPoints>\n{points}</PPoints>"
        )
    }
}
