//! The processes among which a mesh is divided. A process that is alone communicates nothing, so all code but the
//! [`Transport`] is the same with MPI and without.
//!
//! Every call here is collective: all ranks make the same calls in the same order, whether or not they have anything
//! to send. A call fails, rather than waits, if a rank has ended before making it.

mod algebraic;
mod halo;
#[cfg(feature = "mpi")]
mod mpi;

pub use algebraic::{AlgebraicSolver, NodalMatrix};
pub use halo::Halo;

use bytemuck::Pod;
use std::sync::Arc;
use sumfact_core::{Result, error};

/// How a reduction combines the ranks' numbers.
#[derive(Clone, Copy)]
pub enum Reduce {
    /// Their sum.
    Sum,
    /// The least of them.
    Min,
}

/// Another rank's number, with the bytes to send to it or the room for those from it.
type Message = (usize, Vec<u8>);

/// The collective operations that other libraries provide.
trait Transport: Send + Sync {
    /// Combines the `values` of all ranks, entry by entry.
    fn reduce(&self, values: &mut [f64], how: Reduce) -> Result<()>;

    /// Sends messages and fills others, while `meanwhile` runs.
    fn exchange(
        &self,
        sends: Vec<Message>,
        receives: Vec<Message>,
        meanwhile: &mut dyn FnMut() -> Result<()>,
    ) -> Result<Vec<Message>>;

    /// Does the work of [`Ranks::algebraic_solver`].
    fn algebraic_solver(
        self: Arc<Self>,
        matrix: NodalMatrix,
        points: Option<&[f64]>,
        options: &str,
    ) -> Result<Box<dyn AlgebraicSolver>>;
}

/// This process's place among the MPI processes that share a mesh, and the collective operations between them. The
/// default is a single process.
#[derive(Clone)]
pub struct Ranks {
    /// This process's number, from 0.
    pub rank: usize,
    /// The number of ranks.
    pub count: usize,
    /// The rank among those on the same node.
    pub on_node: usize,
    /// The number of ranks on the same node.
    pub node_count: usize,
    /// The number of ranks that run on the same cores.
    pub sharing_cores: usize,
    transport: Option<Arc<dyn Transport>>,
}

impl Default for Ranks {
    fn default() -> Self {
        Self { rank: 0, count: 1, on_node: 0, node_count: 1, sharing_cores: 1, transport: None }
    }
}

impl std::fmt::Debug for Ranks {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "rank {} of {}", self.rank, self.count)
    }
}

impl Ranks {
    /// Says whether this is the only rank.
    pub fn is_alone(&self) -> bool {
        self.transport.is_none()
    }

    /// Combines the `values` of all ranks, entry by entry, and gives each rank the result.
    pub fn reduce<V: AsMut<[f64]>>(&self, mut values: V, how: Reduce) -> Result<V> {
        self.transport.as_ref().map_or(Ok(()), |transport| transport.reduce(values.as_mut(), how)).map(|()| values)
    }

    /// Returns the sum of `value` over all ranks.
    pub fn sum(&self, value: f64) -> Result<f64> {
        Ok(self.reduce([value], Reduce::Sum)?[0])
    }

    /// Says whether a condition holds on any rank.
    pub fn any(&self, holds: bool) -> Result<bool> {
        Ok(self.sum(holds.into())? > 0.0)
    }

    /// Says whether a condition holds on any rank, and returns the `values` of the first on which it does.
    pub fn first<const N: usize>(&self, holds: bool, values: [f64; N]) -> Result<(bool, [f64; N])> {
        let [first] = self.reduce([if holds { self.rank } else { self.count } as f64], Reduce::Min)?;
        let own = if first as usize == self.rank { values } else { [0.0; N] };
        Ok(((first as usize) < self.count, self.reduce(own, Reduce::Sum)?))
    }

