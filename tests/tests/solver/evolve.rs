//! Time steps against closed forms.

use sumfact::{
    Coefficient, Family, Mesh, Operator, Parameter, Result, Scalar, Scope, Space, Stepper, StepperBuilder, Term,
};
use sumfact_tests::{cube, device, displacements, f, space};

/// A space on the unit interval, and a time that texts read as `t`.
struct Line<T: Scalar = f64> {
    space: Space<T>,
    time: Parameter,
}

impl<T: Scalar> Line<T> {
    fn new(cells: usize, order: usize) -> Result<Self> {
        Ok(Self { space: Space::h1(device(), &Mesh::unit_box([cells])?, order)?, time: Parameter::new(0.0) })
    }

    fn parse(&self, text: &str) -> Coefficient {
        Scope::of(&self.space).define("t", &self.time).and_then(|scope| scope.parse(text)).unwrap()
    }

    /// Starts at t = 0 with a conductivity, a source that may read u, and u itself.
    fn start(&self, [k, source, initial]: [&str; 3]) -> Result<StepperBuilder<T>> {
        self.time.set(0.0);
        let (source, terms) = (self.parse(source), [Term::diffusion(self.parse(k))]);
        let builder = if source.reads_unknown() {
            Stepper::builder(&self.space, terms.into_iter().chain([Term::source(source)]))
        } else {
            Stepper::builder(&self.space, terms).load(self.space.tracked_source(source)?)
        };
        Ok(builder.time(&self.time).initial(self.space.interpolate(self.parse(initial))?))
    }

    fn error(&self, stepper: &Stepper<T>, exact: &str) -> Result<f64> {
        self.space.l2_error(stepper.solution(), self.parse(exact))
    }
}

fn finish<T: Scalar>(builder: StepperBuilder<T>, end: f64) -> Result<Stepper<T>> {
    let mut stepper = builder.until(end)?;
    while stepper.advance()? {}
    assert_eq!(stepper.time(), end);
    Ok(stepper)
}

/// The space holds u = g(t) (1 + x²), so all of the error is that of the steps.
const EXACT: &str = "(2 + sin(2*t)) * (1 + x^2)";
const RATE: &str = "2*cos(2*t) * (1 + x^2)";
const ACCELERATION: &str = "-4*sin(2*t) * (1 + x^2)";

/// Returns the errors of u, in the mean over some times, and of the reaction, for two steps of which one is half the other.
fn errors(capacity: &str, density: &str, is_nonlinear: bool) -> Result<[[f64; 2]; 2]> {
    let line = Line::<f64>::new(3, 2)?;
    let (k, cubic) = ("(1 + t/2)", if is_nonlinear { format!(" + ({EXACT})^3 - u^3") } else { String::new() });
    let [c, r] = [capacity, density].map(|text| text.replace('u', &format!("({EXACT})")));
    let source = format!("({r}) * {ACCELERATION} + ({c}) * {RATE} - 2 * {k} * (2 + sin(2*t)){cubic}");
    let run = |step: f64| -> Result<_> {
        let builder = line.start([k, &source, EXACT])?.capacity(line.parse(capacity)).density(line.parse(density));
        let velocity = line.space.interpolate(line.parse(if density == "0" { "0" } else { RATE }))?;
        let walls = line.space.dirichlet(line.parse(EXACT))?;
        let (mut stepper, mut sums) =
            (builder.initial_velocity(velocity).dirichlet(&walls).step(step).until(2.0)?, [0.0; 2]);
        while stepper.advance()? {
            let t = stepper.time();
            let flux = 2.0 * (1.0 + t / 2.0) * (2.0 + (2.0 * t).sin());
            sums[0] += step * line.error(&stepper, EXACT)?;
            sums[1] += step * f64::from(t > 0.51) * (stepper.residual()?.sum()? - flux).abs();
        }
        Ok(sums)
    };
    Ok([run(0.025)?, run(0.0125)?])
}

