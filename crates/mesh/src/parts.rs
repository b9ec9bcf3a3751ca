//! The vertices, edges, faces and interior of the reference cell, and the ways in which cells see them.

/// One of the 3^d parts of the reference cell.
///
/// Part number Σ digit(axis) · 3^axis lies at the low end of each axis whose digit is 0, at the high end where it is 2,
/// and extends along the axes where it is 1.
#[derive(Clone, Debug)]
pub struct Part {
    axes: Vec<usize>,
    corners: Vec<usize>,
}

impl Part {
    /// Returns the parts of a cell, by number.
    pub fn all(dimension: usize) -> Vec<Self> {
        let part = |number: usize| {
            let digit = |axis: usize| number / 3usize.pow(axis as u32) % 3;
            let touches = |corner: &usize| (0..dimension).all(|a| digit(a) == 1 || digit(a) == 2 * (corner >> a & 1));
            Self {
                axes: (0..dimension).filter(|&axis| digit(axis) == 1).collect(),
                corners: (0..1 << dimension).filter(touches).collect(),
            }
        };
        (0..3usize.pow(dimension as u32)).map(part).collect()
    }

    /// Returns the number of the part on each side of a cell, and the part itself.
    pub(crate) fn sides(dimension: usize) -> Vec<(usize, Self)> {
        let parts = Self::all(dimension);
        let number = |side: usize| {
            let step = 3usize.pow(side as u32 / 2);
            parts.len() / 2 - step + side % 2 * 2 * step
        };
        (0..2 * dimension).map(|side| (number(side), parts[number(side)].clone())).collect()
    }

    /// Returns the least part of a cell that holds a part of one of its children, all by number, and where along each
    /// axis of the cell the child's part lies, in quarters.
    pub(crate) fn in_parent(dimension: usize, child: usize, number: usize) -> (usize, [usize; 3]) {
        let place = [0, 1, 2].map(|axis| 2 * (child >> axis & 1) + number / 3usize.pow(axis) % 3);
        (place[..dimension].iter().rev().fold(0, |sum, &quarter| 3 * sum + [0, 1, 1, 1, 2][quarter]), place)
    }

    /// Returns the axes along which the part extends, ascending. Their number is its dimension.
    pub fn axes(&self) -> &[usize] {
        &self.axes
    }

    /// Returns the cell's corners that belong to the part, in lexicographic order.
    pub(crate) fn corners(&self) -> &[usize] {
        &self.corners
    }

    /// Returns the vertices of a part with at most four, ascending and padded with `u32::MAX`.
    pub(crate) fn key(&self, vertices: &[u32]) -> [u32; 4] {
        let mut key: [u32; 4] = std::array::from_fn(|k| self.corners.get(k).map_or(u32::MAX, |&c| vertices[c]));
        for (i, j) in [(0, 1), (2, 3), (0, 2), (1, 3), (1, 2)] {
            (key[i], key[j]) = (key[i].min(key[j]), key[i].max(key[j]));
        }
        key
    }

    /// Returns how the cell with these vertices sees the part, if it has one or two dimensions.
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

/// The map from a part's axes in one cell to the frame on which all its cells agree, numbered from 0 to 7.
///
/// That frame starts at the part's least vertex, and its first axis leads to the lesser neighbour of that vertex.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Orientation(pub usize);

impl Orientation {
    /// Says whether the part's `k`-th axis runs backwards in the common frame.
    pub fn reverses(self, k: usize) -> bool {
        k < 2 && self.0 >> k & 1 == 1
    }

    /// Returns which axis of the common frame the part's `k`-th axis is.
    pub fn axis(self, k: usize) -> usize {
        k ^ self.0 >> 2
    }

    /// Says whether the cell's `axis` points against the common frame's normal on a face across it, given |J| > 0.
    pub fn opposes_normal(self, axis: usize) -> bool {
        (self.0.count_ones() as usize + axis) % 2 == 1
    }
}
