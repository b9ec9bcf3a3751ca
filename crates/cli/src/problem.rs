//! The flags that `solve`, `eigen` and `evolve` share, and the problem that they describe.

use crate::expression::{FlagCoefficient, FlagScope, split};
use crate::form::{FormArgs, ParsedTerms, TestArgs, one_of};
use crate::mesh::MeshArgs;
use crate::{boundary, terminal};
use clap::Args;
use sumfact::{Coefficient, Device, Dirichlet, Mesh, Nonlinear, Operator, Parameter, Result, Scalar, Space, Supports};
use sumfact::{Preconditioner, Term, Tracked, Vector, internal};
use sumfact_core::bail;

#[derive(Args)]
pub struct ModelArgs {
    #[command(flatten)]
    pub mesh: MeshArgs,
    #[command(flatten)]
    pub form: FormArgs,
    #[command(flatten)]
    supports: SupportArgs,
}

pub const SOLVER: &str = "Solver";

// Each subcommand gives the help of the tolerance, whose meaning is its own.
#[derive(Args)]
#[command(next_help_heading = SOLVER)]
pub struct SolverArgs {
    /// auto, none, jacobi, multigrid, or direct for a factorization
    #[arg(long, value_name = "P", default_value = "auto", hide_possible_values = true)]
    #[arg(value_parser = one_of(internal::PRECONDITIONERS))]
    pub preconditioner: Preconditioner,
    #[arg(long, value_name = "R", allow_hyphen_values = true, value_parser = positive)]
    pub tolerance: Option<f64>,
}

fn positive(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|&value: &f64| value > 0.0 && value.is_finite()).ok_or("give a positive number, like 1e-8")
}

#[derive(Args)]
#[command(next_help_heading = "Supports")]
struct SupportArgs {
    /// Values on the boundary, or on a group of points or edges; a component may be `free`
    #[arg(long, value_name = "G", allow_hyphen_values = true)]
    dirichlet: Vec<String>,
    /// Values at one vertex; a NAME= before them serves --reaction
    #[arg(long, value_name = "G @ X,Y,Z", allow_hyphen_values = true)]
    pin: Vec<String>,
    /// u·n = 0 on a flat, slanted or curved boundary
    #[arg(long, value_name = "NAME")]
    slip: Vec<String>,
}

#[derive(Args, Default)]
#[command(next_help_heading = "Loads, which add up to the right-hand side")]
pub struct LoadArgs {
    /// ∫ f·v: a heat source or a body force
    #[arg(long, value_name = "F", allow_hyphen_values = true)]
    source: Vec<String>,
    /// ∫ g·v over the boundary: a flux into the body, or a traction with all its components
    #[arg(long, value_name = "G", allow_hyphen_values = true)]
    neumann: Vec<String>,
    /// −∫ p n·v over the boundary
    #[arg(long, value_name = "P", allow_hyphen_values = true)]
    pressure: Vec<String>,
    /// F·v at a point, given by its coordinates or its name
    #[arg(long, value_name = "F @ X,Y,Z", allow_hyphen_values = true)]
    point_load: Vec<String>,
}

/// The equations R(u) = b that the flags describe. All parts follow the time, if there is one.
pub struct Problem<'a, T: Scalar> {
    pub space: Space<T>,
    pub scope: FlagScope<'a>,
    /// The terms, with the loads that read u.
    pub terms: ParsedTerms<'a>,
    /// The other loads.
    pub loads: Vec<Tracked<T>>,
    pub dirichlet: Option<Dirichlet<T>>,
}

