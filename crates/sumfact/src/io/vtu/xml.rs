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
    // meshio reads no later version.
    writeln!(out, r#"<VTKFile type="{kind}" version="1.0" byte_order="{byte_order}" header_type="UInt64">"#)
}

/// A `DataArray`.
pub struct Array<'a> {
    name: &'a str,
    kind: &'a str,
    components: usize,
    tuples: usize,
}

impl<'a> Array<'a> {
    /// `name` is escaped, and `kind` is VTK's name for the type of the numbers.
    pub fn new(name: &'a str, kind: &'a str, components: usize, tuples: usize) -> Self {
        Self { name, kind, components, tuples }
    }

    /// Writes the `numbers` in binary, as base64 so that the file stays well-formed XML.
    pub fn write<N: Pod>(&self, out: &mut dyn Write, numbers: impl IntoIterator<Item = N>) -> io::Result<()> {
        const AT_ONCE: usize = 1 << 12;
        let Self { name, kind, components, tuples } = *self;
        // Given even one component, meshio makes a matrix of the array.
        let width = if components > 1 { format!(r#" NumberOfComponents="{components}""#) } else { String::new() };
        writeln!(out, r#"<DataArray type="{kind}" Name="{name}"{width} NumberOfTuples="{tuples}" format="binary">"#)?;
        let (mut encoder, mut some) = (EncoderWriter::new(out, &BASE64_STANDARD), Vec::with_capacity(AT_ONCE));
        encoder.write_all(&((tuples * components * size_of::<N>()) as u64).to_ne_bytes())?;
        numbers.into_iter().try_for_each(|number| {
            if some.len() == AT_ONCE {
                encoder.write_all(bytemuck::cast_slice(&some))?;
                some.clear();
            }
            some.push(number);
            io::Result::Ok(())
        })?;
        encoder.write_all(bytemuck::cast_slice(&some))?;
        writeln!(encoder.finish()?, "\n</DataArray>")
    }
}

#[test]
fn markup_and_control_characters_stay_text() {
    assert_eq!(escape("côté \"<a>\" & \u{1b}\0"), "côté &#34;&#60;a&#62;&#34; &#38; \u{fffd}\u{fffd}");
}
