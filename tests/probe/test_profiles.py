"""What start-up files and activation scripts set, found without running them."""

import json
import os
import subprocess
import sys
import venv

import pytest
import uv
from hypothesis import given, settings
from hypothesis import strategies as st

from gpuenv_gui.host.system import Host
from gpuenv_gui.model.setting import Setting, setting_of
from gpuenv_gui.probe.shell.reader import LARGEST_FILE
from gpuenv_gui.probe.terminal import activated, with_terminal_variables
from tests.support.platforms import linux_only

pytestmark = linux_only("shells' start-up files")

L = "LD_LIBRARY_PATH"
COMPARED = (L, "PATH", "CUDA_HOME", "CUDA_VISIBLE_DEVICES", "XLA_FLAGS", "VIRTUAL_ENV")
CONDA_INIT = """
__conda_setup="$('ROOT/bin/conda' 'shell.bash' 'hook' 2> /dev/null)"
if [ $? -eq 0 ]; then
    eval "$__conda_setup"
else
    export PATH="ROOT/bin:$PATH"
fi
unset __conda_setup
"""
TENSORFLOW_RECIPE = """CUDNN_PATH=$(dirname $(python -c "import nvidia.cudnn;print(nvidia.cudnn.__file__)"))
export LD_LIBRARY_PATH=$CONDA_PREFIX/lib/:$CUDNN_PATH/lib:$LD_LIBRARY_PATH
"""


class Account:
    def __init__(self, folder):
        self.home, self.root = folder / "home", folder / "root"
        self.environ = {"HOME": str(self.home), "PATH": "/usr/bin"}
        for name in ("cuda/lib64", "my libs", "wheels/a/lib", "wheels/b/lib"):
            (self.home / name).mkdir(parents=True)
        self.write("more.sh", f"export {L}=/more:${L}\nreturn\nexport CUDA_HOME=/never\n")

    def write(self, name, text, encoding="utf-8"):
        path = self.root / name[1:] if name.startswith("/") else self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode(encoding, "replace"))
        path.chmod(0o755)
        return path

    def terminal(self, bashrc=None, **inherited):
        if bashrc is not None:
            self.write(".bashrc", bashrc)
        return with_terminal_variables(Host(self.environ | inherited, self.root))

    def conda(self, name, script=""):
        for program in ("conda", "python"):
            self.write(f"{name}/bin/{program}", "")
        self.write(f"{name}/conda-meta/history", "")
        self.write(f"{name}/etc/conda/activate.d/env_vars.sh", script)
        return self.home / name

    def assert_as_bash(self, host, then=""):
        script = f"[ -f .profile ] && . ./.profile; exec bash --norc -ic '. ~/.bashrc; {then} /usr/bin/env -0 >~/seen'"
        subprocess.run(
            ["bash", "--norc", "-c", script],
            env=self.environ,
            cwd=self.home,
            capture_output=True,
            start_new_session=True,
        )
        real = dict(variable.split("=", 1) for variable in (self.home / "seen").read_text().split("\0") if variable)
        assert compared(host.environ) == compared(real)
        assert doubts(host) == []


def compared(environ):
    return {name: [*dict.fromkeys(filter(None, environ.get(name, "").split(":")))] for name in COMPARED}


def doubts(host):
    return [(setting.variable, setting.value, setting.line) for setting in host.settings if not setting.understood]


@pytest.fixture
def account(tmp_path):
    return Account(tmp_path)


