"""Does the system have the libraries, other than CUDA's, that the framework links to?"""

from collections.abc import Iterator

from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.knowledge.components import is_nvidia_library
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.snapshot import SystemFault
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.packages.frameworks import cuda_wheels_of


def check_system_libraries(subject: Subject) -> Iterator[Finding]:
    for fault in subject.framework.system_faults:
        names = {"framework": subject.framework.title, "name": fault.name}
        if fault.path is None:
            title = msg("{framework} can't find the system library {name}", **names)
            seen = msg("{user} needs it, and it is in none of the folders that are searched.", user=fault.needed_by)
        else:
            title = msg("{framework} needs a newer {name}", **names)
            seen = msg(
                "{user} needs {version}, which {path} lacks.",
                user=fault.needed_by,
                version=fault.lacks,
                path=fault.path,
            )
        more = [msg("It is version {version}.", version=fault.version)] if fault.version else []
        more += [msg("It hides {path}.", path=fault.hides)] if fault.hides else []
        # The cuDNN in NVIDIA's wheels has zlib built in.
        components = ["cudnn"] if fault.name == "zlibwapi.dll" and _has_cudnn_wheel(subject) else []
        if fault.path is None and is_nvidia_library(fault.name):
            advice = msg(
                "It is one of NVIDIA's libraries that a repair does not install. Get it from NVIDIA, and put its "
                "folder on {setting}.",
                setting="PATH" if subject.machine.os == "windows" else "LD_LIBRARY_PATH",
            )
        elif subject.machine.os == "windows":
            advice = _on_windows(fault, bool(components))
        else:
            advice = _advice(subject, fault)
        yield subject.finding("system-dependency-missing", "framework", title, advice, [seen, *more], components)


def _has_cudnn_wheel(subject: Subject) -> bool:
    return any(wheel.component == "cudnn" for wheel in cuda_wheels_of(subject.framework, subject.environment))


def _on_windows(fault: SystemFault, repairable: bool) -> Text:
    if repairable:
        return msg("This cuDNN needs it. Repair this environment to install one that does not.")
    if fault.name == "zlibwapi.dll":
        return msg("Put a 64-bit copy beside cuDNN's DLLs, or use cuDNN 8.9.4 or later, which does not need it.")
    if fault.name.startswith("libomp"):
        return msg("It is not part of Windows, and this release leaves it out by mistake. Update the framework.")
    if not fault.name.startswith(("msvcp", "vc", "concrt")):
        return msg("It is not part of Windows. The package's installation instructions should say where to get it.")
    if fault.hides:
        return msg("Rename or update the old copy, so that the newer one is used. In conda: conda update vc14_runtime")
    return msg("Install Microsoft's current Visual C++ Redistributable (x64): aka.ms/vs/17/release/vc_redist.x64.exe")


def _advice(subject: Subject, fault: SystemFault) -> Text:
    if fault.path is None:
        return msg("Install the package of your distribution that holds {name}.", name=fault.name)
    if not fault.name.startswith("libstdc++"):
        return msg("glibc can't be updated on its own. Use an earlier release of the framework, or a newer system.")
    if subject.environment.kind == "conda" or "conda" in fault.path:
        return msg("Give the conda environment a newer one: conda install -c conda-forge libstdcxx-ng")
    return msg("Install a newer GCC runtime (libstdc++), or use an earlier release of the framework.")
