//! Runs a case on a device, and compares.

use crate::reference::{ExpectedResult, Reference};
use crate::{Case, CaseOperator, CellGeometry, Comparison, KernelRequest, Precision, ShuffledGrid};
use fastrand::Rng;
use std::cell::LazyCell;
use sumfact::{Assembly, CellShape, Device, Family, KernelInfo, Operator, Result, Scalar, Space, Term, Vector};
use sumfact_core::with_scalar;

/// How a case ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub enum CaseOutcome {
    /// Every entry agreed with the reference.
    Passed,
    /// What differed, or the library's error.
    Failed(String),
    /// Why the device cannot run the case.
    NotApplicable(String),
}

/// Makes the map to the derivative that a space has at its quadrature points: its gradients, curl or divergence.
pub fn derivatives<T: Scalar>(space: &Space<T>) -> Result<Operator<T>> {
    match space.family() {
        Family::Hcurl => Operator::curls(space),
        Family::Hdiv => Operator::divergences(space),
        _ => Operator::gradients(space),
    }
}

impl Case {
    /// Compares the operator on `device` with the reference, entry by entry.
    pub fn run(&self, device: &Device) -> CaseOutcome {
        self.run_against(device, |_| ())
    }

    /// Sets the operator up on `device`, and describes its kernel.
    pub fn kernel_on(&self, device: &Device) -> Result<KernelInfo> {
        with_scalar!(self.precision, |T| Ok(self.set_up::<T>(device)?.0.kernel()))
    }

    fn run_against(&self, device: &Device, alter: impl FnOnce(&mut Reference)) -> CaseOutcome {
        if self.precision == Precision::Double && !device.info().f64 {
            return CaseOutcome::NotApplicable(format!("{device} has no f64"));
        }
        match with_scalar!(self.precision, |T| self.compare::<T>(device, alter)) {
            Ok(differences) if differences.is_empty() => CaseOutcome::Passed,
            Ok(differences) => CaseOutcome::Failed(differences.join("; ")),
            Err(error) => CaseOutcome::Failed(error.to_string()),
        }
    }

    fn set_up<T: Scalar>(&self, device: &Device) -> Result<(Operator<T>, Reference)> {
        let Self { dimension, space_dimension, cells, seed, family, .. } = *self;
        let highest = if self.shapes().contains(&CellShape::Pyramid) { 2 } else { 2 + seed as usize % 2 };
        let order = if self.geometry == CellGeometry::Curved { highest } else { 1 };
        let (mesh, outer) =
            ShuffledGrid { dimension, space_dimension, cells, order, seed }.distorted(self.geometry, self.cut)?;
        let copies = if matches!(family, Family::Hcurl | Family::Hdiv) { 1 } else { self.components };
        let space = |family, order| Space::<T>::builder(family, order).components(copies).quadrature(self.quadrature);
        let trial = space(family, self.order).build(device, &mesh)?;
        let test = match (self.form, family) {
            (CaseOperator::Mixed, Family::Hcurl) => space(Family::Hdiv, self.test_order).build_beside(&trial)?,
            (CaseOperator::Mixed, _) => space(Family::Hcurl, self.test_order).build_beside(&trial)?,
            _ if self.test_order != self.order => space(family, self.test_order).build_beside(&trial)?,
            _ => trial.clone(),
        };
        let spaces = [trial, test];
        let reference = Reference::new(self, &spaces, &outer)?;
        let finer = std::cmp::max_by_key(&spaces[1], &spaces[0], |space| space.points_per_cell());
        let mut terms = Vec::new();
        for &(term, function) in &reference.terms {
            let groups = if term == CaseOperator::Robin { mesh.boundaries() } else { mesh.regions() };
            let k = function.coefficient(finer, groups.len(), || reference.positions())?;
            terms.push(match term {
                CaseOperator::Diffusion => Term::diffusion(k),
                CaseOperator::Convection => Term::convection(k),
                CaseOperator::Robin => Term::robin(k),
                CaseOperator::Elasticity => Term::elasticity(k),
                CaseOperator::CurlCurl => Term::curl_curl(k),
                CaseOperator::DivDiv => Term::div_div(k),
                _ => Term::mass(k),
            });
        }
        let builder = Operator::builder(&spaces[0], terms).test_space(&spaces[1]).assembly(self.assembly);
        let operator = match self.form {
            CaseOperator::Values => Operator::values(&spaces[0]),
            CaseOperator::Gradients => derivatives(&spaces[0]),
            _ => builder.fallback_kernel(self.kernel == KernelRequest::Fallback).build(),
        };
        Ok((operator?, reference))
    }

