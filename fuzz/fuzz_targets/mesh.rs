//! Any bytes give an error or a sound mesh, in memory that their number justifies.

#![no_main]

use libfuzzer_sys::{Corpus, fuzz_target};
use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use sumfact_mesh::Mesh;

static IN_USE: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

/// The system's allocator, with a count of the bytes.
struct Counting;

// SAFETY: every call is passed on to the system's allocator as it is.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        PEAK.fetch_max(IN_USE.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        // SAFETY: the contract is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        IN_USE.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the contract is the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Says whether the text may be an inline mesh that rightly takes seconds and gigabytes, short as it is.
fn is_large_box(bytes: &[u8]) -> bool {
    let numbers = bytes.split(|byte| !byte.is_ascii_digit()).filter_map(|run| str::from_utf8(run).ok()?.parse().ok());
    bytes.windows(6).any(|word| word.eq_ignore_ascii_case(b"INLINE"))
        && numbers.map(|n: f64| n.max(1.0)).product::<f64>() > 1e3
}

fuzz_target!(|bytes: &[u8]| -> Corpus {
    if is_large_box(bytes) {
        return Corpus::Reject;
    }
    let before = IN_USE.load(Relaxed);
    PEAK.store(before, Relaxed);
    if let Ok(mesh) = Mesh::parse(bytes, Default::default()) {
        assert!(mesh.cells() > 0 && mesh.measure().is_finite());
    }
    // The tables of a cell of the highest order take the first part, and compressed numbers the second.
    assert!(PEAK.load(Relaxed) - before <= (64 << 20) + 8192 * bytes.len());
    Corpus::Keep
});
