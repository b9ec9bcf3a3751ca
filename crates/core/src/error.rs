//! The one error type.

use std::fmt;

/// The result of anything in sumfact that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A file could not be read or written.
    Io,
    /// A mesh is malformed, tangled or of a kind that cannot be used.
    Mesh,
    /// An expression does not parse, or does not evaluate to a finite number.
    Expression,
    /// The arguments do not fit each other: a wrong length, shape, space, device or name.
    Argument,
    /// The request is above one of the stated limits.
    Limit,
    /// The work does not fit in the memory of the host or the device.
    Memory,
    /// The backend or device is absent, or lacks a feature.
    Unavailable,
    /// The device or its compiler reported a failure.
    Device,
    /// The operation needs the same trial and test space.
    NotSquare,
    /// A solver could not reach an answer.
    Solver,
    /// Another rank has ended, as after an error of its own, while this one still needed it.
    Peer,
}

/// A failure, with a message that names the cause and the remedy.
#[derive(Clone)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

impl Error {
    /// Makes an error, as a user's own operator or preconditioner may need to.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    /// Returns the kind of failure.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Puts `place: ` before the message.
    #[must_use]
    pub fn context(self, place: impl fmt::Display) -> Self {
        Self::new(self.kind, format!("{place}: {}", self.message))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

// `main` prints the errors that it returns through `Debug`.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({:?})", self.message, self.kind)
    }
}

impl std::error::Error for Error {}

/// Makes an [`Error`] from the name of a kind and a format string.
#[macro_export]
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, format!($($message)+))
    };
}

/// Returns early with an [`error!`].
#[macro_export]
macro_rules! bail {
    ($($error:tt)+) => {
        return Err($crate::error!($($error)+))
    };
}

/// Returns early with an [`error!`] unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {{
        let holds: bool = $condition;
        if !holds {
            $crate::bail!($($error)+);
        }
    }};
}
