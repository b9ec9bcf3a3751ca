//! Dense quadrature: every basis function at every point, in O(points × functions) work a cell.

mod basis;
mod line;
mod physical;

use crate::function::CaseCoefficient;
use crate::grid::{OuterFace, region};
use crate::{Case, CaseOperator};
use basis::{DenseBasis, PointIndex};
use physical::{CellMap, PointValues, dot, integrand};
use sumfact::{Family, Mesh, Quadrature, Result, Scalar, Space};

/// A case's operator computed by plain dense quadrature, which the library's results are compared with.
pub struct Reference {
    case: Case,
    pub terms: Vec<(CaseOperator, CaseCoefficient)>,
    rule: Vec<(f64, f64)>,
    geometry: DenseBasis,
    cells: Vec<CellData>,
    /// The input and the output.
    ends: [ReferenceEnd; 2],
}

/// A cell's geometry nodes, region and outer faces.
struct CellData {
    nodes: Vec<f64>,
    region: i64,
    /// The axis, the end and the boundary of each outer face.
    faces: Vec<(usize, usize, i64)>,
}

/// The input or the output of a [`Reference`]: a space's basis and numbering, or values at the points.
struct ReferenceEnd {
    /// None for numbers at the points.
    basis: Option<DenseBasis>,
    /// The places and signs of each cell's numbers.
    places: Vec<Vec<(usize, f64)>>,
    len: usize,
}

impl ReferenceEnd {
    /// Makes an end whose cells have `each` numbers of their own, cell after cell.
    fn contiguous(cells: usize, each: usize) -> Self {
        let places = (0..cells).map(|cell| (0..each).map(|i| (cell * each + i, 1.0)).collect()).collect();
        Self { basis: None, places, len: cells * each }
    }
}

/// A quadrature point, with the operator there as a matrix from the input's slots to the output's.
struct QuadraturePoint {
    number: usize,
    at: PointIndex,
    matrix: Vec<Vec<f64>>,
}

/// What a result should be.
pub struct ExpectedResult {
    pub values: Vec<f64>,
    /// The size of the numbers that are summed, which sets the size of the rounding errors.
    pub scale: f64,
}

impl Reference {
    pub fn new<T: Scalar>(case: &Case, spaces: &[Space<T>; 2], outer: &[OuterFace]) -> Result<Self> {
        let (mesh, d): (&Mesh, _) = (spaces[0].mesh(), case.dimension);
        let rule = match case.quadrature {
            Quadrature::Lobatto(points) => line::lobatto(points),
            other => line::gauss(other.points()),
        };
        let abscissae: Vec<_> = rule.iter().map(|point| point.0).chain([0.0, 1.0]).collect();
        let basis = |family, order, components| DenseBasis::new(family, order, d, components, &abscissae);
        let geometry = basis(Family::H1, mesh.geometry_order(), case.space_dimension);
        let cell = |cell| {
            let nodes = mesh.cell_nodes(cell)?;
            let boundary = |(axis, end): (usize, usize)| {
                let corners = (0..1 << d).filter(|corner| corner >> axis & 1 == end);
                let corners =
                    corners.map(|corner| geometry.evaluate([0, 1, 2].map(|i| rule.len() + (corner >> i & 1)), &nodes));
                let corners: Vec<_> = corners.map(|slots| CellMap::new(&slots, d).position).collect();
                outer.iter().find(|face| face.has(&corners)).map(|face| (axis, end, face.boundary))
            };
            let faces = (0..2 * d).map(|side| (side / 2, side % 2)).filter_map(boundary).collect();
            Ok(CellData { nodes, region: region(mesh.cell_tag(cell)?), faces })
        };
        let cells = (0..mesh.cells()).map(cell).collect::<Result<_>>()?;
        let end = |space: &Space<T>| {
            let places = (0..mesh.cells()).map(|cell| space.cell_dofs(cell)).collect::<Result<_>>()?;
            let basis = Some(basis(space.family(), space.order(), case.components));
            Ok(ReferenceEnd { basis, places, len: space.dofs() })
        };
        let mut ends = [end(&spaces[0])?, end(&spaces[1])?];
        if case.form.is_block() {
            let each = entries(case, &PointValues::default()).len() * rule.len().pow(d as u32);
            ends[1] = ReferenceEnd::contiguous(mesh.cells(), each);
        }
        Ok(Self { case: *case, terms: case.terms(), rule, geometry, cells, ends })
    }

