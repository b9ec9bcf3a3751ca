//! The `sumfact` command.

mod apply;
mod bench;
mod boundary;
mod check;
mod completions;
mod devices;
mod eigen;
mod evolve;
mod expression;
mod form;
mod help;
mod info;
mod interrupt;
mod kernel;
mod memory;
mod mesh;
mod output;
mod problem;
mod ranks;
mod results;
mod solve;
mod terminal;
mod timing;

use clap::{Args, Parser, Subcommand};
use ranks::{Launcher, World};
use std::panic::{self, AssertUnwindSafe};
use std::process::ExitCode;
use std::sync::OnceLock;
use sumfact::{Device, DeviceOptions, ErrorKind, Result};
use sumfact_core::error;

const AFTER_HELP: &str = "\
Examples:
  sumfact solve box:8x8x8 --order 4 --diffusion 1 --source 1 --dirichlet 0 --output u.vtu
  sumfact info part.msh
  sumfact apply box:32x32x32 --order 4 --diffusion 1 --u 'sin(x)' --repeat 20

Exit status: 0 done, 1 the work failed, 2 wrong usage, 130 interrupted.";

/// Matrix-free high-order finite elements on CPUs and GPUs
#[derive(Parser)]
#[command(name = "sumfact", version, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    common: CommonArgs,
}

#[derive(Subcommand)]
enum Command {
    Info(info::InfoArgs),
    Solve(Box<solve::SolveArgs>),
    Eigen(Box<eigen::EigenArgs>),
    Evolve(Box<evolve::EvolveArgs>),
    Apply(Box<apply::ApplyArgs>),
    Bench(bench::BenchArgs),
    /// List what can run here, and why a backend cannot
    #[command(after_help = "Examples:\n  sumfact devices --json")]
    Devices,
    Check(check::CheckArgs),
    Kernel(Box<kernel::KernelArgs>),
    Completions(completions::CompletionsArgs),
}

#[derive(Args)]
#[command(next_help_heading = "Common options", next_display_order = 100)]
struct CommonArgs {
    /// auto, cpu, cuda, hip or opencl, with an optional :INDEX [default: SUMFACT_BACKEND, or auto]
    #[arg(long, global = true, value_name = "B")]
    backend: Option<String>,
    /// CPU threads; results do not depend on their number [default: all]
    #[arg(long, global = true, value_name = "T", value_parser = clap::value_parser!(u16).range(1..=4096))]
    threads: Option<u16>,
    /// Print one JSON object on standard output
    #[arg(long, global = true)]
    json: bool,
    /// Work alone, even if a launcher such as mpirun or srun started several processes
    #[arg(long, global = true)]
    alone: bool,
    #[arg(skip)]
    options: DeviceOptions,
}

impl CommonArgs {
    fn device_options(&self) -> DeviceOptions {
        self.backend.iter().fold(self.options.clone(), |options, name| options.backend(name))
    }

    /// Opens the device, and prints its notices.
    fn open_device(&self) -> Result<Device> {
        self.device_options().open().inspect(|device| device.notices().iter().for_each(terminal::notice))
    }

    /// Sizes the pool that meshes and the CPU backend share. This thread is one of its workers.
    fn start_threads(&mut self) -> Result<()> {
        let (asked, share) = (self.threads.map(usize::from), self.options.share_of_cores());
        if let Some(threads) = asked.filter(|&asked| share.is_some_and(|share| share < asked)) {
            self.options = self.options.clone().threads(threads);
        }
        let pool = rayon::ThreadPoolBuilder::new().num_threads(asked.or(share).unwrap_or(0)).use_current_thread();
        pool.build_global().map_err(|cause| error!(Limit, "cannot start the threads: {cause}; lower --threads"))
    }
}

fn run(Cli { command, mut common }: Cli, world: &World) -> Result<()> {
    common.options = world.options();
    // Also for the subcommands that open no device.
    if common.backend.is_some() {
        common.device_options().choice()?;
    }
    interrupt::install()?;
    common.start_threads()?;
    let common = &common;
    match command {
        Command::Info(info) => info.run(common),
        Command::Solve(solve) => solve.run(common),
        Command::Eigen(eigen) => eigen.run(common),
        Command::Evolve(evolve) => evolve.run(common),
        Command::Apply(apply) => apply.run(common),
        Command::Bench(bench) => bench.run(common),
        Command::Devices => devices::run(common),
        Command::Check(check) => check.run(common),
        Command::Kernel(kernel) => kernel.run(common),
        Command::Completions(completions) => completions.run(common),
    }
}

fn main() -> ExitCode {
    static PANIC: OnceLock<String> = OnceLock::new();
    let cli = help::parse();
    let is_shared = matches!(
        cli,
        Ok(Cli {
            command: Command::Info(_) | Command::Solve(_) | Command::Eigen(_) | Command::Evolve(_) | Command::Apply(_),
            ..
        })
    );
    let launch = Launcher::find().filter(|_| !cli.as_ref().is_ok_and(|cli| cli.common.alone));
    let first_only = cfg!(feature = "mpi") && !is_shared;
    if first_only && launch.is_some_and(|launch| launch.rank > 0) {
        return ExitCode::SUCCESS;
    }
    let cli = cli.unwrap_or_else(|usage| usage.exit());
    let world = launch.filter(|_| !first_only).map(World::join).unwrap_or_default();
    // Like an error, a panic waits until it is known which rank should speak.
    panic::set_hook(Box::new(|panic| {
        PANIC.get_or_init(|| format!("sumfact {panic}\n{}", std::backtrace::Backtrace::capture()));
    }));
    let ending = panic::catch_unwind(AssertUnwindSafe(|| run(cli, &world)));
    let (weight, status, message) = match ending {
        Ok(Ok(())) => (0, 0, None),
        Ok(Err(error)) if error.kind() == ErrorKind::Peer => (1, 1, Some(error.to_string())),
        Ok(Err(error)) => (2, if error.kind() == ErrorKind::Argument { 2 } else { 1 }, Some(error.to_string())),
        Err(_) => (3, 101, PANIC.get().cloned()),
    };
    let (speaks, status) = world.settle(weight, status);
    message.filter(|_| speaks).inspect(|message| terminal::failure(message));
    ExitCode::from(status)
}
