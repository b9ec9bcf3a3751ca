//! What the command and the bindings need beyond the public interface. It may change in any release.

use crate::Preconditioner::{self, Auto, Direct, Jacobi, Multigrid};
use crate::symbolic::BoundaryPiece;
use crate::{Assembly, Bodies, Coefficient, DeviceOptions, Dirichlet, Family, Mesh, Result, Scalar, Term, Vector};
use sumfact_core::bail;
use sumfact_runtime::Update;

pub use crate::io::file::{check_output_path, replace as replace_file};
pub use crate::io::vtu::pieces::{index_path, piece_path};
pub use sumfact_mesh::{ElementBuilder, Labels};

// What the front ends offer. C's constants are the places in these lists, so each grows only at its end.
pub const FAMILIES: &[Family] = &[Family::H1, Family::L2, Family::Hcurl, Family::Hdiv];
pub const ASSEMBLIES: &[Assembly] =
    &[Assembly::Auto, Assembly::Partial, Assembly::Element, Assembly::None, Assembly::Sparse];
pub const PRECONDITIONERS: &[Preconditioner] = &[Auto, Preconditioner::None, Jacobi, Multigrid, Direct];
pub const BODIES: &[Bodies] = &[Bodies::Refuse, Bodies::Fuse, Bodies::Apart];
pub const TERMS: &[(&str, Constructor)] = &[
    ("mass", Term::mass),
    ("diffusion", Term::diffusion),
    ("convection", Term::convection),
    ("curl_curl", Term::curl_curl),
    ("div_div", Term::div_div),
    ("elasticity", Term::elasticity),
    ("robin", Term::robin),
];

/// Makes a built-in term of its coefficient.
pub type Constructor = fn(Coefficient) -> Term;

/// Says whether a term is an integral over the boundary.
pub fn is_on_boundary(term: &Term) -> bool {
    term.is_on_boundary
}

/// Returns what each unknown of a cell measures on its reference cell. A scalar space has these for each component.
pub fn cell_functionals<T: Scalar>(space: &crate::Space<T>, cell: usize) -> Vec<sumfact_core::element::Functional> {
    space.numbering.element(space.numbering.batch_of(cell)).functionals()
}

/// Reads the unknown of one field of a mixed space, in the closure of a coupled term.
pub fn unknown<'g, T: Scalar>(p: crate::Point<'g>, space: &crate::Space<T>, field: usize) -> crate::Sample<'g> {
    p.unknown(field, crate::symbolic::FunctionShape::of_fields(space)[field])
}

/// Returns the real and the imaginary part of a coefficient that is one number.
pub fn as_number(coefficient: &Coefficient) -> Option<[f64; 2]> {
    let parts: Vec<_> = coefficient.parts().iter().flat_map(Coefficient::constants).collect();
    parts.try_into().ok().filter(|_| coefficient.shape() == [1, 1])
}

/// Reads the contents of a mesh file.
pub fn parse_mesh(bytes: &[u8]) -> Result<Mesh> {
    sumfact_mesh::Mesh::parse(bytes, Bodies::default()).map(Mesh::new)
}

/// Makes a mesh of elements of any shape, as a Gmsh file's are.
pub fn build_mesh(elements: ElementBuilder, bodies: Bodies) -> Result<Mesh> {
    elements.build(bodies).map(Mesh::new)
}

/// Checks that the mesh has the boundaries that `data` names, and that no face gets two values.
pub fn check_boundaries(mesh: &Mesh, data: &Coefficient) -> Result<()> {
    data.without_marks(&mesh.inner).boundary_pieces(&mesh.inner, "the boundary data").map(drop)
}

/// Says whether a name or a number stands for a group of points or edges.
pub fn names_points(mesh: &Mesh, label: &str) -> bool {
    crate::mesh::marks_named(&mesh.inner, &[label.to_owned()]).is_some()
}

/// Refuses Neumann or Robin `data` with a value other than zero that lies wholly on the axis of a body of revolution.
pub fn ensure_off_axis(mesh: &Mesh, data: &Coefficient) -> Result<()> {
    let (inner, ranks) = (&mesh.inner, &mesh.division.ranks);
    for BoundaryPiece { label, faces, function, .. } in data.boundary_pieces(inner, "the boundary data")? {
        if let Some(label) = label.filter(|_| mesh.is_axisymmetric() && !is_zero(&function))
            && !ranks.any(faces.iter().any(|&face| !inner.is_axis(face)))?
        {
            bail!(Argument, "the value on `{label}` would have no effect, since the axis has no area; leave it out");
        }
    }
    Ok(())
}

