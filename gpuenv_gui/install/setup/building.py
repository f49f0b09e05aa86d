"""Builds a wheel from source for a new environment, against its framework and with a CUDA toolkit where needed."""

import os
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from gpuenv_gui.download.indexes import Sources
from gpuenv_gui.host.capacity import free_memory, processors
from gpuenv_gui.host.process import Outcome
from gpuenv_gui.host.system import Host
from gpuenv_gui.install.repack import repack
from gpuenv_gui.install.uv import EXCLUDES, REQUIREMENTS, root_cause, uv_build, uv_install
from gpuenv_gui.model.add_ons import SourceFacts
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.hosts import without_credentials
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import msg
from gpuenv_gui.model.toolkit import ToolkitPlan
from gpuenv_gui.packages.catalogue import EXTENDED_FRAMEWORK
from gpuenv_gui.packages.entries import entry_of
from gpuenv_gui.plan.add_ons import architectures, jobs_for
from gpuenv_gui.probe.toolkits import nvcc_in

_LOGS = "share/gpuenv"
_NOT_COMPILED_IN = ("setuptools", "wheel", "cython", "ninja", "cmake")  # so a build may have other releases of them
# The compiler's first complaint tells more than the tracebacks that follow it.
_CAUSES = (
    r"^.*(?:\bKilled\b|[Oo]ut of memory|No space left).*",
    r"^[^'\"\n]*\S ?: (?:fatal )?error(?: [A-Z]+\d+)?: .*|^.*\bnvcc fatal\b.*|^.*CMake Error.*\n.*",
    r"^\W*\w+Error: .*",
    r"^\s*error: (?!Failed to build).*",
)


@dataclass
class Builder:
    host: Host
    machine: Machine
    sources: Sources
    work: Path
    toolkit: ToolkitPlan | None = None  # once it is in place

    def wheel(self, name: str, archive: Path, facts: SourceFacts, environment: Environment) -> Path:
        host, into = self._prepared(name, facts, environment), self.new_folder()
        outcome = uv_build(host, self.sources, environment.python, archive, into, isolated=facts.is_isolated)
        wheel = next(into.glob("*.whl"), None)
        if not (outcome.ok and wheel):
            raise build_failure(name, outcome, environment)
        return wheel

    def editable_wheel(self, name: str, project: str, facts: SourceFacts, environment: Environment) -> Path:
        host, into = self._prepared(name, facts, environment), self.new_folder()
        words = ["--no-deps", "-e", project, *([] if facts.is_isolated else ["--no-build-isolation"])]
        outcome = uv_install(host, self.sources, environment.python, words, into)
        info = next(into.glob("*.dist-info"), None)
        wheel = repack(info, into, self.new_folder()) if outcome.ok and info else None
        if wheel is None:
            raise build_failure(name, outcome, environment)
        return wheel

    def new_folder(self) -> Path:
        self.work.mkdir(exist_ok=True)
        return Path(tempfile.mkdtemp(dir=self.work))

    def _prepared(self, name: str, facts: SourceFacts, environment: Environment) -> Host:
        """Return the host with the build's variables. Its tools stay out of the environment, which may pin others."""
        environ, first = dict(self.host.environ), []
        if not facts.is_isolated:
            tools = self._tools(facts, environment)
            environ["PYTHONPATH"] = str(tools)
            first += [str(tools / "bin"), str(tools / "Scripts")]
        if facts.compiles:
            jobs = environ.get("MAX_JOBS") or str(jobs_for(name, free_memory(self.host), processors()))
            environ = {"MAX_JOBS": jobs, "CMAKE_BUILD_PARALLEL_LEVEL": jobs, **environ}
            environ |= dict.fromkeys(facts.switches, "TRUE")
            if "VSCMD_ARG_TGT_ARCH" in environ:  # a developer's command prompt, in which builds insist on this
                environ["DISTUTILS_USE_SDK"] = "1"
        if facts.needs_toolkit:
            environ |= self._gpu_variables(name, environment)
        if facts.needs_toolkit and self.toolkit and (root := self.toolkit.root):
            environ |= dict.fromkeys(("CUDA_HOME", "CUDA_PATH", "CUDAToolkit_ROOT"), root)
            if nvcc := nvcc_in(self.host, Path(root)):
                environ["CUDACXX"] = nvcc
            if not os.path.exists(os.path.join(root, "bin/python3")):  # /usr/bin would hide the environment's Python
                first.append(os.path.join(root, "bin"))
        environ["PATH"] = os.pathsep.join([*first, *self.host.search_path()])
        return self.host.with_variables(environ, ())

    def _gpu_variables(self, name: str, environment: Environment) -> dict[str, str]:
        """Return the settings without which a build would compile for every GPU, or for none."""
        cudas = [framework.cuda for framework in environment.frameworks if framework.name == EXTENDED_FRAMEWORK]
        cudas += [self.toolkit.cuda] if self.toolkit else []
        targets = architectures(self.machine, [cuda for cuda in cudas if cuda])
        if not targets:
            return {}
        variables = {"CUDAARCHS": ";".join(re.sub(r"\D", "", target) for target in targets)}  # CMake's
        for package in (EXTENDED_FRAMEWORK, name):
            variables |= entry_of(package).build_variables(targets, self.host.environ)
        return variables

    def _tools(self, facts: SourceFacts, environment: Environment) -> Path:
        folder, into = self.new_folder(), self.new_folder()
        installed = {found.name for found in environment.distributions}.difference(_NOT_COMPILED_IN)
        (folder / REQUIREMENTS).write_text("\n".join(build_tools(facts, environment)), encoding="utf-8")
        (folder / EXCLUDES).write_text("\n".join([EXTENDED_FRAMEWORK, *installed]), encoding="utf-8")
        words = ["--directory", str(folder), "-r", REQUIREMENTS, "--excludes", EXCLUDES]
        outcome = uv_install(self.host, self.sources, environment.python, words, into)
        if not outcome.ok:
            raise Failure(msg("The tools for its build could not be installed: {cause}.", cause=root_cause(outcome)))
        return into


def build_tools(facts: SourceFacts, environment: Environment) -> list[str]:
    """Return what a build without isolation needs besides the environment's own packages."""
    named = ((line, canonicalize_name(Requirement(line).name)) for line in facts.build_requires)
    return [line for line, name in named if name in _NOT_COMPILED_IN or not environment.distribution(name)]


def build_failure(name: str, outcome: Outcome, environment: Environment) -> Failure:
    """Save the build's output in the environment, and return the failure with its likeliest cause."""
    output = without_credentials(f"{outcome.stdout}\n{outcome.stderr}").strip()
    log = Path(environment.prefix, _LOGS, f"{name}-build.log")
    log.parent.mkdir(parents=True, exist_ok=True)
    log.write_text(output + "\n", encoding="utf-8", errors="replace")
    found = next(filter(None, (re.search(pattern, output, re.MULTILINE) for pattern in _CAUSES)), None)
    cause = " ".join((found[0] if found else output.partition("hint:")[0]).split())[-300:] or outcome.problem
    return Failure(msg("Its build ended with “{cause}”. The whole output is in {path}.", cause=cause, path=log))
