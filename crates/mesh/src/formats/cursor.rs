//! Words and numbers from a file's bytes, and the place that an error refers to.

use sumfact_core::{Error, Result, ensure, error};

/// A position in a file. Every successful read moves it on, so no loop outlasts the file.
#[derive(Clone)]
pub struct Cursor<'a> {
    bytes: &'a [u8],
    /// Where the last item read began.
    item: usize,
    next: usize,
    /// Whether lines mean nothing in this file.
    pub binary: bool,
}

/// Shows a piece of a file in a message: short, and free of control characters.
pub fn quoted(word: &[u8]) -> String {
    let text = String::from_utf8_lossy(&word[..word.len().min(40)]);
    format!("`{}`", text.replace(char::is_control, "\u{fffd}"))
}

/// Makes the error for finding `word` in place of `what`.
#[cold]
pub fn unexpected(word: &[u8], what: &str) -> Error {
    if word.is_empty() {
        error!(Mesh, "expected {what}, but the file ends; it was cut short, so write or copy it again")
    } else {
        error!(Mesh, "expected {what}, but found {}; check this place and the count of its section", quoted(word))
    }
}

impl<'a> Cursor<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, item: 0, next: 0, binary: false }
    }

    /// Returns the size of the whole file.
    pub fn file_size(&self) -> usize {
        self.bytes.len()
    }

    /// Runs `read`, and puts the place where it stopped before its error.
    pub fn locating<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        read(self).map_err(|error| {
            if self.binary {
                return error.context(format_args!("byte {}", self.item));
            }
            let line = 1 + self.bytes[..self.item].iter().filter(|&&byte| byte == b'\n').count();
            error.context(format_args!("line {line}"))
        })
    }

    /// Returns the offset of the last item read.
    pub fn mark(&self) -> usize {
        self.item
    }

    /// Makes errors refer to an earlier item.
    pub fn blame(&mut self, mark: usize) {
        self.item = mark;
    }

    /// Takes the bytes up to the first for which `stop` holds.
    #[inline]
    pub fn until(&mut self, stop: impl Fn(u8) -> bool) -> &'a [u8] {
        let rest = &self.bytes[self.next..];
        let length = rest.iter().position(|&byte| stop(byte)).unwrap_or(rest.len());
        self.next += length;
        &rest[..length]
    }

    /// Moves to the next item, past white space and `#` comments.
    #[inline]
    pub fn skip_space(&mut self) {
        loop {
            self.until(|byte| !byte.is_ascii_whitespace());
            match self.bytes.get(self.next) {
                Some(b'#') => self.until(|byte| byte == b'\n' || byte == b'\r'),
                Some(_) => return self.item = self.next,
                None => return,
            };
        }
    }

    /// Takes the next word, which is empty at the end of the file.
    #[inline]
    pub fn word(&mut self) -> &'a [u8] {
        self.skip_space();
        self.until(|byte| byte.is_ascii_whitespace() || byte == b'#')
    }

    /// Returns the next word without taking it.
    pub fn peek(&mut self) -> &'a [u8] {
        let word = self.word();
        self.next -= word.len();
        word
    }

    /// Takes the next word if it is `keyword`, in either letter case.
    pub fn accept(&mut self, keyword: &str) -> bool {
        self.peek().eq_ignore_ascii_case(keyword.as_bytes()) && !self.word().is_empty()
    }

    /// Takes the next word, which must be `keyword`.
    pub fn expect(&mut self, keyword: &str) -> Result<()> {
        if self.accept(keyword) { Ok(()) } else { Err(unexpected(self.peek(), &format!("`{keyword}`"))) }
    }

    /// Takes the rest of the line, with its line feed.
    pub fn finish_line(&mut self) {
        self.until(|byte| byte == b'\n');
        self.next = self.bytes.len().min(self.next + 1);
    }

    /// Moves to the next line that starts with `keyword`.
    pub fn skip_to(&mut self, keyword: &[u8]) -> Result<()> {
        let opening = self.item;
        while self.next < self.bytes.len() {
            if self.peek().eq_ignore_ascii_case(keyword) {
                return Ok(());
            }
            self.finish_line();
        }
        self.blame(opening);
        Err(unexpected(b"", &quoted(keyword)))
    }

    /// Takes a name: what stands between double quotes on one line, or else one word.
    pub fn name(&mut self) -> Result<String> {
        let word = self.peek();
        let name = match word {
            [] => return Err(unexpected(word, "a name")),
            [b'"', ..] => {
                self.next += 1;
                let name = self.until(|byte| byte == b'"' || byte == b'\n');
                ensure!(self.bytes.get(self.next) == Some(&b'"'), Mesh, "a name lacks its closing quote; add it");
                self.next += 1;
                name
            }
            _ => self.word(),
        };
        Ok(String::from_utf8_lossy(name).into_owned())
    }

    /// Takes a decimal integer that fits in `T`.
    #[inline]
    pub fn integer<T: TryFrom<i64>>(&mut self, what: &str) -> Result<T> {
        parse_integer(self.word(), what)
    }

    /// Takes a decimal number.
    #[inline]
    pub fn float(&mut self, what: &str) -> Result<f64> {
        parse_real(self.word(), what)
    }

    /// Takes the next line that is not blank, without the space around it. It is empty at the end of the file.
    pub fn line(&mut self) -> &'a [u8] {
        self.until(|byte| !byte.is_ascii_whitespace());
        self.item = self.next;
        self.until(|byte| byte == b'\n').trim_ascii_end()
    }

    /// Returns all that is still to be read.
    pub fn rest(&self) -> &'a [u8] {
        &self.bytes[self.next..]
    }

    /// Takes `count` bytes as they are.
    pub fn take(&mut self, count: usize, what: &str) -> Result<&'a [u8]> {
        self.item = self.next;
        let bytes = self.rest().get(..count).ok_or_else(|| unexpected(b"", what))?;
        self.next += count;
        Ok(bytes)
    }

    /// Takes a binary integer of up to 8 bytes.
    pub fn unsigned(&mut self, bytes: usize, big_endian: bool, what: &str) -> Result<u64> {
        self.take(bytes, what).map(|bytes| unsigned(bytes, big_endian))
    }

    /// Takes `N` bytes as they are.
    #[inline]
    pub fn raw<const N: usize>(&mut self, what: &str) -> Result<[u8; N]> {
        self.item = self.next;
        let bytes = self.bytes[self.next..].first_chunk().ok_or_else(|| unexpected(b"", what))?;
        self.next += N;
        Ok(*bytes)
    }
}

