//! Complex arithmetic, written out in real arithmetic.
//!
//! A complex formula is an ordinary one in which one variable is the imaginary unit. It is split into its two parts
//! before it is differentiated or run, so no backend knows of complex numbers.

use super::graph::graph_of;
use super::{Expr, Node, Op};

/// A real and an imaginary part.
type Complex<'g> = [Expr<'g>; 2];

/// Returns the real and the imaginary part of each of `exprs`, where the variable `i` is the imaginary unit and all
/// others are real. Roots, logarithms and powers take their principal values.
///
/// # Errors
/// The first operation, such as `min`, that is given a complex number and has no meaning for one.
pub fn complex_parts<'g>(exprs: &[Expr<'g>], i: Expr<'g>) -> Result<Vec<Complex<'g>>, Op> {
    let Some(graph) = graph_of(exprs) else { return Ok(exprs.iter().map(|&expr| real(expr)).collect()) };
    let needed = graph.below(exprs, |_| false);
    let mut parts = vec![Complex::default(); needed.len()];
    for id in (0..needed.len()).filter(|&id| needed[id]) {
        parts[id] = match graph.node(id) {
            Node::Apply(op, arguments) => apply(op, &arguments.map(|id| parts[id])[..op.arity()]).ok_or(op)?,
            _ if graph.expr(id).same(i) => [0.0.into(), 1.0.into()],
            _ => real(graph.expr(id)),
        };
    }
    Ok(exprs.iter().map(|&expr| parts[graph.id(expr)]).collect())
}

