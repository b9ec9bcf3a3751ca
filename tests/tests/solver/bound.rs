//! Seeded problems of every scale. None may count as converged with an error above the bound that the manual states.

use fastrand::Rng;
use sumfact::{
    Assembly, Coefficient, Flux, Mesh, Newton, Nonlinear, Operator, Preconditioner, Result, Scalar, Solver, Space,
    Term, Vector,
};
use sumfact_tests::device;

/// What holds the solution in place.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Support {
    /// Dirichlet data at both ends.
    Ends,
    /// A Robin term of this relative strength at the first end, and Dirichlet data at the other.
    Penalty(f64),
    /// Only a mass term of this relative strength.
    Mass(f64),
    /// Nothing, so that the mean is zero.
    Nothing,
}

/// A box of insulator, with conductors in it. The first covers the end at x = 0, and the others float.
#[derive(Debug)]
struct Case {
    /// The cells along each axis.
    side: usize,
    dimension: usize,
    order: usize,
    length: f64,
    /// Where the box starts, in lengths.
    origin: f64,
    /// How far the inner points move, in cells.
    warp: f64,
    /// The conductivity of the insulator.
    conductivity: f64,
    /// The first and last cell along each axis, the contrast and the potential of each conductor.
    conductors: Vec<([[usize; 2]; 3], f64, f64)>,
    /// The solution is `unit` times (`offset` + a function of size 1).
    unit: f64,
    offset: f64,
    support: Support,
    /// The size of the guess, in units.
    guess: f64,
    is_nonlinear: bool,
    preconditioner: Preconditioner,
    assembly: Assembly,
}

impl Case {
    /// Draws a case whose contrasts reach ten to the power `digits`.
    fn draw(random: &mut Rng, digits: f64) -> Self {
        let power = |random: &mut Rng, low: f64, high: f64| 10_f64.powf(low + (high - low) * random.f64());
        let (dimension, is_nonlinear) = ([1, 2, 2, 2, 3][random.usize(..5)], random.usize(..3) == 0);
        let side = [random.usize(8..300), random.usize(6..36), random.usize(5..8)][dimension - 1];
        let highest = if random.usize(..4) == 0 { power(random, 0.0, 1.0) } else { power(random, 0.0, digits) };
        let mut conductors = vec![([[0, random.usize(..side / 4)], [0, side], [0, side]], highest, 1.0)];
        for _ in 0..random.usize(..4) {
            let mut span = |axis: usize| {
                let mut ends = [(); 2].map(|()| if axis < dimension { random.usize(1..side - 1) } else { 0 });
                ends.sort_unstable();
                ends
            };
            let spans = [span(0), span(1), span(2)];
            // Conductors are apart by a cell at least.
            let is_apart =
                |other: &[[usize; 2]; 3]| spans.iter().zip(other).any(|(a, b)| a[0] > b[1] + 1 || b[0] > a[1] + 1);
            if conductors.iter().all(|other| is_apart(&other.0)) {
                conductors.push((spans, highest.powf(0.5 + 0.5 * random.f64()), random.f64()));
            }
        }
        let support = match random.usize(..8) {
            0 | 1 => Support::Penalty(power(random, -3.0, digits + 2.0)),
            2 => Support::Mass(power(random, -4.0, 4.0)),
            3 if !is_nonlinear => Support::Nothing,
            _ => Support::Ends,
        };
        Self {
            side,
            dimension,
            order: random.usize(1..if dimension == 3 || side > 20 { 3 } else { 5 }),
            length: power(random, -9.0, 6.0),
            origin: if random.bool() { 0.0 } else { power(random, 0.0, 3.0) },
            warp: if random.bool() { 0.0 } else { 0.25 },
            conductivity: power(random, -4.0, 4.0),
            conductors,
            unit: power(random, -3.0, 3.0),
            offset: if random.bool() { 0.0 } else { power(random, 0.0, 3.0) },
            support,
            guess: [0.0, 0.0, 1.0, 10.0][random.usize(..4)],
            is_nonlinear,
            preconditioner: [
                Preconditioner::Auto,
                Preconditioner::Multigrid,
                Preconditioner::Direct,
                Preconditioner::Jacobi,
            ][random.usize(..4)],
            assembly: if random.usize(..4) == 0 { Assembly::Element } else { Assembly::Auto },
        }
    }

