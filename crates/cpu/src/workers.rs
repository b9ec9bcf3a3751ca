//! The threads, and the scratch memory that they borrow.

use rayon::{ThreadPool, ThreadPoolBuilder};
use std::ops::Range;
use std::sync::{Arc, Mutex};
use sumfact_core::{Result, ensure, error, lock};

const MAX_THREADS: usize = 4096;
/// Below about this many operations, waking other threads costs more than it saves.
const WORTH_SHARING: usize = 50_000;

/// The threads that kernels run on: a rayon pool of the device's own, or the current one.
#[derive(Clone)]
pub(crate) struct Workers {
    pool: Option<Arc<ThreadPool>>,
    pub threads: usize,
}

impl Default for Workers {
    fn default() -> Self {
        Self { pool: None, threads: rayon::current_num_threads() }
    }
}

impl Workers {
    pub fn new(threads: usize) -> Result<Self> {
        let is_in_range = (1..=MAX_THREADS).contains(&threads);
        ensure!(is_in_range, Argument, "{threads} threads are out of range; use 1 to {MAX_THREADS}");
        let pool = (threads > 1).then(|| ThreadPoolBuilder::new().num_threads(threads).build()).transpose();
        let pool =
            pool.map_err(|cause| error!(Unavailable, "cannot start {threads} threads: {cause}; ask for fewer"))?;
        Ok(Self { pool: pool.map(Arc::new), threads })
    }

    /// Runs `work` on each of `count` items, which cost about `operations` in all, and sums what it returns in a
    /// tree that depends on `count` alone. `split` divides the state of a range of items before a given one.
    pub fn each<S: Send, R: Send>(
        &self,
        (count, operations): (usize, usize),
        state: S,
        split: impl Fn(S, usize, usize) -> (S, S) + Sync,
        work: impl Fn(usize, S) -> R + Sync,
        sum: impl Fn(R, R) -> R + Sync,
    ) -> R {
        let shared = self.threads > 1 && count > 1 && operations >= WORTH_SHARING;
        let run = || halve(0..count, state, shared, &split, &work, &sum);
        if let Some(pool) = self.pool.as_ref().filter(|_| shared) { pool.install(run) } else { run() }
    }

    /// Does what [`each`](Self::each) does, for items that have no state.
    pub fn sum<R: Send>(&self, size: (usize, usize), work: impl Fn(usize) -> R + Sync, sum: fn(R, R) -> R) -> R {
        self.each(size, (), |(), _, _| ((), ()), |item, ()| work(item), sum)
    }

    /// Runs `work` on each of `count` items of falling cost: a thread that is free starts the next one. The arguments
    /// are those of [`each`](Self::each).
    pub fn in_order<S: Send>(
        &self,
        (count, operations): (usize, usize),
        state: S,
        split: impl Fn(S, usize, usize) -> (S, S) + Sync,
        work: impl Fn(usize, S) -> Result<()> + Sync,
    ) -> Result<()> {
        let mut rest = Some(state);
        let items = Mutex::new((0..count).filter_map(|item| {
            let (own, later) = split(rest.take()?, item, item + 1);
            rest = Some(later);
            Some((item, own))
        }));
        let next = || lock(&items).next();
        let lane = |_| std::iter::from_fn(next).try_for_each(|(item, own)| work(item, own));
        self.sum((self.threads.min(count), operations), lane, Result::and)
    }
}

/// The recursion of [`Workers::each`]: it halves the items, in parallel if `shared`, and sums the halves' results.
fn halve<S: Send, R: Send>(
    items: Range<usize>,
    state: S,
    shared: bool,
    split: &(impl Fn(S, usize, usize) -> (S, S) + Sync),
    work: &(impl Fn(usize, S) -> R + Sync),
    sum: &(impl Fn(R, R) -> R + Sync),
) -> R {
    if items.len() <= 1 {
        return work(items.start, state);
    }
    let middle = items.start + items.len() / 2;
    let (low, high) = split(state, items.start, middle);
    let half = |items, state| halve(items, state, shared, split, work, sum);
    let (low, high) = (|| half(items.start..middle, low), || half(middle..items.end, high));
    let (low, high) = if shared { rayon::join(low, high) } else { (low(), high()) };
    sum(low, high)
}

/// Scratch memory that runs of a kernel borrow. No lock is held while a value is in use, since a rayon thread may enter
/// the same kernel meanwhile.
pub(crate) struct ScratchPool<V>(Mutex<Vec<V>>);

impl<V> ScratchPool<V> {
    pub fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    /// Lends a spare value to `work`, or a new one from `make`.
    pub fn with<R>(&self, make: impl FnOnce() -> Result<V>, work: impl FnOnce(&mut V) -> Result<R>) -> Result<R> {
        let spares = || lock(&self.0);
        let spare = spares().pop();
        let mut value = spare.map_or_else(make, Ok)?;
        let result = work(&mut value);
        spares().push(value);
        result
    }
}
