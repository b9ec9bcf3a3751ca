//! The cases that run by default. Costly sizes get few cells, and each case makes few checks.

use super::case;
use crate::{Case, CaseOperator, CellGeometry, CoefficientInput, CoefficientShape, Comparison, Cut, KernelRequest};
use Comparison::{Apply, ApplyAdd, Matrices, MatricesAdd, Transpose, TransposeAdd};
use sumfact::Assembly::{self, Auto, Element, None, Partial};
use sumfact::{Family, Family::*, Quadrature, Quadrature::*};
use sumfact_core::Precision::{self, Double as F64, Single as F32};
use {CaseOperator::*, CellGeometry::*, CoefficientInput::*, CoefficientShape::*, Cut::*, KernelRequest::*};

const A: &[Comparison] = &[Apply, ApplyAdd];
const T: &[Comparison] = &[Apply, Transpose];
const D: &[Comparison] = &[Apply, Comparison::Diagonal];
const M: &[Comparison] = &[Apply, Matrices];
const TA: &[Comparison] = &[Apply, ApplyAdd, TransposeAdd];
const TD: &[Comparison] = &[Apply, Transpose, Comparison::Diagonal];
const TM: &[Comparison] = &[Apply, Transpose, MatricesAdd];

/// The arrays are the dimensions of the cells and of space with the components, and the trial and test orders.
#[rustfmt::skip]
type CoverRow = (
    CaseOperator, Family, [usize; 3], [usize; 2], Quadrature, usize,
    CellGeometry, CoefficientShape, CoefficientInput, Assembly, KernelRequest, Precision, &'static [Comparison],
);

