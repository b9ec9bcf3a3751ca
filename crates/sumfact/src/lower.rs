//! Lowers formulas to kernels. The caller states what is wanted at the points, in terms of geometry, functions and
//! coefficients; a [`FormBuilder`] works out which buffers and sweeps that needs, and the device prepares the kernel.

mod builder;
mod coefficient;
mod element;
mod flux;
mod geometry;
mod integrals;
mod kernel;
mod points;
mod pointwise;
mod port;
mod remote;
mod stored;

pub(crate) use builder::FormBuilder;
pub(crate) use coefficient::CellCoefficient;
pub(crate) use element::ElementValues;
pub(crate) use geometry::Geometry;
pub(crate) use integrals::{IntegralGroup, Integrand};
pub(crate) use kernel::{BoundKernel, KernelSpec};
pub(crate) use points::Points;
pub(crate) use pointwise::{CellPoint, Pointwise};
pub(crate) use port::Port;
pub(crate) use stored::InputBuffer;

/// What is wrong with a formula that reads the normal inside the cells.
pub(crate) const NO_NORMAL: &str = "reads the normal `n`, which exists only on a boundary; name one, or leave `n` out";
