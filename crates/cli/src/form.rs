//! The flags that describe a bilinear form: its spaces, its terms and how it is computed.

use crate::expression::{FlagCoefficient, FlagScope, ParameterArgs};
use crate::terminal;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};
use std::fmt::Display;
use sumfact::internal::{self, ASSEMBLIES, Constructor, FAMILIES};
use sumfact::{Assembly, Device, Error, ErrorKind, Family, KernelInfo, Mesh, Operator, Quadrature};
use sumfact::{Coefficient, Nonlinear, Parameter, Result, Scalar, Scope, Solid, Space, SpaceBuilder, Term};
use sumfact_core::element::MAX_DENSE_ORDER;
use sumfact_core::{Precision, ensure};

const SPACE: &str = "Space";
const KERNELS: &str = "Quadrature and kernels";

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
    diffusion: "K", "∫ (K ∇u)·∇v, as for a conductivity K";
    convection: "B", "∫ (b·∇u) v: transport with the velocity b; for a cooled wall, see --robin";
    curl_curl: "K", "∫ (K curl u)·curl v, for hcurl";
    div_div: "C", "∫ c div u div v, for hdiv";
    elasticity: "LAMBDA, MU", "∫ λ div u div v + 2μ ε(u):ε(v)";
    robin: "C", "∫ c u v over the boundary, or ∫ c (n×u)·(n×v) for hcurl.\n\
        A wall that loses h (u − T) has --robin wall=h --neumann 'wall=h*T'";
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Model {
    PlaneStrain,
    PlaneStress,
    Axisymmetric,
}

#[derive(Args)]
#[command(next_help_heading = "Materials")]
struct MaterialArgs {
    /// Young's modulus, which adds the term of an elastic solid
    #[arg(
        long,
        value_name = "E",
        allow_hyphen_values = true,
        group = "terms",
        requires = "poisson",
        conflicts_with = "elasticity"
    )]
    young: Vec<String>,
    /// Poisson's ratio
    #[arg(long, value_name = "NU", allow_hyphen_values = true, requires = "young")]
    poisson: Vec<String>,
    /// The free strain α ΔT of the solid, the same in all directions
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    thermal_strain: Vec<String>,
    /// In 2D: plane-strain (the default), plane-stress, or axisymmetric with x as the radius
    #[arg(long, value_name = "M", hide_possible_values = true)]
    model: Option<Model>,
}

#[derive(Args)]
pub struct FormArgs {
    #[command(flatten)]
    terms: TermArgs,
    #[command(flatten)]
    materials: MaterialArgs,
    #[command(flatten)]
    parameters: ParameterArgs,
    /// The family of the space
    #[arg(long, value_name = "S", default_value = "h1", value_parser = one_of(FAMILIES), help_heading = SPACE)]
    space: Family,
    /// The order, from 1; for l2 from 0
    #[arg(long, value_name = "P", default_value_t = 2, help_heading = SPACE)]
    order: usize,
    /// Copies of an h1 or l2 space [default: 1, or for a solid the dimension]
    #[arg(long, value_name = "C", help_heading = SPACE)]
    components: Option<usize>,
    /// Quadrature points per direction [default: P + 2, or P + 1 on straight simplices]
    #[arg(long, value_name = "Q", help_heading = KERNELS)]
    quad: Option<usize>,
    /// The quadrature rule
    #[arg(long, value_name = "R", default_value = "gauss", help_heading = KERNELS)]
    rule: RuleFlag,
    /// The type of the numbers
    #[arg(long, value_name = "T", default_value = "f64", value_parser = one_of(PRECISIONS), help_heading = KERNELS)]
    pub precision: Precision,
    /// What the operator stores: auto, partial, element, none or sparse;
    /// `evolve`, `kernel` and a nonlinear `solve` refuse sparse
    #[arg(verbatim_doc_comment, hide_possible_values = true)]
    #[arg(long, value_name = "A", default_value = "auto", value_parser = one_of(ASSEMBLIES), help_heading = KERNELS)]
    pub assembly: Assembly,
    /// auto, or fallback to force the kernel that works for every size;
    /// `evolve` and a nonlinear `solve` refuse fallback
    #[arg(verbatim_doc_comment)]
    #[arg(long, value_name = "K", default_value = "auto", hide_possible_values = true, help_heading = KERNELS)]
    kernel: KernelFlag,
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

/// The terms that the flags describe, with their expressions parsed.
pub struct ParsedTerms<'a> {
    args: &'a FormArgs,
    /// The terms that one flag gives.
    plain: Vec<(FlagCoefficient, Constructor)>,
    /// The others, each with the flag to blame.
    others: Vec<(String, Term)>,
    others_read_unknown: bool,
    pub solid: Option<Solid>,
    pub thermal_strain: Option<FlagCoefficient>,
    /// Whether the operator is applied only in one solve with a strong preconditioner.
    pub is_for_one_solve: bool,
}

/// The terms with their spaces.
pub struct Discretisation<'a, T: Scalar> {
    pub trial: Space<T>,
    /// The test space of a mixed form.
    pub test: Option<Space<T>>,
    pub scope: FlagScope<'a>,
    pub terms: ParsedTerms<'a>,
}

