//! Orders the sweeps of one basis into phases, with a barrier between them, and finds each cube a place.
//!
//! A thread takes a whole line of a cube into registers, and makes every cube that follows from it along that axis.
//! A cube goes to shared memory only to be read along another axis. No two steps of a phase touch the same place, so
//! the steps can run backwards, transposed, with the same barriers.

use sumfact_core::form::{Basis, Extents, Layout, Operand, Sweep};

/// The axis along which a thread holds a column: it gathers, visits the points and scatters along it.
pub const Z: usize = 2;

/// Returns how many lines a cube has along `axis`, counted along each of the two other axes.
pub fn cross_section([x, y, z]: Extents, axis: usize) -> [usize; 2] {
    [[y, z], [x, z], [x, y]][axis]
}

/// The sweeps that a thread applies to one line of a cube, along one axis, while it has the line in registers.
pub struct LineStep {
    /// `None` for a step that only makes columns for the points, which it then does just ahead of them.
    pub phase: Option<usize>,
    pub axis: usize,
    /// The cube that is read, and then those that sweeps make from it, each after its source.
    pub cubes: Vec<usize>,
    /// Whether the first cube is a block that was gathered into columns, rather than read from shared memory.
    pub is_gathered: bool,
    /// Whether nothing reads the first cube from shared memory after this step.
    pub is_last_reader: bool,
}

/// The order in which a thread block runs the sweeps of one basis, and where it keeps each intermediate cube.
pub struct Schedule {
    pub basis: Basis,
    pub shapes: Vec<Extents>,
    pub steps: Vec<LineStep>,
    /// The number of phases before the points.
    pub phases: usize,
    /// The place in shared memory of each cube that has one. A cube takes over its source's where it can.
    pub places: Vec<Option<usize>>,
    /// The extent of each place along z.
    pub heights: Vec<usize>,
    /// Whether each cube waits for the points in a thread's registers, as a column.
    pub in_registers: Vec<bool>,
}

impl Schedule {
    /// Schedules the sweeps of a basis from each of these blocks.
    pub fn new(mut basis: Basis, blocks: &[usize]) -> Self {
        blocks.iter().for_each(|&block| start_along_z(&mut basis, block));
        let shapes = basis.shapes();
        let (places, in_registers) = (vec![None; shapes.len()], vec![false; shapes.len()]);
        let mut schedule = Self { basis, shapes, steps: vec![], phases: 0, places, heights: vec![], in_registers };
        blocks.iter().for_each(|&block| schedule.add(block, Z, 0, None, true));
        schedule
    }

    /// Returns the sweep that makes a cube that is not a block.
    pub fn sweep(&self, cube: usize) -> &Sweep {
        &self.basis.sweeps[cube - self.basis.blocks.len()]
    }

    /// Leaves the sweeps that make a much taller column for the points to be done there, row by row. A thread then
    /// holds only the short one, as it must for the many derivatives of a curved cell's map.
    pub fn defer_rows(&mut self) {
        let Self { basis, shapes, steps, in_registers, .. } = self;
        for step in steps.iter_mut().filter(|step| step.phase.is_none()) {
            let first = step.cubes[0];
            let is_short = |cube: usize| 3 * shapes[first][Z] <= 2 * shapes[cube][Z];
            let is_next = |cube: usize| basis.sweeps[cube - basis.blocks.len()].source == first;
            if step.cubes[1..].iter().all(|&cube| is_next(cube) && is_short(cube)) {
                step.cubes.drain(1..).for_each(|cube| in_registers[cube] = false);
                in_registers[first] = true;
            }
        }
    }

    /// Adds the step that reads `first` along an axis, and all that follow from it. It may overwrite `spare`.
    fn add(&mut self, first: usize, axis: usize, phase: usize, mut spare: Option<usize>, is_gathered: bool) {
        let mut cubes = vec![first];
        for (cube, sweep) in (self.basis.blocks.len()..).zip(&self.basis.sweeps) {
            cubes.extend((sweep.axis == axis && cubes.contains(&sweep.source)).then_some(cube));
        }
        let is_last_reader = spare.is_some();
        let mut can_wait = is_gathered || is_last_reader;
        for &cube in &cubes {
            let is_slot = self.basis.slots.contains(&cube);
            self.in_registers[cube] |= is_slot && axis == Z;
            if cube == first && !is_gathered {
                continue;
            }
            // The reader along z goes first, since it needs no place for what it makes.
            let is_read = |along| self.basis.sweeps.iter().any(|sweep| (sweep.source, sweep.axis) == (cube, along));
            let readers: Vec<_> = [Z, 0, 1].into_iter().filter(|&along| along != axis && is_read(along)).collect();
            let stays = is_slot && axis != Z && !readers.contains(&Z);
            if readers.is_empty() && !stays {
                continue;
            }
            let place = spare.take().unwrap_or(self.heights.len());
            self.heights.resize(self.heights.len().max(place + 1), 0);
            self.heights[place] = self.heights[place].max(self.shapes[cube][Z]);
            (self.places[cube], can_wait) = (Some(place), false);
            for (turn, &along) in (1..).zip(&readers) {
                self.add(cube, along, phase + turn, (turn == readers.len() && !stays).then_some(place), false);
            }
        }
        let phase = (!can_wait).then_some(phase);
        self.phases = self.phases.max(phase.map_or(0, |phase| phase + 1));
        self.steps.push(LineStep { phase, axis, cubes, is_gathered, is_last_reader });
    }
}

/// Reorders the sweeps that all slots of a block have in common to z, y, x. Sweeps along different axes commute, and
/// this way the first runs on the columns as they are gathered.
fn start_along_z(basis: &mut Basis, block: usize) {
    let (mut common, mut cube) = (Vec::new(), block);
    while !basis.slots.contains(&cube) {
        let readers: Vec<_> = (0..basis.sweeps.len()).filter(|&k| basis.sweeps[k].source == cube).collect();
        let [only] = readers[..] else { break };
        common.push(only);
        cube = basis.blocks.len() + only;
    }
    let mut sorted: Vec<_> = common.iter().map(|&k| basis.sweeps[k].clone()).collect();
    sorted.sort_by_key(|sweep| Z - sweep.axis);
    for (k, sweep) in common.into_iter().zip(sorted) {
        basis.sweeps[k] = Sweep { source: basis.sweeps[k].source, ..sweep };
    }
}

/// Says whether an operand is gathered or scattered through a restriction.
pub fn is_indexed(operand: &Operand) -> bool {
    matches!(operand.layout, Layout::Indexed(_))
}

/// Says of each block whether it leads to a slot.
pub fn used_blocks(basis: &Basis) -> Vec<bool> {
    (0..basis.blocks.len()).map(|block| is_used(basis, block)).collect()
}

/// Says whether a cube is a slot, or the source of a sweep.
pub fn is_used(basis: &Basis, cube: usize) -> bool {
    basis.slots.contains(&cube) || basis.sweeps.iter().any(|sweep| sweep.source == cube)
}
