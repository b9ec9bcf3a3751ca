//! Turns a form into the lists that `kernels/specialized.h` expands, and lays out a cell's shared memory.

use crate::form::{is_indexed, used_blocks};
use crate::source::{Numbers, Text};
use std::collections::{BTreeMap, BTreeSet};
use sumfact_core::form::{Basis, Field, Form, Shape, Sweep, volume};

/// Spells one item of a list: a macro of the kernel, with its constant arguments.
macro_rules! item {
    ($name:ident $(, $argument:expr)*) => {
        format!("{}({})", stringify!($name), <[String]>::join(&[$($argument.to_string()),*], ", "))
    };
}

/// Where a cube of a basis lives.
#[derive(Clone, Copy)]
enum Home<'a> {
    /// Nowhere: a block that leads to no slot.
    Unused,
    /// In its buffer: a block that is only a slot.
    Buffer,
    /// In registers, one slice at a time: a slot that this sweep makes from that shared cube, and no sweep reads.
    Slice(&'a Sweep, usize),
    /// In shared memory, as this cube of the kernel, so many sweeps from its block.
    Shared { cube: usize, depth: usize },
}

/// A tensor in shared memory.
struct Cube {
    shape: Shape,
    /// The extents of its place, which it takes over from the cube before it if nothing else needs that one.
    room: Shape,
    start: usize,
}

/// Steps in the order of their keys, with a barrier before each new key.
type Phases = BTreeMap<(isize, usize), Vec<String>>;

/// A form as the specialized kernel runs it.
#[derive(Default)]
pub struct Schedule {
    /// The largest extents of the points and the shared cubes: the sheet of threads, and the height of a column.
    pub extents: Shape,
    /// The numbers in a cell's shared memory.
    pub words: usize,
    /// The numbers of it that are taken at this stage of the kernel.
    taken: usize,
    cubes: Vec<Cube>,
    numbers: Numbers,
    forward: Phases,
    columns: BTreeSet<usize>,
    arguments: Vec<String>,
    deliveries: Vec<String>,
    exchanges: Vec<String>,
    sums: BTreeSet<usize>,
    backward: Phases,
}

impl Schedule {
    pub fn new(form: &Form) -> Self {
        let mut schedule = Self { extents: form.points, ..Self::default() };
        // The output's cubes are written after the inputs' are last read, so both start at 0.
        let homes = schedule.house(&form.output.basis, form.points);
        schedule.taken = 0;
        for (n, field) in form.inputs.iter().enumerate() {
            schedule.read(n, field, form.points);
        }
        for ruler in &form.rulers {
            let values = schedule.numbers.find(&ruler.values);
            schedule.arguments.push(item!(RULER, schedule.arguments.len(), ruler.axis, values));
        }
        for n in 0..form.parameters {
            schedule.arguments.push(item!(PARAMETER, schedule.arguments.len(), n));
        }
        schedule.write(&form.output, &homes, form.points);
        // An odd distance between cells spreads them over the banks.
        schedule.words |= 1;
        schedule
    }

