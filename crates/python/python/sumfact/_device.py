"""The device that holds vectors and runs operators."""

from __future__ import annotations

import contextlib
import ctypes
import dataclasses
import functools
import sys
from pathlib import Path
from typing import Any

from . import _native
from ._checks import count, instance
from ._notices import warn_of


@dataclasses.dataclass(frozen=True, kw_only=True)
class Counters:
    """The copies to and from a device so far, the kernels compiled, and the memory in use. All are zero on the CPU."""

    uploads: int
    uploaded_bytes: int
    downloads: int
    downloaded_bytes: int
    compilations: int
    allocated_bytes: int


class Device:
    """A CPU or a GPU.

    `backend` is "auto", "cpu", "cuda", "hip" or "opencl", each with an optional ":INDEX". The default is
    `SUMFACT_BACKEND`, or the best device present. `threads` gives the CPU backend that many threads instead of all.

    Raises RuntimeError if the device is missing: there is no fall-back. "auto" warns of a GPU that it cannot use.
    """

    _is_on_callers_stream = False

    def __init__(self, backend: str | None = None, *, threads: int | None = None) -> None:
        backend = None if backend is None else instance("backend", backend, str)
        self._native = _native.Device.open(backend, None if threads is None else count("threads", threads), _sites())
        warn_of(self._native.notices())

    @staticmethod
    def from_cuda_stream(stream: Any) -> Device:
        """Make a device that queues its work on a CUDA stream: one of CuPy's or PyTorch's, or an integer handle.

        Calls with `out=` on the device then return without waiting, so their arrays must be used on that stream. A
        stream object is kept alive from then on; a handle must outlive the device and all that is made from it.
        """
        return Device._on_stream(True, stream)

    @staticmethod
    def from_hip_stream(stream: Any) -> Device:
        """Do for a HIP stream what `from_cuda_stream` does for CUDA."""
        return Device._on_stream(False, stream)

    @staticmethod
    def _on_stream(is_cuda: bool, stream: Any) -> Device:
        device, handle = object.__new__(Device), getattr(stream, "ptr", getattr(stream, "cuda_stream", stream))
        # The handle of a default stream means that of the current device.
        with make_current(stream):
            device._native = _native.Device.from_stream(is_cuda, count("stream", handle), _sites())
        # Memory is freed on the stream, and an exported array may hold some until the interpreter ends.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(stream))
        device._is_on_callers_stream = True
        return device

    @property
    def backend(self) -> str:
        """One of "cpu", "cuda", "hip" and "opencl"."""
        return self._native.describe()[0]

    @property
    def index(self) -> int:
        """The place among the backend's devices."""
        return self._native.describe()[1]

    @property
    def name(self) -> str:
        """The vendor's name for the device."""
        return self._native.describe()[2]

    @property
    def is_gpu(self) -> bool:
        """Whether it is a GPU, rather than the host's processor under any backend."""
        return self._native.describe()[3]

    def counters(self) -> Counters:
        """Return the transfers and compilations so far."""
        names = [field.name for field in dataclasses.fields(Counters)]
        return Counters(**dict(zip(names, self._native.counters(), strict=True)))

    def synchronize(self) -> None:
        """Wait until all queued work is done."""
        self._native.synchronize()

    def __repr__(self) -> str:
        return f"<Device {self.backend}:{self.index} ({self.name})>"


def _sites() -> list[str]:
    """Return the folders that may hold NVIDIA's and AMD's wheels: this package's, and then those of the import path."""
    return [str(Path(__file__).parents[1]), *(site for site in sys.path if Path(site).is_absolute())]


def make_current(value: Any) -> contextlib.AbstractContextManager[Any]:
    """Make the GPU of a PyTorch tensor or stream, or of a CuPy array, current for a `with` block.

    PyTorch exports a tensor only then, and both order an export after the current stream of the current device.
    """
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    context: contextlib.AbstractContextManager[Any] = contextlib.nullcontext()
    if torch and isinstance(value, torch.Tensor | torch.cuda.Stream) and value.device.type == "cuda":
        context = torch.cuda.device(value.device)
    elif cupy and isinstance(value, cupy.ndarray):
        context = value.device
    return context


@functools.cache
def _default() -> Device:
    return Device()


def or_default(device: Device | None) -> Device:
    """Return `device`, or the one that everything with no device shares."""
    return _default() if device is None else instance("device", device, Device)
