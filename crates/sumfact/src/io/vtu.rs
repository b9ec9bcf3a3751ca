//! Output for ParaView and other readers of VTK's XML files.

mod lagrange;
pub(crate) mod pieces;
pub(super) mod xml;

use super::file;
use crate::lower::FormBuilder;
use crate::space::Domain;
use crate::symbolic::Reading;
use crate::{Coefficient, Device, Space, Vector};
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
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
        let (mut blocks, mut points) = (Vec::new(), 0);
        for sumfact_mesh::Batch { cell, cells } in mesh.batches() {
            let (cell_type, nodes) = (lagrange::cell_type(cell.shape), lagrange::nodes(cell.shape, order));
            let first_point = points;
            points += cells.len() * nodes.len();
            blocks.push(Block { cell_type, nodes, cells: cells.clone(), first_point });
        }
        let numbers: usize = self.fields.iter().map(|field| Reading::AsGiven.len(&field.3)).sum();
        let bytes = points as f64 * (3 * 8 + numbers * size_of::<T>()) as f64;
        let bytes = bytes + size_of_val(mesh.nodes()) as f64;
        budget::ensure_memory(bytes, "the VTU output", "write fewer fields or cells")?;

        // Coordinates stay in f64, whatever the precision of the fields and their device.
        let (graph, host) = (Graph::default(), Domain::of_mesh(&Device::cpu(), Precision::Double, mesh)?);
        let at = Vec::from_iter(host.iter().map(|domain| lagrange::points(domain, order)));
        let position = |domain: &Arc<Domain>| {
            let builder = FormBuilder::at(&graph, domain, at[domain.batch].clone());
            builder.evaluate(None, &builder.geometry.position).map(Vector::<f64>::of)
        };
        let positions: Vec<_> = host.iter().map(position).collect::<Result<_>>()?;
        let samples = self.fields.iter().map(|(_, space, u, f)| {
            space
                .domains
                .iter()
                .map(|cells| space.sample(u, f, cells, at[cells.batch].clone()))
                .collect::<Result<Vec<_>>>()
        });
        let samples: Vec<_> = samples.collect::<Result<_>>()?;

        let mut regions = vec![0; mesh.cells()];
        for region in mesh.regions().iter().rev() {
            region.members.iter().for_each(|&cell| regions[cell as usize] = region.id);
        }
        let fields = self
            .fields
            .iter()
            .zip(&samples)
            .map(|((name, .., f), values)| Ok((&name[..], AtPoints::new(values, Reading::AsGiven.len(f))?)));
        let grid = VtuContents {
            blocks,
            points,
            regions,
            positions: AtPoints::new(&positions, 3)?,
            fields: fields.collect::<Result<_>>()?,
        };
        let (path, ranks) = (path.as_ref(), &first.1.halo().ranks);
        if ranks.is_alone() && path.extension().is_none_or(|extension| extension != "pvtu") {
            return file::replace(path, |out| grid.write(out));
        }
        pieces::write(path, ranks, &grid.declarations(), |out| grid.write(out))
    }
}

/// For each block, numbers by cell, then entry, then point.
struct AtPoints<'a, T> {
    values: Vec<&'a [T]>,
    entries: usize,
}

impl<'a, T: Scalar> AtPoints<'a, T> {
    fn new(blocks: &'a [Vector<T>], entries: usize) -> Result<Self> {
        Ok(Self { values: blocks.iter().map(Vector::read).collect::<Result<_>>()?, entries })
    }

    /// Returns the number of components in the file.
    fn components(&self) -> usize {
        if self.entries == 2 { 3 } else { self.entries }
    }
}

/// Consecutive cells of one type.
struct Block {
    cell_type: u8,
    /// A cell's points in VTK's order.
    nodes: Vec<usize>,
    cells: Range<usize>,
    first_point: usize,
}

impl Block {
    /// Returns where the points of the block's `cell` start.
    fn start(&self, cell: usize) -> usize {
        self.first_point + cell * self.nodes.len()
    }
}

/// The contents of a file.
struct VtuContents<'a, T> {
    blocks: Vec<Block>,
    points: usize,
    /// The first region of each cell.
    regions: Vec<i64>,
    positions: AtPoints<'a, f64>,
    fields: Vec<(&'a str, AtPoints<'a, T>)>,
}

impl<T: Scalar> VtuContents<'_, T> {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let (cells, blocks) = (self.regions.len(), &self.blocks);
        xml::start(out, "UnstructuredGrid")?;
        writeln!(out, "<UnstructuredGrid>\n<Piece NumberOfPoints=\"{}\" NumberOfCells=\"{cells}\">", self.points)?;

        writeln!(out, "<PointData{}>", self.roles())?;
        for (name, field) in &self.fields {
            self.point_array(out, name, field, field.components())?;
        }
        writeln!(out, "</PointData>\n<CellData>")?;
        self.array("region", "Int64", |_| 1).write(out, |b, cell, _| self.regions[blocks[b].cells.start + cell])?;
        writeln!(out, "</CellData>\n<Points>")?;
        self.point_array(out, "Points", &self.positions, 3)?;
        writeln!(out, "</Points>\n<Cells>")?;
        let point = |b: usize, cell, k: usize| (blocks[b].start(cell) + blocks[b].nodes[k]) as i64;
        self.array("connectivity", "Int64", |size| size).write(out, point)?;
        self.array("offsets", "Int64", |_| 1).write(out, |b, cell, _| blocks[b].start(cell + 1) as i64)?;
        self.array("types", "UInt8", |_| 1).write(out, |b, _, _| blocks[b].cell_type)?;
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

    /// Describes an array. `per_cell` gives the numbers of a cell from the count of its points.
    fn array<'a>(&self, name: &'a str, kind: &'a str, per_cell: impl Fn(usize) -> usize) -> Array<'a> {
        let blocks = self.blocks.iter().map(|block| [block.cells.len(), per_cell(block.nodes.len())]).collect();
        Array { name, kind, components: 1, blocks }
    }

    /// Writes `components` numbers for each point, with zeros beyond the entries of `data`.
    fn point_array<S: Scalar>(
        &self,
        out: &mut dyn Write,
        name: &str,
        data: &AtPoints<'_, S>,
        components: usize,
    ) -> io::Result<()> {
        let kind = format!("Float{}", 8 * size_of::<S>());
        Array { components, ..self.array(name, &kind, |size| size * components) }.write(out, |block, cell, k| {
            let (point, entry, size) = (k / components, k % components, self.blocks[block].nodes.len());
            if entry < data.entries {
                data.values[block][(cell * data.entries + entry) * size + point]
            } else {
                S::default()
            }
        })
    }
}
