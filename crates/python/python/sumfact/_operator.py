"""Linear operators and nonlinear residuals."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from typing import Any, Literal, TypeAlias, overload

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import Array, Call, VectorLike, is_foreign, to_numpy, unaliased
from ._checks import converted, instance, real_dtype, unmasked
from ._device import Device
from ._space import Space
from ._term import Term, to_terms

Assembly: TypeAlias = Literal["auto", "partial", "element", "none", "sparse"]


class Operator:
    """A linear map A that is applied without a matrix: the sum of `terms`, with trial functions from `space`.

    The test functions are those of `test_space`, or the same. `assembly` says what is stored: the fastest by a fixed
    rule ("auto"), a small matrix at each point ("partial"), each cell's matrix ("element"), nothing ("none"), or the
    whole matrix ("sparse").

    SciPy's solvers take it as a `LinearOperator`. Several threads may apply it at once.
    """

    # NumPy then leaves `x @ a` to us.
    __array_ufunc__ = None

    def __init__(
        self,
        space: Space,
        terms: Iterable[Term],
        *,
        test_space: Space | None = None,
        assembly: Assembly = "auto",
    ) -> None:
        trial = instance("space", space, Space)._native
        test = trial if test_space is None else instance("test_space", test_space, Space)._native
        self._init(space, _native.Operator.bilinear(trial, test, to_terms(terms), assembly))

    def _init(self, space: Space, native: _native.Operator) -> Operator:
        self._space, self._native, self._is_transposed = space, native, False
        return self

    @staticmethod
    def _map(kind: str, source: Space, target: Space) -> Operator:
        spaces = (instance("a space", space, Space)._native for space in (source, target))
        return object.__new__(Operator)._init(source, _native.Operator.map(kind, *spaces))

    @staticmethod
    def values(space: Space) -> Operator:
        """Make the map from unknowns to values at the quadrature points, by cell, then component, then point.

        With `Space.weights` and the transpose, this and `gradients` build any operator.
        """
        return Operator._map("values", space, space)

    @staticmethod
    def gradients(space: Space) -> Operator:
        """Make the map to each component's gradient at the quadrature points, for h1 and l2."""
        return Operator._map("gradients", space, space)

    @staticmethod
    def curls(space: Space) -> Operator:
        """Make the map to the curl at the quadrature points, for hcurl."""
        return Operator._map("curls", space, space)

    @staticmethod
    def divergences(space: Space) -> Operator:
        """Make the map to the divergence at the quadrature points, for hdiv."""
        return Operator._map("divergences", space, space)

    @staticmethod
    def interpolation(source: Space, target: Space, /) -> Operator:
        """Make the map that interpolates a function of one space in another on the same mesh."""
        return Operator._map("interpolation", source, target)

    @staticmethod
    def derivative(source: Space, target: Space, /) -> Operator:
        """Make the discrete gradient (h1 to hcurl), curl (hcurl to hdiv, or in 2D to l2) or divergence (hdiv to l2)."""
        return Operator._map("derivative", source, target)

    @property
    def shape(self) -> tuple[int, int]:
        """The lengths of A x and of x."""
        rows, columns, *_ = self._native.describe()
        if self.dtype.kind == "c":
            rows, columns = rows // 2, columns // 2
        return (columns, rows) if self._is_transposed else (rows, columns)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the numbers."""
        return self._space.dtype

    @property
    def device(self) -> Device:
        """The device of the space, on which it runs."""
        return self._space.device

    @property
    def is_symmetric(self) -> bool:
        """Whether A is known to equal its transpose."""
        return self._native.describe()[2]

    @property
    def assembly(self) -> str:
        """What is stored; never "auto"."""
        return self._native.describe()[3]

    @property
    def T(self) -> Operator:
        """The transpose, which shares everything with A."""
        transpose = copy.copy(self)
        transpose._is_transposed = not self._is_transposed and not self.is_symmetric
        return transpose

    @overload
    def apply(self, x: NDArray[Any], /, *, out: NDArray[Any] | None = None, add: bool = False) -> Array: ...
    @overload
    def apply(self, x: VectorLike, /, *, out: VectorLike | None = None, add: bool = False) -> Any: ...
    def apply(self, x: VectorLike, /, *, out: VectorLike | None = None, add: bool = False) -> Any:
        """Return A x: in `out`, or in a new NumPy array, or in a new `Vector` if `x` is on a device.

        With `add`, it is added to `out`. That may overlap `x`, at the cost of a copy.
        """
        if add and out is None:
            raise ValueError("there is nothing to add to; give out")
        rows, columns = self.shape
        if self._is_transposed and self.dtype.kind == "c":
            y = self.T.rmatvec(np.conj(self._complex("x", x))).conj()
            target = y if out is None else instance("out", out, np.ndarray)
            return np.add(y, target if add else 0, out=target)
        with Call(self.device, self.dtype) as call:
            source, target = call.read("x", x, columns), call.write(out, rows)
            self._native.apply(unaliased(source, target), target, self._is_transposed, bool(add))
        return call.result

    @overload
    def __matmul__(self, x: NDArray[Any]) -> Array: ...
    @overload
    def __matmul__(self, x: VectorLike) -> Any: ...
    def __matmul__(self, x: VectorLike) -> Any:
        """Return A x for a vector, or for each column of a NumPy matrix."""
        if is_foreign(x) or (array := np.asarray(unmasked("x", x))).ndim != 2:
            return self.apply(x)
        result = np.empty((self.shape[0], array.shape[1]), self.dtype, order="F")
        for column, out in zip(array.T, result.T, strict=True):
            self.apply(column, out=out)
        return result

    def __rmatmul__(self, x: VectorLike) -> Any:
        """Return xᵀ A for a vector, or for each row of a NumPy matrix."""
        return self.T @ x if is_foreign(x) else (self.T @ np.asarray(unmasked("x", x)).T).T

    def matvec(self, x: VectorLike, /) -> Any:
        """Return A x, for SciPy."""
        return self @ x

    def rmatvec(self, x: VectorLike, /) -> Any:
        """Return Aᵀ x, or for a complex operator the product with the conjugate transpose, for SciPy."""
        if self.dtype.kind != "c":
            return self.T @ x
        if self._is_transposed:
            return (self.T @ np.conj(self._complex("x", x))).conj()
        with Call(self.device, self.dtype) as call:
            source = call.read("x", self._complex("x", x).ravel(), self.shape[0])
            self._native.apply(source, call.write(None, self.shape[1]), True, False)
        return call.result

    def form(self, u: VectorLike, v: VectorLike) -> Any:
        """Return vᵀ A u, which for a bilinear form is a(u, v). A complex `v` is not conjugated."""
        if self.dtype.kind == "c":
            return complex(self._complex("v", v) @ self.apply(u))
        with Call(self.device, self.dtype) as call:
            pair = [call.read("u", u, self.shape[1]), call.read("v", v, self.shape[0])]
            return self._native.form(*(pair[::-1] if self._is_transposed else pair))

    def _complex(self, name: str, values: Any) -> NDArray[Any]:
        return converted(name, values, self.dtype)

    def diagonal(self) -> Array:
        """Return the diagonal of a bilinear form on one space. No matrix is formed."""
        return to_numpy(self._native.diagonal(), self.device, self.dtype)

    def to_sparse(self) -> Any:
        """Assemble a bilinear form as a `scipy.sparse.csr_array`, with its Robin terms and no Dirichlet condition."""
        from scipy.sparse import csr_array

        values, columns, starts = self._native.to_sparse()
        arrays = np.frombuffer(values), np.frombuffer(columns, np.intp), np.frombuffer(starts, np.intp)
        matrix = csr_array(arrays, shape=self._native.describe()[:2], dtype=real_dtype(self.dtype))
        if self.dtype.kind == "c":
            # The columns of the real parts say what becomes of 1, and the others what becomes of i.
            matrix, turned = (matrix[::2, part::2] + 1j * matrix[1::2, part::2] for part in (0, 1))
            if abs(turned - 1j * matrix).sum() > np.sqrt(np.finfo(self.dtype).eps) * abs(matrix).sum():
                raise ValueError("a term that takes conj, real or imag of u has no complex matrix; apply the operator")
            matrix = matrix.astype(self.dtype)
        return matrix.T.tocsr() if self._is_transposed else matrix

    def __repr__(self) -> str:
        return f"<Operator {self.shape[0]} x {self.shape[1]}, {self.dtype} on {self.device.backend}>"


class Nonlinear:
    """A residual R(u): the sum of custom and built-in `terms`, tested against every basis function of `space`.

    Its Jacobian comes from differentiating the traced formulas. `Newton` solves R(u) = b. `assembly` says what the
    Jacobian stores, as for an `Operator`; it cannot be "sparse".
    """

    def __init__(self, space: Space, terms: Iterable[Term], *, assembly: Assembly = "auto") -> None:
        self._space = instance("space", space, Space)
        self._native = _native.Nonlinear(space._native, to_terms(terms), assembly)

    def residual(self, u: VectorLike, *, out: VectorLike | None = None) -> Any:
        """Return R(u), with no Dirichlet condition, where `Operator.apply` would put it."""
        with Call(self._space.device, self._space.dtype) as call:
            source, target = call.read("u", u, self._space.dofs), call.write(out, self._space.dofs)
            self._native.residual(unaliased(source, target), target)
        return call.result

    def jacobian(self, u: VectorLike) -> Operator:
        """Move the Jacobian to the state `u`, and return it. It is updated in place, so earlier results move too."""
        with Call(self._space.device, self._space.dtype) as call:
            native = self._native.jacobian(call.read("u", u, self._space.dofs))
        return object.__new__(Operator)._init(self._space, native)

    def __repr__(self) -> str:
        return f"<Nonlinear on {self._space}>"
