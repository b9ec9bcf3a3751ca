//! The bytes of a mesh file and of those that it includes, and how much they may expand to.

use super::recognise::{self, START};
use crate::Bodies;
use flate2::read::MultiGzDecoder;
use std::borrow::Cow;
use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use sumfact_core::budget::ensure_memory;
use sumfact_core::{Error, Result, ensure, error};

/// How many numbers one byte of a file may stand for, through compression, ranges or instances.
const NUMBERS_PER_BYTE: usize = 256;
/// How deep files may include each other.
const MOST_NESTED: usize = 32;
/// How often one file may be included. Without a limit, a few short files could repeat each other without end.
const MOST_INCLUSIONS: usize = 1000;

/// What a reader needs beside the bytes of its file.
#[derive(Default)]
pub struct Source<'a> {
    /// The cell array that the user chose for the groups.
    pub groups: Option<&'a str>,
    /// Whether the mesh comes in pieces that repeat the points where they meet.
    pub is_in_pieces: bool,
    /// The files that are being read, the outermost first.
    open: Vec<PathBuf>,
    inclusions: HashMap<PathBuf, usize>,
    /// The size of all files so far.
    bytes: usize,
    /// The numbers that were allowed so far.
    numbers: usize,
}

impl<'a> Source<'a> {
    pub fn new(path: Option<&Path>, groups: Option<&'a str>) -> Self {
        Self { groups, open: Vec::from_iter(path.map(Path::to_owned)), ..Self::default() }
    }

    /// Returns what to do about bodies that touch, given the user's choice.
    pub fn bodies(&self, chosen: Bodies) -> Bodies {
        if self.is_in_pieces && chosen == Bodies::Refuse { Bodies::Fuse } else { chosen }
    }

    /// Checks that `what` may expand to `count` more numbers than the file spells out.
    pub fn allow(&mut self, count: usize, what: &str) -> Result<()> {
        let before = self.numbers;
        self.numbers = before.saturating_add(count);
        ensure!(
            self.numbers / NUMBERS_PER_BYTE <= self.bytes,
            Limit,
            "{what} would expand a file of {} bytes to {} numbers or more; it is damaged, or must be saved in full, \
             without compression or instances",
            self.bytes,
            self.numbers
        );
        // Asking takes time, so it is done for large requests and whenever the total has doubled.
        let doubles = self.numbers.leading_zeros() < before.leading_zeros();
        ensure_memory(16.0 * if doubles { self.numbers } else { count } as f64, what, "use a coarser mesh")
    }

    /// Undoes gzip, a byte-order mark and line ends that are only carriage returns. `check` sees the start of a long
    /// compressed file.
    pub fn unpack<'b>(&mut self, bytes: &'b [u8], check: fn(&[u8]) -> Result<()>) -> Result<Cow<'b, [u8]>> {
        const MARK: &[u8] = "\u{feff}".as_bytes();
        self.bytes += bytes.len();
        let mut bytes = if bytes.starts_with(&[0x1f, 0x8b]) {
            let mut text = read_all(MultiGzDecoder::new(bytes), 0, check)?;
            text.drain(..if text.starts_with(MARK) { MARK.len() } else { 0 });
            Cow::Owned(text)
        } else {
            Cow::Borrowed(bytes.strip_prefix(MARK).unwrap_or(bytes))
        };
        if bytes.iter().take(START).all(|&byte| byte != b'\n' && byte != 0) && bytes.contains(&b'\r') {
            bytes.to_mut().iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
        }
        Ok(bytes)
    }

    /// Has `read` take the contents of the file with this `name`, which is sought beside the file that names it and then
    /// beside those that include that one.
    pub fn include<T>(&mut self, name: &str, read: impl FnOnce(&mut Self, &[u8]) -> Result<T>) -> Result<T> {
        let spellings = [name.to_owned(), name.replace('\\', "/")];
        let beside = self.open.iter().rev().flat_map(|open| spellings.iter().map(|name| folder(open).join(name)));
        let path = beside.filter(|path| path.is_file()).find_map(|path| Some((path.canonicalize().ok()?, path)));
        let name = name.escape_debug();
        let (real, path) = path.ok_or_else(|| {
            error!(Io, "the file `{name}` that this one names is missing; put it beside this one, or correct its path")
        })?;
        let is_open = self.open.iter().any(|open| open.canonicalize().is_ok_and(|open| open == real));
        ensure!(!is_open, Mesh, "`{name}` includes itself, directly or through other files; break the cycle");
        let count = self.inclusions.entry(real).or_default();
        *count += 1;
        let is_first = *count == 1;
        ensure!(
            *count <= MOST_INCLUSIONS && self.open.len() <= MOST_NESTED,
            Limit,
            "`{name}` is included over {MOST_INCLUSIONS} times or over {MOST_NESTED} files deep; save the mesh as one file"
        );
        self.open.push(path.clone());
        let result = contents(&path, |_| Ok(())).and_then(|bytes| {
            let text = self.unpack(&bytes, |_| Ok(()))?;
            self.bytes -= if is_first { 0 } else { bytes.len() };
            read(self, &text)
        });
        self.open.pop();
        result.map_err(|error| error.context(name))
    }
}

fn folder(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// Reads a file or a pipe. Its start must be that of a mesh, so an endless or huge file of another kind fails at once.
pub fn mesh_file(path: &Path) -> Result<Vec<u8>> {
    ensure!(!path.is_dir(), Io, "this is a folder; name a mesh file");
    contents(path, recognise::check_start)
}

fn unreadable(cause: std::io::Error) -> Error {
    error!(Io, "cannot read the mesh: {cause}; check the path, its permissions, and that the file is whole")
}

fn contents(path: &Path, check: fn(&[u8]) -> Result<()>) -> Result<Vec<u8>> {
    let file = File::open(path).map_err(unreadable)?;
    let size = usize::try_from(file.metadata().map_err(unreadable)?.len()).unwrap_or(usize::MAX);
    read_all(file, size, check)
}

/// Reads to the end. Input of no known `size` is read in steps that double.
fn read_all(mut input: impl Read, size: usize, check: fn(&[u8]) -> Result<()>) -> Result<Vec<u8>> {
    let (mut bytes, mut more) = (Vec::new(), START);
    while input.by_ref().take(more as u64).read_to_end(&mut bytes).map_err(unreadable)? == more {
        check(&bytes[..START])?;
        more = size.checked_sub(bytes.len()).map_or(bytes.len(), |rest| rest + 1);
        ensure_memory(3.0 * more as f64, "reading the file", "use a coarser mesh")?;
        bytes.reserve_exact(more);
    }
    Ok(bytes)
}
