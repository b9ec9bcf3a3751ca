//! The scatter Eᵀ, which sums the cells' results into a global vector in a fixed order, with no atomics.
#![allow(unsafe_code)]

use crate::fusion::JointScatter;
use crate::launch::{GpuContext, RowKernel, Workspace};
use crate::restriction::GpuRestriction;
use std::sync::Arc;
use sumfact_core::task::{Accum, Call, Fused};
use sumfact_core::{Precision, Result};
use sumfact_driver::{Arg, Buffer};

/// Runs a kernel that writes through a restriction, and then the one that sums the unknowns which cells share.
pub struct Scatter(RowKernel);

impl Scatter {
    pub fn new(context: &Arc<GpuContext>, precision: Precision) -> Self {
        Self(RowKernel::linear(context, "sum_terms", precision))
    }

    /// Gives `pass` the arguments `DECLARE_OUTPUT` and a scratch buffer of `scratch_bytes`, and then sums its terms,
    /// unless the call leaves that to a map.
    ///
    /// # Safety
    /// If there are `indices`, `output` has their length.
    pub unsafe fn run(
        &self,
        (output, indices, call): (&Buffer, Option<&GpuRestriction>, &Call<'_, '_>),
        scratch_bytes: usize,
        pass: impl FnOnce(&[Arg<'_>], &Buffer) -> Result<()>,
    ) -> Result<()> {
        let (context, precision, accum) = (&self.0.context, self.0.precision(), call.accum);
        if let (Some(Fused::Summand(fusion, part)), Some(indices)) = (call.fused, indices) {
            return JointScatter::with_part(fusion, context, (part, indices, precision), |terms, targets| {
                let [output, terms, targets] = [output, terms, targets].map(Arg::Buffer);
                let written = [output, terms, targets, Arg::U32(indices.len as u32), Arg::U32(0)];
                pass(&written, &context.workspace(scratch_bytes, 0)?.scratch)
            });
        }
        let term_bytes = indices.map_or(0, |indices| indices.terms * precision.bytes());
        let workspace = context.workspace(scratch_bytes, term_bytes)?;
        let Workspace { scratch, terms } = &*workspace;
        let (output, add) = (Arg::Buffer(output), Arg::U32((accum == Accum::Add).into()));
        let (targets, len) = indices.map_or((terms, 0), |indices| (&indices.targets, indices.len as u32));
        pass(&[output, Arg::Buffer(terms), Arg::Buffer(targets), Arg::U32(len), add], scratch)?;
        let Some(GpuRestriction { places, layers, shared, .. }) = indices else { return Ok(()) };
        let count = if accum == Accum::Add { *shared } else { places.bytes() / size_of::<u32>() };
        let args = [output, Arg::Buffer(terms), Arg::Buffer(places), Arg::Buffer(layers), add];
        // SAFETY: the places are below the output's length, and the layers add up to the terms that were reserved.
        unsafe { self.0.launch(count, &args) }
    }
}
