//! Gives the values of a block their registers, and picks its instructions.
//!
//! When no register is free, the value whose next use is furthest away gives up its own, which is Belady's rule.

use crate::assembler::Instruction;
use crate::assembler::Operand::{self, Immediate, Memory, Quad, Spill, Whole};
use crate::block::{Address, Block, Node, Operation, Value};
use crate::{Width, avx512};
use iced_x86::Code::{self, *};
use std::cmp::Reverse;
use sumfact_core::Precision;

/// The next use of a value that has none.
const NEVER: usize = usize::MAX;
/// A value in memory is worth a register if it is read again within this many nodes.
const SOON: usize = 24;

/// The instructions of a block.
pub(crate) struct Allocation {
    /// Loads into the registers that the body leaves alone. They run once, before the loop.
    pub before: Vec<Instruction>,
    pub body: Vec<Instruction>,
}

/// Returns the instructions of a block, with so many `registers`. Those that it does not need keep the most used of the
/// loads that are `invariant` in its loop.
pub(crate) fn allocate(
    block: &Block,
    precision: Precision,
    (width, registers): (Width, u8),
    invariant: impl Fn(Address) -> bool,
) -> Allocation {
    let schedule = block.schedule();
    let mut uses = vec![0; block.values()];
    schedule.iter().flat_map(|(_, node)| node.arguments()).for_each(|value| uses[value.0] += 1);
    let mut kept: Vec<_> = block.loads.iter().filter(|(at, value)| invariant(**at) && uses[value.0] > 0).collect();
    kept.sort_by_key(|(_, value)| (Reverse(uses[value.0]), value.0));

    let mut allocator = Allocator::new(block, precision, registers);
    allocator.run(&schedule);
    kept.truncate((registers - allocator.peak.max(4)).into());
    let mut before = Vec::new();
    if !kept.is_empty() {
        allocator = Allocator::new(block, precision, registers);
        for (&address, value) in kept {
            allocator.limit -= 1;
            allocator.registers[value.0] = Some(allocator.limit);
            before.push(load(allocator.limit, Memory(address)));
        }
        allocator.run(&schedule);
    }
    let [before, body] = [before, allocator.code].map(|code| match width {
        Width::Avx2 => code,
        Width::Avx512 => avx512::widen(code),
    });
    Allocation { before, body }
}

fn load(register: u8, from: Operand) -> Instruction {
    Instruction::new(VEX_Vmovups_ymm_ymmm256, [Whole(register), from])
}

fn store(to: Operand, register: u8) -> Instruction {
    Instruction::new(VEX_Vmovups_ymmm256_ymm, [to, Whole(register)])
}

/// Where the values of a block are, at one node of it.
struct Allocator<'a> {
    block: &'a Block,
    precision: Precision,
    /// For each value: its register, its copy in memory, and the node that reads it next.
    registers: Vec<Option<u8>>,
    homes: Vec<Option<Operand>>,
    next: Vec<usize>,
    /// The value in each register below `limit`. The others never change.
    holders: [Option<Value>; Width::Avx512.registers() as usize],
    limit: u8,
    /// How many registers have been used.
    peak: u8,
    /// The registers that the current node needs, as bits.
    locked: u32,
    now: usize,
    /// How many of the frame's vectors have been used, and those of them that are free again.
    spills: usize,
    spare: Vec<usize>,
    code: Vec<Instruction>,
}

impl<'a> Allocator<'a> {
    fn new(block: &'a Block, precision: Precision, limit: u8) -> Self {
        let mut homes = vec![None; block.values()];
        block.loads.iter().for_each(|(&address, value)| homes[value.0] = Some(Memory(address)));
        Self {
            block,
            precision,
            registers: vec![None; block.values()],
            homes,
            next: vec![NEVER; block.values()],
            holders: Default::default(),
            limit,
            peak: 0,
            locked: 0,
            now: 0,
            spills: 0,
            spare: Vec::new(),
            code: Vec::new(),
        }
    }

