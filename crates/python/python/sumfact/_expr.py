"""Numbers that are not known yet. Arithmetic on them records a formula, which the library compiles."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable
from typing import Any, NoReturn, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._checks import unmasked

Tensor: TypeAlias = NDArray[np.object_]
Step: TypeAlias = tuple[str, list[int], object]


def _operator(ufunc: np.ufunc, reflected: bool = False) -> Callable[[Expr, Any], Any]:
    return (lambda self, other: ufunc(other, self)) if reflected else (lambda self, other: ufunc(self, other))


class Expr:
    """A number in a traced formula, such as `p.x`.

    It has Python's arithmetic, comparisons that give 0 or 1, and NumPy's elementary functions, such as `numpy.sin` and
    `numpy.maximum`. Vectors and matrices are NumPy arrays of these. It has no value yet, so `if`, `max`, `numpy.where`
    and the `math` module cannot take it; use `select`.
    """

    __slots__ = ("_arguments", "_at", "_name", "_read")

    def __init__(self) -> None:
        raise TypeError("an Expr comes from a Point, a Sample or a Parameter")

    _name: str
    _arguments: tuple[Expr, ...]
    _at: tuple[int, ...]
    _read: object

    __add__, __radd__ = _operator(np.add), _operator(np.add, True)
    __sub__, __rsub__ = _operator(np.subtract), _operator(np.subtract, True)
    __mul__, __rmul__ = _operator(np.multiply), _operator(np.multiply, True)
    __truediv__, __rtruediv__ = _operator(np.divide), _operator(np.divide, True)
    __pow__, __rpow__ = _operator(np.power), _operator(np.power, True)
    __and__, __rand__ = _operator(np.logical_and), _operator(np.logical_and, True)
    __or__, __ror__ = _operator(np.logical_or), _operator(np.logical_or, True)
    __lt__, __le__ = _operator(np.less), _operator(np.less_equal)
    __gt__, __ge__ = _operator(np.greater), _operator(np.greater_equal)

    def __eq__(self, other: object) -> Any:
        return _apply("==", self, other) if isinstance(other, Expr | numbers.Real) else NotImplemented

    def __ne__(self, other: object) -> Any:
        return ~_apply("==", self, other) if isinstance(other, Expr | numbers.Real) else NotImplemented

    def __hash__(self) -> int:
        return id(self)

    def __neg__(self) -> Expr:
        return _apply("-", self)

    def __pos__(self) -> Expr:
        return self

    def __abs__(self) -> Expr:
        return _apply("abs", self)

    def __invert__(self) -> Expr:
        return _apply("==", self, 0)

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "a traced number has no value to branch on; use sumfact.select, numpy.maximum and numpy.minimum, and join "
            "conditions with & and |"
        )

    def __float__(self) -> NoReturn:
        raise TypeError("a traced number has no value yet; use NumPy's functions rather than those of `math`")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        rule, outs = _RULES.get(ufunc.__name__), options.pop("out", ())
        if rule is None or method != "__call__" or options:
            raise TypeError(f"numpy.{ufunc.__name__} cannot be traced here; the functions are {', '.join(_RULES)}")
        result = _elementwise(rule, *inputs)
        for out in outs:
            out[...] = result
        return outs[0] if outs else result

    def __repr__(self) -> str:
        return f"<Expr {self._name}>"


class Parameter(Expr):
    """A number, such as the time, that formulas read like any other.

    It is an argument of the kernels, so changing `value` compiles nothing. Operators and Dirichlet conditions take the
    new value when they are next used.
    """

    __slots__ = ("_native",)

    def __init__(self, value: float) -> None:
        self._native = _native.Parameter(value)
        self._name, self._arguments, self._at, self._read = "parameter", (), (), self._native

    @property
    def value(self) -> float:
        """The number, which can be set."""
        return self._native.get()

    @value.setter
    def value(self, value: float) -> None:
        self._native.set(value)

    def __repr__(self) -> str:
        return f"Parameter({self.value})"


def reading(name: str, read: object, *at: int) -> Expr:
    """Return an entry of something that a formula reads."""
    expr = object.__new__(Expr)
    expr._name, expr._arguments, expr._at, expr._read = name, (), at, read
    return expr


def readings(name: str, read: object, shape: tuple[int, int]) -> Tensor:
    """Return all its entries, with one column as a vector."""
    entries = np.array([[reading(name, read, i, j) for j in range(shape[1])] for i in range(shape[0])], object)
    return entries[:, 0] if shape[1] == 1 else entries


def objects(values: object) -> Tensor:
    """Return numbers and expressions as a new array of objects."""
    return np.array(unmasked("an array in a formula", values), object)


def _scalar(value: object) -> Expr:
    if isinstance(value, Expr):
        return value
    if not isinstance(value, numbers.Real | np.bool_):
        raise TypeError(f"a formula needs a real number here, not {type(value).__name__}")
    return reading("number", float(value))


def _apply(name: str, *arguments: object) -> Expr:
    expr = reading(name, None)
    expr._arguments = tuple(map(_scalar, arguments))
    return expr


def _elementwise(rule: Callable[..., Expr], *inputs: object) -> Any:
    return np.frompyfunc(rule, len(inputs), 1)(*(objects(each) for each in inputs))


def _named(name: str) -> Callable[..., Expr]:
    return lambda *arguments: _apply(name, *arguments)


# NumPy's functions, by their names there.
_RULES: dict[str, Callable[..., Expr]] = {
    **{name: _named(name) for name in ("sqrt", "exp", "log", "sin", "cos", "tan", "sinh", "cosh", "tanh", "floor")},
    **{"arc" + name: _named("a" + name) for name in ("sin", "cos", "tan", "tan2")},
    "add": _named("+"),
    "subtract": _named("-"),
    "multiply": _named("*"),
    "divide": _named("/"),
    "negative": _named("-"),
    "power": _named("pow"),
    "absolute": _named("abs"),
    "minimum": _named("min"),
    "maximum": _named("max"),
    "less": _named("<"),
    "less_equal": _named("<="),
    "equal": _named("=="),
    "greater": lambda a, b: _apply("<", b, a),
    "greater_equal": lambda a, b: _apply("<=", b, a),
    "not_equal": lambda a, b: ~_apply("==", a, b),
    "logical_not": lambda a: ~_scalar(a),
    "logical_and": lambda a, b: _apply("select", a, ~~_scalar(b), 0),
    "logical_or": lambda a, b: _apply("select", a, 1, ~~_scalar(b)),
    "square": lambda a: a * a,
    "hypot": lambda a, b: _apply("sqrt", a * a + b * b),
    "sign": lambda a: _apply("select", _apply("==", a, a), (a > 0) - (a < 0), a),
    "log10": lambda a: _apply("log", a) / math.log(10),
}

# On an array of objects, NumPy calls the method that has the function's name.
for _name in ("sqrt", "exp", "log", "log10", "sin", "cos", "tan", "sinh", "cosh", "tanh", "arcsin", "arccos", "arctan"):
    _RULES[_name].__doc__ = f"Do what `numpy.{_name}` does."
    setattr(Expr, _name, _RULES[_name])


def select(condition: Any, then: Any, otherwise: Any) -> Any:
    """Return `then` where `condition` is not 0 and `otherwise` where it is, as `numpy.where` does outside formulas.

    The one that is not chosen need not be finite there, nor its derivative.
    """
    return _elementwise(_named("select"), condition, then, otherwise)


def _square(matrix: Any) -> Tensor:
    entries = objects(matrix)
    if entries.shape not in ((1, 1), (2, 2), (3, 3)):
        raise ValueError(f"this needs a square matrix of up to 3 rows, not shape {entries.shape}")
    return entries


def _cofactor(matrix: Tensor, row: int, column: int) -> Any:
    minor = np.delete(np.delete(matrix, row, 0), column, 1)
    return (-1) ** (row + column) * (determinant(minor) if minor.size else 1)


def determinant(matrix: Any) -> Any:
    """Return the determinant of a square matrix of up to 3 rows, in a formula."""
    entries = _square(matrix)
    return sum(entry * _cofactor(entries, 0, j) for j, entry in enumerate(entries[0]))


def inverse(matrix: Any) -> Any:
    """Return the inverse of a square matrix of up to 3 rows, in a formula."""
    entries = _square(matrix)
    adjugate = [[_cofactor(entries, j, i) for j in range(len(entries))] for i in range(len(entries))]
    return np.array(adjugate, object) * (1 / determinant(entries))


class Tape:
    """The steps of a formula, each after its arguments and none twice."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        # An expression is kept with its step, so that no other gets its `id`.
        self._known: dict[int, tuple[int, Expr]] = {}

    def record(self, tensor: Any) -> list[list[int]]:
        """Return the steps of a scalar, a vector or a matrix, row by row, with a vector as one column."""
        entries = objects(tensor)
        if entries.ndim > 2 or entries.size == 0:
            raise ValueError(f"a formula gives a scalar, a vector or a matrix, not shape {entries.shape}")
        rows = entries if entries.ndim == 2 else entries.reshape(-1, 1)
        return [[self._step(_scalar(entry)) for entry in row] for row in rows]

    def _step(self, root: Expr) -> int:
        pending = [root]
        while pending:
            expr = pending.pop()
            if missing := [argument for argument in expr._arguments if id(argument) not in self._known]:
                pending += [expr, *missing]
            elif id(expr) not in self._known:
                self._known[id(expr)] = len(self.steps), expr
                at = [self._known[id(argument)][0] for argument in expr._arguments]
                self.steps.append((expr._name, at or list(expr._at), expr._read))
        return self._known[id(root)][0]
