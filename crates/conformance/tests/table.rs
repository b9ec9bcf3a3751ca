//! The tables hold what they claim to.

use sumfact::{Assembly, CellShape, Family, Quadrature};
use sumfact_conformance::{
    Case, CaseOperator, CellGeometry, CoefficientInput, CoefficientShape, Comparison, KernelRequest, Precision, cases,
    listed_sizes,
};
use {CaseOperator::*, Family::*};

const FORMS: [(CaseOperator, Family); 13] = [
    (Mass, H1),
    (Mass, L2),
    (Mass, Hcurl),
    (Mass, Hdiv),
    (Mixed, Hcurl),
    (Mixed, Hdiv),
    (Diffusion, H1),
    (Diffusion, L2),
    (Convection, H1),
    (Robin, H1),
    (Elasticity, H1),
    (CurlCurl, Hcurl),
    (DivDiv, Hdiv),
];

#[track_caller]
fn assert_has<K: PartialEq + std::fmt::Debug>(
    cases: &[Case],
    wanted: impl IntoIterator<Item = K>,
    key: impl Fn(&Case) -> K,
) {
    wanted
        .into_iter()
        .for_each(|wanted| assert!(cases.iter().any(|case| key(case) == wanted), "no case has {wanted:?}"));
}

fn those(cases: &[Case], keep: impl Fn(&Case) -> bool) -> Vec<Case> {
    cases.iter().copied().filter(keep).collect()
}

fn size(case: &Case) -> (usize, usize) {
    (case.order + 1, case.quadrature.points())
}

#[test]
fn the_cover_has_every_form_in_every_dimension() {
    let cover = cases(false);
    for dimension in 1..=3 {
        let here = those(&cover, |case| (case.dimension, case.space_dimension) == (dimension, dimension));
        let forms = FORMS
            .into_iter()
            .filter(|&(form, family)| dimension > 1 || form != Elasticity && matches!(family, H1 | L2));
        assert_has(&here, forms, |case| (if case.form == Transport { Robin } else { case.form }, case.family));
        assert_has(&here, [Gradients], |case| case.form);
        assert_has(&here, [true], |case| {
            case.components > 1 && matches!(case.form, Mass | Diffusion) && matches!(case.family, H1 | L2)
        });
    }
    let embedded = those(&cover, |case| case.dimension < case.space_dimension);
    assert_has(&embedded, [(Mass, 1), (Mass, 2), (Diffusion, 1), (Diffusion, 2)], |case| (case.form, case.dimension));
    let mixed = [(Hcurl, true), (Hcurl, false), (Hdiv, true), (Hdiv, false)];
    assert_has(&those(&cover, |case| case.form == Mixed), mixed, |case| (case.family, case.order == case.test_order));
    assert_has(&cover, [(Values, H1), (Values, Hcurl), (Helmholtz, Hcurl), (Helmholtz, Hdiv)], |case| {
        (case.form, case.family)
    });
}

#[test]
fn the_cover_has_every_listed_size_on_the_kernel_meant_for_it_and_some_others() {
    let swept = those(&cases(false), |case| {
        case.kernel == KernelRequest::Chosen && matches!(case.assembly, Assembly::Partial | Assembly::None)
    });
    for dimension in [2, 3] {
        assert_eq!(listed_sizes(dimension).len(), 18);
        assert_has(&those(&swept, |case| case.dimension == dimension), listed_sizes(dimension), size);
    }
    assert_has(&cases(false), (1..=3).map(|d| (d, (24, 24))), |case| (case.dimension, size(case)));
    assert_has(&cases(false), (1..=3).map(|d| (d, true)), |case| (case.dimension, size(case).1 < size(case).0));
}

