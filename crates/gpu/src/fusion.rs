//! Products that are finished by the vector update after them.
//!
//! A scatter's second pass and a sparse product both give one entry at a time, so an update can do them as it reads that
//! entry. All the passes of such a product write their terms to one side buffer, however many there are.

use crate::launch::{GpuContext, foreign, sized, source};
use crate::restriction::{GpuCsr, GpuRestriction, ScatterIndex};
use std::sync::{Arc, Mutex};
use sumfact_core::form::Prepared;
use sumfact_core::task::Source;
use sumfact_core::{Entry, Precision, Result, ensure, lock};
use sumfact_driver::{Arg, Buffer};

/// The place in the list of an unknown that is not in it, because a pass writes it directly.
const DIRECT: u32 = u32::MAX;
/// The place of an unknown that is to be zero: beyond every layer, so that it has no terms.
const CLEARED: u32 = u32::MAX - 1;
/// What `kernels/map.h` is told to finish.
const NOTHING: u32 = 0;
const SCATTER: u32 = 1;
const ROWS: u32 = 2;

/// The names that `kernels/map.h` has for these.
pub const CONSTANTS: [(&str, usize); 3] =
    [("DIRECT", DIRECT as usize), ("SCATTER", SCATTER as usize), ("ROWS", ROWS as usize)];

/// Returns the fusion of the kernels with these [outputs](sumfact_core::task::Kernel::output), if they have one.
pub fn new(
    context: &GpuContext,
    parts: &[Prepared],
    cleared: &[u32],
    precision: Precision,
) -> Result<Option<Prepared>> {
    if let ([matrix], []) = (parts, cleared)
        && matrix.is::<GpuCsr>()
    {
        return Ok(Some(matrix.clone()));
    }
    let Some(parts) = parts.iter().map(|part| part.clone().downcast().ok()).collect() else { return Ok(None) };
    Ok(Some(Arc::new(JointScatter::new(context, parts, cleared, precision)?)))
}

/// One scatter for several kernels whose results add up to the same vector, which the next vector update finishes.
pub struct JointScatter {
    parts: Vec<Arc<GpuRestriction>>,
    /// The targets of each pass and then the layers, unless there is one pass, whose own will do.
    merged: Vec<Buffer>,
    /// Each unknown's place in the list.
    places: Buffer,
    precision: Precision,
    term_bytes: usize,
    /// The workspace's side buffer, from the first pass until the update. Other threads may queue work in between.
    terms: Mutex<Buffer>,
}

impl JointScatter {
    fn new(
        context: &GpuContext,
        parts: Vec<Arc<GpuRestriction>>,
        cleared: &[u32],
        precision: Precision,
    ) -> Result<Self> {
        let len = parts.first().map_or(0, |part| part.len);
        let fits = len > 0 && parts.iter().all(|part| part.len == len) && cleared.iter().all(|&i| (i as usize) < len);
        ensure!(fits, Argument, "the passes of a product and its cleared places must belong to one vector");
        let (mut merged, mut places) = (Vec::new(), vec![DIRECT; len]);
        let (listed, terms) = if let [only] = &parts[..] {
            (context.download(&only.places)?, only.terms)
        } else {
            let entries: Vec<_> = parts.iter().map(|part| context.download(&part.entries)).collect::<Result<_>>()?;
            let all: Vec<_> = entries.iter().flatten().copied().map(Entry).collect();
            let transpose = ScatterIndex::new(len, &all)?;
            let mut targets = &transpose.targets[..];
            for own in &entries {
                merged.push(context.upload(targets.split_off(..own.len()).expect("each entry has a target"))?);
            }
            merged.push(context.upload(&transpose.layers)?);
            (transpose.places, transpose.terms)
        };
        listed.iter().zip(0..).for_each(|(&unknown, place)| places[unknown as usize] = place);
        cleared.iter().for_each(|&unknown| places[unknown as usize] = CLEARED);
        let (places, term_bytes) = (context.upload(&places)?, terms * precision.bytes());
        Ok(Self { parts, merged, places, precision, term_bytes, terms: Mutex::new(context.queue.allocate(0)?) })
    }

    /// Gives `pass` the side buffer and the targets of a part, after checking that it has these `indices`.
    pub fn with_part(
        fusion: &Prepared,
        context: &GpuContext,
        (part, indices, precision): (usize, &GpuRestriction, Precision),
        pass: impl FnOnce(&Buffer, &Buffer) -> Result<()>,
    ) -> Result<()> {
        let joint: &Self = fusion.downcast_ref().ok_or_else(foreign)?;
        let is_own = joint.parts.get(part).is_some_and(|own| std::ptr::eq(&**own, indices));
        ensure!(is_own && precision == joint.precision, Argument, "a pass is not the part of a product that it claims");
        let mut terms = lock(&joint.terms);
        if terms.bytes() < joint.term_bytes {
            std::mem::swap(&mut *terms, &mut context.workspace(0, joint.term_bytes)?.terms);
        }
        pass(&terms, joint.merged.get(part).unwrap_or(&indices.targets))
    }
}

/// Gives `map` the arguments `DECLARE_PRODUCT` that finish a product of `len` numbers, or nothing. `spare` is any buffer.
pub fn with_product(
    product: Option<(&Prepared, Source<'_>)>,
    context: &GpuContext,
    (len, precision, spare): (usize, Precision, &Buffer),
    map: impl FnOnce(&[Arg<'_>]) -> Result<()>,
) -> Result<()> {
    let run = |kind, buffers: [&Buffer; 5]| map(&[&[Arg::U32(kind)], &buffers.map(Arg::Buffer)[..]].concat());
    let Some((fusion, factor)) = product else { return run(NOTHING, [spare; 5]) };
    const MISFIT: &str = "an update cannot finish a product of another length or precision, or one not yet begun";
    if let Some(matrix) = fusion.downcast_ref::<GpuCsr>() {
        ensure!((matrix.count, matrix.precision) == (len, precision), Argument, "{MISFIT}");
        let factor = sized(source(&factor)?, matrix.width, precision)?;
        return run(ROWS, [&matrix.values, &matrix.columns, spare, &matrix.starts, factor]);
    }
    let joint: &JointScatter = fusion.downcast_ref().ok_or_else(foreign)?;
    let (first, mut terms) = (&joint.parts[0], lock(&joint.terms));
    let is_begun = terms.bytes() >= joint.term_bytes;
    ensure!((first.len, joint.precision) == (len, precision) && is_begun, Argument, "{MISFIT}");
    run(SCATTER, [&terms, &joint.places, joint.merged.last().unwrap_or(&first.layers), spare, spare])?;
    let mut workspace = context.workspace(0, 0)?;
    if workspace.terms.bytes() < terms.bytes() {
        std::mem::swap(&mut *terms, &mut workspace.terms);
    }
    Ok(())
}
