//! `sumfact apply`.

use crate::expression::{self, FlagCoefficient};
use crate::form::{Discretisation, FormArgs, Precision, TestArgs, kernel_name};
use crate::mesh::MeshArgs;
use crate::terminal::{self, finite, number, row, time};
use crate::{CommonArgs, interrupt, timing};
use clap::Args;
use serde::Serialize;
use std::fmt;
use std::path::PathBuf;
use std::time::Instant;
use sumfact::{Operator, Result, Scalar, Space, Vector};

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

#[derive(Serialize)]
struct ApplyReport {
    dofs: usize,
    test_dofs: usize,
    form: f64,
    norm: f64,
    transpose_norm: f64,
    trace: Option<f64>,
    backend: &'static str,
    device: String,
    assembly: String,
    kernel: &'static str,
    reason: String,
    seconds: f64,
    setup_seconds: f64,
}

impl ApplyArgs {
    pub fn run(&self, common: &CommonArgs) -> Result<()> {
        let report = match self.form.precision {
            Precision::F64 => self.compute::<f64>(common),
            Precision::F32 => self.compute::<f32>(common),
        };
        terminal::report(&report?, common.json)
    }

    /// At most three vectors are alive at any time.
    fn compute<T: Scalar>(&self, common: &CommonArgs) -> Result<ApplyReport> {
        let form = self.form.parse()?;
        let u = form.scope.function("--u", &self.u)?.expect("the flag is required");
        let v = form.scope.function("--v", &self.v)?;
        self.export_matrix
            .iter()
            .filter(|_| crate::ranks::rank() == 0)
            .try_for_each(|path| self.mesh.check_output(path, &["mtx"]))
            .map_err(|error| error.context("--export-matrix"))?;
        let device = common.open_device()?;
        let mesh = self.mesh.load(&device)?;
        let start = Instant::now();
        let Discretisation { trial, test: mixed, operator } = form.discretise::<T>(&device, &mesh, &self.test)?;
        let setup_seconds = start.elapsed().as_secs_f64();

        terminal::progress("interpolating");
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
        let kernel = operator.kernel();
        let report = ApplyReport {
            dofs: trial.global_dofs(),
            test_dofs: test.global_dofs(),
            form: finite("vᵀAu", value)?,
            norm: finite("the norm of Au", norm)?,
            transpose_norm: finite("the norm of Aᵀv", transpose_norm)?,
            trace: mixed.is_none().then(|| finite("the trace", operator.diagonal()?.sum()?)).transpose()?,
            backend: device.info().backend,
            device: device.to_string(),
            assembly: operator.assembly().to_string(),
            kernel: kernel_name(&kernel),
            reason: kernel.reason,
            seconds,
            setup_seconds,
        };
        if let Some(path) = &self.export_matrix {
            terminal::progress(format_args!("assembling the matrix for {}", path.display()));
            let matrix = operator.to_sparse().map_err(|error| error.context("--export-matrix"))?;
            if device.rank() == 0 {
                interrupt::deferred(|| matrix.write_matrix_market(path))?;
            }
        }
        Ok(report)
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

impl fmt::Display for ApplyReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        row(f, "device", &self.device)?;
        row(f, "unknowns", self.dofs)?;
        if self.trace.is_none() {
            row(f, "test unknowns", self.test_dofs)?;
        }
        row(f, "assembly", &self.assembly)?;
        row(f, "kernel", format_args!("{}: {}", self.kernel, self.reason))?;
        row(f, "vᵀAu", number(self.form))?;
        row(f, "‖Au‖", number(self.norm))?;
        row(f, "‖Aᵀv‖", number(self.transpose_norm))?;
        self.trace.map_or(Ok(()), |trace| row(f, "trace", number(trace)))?;
        row(f, "set-up", time(self.setup_seconds))?;
        let rate = self.dofs as f64 / self.seconds / 1e6;
        row(f, "application", format_args!("{}, {rate:.1} million unknowns a second", time(self.seconds)))
    }
}
