//! Expressions as text.

use super::{Expr, Op, Value};
use crate::{Error, Result, error};

/// How deeply brackets, signs and powers may nest.
pub const MAX_NESTING: usize = 100;

/// What the names in an expression stand for.
pub trait Names<'g> {
    /// Returns the value of a name.
    fn value(&self, name: &str) -> Option<Value<'g>>;

    /// Returns the `grad`, `div` or `curl` of a name, if that is of a finite element function.
    fn derivative(&self, _operator: &str, _name: &str) -> Option<Result<Value<'g>>> {
        None
    }

    /// Lists the names, for a message.
    fn list(&self) -> Vec<&str>;
}

impl<'g> Names<'g> for &[(&str, Expr<'g>)] {
    fn value(&self, name: &str) -> Option<Value<'g>> {
        self.iter().find(|known| known.0 == name).map(|known| known.1.into())
    }

    fn list(&self) -> Vec<&str> {
        self.iter().map(|known| known.0).collect()
    }
}

/// Parses text as [`parse_with`] does, with scalar variables.
pub fn parse<'g>(text: &str, names: &[(&str, Expr<'g>)]) -> Result<Vec<Vec<Expr<'g>>>> {
    parse_with(text, &names)
}

/// Parses rows separated by `;`, of equally many entries separated by `,`. A vector stands for its entries, and a matrix
/// by itself for its rows.
///
/// # Errors
/// [`crate::ErrorKind::Expression`], with the text and a mark under the place.
pub fn parse_with<'g>(text: &str, names: &dyn Names<'g>) -> Result<Vec<Vec<Expr<'g>>>> {
    let mut parser = Parser { text, rest: text, names, depth: 0 };
    let mut rows = match &parser.list(&[","])?[..] {
        [Value { shape: [_, columns @ (2..)], entries }] => entries.chunks(*columns).map(<[_]>::to_vec).collect(),
        values => vec![entries(values)],
    };
    while parser.eat(";") {
        let start = parser.rest;
        let row = entries(&parser.list(&[","])?);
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

fn entries<'g>(values: &[Value<'g>]) -> Vec<Expr<'g>> {
    values.iter().flat_map(|value| value.entries.iter().copied()).collect()
}

/// A recursive-descent parser for formulas. `rest` is the end of `text` that is not yet read.
struct Parser<'a, 'g> {
    text: &'a str,
    rest: &'a str,
    names: &'a dyn Names<'g>,
    depth: usize,
}

/// The operators that group to the left, loosest first, each symbol before those that are a prefix of it.
const LEVELS: [&[(&str, Op)]; 3] = [
    &[
        ("<=", Op::LessEqual),
        (">=", Op::LessEqual),
        ("==", Op::Equal),
        ("!=", Op::Equal),
        ("<", Op::Less),
        (">", Op::Less),
    ],
    &[("+", Op::Add), ("-", Op::Sub)],
    &[("*", Op::Mul), ("/", Op::Div)],
];

