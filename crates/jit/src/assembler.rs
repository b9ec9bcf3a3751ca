//! Encodes instructions into a [`Function`].

use crate::Width;
use crate::block::Address;
use crate::function::{Function, WORDS};
use iced_x86::{Code, Encoder, IcedError, MemoryOperand, OpKind, Register};

/// The register that holds the address of the frame.
const FRAME: Register = Register::RDI;
/// The registers that a function must leave as it found them.
const SAVED: [Register; 6] = [Register::RBX, Register::RBP, Register::R12, Register::R13, Register::R14, Register::R15];

/// An operand of an [`Instruction`].
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Operand {
    /// A vector register.
    Whole(u8),
    /// Its low 128 bits.
    Quad(u8),
    /// A mask register of AVX-512.
    Mask(Register),
    Memory(Address),
    /// One of the frame's vectors.
    Spill(usize),
    Immediate(u8),
}

impl Operand {
    /// Returns the number of the vector register, if it is one.
    pub fn register(self) -> Option<u8> {
        if let Self::Whole(number) | Self::Quad(number) = self { Some(number) } else { None }
    }
}

/// A vector instruction whose addresses are still relative to cursors.
#[derive(Clone, Copy)]
pub(crate) struct Instruction {
    pub code: Code,
    pub operands: [Option<Operand>; 4],
    /// The mask register that picks the lanes which it writes, if there is one.
    pub mask: Register,
}

impl Instruction {
    pub fn new(code: Code, operands: impl IntoIterator<Item = Operand>) -> Self {
        let mut given = operands.into_iter();
        Self { code, operands: [given.next(), given.next(), given.next(), given.next()], mask: Register::None }
    }

    /// Returns the instruction that asks for the cache line at an address, which need not be valid.
    pub fn prefetch(address: Address) -> Self {
        Self::new(Code::Prefetcht0_m8, [Operand::Memory(address)])
    }

    pub fn address(&self) -> Option<Address> {
        self.operands.iter().find_map(|operand| if let Some(Operand::Memory(at)) = operand { Some(*at) } else { None })
    }
}

/// Returns `body` with `extra` spread evenly through it.
pub(crate) fn interleave(body: &[Instruction], extra: &[Instruction]) -> Vec<Instruction> {
    let (mut all, mut done) = (Vec::with_capacity(body.len() + extra.len()), 0);
    for (k, &instruction) in extra.iter().enumerate() {
        let end = k * body.len() / extra.len();
        all.extend_from_slice(&body[std::mem::replace(&mut done, end)..end]);
        all.push(instruction);
    }
    all.extend_from_slice(&body[done..]);
    all
}

/// Where the code keeps a cursor's address.
#[derive(Clone, Copy)]
pub(crate) enum Pointer {
    Register(Register),
    /// A base, plus an index times a scale.
    Indexed(Register, Register, u32),
    /// A word of the frame. Each use takes RAX.
    Word(usize),
}

/// Returns a word of the frame.
pub(crate) fn word(number: usize) -> MemoryOperand {
    assert!(number < WORDS);
    at(FRAME, 8 * number)
}

/// Returns the memory some bytes after the address in a register.
pub(crate) fn at(base: Register, bytes: usize) -> MemoryOperand {
    MemoryOperand::with_base_displ(base, bytes as i64)
}

/// Appends an instruction on general registers, as `emit!(assembler, Add_rm64_imm32, Register::RAX, 8)`.
macro_rules! emit {
    ($assembler:expr, $code:ident, $a:expr) => {
        $assembler.push(iced_x86::Instruction::with1(iced_x86::Code::$code, $a))
    };
    ($assembler:expr, $code:ident, $a:expr, $b:expr) => {
        $assembler.push(iced_x86::Instruction::with2(iced_x86::Code::$code, $a, $b))
    };
    ($assembler:expr, $code:ident, $a:expr, $b:expr, $c:expr) => {
        $assembler.push(iced_x86::Instruction::with3(iced_x86::Code::$code, $a, $b, $c))
    };
}
pub(crate) use emit;

