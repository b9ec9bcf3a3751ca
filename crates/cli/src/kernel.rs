//! `sumfact kernel`.

use crate::CommonArgs;
use crate::form::{FormArgs, TestArgs, kernel_name};
use crate::terminal::{self, row};
use clap::Args;
use serde_json::json;
use sumfact::{Device, KernelInfo, Mesh, Result};
use sumfact_core::with_scalar;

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

impl KernelArgs {
    pub fn run(&self, common: &CommonArgs) -> Result<()> {
        let device = Device::dry_run(&self.target).map_err(|error| error.context("--target"))?;
        let mesh = warped_cell(self.dimension.into())?;
        let (kernel, assembly) = with_scalar!(self.form.precision, |T| {
            let operator = self.form.discretise::<T>(&device, &mesh, &self.test)?.operator;
            (operator.kernel(), operator.assembly().to_string())
        });
        let KernelInfo { block: block @ [x, y, z], cells_per_block, shared_bytes, reason, source, .. } = &kernel;
        let mut fields = json!({
            "kernel": kernel_name(&kernel),
            "block": block,
            "cells_per_block": cells_per_block,
            "shared_bytes": shared_bytes,
            "reason": reason,
            "assembly": assembly,
        });
        if let Some(source) = source.as_deref().filter(|_| self.source) {
            fields["source"] = source.into();
            return terminal::report(&fields, source, common.json);
        }
        let rows = [
            row("kernel", format_args!("{}: {reason}", kernel_name(&kernel))),
            row("assembly", assembly),
            row("block", format_args!("{x} × {y} × {z} threads")),
            row("cells a block", cells_per_block),
            row("shared memory", format_args!("{shared_bytes} bytes")),
        ];
        terminal::report(&fields, &rows.concat(), common.json)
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
