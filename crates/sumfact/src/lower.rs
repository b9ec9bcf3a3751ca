//! Lowers formulas to kernels. The caller states what is wanted at the points, in terms of geometry, functions and
//! coefficients; a [`FormBuilder`] works out which buffers and sweeps that needs, and the device prepares the kernel.

mod builder;
mod coefficient;
mod element;
mod geometry;
mod integrals;
mod kernel;
mod port;
mod remote;
mod stored;

pub(crate) use builder::FormBuilder;
pub(crate) use coefficient::CellCoefficient;
pub(crate) use element::ElementValues;
pub(crate) use geometry::Geometry;
pub(crate) use integrals::{IntegralGroup, Integrand};
pub(crate) use kernel::{BoundKernel, KernelSpec};
pub(crate) use port::Port;
pub(crate) use stored::InputBuffer;
