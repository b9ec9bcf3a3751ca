//! One suite for all three drivers. `.ci/toolchains` provides what the ignored tests need.
#![allow(unsafe_code)]

mod cache;
mod compilers;
mod device;
mod faults;
mod graphs;
mod memory;

use std::path::Path;
use sumfact_core::{ErrorKind, Result};
use sumfact_driver::{Arg, Buffer, DeviceKernel, Driver, LibrarySearch, Listing, Queue};

const KERNELS: &str = include_str!("kernels.c");

#[derive(Clone, Copy, PartialEq)]
enum Vendor {
    Cuda,
    Hip,
    OpenCl,
}

impl Vendor {
    fn devices(self) -> Result<Listing> {
        match self {
            Self::Cuda => sumfact_cuda::devices(&LibrarySearch::from_env()),
            Self::Hip => sumfact_hip::devices(&LibrarySearch::from_env()),
            Self::OpenCl => sumfact_opencl::devices(),
        }
    }

    fn driver(self, index: usize) -> Result<Box<dyn Driver>> {
        match self {
            Self::Cuda => sumfact_cuda::open(&LibrarySearch::from_env(), index),
            Self::Hip => sumfact_hip::open(&LibrarySearch::from_env(), index),
            Self::OpenCl => sumfact_opencl::open(index),
        }
    }

    /// Opens the last device, which a thread does not have current by default.
    fn queue(self, cache: Option<&Path>) -> Result<Queue> {
        Ok(Queue::new(self.driver(self.devices()?.len() - 1)?, cache.map(Into::into)))
    }
}

/// Makes a module for each vendor, with a test for each of the functions, which take the vendor.
macro_rules! for_vendors {
    ($($module:ident: $vendor:ident, $reason:literal;)* => $tests:tt) => {
        $(crate::for_vendors!(@module $module $vendor $reason $tests);)*
    };
    (@module $module:ident $vendor:ident $reason:literal [$($test:ident),* $(,)?]) => {
        mod $module {$(
            #[test]
            #[ignore = $reason]
            fn $test() -> sumfact_core::Result<()> {
                super::$test(crate::Vendor::$vendor)
            }
        )*}
    };
}
use for_vendors;

fn kernel(queue: &Queue, name: &str, f64: bool) -> Result<DeviceKernel> {
    queue.kernel(&queue.profile().source(KERNELS, f64), name)
}

fn put<T: bytemuck::Pod>(queue: &Queue, values: &[T]) -> Result<Buffer> {
    let buffer = queue.allocate(size_of_val(values))?;
    queue.upload(&buffer, 0, bytemuck::cast_slice(values))?;
    Ok(buffer)
}

fn get<T: bytemuck::Pod>(queue: &Queue, buffer: &Buffer) -> Result<Vec<T>> {
    let mut values = vec![T::zeroed(); buffer.bytes() / size_of::<T>()];
    queue.download(buffer, 0, bytemuck::cast_slice_mut(&mut values))?;
    Ok(values)
}

/// Queues the addition of `term` to the `f32` in `sum`, once for each thread of `grid`.
fn tally(queue: &Queue, sum: &Buffer, grid: [usize; 3], term: u32) -> Result<()> {
    assert_eq!(sum.bytes(), 4);
    // SAFETY: the block and the arguments match the kernel, which touches one value.
    unsafe { queue.launch(&kernel(queue, "tally", false)?, grid, [8, 1, 1], &[Arg::Buffer(sum), Arg::U32(term)]) }
}

/// Checks that the queue can compile and run a kernel.
fn assert_works(queue: &Queue) -> Result<()> {
    let sum = put(queue, &[1_f32])?;
    tally(queue, &sum, [2, 1, 1], 3)?;
    assert_eq!(get::<f32>(queue, &sum)?, [49.0]);
    Ok(())
}

#[track_caller]
fn assert_fails<T>(result: Result<T>, kind: ErrorKind, words: &str) {
    let Err(error) = result else { panic!("expected an error with `{words}`") };
    assert!(error.kind() == kind && error.to_string().contains(words), "expected {kind:?} with `{words}`: {error:?}");
}
