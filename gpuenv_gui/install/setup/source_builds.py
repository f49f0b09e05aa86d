"""Wheels for the few packages that exist only as source code, such as TensorFlow 1.15's gast."""

from collections.abc import Sequence
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import parse_wheel_filename

from gpuenv_gui.download.downloader import download
from gpuenv_gui.download.hashes import allowed_file
from gpuenv_gui.download.indexes import Sources, authorities
from gpuenv_gui.download.proxies import child_variables
from gpuenv_gui.host.process import Outcome
from gpuenv_gui.host.system import Host
from gpuenv_gui.install.pylock import Package, compiling_in, files_of, packages_in
from gpuenv_gui.install.resolver_inputs import CONSTRAINTS, EXCLUDES, REQUIREMENTS
from gpuenv_gui.install.uv import as_find_links, complaint, run_uv, run_uv_with
from gpuenv_gui.model.constraints import applying
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.plan import Wheel
from gpuenv_gui.model.progress import OnProgress, Progress
from gpuenv_gui.model.requirements import demands
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import msg
from gpuenv_gui.plan.setup.goal import framework_of, name_of, require_hashes
from gpuenv_gui.plan.setup.plans import EnvironmentPlan
from gpuenv_gui.plan.setup.stacks import hashed_lines, kept_out


def wheels_from_source(
    host: Host, plan: EnvironmentPlan, environment: Environment, sources: Sources, work: Path, on_progress: OnProgress
) -> list[Wheel]:
    """With whatever they require. The environment holds everything else already, and says which versions will do."""
    folder = work / "build"
    folder.mkdir()
    on_progress(Progress("build", note=msg("Looking at {packages}", packages=", ".join(plan.from_source))))

    def built(archive: Wheel) -> Wheel:
        [path] = download(host, [archive], sources, lambda _: None)
        name = archive.name
        on_progress(Progress("build", note=msg("Building {name} {version}", name=name, version=archive.version)))
        outcome = _build(host, environment, sources, path, folder / name)
        wheel = next((folder / name).glob("*.whl"), None)
        if not (outcome.ok and wheel):
            raise _not_built([name], outcome)
        return Wheel(name, str(parse_wheel_filename(wheel.name)[1]), wheel.as_uri(), wheel.name)

    # These come first: to learn what an archive requires, uv would run its code without checking its hash.
    vouched = {archive.name: built(archive) for archive in plan.archives if archive.hashed_by}
    hashed = applying((*hashed_lines(plan.stack, plan.goal), *plan.goal.constraints), environment.markers)
    files = []
    for package in _locked(host, plan, environment, sources, folder, list(vouched.values())):
        name = package["name"]
        if framework_of(name):
            text = msg("{packages} requires {name}: list that too.", packages=", ".join(plan.from_source), name=name)
            raise Failure(text)
        if name not in vouched:
            files.append(allowed_file(files_of(package, folder), hashed, host.cancel))
    require_hashes(plan.goal, [file.name for file in files if not file.hashed_by])
    return [*vouched.values(), *(file if file.filename.endswith(".whl") else built(file) for file in files)]


def _locked(
    host: Host, plan: EnvironmentPlan, environment: Environment, sources: Sources, folder: Path, built: Sequence[Wheel]
) -> list[Package]:
    demanded = demands(environment)
    lines = [line for line in plan.goal.others if name_of(Requirement(line)) in plan.from_source]
    lines += [name + each.specifier for name in plan.from_source for each in demanded.get(name, ())]
    files = {
        REQUIREMENTS: [*plan.from_source, *lines, *(f"{wheel.name} @ {wheel.url}" for wheel in built)],
        CONSTRAINTS: [line.requirement for line in applying(plan.goal.constraints, environment.markers)],
        EXCLUDES: [
            *(distribution.name for distribution in environment.distributions),
            *kept_out(plan.stack, plan.goal),
        ],
    }
    for name, content in files.items():
        (folder / name).write_text("\n".join(content), encoding="utf-8")
    outcome = run_uv_with(host, sources, environment.python, folder / "_cache", compiling_in(folder))
    if not outcome.ok:
        raise _not_built(plan.from_source, outcome)
    return packages_in(folder)


def _build(host: Host, environment: Environment, sources: Sources, archive: Path, into: Path) -> Outcome:
    """The build's own tools, such as setuptools, come from the user's sources. `uv build` has no option --cert."""
    variables = {
        "UV_DEFAULT_INDEX": sources.index_url,
        "UV_FIND_LINKS": ",".join(map(as_find_links, sources.find_links)),
        "UV_INSECURE_HOST": " ".join(sources.trusted_hosts),
        "SSL_CERT_FILE": authorities(host, sources),
        "SSL_CLIENT_CERT": sources.client_cert,
    }
    words = ["--wheel", str(archive), "--out-dir", str(into), *([] if sources.index_url else ["--no-index"])]
    host = host.with_variables(child_variables(host, sources), ())
    given = {name: value for name, value in variables.items() if value}
    return run_uv(host, environment.python, into.with_name("_cache"), words, given, ("build",))


def _not_built(names: Sequence[str], outcome: Outcome) -> Failure:
    text = msg(
        "{packages} could not be built from source code, so nothing was changed. If your project lists it, set up "
        "without that line, and install it with pip afterwards. The build ended with: {cause}",
        packages=", ".join(names),
        cause=complaint(outcome).partition("hint:")[0][-300:].strip(),
    )
    return Failure(text)
