"""Imports modules one after another, and stops at the first that fails.

Usage: import_test.py REQUEST

REQUEST is a JSON file with the fields of `_Request` in install/imports.py. Its folder takes all that is written.
"""

import importlib
import json
import os
import sys
import traceback

sys.path.insert(0, os.path.dirname(os.path.abspath(__file__)))  # an embedded Python does not add it

from gpu_checks import answer, isolation
from gpu_checks.binaries import Binaries, open_by_name


def main(request_file: str) -> None:
    with open(request_file, encoding="ascii") as file:
        request = json.load(file)
    sys.stdout = sys.stderr
    del sys.argv[1:]  # some packages parse the command line as they are imported
    check = "import 0"
    try:
        isolation.isolate(os.path.dirname(request_file), request["keeps_bytecode"])
        isolation.protect(request["protected"])
        for number, job in enumerate(request["jobs"]):
            check = f"import {number}"
            for framework in job["frameworks"]:
                importlib.import_module(framework)
            binaries = Binaries(job["binaries"])
            importlib.import_module(job["module"])
            answer(check=check)
            check = f"binaries {number}"
            binaries.raise_swallowed_failure()
            binaries.load_the_rest(job["preloaded"])
            open_by_name(job["libraries"], job["preloaded"])
            answer(check=check)
    except BaseException as error:
        told = traceback.format_exc()
        refused = [refusal for refusal in (isolation.REFUSAL, isolation.READ_ONLY) if refusal in told]
        kinds = {isolation.REFUSAL: "Offline", isolation.READ_ONLY: "ReadOnly"}
        answer(check=check, error=kinds[refused[0]] if refused else type(error).__name__, message=str(error)[:4000])
    os._exit(0)  # without waiting for the packages' threads, or running what they do at exit


if __name__ == "__main__":
    main(sys.argv[1])
