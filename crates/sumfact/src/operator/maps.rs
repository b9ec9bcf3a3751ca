//! Operators that are not bilinear forms: from unknowns to points, and from one space to another.

use super::{Assembly, End, KernelPair, Operator, end_of};
use crate::lower::{BoundKernel, ElementValues, FormBuilder, Geometry, Points, Port};
use crate::{Family, Space};
use sumfact_core::expr::{Expr, Graph, dot};
use sumfact_core::form::volume;
use sumfact_core::line::{self, Line};
use sumfact_core::{Result, Scalar, ensure};

impl<T: Scalar> Operator<T> {
    /// Makes the map from a function's unknowns to its values at the quadrature points, ordered as
    /// [`Space::coordinates`] is, with an entry for each component.
    ///
    /// With [`Space::weights`] and the transpose, this and [`gradients`](Self::gradients) build any operator.
    pub fn values(space: &Space<T>) -> Result<Self> {
        Self::to_points(space, |field, geometry| field.physical_value(geometry))
    }

    /// Makes the map to the gradient of each component in turn at the quadrature points, for `h1` and `l2`.
    pub fn gradients(space: &Space<T>) -> Result<Self> {
        Self::derivatives(space, "gradients")
    }

    /// Makes the map to the curl at the quadrature points, for `hcurl`.
    pub fn curls(space: &Space<T>) -> Result<Self> {
        Self::derivatives(space, "curls")
    }

    /// Makes the map to the divergence at the quadrature points, for `hdiv`.
    pub fn divergences(space: &Space<T>) -> Result<Self> {
        Self::derivatives(space, "divergences")
    }

    /// Makes the map that interpolates a function of one space in another, such as one of higher order.
    ///
    /// # Errors
    /// If the spaces are on different meshes, or their values have different numbers of components.
    pub fn interpolation(from: &Space<T>, to: &Space<T>) -> Result<Self> {
        Self::between(from, to, |field, geometry| {
            if from.family() == to.family() {
                Interpolated::Unknowns(field.value.clone())
            } else {
                Interpolated::Physical(field.physical_value(geometry))
            }
        })
    }

    /// Makes the discrete gradient (`h1` to `hcurl`), curl (`hcurl` to `hdiv`, or in 2D to `l2`) or divergence
    /// (`hdiv` to `l2`): the derivative, interpolated in `to`. It is exact from `h1` to `hcurl` and from `hcurl` to
    /// `hdiv` of the same order; `l2` of one order less takes the exact values at its nodes. In 2D, `h1` to `hdiv`
    /// is the rotated gradient (∂u/∂y, −∂u/∂x).
    ///
    /// # Errors
    /// If the spaces are on different meshes, or the derivative has another number of components than `to`.
    pub fn derivative(from: &Space<T>, to: &Space<T>) -> Result<Self> {
        let is_curl = to.family() == Family::Hdiv || from.family() == Family::Hcurl && to.family() != Family::L2;
        ensure!(
            !(is_curl && from.mesh().inner.is_mirrored()),
            Argument,
            "a curl changes its sign across a periodic pair that mirrors, so it is not in {}; mesh two periods, \
             which a translation pairs",
            to.family()
        );
        Self::between(from, to, |field, geometry| match (from.family(), to.family(), &field.derivative[..]) {
            (Family::H1, Family::Hcurl, all) | (Family::Hcurl, Family::Hdiv, all) => Interpolated::Unknowns(all.into()),
            (Family::H1, Family::Hdiv, &[dx, dy]) => Interpolated::Unknowns(vec![dy, -dx]),
            _ => Interpolated::Physical(field.physical_derivative(geometry)),
        })
    }

    /// Makes the operator of a kernel on a space that is its own transpose.
    pub(crate) fn of_symmetric_kernel(space: &Space<T>, forward: BoundKernel) -> Self {
        Self::mapping(space, vec![KernelPair { forward, backward: None }], end_of(space))
    }

    fn derivatives(space: &Space<T>, wanted: &str) -> Result<Self> {
        let own = match space.family() {
            Family::Hcurl => "curls",
            Family::Hdiv => "divergences",
            _ => "gradients",
        };
        ensure!(own == wanted, Argument, "{} has no map to its {wanted}; use `Operator::{own}`", space.family());
        Self::to_points(space, |field, geometry| field.physical_derivative(geometry))
    }

