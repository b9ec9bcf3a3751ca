//! The vertices, edges, faces and interior of the reference cell, and the ways in which cells see them.

/// A vertex, an edge, a face or the interior of the reference cell, which has 3^d of them.
///
/// Number Σ digit(axis) · 3^axis lies at the low end of each axis whose digit is 0, at the high end where it is 2,
/// and extends along the axes where it is 1.
#[derive(Clone, Debug)]
pub struct LocalEntity {
    axes: Vec<usize>,
    corners: Vec<usize>,
}

impl LocalEntity {
    /// Returns the entities of a cell, by number.
    pub fn all(dimension: usize) -> Vec<Self> {
        let entity = |number: usize| {
            let digit = |axis: usize| number / 3usize.pow(axis as u32) % 3;
            let touches = |corner: &usize| (0..dimension).all(|a| digit(a) == 1 || digit(a) == 2 * (corner >> a & 1));
            Self {
                axes: (0..dimension).filter(|&axis| digit(axis) == 1).collect(),
                corners: (0..1 << dimension).filter(touches).collect(),
            }
        };
        (0..3usize.pow(dimension as u32)).map(entity).collect()
    }

    /// Returns the number of the entity on each side of a cell, and the entity itself.
    pub(crate) fn sides(dimension: usize) -> Vec<(usize, Self)> {
        let local_entities = Self::all(dimension);
        let number = |side: usize| {
            let step = 3usize.pow(side as u32 / 2);
            local_entities.len() / 2 - step + side % 2 * 2 * step
        };
        (0..2 * dimension).map(|side| (number(side), local_entities[number(side)].clone())).collect()
    }

    /// For entity `number` of a `child` of a refined cell, returns the smallest entity of the parent that contains it,
    /// and its position along each axis of the parent, in quarters.
    pub(crate) fn in_parent(dimension: usize, child: usize, number: usize) -> (usize, [usize; 3]) {
        let place = [0, 1, 2].map(|axis| 2 * (child >> axis & 1) + number / 3usize.pow(axis) % 3);
        (place[..dimension].iter().rev().fold(0, |sum, &quarter| 3 * sum + [0, 1, 1, 1, 2][quarter]), place)
    }

    /// Returns the axes along which the entity extends, ascending. Their number is its dimension.
    pub fn axes(&self) -> &[usize] {
        &self.axes
    }

    /// Returns the cell's corners that belong to the entity, in lexicographic order.
    pub(crate) fn corners(&self) -> &[usize] {
        &self.corners
    }

    /// Returns the vertices of an entity with at most four, ascending and padded with `u32::MAX`.
    pub(crate) fn key(&self, vertices: &[u32]) -> [u32; 4] {
        let mut key: [u32; 4] = std::array::from_fn(|k| self.corners.get(k).map_or(u32::MAX, |&c| vertices[c]));
        for (i, j) in [(0, 1), (2, 3), (0, 2), (1, 3), (1, 2)] {
            (key[i], key[j]) = (key[i].min(key[j]), key[i].max(key[j]));
        }
        key
    }

    /// Returns how the cell with these vertices sees the entity, if it has one or two dimensions.
    #[inline]
    pub(crate) fn orientation(&self, vertices: &[u32]) -> Orientation {
        Orientation(match self.corners[..] {
            [a, b] => usize::from(vertices[a] > vertices[b]),
            [a, b, c, d] => {
                let v = [a, b, c, d].map(|corner| vertices[corner]);
                let origin = (1..4).fold(0, |least, k| if v[k] < v[least] { k } else { least });
                origin | usize::from(v[origin ^ 1] > v[origin ^ 2]) << 2
            }
            _ => 0,
        })
    }
}

/// How a cell's own axes on an edge or a face are flipped and swapped, from 0 to 7, relative to the frame on which all
/// cells around that entity agree.
///
/// That frame starts at the entity's least vertex, and its first axis leads to the lesser neighbour of that vertex.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Orientation(pub usize);

impl Orientation {
    /// Says whether the entity's `k`-th axis runs backwards in the common frame.
    pub fn reverses(self, k: usize) -> bool {
        k < 2 && self.0 >> k & 1 == 1
    }

    /// Returns which axis of the common frame the entity's `k`-th axis is.
    pub fn axis(self, k: usize) -> usize {
        k ^ self.0 >> 2
    }

    /// Says whether the cell's `axis` points against the common frame's normal on a face across it, given |J| > 0.
    pub fn opposes_normal(self, axis: usize) -> bool {
        (self.0.count_ones() as usize + axis) % 2 == 1
    }
}
