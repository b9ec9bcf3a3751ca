//! Finds the [runs](Run) of a restriction: the unknowns inside each vertex, edge, face and interior of its cells.

use std::collections::BTreeMap;
use std::sync::Arc;
use sumfact_core::element::Element;
use sumfact_core::{Entry, Precision, Restriction};
use sumfact_jit::{Run, RunLayout, Width};

/// The most numbers and the most components of a cell whose gather is worth its code.
const LARGEST_CELL: usize = 4096;
const MOST_COMPONENTS: usize = 9;
/// The least mean length of the runs at which they are faster than an index for each number.
const SHORTEST_RUN: f64 = 1.4;
/// No entity has more orientations, even with a change of sign.
const MOST_ARRANGEMENTS: usize = 16;

/// A restriction with one index for each run.
pub(crate) struct CellRuns {
    pub layout: Arc<RunLayout>,
    /// By cell and then run: where it starts, unless it is absent, and the code of its arrangement.
    pub starts: Vec<Entry>,
    pub codes: Vec<u8>,
}

impl CellRuns {
    /// Returns the runs, if they are long enough to pay, and each is whole or wholly absent in every cell.
    pub fn of(restriction: &Restriction, precision: Precision, width: Width) -> Option<Self> {
        let fits = |it: &Element| {
            it.size() == restriction.per_cell && it.size() <= LARGEST_CELL && it.components <= MOST_COMPONENTS
        };
        let entities = entities(restriction.element.filter(fits)?);
        (restriction.per_cell as f64 >= SHORTEST_RUN * entities.len() as f64).then_some(())?;

        let count = restriction.cells() * entities.len();
        let (mut starts, mut codes) = (Vec::with_capacity(count), Vec::with_capacity(count));
        let mut seen = vec![Vec::new(); entities.len()];
        for cell in restriction.entries.chunks(restriction.per_cell) {
            for (numbers, seen) in entities.iter().zip(&mut seen) {
                let (start, arrangement) = locate(cell, numbers, seen)?;
                starts.push(start);
                codes.push(arrangement as u8);
            }
        }
        let runs = entities.into_iter().zip(&seen).map(|(numbers, seen)| Run::new(numbers, seen));
        let (runs, code_of): (Vec<_>, Vec<_>) = runs.collect::<Option<_>>()?;
        for cell in codes.chunks_mut(runs.len()) {
            cell.iter_mut()
                .zip(&code_of)
                .for_each(|(code, of)| *code = of.get(usize::from(*code)).copied().unwrap_or(0));
        }
        let layout = RunLayout::new(precision, width, runs, restriction.len as f64 / restriction.cells() as f64);
        Some(Self { layout: layout.into(), starts, codes })
    }
}

/// Returns the places in a cell of the unknowns inside each entity that has any.
fn entities(element: Element) -> Vec<Vec<usize>> {
    let (functionals, mut entities) = (element.functionals(), BTreeMap::<_, Vec<_>>::new());
    for (number, functional) in functionals.iter().cycle().take(element.size()).enumerate() {
        entities.entry(element.cell.shape.entity_at(functional.point)).or_default().push(number);
    }
    entities.into_values().collect()
}

/// Returns where some numbers of a cell start, and which of the arrangements `seen` they have. A new one is added.
#[inline]
fn locate(cell: &[Entry], numbers: &[usize], seen: &mut Vec<Vec<Entry>>) -> Option<(Entry, usize)> {
    let entries = || numbers.iter().map(|&number| cell[number]);
    if cell[numbers[0]].index().is_none() {
        return entries().all(|entry| entry.index().is_none()).then_some((Entry::ABSENT, 0));
    }
    for (known, arrangement) in seen.iter().enumerate() {
        // The signs are the top bits, so they agree if the difference has none.
        let start = cell[numbers[0]].0.wrapping_sub(arrangement[0].0);
        let is_inside = start as usize + numbers.len() <= Entry::MAX_LEN;
        if is_inside && entries().zip(arrangement).all(|(entry, offset)| entry.0.wrapping_sub(offset.0) == start) {
            return Some((Entry(start), known));
        }
    }
    let start = entries().map(Entry::index).min()??;
    seen.push(entries().map(|entry| Entry(entry.0 - start as u32)).collect());
    (seen.len() <= MOST_ARRANGEMENTS).then(|| (Entry::new(start, false), seen.len() - 1))
}
