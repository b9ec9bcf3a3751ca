//! Dense quadrature: every basis function at every point, in O(points × functions) work a cell.

mod basis;
mod cell_type;
mod line;
mod monomials;
mod physical;
mod wide;

use crate::function::CaseCoefficient;
use crate::grid::{OuterFace, region};
use crate::outline::Corner;
use crate::{Case, CaseOperator};
use basis::{CellBasis, PointIndex};
use cell_type::{CellType, ElementData};
use physical::{CellMap, PointValues, dot, integrand};
use sumfact::{Family, Mesh, Result, Scalar, Space, internal};

/// A case's operator computed by plain dense quadrature, which the library's results are compared with.
pub struct Reference {
    case: Case,
    pub terms: Vec<(CaseOperator, CaseCoefficient)>,
    types: Vec<CellType>,
    /// The most points of any cell. Arrays at the points have this many for each.
    stride: usize,
    cells: Vec<CellData>,
    /// The input and the output.
    ends: [ReferenceEnd; 2],
}

/// A cell's type, geometry nodes, region and outer faces.
struct CellData {
    cell_type: usize,
    nodes: Vec<f64>,
    region: i64,
    /// The number and the boundary of each outer face.
    faces: Vec<(usize, i64)>,
}

/// The input or the output of a [`Reference`]: a space's numbering, or values at the points.
struct ReferenceEnd {
    is_at_points: bool,
    /// The places and signs of each cell's numbers.
    places: Vec<Vec<(usize, f64)>>,
    len: usize,
}

impl ReferenceEnd {
    /// Makes an end whose cells have `each` numbers of their own, cell after cell.
    fn contiguous(cells: usize, each: usize) -> Self {
        let places = (0..cells).map(|cell| (0..each).map(|i| (cell * each + i, 1.0)).collect()).collect();
        Self { is_at_points: true, places, len: cells * each }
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
        let (mesh, mut types): (&Mesh, Vec<CellType>) = (spaces[0].mesh(), Vec::new());
        let cell = |cell| {
            let (shape, nodes) = (mesh.cell_shape(cell)?, mesh.cell_nodes(cell)?);
            let elements = spaces.each_ref().map(|space| element(space, cell, case));
            let known = types.iter().position(|known| (known.shape, &known.elements) == (shape, &elements));
            let cell_type = known.unwrap_or_else(|| {
                types.push(CellType::new(case, shape, mesh.geometry_order(), elements));
                types.len() - 1
            });
            let own = &types[cell_type];
            let position = |corner: &Corner| {
                let coordinates = own.position(&nodes, corner.map(f64::from));
                [0, 1, 2].map(|i| coordinates.get(i).copied().unwrap_or(0.0))
            };
            let boundary = |number: usize| {
                let corners: Vec<_> = own.faces[number].corners.iter().map(position).collect();
                outer.iter().find(|face| face.has(&corners)).map(|face| (number, face.boundary))
            };
            let has_robin = case.terms().iter().any(|term| term.0 == CaseOperator::Robin);
            let faces = (0..own.faces.len()).filter(|_| has_robin).filter_map(boundary).collect();
            Ok(CellData { cell_type, nodes: own.map(nodes), region: region(mesh.cell_tag(cell)?), faces })
        };
        let cells = (0..mesh.cells()).map(cell).collect::<Result<_>>()?;
        let end = |space: &Space<T>| {
            let places = (0..mesh.cells()).map(|cell| space.cell_dofs(cell)).collect::<Result<_>>()?;
            Ok(ReferenceEnd { is_at_points: false, places, len: space.dofs() })
        };
        let (mut ends, stride) = ([end(&spaces[0])?, end(&spaces[1])?], types.iter().map(|it| it.points.len()).max());
        let stride = stride.unwrap_or(0);
        if case.form.is_block() {
            ends[1] = ReferenceEnd::contiguous(mesh.cells(), entries(case, &PointValues::default()).len() * stride);
        }
        Ok(Self { case: *case, terms: case.terms(), types, stride, cells, ends })
    }

    /// Returns the length of the input (0) or the output (1).
    pub fn len(&self, end: usize) -> usize {
        self.ends[end].len
    }

    /// Returns a cell's basis for the input (0) or the output (1), unless that is numbers at the points.
    fn basis(&self, cell: usize, end: usize) -> Option<&dyn CellBasis> {
        (!self.ends[end].is_at_points).then(|| &*self.types[self.cells[cell].cell_type].bases[end])
    }

    fn frame(&self, cell: &CellData, at: PointIndex) -> CellMap {
        CellMap::new(&self.types[cell.cell_type].geometry.evaluate(at, &cell.nodes), self.case.dimension)
    }

    /// Returns the position of each quadrature point of each cell, padded to the most that any has.
    pub fn positions(&self) -> Vec<Vec<[f64; 3]>> {
        let of_cell = |cell: &CellData| {
            let positions = self.types[cell.cell_type].points.iter().map(|point| self.frame(cell, point.0).position);
            positions.chain(std::iter::repeat([0.0; 3])).take(self.stride).collect()
        };
        self.cells.iter().map(of_cell).collect()
    }

