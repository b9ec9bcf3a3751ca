//! Numbers with a copy on the host and a copy on the device, each valid or not.
//!
//! `&self` can only fill a missing copy, and only `&mut self` invalidates one, so nothing stale can be borrowed.
//! While neither copy is valid the numbers are zero. On the CPU only the host's copy is ever used.

mod borrowed;
mod target;

pub(crate) use borrowed::BorrowedMemory;
pub use target::zero_from;
pub(crate) use target::{TargetMemory, memory};

use crate::Device;
use crate::backend::Backend;
use std::sync::{Mutex, OnceLock};
use sumfact_core::task::{Accum, Source, Target};
use sumfact_core::{Precision, Result, lock};
use sumfact_cpu::Pages;
use sumfact_driver::{Buffer, MemoryStart, Queue};

/// The host's or the device's copy of a [`Storage`]. Its allocation outlives its validity, so going back and forth
/// allocates nothing.
struct Replica<B> {
    valid: OnceLock<B>,
    stale: Mutex<Option<B>>,
}

impl<B> Replica<B> {
    fn new() -> Self {
        Self { valid: OnceLock::new(), stale: Mutex::new(None) }
    }

    /// Returns the valid copy, after `refresh` has made one from the stale allocation, if any.
    fn get(&self, refresh: impl FnOnce(Option<B>) -> Result<B>) -> Result<&B> {
        let mut stale = lock(&self.stale);
        match self.valid.get() {
            Some(valid) => Ok(valid),
            None => refresh(stale.take()).map(|fresh| self.valid.get_or_init(|| fresh)),
        }
    }

    /// Makes this the only valid copy.
    fn take_over<Other>(&mut self, other: &mut Replica<Other>) -> &mut B {
        if let Some(outdated) = other.valid.take() {
            other.stale = Mutex::new(Some(outdated));
        }
        self.valid.get_mut().expect("a copy is made valid before it takes over")
    }
}

/// Host memory: our own, or the caller's.
pub(crate) enum HostMemory {
    Own(Pages),
    Lent(BorrowedMemory),
}

impl HostMemory {
    fn bytes(&self) -> &[u8] {
        match self {
            Self::Own(pages) => pages,
            Self::Lent(lent) => lent.bytes(),
        }
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        match self {
            Self::Own(pages) => pages,
            Self::Lent(lent) => lent.bytes_mut(),
        }
    }
}

/// An array of `f32` or `f64` that is copied between the host and its device as accesses need it.
pub struct Storage {
    /// The device whose kernels use it.
    pub device: Device,
    /// The type of its numbers.
    pub precision: Precision,
    /// The count of its numbers.
    pub len: usize,
    host: Replica<HostMemory>,
    remote: Replica<Buffer>,
}

impl Storage {
    /// Makes `len` zeros. Memory is allocated, or refused, on first use.
    pub fn new(device: &Device, precision: Precision, len: usize) -> Self {
        Self { device: device.clone(), precision, len, host: Replica::new(), remote: Replica::new() }
    }

    /// Makes this the host's copy of new storage.
    pub(crate) fn with_host(mut self, host: HostMemory) -> Self {
        self.host.valid = host.into();
        self
    }

    /// Makes this the device's copy of new storage.
    pub(crate) fn with_remote(mut self, buffer: Buffer) -> Self {
        self.remote.valid = buffer.into();
        self
    }

    /// Returns where kernels find the numbers, if they are there now.
    pub fn place(&self) -> Option<MemoryStart> {
        match self.device.engine().queue() {
            Some(queue) => queue.place(self.remote.valid.get()?),
            None => self.host.valid.get().map(|host| match host {
                HostMemory::Own(pages) => MemoryStart::of(pages.as_ptr()),
                HostMemory::Lent(lent) => lent.place(),
            }),
        }
    }

