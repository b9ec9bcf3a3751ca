//! The reuse of memory, which the stand-in counts.

use crate::faults::{stand_in_function, with_env};
use crate::*;
use std::ptr::null_mut;
use sumfact_driver::ForeignMemory;

for_vendors! {
    cuda: Cuda, "needs the stand-in";
    hip: Hip, "needs the stand-in";
    => [
        a_repeated_size_allocates_once,
        spare_memory_gives_way_to_a_new_size,
        memory_that_another_stream_reads_is_not_overwritten,
    ]
}

fn a_repeated_size_allocates_once(vendor: Vendor) -> Result<()> {
    with_env(&[], || {
        let (queue, calls) =
            (vendor.queue(None)?, stand_in_function::<extern "C" fn() -> i32>("stand_in_memory_calls"));
        (0..5).try_for_each(|_| assert_works(&queue))?;
        assert_eq!((calls(), queue.counts().allocated_bytes), (1, 0));
        drop(queue);
        assert_eq!(calls(), 2);
        Ok(())
    })
}

fn spare_memory_gives_way_to_a_new_size(vendor: Vendor) -> Result<()> {
    with_env(&[], || {
        let (queue, other) = (vendor.queue(None)?, vendor.queue(None)?);
        let all = queue.limits().memory as usize;
        // The queue sees that the second is too large beside the first. Then only the vendor does.
        [all / 32, all, all / 32].into_iter().try_for_each(|bytes| queue.allocate(bytes).map(drop))?;
        let _held = other.allocate(all / 2)?;
        queue.allocate(all / 2).map(drop)
    })
}

fn memory_that_another_stream_reads_is_not_overwritten(vendor: Vendor) -> Result<()> {
    let (queue, created) = (vendor.queue(None)?, vendor.driver(1)?);
    // SAFETY: the default stream is always alive.
    let default = unsafe {
        match vendor {
            Vendor::Cuda => {
                let mut context = 0;
                stand_in_function::<extern "C" fn(&mut usize, i32) -> i32>("cuDevicePrimaryCtxRetain")(&mut context, 1);
                stand_in_function::<extern "C" fn(usize) -> i32>("cuCtxPushCurrent_v2")(context);
                sumfact_cuda::adopt(&LibrarySearch::from_env(), null_mut())
            }
            _ => {
                stand_in_function::<extern "C" fn(i32) -> i32>("hipSetDevice")(1);
                sumfact_hip::adopt(&LibrarySearch::from_env(), null_mut())
            }
        }
    }?;
    for reader in [default, created].map(|driver| Queue::new(driver, None)) {
        let (reverse, x, y) = (kernel(&reader, "reverse", false)?, put(&queue, &[1_f32; 24])?, reader.allocate(96)?);
        // SAFETY: both streams are alive, the block and the arguments match the kernel, and freeing waits for it.
        unsafe {
            queue.order(queue.stream()?, reader.stream()?)?;
            let lent = reader.borrow(ForeignMemory::Pointer(queue.place(&x).unwrap().offset as _), 96, false)?;
            let args = [Arg::Buffer(&lent), Arg::Buffer(&y), Arg::F32(1.0), Arg::U64(0)];
            reader.launch(&reverse, [1; 3], [4, 3, 2], &args)?;
        }
        drop(x);
        put(&queue, &[0_f32; 24])?;
        assert_eq!(get::<f32>(&reader, &y)?, [7.0; 24]);
    }
    Ok(())
}