#[rustfmt::skip]
const ROWS: &[CoverRow] = &[
    // The listed sizes in 2D.
    (Mass, L2, [2, 2, 1], [0, 0], Gauss(1), 129, Multilinear, Scalar, Varying, Partial, Chosen, F64, D),
    (Helmholtz, L2, [2, 2, 1], [0, 0], Lobatto(2), 65, Curved, Scalar, Constant, None, Chosen, F32, A),
    (Diffusion, H1, [2, 2, 1], [1, 1], Gauss(2), 65, Affine, Symmetric, Regions, Partial, Chosen, F64, A),
    (Mass, Hcurl, [2, 2, 2], [1, 1], Gauss(3), 7, Multilinear, General, Varying, Partial, Chosen, F64, TM),
    (Elasticity, H1, [2, 2, 2], [2, 2], Gauss(3), 7, Curved, Scalar, Patched, Partial, Chosen, F32, D),
    (Diffusion, H1, [2, 3, 1], [2, 2], Gauss(4), 7, Curved, General, Varying, Partial, Chosen, F64, TD),
    (CurlCurl, Hcurl, [2, 2, 2], [3, 3], Gauss(4), 7, Curved, Scalar, Sampled, Partial, Chosen, F64, D),
    (Mass, H1, [2, 2, 1], [3, 3], Gauss(5), 7, Multilinear, Scalar, Constant, None, Chosen, F32, A),
    (Mass, Hdiv, [2, 2, 2], [4, 4], Lobatto(5), 65, Curved, Symmetric, Varying, Partial, Chosen, F32, D),
    (Diffusion, L2, [2, 2, 1], [4, 4], Gauss(6), 7, Curved, Diagonal, Stored, Partial, Chosen, F64, M),
    (Helmholtz, H1, [2, 2, 2], [5, 5], Lobatto(6), 129, Multilinear, Scalar, Regions, None, Chosen, F64, A),
    (DivDiv, Hdiv, [2, 2, 2], [5, 5], Gauss(7), 7, Multilinear, Scalar, Varying, None, Chosen, F64, D),
    (Diffusion, H1, [2, 2, 1], [6, 6], Gauss(7), 65, Curved, General, Constant, Partial, Chosen, F32, TA),
    (Convection, H1, [2, 2, 1], [6, 6], Gauss(8), 65, Affine, Scalar, Varying, Partial, Chosen, F64, TD),
    (Mass, H1, [2, 2, 4], [7, 7], Gauss(8), 7, Affine, Scalar, Regions, Partial, Chosen, F64, D),
    (Diffusion, H1, [2, 2, 1], [7, 7], Lobatto(9), 129, Curved, Symmetric, Varying, Partial, Chosen, F32, A),
    (Diffusion, H1, [2, 2, 1], [8, 8], Gauss(9), 65, Multilinear, Scalar, Constant, None, Chosen, F64, D),
    (Helmholtz, H1, [2, 2, 1], [8, 8], Gauss(10), 129, Curved, Scalar, Patched, Partial, Chosen, F64, A),
    // The listed sizes in 3D.
    (Mass, L2, [3, 3, 2], [0, 0], Gauss(1), 65, Affine, Scalar, Constant, Partial, Chosen, F32, M),
    (Mass, L2, [3, 3, 1], [0, 0], Gauss(2), 129, Multilinear, Scalar, Regions, None, Chosen, F64, A),
    (Elasticity, H1, [3, 3, 3], [1, 1], Gauss(2), 65, Multilinear, Scalar, Varying, Partial, Chosen, F64, D),
    (Diffusion, H1, [3, 3, 1], [1, 1], Gauss(3), 7, Multilinear, Scalar, Constant, None, Chosen, F64, A),
    (Mass, Hcurl, [3, 3, 3], [2, 2], Gauss(3), 65, Curved, Symmetric, Patched, Partial, Chosen, F64, D),
    (Diffusion, H1, [3, 3, 1], [2, 2], Gauss(4), 7, Curved, Symmetric, Varying, Partial, Chosen, F64, A),
    (Diffusion, L2, [3, 3, 1], [3, 3], Gauss(4), 7, Multilinear, General, Sampled, Partial, Chosen, F32, TM),
    (Helmholtz, H1, [3, 3, 1], [3, 3], Gauss(5), 129, Affine, Diagonal, Regions, Partial, Chosen, F64, A),
    (Mass, H1, [3, 3, 1], [3, 3], Gauss(6), 65, Curved, Scalar, Stored, Partial, Chosen, F64, D),
    (Helmholtz, Hcurl, [3, 3, 3], [4, 4], Gauss(5), 7, Curved, General, Varying, Partial, Chosen, F64, TD),
    (Diffusion, H1, [3, 3, 1], [4, 4], Gauss(6), 129, Multilinear, Scalar, Regions, None, Chosen, F32, A),
    (Diffusion, H1, [3, 3, 1], [4, 4], Lobatto(8), 7, Curved, General, Constant, None, Chosen, F64, T),
    (Helmholtz, Hdiv, [3, 3, 3], [5, 5], Gauss(6), 7, Multilinear, Diagonal, Varying, Partial, Chosen, F32, D),
    (Diffusion, H1, [3, 3, 3], [5, 5], Gauss(7), 7, Curved, Scalar, Varying, Partial, Chosen, F64, A),
    (Mass, H1, [3, 3, 1], [6, 6], Gauss(7), 7, Multilinear, Scalar, Constant, None, Chosen, F64, A),
    (Diffusion, H1, [3, 3, 1], [6, 6], Gauss(8), 7, Affine, Symmetric, Constant, Partial, Chosen, F32, D),
    (Diffusion, H1, [3, 3, 1], [7, 7], Lobatto(8), 7, Curved, Diagonal, Varying, Partial, Chosen, F64, D),
    (Helmholtz, H1, [3, 3, 1], [7, 7], Gauss(9), 1, Multilinear, Scalar, Sampled, Partial, Chosen, F64, A),
    // Segments and curves.
    (Mass, H1, [1, 1, 1], [23, 23], Gauss(24), 7, Curved, Scalar, Varying, Partial, Chosen, F64, D),
    (Mass, L2, [1, 1, 3], [2, 2], Gauss(4), 65, Affine, Scalar, Regions, Element, Chosen, F32, A),
    (Diffusion, H1, [1, 1, 1], [3, 3], Lobatto(4), 129, Affine, Scalar, Patched, Partial, Fallback, F64, A),
    (Diffusion, L2, [1, 1, 1], [4, 4], Gauss(3), 1, Curved, Scalar, Stored, None, Chosen, F64, M),
    (Diffusion, H1, [1, 3, 1], [2, 2], Gauss(4), 7, Curved, General, Varying, None, Chosen, F64, D),
    (Mass, H1, [1, 2, 1], [3, 3], Gauss(5), 65, Multilinear, Scalar, Sampled, Auto, Chosen, F32, A),
    (Convection, H1, [1, 1, 1], [2, 2], Gauss(4), 7, Curved, Scalar, Varying, Element, Chosen, F64, TA),
    (Transport, H1, [1, 1, 1], [3, 3], Gauss(5), 7, Affine, Scalar, Regions, Partial, Chosen, F64, TD),
    (Gradients, H1, [1, 1, 1], [3, 3], Gauss(5), 65, Curved, Scalar, Constant, None, Chosen, F64, T),
    // The remaining forms, the forced fallback and element assembly.
    (Mass, H1, [2, 3, 1], [2, 2], Gauss(4), 7, Multilinear, Scalar, Varying, None, Fallback, F64, A),
    (Robin, H1, [2, 2, 2], [3, 3], Gauss(5), 7, Curved, Scalar, Patched, Partial, Chosen, F64, D),
    (Mixed, Hcurl, [2, 2, 2], [2, 2], Gauss(4), 7, Curved, Scalar, Varying, Partial, Fallback, F32, T),
    (Mixed, Hdiv, [2, 2, 2], [1, 2], Gauss(4), 7, Multilinear, General, Constant, Element, Chosen, F64, TA),
    (DivDiv, Hdiv, [3, 3, 3], [1, 1], Gauss(3), 7, Curved, Scalar, Constant, Partial, Fallback, F64, A),
    (Mass, Hdiv, [3, 3, 3], [1, 1], Gauss(2), 7, Affine, General, Regions, None, Chosen, F64, TD),
    (CurlCurl, Hcurl, [3, 3, 3], [2, 2], Gauss(3), 7, Multilinear, Symmetric, Stored, Element, Chosen, F64, A),
    (Mixed, Hcurl, [3, 3, 3], [3, 2], Gauss(4), 7, Curved, General, Varying, Partial, Chosen, F64, TM),
    (Mixed, Hdiv, [3, 3, 3], [2, 2], Gauss(4), 65, Multilinear, Symmetric, Constant, None, Fallback, F64, T),
    (Convection, H1, [3, 3, 1], [2, 2], Gauss(4), 65, Multilinear, Scalar, Sampled, None, Fallback, F32, TA),
    (Robin, H1, [3, 3, 1], [2, 2], Lobatto(4), 65, Multilinear, Scalar, Varying, Element, Chosen, F64, A),
    (Helmholtz, H1, [3, 3, 1], [2, 2], Gauss(3), 7, Curved, Symmetric, Varying, Partial, Fallback, F64, D),
    (Diffusion, H1, [3, 3, 1], [1, 1], Gauss(3), 129, Multilinear, Diagonal, Constant, Element, Chosen, F32, A),
    (Values, Hcurl, [2, 2, 2], [2, 2], Gauss(4), 7, Curved, Scalar, Constant, None, Chosen, F64, TA),
    (Values, H1, [3, 3, 3], [2, 2], Gauss(4), 65, Affine, Scalar, Constant, None, Chosen, F32, T),
    (Gradients, L2, [2, 2, 2], [3, 3], Lobatto(5), 65, Multilinear, Scalar, Constant, None, Chosen, F32, TA),
    (Gradients, Hcurl, [3, 3, 3], [2, 2], Gauss(3), 7, Curved, Scalar, Constant, None, Chosen, F64, T),
    // Sizes that are not listed.
    (Diffusion, H1, [2, 2, 1], [5, 5], Gauss(3), 7, Curved, General, Varying, Partial, Chosen, F64, TD),
    (CurlCurl, Hcurl, [2, 2, 2], [11, 11], Gauss(13), 7, Curved, Scalar, Varying, Partial, Chosen, F32, A),
    (Helmholtz, H1, [2, 2, 1], [23, 23], Lobatto(24), 7, Multilinear, Scalar, Constant, Auto, Chosen, F64, D),
    (Helmholtz, H1, [3, 3, 1], [4, 4], Gauss(3), 65, Multilinear, Scalar, Constant, Auto, Chosen, F64, A),
    (Diffusion, H1, [3, 3, 1], [8, 8], Gauss(10), 7, Curved, Scalar, Constant, Auto, Chosen, F32, A),
    (Diffusion, H1, [3, 3, 1], [23, 23], Gauss(24), 1, Curved, Symmetric, Varying, Partial, Chosen, F64, A),
];