fn real(x: Expr<'_>) -> Complex<'_> {
    [x, Expr::default()]
}

fn is_real(z: &Complex<'_>) -> bool {
    z[1].constant() == Some(0.0)
}

fn product<'g>([a, b]: Complex<'g>, [c, d]: Complex<'g>) -> Complex<'g> {
    [a * c - b * d, a * d + b * c]
}

fn quotient<'g>(z: Complex<'g>, w @ [c, d]: Complex<'g>) -> Complex<'g> {
    let (dividend, divisor) = if is_real(&w) { (z, c) } else { (product(z, [c, -d]), c * c + d * d) };
    dividend.map(|part| if part.constant() == Some(0.0) { part } else { part / divisor })
}

fn apply<'g>(op: Op, arguments: &[Complex<'g>]) -> Option<Complex<'g>> {
    let (z @ [x, y], w) = (arguments[0], arguments[arguments.len() - 1]);
    let modulus = || if is_real(&z) { x.abs() } else { (x * x + y * y).sqrt() };
    // The selection turns −0, which would lie below the cut, into 0.
    let logarithm = || [modulus().ln(), y.select(y, 0.0).atan2(x)];
    // A root or a logarithm of a constant gets here only if that was made from i, so it may be negative.
    let is_off_domain = |value: Expr<'_>| value.constant().is_some_and(f64::is_nan);
    let as_real = arguments.iter().all(is_real).then(|| op.apply(&Vec::from_iter(arguments.iter().map(|z| z[0]))));
    let as_real = as_real.filter(|&value| !(matches!(op, Op::Sqrt | Op::Log | Op::Pow) && is_off_domain(value)));
    Some(match op {
        Op::Real => real(x),
        Op::Imag => real(y),
        Op::Conj => [x, -y],
        _ if as_real.is_some() => real(as_real?),
        Op::Neg => [-x, -y],
        Op::Add | Op::Sub => [0, 1].map(|k| op.apply(&[z[k], w[k]])),
        Op::Mul => product(z, w),
        Op::Div => quotient(z, w),
        Op::Equal => real(x.equals(w[0]) * y.equals(w[1])),
        Op::Select => [0, 1].map(|k| if is_real(&z) { x } else { x.abs() + y.abs() }.select(arguments[1][k], w[k])),
        Op::Abs => real(modulus()),
        Op::Exp => [x.exp() * y.cos(), x.exp() * y.sin()],
        Op::Log => logarithm(),
        Op::Pow => {
            let power = apply(Op::Exp, &[product(w, logarithm())])?;
            // 0⁰ is 1, and a power of 0 is 0 where its exponent has a positive real part. The others have no value.
            let (is_trivial, base) = (w[0].equals(0.0) * w[1].equals(0.0), x.abs() + y.abs());
            let at_zero = |k: usize| is_trivial.select([1.0, 0.0][k], w[0].at_most(0.0).select(power[k], 0.0));
            [0, 1].map(|k| base.select(power[k], at_zero(k)))
        }
        Op::Sqrt => {
            // The smaller part comes from the larger, which avoids a cancellation.
            let larger = (0.5 * (modulus() + x.abs())).sqrt();
            let (smaller, is_left) = (larger.select(0.5 * y / larger, 0.0), x.less(0.0));
            [is_left.select(smaller.abs(), larger), is_left.select(y.less(0.0).select(-larger, larger), smaller)]
        }
        Op::Sin => [x.sin() * y.cosh(), x.cos() * y.sinh()],
        Op::Cos => [x.cos() * y.cosh(), -(x.sin() * y.sinh())],
        Op::Sinh => [x.sinh() * y.cos(), x.cosh() * y.sin()],
        Op::Cosh => [x.cosh() * y.cos(), x.sinh() * y.sin()],
        Op::Tan => quotient([x.tan(), y.tanh()], [1.0.into(), -(x.tan() * y.tanh())]),
        Op::Tanh => quotient([x.tanh(), y.tan()], [1.0.into(), x.tanh() * y.tan()]),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::expr::{Graph, parse};

    fn parts(text: &str) -> Result<[f64; 2], Op> {
        let graph = Graph::default();
        let i = graph.variable();
        let value = parse(text, &[("i", i), ("z", 0.3 - 1.7 * i), ("w", -2.0 + 0.4 * i)]).unwrap()[0][0];
        Ok(complex_parts(&[value], i)?[0].map(|part| part.constant().unwrap()))
    }

    #[test]
    fn complex_functions_obey_their_identities() {
        for (text, expected) in [
            ("z * w", [0.08, 3.52]),
            ("(z / w) * w - z + conj(z) / 2", [0.15, 0.85]),
            ("real(z) + 2 * imag(w) + abs(3 + 4*i) + norm((3*i, 4))", [11.1, 0.0]),
            ("exp(i*pi/2) + log(i)", [0.0, 1.0 + std::f64::consts::FRAC_PI_2]),
            ("sqrt(3 + 4*i) + 10 * sqrt(-3 - 4*i)", [12.0, -19.0]),
            ("w^2.5 - w * w * sqrt(w) + 2^z - exp(z * log(2))", [0.0; 2]),
            ("(-2)^i * exp(pi) + (-2)^z / exp(z * (log(2) + i*pi))", [2_f64.ln().cos() + 1.0, 2_f64.ln().sin()]),
            ("sqrt(4*i*i) + (9*i*i)^0.5 + log(i*i) / pi + (i*i)^21", [-1.0, 6.0]),
            ("0^z + (z - z)^(w - w)", [1.0, 0.0]),
            ("cos(z) + i * sin(z) - exp(i*z) + cosh(w) + sinh(w) - exp(w)", [0.0; 2]),
            ("tan(z) * cos(z) - sin(z) + tanh(w) * cosh(w) - sinh(w) + tanh(1000 + i)", [1.0, 0.0]),
            ("select(i, z, w) + (z == conj(z))", [0.3, -1.7]),
        ] {
            let found = parts(text).unwrap();
            assert!((found[0] - expected[0]).hypot(found[1] - expected[1]) < 1e-13, "{text} is {found:?}");
        }
        assert!(["0^w", "0^i", "sqrt(-4)"].iter().all(|text| !parts(text).unwrap()[0].is_finite()));
        assert_eq!((parts("min(z, 1)"), parts("z < 1")), (Err(Op::Min), Err(Op::Less)));
    }
}
