//! One test case: an operator, a mesh, and the results to compare with the dense reference.

use crate::function::CaseCoefficient;
use crate::{CellGeometry, CoefficientInput, CoefficientShape, Cut, Precision};
use std::fmt;
use sumfact::{Assembly, CellShape, Family, Quadrature};

/// The operator that a case tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CaseOperator {
    /// Mass, in any family.
    Mass,
    /// Mass from `hcurl` to `hdiv`, or the other way.
    Mixed,
    /// Diffusion.
    Diffusion,
    /// Convection.
    Convection,
    /// Mass on the boundary.
    Robin,
    /// Linear elasticity.
    Elasticity,
    /// Curl-curl.
    CurlCurl,
    /// Div-div.
    DivDiv,
    /// Mass plus the family's own diffusion, curl-curl or div-div.
    Helmholtz,
    /// Diffusion plus convection plus a Robin term.
    Transport,
    /// The building block for values.
    Values,
    /// The building block for derivatives.
    Gradients,
}

impl CaseOperator {
    pub(crate) fn is_block(self) -> bool {
        matches!(self, Self::Values | Self::Gradients)
    }
}

/// Whether a case takes the kernel that the device chooses, or forces the fallback.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KernelRequest {
    /// The device's choice.
    Chosen,
    /// The fallback.
    Fallback,
}

/// Something that is compared with the reference. Whatever overwrites is given an output full of NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    /// y = A u.
    Apply,
    /// y += A u.
    ApplyAdd,
    /// y = Aᵀ v.
    Transpose,
    /// y += Aᵀ v.
    TransposeAdd,
    /// The diagonal.
    Diagonal,
    /// The element matrices.
    Matrices,
    /// The element matrices, added to others.
    MatricesAdd,
}

impl Comparison {
    /// Every check.
    pub const ALL: [Self; 7] = {
        use Comparison::*;
        [Apply, ApplyAdd, Transpose, TransposeAdd, Diagonal, Matrices, MatricesAdd]
    };
}

/// One operator on one mesh, to be compared with the reference.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Case {
    /// The operator.
    pub form: CaseOperator,
    /// The family of the trial functions.
    pub family: Family,
    /// The dimension of the cells.
    pub dimension: usize,
    /// The number of coordinates.
    pub space_dimension: usize,
    /// The entries in a function's value: up to 4, and for `hcurl` and `hdiv` the dimension.
    pub components: usize,
    /// The order of the trial functions.
    pub order: usize,
    /// The order of the test functions.
    pub test_order: usize,
    /// The rule.
    pub quadrature: Quadrature,
    /// The number of cells, before they are cut.
    pub cells: usize,
    /// What the cells are cut into, unless they stay segments, quadrilaterals or hexahedra.
    pub cut: Option<Cut>,
    /// Their maps.
    pub geometry: CellGeometry,
    /// The shape of each coefficient that has a choice.
    pub shape: CoefficientShape,
    /// How the coefficients are given.
    pub source: CoefficientInput,
    /// What the operator stores.
    pub assembly: Assembly,
    /// The kernel.
    pub kernel: KernelRequest,
    /// The type of the numbers.
    pub precision: Precision,
    /// What to compare, as far as the operator offers it.
    pub wanted: &'static [Comparison],
    /// Decides the mesh and the vectors.
    pub seed: u64,
}

impl Case {
    /// Returns the terms with their coefficients; none for a building block.
    pub(crate) fn terms(&self) -> Vec<(CaseOperator, CaseCoefficient)> {
        use CaseOperator::*;
        let terms = match (self.form, self.family) {
            (Values | Gradients, _) => vec![],
            (Helmholtz, Family::Hcurl) => vec![CurlCurl, Mass],
            (Helmholtz, Family::Hdiv) => vec![DivDiv, Mass],
            (Helmholtz, _) => vec![Diffusion, Mass],
            (Transport, _) => vec![Diffusion, Convection, Robin],
            (form, _) => vec![form],
        };
        let with_function = |(term, factor)| {
            let (n, is_vector) = (self.space_dimension, matches!(self.family, Family::Hcurl | Family::Hdiv));
            let (shape, width) = match term {
                Convection => (CoefficientShape::Diagonal, n),
                Elasticity => (CoefficientShape::Diagonal, 2),
                Diffusion if n > 1 => (self.shape, n),
                CurlCurl if n == 3 => (self.shape, n),
                Mass | Mixed if is_vector => (self.shape, n),
                _ => (CoefficientShape::Scalar, 1),
            };
            // The points of the faces have no public order.
            let is_sampled = term == Robin && self.source == CoefficientInput::Stored;
            let source = if is_sampled { CoefficientInput::Sampled } else { self.source };
            (term, CaseCoefficient { shape, source, width, factor })
        };
        terms.into_iter().zip([1.0, 24.0, 5.0]).map(with_function).collect()
    }

