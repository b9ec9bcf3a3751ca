//! Output for ParaView and other readers of VTK's XML files.

mod lagrange;
pub(crate) mod pieces;
mod xml;

use super::file;
use crate::lower::FormBuilder;
use crate::space::Domain;
use crate::symbolic::Reading;
use crate::{Coefficient, Device, Space, Vector};
use std::io::{self, Write};
use std::path::Path;
use sumfact_core::expr::Graph;
use sumfact_core::{Precision, Result, Scalar, budget, ensure, error};
use sumfact_runtime::AnyVector;
use xml::Array;

/// Functions on one mesh, to be written as a `.vtu` file of VTK's high-order Lagrange cells.
///
/// The cells have the highest order among the mesh and the fields, so the geometry and all `h1` and `l2` fields are
/// exact; `hcurl` and `hdiv` fields are exact at the points. Each cell has points of its own, which keeps the jumps
/// between cells. A field of two components gets a zero as its third, and each cell's region goes into `region`.
///
/// ```
/// use sumfact::{Coefficient, Device, Mesh, Space, Vtu};
///
/// let space = Space::<f64>::h1(&Device::cpu(), &Mesh::unit_box([4, 4])?, 3)?;
/// let u = space.interpolate(Coefficient::scalar(|p| p.x * p.y))?;
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("u.vtu");
/// Vtu::new().field("u", &space, &u)?.write(path)?;
/// # Ok::<(), sumfact::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Vtu<'a, T: Scalar = f64> {
    fields: Vec<(String, &'a Space<T>, &'a Vector<T>, Coefficient)>,
}

impl<'a, T: Scalar> Vtu<'a, T> {
    /// Starts a file with no fields.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the function `u` of `space` under a name.
    ///
    /// # Errors
    /// If `u` is of another space, the name is blank or taken, or the earlier fields are on another mesh.
    pub fn field(self, name: &str, space: &'a Space<T>, u: &'a Vector<T>) -> Result<Self> {
        self.expression(name, space, u, Coefficient::unknown(space))
    }

    /// Adds the values of `f`, a formula in the position and in `u` as the [unknown](Coefficient::of_unknown). A matrix is
    /// written row by row. It fails as [`field`](Self::field) does, or if `f` reads the normal.
    pub fn expression(
        mut self,
        name: &str,
        space: &'a Space<T>,
        u: &'a Vector<T>,
        f: impl Into<Coefficient>,
    ) -> Result<Self> {
        let f = f.into();
        ensure!(
            !f.reads_normal(),
            Argument,
            "the field {name:?} reads the normal `n`, which cells do not have; leave it out"
        );
        space.vector_layout().admit(u.layout(), "the field")?;
        let escaped = xml::escape(name);
        let is_new = !name.trim().is_empty() && self.fields.iter().all(|field| field.0 != escaped);
        ensure!(is_new, Argument, "the field name {name:?} is blank or taken; give each field a name of its own");
        self.fields.first().map_or(Ok(()), |first| first.1.ensure_beside(space))?;
        self.fields.push((escaped, space, u, f));
        Ok(self)
    }

    /// Writes the file whole or not at all. The same fields give the same bytes.
    ///
    /// On a [divided](crate::Mesh::partition) mesh, or if `path` ends in `.pvtu`, each rank writes its cells to
    /// `STEM_RANK.vtu`, and `STEM.pvtu` lists those files.
    ///
    /// # Errors
    /// If there is no field, the values at the points do not fit in memory, or the file cannot be written.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        let first = self.fields.first().ok_or_else(|| error!(Argument, "a VTU file needs a field; add one"))?;
        let mesh = &first.1.mesh().inner;
        let order = self.fields.iter().map(|field| field.1.order()).fold(mesh.order(), usize::max);
        let (line, nodes) = (lagrange::line(order), lagrange::nodes(mesh.dimension(), order));
        let numbers: usize = self.fields.iter().map(|field| Reading::AsGiven.len(&field.3)).sum();
        let bytes = mesh.cells() as f64 * nodes.len() as f64 * (3 * 8 + numbers * size_of::<T>()) as f64;
        let bytes = bytes + size_of_val(mesh.nodes()) as f64;
        budget::ensure_memory(bytes, "the VTU output", "write fewer fields or cells")?;

