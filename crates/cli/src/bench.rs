//! `sumfact bench`.

mod model;
mod plot;
mod problem;

use crate::form::{PRECISIONS, kernel_name, one_of};
use crate::terminal::{self, row};
use crate::{CommonArgs, interrupt, output, timing};
use clap::{Args, ValueEnum};
use model::Cost;
use problem::BakeOffProblem;
use serde::Serialize;
use serde_json::json;
use std::collections::BTreeSet;
use std::ops::{ControlFlow, RangeInclusive};
use std::path::PathBuf;
use std::time::Instant;
use sumfact::{Assembly, Device, ErrorKind, Mesh, Method, Operator, Peaks, Preconditioner};
use sumfact::{Result, Scalar, Solver, Vector, internal};
use sumfact_core::{Precision, element::MAX_DENSE_ORDER, ensure, line::MAX_POINTS, with_scalar};

const EXAMPLES: &str = "\
Examples:
  sumfact bench --problems bp1,bp3 --orders 2-4 --sizes 1e4 --plot bench.svg
  sumfact bench --problems tets --orders 3-5 --sizes 1e4 --sparse
  sumfact bench --problems bp3,bp5 --orders 3-7 --sizes 1e6,3e7 --assembly partial --backend cuda";

/// Time the CEED bake-off problems over orders and sizes, against this device's measured limits
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct BenchArgs {
    /// Some of bp1 to bp6, hcurl, hdiv and tets, with commas [default: all]
    #[arg(long, value_name = "LIST", value_delimiter = ',', hide_possible_values = true)]
    problems: Vec<BakeOffProblem>,
    /// The orders, such as 2,4-6
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "1-8", value_parser = orders)]
    orders: Vec<RangeInclusive<usize>>,
    /// About this many unknowns
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "1e4,1e5,1e6")]
    #[arg(value_parser = between(1.0, 2e9))]
    sizes: Vec<f64>,
    /// Sample each time for this long, and at least three times; the median counts
    #[arg(long, value_name = "S", default_value_t = 0.05, value_parser = between(0.0, 60.0))]
    seconds: f64,
    /// The type of the numbers
    #[arg(long, value_name = "T", default_value = "f64", value_parser = one_of(PRECISIONS))]
    precision: Precision,
    /// What is stored
    #[arg(long, value_name = "A", default_value = "auto", value_parser = one_of(internal::ASSEMBLIES))]
    assembly: Assembly,
    /// Also time the same operator as an assembled sparse matrix
    #[arg(long)]
    sparse: bool,
    /// Draw the rates against the order
    #[arg(long, value_name = "FILE.svg")]
    plot: Option<PathBuf>,
}

fn orders(text: &str) -> Result<RangeInclusive<usize>, String> {
    let ((first, last), highest) = (text.split_once('-').unwrap_or((text, text)), MAX_POINTS - 2);
    match (first.parse(), last.parse()) {
        (Ok(first), Ok(last)) if 1 <= first && first <= last && last <= highest => Ok(first..=last),
        _ => Err(format!("give orders from 1 to {highest}, as in 2,4-6")),
    }
}

fn between(least: f64, most: f64) -> impl Fn(&str) -> Result<f64, String> + Clone {
    move |text| {
        let number = text.parse().ok().filter(|number| (least..=most).contains(number));
        number.ok_or_else(|| format!("give a number from {least} to {most}"))
    }
}

/// A problem, its order, and the number of unknowns that was asked for.
type Case = (BakeOffProblem, usize, usize);

#[derive(Serialize)]
struct BenchReport {
    backend: &'static str,
    device: String,
    /// The CPU backend's threads.
    threads: Option<u64>,
    precision: &'static str,
    bytes_per_second: f64,
    flops_per_second: f64,
    rows: Vec<Measurement>,
    /// Why each case that does not fit was left out.
    skipped: Vec<String>,
}

/// The timings of one problem at one order and size: a row of the report.
#[derive(Serialize)]
struct Measurement {
    problem: BakeOffProblem,
    order: usize,
    /// The number of unknowns that was asked for.
    size: usize,
    cells: usize,
    dofs: usize,
    assembly: String,
    kernel: &'static str,
    form: f64,
    setup_seconds: f64,
    apply: Timing,
    /// Missing if the problem is so small that CG ends at once.
    cg: Option<Timing>,
    /// With `--sparse`, unless the matrix does not fit.
    sparse: Option<SparseTiming>,
}

/// The time of one product with the assembled matrix.
#[derive(Serialize)]
struct SparseTiming {
    seconds: f64,
    dofs_per_second: f64,
    entries: usize,
}

