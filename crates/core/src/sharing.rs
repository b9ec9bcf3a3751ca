//! The entries of a vector that several ranks hold.

use std::collections::BTreeMap;

/// Which entries of a rank's vector other ranks hold too.
///
/// The private entries come first, then the shared ones that this rank owns, then the ghosts, which a lower rank owns.
/// All ranks see a shared unknown with the same sign.
#[derive(Clone, Debug, Default)]
pub struct Sharing {
    /// The number of unknowns that no other rank has.
    pub private: usize,
    /// The number of unknowns before the ghosts.
    pub owned: usize,
    /// The number of all unknowns.
    pub len: usize,
    /// For each rank with entries in common, their indices counted from `private`, in an order that both ranks use.
    pub neighbours: BTreeMap<usize, Vec<u32>>,
}
