//! VTK's legacy files, versions 1 to 5.1: keywords, each followed by numbers in text or in big-endian binary.

use super::binary::NumberType;
use super::{CellArray, Grid, NOT_A_GRID, is_wanted, topology};
use crate::formats::cursor::{Cursor, quoted, text, unexpected};
use crate::formats::source::Source;
use sumfact_core::{Result, bail, ensure};

const POLYGONAL: [&str; 4] = ["VERTICES", "LINES", "POLYGONS", "TRIANGLE_STRIPS"];
/// The attributes that have a name, a type and a fixed number of components.
const ATTRIBUTES: [(&str, usize); 7] = [
    ("VECTORS", 3),
    ("NORMALS", 3),
    ("TENSORS", 9),
    ("TENSORS6", 6),
    ("GLOBAL_IDS", 1),
    ("PEDIGREE_IDS", 1),
    ("EDGE_FLAGS", 1),
];
const OTHER_KEYWORDS: &str = "POINTS CELLS CONNECTIVITY CELL_TYPES CELL_DATA POINT_DATA SCALARS COLOR_SCALARS \
                              LOOKUP_TABLE TEXTURE_COORDINATES FIELD";

struct LegacyReader<'a, 'b> {
    cursor: &'a mut Cursor<'b>,
    source: &'a Source<'a>,
    grid: Grid,
    /// How many tuples each attribute has, and whether they belong to cells; or nothing before the attributes.
    attributes: Option<(usize, bool)>,
}

pub(super) fn read(cursor: &mut Cursor, source: &Source) -> Result<Grid> {
    // The title is any text or none.
    let is_binary = loop {
        let line = cursor.line();
        ensure!(!line.is_empty(), Mesh, "expected `ASCII` or `BINARY` and then `DATASET`; the header is damaged");
        if cursor.accept("DATASET") {
            break line.eq_ignore_ascii_case(b"BINARY");
        }
    };
    if !cursor.accept("UNSTRUCTURED_GRID") && !cursor.accept("POLYDATA") {
        bail!(Mesh, "the dataset {} is not supported; {NOT_A_GRID}", quoted(cursor.word()));
    }
    cursor.binary = is_binary;
    let mut reader = LegacyReader { cursor, source, grid: Grid::default(), attributes: None };
    let mut polygonal: [(Vec<f64>, Vec<f64>); 4] = Default::default();
    while !reader.cursor.peek().is_empty() {
        match POLYGONAL.iter().position(|keyword| reader.cursor.accept(keyword)) {
            Some(kind) => polygonal[kind] = reader.cells()?,
            None => reader.section()?,
        }
    }
    for (kind, (connectivity, ends)) in polygonal.into_iter().enumerate() {
        reader.grid.add_polygonal(kind, connectivity, ends);
    }
    Ok(reader.grid)
}

