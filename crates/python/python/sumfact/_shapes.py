"""The shapes of the cells in a user's arrays."""

import itertools
from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._checks import converted

_Points: TypeAlias = NDArray[np.uintp]


def _sizes(order: int) -> dict[str, tuple[int, int]]:
    """Return the dimension of each shape, and its number of points."""
    n = order + 1
    triangle = n * (n + 1) // 2
    tensors = {"segment": (1, n), "quadrilateral": (2, n**2), "hexahedron": (3, n**3)}
    solids = {"tetrahedron": triangle * (n + 2) // 3, "prism": triangle * n, "pyramid": triangle * (2 * n + 1) // 3}
    return tensors | {"triangle": (2, triangle)} | {shape: (3, points) for shape, points in solids.items()}


def _share_triangles(rows: _Points) -> bool:
    """Tetrahedra meet in three points, and quadrilaterals hardly ever do."""
    corners = np.sort(rows, axis=1)
    triples = np.concatenate([corners[:, chosen] for chosen in itertools.combinations(range(4), 3)])
    triples = triples[np.lexsort(triples.T)]
    return 2 * int(np.all(triples[1:] == triples[:-1], axis=1).sum()) >= len(rows)


def _guess(rows: _Points, order: int, coordinates: int) -> str:
    sizes = _sizes(order)
    fitting = [shape for shape, (_, points) in sizes.items() if rows.ndim == 2 and rows.shape[1] == points]
    if not fitting:
        widths = ", ".join(f"{points} for a {shape}" for shape, (_, points) in sizes.items())
        raise ValueError(f"cells has shape {rows.shape}, but at order {order} a row has these points: {widths}")
    return "tetrahedron" if len(fitting) > 1 and coordinates == 3 and _share_triangles(rows) else fitting[0]


def blocks(
    cells: ArrayLike | Mapping[str, ArrayLike], order: int, coordinates: int
) -> tuple[int, tuple[_Points, list[tuple[str, int]]]]:
    """Return the dimension, and the points of all cells with the shape and the count of each run of them."""
    if isinstance(cells, Mapping):
        given = {shape: converted(f"cells[{shape!r}]", rows, np.uintp) for shape, rows in cells.items()}
    else:
        rows = converted("cells", cells, np.uintp)
        given = {_guess(rows, order, coordinates): rows}
    sizes = _sizes(order)
    if not given or not given.keys() <= sizes.keys():
        raise ValueError(f"cells has the keys {list(given)}; give some of {list(sizes)}")
    for shape, rows in given.items():
        if rows.shape[1:] != sizes[shape][1:]:
            raise ValueError(f"cells[{shape!r}] has shape {rows.shape}; give a row of {sizes[shape][1]} for each cell")
    runs = [(shape, len(rows)) for shape, rows in given.items()]
    return sizes[runs[0][0]][0], (np.concatenate([rows.ravel() for rows in given.values()]), runs)
