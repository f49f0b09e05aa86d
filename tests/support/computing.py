"""Miniature frameworks that compute in plain Python, for the GPU test's steps."""

# WRONG names what these get wrong.
ARRAY = """
import ctypes, math, os, random as chance, sys, time
from types import SimpleNamespace as Space
WRONG = os.environ.get("WRONG", "")
print("sees", os.environ.get("CUDA_VISIBLE_DEVICES"), file=sys.stderr)
if WRONG.startswith("import "): raise ImportError(WRONG[7:])
if WRONG.startswith("load "): ctypes.CDLL(WRONG[5:])
def each(change, *all):
    if not isinstance(all[0], list): return change(*all)
    return [each(change, *parts) for parts in zip(*(x if isinstance(x, list) else [x] * len(all[0]) for x in all))]
def by(change): return lambda self, other: array(each(change, self.rows, getattr(other, "rows", other)))
class array:
    def __init__(self, rows, *_, **__): self.rows = rows
    def tolist(self): return self.rows
    def mean(self): return sum(map(sum, self.rows)) / len(self.rows)
    T = property(lambda self: array([list(column) for column in zip(*self.rows)]))
    __mul__ = __rmul__ = by(lambda a, b: a * b)
    __sub__, __truediv__ = by(lambda a, b: a - b), by(lambda a, b: a / b)
    __mod__ = by(lambda a, b: a % b + (WRONG == "modulo"))
    def __matmul__(self, other):
        if WRONG == "abort": os.kill(os.getpid(), 0xC0000409 - 2**32 if os.name == "nt" else 9)
        if WRONG == "hang": time.sleep(600)
        if WRONG.startswith("raise "): raise RuntimeError(WRONG[6:])
        rows = [[sum(a * b for a, b in zip(row, column)) for column in zip(*other.rows)] for row in self.rows]
        rows[5][0] += {"sum": 1, "nan": float("nan")}.get(WRONG, 0)
        return array(rows)
"""
CUPY = """
cuda = Space(runtime=Space(getDeviceCount=lambda: WRONG != "device"))
def normal(count): return array([chance.gauss(0, WRONG != "random") for _ in range(count)])
random = Space(RandomState=lambda seed: Space(standard_normal=normal))
def ElementwiseKernel(*source):
    if WRONG == "compiled": raise RuntimeError("nvrtc: error: failed to open libnvrtc-builtins.so.12.4")
    return lambda numbers: array(each(math.lgamma, numbers.rows))
"""
TORCH = """
tensor, version, cuda = array, Space(), Space(init=lambda: None)
backends = Space(cudnn=Space(is_acceptable=lambda batch: WRONG != "no cudnn"))
def conv2d(image, kernel): raise RuntimeError("Loaded runtime CuDNN library: 9.0.0 but source was compiled with: 9.5.1")
nn = Space(functional=Space(conv2d=conv2d))
"""


def torch_wheel(wheels, version, cuda):
    files = {"torch/__init__.py": ARRAY + TORCH, "torch/version.py": f"__version__ = {version!r}\ncuda = {cuda!r}\n"}
    return wheels.wheel("torch", version, files)
