//! What every device must do, real or not.

use crate::*;
use sumfact_core::ErrorKind::*;

for_vendors! {
    cuda: Cuda, "needs a CUDA device or the stand-in";
    hip: Hip, "needs a HIP device or the stand-in";
    opencl: OpenCl, "needs an OpenCL device";
    => [
        each_listed_device_opens_and_no_other,
        copies_touch_only_their_range,
        empty_buffers_and_grids_do_nothing,
        bad_ranges_and_foreign_objects_are_refused,
        a_block_shares_memory_across_a_barrier,
        a_kernel_sees_what_each_kind_of_copy_wrote,
        the_maths_functions_take_either_precision,
        threads_keep_their_own_arguments,
        work_above_the_limits_is_refused,
        a_failed_compilation_shows_the_log,
        objects_may_outlive_their_queue,
    ]
}

fn each_listed_device_opens_and_no_other(vendor: Vendor) -> Result<()> {
    let devices = vendor.devices()?.into_iter().collect::<Result<Vec<_>>>()?;
    assert!(devices.is_sorted_by_key(|device| !device.identity.is_gpu));
    for (index, sumfact_driver::ListedDevice { identity, limits, .. }) in devices.iter().enumerate() {
        let queue = Queue::new(vendor.driver(index)?, None);
        assert_eq!((queue.identity(), queue.limits(), identity.index), (identity, limits, index));
    }
    assert_fails(vendor.driver(devices.len()), Unavailable, &format!("index below {}", devices.len()));
    Ok(())
}

fn copies_touch_only_their_range(vendor: Vendor) -> Result<()> {
    let queue = vendor.queue(None)?;
    let mut expected: Vec<u8> = (1..=100).collect();
    let (buffer, other) = (put(&queue, &expected)?, put(&queue, &[201_u8, 202, 203, 204])?);
    queue.upload(&buffer, 3, &[111, 112])?;
    expected[3..5].copy_from_slice(&[111, 112]);
    for range in [11..14, 20..28, 32..80] {
        queue.zero(&buffer, range.clone())?;
        expected[range].fill(0);
    }
    assert_eq!(get::<u8>(&queue, &buffer)?, expected);
    let mut part = [0; 3];
    queue.download(&buffer, 96, &mut part)?;
    assert_eq!(part, [97, 98, 99]);
    let counts = queue.counts();
    assert_eq!([counts.uploads, counts.uploaded_bytes, counts.downloads, counts.downloaded_bytes], [3, 106, 2, 103]);
    drop(other);
    assert_eq!(queue.counts().allocated_bytes, 100);
    Ok(())
}

fn empty_buffers_and_grids_do_nothing(vendor: Vendor) -> Result<()> {
    let queue = vendor.queue(None)?;
    let (empty, sum) = (put::<u8>(&queue, &[])?, put(&queue, &[5_f32])?);
    queue.zero(&empty, 0..0)?;
    tally(&queue, &sum, [1, 0, 1], 1)?;
    assert_eq!((get::<u8>(&queue, &empty)?, get::<f32>(&queue, &sum)?), (vec![], vec![5.0]));
    assert_eq!([queue.counts().uploads, queue.counts().downloads, queue.counts().kernels], [1, 1, 0]);
    Ok(())
}

fn bad_ranges_and_foreign_objects_are_refused(vendor: Vendor) -> Result<()> {
    let (queue, other) = (vendor.queue(None)?, vendor.queue(None)?);
    let buffer = queue.allocate(4)?;
    assert_fails(queue.upload(&buffer, 1, &[0; 4]), Argument, "do not fit");
    assert_fails(queue.download(&buffer, usize::MAX, &mut [0; 2]), Argument, "do not fit");
    assert_fails(queue.zero(&buffer, 0..5), Argument, "do not fit");
    assert_fails(queue.zero(&buffer, std::ops::Range { start: 3, end: 1 }), Argument, "backwards");
    assert_fails(other.zero(&buffer, 0..4), Argument, "another device");
    assert_fails(tally(&other, &buffer, [1; 3], 1), Argument, "another device");
    let args = [Arg::Buffer(&buffer), Arg::U32(1)];
    // SAFETY: the block and the arguments match the kernel.
    let launched = unsafe { queue.launch(&kernel(&other, "tally", false)?, [1; 3], [8, 1, 1], &args) };
    assert_fails(launched, Argument, "another device");
    Ok(())
}

fn a_block_shares_memory_across_a_barrier(vendor: Vendor) -> Result<()> {
    fn check<T: bytemuck::Pod + From<u16> + PartialEq + std::fmt::Debug>(queue: &Queue, two: Arg<'_>) -> Result<()> {
        let (grid, length) = ([3, 2, 2], 12 * 24);
        let x = put(queue, &(0..length).map(T::from).collect::<Vec<_>>())?;
        let (y, reverse) = (queue.allocate(x.bytes())?, kernel(queue, "reverse", size_of::<T>() == 8)?);
        assert!(reverse.shared_bytes() >= 24 * size_of::<T>() && reverse.threads_per_block() >= 24);
        // SAFETY: the block and the arguments match the kernel, and each buffer has a value for each thread.
        unsafe {
            queue.launch(&reverse, grid, [4, 3, 2], &[Arg::Buffer(&x), Arg::Buffer(&y), two, Arg::U64(5 << 32)])
        }?;
        let expected: Vec<_> = (0..length).map(|i| T::from(14 * (i / 24 * 24 + 23 - i % 24) + 5)).collect();
        assert_eq!(get::<T>(queue, &y)?, expected);
        Ok(())
    }
    let queue = vendor.queue(None)?;
    check::<f32>(&queue, Arg::F32(2.0))?;
    if queue.limits().f64 { check::<f64>(&queue, Arg::F64(2.0)) } else { Ok(()) }
}

