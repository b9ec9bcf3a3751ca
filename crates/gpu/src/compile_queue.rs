//! Compiles kernels side by side.
//!
//! A kernel that is known to run soon is *expected*. When one of those first runs, the others are compiled with it,
//! on threads that end before it goes on. So nothing is compiled in the background, or without being needed.

use std::sync::{Arc, Mutex, Weak};
use std::thread;
use sumfact_core::form::Prepared;
use sumfact_core::task::{Call, Kernel, KernelChoice};
use sumfact_core::{Result, lock};

/// The stack of a main thread, which the vendors' compilers take for granted.
const STACK: usize = 16 << 20;

/// The kernels that are expected and not yet compiled; cheap to clone.
#[derive(Clone, Default)]
pub struct CompileQueue(Arc<Mutex<Vec<Announced>>>);

/// A kernel in a [`CompileQueue`], which may be dropped before it is ever compiled.
struct Announced {
    kernel: Weak<dyn Kernel>,
    is_slow: bool,
}

impl CompileQueue {
    /// Returns the kernel as one that can be expected. One that `is_slow` to compile never holds up one that is not,
    /// since more of its kind may still be announced.
    pub fn admit(&self, kernel: impl Kernel + 'static, is_slow: bool) -> Box<dyn Kernel> {
        Box::new(QueuedKernel { expected: self.clone(), kernel: Arc::new(kernel), is_slow })
    }
}

/// Wraps a kernel so that [`Kernel::expect`] puts it in a [`CompileQueue`], and its first run compiles the queue.
struct QueuedKernel {
    expected: CompileQueue,
    kernel: Arc<dyn Kernel>,
    is_slow: bool,
}

impl QueuedKernel {
    fn is_among(&self, waiting: &[Announced]) -> bool {
        waiting.iter().any(|other| std::ptr::addr_eq(other.kernel.as_ptr(), Arc::as_ptr(&self.kernel)))
    }
}

impl Kernel for QueuedKernel {
    fn run(&self, call: Call<'_, '_>) -> Result<()> {
        self.compile();
        self.kernel.run(call)
    }

    fn choice(&self) -> KernelChoice {
        self.kernel.choice()
    }

    fn output(&self) -> Option<Prepared> {
        self.kernel.output()
    }

    fn expect(&self) {
        let mut waiting = lock(&self.expected.0);
        waiting.retain(|other| other.kernel.strong_count() > 0);
        if !self.is_among(&waiting) {
            waiting.push(Announced { kernel: Arc::downgrade(&self.kernel), is_slow: self.is_slow });
        }
    }

    fn compile(&self) {
        let mut waiting = lock(&self.expected.0);
        if !self.is_among(&waiting) {
            return;
        }
        let due = waiting.extract_if(.., |other| self.is_slow || !other.is_slow);
        let due: Vec<_> = due.filter_map(|other| other.kernel.upgrade()).collect();
        drop(waiting);
        side_by_side(&due, |kernel| kernel.compile());
    }
}

/// Calls `compile` for each item, on as many threads as the machine has.
pub fn side_by_side<T: Sync>(items: &[T], compile: impl Fn(&T) + Sync) {
    let (threads, rest) = (thread::available_parallelism().map_or(1, usize::from), Mutex::new(items.iter()));
    let work = || std::iter::from_fn(|| lock(&rest).next()).for_each(&compile);
    thread::scope(|scope| {
        // The share of a thread that cannot be started goes to the others.
        for _ in 1..threads.min(items.len()) {
            drop(thread::Builder::new().stack_size(STACK).spawn_scoped(scope, work));
        }
        work();
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::Condvar;
    use std::time::Duration;

    /// A kernel that counts the compilations that have started, and ends its own only once `company` have.
    struct Probe {
        started: Arc<(Mutex<usize>, Condvar)>,
        company: usize,
    }

    impl Kernel for Probe {
        fn run(&self, _: Call<'_, '_>) -> Result<()> {
            Ok(())
        }

        fn compile(&self) {
            let (count, changed) = &*self.started;
            *lock(count) += 1;
            changed.notify_all();
            let waited = changed.wait_timeout_while(lock(count), Duration::from_secs(60), |n| *n < self.company);
            assert!(!waited.unwrap().1.timed_out(), "the kernels were compiled one after another");
        }
    }

    #[test]
    fn expected_kernels_compile_side_by_side_and_slow_ones_hold_up_no_others() {
        let (expected, started) = (CompileQueue::default(), Arc::default());
        let company = thread::available_parallelism().map_or(1, usize::from).min(2);
        let kernels = [false, false, true, true, true]
            .map(|is_slow| expected.admit(Probe { started: Arc::clone(&started), company }, is_slow));
        kernels[..4].iter().for_each(|kernel| kernel.expect());
        for (first_to_run, compiled) in [(4, 0), (1, 2), (0, 2), (2, 4), (3, 4)] {
            kernels[first_to_run].compile();
            assert_eq!(*lock(&started.0), compiled, "kernel {first_to_run}");
        }
    }
}
