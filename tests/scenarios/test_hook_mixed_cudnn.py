"""cuDNN's main file searches for its parts anew, so a process can get them from two releases."""

import ast

import pytest

from tests.support.hooks import GOOD_VERSION, binary, cudnn_after, cudnn_on_search_path, printed, replace_wheel
from tests.support.miniatures import fix_and_undo
from tests.support.platforms import linux_only
from tests.support.stack import CUDNN, CUDNN_VERSION, OLD_CUDNN
from tests.support.wheels import OPENER, unpack

pytestmark = linux_only("RPATH and RUNPATH")

NATIVE = "import ctypes, os\nnative = ctypes.CDLL(os.path.join(os.path.dirname(__file__), {!r}))\n"

# As XLA does, in JAX and TensorFlow.
BUILDS_THE_NAME = f"""#include <stdio.h>
{OPENER}
const char *library = "cudnn";
void start(void) {{ char name[99]; sprintf(name, "lib%s.so.9", library); open_library(name); }}
"""


@pytest.fixture
def jax(computer, miniatures):
    """It accepts cuDNN 9.3 and later, and reaches its wheel's main file by RPATH."""
    return computer.environment(*miniatures.jax(), *miniatures.cuda_12())


@pytest.mark.parametrize("outside", ["a whole copy", "only parts"])
def test_a_main_file_that_is_newer_than_its_parts_is_an_error(computer, jax, wheels, outside):
    replace_wheel(jax, CUDNN, wheels.cuda(CUDNN, "9.5.1.17"))
    stale = cudnn_on_search_path(computer, wheels, CUDNN_VERSION)
    if outside == "only parts":
        (stale / "libcudnn.so.9").unlink()
    checked = computer.on(jax, "check")
    assert checked.code == 1
    assert checked.codes() == ["cudnn-version-mismatch"]
    finding, main = checked.finding("cudnn-version-mismatch"), jax.site / "nvidia/cudnn/lib/libcudnn.so.9"
    assert finding["title"] == "JAX 0.5.3 mixes files from different cuDNN releases"
    assert f"{stale}/libcudnn_graph.so.9 is loaded. It is version 9.3.0." in finding["evidence"]
    assert f"{main} is loaded." in finding["evidence"]
    assert f"{main} needs a newer libcudnn_graph.so.9." in finding["evidence"]
    assert "which you have already" in finding["advice"]
    assert [step["kind"] for step in fix_and_undo(computer, jax, "jax", "--offline").json["steps"]] == ["hook"]


def test_a_mixed_cudnn_that_is_no_wheel_is_repaired_without_one(computer, jax, wheels):
    replace_wheel(jax, CUDNN)
    unpack(wheels.cuda(CUDNN, "9.5.1.17"), computer.folder / "own")
    for file in (computer.folder / "own/nvidia/cudnn/lib").iterdir():
        own = file.rename(jax.site.parents[1] / file.name)  # where conda puts it
        (jax.site / "nvidia/cudnn/lib" / file.name).symlink_to(own)
    cudnn_on_search_path(computer, wheels, CUDNN_VERSION)
    assert computer.on(jax, "check").codes() == ["cudnn-version-mismatch"]
    assert [step["kind"] for step in fix_and_undo(computer, jax, "jax", "--offline").json["steps"]] == ["hook"]


@pytest.mark.parametrize("version", [CUDNN_VERSION, "9.5.1.17"])
def test_parts_that_are_no_older_than_the_main_file_are_fine(computer, jax, wheels, version):
    outside = cudnn_on_search_path(computer, wheels, version)
    checked = computer.on(jax, "check")
    assert checked.libraries("jax")["libcudnn_graph.so.9"]["path"] == f"{outside}/libcudnn_graph.so.9"
    assert checked.codes() == []


def install_stranger(environment, start, core):
    package = environment.site / "stranger"
    package.mkdir()
    (package / "__init__.py").write_text(start)
    (package / "libcore.so").write_bytes(core)


def opener(wheels, name, folder):
    source = f'{OPENER} void start(void) {{ open_library("{name}"); }}'
    return binary(wheels, "libcore.so", source, rpath=(f"$ORIGIN/../nvidia/{folder}/lib",))


@pytest.mark.parametrize("outside", ["a whole copy", "only parts"])
@pytest.mark.parametrize(
    "way", ["opens by RPATH", "builds the name", "links by RPATH", "native full path", "ctypes full path"]
)
def test_a_package_that_reaches_the_main_file_first_gets_its_parts(computer, healthy, wheels, way, outside):
    stale = cudnn_on_search_path(computer, wheels)
    if outside == "only parts":
        (stale / "libcudnn.so.9").unlink()
    assert computer.on(healthy, "fix", "--yes", "--offline").codes() == []
    main = str(healthy.site / "nvidia/cudnn/lib/libcudnn.so.9")
    start = NATIVE.format(main if way == "ctypes full path" else "libcore.so")
    if way == "links by RPATH":
        core = binary(wheels, "libcore.so", links=["libcudnn.so.9"], rpath=("$ORIGIN/../nvidia/cudnn/lib",))
    elif way == "builds the name":
        core = binary(wheels, "libcore.so", BUILDS_THE_NAME, rpath=("$ORIGIN/../nvidia/cudnn/lib",))
    else:
        core = opener(wheels, main if way == "native full path" else "libcudnn.so.9", "cudnn")
    if way not in ("links by RPATH", "ctypes full path"):
        start += "native.start()\n"
    # This use of the main file, like one from native code, passes the hook by.
    start += "ctypes.CDLL('libcudnn.so.9', os.RTLD_NOLOAD).cudnnGetVersion()"
    install_stranger(healthy, start, core)
    assert cudnn_after(computer, healthy, "import stranger") == GOOD_VERSION


def test_a_package_that_opens_cusparse_first_gets_the_right_nvjitlink(computer, healthy, wheels):
    unpack(wheels.cuda("nvidia-nvjitlink-cu12", "12.1.105"), computer.folder / "stale")
    computer.search_first(computer.folder / "stale/nvidia/nvjitlink/lib")
    assert computer.on(healthy, "fix", "--yes", "--offline").codes() == []
    start = NATIVE.format("libcore.so") + "native.start()"
    install_stranger(healthy, start, opener(wheels, "libcusparse.so.12", "cusparse"))
    maps = "import stranger; print([line.split()[-1] for line in open('/proc/self/maps') if 'libcusparse' in line])"
    assert set(ast.literal_eval(printed(computer, healthy, maps))) == {
        f"{healthy.site}/nvidia/cusparse/lib/libcusparse.so.12"
    }


@pytest.mark.parametrize(
    ("installed", "pinned", "advice"),
    [
        (CUDNN_VERSION, False, "which you have already."),
        (OLD_CUDNN, False, "to install the matching files."),
        (OLD_CUDNN, True, "Give TensorFlow 2.19.1 an environment of its own."),
    ],
)
def test_the_advice_depends_on_whether_the_hidden_copy_fits(
    computer, healthy, wheels, miniatures, installed, pinned, advice
):
    replace_wheel(healthy, CUDNN, wheels.cuda(CUDNN, installed))
    if pinned:
        healthy.install(miniatures.plain("other", "1.0", f"{CUDNN}=={installed}"))
    cudnn_on_search_path(computer, wheels)
    assert computer.on(healthy, "check").finding("cudnn-version-mismatch")["advice"].endswith(advice)