    /// Returns the mesh, whose region 1 is the insulator and whose boundaries 1 and 2 are the ends.
    fn mesh(&self, random: &mut Rng) -> Result<Mesh> {
        let (d, side) = (self.dimension, self.side);
        let places = |n: usize| (0..n.pow(d as u32)).map(move |k| [k % n, k / n % n, k / n / n]);
        let mut points = Vec::new();
        for step in places(side + 1).flat_map(|place| place.into_iter().take(d)) {
            let shift = if step % side == 0 { 0.0 } else { self.warp * (random.f64() - 0.5) };
            points.push(self.length * (self.origin + (step as f64 + shift) / side as f64));
        }
        let (mut corners, mut regions, mut faces, mut ends) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for cell in places(side) {
            let point =
                |at: [usize; 3]| (0..3).rev().fold(0, |number, axis| number * (side + 1) + cell[axis] + at[axis]);
            corners.extend(places(2).map(point));
            let covers =
                |spans: &[[usize; 2]; 3]| spans.iter().zip(cell).all(|(span, k)| (span[0]..=span[1]).contains(&k));
            regions.push(self.conductors.iter().position(|conductor| covers(&conductor.0)).map_or(1, |k| k as i64 + 2));
            for end in (0..2).filter(|end| cell[0] == end * (side - 1)) {
                faces.extend(places(2).filter(|at| at[0] == end).map(point));
                ends.push(end as i64 + 1);
            }
        }
        Mesh::builder(d, &points, &corners).regions(&regions).boundaries(&faces, &ends).build()
    }

    /// Gives a value for the insulator, and one for each conductor from its contrast and potential.
    fn by_region(&self, insulator: f64, conductor: impl Fn(f64, f64) -> f64) -> Coefficient {
        let all = (2..).zip(&self.conductors);
        all.fold(Coefficient::piecewise().on(1, insulator), |all, (region, it)| all.on(region, conductor(it.1, it.2)))
    }

    /// Returns a function that falls from the first end to the second, and is constant in each conductor.
    fn solution<T: Scalar>(&self, space: &Space<T>) -> Result<Vector<T>> {
        let &Self { length, origin, unit, offset, .. } = self;
        let mut u = space.interpolate(Coefficient::from_fn(move |point| {
            let [x, y, _] = point.map(|x| x / length - origin);
            [[unit * (offset + (1.0 - x) * (1.0 + 0.3 * (5.0 * y).sin()))]]
        }))?;
        let touched = |marks: Coefficient| space.source(marks).and_then(|load| load.read().map(<[T]>::to_vec));
        for &(_, _, potential) in &self.conductors {
            let marks = touched(
                self.by_region(0.0, |_, other| f64::from(other == potential) / length.powi(self.dimension as i32)),
            )?;
            let inside = u.read_write()?.iter_mut().zip(marks).filter(|pair| pair.1.into() != 0.0);
            inside.for_each(|pair| *pair.0 = T::rounded(unit * (offset + potential)));
        }
        Ok(u)
    }

