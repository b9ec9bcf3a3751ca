//! Formulas of position in `f32`, on meshes far from the origin.
//!
//! At y = 4·10⁶, as on a map, `f32` counts in steps of 0.25. So the host computes whatever a formula makes of the
//! position and the parameters in `f64`, and only the results are rounded. Meshes near the origin do not come here.

use super::{Bound, Parameter, Pass, Port};
use sumfact_core::Result;
use sumfact_core::expr::{Expr, Graph, Program, frontier, reaches};
use sumfact_core::form::{Layout, volume};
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

impl<'g> Pass<'g> {
    /// Returns x, y and z for the host: by cell, then coordinate, then point.
    pub fn positions(&self) -> Result<Vec<f64>> {
        let Some(exact) = &self.domain.exact else { return self.on_host(&self.geometry.position) };
        Pass::along(&Graph::default(), exact, self.lines.clone()).positions()
    }

    /// Replays a program of x, y, z and then `inputs`.
    pub fn call_at_points(&mut self, program: &Program, inputs: &[Expr<'g>]) -> Result<Vec<Expr<'g>>> {
        let domain = self.domain;
        let Some(exact) = &domain.exact else { return Ok(program.call(&[&self.geometry.position, inputs].concat())) };
        let graph = Graph::default();
        let mut host = Pass::along(&graph, exact, self.lines.clone());
        // The host knows the position and the parameters. The other inputs are on the device, and stay symbols.
        let (position, mut on_device) = (host.geometry.position, Vec::new());
        let mut symbols = Vec::new();
        for input in inputs {
            let parameter: Option<&Parameter> =
                self.parameters.iter().find(|known| known.1.same(*input)).map(|known| &known.0);
            symbols.push(parameter.map_or_else(|| graph.variable(), |parameter| host.parameter(parameter)));
            on_device.extend(symbols.last().filter(|_| parameter.is_none()));
        }
        let outputs = program.call(&[&position[..], &symbols].concat());
        let mut parts = frontier(&outputs, &on_device);
        parts.retain(|&part| reaches(&[part], &position).contains(&true));
        let rounded = self.graph.variables(parts.len());
        if !parts.is_empty() {
            let job = host.draft(None, &Port::plain(Layout::Contiguous, self.points(), &parts)).prepare()?;
            let numbers = Bound::rounded(job, domain, parts.len() * volume(self.points()))?;
            self.bound.insert(0, (Port::plain(Layout::Interleaved, self.points(), &rounded), numbers));
        }
        Ok(Program::new(&[parts, symbols].concat(), &outputs).call(&[&rounded, inputs].concat()))
    }
}