#[test]
fn both_schemes_are_of_second_order_with_data_that_changes_and_nonlinear_terms() -> Result<()> {
    for (capacity, density, is_nonlinear) in
        [("3", "0", false), ("1 + t", "0", true), ("1 + u^2/4", "0", true), ("0", "3", false), ("1", "2 + t", true)]
    {
        let [coarse, fine] = errors(capacity, density, is_nonlinear)?;
        let orders = [0, 1].map(|k| (coarse[k] / fine[k]).log2());
        let is_second = (1.85..2.2).contains(&orders[0]) && orders[1] > 1.8 && fine[0] < 1e-3;
        assert!(is_second, "C = {capacity}, R = {density}: orders {orders:?} from {coarse:?} and {fine:?}");
    }
    Ok(())
}

#[test]
fn the_energy_of_a_wave_does_not_drift() -> Result<()> {
    let solid = displacements(&cube(2, 2, 2)?, 2)?;
    let terms = || [Term::elasticity([2.0, 1.0])];
    let (a, m) = (Operator::new(&solid, terms())?, Operator::new(&solid, [Term::mass(f("1 + x"))])?);
    for step in [Some(0.2), None] {
        let builder = Stepper::builder(&solid, terms()).density(f("1 + x")).initial(solid.interpolate(f("x*y, x^2"))?);
        let builder = if let Some(step) = step { builder.step(step) } else { builder.tolerance(1e-3) };
        let mut wave =
            builder.initial_velocity(solid.interpolate(f("y, 0"))?).until(if step.is_some() { 100.0 } else { 5.0 })?;
        let energy = |it: &Stepper| Ok(a.form(it.solution(), it.solution())? + m.form(it.velocity(), it.velocity())?);
        let first: Result<f64> = energy(&wave);
        while wave.advance()? {}
        let change = energy(&wave)? / first? - 1.0;
        assert!(change.abs() < 1e-7, "the energy has changed by {change:e} in {} steps", wave.steps());
    }

    // With ü − u″ + u³ = 0 it swings, and by no more after 30 periods than in the first few.
    let line = Line::<f64>::new(2, 2)?;
    let mut wave = line.start(["1", "-u^3", "1 + x^2 * (3 - 2*x) / 4"])?.density(1.0).step(0.2).until(200.0)?;
    let (potential, mut energies) = (line.parse("grad(u)^2 + u^4/2"), Vec::new());
    while wave.advance()? {
        if wave.steps() % 5 == 0 {
            let kinetic = line.space.l2_norm(wave.velocity())?.powi(2);
            energies.push(kinetic + line.space.integral(wave.solution(), &potential, None)?[0]);
        }
    }
    let [early, late] = [&energies[..50], &energies[150..]].map(|some| some.iter().sum::<f64>() / 50.0);
    assert!((late / early - 1.0).abs() < 1e-3, "the mean energy goes from {early} to {late}");
    Ok(())
}

#[test]
fn one_long_step_damps_all_that_is_stiff() -> Result<()> {
    let line = Line::<f64>::new(8, 3)?;
    for end in [1e6, 2e6] {
        let quench = line.start(["1", "0", "x < 0.4"])?.capacity(1.0).dirichlet(&line.space.dirichlet(1.0)?);
        assert!(line.error(&finish(quench.step(1e6), end)?, "1")? < 1e-6);
    }
    Ok(())
}

#[test]
fn chosen_steps_meet_the_tolerance() -> Result<()> {
    let line = Line::<f64>::new(3, 7)?;
    for (exact, velocity) in [("exp(-4*t) * cos(2*x)", None), ("sin(3*(x - t))", Some("-3*cos(3*x)"))] {
        let run = |tolerance: f64| -> Result<_> {
            let builder = line.start(["1", "0", exact])?.dirichlet(&line.space.dirichlet(line.parse(exact))?);
            let builder = match velocity {
                Some(text) => builder.density(1.0).initial_velocity(line.space.interpolate(f(text))?),
                None => builder.capacity(1.0),
            };
            let stepper = finish(builder.tolerance(tolerance), 1.5)?;
            Ok((line.error(&stepper, exact)? / line.space.l2_norm(stepper.solution())?, stepper.steps()))
        };
        let (loose, tight) = (run(1e-4)?, run(1e-7)?);
        assert!(loose.0 < 1e-2 && tight.0 < loose.0 / 20.0 && tight.1 < 1500, "{exact}: {loose:?} and {tight:?}");
    }
    Ok(())
}

