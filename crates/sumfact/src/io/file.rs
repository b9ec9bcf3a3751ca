//! Files that are written whole or not at all.

use std::ffi::OsStr;
use std::fs;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};
use sumfact_core::{Error, Result, error};
use tempfile::NamedTempFile;

/// Checks that a file could be written at `path`, so that a mistake shows before long work. It changes nothing.
///
/// # Errors
/// [`ErrorKind::Io`](crate::ErrorKind::Io) if the folder is missing or closed, or `path` is no regular file or stands
/// for an open one.
pub fn check_output_path(path: impl AsRef<Path>) -> Result<()> {
    start(path.as_ref()).map(drop).map_err(|cause| failure(path.as_ref(), &cause))
}

/// Has `contents` fill a temporary file, which then takes the place of `path`.
pub fn replace(path: &Path, contents: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    Staged::new(path, contents)?.keep()
}

/// A complete file under a temporary name. It is removed unless it is kept.
pub(crate) struct Staged {
    path: PathBuf,
    target: PathBuf,
    temporary: NamedTempFile,
}

impl Staged {
    pub fn new(path: &Path, contents: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<Self> {
        let written = start(path).and_then(|(target, temporary)| {
            let mut out = BufWriter::with_capacity(1 << 18, temporary.as_file());
            contents(&mut out)?;
            out.into_inner().map_err(io::IntoInnerError::into_error)?.sync_data()?;
            Ok(Self { path: path.to_owned(), target, temporary })
        });
        written.map_err(|cause| failure(path, &cause))
    }

    /// Gives the file its name.
    pub fn keep(self) -> Result<()> {
        self.temporary.persist(self.target).map(drop).map_err(|failed| failure(&self.path, &failed.error))
    }
}

/// Returns the file that `path` leads to, and a temporary one beside it with the permissions that it should have.
fn start(path: &Path) -> io::Result<(PathBuf, NamedTempFile)> {
    let permissions = match fs::metadata(path) {
        // A rename would replace a device or a pipe, and pass over a file's write protection.
        Ok(old) if !old.is_file() => return Err(io::Error::other("it is not a regular file")),
        Ok(old) if old.permissions().readonly() => return Err(io::Error::other("it is read-only")),
        Ok(old) => Some(old.permissions()),
        Err(cause) if cause.kind() != ErrorKind::NotFound => return Err(cause),
        Err(_) => None,
    };
    let target = destination(path)?;
    let folder = target.parent().unwrap_or(&target);
    let temporary = tempfile::Builder::new().prefix(".sumfact-").make_in(folder, |name| fs::File::create_new(name))?;
    permissions.map_or(Ok(()), |permissions| temporary.as_file().set_permissions(permissions))?;
    Ok((target, temporary))
}

/// Follows symbolic links to the name of a file, which need not exist yet.
fn destination(path: &Path) -> io::Result<PathBuf> {
    /// As many as Linux follows.
    const MOST_LINKS: usize = 40;
    let mut path = path.to_owned();
    for _ in 0..=MOST_LINKS {
        let is_last = |name: &&OsStr| path.as_os_str().as_encoded_bytes().ends_with(name.as_encoded_bytes());
        let name = path.file_name().filter(is_last).ok_or_else(|| io::Error::other("it names no file"))?;
        let folder = fs::canonicalize(Path::new(".").join(&path).parent().unwrap_or(&path))?;
        // As in `/dev/stdout >> log`. A rename would discard what the file holds, and all that is written to it later.
        if folder.ends_with("fd") && (folder.starts_with("/proc") || folder == Path::new("/dev/fd")) {
            return Err(io::Error::other("it stands for a file that is already open"));
        }
        match folder.join(name) {
            link if link.is_symlink() => path = folder.join(fs::read_link(link)?),
            file => return Ok(file),
        }
    }
    Err(io::Error::other("its symbolic links go round in a circle"))
}

fn failure(path: &Path, cause: &io::Error) -> Error {
    let cause =
        if cause.kind() == ErrorKind::NotFound { "its folder does not exist".into() } else { cause.to_string() };
    error!(Io, "cannot write `{}`: {cause}; choose another path", path.display())
}

#[test]
fn a_failed_write_leaves_the_old_file_and_nothing_else() -> io::Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("u.vtu");
    replace(&path, |out| out.write_all(b"old")).unwrap();
    let failed = replace(&path, |out| out.write_all(&[0; 1 << 20]).and(Err(ErrorKind::StorageFull.into())));
    assert!(failed.is_err() && check_output_path(&path).is_ok());
    assert_eq!((fs::read(&path)?, folder.path().read_dir()?.count()), (b"old".to_vec(), 1));
    Ok(())
}
