//! The flags that describe a bilinear form: its spaces, its terms and how it is computed.

use crate::expression::{FlagCoefficient, ParameterArgs, ParameterValues};
use crate::terminal;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};
use std::fmt::Display;
use sumfact::internal::{self, ASSEMBLIES, Constructor, FAMILIES};
use sumfact::{Assembly, Device, Error, ErrorKind, Family, KernelInfo, Mesh, Operator, Quadrature};
use sumfact::{Result, Scalar, Space, Term};
use sumfact_core::Precision;

pub const PRECISIONS: &[Precision] = &[Precision::Double, Precision::Single];

/// Parses one of the library's `choices` by the name that it displays.
pub fn one_of<T: Display + Copy + Send + Sync>(choices: &'static [T]) -> impl TypedValueParser<Value = T> {
    let names = PossibleValuesParser::new(choices.iter().map(|choice| &*choice.to_string().leak()));
    names.try_map(|name| choices.iter().copied().find(|choice| choice.to_string() == name).ok_or("no such choice"))
}

#[derive(Clone, Copy, ValueEnum)]
enum RuleFlag {
    Gauss,
    Lobatto,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum KernelFlag {
    Auto,
    Fallback,
}

/// Gives each listed constructor of [`Term`] a flag of the same name, with the name of its value and its help.
macro_rules! term_flags {
    ($($name:ident: $value:tt, $help:tt;)+) => {
        #[derive(Args)]
        #[command(next_help_heading = "Terms, which add up to the operator")]
        #[group(id = "terms", required = true, multiple = true)]
        struct TermArgs {
            $(#[arg(long, value_name = $value, help = $help, allow_hyphen_values = true)] $name: Vec<String>,)+
        }

        impl TermArgs {
            /// Returns each term's name, the values that its flag was given, and its constructor.
            fn table(&self) -> Vec<(&str, &[String], Constructor)> {
                vec![$((stringify!($name), &self.$name, Term::$name)),+]
            }
        }
    };
}

term_flags! {
    mass: "C", "∫ c u v, or ∫ (K u)·v for hcurl and hdiv";
    diffusion: "C", "∫ (K ∇u)·∇v";
    convection: "B", "∫ (b·∇u) v";
    curl_curl: "C", "∫ (K curl u)·curl v, for hcurl";
    div_div: "C", "∫ c div u div v, for hdiv";
    elasticity: "LAMBDA, MU", "∫ λ div u div v + 2μ ε(u):ε(v), with --components equal to the dimension";
    robin: "C", "∫ c u v over the boundary";
}

#[derive(Args)]
#[command(next_help_heading = "Discretisation")]
pub struct FormArgs {
    /// The family of the space
    #[arg(long, value_name = "S", default_value = "h1", value_parser = one_of(FAMILIES))]
    space: Family,
    /// The order, from 1; for l2 from 0
    #[arg(long, value_name = "P", default_value_t = 2)]
    order: usize,
    /// Copies of an h1 or l2 space
    #[arg(long, value_name = "C", default_value_t = 1)]
    components: usize,
    /// Quadrature points per direction [default: the order plus 2]
    #[arg(long, value_name = "Q")]
    quad: Option<usize>,
    /// The quadrature rule
    #[arg(long, default_value = "gauss")]
    rule: RuleFlag,
    /// The type of the numbers
    #[arg(long, default_value = "f64", value_parser = one_of(PRECISIONS))]
    pub precision: Precision,
    /// Store data at each point (partial), element matrices or nothing; auto takes the fastest
    #[arg(long, default_value = "auto", value_parser = one_of(ASSEMBLIES))]
    assembly: Assembly,
    /// fallback forces the kernel that works for every size
    #[arg(long, default_value = "auto")]
    kernel: KernelFlag,
    #[command(flatten)]
    terms: TermArgs,
    #[command(flatten)]
    parameters: ParameterArgs,
}

#[derive(Args, Default)]
#[command(next_help_heading = "Mixed forms")]
pub struct TestArgs {
    /// The family of the test space [default: as --space]
    #[arg(long, value_name = "S", value_parser = one_of(FAMILIES))]
    test_space: Option<Family>,
    /// The order of the test space [default: as --order]
    #[arg(long, value_name = "P")]
    test_order: Option<usize>,
}

/// The bilinear form that the flags describe, with its expressions parsed but no mesh yet.
pub struct ParsedForm<'a> {
    args: &'a FormArgs,
    pub scope: ParameterValues<'a>,
    terms: Vec<(FlagCoefficient, Constructor)>,
}

/// An operator with its spaces.
pub struct Discretisation<T: Scalar> {
    pub trial: Space<T>,
    /// The test space of a mixed form.
    pub test: Option<Space<T>>,
    pub operator: Operator<T>,
}

impl FormArgs {
    pub fn parse(&self) -> Result<ParsedForm<'_>> {
        let (scope, mut terms) = (self.parameters.scope()?, Vec::new());
        for (name, values, term) in self.terms.table() {
            terms.extend(scope.function(&format!("--{}", name.replace('_', "-")), values)?.map(|given| (given, term)));
        }
        Ok(ParsedForm { args: self, terms, scope })
    }
}

