//! Expressions as text.

use super::{Expr, Op};
use crate::{Error, Result, error};

/// How deeply brackets, signs and powers may nest.
pub const MAX_NESTING: usize = 100;

/// Parses rows separated by `;`, of equally many entries separated by `,`. `names` gives the variables.
///
/// # Errors
/// [`crate::ErrorKind::Expression`], with the text and a mark under the place.
pub fn parse<'g>(text: &str, names: &[(&str, Expr<'g>)]) -> Result<Vec<Vec<Expr<'g>>>> {
    let mut parser = Parser { text, rest: text, names, depth: 0 };
    let mut rows = vec![parser.list()?];
    while parser.eat(";") {
        let start = parser.rest;
        let row = parser.list()?;
        if row.len() != rows[0].len() {
            let problem =
                format!("this row has {} entries but the first has {}; make them equal", row.len(), rows[0].len());
            return Err(parser.error_at(start, &problem));
        }
        rows.push(row);
    }
    match parser.rest.chars().next() {
        None => Ok(rows),
        Some(')') => Err(parser.error("this `)` closes nothing; remove it or add a `(`")),
        Some(_) => Err(parser.error("expected an operator here; write products with `*`")),
    }
}

/// A recursive-descent parser for formulas. `rest` is the end of `text` that is not yet read.
struct Parser<'a, 'g> {
    text: &'a str,
    rest: &'a str,
    names: &'a [(&'a str, Expr<'g>)],
    depth: usize,
}

type BinaryOp = for<'g> fn(Expr<'g>, Expr<'g>) -> Expr<'g>;

/// The operators that group to the left, loosest first, each symbol before those that are a prefix of it.
const LEVELS: [&[(&str, BinaryOp)]; 3] = [
    &[
        ("<=", |a, b| a.at_most(b)),
        (">=", |a, b| b.at_most(a)),
        ("==", |a, b| a.equals(b)),
        ("!=", |a, b| 1.0 - a.equals(b)),
        ("<", |a, b| a.less(b)),
        (">", |a, b| b.less(a)),
    ],
    &[("+", |a, b| a + b), ("-", |a, b| a - b)],
    &[("*", |a, b| a * b), ("/", |a, b| a / b)],
];

