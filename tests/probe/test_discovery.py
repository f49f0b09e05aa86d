"""Finding every environment and a project's own, and surviving those that are broken."""

import base64
import hashlib
import json
import os
import shutil
import sys

import pytest

from gpuenv_gui.host.system import Host
from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.probe import scan
from gpuenv_gui.probe.discovery.pythons import default_interpreters, interpreter_named, search
from gpuenv_gui.probe.terminal import with_terminal_variables
from tests.support import mingw
from tests.support.computer import without_privileges
from tests.support.discovery import DATA, SETTINGS, conda, save, sketch
from tests.support.platforms import WINDOWS, linux_only

PYTHON = "Scripts/python.exe" if WINDOWS else "bin/python"
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16"]
MISC = """<?xml version="1.0" encoding="UTF-8"?>
<project><component project-jdk-name="%s" project-jdk-type="Python SDK"/></project>"""
MODULE = '<module><component><orderEntry type="jdk" jdkName="%s" jdkType="Python SDK"/></component></module>'


def sdk_table(computer, release="PyCharm2025.1", **homes):
    sdks = "".join(
        f'<jdk><name value="{name}"/><type value="Python SDK"/><homePath value="{home}"/></jdk>'
        for name, home in homes.items()
    )
    return save(computer, f"{SETTINGS}/JetBrains/{release}/options/jdk.table.xml", f"<application>{sdks}</application>")


def kernel(computer, name, python):
    save(computer, f"{DATA}/jupyter/kernels/{name}/kernel.json", json.dumps({"argv": [python, "-m", "x"]}))


def notebook(computer, name, kernel_name):
    cell = {"source": ['"kernelspec": {"name": "decoy"}']}
    return save(computer, name, json.dumps({"metadata": {"kernelspec": {"name": kernel_name}}, "cells": [cell]}))


def vs_code(computer, named):
    save(computer, "work/.vscode/settings.json", json.dumps({"python.defaultInterpreterPath": named}))


def chosen(computer, name="work"):
    return interpreter_named(computer.host(), str(computer.home / name))


def refusal(computer, name="work"):
    with pytest.raises(BadInput) as raised:
        chosen(computer, name)
    return str(raised.value.text)


@linux_only("tools' folders; tests/windows has Windows' own")
def test_every_tools_environments_are_found_once(computer):
    save(computer, ".bashrc", "export WORKON_HOME=~/x/workon PYENV_ROOT=~/x/pyenv CONDA_EXE=~/x/tools/bin/conda\n")
    save(
        computer, ".condarc", "channels:\n  - a\nenvs_dirs:  # mine\n  - ~/x/first # big\n\n  - '$HOME/x/sec ond'\nb: c"
    )
    save(computer, ".config/pypoetry/config.toml", 'cache-dir = "~/x/poetry"')
    data = ["uv/python/cpython-3.12", "uv/tools/a", "virtualenvs/a", "pdm/venvs/a", "hatch/env/virtual/a/id/a"]
    names = ["workon/a", "pyenv/versions/3.9.1", "pyenv/versions/3.9.1/envs/a", "poetry/virtualenvs/a", "k/a", "ide/a"]
    made = [sketch(computer, f"x/{name}") for name in names]
    made += [sketch(computer, f".local/share/{name}") for name in data]
    made += [conda(computer, name) for name in ("x/tools", "x/tools/envs/a", "x/first/a", "x/sec ond/a")]
    made += [conda(computer, name) for name in (computer.root / "opt/conda/envs/a", "micromamba/envs/a")]
    made.append(str(computer.write(computer.bin / "python3.12", "")))
    (computer.home / "x/pyenv/versions/a").symlink_to("3.9.1/envs/a")
    kernel(computer, "a", made[4])
    kernel(computer, "gone", "/gone/bin/python")
    kernel(computer, "r", str(computer.write(computer.bin / "R", "")))
    sdk_table(computer, a="$USER_HOME$/x/ide/a/bin/python", remote="ssh://me@host/usr/bin/python")
    for other in ("x/tools/envs/without-python/conda-meta/history", computer.bin / "python3.12-config"):
        save(computer, other, "")
    found = search(with_terminal_variables(computer.host()))[0]
    assert sorted(map(os.path.realpath, found)) == sorted(made)