    /// Returns the sum of `count` over the ranks below this one, and its sum over all ranks.
    pub fn scan(&self, count: usize) -> Result<(usize, usize)> {
        let own: Vec<_> = (0..self.count).map(|rank| if rank == self.rank { count as f64 } else { 0.0 }).collect();
        let all = self.reduce(own, Reduce::Sum)?;
        Ok((all[..self.rank].iter().sum::<f64>() as usize, all.iter().sum::<f64>() as usize))
    }

    /// Sends each (rank, numbers) of `sends`, and returns the numbers for each (rank, count) of `receives`.
    /// `meanwhile` runs while the messages are on their way.
    fn exchange<V: Pod, S: AsRef<[V]>>(
        &self,
        sends: impl IntoIterator<Item = (usize, S)>,
        receives: impl IntoIterator<Item = (usize, usize)>,
        mut meanwhile: impl FnMut() -> Result<()>,
    ) -> Result<Vec<Vec<V>>> {
        let Some(transport) = &self.transport else { return meanwhile().map(|()| Vec::new()) };
        let sends = sends.into_iter().map(|(rank, values)| (rank, bytemuck::cast_slice(values.as_ref()).to_vec()));
        let receives = receives.into_iter().map(|(rank, len)| (rank, vec![0; len * size_of::<V>()]));
        let numbers =
            |(_, bytes): Message| bytes.chunks_exact(size_of::<V>()).map(bytemuck::pod_read_unaligned).collect();
        Ok(transport.exchange(sends.collect(), receives.collect(), &mut meanwhile)?.into_iter().map(numbers).collect())
    }

    /// Returns every rank's `values` on the first rank, and nothing on the others.
    pub fn gather<V: Pod>(&self, values: Vec<V>) -> Result<Vec<Vec<V>>> {
        let (first, others) = if self.rank == 0 { (None, 1..self.count) } else { (Some(0), 0..0) };
        let lens =
            self.exchange(first.map(|rank| (rank, [values.len()])), others.clone().map(|rank| (rank, 1)), idle)?;
        let all = self.exchange(first.map(|rank| (rank, &values)), others.zip(lens.concat()), idle)?;
        Ok(first.is_none().then_some(values).into_iter().chain(all).collect())
    }

    /// Returns this rank's `len` numbers among the `shares` that the first rank has.
    pub fn scatter<V: Pod>(&self, mut shares: Vec<Vec<V>>, len: usize) -> Result<Vec<V>> {
        let received = self.exchange(shares.iter().enumerate().skip(1), (self.rank > 0).then_some((0, len)), idle)?;
        Ok(received.into_iter().next().unwrap_or_else(|| shares.swap_remove(0)))
    }

    /// Fails on every rank if `result` is an error on any. The ranks that had none get the first one's message.
    pub fn agree<R>(&self, result: Result<R>) -> Result<R> {
        self.verdict(result)?
    }

    /// Like [`agree`](Self::agree), but the inner result is the one agreed on, and the outer one fails only if the
    /// ranks could not communicate.
    pub fn verdict<R>(&self, result: Result<R>) -> Result<Result<R>> {
        let [first] = self.reduce([if result.is_ok() { self.count } else { self.rank } as f64], Reduce::Min)?;
        if self.is_alone() || first as usize == self.count {
            return Ok(result);
        }
        let own = result.as_ref().err().filter(|_| first as usize == self.rank).map(ToString::to_string);
        let mut text: Vec<_> = own.unwrap_or_default().bytes().map(f64::from).collect();
        text.resize(self.sum(text.len() as f64)? as usize, 0.0);
        let text: Vec<_> = self.reduce(text, Reduce::Sum)?.into_iter().map(|byte| byte as u8).collect();
        Ok(result.and(Err(error!(Peer, "on rank {first}, {}", String::from_utf8_lossy(&text)))))
    }
}

/// The work to do during an exchange that overlaps none.
fn idle() -> Result<()> {
    Ok(())
}