/// The time of one application or CG iteration, set against the roofline.
#[derive(Serialize)]
struct Timing {
    seconds: f64,
    dofs_per_second: f64,
    #[serde(flatten)]
    cost: Cost,
    /// The limit that the model meets first: `memory` or `flops`.
    bound: &'static str,
    roofline_fraction: f64,
}

impl BenchArgs {
    pub fn run(&self, common: &CommonArgs) -> Result<()> {
        if let Some(path) = &self.plot {
            output::check(path, &["svg"]).map_err(|error| error.context("--plot"))?;
        }
        let device = common.open_device()?;
        let report = with_scalar!(self.precision, |T| self.sweep::<T>(&device))?;
        if let Some(path) = &self.plot {
            interrupt::deferred(|| internal::replace_file(path, |out| plot::draw(out, &report)))?;
        }
        terminal::report(&json!(report), &report.table(), common.json)
    }

    fn sweep<T: Scalar>(&self, device: &Device) -> Result<BenchReport> {
        terminal::progress("measuring the bandwidth and the flop rate");
        let peaks = device.measure_peaks::<T>()?;
        let problems =
            BakeOffProblem::value_variants().iter().filter(|p| self.problems.is_empty() || self.problems.contains(p));
        let mut cases = BTreeSet::new();
        for order in self.orders.iter().cloned().flatten() {
            for size in self.sizes.iter().map(|&size| size as usize) {
                cases.extend(problems.clone().map(|&problem| (problem.side(order, size), problem, order, size)));
            }
        }

        // The cases are sorted by their mesh, so that each mesh is made once.
        let (mut rows, mut skipped, mut mesh) = (Vec::new(), Vec::new(), None::<Mesh>);
        for (number, &(side, problem, order, size)) in (1..).zip(&cases) {
            let case = format!("{problem} of order {order} on {side}³ cells");
            terminal::progress(format_args!("{number} of {}: {case}", cases.len()));
            let is_cut = problem == BakeOffProblem::Tets;
            let kept = mesh.take().filter(|mesh| mesh.cells() == side.pow(3) * if is_cut { 6 } else { 1 });
            let made = kept.map_or_else(|| problem::deformed_cube(side, is_cut), Ok);
            match made.and_then(|made| self.time::<T>(device, mesh.insert(made), (problem, order, size), peaks)) {
                Ok(row) => rows.push(row),
                Err(error) if matches!(error.kind(), ErrorKind::Memory | ErrorKind::Limit) => {
                    terminal::notice(format_args!("left out {case}: {error}"));
                    skipped.push(format!("{case}: {error}"));
                }
                Err(error) => return Err(error.context(case)),
            }
        }
        ensure!(!rows.is_empty(), Limit, "no case fits on {device}; lower --sizes or --orders");
        rows.sort_by_key(|row| (row.problem, row.size, row.order));
        let (backend, precision) = (device.info().backend, std::any::type_name::<T>());
        let threads = device.info().limits.get("threads").copied().filter(|_| backend == "cpu");
        let (device, Peaks { bytes_per_second, flops_per_second, .. }) = (device.to_string(), peaks);
        Ok(BenchReport { backend, device, threads, precision, bytes_per_second, flops_per_second, rows, skipped })
    }

    fn time<T: Scalar>(&self, device: &Device, mesh: &Mesh, case: Case, peaks: Peaks) -> Result<Measurement> {
        let ((problem, order, size), start) = (case, Instant::now());
        let is_whole = problem != BakeOffProblem::Tets || order <= MAX_DENSE_ORDER;
        ensure!(is_whole, Limit, "tetrahedra have elements up to order {MAX_DENSE_ORDER}");
        let space = problem.space::<T>(order).build(device, mesh)?;
        let a = Operator::builder(&space, [problem.term()]).assembly(self.assembly).build()?;
        device.synchronize()?;
        let setup_seconds = start.elapsed().as_secs_f64();

        let (mut u, mut y) =
            (space.interpolate(problem.filled(|p| (p.x + 2.0 * p.y + 3.0 * p.z).sin()))?, space.zeros());
        let sparse = if self.sparse { self.time_sparse(problem, &space, &u, &mut y)? } else { None };
        let application = self.time_application(&a, &u, &mut y)?;
        let form = y.dot(&u)?;

        // The monitor is called after a sum that the host waits for, so the device is synchronised.
        let mut iterations = Stopwatch::new(self.seconds);
        let mut solver = Solver::builder(&a).preconditioner(Preconditioner::None).tolerance(f64::MIN_POSITIVE);
        if problem.is_diffusion() {
            solver = solver.dirichlet(&space.dirichlet(problem.filled(|_| 0.0.into()))?);
        }
        u.fill(0.0)?;
        let method = solver.monitor(|_, _| iterations.mark()).build()?.attempt(&y, &mut u)?.method();
        let iteration = iterations.median().filter(|_| method == Method::Cg);

        let (cost, dofs) = (Cost::of_application(problem, &space, &a), space.dofs());
        let timing = |seconds, cost: Cost| {
            let (least, bound) = cost.least_seconds(peaks);
            Timing { seconds, dofs_per_second: dofs as f64 / seconds, cost, bound, roofline_fraction: least / seconds }
        };
        Ok(Measurement {
            problem,
            order,
            size,
            cells: mesh.cells(),
            dofs,
            assembly: a.assembly().to_string(),
            kernel: kernel_name(&a.kernel()),
            form,
            setup_seconds,
            apply: timing(application, cost),
            cg: iteration.map(|seconds| timing(seconds, cost.with_cg(&space))),
            sparse,
        })
    }

