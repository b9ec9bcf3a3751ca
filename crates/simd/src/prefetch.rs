//! Fetches the next batch's data a little at a time from inside the arithmetic, so that the two overlap.
//!
//! Contract: a [`Prefetch`] reads only a live table whose length is its mask, plus 1, plus [`MAX_TURNS`].

/// The most turns that are taken at once.
const MAX_TURNS: usize = 16;
/// The bytes in a unit of a table's offsets.
const UNIT: usize = 8;
/// A single stream is cut into this many, if each keeps this many bytes.
const ENOUGH_STREAMS: usize = 4;
const MIN_STREAM: usize = 8192;
/// The bytes in a cache line.
pub(crate) const LINE: usize = 64;

/// The order in which a batch's stored data is prefetched: an offset for each prefetch that routines will issue.
pub struct PrefetchRoute {
    offsets: Vec<u32>,
    urgent: bool,
}

impl PrefetchRoute {
    /// Spreads `turns` over `streams` stretches of `bytes`, which lie `gap` bytes apart. The stretches advance
    /// together, because one core draws more from memory through several streams than through one. Where memory is
    /// the limit, gathering and scattering take their turns too, of which they have `moves`.
    pub fn new([turns, moves]: [usize; 2], streams: usize, [bytes, gap]: [usize; 2]) -> Self {
        let (streams, [bytes, gap]) = match (bytes / MIN_STREAM).min(ENOUGH_STREAMS) {
            pieces @ 2.. if streams == 1 => (pieces, [bytes.div_ceil(pieces).next_multiple_of(LINE); 2]),
            _ => (streams, [bytes, gap]),
        };
        let lines = bytes.div_ceil(LINE) * streams;
        let urgent = 4 * lines > 3 * turns;
        let turns = if urgent { turns + moves } else { turns };
        let offset = |turn: usize| {
            let line = (turn * lines / turns.max(lines).max(1)).min(lines.saturating_sub(1));
            ((line % streams.max(1) * gap + line / streams.max(1) * LINE) / UNIT) as u32
        };
        Self { offsets: (0..turns.next_power_of_two() + MAX_TURNS).map(offset).collect(), urgent }
    }
}

/// How far the routines have got along a [`PrefetchRoute`].
#[derive(Clone, Copy)]
pub(crate) struct Prefetch {
    base: *const u8,
    table: *const u32,
    mask: usize,
    turn: usize,
    urgent: bool,
}

impl Prefetch {
    /// Stays at one address.
    pub fn idle(base: *const u8) -> Self {
        static NOWHERE: [u32; 1 + MAX_TURNS] = [0; 1 + MAX_TURNS];
        Self { base, table: NOWHERE.as_ptr(), mask: 0, turn: 0, urgent: false }
    }

    /// Starts on a route, which must outlive the result.
    #[inline]
    pub fn along(route: &PrefetchRoute, base: *const u8) -> Self {
        let PrefetchRoute { offsets, urgent } = route;
        Self { base, table: offsets.as_ptr(), mask: offsets.len() - MAX_TURNS - 1, turn: 0, urgent: *urgent }
    }

    /// Says whether memory is the limit, so that gathers and scatters should prefetch too.
    #[inline(always)]
    pub fn is_urgent(&self) -> bool {
        self.urgent
    }

    /// Issues the next `count` prefetches.
    #[inline(always)]
    pub fn advance(&mut self, count: usize) {
        for k in 0..count.min(MAX_TURNS) {
            // SAFETY: the module's contract.
            let offset = unsafe { *self.table.add((self.turn & self.mask) + k) };
            prefetch(self.base.wrapping_add(UNIT * offset as usize));
        }
        self.turn += count;
    }
}

/// Asks for the cache line of any address, valid or not.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and SSE is part of x86-64.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults, and changes no register or memory.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    let _ = address;
}
