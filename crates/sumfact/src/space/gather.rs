//! Brings the vectors and matrices of a space together on the first rank, to export or factor them.

use super::Space;
use bytemuck::Pod;
use sumfact_algebra::Csr;
use sumfact_core::budget::ensure_memory;
use sumfact_core::task::Sparse;
use sumfact_core::{Entry, Result, Scalar, ensure};
use sumfact_runtime::Ranks;

const REMEDY: &str = "use a coarser mesh or a lower order";

impl<T: Scalar> Space<T> {
    /// Numbers all unknowns: those that the first rank owns, then the next one's, and so on. Returns the number of each
    /// unknown of this rank, unless it is alone, and how many there are in all.
    pub(crate) fn global_numbers(&self) -> Result<(Vec<u32>, usize)> {
        let (halo, limit) = (self.halo(), Entry::MAX_LEN);
        let (before, len) = halo.ranks.scan(self.owned_dofs())?;
        ensure!(len <= limit, Limit, "{len} unknowns are above the {limit} that a matrix can have; use a coarser mesh");
        let mut numbers = Vec::new();
        if !halo.ranks.is_alone() {
            numbers.extend((before as u32..).take(self.owned_dofs()));
            numbers.resize(self.dofs(), u32::MAX);
            halo.least(&mut numbers[halo.sharing.private..])?;
        }
        Ok((numbers, len))
    }
}

/// The [numbers](Space::global_numbers) of a space's unknowns, as the first rank needs them to take all.
pub(crate) struct Gather {
    pub ranks: Ranks,
    /// The number of each unknown of this rank, unless it is alone.
    numbers: Vec<u32>,
    /// The same for every rank, on the first.
    all: Vec<Vec<u32>>,
    /// The number of all unknowns on the first rank, and 0 on the others.
    pub len: usize,
}

impl Gather {
    pub fn new<T: Scalar>(space: &Space<T>) -> Result<Self> {
        let (ranks, (numbers, len)) = (space.halo().ranks.clone(), space.global_numbers()?);
        Ok(Self { all: ranks.gather(numbers.clone())?, numbers, len: if ranks.rank == 0 { len } else { 0 }, ranks })
    }

    /// Returns the number of an unknown of this rank.
    pub fn number(&self, dof: usize) -> u32 {
        self.numbers.get(dof).copied().unwrap_or(dof as u32)
    }

    /// Returns all `values` on the first rank, from one for each unknown of every rank.
    pub fn vector<V: Pod>(&self, values: Vec<V>) -> Result<Vec<V>> {
        if self.ranks.is_alone() {
            return Ok(values);
        }
        let mut whole = vec![V::zeroed(); self.len];
        for (numbers, values) in self.all.iter().zip(self.ranks.gather(values)?) {
            numbers.iter().zip(values).for_each(|(&k, value)| whole[k as usize] = value);
        }
        Ok(whole)
    }

    /// Returns this rank's entries of a vector that the first has `whole`.
    pub fn share<V: Pod>(&self, whole: &[V]) -> Result<Vec<V>> {
        if self.ranks.is_alone() {
            return Ok(whole.to_vec());
        }
        let shares = self.all.iter().map(|numbers| numbers.iter().map(|&k| whole[k as usize]).collect());
        self.ranks.scatter(shares.collect(), self.numbers.len())
    }

    /// Checks, on the first rank, that it has room for the sum of the ranks' matrices.
    pub fn ensure_room(&self, matrix: &Csr) -> Result<()> {
        let entries = self.ranks.sum(matrix.0.values.len() as f64)?;
        let is_root = self.ranks.rank == 0 && !self.ranks.is_alone();
        ensure_memory(if is_root { 48.0 * entries } else { 0.0 }, "gathering the matrix on the first rank", REMEDY)
    }

    /// Returns the sum of the ranks' matrices on the first rank, and one with no rows on the others.
    pub fn matrix(&self, columns: &Self, matrix: Csr) -> Result<Csr> {
        if self.ranks.is_alone() {
            return Ok(matrix);
        }
        let Sparse { starts, columns: mut places, values, .. } = matrix.0;
        places.iter_mut().for_each(|column| *column = columns.numbers[*column as usize]);
        let lens = self.ranks.gather(starts.windows(2).map(|row| row[1] - row[0]).collect())?.concat();
        let ends = lens.into_iter().scan(0, |end, len| Some(std::mem::replace(end, *end + len) + len));
        // The rows of all ranks, one after the other, and the row of the sum that each goes to.
        let stacked = Csr(Sparse {
            width: columns.len,
            starts: std::iter::once(0).chain(ends).collect(),
            columns: self.ranks.gather(places)?.concat(),
            values: self.ranks.gather(values)?.concat(),
        });
        let rows = self.all.concat();
        let to = Csr::from_rows(rows.len(), self.len, |i, row| row.add(rows[i] as usize, 1.0));
        Ok(to.transposed().times(&stacked))
    }
}
