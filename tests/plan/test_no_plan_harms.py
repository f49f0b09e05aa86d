"""No candidate of a repair leaves a GPU package worse off. The judge here uses none of the planner's rules."""

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from packaging.specifiers import SpecifierSet

from gpuenv_gui.diagnose.diagnosis import diagnose
from gpuenv_gui.model.snapshot import Distribution, Framework, Library, Snapshot
from gpuenv_gui.packages.builds import builds_of
from gpuenv_gui.plan.described import other_machine
from gpuenv_gui.plan.proposal import repair_for
from tests.support.described_packages import SITE, environment, package

DRIVERS = {"470.256.02": 11, "535.183.01": 12, "570.86.10": 12, "580.95.05": 13}  # the newest CUDA that each runs
BUILDS = [build for build in builds_of("torch") if build.linux and "3.11" in build.linux.python and build.confirmed]
# As listed in bitsandbytes' wheels.
SHIPPED = {
    "0.44.1": "11.7 11.8 12.0 12.1 12.2 12.3 12.4 12.5",
    "0.45.2": "11.7 11.8 12.0 12.1 12.2 12.3 12.4 12.5 12.6",
    "0.46.0": "11.8 12.0 12.1 12.2 12.3 12.4 12.5 12.6 12.8",
    "0.48.0": "11.8 12.0 12.1 12.2 12.3 12.4 12.5 12.6 12.8 12.9 13.0",
}


def first(version):
    return int(version.split(".")[0])


def libraries_of(build):
    cuda, cudnn = first(build.cuda), first(build.cudnn)
    names = {"cublas": f"libcublas.so.{cuda}", "cudnn": f"libcudnn.so.{cudnn}"}
    owners = {"cublas": "nvidia-cublas" + f"-cu{cuda}" * (cuda < 13), "cudnn": f"nvidia-cudnn-cu{cuda}"}
    return {
        component: Library(name, component, "found", f"{SITE}/nvidia/{component}/lib/{name}", owner=owners[component])
        for component, name in names.items()
    }


@st.composite
def environments(draw):
    build = draw(st.sampled_from(BUILDS))
    lent, cuda = libraries_of(build), str(first(build.cuda))
    targets = build.linux.architectures
    torch = Framework("torch", build.version, "torch", SITE, True, build.cuda, None, targets, tuple(lent.values()))
    borrowed = draw(st.sampled_from([("cublas",), ("cublas", "cudnn")]))
    common = {"architectures": ("compute_50",), "binaries": (f"{SITE}/native.so",), "cuda": cuda}
    others = [
        package("borrower", *map(lent.get, borrowed), loads_after=draw(st.sampled_from([(), ("torch",)])), **common),
        package("pinner", loads_after=("torch",), **common),
        package("bitsandbytes", version=draw(st.sampled_from(list(SHIPPED))), loads_after=("torch",), **common),
        Framework("onnxruntime", "1.22.0", "onnxruntime-gpu", SITE, True, cuda, None, ("compute_50",), torch.libraries),
    ]
    made = environment(torch, *(other for other in others if draw(st.booleans())))
    pin = draw(st.sampled_from(["==", "<=", ">=", "~="])) + build.version
    requires = {"pinner": (f"torch{pin}",), "torch": tuple(library.owner for library in lent.values())}
    wheels = [Distribution(library.owner, f"{cuda}.1", SITE, "") for library in lent.values()]
    installed = [replace(found, requires=requires.get(found.name, ())) for found in made.distributions]
    return replace(made, distributions=(*installed, *wheels)), build, pin


def has_code(build, capability):
    gpu = int(capability.replace(".", ""))
    targets = [(target.split("_")[0], int(target.split("_")[1])) for target in build.linux.architectures]
    return any(number <= gpu and (kind == "compute" or number // 10 == gpu // 10) for kind, number in targets)


def harmed(before, old, pin, candidate):
    """Yield the packages that stay as they are, and lose something that they had."""
    new, moved = candidate.build, {move.name for move in candidate.moves}
    names = {library.name for library in libraries_of(new).values()}
    for user in before.gpu_users:
        if user.name == "torch" or user.distribution in moved:
            continue
        private = [wheel.requirement for wheel in candidate.proposal.private if wheel.hook == user.name]
        for library in user.libraries:
            is_there = library.name in names and first(new.cuda) == first(old.cuda)
            is_supplied = library.name not in names and any(line.startswith(library.owner) for line in private)
            if not (is_there or is_supplied):
                yield f"{user.name} loses {library.name}"
        if user.name == "pinner" and new.version not in SpecifierSet(pin):
            yield "pinner's pin is broken"
        if user.name == "bitsandbytes" and old.cuda in SHIPPED[user.version] and new.cuda not in SHIPPED[user.version]:
            yield "bitsandbytes has no library"


def test_no_candidate_makes_a_gpu_package_worse_off():
    judged = []

    @settings(max_examples=60)
    @given(environments(), st.sampled_from(["6.1", "7.0", "8.6", "12.0"]), st.sampled_from(list(DRIVERS)))
    def holds(described, capability, driver):
        before, old, pin = described
        machine = other_machine("linux", capability, driver)
        findings = diagnose(Snapshot(machine, (before,))).findings
        for problem in repair_for(machine, before, findings).problems:
            for candidate in problem.candidates if problem.subject.framework.name == "torch" else ():
                assert has_code(candidate.build, capability)
                assert first(candidate.build.cuda) <= DRIVERS[driver]
                assert list(harmed(before, old, pin, candidate)) == []
                judged.append(candidate)

    holds()
    assert any(candidate.moves for candidate in judged)
    assert any(candidate.proposal.private for candidate in judged)