    /// Returns the length of the input (0) or the output (1).
    pub fn len(&self, end: usize) -> usize {
        self.ends[end].len
    }

    /// Returns the points and weights of the cell, or of its face at one end of an axis.
    fn points(&self, face: Option<(usize, usize)>) -> Vec<(PointIndex, f64)> {
        let [xs, ys, zs] = [0, 1, 2].map(|axis| match face {
            _ if axis >= self.case.dimension => vec![(0, 1.0)],
            Some((across, end)) if across == axis => vec![(self.rule.len() + end, 1.0)],
            _ => self.rule.iter().map(|point| point.1).enumerate().collect(),
        });
        let mut points = Vec::new();
        for z in &zs {
            ys.iter().for_each(|y| points.extend(xs.iter().map(|x| ([x.0, y.0, z.0], x.1 * y.1 * z.1))));
        }
        points
    }

    fn frame(&self, cell: &CellData, at: PointIndex) -> CellMap {
        CellMap::new(&self.geometry.evaluate(at, &cell.nodes), self.case.dimension)
    }

    /// Returns the position of each quadrature point of each cell.
    pub fn positions(&self) -> Vec<Vec<[f64; 3]>> {
        let points = self.points(None);
        self.cells.iter().map(|cell| points.iter().map(|point| self.frame(cell, point.0).position).collect()).collect()
    }

    /// Visits the points inside a cell and on its outer faces, and returns the largest entry of their matrices.
    fn integrate(&self, cell: usize, mut visit: impl FnMut(&QuadraturePoint)) -> f64 {
        let (cell, mut largest) = (&self.cells[cell], 0.0_f64);
        let faces = cell.faces.iter().map(|&(axis, end, boundary)| (Some((axis, end)), boundary));
        for (face, group) in faces.chain([(None, cell.region)]) {
            let terms: Vec<_> =
                self.terms.iter().filter(|term| (term.0 == CaseOperator::Robin) == face.is_some()).collect();
            if terms.is_empty() && (face.is_some() || !self.case.form.is_block()) {
                continue;
            }
            for (number, (at, weight)) in self.points(face).into_iter().enumerate() {
                let frame = self.frame(cell, at);
                let [trial, test]: [Vec<_>; 2] = self.ends.each_ref().map(|end| {
                    let fields = |basis: &DenseBasis| {
                        (0..4 * basis.components()).map(|s| frame.point_values(basis.family, s)).collect()
                    };
                    end.basis.as_ref().map_or_else(Vec::new, fields)
                });
                let matrix: Vec<Vec<f64>> = if self.case.form.is_block() {
                    let columns: Vec<_> = trial.iter().map(|u| entries(&self.case, u)).collect();
                    (0..columns[0].len()).map(|row| columns.iter().map(|column| column[row]).collect()).collect()
                } else {
                    // Nanson's formula gives the measure of a face.
                    let across = face.map_or(1.0, |(axis, _)| dot(&frame.duals[axis], &frame.duals[axis]).sqrt());
                    let measure = weight * frame.determinant * across;
                    let terms: Vec<_> = terms.iter().map(|(term, k)| (*term, k.at(frame.position, group))).collect();
                    let entry =
                        |u, v| terms.iter().map(|(term, k)| integrand(*term, self.case.family, k, u, v)).sum::<f64>();
                    test.iter().map(|v| trial.iter().map(|u| measure * entry(u, v)).collect()).collect()
                };
                largest = matrix.iter().flatten().fold(largest, |largest, entry| largest.max(entry.abs()));
                visit(&QuadraturePoint { number, at, matrix });
            }
        }
        largest
    }