    fn time_application<T: Scalar>(&self, a: &Operator<T>, u: &Vector<T>, y: &mut Vector<T>) -> Result<f64> {
        let mut applications = Stopwatch::new(self.seconds);
        loop {
            a.apply(u, &mut *y)?;
            u.device().synchronize()?;
            if applications.mark().is_break() {
                return Ok(applications.median().expect("the laps ran to their end"));
            }
        }
    }

    fn time_sparse<T: Scalar>(
        &self,
        problem: BakeOffProblem,
        space: &sumfact::Space<T>,
        u: &Vector<T>,
        y: &mut Vector<T>,
    ) -> Result<Option<SparseTiming>> {
        match Operator::builder(space, [problem.term()]).assembly(Assembly::Sparse).build() {
            Ok(matrix) => {
                let (seconds, entries) = (self.time_application(&matrix, u, y)?, internal::sparse_entries(&matrix));
                Ok(Some(SparseTiming { seconds, dofs_per_second: u.len() as f64 / seconds, entries }))
            }
            Err(error) if matches!(error.kind(), ErrorKind::Memory | ErrorKind::Limit) => {
                terminal::notice(format_args!("left out the sparse matrix: {error}"));
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }
}

/// Times a step that is repeated until `seconds` have passed. The first step only warms up.
struct Stopwatch {
    ends: Vec<Instant>,
    seconds: f64,
}

impl Stopwatch {
    fn new(seconds: f64) -> Self {
        Self { ends: Vec::new(), seconds }
    }

    /// Ends a step, and says whether more are wanted.
    fn mark(&mut self) -> ControlFlow<()> {
        self.ends.push(Instant::now());
        let enough = self.ends.len() > 3 && self.ends[0].elapsed().as_secs_f64() >= self.seconds;
        if enough { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn median(&self) -> Option<f64> {
        timing::median(self.ends.windows(2).map(|pair| pair[1] - pair[0]).collect())
    }
}

impl BenchReport {
    /// Says where and how the cases ran.
    fn setting(&self) -> String {
        let threads = self.threads.map_or(String::new(), |threads| format!(", {threads} thread(s)"));
        format!("{}{threads}, {}", self.device, self.precision)
    }

    fn limits(&self) -> String {
        format!("{:.1} GB/s, {:.1} Gflop/s", self.bytes_per_second / 1e9, self.flops_per_second / 1e9)
    }

    fn table(&self) -> String {
        let mut text = row("device", self.setting()) + &row("measured", self.limits());
        text += &row("rates", "million unknowns a second, and the fraction of the roofline that they reach");
        text += "\nproblem  order    unknowns  assembly  bound       application     CG iteration";
        if self.rows.iter().any(|row| row.sparse.is_some()) {
            text += "   sparse matrix";
        }
        for Measurement { problem, order, dofs, assembly, apply, cg, sparse, .. } in &self.rows {
            text += &format!("\n{problem:<8}{order:>6}{dofs:>12}  {assembly:<10}{:<6}", apply.bound);
            for timing in [apply].into_iter().chain(cg) {
                text += &format!("{:>11.1}{:>5.0}%", timing.dofs_per_second / 1e6, 100.0 * timing.roofline_fraction);
            }
            if let Some(sparse) = sparse {
                let width = if cg.is_some() { 16 } else { 33 };
                text += &format!("{:>width$.1}", sparse.dofs_per_second / 1e6);
            }
        }
        text
    }
}