fn a_kernel_sees_what_each_kind_of_copy_wrote(vendor: Vendor) -> Result<()> {
    let queue = vendor.queue(None)?;
    let reverse = kernel(&queue, "reverse", false)?;
    // Later buffers take the place of earlier ones of other sizes.
    for blocks in [2, 40, 1, 3] {
        let (length, bytes) = (24 * blocks, 96 * blocks);
        let [x, y, z] = [queue.allocate(bytes)?, queue.allocate(bytes)?, queue.allocate(bytes)?];
        let run = |from, to| {
            let args = [Arg::Buffer(from), Arg::Buffer(to), Arg::F32(1.0), Arg::U64(0)];
            // SAFETY: the block and the arguments match the kernel, and each buffer has a value for each thread.
            unsafe { queue.launch(&reverse, [blocks, 1, 1], [4, 3, 2], &args) }
        };
        queue.zero(&x, 0..bytes)?;
        queue.upload(&x, 4, &1_f32.to_ne_bytes())?;
        run(&x, &y)?;
        queue.upload(&y, 0, &1_f32.to_ne_bytes())?;
        run(&y, &z)?;
        let mut expected = vec![0.0; length];
        (expected[1], expected[23]) = (49.0, 7.0);
        assert_eq!(get::<f32>(&queue, &z)?, expected);
    }
    Ok(())
}

fn the_maths_functions_take_either_precision(vendor: Vendor) -> Result<()> {
    let queue = vendor.queue(None)?;
    let run = |f64, x| {
        let y = queue.allocate(if f64 { 8 } else { 4 })?;
        // SAFETY: the block and the arguments match the kernel, which writes one value.
        unsafe { queue.launch(&kernel(&queue, "identities", f64)?, [1; 3], [1; 3], &[Arg::Buffer(&y), x]) }.map(|()| y)
    };
    assert!((get::<f32>(&queue, &run(false, Arg::F32(0.7))?)?[0] - 9.0).abs() < 1e-5);
    assert!(!queue.limits().f64 || (get::<f64>(&queue, &run(true, Arg::F64(0.7))?)?[0] - 9.0).abs() < 1e-14);
    Ok(())
}

fn threads_keep_their_own_arguments(vendor: Vendor) -> Result<()> {
    let queue = vendor.queue(None)?;
    let work = |term: u32| {
        let sum = put(&queue, &[0_f32])?;
        (0..100).try_for_each(|_| tally(&queue, &sum, [1; 3], term))?;
        get::<f32>(&queue, &sum)
    };
    let sums =
        std::thread::scope(|scope| [1, 2, 3, 4].map(|term| scope.spawn(move || work(term))).map(|t| t.join().unwrap()));
    assert_eq!(sums.map(Result::unwrap), [[800.0], [1600.0], [2400.0], [3200.0]]);
    assert_eq!([queue.counts().compilations, queue.counts().kernels], [1, 400]);
    Ok(())
}

fn work_above_the_limits_is_refused(vendor: Vendor) -> Result<()> {
    let queue = vendor.queue(None)?;
    let (limits, sum) = (queue.limits(), put(&queue, &[0_f32])?);
    assert_fails(queue.allocate(limits.largest_allocation as usize + 1), Memory, "fewer cells");
    assert_fails(tally(&queue, &sum, [1, limits.grid[1] + 1, 1], 1), Limit, "a grid of");
    for block in [[0, 1, 1], [1, 1, limits.block[2] + 1], [limits.block[0], 2, 1]] {
        // SAFETY: the launch is refused.
        assert_fails(unsafe { queue.launch(&kernel(&queue, "tally", false)?, [1; 3], block, &[]) }, Limit, "blocks of");
    }
    let body = format!(
        "KERNEL(8, 1, 1) void large(GLOBAL u32 *y) {{
            SHARED u32 s[{}]; s[y[THREAD_X]] = 1; BARRIER(); y[0] = s[y[9]];
        }}",
        limits.shared_bytes / 4 + 64
    );
    // A GPU's compiler refuses it first, in its own words.
    let error = queue.kernel(&queue.profile().source(&body, false), "large").err().expect("too much shared memory");
    assert!(["shared", "local"].iter().any(|word| error.to_string().contains(word)), "{error}");
    assert_works(&queue)
}

fn a_failed_compilation_shows_the_log(vendor: Vendor) -> Result<()> {
    let queue = vendor.queue(None)?;
    let source = queue.profile().source("KERNEL(1, 1, 1) void f(GLOBAL int *y) { *y = undeclared; }", false);
    assert_fails(queue.kernel(&source, "f"), Device, "undeclared");
    assert_fails(kernel(&queue, "absent", false), Device, "find kernel absent");
    assert_works(&queue)
}

fn objects_may_outlive_their_queue(vendor: Vendor) -> Result<()> {
    let queue = vendor.queue(None)?;
    let (sum, kept) = (put(&queue, &[0_f32])?, kernel(&queue, "tally", false)?);
    tally(&queue, &sum, [1; 3], 1)?;
    drop(queue);
    drop((sum, kept));
    assert_works(&vendor.queue(None)?)
}