impl FormArgs {
    /// Makes the spaces and parses the terms.
    pub fn discretise<T: Scalar>(
        &self,
        device: &Device,
        mesh: &Mesh,
        test: &TestArgs,
    ) -> Result<Discretisation<'_, T>> {
        let (trial, tested) = (self.space(device, mesh, &[], test)?, self.tested(test));
        let build =
            || self.builder(tested, test, mesh).build_beside(&trial).map_err(|error| error.context("the test space"));
        let (test, scope) = ((tested != (self.space, self.order)).then(build).transpose()?, self.scope(&trial, None)?);
        let terms = self.terms(&scope, &trial)?;
        Ok(Discretisation { trial, test, scope, terms })
    }

    /// Refuses `--kernel`, which only a single linear operator can follow. The `cause` says why this is none.
    pub fn ensure_any_kernel(&self, cause: &str) -> Result<()> {
        ensure!(
            self.kernel == KernelFlag::Auto,
            Argument,
            "--kernel is for one linear operator, but {cause}; leave it out"
        );
        Ok(())
    }

    /// Makes the trial space, whose vector slides along the `walls`. Its mesh is axisymmetric if the model is.
    pub fn space<T: Scalar>(
        &self,
        device: &Device,
        mesh: &Mesh,
        walls: &[String],
        test: &TestArgs,
    ) -> Result<Space<T>> {
        let (model, is_plane) = (self.materials.model, [mesh.dimension(), mesh.space_dimension()] == [2, 2]);
        ensure!(is_plane || model.is_none(), Argument, "--model is for a plane 2D mesh; leave it out");
        let mesh = if model == Some(Model::Axisymmetric) { mesh.axisymmetric() } else { Ok(mesh.clone()) };
        let mesh = mesh.map_err(|error| error.context("--model"))?;
        terminal::progress(format_args!("numbering the unknowns of {} cells", mesh.global_cells()));
        // Either space may have to split the mesh, and both need the same one.
        let (tested, is_tensor) = (self.tested(test), mesh.shapes().iter().all(|it| it.0.is_tensor()));
        let is_test_split = !is_tensor && tested.1 > MAX_DENSE_ORDER.max(self.order);
        let higher: Option<Space<T>> =
            is_test_split.then(|| self.builder(tested, test, &mesh).build(device, &mesh)).transpose()?;
        let builder = walls.iter().fold(self.builder((self.space, self.order), test, &mesh), SpaceBuilder::slip);
        let space = builder.build(device, higher.as_ref().map_or(&mesh, Space::mesh))?;
        space.mesh().notices()[mesh.notices().len()..].iter().for_each(terminal::notice);
        Ok(space)
    }

    fn tested(&self, test: &TestArgs) -> (Family, usize) {
        (test.test_space.unwrap_or(self.space), test.test_order.unwrap_or(self.order))
    }

    fn builder<T: Scalar>(&self, (family, order): (Family, usize), test: &TestArgs, mesh: &Mesh) -> SpaceBuilder<T> {
        let highest = self.order.max(self.tested(test).1);
        let quadrature = match self.rule {
            // The operator takes the finer of its spaces' default rules.
            RuleFlag::Gauss => self.quad.map(Quadrature::Gauss),
            RuleFlag::Lobatto => Some(Quadrature::Lobatto(self.quad.unwrap_or(highest.saturating_add(2)))),
        };
        let is_solid = family == Family::H1 && !(self.materials.young.is_empty() && self.terms.elasticity.is_empty());
        let components = self.components.unwrap_or(if is_solid { mesh.dimension() } else { 1 });
        quadrature.into_iter().fold(Space::builder(family, order).components(components), SpaceBuilder::quadrature)
    }

    /// Returns the names for expressions: `u` and `n` of a space, `t` if there is a time, and the parameters.
    pub fn scope<T: Scalar>(&self, space: &Space<T>, time: Option<&Parameter>) -> Result<FlagScope<'_>> {
        self.parameters.scope(time.into_iter().try_fold(Scope::of(space), |scope, time| scope.define("t", time))?)
    }

    pub fn has_mass(&self) -> bool {
        !self.terms.mass.is_empty()
    }

    /// Returns the values of all flags for terms and materials.
    pub fn texts(&self) -> impl Iterator<Item = &String> {
        let MaterialArgs { young, poisson, thermal_strain, .. } = &self.materials;
        self.terms
            .table()
            .into_iter()
            .flat_map(|term| term.1)
            .chain([young, poisson, thermal_strain].into_iter().flatten())
    }

    /// Parses the terms and the materials.
    pub fn terms<T: Scalar>(&self, scope: &FlagScope<'_>, space: &Space<T>) -> Result<ParsedTerms<'_>> {
        let (mut plain, MaterialArgs { young, poisson, model, thermal_strain }) = (Vec::new(), &self.materials);
        for (name, values, term) in self.terms.table() {
            plain.extend(scope.function(&format!("--{}", name.replace('_', "-")), values)?.map(|given| (given, term)));
        }
        let lame = plain.extract_if(.., |term| term.0.flag == "--elasticity").last().map(|term| term.0);
        let (young, poisson) = (scope.function("--young", young)?, scope.function("--poisson", poisson)?);
        let thermal_strain = scope.function("--thermal-strain", thermal_strain)?;
        let properties = [&lame, &young, &poisson, &thermal_strain];
        let others_read_unknown = properties.into_iter().flatten().any(|given| given.value.reads_unknown());
        let flag = if lame.is_some() { "--elasticity" } else { "--young, --poisson" };
        let solid = young.zip(poisson).map(|(young, poisson)| Solid::new(space.mesh(), young.value, poisson.value));
        let solid =
            solid.transpose().map_err(|error| error.context(flag))?.or(lame.map(|lame| Solid::lame(lame.value)));
        let fits = solid.is_some() || thermal_strain.is_none();
        ensure!(fits, Argument, "--thermal-strain needs a solid; give --young and --poisson, or --elasticity");
        let solid = solid.map(|solid| if *model == Some(Model::PlaneStress) { solid.plane_stress() } else { solid });
        let solid = solid.map(|solid| thermal_strain.iter().fold(solid, |solid, it| solid.thermal_strain(&it.value)));
        solid.iter().try_for_each(|solid| solid.stress(space).map(drop)).map_err(|error| error.context(flag))?;
        let others = solid.iter().map(|solid| (flag.to_owned(), Term::solid(solid))).collect();
        Ok(ParsedTerms {
            args: self,
            plain,
            others,
            others_read_unknown,
            solid,
            thermal_strain,
            is_for_one_solve: false,
        })
    }
}

