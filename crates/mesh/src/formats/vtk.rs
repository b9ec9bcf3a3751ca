//! VTK's unstructured grids and polygonal data, in legacy and XML files. One integer cell array numbers the groups.

mod binary;
mod cells;
mod legacy;
mod topology;
mod xml;

pub use topology::VtkTopology;

use super::builder::{Model, some_of};
use super::cursor::{Cursor, quoted, whole_number};
use super::source::Source;
use cells::CellTypes;
use sumfact_core::{Result, bail, ensure};

/// The usual names of an array of groups, in order of preference, in small letters and without separators.
const USUAL: &str = "region gmshphysical cellentityids material materialid materialids matid attribute elementblockids \
                     objectid blockid meditref nastranref regionid subdomain subdomainid subdomains domain group groupid \
                     marker markers cellmarkers tag tags celltags label labels ref physical";
const GHOSTS: &str = "vtkGhostType";
const DEGREES: &str = "HigherOrderDegrees";
const NOT_A_GRID: &str = "in ParaView, apply Merge Blocks or Append Datasets, and save a `.vtu`";

/// An array with one number for each cell.
struct CellArray {
    name: String,
    is_integer: bool,
    values: Vec<f64>,
}

/// One piece of a dataset, as its file gives it. Whole numbers are held as reals, which have room for any index.
#[derive(Default)]
struct Grid {
    /// Three coordinates for each point.
    points: Vec<f64>,
    connectivity: Vec<f64>,
    /// Where the points of each cell end in the connectivity.
    ends: Vec<f64>,
    types: Vec<f64>,
    cell_arrays: Vec<CellArray>,
    /// The arrays of the whole dataset that sumfact wrote.
    topology: Vec<(String, Vec<f64>)>,
}

fn rank_as_usual(name: &str) -> Option<usize> {
    let plain = name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "");
    USUAL.split_whitespace().position(|usual| usual.eq_ignore_ascii_case(&plain))
}

/// Says whether a cell array may matter.
fn is_wanted(name: &str, is_integer: bool, components: usize, source: &Source) -> bool {
    name == DEGREES || components == 1 && (is_integer || source.groups == Some(name) || rank_as_usual(name).is_some())
}

/// Reads a file that starts with `# vtk DataFile`.
pub fn read_legacy(cursor: &mut Cursor, source: &mut Source) -> Result<Model> {
    let grid = cursor.locating(|cursor| legacy::read(cursor, source))?;
    model(vec![grid], source)
}

/// Reads a `.vtu` or `.vtp` file, or the pieces that a `.pvtu` or `.pvtp` lists.
pub fn read_xml(bytes: &[u8], source: &mut Source) -> Result<Model> {
    let grids = xml::read(bytes, source)?;
    model(grids, source)
}

fn model(grids: Vec<Grid>, source: &mut Source) -> Result<Model> {
    let (mut model, mut types) = (Model::default(), CellTypes::default());
    grids.iter().try_for_each(Grid::check)?;
    let is_own = topology::restore(&grids, &mut types, &mut model, source)?;
    source.is_in_pieces = !is_own && grids.len() > 1;
    let mut first_cell = 0;
    for grid in &grids {
        if is_own {
            // The cells are there already, and only an array that the user names can change their regions.
            let count = topology::cell_count(grid);
            let numbers = source.groups.map(|_| grid.groups(source.groups, &mut model)).transpose()?.flatten();
            for (cell, &id) in numbers.iter().flatten().take(count).enumerate() {
                model.number((first_cell + cell) as u32, id);
            }
            first_cell += count;
            continue;
        }
        let (numbers, first_point) = (grid.groups(source.groups, &mut model)?, model.points.len() as u32);
        for (tag, &point) in (0..).zip(grid.points.as_chunks().0) {
            model.add_point(tag, point)?;
        }
        let (ghosts, mut nodes) = (grid.array(GHOSTS), Vec::new());
        for cell in 0..grid.types.len() {
            // The first bit marks a copy of another piece's cell, and the sixth a hidden cell.
            let ghost = ghosts.map_or(0, |ghosts| ghosts[cell] as u8);
            model.is_piece |= ghost & 1 != 0 && grids.len() == 1;
            if ghost & 0b10_0001 != 0 {
                continue;
            }
            let (layout, step) = grid.cell(cell, &mut types, &mut nodes)?;
            nodes.iter_mut().for_each(|node| *node += first_point);
            for nodes in nodes.windows(layout.places.len()).step_by(step) {
                let element = model.add_element(&layout, (first_cell + cell) as u64, nodes)?;
                numbers.iter().for_each(|numbers| model.number(element, numbers[cell]));
            }
        }
        first_cell += grid.types.len();
    }
    model.notices.dedup();
    Ok(model)
}

