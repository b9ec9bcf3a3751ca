//! Gmsh's numbers, as text or as binary of either byte order.

use crate::formats::cursor::Cursor;
use sumfact_core::{Result, ensure};

/// Whether a Gmsh file's numbers are text or binary, and their byte order and size.
#[derive(Clone, Copy, Default)]
pub struct Encoding {
    pub binary: bool,
    pub big_endian: bool,
    /// Whether counts and tags take eight bytes.
    pub wide: bool,
}

/// Reads Gmsh's integers and floats at a cursor, in the file's [`Encoding`].
pub struct NumberReader<'a, 'b> {
    pub cursor: &'a mut Cursor<'b>,
    pub encoding: Encoding,
}

impl NumberReader<'_, '_> {
    /// Moves from text to the numbers after it.
    pub fn start_data(&mut self) {
        if self.encoding.binary {
            self.cursor.finish_line();
        }
    }

    fn little_endian<const N: usize>(&mut self, what: &str) -> Result<[u8; N]> {
        let mut bytes = self.cursor.raw(what)?;
        if self.encoding.big_endian {
            bytes.reverse();
        }
        Ok(bytes)
    }

    pub fn int(&mut self, what: &str) -> Result<i64> {
        if self.encoding.binary {
            self.little_endian(what).map(|bytes| i32::from_le_bytes(bytes).into())
        } else {
            self.cursor.integer(what)
        }
    }

    /// Reads a count, or the tag of a node or element.
    pub fn size(&mut self, what: &str) -> Result<u64> {
        match self.encoding {
            Encoding { binary: false, .. } => self.cursor.integer(what),
            Encoding { wide: true, .. } => self.little_endian(what).map(u64::from_le_bytes),
            _ => self.little_endian(what).map(|bytes| u32::from_le_bytes(bytes).into()),
        }
    }

    /// Reads a count of format 4.0, which takes eight bytes while tags take four.
    pub fn long(&mut self, what: &str) -> Result<u64> {
        if self.encoding.binary { self.little_endian(what).map(u64::from_le_bytes) } else { self.cursor.integer(what) }
    }

    pub fn real(&mut self, what: &str) -> Result<f64> {
        if self.encoding.binary { self.little_endian(what).map(f64::from_le_bytes) } else { self.cursor.float(what) }
    }

    pub fn dimension(&mut self) -> Result<usize> {
        let dimension = self.int("a dimension")?;
        ensure!((0..=3).contains(&dimension), Mesh, "expected a dimension from 0 to 3, but found {dimension}");
        Ok(dimension as usize)
    }

    pub fn point(&mut self) -> Result<[f64; 3]> {
        let mut coordinate = || self.real("a coordinate");
        Ok([coordinate()?, coordinate()?, coordinate()?])
    }

    pub fn skip_reals(&mut self, count: u64, what: &str) -> Result<()> {
        (0..count).try_for_each(|_| self.real(what).map(drop))
    }

    /// Reads a count and that many tags, without the signs that give orientations.
    pub fn tags(&mut self, what: &str) -> Result<Vec<i64>> {
        (0..self.size("a number of tags")?).map(|_| self.int(what).map(i64::abs)).collect()
    }

    /// Reads the head of a 4.1 list of nodes or elements, and returns its number of blocks.
    pub fn blocks(&mut self) -> Result<u64> {
        self.start_data();
        let blocks = self.size("a number of blocks")?;
        (0..3).try_for_each(|_| self.size("a count or a tag").map(drop))?;
        Ok(blocks)
    }
}
