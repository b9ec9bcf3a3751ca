//! `sumfact apply`.

use crate::expression::{self, FlagCoefficient};
use crate::form::{Discretisation, FormArgs, TestArgs, kernel_name};
use crate::mesh::MeshArgs;
use crate::terminal::{self, finite, number, row, time};
use crate::{CommonArgs, interrupt, timing};
use clap::Args;
use serde_json::json;
use std::path::PathBuf;
use std::time::Instant;
use sumfact::{Assembly, Device, Operator, Result, Scalar, Space, Vector};
use sumfact_core::{ensure, with_scalar};

const EXAMPLES: &str = "\
If a term reads u, the residual R(u) takes the place of Au.

Examples:
  sumfact apply box:32x32x32 --order 4 --diffusion 1 --u 'sin(x+y)' --repeat 20
  sumfact apply part.msh --mass steel=7800 --mass 1000 --u 1
  sumfact apply box:8x8x8 --diffusion '1+u^2' --u 'x*y'
  sumfact apply box:8x8 --space hcurl --test-space hdiv --mass '2, x; -x, 1' --u '-y, x' --v '1, 0'";

/// Apply an operator A, with no boundary conditions, to an interpolated function, and time it
#[derive(Args)]
#[command(after_help = format!("{}\n\n{EXAMPLES}", expression::HELP), next_help_heading = "Application")]
#[command(override_usage = "sumfact apply <MESH> <TERMS> --u <U> [OPTIONS]")]
pub struct ApplyArgs {
    /// The trial function
    #[arg(long, required = true, allow_hyphen_values = true)]
    u: Vec<String>,
    /// The test function [default: U]
    #[arg(long, allow_hyphen_values = true)]
    v: Vec<String>,
    /// Report the median time of N applications, after one to warm up
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=10_000_000))]
    repeat: u32,
    /// Assemble A and write it in the Matrix Market format
    #[arg(long, value_name = "FILE.mtx")]
    export_matrix: Option<PathBuf>,
    #[command(flatten)]
    mesh: MeshArgs,
    #[command(flatten)]
    form: FormArgs,
    #[command(flatten)]
    test: TestArgs,
}

/// Sets its second argument to Au or to R(u).
type Action<'a, T> = Box<dyn Fn(&Vector<T>, &mut Vector<T>) -> Result<()> + 'a>;

impl ApplyArgs {
    pub fn run(&self, common: &CommonArgs) -> Result<()> {
        with_scalar!(self.form.precision, |T| self.run_in::<T>(common))
    }

    /// At most three vectors are alive at any time.
    fn run_in<T: Scalar>(&self, common: &CommonArgs) -> Result<()> {
        if let Some(path) = self.export_matrix.as_ref().filter(|_| crate::ranks::rank() == 0) {
            self.mesh.check_output(path, &["mtx"]).map_err(|error| error.context("--export-matrix"))?;
        }
        let device = common.open_device()?;
        let mesh = self.mesh.load(&device)?;
        let start = Instant::now();
        let Discretisation { trial, test: mixed, scope, terms } =
            self.form.discretise::<T>(&device, &mesh, &self.test)?;
        let operator = (!terms.is_nonlinear()).then(|| terms.operator(&trial, mixed.as_ref())).transpose()?;
        let action: Action<'_, T> = if let Some(operator) = &operator {
            Box::new(|u, y| operator.apply(u, y))
        } else {
            for (flags, is_given) in [
                ("--test-space and --test-order", mixed.is_some()),
                ("--assembly", self.form.assembly != Assembly::Auto),
                ("--export-matrix", self.export_matrix.is_some()),
            ] {
                ensure!(!is_given, Argument, "a term reads u, so there is no linear operator; leave out {flags}");
            }
            let nonlinear = terms.nonlinear(&trial)?;
            Box::new(move |u, y| nonlinear.residual(u, y))
        };
        let setup_seconds = start.elapsed().as_secs_f64();

