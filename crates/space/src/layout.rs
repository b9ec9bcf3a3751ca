//! Where an element's unknowns lie in the reference cell, and how each orientation permutes them.

use sumfact_core::Entry;
use sumfact_core::element::{Element, Family, Nodes};
use sumfact_mesh::{LocalEntity, Orientation};

/// One of an element's unknowns: its component, and where its node lies in the reference cell.
#[derive(Clone, Copy)]
pub(crate) struct Unknown {
    /// The position in the cell's own order.
    pub(crate) local: usize,
    pub(crate) component: usize,
    /// The node along each axis.
    node: [usize; 3],
    /// Along each axis: 0 on the low face, 2 on the high face and 1 between them.
    digits: [usize; 3],
}

impl Unknown {
    /// Returns all of an element's unknowns, in order.
    pub(crate) fn all(element: Element) -> impl Iterator<Item = Self> {
        let block = element.size() / element.components;
        (0..element.size()).map(move |local| {
            let (component, k) = (local / block, local % block);
            let [nx, ny, _] = element.shape(component);
            let node = [k % nx, k / nx % ny, k / nx / ny];
            let digits = [0, 1, 2].map(|axis| match element.nodes(component, axis) {
                Nodes::Closed(_) if node[axis] == 0 => 0,
                Nodes::Closed(n) if node[axis] == n - 1 => 2,
                _ => 1,
            });
            Self { local, component, node, digits }
        })
    }

    /// Says whether the unknown lies on a side of the cell.
    pub(crate) fn is_on(&self, side: usize) -> bool {
        self.digits[side / 2] == side % 2 * 2
    }

    /// Returns a key that sorts an entity's unknowns in the common frame, and whether the cell sees this one negated.
    fn in_frame(&self, element: Element, entity: &LocalEntity, orientation: Orientation) -> ([usize; 4], bool) {
        let (shape, mut node) = (element.shape(self.component), [0; 3]);
        for (k, &axis) in entity.axes().iter().enumerate() {
            node[orientation.axis(k)] =
                if orientation.reverses(k) { shape[axis] - 1 - self.node[axis] } else { self.node[axis] };
        }
        let [x, y, z] = node;
        match (element.family, entity.axes().iter().position(|&axis| axis == self.component)) {
            (Family::Hcurl | Family::Hdiv, Some(k)) => ([orientation.axis(k), z, y, x], orientation.reverses(k)),
            (Family::Hdiv, None) => ([0, z, y, x], orientation.opposes_normal(self.component)),
            _ => ([z, y, x, self.component], false),
        }
    }
}

/// The unknowns of an element that lie inside one vertex, edge, face or interior, and how each orientation permutes
/// them.
pub(crate) struct EntityUnknowns {
    /// The entity's number.
    pub(crate) number: usize,
    pub(crate) entity: LocalEntity,
    /// For each orientation, the local position of each unknown with its offset in the entity and its sign.
    /// There is one table if all orientations would have the same, or if the entity is the interior.
    pub(crate) tables: Vec<Vec<(u32, Entry)>>,
}

impl EntityUnknowns {
    /// Returns the blocks of the entities that have unknowns.
    pub(crate) fn all(element: Element) -> Vec<Self> {
        let local_entities = LocalEntity::all(element.dimension);
        let mut unknowns = vec![Vec::new(); local_entities.len()];
        for unknown in Unknown::all(element) {
            let digits = unknown.digits[..element.dimension].iter().rev();
            unknowns[digits.fold(0, |number, digit| 3 * number + digit)].push(unknown);
        }
        let block = |(number, (entity, unknowns)): (usize, (LocalEntity, Vec<Unknown>))| {
            let table = |orientation| {
                let key = |u: &Unknown| (u.in_frame(element, &entity, Orientation(orientation)), u.local);
                let mut keyed: Vec<_> = unknowns.iter().map(key).collect();
                keyed.sort_unstable();
                (0..).zip(keyed).map(|(k, ((_, negated), local))| (local as u32, Entry::new(k, negated))).collect()
            };
            let rank = entity.axes().len();
            let mut tables: Vec<_> =
                (0..if rank < element.dimension { [1, 2, 8][rank] } else { 1 }).map(table).collect();
            if tables.iter().all(|table| *table == tables[0]) {
                tables.truncate(1);
            }
            Self { number, entity, tables }
        };
        local_entities.into_iter().zip(unknowns).enumerate().map(block).filter(|block| block.len() > 0).collect()
    }

    pub(crate) fn len(&self) -> usize {
        self.tables[0].len()
    }
}
