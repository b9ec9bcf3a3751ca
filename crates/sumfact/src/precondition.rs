//! Approximate inverses of a bilinear form.

pub(crate) mod multigrid;
