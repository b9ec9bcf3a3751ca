//! `sumfact kernel`.

use crate::CommonArgs;
use crate::form::{FormArgs, TestArgs, kernel_name, one_of};
use crate::terminal::{self, row};
use clap::Args;
use serde_json::json;
use sumfact::{CellShape, Device, KernelInfo, Mesh, Result};
use sumfact_core::with_scalar;

const EXAMPLES: &str = "\
Examples:
  sumfact kernel --target sm_90 --dimension 3 --order 4 --diffusion 1
  sumfact kernel --target sm_90 --shape tetrahedron --order 4 --diffusion 1
  sumfact kernel --target gfx942 --dimension 3 --order 3 --space hcurl --curl-curl 1 --source";

const SHAPES: &[CellShape] = &[CellShape::Triangle, CellShape::Tetrahedron, CellShape::Prism, CellShape::Pyramid];

/// Show the kernel that a GPU would get for an operator, with no device present
#[derive(Args)]
#[command(after_help = EXAMPLES, next_help_heading = "Target")]
#[command(override_usage = "sumfact kernel --target <T> <--dimension <D>|--shape <SHAPE>> <TERMS> [OPTIONS]")]
pub struct KernelArgs {
    /// The device profile: sm_80, sm_90, gfx90a, gfx942, gfx1100, intel-xe or minimal
    #[arg(long, value_name = "T")]
    target: String,
    /// The dimension of the cells, which are segments, quadrilaterals or hexahedra
    #[arg(long, value_name = "D", value_parser = clap::value_parser!(u8).range(1..=3), required_unless_present = "shape")]
    dimension: Option<u8>,
    /// Another shape of cell
    #[arg(long, value_parser = one_of(SHAPES), conflicts_with = "dimension")]
    shape: Option<CellShape>,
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
        let mesh = warped_cell(self.shape.unwrap_or(CellShape::tensor(self.dimension.unwrap_or(3).into())))?;
        let (kernel, assembly) = with_scalar!(self.form.precision, |T| {
            let form = self.form.discretise::<T>(&device, &mesh, &self.test)?;
            let operator = form.terms.operator(&form.trial, form.test.as_ref())?;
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

/// Makes a unit cell with one point moved, so that its Jacobian varies as in a general mesh, unless it is a simplex.
fn warped_cell(shape: CellShape) -> Result<Mesh> {
    let dimension = shape.dimension();
    if dimension == 1 {
        return Mesh::builder(1, &[0.0, 0.4, 1.0], &[0, 1, 2]).geometry_order(2).build();
    }
    let corners = if shape.is_tensor() { shape.lattice(1) } else { shape.vtk_nodes(1) };
    let mut points: Vec<_> = corners.iter().flat_map(|corner| &corner[..dimension]).map(|&x| f64::from(x)).collect();
    points[..dimension].fill(0.1);
    Mesh::builder(dimension, &points, &Vec::from_iter(0..corners.len())).shape(shape).build()
}
