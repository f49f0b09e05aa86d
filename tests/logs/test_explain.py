"""What `explain` answers."""

import json

import pytest

from tests.support.log_cases import ASSERT, CASES, FACTORY, NO_IMAGE, smi
from tests.support.logs import explained, problems
from tools import score_logs


@pytest.mark.parametrize("name", CASES)
def test_the_cause_and_the_facts(name):
    case = CASES[name]
    result = explained(case.log)
    assert (result.verdict, problems(result)[:1]) == (("cause", [case.cause]) if case.cause else ("harmless", []))
    assert result.facts.items() >= case.facts.items()
    assert {finding.code for finding in result.findings} >= set(case.also)


def test_an_old_driver_is_moot_where_the_build_has_dropped_the_card():
    findings = explained(CASES["no driver would help a card that the build dropped"].log).findings
    assert [(finding.code, finding.follows) for finding in findings] == [
        ("gpu-too-old", None),
        ("driver-too-old", "gpu-too-old"),
    ]


def test_an_undecided_error_ranks_the_candidates_and_asks():
    result = explained(NO_IMAGE)
    assert result.verdict == "unknown"
    assert result.certain is False
    assert sorted(problems(result)) == ["gpu-too-new", "gpu-too-old"]
    assert {finding.severity for finding in result.findings} == {"warning"}
    assert "Which GPU" in str(result.question)


@pytest.mark.parametrize(
    "error",
    [
        "KeyError: 'weights'",
        "Traceback (most recent call last):",
        "Segmentation fault (core dumped)",
        "2024-05-06 07:08:10.000001: F frobnicate.cc:12] The widget is on fire",
        "E0506 07:08:10.000001 77 widget.cc:12] The widget is on fire",
        "the widget failed to start",
        "程序闪退了",
        "Process finished with exit code -1073741819",
        "进程已结束，退出代码为 -1073740791",  # noqa: RUF001
        "已杀死",
        "Bus error",
        "Floating point exception",
        "E: Sub-process /usr/bin/dpkg returned an error code (1)",
    ],
)
def test_an_unrecognised_error_is_never_harmless(error):
    for log in (error, f"{FACTORY}{error}\n", f"{error}\n{FACTORY}"):
        result = explained(log)
        assert result.verdict == "unknown", log
        assert [mark.quote for mark in result.marks if mark.role == "unrecognised"] == [error]


@pytest.mark.parametrize(
    "said",
    [
        "len(tf.config.list_physical_devices('GPU'))\n0",
        "tf.test.gpu_device_name()\n''",
        "GPU usage is 0%",
        "显卡占用率0",
    ],
)
def test_an_idle_gpu_is_not_harmless(said):
    assert explained(FACTORY + said).verdict == "unknown"


@pytest.mark.parametrize(
    "log",
    [
        "cupy 13.3.0, driver 470.82.01, CUDA 12.1\nKeyError: 'x'",  # that release has a build for CUDA 11 too
        'if "CUDA out of memory" in str(error):\nKeyError: 3',
        f"I have a GTX 1080 and an RTX 4090.\n{NO_IMAGE}",
        "/" * 5000,
    ],
    ids=["a guessed build", "code that handles an error", "an old card and a new one", "slashes"],
)
def test_no_cause_is_named_on_a_guess(log):
    assert explained(log).verdict == "unknown"


def test_a_text_that_shows_nothing_is_unknown():
    assert explained("Good morning.").verdict == "unknown"


def test_lines_are_marked_by_their_part():
    log = f"{FACTORY}epoch 1\n{ASSERT}RuntimeError: cuDNN error: CUDNN_STATUS_EXECUTION_FAILED\n"
    result = explained(log)
    assert [(mark.line, mark.role) for mark in result.marks] == [(1, "noise"), (3, "cause"), (4, "aftermath")]
    assert [result.excerpt[mark.start : mark.end] for mark in result.marks[1:]] == log.splitlines()[2:]
    assert "Reinstalling will not help" in str(result.findings[0].advice)


