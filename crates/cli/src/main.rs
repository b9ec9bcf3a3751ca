//! The `sumfact` command.

mod apply;
mod bench;
mod check;
mod devices;
mod expression;
mod form;
mod info;
mod interrupt;
mod kernel;
mod memory;
mod mesh;
mod solve;
mod terminal;

use clap::{Args, Parser, Subcommand};
use std::process::ExitCode;
use sumfact::{DeviceOptions, ErrorKind, Result};
use sumfact_core::error;

const AFTER_HELP: &str = "\
Examples:
  sumfact info part.msh
  sumfact solve box:8x8x8 --order 4 --diffusion 1 --source 1 --dirichlet 0 --output u.vtu
  sumfact apply box:32x32x32 --order 4 --diffusion 1 --u 'sin(x)' --repeat 20

Exit status: 0 done, 1 the work failed, 2 wrong usage, 130 interrupted.";

/// Matrix-free high-order finite elements on CPUs and GPUs
#[derive(Parser)]
#[command(name = "sumfact", version, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    common: Common,
}

#[derive(Subcommand)]
enum Command {
    Info(info::Info),
    Solve(solve::Solve),
    Apply(apply::Apply),
    Bench(bench::Bench),
    /// List what can run here, and why a backend cannot
    Devices,
    Check(check::Check),
    Kernel(kernel::Kernel),
}

#[derive(Args)]
#[command(next_help_heading = "Common options", next_display_order = 100)]
struct Common {
    /// auto, cpu, cuda, hip or opencl, each with an optional :INDEX [default: SUMFACT_BACKEND, or auto]
    #[arg(long, global = true, value_name = "B")]
    backend: Option<String>,
    /// CPU threads; results do not depend on their number [default: all]
    #[arg(long, global = true, value_name = "T", value_parser = clap::value_parser!(u16).range(1..=4096))]
    threads: Option<u16>,
    /// Print one JSON object on standard output
    #[arg(long, global = true)]
    json: bool,
}

impl Common {
    fn device_options(&self) -> DeviceOptions {
        self.backend.iter().fold(DeviceOptions::from_env(), |options, name| options.backend(name))
    }

    /// Sizes the pool that meshes and the CPU backend share. This thread is one of its workers.
    fn start_threads(&self) -> Result<()> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.threads.unwrap_or(0).into()).use_current_thread();
        pool.build_global().map_err(|cause| error!(Limit, "cannot start the threads: {cause}; lower --threads"))
    }
}

fn run(Cli { command, common }: &Cli) -> Result<()> {
    interrupt::install()?;
    common.start_threads()?;
    match command {
        Command::Info(info) => info.run(common),
        Command::Solve(solve) => solve.run(common),
        Command::Apply(apply) => apply.run(common),
        Command::Bench(bench) => bench.run(common),
        Command::Devices => devices::run(common),
        Command::Check(check) => check.run(common),
        Command::Kernel(kernel) => kernel.run(common),
    }
}

fn main() -> ExitCode {
    let Err(error) = run(&Cli::parse()) else { return ExitCode::SUCCESS };
    terminal::failure(&error);
    ExitCode::from(if error.kind() == ErrorKind::Argument { 2 } else { 1 })
}
