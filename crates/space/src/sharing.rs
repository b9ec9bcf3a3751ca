//! The unknowns that several ranks have.

use std::collections::BTreeMap;
use sumfact_core::Sharing;
use sumfact_core::element::Element;
use sumfact_core::shape::SHAPES;
use sumfact_mesh::{Interface, SharedEntity};

/// Places the shared ones among `len` unknowns, and notes in `ends` where those of each shared entity end.
pub(crate) fn place_shared(interface: &Interface, element: Element, len: usize, ends: &mut [u32]) -> Sharing {
    let sizes = SHAPES.map(|shape| element.inside(shape));
    let size = |run: &[SharedEntity]| sizes[run[0].shape as usize];
    let runs = || interface.shared.chunk_by(|a, b| a.entity == b.entity).filter(|run| size(run) > 0);
    let is_ghost = |run: &[SharedEntity]| run[0].rank < interface.rank;
    let private = len - runs().map(size).sum::<usize>();
    let owned = len - runs().filter(|run| is_ghost(run)).map(size).sum::<usize>();
    let (mut next, mut neighbours) = ([private, owned], BTreeMap::<_, Vec<_>>::new());
    for run in runs() {
        let end = &mut next[usize::from(is_ghost(run))];
        let places = (*end - private) as u32..(*end - private + size(run)) as u32;
        run.iter().for_each(|other| neighbours.entry(other.rank as usize).or_default().extend(places.clone()));
        *end += size(run);
        ends[run[0].entity as usize] = *end as u32;
    }
    Sharing { private, owned, len, neighbours }
}
