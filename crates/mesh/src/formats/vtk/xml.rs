//! VTK's XML files. Their arrays are text, base64 in place, or appended after the XML as base64 or raw bytes.

use super::binary::{Encoding, NumberType, Stream};
use super::{CellArray, Grid, NOT_A_GRID, is_wanted, topology};
use crate::formats::cursor::{Cursor, quoted};
use crate::formats::source::Source;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use std::borrow::Cow;
use sumfact_core::{Result, bail, ensure, error};

/// An XML element.
#[derive(Default)]
struct Tag<'a> {
    name: String,
    /// The name of the element around it.
    parent: String,
    attributes: Vec<(String, String)>,
    /// Its first text that is not blank.
    text: Cow<'a, str>,
}

impl Tag<'_> {
    fn new(start: &BytesStart, parent: &str) -> Result<Self, quick_xml::Error> {
        let mut tag =
            Self { name: start.name().0.chars().take(32).collect(), parent: parent.into(), ..Self::default() };
        for attribute in start.attributes().with_checks(false) {
            let attribute = attribute?;
            let value = attribute.normalized_value(XmlVersion::Implicit1_0)?;
            tag.attributes.push((attribute.key.0.to_owned(), value.into_owned()));
        }
        Ok(tag)
    }

    /// Returns an attribute, which is empty if it is missing.
    fn get(&self, name: &str) -> &str {
        self.attributes.iter().find(|attribute| attribute.0 == name).map_or("", |attribute| attribute.1.trim())
    }

    fn components(&self) -> usize {
        self.get("NumberOfComponents").parse().unwrap_or(1)
    }
}

/// Returns the elements in order, and what follows the start of `AppendedData`, which is the last of them if it is there.
fn tags(bytes: &[u8]) -> Result<(Vec<Tag<'_>>, &[u8])> {
    let xml = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    let (mut reader, mut tags, mut open) = (Reader::from_str(xml), Vec::<Tag>::new(), Vec::<usize>::new());
    let malformed = |at: u64, cause: &dyn std::fmt::Display| {
        let line = 1 + bytes.iter().take(at as usize).filter(|&&byte| byte == b'\n').count();
        let cause: String = cause.to_string().chars().filter(|letter| !letter.is_control()).take(200).collect();
        error!(Mesh, "line {line}: the XML is malformed: {cause}; save or copy the file again")
    };
    loop {
        let event = reader.read_event().map_err(|cause| malformed(reader.error_position(), &cause))?;
        let position = reader.buffer_position();
        match event {
            Event::Start(ref start) | Event::Empty(ref start) => {
                let parent = open.last().map_or("", |&parent| &tags[parent].name);
                tags.push(Tag::new(start, parent).map_err(|cause| malformed(position, &cause))?);
                if start.name().0 == "AppendedData" {
                    return Ok((tags, bytes.get(position as usize..).unwrap_or_default()));
                }
                open.extend(matches!(event, Event::Start(_)).then_some(tags.len() - 1));
            }
            Event::Text(text) => {
                if let Some(&inner) = open.last().filter(|&&inner| tags[inner].text.trim_ascii_start().is_empty()) {
                    tags[inner].text = text.into_inner();
                }
            }
            Event::End(_) if open.pop().is_some() && open.is_empty() => return Ok((tags, &[])),
            Event::Eof => return Err(malformed(position, &"it ends too soon, or is not in UTF-8")),
            _ => {}
        }
    }
}

/// Decodes the arrays of one file.
struct Arrays<'a> {
    encoding: Encoding,
    appended: &'a [u8],
    is_appended_base64: bool,
}

impl Arrays<'_> {
    fn numbers(&self, tag: &Tag, source: &mut Source) -> Result<Vec<f64>> {
        let name = format!("the array {}", quoted(tag.get("Name").as_bytes()));
        self.decode(tag, source).map_err(|error| error.context(name))
    }

    fn decode(&self, tag: &Tag, source: &mut Source) -> Result<Vec<f64>> {
        let Some(kind) = NumberType::named(tag.get("type").as_bytes()) else {
            bail!(Mesh, "the type {} is not one of numbers", quoted(tag.get("type").as_bytes()));
        };
        let stream = match tag.get("format") {
            "binary" => Stream::new(tag.text.as_bytes().trim_ascii(), true),
            "appended" => {
                let data = tag.get("offset").parse().ok().and_then(|offset: usize| self.appended.get(offset..));
                let data =
                    data.ok_or_else(|| error!(Mesh, "its offset is beyond the file's end; copy the file again"))?;
                Stream::new(data, self.is_appended_base64)
            }
            _ => {
                let (mut cursor, mut values) = (Cursor::new(tag.text.as_bytes()), Vec::new());
                while {
                    cursor.skip_space();
                    !cursor.rest().is_empty()
                } {
                    values.push(cursor.float("a number")?);
                }
                return Ok(values);
            }
        };
        let bytes = self.encoding.bytes(stream, |size| source.allow(size / kind.bytes, "decompressing"))?;
        // Many arrays could name the same offset.
        source.allow(if self.encoding.compressor.is_empty() { bytes.len() / kind.bytes } else { 0 }, "decoding")?;
        Ok(kind.decode(&bytes, self.encoding.big_endian))
    }
}