        terminal::progress("interpolating");
        let u = scope.function("--u", &self.u)?.expect("the flag is required");
        let v = scope.function("--v", &self.v)?;
        let test = mixed.as_ref().unwrap_or(&trial);
        let interpolate = |space: &Space<T>, function: &FlagCoefficient| function.with(|f| space.interpolate(f));
        let v = v.as_ref().or(mixed.as_ref().map(|_| &u)).map(|v| interpolate(test, v)).transpose()?;
        let (u, mut y) = (interpolate(&trial, &u)?, test.zeros());
        let seconds = self.median_seconds(&device, || action(&u, &mut y))?;

        let v = v.unwrap_or(u);
        let [value_name, norm_name] = if operator.is_some() { ["vᵀAu", "Au"] } else { ["vᵀR(u)", "R(u)"] };
        let (norm, value) = (y.norm()?, y.dot(&v)?);
        let is_defined = operator.is_some() || !norm.is_nan();
        ensure!(is_defined, Limit, "R(u) is NaN: a term is undefined or overflows at this u; change --u or the term");
        let (value, norm) = (finite(value_name, value)?, finite(&format!("the norm of {norm_name}"), norm)?);
        drop(y);
        let transpose_norm = |a: &Operator<T>| {
            terminal::progress("computing the transpose and the trace");
            let mut y = trial.zeros();
            a.apply_transposed(&v, &mut y)?;
            finite("the norm of Aᵀv", y.norm()?)
        };
        let transpose_norm = operator.as_ref().map(transpose_norm).transpose()?;
        drop(v);
        let square = operator.as_ref().filter(|_| mixed.is_none());
        let trace = square.map(|a| finite("the trace", a.diagonal()?.sum()?)).transpose()?;
        if let Some((path, operator)) = self.export_matrix.as_ref().zip(operator.as_ref()) {
            terminal::progress(format_args!("assembling the matrix for {}", path.display()));
            let matrix = operator.to_sparse().map_err(|error| error.context("--export-matrix"))?;
            if device.rank() == 0 {
                interrupt::deferred(|| matrix.write_matrix_market(path))?;
            }
        }

        let (dofs, test_dofs) = (trial.global_dofs(), test.global_dofs());
        let (assembly, kernel) = operator.as_ref().map(|a| (a.assembly().to_string(), a.kernel())).unzip();
        let fields = json!({
            "dofs": dofs,
            "test_dofs": test_dofs,
            "form": value,
            "norm": norm,
            "transpose_norm": transpose_norm,
            "trace": trace,
            "backend": device.info().backend,
            "device": device.to_string(),
            "assembly": assembly,
            "kernel": kernel.as_ref().map(kernel_name),
            "reason": kernel.as_ref().map(|kernel| &kernel.reason),
            "seconds": seconds,
            "setup_seconds": setup_seconds,
        });
        let rate = dofs as f64 / seconds / 1e6;
        let rows = [
            row("device", &device),
            row("unknowns", dofs),
            if mixed.is_some() { row("test unknowns", test_dofs) } else { String::new() },
            assembly.map_or(String::new(), |assembly| row("assembly", assembly)),
            kernel.map_or(String::new(), |it| row("kernel", format_args!("{}: {}", kernel_name(&it), it.reason))),
            row(value_name, number(value)),
            row(&format!("‖{norm_name}‖"), number(norm)),
            transpose_norm.map_or(String::new(), |norm| row("‖Aᵀv‖", number(norm))),
            trace.map_or(String::new(), |trace| row("trace", number(trace))),
            row("set-up", time(setup_seconds)),
            row("application", format_args!("{}, {rate:.1} million unknowns a second", time(seconds))),
        ];
        terminal::report(&fields, &rows.concat(), common.json)
    }

    fn median_seconds(&self, device: &Device, mut apply: impl FnMut() -> Result<()>) -> Result<f64> {
        let mut times = Vec::new();
        for done in 0..=self.repeat {
            terminal::progress(format_args!("applying the operator: {done} of {}", self.repeat));
            let start = Instant::now();
            apply()?;
            device.synchronize()?;
            times.push(start.elapsed());
        }
        Ok(timing::median(times.split_off(1)).expect("--repeat is at least 1"))
    }
}
