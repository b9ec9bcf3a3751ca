//! The entries of a vector that several ranks hold.

use std::collections::BTreeMap;

/// How a rank's unknowns are laid out: those that it alone has, then the shared ones that it owns, then the ghosts,
/// which a lower rank owns. All ranks see a shared unknown with the same sign.
#[derive(Clone, Debug, Default)]
pub struct Sharing {
    /// The number of unknowns that no other rank has.
    pub private: usize,
    /// The number of unknowns before the ghosts.
    pub owned: usize,
    /// The number of all unknowns.
    pub len: usize,
    /// For each rank with unknowns in common, where those are after the private ones, in the order that it uses too.
    pub neighbours: BTreeMap<usize, Vec<u32>>,
}
