//! Whether a mesh is too far from the origin for `f32` to hold its positions.

use sumfact_mesh::Mesh;

/// The largest coordinate of a mesh, in units of its own size and of its cells'.
pub(crate) struct Remoteness {
    pub of_mesh: f64,
    of_cells: f64,
}

impl Remoteness {
    pub fn of(mesh: &Mesh) -> Self {
        let empty = [[f64::INFINITY, f64::NEG_INFINITY]; 3];
        let widen = |[low, high]: [f64; 2], &x: &f64| [low.min(x), high.max(x)];
        let ratio = |ranges: &[[f64; 2]]| {
            let largest =
                |of: fn(&[f64; 2]) -> f64| ranges[..mesh.space_dimension()].iter().map(of).fold(0.0, f64::max);
            largest(|[low, high]| high.max(-low)) / largest(|[low, high]| high - low).max(f64::MIN_POSITIVE)
        };
        let (mut whole, mut of_cells) = (empty, 0.0_f64);
        for nodes in (0..mesh.cells()).map(|cell| mesh.cell_nodes(cell)) {
            let mut ranges = empty;
            for (axis, values) in nodes.chunks(nodes.len() / mesh.space_dimension()).enumerate() {
                ranges[axis] = values.iter().fold(ranges[axis], widen);
                whole[axis] = ranges[axis].iter().fold(whole[axis], widen);
            }
            of_cells = of_cells.max(ratio(&ranges));
        }
        Self { of_mesh: ratio(&whole), of_cells }
    }

    /// Says whether positions in `f32` lose five bits to the mesh's place, or a thousandth of some cell.
    pub fn needs_f64(&self) -> bool {
        self.of_mesh > 32.0 || self.of_cells > 16384.0
    }
}
