//! `sumfact info`.

use crate::CommonArgs;
use crate::mesh::MeshArgs;
use crate::terminal::{self, finite, number, row};
use clap::Args;
use serde::Serialize;
use std::fmt;
use sumfact::Result;

/// Describe a mesh: its cells, measure, regions and boundaries
#[derive(Args)]
#[command(after_help = "Examples:\n  sumfact info part.msh\n  sumfact info box:4x4 --refine 2 --json")]
pub struct InfoArgs {
    #[command(flatten)]
    mesh: MeshArgs,
}

#[derive(Serialize)]
struct InfoReport {
    dimension: usize,
    space_dimension: usize,
    cells: usize,
    geometry_order: usize,
    measure: f64,
    regions: Vec<GroupSummary>,
    boundaries: Vec<GroupSummary>,
}

#[derive(Serialize)]
struct GroupSummary {
    id: i64,
    name: Option<String>,
    count: usize,
}

fn listed(groups: Vec<sumfact::Group>) -> Vec<GroupSummary> {
    groups.into_iter().map(|sumfact::Group { id, name, count, .. }| GroupSummary { id, name, count }).collect()
}

impl InfoArgs {
    pub fn run(&self, common: &CommonArgs) -> Result<()> {
        let mesh = self.mesh.load(&common.device_options().backend("cpu").open()?)?;
        terminal::progress("measuring the mesh");
        let report = InfoReport {
            dimension: mesh.dimension(),
            space_dimension: mesh.space_dimension(),
            cells: mesh.global_cells(),
            geometry_order: mesh.geometry_order(),
            measure: finite("the measure", mesh.measure()?)?,
            regions: listed(mesh.regions()),
            boundaries: listed(mesh.boundaries()),
        };
        terminal::report(&report, common.json)
    }
}

impl fmt::Display for InfoReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = [("segments", "length"), ("quadrilaterals", "area"), ("hexahedra", "volume")];
        let (shape, measure) = names[self.dimension - 1];
        row(f, "cells", format_args!("{} {shape} in {}D", self.cells, self.space_dimension))?;
        row(f, "geometry order", self.geometry_order)?;
        row(f, measure, number(self.measure))?;
        for (kind, members, groups) in [("region", "cells", &self.regions), ("boundary", "faces", &self.boundaries)] {
            for GroupSummary { id, name, count } in groups {
                let name = name.as_ref().map_or(String::new(), |name| format!("{name}: "));
                row(f, &format!("{kind} {id} "), format_args!("{name}{count} {members}"))?;
            }
        }
        Ok(())
    }
}
