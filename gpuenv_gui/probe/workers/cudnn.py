"""Asks a cuDNN which version it is. That needs no driver."""

import ctypes

from gpuenv_gui.host.worker import answer_json


def main(*paths: str) -> None:
    """Loads each file in turn, and asks the last."""
    library = [ctypes.CDLL(path) for path in paths][-1]
    for field, function in (("version", "cudnnGetVersion"), ("cuda", "cudnnGetCudartVersion")):
        query = getattr(library, function)
        query.restype = ctypes.c_size_t
        answer_json(f'{{"{field}": {query()}}}')  # this runs for each environment, and json is slow to import
