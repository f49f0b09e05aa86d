"""What the real uv leaves of real packages after a repair with --env-only, and the way back from there."""

import pytest

from tests.full.test_real_locked_projects import RTX_5090, uv_project  # noqa: F401


@pytest.mark.parametrize(("requirement", "machine"), [("onnxruntime==1.22.0", {}), ("torch==2.6.0", RTX_5090)])
def test_undo_restores_what_a_run_and_a_sync_have_wrecked(online, request, requirement, machine):
    online.play(**machine)
    project = request.getfixturevalue("uv_project")(requirement, "numpy")
    start = "import {0}; {0}.__version__".format(requirement.partition("==")[0])
    project.tool("run", "python", "-B", "-c", start)
    before = project.files(), project.environment.contents()
    fixed = project.gpuenv("fix", "--yes", "--env-only")
    assert fixed.codes() == ["sync-reverts"], fixed
    assert "“uv run”" in fixed.finding("sync-reverts")["title"]

    project.tool("run", "python", "-B", "-c", "pass")
    project.sync()
    checked, repair = project.gpuenv("check"), project.gpuenv("history").json["repairs"][0]
    print(fixed.finding("sync-reverts")["evidence"], checked.codes(), repair["since"])
    assert checked.code == 1
    assert (repair["state"], repair["reason"]) == ("reverted", None)
    assert project.gpuenv("fix", "--dry-run").json["steps"]

    assert project.gpuenv("undo", "--yes").code == 0
    project.tool("run", "python", "-B", "-c", start)
    assert (project.files(), project.environment.contents()) == before