impl<'a, T: Scalar> Problem<'a, T> {
    /// Makes the space, the loads and the Dirichlet condition. Expressions can read `time` as `t`.
    ///
    /// The space is complex if a term, some data or one of `others` is. Without `others`, that is refused.
    pub fn new(
        device: &Device,
        mesh: &Mesh,
        ModelArgs { form, supports, .. }: &'a ModelArgs,
        given: &LoadArgs,
        time: Option<&Parameter>,
        others: Option<&[&String]>,
    ) -> Result<Self> {
        let walls = supports.slip.iter().fold(Coefficient::piecewise(), Coefficient::except);
        internal::check_boundaries(mesh, &walls).map_err(|error| error.context("--slip"))?;
        let space = form.space::<T>(device, mesh, &supports.slip, &TestArgs::default())?;
        let data =
            [&supports.dirichlet, &supports.pin, &given.source, &given.neumann, &given.pressure, &given.point_load];
        let (real, texts) = (form.scope(&space, time)?, form.texts().chain(data.into_iter().flatten()));
        let complex = texts.chain(others.into_iter().flatten().copied()).find(|text| real.is_complex(text));
        let space = match complex {
            Some(text) if others.is_none() => {
                bail!(Argument, "`{text}` is complex, which only `solve` can take; give a real value")
            }
            Some(_) => space.complex()?,
            None => space,
        };
        let (scope, mesh) = (form.scope(&space, time)?, space.mesh());
        let mut terms = form.terms(&scope, &space)?;
        let source = scope.function("--source", &given.source)?;
        let mut data = scope.function("--dirichlet", &supports.dirichlet)?;
        let mut neumann = scope.function("--neumann", &given.neumann)?;
        let mut pressure = scope.function("--pressure", &given.pressure)?;
        if terms.on_boundary().any(|robin| robin.value.reads_unknown()) {
            terminal::notice(
                "--robin reads u, so the loss is c(u) times u; for h (u − T), give --robin h and --neumann h*T",
            );
        }
        let mut natural = Vec::from_iter(neumann.iter_mut().chain(&mut pressure).chain(terms.on_boundary()));
        boundary::share(mesh, data.as_mut(), &mut natural, &supports.slip)?;

        terminal::progress("setting up the supports and the loads");
        let dirichlet = supports.condition(&space, &scope, data.as_ref())?;
        for condition in natural {
            condition.with(|data| {
                internal::ensure_off_axis(mesh, data)?;
                dirichlet.iter().try_for_each(|fixed| internal::ensure_not_overridden(mesh, data, fixed))
            })?;
        }

        let mut loads = Vec::new();
        let kinds: [(_, internal::Constructor); _] =
            [(source, Term::source), (neumann, Term::neumann), (pressure, Term::pressure)];
        for (data, term) in kinds.into_iter().filter_map(|(data, term)| Some((data?, term))) {
            if data.value.reads_unknown() {
                terms.add_nonlinear(&data.flag, term(data.value.clone()));
            } else {
                loads.push(data.with(|f| space.tracked_load(term(f.clone())))?);
            }
        }
        if let Some((solid, strain)) = terms.solid.clone().zip(terms.thermal_strain.clone()) {
            if terms.is_nonlinear() {
                terms.add_nonlinear(&strain.flag, Term::thermal_strain(&solid));
            } else {
                loads.push(strain.with(|_| space.tracked_load(Term::thermal_strain(&solid)))?);
            }
        }
        for text in &given.point_load {
            let load = scope.at_point(mesh, text).and_then(|(force, point)| space.tracked_point_load(force, point));
            loads.push(load.map_err(|error| error.context("--point-load"))?);
        }
        Ok(Self { space, scope, terms, loads, dirichlet })
    }

    /// Sets up the sum of the terms, if they are linear.
    pub fn operator(&self) -> Result<Operator<T>> {
        self.terms.operator(&self.space, None)
    }

    /// Sets up the sum of the terms, which may read u.
    pub fn nonlinear(&self) -> Result<Nonlinear<T>> {
        self.terms.nonlinear(&self.space)
    }

    /// Returns the sum of the loads, as they are now.
    pub fn load(&mut self) -> Result<Vector<T>> {
        let mut b = self.space.zeros();
        self.loads.iter_mut().try_for_each(|load| b.add_scaled(1.0, load.current()?)).map(|()| b)
    }
}

impl SupportArgs {
    /// Joins the Dirichlet `data` and the pins.
    fn condition<T: Scalar>(
        &self,
        space: &Space<T>,
        scope: &FlagScope<'_>,
        data: Option<&FlagCoefficient>,
    ) -> Result<Option<Dirichlet<T>>> {
        let pin = |supports: Supports, text: &String| {
            let (name, text) = split(text);
            let (value, point) = scope.at_point(space.mesh(), text)?;
            Ok(if let Some(name) = name { supports.named_pin(name, value, point) } else { supports.pin(value, point) })
        };
        let pins: Result<_> = self.pin.iter().try_fold(Supports::new(), pin);
        let pins = pins.map_err(|error| error.context("--pin"))?;
        let alone = || (!self.pin.is_empty()).then(|| space.constrain(&pins).map_err(|error| error.context("--pin")));
        let Some(data) = data else { return alone().transpose() };
        // The pins are to blame if they fail alone too.
        let joined = data.with(|g| space.constrain(&pins.clone().dirichlet(g)));
        joined.map(Some).map_err(|error| alone().and_then(Result::err).unwrap_or(error))
    }
}