    /// Sums what `cell` adds to each cell's own numbers into one end, with signs raised to `power`.
    fn assemble(&self, end: &ReferenceEnd, power: i32, cell: impl Fn(usize, &mut [f64]) -> f64) -> ExpectedResult {
        let (mut values, mut scale) = (vec![0.0; end.len], 0.0_f64);
        for (number, places) in end.places.iter().enumerate() {
            let mut sums = vec![0.0; places.len()];
            scale = scale.max(cell(number, &mut sums));
            places.iter().zip(sums).for_each(|(&(place, sign), sum)| values[place] += sign.powi(power) * sum);
        }
        ExpectedResult { scale: values.iter().fold(scale, |scale, value| scale.max(value.abs())), values }
    }

    /// Returns A x or Aᵀ x, for entries of x of about 1.
    pub fn apply(&self, x: &[f64], transposed: bool) -> ExpectedResult {
        let (from, to) = (&self.ends[usize::from(transposed)], &self.ends[usize::from(!transposed)]);
        let stride = self.rule.len().pow(self.case.dimension as u32);
        self.assemble(to, 1, |cell, sums| {
            let own: Vec<_> = from.places[cell].iter().map(|&(place, sign)| sign * x[place]).collect();
            self.integrate(cell, |QuadraturePoint { number, at, matrix }| {
                let plain = || own[*number..].iter().step_by(stride).copied().collect();
                let slots: Vec<_> = from.basis.as_ref().map_or_else(plain, |basis| basis.evaluate(*at, &own));
                let flux: Vec<f64> = if transposed {
                    (0..matrix[0].len()).map(|j| matrix.iter().zip(&slots).map(|(row, s)| row[j] * s).sum()).collect()
                } else {
                    matrix.iter().map(|row| dot(row, &slots)).collect()
                };
                match &to.basis {
                    Some(basis) => basis.test(*at, &flux, sums),
                    None => sums[*number..].iter_mut().step_by(stride).zip(flux).for_each(|(sum, f)| *sum += f),
                }
            })
        })
    }

    fn bases(&self) -> [&DenseBasis; 2] {
        self.ends.each_ref().map(|end| end.basis.as_ref().expect("only a bilinear form is asked for its entries"))
    }

    /// Returns the diagonal of a square form.
    pub fn diagonal(&self) -> ExpectedResult {
        let [basis, _] = self.bases();
        self.assemble(&self.ends[0], 2, |cell, sums| {
            self.integrate(cell, |point| basis.square(point.at, &point.matrix, sums))
        })
    }

    /// Returns each cell's matrix, row by row, in O(points × functions²) work a cell.
    pub fn matrices(&self) -> ExpectedResult {
        let ([trial, test], cells) = (self.bases(), self.cells.len());
        let [columns, rows] = self.ends.each_ref().map(|end| end.places[0].len());
        self.assemble(&ReferenceEnd::contiguous(cells, rows * columns), 1, |cell, sums| {
            self.integrate(cell, |QuadraturePoint { at, matrix, .. }| {
                for ((c, v), row) in test.functions(*at).into_iter().zip(sums.chunks_mut(columns)) {
                    let flux = (0..matrix[0].len()).map(|j| (0..4).map(|s| v[s] * matrix[4 * c + s][j]).sum());
                    trial.test(*at, &flux.collect::<Vec<_>>(), row);
                }
            })
        })
    }
}

/// Returns what a building block gives at a point.
fn entries(case: &Case, u: &PointValues) -> Vec<f64> {
    match (case.form, case.family) {
        (CaseOperator::Values, _) => u.value[..case.components].to_vec(),
        (_, Family::Hcurl) => u.curl[if case.dimension == 2 { 2 } else { 0 }..].to_vec(),
        (_, Family::Hdiv) => vec![u.divergence],
        _ => u.gradients[..case.components].iter().flat_map(|row| &row[..case.space_dimension]).copied().collect(),
    }
}