LINES = [
    f"export {L}=/usr/local/cuda-11.2/lib64${{{L}:+:${{{L}}}}}",
    f'export {L}="${L}:$HOME/my libs"  # for "work',
    f"{L}=~/cuda/lib64:${L}:~/b; export {L}",
    f"{L}=/not/exported:${L}",
    f"export {L}='/a$b':\"~/c\":/d\\ e",
    f"export {L}=/one:\\\n/two:${L}",
    f"export {L}+=:/last",
    f'export "{L}=/quoted:${L}"',
    f"declare -x {L}=${{{L}:-/default}}",
    f"unset {L}",
    f"export {L}=${{{L}#/more:}}",
    f"export {L}=${{{L}//\\/two/\\/three}}",
    f"# export {L}=/comment",
    f"{L}=/once true",
    f"(export {L}=/subshell)",
    f'if ([ "$OSTYPE" = cygwin ] || [ "$OSTYPE" = msys ]) && $(command -v cygpath); then export {L}=/no; fi',
    f"export {L}=/piped | true",
    "export CUDA_HOME=~/cuda CUDA_VISIBLE_DEVICES=0,1",
    'export CUDA_VISIBLE_DEVICES=""',
    f"export CUDA_HOME=/new {L}=$CUDA_HOME/lib",
    ": ${CUDA_HOME:=/opt/cuda}; export CUDA_HOME",
    f"export PATH=$CUDA_HOME/bin:$PATH {L}=$CUDA_HOME/lib64:${L}",
    f'v=12.1; base="/opt/cuda-$v"; export {L}=${{base%.*}}/lib:`dirname $base`:${L}',
    'export XLA_FLAGS="--xla_gpu_cuda_data_dir=$CUDA_HOME --other"',
    "[ -f ~/more.sh ] && . ~/more.sh",
    '[ -s "$HOME/absent.sh" ] && \\. "$HOME/absent.sh"',
    f'[ -n "$CUDA_HOME" ] && export {L}=/set:${L} || export {L}=/unset:${L}',
    f'if [[ ":${L}:" != *":/more:"* && -d ~/cuda ]]; then export {L}=/guarded:${L}; fi',
    'case ":${PATH}:" in\n  *:"$HOME/.cargo/bin":*) ;;\n  *) export PATH="$HOME/.cargo/bin:$PATH" ;;\nesac',
    f'for d in ~/wheels/*; do\n[ -d "$d/lib" ] || continue\nexport {L}="$d/lib:${L}"\ndone',
    f"export {L}=$(echo ~/wheels/*/lib/ | sed -r 's/\\s+/:/g')${{{L}:+:${{{L}}}}}",
    f"use() {{\n  export {L}=/function\n}}",
    f"function other {{ case $1 in a) export {L}=/a;; esac; }}",
    f"alias old='export {L}=/alias'",
    f"cat >/dev/null <<-'END'\nexport {L}=/document's\n\tEND\n:",
    "case $- in\n  *i*) ;;\n  *) return;;\nesac",
    '[ -z "$PS1" ] && return',
    'test -r ~/.dircolors && eval "$(dircolors -b ~/.dircolors)" || eval "$(dircolors -b)"',
    "if ! shopt -oq posix; then\n  PS2='${x:+($x)}\\u:\\w\\$ '\nfi",
    "list=(a 'b c'\n  d); n=$((1 + (2)))",
]
AROUND = [
    "%s",
    "if [ -d ~/cuda ]; then\n%s\n:\nfi",
    "if [ -d /absent ]\nthen :\nelif ! [ a = b -o -z x ]; then\n%s\n:\nelse\nexport CUDA_HOME=/else\nfi",
    "if false; then\n%s\n:\nfi",
    "{\n%s\n:\n} 2>/dev/null",
]


def test_every_line_alone_and_all_together_do_as_in_bash(account):
    for script in (*LINES, "\n".join(LINES)):
        account.assert_as_bash(account.terminal(script))


def test_generated_files_do_as_in_bash(account):
    scripts = st.lists(st.builds(str.__mod__, st.sampled_from(AROUND), st.sampled_from(LINES)), max_size=8)

    @settings(max_examples=40)
    @given(scripts, scripts)
    def compare(profile, bashrc):
        account.write(".profile", "\n".join(['[ -n "$BASH_VERSION" ] && . "$HOME/.bashrc"', *profile]))
        account.assert_as_bash(account.terminal("\n".join(bashrc)))

    compare()