/// Says whether a function with one piece is the constant zero.
fn is_zero(function: &Coefficient) -> bool {
    function.constants().next().is_some() && function.constants().all(|entry| entry == 0.0)
}

/// Says whether boundary `data` has a value with no name that does something on some face. A zero does only if it
/// `is_dirichlet`.
pub fn acts_without_name(mesh: &Mesh, data: &Coefficient, is_dirichlet: bool) -> Result<bool> {
    mesh.division.ranks.any(unnamed_faces(mesh, data, is_dirichlet)?.is_some_and(|faces| !faces.is_empty()))
}

/// Returns this rank's faces of the value with no name, in ascending order, if there is one and it counts.
fn unnamed_faces(mesh: &Mesh, data: &Coefficient, zero_counts: bool) -> Result<Option<Vec<sumfact_mesh::Face>>> {
    let on_faces = data.without_marks(&mesh.inner);
    let mut pieces = on_faces.boundary_pieces(&mesh.inner, "the boundary data")?.into_iter();
    Ok(pieces.find(|piece| piece.label.is_none() && (zero_counts || !is_zero(&piece.function))).map(|it| it.faces))
}

/// Finds a boundary that `other` names, and on which `data` has its value with no name, unless that is zero.
pub fn reached_without_name(mesh: &Mesh, data: &Coefficient, other: &Coefficient) -> Result<Option<String>> {
    let Some(rest) = unnamed_faces(mesh, data, false)? else { return Ok(None) };
    let other = other.without_marks(&mesh.inner);
    let pieces = other.boundary_pieces(&mesh.inner, "the boundary data")?;
    for BoundaryPiece { label, faces, .. } in pieces.into_iter().filter(|piece| piece.label.is_some()) {
        if mesh.division.ranks.any(faces.iter().any(|face| rest.binary_search(face).is_ok()))? {
            return Ok(label.cloned());
        }
    }
    Ok(None)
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

/// Has [`Assembly::Auto`] weigh the operator's set-up against the few applications of one solve, if that is all it serves.
pub fn for_one_solve<T: Scalar>(mut builder: crate::OperatorBuilder<T>, is_all: bool) -> crate::OperatorBuilder<T> {
    builder.is_for_one_solve = is_all;
    builder
}

/// Returns the number of entries that a bilinear form with [`Assembly::Sparse`] stores on this rank.
pub fn sparse_entries<T: Scalar>(operator: &crate::Operator<T>) -> usize {
    operator.entries
}

/// Says whether an operator's partial assembly keeps only the scalars in D.
pub fn is_lean<T: Scalar>(operator: &crate::Operator<T>) -> bool {
    operator.choice.is_lean
}

/// Returns how many moments an operator's element assembly keeps in place of each matrix.
pub fn moments<T: Scalar>(operator: &crate::Operator<T>) -> Option<usize> {
    operator.choice.moments
}

/// Returns what the Jacobian stores.
pub fn jacobian_assembly<T: Scalar>(problem: &crate::Nonlinear<T>) -> Assembly {
    problem.jacobian.assembly()
}

/// Has the options look for the vendors' wheels in these folders of Python packages.
pub fn with_wheels(mut options: DeviceOptions, sites: &[std::path::PathBuf]) -> DeviceOptions {
    options.search.add_wheels(sites);
    options
}

/// Replaces each entry y by y `operator` x, or if `is_reflected` by x `operator` y, for one of + - * /. The x is that of
/// `other`, or else `number`.
pub fn combine<T: Scalar>(
    y: &mut Vector<T>,
    operator: char,
    other: Option<&Vector<T>>,
    number: f64,
    is_reflected: bool,
) -> Result<()> {
    let device = y.device().clone();
    macro_rules! run {
        (|$x:ident, $y:ident| $value:expr) => {
            match other {
                Some(other) => {
                    Update::<T, 1, 1, 0, 0>::new(&device, |[$x], [$y], []| ([$value], []))?.run([other], [y], [])
                }
                None => Update::<T, 0, 1, 1, 0>::new(&device, |[], [$y], [$x]| ([$value], []))?.run([], [y], [number]),
            }
        };
    }
    match (operator, is_reflected) {
        ('+', _) => run!(|x, y| y + x),
        ('*', _) => run!(|x, y| y * x),
        ('-', false) => run!(|x, y| y - x),
        ('-', true) => run!(|x, y| x - y),
        ('/', false) => run!(|x, y| y / x),
        ('/', true) => run!(|x, y| x / y),
        _ => bail!(Argument, "there is no operator `{operator}`"),
    }
    .map(drop)
}
