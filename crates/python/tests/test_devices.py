"""Device arrays. `Peer` plays CuPy's part on the stand-in for CUDA and HIP, whose streams run only when waited for."""

import contextlib
import ctypes
import os
import subprocess
import sys
import types
import weakref
from collections.abc import Iterator
from ctypes import PYFUNCTYPE, byref, c_char_p, c_int32, c_int64, c_size_t, c_uint8, c_uint16, c_uint64, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sumfact import Device, Mesh, Operator, Solver, Space, Term, Vector


class Managed(ctypes.Structure):
    """DLPack's DLManagedTensorVersioned."""

    _fields_ = (
        *[("major", c_int32), ("minor", c_int32), ("context", c_void_p), ("deleter", c_void_p), ("flags", c_uint64)],
        *[("data", c_void_p), ("kind", c_int32), ("index", c_int32), ("axes", c_int32)],
        *[("code", c_uint8), ("bits", c_uint8), ("lanes", c_uint16)],
        *[("shape", ctypes.POINTER(c_int64)), ("strides", c_void_p), ("offset", c_uint64)],
    )


NAME, USED = b"dltensor_versioned", b"used_dltensor_versioned"
capsule_new = PYFUNCTYPE(ctypes.py_object, c_void_p, c_char_p, c_void_p)(("PyCapsule_New", ctypes.pythonapi))
capsule_get = PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))
capsule_name = PYFUNCTYPE(c_int32, ctypes.py_object, c_char_p)(("PyCapsule_SetName", ctypes.pythonapi))

CALLS = {
    "stream": ("cuStreamCreate", "hipStreamCreateWithFlags"),
    "wait": ("cuStreamSynchronize", "hipStreamSynchronize"),
    "allocate": ("cuMemAlloc_v2", "hipMalloc"),
    "upload": ("cuMemcpyHtoDAsync_v2", "hipMemcpyHtoDAsync"),
    "download": ("cuMemcpyDtoHAsync_v2", "hipMemcpyDtoHAsync"),
    "event": ("cuEventCreate", "hipEventCreateWithFlags"),
    "record": ("cuEventRecord", "hipEventRecord"),
    "follow": ("cuStreamWaitEvent", "hipStreamWaitEvent"),
}


class Peer:
    """Another library on device 0, with a stream of its own."""

    def __init__(self, backend: str, library: ctypes.CDLL) -> None:
        self.backend, self.library, self.stream = backend, library, c_void_p()
        self.call("stream", byref(self.stream), 1)

    def call(self, name: str, *arguments: Any) -> None:
        assert getattr(self.library, CALLS[name][self.backend == "hip"])(*arguments) == 0

    def upload(self, address: int, values: Any) -> None:
        self.call("upload", c_void_p(address), c_void_p(values.ctypes.data), c_size_t(values.nbytes), self.stream)

    def download(self, address: int, *, wait: bool = True) -> Any:
        values = np.zeros_like(X)
        self.call("download", c_void_p(values.ctypes.data), c_void_p(address), c_size_t(values.nbytes), self.stream)
        if wait:
            self.call("wait", self.stream)
        return values

    def consume(self, vector: Vector) -> Managed:
        capsule = vector.__dlpack__(stream=self.stream.value, max_version=(1, 0))
        managed = Managed.from_address(capsule_get(capsule, NAME))
        capsule_name(capsule, USED)
        return managed


class PeerArray:
    """An array of the peer's, 8 bytes into its allocation. Its values are still on their way."""

    def __init__(self, peer: Peer, values: Any, index: int = 0) -> None:
        self.peer, start, shape = peer, c_void_p(), (c_int64 * 1)(len(values))
        peer.call("allocate", byref(start), c_size_t(values.nbytes + 8))
        self.address, self.place = start.value + 8, (2 if peer.backend == "cuda" else 10, index)
        self.managed = Managed(1, 0, None, None, 0, start, *self.place, 1, 2, 64, 1, shape, None, 8)
        peer.upload(self.address, values)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.place

    def __dlpack__(self, *, stream: int, max_version: tuple[int, int]) -> Any:
        if stream != self.peer.stream.value:
            event = c_void_p()
            self.peer.call("event", byref(event), 2)
            self.peer.call("record", event, self.peer.stream)
            self.peer.call("follow", c_void_p(stream), event, 0)
        return capsule_new(ctypes.addressof(self.managed), NAME, None)


@pytest.fixture(scope="module", params=["cuda", "hip"])
def peer(request: pytest.FixtureRequest) -> Iterator[Peer]:
    try:
        library = ctypes.CDLL("libstand-in.so")
    except OSError:
        pytest.skip("needs the stand-in for CUDA and HIP: source .ci/toolchains, and run with_stand_in pytest")
    context = c_void_p()
    assert library.cuDevicePrimaryCtxRetain(byref(context), 0) == library.cuCtxPushCurrent_v2(context) == 0
    yield Peer(request.param, library)
    assert library.cuCtxPopCurrent_v2(byref(context)) == 0


