//! Meshes of several bodies, and pieces of a mesh.

use sumfact_core::Result;
use sumfact_mesh::{Arrays, Bodies, Mesh};

type Point = [f64; 3];

/// Blocks of cells, none of which shares a point with another.
#[derive(Default)]
struct Blocks {
    dimension: usize,
    order: usize,
    points: Vec<Point>,
    cells: Vec<usize>,
}

impl Blocks {
    fn new(dimension: usize, order: usize) -> Self {
        Self { dimension, order, ..Self::default() }
    }

    /// Adds the image of the unit box, with `side` cells along each axis.
    fn with(mut self, side: usize, map: impl Fn(Point) -> Point) -> Self {
        let (d, order, first) = (self.dimension as u32, self.order, self.points.len());
        let grid = |n: usize| (0..n.pow(d)).map(move |k| [k % n, k / n % n, k / n / n]);
        let n = side * order + 1;
        self.points.extend(grid(n).map(|at| map(at.map(|i| i as f64 / (n - 1) as f64))));
        for cell in grid(side) {
            let index = |node: [usize; 3]| (0..3).rev().fold(0, |index, a| index * n + cell[a] * order + node[a]);
            self.cells.extend(grid(order + 1).map(|node| first + index(node)));
        }
        self
    }

    /// Adds a box between two corners.
    fn cuboid(self, side: usize, low: Point, high: Point) -> Self {
        self.with(side, |x| [0, 1, 2].map(|c| low[c] + (high[c] - low[c]) * x[c]))
    }

    /// Makes the mesh, after a `map` into a space of this dimension.
    fn placed(&self, bodies: Bodies, space_dimension: usize, map: impl Fn(Point) -> Point) -> Result<Mesh> {
        let points: Vec<_> = self.points.iter().flat_map(|&x| map(x).into_iter().take(space_dimension)).collect();
        let Self { dimension, order, ref cells, .. } = *self;
        let arrays = Arrays { dimension, space_dimension, order, points: &points, cells, bodies, ..Arrays::default() };
        Mesh::from_arrays(&arrays)
    }

    /// Returns what becomes of the blocks as they are, sheared, tiny, far away and bent: outer faces, or an error.
    fn outcomes(&self, bodies: Bodies) -> Vec<Result<usize>> {
        let d = self.dimension;
        let flat = |x: Point| [0, 1, 2].map(|c| if c < d { x[c] } else { 0.0 });
        let shear = |[x, y, z]: Point| [x + 0.7 * y - 0.2 * z, y - 0.4 * x, z + 0.3 * y];
        let bend = |[x, y, z]: Point| [x + 0.1 * y * y, y + 0.05 * x * x, z + 0.1 * x * y];
        let mut meshes = vec![
            self.placed(bodies, d, flat),
            self.placed(bodies, 3, |x| shear(flat(x))),
            self.placed(bodies, d, |x| shear(flat(x)).map(|x| 1e-9 * x)),
            self.placed(bodies, d, |x| shear(flat(x)).map(|x| 4e6 + x)),
        ];
        meshes.extend((self.order > 1).then(|| self.placed(bodies, d, |x| bend(flat(x)))));
        meshes.into_iter().map(|mesh| mesh.map(|mesh| mesh.outer_faces().len())).collect()
    }

    #[track_caller]
    fn assert_refused(&self, bodies: Bodies, words: &str) {
        for (k, outcome) in self.outcomes(bodies).into_iter().enumerate() {
            let fits = outcome.as_ref().is_err_and(|error| error.to_string().contains(words));
            assert!(fits, "{}D, order {}, placement {k}: {outcome:?}", self.dimension, self.order);
        }
    }

    #[track_caller]
    fn assert_outer_faces(&self, bodies: Bodies, count: usize) {
        for (k, outcome) in self.outcomes(bodies).into_iter().enumerate() {
            assert_eq!(outcome.ok(), Some(count), "{}D, order {}, placement {k}", self.dimension, self.order);
        }
    }
}

/// Returns the unit box in each dimension, straight and curved, with the number of faces on each of its sides.
fn unit_boxes() -> impl Iterator<Item = (Blocks, usize)> {
    let unit = |(d, order)| (Blocks::new(d, order).cuboid(3, [0.0; 3], [1.0; 3]), 3usize.pow(d as u32 - 1));
    [(1, 1), (2, 1), (3, 1), (1, 2), (2, 2), (3, 2)].into_iter().map(unit)
}

#[test]
fn matching_bodies_are_refused_fused_or_left_apart() {
    for (unit, side) in unit_boxes() {
        let pair = unit.cuboid(3, [1.0 + 1e-8, 0.0, 0.0], [2.0, 1.0, 1.0]);
        pair.assert_refused(Bodies::Refuse, "touch, but share no face");
        pair.assert_outer_faces(Bodies::Apart, 4 * pair.dimension * side);
        pair.assert_outer_faces(Bodies::Fuse, (4 * pair.dimension - 2) * side);
    }
}

