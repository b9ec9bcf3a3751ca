//! What the command and the bindings need beyond the public interface. It may change in any release.

use crate::symbolic::BoundaryPiece;
use crate::{Coefficient, DeviceOptions, Dirichlet, Mesh, Newton, Result, Scalar};
use sumfact_core::bail;

pub use crate::io::file::{check_output_path, replace as replace_file};
pub use crate::io::vtu::pieces::{index_path, piece_path};
pub use sumfact_mesh::{ElementBuilder, Labels};

/// Reads the contents of a mesh file.
pub fn parse_mesh(bytes: &[u8]) -> Result<Mesh> {
    sumfact_mesh::Mesh::parse(bytes, crate::Bodies::default()).map(Mesh::new)
}

/// Makes a mesh of elements of any shape, as a Gmsh file's are.
pub fn build_mesh(elements: ElementBuilder, bodies: crate::Bodies) -> Result<Mesh> {
    elements.build(bodies).map(Mesh::new)
}

/// Checks that the mesh has the boundaries that `data` names, and that no face gets two values.
pub fn check_boundaries(mesh: &Mesh, data: &Coefficient) -> Result<()> {
    data.boundary_pieces(&mesh.inner, "the boundary data").map(drop)
}

/// Refuses Neumann or Robin `data` with a value that has no effect, because `dirichlet` fixes all its faces.
pub fn ensure_not_overridden<T: Scalar>(mesh: &Mesh, data: &Coefficient, dirichlet: &Dirichlet<T>) -> Result<()> {
    for BoundaryPiece { label, faces, .. } in data.boundary_pieces(&mesh.inner, "the boundary data")? {
        if dirichlet.covers(mesh, &faces)? {
            let place = label.map_or("with no name".to_owned(), |label| format!("on `{label}`"));
            bail!(
                Argument,
                "the value {place} would have no effect, since Dirichlet data fixes all its faces; give each condition \
                 boundaries of its own"
            );
        }
    }
    Ok(())
}

/// Has the options look for the vendors' wheels in these folders of Python packages.
pub fn with_wheels(mut options: DeviceOptions, sites: &[std::path::PathBuf]) -> DeviceOptions {
    options.search.add_wheels(sites);
    options
}

/// Has `newton` ask `stop` after each linear iteration, and end as [`Outcome::Stopped`](crate::Outcome::Stopped) once
/// it says so. On a divided mesh, it must say the same on all ranks.
pub fn stop_when<'a, T: Scalar>(newton: Newton<'a, T>, stop: impl Fn() -> bool + Send + Sync + 'a) -> Newton<'a, T> {
    newton.stop_when(stop)
}