#[test]
fn chosen_steps_miss_neither_a_pulse_nor_a_jump() -> Result<()> {
    let line = Line::<f64>::new(6, 4)?;
    let pulse = line.start(["1", "(t > 0.4) * (t < 0.403) / 0.003", "0"])?.capacity(1.0);
    assert!(line.error(&finish(pulse, 1.0)?, "1")? < 1e-3);
    // A time of 0.6 after the jump, only the slowest mode is left.
    let jump = line.start(["1", "0", "0"])?.capacity(1.0).dirichlet(&line.space.dirichlet(line.parse("t > 0.33"))?);
    assert!(line.error(&finish(jump, 0.93)?, "1 - 4/pi * exp(-0.6*pi^2) * sin(pi*x)")? < 2e-5);
    Ok(())
}

#[test]
fn many_short_steps_lose_nothing_in_single_precision() -> Result<()> {
    let line = Line::<f32>::new(2, 2)?;
    let warm = finish(line.start(["1", "3e-3", "300"])?.capacity(1.0).step(2e-3), 1.0)?;
    assert!(line.error(&warm, "300.003")? < 1e-4);
    let swing = Stepper::builder(&line.space, [Term::mass(1.0)]).density(1.0).initial(line.space.interpolate(1.0)?);
    assert!(line.error(&finish(swing.step(1e-3), 1.0)?, "cos(1)")? < 1e-6);
    Ok(())
}

#[test]
fn later_steps_compile_nothing() -> Result<()> {
    let (device, time) = (sumfact::Device::from_env()?, Parameter::new(0.0));
    let space = Space::<f64>::h1(&device, &Mesh::unit_box([3])?, 2)?;
    let wall = space.dirichlet(Coefficient::scalar(|p| p.parameter(&time).sin()))?;
    let heat = Stepper::builder(&space, [Term::diffusion(1.0)]).capacity(1.0).time(&time).dirichlet(&wall);
    let mut heat = heat.step(0.1).until(1.0)?;
    (0..2).try_for_each(|_| heat.advance().map(drop))?;
    let before = device.counters().compilations;
    while heat.advance()? {}
    assert_eq!((device.counters().compilations, heat.steps()), (before, 10));
    Ok(())
}

#[test]
fn a_blow_up_and_a_problem_that_cannot_be_followed_are_errors() -> Result<()> {
    let line = Line::<f64>::new(2, 1)?;
    let mut stepper = line.start(["1", "u^2", "1"])?.capacity(1.0).tolerance(1e-3).until(2.0)?;
    let error = std::iter::repeat_with(|| stepper.advance()).take(10_000).find_map(Result::err).unwrap();
    assert!(error.to_string().contains("blow up") && (stepper.time() - 1.0).abs() < 0.01, "{error}");

    let (start, other) = (|| line.start(["1", "0", "0"]), space(&Mesh::unit_box([3])?, Family::H1, 1)?);
    for (builder, words) in [
        (start()?.capacity(-1.0), "negative"),
        (start()?.density(f("x > 0.5")), "neither a density nor a capacity"),
        (start()?.capacity(1.0).initial_velocity(line.space.interpolate(1.0)?), "needs a density"),
        (start()?.capacity(1.0).initial(other.zeros()), "an initial value"),
        (start()?.capacity(1.0).step(0.0), "positive"),
        (start()?.capacity(1.0).step(1e-12), "the limit"),
        (start()?.capacity(1.0).step(0.1).tolerance(1e-3), "drop one"),
        (start()?, "nothing holds"),
    ] {
        let message = finish(builder, 1.0).unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
    Ok(())
}
