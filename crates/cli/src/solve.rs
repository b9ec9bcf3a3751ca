//! `sumfact solve`.

use crate::expression;
use crate::problem::{LoadArgs, ModelArgs, Problem, SOLVER, SolverArgs};
use crate::results::{RESULTS, ResultArgs};
use crate::terminal::{self, outcome, row, time};
use crate::{CommonArgs, interrupt};
use clap::Args;
use serde_json::{Value, json};
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::Instant;
use sumfact::{Newton, Preconditioner, Result, Scalar, Solver, Vector, internal};
use sumfact_core::{ensure, error, with_scalar};

const EXAMPLES: &str = "\
Examples:
  sumfact solve part.msh --diffusion steel=50 --diffusion 0.03 --dirichlet steam=80 \\
      --robin air=10 --neumann 'air=10*20' --reaction heat=steam --output u.vtu
  sumfact solve box:8x8 --order 4 --diffusion 1 --source '2*sin(x+y)' --dirichlet 'sin(x+y)' --exact 'sin(x+y)'
  sumfact solve box:8x8 --young 200e9 --poisson 0.3 --dirichlet xmin=0 --pressure ymax=1e6 \\
      --probe 'sag=u.y @ 1, 0.5' --maximum peak=mises --reaction wall=xmin
  sumfact solve box:8 --diffusion '1 + u' --dirichlet xmin=900 --neumann 'xmax=-5.67e-8*u^4' --initial 900 \\
      --integral 'heat=dot(flux, n) @ xmax'
  sumfact solve box:8 --order 4 --diffusion 1 --mass -100 --dirichlet xmin=1 --robin xmax=-10*i --probe 'end=u @ 1'";

/// Solve a boundary value problem, report its results, and write the solution for ParaView
#[derive(Args)]
#[command(after_help = format!("{}\n\n{EXAMPLES}", expression::HELP))]
#[command(override_usage = "sumfact solve <MESH> <TERMS> [SUPPORTS] [LOADS] [RESULTS] [OPTIONS]")]
#[command(mut_arg("tolerance", |arg| arg.help("The relative residual to reach [default: 1e-10, or the rounding floor]")))]
pub struct SolveArgs {
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    loads: LoadArgs,
    #[command(flatten)]
    results: ResultArgs,
    /// Write the solution for ParaView, if the solver converges
    #[arg(long, value_name = "FILE.vtu", help_heading = RESULTS)]
    output: Option<PathBuf>,
    #[command(flatten)]
    solver: SolverArgs,
    /// Give up after N iterations [default: 10000, or 50 of Newton's method]
    #[arg(long, value_name = "N", help_heading = SOLVER)]
    max_iterations: Option<usize>,
    /// Where the solver starts [default: 0, or for Newton the mean of a scalar's Dirichlet values]
    #[arg(long, value_name = "U", allow_hyphen_values = true, help_heading = SOLVER)]
    initial: Vec<String>,
}

/// How a linear or a nonlinear solve went.
struct Ending<T: Scalar> {
    /// Why it did not converge.
    failure: Option<String>,
    /// Its keys in the JSON report, and its lines in the plain one.
    fields: Value,
    rows: String,
    /// When the set-up was done.
    start: Instant,
    /// Returns A u − b, or R(u) − b.
    residual: Box<Residual<T>>,
}

type Residual<T> = dyn FnOnce(&Vector<T>) -> Result<Vector<T>>;

impl SolveArgs {
    pub fn run(&self, common: &CommonArgs) -> Result<()> {
        with_scalar!(self.model.form.precision, |T| self.run_in::<T>(common))
    }

    fn run_in<T: Scalar>(&self, common: &CommonArgs) -> Result<()> {
        let device = common.open_device()?;
        let (mesh, output) = self.model.mesh.load_for(self.output.as_deref(), &device)?;

        let start = Instant::now();
        let others = Vec::from_iter(self.results.exact.iter().chain(&self.initial));
        let mut problem = Problem::<T>::new(&device, &mesh, &self.model, &self.loads, None, Some(&others))?;
        let (space, wanted) = (problem.space.clone(), self.results.prepare(&problem)?);
        let initial = problem.scope.function("--initial", &self.initial)?;
        let mut u = initial.map_or_else(|| Ok(space.zeros()), |initial| initial.with(|g| space.interpolate(g)))?;
        let b = problem.load()?;
        problem.loads.clear();
        problem.terms.is_for_one_solve =
            !matches!(self.solver.preconditioner, Preconditioner::None | Preconditioner::Jacobi);
        // A mistake in the exact solution shows before the solve. The check is no part of the set-up.
        let checked = Instant::now();
        wanted.l2_error(&u)?;
        let start = start + checked.elapsed();

        let solve = if problem.terms.is_nonlinear() { Self::newton } else { Self::linear };
        let Ending { failure, mut fields, rows, start: solving, residual } = solve(self, &problem, b, &mut u)?;
        device.synchronize()?;
        let (setup_seconds, solve_seconds) = ((solving - start).as_secs_f64(), solving.elapsed().as_secs_f64());

        terminal::progress("measuring the solution");
        let summary = wanted.summary(&u)?;
        let output = output.filter(|_| failure.is_none());
        let results = failure.is_none().then(|| wanted.measure(&u, || residual(&u))).transpose();
        // A long solve keeps its file, even if a result cannot be had.
        if let Some(path) = &output {
            terminal::progress(format_args!("writing {}", path.display()));
            interrupt::deferred(|| wanted.vtu(&u)?.write(path))?;
        }

        (fields["setup_seconds"], fields["solve_seconds"]) = (json!(setup_seconds), json!(solve_seconds));
        let output = output.map_or(String::new(), |path| row("output", path.display()));
        let after = row("set-up", time(setup_seconds)) + &row("solve", time(solve_seconds)) + &output;
        summary.report(results?.as_deref(), fields, [rows, after], common.json)?;
        failure.map_or(Ok(()), |failure| Err(error!(Solver, "{failure}")))
    }