/// Passes a coordinate on, unless it is infinite or NaN.
#[inline]
pub fn finite(coordinate: f64) -> Result<f64> {
    ensure!(coordinate.is_finite(), Mesh, "a coordinate is {coordinate}; give the node a finite position");
    Ok(coordinate)
}

/// Returns the lines of a file with their numbers, and without their line feeds.
pub fn lines(bytes: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let mut rest = bytes;
    (1..).zip(std::iter::from_fn(move || {
        let line = rest;
        // `BufRead` searches many bytes at a time.
        let length = std::io::BufRead::skip_until(&mut rest, b'\n').ok().filter(|&length| length > 0)?;
        Some(line[..length].strip_suffix(b"\n").unwrap_or(&line[..length]))
    }))
}

/// Says whether `bytes` begin so, in either letter case.
pub fn begins(bytes: &[u8], start: &str) -> bool {
    bytes.get(..start.len()).is_some_and(|head| head.eq_ignore_ascii_case(start.as_bytes()))
}

/// Returns bytes as text, without the space around them. What is not UTF-8 is taken for Latin-1.
pub fn text(bytes: &[u8]) -> String {
    let bytes = bytes.trim_ascii();
    str::from_utf8(bytes).map_or_else(|_| bytes.iter().map(|&byte| char::from(byte)).collect(), str::to_owned)
}

/// Returns the integer in up to 8 bytes.
#[inline]
pub fn unsigned(bytes: &[u8], big_endian: bool) -> u64 {
    let push = |value: u64, &byte: &u8| value << 8 | u64::from(byte);
    if big_endian { bytes.iter().fold(0, push) } else { bytes.iter().rev().fold(0, push) }
}

/// Returns a real number as an integer, if it is one.
pub fn whole_number(value: f64) -> Option<i64> {
    Some(value as i64).filter(|&whole| whole as f64 == value)
}

/// Reads a decimal integer that fits in `T`.
#[inline]
pub fn parse_integer<T: TryFrom<i64>>(word: &[u8], what: &str) -> Result<T> {
    let (sign, digits) = match word {
        [b'-', digits @ ..] => (-1, digits),
        [b'+', digits @ ..] | digits => (1, digits),
    };
    let push = |value: i64, digit: &u8| {
        digit.is_ascii_digit().then(|| value.checked_mul(10)?.checked_add(i64::from(digit - b'0')))?
    };
    let value = digits.iter().try_fold(0, push).filter(|_| !digits.is_empty());
    value.and_then(|value| T::try_from(sign * value).ok()).ok_or_else(|| unexpected(word, what))
}

/// Reads a decimal number. As in Fortran, its exponent may follow a `D`, or only its own sign.
#[inline]
pub fn parse_real(word: &[u8], what: &str) -> Result<f64> {
    let parse = |word: &[u8]| str::from_utf8(word).ok()?.parse().ok();
    let as_fortran = || {
        let end = 1 + word.get(1..)?.iter().position(|byte| b"dD+-".contains(byte))?;
        let exponent = &word[end + usize::from(word[end].is_ascii_alphabetic())..];
        let (mut plain, length) = ([b'e'; 64], end + 1 + exponent.len());
        plain.get_mut(end + 1..length)?.copy_from_slice(exponent);
        plain[..end].copy_from_slice(&word[..end]);
        parse(&plain[..length]).filter(|_| word[..end].contains(&b'.') || word[end].is_ascii_alphabetic())
    };
    parse(word).or_else(as_fortran).ok_or_else(|| unexpected(word, what))
}
