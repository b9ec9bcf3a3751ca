//! `sumfact solve`.

use crate::expression;
use crate::form::{Discretisation, FormArgs, TestArgs, one_of};
use crate::mesh::MeshArgs;
use crate::terminal::{self, finite, number, row, time};
use crate::{CommonArgs, boundary, interrupt};
use clap::Args;
use serde_json::json;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::Instant;
use sumfact::{Preconditioner, Result, Scalar, Solver, Vector, Vtu, internal};
use sumfact_core::{ensure, with_scalar};

const EXAMPLES: &str = "\
Examples:
  sumfact solve box:8x8 --order 4 --diffusion 1 --source '2*sin(x+y)' --dirichlet 'sin(x+y)' --exact 'sin(x+y)'
  sumfact solve part.msh --diffusion steel=50 --diffusion 0.03 --dirichlet steam=80 --robin 10 --output u.vtu
  sumfact solve box:8x8 --components 2 --elasticity '1, 1' --dirichlet 'xmin=0, free' --dirichlet 'ymin=free, 0' \\
      --neumann 'xmax=1, 0'";

/// Solve A u = f with boundary conditions, and write the solution for ParaView
#[derive(Args)]
#[command(after_help = format!("{}\n\n{EXAMPLES}", expression::HELP))]
pub struct SolveArgs {
    #[command(flatten)]
    mesh: MeshArgs,
    /// The source f, which adds ∫ f·v to the right-hand side
    #[arg(long, value_name = "F", allow_hyphen_values = true)]
    source: Vec<String>,
    /// Values on the boundary; a component may be `free`
    #[arg(long, value_name = "G", allow_hyphen_values = true)]
    dirichlet: Vec<String>,
    /// A flux or traction, which adds ∫ g·v over the boundary to the right-hand side
    #[arg(long, value_name = "G", allow_hyphen_values = true)]
    neumann: Vec<String>,
    /// The exact solution, for the L2 error
    #[arg(long, value_name = "U", allow_hyphen_values = true)]
    exact: Vec<String>,
    /// The preconditioner of the Krylov method
    #[arg(long, default_value = "auto", value_parser = one_of(internal::PRECONDITIONERS))]
    preconditioner: Preconditioner,
    /// The relative residual to reach [default: 1e-10 or the precision's rounding floor, whichever is larger]
    #[arg(long, value_name = "R", allow_hyphen_values = true, value_parser = positive)]
    tolerance: Option<f64>,
    /// Give up after N iterations
    #[arg(long, value_name = "N", default_value_t = 10_000)]
    max_iterations: usize,
    /// Write the solution, if the solver converges; on several ranks as FILE.pvtu and its pieces
    #[arg(long, value_name = "FILE.vtu")]
    output: Option<PathBuf>,
    #[command(flatten)]
    form: FormArgs,
}

fn positive(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|&value: &f64| value > 0.0 && value.is_finite()).ok_or("give a positive number, like 1e-8")
}

impl SolveArgs {
    pub fn run(&self, common: &CommonArgs) -> Result<()> {
        with_scalar!(self.form.precision, |T| self.run_in::<T>(common))
    }

