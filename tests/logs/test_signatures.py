"""Every signature against its own example, and the invariants of the data in resources/logs."""

import re

import pytest

from gpuenv_gui.diagnose import codes
from gpuenv_gui.knowledge.tables import table
from gpuenv_gui.logs import catalogue
from gpuenv_gui.logs.conditions import VERSIONED, _from_facts
from gpuenv_gui.logs.facts.packages import FRAMEWORKS, TOOLS
from gpuenv_gui.logs.observing import observe
from gpuenv_gui.logs.scoring import CERTAIN, LIKELY
from tests.support.logs import excerpt_of, explained, problems

CODES = list(catalogue.error_codes().items())
WRITTEN = [signature for signature in catalogue.signatures() if signature not in catalogue.error_codes().values()]
EVERY = [*catalogue.signatures(), *(kind.signature for kind in catalogue.library_kinds())]


def fault_of(signature):
    seen = observe(excerpt_of(signature.example))
    if signature.name not in [hit.signature.name for hit in (*seen.hits, *seen.hunches)]:
        return "does not match its example"
    result = explained(signature.example)
    if signature.noise and result.verdict != "harmless":
        return (
            f"is {result.verdict}: {problems(result)} {[mark.quote for mark in result.marks if mark.role != 'noise']}"
        )
    if signature.means:
        heaviest = max(signature.means, key=signature.means.get)
        wanted, found = catalogue.meanings()[heaviest].code, problems(result)
        if wanted not in (found[:1] if signature.means[heaviest] >= LIKELY and not signature.aftermath else found):
            return f"gives {found}, and not {wanted}"
    return None


def test_each_signature_explains_its_example():
    assert {signature.name: fault for signature in WRITTEN if (fault := fault_of(signature))} == {}


def test_each_error_code_is_recognised_by_name_and_by_text():
    lines = [(code, phrase) for _, code in CODES for phrase in code.says]
    lines += [
        (code, f"NVRM: Xid (PCI:0000:01:00): {number}, pid=1") for (family, number), code in CODES if family == "xid"
    ]
    missed = [
        line for code, line in lines if code.name not in [hit.signature.name for hit in observe(excerpt_of(line)).hits]
    ]
    assert missed == []
    assert {family for (family, _), _ in CODES} >= {"driver", "runtime", "cudnn", "cublas", "nvml", "xid"}


def test_names_are_unique_and_every_reference_leads_somewhere():
    names = [signature.name for signature in EVERY]
    assert sorted({name for name in names if names.count(name) > 1}) == []
    assert {name for signature in EVERY for name in signature.means} - catalogue.meanings().keys() == set()
    known = {
        *names,
        *(tag for signature in EVERY for tag in signature.tags),
        *_from_facts(observe(excerpt_of("text")).facts),
    }
    known |= {"windows", "linux", "wsl", "macos", "gpu-fits", "any-error"}
    known |= {*FRAMEWORKS, *(f"has:{name}" for name in (*FRAMEWORKS, *TOOLS))}
    conditions = [
        *(signature.when for signature in EVERY),
        *(meaning.unless for meaning in catalogue.meanings().values()),
    ]
    used = {name for listed in conditions for condition in listed for name in condition.lstrip("!").split("|")}
    assert {name for name in used - known if not VERSIONED.fullmatch(name)} == set()


def test_meanings_use_documented_codes_and_can_be_shown():
    for name, meaning in catalogue.meanings().items():
        assert meaning.code in codes.CODES, name
        shown = f"{meaning.title}{meaning.message(meaning.advice)}{meaning.message(meaning.ask or '')}"
        assert not re.search("[{}]", shown), name
    assert [signature.name for signature in EVERY if re.search("[{}]", signature.noise or "")] == []


@pytest.mark.parametrize("component", [name for name in table("sonames")[0] if name != "cuda"])
def test_each_cuda_library_has_a_row(component):
    assert component in [kind.name for kind in catalogue.library_kinds()]


def test_a_hunch_is_never_certain_and_needs_trouble_that_nothing_explains():
    assert max(weight for signature in EVERY if signature.hunch for weight in signature.means.values()) < CERTAIN
    assert problems(explained("I installed ptxas and dkms.")) == []
    assert problems(explained("Secure Boot is off.\nRuntimeError: CUDA out of memory.")) == ["out-of-memory"]
    assert problems(explained("Internal: Invoking ptxas not supported on Windows\nKeyError: 'x'")) == []
    assert problems(explained("RTX 5090, torch\nKeyError: 'x'")) == []
