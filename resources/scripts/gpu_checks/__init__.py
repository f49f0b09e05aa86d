"""The parts of the GPU test that every package shares. They run in the user's Python."""

import importlib.util
import json
import sys
from typing import Any


def answer(**fields: object) -> None:
    print("\n@gpuenv " + json.dumps(fields), file=sys.__stdout__, flush=True)


def load(file: str) -> Any:
    """Import a package's gpu_check.py by its path. On sys.path, our folders would shadow the real packages."""
    spec: Any = importlib.util.spec_from_file_location("gpu_check", file)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
