"""Loads one GPU package as a program would, and makes it compute if it has a gpu_check.py.

Usage: package_test.py REQUEST

REQUEST is a JSON file with the fields of `Request` in gputest/package_steps.py. Its folder takes all that is written.
"""

import importlib
import json
import os
import sys
import traceback
from typing import Any, Dict

sys.path.insert(0, os.path.dirname(os.path.abspath(__file__)))  # an embedded Python does not add it

from gpu_checks import answer, isolation, load
from gpu_checks.binaries import Binaries
from gpu_checks.loaded import loaded_libraries
from gpu_checks.operations import NotOffered, UnsupportedGpu


def compute(request: Dict[str, Any]) -> Dict[str, Any]:
    if not request["gpu_check"]:
        return {}
    try:
        return {"computed": load(request["gpu_check"]).compute(request["kind"], request["module"])}
    except NotOffered:
        return {}
    except UnsupportedGpu:
        return {"unsupported": True}


def main(request_file: str) -> None:
    with open(request_file, encoding="ascii") as file:
        request = json.load(file)
    sys.stdout = sys.stderr
    del sys.argv[1:]  # some packages parse the command line as they are imported
    answer(pid=os.getpid())
    check = "frameworks"
    try:
        isolation.isolate(os.path.dirname(request_file), request["keeps_bytecode"])
        for framework in request["frameworks"]:
            importlib.import_module(framework)
        answer(check=check)
        check = "import"
        binaries = Binaries(request["binaries"])
        if request["module"]:
            importlib.import_module(request["module"])
        binaries.raise_swallowed_failure()
        answer(check=check, loaded=loaded_libraries())
        check = "compute"
        outcome = compute(request)
        answer(check=check, loaded=loaded_libraries(), **outcome)
        check = "binaries"
        binaries.load_the_rest(request["preloaded"])
        answer(check=check, loaded=loaded_libraries())
    except (Exception, SystemExit) as error:
        traceback.print_exc()
        kind = "Offline" if isolation.REFUSAL in traceback.format_exc() else type(error).__name__
        answer(check=check, error=kind, message=str(error)[:4000], loaded=loaded_libraries())


if __name__ == "__main__":
    main(sys.argv[1])
