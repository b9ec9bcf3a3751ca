//! Keeps the memory of dropped buffers for later ones of the same size.
//!
//! Allocating is slow on a GPU, and freeing waits for all queued work. A queue runs in order, so its next buffer can
//! take over memory that its earlier kernels still use. Kernels on other streams are outside that order, so the pool
//! tracks which buffers were alive when another stream was let in.

use crate::DeviceMemory;
use std::collections::VecDeque;

/// The most buffers that are kept, and the part of the device's memory that they may hold.
const BUFFERS: usize = 64;
const SHARE: u64 = 16;

/// The allocation of a dropped buffer, which a later buffer of the same size can take.
pub(crate) struct SpareMemory {
    pub memory: Box<DeviceMemory>,
    bytes: usize,
    /// Whether work on the default stream may still use it.
    pub is_on_default_stream: bool,
}

/// The spare allocations of one queue, up to a limit on their number and size.
#[derive(Default)]
pub(crate) struct MemoryPool {
    /// The oldest comes first.
    spares: VecDeque<SpareMemory>,
    capacity: u64,
    /// The number of buffers so far, which is the serial number of the next.
    serial: u64,
    /// The buffers below these serial numbers may be in use on the default stream, and on any other.
    on_default_stream: u64,
    on_other_stream: u64,
}

impl MemoryPool {
    /// Makes the pool of a device with this much memory.
    pub fn new(memory: u64) -> Self {
        Self { capacity: memory / SHARE, ..Self::default() }
    }

    /// Returns the serial number of a new buffer, and memory for it if there is some.
    pub fn take(&mut self, bytes: usize) -> (u64, Option<SpareMemory>) {
        self.serial += 1;
        let found = self.spares.iter().rposition(|spare| spare.bytes == bytes);
        (self.serial - 1, found.and_then(|index| self.spares.remove(index)))
    }

    /// Takes a buffer's memory, and returns what must be freed. That waits, so do it after unlocking the pool.
    #[must_use]
    pub fn give(&mut self, serial: u64, memory: Box<DeviceMemory>, bytes: usize) -> Vec<SpareMemory> {
        let spare = SpareMemory { memory, bytes, is_on_default_stream: serial < self.on_default_stream };
        // A stream of the caller's may be gone by now, so nothing can be ordered after it.
        if serial < self.on_other_stream || bytes as u64 >= self.capacity {
            return vec![spare];
        }
        self.spares.push_back(spare);
        let mut freed = Vec::new();
        while self.spares.len() > BUFFERS || self.bytes() > self.capacity {
            freed.extend(self.spares.pop_front());
        }
        freed
    }

    /// Returns all that is kept, to be freed as for [`give`](Self::give).
    #[must_use]
    pub fn clear(&mut self) -> VecDeque<SpareMemory> {
        std::mem::take(&mut self.spares)
    }

    /// Returns the bytes that are kept.
    pub fn bytes(&self) -> u64 {
        self.spares.iter().map(|spare| spare.bytes as u64).sum()
    }

    /// Notes that another stream may now use any buffer that is alive.
    pub fn share(&mut self, is_default_stream: bool) {
        *(if is_default_stream { &mut self.on_default_stream } else { &mut self.on_other_stream }) = self.serial;
    }
}
