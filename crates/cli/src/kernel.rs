//! `sumfact kernel`.

use crate::CommonArgs;
use crate::form::{FormArgs, Precision, TestArgs, kernel_name};
use crate::terminal::{self, row};
use clap::Args;
use serde::Serialize;
use std::fmt;
use sumfact::{Device, Mesh, Result, Scalar};

const EXAMPLES: &str = "\
Examples:
  sumfact kernel --target sm_90 --dimension 3 --order 4 --diffusion 1
  sumfact kernel --target gfx942 --dimension 3 --order 3 --space hcurl --curl-curl 1 --source";

/// Show the kernel that a GPU would get for an operator, with no device present
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct KernelArgs {
    /// The device profile: sm_80, sm_90, gfx90a, gfx942, gfx1100, intel-xe or minimal
    #[arg(long, value_name = "T")]
    target: String,
    /// The dimension of the cells
    #[arg(long, value_name = "D", value_parser = clap::value_parser!(u8).range(1..=3))]
    dimension: u8,
    /// Print the kernel's source instead of its plan
    #[arg(long)]
    source: bool,
    #[command(flatten)]
    form: FormArgs,
    #[command(flatten)]
    test: TestArgs,
}

#[derive(Serialize)]
struct KernelReport {
    kernel: &'static str,
    block: [usize; 3],
    cells_per_block: usize,
    shared_bytes: usize,
    reason: String,
    assembly: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<String>,
}

impl KernelArgs {
    pub fn run(&self, common: &CommonArgs) -> Result<()> {
        let report = match self.form.precision {
            Precision::F64 => self.plan::<f64>(),
            Precision::F32 => self.plan::<f32>(),
        };
        terminal::report(&report?, common.json)
    }

    fn plan<T: Scalar>(&self) -> Result<KernelReport> {
        let device = Device::dry_run(&self.target).map_err(|error| error.context("--target"))?;
        let mesh = warped_cell(self.dimension.into())?;
        let operator = self.form.parse()?.discretise::<T>(&device, &mesh, &self.test)?.operator;
        let kernel = operator.kernel();
        Ok(KernelReport {
            kernel: kernel_name(&kernel),
            block: kernel.block,
            cells_per_block: kernel.cells_per_block,
            shared_bytes: kernel.shared_bytes,
            reason: kernel.reason,
            assembly: operator.assembly().to_string(),
            source: kernel.source.filter(|_| self.source),
        })
    }
}

/// Makes a unit cell with one point moved, so that its Jacobian varies as in a general mesh.
fn warped_cell(dimension: usize) -> Result<Mesh> {
    if dimension == 1 {
        return Mesh::builder(1, &[0.0, 0.4, 1.0], &[0, 1, 2]).geometry_order(2).build();
    }
    let corners: Vec<usize> = (0..1 << dimension).collect();
    let mut points: Vec<_> =
        corners.iter().flat_map(|k| (0..dimension).map(move |axis| (k >> axis & 1) as f64)).collect();
    points[..dimension].fill(0.1);
    Mesh::builder(dimension, &points, &corners).build()
}

impl fmt::Display for KernelReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(source) = &self.source {
            return f.write_str(source);
        }
        let [x, y, z] = self.block;
        row(f, "kernel", format_args!("{}: {}", self.kernel, self.reason))?;
        row(f, "assembly", &self.assembly)?;
        row(f, "block", format_args!("{x} × {y} × {z} threads"))?;
        row(f, "cells a block", self.cells_per_block)?;
        row(f, "shared memory", format_args!("{} bytes", self.shared_bytes))
    }
}
