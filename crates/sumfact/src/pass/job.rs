//! A form or other task together with the buffers that it always reads.

use crate::Device;
use crate::backend::Backend;
use crate::storage::Storage;
use smallvec::SmallVec;
use std::sync::Arc;
use sumfact_core::form::Form;
use sumfact_core::task::{Accum, Call, Kernel, Source, Target, Task};
use sumfact_core::{Precision, Result};

/// A form that can still be adjusted.
pub(crate) struct Draft {
    pub form: Form,
    pub(super) bound: Vec<Arc<Storage>>,
    pub(super) device: Device,
    pub(super) precision: Precision,
}

impl Draft {
    pub fn prepare(self) -> Result<Job> {
        self.prepare_as(Task::Form)
    }

    pub fn prepare_as(self, task: impl FnOnce(Form) -> Task) -> Result<Job> {
        Job::new(&self.device, self.precision, task(self.form), self.bound)
    }
}

/// A kernel that is ready to run.
pub(crate) struct Job {
    pub kernel: Box<dyn Kernel>,
    bound: Vec<Arc<Storage>>,
}

impl Job {
    /// Prepares a task that reads what each call supplies, if anything, and then `bound`.
    pub fn new(device: &Device, precision: Precision, task: Task, bound: Vec<Arc<Storage>>) -> Result<Self> {
        Ok(Self { kernel: device.engine().prepare(task, precision)?, bound })
    }

    pub fn run(&self, supplied: Option<Source<'_>>, output: Target<'_>, accum: Accum) -> Result<()> {
        let reads = supplied.map(Ok).into_iter().chain(self.bound.iter().map(|storage| storage.source()));
        let reads: SmallVec<[_; 8]> = reads.collect::<Result<_>>()?;
        self.kernel.run(Call { reads: &reads, writes: &mut [output], parameters: &[], accum, sums: &mut [] })
    }
}
