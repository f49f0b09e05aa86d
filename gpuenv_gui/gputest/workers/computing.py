"""Copies to a GPU, and runs our own kernel there, with every answer checked."""

import ctypes
import random
import time
from array import array
from ctypes import c_uint32, c_uint64, c_void_p

from gpuenv_gui.bundled import resource
from gpuenv_gui.host.libcuda import LibCuda

COUNT = 250_000  # not a multiple of BLOCK, so the kernel's bounds check is used too
BLOCK = 256
FACTOR = 2_654_435_761  # odd, so that an error in any round reaches the result
_BYTES = COUNT * 4


class WrongAnswer(Exception):
    pass


class NothingWritten(Exception):
    pass


class Buffer:
    """On the GPU. It is freed as the process ends."""

    def __init__(self, cuda: LibCuda, size: int) -> None:
        self._cuda, self._copy = cuda, ctypes.create_string_buffer(size)
        self.address = cuda.get("cuMemAlloc_v2", size)

    def write(self, data: bytes) -> float:
        """Copy the data to the GPU, and return the seconds taken."""
        started = time.perf_counter()
        self._cuda.call("cuMemcpyHtoD_v2", self.address, data, len(data))
        self._cuda.call("cuCtxSynchronize")
        return time.perf_counter() - started

    def read(self) -> tuple[bytes, float]:
        started = time.perf_counter()
        self._cuda.call("cuMemcpyDtoH_v2", self._copy, self.address, len(self._copy))
        seconds = time.perf_counter() - started
        return self._copy.raw, seconds


class Kernel:
    def __init__(self, cuda: LibCuda) -> None:
        self._cuda = cuda
        self._source, self._result = Buffer(cuda, _BYTES), Buffer(cuda, _BYTES)
        module = cuda.get("cuModuleLoadData", resource("ptx", "mix.ptx").read_bytes())
        self._function = cuda.get("cuModuleGetFunction", module, b"mix")
        self._rounds, self._expected = 1, b""

    def prepare(self, rounds: int) -> None:
        """Upload new numbers. The CPU needs no loop: the rounds add up to one product and a geometric series."""
        numbers = array("I", random.randbytes(_BYTES))
        self._source.write(numbers.tobytes())
        power = pow(FACTOR, rounds, 2**32)
        series = (pow(FACTOR, rounds, (FACTOR - 1) << 32) - 1) // (FACTOR - 1)
        expected = array("I", ((number * power + index * series) % 2**32 for index, number in enumerate(numbers)))
        self._rounds, self._expected = rounds, expected.tobytes()

    def launch(self) -> float:
        """Run the kernel, check its answer, and return the seconds that the GPU took."""
        blank = bytes(_BYTES)
        self._result.write(blank)
        addresses = map(c_uint64, (self._source.address, self._result.address))
        values = (*addresses, *map(c_uint32, (FACTOR, COUNT, self._rounds)))
        parameters = (c_void_p * len(values))(*map(ctypes.addressof, values))
        started = time.perf_counter()
        self._cuda.call(
            "cuLaunchKernel", self._function, -(-COUNT // BLOCK), 1, 1, BLOCK, 1, 1, 0, None, parameters, None
        )
        self._cuda.call("cuCtxSynchronize")
        seconds = time.perf_counter() - started
        found, _ = self._result.read()
        if found == blank:
            raise NothingWritten
        require_same(found, self._expected)
        return seconds


def require_same(found: bytes, expected: bytes) -> None:
    if found != expected:
        wrong = int.from_bytes(found, "little") ^ int.from_bytes(expected, "little")
        first = ((wrong & -wrong).bit_length() - 1) // 8
        raise WrongAnswer(f"{wrong.bit_count()} of {len(found) * 8} bits differ, from byte {first}")
