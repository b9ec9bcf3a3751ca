//! Matrix-free high-order finite element operators on CPUs and GPUs, by sum factorization.
//!
//! A program names the mathematics, and is the same on every backend:
//!
//! ```
//! use sumfact::{Coefficient, Device, Mesh, Operator, Space, Term};
//!
//! let device = Device::from_env()?; // SUMFACT_BACKEND, or the best device present
//! let space = Space::<f64>::h1(&device, &Mesh::unit_box([4, 4, 4])?, 3)?;
//! let a = Operator::new(&space, [Term::diffusion(1.0)])?;
//! let u = space.interpolate(Coefficient::scalar(|p| p.x * p.x))?;
//! assert!((a.form(&u, &u)? - 4.0 / 3.0).abs() < 1e-12); // ∫ |∇u|²
//! # Ok::<(), sumfact::Error>(())
//! ```

mod backend;
mod coefficient;
mod custom;
mod device;
mod file;
mod interop;
mod market;
mod mesh;
mod operator;
mod pass;
mod ranks;
mod solver;
mod space;
mod storage;
mod term;
mod update;
mod vector;
mod view;
mod vtu;

pub use coefficient::Coefficient;
pub use custom::{Field, Flux, Nonlinear, Point, Sample, Tensor};
pub use device::{Counters, Device, DeviceInfo, DeviceOptions, Inventory, Peaks, Unavailable};
pub use file::check_output_path;
#[doc(hidden)]
pub use file::replace as replace_file;
pub use mesh::{Group, Mesh, MeshBuilder};
/// The MPI crate whose communicators [`DeviceOptions::communicator`] takes.
#[cfg(feature = "mpi")]
pub use mpi;
pub use operator::{Assembly, KernelInfo, Operator, OperatorBuilder, SparseMatrix};
pub use pass::Parameter;
pub use solver::{LinearMap, Method, Newton, NewtonReport, Outcome, Preconditioner, Report, Solver, SolverBuilder};
pub use space::{Dirichlet, Quadrature, Space, SpaceBuilder, Tracked};
pub use sumfact_core::element::Family;
pub use sumfact_core::expr::Expr;
pub use sumfact_core::task::Accum;
pub use sumfact_core::{Error, ErrorKind, Result, Scalar};
pub use term::Term;
pub use vector::Vector;
pub use view::{View, ViewMut};
pub use vtu::Vtu;
