"""Can the framework compile GPU code at run time?"""

from collections.abc import Iterator

from gpuenv_gui.diagnose.rules.advice import wheel_advice
from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.knowledge.cuda import compiler_targets
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.model.versions import major
from gpuenv_gui.packages.entries import entry_of
from gpuenv_gui.packages.frameworks import missing_compiler_severity


def check_headers(subject: Subject) -> Iterator[Finding]:
    if subject.framework.lacks_headers:
        title = msg("{framework} can't find CUDA's header files", framework=subject.framework.title)
        advice = wheel_advice(subject, msg("Kernels that include them, such as those for float16, fail to compile."))
        yield subject.finding("compiler-tools-missing", "cuda", title, advice, (), ["cudart"], "warning")


def check_compiler(subject: Subject) -> Iterator[Finding]:
    framework = subject.framework
    tools, severity = framework.compiler, missing_compiler_severity(framework)
    if tools is None or severity is None:
        return
    advice = wheel_advice(subject, msg("Some operations then fail, even when the GPU is listed."))
    # The hook does not override the user's own choice of folder, and only some releases look further.
    looks_further = entry_of(framework.name).falls_back_on_wheel_tools(framework.version)
    overruled = tools.flagged and (bool(tools.ptxas and tools.libdevice) or not looks_further)
    if overruled and tools.variable == "XLA_FLAGS":
        advice = msg("Remove --xla_gpu_cuda_data_dir from the setting XLA_FLAGS, and check again.")
    elif overruled:
        advice = msg("Remove the setting {variable}, and check again.", variable=tools.variable)
    if missing := [name for name, path in (("ptxas", tools.ptxas), ("libdevice", tools.libdevice)) if path is None]:
        title = msg("{framework} can't find the tools that compile its GPU code", framework=framework.title)
        seen = [msg("{name} is in none of the folders that are searched.", name=name) for name in missing]
        yield subject.finding(
            "compiler-tools-missing", "cuda", title, advice, seen, [] if overruled else ["nvcc", "nvvm"], severity
        )
    elif tools.ptxas_version and (why := _unfit(subject, tools.ptxas_version)):
        title = msg("{framework} finds a GPU compiler that does not fit this computer", framework=framework.title)
        found = msg(
            "{path}, from CUDA {version}, is the first that it finds.", path=tools.ptxas, version=tools.ptxas_version
        )
        components = [] if overruled else ["nvcc"]
        yield subject.finding("compiler-tools-missing", "cuda", title, advice, [found, why], components, "warning")


def _unfit(subject: Subject, version: str) -> Text | None:
    driver = subject.machine.driver
    if driver.cuda and major(version) > max(major(driver.cuda), major(subject.framework.cuda or "")):
        return msg("The driver supports CUDA up to {cuda}.", cuda=driver.cuda)
    # No compiler helps a GPU that the framework's own CUDA does not know.
    known = [
        capability
        for capability in subject.capabilities
        if compiler_targets(subject.framework.cuda or version, capability)
    ]
    if known and not any(compiler_targets(version, capability) for capability in known):
        return msg("It can't compile for compute capability {capability}.", capability=known[0])
    return None
