//! A form or other task together with the buffers and parameters that it always reads.

use super::constraint_map::prepare;
use super::{Bound, Parameter};
use crate::Device;
use smallvec::SmallVec;
use sumfact_core::form::Form;
use sumfact_core::task::{Accum, Call, Fused, Kernel, Source, Target, Task};
use sumfact_core::{Precision, Result};
use sumfact_runtime::zero_from;

/// A form that can still be adjusted.
pub(crate) struct Draft {
    pub form: Form,
    pub(super) bound: Vec<Bound>,
    pub(super) parameters: Vec<Parameter>,
    pub(super) device: Device,
    pub(super) precision: Precision,
}

impl Draft {
    pub fn prepare(self) -> Result<Job> {
        self.prepare_as(Task::Form)
    }

    pub fn prepare_as(self, task: impl FnOnce(Form) -> Task) -> Result<Job> {
        Ok(Job { parameters: self.parameters, ..Job::new(&self.device, self.precision, task(self.form), self.bound)? })
    }
}

/// A kernel that is ready to run.
pub(crate) struct Job {
    pub kernel: Box<dyn Kernel>,
    bound: Vec<Bound>,
    parameters: Vec<Parameter>,
}

impl Job {
    /// Prepares a task that reads what each call supplies, if anything, and then `bound`.
    pub fn new(device: &Device, precision: Precision, task: Task, bound: Vec<Bound>) -> Result<Self> {
        let has_cells = match &task {
            Task::Form(form) | Task::Matrices(form, _) => form.cells > 0,
            Task::Dense(dense) => !dense.input.is::<()>(),
            _ => true,
        };
        let kernel = if has_cells { prepare(device, precision, task)? } else { Box::new(Idle(device.clone())) };
        Ok(Self { kernel, bound, parameters: Vec::new() })
    }

    /// Counts the changes of the parameters and fields that the job depends on, if there are any.
    pub fn changes(&self) -> Option<u64> {
        let parameters = self.parameters.iter().map(Parameter::changes);
        parameters.chain(self.bound.iter().filter_map(Bound::changes)).reduce(u64::wrapping_add)
    }

    pub fn run(&self, supplied: Option<Source<'_>>, output: Target<'_>, accum: Accum) -> Result<()> {
        self.run_fused(supplied, output, accum, None)
    }

    /// Runs the job, as a part of a fused product if there is one.
    pub fn run_fused(
        &self,
        supplied: Option<Source<'_>>,
        output: Target<'_>,
        accum: Accum,
        fused: Option<Fused<'_>>,
    ) -> Result<()> {
        let held: SmallVec<[_; 8]> = self.bound.iter().map(Bound::current).collect::<Result<_>>()?;
        let reads = supplied.map(Ok).into_iter().chain(held.iter().map(|storage| storage.source()));
        let reads: SmallVec<[_; 8]> = reads.collect::<Result<_>>()?;
        let parameters: SmallVec<[_; 8]> = self.parameters.iter().map(Parameter::get).collect();
        self.kernel.run(Call { parameters: &parameters, accum, fused, ..Call::new(&reads, &mut [output]) })
    }
}

/// A pass over no cells, which sums to zero.
struct Idle(Device);

impl Kernel for Idle {
    fn run(&self, call: Call<'_, '_>) -> Result<()> {
        call.writes.iter_mut().filter(|_| call.accum == Accum::Replace).try_for_each(|y| zero_from(&self.0, y, 0))
    }
}