    fn run_in<T: Scalar>(&self, common: &CommonArgs) -> Result<()> {
        let mut form = self.form.parse()?;
        let source = form.scope.function("--source", &self.source)?;
        let mut dirichlet = form.scope.function("--dirichlet", &self.dirichlet)?;
        let mut neumann = form.scope.function("--neumann", &self.neumann)?;
        let exact = form.scope.function("--exact", &self.exact)?;
        let device = common.open_device()?;
        let index = self.output.as_deref().filter(|_| device.ranks() > 1).map(internal::index_path);
        let piece = index.as_deref().map(|index| internal::piece_path(index, device.rank()));
        let output = index.or(self.output.clone());
        for path in self.output.iter().chain(&output).chain(&piece) {
            self.mesh.check_output(path, &["vtu", "pvtu"]).map_err(|error| error.context("--output"))?;
        }
        let mesh = self.mesh.load(&device)?;
        boundary::share(&mesh, dirichlet.iter_mut().chain(&mut neumann).chain(form.on_boundary()).collect())?;

        let start = Instant::now();
        let Discretisation { trial: space, operator, .. } =
            form.discretise::<T>(&device, &mesh, &TestArgs::default())?;
        terminal::progress("setting up the solver");
        let mut b = source.map_or_else(|| Ok(space.zeros()), |f| f.with(|f| space.source(f)))?;
        neumann.as_ref().map_or(Ok(()), |g| b.add_scaled(1.0, &g.with(|g| space.neumann(g))?))?;
        let mut builder = Solver::builder(&operator).preconditioner(self.preconditioner).monitor(|done, residual| {
            terminal::progress(format_args!("solving: iteration {done}, residual {residual:.1e}"));
            ControlFlow::Continue(())
        });
        if let Some(g) = dirichlet {
            let fixed = g.with(|g| space.dirichlet(g))?;
            for natural in neumann.iter_mut().chain(form.on_boundary()) {
                natural.with(|data| internal::ensure_not_overridden(&mesh, data, &fixed))?;
            }
            builder = builder.dirichlet(&fixed);
        }
        if let Some(tolerance) = self.tolerance {
            builder = builder.tolerance(tolerance);
        }
        let (mut solver, mut u) = (builder.max_iterations(self.max_iterations).build()?, space.zeros());
        device.synchronize()?;
        let setup_seconds = start.elapsed().as_secs_f64();
        let l2_error = |u: &Vector<T>| exact.as_ref().map(|exact| exact.with(|g| space.l2_error(u, g))).transpose();
        // A mistake in the exact solution shows before the solve.
        l2_error(&u)?;

        let start = Instant::now();
        let ending = solver.attempt(&b, &mut u)?;
        device.synchronize()?;
        let solve_seconds = start.elapsed().as_secs_f64();
        drop((solver, b));
        ending.notices().iter().for_each(terminal::notice);
        ensure!(ending.residual().is_finite(), Solver, "{ending}");

        terminal::progress("measuring the solution");
        let l2_norm = finite("the L2 norm", space.l2_norm(&u)?)?;
        let l2_error = l2_error(&u)?.map(|error| finite("the L2 error", error)).transpose()?;
        let (assembly, output) = (operator.assembly(), output.filter(|_| ending.converged()));
        drop(operator);
        if let Some(path) = &output {
            terminal::progress(format_args!("writing {}", path.display()));
            interrupt::deferred(|| Vtu::new().field("u", &space, &u)?.write(path))?;
        }

        let (method, preconditioner) = (ending.method().to_string(), ending.preconditioner().to_string());
        let fields = json!({
            "dofs": space.global_dofs(),
            "iterations": ending.iterations(),
            "converged": ending.converged(),
            "residual": ending.residual(),
            "tolerance": ending.tolerance(),
            "tolerance_is_rounding_floor": ending.tolerance_is_rounding_floor(),
            "error_estimate": ending.error_estimate(),
            "method": method,
            "preconditioner": preconditioner,
            "l2_norm": l2_norm,
            "l2_error": l2_error,
            "backend": device.info().backend,
            "device": device.to_string(),
            "assembly": assembly.to_string(),
            "setup_seconds": setup_seconds,
            "solve_seconds": solve_seconds,
        });
        let floor = if ending.tolerance_is_rounding_floor() { ", the rounding floor" } else { "" };
        let outcome = if ending.converged() { "converged" } else { "not converged" };
        let rows = [
            row("device", &device),
            row("unknowns", space.global_dofs()),
            row("assembly", assembly),
            row("method", format_args!("{}, preconditioner {preconditioner}", method.to_uppercase())),
            row("iterations", format_args!("{}, {outcome}", ending.iterations())),
            row("residual", format_args!("{:.1e} (tolerance {:.1e}{floor})", ending.residual(), ending.tolerance())),
            row("solver error", format_args!("{:.0e}, estimated", ending.error_estimate())),
            row("L2 norm", number(l2_norm)),
            l2_error.map_or(String::new(), |error| row("L2 error", format_args!("{error:.3e}"))),
            row("set-up", time(setup_seconds)),
            row("solve", time(solve_seconds)),
            output.map_or(String::new(), |path| row("output", path.display())),
        ];
        terminal::report(&fields, &rows.concat(), common.json)?;
        ensure!(ending.converged(), Solver, "{ending}");
        Ok(())
    }
}