    fn to_points(
        space: &Space<T>,
        entries: impl for<'g> Fn(&ElementValues<'g>, &Geometry<'g>) -> Vec<Expr<'g>>,
    ) -> Result<Self> {
        space.ensure_single("a map to the quadrature points")?;
        let (graph, room, mut parts, mut len) = (Graph::default(), space.points_per_cell(), Vec::new(), 0);
        for domain in space.domains.iter() {
            let builder = FormBuilder::new(&graph, domain, &space.quadrature().line());
            let (field, points) = (ElementValues::of(space, &builder), builder.points());
            let entries = entries(&field, &builder.geometry);
            let layout = domain.by_point(entries.len(), volume(points), room)?;
            parts.push(writing(
                &builder,
                &field,
                &entries,
                &Port::plain(layout, points, &graph.variables(entries.len())),
            )?);
            len += domain.cells * entries.len() * room;
        }
        Ok(Self::mapping(space, parts, (len, space.point_signature(len))))
    }

    fn between(
        from: &Space<T>,
        to: &Space<T>,
        quantity: impl for<'g> Fn(&ElementValues<'g>, &Geometry<'g>) -> Interpolated<'g>,
    ) -> Result<Self> {
        from.ensure_beside(to)?;
        [from, to].iter().try_for_each(|space| space.ensure_single("a map between spaces"))?;
        let (graph, mut parts) = (Graph::default(), Vec::new());
        for (domain, owners) in from.domains.iter().zip(to.numbering.owners()?) {
            // The blocks of a vector element have different nodes. They are reached from common points that are enough
            // to fix the polynomials of both spaces.
            let element = to.numbering.element(domain.batch);
            let at = match element.is_tensor() && !element.is_scalar() {
                true => Points::of(domain, &Line::lobatto(element.order.max(from.order()) + 1)),
                false => Points::nodes(element, 0),
            };
            let mut builder = FormBuilder::at(&graph, domain, at);
            let field = ElementValues::of(from, &builder);
            let quantity = quantity(&field, &builder.geometry);
            let (Interpolated::Unknowns(given) | Interpolated::Physical(given)) = &quantity;
            let (found, wanted) = (given.len(), element.components);
            let fits = found == wanted;
            ensure!(fits, Argument, "this gives {found} component(s), but the target space has {wanted}; match them");
            let entries = match quantity {
                Interpolated::Unknowns(entries) => entries,
                Interpolated::Physical(value) => builder.geometry.pull_back(element.family, &value),
            };
            let (entries, mut output) = (builder.unknowns(element, &entries), Port::of(to.layout(&owners)?, element));
            for block in 0..element.blocks() {
                let to_nodes = |(axis, common): (usize, &Line)| {
                    (axis, line::values(&common.points, &element.nodes(block, axis).points()).transposed())
                };
                output.push(graph.variable(), block, builder.at.lines().iter().enumerate().map(to_nodes).collect());
            }
            parts.push(writing(&builder, &field, &entries, &output)?);
        }
        Ok(Self::mapping(from, parts, end_of(to)))
    }

    fn mapping(from: &Space<T>, parts: Vec<KernelPair>, end: End) -> Self {
        Self::of_parts(from.device(), [end_of(from), end], parts, Assembly::None.into())
    }
}

/// Makes the kernels that write `entries` of a field to the slots of `output`.
fn writing<'g>(
    builder: &FormBuilder<'g>,
    field: &ElementValues<'g>,
    entries: &[Expr<'g>],
    output: &Port<'g>,
) -> Result<KernelPair> {
    KernelPair::new(builder, dot(entries, &output.exprs()), [&field.port, output], false, |form| form.fallback = false)
}

/// What is to be interpolated.
enum Interpolated<'g> {
    /// Something that maps as the target's functions do, so that no geometry is needed.
    Unknowns(Vec<Expr<'g>>),
    /// A value in space.
    Physical(Vec<Expr<'g>>),
}
