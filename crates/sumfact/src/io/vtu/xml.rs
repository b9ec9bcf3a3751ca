//! Text and arrays in VTK's XML.

use base64::prelude::BASE64_STANDARD;
use base64::write::EncoderWriter;
use bytemuck::Pod;
use std::io::{self, Write};

/// Makes text fit for an attribute. The characters that XML cannot hold become U+FFFD.
pub fn escape(text: &str) -> String {
    let spell = |c: char| match c {
        '&' | '<' | '>' | '"' => format!("&#{};", c as u32),
        _ if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') => char::REPLACEMENT_CHARACTER.into(),
        _ => c.into(),
    };
    text.chars().map(spell).collect()
}

/// Begins a file of this kind.
pub fn start(out: &mut dyn Write, kind: &str) -> io::Result<()> {
    let byte_order = if cfg!(target_endian = "little") { "LittleEndian" } else { "BigEndian" };
    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    // Before version 2.1, two edges of a Lagrange hexahedron came in the other order.
    writeln!(out, r#"<VTKFile type="{kind}" version="2.2" byte_order="{byte_order}" header_type="UInt64">"#)
}

/// A `DataArray` with some numbers for each cell.
pub struct Array<'a> {
    /// Its name, escaped.
    pub name: &'a str,
    /// VTK's name for the type of the numbers.
    pub kind: &'a str,
    pub components: usize,
    /// For each block of cells, their count and the numbers of each.
    pub blocks: Vec<[usize; 2]>,
}

impl Array<'_> {
    /// Writes `number(block, cell, k)` in binary, as base64 so that the file stays well-formed XML.
    pub fn write<N: Pod>(&self, out: &mut dyn Write, number: impl Fn(usize, usize, usize) -> N) -> io::Result<()> {
        let Self { name, kind, components, blocks } = self;
        writeln!(out, r#"<DataArray type="{kind}" Name="{name}" NumberOfComponents="{components}" format="binary">"#)?;
        let (mut encoder, mut numbers) = (EncoderWriter::new(out, &BASE64_STANDARD), Vec::new());
        let len: usize = blocks.iter().map(|[cells, per_cell]| cells * per_cell).sum();
        encoder.write_all(&((len * size_of::<N>()) as u64).to_ne_bytes())?;
        for (block, cell) in
            blocks.iter().enumerate().flat_map(|(block, size)| (0..size[0]).map(move |cell| (block, cell)))
        {
            numbers.clear();
            numbers.extend((0..blocks[block][1]).map(|k| number(block, cell, k)));
            encoder.write_all(bytemuck::cast_slice(&numbers))?;
        }
        writeln!(encoder.finish()?, "\n</DataArray>")
    }
}

#[test]
fn markup_and_control_characters_stay_text() {
    assert_eq!(escape("côté \"<a>\" & \u{1b}\0"), "côté &#34;&#60;a&#62;&#34; &#38; \u{fffd}\u{fffd}");
}