    /// Finds a home for every cube of a basis.
    fn house<'a>(&mut self, basis: &'a Basis, points: Shape) -> Vec<Home<'a>> {
        let (shapes, blocks, used) = (basis.shapes(), basis.blocks.len(), used_blocks(basis));
        let readers = |cube| basis.sweeps.iter().filter(|sweep| sweep.source == cube).count();
        let mut homes: Vec<Home<'a>> = Vec::new();
        // The cubes that share each place.
        let mut places: Vec<Vec<usize>> = Vec::new();
        for (index, &shape) in shapes.iter().enumerate() {
            let sweep = index.checked_sub(blocks).map(|sweep| &basis.sweeps[sweep]);
            let source = sweep.and_then(|sweep| match homes[sweep.source] {
                Home::Shared { cube, depth } => Some((sweep, cube, depth)),
                _ => None,
            });
            homes.push(match source {
                None if !used[index] => Home::Unused,
                None if readers(index) == 0 => Home::Buffer,
                Some((sweep, source, _)) if readers(index) == 0 && shape == points => Home::Slice(sweep, source),
                _ => {
                    let cube = self.cubes.len();
                    self.cubes.push(Cube { shape, room: shape, start: 0 });
                    let spent = source.filter(|(by, ..)| readers(by.source) == 1 && !basis.slots.contains(&by.source));
                    match spent.and_then(|(_, source, _)| places.iter_mut().find(|place| place.contains(&source))) {
                        Some(place) => place.push(cube),
                        None => places.push(vec![cube]),
                    }
                    Home::Shared { cube, depth: source.map_or(0, |(.., depth)| depth + 1) }
                }
            });
        }
        places.iter().for_each(|place| self.reserve(place));
        homes
    }

    /// Gives cubes one place, with the same strides, so that a sweep from one to the next stays within its line.
    fn reserve(&mut self, cubes: &[usize]) {
        let widen = |a: Shape, b: Shape| [0, 1, 2].map(|axis| a[axis].max(b[axis]));
        let mut room = cubes.iter().fold([1; 3], |room, &cube| widen(room, self.cubes[cube].shape));
        self.extents = widen(self.extents, room);
        // With odd rows, the threads of a sweep along x use different banks.
        room[0] |= 1;
        cubes.iter().for_each(|&cube| (self.cubes[cube].room, self.cubes[cube].start) = (room, self.taken));
        self.taken += volume(room);
        self.words = self.words.max(self.taken);
    }

    fn read(&mut self, n: usize, field: &Field, points: Shape) {
        let (basis, indexed) = (&field.basis, u8::from(is_indexed(field)));
        let (homes, shapes, size) = (self.house(basis, points), basis.shapes(), basis.size());
        for (index, home) in homes.iter().enumerate() {
            let Home::Shared { cube, depth } = *home else { continue };
            let step = match early_sweep(basis, &homes, index) {
                Some((sweep, from)) => {
                    item!(SWEEP, from, cube, sweep.axis, self.numbers.find(sweep.matrix.entries()), 0)
                }
                None => item!(LOAD, cube, n, indexed, size, basis.offset(index)),
            };
            self.forward.entry((depth as isize, 0)).or_default().push(step);
        }
        for &slot in &basis.slots {
            let (i, varies) = (self.arguments.len(), u8::from(shapes[slot] == points));
            self.arguments.push(match homes[slot] {
                Home::Unused | Home::Buffer => item!(FETCH, i, varies, n, indexed, size, basis.offset(slot)),
                Home::Shared { cube, .. } => item!(VALUE, i, varies, cube),
                Home::Slice(Sweep { axis: 2, matrix, .. }, cube) => {
                    self.columns.insert(cube);
                    item!(ALONG, i, cube, self.numbers.find(matrix.entries()))
                }
                Home::Slice(sweep, cube) => {
                    item!(ACROSS, i, cube, sweep.axis, self.numbers.find(sweep.matrix.entries()))
                }
            });
        }
    }

    fn write(&mut self, field: &Field, homes: &[Home<'_>], points: Shape) {
        let (basis, indexed, size) = (&field.basis, u8::from(is_indexed(field)), field.basis.size());
        for (i, &slot) in basis.slots.iter().enumerate() {
            let delivery = match homes[slot] {
                Home::Unused | Home::Buffer => item!(PUT, i, indexed, size, basis.offset(slot)),
                Home::Shared { cube, .. } => {
                    self.sums.insert(cube);
                    item!(ADD, i, cube)
                }
                Home::Slice(sweep, cube) => {
                    self.sums.insert(cube);
                    self.deliver_through(i, sweep, cube, points)
                }
            };
            self.deliveries.push(delivery);
        }
        // How many steps have written each cube. Those that write the same one go in different phases.
        let mut writers: Vec<_> = (0..self.cubes.len()).map(|cube| usize::from(self.sums.contains(&cube))).collect();
        for (index, home) in homes.iter().enumerate() {
            let (key, step) = match (*home, early_sweep(basis, homes, index)) {
                (Home::Shared { cube, depth }, Some((sweep, to))) => {
                    let (matrix, earlier) = (self.numbers.find(sweep.matrix.transposed().entries()), writers[to]);
                    writers[to] += 1;
                    ((-(depth as isize), earlier), item!(SWEEP, cube, to, sweep.axis, matrix, earlier.min(1)))
                }
                (Home::Shared { cube, .. }, None) => ((0, 0), item!(STORE, cube, indexed, size, basis.offset(index))),
                (Home::Unused, _) => {
                    ((0, 0), item!(STORE_ZEROS, volume(basis.blocks[index]), indexed, size, basis.offset(index)))
                }
                _ => continue,
            };
            self.backward.entry(key).or_default().push(step);
        }
    }

    /// Returns the step that takes output `i` of the program through the transpose of a sweep, to the sum for `cube`.
    fn deliver_through(&mut self, i: usize, sweep: &Sweep, cube: usize, [x, y, z]: Shape) -> String {
        let matrix = self.numbers.find(sweep.matrix.transposed().entries());
        if sweep.axis == 2 {
            return item!(ADD_ALONG, i, cube, matrix);
        }
        let (slice, shape) = (self.cubes.len(), [x, y, z.min(2)]);
        self.cubes.push(Cube { shape, room: shape, start: 0 });
        self.reserve(&[slice]);
        self.exchanges.push(item!(ADD_ACROSS, slice, cube, sweep.axis, matrix));
        item!(POST, i, slice)
    }

    /// Returns the kernel for blocks of `cells` cells.
    pub fn source(&self, text: &mut Text, form: &Form, cells: usize) -> String {
        let ([x, y, z], program, wait) = (self.extents, &form.program, item!(WAIT));
        let cube = |Cube { shape: [x, y, z], room: [row, rows, _], start }: &Cube| {
            format!("{{{{{x}, {y}, {z}}}, {{1, {row}, {}}}, {start}}},", row * rows)
        };
        // C has no empty arrays.
        let spare = Cube { shape: [1; 3], room: [1; 3], start: 0 };
        text.define(&[("SHEET_X", x), ("SHEET_Y", y), ("CELLS", cells), ("LONGEST", x.max(y).max(z))])
            .define(&[("POINTS_X", form.points[0]), ("POINTS_Y", form.points[1]), ("POINTS_Z", form.points[2])])
            .define(&[("WORDS", self.words), ("ARGUMENT_COUNT", program.inputs)])
            .define(&[("RESULT_COUNT", program.outputs.len())])
            .lines("CUBES", self.cubes.iter().chain([&spare]).map(cube))
            .numbers("NUMBERS", &self.numbers.0)
            .lines("FORWARD", self.forward.values().flat_map(|phase| phase.iter().chain([&wait])))
            .list("COLUMNS", &self.columns)
            .list("HEIGHTS", 0..form.points[2])
            .lines("ARGUMENTS", &self.arguments)
            .lines("DELIVERIES", &self.deliveries)
            .lines("EXCHANGES", self.exchanges.first().map(|_| &wait).into_iter().chain(&self.exchanges))
            .list("SUMS", &self.sums)
            .lines("BACKWARD", self.backward.values().flat_map(|phase| [&wait].into_iter().chain(phase)))
            .program(program)
            .finish(&[include_str!("../kernels/specialized.h")])
    }
}

/// Returns the sweep that makes a cube of a basis, if there is one, and the kernel's number for its source.
fn early_sweep<'a>(basis: &'a Basis, homes: &[Home<'_>], index: usize) -> Option<(&'a Sweep, usize)> {
    let sweep = &basis.sweeps[index.checked_sub(basis.blocks.len())?];
    let Home::Shared { cube, .. } = homes[sweep.source] else { return None };
    Some((sweep, cube))
}
