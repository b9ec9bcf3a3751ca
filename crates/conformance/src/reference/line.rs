//! Rules and Lagrange polynomials on [0, 1], by the plainest methods.

/// Returns the Legendre polynomials of degrees `n` and `n` − 1, moved to [0, 1].
fn legendre(n: usize, x: f64) -> (f64, f64) {
    (0..n)
        .map(|k| k as f64)
        .fold((1.0, 0.0), |(now, before), k| (((2.0 * k + 1.0) * (2.0 * x - 1.0) * now - k * before) / (k + 1.0), now))
}

/// Returns 2x(1 − x) times the derivative of the Legendre polynomial of degree `n`.
fn scaled_slope(n: usize, x: f64) -> f64 {
    let (now, before) = legendre(n, x);
    n as f64 * (before - (2.0 * x - 1.0) * now)
}

/// Finds the root between each two neighbours by bisection.
fn roots_between(bounds: &[f64], f: impl Fn(f64) -> f64) -> Vec<f64> {
    let root = |pair: &[f64]| {
        let (mut low, mut high, sign) = (pair[0], pair[1], f(pair[0]) > 0.0);
        for _ in 0..64 {
            let middle = 0.5 * (low + high);
            *(if (f(middle) > 0.0) == sign { &mut low } else { &mut high }) = middle;
        }
        low
    };
    bounds.windows(2).map(root).collect()
}

/// Returns the points and weights of the Gauss rule.
pub fn gauss(n: usize) -> Vec<(f64, f64)> {
    // Root k lies between the angles (k − 1/2) and k times π / (n + 1/2).
    let bounds: Vec<_> = (0..=n).map(|k| (k as f64 + 0.25) / (n as f64 + 0.5)).collect();
    let bounds: Vec<_> = bounds.iter().map(|turn| 0.5 - 0.5 * (std::f64::consts::PI * turn).cos()).collect();
    let points = roots_between(&bounds, |x| legendre(n, x).0);
    points.into_iter().map(|x| (x, 4.0 * x * (1.0 - x) / scaled_slope(n, x).powi(2))).collect()
}

/// Returns the points and weights of the Gauss–Lobatto rule.
pub fn lobatto(n: usize) -> Vec<(f64, f64)> {
    let bounds: Vec<_> = gauss(n - 1).iter().map(|point| point.0).collect();
    let points = [vec![0.0], roots_between(&bounds, |x| scaled_slope(n - 1, x)), vec![1.0]].concat();
    points.into_iter().map(|x| (x, 1.0 / ((n * (n - 1)) as f64 * legendre(n - 1, x).0.powi(2)))).collect()
}

/// Returns the value and the derivative at `x` of each Lagrange polynomial on the points of a rule.
pub fn lagrange(nodes: &[(f64, f64)], x: f64) -> Vec<[f64; 2]> {
    let polynomial = |own: f64| {
        nodes.iter().filter(|other| other.0 != own).fold([1.0, 0.0], |[value, slope], &(other, _)| {
            [value * (x - other) / (own - other), (slope * (x - other) + value) / (own - other)]
        })
    };
    nodes.iter().map(|node| polynomial(node.0)).collect()
}

#[test]
fn the_rules_are_exact_to_their_degree() {
    let rules = (1..=24).map(|n| (gauss(n), 2 * n - 1)).chain((2..=24).map(|n| (lobatto(n), 2 * n - 3)));
    for (rule, degree) in rules {
        for power in 0..=degree as i32 {
            let sum: f64 = rule.iter().map(|(x, w)| w * x.powi(power)).sum();
            assert!((sum - 1.0 / f64::from(power + 1)).abs() < 4e-15, "{} points, power {power}: {sum}", rule.len());
        }
    }
}
