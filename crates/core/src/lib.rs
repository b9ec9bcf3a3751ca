//! Internal to sumfact: the vocabulary that its other crates share. Depend on `sumfact` instead.

pub mod budget;
pub mod cost;
pub mod element;
mod error;
pub mod expr;
pub mod form;
pub mod line;
mod matrix;
mod panel;
mod polynomials;
mod restriction;
pub mod rule;
mod scalar;
pub mod shape;
mod sharing;
pub mod task;

pub use error::{Error, ErrorKind, Result};
pub use matrix::{Matrix, Parity};
pub use panel::Panel;
pub use restriction::{Entry, Restriction};
pub use scalar::{Precision, Real, Scalar};
pub use sharing::Sharing;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks a mutex even if another thread panicked while holding it. Its data must be valid after every step.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
