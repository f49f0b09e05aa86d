"""The exact lines that make a repair last, for the tools whose files are left to the user."""

from collections.abc import Iterator, Sequence

from gpuenv_gui.install.managers.project.edits import Edit, Index, Line
from gpuenv_gui.install.managers.project.manifests import inline_table, new_requirement
from gpuenv_gui.install.managers.project.repaired import Repaired
from gpuenv_gui.install.managers.project.scopes import scopes
from gpuenv_gui.model.owner import Owner
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.packages.frameworks import is_cuda_package

_CONDA_PLATFORMS = {"AMD64": "win-64", "x86_64": "linux-64", "aarch64": "linux-aarch64"}


def lines_to_add(repaired: Repaired, owner: Owner) -> Iterator[str]:
    if not (edits := list(_edits(repaired))):
        return
    markers = repaired.before.markers
    if owner.tool == "pixi":
        prefix = "tool.pixi." if owner.manifest.endswith("pyproject.toml") else ""
        yield from _for_pixi(edits, f"{prefix}target.{_CONDA_PLATFORMS.get(markers['platform_machine'], 'linux-64')}")
    else:
        yield from {"pdm": _for_pdm, "pipenv": _for_pipenv}.get(owner.tool, _for_pip)(edits, scopes(markers)[0].here)


def notes_on(repaired: Repaired, owner: Owner, lines: Sequence[str]) -> Iterator[Text]:
    scope = scopes(repaired.before.markers)[0]
    if lines:
        yield msg(
            "{path} stays as it is, so installing from it again can undo this repair. To keep the repair, add the "
            "lines below to it, in place of any for the same packages.",
            path=owner.manifest,
        )
    for removal in repaired.plan.removals:
        if not is_cuda_package(removal.name):
            yield msg(
                "If {path} lists {name}, give it the marker “{marker}”.",
                path=owner.manifest,
                name=removal.name,
                marker=scope.elsewhere,
            )
            if owner.tool == "pdm" and repaired.is_required(removal.name):
                line = f'excludes = ["{removal.name}"]'
                yield msg(
                    "Another package requires it. {line} under [tool.pdm.resolution] leaves it out, but on every "
                    "system.",
                    line=line,
                )


def _edits(repaired: Repaired) -> Iterator[Edit]:
    """Yield the packages that have to be named: not those that another of them brings at the right version."""
    left = dict(repaired.wheels)
    replaced = repaired.gpu_packages.intersection(left)
    brought: set[str] = set()
    for name in sorted(repaired.gpu_packages):
        extras = repaired.extras_for(name, left)
        if name in replaced or extras:
            yield Edit(name, repaired.versions[name], extras, repaired.index_for(name))
        brought.update(*(names for extra, names in repaired.whole_extras(name) if extra in extras))
        if name in replaced and (extras or (name in repaired.builds and repaired.builds[name].brings_libraries)):
            brought.update(filter(is_cuda_package, left))
    for name, wheel in left.items():
        is_limit = bool(wheel.replaces and repaired.goes_back(name, wheel.replaces))
        is_new = wheel.replaces != wheel.version
        if name not in replaced | brought and is_new and (is_cuda_package(name) or is_limit or not replaced):
            yield Edit(name, wheel.version, index=repaired.index_for(name))


def _requirement(edit: Edit, marker: str) -> str:
    if edit.index and edit.index.kind == "file":
        return f"{edit.name} @ {edit.index.url} ; {marker}"
    # With its label, since these tools choose among all their indexes.
    return f"{new_requirement(edit.name, Line(None, extras=edit.extras))}=={edit.version}; {marker}"


def _indexes(edits: Sequence[Edit]) -> list[Index]:
    return list(dict.fromkeys(edit.index for edit in edits if edit.index and edit.index.kind != "file"))


def _for_pip(edits: Sequence[Edit], marker: str) -> Iterator[str]:
    for index in _indexes(edits):
        yield f"{'--extra-index-url' if index.kind == 'index' else '--find-links'} {index.url}"
    yield from (_requirement(edit, marker) for edit in edits)


def _for_pdm(edits: Sequence[Edit], marker: str) -> Iterator[str]:
    yield "# [project] dependencies"
    yield from (f'"{_requirement(edit, marker)}",' for edit in edits)
    for index in _indexes(edits):
        yield from ("[[tool.pdm.source]]", f'name = "{index.name}"', f'url = "{index.url}"')
        if index.kind == "page":
            yield 'type = "find_links"'


def _for_pipenv(edits: Sequence[Edit], marker: str) -> Iterator[str]:
    for index in _indexes(edits):
        yield from ("[[source]]", f'name = "{index.name}"', f'url = "{index.url}"', "verify_ssl = true")
    yield "[packages]"
    for edit in edits:
        place = {"index": edit.index.name} if edit.index else {}
        yield _table(edit, "file", {**place, "markers": marker})


def _for_pixi(edits: Sequence[Edit], target: str) -> Iterator[str]:
    yield f"[{target}.pypi-dependencies]"
    yield from (_table(edit, "url", {"index": edit.index.url} if edit.index else {}) for edit in edits)


def _table(edit: Edit, file_key: str, more: dict[str, str]) -> str:
    values: dict[str, object] = {"version": f"=={edit.version}"}
    if edit.index and edit.index.kind == "file":
        values, more = {file_key: edit.index.url}, {key: value for key, value in more.items() if key != "index"}
    if edit.extras:
        values["extras"] = list(edit.extras)
    return f"{edit.name} = {inline_table(values | more).as_string()}"
