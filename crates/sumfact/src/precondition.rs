//! Approximate inverses of a bilinear form.

pub(crate) mod direct;
pub(crate) mod multigrid;
