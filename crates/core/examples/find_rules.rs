//! Searches for symmetric quadrature rules with few points, and prints the tables of `src/rule/symmetric.rs`.
//!
//! A symmetric rule is a union of orbits, each the permutations of one point's barycentric coordinates. It need only
//! integrate the symmetric polynomials. The search starts from many orbits, and keeps exchanging some for fewer points
//! whenever Levenberg–Marquardt can then make the rule exact again.

/// How often each different barycentric coordinate of an orbit occurs, on triangles and on tetrahedra.
const PATTERNS: [&[&[usize]]; 2] = [&[&[3], &[2, 1], &[1, 1, 1]], &[&[4], &[3, 1], &[2, 2], &[2, 1, 1], &[1, 1, 1, 1]]];

#[derive(Clone)]
struct Orbit {
    pattern: &'static [usize],
    /// The square roots of the orbit's weight, and of its coordinates up to a factor. Squares keep them positive.
    roots: Vec<f64>,
}

impl Orbit {
    fn points(&self) -> usize {
        let factorial = |n: usize| (1..=n).product::<usize>();
        self.pattern.iter().fold(factorial(self.pattern.iter().sum()), |count, &n| count / factorial(n))
    }

    fn coordinates(&self) -> Vec<f64> {
        let squares = || self.pattern.iter().zip(&self.roots[1..]).flat_map(|(&n, x)| std::iter::repeat_n(x * x, n));
        let sum: f64 = squares().sum();
        squares().map(|x| x / sum).collect()
    }