/// Returns the pieces of a file, or of the files that it lists.
pub(super) fn read(bytes: &[u8], source: &mut Source) -> Result<Vec<Grid>> {
    let (tags, appended) = tags(bytes)?;
    let Some(root) = tags.first().filter(|root| root.name == "VTKFile") else {
        bail!(Mesh, "the XML does not start with `VTKFile`; save the mesh from ParaView as a `.vtu`");
    };
    let mut grids = Vec::new();
    match root.get("type") {
        "UnstructuredGrid" | "PolyData" => {}
        "PUnstructuredGrid" | "PPolyData" => {
            for piece in tags.iter().filter(|tag| tag.name == "Piece") {
                grids.extend(source.include(piece.get("Source"), |source, bytes| read(bytes, source))?);
            }
            return Ok(grids);
        }
        "Collection" => bail!(Mesh, "this file only lists a series of others; name one of those"),
        other => bail!(Mesh, "the dataset {} is not supported; {NOT_A_GRID}", quoted(other.as_bytes())),
    }
    let arrays = Arrays {
        encoding: Encoding {
            big_endian: root.get("byte_order") == "BigEndian",
            header: if root.get("header_type") == "UInt64" { 8 } else { 4 },
            compressor: root.get("compressor").to_owned(),
        },
        appended: appended.trim_ascii_start().strip_prefix(b"_").unwrap_or_default(),
        is_appended_base64: tags.last().is_some_and(|last| last.get("encoding") != "raw"),
    };
    for piece in tags.chunk_by(|_, next| next.name != "Piece").filter(|tags| tags[0].name == "Piece") {
        grids.push(grid(piece, &arrays, source)?);
    }
    if let [grid] = &mut grids[..] {
        for tag in tags.iter().filter(|tag| tag.parent == "FieldData" && tag.get("Name").starts_with(topology::PREFIX))
        {
            grid.topology.push((tag.get("Name").to_owned(), arrays.numbers(tag, source)?));
        }
    }
    Ok(grids)
}

/// Reads a `Piece`, which is the first of the `tags`.
fn grid(tags: &[Tag], arrays: &Arrays, source: &mut Source) -> Result<Grid> {
    let stated = |count: &str| tags[0].get(&format!("NumberOf{count}")).parse::<usize>().unwrap_or(0);
    let within = |parent: &'static str| tags.iter().filter(move |tag| tag.name == "DataArray" && tag.parent == parent);
    let mut named = |parent: &'static str, name: &str| match within(parent).find(|tag| tag.get("Name") == name) {
        Some(tag) if stated(parent) > 0 => arrays.numbers(tag, source),
        _ => Ok(Vec::new()),
    };
    let mut grid = Grid {
        connectivity: named("Cells", "connectivity")?,
        ends: named("Cells", "offsets")?,
        types: named("Cells", "types")?,
        ..Grid::default()
    };
    let mut cells = stated("Cells");
    for (kind, parent) in ["Verts", "Lines", "Polys", "Strips"].into_iter().enumerate() {
        grid.add_polygonal(kind, named(parent, "connectivity")?, named(parent, "offsets")?);
        cells = cells.saturating_add(stated(parent));
    }
    let found = grid.types.len();
    ensure!(found == cells, Mesh, "a piece should have {cells} cells, but has {found}; save the file again");
    if let Some(tag) = within("Points").next().filter(|_| cells > 0) {
        let (values, width) = (arrays.numbers(tag, source)?, tag.components());
        let fits = (1..=3).contains(&width) && values.len() / width >= stated("Points");
        ensure!(fits, Mesh, "a piece has fewer than its {} points; save the file again", stated("Points"));
        let point = |point: &[f64]| [0, 1, 2].map(|axis| point.get(axis).copied().unwrap_or(0.0));
        grid.points = values.chunks_exact(width).flat_map(point).collect();
    }
    for tag in within("CellData").filter(|_| cells > 0) {
        let (name, kind) = (tag.get("Name").to_owned(), NumberType::named(tag.get("type").as_bytes()));
        if let Some(kind) = kind.filter(|kind| is_wanted(&name, kind.is_integer(), tag.components(), source)) {
            grid.cell_arrays.push(CellArray {
                name,
                is_integer: kind.is_integer(),
                values: arrays.numbers(tag, source)?,
            });
        }
    }
    Ok(grid)
}
