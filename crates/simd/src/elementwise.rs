//! An interpreter for pointwise programs. Each instruction runs over a block of points, which pays for its dispatch.
//!
//! Contract: an instruction touches only the vectors that it asks the context for.

use crate::lanes::{Float, Lanes, Routine, RoutineFn};
use crate::sine::sine;
use crate::{BatchContext, Isa, Location};

/// What an instruction computes from its arguments a, b, c, …
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "those without a comment are what their names say")]
pub enum Opcode {
    /// The first vector of a, at every point. A grouped program has no need of it.
    Broadcast,
    Copy,
    Neg,
    Add,
    Sub,
    Mul,
    Div,
    Sqrt,
    Less,
    LessEqual,
    Equal,
    /// b where a is not 0, and c elsewhere.
    Select,
    /// a·b + c.
    MulAdd,
    /// c − a·b.
    NegMulAdd,
    /// a·b + c·d.
    Dot2,
    /// a·b − c·d.
    Cross,
    /// a·b + c·d + e·f.
    Dot3,
    /// The sine of a plus so many right angles: 0, or 1 for the cosine.
    Sine(u8),
    /// This function of a and b, number by number.
    Call(fn(f64, f64) -> f64),
}

/// Where an instruction reads or writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct InstructionOperand {
    /// The start.
    pub place: Location,
    /// Whether there is a vector for every point, rather than a register that each block uses again.
    pub per_point: bool,
    /// In a [grouped](Elementwise::grouped) program, whether one vector serves all points.
    pub is_uniform: bool,
    /// In a grouped program, the distance from one batch to the next.
    pub batch_step: usize,
}

/// One step of a program.
#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    /// What it computes.
    pub opcode: Opcode,
    /// Where the result goes, which may be where an argument is.
    pub result: InstructionOperand,
    /// The arguments, of which it reads as many as it needs.
    pub arguments: [InstructionOperand; 6],
}

/// A list of [`Instruction`]s that is interpreted over the points of a batch, a block of points at a time.
#[derive(Clone)]
pub struct Elementwise<T: Float> {
    routine: RoutineFn<ProgramRun<T>, T>,
    instructions: Vec<Instruction>,
    block: usize,
}

/// The interpreter's arguments: a program, which outlives the call, and the number of points.
pub(crate) struct ProgramRun<T: Float>(*const Elementwise<T>, usize);

impl<T: Float> Elementwise<T> {
    /// Prepares a program whose registers hold `block` points.
    pub fn new(isa: &Isa<T>, instructions: Vec<Instruction>, block: usize) -> Self {
        Self { routine: isa.elementwise[0], instructions, block: block.max(1) }
    }

    /// Prepares a program each of whose instructions runs over all batches of a group. Products are fastest with the
    /// uniform factor first.
    pub fn grouped(isa: &Isa<T>, instructions: Vec<Instruction>, block: usize) -> Self {
        Self { routine: isa.elementwise[1], instructions, block: block.max(1) }
    }

    /// Returns how often a batch prefetches, unless the program is grouped: then it never does.
    pub fn turns(&self, points: usize) -> usize {
        self.instructions.len() * (points / 2)
    }

    /// Runs the program.
    #[inline]
    pub fn run(&self, context: &mut BatchContext<'_, T>, points: usize) {
        if !self.instructions.is_empty() {
            // SAFETY: the routine is from an `Isa`, and the program outlives the call.
            unsafe { (self.routine)(&ProgramRun(self, points), context) }
        }
    }
}

/// The routine that runs an [`Elementwise`] program.
pub(crate) struct Interpreter<const GROUPED: bool>;

impl<const GROUPED: bool> Routine for Interpreter<GROUPED> {
    type Args<T: Float> = ProgramRun<T>;

