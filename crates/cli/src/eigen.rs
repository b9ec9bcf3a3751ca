//! `sumfact eigen`.

use crate::problem::{LoadArgs, ModelArgs, Problem, SOLVER, SolverArgs};
use crate::terminal::{self, outcome, rounded, row, time};
use crate::{CommonArgs, expression, interrupt};
use clap::Args;
use serde_json::json;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::Instant;
use sumfact::{Eigensolver, Operator, Result, Scalar, Term, Vtu};
use sumfact_core::{ensure, with_scalar};

const EXAMPLES: &str = "\
Examples:
  sumfact eigen box:8x8 --young 200e9 --poisson 0.3 --density 7800 --dirichlet xmin=0 --output modes.vtu
  sumfact eigen box:4x4x4 --space hcurl --order 3 --curl-curl 1 --dirichlet 0 --count 5
  sumfact eigen box:8x8 --order 4 --diffusion 1 --dirichlet 0 --near 500 --count 3";

/// Find natural frequencies and modes: the eigenvalues of A u = λ M u
#[derive(Args)]
#[command(after_help = format!("{}\n\n{EXAMPLES}", expression::HELP))]
#[command(override_usage = "sumfact eigen <MESH> <TERMS> [SUPPORTS] [OPTIONS]", next_help_heading = "Modes")]
#[command(mut_arg("tolerance", |arg| arg.help("The relative residual of the modes [default: 1e-6, or 1e-4 in f32]")))]
pub struct EigenArgs {
    /// The coefficient of M: a density, or the permittivity in a cavity [default: 1]
    #[arg(long, value_name = "C", allow_hyphen_values = true)]
    density: Vec<String>,
    /// How many to find; rigid motions count, and fields with no curl in hcurl do not
    #[arg(long, value_name = "K", default_value_t = 6)]
    count: usize,
    /// Find those nearest to the eigenvalue S, or (2π f)² for a frequency f [default: the lowest]
    #[arg(long, value_name = "S", allow_hyphen_values = true)]
    near: Option<String>,
    /// Write the modes for ParaView as mode_1 and so on, if they converge
    #[arg(long, value_name = "FILE.vtu")]
    output: Option<PathBuf>,
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    solver: SolverArgs,
    /// Give up after N iterations [default: 1000]
    #[arg(long, value_name = "N", help_heading = SOLVER)]
    max_iterations: Option<usize>,
}

impl EigenArgs {
    pub fn run(&self, common: &CommonArgs) -> Result<()> {
        with_scalar!(self.model.form.precision, |T| self.run_in::<T>(common))
    }

    fn run_in<T: Scalar>(&self, common: &CommonArgs) -> Result<()> {
        let device = common.open_device()?;
        let (mesh, output) = self.model.mesh.load_for(self.output.as_deref(), &device)?;

        let start = Instant::now();
        let problem = Problem::<T>::new(&device, &mesh, &self.model, &LoadArgs::default(), None, None)?;
        let (space, density) = (&problem.space, problem.scope.function("--density", &self.density)?);
        let is_linear = !problem.terms.is_nonlinear() && !density.iter().any(|given| given.value.reads_unknown());
        ensure!(is_linear, Argument, "eigenvalues need a linear problem, but an expression reads u; give it a value");
        ensure!(problem.loads.is_empty(), Argument, "--thermal-strain is a load, which modes do not feel; drop it");
        if density.is_none() && self.model.form.has_mass() {
            terminal::notice(
                "--mass is a part of A, and M has the coefficient 1; a density or a permittivity is --density",
            );
        }
        let near = self.near.as_ref().map(|text| problem.scope.number("--near", text)).transpose()?;
        let a = problem.operator()?;
        let mass = |c: &_| Operator::builder(space, [Term::mass(c)]).assembly(self.model.form.assembly).build();
        let m = density.map_or_else(|| mass(&1.0.into()), |given| given.with(mass))?;

        terminal::progress("setting up the solver");
        let mut solver =
            Eigensolver::new(&a, &m).preconditioner(self.solver.preconditioner).monitor(|done, residual| {
                terminal::progress(format_args!("finding the modes: iteration {done}, residual {residual:.1e}"));
                ControlFlow::Continue(())
            });
        solver = problem.dirichlet.iter().fold(solver, Eigensolver::dirichlet);
        solver = near.into_iter().fold(solver, Eigensolver::near);
        solver = self.solver.tolerance.into_iter().fold(solver, Eigensolver::tolerance);
        let modes = self.max_iterations.into_iter().fold(solver, Eigensolver::max_iterations).attempt(self.count)?;
        device.synchronize()?;
        let seconds = start.elapsed().as_secs_f64();
        modes.notices().iter().for_each(terminal::notice);
        ensure!(modes.residual().is_finite(), Solver, "{modes}");

        let output = output.filter(|_| modes.converged());
        if let Some(path) = &output {
            terminal::progress(format_args!("writing {}", path.display()));
            let mut numbered = (1..).zip(modes.vectors());
            let file =
                numbered.try_fold(Vtu::new(), |file, (k, mode)| file.field(&format!("mode_{k}"), space, mode))?;
            interrupt::deferred(|| file.write(path))?;
        }

        let (values, frequencies, iterations) = (modes.eigenvalues(), modes.frequencies(), modes.iterations());
        let fields = json!({
            "eigenvalues": values,
            "frequencies": frequencies,
            "dofs": space.global_dofs(),
            "iterations": iterations,
            "converged": modes.converged(),
            "residual": modes.residual(),
            "preconditioner": modes.preconditioner().to_string(),
            "backend": device.info().backend,
            "device": device.to_string(),
            "seconds": seconds,
        });
        let line = |label: &str, value: &str, frequency: &str| row(label, format_args!("{value:<20}{frequency}"));
        let mode = |k: usize| line(&(k + 1).to_string(), &rounded(values[k], 10), &rounded(frequencies[k], 10));
        let rows = [
            row("device", &device),
            row("unknowns", space.global_dofs()),
            near.map_or(String::new(), |near| {
                let frequency = near.max(0.0).sqrt() / std::f64::consts::TAU;
                row("nearest to", format_args!("{}, the frequency {}", rounded(near, 6), rounded(frequency, 6)))
            }),
            row("preconditioner", modes.preconditioner()),
            row("iterations", format_args!("{iterations}, {}", outcome(modes.converged()))),
            row("residual", format_args!("{:.1e}", modes.residual())),
            row("time", time(seconds)),
            output.map_or(String::new(), |path| row("output", path.display())),
            "\n".to_owned() + &line("mode", "eigenvalue", "frequency"),
            (0..values.len()).map(mode).collect(),
        ];
        terminal::report(&fields, &rows.concat(), common.json)?;
        ensure!(modes.converged(), Solver, "{modes}");
        Ok(())
    }
}