impl<'a, 'g> Parser<'a, 'g> {
    fn eat(&mut self, symbol: &str) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(symbol).map(|rest| self.rest = rest).is_some()
    }

    fn take(&mut self, mut wanted: impl FnMut(char) -> bool) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(self.rest.find(|c| !wanted(c)).unwrap_or(self.rest.len()));
        taken
    }

    fn list(&mut self) -> Result<Vec<Expr<'g>>> {
        let mut entries = vec![self.binary(0)?];
        while self.eat(",") {
            entries.push(self.binary(0)?);
        }
        Ok(entries)
    }

    fn binary(&mut self, level: usize) -> Result<Expr<'g>> {
        let Some(operators) = LEVELS.get(level) else { return self.signed() };
        let (mut value, mut chained) = (self.binary(level + 1)?, false);
        while let Some((_, combine)) = operators.iter().find(|(symbol, _)| self.eat(symbol)) {
            if level == 0 && std::mem::replace(&mut chained, true) {
                return Err(self.error("comparisons do not chain; write `(a<b)*(b<c)`"));
            }
            value = combine(value, self.binary(level + 1)?);
        }
        Ok(value)
    }

    fn signed(&mut self) -> Result<Expr<'g>> {
        self.depth += 1;
        if self.depth > MAX_NESTING {
            return Err(self.error(&format!("nesting is limited to {MAX_NESTING} levels; flatten the expression")));
        }
        let value = if self.eat("-") {
            -self.signed()?
        } else if self.eat("+") {
            self.signed()?
        } else {
            let base = self.atom()?;
            if self.eat("^") || self.eat("**") { base.pow(self.signed()?) } else { base }
        };
        self.depth -= 1;
        Ok(value)
    }

    fn atom(&mut self) -> Result<Expr<'g>> {
        if self.eat("(") {
            let value = self.binary(0)?;
            return self.closed(value);
        }
        let start = self.rest;
        if start.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
            let mut last = ' ';
            let number = self.take(|c| {
                let after_exponent = matches!(std::mem::replace(&mut last, c), 'e' | 'E');
                c.is_ascii_digit() || ".eE".contains(c) || after_exponent && "+-".contains(c)
            });
            let value = number.parse::<f64>().map(Expr::from);
            return value.map_err(|_| self.error_at(start, "this is not a number; write one like `2.5e-3`"));
        }
        let name = self.take(|c| c.is_alphanumeric() || c == '_');
        if name.is_empty() {
            return Err(self.error("expected a number, a name or `(` here"));
        }
        if self.eat("(") { self.call(name, start) } else { self.variable(name, start) }
    }

    fn variable(&self, name: &str, start: &str) -> Result<Expr<'g>> {
        let known = || self.names.iter().copied().chain([("pi", std::f64::consts::PI.into())]);
        known().find(|known| known.0 == name).map(|known| known.1).ok_or_else(|| {
            let names: Vec<_> = known().map(|known| known.0).collect();
            self.error_at(start, &format!("unknown name `{name}`; there are {}", names.join(", ")))
        })
    }

    fn call(&mut self, name: &str, start: &str) -> Result<Expr<'g>> {
        let functions = || Op::ALL.iter().filter(|op| op.name().starts_with(char::is_alphabetic));
        let Some(op) = functions().find(|op| op.name() == name || (name, **op) == ("ln", Op::Log)) else {
            let names: Vec<_> = functions().map(|op| op.name()).collect();
            return Err(self.error_at(start, &format!("unknown function `{name}`; there are {}", names.join(", "))));
        };
        let arguments = self.list()?;
        if arguments.len() != op.arity() {
            let problem = format!("`{name}` takes {} argument(s), not {}", op.arity(), arguments.len());
            return Err(self.error_at(start, &problem));
        }
        self.closed(op.apply(&arguments))
    }

    fn closed(&mut self, value: Expr<'g>) -> Result<Expr<'g>> {
        if self.eat(")") { Ok(value) } else { Err(self.error("expected `)` here")) }
    }

    fn error(&self, problem: &str) -> Error {
        self.error_at(self.rest, problem)
    }

    /// Shows the text around the start of `rest`, with a mark under it.
    fn error_at(&self, rest: &str, problem: &str) -> Error {
        let column = self.text[..self.text.len() - rest.trim_start().len()].chars().count();
        let skipped = column.saturating_sub(60);
        let shown = self.text.chars().skip(skipped).take(100).map(|c| if c.is_control() { ' ' } else { c });
        error!(Expression, "{problem}\n    {}\n    {:>2$}", shown.collect::<String>(), "^", column - skipped + 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn value(text: &str) -> Result<f64> {
        Ok(parse(text, &[("x", 3.0.into())])?[0][0].constant().unwrap())
    }

    #[test]
    fn operators_bind_as_in_mathematics() {
        let cases = [
            ("-2^2", -4.0),
            ("2^3^2", 512.0),
            ("2^-1", 0.5),
            ("1/2", 0.5),
            ("8/2/2 - 1 - 1", 0.0),
            ("1 + x >= 4", 1.0),
            ("2e-1*5 + 1E+1-x", 8.0),
            ("max(x, 4) * select(x != 3, 7, -1)", -4.0),
        ];
        for (text, expected) in cases {
            assert_eq!(value(text).unwrap(), expected, "{text}");
        }
    }

    #[test]
    fn errors_point_at_the_place() {
        for (text, column) in [("sin(x", 5), ("1 + é", 4), ("2 x", 2), ("1, 2; 3", 6), ("1 + foo(2)", 4), ("", 0)] {
            let message = value(text).unwrap_err().to_string();
            assert_eq!(message.lines().last().unwrap().find('^'), Some(4 + column), "{message}");
        }
    }

    #[test]
    fn deep_nesting_is_refused_and_long_sums_are_not() {
        for opening in ["(", "-", "2^", "sin("] {
            assert!(value(&opening.repeat(100_000)).unwrap_err().to_string().contains("nesting"));
        }
        assert_eq!(value(&("x+".repeat(100_000) + "0")).unwrap(), 300_000.0);
    }
}