impl<'b> LegacyReader<'_, 'b> {
    fn section(&mut self) -> Result<()> {
        let word = self.cursor.word();
        let tuples = self.attributes.map_or(0, |attributes| attributes.0);
        let colour: &[u8] = if self.cursor.binary { b"unsigned_char" } else { b"float" };
        match &text(word).to_ascii_uppercase()[..] {
            "POINTS" => {
                let (count, kind) = (self.count()?, self.cursor.word());
                self.grid.points = self.numbers(kind, count.saturating_mul(3))?;
            }
            "CELLS" => (self.grid.connectivity, self.grid.ends) = self.cells()?,
            "CELL_TYPES" => self.grid.types = self.count().and_then(|count| self.numbers(b"int", count))?,
            keyword @ ("CELL_DATA" | "POINT_DATA") => self.attributes = Some((self.count()?, keyword == "CELL_DATA")),
            "SCALARS" => {
                let (name, kind) = (self.cursor.word(), self.cursor.word());
                let stated = text(self.cursor.clone().until(|byte| byte == b'\n')).parse().ok();
                if stated.is_some() {
                    self.cursor.word();
                }
                let mut ahead = self.cursor.clone();
                if ahead.accept("LOOKUP_TABLE") {
                    ahead.word();
                    *self.cursor = ahead;
                }
                self.array(name, kind, stated.unwrap_or(1), tuples)?;
            }
            "COLOR_SCALARS" => {
                let (_, components) = (self.cursor.word(), self.count()?);
                self.numbers(colour, tuples.saturating_mul(components))?;
            }
            "LOOKUP_TABLE" => {
                let (_, size) = (self.cursor.word(), self.count()?);
                self.numbers(colour, size.saturating_mul(4))?;
            }
            "TEXTURE_COORDINATES" => {
                let (_, components, kind) = (self.cursor.word(), self.count()?, self.cursor.word());
                self.numbers(kind, tuples.saturating_mul(components))?;
            }
            "FIELD" => {
                self.cursor.word();
                for _ in 0..self.count()? {
                    if !self.cursor.accept("NULL_ARRAY") {
                        let (name, components, tuples) = (self.cursor.word(), self.count()?, self.count()?);
                        let kind = self.cursor.word();
                        self.array(name, kind, components, tuples)?;
                    }
                }
            }
            keyword => match ATTRIBUTES.iter().find(|attribute| attribute.0 == keyword) {
                Some(&(_, components)) => {
                    let (_, kind) = (self.cursor.word(), self.cursor.word());
                    self.numbers(kind, tuples.saturating_mul(components))?;
                }
                None => return Err(unexpected(word, "a keyword, such as `CELLS`")),
            },
        }
        Ok(())
    }

    fn count(&mut self) -> Result<usize> {
        self.cursor.integer("a count")
    }

    /// Reads the connectivity of cells, and where each ends.
    fn cells(&mut self) -> Result<(Vec<f64>, Vec<f64>)> {
        let (count, size) = (self.count()?, self.count()?);
        if self.cursor.clone().accept("OFFSETS") {
            let mut part = |keyword: &str, count: usize| {
                let kind = self.cursor.expect(keyword).map(|()| self.cursor.word())?;
                self.numbers(kind, count)
            };
            let ends = part("OFFSETS", count)?.into_iter().skip(1).collect();
            return Ok((part("CONNECTIVITY", size)?, ends));
        }
        // Before version 5, the number of each cell's points comes before them.
        let (listed, mut connectivity, mut ends) = (self.numbers(b"int", size)?, Vec::new(), Vec::new());
        let mut rest = &listed[..];
        for _ in 0..count {
            let points = rest.split_off_first().and_then(|&points| rest.split_off(..points as usize));
            let Some(points) = points else { bail!(Mesh, "{count} cells need more than {size} numbers; check both") };
            connectivity.extend(points);
            ends.push(connectivity.len() as f64);
        }
        Ok((connectivity, ends))
    }

    fn array(&mut self, name: &[u8], kind: &'b [u8], components: usize, tuples: usize) -> Result<()> {
        let (name, values) = (unescaped(name), self.numbers(kind, components.saturating_mul(tuples))?);
        let Some(is_integer) = NumberType::named(kind).map(NumberType::is_integer) else { return Ok(()) };
        match self.attributes {
            Some((_, true)) if is_wanted(&name, is_integer, components, self.source) => {
                self.grid.cell_arrays.push(CellArray { name, is_integer, values });
            }
            None if name.starts_with(topology::PREFIX) => self.grid.topology.push((name, values)),
            _ => {}
        }
        Ok(())
    }

    /// Reads an array and any metadata after it. Strings and binary bits are skipped.
    fn numbers(&mut self, kind: &[u8], count: usize) -> Result<Vec<f64>> {
        let (cursor, mut values) = (&mut *self.cursor, Vec::new());
        let is = |name: &str| kind.eq_ignore_ascii_case(name.as_bytes());
        if cursor.binary || is("string") {
            cursor.finish_line();
        }
        match NumberType::named(kind) {
            Some(kind) if cursor.binary => {
                values = kind.decode(cursor.take(count.saturating_mul(kind.bytes), "binary numbers")?, true);
            }
            None if is("bit") && cursor.binary => drop(cursor.take(count.div_ceil(8), "bits")?),
            None if is("string") => (0..count).try_for_each(|_| skip_string(cursor))?,
            None if !is("bit") => return Err(unexpected(kind, "a type of number, such as `float`")),
            _ => (0..count).try_for_each(|_| cursor.float("a number").map(|value| values.push(value)))?,
        }
        if cursor.accept("METADATA") {
            while !starts_section(cursor.clone().line()) {
                cursor.line();
            }
        }
        Ok(values)
    }
}

/// Says whether a line is the end of the file, starts with a keyword, or heads an array of a field.
fn starts_section(line: &[u8]) -> bool {
    let line = text(line);
    let words: Vec<_> = line.split_whitespace().collect();
    let mut keywords = OTHER_KEYWORDS.split_whitespace().chain(POLYGONAL).chain(ATTRIBUTES.map(|row| row.0));
    match words[..] {
        [] => true,
        [first, _, ..] if keywords.any(|keyword| keyword.eq_ignore_ascii_case(first)) => true,
        [_, components, tuples, kind] => {
            components.parse::<u64>().is_ok() && tuples.parse::<u64>().is_ok() && kind.starts_with(char::is_alphabetic)
        }
        _ => false,
    }
}

fn skip_string(cursor: &mut Cursor) -> Result<()> {
    let Some(&first) = cursor.rest().first() else { return Err(unexpected(b"", "a string")) };
    if !cursor.binary {
        cursor.finish_line();
        return Ok(());
    }
    // The first two bits say how many bytes give the length.
    let bytes = 8 >> (first >> 6);
    let length = cursor.unsigned(bytes, true, "a string")? & u64::MAX >> (66 - 8 * bytes);
    cursor.take(length as usize, "a string").map(drop)
}

/// Returns a name in which `%20` and the like stand for bytes.
fn unescaped(mut name: &[u8]) -> String {
    let mut bytes = Vec::new();
    while let Some(&byte) = name.split_off_first() {
        let coded = name.get(..2).filter(|_| byte == b'%').and_then(|code| u8::from_str_radix(&text(code), 16).ok());
        name = &name[if coded.is_some() { 2 } else { 0 }..];
        bytes.push(coded.unwrap_or(byte));
    }
    text(&bytes)
}
