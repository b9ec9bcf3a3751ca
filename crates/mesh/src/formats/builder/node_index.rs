//! Finds nodes by their tags.

use crate::formats::parsed::NONE;
use std::collections::HashMap;
use sumfact_core::{Result, ensure};

/// The index of each node by its tag: in an array for tags below a limit or not far above their number, and in a hash table for the others.
#[derive(Clone, Default)]
pub struct NodeIndex {
    limit: u64,
    dense: Vec<u32>,
    sparse: HashMap<u64, u32>,
    count: u32,
}

impl NodeIndex {
    pub fn new(limit: usize) -> Self {
        Self { limit: limit as u64, ..Self::default() }
    }

    /// Gives a tag the next index, and returns that.
    pub fn add(&mut self, tag: u64) -> Result<u32> {
        ensure!(self.get(tag).is_none(), Mesh, "node {tag} is defined twice; give each node its own tag");
        ensure!(self.count < NONE - 1, Limit, "the nodes are too many to number in 32 bits; use a coarser mesh");
        if tag < self.limit.max(8 * u64::from(self.count) + 1024) {
            self.dense.resize(self.dense.len().max(tag as usize + 1), NONE);
            self.dense[tag as usize] = self.count;
        } else {
            self.sparse.insert(tag, self.count);
        }
        self.count += 1;
        Ok(self.count - 1)
    }

    pub fn get(&self, tag: u64) -> Option<u32> {
        let dense = usize::try_from(tag).ok().and_then(|tag| self.dense.get(tag));
        dense.filter(|&&index| index != NONE).or_else(|| self.sparse.get(&tag)).copied()
    }
}
