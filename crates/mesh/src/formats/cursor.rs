//! Words and numbers from a file's bytes, and the place that an error refers to.

use sumfact_core::{Error, Result, ensure, error};

/// A position in a file. Every successful read moves it on, so no loop outlasts the file.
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

    /// Takes the next word if it is `keyword`.
    pub fn accept(&mut self, keyword: &str) -> bool {
        self.peek() == keyword.as_bytes() && !self.word().is_empty()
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
            if self.peek() == keyword {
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
        let word = self.word();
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

    /// Takes a decimal number.
    #[inline]
    pub fn float(&mut self, what: &str) -> Result<f64> {
        let word = self.word();
        str::from_utf8(word).ok().and_then(|text| text.parse().ok()).ok_or_else(|| unexpected(word, what))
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
