//! A set of files with a piece for each rank, and the index that lists them.

use super::xml;
use crate::io::file;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use sumfact_core::{Result, error};
use sumfact_runtime::Ranks;

/// Returns the path of a set's index. Only an ending that is VTK's gives way to `.pvtu`, so that names stay distinct.
pub fn index_path(path: &Path) -> PathBuf {
    let mut index = path.as_os_str().to_owned();
    index.push(".pvtu");
    if path.extension().is_some_and(|old| old == "vtu" || old == "pvtu") {
        path.with_extension("pvtu")
    } else {
        index.into()
    }
}

/// Returns the path of a rank's piece of the set with this index.
pub fn piece_path(index: &Path, rank: usize) -> PathBuf {
    let mut piece = index.with_extension("").into_os_string();
    piece.push(format!("_{rank}.vtu"));
    piece.into()
}

/// Writes `STEM_RANK.vtu` on each rank, and then `STEM.pvtu` with these declarations of the arrays.
///
/// No file takes its name until all are complete.
pub(super) fn write(
    path: &Path,
    ranks: &Ranks,
    arrays: &str,
    piece: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    let path = &index_path(path);
    let own = path.file_name().and_then(|name| name.to_str());
    let own = own.ok_or_else(|| error!(Io, "`{}` has no name in UTF-8; choose another path", path.display()))?;
    let name = |rank: usize| piece_path(Path::new(own), rank).display().to_string();
    let index = |out: &mut dyn Write| {
        xml::start(out, "PUnstructuredGrid")?;
        writeln!(out, "<PUnstructuredGrid GhostLevel=\"0\">\n{arrays}")?;
        (0..ranks.count).try_for_each(|rank| writeln!(out, r#"<Piece Source="{}"/>"#, xml::escape(&name(rank))))?;
        writeln!(out, "</PUnstructuredGrid>\n</VTKFile>")
    };
    let staged = file::Staged::new(&piece_path(path, ranks.rank), piece)
        .and_then(|piece| Ok((piece, (ranks.rank == 0).then(|| file::Staged::new(path, index)).transpose()?)));
    let (piece, index) = ranks.agree(staged)?;
    ranks.agree(piece.keep())?;
    ranks.agree(index.map_or(Ok(()), file::Staged::keep))
}

#[test]
fn names_that_differ_after_a_dot_get_different_sets() {
    for (path, index) in [("u.vtu", "u.pvtu"), ("u.pvtu", "u.pvtu"), ("t0.25", "t0.25.pvtu"), ("t0.5.vtu", "t0.5.pvtu")]
    {
        assert_eq!(index_path(Path::new(path)), Path::new(index));
    }
}