    fn run(&mut self, schedule: &[(Value, Node)]) {
        // For each argument of each node, the node that reads it after that.
        let mut later = vec![[NEVER; 3]; schedule.len()];
        for (now, (_, node)) in schedule.iter().enumerate().rev() {
            later[now].iter_mut().zip(node.arguments()).for_each(|(later, value)| *later = self.next[value.0]);
            node.arguments().iter().for_each(|value| self.next[value.0] = now);
        }
        for (now, (&(value, node), later)) in schedule.iter().zip(later).enumerate() {
            let arguments = node.arguments();
            arguments.iter().zip(later).for_each(|(value, later)| self.next[value.0] = later);
            self.now = now;
            self.locked = arguments.iter().filter_map(|it| self.registers[it.0]).fold(0, |bits, it| bits | 1 << it);
            let result = match node.operation {
                Operation::Store(address) => {
                    self.store(address, value);
                    None
                }
                Operation::AddTo(bytes, address) => {
                    self.add_to(bytes, address, arguments[0]);
                    None
                }
                Operation::Merge(bytes, address, quad) => {
                    let (register, code) =
                        (self.in_register(arguments[0]), self.encoding(Operation::Broadcast(bytes, address)).0);
                    let mask = avx512::QUADS[usize::from(quad) - 1];
                    self.code.push(Instruction { mask, ..Instruction::new(code, [Whole(register), Memory(address)]) });
                    Some(self.spent(arguments[0]).expect("nothing reads it again"))
                }
                Operation::MulAdd | Operation::MulSub | Operation::NegMulAdd => Some(self.fused(node)),
                _ => Some(self.plain(node)),
            };
            arguments.iter().for_each(|&argument| self.release(argument));
            result.into_iter().for_each(|register| self.assign(value, register));
        }
    }

    fn assign(&mut self, value: Value, register: u8) {
        (self.registers[value.0], self.holders[usize::from(register)]) = (Some(register), Some(value));
    }

    /// Frees the register and the spill of a value, if nothing reads it any more.
    fn release(&mut self, value: Value) {
        if self.next[value.0] != NEVER {
            return;
        }
        if let Some(register) = self.registers[value.0].take() {
            self.holders[usize::from(register)] = None;
        }
        if let Some(Spill(slot)) = self.homes[value.0].take() {
            self.spare.push(slot);
        }
    }

    /// Returns the register of a value that the current node is the last to read, if a result may take it.
    fn spent(&self, value: Value) -> Option<u8> {
        self.registers[value.0].filter(|&register| register < self.limit && self.next[value.0] == NEVER)
    }

    /// Lists the registers that are not locked, each with how long its value could wait there.
    fn open(&self) -> impl Iterator<Item = (u8, usize)> {
        let idle = |register: u8| match self.holders[usize::from(register)] {
            None => NEVER,
            // A value that has a copy in memory leaves without a store.
            Some(value) => {
                (self.next[value.0] - self.now).saturating_mul(1 + usize::from(self.homes[value.0].is_some()))
            }
        };
        (0..self.limit)
            .filter(|register| self.locked >> register & 1 == 0)
            .map(move |register| (register, idle(register)))
    }

    /// Empties the register that is cheapest to take, and locks it.
    fn take(&mut self) -> u8 {
        let free = (0..self.limit).find(|&it| self.holders[usize::from(it)].is_none() && self.locked >> it & 1 == 0);
        let idlest = || self.open().min_by_key(|pair| Reverse(pair.1)).expect("a node locks at most three").0;
        let register = free.unwrap_or_else(idlest);
        if let Some(value) = self.holders[usize::from(register)].take() {
            self.registers[value.0] = None;
            if self.homes[value.0].is_none() {
                let slot = self.spare.pop().unwrap_or(self.spills);
                self.spills = self.spills.max(slot + 1);
                self.homes[value.0] = Some(Spill(slot));
                self.code.push(store(Spill(slot), register));
            }
        }
        (self.locked, self.peak) = (self.locked | 1 << register, self.peak.max(register + 1));
        register
    }

