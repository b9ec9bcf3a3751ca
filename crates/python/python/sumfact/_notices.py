"""How the library's notices reach the user."""

import inspect
import warnings
from collections.abc import Iterable


class Notice(UserWarning):
    """Something that the user should know, though the work went on. `warnings` can silence these, or raise them."""


def warn_of(notices: Iterable[str]) -> None:
    """Issue each notice as a warning from the line that called into this package."""
    for notice in notices:
        frame, level = inspect.currentframe(), 1
        while frame is not None and frame.f_globals.get("__package__") == __package__:
            frame, level = frame.f_back, level + 1
        warnings.warn(notice, Notice, stacklevel=level)
