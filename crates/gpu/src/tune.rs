//! Lets the device say which of some kernels with the same result is the fastest.

use crate::dry::DRY_RUN;
use std::time::{Duration, Instant};
use sumfact_core::Result;
use sumfact_driver::Queue;

/// The points for each multiprocessor from which a pass takes well longer than its launch.
const ENOUGH_POINTS: usize = 1 << 15;
/// The kernels take this many turns, so that a clock that is still rising favours none.
const ROUNDS: usize = 3;
/// The launches in a turn.
const LAUNCHES: usize = 3;
/// A kernel must take less than this part of the first one's time, or the difference may be noise.
const MARGIN: f64 = 0.97;

/// Says whether timing a pass over so many points would tell anything.
pub fn is_worthwhile(queue: &Queue, points: usize) -> bool {
    let identity = queue.identity();
    identity.is_gpu && identity.backend != DRY_RUN && points >= ENOUGH_POINTS * queue.limits().compute_units
}

/// Returns the number of the fastest of `count` kernels, each of which `launch` queues.
pub fn fastest(queue: &Queue, count: usize, launch: impl Fn(usize) -> Result<()>) -> Result<usize> {
    let mut least = vec![Duration::MAX; count];
    queue.synchronize()?;
    for number in (0..count).cycle().take(ROUNDS * count) {
        let start = Instant::now();
        (0..LAUNCHES).try_for_each(|_| launch(number))?;
        queue.synchronize()?;
        least[number] = least[number].min(start.elapsed());
    }
    Ok(winner(&least))
}

fn winner(times: &[Duration]) -> usize {
    let credited = |&number: &usize| if number == 0 { times[0].mul_f64(MARGIN) } else { times[number] };
    (0..times.len()).min_by_key(credited).unwrap_or(0)
}

#[test]
fn the_first_kernel_wins_unless_another_is_clearly_faster() {
    let winners = [[100, 99, 120], [100, 95, 90], [100, 80, 90]].map(|times| winner(&times.map(Duration::from_micros)));
    assert_eq!(winners, [0, 2, 1]);
}
