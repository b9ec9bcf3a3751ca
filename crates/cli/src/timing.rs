//! The one figure that stands for repeated timings.

use std::time::Duration;

/// Returns the median in seconds, if there is any time.
pub fn median(mut times: Vec<Duration>) -> Option<f64> {
    times.sort_unstable();
    Some((*times.get(times.len() / 2)? + times[(times.len() - 1) / 2]).as_secs_f64() / 2.0)
}