    fn place(&self, value: Value) -> Operand {
        self.registers[value.0].map(Whole).or(self.homes[value.0]).expect("a live value is in a register or in memory")
    }

    fn in_register(&mut self, value: Value) -> u8 {
        self.registers[value.0].unwrap_or_else(|| {
            let register = self.take();
            self.code.push(load(register, self.place(value)));
            self.assign(value, register);
            register
        })
    }

    /// Returns an operand that may be in memory. It is loaded only if it will soon be read again.
    fn anywhere(&mut self, value: Value) -> Operand {
        let wait = self.next[value.0] - self.now;
        if self.registers[value.0].is_none() && wait <= SOON && self.open().any(|(_, idle)| idle > 2 * wait) {
            self.in_register(value);
        }
        self.place(value)
    }

    /// Says whether the second of two interchangeable arguments should be the one in a register.
    fn prefers_second(&self, first: Value, second: Value) -> bool {
        let rank = |value: Value| if self.registers[value.0].is_some() { 0 } else { self.next[value.0] };
        rank(second) < rank(first)
    }

    fn pick<C>(&self, [single, double]: [C; 2]) -> C {
        if self.precision == Precision::Single { single } else { double }
    }

    fn store(&mut self, address: Address, value: Value) {
        let register = self.in_register(value);
        // What was there must be saved, if it is still to be read.
        if let Some(&old) = self.block.loads.get(&address).filter(|&&old| old != value && self.next[old.0] != NEVER) {
            self.in_register(old);
            self.homes[old.0] = None;
        }
        self.code.push(store(Memory(address), register));
        self.homes[value.0].get_or_insert(Memory(address));
    }

    fn add_to(&mut self, bytes: usize, address: Address, value: Value) {
        let part = if bytes <= 16 { Quad } else { Whole };
        let (term, sum, memory) = (part(self.in_register(value)), part(self.take()), Memory(address));
        let (add, put) = match (bytes, self.precision) {
            (4, _) => (VEX_Vaddss_xmm_xmm_xmmm32, VEX_Vmovss_m32_xmm),
            (8, Precision::Double) => (VEX_Vaddsd_xmm_xmm_xmmm64, VEX_Vmovsd_m64_xmm),
            (8, Precision::Single) => (VEX_Vaddps_xmm_xmm_xmmm128, VEX_Vmovsd_m64_xmm),
            (16, _) => (self.pick([VEX_Vaddps_xmm_xmm_xmmm128, VEX_Vaddpd_xmm_xmm_xmmm128]), VEX_Vmovups_xmmm128_xmm),
            _ => (self.encoding(Operation::Add).0, VEX_Vmovups_ymmm256_ymm),
        };
        // No sum reads just two numbers from memory.
        let is_pair = (bytes, self.precision) == (8, Precision::Single);
        self.code.extend(is_pair.then(|| Instruction::new(VEX_Vmovsd_xmm_m64, [sum, memory])));
        self.code.push(Instruction::new(add, [sum, term, if is_pair { sum } else { memory }]));
        self.code.push(Instruction::new(put, [memory, sum]));
    }

