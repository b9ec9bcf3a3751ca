//! Mesh files.
//!
//! Each reader turns its format into a [`parsed::ParsedMesh`]: cells of any shape and order, with their nodes in one
//! common order. That becomes a raw mesh, with the Gauss–Lobatto nodes of each cell's cube. Most readers get there
//! through a [`builder::Model`], which takes nodes, elements and sets as finite element programs list them.
//!
//! No count in a file sizes an allocation. Lists grow as their items are read, and whatever takes more memory than
//! the text that asks for it is checked first, by [`Source::allow`] or against the budget.

mod abaqus;
mod builder;
mod conversion;
mod cursor;
mod exodus;
mod frame;
mod gmsh;
mod layout;
mod medit;
mod mfem;
mod nastran;
mod netgen;
mod parsed;
mod recognise;
mod shape;
mod source;
mod unv;
mod vtk;

pub use builder::{ElementBuilder, Labels};
pub(crate) use conversion::{CellKind, Conversion};
pub use vtk::VtkTopology;

use crate::{Bodies, Mesh, RawMesh};
use cursor::Cursor;
use recognise::Format;
use source::Source;
use std::path::Path;
use sumfact_core::{Result, ensure};

impl Mesh {
    /// Reads a file of any known format, whatever its extension.
    ///
    /// # Errors
    /// If the file cannot be read, or as [`Mesh::parse`]. The message starts with the path.
    pub fn read(path: &Path, bodies: Bodies) -> Result<Self> {
        Self::read_with(path, bodies, None)
    }

    /// Reads a file as [`Mesh::read`] does. `groups` names the cell array that numbers the groups of a VTK file.
    pub fn read_with(path: &Path, bodies: Bodies, groups: Option<&str>) -> Result<Self> {
        let read = || {
            let mut source = Source::new(Some(path), groups);
            // The file's bytes are freed before the cells are converted.
            let parsed = parse(&source::mesh_file(path)?, &mut source)?;
            Self::from_parsed(parsed, source.bodies(bodies))
        };
        read().map_err(|error| error.context(path.display()))
    }

    /// Reads the contents of a file, which cannot include others.
    ///
    /// # Errors
    /// If the contents are malformed, of a kind that cannot be used, or too large for the memory. The message gives
    /// the line, the byte offset or the cell.
    pub fn parse(bytes: &[u8], bodies: Bodies) -> Result<Self> {
        let mut source = Source::new(None, None);
        let parsed = parse(bytes, &mut source)?;
        Self::from_parsed(parsed, source.bodies(bodies))
    }

    fn from_parsed(source: parsed::ParsedMesh, bodies: Bodies) -> Result<Self> {
        ensure!(
            !source.is_piece || bodies == Bodies::Apart,
            Mesh,
            "the file holds only one partition of a mesh, whose cuts would be taken for boundaries; save the whole \
             mesh in one file, in Gmsh with `Mesh.PartitionSplitMeshFiles = 0`, in MFEM with `PrintAsSerial`, or for \
             Exodus with `epu`; of VTK's pieces, read the `.pvtu`. If it is meant to stand alone, set `bodies` to \
             `apart` (in the command, `--bodies apart`)"
        );
        Self::new(RawMesh { bodies, ..source.into_raw()? })
    }
}

fn parse(bytes: &[u8], source: &mut Source) -> Result<parsed::ParsedMesh> {
    let bytes = &*source.unpack(bytes, recognise::check_start)?;
    let format = Format::of(bytes)?;
    ensure!(
        source.groups.is_none() || matches!(format, Format::Vtk | Format::VtkXml),
        Argument,
        "`groups` chooses among the cell arrays of a VTK file, and this is no such file; leave it out"
    );
    let cursor = &mut Cursor::new(bytes);
    let model = match format {
        Format::Gmsh => return gmsh::read(cursor),
        Format::Mfem => return mfem::read(cursor),
        Format::Abaqus => abaqus::read(bytes, source),
        Format::Exodus => exodus::read(bytes, source),
        Format::Medit => cursor.locating(medit::read_text),
        Format::MeditBinary => cursor.locating(medit::read_binary),
        Format::Nastran => nastran::read(bytes, source),
        Format::Netgen => cursor.locating(netgen::read),
        Format::Unv => unv::read(cursor),
        Format::Vtk => vtk::read_legacy(cursor, source),
        Format::VtkXml => vtk::read_xml(bytes, source),
    };
    model?.into_parsed()
}
