//! Tells formats apart by their content, and names those that are not read.

use super::cursor::{Cursor, begins, lines, quoted};
use super::nastran;
use sumfact_core::{Error, Result, bail, error};

/// How many bytes at the start of a file must show what it is.
pub const START: usize = 1 << 20;

/// A format that is read.
#[derive(Clone, Copy)]
pub enum Format {
    Abaqus,
    Exodus,
    Gmsh,
    Medit,
    MeditBinary,
    Mfem,
    Nastran,
    Netgen,
    Unv,
    Vtk,
    VtkXml,
}

const BY_GMSH: &str = "convert it with `gmsh FILE -save -o mesh.msh`, which keeps its groups";
const BY_PARAVIEW: &str =
    "open it in ParaView, apply Merge Blocks and save a `.vtu`, whose cell arrays give the groups";
const UNMESHED: &str = "it holds a shape and no mesh. Open it in Gmsh, add physical groups for the volumes and \
                        boundaries, mesh it, and save a `.msh`";

/// Formats that are not read: a mark that such a file has, its name, and the remedy.
const OTHERS: [(&str, &str, &str); 14] = [
    ("CGNSLibraryVersion", "CGNS", BY_GMSH),
    ("ADF Database", "CGNS", BY_GMSH),
    ("ENS_MAA", "MED", BY_GMSH),
    ("INFOS_GENERALES", "MED", BY_GMSH),
    ("ISO-10303-21", "STEP", UNMESHED),
    ("CASCADE Topology", "BREP", UNMESHED),
    ("outer loop", "STL", UNMESHED),
    ("VTKHDF", "VTKHDF", BY_PARAVIEW),
    ("<Xdmf", "XDMF", BY_PARAVIEW),
    ("*KEYWORD", "LS-DYNA", "export it from LS-PrePost as Nastran bulk data, whose properties give the groups"),
    ("NBLOCK,", "Ansys CDB", "export the mesh from Ansys as an Abaqus `.inp`, which keeps its named selections"),
    ("GAMBIT NEUTRAL", "Gambit neutral", BY_PARAVIEW),
    ("NDIME=", "SU2", "convert it with `meshio convert FILE mesh.vtu`, which keeps its markers as numbers"),
    ("<dolfin", "DOLFIN XML", "convert it with `meshio convert FILE mesh.vtu`"),
];

fn refusal(name: &str, remedy: &str) -> Error {
    error!(Mesh, "the format {name} is not read; {remedy}")
}

/// Returns the error for a format that is not read, if the `bytes` have the mark of one.
pub fn other_format(bytes: &[u8]) -> Option<Error> {
    let start = &bytes[..bytes.len().min(START)];
    let has = |mark: &str| start.windows(mark.len()).any(|word| word.eq_ignore_ascii_case(mark.as_bytes()));
    OTHERS.iter().find(|other| has(other.0)).map(|(_, name, remedy)| refusal(name, remedy))
}

/// Checks that a long file starts as a mesh does.
pub fn check_start(bytes: &[u8]) -> Result<()> {
    match bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes) {
        [0x1f, 0x8b, ..] => Ok(()),
        start => Format::of(start).map(drop),
    }
}

impl Format {
    /// Returns the format of a file.
    pub fn of(bytes: &[u8]) -> Result<Self> {
        let (text, word) = (bytes.trim_ascii_start(), Cursor::new(bytes).peek());
        let is = |keyword: &str| word.eq_ignore_ascii_case(keyword.as_bytes());
        // Old Macs end lines with a carriage return, which is still there when only the start is checked.
        let lines = || lines(bytes).flat_map(|(_, line)| line.split(|&byte| byte == b'\r')).map(<[u8]>::trim_ascii);
        let has_line = |start: &str| lines().take(10_000).any(|line| begins(line, start));
        Ok(match bytes {
            [b'C', b'D', b'F', 1 | 2 | 5, ..] | [0x89, b'H', b'D', b'F', ..] => Self::Exodus,
            [1, 0, 0, 0, 1..=4, 0, 0, 0, ..] | [0, 0, 0, 1, 0, 0, 0, 1..=4, ..] => Self::MeditBinary,
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => bail!(Mesh, "the file is in UTF-16; save it as UTF-8"),
            _ if begins(text, "# vtk DataFile") => Self::Vtk,
            _ if word.is_empty() => bail!(Mesh, "the file is empty; expected a mesh"),
            _ if is("MFEM") => Self::Mfem,
            _ if is("$MeshFormat") || is("$NOD") || is("$NOE") => Self::Gmsh,
            _ if is("MeshVersionFormatted") => Self::Medit,
            _ if is("mesh3d") => Self::Netgen,
            _ if is("-1") => Self::Unv,
            _ if begins(text, "<") && text[..text.len().min(START)].windows(8).any(|tag| tag == b"<VTKFile") => {
                Self::VtkXml
            }
            _ if begins(text, "$") && has_line("$MeshFormat") => Self::Gmsh,
            _ if has_line("*KEYWORD") => return Err(unknown(bytes, word)),
            _ if has_line("*NODE") || has_line("*HEADING") || has_line("*INCLUDE") || has_line("*PART") => Self::Abaqus,
            _ if lines().any(nastran::is_typical) => Self::Nastran,
            _ if begins(text, "*") => Self::Abaqus,
            _ if begins(text, "$") => Self::Gmsh,
            _ if is("Dimension") || is("Vertices") => Self::Medit,
            _ => return Err(unknown(bytes, word)),
        })
    }
}

fn unknown(bytes: &[u8], word: &[u8]) -> Error {
    // A binary STL file has 80 bytes of title, a count of triangles, and 50 bytes for each.
    let stl_size = bytes.get(80..).and_then(<[u8]>::first_chunk).map(|&n| 84 + 50 * u64::from(u32::from_le_bytes(n)));
    let ends_triangles = || bytes[132..].chunks(50).take(100).all(|rest| rest.starts_with(&bytes[132..134]));
    let is_long_stl =
        |size| bytes.len() == START && size > START as u64 && bytes[..84].contains(&0) && ends_triangles();
    if stl_size.is_some_and(|size| size == bytes.len() as u64 || is_long_stl(size)) || word == b"solid" {
        return refusal("STL", UNMESHED);
    }
    if matches!(word, [b'(', b'0'..=b'9', ..]) {
        let remedy = "in Fluent, export the mesh as Abaqus `.inp`, or as CGNS, which `gmsh FILE -save -o mesh.msh` \
                      converts with its zones as groups";
        return refusal("Fluent", remedy);
    }
    other_format(bytes).unwrap_or_else(|| {
        error!(
            Mesh,
            "this is not a mesh in a known format (Gmsh, MFEM, VTK, Abaqus, Exodus II, Medit, Netgen, Nastran or \
             I-DEAS UNV): it starts with {}; if Gmsh can open it, convert it with `gmsh FILE -save -o mesh.msh`, \
             or mesh a geometry with `gmsh -3 FILE`",
            quoted(word)
        )
    })
}
