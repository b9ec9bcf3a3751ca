//! Sets of numbers: as sorted lists, and as disjoint sets that can be joined (union-find).

/// Returns the members in ascending order, each once.
pub(crate) fn ascending<M: Ord>(members: impl IntoIterator<Item = M>) -> Vec<M> {
    let mut members = Vec::from_iter(members);
    members.sort_unstable();
    members.dedup();
    members
}

/// Each number links to a lower one of its set, or to itself.
pub struct DisjointSets(Vec<u32>);

impl DisjointSets {
    /// Puts each number below `count` in a set of its own.
    pub fn new(count: usize) -> Self {
        Self((0..count as u32).collect())
    }

    /// Returns the least number in the set of `member`, and halves the path to it.
    fn least(&mut self, mut member: u32) -> u32 {
        while self.0[member as usize] != member {
            self.0[member as usize] = self.0[self.0[member as usize] as usize];
            member = self.0[member as usize];
        }
        member
    }

    /// Makes one set of those of `a` and `b`.
    pub fn join(&mut self, a: u32, b: u32) {
        let [a, b] = [a, b].map(|member| self.least(member));
        self.0[a.max(b) as usize] = a.min(b);
    }

    /// Returns for each number the least in its set.
    pub fn into_least(mut self) -> Vec<u32> {
        (0..self.0.len()).for_each(|member| self.0[member] = self.0[self.0[member] as usize]);
        self.0
    }
}