def problem(device: Device) -> tuple[Space, Operator]:
    space = Space(Mesh.unit_box([3, 2]), "h1", 2, device=device)
    return space, Operator(space, [Term.mass("1 + x")])


@pytest.fixture(scope="module")
def a(peer: Peer) -> Operator:
    return problem(Device(peer.backend))[1]


SPACE, ON_CPU = problem(Device("cpu"))
X, ONES = SPACE.interpolate("2 + x * y"), SPACE.interpolate(1)
AX = ON_CPU @ X


def transfers(device: Device) -> tuple[int, int]:
    return device.counters().uploads, device.counters().downloads


def test_the_peers_arrays_are_used_in_order_and_with_no_transfer(peer: Peer, a: Operator) -> None:
    x, y, before = PeerArray(peer, X), PeerArray(peer, ONES), transfers(a.device)
    assert a.apply(x, out=y, add=True) is y
    assert_allclose(peer.download(y.address), 1 + AX)
    a.apply(x, out=x)
    assert_allclose(peer.download(x.address), AX)
    assert transfers(a.device) == before


def test_a_consumers_stream_waits_for_the_result(peer: Peer, a: Operator) -> None:
    x, before = Vector(PeerArray(peer, X), device=a.device), transfers(a.device)
    memory, managed = a.device.counters().allocated_bytes, peer.consume(a @ x)
    assert (managed.kind, managed.index) == x.__dlpack_device__() == PeerArray(peer, X).place
    assert (managed.axes, managed.shape[0], managed.code, managed.bits) == (1, len(X), 2, 64)
    assert_allclose(peer.download(managed.data + managed.offset), AX)
    assert transfers(a.device) == before and a.device.counters().allocated_bytes > memory
    ctypes.CFUNCTYPE(None, c_void_p)(managed.deleter)(ctypes.addressof(managed))
    assert a.device.counters().allocated_bytes == memory


def test_what_a_consumer_writes_is_seen(peer: Peer, a: Operator) -> None:
    x = Vector(ONES, device=a.device)
    assert_allclose(x, ONES)
    peer.upload(peer.consume(x).data, X)
    peer.call("wait", peer.stream)
    assert_allclose(x, X)
    assert_allclose(np.from_dlpack(x, device="cpu"), X)


def test_a_device_on_the_peers_stream_does_not_wait(peer: Peer) -> None:
    a = problem((Device.from_cuda_stream if peer.backend == "cuda" else Device.from_hip_stream)(peer.stream.value))[1]
    x, y = PeerArray(peer, X), PeerArray(peer, ONES)
    a.apply(x, out=y, add=True)
    late = peer.download(x.address, wait=False)
    a.apply(x, out=y, add=True)
    has_waited = late.any()
    assert_allclose(peer.download(y.address), 1 + 2 * AX)
    assert late.any() and not has_waited


def test_a_shared_vector_stays_in_order_in_later_calls(peer: Peer, a: Operator) -> None:
    y = Vector(ONES, device=a.device)
    address = peer.consume(y).data
    a.apply(Vector(X, device=a.device), out=y)
    assert_allclose(peer.download(address), AX)


def test_a_stream_object_is_kept_and_a_vector_of_another_stream_is_waited_for(peer: Peer, a: Operator) -> None:
    class Stream:
        ptr = peer.stream.value

    stream = Stream()
    kept, device = weakref.ref(stream), getattr(Device, f"from_{peer.backend}_stream")(stream)
    del stream
    y, other = Vector(ONES, device=a.device), problem(device)[1]
    other.apply(Vector(X, device=device), out=y)
    assert_allclose(y, AX)
    assert kept() is not None


def test_solves_take_device_and_host_arrays(peer: Peer, a: Operator) -> None:
    solver, out = Solver(a), PeerArray(peer, ONES)
    solver.solve(PeerArray(peer, AX), out=out)
    assert_allclose(peer.download(out.address), X, rtol=1e-8)
    u = solver.solve(AX)[0]
    assert isinstance(u, np.ndarray)
    assert_allclose(u, X, rtol=1e-8)


def test_an_array_on_another_device_is_refused(peer: Peer, a: Operator) -> None:
    for operator, x in [(a, PeerArray(peer, X, index=1)), (ON_CPU, PeerArray(peer, X))]:
        with pytest.raises(ValueError, match="move it there"):
            operator @ x


def test_repeated_calls_neither_allocate_nor_free(peer: Peer, a: Operator) -> None:
    x, solver = Vector(X, device=a.device), Solver(a)

    def calls() -> int:
        assert_allclose(a @ X, AX)
        assert_allclose(solver.solve(a @ x)[0], X, rtol=1e-8)
        return peer.library.stand_in_memory_calls()

    calls()
    assert calls() == calls()


