"""What two reports are compared by, listed in the order in which each depends on the one before."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from gpuenv_gui.knowledge.components import component_of_package
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.report import Report
from gpuenv_gui.model.snapshot import Environment, Framework, GpuPackage, Library
from gpuenv_gui.model.text import Text, msg, size_text, verbatim
from gpuenv_gui.packages.catalogue import FRAMEWORK_TITLES
from gpuenv_gui.packages.frameworks import is_cuda_package

BUILT_ON = "built-on"  # what a framework bears on if another GPU package loads it
_VISIBILITY = "CUDA_VISIBLE_DEVICES"
_SEARCH_PATHS = ("PATH", "LD_LIBRARY_PATH", "LD_PRELOAD")


class Fact(NamedTuple):
    key: str
    subject: Text
    value: Text
    bears_on: frozenset[str] = frozenset()  # links of the chain, CUDA components, frameworks and packages
    in_stack: bool = True


def machine_facts(report: Report) -> Iterator[Fact]:
    machine = report.snapshot.machine
    driver = machine.driver
    gpus = (f"{gpu.name} ({size_text(gpu.memory_bytes)})" if gpu.memory_bytes else gpu.name for gpu in machine.gpus)
    yield _fact("os", msg("System"), machine.os, "system")
    yield _fact("gpu", msg("GPU"), _joined(gpus), "gpu")
    yield _fact("driver", msg("Driver"), driver.version, "driver")
    yield _fact("driver_cuda", msg("Driver supports CUDA"), driver.cuda, "driver")
    if driver.kernel_module != driver.version:
        yield _fact("kernel_module", msg("Driver that is running"), driver.kernel_module, "driver")
    yield _fact(
        "libcuda", msg("The driver's CUDA library"), driver.cuda_file.path if driver.cuda_file else None, "driver"
    )
    if machine.visible_devices is not None:
        yield _fact(f"variable:{_VISIBILITY}", verbatim(_VISIBILITY), f'"{machine.visible_devices}"', "gpu")
    if machine.in_container:
        yield _fact("container", msg("Container"), machine.container or "container", "gpu")
    yield from _variables(report)
    toolkits = _joined(f"{toolkit.version or '?'} ({toolkit.root})" for toolkit in machine.toolkits)
    yield _fact("toolkits", msg("CUDA toolkits"), toolkits, "cuda")
    copies = _joined(f"{copy.version} ({copy.path})" for copy in machine.cudnn_copies)
    yield _fact("cudnn_copies", msg("Copies of cuDNN"), copies, "cudnn")
    yield from (fact._replace(in_stack=False) for fact in _system_facts(machine))


def environment_facts(environment: Environment, *, with_packages: bool = True) -> Iterator[Fact]:
    """Yield its facts. Without `with_packages`, GPU packages are only versions, as in an earlier release's report."""
    if with_packages and environment.application:
        yield _fact("application", msg("Application"), environment.application)
    yield _fact("python_version", msg("Python"), environment.python_version, "python")
    for framework in environment.frameworks:
        yield from _framework_facts(framework, environment)
    for gpu_package in environment.packages if with_packages else ():
        yield from _framework_facts(gpu_package, environment)
    own = {user.distribution for user in (environment.gpu_users if with_packages else environment.frameworks)}
    near = {"numpy", *(companion.name for framework in environment.frameworks for companion in framework.companions)}
    near |= {name for framework in environment.frameworks for name in framework.overwritten}
    for package in sorted(environment.distributions, key=lambda package: package.name):
        if package.name not in own:
            component = component_of_package(package.name)
            fact = _fact(f"package:{package.name}", verbatim(package.name), package.version, package.name)
            if package.damaged:
                fact = fact._replace(value=msg("{version}, damaged", version=package.version))
            related = ["companion"] if package.name in near - {"numpy"} else []
            if component:
                related = [component.name]
            in_stack = package.name in near or is_cuda_package(package.name)
            yield fact._replace(bears_on=fact.bears_on.union(related), in_stack=in_stack)
    yield _fact("python", msg("Environment"), environment.python)._replace(in_stack=False)


def _framework_facts(framework: Framework, environment: Environment) -> Iterator[Fact]:
    name, title = framework.name, FRAMEWORK_TITLES.get(framework.name, framework.name)
    package = f"{framework.distribution} {framework.version}"
    if framework.cuda:
        build = msg("{package}, for CUDA {cuda}", package=package, cuda=framework.cuda)
    else:
        build = msg("{package}, without CUDA", package=package) if framework.cuda_build is False else verbatim(package)
    if isinstance(framework, GpuPackage):
        title = framework.display_name or framework.distribution
        related = {"companion"} if framework.loads_after else set()
        yield Fact(
            f"package:{framework.distribution}",
            verbatim(title),
            build,
            frozenset({name, framework.distribution, *related}),
        )
    else:
        related = {BUILT_ON for other in environment.packages if name in other.loads_after}
        yield Fact(f"framework:{name}", verbatim(title), build, frozenset({name, *related}))
    for library in framework.libraries:
        if not library.is_part or library.state == "damaged":
            subject = msg("{library} for {framework}", library=library.name, framework=title)
            where = _where(library, environment)
            yield Fact(f"library:{name}:{library.name}", subject, where, frozenset({library.component}))
    if hook := environment.hook_for(name):
        subject = msg("Start-up hook for {framework}", framework=title)
        yield Fact(f"hook:{name}", subject, msg("Installed"), frozenset({"cudnn", "cuda"} if hook.preload else ()))


def _where(library: Library, environment: Environment) -> Text:
    """Return where a library is found. A wheel is named in place of its path, which differs between environments."""
    if library.state == "missing":
        return msg("Not found")
    path = library.path or ""
    inside = environment.prefix and path.startswith((f"{environment.prefix}/", f"{environment.prefix}\\"))
    place = library.owner or ("…" + path.removeprefix(environment.prefix) if inside else path)
    found = f"{library.version} ({place})" if library.version else place
    return msg("{version}, damaged", version=found) if library.state == "damaged" else verbatim(found)


def _variables(report: Report) -> Iterator[Fact]:
    for name, value in sorted(report.variables.items()):
        if name != _VISIBILITY:
            links = ("cuda", "cudnn", "libcuda") if name.upper() in _SEARCH_PATHS else ()
            yield _fact(f"variable:{name}", verbatim(name), value or '""', *links)


def _system_facts(machine: Machine) -> Iterator[Fact]:
    release, compiler = machine.os_release, machine.compiler
    yield _fact("distribution", msg("Linux distribution"), (release.name or release.id) if release else None)
    yield _fact("kernel", msg("Kernel"), machine.kernel.release, "driver")
    yield _fact("glibc", verbatim("glibc"), machine.glibc)
    yield _fact("compiler", msg("Compiler"), (compiler.gcc or compiler.msvc) if compiler else None)
    if machine.windows:
        yield _fact("visual_cpp", msg("Visual C++ runtime"), machine.windows.visual_cpp, "system")


def _fact(key: str, subject: Text, value: str | None, *bears_on: str) -> Fact:
    return Fact(key, subject, verbatim(value) if value else msg("None"), frozenset(bears_on))


def _joined(values: Iterable[str]) -> str:
    return ", ".join(sorted(values))
