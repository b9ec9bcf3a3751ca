//! `sumfact evolve`.

use crate::problem::{LoadArgs, ModelArgs, Problem, SolverArgs};
use crate::results::{Measured, RESULTS, ResultArgs};
use crate::terminal::{self, outcome, rounded, row, time};
use crate::{CommonArgs, expression, interrupt};
use clap::Args;
use serde_json::{Map, Value, json};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Instant;
use sumfact::{ErrorKind, Parameter, Result, Scalar, Series, Stepper, StepperBuilder};
use sumfact_core::{ensure, with_scalar};

const EXAMPLES: &str = "  t                           the time

Examples:
  sumfact evolve box:8 --order 4 --diffusion 35 --capacity 3.2e6 --dirichlet 'xmax=100*sin(t/600)' --until 3600 \\
      --probe 'inside=u @ 0.9'
  sumfact evolve box:8x8 --order 4 --diffusion 1 --density 1 --initial 'exp(-50*(x^2+y^2))' --until 1 --step 0.01 \\
      --output wave.pvd --every 10";

const TOLERANCE: &str = "The relative error that a step may add [default: 1e-5, or 1e-6 with a density]";

/// Follow R ü + C u̇ + A u = f through time from t = 0, and write the series for ParaView
#[derive(Args)]
#[command(after_help = format!("{}\n{EXAMPLES}", expression::HELP))]
#[command(override_usage = "sumfact evolve <MESH> <TERMS> --until <T> [SUPPORTS] [LOADS] [RESULTS] [OPTIONS]")]
#[command(next_help_heading = "Time", mut_arg("tolerance", |arg| arg.help(TOLERANCE).conflicts_with("step")))]
pub struct EvolveArgs {
    /// The time to end at
    #[arg(long, value_name = "T", allow_hyphen_values = true)]
    until: String,
    /// The length of the steps [default: as an estimate of their error allows]
    #[arg(long, value_name = "DT", allow_hyphen_values = true)]
    step: Option<String>,
    /// ∫ c u̇·v: a heat capacity per volume (ρ c), a conductivity or a damping
    #[arg(long, value_name = "C", allow_hyphen_values = true)]
    capacity: Vec<String>,
    /// ∫ ρ ü·v: an inertia, which makes the problem a wave; heat has none
    #[arg(long, value_name = "R", allow_hyphen_values = true)]
    density: Vec<String>,
    /// u at t = 0 [default: 0]
    #[arg(long, value_name = "U", allow_hyphen_values = true)]
    initial: Vec<String>,
    /// u̇ at t = 0 [default: 0]
    #[arg(long, value_name = "V", allow_hyphen_values = true)]
    initial_velocity: Vec<String>,
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    loads: LoadArgs,
    #[command(flatten)]
    results: ResultArgs,
    /// Write the frames FILE-000000.vtu and so on, and list them in FILE.pvd
    #[arg(long, value_name = "FILE.pvd", help_heading = RESULTS)]
    output: Option<PathBuf>,
    /// Write a frame after every N-th step, and after the last
    #[arg(long, value_name = "N", default_value = "1", requires = "output", help_heading = RESULTS)]
    every: NonZeroUsize,
    #[command(flatten)]
    solver: SolverArgs,
}

impl EvolveArgs {
    pub fn run(&self, common: &CommonArgs) -> Result<()> {
        with_scalar!(self.model.form.precision, |T| self.run_in::<T>(common))
    }

