//! What can be proved of a program: that it is linear, or that two of its outputs are the same function.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use sumfact_core::expr::{Node, Op, Program};

/// Says whether every output is a sum of multiples of these inputs, with factors that do not depend on them.
pub(super) fn is_linear(program: &Program, inputs: Range<usize>) -> bool {
    #[derive(Clone, Copy, PartialEq)]
    enum Degree {
        Zero,
        Fixed,
        Linear,
        Other,
    }
    use Degree::*;
    let mut degrees = Vec::new();
    for node in &program.nodes {
        let arguments: Vec<Degree> = node.arguments().iter().map(|&id| degrees[id]).collect();
        degrees.push(match (*node, &arguments[..]) {
            (Node::Constant(bits), _) if f64::from_bits(bits) == 0.0 => Zero,
            (Node::Input(number), _) if inputs.contains(&number) => Linear,
            (_, all) if all.iter().all(|degree| matches!(degree, Zero | Fixed)) => Fixed,
            (Node::Apply(Op::Neg | Op::Add | Op::Sub, _), [Linear] | [Linear, Linear])
            | (Node::Apply(Op::Mul, _), [Fixed, Linear])
            | (Node::Apply(Op::Mul | Op::Div, _), [Linear, Fixed])
            | (Node::Apply(Op::Select, _), [Fixed, Linear | Zero, Linear | Zero]) => Linear,
            _ => Other,
        });
    }
    program.outputs.iter().all(|&id| matches!(degrees[id], Zero | Linear))
}

const PRIME: u128 = (1 << 64) - 59;

fn power(base: u128, exponent: u128) -> u128 {
    (0..64).rev().fold(1, |x, bit| x * x % PRIME * if exponent >> bit & 1 == 1 { base } else { 1 } % PRIME)
}

fn arbitrary(seed: impl Hash) -> u128 {
    let mut hasher = DefaultHasher::new();
    seed.hash(&mut hasher);
    u128::from(hasher.finish()) % PRIME
}

/// Returns a finite number, which is a whole number times a power of 2, modulo the prime.
fn residue(value: f64) -> u128 {
    let (fraction, exponent) = (u128::from(value.to_bits()) % (1 << 52), u128::from(value.abs().to_bits() >> 52));
    let whole = fraction + (u128::from(exponent > 0) << 52);
    let size = whole * power(2, (PRIME - 1 + exponent.max(1) - 1075) % (PRIME - 1)) % PRIME;
    if value < 0.0 { PRIME - size } else { size }
}

/// Evaluates the outputs exactly, modulo a prime, at arbitrary inputs.
///
/// Each function beyond + − × ÷ counts as an unknown one, and each condition as an unknown weight. So outputs with
/// equal results are equal everywhere, but for a chance of their degree in 2⁶⁴ (Schwartz and Zippel).
pub(super) fn fingerprints(program: &Program) -> Vec<u128> {
    let mut values: Vec<u128> = Vec::new();
    for node in &program.nodes {
        let arguments: Vec<_> = node.arguments().iter().map(|&id| values[id]).collect();
        let value = match (*node, &arguments[..]) {
            (Node::Constant(bits), _) if f64::from_bits(bits).is_finite() => residue(f64::from_bits(bits)),
            (Node::Apply(Op::Neg, _), [a]) => PRIME - a,
            (Node::Apply(Op::Add, _), [a, b]) => a + b,
            (Node::Apply(Op::Sub, _), [a, b]) => a + PRIME - b,
            (Node::Apply(Op::Mul, _), [a, b]) => a * b,
            (Node::Apply(Op::Div, _), &[a, b]) if b != 0 => a * power(b, PRIME - 2),
            (Node::Apply(Op::Select, _), [condition, a, b]) => b + (a + PRIME - b) % PRIME * arbitrary(condition),
            (Node::Apply(op, _), _) => arbitrary((op, &arguments)),
            (leaf, _) => arbitrary(leaf),
        };
        values.push(value % PRIME);
    }
    program.outputs.iter().map(|&id| values[id]).collect()
}

#[test]
fn fingerprints_are_equal_just_for_equal_functions() {
    let prints = fingerprints(&Program::trace(2, |inputs| {
        let (x, y) = (inputs[0], inputs[1]);
        let (square, expanded) = ((x - 0.75) * (x + y), x * x + x * y + -0.75 * x - 3.0 * y / 4.0);
        let rare = x.less(-1e9).select(y, square);
        vec![square.sin() / y, expanded.sin() * (x / (x * y)), square, rare, square * (1.0 + f64::EPSILON)]
    }));
    assert!(prints[0] == prints[1] && !prints[3..].contains(&prints[2]), "{prints:?}");
}
