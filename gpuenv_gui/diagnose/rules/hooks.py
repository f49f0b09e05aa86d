"""Does each start-up hook that a repair added still do its work?"""

import ntpath
from collections.abc import Iterator, Sequence

from gpuenv_gui.knowledge.components import component_of_library
from gpuenv_gui.model.finding import Finding, LinkName, Severity
from gpuenv_gui.model.hook import Hook, IdleHook
from gpuenv_gui.model.plan import hook_title
from gpuenv_gui.model.snapshot import Environment, Framework, Library
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.packages.catalogue import FRAMEWORK_TITLES
from gpuenv_gui.packages.frameworks import component_in, private_folders


def check_hooks(environment: Environment, findings: Sequence[Finding]) -> Iterator[Finding]:
    """Yield what is wrong with the environment's hooks, given the `findings` of all its GPU packages."""
    frameworks = {framework.name: framework for framework in environment.gpu_users}

    def faults_of(name: str) -> list[Finding]:
        return [finding for finding in findings if finding.framework == name and finding.components]

    for idle in environment.idle_hooks:
        yield _idle(environment, idle, frameworks.get(idle.framework), faults_of(idle.framework))
    for hook in environment.hooks:
        framework = frameworks.get(hook.framework)
        faulty = {component for fault in faults_of(hook.framework) for component in fault.components}
        if framework is None or framework.cuda_build is False:
            title = msg(
                "The start-up hook for {framework} is left over", framework=hook_title(environment, hook.framework)
            )
            advice = msg("No GPU build of that framework is installed. Repair this environment to remove the hook.")
            if hook.framework not in FRAMEWORK_TITLES:
                advice = msg("No GPU build of that package is installed. Repair this environment to remove the hook.")
            yield _finding(environment, hook.framework, "hook-outdated", title, advice, [], "info")
        elif forced := forced_components(environment, framework) & faulty:
            yield _forcing(environment, framework, hook, forced)
        elif displaced := list(_displaced_by(environment, hook)):
            yield _displacing(environment, framework, displaced)
        elif framework.rivals:
            yield _bypassed(environment, framework)


def forced_components(environment: Environment, framework: Framework) -> set[str]:
    """Return what the framework gets from a hook that was not written for this build, or can't notice a change."""
    hook, distribution = environment.hook_for(framework.name), environment.distribution(framework.distribution)
    if hook is None or (distribution and any(stamp.path.startswith(distribution.info) for stamp in hook.stamps)):
        return set()
    loaded = {library.component for library in framework.libraries if library.found_by == "hook"}
    chooses_tools = hook.cuda_data_dir and framework.compiler and not framework.compiler.flagged
    return loaded | {"nvcc"} if chooses_tools else loaded


def _idle(environment: Environment, idle: IdleHook, framework: Framework | None, faults: list[Finding]) -> Finding:
    name = hook_title(environment, idle.framework)
    if idle.cause == "damaged":
        title = msg("The start-up hook for {framework} is damaged", framework=name)
        seen = [msg("{path} is missing, unreadable or cut short.", path=idle.path)]
    else:
        title = msg("The start-up hook for {framework} has stepped aside", framework=name)
        seen = [msg("{path} has changed or gone since the hook was added.", path=idle.path)]
    if framework is None or not faults:
        advice = msg("It no longer does anything. Repair this environment to renew or remove it.")
        return _finding(environment, idle.framework, "hook-outdated", title, advice, seen, "info")
    # What is installed but no longer found is the hook's doing. A file that is itself gone or unfit is not.
    lost = {library.component for library in framework.libraries if _is_displaced(library)}
    lost |= {"nvcc", "nvvm"}
    if idle.settings:
        lost &= _served(idle.settings)
        lost |= set(map(component_in, private_folders(idle.settings)))
    caused = [fault for fault in faults if fault.severity == "error" and lost.issuperset(fault.components)]
    advice = msg(
        "It no longer makes the framework use the right CUDA files. Repair this environment to renew or remove it."
    )
    severity: Severity = "error" if caused else "warning"
    return _finding(environment, idle.framework, "hook-outdated", title, advice, seen, severity, lost)


def _is_displaced(library: Library) -> bool:
    """Tell whether an installed copy is not found, or the copy that is found is not a wheel's."""
    return bool(library.unreachable_copy or library.spare or (library.path and library.owner is None))


def _forcing(environment: Environment, framework: Framework, hook: Hook, forced: set[str]) -> Finding:
    title = msg("The start-up hook makes {framework} use files that no longer fit", framework=framework.title)
    paths = [library.path for library in framework.libraries if library.component in forced and not library.is_part]
    paths += [hook.cuda_data_dir] if "nvcc" in forced else []
    seen = [msg("The hook chooses {path}.", path=path) for path in paths if path]
    advice = msg("An earlier repair added it. Repair this environment to renew or remove it.")
    return _finding(environment, framework.name, "hook-outdated", title, advice, seen, "warning", forced)


def _displaced_by(environment: Environment, hook: Hook) -> Iterator[tuple[Framework, Library]]:
    """Yield the frameworks' libraries that have the name of one in the hook's private wheels."""
    folders = tuple(f"{folder}/" for folder in private_folders(hook).values())
    private = {ntpath.basename(path).lower() for path in hook.preload if path.startswith(folders)}
    for framework in environment.frameworks:
        for library in framework.libraries:
            if library.state == "found" and library.name.lower() in private:
                yield framework, library


def _displacing(environment: Environment, package: Framework, displaced: list[tuple[Framework, Library]]) -> Finding:
    title = msg("The start-up hook makes {framework} use files that no longer fit", framework=package.title)
    seen = [
        msg(
            "Imported afterwards, {other} would get the hook's copy in place of {path}.",
            other=other.title,
            path=library.path,
        )
        for other, library in displaced
    ]
    advice = msg("An earlier repair added it. Repair this environment to renew or remove it.")
    components = {library.component for _, library in displaced}
    return _finding(environment, package.name, "hook-outdated", title, advice, seen, "warning", components)


def _bypassed(environment: Environment, framework: Framework) -> Finding:
    title = msg("The repair of {framework} holds only if it is imported first", framework=framework.title)
    seen = [
        msg("Another package would load {path}, and the framework would then have to use it.", path=rival.path)
        for rival in framework.rivals
    ]
    advice = msg("Repair this environment to renew its start-up hook, which then holds in any order of imports.")
    components = {rival.component for rival in framework.rivals}
    return _finding(environment, framework.name, "hook-bypassed", title, advice, seen, "warning", components)


def _served(hook: Hook) -> set[str]:
    loaded = filter(None, (component_of_library(ntpath.basename(path)) for path in hook.preload))
    return {component.name for component in loaded} | ({"nvcc", "nvvm"} if hook.cuda_data_dir else set())


def _finding(
    environment: Environment,
    framework: str,
    code: str,
    title: Text,
    advice: Text,
    seen: list[Text],
    severity: Severity,
    components: set[str] | None = None,
) -> Finding:
    names = tuple(sorted(components or ()))
    is_cudnn = [name for name in names if name not in ("nvcc", "nvvm")] == ["cudnn"]
    link: LinkName = "cudnn" if is_cudnn else "cuda"
    package = None if framework in FRAMEWORK_TITLES else framework.replace("_", "-")
    return Finding(
        code, severity, link, title, advice, tuple(seen), environment.python, framework, names, package=package
    )
