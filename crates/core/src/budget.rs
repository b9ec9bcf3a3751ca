//! Refuses work that cannot fit in the host's memory, before any of it is allocated.
//!
//! The limits are read from the files in which Linux publishes them. Where there are none, nothing is known.

use crate::{Result, ensure};
use std::fmt::Display;
use std::path::Path;

/// Requests below this many bytes are granted without reading the limits.
const SMALL: f64 = (8 << 20) as f64;

/// Checks that `bytes` more can be allocated for `what`, and otherwise reports the estimate with the `remedy`.
pub fn ensure_memory(bytes: f64, what: impl Display, remedy: &str) -> Result<()> {
    if bytes < SMALL {
        return Ok(());
    }
    let (room, source) = available(&|path| std::fs::read_to_string(path).unwrap_or_default());
    let [needed, left] = [bytes, room].map(human_bytes);
    let fits = bytes <= room;
    ensure!(fits, Memory, "{what} needs about {needed} of memory, but only {left} is available {source}; {remedy}");
    Ok(())
}

/// Writes a number of bytes in binary units, such as `1.5 GiB`.
pub fn human_bytes(bytes: f64) -> String {
    let mut amount = bytes;
    for unit in ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"] {
        if amount < 1023.5 {
            return format!("{amount:.*} {unit}", usize::from(unit != "B" && amount < 99.95));
        }
        amount /= 1024.0;
    }
    format!("{bytes:.1e} B")
}

/// Returns the least room under any limit, and which limit that is. `read` gives a file's text, or none of it.
fn available(read: &dyn Fn(&Path) -> String) -> (f64, &'static str) {
    let system = |path: &str, key: &str| field(&read(Path::new(path)), key);
    let mapped = system("/proc/self/status", "VmSize:").unwrap_or(0.0) * 1024.0;
    let mut limits = vec![
        (system("/proc/meminfo", "MemAvailable:").map(|kib| kib * 1024.0), "on this machine"),
        (system("/proc/self/limits", "Max address space").map(|limit| limit - mapped), "under the address-space limit"),
    ];
    for line in read(Path::new("/proc/self/cgroup")).lines() {
        let mut columns = line.splitn(3, ':').skip(1);
        let (root, limit, usage, prefix) = match columns.next() {
            Some("") => ("/sys/fs/cgroup", "memory.max", "memory.current", ""),
            Some(controllers) if controllers.split(',').any(|controller| controller == "memory") => {
                ("/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_")
            }
            _ => continue,
        };
        // Every enclosing group's limit applies too.
        for group in Path::new(columns.next().unwrap_or("").trim_start_matches('/')).ancestors() {
            let file = |name: &str| read(&Path::new(root).join(group).join(name));
            let room = field(&file(limit), "").map(|limit| {
                // Cached files count as used, but give way to allocations.
                let statistics = file("memory.stat");
                let cache = ["active_file", "inactive_file"].map(|key| field(&statistics, &format!("{prefix}{key} ")));
                limit - (field(&file(usage), "").unwrap_or(0.0) - cache.iter().flatten().sum::<f64>()).max(0.0)
            });
            limits.push((room, "under the cgroup's limit"));
        }
    }
    let known = limits.into_iter().filter_map(|(room, source)| Some((room?.max(0.0), source)));
    known.fold((isize::MAX as f64, "in the address space"), |least, next| if next.0 < least.0 { next } else { least })
}

/// Returns the number after `key` at the start of a line. Words such as `max` and `unlimited` give none.
fn field(text: &str, key: &str) -> Option<f64> {
    text.lines().find_map(|line| line.strip_prefix(key))?.split_whitespace().next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn room(files: &[(&str, &str)]) -> f64 {
        available(&|path| files.iter().find(|file| path == Path::new(file.0)).map_or("", |file| file.1).into()).0
    }

    #[test]
    fn the_tightest_limit_wins() {
        let ram = ("/proc/meminfo", "MemTotal: 900 kB\nMemAvailable:   500 kB\n");
        let mapped = ("/proc/self/status", "VmPeak:\t9 kB\nVmSize:\t2 kB\n");
        assert_eq!(room(&[]), isize::MAX as f64);
        assert_eq!(room(&[ram, mapped, ("/proc/self/limits", "Max address space unlimited unlimited bytes")]), 512e3);
        assert_eq!(room(&[ram, mapped, ("/proc/self/limits", "Max address space 5000 unlimited bytes")]), 2952.0);
    }

    #[test]
    fn enclosing_cgroups_limit_but_their_file_cache_does_not() {
        let second = [
            ("/proc/self/cgroup", "0::/job/step\n"),
            ("/sys/fs/cgroup/job/step/memory.max", "max\n"),
            ("/sys/fs/cgroup/job/memory.max", "1000\n"),
            ("/sys/fs/cgroup/job/memory.current", "700\n"),
            ("/sys/fs/cgroup/job/memory.stat", "anon 400\ninactive_file 200\nactive_file 100\n"),
        ];
        let first = [
            ("/proc/self/cgroup", "5:cpu:/other\n4:memory:/hidden/from/a/container\n"),
            ("/sys/fs/cgroup/memory/memory.limit_in_bytes", "1000\n"),
            ("/sys/fs/cgroup/memory/memory.usage_in_bytes", "700\n"),
            ("/sys/fs/cgroup/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 200\n"),
        ];
        assert_eq!((room(&second), room(&first)), (600.0, 500.0));
    }

    #[test]
    fn a_refusal_gives_the_estimate_and_the_remedy() {
        let message = ensure_memory(1.5 * 2f64.powi(64), "the matrix", "lower the order").unwrap_err().to_string();
        assert!(message.starts_with("the matrix needs about 24.0 EiB") && message.ends_with("; lower the order"));
        assert!(ensure_memory(f64::NAN, "it", "").is_err() && ensure_memory(2.0 * SMALL, "it", "").is_ok());
        assert_eq!([1000.0, 1536.0, 3e8].map(human_bytes), ["1000 B", "1.5 KiB", "286 MiB"]);
    }
}
