//! The rectangular, cylindrical and spherical coordinate systems in which grid points may be given.

use super::card::Card;
use crate::formats::builder::Model;
use crate::formats::frame::{Frame, from_cylindrical, from_spherical};
use crate::geometry::{Vec3, minus};
use std::collections::HashMap;
use sumfact_core::{Result, ensure, error};

/// How many systems may be defined one in the next.
const MOST_NESTED: usize = 100;

/// A system's origin, a point on its z axis, and one in its xz plane.
#[derive(Clone, Copy)]
enum Anchors {
    /// Their coordinates in another system.
    Points(i64, [Vec3; 3]),
    Nodes([u64; 3]),
}

#[derive(Default)]
pub struct Systems {
    /// The system of the grid points that name none.
    pub default: i64,
    /// The system that each node names, or [`Self::UNNAMED`].
    of_nodes: Vec<i64>,
    /// The last letter of each system's card, and its anchors.
    defined: HashMap<i64, (u8, Anchors)>,
    frames: HashMap<i64, Frame>,
}

impl Systems {
    const UNNAMED: i64 = -1;

    pub fn add_node(&mut self, node: u32, system: Option<i64>) {
        self.of_nodes.resize(self.of_nodes.len().max(node as usize + 1), 0);
        self.of_nodes[node as usize] = system.unwrap_or(Self::UNNAMED);
    }

    /// Reads a card `CORD1R` to `CORD2S`.
    pub fn define(&mut self, card: &Card) -> Result<()> {
        let (what, kind) = ("a coordinate system", card.name()[5]);
        if card.name()[4] == b'2' {
            let points = [card.point(2)?, card.point(5)?, card.point(8)?];
            let anchors = Anchors::Points(card.integer(1, what)?.unwrap_or(0), points);
            self.defined.insert(card.required(0, what)?, (kind, anchors));
            return Ok(());
        }
        for first in [0, 4] {
            if let Some(id) = card.integer(first, what)? {
                let node = |i: usize| card.required(first + i, "a grid point");
                self.defined.insert(id, (kind, Anchors::Nodes([node(1)?, node(2)?, node(3)?])));
            }
        }
        Ok(())
    }

    /// Moves all nodes to global coordinates.
    pub fn place(mut self, model: &mut Model) -> Result<()> {
        if self.default != 0 || self.of_nodes.iter().any(|&system| system > 0) {
            let nodes = 0..model.points.len();
            model.points = nodes.map(|node| self.node(model, node, 0)).collect::<Result<_>>()?;
        }
        Ok(())
    }

    fn node(&mut self, model: &Model, node: usize, depth: usize) -> Result<Vec3> {
        let system = self.of_nodes.get(node).map_or(0, |&id| if id == Self::UNNAMED { self.default } else { id });
        self.global(model, system, model.points[node], depth)
    }

    fn global(&mut self, model: &Model, system: i64, local: Vec3, depth: usize) -> Result<Vec3> {
        if system == 0 {
            return Ok(local);
        }
        let &(kind, anchors) = self.defined.get(&system).ok_or_else(|| {
            error!(Mesh, "no card CORD1R to CORD2S defines coordinate system {system}; add it, or export in system 0")
        })?;
        if !self.frames.contains_key(&system) {
            ensure!(depth < MOST_NESTED, Mesh, "coordinate system {system} is defined through itself; break the cycle");
            let mut anchor = |i: usize| match anchors {
                Anchors::Points(within, points) => self.global(model, within, points[i], depth + 1),
                Anchors::Nodes(tags) => {
                    let missing = || error!(Mesh, "coordinate system {system} uses the missing grid point {}", tags[i]);
                    self.node(model, model.find_node(tags[i]).ok_or_else(missing)? as usize, depth + 1)
                }
            };
            let [a, b, c] = [anchor(0)?, anchor(1)?, anchor(2)?];
            let mut frame = Frame::spanned(a, minus(b, a), minus(c, a))?;
            frame.axes.rotate_left(1);
            self.frames.insert(system, frame);
        }
        Ok(self.frames[&system].place(match kind {
            b'C' => from_cylindrical(local),
            b'S' => from_spherical(local),
            _ => local,
        }))
    }
}
