//! Launches that go as a graph do what they would have done one by one.

use crate::*;

for_vendors! {
    cuda: Cuda, "needs a CUDA device or the stand-in";
    hip: Hip, "needs a HIP device or the stand-in";
    opencl: OpenCl, "needs an OpenCL device";
    => [
        a_run_is_replayed_only_with_the_same_arguments,
        the_kernels_of_a_graph_keep_their_order,
        other_work_and_other_threads_come_after_held_launches,
    ]
}

/// Queues five additions of `term` to `sum`, each by 8 threads.
pub fn five(queue: &Queue, sum: &Buffer, term: u32) -> Result<()> {
    (0..5).try_for_each(|_| tally(queue, sum, [1; 3], term))
}

fn a_run_is_replayed_only_with_the_same_arguments(vendor: Vendor) -> Result<()> {
    let queue = vendor.queue(None)?;
    let (sums, mut expected) = ([put(&queue, &[0_f32])?, put(&queue, &[0_f32])?], [0.0; 2]);
    // More runs than are remembered, each with one buffer, then with the other, then with the first again.
    for (term, which, is_replayed) in (1..40).flat_map(|term| [(term, 0, false), (term, 1, false), (term, 0, true)]) {
        let before = queue.counts().kernels - queue.counts().launches;
        queue.as_graph(|| five(&queue, &sums[which], term))?;
        expected[which] += 40.0 * term as f32;
        let saved = if is_replayed && vendor != Vendor::OpenCl { 4 } else { 0 };
        assert_eq!((queue.counts().kernels - queue.counts().launches) - before, saved);
        assert_eq!([get::<f32>(&queue, &sums[0])?[0], get::<f32>(&queue, &sums[1])?[0]], expected);
    }
    Ok(())
}

fn the_kernels_of_a_graph_keep_their_order(vendor: Vendor) -> Result<()> {
    let queue = vendor.queue(None)?;
    let (reverse, buffers) =
        (kernel(&queue, "reverse", false)?, [put(&queue, &[0_f32; 24])?, put(&queue, &[0_f32; 24])?]);
    for _ in 0..3 {
        queue.zero(&buffers[0], 0..96)?;
        // Each step multiplies by 7 and adds its number.
        queue.as_graph(|| {
            (1..=4).try_for_each(|step: usize| {
                let [from, to] = [step + 1, step].map(|k| Arg::Buffer(&buffers[k % 2]));
                let args = [from, to, Arg::F32(1.0), Arg::U64((step as u64) << 32)];
                // SAFETY: the block and the arguments match the kernel, which touches 24 values.
                unsafe { queue.launch(&reverse, [1; 3], [4, 3, 2], &args) }
            })
        })?;
        assert_eq!(get::<f32>(&queue, &buffers[0])?, [466.0; 24]);
    }
    Ok(())
}

fn other_work_and_other_threads_come_after_held_launches(vendor: Vendor) -> Result<()> {
    let queue = vendor.queue(None)?;
    let sum = put(&queue, &[0_f32])?;
    for _ in 0..3 {
        queue.as_graph(|| {
            five(&queue, &sum, 7)?;
            queue.zero(&sum, 0..4)?;
            // This buffer is freed while its launches are held back.
            five(&queue, &put(&queue, &[0_f32])?, 1)?;
            five(&queue, &sum, 1)?;
            let other = || queue.as_graph(|| five(&queue, &sum, 2)).and_then(|()| get::<f32>(&queue, &sum));
            assert_eq!(std::thread::scope(|scope| scope.spawn(other).join().unwrap())?, [120.0]);
            five(&queue, &sum, 3)
        })?;
        assert_eq!(get::<f32>(&queue, &sum)?, [240.0]);
    }
    Ok(())
}
