"""Makes a framework compute on one kind of device, with no fallback, and checks its answers.

Usage: framework_test.py FILE GPU|CPU [--no-compiling] [ARGUMENT...]

FILE is a package's gpu_check.py, or gpu_checks/with_libraries.py. The arguments go to its class `Framework`.
"""

import os
import random
import sys
import traceback

sys.path.insert(0, os.path.dirname(os.path.abspath(__file__)))  # an embedded Python does not add it

from gpu_checks import answer, load
from gpu_checks.checks import CHECKS
from gpu_checks.loaded import loaded_libraries
from gpu_checks.operations import NotOffered

_NEED_A_COMPILER = ("modulo", "compiled")  # from 2.9 TensorFlow compiles its kernel for the modulo as it runs


def main(file: str, kind: str, *more: str) -> None:
    arguments = [word for word in more if word != "--no-compiling"]
    sys.stdout = sys.stderr  # ONNX Runtime prints why it could not use the GPU
    random.seed(0)
    answer(pid=os.getpid())
    check = "start"
    try:
        framework = load(file).Framework(kind, *arguments)
        answer(check=check, loaded=loaded_libraries(), preloaded_by=framework.preloaded_by)
        for check, run in CHECKS:
            try:
                if check in _NEED_A_COMPILER and "--no-compiling" in more:
                    raise NotOffered
                run(framework)
                answer(check=check, loaded=loaded_libraries())
            except NotOffered:
                answer(check=check, offered=False)
    except (Exception, SystemExit) as error:
        traceback.print_exc()
        answer(check=check, error=type(error).__name__, message=str(error)[:4000], loaded=loaded_libraries())


if __name__ == "__main__":
    main(*sys.argv[1:])
