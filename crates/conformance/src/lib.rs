//! Checks a device against plain dense quadrature. Internal to `sumfact`, whose command runs it as `sumfact check`.
//!
//! The reference has its own points, bases, Piola maps and integrands, so that one wrong sign cannot pass on both
//! sides. From the library it takes only the cells' nodes and the numbering of the unknowns. On cells that are not
//! tensor products it also takes the quadrature rule, and where and in which direction each unknown is measured.
//!
//! ```
//! use sumfact_conformance::{CaseOutcome, cases};
//!
//! let cheapest = cases(false).into_iter().min_by_key(|case| case.work()).unwrap();
//! assert_eq!(cheapest.run(&sumfact::Device::cpu()), CaseOutcome::Passed, "{cheapest}");
//! ```

mod case;
mod function;
mod grid;
mod outline;
mod reference;
mod run;
mod table;

pub use case::{Case, CaseOperator, Comparison, KernelRequest};
pub use function::{CoefficientInput, CoefficientShape};
pub use grid::{CellGeometry, Cut, ShuffledGrid};
pub use run::{CaseOutcome, derivatives};
pub use sumfact_core::Precision;
pub use table::{cases, listed_sizes};