#[test]
fn the_cover_has_every_choice_and_every_check() {
    use CoefficientInput::*;
    let cover = cases(false);
    let diffusion = those(&cover, |case| case.form == Diffusion && case.dimension > 1);
    assert_has(
        &diffusion,
        [CoefficientShape::Scalar, CoefficientShape::Diagonal, CoefficientShape::Symmetric, CoefficientShape::General],
        |case| case.shape,
    );
    assert_has(&cover, [Constant, Varying, Regions, Patched, Sampled, Stored], |case| case.source);
    for dimension in [2, 3] {
        let here = those(&cover, |case| case.dimension == dimension);
        assert_has(&here, [true, false], |case| matches!(case.quadrature, Quadrature::Lobatto(_)));
        assert_has(&here, [Precision::Double, Precision::Single], |case| case.precision);
        assert_has(&here, [KernelRequest::Chosen, KernelRequest::Fallback], |case| case.kernel);
        assert_has(&here, [Assembly::Partial, Assembly::Element, Assembly::None], |case| case.assembly);
        assert_has(&here, [CellGeometry::Affine, CellGeometry::Multilinear, CellGeometry::Curved], |case| {
            case.geometry
        });
        Comparison::ALL
            .iter()
            .for_each(|check| assert_has(&here, [(check, true)], |case| (check, case.checks().contains(check))));
    }
    assert_has(&cover, [1, 7, 65, 129], |case| case.cells);
    assert!(cover.iter().all(|case| case.checks() == case.wanted), "a case asks for a check that it cannot make");
}

#[test]
fn the_cheap_half_of_the_cover_has_every_form_and_both_kernels() {
    let mut cheap = cases(false);
    cheap.sort_by_key(Case::work);
    cheap.truncate(cheap.len() / 2);
    assert_has(&cheap, FORMS, |case| (case.form, case.family));
    assert_has(&cheap, [Values, Gradients], |case| case.form);
    let kernels = [2, 3].into_iter().flat_map(|d| [(d, KernelRequest::Chosen), (d, KernelRequest::Fallback)]);
    assert_has(&cheap, kernels, |case| (case.dimension, case.kernel));
}

#[test]
fn the_full_table_has_every_combination_at_the_listed_sizes() {
    let full = cases(true);
    for ((form, family), dimension) in FORMS.into_iter().flat_map(|form| [(form, 2), (form, 3)]) {
        let here = those(&full, |case| (case.form, case.family, case.dimension) == (form, family, dimension));
        let takes_matrix =
            matches!((form, family, dimension), (Diffusion | Mixed, ..) | (Mass, Hcurl | Hdiv, _) | (CurlCurl, _, 3));
        let shapes = &[
            CoefficientShape::Scalar,
            CoefficientShape::Diagonal,
            CoefficientShape::Symmetric,
            CoefficientShape::General,
        ][..if takes_matrix { 4 } else { 1 }];
        for wanted in listed_sizes(dimension).into_iter().filter(|size| size.0 > 1 || family == L2) {
            for cells in [1, 7, 65, 129] {
                let here = those(&here, |case| size(case) == wanted && case.cells == cells);
                let pairs = [KernelRequest::Chosen, KernelRequest::Fallback]
                    .map(|kernel| [(kernel, Precision::Double), (kernel, Precision::Single)]);
                let all = shapes.iter().flat_map(|&shape| pairs.concat().into_iter().map(move |pair| (shape, pair)));
                assert_has(&here, all, |case| (case.shape, (case.kernel, case.precision)));
            }
        }
    }
}

#[test]
fn the_cover_has_every_family_on_every_other_shape() {
    use CellShape::{Prism, Pyramid, Tetrahedron, Triangle};
    for shape in [Triangle, Tetrahedron, Prism, Pyramid] {
        let here = those(&cases(false), |case| case.cut.is_some_and(|cut| cut.shapes(case.dimension).contains(&shape)));
        assert_has(&here, [H1, Hcurl, Hdiv].into_iter().take(if shape == Pyramid { 1 } else { 3 }), |case| case.family);
        assert_has(&here, [CellGeometry::Curved], |case| case.geometry);
        assert_has(&here, [KernelRequest::Chosen, KernelRequest::Fallback], |case| case.kernel);
        let all = those(&cases(true), |case| case.cut.is_some_and(|cut| cut.shapes(case.dimension) == [shape]));
        let forms = FORMS.into_iter().filter(|form| shape != Pyramid || matches!(form.1, H1 | L2));
        assert_has(&all, forms, |case| (case.form, case.family));
    }
}
