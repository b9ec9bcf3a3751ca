//! The bake-off problems of the Center for Efficient Exascale Discretizations (CEED), two vector masses, and
//! diffusion on tetrahedra.

use clap::ValueEnum;
use serde::Serialize;
use std::f64::consts::PI;
use std::fmt;
use sumfact::{
    CellShape, Coefficient, Expr, Family, Mesh, Point, Quadrature, Result, Scalar, Space, SpaceBuilder, Term,
};
use sumfact_core::budget::ensure_memory;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum BakeOffProblem {
    Bp1,
    Bp2,
    Bp3,
    Bp4,
    Bp5,
    Bp6,
    Hcurl,
    Hdiv,
    Tets,
}

use BakeOffProblem::*;

impl BakeOffProblem {
    pub fn is_diffusion(self) -> bool {
        matches!(self, Bp3 | Bp4 | Bp5 | Bp6 | Tets)
    }

    /// Says whether the quadrature points are the nodes.
    pub fn is_collocated(self) -> bool {
        matches!(self, Bp5 | Bp6)
    }

    pub fn family(self) -> Family {
        match self {
            Hcurl => Family::Hcurl,
            Hdiv => Family::Hdiv,
            _ => Family::H1,
        }
    }

    /// Returns the number of entries in a function's value.
    pub fn components(self) -> usize {
        if matches!(self, Bp1 | Bp3 | Bp5 | Tets) { 1 } else { 3 }
    }

    /// Returns the nodes of the first component along each axis of a row of `cells` cells.
    pub fn nodes(self, order: usize, cells: usize) -> [usize; 3] {
        let (open, closed) = (order * cells, order * cells + 1);
        match self {
            Hcurl => [open, closed, closed],
            Hdiv => [closed, open, open],
            _ => [closed; 3],
        }
    }

    /// Returns the number of cells along an edge of the cube whose unknowns are closest to `size`.
    pub fn side(self, order: usize, size: usize) -> usize {
        let dofs = |side| self.components() * self.nodes(order, side).iter().product::<usize>();
        (1..=(size as f64).cbrt() as usize + 1).min_by_key(|&side| dofs(side).abs_diff(size)).unwrap_or(1)
    }

    pub fn space<T: Scalar>(self, order: usize) -> SpaceBuilder<T> {
        let rule = if self.is_collocated() { Quadrature::Lobatto(order + 1) } else { Quadrature::Gauss(order + 2) };
        let copies = if self.family() == Family::H1 { self.components() } else { 1 };
        let space = Space::builder(self.family(), order).components(copies);
        if self == Tets { space } else { space.quadrature(rule) }
    }

    pub fn term(self) -> Term {
        if self.is_diffusion() { Term::diffusion(1.0) } else { Term::mass(1.0) }
    }

    /// Returns the function with `formula` in every component.
    pub fn filled(self, formula: impl for<'g> FnOnce(Point<'g>) -> Expr<'g>) -> Coefficient {
        if self.components() == 1 { Coefficient::scalar(formula) } else { Coefficient::vector(|p| [formula(p); 3]) }
    }

    /// Says in words what the operator is.
    pub fn description(self) -> String {
        let vector = if self.components() == 1 { "" } else { "vector " };
        let collocated = if self.is_collocated() { "collocated " } else { "" };
        let cells = if self == Tets { " on tetrahedra" } else { "" };
        format!("{collocated}{vector}{}{cells}", if self.is_diffusion() { "diffusion" } else { "mass" })
    }
}

impl fmt::Display for BakeOffProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// Makes the unit cube from `side`³ trilinear cells, with the inner vertices moved so that the cells are not affine.
/// With `is_cut`, each is six straight tetrahedra.
pub fn deformed_cube(side: usize, is_cut: bool) -> Result<Mesh> {
    let ends = side + 1;
    // A tetrahedron for each way along the edges from the first corner to the last.
    let ways = [[0, 1, 3, 7], [0, 5, 1, 7], [0, 3, 2, 7], [0, 2, 6, 7], [0, 4, 5, 7], [0, 6, 4, 7]];
    let corners = if is_cut { ways.concat() } else { (0..8).collect() };
    ensure_memory(if is_cut { 216.0 } else { 88.0 } * ends.pow(3) as f64, "the mesh", "lower --sizes")?;
    let digits = |number: usize, base: usize| [number % base, number / base % base, number / base / base];
    let (mut points, mut cells) =
        (Vec::with_capacity(3 * ends.pow(3)), Vec::with_capacity(corners.len() * side.pow(3)));
    for [x, y, z] in (0..ends.pow(3)).map(|point| digits(point, ends).map(|i| i as f64 / side as f64)) {
        let shift = 0.1 * (PI * x).sin() * (PI * y).sin() * (PI * z).sin();
        points.extend([x + shift, y + 0.7 * shift, z - 0.5 * shift]);
    }
    for [i, j, k] in (0..side.pow(3)).map(|cell| digits(cell, side)) {
        cells.extend(
            corners.iter().map(|&corner| digits(corner, 2)).map(|[a, b, c]| i + a + ends * (j + b + ends * (k + c))),
        );
    }
    Mesh::builder(3, &points, &cells).shape(if is_cut { CellShape::Tetrahedron } else { CellShape::Hexahedron }).build()
}
