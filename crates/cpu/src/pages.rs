//! Host memory for vectors and stored data.

use memmap2::MmapMut;
use std::ops::{Deref, DerefMut, Range};
use std::sync::atomic::{AtomicUsize, Ordering};
use sumfact_core::budget::{ensure_memory, human_bytes};
use sumfact_core::{Result, error};

const LINE: usize = 64;
const HUGE_PAGE: usize = 2 << 20;

/// Bytes that start on a cache line, in huge pages where they are many and the system has them.
pub struct Pages {
    /// From the allocator, or a mapping of its own.
    memory: Box<dyn DerefMut<Target = [u8]> + Send + Sync>,
    used: Range<usize>,
}

impl Pages {
    /// Allocates zeros.
    ///
    /// # Errors
    /// If the host lacks the memory.
    pub fn zeroed(bytes: usize) -> Result<Self> {
        const REMEDY: &str = "use a coarser mesh, a lower order or f32";
        ensure_memory(bytes as f64, "a vector", REMEDY)?;
        if bytes < 2 * HUGE_PAGE {
            let heap = vec![0; bytes + LINE];
            let start = heap.as_ptr().align_offset(LINE);
            return Ok(Self { memory: Box::new(heap), used: start..start + bytes });
        }
        // Vectors that are walked in step must not all start in the same cache set.
        static MADE: AtomicUsize = AtomicUsize::new(0);
        let stagger = MADE.fetch_add(1, Ordering::Relaxed) % 16 * 69 * LINE;
        let map = MmapMut::map_anon(bytes + stagger + HUGE_PAGE)
            .map_err(|cause| error!(Memory, "cannot allocate {}: {cause}; {REMEDY}", human_bytes(bytes as f64)))?;
        // Only a hint: without huge pages everything works, a little slower.
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        let start = map.as_ptr().align_offset(HUGE_PAGE) + stagger;
        Ok(Self { memory: Box::new(map), used: start..start + bytes })
    }

    /// Allocates a copy of some numbers.
    pub fn of<T: bytemuck::Pod>(numbers: &[T]) -> Result<Self> {
        let mut pages = Self::zeroed(size_of_val(numbers))?;
        pages.copy_from_slice(bytemuck::cast_slice(numbers));
        Ok(pages)
    }
}

impl Deref for Pages {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.memory[self.used.clone()]
    }
}

impl DerefMut for Pages {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.memory[self.used.clone()]
    }
}