@linux_only("tools' folders; tests/windows has Windows' own")
def test_a_pyenv_shim_stands_for_the_selected_version(computer):
    versions = {name: sketch(computer, f".pyenv/versions/{name}") for name in ("3.9.2", "3.9.18", "3.11.7")}
    system = str(computer.write(computer.bin / "python3", ""))
    shim, _ = (save(computer, f".pyenv/shims/{name}", "") for name in ("python", "python3.9"))
    computer.environ["PATH"] = f"{shim.parent}:{computer.bin}"
    assert default_interpreters(computer.host()) == [system]
    save(computer, ".pyenv/version", "3.11.7\n")
    assert interpreter_named(computer.host(), "python") == versions["3.11.7"]
    save(computer, ".python-version", "# ours\n3.9\n")
    assert default_interpreters(computer.host())[0] == versions["3.9.18"]
    assert sorted(search(computer.host())[0]) == sorted([system, *versions.values()])


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_pycharm(computer, encoding):
    own, first, second = (sketch(computer, name) for name in ("work/.venv", "x/数据", "x/b"))
    save(computer, "work/.idea/misc.xml", MISC % "名", encoding)
    assert chosen(computer) == own
    os.utime(sdk_table(computer, "PyCharm2026.1", 名="/old/bin/python"), (0, 0))
    sdk_table(computer, 名=f"$USER_HOME$/x/数据/{PYTHON}", b=second, far="docker://image/python")
    assert chosen(computer) == first
    save(computer, "work/.idea/work.iml", MODULE % "b", encoding)
    assert chosen(computer) == second
    save(computer, "work/.idea/work.iml", MODULE % "far", encoding)
    assert "in a container or on another computer" in refusal(computer)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_vs_codes_comments_and_trailing_commas(computer, encoding):
    python, _ = sketch(computer, "x/a,}"), sketch(computer, "work/.venv")
    text = (
        '{ // "python.pythonPath": "no"\n"url": "http://a/*", /* b */\n"python.defaultInterpreterPath": "~/x/a,}",\n}'
    )
    save(computer, "work/.vscode/settings.json", text, encoding)
    assert chosen(computer) == python


def test_vs_codes_ways_to_write_a_path(computer):
    python, own = sketch(computer, "work/envs/a"), sketch(computer, "work/.venv")
    computer.environ["ENVS"] = str(computer.home / "work/envs")
    for named in ("${workspaceFolder}/envs/a/" + PYTHON, "envs/a", "${env:ENVS}/a", "envs\\a\\Scripts\\python.exe"):
        vs_code(computer, named)
        assert chosen(computer) == python
    for named in ("python", "${command:pick}", 3):
        vs_code(computer, named)
        assert chosen(computer) == own


def test_settings_that_name_nothing_usable_say_why(computer):
    save(computer, "work/.vscode/settings.json", '{"python.defaultInterpreterPath": ')
    assert "settings.json has a mistake" in refusal(computer)
    vs_code(computer, "run.sh")
    computer.write(computer.home / "work/run.sh", "#!/bin/sh\n")
    assert "run.sh, which is not a Python" in refusal(computer)
    gone = str(computer.folder / "gone" / PYTHON)
    vs_code(computer, gone)
    assert f"settings.json names the Python {gone}, which no longer exists." in refusal(computer)
    sketch(computer, "work/.venv")
    assert f"To check the environment in {computer.home / 'work/.venv'} instead" in refusal(computer)


def test_notebooks(computer):
    first, second, default = sketch(computer, "x/a"), conda(computer, "miniconda3/envs/b"), sketch(computer, "x/c")
    notebook(computer, "work/one.ipynb", "Mine")
    assert "one.ipynb names “Mine”, but no such" in refusal(computer)
    kernel(computer, "mine", first)
    kernel(computer, "python3", default)
    notebook(computer, "work/plain.ipynb", "python3")
    assert chosen(computer) == first
    notebook(computer, "work/notebooks/two.ipynb", "conda-env-b-py")
    assert all(words in refusal(computer) for words in ("several Pythons", first, second))
    assert chosen(computer, "work/notebooks/two.ipynb") == second
    notebook(computer, "other/plain.ipynb", "python3")
    assert chosen(computer, "other") == default
    own = sketch(computer, "other/.venv")
    assert chosen(computer, "other/plain.ipynb") == own


@linux_only("tools' folders; tests/windows has Windows' own")
def test_packaging_tools_each_outrank_the_one_before(computer):
    work = computer.home / "work"
    save(computer, "work/.python-version", "3.9\n")
    assert ".python-version names “3.9”" in refusal(computer)
    assert sketch(computer, ".pyenv/versions/3.9.18") == chosen(computer)
    save(computer, "work/environment.yml", "# ours\nname: 'vision'  # gpu\ndependencies:\n  - name: no\n")
    assert conda(computer, "miniforge3/envs/vision") == chosen(computer)
    digest = base64.urlsafe_b64encode(hashlib.sha256(bytes(work)).digest()).decode()[:8]
    poetry = ".cache/pypoetry/virtualenvs"
    sketch(computer, f"{poetry}/work-{digest}-py3.9")
    save(computer, f"{poetry}/envs.toml", f'[work-{digest}]\nminor = "3.10"\n')
    assert sketch(computer, f"{poetry}/work-{digest}-py3.10") == chosen(computer)
    shutil.rmtree(computer.home / poetry)
    save(computer, ".local/share/virtualenvs/work-abc/.project", str(work))
    assert sketch(computer, ".local/share/virtualenvs/work-abc") == chosen(computer)
    assert sketch(computer, "work/.venv") == chosen(computer)
    save(computer, "work/uv.lock", "")
    computer.environ["UV_PROJECT_ENVIRONMENT"] = "build/env"
    assert sketch(computer, "work/build/env") == chosen(computer)