    /// Emits a multiply-add, whose result overwrites one of its arguments or a copy of one.
    fn fused(&mut self, node: Node) -> u8 {
        let (arguments, order) = (node.arguments(), [2, 0, 1]);
        let spent = order.into_iter().find(|&k| self.spent(arguments[k]).is_some());
        let absent = || order.into_iter().filter(|&k| self.registers[arguments[k].0].is_none());
        let target = spent.or_else(|| absent().max_by_key(|&k| self.next[arguments[k].0])).unwrap_or(2);
        let mut others = [[1, 2], [0, 2], [0, 1]][target];
        if self.prefers_second(arguments[others[0]], arguments[others[1]]) {
            others.reverse();
        }
        let result = self.spent(arguments[target]).unwrap_or_else(|| {
            let copy = self.take();
            self.code.push(load(copy, self.place(arguments[target])));
            copy
        });
        let operands =
            [Whole(result), Whole(self.in_register(arguments[others[0]])), self.anywhere(arguments[others[1]])];
        macro_rules! forms {
            ($($single:ident $double:ident),+) => { [$([$single, $double]),+] };
        }
        // By the operand that is the addend.
        let forms = match node.operation {
            Operation::MulAdd => forms!(
                VEX_Vfmadd231ps_ymm_ymm_ymmm256 VEX_Vfmadd231pd_ymm_ymm_ymmm256,
                VEX_Vfmadd132ps_ymm_ymm_ymmm256 VEX_Vfmadd132pd_ymm_ymm_ymmm256,
                VEX_Vfmadd213ps_ymm_ymm_ymmm256 VEX_Vfmadd213pd_ymm_ymm_ymmm256
            ),
            Operation::MulSub => forms!(
                VEX_Vfmsub231ps_ymm_ymm_ymmm256 VEX_Vfmsub231pd_ymm_ymm_ymmm256,
                VEX_Vfmsub132ps_ymm_ymm_ymmm256 VEX_Vfmsub132pd_ymm_ymm_ymmm256,
                VEX_Vfmsub213ps_ymm_ymm_ymmm256 VEX_Vfmsub213pd_ymm_ymm_ymmm256
            ),
            _ => forms!(
                VEX_Vfnmadd231ps_ymm_ymm_ymmm256 VEX_Vfnmadd231pd_ymm_ymm_ymmm256,
                VEX_Vfnmadd132ps_ymm_ymm_ymmm256 VEX_Vfnmadd132pd_ymm_ymm_ymmm256,
                VEX_Vfnmadd213ps_ymm_ymm_ymmm256 VEX_Vfnmadd213pd_ymm_ymm_ymmm256
            ),
        };
        let addend = others.iter().position(|&k| k == 2).map_or(0, |place| place + 1);
        self.code.push(Instruction::new(self.pick(forms[addend]), operands));
        result
    }

    /// Emits an operation whose result may go to any register.
    fn plain(&mut self, node: Node) -> u8 {
        use Operation::*;
        let mut arguments = [Value::default(); 3];
        let arguments = &mut arguments[..node.arguments().len()];
        arguments.copy_from_slice(node.arguments());
        if matches!(node.operation, Add | Mul | And | Xor) && self.prefers_second(arguments[0], arguments[1]) {
            arguments.reverse();
        }
        let in_memory = match node.operation {
            Extract(_) | ShiftLeft(_) | InsertHigh(_) => None,
            _ => arguments.len().min(2).checked_sub(1),
        };
        let mut sources = [None; 3];
        for k in (0..arguments.len()).filter(|&k| Some(k) != in_memory) {
            sources[k] = Some(Whole(self.in_register(arguments[k])));
        }
        if let Some(k) = in_memory {
            sources[k] = Some(self.anywhere(arguments[k]));
        }
        let result = arguments.iter().find_map(|&argument| self.spent(argument)).unwrap_or_else(|| self.take());
        let (code, memory, immediate) = self.encoding(node.operation);
        let target = if matches!(node.operation, Extract(_)) { Quad(result) } else { Whole(result) };
        let rest = sources.into_iter().chain([memory.map(Memory), immediate.map(Immediate)]).flatten();
        self.code.push(Instruction::new(code, [target].into_iter().chain(rest)));
        result
    }

