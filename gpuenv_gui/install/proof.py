"""Which packages a change could break, and what their imports before and after it show."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from msgspec.structs import replace

from gpuenv_gui.diagnose.worsening import LOADING_FAULTS, subject_of
from gpuenv_gui.knowledge.components import component_of_package
from gpuenv_gui.model.dependents import Dependencies
from gpuenv_gui.model.finding import Diagnosis, Finding, Severity, severity_rank
from gpuenv_gui.model.imports import Imported
from gpuenv_gui.model.plan import Plan
from gpuenv_gui.model.snapshot import Environment, GpuPackage
from gpuenv_gui.model.text import Text, msg, nmsg, verbatim
from gpuenv_gui.packages.entries import entry_of
from gpuenv_gui.probe.binaries.files import installed_files
from gpuenv_gui.probe.binaries.inventory import Inventory
from gpuenv_gui.probe.modules import modules_of

Imports = Mapping[str, Imported]
_MOST_NAMED = 8


def with_imports(plan: Plan) -> Plan:
    """Return the plan with the packages that it will import before and after. This only reads files."""
    if plan.recover or not (plan.changed_packages or plan.hooks):
        return plan
    helped = {*plan.frameworks, *(hook.framework for hook in plan.hooks)}
    return replace(plan, imports=packages_to_import(plan.environment, plan.changed_packages, helped))


def packages_to_import(
    environment: Environment, changed: Collection[str], helped: Collection[str] = ()
) -> tuple[str, ...]:
    """Return the installed packages that a change could break, and that have something to import.

    `changed` are distributions, and `helped` the frameworks and GPU packages that get other libraries or a hook.
    """
    users = environment.gpu_users
    touched = {*changed, *_linking_to(environment, changed)}
    moved = {framework.name for framework in environment.frameworks if framework.distribution in touched}
    for user in users:
        is_built_on = isinstance(user, GpuPackage) and not moved.isdisjoint(user.loads_after)
        if is_built_on or user.name in helped or any(library.owner in changed for library in user.libraries):
            touched.add(user.distribution)
    # A variant such as onnxruntime-gpu serves those that ask for the plain name.
    touched |= {framework.name for framework in environment.frameworks if framework.distribution in touched}
    dependencies = Dependencies(environment)
    touched |= dependencies.optional_dependents(touched)
    affected = touched.union(*map(dependencies.dependents, touched))
    if helped or any(map(component_of_package, changed)):
        # A library that arrives can take the place of one that any of them loads.
        affected |= {user.distribution for user in users}
    candidates = (installed for installed in environment.distributions if installed.name in affected)
    gpu_users = {user.distribution for user in users}
    return tuple(installed.name for installed in candidates if installed.name in gpu_users or modules_of(installed))


def _linking_to(environment: Environment, changed: Collection[str]) -> Iterator[str]:
    """Yield the packages whose binaries link to a library of a changed one, whether or not they declare it."""
    if not any(map(environment.distribution, changed)):
        return
    binaries = {installed.name: installed_files(installed).binaries for installed in environment.distributions}
    libraries = {os.path.basename(path).lower() for name in changed for path in binaries.get(name, ())}
    inventory = Inventory()
    for name, paths in binaries.items():
        foreign = libraries - {os.path.basename(path).lower() for path in paths}
        contents = filter(None, map(inventory.contents, paths if foreign else ()))
        if any(needed.lower() in foreign for content in contents for needed in content.binary.needed):
            yield name


def newly_broken(before: Imports, after: Imports) -> list[Imported]:
    """Return those that loaded before and no longer do. A variant is held to the one whose modules it took over."""
    return [
        now
        for now in after.values()
        if any(now.is_worse_than(was) for was in before.values() if _is_successor(now, was))
    ]


def _is_successor(now: Imported, was: Imported) -> bool:
    return now.name == was.name or not now.modules.keys().isdisjoint(was.modules)


def names_text(names: Collection[str]) -> Text:
    """List the first few names, and count the rest."""
    listed = ", ".join(list(names)[:_MOST_NAMED])
    if len(names) <= _MOST_NAMED:
        return verbatim(listed)
    return nmsg("{names} and {count} other", "{names} and {count} others", len(names) - _MOST_NAMED, names=listed)


def cause_text(imported: Imported) -> Text:
    return msg("When {package} was imported: {cause}.", package=imported.name, cause=imported.cause)


def with_import_findings(diagnosis: Diagnosis, python: str, before: Imports, after: Imports) -> Diagnosis:
    """Add a finding for what did not load, unless the check has said why. Those with one cause share a finding."""
    environment = diagnosis.environment(python)
    dependencies = Dependencies(environment)
    groups: dict[tuple[str, bool, str], list[Imported]] = defaultdict(list)
    for now in after.values():
        if not now.modules or now.status == "loaded" or _is_explained(diagnosis, environment, now):
            continue
        if not (_failed_before(now, before) and _is_unused_part(now, environment, dependencies, after)):
            groups[now.status, _failed_before(now, before), str(now.cause)].append(now)
    found = [_finding(environment, group, is_old) for (_, is_old, _), group in groups.items()]
    findings = sorted((*diagnosis.findings, *found), key=lambda finding: severity_rank(finding.severity))
    return replace(diagnosis, findings=tuple(findings))


def _failed_before(now: Imported, before: Imports) -> bool:
    return any(was.is_broken for was in before.values() if _is_successor(now, was))


def _is_unused_part(imported: Imported, environment: Environment, dependencies: Dependencies, after: Imports) -> bool:
    """Tell whether it is only there for other packages, which load without it, as a plug-in that can't load twice."""
    dependents = [after[name] for name in dependencies.dependents(imported.name) if name in after]
    is_gpu_user = any(user.distribution == imported.name for user in environment.gpu_users)
    return bool(dependents) and not is_gpu_user and not any(dependent.is_broken for dependent in dependents)


