//! The native half of the Python package, `sumfact._native`.
//!
//! It is private, positional and thin: the modules under `python/sumfact` give it keywords, defaults and documentation.
//! Every array becomes a [`sumfact::Vector`] on the array's own memory for the length of one call.

#![cfg(feature = "extension")]

mod call;
mod dlpack;
mod dynamics;
mod expr;
mod mesh;
mod operator;
mod results;
mod solver;
mod space;
mod term;
mod vector;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        dlpack::is_host,
        dynamics::{Series, Stepper, modes},
        expr::{Expr, Parameter, Trace},
        mesh::Mesh,
        operator::{Nonlinear, Operator},
        results::{Solid, extreme, integral, probes, reaction, transfer},
        solver::Solver,
        space::{Dirichlet, Field, Space, write_vtu},
        term::{Coefficient, Term},
        vector::{Device, Vector},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// A panic becomes an exception, so it need not be printed too. The hook is this library's alone.
    #[pymodule_init]
    fn init() {
        std::panic::set_hook(Box::new(|_| {}));
    }
}
