//! `sumfact info`.

use crate::mesh::MeshArgs;
use crate::terminal::{self, finite, number, row};
use crate::{CommonArgs, interrupt};
use clap::Args;
use serde_json::{Map, json};
use std::path::PathBuf;
use sumfact::{Group, Result};

/// Describe a mesh: its cells, measure, regions and boundaries
#[derive(Args)]
#[command(
    after_help = "Examples:\n  sumfact info part.msh --output groups.vtu\n  sumfact info box:4x4 --refine 2 --json"
)]
pub struct InfoArgs {
    #[command(flatten)]
    mesh: MeshArgs,
    /// Write the mesh and the faces of its boundaries for ParaView, with an array for each group
    #[arg(long, value_name = "FILE.vtu", help_heading = "Output")]
    output: Option<PathBuf>,
}

impl InfoArgs {
    pub fn run(&self, common: &CommonArgs) -> Result<()> {
        let device = common.device_options().backend("cpu").open()?;
        let (mesh, output) = self.mesh.load_for(self.output.as_deref(), &device)?;
        if let Some(path) = &output {
            terminal::progress(format_args!("writing {}", path.display()));
            interrupt::deferred(|| mesh.write_vtu(path))?;
        }
        terminal::progress("measuring the mesh");
        let measure = finite("the measure", mesh.measure()?)?;
        let (regions, boundaries, shapes) = (mesh.regions(), mesh.boundaries(), mesh.shapes());
        let (edges, points) = (mesh.edge_groups(), mesh.point_groups());
        let entry = |group: &Group| json!({ "id": group.id, "name": group.name, "count": group.count });
        let fields = json!({
            "dimension": mesh.dimension(),
            "space_dimension": mesh.space_dimension(),
            "cells": mesh.global_cells(),
            "shapes": Map::from_iter(shapes.iter().map(|&(shape, count)| (shape.to_string(), count.into()))),
            "geometry_order": mesh.geometry_order(),
            "measure": measure,
            "regions": Vec::from_iter(regions.iter().map(entry)),
            "boundaries": Vec::from_iter(boundaries.iter().map(entry)),
            "edge_groups": Vec::from_iter(edges.iter().map(entry)),
            "point_groups": Vec::from_iter(points.iter().map(entry)),
        });

        let measure_name = ["length", "area", "volume"][mesh.dimension() - 1];
        let cells = Vec::from_iter(shapes.iter().map(|(shape, count)| format!("{count} {}", shape.plural())));
        let mut text = row("cells", format_args!("{} in {}D", cells.join(", "), mesh.space_dimension()));
        text += &row("geometry order", mesh.geometry_order());
        text += &row(measure_name, number(measure));
        for (kind, members, groups) in [
            ("region", "cells", regions),
            ("boundary", "faces", boundaries),
            ("edge group", "edges", edges),
            ("point group", "points", points),
        ] {
            for Group { id, name, count, .. } in groups {
                let name = name.map_or(String::new(), |name| format!("{name}: "));
                text += &row(&format!("{kind} {id} "), format_args!("{name}{count} {members}"));
            }
        }
        terminal::report(&fields, &text, common.json)
    }
}