    #[inline(always)]
    unsafe fn run<V: Lanes>(
        &ProgramRun(program, points): &ProgramRun<V::Scalar>,
        context: &mut BatchContext<'_, V::Scalar>,
    ) {
        // SAFETY: the program outlives the call.
        let (program, mut prefetch) = (unsafe { &*program }, context.prefetch);
        let (zero, truth) = (V::Scalar::default(), |holds: bool| V::Scalar::of(f64::from(holds)));
        let group = context.group();
        for first in (0..points).step_by(program.block) {
            let count = program.block.min(points - first);
            let place = |operand: &InstructionOperand| operand.place.plus(if operand.per_point { first } else { 0 });
            let reach = |operand: &InstructionOperand, count: usize| {
                operand.batch_step.saturating_mul(group.saturating_sub(1)).saturating_add(count)
            };
            for Instruction { opcode, result: target, arguments } in &program.instructions {
                let result = context.write::<V>(place(target), if GROUPED { reach(target, count) } else { count });
                // Loops over a group. Each argument is held for a batch, or moves by a step from point to point.
                macro_rules! batches {
                    ([$($held:ident $fixed:literal),*] [$($name:ident $number:literal $step:expr),*] $value:expr) => {{
                        $(let $held = context.read::<V>(place(&arguments[$fixed]), reach(&arguments[$fixed], 1));)*
                        $(let $name = reach(&arguments[$number], 1 + (count - 1) * $step);)*
                        $(let $name = (context.read::<V>(place(&arguments[$number]), $name), $step);)*
                        for batch in 0..group {
                            // SAFETY: every pointer was checked for as far as its steps take it.
                            unsafe {
                                let result = result.add(batch * target.batch_step);
                                $(let $held = *$held.add(batch * arguments[$fixed].batch_step);)*
                                $(let $name = ($name.0.add(batch * arguments[$number].batch_step), $name.1);)*
                                for i in 0..count {
                                    $(let $name = *$name.0.add(i * $name.1);)*
                                    // Volatile, or the optimiser spends long on unrolling what is a few points long.
                                    result.add(i).write_volatile($value);
                                }
                            }
                        }
                    }};
                }
                macro_rules! vectors {
                    ([$($name:ident $number:literal),*] $value:expr) => {
                        if GROUPED {
                            batches!([] [$($name $number usize::from(!arguments[$number].is_uniform)),*] $value)
                        } else {
                            batch!([$($name $number),*] $value)
                        }
                    };
                }
                // Takes the short way if the first list is just the uniform arguments.
                macro_rules! products {
                    ([$($held:ident $fixed:literal),*] [$($name:ident $number:literal),*] $value:expr) => {
                        if GROUPED $(&& arguments[$fixed].is_uniform)* $(&& !arguments[$number].is_uniform)* {
                            batches!([$($held $fixed),*] [$($name $number 1),*] $value)
                        } else {
                            vectors!([$($held $fixed,)* $($name $number),*] $value)
                        }
                    };
                }
                macro_rules! batch {
                    ([$($name:ident $number:literal),*] $value:expr) => {{
                        $(let $name = context.read::<V>(place(&arguments[$number]), count);)*
                        // SAFETY: every pointer was checked for `count` vectors.
                        unsafe {
                            for pair in 0..count / 2 {
                                prefetch.advance(1);
                                for i in [2 * pair, 2 * pair + 1] {
                                    $(let $name = *$name.add(i);)*
                                    *result.add(i) = $value;
                                }
                            }
                            if count % 2 == 1 {
                                $(let $name = *$name.add(count - 1);)*
                                *result.add(count - 1) = $value;
                            }
                        }
                    }};
                }
                macro_rules! numbers {
                    ([$($name:ident $number:literal),*] $value:expr) => {
                        vectors!([$($name $number),*] {
                            let (mut all, $(mut $name),*) = (V::zero(), $($name),*);
                            for lane in 0..V::WIDTH {
                                $(let $name = $name.lanes()[lane];)*
                                all.lanes()[lane] = $value;
                            }
                            all
                        })
                    };
                }
                match *opcode {
                    Opcode::Broadcast => {
                        // SAFETY: the pointer is checked for one vector.
                        let value = unsafe { *context.read::<V>(arguments[0].place, 1) };
                        vectors!([] value);
                    }
                    Opcode::Copy => vectors!([a 0] a),
                    Opcode::Neg => numbers!([a 0] -a),
                    Opcode::Add => vectors!([a 0, b 1] a + b),
                    Opcode::Sub => vectors!([a 0, b 1] a - b),
                    Opcode::Mul => products!([a 0] [b 1] a * b),
                    Opcode::Div => vectors!([a 0, b 1] a / b),
                    Opcode::Sqrt => numbers!([a 0] a.root()),
                    Opcode::Less => numbers!([a 0, b 1] truth(a < b)),
                    Opcode::LessEqual => numbers!([a 0, b 1] truth(a <= b)),
                    Opcode::Equal => numbers!([a 0, b 1] truth(a == b)),
                    Opcode::Select => numbers!([a 0, b 1, c 2] if a == zero { c } else { b }),
                    Opcode::MulAdd => products!([a 0] [b 1, c 2] a.mul_add(b, c)),
                    Opcode::NegMulAdd => vectors!([a 0, b 1, c 2] a.neg_mul_add(b, c)),
                    Opcode::Dot2 => products!([a 0, c 2] [b 1, d 3] a.mul_add(b, c * d)),
                    Opcode::Cross => vectors!([a 0, b 1, c 2, d 3] c.neg_mul_add(d, a * b)),
                    Opcode::Dot3 => products!([a 0, c 2, e 4] [b 1, d 3, f 5] a.mul_add(b, c.mul_add(d, e * f))),
                    Opcode::Sine(right_angles) => vectors!([a 0] sine(a, right_angles)),
                    Opcode::Call(function) => numbers!([a 0, b 1] V::Scalar::of(function(a.into(), b.into()))),
                }
            }
        }
        context.prefetch = prefetch;
    }
}
