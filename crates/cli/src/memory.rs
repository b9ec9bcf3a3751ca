//! Ends the command with an error, and not with an abort, when an allocation that no estimate covered fails.
//!
//! Contract: every request goes to the system's allocator unchanged, and nothing here allocates or unwinds.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::{self, Write};
use std::time::Duration;

/// How long a rank leaves a lower one to speak first.
const PATIENCE: Duration = Duration::from_secs(3);

/// The system's allocator, except that a failure prints an error and exits.
struct ReportingAllocator;

#[global_allocator]
static ALLOCATOR: ReportingAllocator = ReportingAllocator;

fn granted(block: *mut u8, bytes: usize) -> *mut u8 {
    if block.is_null() {
        // The other ranks may run out too. The launcher ends those that wait, so that only one speaks.
        std::thread::sleep(PATIENCE * crate::ranks::rank().min(3) as u32);
        // The lock is held to the end, so that only one thread speaks.
        let mut out = io::stderr().lock();
        let _ = writeln!(
            out,
            "error: the memory ran out at a request for {bytes} more bytes; allow more, or use a coarser mesh or a \
             lower order"
        );
        signal_hook::low_level::exit(1);
    }
    block
}

// SAFETY: each method has the contract of `System`'s, which it calls with the same arguments.
unsafe impl GlobalAlloc for ReportingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        granted(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        granted(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        granted(unsafe { System.realloc(block, layout, size) }, size)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(block, layout) }
    }
}
