//! The list of cases that `sumfact check` runs.

mod cover;

use crate::{Case, CaseOperator, CellGeometry, CoefficientInput, CoefficientShape, Comparison, Cut, KernelRequest};
use fastrand::Rng;
use sumfact::{Assembly, CellShape, Family, Family::*, Quadrature, Quadrature::*};
use sumfact_core::Precision::{self, Double as F64, Single as F32};
use {CaseOperator::*, CellGeometry::*, CoefficientInput::*, CoefficientShape::*, KernelRequest::*};

/// Returns the cases: a cover in which every form, coefficient, size and choice occurs, or the `full` table.
///
/// The full table has every combination of form, shape of coefficient, size, precision, kernel and number of cells,
/// each with every check. Rule, geometry, assembly and source of the coefficient are drawn with a fixed seed. Each
/// form also runs on each [`Cut`] that it has elements for, up to order 8.
pub fn cases(full: bool) -> Vec<Case> {
    if full { combinations() } else { cover::cover() }
}

/// Returns the sizes (D1D, Q) that must get a specialized kernel in a dimension.
pub fn listed_sizes(dimension: usize) -> Vec<(usize, usize)> {
    let (largest, extra): (_, &[_]) = match dimension {
        2 => (9, &[]),
        3 => (8, &[(4, 6), (5, 8)]),
        _ => (0, &[]),
    };
    (1..=largest).flat_map(|nodes| [(nodes, nodes), (nodes, nodes + 1)]).chain(extra.iter().copied()).collect()
}

/// What a case tests: the operator, the family, and [cell dimension, space dimension, components].
type Subject = (CaseOperator, Family, [usize; 3]);
/// How large a case is: [trial order, test order], the quadrature rule and the number of cells.
type Size = ([usize; 2], Quadrature, usize);
/// The rest of a case, which is drawn at random in the full table.
type Choices = (CellGeometry, CoefficientShape, CoefficientInput, Assembly, KernelRequest, Precision);

fn case(subject: Subject, size: Size, choices: Choices, wanted: &'static [Comparison], seed: u64) -> Case {
    let (form, family, [dimension, space_dimension, components]) = subject;
    let (([order, test_order], quadrature, cells), (geometry, shape, source, assembly, kernel, precision)) =
        (size, choices);
    #[rustfmt::skip]
    let case = Case {
        form, family, dimension, space_dimension, components, order, test_order, quadrature, cells,
        geometry, shape, source, assembly, kernel, precision, wanted, seed, cut: None,
    };
    case
}

/// Lists every form on every space where it exists, with the step from the trial order down to the test order.
fn subjects() -> Vec<(Subject, usize)> {
    let mut subjects = Vec::new();
    let mut add = |forms: &[CaseOperator], families: &[Family], spaces: &[[usize; 3]], step| {
        for &form in forms {
            for &family in families {
                subjects.extend(spaces.iter().map(|&space| ((form, family, space), step)));
            }
        }
    };
    let (scalars, vectors) = ([[1, 1, 1], [2, 2, 1], [3, 3, 1]], [[2, 2, 2], [3, 3, 3]]);
    add(&[Mass, Diffusion, Helmholtz, Values, Gradients], &[H1, L2], &scalars, 0);
    add(&[Mass, Diffusion], &[H1, L2], &[[1, 2, 1], [1, 3, 1], [2, 3, 1]], 0);
    add(&[Mass, Diffusion, Values, Gradients], &[H1], &[[1, 1, 2], [2, 2, 4], [3, 3, 3]], 0);
    add(&[Convection, Robin, Transport], &[H1], &scalars, 0);
    add(&[Transport, Gradients], &[H1], &[[1, 2, 2], [2, 3, 1]], 0);
    add(&[Helmholtz], &[H1], &scalars, 1);
    add(&[Elasticity], &[H1], &vectors, 0);
    add(&[Mass, Mixed, Helmholtz, Values, Gradients], &[Hcurl, Hdiv], &vectors, 0);
    add(&[Mixed], &[Hcurl, Hdiv], &vectors, 1);
    add(&[CurlCurl], &[Hcurl], &vectors, 0);
    add(&[DivDiv], &[Hdiv], &vectors, 0);
    subjects
}