    /// Visits the points inside a cell and on its outer faces, and returns the largest entry of their matrices.
    fn integrate(&self, cell: usize, mut visit: impl FnMut(&QuadraturePoint)) -> f64 {
        let bases = [0, 1].map(|end| self.basis(cell, end));
        let (cell, mut largest) = (&self.cells[cell], 0.0_f64);
        let cell_type = &self.types[cell.cell_type];
        let faces = cell.faces.iter().map(|&(number, boundary)| (Some(&cell_type.faces[number]), boundary));
        for (face, group) in faces.chain([(None, cell.region)]) {
            let terms: Vec<_> =
                self.terms.iter().filter(|term| (term.0 == CaseOperator::Robin) == face.is_some()).collect();
            if terms.is_empty() && (face.is_some() || !self.case.form.is_block()) {
                continue;
            }
            for (number, &(at, weight)) in face.map_or(&cell_type.points, |face| &face.points).iter().enumerate() {
                let frame = self.frame(cell, at);
                let [trial, test]: [Vec<_>; 2] = bases.map(|basis| {
                    let fields = |basis: &dyn CellBasis| {
                        (0..4 * basis.components()).map(|s| frame.point_values(basis.family(), s)).collect()
                    };
                    basis.map_or_else(Vec::new, fields)
                });
                let matrix: Vec<Vec<f64>> = if self.case.form.is_block() {
                    let columns: Vec<_> = trial.iter().map(|u| entries(&self.case, u)).collect();
                    (0..columns[0].len()).map(|row| columns.iter().map(|column| column[row]).collect()).collect()
                } else {
                    // Nanson's formula gives the measure of a face.
                    let normal =
                        face.map(|face| [0, 1, 2].map(|i| dot(&face.normal, &frame.duals.map(|dual| dual[i]))));
                    let across = normal.map_or(1.0, |normal| dot(&normal, &normal).sqrt());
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
        let (from, to, stride) = (usize::from(transposed), usize::from(!transposed), self.stride);
        self.assemble(&self.ends[to], 1, |cell, sums| {
            let own: Vec<_> = self.ends[from].places[cell].iter().map(|&(place, sign)| sign * x[place]).collect();
            self.integrate(cell, |QuadraturePoint { number, at, matrix }| {
                let plain = || own[*number..].iter().step_by(stride).copied().collect();
                let slots: Vec<_> = self.basis(cell, from).map_or_else(plain, |basis| basis.evaluate(*at, &own));
                let flux: Vec<f64> = if transposed {
                    (0..matrix[0].len()).map(|j| matrix.iter().zip(&slots).map(|(row, s)| row[j] * s).sum()).collect()
                } else {
                    matrix.iter().map(|row| dot(row, &slots)).collect()
                };
                match self.basis(cell, to) {
                    Some(basis) => basis.test(*at, &flux, sums),
                    None => sums[*number..].iter_mut().step_by(stride).zip(flux).for_each(|(sum, f)| *sum += f),
                }
            })
        })
    }

    fn bases(&self, cell: usize) -> [&dyn CellBasis; 2] {
        [0, 1].map(|end| self.basis(cell, end).expect("only a bilinear form is asked for its entries"))
    }

    /// Returns the diagonal of a square form.
    pub fn diagonal(&self) -> ExpectedResult {
        self.assemble(&self.ends[0], 2, |cell, sums| {
            self.integrate(cell, |point| self.bases(cell)[0].square(point.at, &point.matrix, sums))
        })
    }

    /// Returns each cell's matrix, row by row, in O(points × functions²) work a cell.
    pub fn matrices(&self) -> ExpectedResult {
        let cells = self.cells.len();
        let [columns, rows] = self.ends.each_ref().map(|end| end.places[0].len());
        self.assemble(&ReferenceEnd::contiguous(cells, rows * columns), 1, |cell, sums| {
            let [trial, test] = self.bases(cell);
            self.integrate(cell, |QuadraturePoint { at, matrix, .. }| {
                for (row, c, v) in test.functions(*at) {
                    let flux = (0..matrix[0].len()).map(|j| (0..4).map(|s| v[s] * matrix[4 * c + s][j]).sum());
                    trial.test(*at, &flux.collect::<Vec<_>>(), &mut sums[row * columns..]);
                }
            })
        })
    }
}

/// Describes the element that a space has on a cell.
fn element<T: Scalar>(space: &Space<T>, cell: usize, case: &Case) -> ElementData {
    let is_vector = matches!(space.family(), Family::Hcurl | Family::Hdiv);
    let functionals = if case.cut.is_some() { internal::cell_functionals(space, cell) } else { Vec::new() };
    let unknowns = functionals.iter().map(|it| [it.point, if is_vector { it.direction } else { [1.0, 0.0, 0.0] }]);
    (space.family(), space.order(), unknowns.collect())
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
