//! VTK's binary arrays: their types of number, base64, and compression in blocks.

use crate::formats::cursor::{quoted, unsigned};
use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use std::borrow::Cow;
use std::io::Read;
use sumfact_core::{Error, Result, bail, ensure, error};

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Signed,
    Unsigned,
    Real,
}

/// A type of number.
#[derive(Clone, Copy)]
pub struct NumberType {
    class: Class,
    pub bytes: usize,
}

impl NumberType {
    /// Returns the type that a legacy or an XML file names so.
    pub fn named(name: &[u8]) -> Option<Self> {
        let name = name.to_ascii_lowercase();
        let (class, bytes) = match name.strip_prefix(b"vtktype").unwrap_or(&name) {
            b"int8" | b"char" | b"signed_char" => (Class::Signed, 1),
            b"uint8" | b"unsigned_char" => (Class::Unsigned, 1),
            b"int16" | b"short" => (Class::Signed, 2),
            b"uint16" | b"unsigned_short" => (Class::Unsigned, 2),
            b"int32" | b"int" | b"vtkidtype" => (Class::Signed, 4),
            b"uint32" | b"unsigned_int" => (Class::Unsigned, 4),
            b"int64" | b"long" => (Class::Signed, 8),
            b"uint64" | b"unsigned_long" => (Class::Unsigned, 8),
            b"float32" | b"float" => (Class::Real, 4),
            b"float64" | b"double" => (Class::Real, 8),
            _ => return None,
        };
        Some(Self { class, bytes })
    }

    pub fn is_integer(self) -> bool {
        self.class != Class::Real
    }

    pub fn decode(self, bytes: &[u8], big_endian: bool) -> Vec<f64> {
        let unused = 64 - 8 * self.bytes;
        let number = |bits: u64| match self.class {
            Class::Signed => ((bits << unused) as i64 >> unused) as f64,
            Class::Unsigned => bits as f64,
            Class::Real if self.bytes == 4 => f32::from_bits(bits as u32).into(),
            Class::Real => f64::from_bits(bits),
        };
        bytes.chunks_exact(self.bytes).map(|bytes| number(unsigned(bytes, big_endian))).collect()
    }
}

fn damaged() -> Error {
    error!(Mesh, "the binary data are damaged or cut short; copy the file again, without converting line ends")
}

/// Bytes as they are, or in base64. A header and its data may be encoded together or apart.
pub struct Stream<'a> {
    rest: &'a [u8],
    is_base64: bool,
    /// What was decoded beyond the last request.
    spare: Vec<u8>,
}

impl<'a> Stream<'a> {
    pub fn new(rest: &'a [u8], is_base64: bool) -> Self {
        Self { rest, is_base64, spare: Vec::new() }
    }

    fn take(&mut self, count: usize) -> Result<Cow<'a, [u8]>> {
        const LENIENT: GeneralPurposeConfig = GeneralPurposeConfig::new()
            .with_decode_allow_trailing_bits(true)
            .with_decode_padding_mode(DecodePaddingMode::Indifferent);
        const BASE64: GeneralPurpose = GeneralPurpose::new(&base64::alphabet::STANDARD, LENIENT);
        if !self.is_base64 {
            return self.rest.split_off(..count).map(Cow::Borrowed).ok_or_else(damaged);
        }
        let mut bytes = std::mem::take(&mut self.spare);
        let letters = count.saturating_sub(bytes.len()).div_ceil(3).saturating_mul(4).min(self.rest.len());
        let (known, mut used) = (bytes.len(), letters);
        if BASE64.decode_vec(&self.rest[..letters], &mut bytes).is_err() {
            // The text may be broken into lines.
            let (mut joined, mut rest) = (Vec::new(), self.rest.iter());
            joined.extend(rest.by_ref().filter(|byte| !byte.is_ascii_whitespace()).take(letters));
            used = self.rest.len() - rest.len();
            bytes.truncate(known);
            BASE64.decode_vec(joined, &mut bytes).map_err(|_| damaged())?;
        }
        self.rest = &self.rest[used..];
        if bytes.len() < count {
            return Err(damaged());
        }
        self.spare = bytes.split_off(count);
        Ok(Cow::Owned(bytes))
    }
}

/// How an XML file stores all its binary arrays.
pub struct Encoding {
    pub big_endian: bool,
    /// The bytes in each number of an array's header.
    pub header: usize,
    /// VTK's name for the compressor, if there is one.
    pub compressor: String,
}

impl Encoding {
    /// Returns the bytes of an array. `allow` is asked for the size of one that is compressed.
    pub fn bytes<'a>(&self, mut stream: Stream<'a>, allow: impl FnOnce(usize) -> Result<()>) -> Result<Cow<'a, [u8]>> {
        let mut sizes = |count: usize| -> Result<Vec<usize>> {
            let bytes = stream.take(count.saturating_mul(self.header))?;
            let size = |bytes| usize::try_from(unsigned(bytes, self.big_endian)).unwrap_or(usize::MAX);
            Ok(bytes.chunks(self.header).map(size).collect())
        };
        if self.compressor.is_empty() {
            let size = sizes(1)?[0];
            return stream.take(size);
        }
        let [blocks, full, last] = sizes(3)?[..] else { return Err(damaged()) };
        let packed = sizes(blocks)?;
        let size = |block: usize| if block + 1 == blocks && last != 0 { last } else { full };
        let total = (0..blocks).map(size).fold(0, usize::saturating_add);
        allow(total)?;
        let data = stream.take(packed.iter().copied().fold(0, usize::saturating_add))?;
        let (mut data, mut bytes) = (&data[..], Vec::new());
        for (block, &length) in packed.iter().enumerate() {
            let (start, size) = (bytes.len(), size(block));
            self.expand(data.split_off(..length).ok_or_else(damaged)?, size, &mut bytes)?;
            ensure!(bytes.len() == start + size, Mesh, "{}", damaged());
        }
        Ok(Cow::Owned(bytes))
    }

    /// Appends a block, which should have this `size`.
    fn expand(&self, block: &[u8], size: usize, bytes: &mut Vec<u8>) -> Result<()> {
        let mut drain = |input: &mut dyn Read| input.take(size as u64 + 1).read_to_end(bytes).ok();
        let read = match &self.compressor[..] {
            "vtkZLibDataCompressor" => drain(&mut flate2::bufread::ZlibDecoder::new(block)),
            "vtkLZMADataCompressor" => {
                // An xz stream has 12 bytes of header, and then a block whose first byte gives the size of its own.
                let data = block.get(12).and_then(|&words| block.get(12 + 4 * (usize::from(words) + 1)..));
                let window = size.clamp(4096, 1 << 30) as u32;
                drain(&mut lzma_rust2::Lzma2Reader::new(data.ok_or_else(damaged)?, window, None))
            }
            "vtkLZ4DataCompressor" => {
                let start = bytes.len();
                bytes.resize(start + size.min(256 * block.len()), 0);
                lz4_flex::block::decompress_into(block, &mut bytes[start..]).ok().filter(|&read| read == size)
            }
            other => {
                bail!(Mesh, "the compressor {} is not supported; save with zlib or none", quoted(other.as_bytes()))
            }
        };
        read.map(drop).ok_or_else(damaged)
    }
}