/// The functions that are no single [`Op`].
const OTHER_FUNCTIONS: [&str; 7] = ["dot", "cross", "norm", "table", "grad", "div", "curl"];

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

    fn list(&mut self, separators: &[&str]) -> Result<Vec<Value<'g>>> {
        let mut values = vec![self.binary(0)?];
        while separators.iter().any(|separator| self.eat(separator)) {
            values.push(self.binary(0)?);
        }
        Ok(values)
    }

    fn binary(&mut self, level: usize) -> Result<Value<'g>> {
        let Some(operators) = LEVELS.get(level) else { return self.signed() };
        let (mut value, mut chained) = (self.binary(level + 1)?, false);
        loop {
            let start = self.rest;
            let Some(&(symbol, op)) = operators.iter().find(|(symbol, _)| self.eat(symbol)) else { return Ok(value) };
            if level == 0 && std::mem::replace(&mut chained, true) {
                return Err(self.error("comparisons do not chain; write `(a<b)*(b<c)`"));
            }
            let other = self.binary(level + 1)?;
            value = self.apply(op, &if symbol.starts_with('>') { [other, value] } else { [value, other] }, start)?;
            if symbol == "!=" {
                value = (1.0 - value.entries[0]).into();
            }
        }
    }

    fn signed(&mut self) -> Result<Value<'g>> {
        self.depth += 1;
        if self.depth > MAX_NESTING {
            return Err(self.error(&format!("nesting is limited to {MAX_NESTING} levels; flatten the expression")));
        }
        let start = self.rest;
        let value = if self.eat("-") {
            let value = self.signed()?;
            self.apply(Op::Neg, &[value], start)?
        } else if self.eat("+") {
            self.signed()?
        } else {
            let base = self.component()?;
            if self.eat("^") || self.eat("**") {
                let exponent = self.signed()?;
                self.apply(Op::Pow, &[base, exponent], start)?
            } else {
                base
            }
        };
        self.depth -= 1;
        Ok(value)
    }

    fn component(&mut self) -> Result<Value<'g>> {
        let (value, start) = (self.atom()?, self.rest);
        if !self.eat(".") {
            return Ok(value);
        }
        value.component(self.take(char::is_alphanumeric)).map_err(|problem| self.error_at(start, &problem))
    }

    fn atom(&mut self) -> Result<Value<'g>> {
        if self.eat("(") {
            let mut values = self.list(&[","])?;
            return self.closed(if values.len() == 1 { values.remove(0) } else { Value::vector(entries(&values)) });
        }
        let start = self.rest;
        if start.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
            let mut last = ' ';
            let number = self.take(|c| {
                let after_exponent = matches!(std::mem::replace(&mut last, c), 'e' | 'E');
                c.is_ascii_digit() || ".eE".contains(c) || after_exponent && "+-".contains(c)
            });
            let value = number.parse::<f64>().map(|number| Expr::from(number).into());
            return value.map_err(|_| self.error_at(start, "this is not a number; write one like `2.5e-3`"));
        }
        let name = self.name();
        if name.is_empty() {
            return Err(self.error("expected a number, a name or `(` here"));
        }
        if self.eat("(") { self.call(name, start) } else { self.variable(name, start) }
    }

    fn name(&mut self) -> &'a str {
        self.rest = self.rest.trim_start();
        self.take(|c| c.is_alphanumeric() || c == '_')
    }

    fn variable(&self, name: &str, start: &str) -> Result<Value<'g>> {
        let pi = (name == "pi").then(|| Expr::from(std::f64::consts::PI).into());
        let known = || [self.names.list(), vec!["pi"]].concat().join(", ");
        self.names
            .value(name)
            .or(pi)
            .ok_or_else(|| self.error_at(start, &format!("unknown name `{name}`; there are {}", known())))
    }

    fn call(&mut self, name: &str, start: &str) -> Result<Value<'g>> {
        let functions = || Op::ALL.iter().filter(|op| op.name().starts_with(char::is_alphabetic));
        let op = functions().find(|op| op.name() == name || (name, **op) == ("ln", Op::Log));
        if op.is_none() && !OTHER_FUNCTIONS.contains(&name) {
            let names: Vec<_> = functions().map(|op| op.name()).chain(OTHER_FUNCTIONS).collect();
            return Err(self.error_at(start, &format!("unknown function `{name}`; there are {}", names.join(", "))));
        }
        let value = if matches!(name, "grad" | "div" | "curl") {
            let function = self.name();
            match self.names.derivative(name, function).filter(|_| !self.rest.trim_start().starts_with('.')) {
                Some(value) => value.map_err(|error| error.to_string()),
                None => Err(format!("`{name}` takes the name of the unknown or of a field, as in `{name}(u).x`")),
            }
        } else {
            let arguments = self.list(if name == "table" { &[",", ";"] } else { &[","] })?;
            let arity = op.map_or(if name == "norm" { 1 } else { 2 }, |op| op.arity());
            match (name, op, &arguments[..]) {
                ("table", ..) => Value::table(&arguments),
                ("norm", _, [a]) => Ok(a.norm()),
                ("dot", _, [a, b]) => a.dot(b),
                ("cross", _, [a, b]) => a.cross(b),
                (_, Some(&op), _) if arguments.len() == arity => Value::apply(op, &arguments),
                _ => Err(format!("`{name}` takes {arity} argument(s), not {}", arguments.len())),
            }
        };
        self.closed(value.map_err(|problem| self.error_at(start, &problem))?)
    }

    /// Applies an operator that stands at `start`.
    fn apply(&self, op: Op, arguments: &[Value<'g>], start: &str) -> Result<Value<'g>> {
        Value::apply(op, arguments).map_err(|problem| self.error_at(start, &problem))
    }

    fn closed(&mut self, value: Value<'g>) -> Result<Value<'g>> {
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
            ("dot(2*(1, x) - (0, 1), (1, 1)/2)", 3.5),
            ("-norm((x, 4))^2 + cross((1, 0), (0, x))", -22.0),
            ("cross((0, 1, 0), (0, 0, x)).x", 3.0),
            ("table(x, 0, 9, 2, 1; 4, 5) + table(x, 5, 10) + table(x, 0, 0, 1, 100)", 113.0),
        ];
        for (text, expected) in cases {
            assert_eq!(value(text).unwrap(), expected, "{text}");
        }
    }

    #[test]
    fn errors_point_at_the_place() {
        for (text, column) in [
            ("sin(x", 5),
            ("1 + é", 4),
            ("2 x", 2),
            ("1, 2; 3", 6),
            ("1 + foo(2)", 4),
            ("", 0),
            ("(1, 2) + 1", 7),
            ("(1, 2).z", 6),
            ("grad(x)", 0),
            ("table(x, 2, 0, 1, 0)", 0),
        ] {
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
