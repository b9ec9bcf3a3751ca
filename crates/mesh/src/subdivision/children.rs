//! The cells that each shape is cut into.

use crate::LocalEntity;
use crate::geometry::{Vec3, cross, dot, minus};
use sumfact_core::shape::{CellShape, combine};

/// A cell inside another: its shape, and for each of its corners the parent's entity at whose centre it lies.
pub(super) type Child = (CellShape, Vec<&'static LocalEntity>);

/// The two ways of cutting cells.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cut {
    /// Into cells with edges of half the length, mostly of the same shape.
    Refine,
    /// Into a tensor cell at each corner.
    Split,
}

/// Returns the children, all with the parent's orientation. A tetrahedron's four at its corners come first, and then
/// four around each of the three lines that join the middles of opposite edges: the one from edge (0, k) is the k-th.
pub(super) fn children(shape: CellShape, cut: Cut) -> Vec<Child> {
    let places = shape.cube_corners().len();
    // Each corner of a child is first a bit set of the places of the parent's corners.
    let sets: Vec<Vec<u8>> = if shape == CellShape::Pyramid {
        let tetrahedra = [(1, 2), (2, 8), (8, 4), (4, 1)].map(|(a, b)| vec![a | b, 15, a | 16, b | 16]);
        halves(places).chain([vec![18, 17, 24, 20, 15]]).chain(tetrahedra).collect()
    } else {
        let (mut all, mut stride) = (vec![vec![1]], 1);
        for &dimension in shape.factors() {
            let spread =
                |set: u8, factor: u8| (0..4).filter(|k| factor >> k & 1 == 1).map(|k| set << (k * stride)).sum();
            let times = |child: &[u8], piece: &[u8]| {
                Vec::from_iter(piece.iter().flat_map(|&factor| child.iter().map(move |&set| spread(set, factor))))
            };
            all = of_simplex(dimension, cut)
                .iter()
                .flat_map(|piece| all.iter().map(|child| times(child, piece)))
                .collect();
            stride *= dimension + 1;
        }
        all
    };
    let entity = |&set: &u8| {
        let corners = (0..places).filter(|place| set >> place & 1 == 1).map(|place| 1 << shape.cube_corners()[place]);
        LocalEntity::containing(shape, corners.sum())
    };
    let child = |sets: Vec<u8>| {
        let mut corners: Vec<_> = sets.iter().map(entity).collect();
        let own = match (cut, corners.len()) {
            (Cut::Split, _) => CellShape::tensor(shape.dimension()),
            (_, 4) if shape.dimension() == 3 => CellShape::Tetrahedron,
            _ => shape,
        };
        let edge = |k: usize| minus(centre(shape, corners[k]), centre(shape, corners[0]));
        if own == CellShape::Tetrahedron && dot(cross(edge(1), edge(2)), edge(3)) < 0.0 {
            corners.swap(0, 1);
        }
        (own, corners)
    };
    sets.into_iter().map(child).collect()
}

/// Returns the centre of an entity in the reference cell.
pub(super) fn centre(shape: CellShape, entity: &LocalEntity) -> Vec3 {
    combine(entity.corners().iter().map(|&corner| (1.0 / entity.corners().len() as f64, shape.corner_point(corner))))
}

/// Returns the copies of a cell at half its size, one at each corner.
fn halves(corners: usize) -> impl Iterator<Item = Vec<u8>> {
    (0..corners).map(move |own| (0..corners).map(|other| 1 << own | 1 << other).collect())
}

fn of_simplex(dimension: usize, cut: Cut) -> Vec<Vec<u8>> {
    if cut == Cut::Split {
        // The axes lead to the other corners in turn. From an odd corner they are left-handed, so one is reversed.
        let set = |corner: usize, vertex: u8| {
            let others = vertex ^ (corner % 2) as u8;
            let below = others % (1 << corner);
            below | 1 << corner | (others - below) << 1
        };
        return (0..=dimension).map(|corner| (0..1 << dimension).map(|vertex| set(corner, vertex)).collect()).collect();
    }
    // The edges of a tetrahedron come in three opposite pairs. The other four middles make a ring around each pair.
    let around = |k: usize| {
        let [axis, a, b] = [0, 1, 2].map(|step| [3, 5, 9][(k + step) % 3]);
        [(a, b), (b, 15 - a), (15 - a, 15 - b), (15 - b, a)].map(|(a, b)| vec![axis, 15 - axis, a, b])
    };
    let inner = match dimension {
        2 => vec![vec![6, 5, 3]],
        3 => (0..3).flat_map(around).collect(),
        _ => Vec::new(),
    };
    halves(dimension + 1).chain(inner).collect()
}