        // Coordinates stay in f64, whatever the precision of the fields and their device.
        let (graph, host) = (Graph::default(), Domain::of_mesh(&Device::cpu(), Precision::Double, mesh)?);
        let builder = FormBuilder::new(&graph, &host, &line);
        let positions = Vector::<f64>::of(builder.evaluate(None, &builder.geometry.position)?);
        let samples = self.fields.iter().map(|(_, space, u, f)| space.sample(u, f, &space.domain, &line));
        let samples: Vec<_> = samples.collect::<Result<_>>()?;
        let mut regions = vec![0; mesh.cells()];
        for region in mesh.regions().iter().rev() {
            region.members.iter().for_each(|&cell| regions[cell as usize] = region.id);
        }
        let fields = self.fields.iter().zip(&samples).map(|((name, .., f), values)| {
            Ok((&name[..], AtPoints { values: values.read()?, entries: Reading::AsGiven.len(f) }))
        });
        let grid = VtuContents {
            cell_type: lagrange::cell_type(mesh.dimension()),
            nodes,
            regions,
            positions: AtPoints { values: positions.read()?, entries: 3 },
            fields: fields.collect::<Result<_>>()?,
        };
        let (path, ranks) = (path.as_ref(), &first.1.halo().ranks);
        if ranks.is_alone() && path.extension().is_none_or(|extension| extension != "pvtu") {
            return file::replace(path, |out| grid.write(out));
        }
        pieces::write(path, ranks, &grid.declarations(), |out| grid.write(out))
    }
}

/// Numbers by cell, then entry, then point.
struct AtPoints<'a, T> {
    values: &'a [T],
    entries: usize,
}

impl<T> AtPoints<'_, T> {
    /// Returns the number of components in the file.
    fn components(&self) -> usize {
        if self.entries == 2 { 3 } else { self.entries }
    }
}

/// The contents of a file.
struct VtuContents<'a, T> {
    cell_type: u8,
    /// A cell's points in VTK's order.
    nodes: Vec<usize>,
    /// The first region of each cell.
    regions: Vec<i64>,
    positions: AtPoints<'a, f64>,
    fields: Vec<(&'a str, AtPoints<'a, T>)>,
}

impl<T: Scalar> VtuContents<'_, T> {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let (cells, size) = (self.regions.len(), self.nodes.len());
        xml::start(out, "UnstructuredGrid")?;
        writeln!(out, "<UnstructuredGrid>\n<Piece NumberOfPoints=\"{}\" NumberOfCells=\"{cells}\">", cells * size)?;

        writeln!(out, "<PointData{}>", self.roles())?;
        for (name, field) in &self.fields {
            self.point_array(out, name, field, field.components())?;
        }
        writeln!(out, "</PointData>\n<CellData>")?;
        self.cell_array("region", "Int64", 1).write(out, |cell, _| self.regions[cell])?;
        writeln!(out, "</CellData>\n<Points>")?;
        self.point_array(out, "Points", &self.positions, 3)?;
        writeln!(out, "</Points>\n<Cells>")?;
        self.cell_array("connectivity", "Int64", size).write(out, |cell, k| (cell * size + self.nodes[k]) as i64)?;
        self.cell_array("offsets", "Int64", 1).write(out, |cell, _| ((cell + 1) * size) as i64)?;
        self.cell_array("types", "UInt8", 1).write(out, |_, _| self.cell_type)?;
        writeln!(out, "</Cells>\n</Piece>\n</UnstructuredGrid>\n</VTKFile>")
    }

    /// Returns the attributes that name the first scalar and the first vector.
    fn roles(&self) -> String {
        let first = |components| self.fields.iter().find(|field| field.1.components() == components);
        let active =
            |role, components| first(components).map_or(String::new(), |field| format!(r#" {role}="{}""#, field.0));
        active("Scalars", 1) + &active("Vectors", 3)
    }

    /// Describes the arrays for the index of a set of pieces.
    fn declarations(&self) -> String {
        let array = |kind: &str, name: &str, components: usize| {
            format!("<PDataArray type=\"{kind}\" Name=\"{name}\" NumberOfComponents=\"{components}\"/>\n")
        };
        let kind = format!("Float{}", 8 * size_of::<T>());
        let fields: String = self.fields.iter().map(|(name, field)| array(&kind, name, field.components())).collect();
        let (roles, region, points) = (self.roles(), array("Int64", "region", 1), array("Float64", "Points", 3));
        format!(
            "<PPointData{roles}>\n{fields}</PPointData>\n<PCellData>\n{region}</PCellData>\n\
             <PPoints>\n{points}</PPoints>"
        )
    }

    fn cell_array<'a>(&self, name: &'a str, kind: &'a str, per_cell: usize) -> Array<'a> {
        Array { name, kind, components: 1, cells: self.regions.len(), per_cell }
    }

    /// Writes `components` numbers for each point, with zeros beyond the entries of `data`.
    fn point_array<S: Scalar>(
        &self,
        out: &mut dyn Write,
        name: &str,
        data: &AtPoints<'_, S>,
        components: usize,
    ) -> io::Result<()> {
        let (size, kind) = (self.nodes.len(), format!("Float{}", 8 * size_of::<S>()));
        Array { components, ..self.cell_array(name, &kind, size * components) }.write(out, |cell, k| {
            let (point, entry) = (k / components, k % components);
            if entry < data.entries { data.values[(cell * data.entries + entry) * size + point] } else { S::default() }
        })
    }
}
