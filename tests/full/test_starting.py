"""Starting from nothing but Python."""

import os
import sys

from tests.support.installing import copy_of_project, opens_a_window


def test_run_py_sets_itself_up_then_prints_runs_or_opens(online, broken, display):
    run_py = [os.path.realpath(sys.executable), copy_of_project(online.folder / "my project") / "run.py"]
    online.environ["VIRTUAL_ENV"] = str(broken.prefix)
    first = online.run(run_py)
    assert first.code == 1
    assert "Setting up" in first.err
    assert "can't find cuDNN 9" in first.out
    second = online.run([*run_py, "check", "--json"])
    assert second.err == ""
    assert second.json["environments"][0]["python"] == broken.python
    online.environ["DISPLAY"] = display
    assert opens_a_window(run_py, online)
