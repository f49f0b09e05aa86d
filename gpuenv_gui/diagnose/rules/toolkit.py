"""Could a PyTorch extension be compiled here? Most users never compile one, so this is seldom more than a note."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.diagnose.toolkit_fit import chosen_toolkit, compiling_packages, suits, untargeted, users_that_do_without
from gpuenv_gui.knowledge.toolkits import platform_of, release_for
from gpuenv_gui.model.actions import Action, ExportFolder, Run, Subcommand, mention
from gpuenv_gui.model.finding import Finding, Severity
from gpuenv_gui.model.machine import Toolkit
from gpuenv_gui.model.setting import setting_of, where_set
from gpuenv_gui.model.text import Text, msg, paragraph
from gpuenv_gui.model.toolkit import HOME_VARIABLES, TIE
from gpuenv_gui.model.versions import dotted, major, release
from gpuenv_gui.packages.entries import entry_of


def check_toolkit(subject: Subject) -> Iterator[Finding]:
    framework = subject.framework
    if not entry_of(framework.name).builds_extensions or framework.cuda is None:
        return
    toolkit = chosen_toolkit(subject.machine, subject.environment)
    if toolkit is None or toolkit.nvcc is None:
        finding = _no_nvcc(subject, toolkit)
    else:
        finding = _mismatch(subject, toolkit, framework.cuda) or _host_compiler(subject, toolkit)
    if finding:
        yield finding


def _no_nvcc(subject: Subject, toolkit: Toolkit | None) -> Finding | None:
    lost = next((tied for tied in subject.environment.toolkits if tied.chosen_by == TIE), None)
    if lost:
        title = msg("The CUDA toolkit that this environment is tied to is gone")
        seen = [msg("There is no bin/nvcc in {folder}.", folder=lost.root)]
    elif toolkit and toolkit.chosen_by in HOME_VARIABLES:
        title = msg("The setting {variable} names a folder without the CUDA compiler", variable=toolkit.chosen_by)
        home = subject.machine.cuda_home
        if home and home.value == toolkit.root and not home.exists:
            seen = [msg("{folder} does not exist.", folder=toolkit.root)]
        else:
            seen = [msg("There is no bin/nvcc in {folder}.", folder=toolkit.root)]
        seen.append(_why_chosen(subject, toolkit))
    elif compiling_packages(subject.environment):
        title = msg("The CUDA compiler (nvcc) is not found")
        seen = [msg("CUDA_HOME is not set, and nvcc is neither on PATH nor in the toolkit's usual folder.")]
    else:
        return None
    remedy, actions = _other_toolkit(subject)
    finding = _finding(subject, "compiler-tools-missing", title, seen, remedy, actions)
    if users := users_that_do_without(subject.environment):
        names = {"users": ", ".join(users), "packages": ", ".join(compiling_packages(subject.environment))}
        matters = msg("{users} runs without it, but leaves out {packages}, which makes some models faster.", **names)
        return replace(finding, severity="info", advice=paragraph([matters, remedy]))
    return finding


def _mismatch(subject: Subject, toolkit: Toolkit, cuda: str) -> Finding | None:
    if toolkit.version is None:
        return None
    framework = subject.framework.title
    seen = [
        msg("{path} is from CUDA {version}.", path=toolkit.nvcc, version=toolkit.version),
        _why_chosen(subject, toolkit),
    ]
    if major(toolkit.version) != major(cuda):
        seen.append(msg("{framework} was built for CUDA {cuda}.", framework=framework, cuda=cuda))
    elif capability := untargeted(subject.machine, cuda, toolkit.version):
        seen.append(msg("It can't compile for compute capability {capability}.", capability=capability))
    else:
        return None
    title = msg("The CUDA toolkit can't compile extensions for {framework}", framework=framework)
    return _finding(subject, "toolkit-mismatch", title, seen, *_other_toolkit(subject))


def _host_compiler(subject: Subject, toolkit: Toolkit) -> Finding | None:
    if subject.machine.os == "windows":
        return _visual_studio(subject, toolkit)
    compiler, newest = toolkit.compiler or subject.machine.compiler, toolkit.newest_gcc
    if compiler and compiler.path is None and compiling_packages(subject.environment):
        title = msg("The C++ compiler that nvcc needs is not installed")
        advice = msg("Install gcc and g++ from your distribution's packages.")
        return _finding(subject, "host-compiler-unsupported", title, [msg("There is no gcc on PATH.")], advice)
    if compiler is None or compiler.gcc is None or newest is None or major(compiler.gcc) <= newest:
        return None
    seen = [
        msg("{path} is gcc {version}.", path=compiler.path, version=compiler.gcc),
        msg("{path} accepts gcc up to {newest}, by its host_config.h.", path=toolkit.nvcc, newest=newest),
    ]
    advice = msg("Install gcc and g++ {newest}, and name them in the settings CC and CXX.", newest=newest)
    actions = [Run(f"export CC=gcc-{newest:d} CXX=g++-{newest:d}")]
    title = msg("gcc is too new for the CUDA toolkit")
    return _finding(subject, "host-compiler-unsupported", title, seen, advice, actions)


def _visual_studio(subject: Subject, toolkit: Toolkit) -> Finding | None:
    compiler, windows = subject.machine.compiler, subject.machine.windows
    if compiler and compiler.path is None and compiling_packages(subject.environment):
        title = msg("The C++ compiler that nvcc needs is not installed")
        seen = [msg("There is no cl.exe on PATH, nor in any installation of Visual Studio.")]
        advice = msg("Install Microsoft's Build Tools for Visual Studio, with “Desktop development with C++”.")
        return _finding(subject, "host-compiler-unsupported", title, seen, advice)
    if compiler is None or compiler.msvc is None or toolkit.msvc_range is None:
        return None
    # The compiler of toolset 14.38 calls itself 1938.
    first, last = ((14, number - 1900) for number in toolkit.msvc_range)
    if first <= release(compiler.msvc) <= last:
        return None
    newest = f"14.{last[1]}"
    seen = [
        msg("{path} is MSVC {version}.", path=compiler.path, version=compiler.msvc),
        msg("{path} accepts MSVC up to {newest}, by its host_config.h.", path=toolkit.nvcc, newest=newest),
    ]
    if release(compiler.msvc) < first:
        seen[1] = msg("{path} needs MSVC 14.{minor} or newer, by its host_config.h.", path=toolkit.nvcc, minor=first[1])
    installed = [found.msvc for found in windows.compilers if found.msvc] if windows else []
    if fitting := next((version for version in installed if first <= release(version) <= last), None):
        advice = msg(
            "Use MSVC {version}, which you have: in a command prompt, run its “vcvars64.bat -vcvars_ver={version}” "
            "and “set DISTUTILS_USE_SDK=1”, and build there.",
            version=dotted(fitting),
        )
    else:
        advice = msg(
            "In the Visual Studio Installer, add MSVC build tools of version {newest} or a little older.", newest=newest
        )
    title = msg("Visual Studio's compiler does not suit the CUDA toolkit")
    return _finding(subject, "host-compiler-unsupported", title, seen, advice)


def _other_toolkit(subject: Subject) -> tuple[Text, list[Action]]:
    machine, environment, cuda = subject.machine, subject.environment, subject.framework.cuda or ""
    command = Subcommand("toolkit", python=environment.python, on_windows=environment.on_windows)
    ours = msg(
        "Open “CUDA toolkit” in the wizard, or run “gpuenv toolkit”: it gives this environment alone a toolkit that "
        "fits, and leaves the driver as it is."
    )
    # A tie comes before CUDA_HOME, so setting that would change nothing.
    if any(toolkit.chosen_by == TIE for toolkit in environment.toolkits):
        return ours, [command]
    # The wheel's nvcc comes without most of the headers and libraries that a build needs.
    installed = (*environment.toolkits, *machine.toolkits)
    whole = [toolkit for toolkit in installed if toolkit.origin != "wheel" and suits(machine, cuda, toolkit)]
    can_tie = environment.kind != "system"
    if not whole:
        if can_tie and release_for(cuda) and platform_of(machine):
            return ours, [command]
        return msg("Install CUDA toolkit {cuda}, without its driver, and set CUDA_HOME to its folder.", cuda=cuda), []
    best = min(whole, key=lambda toolkit: release(toolkit.version or "") != release(cuda))
    advice = msg("Set CUDA_HOME to {folder}, which holds CUDA {version}.", folder=best.root, version=best.version)
    if can_tie:
        instead = msg("Or run “{toolkit}”, which chooses one for this environment alone.", toolkit=mention("toolkit"))
        advice = paragraph([advice, instead])
    return advice, [] if machine.os == "windows" else [ExportFolder("CUDA_HOME", best.root)]


def _why_chosen(subject: Subject, toolkit: Toolkit) -> Text:
    if toolkit.chosen_by == TIE:
        return msg("A build looks there because “gpuenv toolkit” tied this environment to it.")
    if toolkit.chosen_by not in HOME_VARIABLES:
        return msg("It is the first that a build finds, since CUDA_HOME is not set.")
    variable, home = toolkit.chosen_by or "", subject.machine.cuda_home
    value = home.value if home and toolkit in subject.machine.toolkits else toolkit.root
    setting = setting_of((*subject.machine.settings, *subject.environment.settings), variable, value)
    return msg("A build looks there because of {setting}.", setting=where_set(variable, setting))


def _finding(
    subject: Subject, code: str, title: Text, seen: Sequence[Text], remedy: Text, actions: Sequence[Action] = ()
) -> Finding:
    if packages := compiling_packages(subject.environment):
        matters = msg(
            "Code that is compiled while a program runs, by {packages}, can fail.", packages=", ".join(packages)
        )
    else:
        matters = msg("Nothing needs doing unless you compile a CUDA extension, such as flash-attn.")
    severity: Severity = "warning" if packages else "info"
    return subject.finding(code, "cuda", title, paragraph([matters, remedy]), seen, severity=severity, actions=actions)
