"""bitsandbytes' own rules."""

from collections.abc import Iterator

from msgspec.structs import replace

from gpuenv_gui.diagnose.add_on_findings import cuda_torch, without_cuda
from gpuenv_gui.diagnose.package_rules import PackageRules
from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.model.actions import RunPython
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.snapshot import GpuPackage
from gpuenv_gui.model.text import msg, paragraph
from gpuenv_gui.model.versions import major, release

_UPGRADE = RunPython("-m pip install --upgrade --no-deps bitsandbytes")


class Rules(PackageRules):
    def check_add_on(self, subject: Subject, package: GpuPackage) -> Iterator[Finding]:
        torch = cuda_torch(subject.environment)
        if torch is None:  # that is PyTorch's finding
            return
        upgrade = msg("Install its newest release, and check again.")
        if package.cuda_build is False:
            # Releases before 0.43 hold Linux's libraries alone, and pip installs them on Windows too.
            lacking = msg("It has no CUDA library for this operating system.")
            yield replace(without_cuda(subject, lacking, upgrade, [_UPGRADE]), requirements=(package.distribution,))
            return
        if "lacks" not in package.facts or not package.cuda_build:
            return
        wanted, shipped = package.facts["lacks"], package.facts.get("shipped", "").split()
        seen = [msg("It has libraries for CUDA {versions}.", versions=", ".join(shipped))]
        if override := package.facts.get("override"):
            title = msg(
                "{framework} has no library for BNB_CUDA_VERSION={value}", framework=subject.title, value=override
            )
            advice = msg("Remove the setting {variable}, and check again.", variable="BNB_CUDA_VERSION")
            yield subject.finding("package-conflict", "framework", title, advice, seen)
            return
        title = msg("{framework} has no library for CUDA {cuda}", framework=subject.title, cuda=wanted)
        seen.append(msg("{framework} was built for CUDA {cuda}.", framework=torch.title, cuda=wanted))
        is_outdated = all(release(cuda) < release(wanted) for cuda in shipped)
        advice = upgrade if is_outdated else msg("Use a PyTorch that was built for one of its CUDAs.")
        if same_major := [cuda for cuda in shipped if major(cuda) == major(wanted)]:
            nearest = min(same_major, key=lambda cuda: abs(release(cuda)[1] - release(wanted)[1]))
            instead = msg("Or set BNB_CUDA_VERSION to {value}.", value=nearest.replace(".", ""))
            advice = paragraph([advice, instead])
        finding = subject.finding(
            "package-conflict", "framework", title, advice, seen, actions=[_UPGRADE] * is_outdated
        )
        yield replace(finding, requirements=(package.distribution,))
