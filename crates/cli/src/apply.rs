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
use sumfact::{Operator, Result, Scalar, Space, Vector};
use sumfact_core::with_scalar;

const EXAMPLES: &str = "\
Examples:
  sumfact apply box:32x32x32 --order 4 --diffusion 1 --u 'sin(x+y)' --repeat 20
  sumfact apply part.msh --mass steel=7800 --mass 1000 --u 1
  sumfact apply box:8x8 --space hcurl --test-space hdiv --mass '2, x; -x, 1' --u '-y, x' --v '1, 0'";

/// Apply an operator A, with no boundary conditions, to an interpolated function, and time it
#[derive(Args)]
#[command(after_help = format!("{}\n\n{EXAMPLES}", expression::HELP))]
pub struct ApplyArgs {
    #[command(flatten)]
    mesh: MeshArgs,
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
    form: FormArgs,
    #[command(flatten)]
    test: TestArgs,
}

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
        let Discretisation { trial, test: mixed, scope, operator } =
            self.form.discretise::<T>(&device, &mesh, &self.test)?;
        let setup_seconds = start.elapsed().as_secs_f64();

        terminal::progress("interpolating");
        let u = scope.function("--u", &self.u)?.expect("the flag is required");
        let v = scope.function("--v", &self.v)?;
        let test = mixed.as_ref().unwrap_or(&trial);
        let interpolate = |space: &Space<T>, function: &FlagCoefficient| function.with(|f| space.interpolate(f));
        let v = v.as_ref().or(mixed.as_ref().map(|_| &u)).map(|v| interpolate(test, v)).transpose()?;
        let (u, mut y) = (interpolate(&trial, &u)?, test.zeros());
        let seconds = self.median_seconds(&operator, &u, &mut y)?;

        terminal::progress("computing the transpose and the trace");
        let v = v.unwrap_or(u);
        let (norm, value) = (y.norm()?, y.dot(&v)?);
        y = trial.zeros();
        operator.apply_transposed(&v, &mut y)?;
        let transpose_norm = y.norm()?;
        drop((v, y));
        let (value, norm) = (finite("vᵀAu", value)?, finite("the norm of Au", norm)?);
        let transpose_norm = finite("the norm of Aᵀv", transpose_norm)?;
        let trace = mixed.is_none().then(|| finite("the trace", operator.diagonal()?.sum()?)).transpose()?;
        if let Some(path) = &self.export_matrix {
            terminal::progress(format_args!("assembling the matrix for {}", path.display()));
            let matrix = operator.to_sparse().map_err(|error| error.context("--export-matrix"))?;
            if device.rank() == 0 {
                interrupt::deferred(|| matrix.write_matrix_market(path))?;
            }
        }

        let (dofs, test_dofs, kernel) = (trial.global_dofs(), test.global_dofs(), operator.kernel());
        let fields = json!({
            "dofs": dofs,
            "test_dofs": test_dofs,
            "form": value,
            "norm": norm,
            "transpose_norm": transpose_norm,
            "trace": trace,
            "backend": device.info().backend,
            "device": device.to_string(),
            "assembly": operator.assembly().to_string(),
            "kernel": kernel_name(&kernel),
            "reason": kernel.reason,
            "seconds": seconds,
            "setup_seconds": setup_seconds,
        });
        let rate = dofs as f64 / seconds / 1e6;
        let rows = [
            row("device", &device),
            row("unknowns", dofs),
            if mixed.is_some() { row("test unknowns", test_dofs) } else { String::new() },
            row("assembly", operator.assembly()),
            row("kernel", format_args!("{}: {}", kernel_name(&kernel), kernel.reason)),
            row("vᵀAu", number(value)),
            row("‖Au‖", number(norm)),
            row("‖Aᵀv‖", number(transpose_norm)),
            trace.map_or(String::new(), |trace| row("trace", number(trace))),
            row("set-up", time(setup_seconds)),
            row("application", format_args!("{}, {rate:.1} million unknowns a second", time(seconds))),
        ];
        terminal::report(&fields, &rows.concat(), common.json)
    }

    fn median_seconds<T: Scalar>(&self, operator: &Operator<T>, u: &Vector<T>, y: &mut Vector<T>) -> Result<f64> {
        let mut times = Vec::new();
        for done in 0..=self.repeat {
            terminal::progress(format_args!("applying the operator: {done} of {}", self.repeat));
            let start = Instant::now();
            operator.apply(u, &mut *y)?;
            operator.device().synchronize()?;
            times.push(start.elapsed());
        }
        Ok(timing::median(times.split_off(1)).expect("--repeat is at least 1"))
    }
}