def test_no_text_makes_the_reading_fail(account):
    pieces = [*"\n\n ;&|(){}[]<>'\"`$\\#=~*\0é", "$(", "${", "<<", "[[", "]]", "for x in ", "conda activate ", L]
    pieces += [f"{word} " for word in ("if", "then", "fi", "case", "export", "eval", ".", "set", "end")]

    @given(st.lists(st.sampled_from(pieces) | st.sampled_from(LINES), max_size=25), st.sampled_from(["bash", "fish"]))
    def read(chosen, shell):
        account.write(".config/fish/config.fish", "".join(chosen))
        host = account.terminal("".join(chosen), SHELL=shell)
        assert "/usr/bin" in host.search_path()
        assert "\0" not in "".join(host.environ.values())

    read()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_each_entry_has_its_line_however_the_file_was_saved(account, encoding):
    path = account.write(".bashrc", f"export {L}=/数据\r\n\r\nexport {L}=/b:${L}\r\n", encoding)
    assert account.terminal().settings == (Setting(L, "/b", str(path), 3), Setting(L, "/数据", str(path), 1))


def test_system_files_come_first_and_their_default_path_last(account):
    account.write("/etc/environment", f'PATH="/usr/local/bin:/usr/bin"\n{L}="/a:${L}"\n')
    account.write("/etc/profile.d/cuda.sh", f"export {L}=/b:${L}")
    account.write("/etc/bash.bashrc", f"export {L}=/d:${L}")
    account.write(".bash_profile", f"export {L}=/c:${L}")
    account.write(".profile", f"export {L}=/hidden:${L}")
    host = account.terminal(PATH="/mine:/usr/bin")
    assert host.search_path(L) == ["/d", "/c", "/b", "/a", f"${L}"]
    assert host.search_path() == ["/mine", "/usr/bin", "/usr/local/bin"]


@pytest.mark.parametrize(
    ("line", "inherited", "expected"),
    [
        (f"/a:/b:${L}", "/x:/b:/a", "/x:/b:/a"),
        (f"/a:${L}:/b", "/x", "/a:/x:/b"),
        ("/a:/b", "/x", "/a:/b:/x"),
        ("/a:/b", "/a:/x", "/a:/b:/x"),
    ],
)
def test_inherited_entries_stay_in_their_order(account, line, inherited, expected):
    host = account.terminal(f"export {L}={line}", LD_LIBRARY_PATH=inherited)
    assert host.environ[L] == expected
    assert {setting.value: setting.inherited for setting in host.settings} == {
        entry: entry in inherited for entry in ("/a", "/b")
    }


def test_an_inherited_value_wins(account):
    host = account.terminal(
        f"export CUDA_VISIBLE_DEVICES=-1; unset {L}", CUDA_VISIBLE_DEVICES="0", LD_LIBRARY_PATH="/x"
    )
    assert host.environ["CUDA_VISIBLE_DEVICES"] == "0"
    assert host.environ[L] == "/x"
    assert setting_of(host.settings, "CUDA_VISIBLE_DEVICES", "0") is None


@pytest.mark.parametrize(
    ("line", "value"),
    [
        (f"export {L}=$(touch ~/ran)/lib:${L}", "…/lib"),
        (f"export {L}=$(echo ${L} | awk -f tidy)", "…"),
        (f'eval "$(brew shellenv)"; export {L}=$HOMEBREW_PREFIX/lib:${L}', "…/lib"),
        (f"if grep -q x ~/y; then export {L}=/maybe:${L}; fi", "/maybe"),
        (f"case $(hostname) in gpu*) export {L}=/maybe:${L};; esac", "/maybe"),
        (f"if mount; then v=1; else v=2; fi; export {L}=/cuda-$v:${L}", "/cuda-…"),
        (f"use() {{ export {L}=$1; }}; use /x", "…"),
        ("module load cuda/12.1", "…"),
    ],
)
def test_what_cannot_be_worked_out_is_recorded_and_the_rest_kept(account, line, value):
    host = account.terminal(f"export {L}=/before\n{line}\nexport {L}=/after${{{L}:+:${L}}}")
    assert host.environ[L] == "/after:/before"
    assert [mark_unknown for mark_unknown in doubts(host) if mark_unknown[0] == L] == [(L, value, 2)]
    assert not (account.home / "ran").exists()