def test_a_result_that_its_consumer_still_reads_is_not_reused(peer: Peer, a: Operator) -> None:
    x, ones = Vector(X, device=a.device), Vector(ONES, device=a.device)
    managed = peer.consume(a @ x)
    values = peer.download(managed.data, wait=False)
    ctypes.CFUNCTYPE(None, c_void_p)(managed.deleter)(ctypes.addressof(managed))
    np.asarray(a @ ones)
    peer.call("wait", peer.stream)
    assert_allclose(values, AX)


def test_a_tensor_need_not_be_on_the_current_device(peer: Peer, monkeypatch: pytest.MonkeyPatch) -> None:
    current = [0]

    @contextlib.contextmanager
    def switch(device: Any) -> Iterator[None]:
        context = c_void_p()
        peer.library.cuDevicePrimaryCtxRetain(byref(context), device.index)
        peer.library.cuCtxPushCurrent_v2(context)
        peer.library.hipSetDevice(device.index)
        current.append(device.index)
        try:
            yield
        finally:
            current.pop()
            peer.library.cuCtxPopCurrent_v2(byref(context))
            peer.library.hipSetDevice(current[-1])

    class Stream:
        device, cuda_stream = types.SimpleNamespace(type="cuda", index=1), 0

    class Tensor(PeerArray):
        """Refuses as PyTorch's does."""

        device = Stream.device

        def __dlpack__(self, **options: Any) -> Any:
            if current[-1] != self.device.index:
                raise BufferError("the tensor is not on the current device")
            return super().__dlpack__(**options)

    cuda = types.SimpleNamespace(device=switch, Stream=Stream)
    monkeypatch.setitem(sys.modules, "torch", types.SimpleNamespace(Tensor=Tensor, cuda=cuda))
    for device in [Device(f"{peer.backend}:1"), getattr(Device, f"from_{peer.backend}_stream")(Stream())]:
        with switch(Stream.device):
            x = Tensor(Peer(peer.backend, peer.library), X, index=1)
        assert_allclose(problem(device)[1] @ x, AX)
        assert current == [0]


def test_the_vendors_wheels_are_found_with_no_variable_set(peer: Peer, tmp_path: Path) -> None:
    maps = Path("/proc/self/maps").read_text().split()
    stand_in = next(path for path in maps if path.endswith("libstand-in.so"))
    driver, compiler = {
        "cuda": ("driver/libcuda.so.1", "nvidia/cuda_nvrtc/lib/libnvrtc.so.12"),
        "hip": ("_rocm_sdk_core/lib/libamdhip64.so.6", "_rocm_sdk_core/lib/libhiprtc.so.6"),
    }[peer.backend]

    def run_with(library: str) -> subprocess.CompletedProcess[str]:
        (tmp_path / library).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / library).symlink_to(stand_in)
        code = f"import sys; sys.path = {[*sys.path, str(tmp_path)]}; import sumfact; print(sumfact.Device(threads=1))"
        variables = {"LD_LIBRARY_PATH": str(tmp_path / "driver")}
        return subprocess.run([sys.executable, "-c", code], env=variables, capture_output=True, text=True, check=True)

    without = run_with(driver)
    assert "<Device cpu:0" in without.stdout and f"Notice: running on cpu, since {peer.backend}" in without.stderr
    complete = run_with(compiler)
    assert f"<Device {peer.backend}:0" in complete.stdout and not complete.stderr


def test_vectors_stay_on_an_opencl_device() -> None:
    if "OCL_ICD_VENDORS" not in os.environ:
        pytest.skip("needs OpenCL: source .ci/toolchains, and run with_pocl pytest")
    a = problem(Device("opencl"))[1]
    x = Vector(X, device=a.device)
    before = transfers(a.device)
    a.apply(x, out=x)
    y = a @ x
    assert transfers(a.device) == before
    assert_allclose(y, ON_CPU @ AX)
    assert_allclose(a @ X, AX)
    with pytest.raises(BufferError, match="numpy.asarray"):
        y.__dlpack__()


def test_cupy_arrays_go_in_and_out_with_no_transfer() -> None:
    cupy = pytest.importorskip("cupy", reason="needs CuPy and a GPU")
    a = problem(Device("hip" if cupy.cuda.runtime.is_hip else "cuda"))[1]
    before = transfers(a.device)
    with cupy.cuda.Stream(non_blocking=True):
        x, y = 2 * cupy.asarray(X), cupy.ones(len(X))
        a.apply(x, out=y, add=True)
        total = (y + cupy.from_dlpack(a @ x)).get()
    assert_allclose(total, 1 + 4 * AX)
    assert transfers(a.device) == before
