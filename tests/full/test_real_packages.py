"""Compares what a check says of real GPU packages with what their own imports and loaders say."""

import shutil
import subprocess

import pytest

from tests.full import package_cases
from tests.full.package_cases import CASES
from tests.support.computer import Environment, closed_port_url

# Each of these is judged from its binaries alone.
WITHOUT_AN_ENTRY = {
    "autoawq-kernels",
    "faiss-gpu-cu12",
    "mxnet-cu117",
    "spconv-cu120",
    "torchaudio",
    "torchvision",
    "warp-lang",
}
NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "HF_HUB_OFFLINE": "1",
    "UNSLOTH_DISABLE_STATISTICS": "1",
    "PYANNOTE_METRICS_ENABLED": "0",
}


@pytest.fixture(scope="module", params=CASES, ids=lambda case: case.name)
def case(request):
    return request.param


@pytest.fixture(scope="module")
def built(case, driver, tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    try:
        package_cases.build(case, folder / "venv", driver)
        yield Environment(folder / "venv")
    finally:
        shutil.rmtree(folder)


@pytest.fixture
def environment(computer, case, built):
    """Return the case's environment, activated on a computer that has the case's GPU and driver."""
    version, cuda = case.driver
    computer.play(gpus=[case.gpu], driver=version, cuda=cuda)
    computer.environ.update(package_cases.search_paths(case, built.prefix, computer.driver))
    return built


def without_network(command):
    """Return the command in a network namespace of its own, where the system allows one."""
    unshare = [shutil.which("unshare") or "false", "--map-current-user", "--net"]
    allowed = subprocess.run([*unshare, "true"], capture_output=True).returncode == 0
    return [*unshare, *command] if allowed else command


def test_the_package_itself_says_what_the_case_expects(computer, case, environment):
    computer.environ.update(NO_TELEMETRY, HTTP_PROXY=closed_port_url().removesuffix("/simple"))
    judged = computer.run(without_network([environment.python, "-B", "-c", case.judge]))
    assert (judged.code == 0) == case.works, judged.err
    assert case.failure in judged.out + judged.err


def test_check_agrees_with_the_package(computer, case, environment):
    findings = computer.on(environment, "check").json["findings"]
    unexamined = [finding.get("package") for finding in findings if finding["code"] == "not-checked"]
    problems = [
        finding
        for finding in findings
        if finding["severity"] in ("error", "warning") and finding["code"] != "not-checked"
    ]
    if not case.works:
        assert case.package in [problem.get("package") for problem in problems], findings
        return
    assert [finding for finding in findings if finding["severity"] == "error"] == []
    assert [problem for problem in problems if problem.get("package") not in (None, *case.also_broken)] == []
    if case.package in unexamined:
        # That is no false alarm, but it is no agreement either, so it is counted apart from the passes.
        pytest.skip(f"The check says that it did not examine {case.package}.")


def test_half_of_the_cases_are_healthy():
    assert sum(case.works for case in CASES) == len(CASES) // 2


def test_the_cases_cover_many_packages():
    packages = {case.package for case in CASES}
    assert len(CASES) >= 30
    assert len(packages) >= 15
    assert len(packages & WITHOUT_AN_ENTRY) >= 5