impl Grid {
    /// Checks the lengths of the arrays, and that the cells' points exist.
    fn check(&self) -> Result<()> {
        let (cells, points, damaged) =
            (self.types.len(), self.points.len() / 3, "the file is damaged, so save it again");
        let rises = std::iter::once(&0.0).chain(&self.ends).is_sorted();
        let fits = rises
            && self.ends.len() == cells
            && self.ends.last().is_none_or(|&end| end <= self.connectivity.len() as f64);
        ensure!(fits, Mesh, "the cells' types, offsets and connectivity do not fit each other; {damaged}");
        if let Some(point) = self.connectivity.iter().find(|point| !(0.0..points as f64).contains(point)) {
            bail!(Mesh, "a cell uses point {point}, but the {points} points count from 0; {damaged}");
        }
        for CellArray { name, values, .. } in &self.cell_arrays {
            let fits = values.len() == if name == DEGREES { 3 * cells } else { cells };
            ensure!(fits, Mesh, "the array {} does not fit the {cells} cells; {damaged}", quoted(name.as_bytes()));
        }
        Ok(())
    }

    fn array(&self, name: &str) -> Option<&[f64]> {
        self.cell_arrays.iter().find(|array| array.name == name).map(|array| &array.values[..])
    }

    /// Returns the number of each cell's group: from the `chosen` array, or from the one with the most usual name, or
    /// from the only one of integers.
    fn groups(&self, chosen: Option<&str>, model: &mut Model) -> Result<Option<Vec<i64>>> {
        let is_bookkeeping = |name: &str| name.starts_with("vtk") || name.starts_with("Global") || name == DEGREES;
        let all = || self.cell_arrays.iter().filter(|array| !is_bookkeeping(&array.name));
        let integers: Vec<_> = all().filter(|array| array.is_integer).collect();
        let names = || some_of(&integers.iter().map(|array| quoted(array.name.as_bytes())).collect::<Vec<_>>());
        let whole = |values: &[f64]| values.iter().map(|&value| whole_number(value)).collect::<Option<Vec<_>>>();
        if let Some(name) = chosen.filter(|_| !self.types.is_empty()) {
            let numbers = self.array(name).filter(|_| name != DEGREES).and_then(whole);
            let others = if integers.is_empty() { "it has none".into() } else { format!("it has {}", names()) };
            ensure!(numbers.is_some(), Argument, "the file has no cell array `{name}` of whole numbers; {others}");
            return Ok(numbers);
        }
        let usual = |is_integer: bool| {
            let ranked = all().filter(|array| array.is_integer == is_integer);
            ranked
                .filter_map(|array| Some((rank_as_usual(&array.name)?, array)))
                .min_by_key(|best| best.0)
                .map(|best| best.1)
        };
        let only = integers.first().copied().filter(|_| integers.len() == 1);
        let numbers = [usual(true), usual(false), only].into_iter().flatten().find_map(|array| whole(&array.values));
        if numbers.is_none() && integers.len() > 1 {
            model.notices.push(format!(
                "none of the cell arrays {} is known to number the regions and boundaries; choose one with `groups` \
                 (in the command, `--groups NAME`)",
                names()
            ));
        }
        Ok(numbers)
    }

    /// Adds the vertices, lines, polygons or strips of polygonal data, by the `kind` 0 to 3.
    fn add_polygonal(&mut self, kind: usize, connectivity: Vec<f64>, ends: Vec<f64>) {
        let start = self.connectivity.len() as f64;
        self.types.extend(ends.iter().map(|_| [2.0, 4.0, 7.0, 6.0][kind]));
        self.ends.extend(ends.iter().map(|end| start + end));
        self.connectivity.extend(connectivity);
    }
}
