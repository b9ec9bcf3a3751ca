//! Mesh files.
//!
//! Each reader turns its format into a [`parsed::ParsedMesh`]: cells of any shape and order, with their nodes in one
//! common order. That becomes a raw mesh, with the Gauss–Lobatto nodes of each cell's cube.
//!
//! No count in a file sizes an allocation. Lists grow as their items are read, and whatever takes more memory than
//! the text that asks for it is checked against the budget first.

mod builder;
mod conversion;
mod cursor;
mod gmsh;
mod mfem;
mod parsed;
mod shape;

pub use builder::{ElementBuilder, Labels};
pub(crate) use conversion::{CellKind, Conversion};

use crate::{Bodies, Mesh, RawMesh};
use cursor::{Cursor, quoted};
use std::fs::File;
use std::io::Read;
use std::path::Path;
use sumfact_core::budget::ensure_memory;
use sumfact_core::{Result, bail, ensure, error};

impl Mesh {
    /// Reads a Gmsh or MFEM file, whatever its extension.
    ///
    /// # Errors
    /// If the file cannot be read, or as [`Mesh::parse`]. The message starts with the path.
    pub fn read(path: &Path, bodies: Bodies) -> Result<Self> {
        let read = || {
            // The file's bytes are freed before the cells are converted.
            let source = recognise(&contents(path)?)?;
            Self::from_parsed(source, bodies)
        };
        read().map_err(|error| error.context(path.display()))
    }

    /// Reads the contents of a Gmsh or MFEM file.
    ///
    /// # Errors
    /// If the contents are malformed, of a kind that cannot be used, or too large for the memory. The message gives
    /// the line, the byte offset or the cell.
    pub fn parse(bytes: &[u8], bodies: Bodies) -> Result<Self> {
        Self::from_parsed(recognise(bytes)?, bodies)
    }

    fn from_parsed(source: parsed::ParsedMesh, bodies: Bodies) -> Result<Self> {
        ensure!(
            !source.is_piece || bodies == Bodies::Apart,
            Mesh,
            "the file holds only one partition of a mesh, whose cuts would be taken for boundaries; save the whole \
             mesh in one file, in Gmsh with `Mesh.PartitionSplitMeshFiles = 0`, or in MFEM with `PrintAsSerial`. If it \
             is meant to stand alone, set `bodies` to `apart` (in the command, `--bodies apart`)"
        );
        Self::new(RawMesh { bodies, ..source.into_raw()? })
    }
}

/// Reads a file or a pipe. Its start must be that of a mesh, so an endless or huge file of another kind fails at once.
fn contents(path: &Path) -> Result<Vec<u8>> {
    const START: usize = 1 << 20;
    ensure!(!path.is_dir(), Io, "this is a folder; name a Gmsh or MFEM file");
    let unreadable = |cause| error!(Io, "cannot read the mesh: {cause}; check the path and its permissions");
    let file = File::open(path).map_err(unreadable)?;
    let size = usize::try_from(file.metadata().map_err(unreadable)?.len()).unwrap_or(usize::MAX);
    let (mut bytes, mut more) = (Vec::new(), START);
    while (&file).take(more as u64).read_to_end(&mut bytes).map_err(unreadable)? == more {
        reader(&mut start(&bytes))?;
        // A pipe has no size, and is read in steps that double.
        more = size.checked_sub(bytes.len()).map_or(bytes.len(), |rest| rest + 1);
        ensure_memory(3.0 * more as f64, "reading the file", "use a coarser mesh")?;
        bytes.reserve_exact(more);
    }
    Ok(bytes)
}

fn start(bytes: &[u8]) -> Cursor<'_> {
    Cursor::new(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes))
}

fn recognise(bytes: &[u8]) -> Result<parsed::ParsedMesh> {
    let mut cursor = start(bytes);
    reader(&mut cursor)?(&mut cursor)
}

/// Returns the reader that the file's first word calls for.
fn reader(cursor: &mut Cursor<'_>) -> Result<fn(&mut Cursor<'_>) -> Result<parsed::ParsedMesh>> {
    match cursor.peek() {
        b"MFEM" => Ok(mfem::read),
        [b'$', ..] => Ok(gmsh::read),
        [] => bail!(Mesh, "the file is empty; expected a Gmsh or MFEM mesh"),
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => bail!(Mesh, "the file is in UTF-16; save it as UTF-8"),
        [0x1f, 0x8b, ..] => bail!(Mesh, "the file is compressed; unpack it with gunzip"),
        word => bail!(
            Mesh,
            "this is neither a Gmsh mesh, which starts with `$MeshFormat`, nor an MFEM mesh, which starts with \
             `MFEM`: it starts with {}; if Gmsh can open it, convert it with `gmsh FILE -save -o mesh.msh`, \
             or mesh a geometry with `gmsh -3 FILE`",
            quoted(word)
        ),
    }
}