    fn moments(&self, basis: &Invariants) -> Vec<f64> {
        basis.at(&self.coordinates()).iter().map(|value| value * self.roots[0].powi(2)).collect()
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn power_sum(point: &[f64], power: i32) -> f64 {
    point.iter().map(|x| (x - 1.0 / point.len() as f64).powi(power)).sum()
}

/// An orthonormal basis of the symmetric polynomials. Each but the constant is an earlier one times a power sum, less
/// its projections on all earlier ones, over its norm.
struct Invariants(Vec<(usize, i32, Vec<f64>, f64)>);

impl Invariants {
    fn new(dimension: usize, degree: i32) -> Self {
        // A product of Gauss rules on the collapsed cube gives the inner product.
        let line = sumfact_core::line::Line::gauss(degree as usize + 2);
        let mut rule = vec![(vec![1.0], 1.0)];
        for d in 1..=dimension as i32 {
            let raise = |(point, weight): &(Vec<f64>, f64), t: f64, w: f64| {
                let point = point.iter().map(|x| x * (1.0 - t)).chain([t]).collect();
                (point, weight * w * f64::from(d) * (1.0 - t).powi(d - 1))
            };
            let along = || line.points.iter().zip(&line.weights);
            rule = rule.iter().flat_map(|old| along().map(move |(&t, &w)| raise(old, t, w))).collect();
        }
        let (mut degrees, mut steps) = (vec![0], Vec::new());
        let mut values = vec![Vec::from_iter(rule.iter().map(|point| f64::sqrt(point.1)))];
        for total in 2..=degree {
            loop {
                let candidate = |(earlier, power): (usize, i32)| {
                    let mut new =
                        Vec::from_iter(rule.iter().zip(&values[earlier]).map(|(x, v)| power_sum(&x.0, power) * v));
                    let (mut shares, before) = (vec![0.0; values.len()], dot(&new, &new).sqrt());
                    for k in (0..values.len()).chain(0..values.len()) {
                        let share = dot(&new, &values[k]);
                        new.iter_mut().zip(&values[k]).for_each(|(x, v)| *x -= share * v);
                        shares[k] += share;
                    }
                    let norm = dot(&new, &new).sqrt();
                    (norm / before, Vec::from_iter(new.iter().map(|x| x / norm)), (earlier, power, shares, norm))
                };
                // The product that loses least to the projections magnifies rounding least.
                let factors = degrees.iter().map(|own| total - own).enumerate();
                let factors = factors.filter(|(_, power)| (2..=dimension as i32 + 1).contains(power));
                let best = factors.map(candidate).max_by(|a, b| a.0.total_cmp(&b.0));
                let Some((_, new, step)) = best.filter(|best| best.0 > 1e-6) else { break };
                values.push(new);
                steps.push(step);
                degrees.push(total);
            }
        }
        Self(steps)
    }

    fn at(&self, point: &[f64]) -> Vec<f64> {
        let (sums, mut values) = ([2, 3, 4].map(|power| power_sum(point, power)), Vec::with_capacity(self.0.len() + 1));
        values.push(1.0);
        for (earlier, power, shares, norm) in &self.0 {
            values.push((values[*earlier] * sums[*power as usize - 2] - dot(shares, &values)) / norm);
        }
        values
    }

    fn residual(&self, rule: &[Orbit]) -> Vec<f64> {
        let exact = Vec::from_iter((0..=self.0.len()).map(|k| f64::from(k == 0)));
        rule.iter().fold(exact, |left, orbit| left.iter().zip(orbit.moments(self)).map(|(a, b)| a - b).collect())
    }

    /// Moves the orbits until they make an exact rule, with its points well inside the cell.
    fn solve(&self, mut rule: Vec<Orbit>) -> Option<Vec<Orbit>> {
        let (mut residual, mut damping, mut before) = (self.residual(&rule), 1.0, f64::INFINITY);
        for step in 0..150 {
            let size = dot(&residual, &residual);
            if size < 1e-32 || step % 10 == 0 && size > 0.7 * std::mem::replace(&mut before, size) {
                break;
            }
            let slopes = |orbit: &Orbit, here: &[f64], k: usize| {
                let mut moved = orbit.clone();
                moved.roots[k] += 1e-8;
                Vec::from_iter(moved.moments(self).iter().zip(here).map(|(a, b)| (a - b) * 1e8))
            };
            let mut columns = Vec::new();
            for orbit in &rule {
                let here = orbit.moments(self);
                columns.extend((0..orbit.roots.len()).map(|k| slopes(orbit, &here, k)));
            }
            let multipliers = solve_normal(&columns, damping * size + 1e-13, residual.clone());
            let mut next = rule.clone();
            let roots = next.iter_mut().flat_map(|orbit| &mut orbit.roots);
            roots.zip(&columns).for_each(|(root, column)| *root += dot(column, &multipliers));
            match self.residual(&next) {
                left if dot(&left, &left) < size => (rule, residual, damping) = (next, left, damping / 2.0),
                _ => damping *= 6.0,
            }
        }
        let is_inside = rule.iter().flat_map(Orbit::coordinates).all(|x| x > 5e-4);
        (dot(&residual, &residual) < 1e-24 && is_inside).then_some(rule)
    }
}

/// Solves (J Jᵀ + shift) x = b, where J has these columns.
fn solve_normal(columns: &[Vec<f64>], shift: f64, b: Vec<f64>) -> Vec<f64> {
    let rows: Vec<Vec<f64>> = (0..b.len()).map(|i| columns.iter().map(|column| column[i]).collect()).collect();
    let (mut factor, mut x) = (Vec::<Vec<f64>>::new(), Vec::new());
    for (i, row) in rows.iter().enumerate() {
        let mut new = Vec::new();
        (0..i).for_each(|j| new.push((dot(row, &rows[j]) - dot(&new, &factor[j])) / factor[j][j]));
        new.push((dot(row, row) + shift - dot(&new, &new)).sqrt());
        x.push((b[i] - dot(&new, &x)) / new[i]);
        factor.push(new);
    }
    for (i, row) in factor.iter().enumerate().rev() {
        x[i] /= row[i];
        (0..i).for_each(|j| x[j] -= row[j] * x[i]);
    }
    x
}

fn search(dimension: usize, degree: i32, trials: usize) -> Vec<Orbit> {
    let (basis, patterns) = (Invariants::new(dimension, degree), PATTERNS[dimension - 2]);
    let (mut random, equations) = (fastrand::Rng::with_seed(1), basis.0.len() + 1);
    let orbit = |random: &mut fastrand::Rng| {
        let pattern = patterns[random.usize(..patterns.len())];
        let coordinates = pattern.iter().map(|_| 0.1 + 0.9 * random.f64());
        Orbit { pattern, roots: [0.5 / (equations as f64).sqrt()].into_iter().chain(coordinates).collect() }
    };
    let points = |rule: &[Orbit]| rule.iter().map(Orbit::points).sum::<usize>();
    let mut starts =
        std::iter::repeat_with(|| basis.solve((0..2 + 2 * equations / 3).map(|_| orbit(&mut random)).collect()));
    let mut rule = starts.find_map(|rule| rule).expect("the tries go on until one succeeds");
    let (mut best, mut tried) = (rule.clone(), 0);
    while tried < trials {
        let mut next = rule.clone();
        for _ in 0..random.usize(1..=2).min(rule.len()) {
            next.swap_remove(random.usize(..next.len()));
        }
        next.extend((0..random.usize(..=2)).map(|_| orbit(&mut random)));
        let unknowns: usize = next.iter().map(|orbit| orbit.pattern.len()).sum();
        // A step back now and then leads out of a dead end.
        let allowed = if random.usize(..30) == 0 { points(&best) + 12 } else { points(&rule) };
        if unknowns >= equations && points(&next) <= allowed {
            rule = basis.solve(next).unwrap_or(rule);
            tried += 1;
        }
        if points(&rule) < points(&best) {
            best = rule.clone();
        }
    }
    best
}

fn main() {
    for (name, dimension, most) in [("TRIANGLE", 2, 9), ("TETRAHEDRON", 3, 7)] {
        println!("pub(super) const {name}: &[&[Orbit<{}>]] = &[", dimension + 1);
        for degree in (1..2 * most).step_by(2) {
            let rule = search(dimension, degree, 1500);
            println!("    // Degree {degree}, with {} points.\n    &[", rule.iter().map(Orbit::points).sum::<usize>());
            for orbit in rule {
                println!("        ({:?}, {:?}),", orbit.roots[0].powi(2), orbit.coordinates());
            }
            println!("    ],");
        }
        println!("];");
    }
}