@pytest.mark.parametrize("stop", ["grep -q x y && return", "if then )"])
def test_lines_that_may_not_be_reached_are_in_doubt(account, stop):
    host = account.terminal(f"export {L}=/a\n{stop}\nexport {L}=/b:${L} CUDA_VISIBLE_DEVICES=-1")
    assert host.environ[L] == "/a"
    assert host.environ.get("CUDA_VISIBLE_DEVICES") is None
    assert sorted(doubts(host)) == [("CUDA_VISIBLE_DEVICES", "-1", 3), (L, "/b", 3)]


def test_other_variables_go_nowhere(account):
    host = account.terminal("export HF_TOKEN=hush CUDA_API_KEY=hush EDITOR=hush CC=gcc-11")
    assert host.environ == account.environ | {"CC": "gcc-11"}
    assert "hush" not in repr(host.settings)


def test_loops_pipes_and_sizes_have_an_end(account):
    os.mkfifo(account.home / "pipe")
    (account.home / "loop").symlink_to("loop")
    large = account.write("large", "#" * (LARGEST_FILE + 1))
    host = account.terminal(". ~/.bashrc; . ~/pipe; . ~/loop; . ~/large; x=x\n" + "x=$x$x\n" * 60 + "export CC=cc")
    assert host.environ["CC"] == "cc"
    assert [setting.file for setting in host.settings if not setting.understood] == [str(large)]
    for endless in ("x='eval $x'; eval $x", "for a in 1 2 3 4 5 6 7 8 9; do " * 9 + ":" + "; done" * 9):
        assert [mark_unknown[0] for mark_unknown in doubts(account.terminal(f"{endless}\nexport {L}=/a"))] == [L]


def test_the_files_and_the_linker_cache_are_read_once(account):
    account.write(".bashrc", f"export {L}=/a")
    host = Host(account.environ, account.root)
    first = with_terminal_variables(host)
    assert with_terminal_variables(host) is with_terminal_variables(first) is first
    assert activated(host, str(account.conda("env"))).linker_cache is host.linker_cache


def test_zsh(account):
    account.write(".bashrc", f"export {L}=/bash")
    account.write(".zshenv", "ZDOTDIR=~/z")
    lines = ['if [[ -r "$HOME/p-${(%):-%n}" ]]; then :; fi', "plugins=(git\n z)", "path=(/a $path)", "path+=(/b)"]
    account.write("z/.zshrc", "\n".join([*lines, f"export {L}=/zsh"]))
    host = account.terminal(SHELL="/usr/bin/zsh")
    assert host.environ[L] == "/zsh"
    assert host.environ["PATH"] == "/a:/usr/bin:/b"


def test_fish(account):
    account.write(".config/fish/fish_variables", "SETUVAR --export CUDA_HOME:/opt/cuda\\x2d12\n")
    account.write(
        ".config/fish/config.fish",
        f"if status is-interactive\n  set -gx {L} $CUDA_HOME/lib64 (dirname /b/c) ${L}\nelse\n  set -x CC no\nend\n"
        f"function f\n  if true; set -gx {L} /no; end\nend\ntest -d ~/cuda; and fish_add_path ~/cuda\n"
        "set CXX local # a; and set -x CC b\n",
    )
    assert account.terminal(SHELL="/usr/bin/fish").environ == account.environ | {
        "SHELL": "/usr/bin/fish",
        "CUDA_HOME": "/opt/cuda-12",
        L: "/opt/cuda-12/lib64:/b",
        "PATH": f"{account.home}/cuda:/usr/bin",
    }


def test_a_venv_with_tensorflows_recipe_does_as_in_bash(account):
    prefix = account.home / "env"
    venv.create(prefix, symlinks=True)
    cudnn = next(prefix.glob("lib/*/site-packages")) / "nvidia/cudnn"
    with open(prefix / "bin/activate", "a") as script:
        script.write(TENSORFLOW_RECIPE.replace("$CONDA_PREFIX", "$mine"))
    for step in (lambda: None, lambda: cudnn.mkdir(parents=True), (cudnn / "__init__.py").touch):
        step()
        host = activated(account.terminal(f"mine=/mine; export {L}=/a"), str(prefix))
        account.assert_as_bash(host, then=". ~/env/bin/activate;")
    assert host.search_path(L) == ["/mine/lib/", f"{cudnn}/lib", "/a"]
    account.assert_as_bash(account.terminal("source ~/env/bin/activate"))