def test_one_hot_is_the_cause_when_named_and_a_suspect_when_not():
    log = "Windows 10, tensorflow 1.10\nfailed to query event: CUDA_ERROR_ILLEGAL_INSTRUCTION\n"
    named, unnamed = explained(f"{log}It is tf.one_hot."), explained(log)
    assert named.certain is True
    assert problems(named) == ["framework-bug"]
    assert "/cpu:0" in named.findings[0].commands[0]
    assert not unnamed.certain
    assert "framework-bug" in problems(unnamed)


def test_what_is_said_gives_way_to_what_is_shown():
    result = explained(
        f"My GPU is a GTX 1060, driver 470.\n{smi('570.86.10', '12.8', 'NVIDIA GeForce RTX 5090')}{NO_IMAGE}"
    )
    assert (problems(result)[0], result.facts["driver"]) == ("gpu-too-new", "570.86.10")
    difference = next(finding for finding in result.findings if finding.code == "environment-mismatch")
    assert "said to be GTX 1060, but the log shows NVIDIA GeForce RTX 5090" in str(difference.evidence[-1])


@pytest.mark.parametrize(
    "log",
    [
        "Loaded runtime CuDNN library: 8.0.5 but source was compiled with: 8.1.0.",
        "Loaded runtime CuDNN library: 8005 (compatibility version 8000) but source was compiled with 8100",
        "cuDNN version incompatibility: PyTorch was compiled against (8, 1, 0) but found runtime version (8, 0, 5).",
    ],
)
def test_both_cudnn_versions_are_spelt_out(log):
    assert "cuDNN 8.0.5 was loaded, and the program is built for 8.1.0" in str(explained(log).findings[0].advice)


def test_going_back_is_never_advised_for_a_new_card():
    advice = str(explained("Windows 10, RTX 3090, TensorFlow 1.15").findings[0].advice)
    assert "TensorFlow 2.10" in advice
    assert "must be ported" in advice
    assert "nvidia-tensorflow" in advice


@pytest.mark.parametrize(
    "text",
    [
        'File "train.py", line 3090, in main',
        "pid 4090 exited, step 3060, loss 0.5",
        "tensor of shape (2080, 1080), torch 2.1.0",
        "listening on port 5080, tensorflow 2.1",
        "E0100 07:08:09 hash a100/b200",
        "requires an RTX 3090 or newer",
    ],
)
def test_a_number_is_not_a_gpu(text):
    assert "gpu" not in explained(text).facts


@pytest.mark.parametrize(
    ("text", "version"),
    [
        ("torchvision 0.17.0 requires torch==2.2.0, but you have torch 2.4.1 which is incompatible.", "2.4.1"),
        ("xFormers was built for:\n    PyTorch 2.3.1+cu121 with CUDA 1201 (you have 2.2.0+cu118)", "2.2.0+cu118"),
        ("CUDA used to build PyTorch: 11.8\nPyTorch version: 2.0.1", "2.0.1"),
        ("It works with tensorflow 2.9 but not with tensorflow 2.12.", "2.12"),
        ("- **TensorFlow version**: 2.15.0.post1", "2.15.0.post1"),
        ("pytorch-lightning 1.9.0\ntensorflow-estimator 2.4.0", None),
    ],
)
def test_decoy_versions(text, version):
    assert explained(text).facts.get("framework_version") == version


def test_the_scoring_script_counts_causes_facts_and_false_alarms(tmp_path, capsys):
    cases = {
        "right": ("3080, tf1.14", {"cause": "gpu-too-new", "facts": {"gpu": "RTX 3080"}}),
        "fact": ("3080, tf1.14", {"cause": "gpu-too-new", "facts": {"os": "linux"}}),
        "alarm": (ASSERT, {"cause": "none"}),
    }
    for name, (log, expected) in cases.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "input.txt").write_text(log)
        (tmp_path / name / "expect.json").write_text(json.dumps(expected))
    assert not score_logs.score(tmp_path, quiet=False)
    assert "2 of 3 right, 1 with every fact; 1 certain and wrong; 1 with an error" in capsys.readouterr().out