impl ParsedForm<'_> {
    /// Returns the coefficients of the terms over the boundary, which they share with the other conditions.
    pub fn on_boundary(&mut self) -> impl Iterator<Item = &mut FlagCoefficient> {
        self.terms.iter_mut().filter(|(_, term)| internal::is_on_boundary(&term(0.0.into()))).map(|(given, _)| given)
    }

    /// Makes the spaces and sets the operator up.
    pub fn discretise<T: Scalar>(&self, device: &Device, mesh: &Mesh, test: &TestArgs) -> Result<Discretisation<T>> {
        let FormArgs { space, order, components, quad, rule, assembly, kernel, .. } = *self.args;
        let tested = (test.test_space.unwrap_or(space), test.test_order.unwrap_or(order));
        let quadrature = match rule {
            // The operator takes the finer of its spaces' default rules.
            RuleFlag::Gauss => quad.map(Quadrature::Gauss),
            RuleFlag::Lobatto => Some(Quadrature::Lobatto(quad.unwrap_or(order.max(tested.1).saturating_add(2)))),
        };
        let builder = |(family, order)| {
            quadrature.iter().fold(Space::builder(family, order).components(components), |b, &q| b.quadrature(q))
        };
        terminal::progress(format_args!("numbering the unknowns of {} cells", mesh.global_cells()));
        let trial = builder((space, order)).build(device, mesh)?;
        let test = (tested != (space, order)).then(|| builder(tested).build_beside(&trial)).transpose();
        let test = test.map_err(|error| error.context("the test space"))?;

        terminal::progress(format_args!("setting up the operator on {} unknowns", trial.global_dofs()));
        let terms: Vec<_> = self.terms.iter().map(|(given, term)| (&*given.flag, term(given.value.clone()))).collect();
        let build = |terms: &[(&str, Term)], assembly| {
            let builder = Operator::builder(&trial, terms.iter().map(|term| term.1.clone())).assembly(assembly);
            builder.test_space(test.as_ref().unwrap_or(&trial)).fallback_kernel(kernel == KernelFlag::Fallback).build()
        };
        // The flag to blame is that of the term which fails in the same way alone.
        let blame = |error: Error| {
            let is_a_terms = matches!(error.kind(), ErrorKind::Argument | ErrorKind::Expression);
            let is_same = |own: Error| own.to_string() == error.to_string();
            let alone = |term: &&[_]| is_a_terms && build(term, Assembly::None).is_err_and(is_same);
            terms.chunks(1).find(alone).map_or(error.clone(), |term| error.clone().context(term[0].0))
        };
        let operator = build(&terms, assembly).map_err(blame)?;
        device.synchronize()?;
        Ok(Discretisation { trial, test, operator })
    }
}

/// Returns what reports call a kernel.
pub fn kernel_name(kernel: &KernelInfo) -> &'static str {
    if kernel.specialized { "specialized" } else { "fallback" }
}
