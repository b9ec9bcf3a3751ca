//! Host memory that belongs to the caller.
//!
//! Contract: that of [`BorrowedMemory::new`].
#![allow(unsafe_code)]

use sumfact_driver::MemoryStart;

/// Host memory that its owner leaves to us for as long as this lives. It is written only if it was lent for that.
pub(crate) struct BorrowedMemory(*mut [u8]);

// SAFETY: it stands for a borrowed slice.
unsafe impl Send for BorrowedMemory {}
// SAFETY: as above.
unsafe impl Sync for BorrowedMemory {}

impl BorrowedMemory {
    /// # Safety
    /// The bytes stay valid while the result lives, nothing else writes them while they are read, and they are
    /// borrowed mutably only if they may be written.
    pub unsafe fn new(bytes: *mut [u8]) -> Self {
        Self(bytes)
    }

    pub fn place(&self) -> MemoryStart {
        MemoryStart::of(self.0.cast::<u8>())
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the memory is lent, and was checked not to overlap an output.
        unsafe { &*self.0 }
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: storage is borrowed mutably only if it was lent for writing.
        unsafe { &mut *self.0 }
    }
}
