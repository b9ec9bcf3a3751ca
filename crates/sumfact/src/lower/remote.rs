//! Formulas of position in `f32`, on meshes far from the origin.
//!
//! At y = 4·10⁶, as on a map, `f32` counts in steps of 0.25. So the host computes whatever a formula makes of the
//! position and the parameters in `f64`, and only the results are rounded. Meshes near the origin do not come here.

use super::{FormBuilder, InputBuffer, Port};
use sumfact_core::Result;
use sumfact_core::expr::{Expr, Graph, Program, frontier, reaches};
use sumfact_core::form::{Layout, volume};

impl<'g> FormBuilder<'g> {
    /// Returns x, y and z for the host: by cell, then coordinate, then point.
    pub fn positions(&self) -> Result<Vec<f64>> {
        let Some(exact) = &self.domain.exact else { return self.evaluate(None, &self.geometry.position)?.doubles() };
        FormBuilder::at(&Graph::default(), exact, self.at.clone()).positions()
    }

    /// Replays a program of x, y, z and then `inputs`.
    pub fn call_at_points(&mut self, program: &Program, inputs: &[Expr<'g>]) -> Result<Vec<Expr<'g>>> {
        let domain = self.domain;
        let Some(exact) = &domain.exact else { return Ok(program.call(&[&self.geometry.position, inputs].concat())) };
        let graph = Graph::default();
        let mut host = FormBuilder::at(&graph, exact, self.at.clone());
        // The host knows the position and the parameters. The other inputs are on the device, and stay symbols.
        let (position, mut on_device) = (host.geometry.position, Vec::new());
        let mut symbols = Vec::new();
        for input in inputs {
            let parameter = self.parameters.iter().find(|known| known.1.same(*input)).map(|known| &known.0);
            symbols.push(parameter.map_or_else(|| graph.variable(), |parameter| host.parameter(parameter)));
            on_device.extend(symbols.last().filter(|_| parameter.is_none()));
        }
        let outputs = program.call(&[&position[..], &symbols].concat());
        let mut parts = frontier(&outputs, &on_device);
        parts.retain(|&part| reaches(&[part], &position).contains(&true));
        let rounded = self.graph.variables(parts.len());
        if !parts.is_empty() {
            let kernel = host.spec(None, &Port::plain(Layout::Contiguous, self.points(), &parts)).prepare()?;
            let numbers = InputBuffer::rounded(kernel, domain, parts.len() * volume(self.points()))?;
            self.bound.insert(0, (Port::plain(Layout::Interleaved, self.points(), &rounded), numbers));
        }
        Ok(Program::new(&[parts, symbols].concat(), &outputs).call(&[&rounded, inputs].concat()))
    }
}