@pytest.mark.parametrize("options", [[], ["--relocatable"]])
def test_a_line_added_to_uvs_activation_script(account, options):
    prefix = account.home / "env"
    subprocess.run(
        [uv.find_uv_bin(), "venv", "-q", "--offline", "-p", sys.executable, *options, prefix],
        env=account.environ,
        check=True,
    )
    with open(prefix / "bin/activate", "a") as script:
        script.write(f"export {L}=$VIRTUAL_ENV/lib\n")
    account.assert_as_bash(activated(account.terminal(""), str(prefix)), then=". ~/env/bin/activate;")


def test_a_conda_environments_scripts_and_saved_variables(account):
    prefix = account.conda("env", TENSORFLOW_RECIPE)
    cudnn = account.write("env/lib/python3.9/site-packages/nvidia/cudnn/__init__.py", "").parent
    account.write("env/etc/conda/env_vars.d/a.json", '{"CUDA_HOME": "/package", "CC": "cc"}')
    state = account.write("env/conda-meta/state", json.dumps({"env_vars": {"CUDA_HOME": "/mine", "A": "b"}}, indent=1))
    host = activated(account.terminal("export CUDA_HOME=/shell"), str(prefix))
    assert host.search_path(L) == [f"{prefix}/lib/", f"{cudnn}/lib"]
    assert host.search_path()[0] == f"{prefix}/bin"
    assert host.environ["CC"] == "cc"
    assert host.environ.get("A") is None
    assert setting_of(host.settings, "CUDA_HOME", host.environ["CUDA_HOME"]) == Setting(
        "CUDA_HOME", "/mine", str(state), 3
    )
    again = activated(host, str(prefix))
    assert again.environ == host.environ
    assert again.settings == host.settings


def test_condas_block_activates_base_unless_the_user_chose_otherwise(account):
    base, other = account.conda("tools"), account.conda("tools/envs/other", "export CC=other")
    block = CONDA_INIT.replace("ROOT", str(base))
    host = account.terminal(f"{block}export {L}=$CONDA_PREFIX/lib")
    assert host.environ[L] == f"{base}/lib"
    assert host.search_path()[0] == f"{base}/bin"
    assert doubts(host) == []
    assert account.terminal(f"{block}conda activate other").environ["CC"] == "other"
    host = account.terminal(block, CONDA_PREFIX=str(other), PATH=f"{other}/bin:{base}/condabin")
    assert host.environ["CONDA_PREFIX"] == str(other)
    assert host.which("python") == f"{other}/bin/python"
    assert "CONDA_PREFIX" not in account.terminal(block, CONDA_SHLVL="0").environ
    assert "CONDA_PREFIX" not in account.terminal(f"export CONDA_AUTO_ACTIVATE_BASE=false{block}").environ
    account.write(".condarc", "auto_activate_base: false\n")
    assert "CONDA_PREFIX" not in account.terminal(block).environ


def test_the_active_environment_is_left_before_another_is_entered(account):
    first, second = account.conda("first", f"export OLD=${L} {L}=$CONDA_PREFIX/lib:${L}"), account.conda("second")
    account.write("first/etc/conda/deactivate.d/env_vars.sh", f"export {L}=$OLD")
    host = account.terminal(
        CONDA_PREFIX=str(first), OLD="/x", PATH=f"{first}/bin:/bin", LD_LIBRARY_PATH=f"/y:{first}/lib:/x"
    )
    assert activated(host, str(first)).environ == host.environ
    assert setting_of(activated(host, str(first)).settings, L, f"{first}/lib").inherited
    entered = activated(host, str(second))
    assert entered.environ[L] == "/x"
    assert entered.environ["PATH"] == f"{second}/bin:/bin"


def test_a_python_without_activation(account):
    host = account.terminal(f"export {L}=/a")
    assert activated(host, "/usr") is host


def test_a_check_sees_what_only_a_terminal_would_have(computer, healthy):
    computer.write(computer.home / ".bashrc", f"export PATH={healthy.prefix}/bin:$PATH\n")
    assert [environment["python"] for environment in computer.gpuenv("check", "--json").json["environments"]] == [
        healthy.python
    ]
