//! The exchange of the unknowns that ranks share.
//!
//! Every rank holds all unknowns of its cells, and the copies of a shared one have the same bits. So reading needs no
//! communication, and summing into unknowns needs one exchange.

use super::{Ranks, idle};
use bytemuck::Pod;
use sumfact_core::{Result, Sharing};

/// The entries of a space's vectors that several ranks hold, with the means to exchange them.
pub struct Halo {
    /// The ranks that hold parts of the vector.
    pub ranks: Ranks,
    /// Which of this rank's entries other ranks hold too.
    pub sharing: Sharing,
}

impl Halo {
    /// Combines all ranks' copies of each `shared` entry, by folding `join` from `start` in the order of the ranks. So
    /// every copy gets the same bits. `meanwhile` runs while the messages are on their way.
    pub fn join<V: Pod>(
        &self,
        shared: &mut [V],
        (start, join): (V, impl Fn(V, V) -> V),
        meanwhile: impl FnMut() -> Result<()>,
    ) -> Result<()> {
        let (neighbours, own) = (&self.sharing.neighbours, shared.to_vec());
        let pick = |places: &[u32]| places.iter().map(|&place| own[place as usize]).collect::<Vec<_>>();
        let sends = neighbours.iter().map(|(&rank, places)| (rank, pick(places)));
        let received =
            self.ranks.exchange(sends, neighbours.iter().map(|(&rank, places)| (rank, places.len())), meanwhile)?;
        let add = |shared: &mut [V], lower: bool| {
            let side = neighbours.iter().zip(&received).filter(|pair| (*pair.0.0 < self.ranks.rank) == lower);
            for ((_, places), values) in side {
                places.iter().zip(values).for_each(|(&k, &value)| shared[k as usize] = join(shared[k as usize], value));
            }
        };
        shared.fill(start);
        add(shared, true);
        shared.iter_mut().zip(&own).for_each(|(all, &value)| *all = join(*all, value));
        add(shared, false);
        Ok(())
    }

    /// Adds up the copies of each shared entry among all of a rank's `values`.
    pub fn sum<V: Pod + std::ops::Add<Output = V>>(&self, values: &mut [V]) -> Result<()> {
        self.join(&mut values[self.sharing.private..], (V::zeroed(), |a, b| a + b), idle)
    }

    /// Gives each of the `shared` entries the least value among its copies.
    pub fn least(&self, shared: &mut [u32]) -> Result<()> {
        self.join(shared, (u32::MAX, u32::min), idle)
    }

    /// Gives each shared unknown to the lowest rank that has it in `found`, and sets `marks` for those that go to other
    /// ranks.
    pub fn mark_elsewhere(&self, found: impl Iterator<Item = usize>, marks: &mut [bool]) -> Result<()> {
        let (Sharing { private, len, .. }, rank) = (&self.sharing, self.ranks.rank as u32);
        let mut finders = vec![u32::MAX; len - private];
        found.filter_map(|dof| dof.checked_sub(*private)).for_each(|place| finders[place] = rank);
        self.least(&mut finders)?;
        let is_elsewhere = |finder| ![rank, u32::MAX].contains(&finder);
        marks[*private..].iter_mut().zip(finders).for_each(|(mark, finder)| *mark |= is_elsewhere(finder));
        Ok(())
    }
}
