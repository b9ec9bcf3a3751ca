//! Functions of position, from text.

use crate::arguments::{required, text};
use crate::status::{create, free, guard, sumfact_status};
use std::ffi::c_char;
use std::mem::MaybeUninit;
use sumfact::{Coefficient, Result};

/// A scalar, vector or matrix function of position, which may differ between regions or boundaries.
pub struct sumfact_coefficient(Coefficient);

pub(crate) fn coefficient(handle: Option<&sumfact_coefficient>) -> Result<&Coefficient> {
    required(handle, "the coefficient").map(|handle| &handle.0)
}

/// Parses an expression such as "sin(pi*x)", the vector "1, 0, y" or the matrix "2, x; -x, 1". An entry that is just
/// "free" leaves that component of a Dirichlet condition open.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sumfact_coefficient_parse(
    expression: *const c_char,
    coefficient: Option<&mut MaybeUninit<*mut sumfact_coefficient>>,
) -> sumfact_status {
    // SAFETY: C vouches for the string.
    create(coefficient, || unsafe { text(expression, "the expression") }?.parse().map(sumfact_coefficient))
}

/// Starts a function that is given group by group, and is zero wherever it is not given.
#[unsafe(no_mangle)]
pub extern "C" fn sumfact_coefficient_piecewise(
    coefficient: Option<&mut MaybeUninit<*mut sumfact_coefficient>>,
) -> sumfact_status {
    create(coefficient, || Ok(sumfact_coefficient(Coefficient::piecewise())))
}

/// Gives the value on a region, or for boundary data on a boundary, by its name or number. What was there before
/// holds elsewhere. Nothing that was made from the coefficient changes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sumfact_coefficient_on(
    coefficient: Option<&mut sumfact_coefficient>,
    group: *const c_char,
    expression: *const c_char,
) -> sumfact_status {
    guard(|| {
        let whole = &mut required(coefficient, "the coefficient")?.0;
        // SAFETY: C vouches for the strings.
        let (group, expression) = unsafe { (text(group, "the group")?, text(expression, "the expression")?) };
        expression.parse().map(|piece: Coefficient| *whole = whole.clone().on(group, piece))
    })
}

/// Keeps the value that has no name off a region or a boundary. Dirichlet data then leaves room for a Neumann load.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sumfact_coefficient_except(
    coefficient: Option<&mut sumfact_coefficient>,
    group: *const c_char,
) -> sumfact_status {
    guard(|| {
        let whole = &mut required(coefficient, "the coefficient")?.0;
        // SAFETY: C vouches for the string.
        unsafe { text(group, "the group") }.map(|group| *whole = whole.clone().except(group))
    })
}

/// Frees the handle.
#[unsafe(no_mangle)]
pub extern "C" fn sumfact_coefficient_free(coefficient: Option<Box<sumfact_coefficient>>) {
    free(coefficient);
}