    fn run_in<T: Scalar>(&self, common: &CommonArgs) -> Result<()> {
        self.model.form.ensure_any_kernel("time steps have several")?;
        let (device, context) = (common.open_device()?, |error: sumfact::Error| error.context("--output"));
        self.output.iter().try_for_each(|path| self.model.mesh.check_output(path, &["pvd"])).map_err(context)?;
        let mesh = self.model.mesh.load(&device)?;
        let open = |path| interrupt::deferred(|| Series::new(path, &mesh));
        let mut series = self.output.as_ref().map(open).transpose().map_err(context)?;

        let (start, clock) = (Instant::now(), Parameter::new(0.0));
        let mut problem = Problem::<T>::new(&device, &mesh, &self.model, &self.loads, Some(&clock), None)?;
        let (space, wanted) = (problem.space.clone(), self.results.prepare(&problem)?);
        if !self.density.is_empty() && !self.capacity.is_empty() && space.components() == 1 {
            terminal::notice(
                "with --density this is a damped wave; for heat, give only --capacity, as density times specific heat",
            );
        }
        let names: Vec<_> = wanted.names().collect();
        ensure!(
            !names.contains(&"time"),
            Argument,
            "the history has a list called `time`; give that result another name"
        );
        let end = problem.scope.number("--until", &self.until)?;
        // A mistake in the exact solution shows before the steps.
        clock.set(end);
        wanted.l2_error(&space.zeros())?;
        clock.set(0.0);
        let mut stepper = self.builder(&mut problem)?.time(&clock).until(end).map_err(|error| {
            // The terms alone can tell which flag is at fault.
            problem.nonlinear().err().filter(|_| error.kind() != ErrorKind::Memory).unwrap_or(error)
        })?;

        let mut write = |stepper: &Stepper<T>| {
            let Some(series) = &mut series else { return Ok(()) };
            self.model.mesh.vtu_path(&series.next_path(), &device)?;
            interrupt::deferred(|| series.write(stepper.time(), &wanted.vtu(stepper.solution())?))
        };
        let (mut times, mut history, mut results) = (Vec::new(), vec![Vec::new(); names.len()], Vec::new());
        let (mut noticed, mut failure) = (0, None);
        while failure.is_none() {
            let (now, steps) = (stepper.time(), stepper.steps());
            terminal::progress(format_args!("{:.0}%: step {steps}, t = {}", 100.0 * now / end, rounded(now, 6)));
            if steps % self.every == 0 || now == end {
                write(&stepper)?;
            }
            let residual = wanted.has_reaction().then(|| stepper.residual());
            match wanted.measure(stepper.solution(), || residual.unwrap_or_else(|| Ok(space.zeros()))) {
                Ok(measured) => results = measured,
                // A ratio, say, may have no value while the solution is still zero.
                Err(error) if now < end && matches!(error.kind(), ErrorKind::Expression | ErrorKind::Limit) => {
                    results.clear()
                }
                Err(error) => return Err(error),
            }
            times.push(now);
            history
                .iter_mut()
                .enumerate()
                .for_each(|(k, list)| list.push(results.get(k).map_or(Value::Null, Measured::json)));
            let advanced = stepper.advance();
            stepper.notices()[noticed..].iter().for_each(terminal::notice);
            noticed = stepper.notices().len();
            match advanced {
                Ok(true) => {}
                Ok(false) => break,
                Err(error) if error.kind() == ErrorKind::Solver => failure = Some(error),
                Err(error) => return Err(error),
            }
        }
        // The last state shows where it went wrong.
        if failure.is_some() && stepper.steps() % self.every != 0 {
            write(&stepper)?;
        }
        device.synchronize()?;
        let (seconds, u, converged) = (start.elapsed().as_secs_f64(), stepper.solution(), failure.is_none());

        let summary = wanted.summary(u).map_err(|error| failure.clone().unwrap_or(error))?;
        let lists = names.iter().map(|&name| name.to_owned()).zip(history.into_iter().map(Value::Array));
        let fields = json!({
            "steps": stepper.steps(),
            "rejected_steps": stepper.rejected_steps(),
            "time": stepper.time(),
            "iterations": stepper.iterations(),
            "history": Map::from_iter([("time".to_owned(), json!(times))].into_iter().chain(lists)),
            "seconds": seconds,
        });
        let equation = match (self.density.is_empty(), self.capacity.is_empty()) {
            (false, _) => "a wave, by the implicit midpoint rule",
            (true, false) => "of first order in time, by TR-BDF2",
            (true, true) => "static at each time",
        };
        let before = [
            row("equation", equation),
            row(
                "steps",
                format_args!("{} and {} rejected, {}", stepper.steps(), stepper.rejected_steps(), outcome(converged)),
            ),
            row("iterations", stepper.iterations()),
            row("t", rounded(stepper.time(), 10)),
        ];
        let output = self.output.as_ref().map_or(String::new(), |path| row("output", path.display()));
        let rows = [before.concat(), row("time", time(seconds)) + &output];
        summary.report(converged.then_some(&results[..]), fields, rows, common.json)?;
        failure.map_or(Ok(()), Err)
    }

    /// Hands the terms, the loads and the flags of this subcommand to a stepper.
    fn builder<T: Scalar>(&self, problem: &mut Problem<'_, T>) -> Result<StepperBuilder<T>> {
        let Problem { space, scope, terms, loads, dirichlet } = problem;
        terminal::progress(format_args!("setting up the operators on {} unknowns", space.global_dofs()));
        let coefficient = |flag, values| Ok(scope.function(flag, values)?.map(|given| given.value));
        let vector =
            |flag, values| scope.function(flag, values)?.map(|it| it.with(|g| space.interpolate(g))).transpose();
        let step = self.step.as_ref().map(|text| scope.number("--step", text)).transpose()?;
        let [capacity, density]: [Result<_>; 2] =
            [coefficient("--capacity", &self.capacity), coefficient("--density", &self.density)];

        let mut builder = Stepper::builder(space, terms.all().into_iter().map(|term| term.1));
        builder = capacity?.into_iter().fold(builder, StepperBuilder::capacity);
        builder = density?.into_iter().fold(builder, StepperBuilder::density);
        builder = vector("--initial", &self.initial)?.into_iter().fold(builder, StepperBuilder::initial);
        let velocity = vector("--initial-velocity", &self.initial_velocity)?;
        builder = velocity.into_iter().fold(builder, StepperBuilder::initial_velocity);
        builder = loads.drain(..).fold(builder, StepperBuilder::load);
        builder = dirichlet.iter().fold(builder, StepperBuilder::dirichlet);
        builder = step.into_iter().fold(builder, StepperBuilder::step);
        builder = self.solver.tolerance.into_iter().fold(builder, StepperBuilder::tolerance);
        Ok(builder.preconditioner(self.solver.preconditioner).assembly(self.model.form.assembly))
    }
}
