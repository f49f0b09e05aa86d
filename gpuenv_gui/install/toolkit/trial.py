"""Has a toolkit compile a small kernel, which needs no GPU."""

import os
import re
import tempfile
from pathlib import Path

from gpuenv_gui.host.system import Host
from gpuenv_gui.model.text import msg
from gpuenv_gui.model.toolkit import Trial

_TIME_LIMIT = 120
_SOURCE = """#include <cuda_runtime.h>
#include <cublas_v2.h>
#include <cmath>
__global__ void twice(float *values) { values[threadIdx.x] *= 2; }
"""


def try_compiling(host: Host, nvcc: str) -> Trial:
    """`host` has the variables that a build would have. A failure is most often the C++ compiler's."""
    windows = host.system == "windows"
    named = None if windows else host.environ.get("CC")  # PyTorch passes this on to nvcc
    if not (named or host.environ.get("NVCC_CCBIN") or host.which("cl" if windows else "gcc")):
        return Trial("skipped", msg("nvcc runs. It was not asked to compile, since no C++ compiler is on PATH."))
    try:
        with tempfile.TemporaryDirectory(prefix="gpuenv-", ignore_cleanup_errors=True) as folder:
            source, product = Path(folder, "trial.cu"), Path(folder, "trial.o")
            source.write_text(_SOURCE, encoding="ascii")
            command = [nvcc, *(["-ccbin", named] if named else []), "-c", str(source), "-o", str(product)]
            outcome = host.run(command, _TIME_LIMIT)
            if outcome.ok and os.path.isfile(product):
                return Trial("passed", msg("nvcc compiled a small test kernel."))
    except OSError as error:
        return Trial("skipped", msg("nvcc runs. It was not asked to compile ({cause}).", cause=error.strerror))
    complaint = re.search(r"^.*\b(error|fatal)\b.*", f"{outcome.stderr}\n{outcome.stdout}", re.MULTILINE)
    cause = complaint[0].strip()[:400] if complaint else outcome.problem
    return Trial("failed", msg("nvcc could not compile a small test kernel: {cause}", cause=cause))