    /// Returns the shapes that the cut can make.
    pub(crate) fn shapes(&self) -> &'static [CellShape] {
        self.cut.map_or(&[], |cut| cut.shapes(self.dimension))
    }

    /// Returns about the most unknowns that a cell has.
    fn element_size(&self) -> u64 {
        (self.components * (self.order.max(self.test_order) + 1).pow(self.dimension as u32)) as u64
    }

    /// Says whether the element matrices are cheap enough to form.
    pub(crate) fn is_small(&self) -> bool {
        let points = self.quadrature.points().pow(self.dimension as u32);
        self.element_size().pow(2) * (self.cells * points) as u64 <= 30_000_000
    }

    /// Returns the checks that are made.
    pub fn checks(&self) -> Vec<Comparison> {
        let (form, is_bilinear) = (self.form, !self.form.is_block());
        let has_boundary_term = matches!(form, CaseOperator::Robin | CaseOperator::Transport);
        let offered = |check: &Comparison| match check {
            Comparison::Diagonal => is_bilinear && form != CaseOperator::Mixed && self.order == self.test_order,
            Comparison::Matrices | Comparison::MatricesAdd => {
                is_bilinear && !has_boundary_term && self.is_small() && self.shapes().len() < 2
            }
            _ => true,
        };
        self.wanted.iter().copied().filter(offered).collect()
    }

    /// Estimates the device's arithmetic, to pick the cases that a slow device can afford.
    pub fn work(&self) -> u64 {
        let side = self.quadrature.points().max(self.order.max(self.test_order) + 1);
        let checks = self.checks();
        let matrices =
            checks.iter().filter(|check| matches!(check, Comparison::Matrices | Comparison::MatricesAdd)).count();
        let passes = 1
            + checks.len() as u64
            + self.element_size() * (matrices as u64 + u64::from(self.assembly == Assembly::Element));
        // A sweep along a line of each point, or a product with all unknowns. The pieces of a cube have about its numbers.
        let each = if self.cut.is_some() { (self.order + 1).pow(self.dimension as u32) } else { side };
        passes * (self.cells * self.components * side.pow(self.dimension as u32) * each) as u64
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { form, family, dimension, space_dimension, components, order, test_order, cells, .. } = *self;
        let unless = |plain: bool, text: String| if plain { String::new() } else { text };
        let copies =
            unless(components == 1 || matches!(family, Family::Hcurl | Family::Hdiv), format!("×{components}"));
        let within = unless(dimension == space_dimension, format!(" in {space_dimension}D"));
        let test = unless(order == test_order, format!("→{test_order}"));
        let shape = self.terms().iter().map(|term| term.1.shape).max_by_key(|&shape| shape as u8);
        let terms =
            shape.map_or(String::new(), |shape| format!(", {:?} {shape:?}, assembly {}", self.source, self.assembly));
        let kernel = unless(self.kernel == KernelRequest::Chosen, ", fallback".into());
        let shapes = Vec::from_iter(self.shapes().iter().map(|shape| shape.plural())).join("+");
        let cut = unless(shapes.is_empty(), format!(" cut into {shapes}"));
        let size = format!("order {order}{test}, {:?}, {cells} {:?} cell(s){cut}", self.quadrature, self.geometry)
            .to_lowercase();
        let rest = format!("{terms}{kernel}, {}", self.precision).to_lowercase();
        let form = format!("{form:?}").to_lowercase().replace("curlcurl", "curl-curl").replace("divdiv", "div-div");
        write!(f, "{form} {family}{copies} {dimension}D{within}, {size}{rest}")
    }
}