/// The code of a function that is being written. It runs once for each batch, of which word 0 of the frame has the count.
pub(crate) struct Assembler {
    encoder: Encoder,
    width: Width,
    /// The bytes so far.
    pub len: u64,
    /// The vectors of the frame that they use.
    spills: usize,
}

impl Assembler {
    pub fn new(width: Width) -> Self {
        let mut assembler = Self { encoder: Encoder::new(64), width, len: 0, spills: 0 };
        SAVED.into_iter().for_each(|register| emit!(assembler, Push_r64, register));
        assembler
    }

    pub fn push(&mut self, instruction: Result<iced_x86::Instruction, IcedError>) {
        let bytes = instruction.and_then(|instruction| self.encoder.encode(&instruction, self.len));
        self.len += bytes.expect("an instruction has the operands of its code") as u64;
    }

    /// Jumps back to an earlier length of the code, unless the last result was zero.
    pub fn repeat_from(&mut self, top: u64) {
        self.push(iced_x86::Instruction::with_branch(Code::Jne_rel32_64, top));
    }

    /// Appends vector instructions, given the pointer of each cursor.
    pub fn extend(&mut self, instructions: &[Instruction], pointers: &[Pointer]) {
        let whole = if self.width == Width::Avx2 { Register::YMM0 } else { Register::ZMM0 };
        for Instruction { code, operands, mask } in instructions {
            let mut encoded = iced_x86::Instruction::new();
            encoded.set_code(*code);
            encoded.set_op_mask(*mask);
            for (k, &operand) in (0..).zip(operands.iter().flatten()) {
                let (pointer, offset) = match operand {
                    Operand::Whole(number) | Operand::Quad(number) => {
                        let first = if operand == Operand::Whole(number) { whole } else { Register::XMM0 };
                        encoded.set_op_register(k, first + u32::from(number));
                        continue;
                    }
                    Operand::Mask(register) => {
                        encoded.set_op_register(k, register);
                        continue;
                    }
                    Operand::Immediate(value) => {
                        encoded.set_op_kind(k, OpKind::Immediate8);
                        encoded.set_immediate8(value);
                        continue;
                    }
                    Operand::Memory(Address { cursor, offset }) => (pointers[cursor], i64::from(offset)),
                    Operand::Spill(slot) => {
                        self.spills = self.spills.max(slot + 1);
                        (Pointer::Register(FRAME), (8 * WORDS + slot * self.width.bytes()) as i64)
                    }
                };
                let (base, index, scale) = match pointer {
                    Pointer::Register(base) => (base, Register::None, 1),
                    Pointer::Indexed(base, index, scale) => (base, index, scale),
                    Pointer::Word(number) => {
                        emit!(self, Mov_r64_rm64, Register::RAX, word(number));
                        (Register::RAX, Register::None, 1)
                    }
                };
                encoded.set_op_kind(k, OpKind::Memory);
                encoded.set_memory_base(base);
                encoded.set_memory_index(index);
                encoded.set_memory_index_scale(scale);
                encoded.set_memory_displacement64(offset as u64);
                // The encoder takes more bytes where one is too few.
                encoded.set_memory_displ_size(1);
            }
            self.push(Ok(encoded));
        }
    }

    /// Ends the loop over the batches, which starts at `top`, and the function.
    pub fn finish(mut self, top: u64) -> Option<Function> {
        emit!(self, Dec_rm64, word(0));
        self.repeat_from(top);
        self.push(Ok(iced_x86::Instruction::with(Code::VEX_Vzeroupper)));
        SAVED.into_iter().rev().for_each(|register| emit!(self, Pop_r64, register));
        self.push(Ok(iced_x86::Instruction::with(Code::Retnq)));
        Function::new(&self.encoder.take_buffer(), self.width, self.spills * self.width.bytes())
    }
}