    /// Returns the code of a plain operation, and the address and the immediate that follow its arguments.
    fn encoding(&self, operation: Operation) -> (Code, Option<Address>, Option<u8>) {
        use Operation::*;
        let plain = |codes| (self.pick(codes), None, None);
        let with = |codes, immediate| (self.pick(codes), None, Some(immediate));
        let shuffle =
            |mask, double| self.pick([(VEX_Vshufps_ymm_ymm_ymmm256_imm8, None, Some(mask)), (double, None, None)]);
        match operation {
            Add => plain([VEX_Vaddps_ymm_ymm_ymmm256, VEX_Vaddpd_ymm_ymm_ymmm256]),
            Sub => plain([VEX_Vsubps_ymm_ymm_ymmm256, VEX_Vsubpd_ymm_ymm_ymmm256]),
            Mul => plain([VEX_Vmulps_ymm_ymm_ymmm256, VEX_Vmulpd_ymm_ymm_ymmm256]),
            Div => plain([VEX_Vdivps_ymm_ymm_ymmm256, VEX_Vdivpd_ymm_ymm_ymmm256]),
            Sqrt => plain([VEX_Vsqrtps_ymm_ymmm256, VEX_Vsqrtpd_ymm_ymmm256]),
            Floor => with([VEX_Vroundps_ymm_ymmm256_imm8, VEX_Vroundpd_ymm_ymmm256_imm8], 0b1001),
            Min => plain([VEX_Vminps_ymm_ymm_ymmm256, VEX_Vminpd_ymm_ymm_ymmm256]),
            Max => plain([VEX_Vmaxps_ymm_ymm_ymmm256, VEX_Vmaxpd_ymm_ymm_ymmm256]),
            And => plain([VEX_Vandps_ymm_ymm_ymmm256; 2]),
            AndNot => plain([VEX_Vandnps_ymm_ymm_ymmm256; 2]),
            Xor => plain([VEX_Vxorps_ymm_ymm_ymmm256; 2]),
            Compare(predicate) => with([VEX_Vcmpps_ymm_ymm_ymmm256_imm8, VEX_Vcmppd_ymm_ymm_ymmm256_imm8], predicate),
            Blend => plain([VEX_Vblendvps_ymm_ymm_ymmm256_ymm, VEX_Vblendvpd_ymm_ymm_ymmm256_ymm]),
            Join => with([VEX_Vblendps_ymm_ymm_ymmm256_imm8; 2], 0xf0),
            Evens => shuffle(0b10_00_10_00, VEX_Vunpcklpd_ymm_ymm_ymmm256),
            Odds => shuffle(0b11_01_11_01, VEX_Vunpckhpd_ymm_ymm_ymmm256),
            ZipLow => plain([VEX_Vunpcklps_ymm_ymm_ymmm256, VEX_Vunpcklpd_ymm_ymm_ymmm256]),
            ZipHigh => plain([VEX_Vunpckhps_ymm_ymm_ymmm256, VEX_Vunpckhpd_ymm_ymm_ymmm256]),
            EvenQuads => with([EVEX_Vshuff32x4_zmm_k1z_zmm_zmmm512b32_imm8; 2], 0b10_00_10_00),
            OddQuads => with([EVEX_Vshuff32x4_zmm_k1z_zmm_zmmm512b32_imm8; 2], 0b11_01_11_01),
            Rotate(words) => {
                with([VEX_Vpermilps_ymm_ymmm256_imm8; 2], 0b11_10_01_00_u8.rotate_right(2 * u32::from(words)))
            }
            Extract(quad) => with([VEX_Vextractf128_xmmm128_ymm_imm8; 2], quad),
            Ones => plain([VEX_Vpcmpeqd_ymm_ymm_ymmm256; 2]),
            ShiftLeft(bits) => with([VEX_Vpslld_ymm_ymm_imm8, VEX_Vpsllq_ymm_ymm_imm8], bits),
            Broadcast(4, address) => (VEX_Vbroadcastss_ymm_m32, Some(address), None),
            Broadcast(8, address) => (VEX_Vbroadcastsd_ymm_m64, Some(address), None),
            Broadcast(_, address) => (VEX_Vbroadcastf128_ymm_m128, Some(address), None),
            InsertHigh(address) => (VEX_Vinsertf128_ymm_ymm_xmmm128_imm8, Some(address), Some(1)),
            Widen(address) => (self.pick([VEX_Vpmovzxbd_ymm_xmmm64, VEX_Vpmovzxbq_ymm_xmmm32]), Some(address), None),
            MulAdd | MulSub | NegMulAdd | Merge(..) | AddTo(..) | Store(_) => {
                unreachable!("these have their own routines")
            }
        }
    }
}