impl ParsedTerms<'_> {
    /// Returns the coefficients of the terms over the boundary, which they share with the other conditions.
    pub fn on_boundary(&mut self) -> impl Iterator<Item = &mut FlagCoefficient> {
        self.plain.iter_mut().filter(|(_, term)| internal::is_on_boundary(&term(0.0.into()))).map(|(given, _)| given)
    }

    /// Returns the coefficient of the diffusion term.
    pub fn diffusion(&self) -> Option<&Coefficient> {
        self.plain.iter().find(|term| term.0.flag == "--diffusion").map(|term| &term.0.value)
    }

    /// Adds a load that reads u.
    pub fn add_nonlinear(&mut self, flag: &str, term: Term) {
        self.others.push((flag.to_owned(), term));
        self.others_read_unknown = true;
    }

    /// Says whether an expression reads u.
    pub fn is_nonlinear(&self) -> bool {
        self.others_read_unknown || self.plain.iter().any(|term| term.0.value.reads_unknown())
    }

    /// Returns each term with its flag.
    pub fn all(&self) -> Vec<(String, Term)> {
        let plain = self.plain.iter().map(|(given, term)| (given.flag.clone(), term(given.value.clone())));
        plain.chain(self.others.iter().cloned()).collect()
    }

    /// Sets up the sum of the terms, which must be linear.
    pub fn operator<T: Scalar>(&self, trial: &Space<T>, test: Option<&Space<T>>) -> Result<Operator<T>> {
        self.build(trial, |terms, assembly| {
            let builder = Operator::builder(trial, terms).assembly(assembly);
            let builder = internal::for_one_solve(builder, self.is_for_one_solve);
            builder.test_space(test.unwrap_or(trial)).fallback_kernel(self.args.kernel == KernelFlag::Fallback).build()
        })
    }

    /// Sets up the sum of the terms as a residual.
    pub fn nonlinear<T: Scalar>(&self, space: &Space<T>) -> Result<Nonlinear<T>> {
        self.args.ensure_any_kernel("an expression reads u")?;
        self.build(space, |terms, assembly| Nonlinear::with_assembly(space, terms, assembly))
    }

    /// Has `make` build something of the terms. If that fails, it tries each alone, to blame the flag of the one that
    /// fails in the same way.
    fn build<T: Scalar, R>(&self, space: &Space<T>, make: impl Fn(Vec<Term>, Assembly) -> Result<R>) -> Result<R> {
        terminal::progress(format_args!("setting up the operator on {} unknowns", space.global_dofs()));
        let terms = self.all();
        let blame = |error: Error| {
            let is_a_terms = matches!(error.kind(), ErrorKind::Argument | ErrorKind::Expression);
            let is_same = |own: Error| own.to_string() == error.to_string();
            let alone =
                |term: &&(String, Term)| is_a_terms && make(vec![term.1.clone()], Assembly::None).is_err_and(is_same);
            terms.iter().find(alone).map_or(error.clone(), |term| error.clone().context(&term.0))
        };
        let made = make(terms.iter().map(|term| term.1.clone()).collect(), self.args.assembly).map_err(blame)?;
        space.device().synchronize().map(|()| made)
    }
}

/// Returns what reports call a kernel.
pub fn kernel_name(kernel: &KernelInfo) -> &'static str {
    if kernel.specialized { "specialized" } else { "fallback" }
}
