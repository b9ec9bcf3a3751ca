//! The `MESH` argument.

use crate::form::one_of;
use crate::{output, terminal};
use clap::Args;
use std::path::{Path, PathBuf};
use sumfact::{Bodies, Device, Mesh, MeshOptions, Result, internal};
use sumfact_core::{ensure, error};

#[derive(Args)]
#[command(next_help_heading = "Mesh")]
pub struct MeshArgs {
    /// A Gmsh, MFEM, VTK, Abaqus, Exodus II, Medit, Netgen, Nastran or I-DEAS file;
    /// or box:NX, box:NXxNY or box:NXxNYxNZ, the unit box with the boundaries xmin … zmax
    #[arg(value_name = "MESH", verbatim_doc_comment, help_heading = None)]
    pub path: PathBuf,
    /// Cut triangles, tetrahedra and prisms into quadrilaterals or hexahedra, before any refinement
    #[arg(long)]
    split: bool,
    /// Halve every edge K times, following the curved geometry
    #[arg(long, value_name = "K", default_value_t = 0)]
    refine: usize,
    /// Multiply the coordinates, as by 0.001 for a mesh in millimetres
    #[arg(long, value_name = "S", allow_hyphen_values = true)]
    scale: Option<f64>,
    /// refuse, fuse or leave apart the bodies that touch without sharing vertices
    #[arg(long, value_name = "B", hide_possible_values = true, default_value = "refuse", value_parser = one_of(internal::BODIES))]
    bodies: Bodies,
    /// The cell array of a VTK file that numbers its regions and boundaries
    #[arg(long, value_name = "ARRAY")]
    groups: Option<String>,
}

impl MeshArgs {
    /// Reads or makes this rank's part of the mesh, and prints its notices.
    pub fn load(&self, device: &Device) -> Result<Mesh> {
        terminal::progress("reading the mesh");
        let mesh = match self.path.to_str().and_then(|name| name.strip_prefix("box:")) {
            Some(counts) => unit_box(device, counts).map_err(|error| error.context(self.path.display()))?,
            None => MeshOptions::default()
                .bodies(self.bodies)
                .groups(self.groups.as_deref())
                .read(&self.path)?
                .partition(device)?,
        };
        mesh.notices().iter().for_each(terminal::notice);
        let mesh = self
            .scale
            .map_or(Ok(mesh.clone()), |factor| mesh.scale(factor))
            .map_err(|error| error.context("--scale"))?;
        terminal::progress("refining the mesh");
        let mesh = if self.split { mesh.split().map_err(|error| error.context("--split"))? } else { mesh };
        mesh.refine(self.refine).map_err(|error| error.context("--refine"))
    }

    /// Does the same, after a check of the VTU file that is to be written. Also returns the [path](Self::vtu_path) of that.
    pub fn load_for(&self, output: Option<&Path>, device: &Device) -> Result<(Mesh, Option<PathBuf>)> {
        let output = output.map(|path| self.vtu_path(path, device)).transpose()?;
        Ok((self.load(device)?, output))
    }

    /// Checks the files that `--output` would write on this rank, and returns the one to open: `path`, or an index.
    pub fn vtu_path(&self, path: &Path, device: &Device) -> Result<PathBuf> {
        let is_set = device.ranks() > 1 || path.extension().is_some_and(|ending| ending == "pvtu");
        let index = is_set.then(|| internal::index_path(path));
        let piece = index.as_deref().map(|index| internal::piece_path(index, device.rank()));
        for path in [Some(path), index.as_deref(), piece.as_deref()].into_iter().flatten() {
            self.check_output(path, &["vtu", "pvtu"]).map_err(|error| error.context("--output"))?;
        }
        Ok(index.unwrap_or_else(|| path.to_owned()))
    }

    /// Checks that a file with one of these `endings` could be written at `path`, and would not replace the mesh.
    pub fn check_output(&self, path: &Path, endings: &[&str]) -> Result<()> {
        let is_mesh = path.canonicalize().is_ok_and(|path| self.path.canonicalize().is_ok_and(|mesh| mesh == path));
        ensure!(!is_mesh, Io, "`{}` is the mesh itself; choose another path", path.display());
        output::check(path, endings)
    }
}

fn unit_box(device: &Device, counts: &str) -> Result<Mesh> {
    let counts: Result<Vec<usize>, _> = counts.split('x').map(str::parse).collect();
    let counts =
        counts.map_err(|cause| error!(Argument, "{cause}; give the cells along each axis, as in box:8x8x8"))?;
    Mesh::unit_box_on(device, counts)
}
