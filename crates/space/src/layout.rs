//! Where an element's unknowns lie in the reference cell, and how each orientation permutes them.

use sumfact_core::Entry;
use sumfact_core::element::{Element, Family, Functional};
use sumfact_core::shape::{CellShape, combine};
use sumfact_mesh::vector::{Vec3, dot, minus};
use sumfact_mesh::{LocalEntity, Orientation};

/// One of an element's unknowns.
#[derive(Clone, Copy)]
pub(crate) struct Unknown {
    /// The position in the cell's own order.
    pub(crate) local: usize,
    /// Which copy of a scalar element it belongs to.
    pub(crate) component: usize,
    functional: Functional,
    /// The entity that it lies inside.
    entity: &'static LocalEntity,
}

impl Unknown {
    /// Returns all of an element's unknowns, node by node.
    fn all(element: Element) -> impl Iterator<Item = Self> {
        let (shape, functionals) = (element.cell.shape, element.functionals());
        let (nodes, copies) = (functionals.len(), element.size() / functionals.len());
        functionals.into_iter().enumerate().flat_map(move |(node, functional)| {
            let entity = &LocalEntity::all(shape)[shape.entity_at(functional.point)];
            (0..copies).map(move |component| Self { local: component * nodes + node, component, functional, entity })
        })
    }

    /// Returns those on a side of the cell.
    pub(crate) fn on_side(element: Element, side: u8) -> Vec<Self> {
        let face = LocalEntity::side(element.cell.shape, side).corners();
        Self::all(element).filter(|it| it.entity.corners().iter().all(|corner| face.contains(corner))).collect()
    }
}

/// Coordinates on a vertex, an edge or a face, in which the cells around it name its unknowns alike.
struct Frame {
    origin: Vec3,
    /// The gradients of the coordinates.
    duals: [Vec3; 2],
}

impl Frame {
    fn new(cell: CellShape, entity: &LocalEntity, orientation: Orientation) -> Self {
        let corners = entity.corners();
        let at = |place: usize| (0..corners.len()).find(|&k| orientation.place(entity.shape, k) == place);
        let [origin, u, v] = [0, 1, 2].map(|place| cell.corner_point(corners[at(place).or(at(0)).unwrap_or(0)]));
        let (u, v) = (minus(u, origin), minus(v, origin));
        // An axis that the entity lacks is zero, and counts as a unit vector across the other.
        let ([uu, vv], uv) = ([u, v].map(|axis| dot(axis, axis).max(1.0)), dot(u, v));
        let dual = |own: Vec3, other: Vec3, square: f64| {
            combine([(square, own), (-uv, other)]).map(|x| x / (uu * vv - uv * uv))
        };
        Self { origin, duals: [dual(u, v, vv), dual(v, u, uu)] }
    }

    /// Returns the unknowns in the order of their directions and points, each with whether its direction is reversed.
    fn sorted(&self, family: Family, unknowns: &[Unknown]) -> Vec<(usize, bool)> {
        let coordinates = |vector: Vec3| self.duals.map(|dual| (dot(dual, vector) * f64::from(1 << 20)).round() as i32);
        let key = |unknown: &Unknown| {
            let [x, y] = coordinates(minus(unknown.functional.point, self.origin));
            let tangent = if family == Family::Hcurl { coordinates(unknown.functional.direction) } else { [0; 2] };
            let is_reversed = tangent < [0; 2];
            let [s, t] = tangent.map(|entry| if is_reversed { -entry } else { entry });
            ([t, s, y, x], unknown.component, unknown.local, is_reversed)
        };
        let mut keyed: Vec<_> = unknowns.iter().map(key).collect();
        keyed.sort_unstable();
        keyed.into_iter().map(|(_, _, local, is_reversed)| (local, is_reversed)).collect()
    }
}

/// Returns, for each unknown of the element's [trace](Element::trace) on a side, the cell's unknown that it is.
pub(crate) fn trace(element: Element, side: u8) -> Vec<Entry> {
    let (shape, face, family) = (element.cell.shape, element.cell.face(side.into()), element.family);
    let whole = &LocalEntity::all(face.shape)[LocalEntity::all(face.shape).len() / 2];
    let own = Frame::new(face.shape, whole, Orientation(0))
        .sorted(family, &Vec::from_iter(Unknown::all(element.trace(face))));
    let frame = Frame::new(shape, LocalEntity::side(shape, side), Orientation(0));
    let (mut entries, is_inward) = (vec![Entry::ABSENT; own.len()], family == Family::Hdiv && side.is_multiple_of(2));
    for ((place, a), (local, b)) in own.into_iter().zip(frame.sorted(family, &Unknown::on_side(element, side))) {
        entries[place] = Entry::new(local, a ^ b ^ is_inward);
    }
    entries
}

/// The unknowns of an element that lie inside one vertex, edge, face or interior, and how each orientation permutes
/// them.
pub(crate) struct EntityUnknowns {
    pub(crate) entity: &'static LocalEntity,
    /// For each orientation, the local position of each unknown with its offset in the entity and its sign.
    /// There is one table if all orientations would have the same, or if the entity is the interior.
    pub(crate) tables: Vec<Vec<(u32, Entry)>>,
}

impl EntityUnknowns {
    /// Returns the blocks of the entities that have unknowns.
    pub(crate) fn all(element: Element) -> Vec<Self> {
        let (shape, d) = (element.cell.shape, element.dimension());
        let mut unknowns = vec![Vec::new(); LocalEntity::all(shape).len()];
        Unknown::all(element).for_each(|unknown| unknowns[unknown.entity.number].push(unknown));
        let block = |unknowns: &Vec<Unknown>| {
            let entity = unknowns.first()?.entity;
            let table = |orientation: Orientation| {
                let Some(across) = (0..d).find(|axis| !entity.axes().contains(axis)) else {
                    return (0..).zip(unknowns).map(|(k, it)| (it.local as u32, Entry::new(k, false))).collect();
                };
                let opposes = element.family == Family::Hdiv && orientation.opposes_normal(across);
                let sorted = Frame::new(shape, entity, orientation).sorted(element.family, unknowns);
                (0..)
                    .zip(sorted)
                    .map(|(k, (local, reversed))| (local as u32, Entry::new(k, reversed ^ opposes)))
                    .collect()
            };
            let rank = entity.axes().len();
            let mut tables: Vec<Vec<_>> =
                (0..if rank < d { [1, 2, 8][rank] } else { 1 }).map(Orientation).map(table).collect();
            if tables.iter().all(|table| *table == tables[0]) {
                tables.truncate(1);
            }
            Some(Self { entity, tables })
        };
        unknowns.iter().filter_map(block).collect()
    }
}
