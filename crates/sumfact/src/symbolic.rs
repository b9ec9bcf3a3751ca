//! Formulas that are traced from closures or parsed from text, and what they read: coefficients, parameters and fields.
//!
//! Nothing here runs on a device. A formula is evaluated when it is [lowered](crate::lower) into a kernel.

mod coefficient;
mod complex;
mod exact;
mod field;
mod formula;
mod parameter;
mod pieces;
mod scope;
mod shape;
mod snapshot;
mod tensor;
mod trace;
mod unknown;

pub use coefficient::Coefficient;
pub(crate) use coefficient::{Evaluation, Value};
pub(crate) use complex::NOT_REAL;
pub use field::Field;
pub(crate) use field::FieldData;
pub(crate) use formula::{Formula, Input, Reading, Role};
pub use parameter::Parameter;
pub(crate) use pieces::BoundaryPiece;
pub use scope::Scope;
pub(crate) use shape::{FunctionShape, Quantity};
pub(crate) use sumfact_core::expr::describe;
pub use tensor::Tensor;
pub(crate) use tensor::{adjugate, cross};
pub use trace::{Point, Sample};
