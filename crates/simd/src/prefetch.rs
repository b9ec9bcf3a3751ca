//! Fetches the next batch's data a little at a time from inside the arithmetic, so that the two overlap.
//!
//! Contract: a [`Prefetch`] reads only a live table whose length is its mask, plus 1, plus [`MAX_TURNS`].

/// The most turns that are taken at once.
const MAX_TURNS: usize = 16;
/// The bytes in a unit of a table's offsets.
const UNIT: usize = 8;
/// The bytes in a cache line.
pub(crate) const LINE: usize = 64;

/// Where to prefetch at each turn, relative to a batch's data.
pub struct Route(Vec<u32>);

impl Route {
    /// Spreads `turns` over `streams` stretches of `bytes`, which lie `gap` bytes apart. The stretches advance
    /// together, because one core draws more from memory through several streams than through one.
    pub fn new(turns: usize, streams: usize, [bytes, gap]: [usize; 2]) -> Self {
        let lines = bytes.div_ceil(LINE) * streams;
        let offset = |turn: usize| {
            let line = (turn * lines / turns.max(lines).max(1)).min(lines.saturating_sub(1));
            ((line % streams.max(1) * gap + line / streams.max(1) * LINE) / UNIT) as u32
        };
        Self((0..turns.next_power_of_two() + MAX_TURNS).map(offset).collect())
    }
}

/// A position on a [`Route`].
#[derive(Clone, Copy)]
pub(crate) struct Prefetch {
    base: *const u8,
    table: *const u32,
    mask: usize,
    turn: usize,
}

impl Prefetch {
    /// Stays at one address.
    pub fn idle(base: *const u8) -> Self {
        static NOWHERE: [u32; 1 + MAX_TURNS] = [0; 1 + MAX_TURNS];
        Self { base, table: NOWHERE.as_ptr(), mask: 0, turn: 0 }
    }

    /// Starts on a route, which must outlive the result.
    #[inline]
    pub fn along(route: &Route, base: *const u8) -> Self {
        Self { base, table: route.0.as_ptr(), mask: route.0.len() - MAX_TURNS - 1, turn: 0 }
    }

    /// Takes `count` turns.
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
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and SSE is part of x86-64.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults, and changes no register or memory.
    unsafe {
        std::arch::asm!("prfm pldl2keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    let _ = address;
}