    fn linear<T: Scalar>(&self, problem: &Problem<'_, T>, b: Vector<T>, u: &mut Vector<T>) -> Result<Ending<T>> {
        let operator = problem.operator()?;
        terminal::progress("setting up the solver");
        let mut builder =
            Solver::builder(&operator).preconditioner(self.solver.preconditioner).monitor(|done, residual| {
                terminal::progress(format_args!("solving: iteration {done}, residual {residual:.1e}"));
                ControlFlow::Continue(())
            });
        builder = problem.dirichlet.iter().fold(builder, |builder, fixed| builder.dirichlet(fixed));
        builder = self.solver.tolerance.into_iter().fold(builder, |builder, tolerance| builder.tolerance(tolerance));
        let mut solver =
            self.max_iterations.into_iter().fold(builder, |builder, most| builder.max_iterations(most)).build()?;
        u.device().synchronize()?;

        let start = Instant::now();
        let report = solver.attempt(&b, u)?;
        drop(solver);
        report.notices().iter().for_each(terminal::notice);
        ensure!(report.residual().is_finite(), Solver, "{report}");
        let (method, preconditioner) = (report.method().to_string(), report.preconditioner().to_string());
        let fields = json!({
            "iterations": report.iterations(),
            "newton_steps": null,
            "residual": report.residual(),
            "tolerance": report.tolerance(),
            "tolerance_is_rounding_floor": report.tolerance_is_rounding_floor(),
            "error_estimate": report.error_estimate(),
            "method": method,
            "preconditioner": preconditioner,
            "assembly": operator.assembly().to_string(),
        });
        let floor = if report.tolerance_is_rounding_floor() { ", the rounding floor" } else { "" };
        let rows = [
            row("assembly", operator.assembly()),
            row("method", format_args!("{}, preconditioner {preconditioner}", method.to_uppercase())),
            row("iterations", format_args!("{}, {}", report.iterations(), outcome(report.converged()))),
            row("residual", format_args!("{:.1e} (tolerance {:.1e}{floor})", report.residual(), report.tolerance())),
            row("solver error", format_args!("{:.0e}, estimated", report.error_estimate())),
        ];
        let residual = Box::new(move |u: &Vector<T>| {
            let mut r = b;
            r.scale(-1.0).and_then(|()| operator.apply_add(u, &mut r)).map(|()| r)
        });
        Ok(Ending {
            failure: (!report.converged()).then(|| report.to_string()),
            fields,
            rows: rows.concat(),
            start,
            residual,
        })
    }

    fn newton<T: Scalar>(&self, problem: &Problem<'_, T>, b: Vector<T>, u: &mut Vector<T>) -> Result<Ending<T>> {
        let (equations, tolerance) = (problem.nonlinear()?, self.solver.tolerance.unwrap_or(1e-10));
        terminal::progress("solving by Newton's method");
        let mut newton = Newton::new(&equations).preconditioner(self.solver.preconditioner).tolerance(tolerance);
        newton = problem.dirichlet.iter().fold(newton, Newton::dirichlet);
        newton = self.max_iterations.into_iter().fold(newton, Newton::max_iterations);

        let start = Instant::now();
        let report = newton.attempt(&b, &mut *u)?;
        drop(newton);
        let (steps, last) = (report.iterations(), report.residuals()[report.iterations()]);
        ensure!(last.is_finite(), Solver, "{report}; --initial sets the start");
        let assembly = internal::jacobian_assembly(&equations);
        let fields = json!({
            "iterations": report.linear_iterations(),
            "newton_steps": steps,
            "residual": last,
            "tolerance": tolerance,
            "tolerance_is_rounding_floor": report.converged() && last > tolerance,
            "error_estimate": null,
            "method": "newton",
            "preconditioner": self.solver.preconditioner.to_string(),
            "assembly": assembly.to_string(),
        });
        let rows = [
            row("assembly", assembly),
            row("method", format_args!("Newton, preconditioner {}", self.solver.preconditioner)),
            row(
                "steps",
                format_args!("{steps} with {} iterations, {}", report.linear_iterations(), outcome(report.converged())),
            ),
            row("residual", format_args!("{last:.1e} (tolerance {tolerance:.1e})")),
        ];
        let residual = Box::new(move |u: &Vector<T>| {
            let mut r = b.zeros_like();
            equations.residual(u, &mut r).and_then(|()| r.add_scaled(-1.0, &b)).map(|()| r)
        });
        let failure = (!report.converged()).then(|| format!("{report}; --initial sets the start"));
        Ok(Ending { failure, fields, rows: rows.concat(), start, residual })
    }
}
