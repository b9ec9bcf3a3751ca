//! The points of a cell at which a kernel works, and the steps that take an element's unknowns there.

use super::port::Steps;
use crate::space::Domain;
use std::sync::{Arc, Mutex};
use sumfact_core::element::{Element, Family, FoldedModes, Nodes};
use sumfact_core::form::{AxisTable, Extents};
use sumfact_core::line::{self, Line};
use sumfact_core::rule::Rule;
use sumfact_core::shape::{CellShape, Point};
use sumfact_core::{Matrix, lock};

/// Points of a reference cell, with their weights. Clones share the tables of the basis functions.
#[derive(Clone)]
pub(crate) enum Points {
    /// On a tensor cell: a line along each axis. The unknowns get there by sum factorization.
    Grid(Vec<Line>),
    /// On another cell: a list, which counts as one line along x. The unknowns get there by one dense matrix.
    List(Arc<List>),
}

/// The points of a cell that is not a tensor product.
pub(crate) struct List {
    rule: Rule,
    /// If the points stand for [modes](Element::modes), and so have no positions, the degree of those.
    modes: Option<usize>,
    /// If those are folded, the steps for the one element that they serve.
    folded: Option<FoldedModes>,
    tables: Mutex<Vec<(Element, Vec<Matrix>)>>,
}

impl Points {
    /// Returns the rule that a line stands for, on the cells of a domain or on the side of them that it is about.
    pub fn of(domain: &Domain, line: &Line) -> Self {
        let shape = domain.cell.shape;
        if shape.is_tensor() {
            let mut lines = vec![line.clone(); domain.dimension];
            if let Some((axis, _)) = domain.ends {
                // Sweeps need symmetric points, so both ends of the axis are visited, and `Geometry::on_face` picks one.
                lines[axis] = Line { points: vec![0.0, 1.0], weights: vec![1.0; 2] };
            }
            return Self::Grid(lines);
        }
        let Some((side, entity)) = domain.side().and_then(|side| Some((side, shape.side(side)?))) else {
            return Self::list(Rule::of_line(shape, line), None);
        };
        let Rule { points, weights } = Rule::of_line(domain.cell.face(side).shape, line);
        Self::list(
            Rule { points: points.into_iter().map(|point| shape.on_entity(entity, point)).collect(), weights },
            None,
        )
    }

    /// Returns some points of a cell that is not a tensor product, each with the weight 1.
    pub fn listed(points: Vec<Point>) -> Self {
        Self::list(Rule { weights: vec![1.0; points.len()], points }, None)
    }

    /// Returns the nodes of one block of an element.
    pub fn nodes(element: Element, block: usize) -> Self {
        if !element.is_tensor() {
            return Self::listed(element.functionals().iter().map(|it| it.point).collect());
        }
        let line = |axis| match element.nodes(block, axis) {
            Nodes::Closed(n) => Line::lobatto(n),
            Nodes::Open(n) => Line::gauss(n),
        };
        Self::Grid((0..element.dimension()).map(line).collect())
    }

    /// Returns the orthonormal polynomials up to a degree, which serve as points for an integrand whose factors are
    /// constant in the cell.
    pub fn modes(shape: CellShape, degree: usize) -> Self {
        let count = Element { family: Family::L2, ..Element::lagrange(shape, degree) }.size();
        Self::list(Rule { points: vec![[f64::NAN; 3]; count], weights: vec![1.0; count] }, Some(degree))
    }

    fn list(rule: Rule, modes: Option<usize>) -> Self {
        Self::List(List { rule, modes, folded: None, tables: Mutex::default() }.into())
    }

    /// Returns the same modes for an integrand with this one element, [folded](FoldedModes) if that is faster.
    pub fn modes_of(element: Element, degree: usize) -> Self {
        let mut points = Self::modes(element.cell.shape, degree);
        if let (Self::List(list), Some(folded)) = (&mut points, FoldedModes::new(element, degree)) {
            let tables = vec![(element, folded.tables.iter().map(|table| table.times(&folded.fold)).collect())];
            *list =
                List { rule: list.rule.clone(), modes: list.modes, folded: Some(folded), tables: tables.into() }.into();
        }
        points
    }

    /// Returns the modes in two steps, if they are folded. Derivatives are then by their own coordinates.
    pub(super) fn folded(&self) -> Option<&FoldedModes> {
        if let Self::List(list) = self { list.folded.as_ref() } else { None }
    }

    /// Returns the line along each axis of a grid, and none for a list.
    pub fn lines(&self) -> &[Line] {
        if let Self::Grid(lines) = self { lines } else { &[] }
    }

    pub fn extents(&self) -> Extents {
        match self {
            Self::Grid(lines) => [0, 1, 2].map(|axis| lines.get(axis).map_or(1, |line| line.points.len())),
            Self::List(list) => [list.rule.points.len(), 1, 1],
        }
    }

    /// Returns the measure of the reference cell or face, as the weights give it.
    pub fn measure(&self) -> f64 {
        if let Self::List(list) = self { list.rule.weights.iter().sum() } else { 1.0 }
    }

    /// Returns the tables whose product is the weight, and those of the reference coordinates.
    pub(super) fn axis_tables(&self, dimension: usize) -> [Vec<AxisTable>; 2] {
        let Self::List(list) = self else {
            let along = |values: fn(&Line) -> &Vec<f64>| {
                self.lines()
                    .iter()
                    .enumerate()
                    .map(|(axis, line)| AxisTable { axis, values: values(line).clone() })
                    .collect()
            };
            return [along(|line| &line.weights), along(|line| &line.points)];
        };
        let Rule { points, weights } = &list.rule;
        let coordinate = |k: usize| AxisTable { axis: 0, values: points.iter().map(|point| point[k]).collect() };
        let weights = list.modes.is_none().then(|| AxisTable { axis: 0, values: weights.clone() });
        [Vec::from_iter(weights), (0..dimension).map(coordinate).collect()]
    }

    /// Returns the steps from a block of an element to a slot. That is a value (slot 0) or its derivative along axis
    /// `slot − 1`, unless the block is all of a vector element: then it is one of [its quantities](Element::tables).
    pub(super) fn steps(&self, element: Element, block: usize, slot: usize) -> Steps {
        let Self::List(list) = self else {
            let factor = |axis: usize, points| {
                let nodes = element.nodes(block, axis).points();
                if slot == 1 + axis { line::derivatives(&nodes, points) } else { line::values(&nodes, points) }
            };
            return self.lines().iter().enumerate().map(|(axis, line)| (axis, factor(axis, &line.points))).collect();
        };
        let mut tables = lock(&list.tables);
        let place = tables.iter().position(|known| known.0 == element).unwrap_or_else(|| {
            tables.push((
                element,
                list.modes.map_or_else(|| element.tables(&list.rule.points), |degree| element.modes(degree)),
            ));
            tables.len() - 1
        });
        vec![(0, tables[place].1[slot].clone())]
    }
}

impl PartialEq for Points {
    fn eq(&self, other: &Self) -> bool {
        if let (Self::List(a), Self::List(b)) = (self, other) {
            a.rule == b.rule
        } else {
            self.lines() == other.lines()
        }
    }
}