    /// Returns a line for each check that fails.
    fn compare<T: Scalar>(&self, device: &Device, alter: impl FnOnce(&mut Reference)) -> Result<Vec<String>> {
        let ((a, mut reference), mut rng) = (self.set_up::<T>(device)?, Rng::with_seed(self.seed));
        alter(&mut reference);
        let mut random = |len: usize, size: f64| -> Vec<T> {
            (0..len).map(|_| T::rounded(size * (2.0 * rng.f64() - 1.0))).collect()
        };
        let (u, v) = (random(reference.len(0), 1.0), random(reference.len(1), 1.0));
        let widened = |x: &[T]| x.iter().map(|&x| x.into()).collect::<Vec<f64>>();
        let forward = LazyCell::new(|| reference.apply(&widened(&u), false));
        let backward = LazyCell::new(|| reference.apply(&widened(&v), true));
        let (diagonal, matrices) = (LazyCell::new(|| reference.diagonal()), LazyCell::new(|| reference.matrices()));
        let (u, v) = (Vector::from_slice(device, &u)?, Vector::from_slice(device, &v)?);

        let mut differences = Vec::new();
        if self.kernel == KernelRequest::Fallback && a.assembly() != Assembly::Element && a.kernel().specialized {
            differences.push("the fallback was asked for, but a specialized kernel was chosen".to_owned());
        }
        for check in self.checks() {
            let ExpectedResult { values, scale } = match check {
                Comparison::Apply | Comparison::ApplyAdd => &*forward,
                Comparison::Transpose | Comparison::TransposeAdd => &*backward,
                Comparison::Diagonal => &*diagonal,
                Comparison::Matrices | Comparison::MatricesAdd => &*matrices,
            };
            let adds = matches!(check, Comparison::ApplyAdd | Comparison::TransposeAdd | Comparison::MatricesAdd);
            let before = random(values.len(), if adds { *scale } else { f64::NAN });
            // Scaling takes the numbers to the device, where an output that is only overwritten would not go.
            let mut y = Vector::from_slice(device, &before)?;
            y.scale(1.0)?;
            match check {
                Comparison::Apply => a.apply(&u, &mut y)?,
                Comparison::ApplyAdd => a.apply_add(&u, &mut y)?,
                Comparison::Transpose => a.apply_transposed(&v, &mut y)?,
                Comparison::TransposeAdd => a.apply_transposed_add(&v, &mut y)?,
                Comparison::Diagonal => y = a.diagonal()?,
                Comparison::Matrices => a.element_matrices(&mut y)?,
                Comparison::MatricesAdd => a.element_matrices_add(&mut y)?,
            }
            let expected =
                values.iter().zip(widened(&before)).map(|(value, before)| if adds { value + before } else { *value });
            let difference = difference(&widened(y.read()?), &expected.collect::<Vec<_>>(), self.tolerance() * scale);
            differences.extend(difference.map(|text| format!("{check:?}: {text}")));
        }
        Ok(differences)
    }

    /// Returns the error allowed in an entry, relative to the largest.
    fn tolerance(&self) -> f64 {
        let side = self.quadrature.points().max(self.order.max(self.test_order) + 1) as f64;
        match self.precision {
            Precision::Single => (32.0 + 4.0 * side) * f64::from(f32::EPSILON),
            // The reference rounds as well: its derivatives lose side², and its Jacobians the ratio of a cell's
            // distance from the origin to its size.
            Precision::Double => {
                let across = (self.cells as f64).powf(1.0 / self.dimension as f64);
                (64.0 * (1.0 + across) + 4.0 * side * side) * f64::EPSILON
            }
        }
    }
}

fn difference(found: &[f64], expected: &[f64], allowed: f64) -> Option<String> {
    if found.len() != expected.len() {
        return Some(format!("{} entries instead of {}", found.len(), expected.len()));
    }
    let errors = found.iter().zip(expected).map(|(found, expected)| (found - expected).abs());
    let wrong: Vec<_> = errors.enumerate().filter(|(_, error)| error.is_nan() || *error > allowed).collect();
    let &(i, error) = wrong.iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
    let (count, len, found, expected) = (wrong.len(), found.len(), found[i], expected[i]);
    Some(format!(
        "{count} of {len} entries are off by over {allowed:.1e}; entry {i} by {error:.1e}: {found:e}, not {expected:e}"
    ))
}

#[test]
fn every_check_fails_if_a_coefficient_is_slightly_off() {
    let cases = crate::cases(false).into_iter().filter(|case| !case.form.is_block() && case.work() < 50_000);
    let mut seen = Vec::new();
    for case in cases.map(|case| Case { wanted: &Comparison::ALL, ..case }) {
        assert_eq!(case.run(&Device::cpu()), CaseOutcome::Passed, "{case}");
        let factor = if case.precision == Precision::Double { 1.0 + 1e-10 } else { 1.0 + 1e-3 };
        let outcome =
            case.run_against(&Device::cpu(), |dense| dense.terms.iter_mut().for_each(|term| term.1.factor *= factor));
        for check in case.checks() {
            let noticed = matches!(&outcome, CaseOutcome::Failed(text) if text.contains(&format!("{check:?}: ")));
            assert!(noticed, "{case}: {check:?} passed in {outcome:?}");
            seen.push(check);
        }
    }
    assert!(Comparison::ALL.iter().all(|check| seen.contains(check)));
}