def _is_explained(diagnosis: Diagnosis, environment: Environment, imported: Imported) -> bool:
    user = next((user for user in environment.gpu_users if user.distribution == imported.name), None)
    if user is None:
        return False
    names = (user.name, *(user.loads_after if isinstance(user, GpuPackage) else ()))
    findings = diagnosis.findings_for(environment.python)
    faults = [finding for finding in findings if subject_of(finding) in names and finding.code in LOADING_FAULTS]
    # If only its GPU part fails, the check has weighed how much that matters.
    is_weighed = imported.status == "partly" and any(subject_of(fault) == user.name for fault in faults)
    return is_weighed or any(fault.severity == "error" for fault in faults)


def _finding(environment: Environment, group: list[Imported], is_old: bool) -> Finding:
    names, first = [imported.name for imported in group], group[0]
    packages, python = names_text(names), environment.python
    cause = cause_text(first)
    if not first.is_broken:
        title = msg("The repair could not be tried with {packages}", packages=packages)
        advice = msg("Run your program. If it no longer works, undo the repair.")
        return Finding("not-checked", "info", "framework", title, advice, (cause,), python)
    title = nmsg("{packages} does not load", "{packages} do not load", len(names), packages=packages)
    if is_old:
        advice = msg("This was so before the repair too. If your program needs it, install a release that loads.")
    else:
        advice = msg("If your program needs it, install a release that loads, or undo the repair.")
    is_framework = any(framework.distribution in names for framework in environment.frameworks)
    severity: Severity = "error" if is_framework else "warning"
    # A framework brings packages such as Triton, which most programs never use. One that does fails itself.
    brought = {name for framework in environment.frameworks for name in entry_of(framework.name).pinned_by_build}
    if is_old and brought.issuperset(names):
        severity = "info"
    return Finding("import-failed", severity, "framework", title, advice, (cause,), python)