#[test]
fn bodies_whose_faces_do_not_match_cannot_be_fused() {
    // One is meshed more finely, one is much smaller than a cell, and one touches only near an edge.
    for (side, low, high) in [(4, 0.0, 1.0), (1, 0.4, 0.41), (2, 0.95, 2.0)] {
        for (unit, _) in unit_boxes().filter(|(unit, _)| unit.dimension > 1) {
            let pair = unit.cuboid(side, [1.0, low, low], [2.0, high, high]);
            pair.assert_refused(Bodies::Refuse, "touch");
            pair.assert_refused(Bodies::Fuse, "do not match");
        }
    }
}

#[test]
fn overlapping_bodies_are_refused() {
    // A shifted copy, an exact one, one inside a cell, and one that pokes in at a corner.
    for (low, high) in [(0.37, 1.37), (0.0, 1.0), (0.4, 0.41), (0.9, 2.0)] {
        for (unit, _) in unit_boxes() {
            let pair = unit.cuboid(3, [low; 3], [high; 3]);
            pair.assert_refused(Bodies::Refuse, "overlap");
            pair.assert_refused(Bodies::Fuse, "overlap");
        }
    }
    // Two needles cross far from their vertices and their centres.
    let needle = Blocks::new(2, 1).cuboid(1, [0.0, 0.3, 0.0], [1.0, 0.31, 0.0]);
    needle.cuboid(1, [0.2, 0.0, 0.0], [0.21, 1.0, 0.0]).assert_refused(Bodies::Refuse, "overlap");
}

#[test]
fn bodies_may_have_a_thin_gap_or_meet_at_a_corner() {
    for low in [[1.001, 0.0, 0.0], [1.001, 0.2, 0.1], [1.0, 1.0, 0.0], [1.0; 3]] {
        for (unit, side) in unit_boxes().filter(|(unit, _)| unit.dimension > 1 || low[0] > 1.0) {
            let pair = unit.cuboid(3, low, low.map(|x| x + 1.0));
            pair.assert_outer_faces(Bodies::Refuse, 4 * pair.dimension * side);
            pair.assert_outer_faces(Bodies::Fuse, 4 * pair.dimension * side);
        }
    }
}

#[test]
fn bodies_that_share_only_the_ends_of_their_interface_are_two() {
    let mut pair = Blocks::new(2, 1).cuboid(2, [0.0; 3], [1.0; 3]).cuboid(2, [1.0, 0.0, 0.0], [2.0, 1.0, 0.0]);
    pair.cells.iter_mut().filter(|point| [9, 15].contains(point)).for_each(|point| *point -= 7);
    pair.assert_refused(Bodies::Refuse, "touch");
    pair.assert_outer_faces(Bodies::Fuse, 12);
}

#[test]
fn fusing_leaves_a_slit_open() {
    // A ring whose ends meet is one body.
    let ring = |[r, t, _]: Point| {
        let (sine, cosine) = (std::f64::consts::TAU * t).sin_cos();
        [(1.0 + r) * cosine, (1.0 + r) * sine, 0.0]
    };
    let slit = Blocks::new(2, 1).with(8, ring);
    slit.assert_outer_faces(Bodies::Refuse, 32);
    slit.with(8, |[r, t, _]| ring([1.0 + r, t + 0.5, 0.0])).assert_outer_faces(Bodies::Fuse, 48);
}

#[test]
fn a_body_that_runs_into_itself_is_refused() {
    for (dimension, order) in [(2, 1), (2, 2), (3, 1)] {
        let coil = Blocks::new(dimension, order).with(8, |[r, t, z]| {
            let (sine, cosine) = (1.1 * std::f64::consts::TAU * t).sin_cos();
            [(1.0 + r) * cosine, (1.0 + r) * sine, z]
        });
        coil.assert_refused(Bodies::Refuse, "overlaps itself");
        coil.assert_refused(Bodies::Fuse, "overlaps itself");
        coil.assert_outer_faces(Bodies::Apart, 2 * dimension * 8_usize.pow(dimension as u32 - 1));
    }
}

#[test]
fn one_part_of_a_parallel_mfem_mesh_is_refused() -> Result<()> {
    let part = |groups: usize| {
        let cells = "MFEM mesh v1.2 \n dimension 1 elements 1 1 1 0 1 boundary 0 vertices 2 1 0 1";
        format!("{cells} mfem_serial_mesh_end communication_groups number_of_groups {groups}").into_bytes()
    };
    assert!(Mesh::parse(&part(2), Bodies::default()).unwrap_err().to_string().contains("one partition"));
    assert_eq!(
        [Mesh::parse(&part(1), Bodies::default())?.cells(), Mesh::parse(&part(2), Bodies::Apart)?.cells()],
        [1, 1]
    );
    Ok(())
}