#[rustfmt::skip]
const CUT_ROWS: &[(Cut, CoverRow)] = &[
    (Simplices, (Helmholtz, H1, [2, 2, 1], [8, 8], Gauss(9), 7, Curved, General, Varying, Partial, Chosen, F64, D)),
    (Simplices, (Diffusion, H1, [2, 3, 1], [2, 2], Gauss(3), 65, Affine, Scalar, Constant, Auto, Chosen, F32, A)),
    (Simplices, (Helmholtz, Hcurl, [2, 2, 2], [3, 3], Gauss(4), 7, Affine, Symmetric, Regions, Partial, Chosen, F64, M)),
    (Columns, (Mixed, Hdiv, [2, 2, 2], [2, 1], Gauss(3), 7, Curved, General, Stored, Partial, Fallback, F64, T)),
    (Simplices, (Diffusion, H1, [3, 3, 1], [3, 3], Gauss(4), 19, Affine, Symmetric, Constant, Auto, Chosen, F64, A)),
    (Simplices, (Helmholtz, H1, [3, 3, 1], [5, 5], Gauss(6), 2, Multilinear, Scalar, Constant, Auto, Chosen, F32, D)),
    (Simplices, (Elasticity, H1, [3, 3, 3], [2, 2], Gauss(3), 7, Multilinear, Scalar, Regions, Auto, Chosen, F64, A)),
    (Simplices, (Helmholtz, Hcurl, [3, 3, 3], [3, 3], Gauss(4), 2, Curved, General, Varying, Partial, Chosen, F64, T)),
    (Simplices, (Gradients, L2, [3, 3, 1], [2, 2], Gauss(2), 3, Curved, Scalar, Constant, None, Chosen, F64, T)),
    (Prisms, (Helmholtz, Hdiv, [3, 3, 3], [2, 2], Gauss(3), 3, Curved, Symmetric, Varying, None, Chosen, F64, A)),
    (Pyramids, (Diffusion, L2, [3, 3, 1], [2, 2], Gauss(3), 3, Multilinear, Scalar, Varying, Element, Chosen, F64, A)),
    (Layers, (CurlCurl, Hcurl, [3, 3, 3], [2, 2], Gauss(3), 7, Multilinear, Scalar, Constant, None, Chosen, F32, A)),
    (Layers, (DivDiv, Hdiv, [3, 3, 3], [2, 2], Gauss(2), 5, Affine, Scalar, Constant, Partial, Fallback, F64, A)),
    (Everything, (Transport, H1, [3, 3, 1], [3, 3], Gauss(4), 7, Curved, Diagonal, Varying, None, Fallback, F64, A)),
];

pub fn cover() -> Vec<Case> {
    let rows = ROWS.iter().map(|row| (Option::None, row)).chain(CUT_ROWS.iter().map(|(cut, row)| (Some(*cut), row)));
    let row =
        |(seed, (cut, &(form, family, space, orders, rule, cells, a, b, c, d, e, f, checks))): (_, (_, &CoverRow))| {
            Case { cut, ..case((form, family, space), (orders, rule, cells), (a, b, c, d, e, f), checks, seed) }
        };
    (0..).zip(rows).map(row).collect()
}
