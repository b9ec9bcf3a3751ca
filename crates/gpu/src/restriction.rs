//! Restrictions on the device, and the scatter that sums through them in a fixed order.
#![allow(unsafe_code)]

use crate::fusion::JointScatter;
use crate::launch::{Context, Workspace, foreign};
use crate::linear::Routine;
use sumfact_core::form::Prepared;
use sumfact_core::task::{Accum, Call, Fused};
use sumfact_core::{Entry, Precision, Restriction, Result, ensure};
use sumfact_driver::{Arg, Buffer};

/// A restriction and its transpose.
///
/// An unknown with exactly one entry is written by the thread that computes it. The others are *listed*, in falling
/// order of their number of entries, and the k-th terms of all that have one make up layer k of a side buffer. So
/// the transposed index costs four bytes for each listed unknown, and none for each term.
pub struct Indices {
    pub len: usize,
    pub cells: usize,
    pub per_cell: usize,
    /// What each of a cell's numbers is read from.
    pub entries: Buffer,
    /// What it is written to: an unknown, or `len` plus a place in the side buffer.
    pub targets: Buffer,
    /// The listed unknowns.
    pub places: Buffer,
    /// The length of each layer, and then zero.
    pub layers: Buffer,
    /// How many unknowns have several entries. They are listed before those that have none.
    shared: usize,
    /// The length of the side buffer.
    pub terms: usize,
}

/// The parts of [`Indices`] that sum through the entries, on the host.
pub struct Transpose {
    pub targets: Vec<u32>,
    pub places: Vec<u32>,
    pub layers: Vec<u32>,
    pub terms: usize,
}

impl Transpose {
    /// Takes entries that are all below `len`.
    pub fn new(len: usize, entries: &[Entry]) -> Result<Self> {
        let too_many = |count: usize| {
            let most = Entry::MAX_LEN;
            ensure!(
                count <= most,
                Limit,
                "a GPU indexes {most} unknowns and shared terms, not {count}; use fewer cells"
            );
            Ok(())
        };
        too_many(len)?;
        let mut counts = vec![0u32; len];
        let indices = entries.iter().filter_map(|entry| entry.index());
        indices.for_each(|index| counts[index] = counts[index].saturating_add(1));
        let mut places: Vec<u32> = (0..len as u32).filter(|&index| counts[index as usize] != 1).collect();
        places.sort_by_key(|&index| std::cmp::Reverse(counts[index as usize]));
        let terms = places.iter().map(|&index| counts[index as usize] as usize).sum();
        too_many(len + terms)?;
        let deepest = places.first().map_or(0, |&index| counts[index as usize]);
        let layer = |k| places.partition_point(|&index| counts[index as usize] > k) as u32;
        let layers: Vec<u32> = (0..=deepest).map(layer).collect();

        // Each unknown's next target, and the layer that it is in.
        let (mut next, mut depths): (Vec<u32>, _) = ((0..len as u32).collect(), counts);
        depths.fill(0);
        places.iter().zip(len as u32..).for_each(|(&index, target)| next[index as usize] = target);
        let target = |entry: &Entry| {
            let Some(index) = entry.index() else { return Entry::ABSENT.0 };
            let target = Entry::new(next[index] as usize, entry.negated());
            next[index] += layers[depths[index] as usize];
            depths[index] += 1;
            target.0
        };
        Ok(Self { targets: entries.iter().map(target).collect(), places, layers, terms })
    }
}

impl Indices {
    pub fn new(context: &Context, restriction: &Restriction) -> Result<Self> {
        let Restriction { len, per_cell, ref entries } = *restriction;
        let mut indices = entries.iter().filter_map(|entry| entry.index());
        let whole = per_cell > 0 && entries.len() % per_cell == 0 && indices.all(|index| index < len);
        ensure!(whole, Argument, "a restriction has a partial cell, or an entry beyond its {len} unknowns");
        let Transpose { targets, places, layers, terms } = Transpose::new(len, entries)?;
        Ok(Self {
            len,
            cells: restriction.cells(),
            per_cell,
            targets: context.upload(&targets)?,
            entries: context.upload(&entries.iter().map(|entry| entry.0).collect::<Vec<_>>())?,
            places: context.upload(&places)?,
            layers: context.upload(&layers)?,
            shared: layers[0] as usize,
            terms,
        })
    }

    /// Recovers what [`crate::Gpu::restriction`] made.
    pub fn of(prepared: &Prepared) -> Result<&Self> {
        prepared.downcast_ref().ok_or_else(foreign)
    }
}

/// Writes the output of a pass over the cells.
pub struct Scatter {
    precision: Precision,
    sum_terms: Routine,
}

impl Scatter {
    pub fn new(precision: Precision) -> Self {
        Self { precision, sum_terms: Routine::new("sum_terms", precision) }
    }

    /// Gives `pass` the arguments `DECLARE_OUTPUT` and a scratch buffer of `scratch_bytes`, and then sums its terms,
    /// unless the call leaves that to a map.
    ///
    /// # Safety
    /// If there are `indices`, `output` has their length.
    pub unsafe fn run(
        &self,
        context: &Context,
        (output, indices, call): (&Buffer, Option<&Indices>, &Call<'_, '_>),
        scratch_bytes: usize,
        pass: impl FnOnce(&[Arg<'_>], &Buffer) -> Result<()>,
    ) -> Result<()> {
        if let (Some(Fused::Summand(fusion, part)), Some(indices)) = (call.fused, indices) {
            return JointScatter::with_part(fusion, context, (part, indices, self.precision), |terms, targets| {
                let [output, terms, targets] = [output, terms, targets].map(Arg::Buffer);
                let written = [output, terms, targets, Arg::U32(indices.len as u32), Arg::U32(0)];
                pass(&written, &context.workspace(scratch_bytes, 0)?.scratch)
            });
        }
        let accum = call.accum;
        let term_bytes = indices.map_or(0, |indices| indices.terms * self.precision.bytes());
        let workspace = context.workspace(scratch_bytes, term_bytes)?;
        let Workspace { scratch, terms } = &*workspace;
        let (output, add) = (Arg::Buffer(output), Arg::U32((accum == Accum::Add).into()));
        let (targets, len) = indices.map_or((terms, 0), |indices| (&indices.targets, indices.len as u32));
        pass(&[output, Arg::Buffer(terms), Arg::Buffer(targets), Arg::U32(len), add], scratch)?;
        let Some(Indices { places, layers, shared, .. }) = indices else { return Ok(()) };
        let count = if accum == Accum::Add { *shared } else { places.bytes() / size_of::<u32>() };
        let args = [output, Arg::Buffer(terms), Arg::Buffer(places), Arg::Buffer(layers), add];
        // SAFETY: the places are below the output's length, and the layers add up to the terms that were reserved.
        unsafe { self.sum_terms.launch(context, count, &args) }
    }
}