impl Case {
    /// Draws a case of any form, with every check, up to an order and a number of cells. About a quarter are cut.
    pub fn random(seed: u64, highest_order: usize, most_cells: usize) -> Self {
        let (mut rng, subjects) = (Rng::with_seed(seed), subjects());
        let (subject, step) = subjects[rng.usize(..subjects.len())];
        let order = rng.usize(usize::from(subject.1 != L2) + step..=highest_order.max(2));
        let (points, cells) = (rng.usize(order.max(2) - 1..=order + 3), rng.usize(1..=most_cells));
        let shape = SHAPES[rng.usize(..4)];
        let (kernel, precision) = ([Chosen, Fallback][rng.usize(..2)], [F64, F32][rng.usize(..2)]);
        let case = complete(subject, ([order, order - step], Gauss(points), cells), (shape, kernel, precision), seed);
        Cut::ALL
            .get(rng.usize(..2 * Cut::ALL.len()))
            .and_then(|&cut| Self { cells: cells.div_ceil(3), ..case }.cut_into(cut))
            .unwrap_or(case)
    }

    /// Returns the case on cells that are cut, if it has elements on them.
    fn cut_into(self, cut: Cut) -> Option<Self> {
        let case = Self { cut: Some(cut), quadrature: Gauss(self.quadrature.points()), ..self };
        let is_refused = case.shapes().contains(&CellShape::Pyramid) && matches!(case.family, Hcurl | Hdiv);
        (!case.shapes().is_empty() && !is_refused).then_some(case)
    }
}

const SHAPES: [CoefficientShape; 4] = [Scalar, Diagonal, Symmetric, General];

/// Draws the choices that are left open.
fn complete(subject: Subject, size: Size, fixed: (CoefficientShape, KernelRequest, Precision), seed: u64) -> Case {
    let (shape, kernel, precision) = fixed;
    let (mut rng, (orders, rule, cells)) = (Rng::with_seed(!seed), size);
    let rule = if rule.points() > 1 && rng.bool() { Lobatto(rule.points()) } else { rule };
    let geometry = [Affine, Multilinear, Curved][rng.usize(..3)];
    let source = [Constant, Varying, Regions, Patched, Sampled, Stored][rng.usize(..6)];
    let choices = (geometry, shape, source, Assembly::None, kernel, precision);
    let case = case(subject, (orders, rule, cells), choices, &Comparison::ALL, seed);
    if case.form.is_block() {
        return Case { kernel: Chosen, ..case };
    }
    let assemblies = 2 + usize::from(kernel == Chosen && case.is_small());
    Case { assembly: [Assembly::Partial, Assembly::None, Assembly::Element][rng.usize(..assemblies)], ..case }
}

fn combinations() -> Vec<Case> {
    let mut all = Vec::new();
    for (subject, step) in subjects() {
        let (form, family, [dimension, ..]) = subject;
        let sizes = listed_sizes(dimension.max(2)).into_iter().chain([(5, 3), (3, 7), (12, 13), (24, 24)]);
        for (nodes, points) in sizes.filter(|size| size.0 > usize::from(family != L2) + step) {
            // Sizes beyond the listed ones get fewer cells in 3D, where the reference takes O(P⁶) work for each.
            let counts =
                [1, 7, 65, 129].into_iter().filter(|&n| n == 1 || n * (nodes * points).pow(dimension as u32) < 1 << 26);
            for size in counts.map(|cells| ([nodes - 1, nodes - 1 - step], Gauss(points), cells)) {
                let kernels = &[Chosen, Fallback][..if form.is_block() { 1 } else { 2 }];
                for choice in SHAPES.iter().flat_map(|&s| kernels.iter().flat_map(move |&k| [(s, k, F64), (s, k, F32)]))
                {
                    let case = complete(subject, size, choice, all.len() as u64);
                    let has_choice = Case { shape: General, ..case }.terms().iter().any(|term| term.1.shape == General);
                    all.extend((has_choice || case.shape == Scalar).then_some(case));
                }
            }
        }
        for (cut, order) in Cut::ALL.into_iter().flat_map(|cut| [0, 1, 2, 3, 4, 5, 8].map(|order| (cut, order))) {
            // The reference takes O(P⁹) work for a basis in 3D.
            let is_dear = dimension == 3 && order > 5 && matches!(family, Hcurl | Hdiv);
            if order < usize::from(family != L2) + step || is_dear {
                continue;
            }
            for (kernel, precision, extra) in [(Chosen, F64, 1), (Chosen, F64, 2), (Chosen, F32, 1), (Fallback, F64, 1)]
            {
                let size = ([order, order - step], Gauss((order + extra).min(9)), if order > 5 { 6 } else { 19 });
                let choice = (SHAPES[all.len() % SHAPES.len()], kernel, precision);
                all.extend(complete(subject, size, choice, all.len() as u64).cut_into(cut));
            }
        }
    }
    all
}