    /// Solves for the load of the solution. Returns the report, and the relative error if it claims to have converged.
    fn solve<T: Scalar>(&self, random: &mut Rng) -> Result<(String, Option<f64>)> {
        let &Self { length, conductivity: k, unit, offset, .. } = self;
        let space = Space::<T>::h1(device(), &self.mesh(random)?, self.order)?;
        let (mut exact, mut b, one) = (self.solution(&space)?, space.zeros(), space.interpolate(1.0)?);
        let mut terms = vec![Term::diffusion(self.by_region(k, |contrast, _| k * contrast))];
        let mut ends = Coefficient::piecewise().on(2, unit * offset);
        match self.support {
            Support::Ends => ends = ends.on(1, unit * (offset + 1.0)),
            Support::Penalty(strength) => {
                terms.push(Term::robin(Coefficient::piecewise().on(1, strength * k / length)))
            }
            Support::Mass(strength) => terms.push(Term::mass(strength * k / (length * length))),
            Support::Nothing => {
                let weights = space.source(length.powi(-(self.dimension as i32)))?;
                exact.add_scaled(-weights.dot(&exact)? / weights.sum()?, &one)?;
            }
        }
        let ends =
            matches!(self.support, Support::Ends | Support::Penalty(_)).then(|| space.dirichlet(ends)).transpose()?;
        let mut u = space.zeros();
        u.add_scaled(if self.guess == 0.0 { 0.0 } else { unit * (offset + self.guess) }, &one)?;
        let (sentence, converged) = if self.is_nonlinear {
            // A reaction that grows as a cube or, from a guess near enough, exponentially.
            let (rate, is_cubic) = (k * unit / (length * length), self.guess == 0.0);
            terms.push(Term::custom(&space, |_, u| {
                let excess = u.value() / unit - offset;
                Flux::value(rate * if is_cubic { excess.pow(3.0) } else { excess.exp() })
            }));
            let problem = Nonlinear::new(&space, terms)?;
            problem.residual(&exact, &mut b)?;
            let newton = Newton::new(&problem).preconditioner(self.preconditioner);
            let report = ends.iter().fold(newton, Newton::dirichlet).attempt(&b, &mut u)?;
            (report.to_string(), report.converged())
        } else {
            Operator::builder(&space, terms.clone()).assembly(Assembly::Partial).build()?.apply(&exact, &mut b)?;
            let a = Operator::builder(&space, terms).assembly(self.assembly).build()?;
            let builder = Solver::builder(&a).preconditioner(self.preconditioner);
            let report =
                ends.iter().fold(builder, |builder, ends| builder.dirichlet(ends)).build()?.attempt(&b, &mut u)?;
            (report.to_string(), report.converged())
        };
        u.add_scaled(-1.0, &exact)?;
        Ok((sentence, converged.then_some(u.norm()? / exact.norm()?)))
    }
}

/// Asserts that no case converges with an error above `bound`, and that a share of them converge.
fn assert_bound<T: Scalar>(cases: u64, digits: impl Fn(u64) -> f64, bound: f64, share: f64) {
    let (mut unsolved, mut wrong) = (Vec::new(), Vec::new());
    let cases = std::env::var("SUMFACT_TEST_CASES").map_or(cases, |cases| cases.parse().unwrap());
    for seed in 0..cases {
        let mut random = Rng::with_seed(seed);
        let case = Case::draw(&mut random, digits(seed));
        match case.solve::<T>(&mut random).unwrap_or_else(|error| (error.to_string(), None)) {
            (_, Some(error)) if error <= bound => {}
            (report, Some(error)) => wrong.push(format!("seed {seed} is off by {error:.1e}: {report}\n{case:?}")),
            (report, None) => unsolved.push(format!("seed {seed}: {report}\n{case:?}")),
        }
    }
    println!("{} of {cases} did not converge\n{}", unsolved.len(), unsolved.join("\n"));
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(unsolved.len() as f64 <= (1.0 - share) * cases as f64);
}

#[test]
fn f64_is_within_its_bound_and_nearly_always_converges() {
    assert_bound::<f64>(200, |_| 12.0, 1e-6, 0.95);
}

#[test]
fn f32_is_within_its_bound_or_says_that_it_is_not() {
    assert_bound::<f32>(100, |seed| if seed % 4 == 0 { 12.0 } else { 5.0 }, 1e-3, 0.5);
}