@linux_only("file modes and symbolic links")
def test_each_dead_environment_and_closed_folder_costs_one_warning(computer, broken):
    wrapper = computer.home / ".virtualenvs"
    names = ("orphan", "twin", "loop", "emptied", "crashing", "closed")
    orphan, twin, loop, emptied, crashing, _ = (sketch(computer, wrapper / name) for name in names)
    for python, target in ((orphan, "/gone/python"), (twin, "/gone/python"), (loop, "python"), (emptied, None)):
        os.unlink(python)
        if target:
            os.symlink(target, python)
    save(computer, crashing, "").write_text("#!/bin/sh\nkill -SEGV $$\n")
    (wrapper / "circle").symlink_to("circle")
    (computer.home / "unrelated").symlink_to("unrelated")
    closed = [wrapper / "closed", computer.home / ".pyenv/versions", computer.home / "private"]
    for folder in closed:
        folder.mkdir(parents=True, exist_ok=True)
        folder.chmod(0)
    computer.environ["PATH"] += f":{wrapper}/orphan/bin:{wrapper}/crashing/bin:{wrapper}/circle:{closed[2]}"
    try:
        run = computer.run(without_privileges(computer.command("check", "--all", "--json")))
        named = computer.run(without_privileges(computer.command("check", "--python", closed[0])))
    finally:
        for folder in closed:
            folder.chmod(0o755)
    warnings = [
        (finding["python"], finding["evidence"][0])
        for finding in run.json["findings"]
        if finding["code"] == "not-checked"
    ]
    expected = {orphan: "no longer exists", twin: "no longer exists", loop: "back to itself", emptied: "is missing"}
    expected |= {crashing: "crashed", str(wrapper / "circle"): "back to itself"}
    expected |= dict.fromkeys(map(str, closed[:2]), "may not look inside")
    assert sorted(python for python, _ in warnings) == sorted(expected)
    assert all(expected[python] in evidence for python, evidence in warnings)
    assert run.finding("cudnn-missing")["python"] == broken.python
    assert named.code == 2
    assert "can't be opened" in named.err


def test_a_dead_active_environment_is_not_passed_over(computer, broken):
    dead = sketch(computer, "dead")
    os.unlink(dead)
    computer.environ.update(VIRTUAL_ENV=str(computer.home / "dead"), PATH=str(broken.scripts))
    assert computer.gpuenv("check", "--json").finding("not-checked")["python"] == dead


def test_an_interpreter_that_hangs(computer, broken):
    sleeper = mingw.program("int main(void) { for (;;); }") if WINDOWS else "#!/bin/sh\nexec /bin/sleep 600\n"
    hanging = computer.write(computer.home / ".virtualenvs/a" / PYTHON, sleeper)
    computer.environ["PATH"] += f"{os.pathsep}{hanging.parent}"  # or it would not be run

    class Impatient(Host):
        def run(self, command, timeout, **options):
            return super().run(command, 0.1 if command[0] == str(hanging) else timeout, **options)

    found = scan.scan(Impatient(computer.environ, computer.root), everything=True).environments
    assert {environment.python: str(environment.not_checked) for environment in found} == {
        str(hanging): "it did not answer in time",
        broken.python: "None",
    }


@pytest.mark.parametrize("error", [OSError(5, "Input/output error"), ValueError("odd"), RecursionError("deep")])
def test_a_surprise_costs_only_its_own_environment(computer, monkeypatch, error):
    odd, plain = sketch(computer, "odd"), sketch(computer, "plain")

    def probe(host, python):
        if python == odd:
            raise error
        return scan.Environment(python, prefix=python, site=python)

    monkeypatch.setattr(scan, "probe_environment", probe)
    for arguments, pythons in ((["--all"], [odd, plain]), (["--python", odd], [odd])):
        run = computer.gpuenv("check", "--json", *arguments)
        assert [environment["python"] for environment in run.json["environments"]] == pythons
        assert run.codes() == ["not-checked"]
        assert str(error) in run.finding("not-checked")["evidence"][0]


@linux_only("file modes and symbolic links")
def test_an_environment_from_virtualenv_before_20(computer):
    """It has a few modules of the standard library, no pyvenv.cfg, and a site.py that must not run."""
    prefix, library = computer.home / "old", os.path.dirname(os.__file__)
    own = prefix / os.path.relpath(library, sys.base_prefix)
    computer.write(own / "orig-prefix.txt", sys.base_prefix)
    computer.write(own / "no-global-site-packages.txt", "")
    computer.write(own / "site.py", "raise SystemExit(3)")
    for name in ("os", "stat", "abc", "codecs", "io", "posixpath", "genericpath", "_collections_abc"):
        (own / f"{name}.py").symlink_to(f"{library}/{name}.py")
    for name in ("encodings", "lib-dynload"):
        (own / name).symlink_to(f"{library}/{name}")
    (prefix / "bin").mkdir()
    python = shutil.copy(os.path.realpath(sys.executable), prefix / "bin/python")
    computer.search_first(f"{sys.base_prefix}/lib")
    environment = scan.examined(computer.host(), str(python))
    assert environment.not_checked is None
    assert environment.kind == "venv"
    assert environment.site == str(own / "site-packages")
