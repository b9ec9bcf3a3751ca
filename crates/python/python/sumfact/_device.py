"""The device that holds vectors and runs operators."""

from __future__ import annotations

import ctypes
import dataclasses
import functools
from typing import Any

from . import _native
from ._checks import count, instance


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

    Raises RuntimeError if the device is missing: there is no fall-back.
    """

    _is_on_callers_stream = False

    def __init__(self, backend: str | None = None, *, threads: int | None = None) -> None:
        backend = None if backend is None else instance("backend", backend, str)
        self._native = _native.Device.open(backend, None if threads is None else count("threads", threads))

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
        device._native = _native.Device.from_stream(is_cuda, count("stream", handle))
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


@functools.cache
def _default() -> Device:
    return Device()


def chosen(device: Device | None) -> Device:
    """Return `device`, or the one that everything with no device shares."""
    return _default() if device is None else instance("device", device, Device)