    /// Says whether the two share a byte, as only the caller's memory can.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.place().zip(other.place()).is_some_and(|(a, b)| {
            a.object == b.object && a.offset.max(b.offset) < (a.offset + self.bytes()).min(b.offset + other.bytes())
        })
    }

    /// Makes `per_cell` zeros for each cell, in the device's interleaved layout.
    pub fn interleaved(device: &Device, precision: Precision, cells: usize, per_cell: usize) -> Self {
        let padded = cells.next_multiple_of(device.engine().lanes(precision));
        Self::new(device, precision, padded.saturating_mul(per_cell))
    }

    /// Makes interleaved numbers from a function that fills in one cell's. The padding repeats the last cell.
    pub fn from_cells(
        device: &Device,
        precision: Precision,
        cells: usize,
        per_cell: usize,
        mut fill: impl FnMut(usize, &mut [f64]),
    ) -> Result<Self> {
        let mut storage = Self::interleaved(device, precision, cells, per_cell);
        let (lanes, mut numbers) = (device.engine().lanes(precision), vec![0.0; per_cell]);
        let bytes = storage.host_mut(Accum::Replace)?;
        for cell in 0..cells.next_multiple_of(lanes) {
            fill(cell.min(cells - 1), &mut numbers);
            let places = (cell / lanes * per_cell * lanes + cell % lanes..).step_by(lanes).zip(&numbers);
            match precision {
                Precision::Single => places.for_each(|(i, &x)| bytemuck::cast_slice_mut(bytes)[i] = x as f32),
                Precision::Double => places.for_each(|(i, &x)| bytemuck::cast_slice_mut(bytes)[i] = x),
            }
        }
        // These are read by kernels alone, so a GPU's host copy is not worth keeping.
        if device.engine().queue().is_some() {
            storage.target(Accum::Add)?;
            storage.host = Replica::new();
        }
        Ok(storage)
    }

    fn bytes(&self) -> usize {
        self.len.saturating_mul(self.precision.bytes())
    }

    fn on_host(&self, keep: bool) -> Result<&HostMemory> {
        self.host.get(|stale| {
            let mut host = stale.map_or_else(|| Pages::zeroed(self.bytes()).map(HostMemory::Own), Ok)?;
            if let (true, Some(queue), Some(buffer)) = (keep, self.device.engine().queue(), self.remote.valid.get()) {
                queue.download(buffer, 0, host.bytes_mut())?;
            }
            Ok(host)
        })
    }

    fn on_device(&self, queue: &Queue, keep: bool) -> Result<&Buffer> {
        self.remote.get(|stale| {
            let is_new = stale.is_none();
            let buffer = stale.map_or_else(|| queue.allocate(self.bytes()), Ok)?;
            match self.host.valid.get() {
                Some(host) if keep => queue.upload(&buffer, 0, host.bytes())?,
                _ if is_new => queue.zero(&buffer, 0..self.bytes())?,
                _ => {}
            }
            Ok(buffer)
        })
    }

    /// Reads on the host.
    pub fn host(&self) -> Result<&[u8]> {
        self.on_host(true).map(HostMemory::bytes)
    }

    /// Copies the numbers to the host as `f64`, which the device need not have.
    pub fn doubles(&self) -> Result<Vec<f64>> {
        Ok(match self.precision {
            Precision::Single => bytemuck::cast_slice(self.host()?).iter().map(|&x: &f32| x.into()).collect(),
            Precision::Double => bytemuck::cast_slice(self.host()?).to_vec(),
        })
    }

    /// Writes on the host; only `Accum::Add` keeps the values.
    pub fn host_mut(&mut self, accum: Accum) -> Result<&mut [u8]> {
        self.on_host(accum == Accum::Add)?;
        Ok(self.host.take_over(&mut self.remote).bytes_mut())
    }

    /// Reads on the device.
    pub fn source(&self) -> Result<Source<'_>> {
        match self.device.engine().queue() {
            Some(queue) => Ok(Source::Device(self.on_device(queue, true)?)),
            None => self.host().map(Source::Host),
        }
    }

    /// Writes on the device; only `Accum::Add` keeps the values.
    pub fn target(&mut self, accum: Accum) -> Result<Target<'_>> {
        let Some(queue) = self.device.engine().queue() else { return self.host_mut(accum).map(Target::Host) };
        self.on_device(queue, accum == Accum::Add)?;
        Ok(Target::Device(self.remote.take_over(&mut self.host)))
    }
}
