//! Spaces and operators against the mathematics, on the device that `SUMFACT_BACKEND` names.

mod adjoints;
mod assemblies;
mod blocks;
mod boundary;
mod conformance;
mod convergence;
mod data;
mod de_rham;
mod integrals;
mod meshes;
mod misuse;
mod remote;
mod shapes;
mod threads;
mod vectors;
