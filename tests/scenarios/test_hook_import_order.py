"""A repair holds whatever is loaded before the framework, and takes nothing from a package that worked."""

import ast
import os
import shutil
import sysconfig
import zipfile

import pytest

from gpuenv_gui.bundled import resource
from tests.support import stack
from tests.support.hooks import (
    CUDNN_NAME,
    GOOD_VERSION,
    NEWER_CUDNN,
    NEWER_VERSION,
    OLD_VERSION,
    as_first_released,
    binary,
    cudnn_after,
    cudnn_on_search_path,
    printed,
)
from tests.support.miniatures import assert_loads_what_was_predicted
from tests.support.platforms import WINDOWS, linux_only
from tests.support.wheels import OPENER, unpack

LIBRARY = "{}.dll" if WINDOWS else "lib{}.so"
BY_NAME = f"import ctypes; cudnn = ctypes.CDLL({CUDNN_NAME!r}{', winmode=0' if WINDOWS else ''})"
ASK = f"{BY_NAME}; print(cudnn.cudnnGetVersion())"
NATIVE = "import ctypes, os\nnative = ctypes.CDLL(os.path.join(os.path.dirname(__file__), {!r})%s)\n" % (
    ", winmode=8" if WINDOWS else ""  # beside the DLL, then on PATH
)
OPENS = (
    '#include <windows.h>\nvoid start(void) { LoadLibraryA("%s"); }'
    if WINDOWS
    else '#include <dlfcn.h>\nvoid start(void) { void *volatile handle = dlopen("%s", RTLD_NOW); }'
)


@pytest.fixture
def stale(computer, wheels):
    return cudnn_on_search_path(computer, wheels)


@pytest.fixture
def repaired(computer, healthy, stale):
    assert computer.on(healthy, "fix", "--yes", "--offline").codes() == []
    return healthy


def install(environment, wheels, start, files):
    files = {"__init__.py": start, **files}
    environment.install(wheels.wheel("stranger", "1.0", {f"stranger/{name}": data for name, data in files.items()}))


def cudnn_files(wheels, version):
    with zipfile.ZipFile(wheels.cuda(stack.CUDNN, version)) as wheel:
        names = (name for name in wheel.namelist() if ".so" in name or name.endswith(".dll"))
        return {name.rpartition("/")[2]: wheel.read(name) for name in names}


def test_ctypes_first(computer, repaired, stale):
    assert cudnn_after(computer, repaired, f"{BY_NAME}; cudnn.cudnnGetVersion()") == GOOD_VERSION
    by_path = f"import ctypes; ctypes.CDLL({str(stale / CUDNN_NAME)!r}).cudnnGetVersion()"
    assert cudnn_after(computer, repaired, by_path) == GOOD_VERSION


@pytest.mark.parametrize("way", ["links", "links through another", "opens by name", "opens a plug-in"])
def test_an_unknown_package_installed_later_and_imported_first(computer, repaired, wheels, way):
    core, other = LIBRARY.format("core"), LIBRARY.format("other")
    files = {other: binary(wheels, other, links=[CUDNN_NAME])}
    start = NATIVE.format(core)
    if way.startswith("links"):
        files[core] = binary(wheels, core, links=[CUDNN_NAME if way == "links" else other], rpath=("$ORIGIN",))
    else:
        opened = CUDNN_NAME if way == "opens by name" else other
        files = {} if way == "opens by name" else files
        files[core] = binary(wheels, core, OPENS % opened, rpath=("$ORIGIN",))
        start += "os.chdir(os.path.dirname(__file__)); native.start()"
    install(repaired, wheels, start, files)
    mapped = "import stranger, tensorflow; print(*tensorflow.loaded, sep='\\n')"
    folders = {
        os.path.dirname(path) for path in printed(computer, repaired, mapped).splitlines() if "cudnn" in path[-26:]
    }
    assert folders == {str((repaired.site / "nvidia" / stack.CUDNN_FILE).parent)}


@linux_only("it compiles an extension module")
def test_an_extension_module_first(computer, repaired, wheels):
    source = f"""#include "{sysconfig.get_path("include")}/Python.h"
static PyModuleDef module = {{PyModuleDef_HEAD_INIT, "fast"}};
unsigned long cudnnGetVersion(void);
PyObject *PyInit_fast(void) {{ cudnnGetVersion(); return PyModule_Create(&module); }}"""
    install(repaired, wheels, "from . import fast", {"fast.so": binary(wheels, "fast.so", source, [CUDNN_NAME])})
    assert cudnn_after(computer, repaired, "import stranger") == GOOD_VERSION


@linux_only("LD_LIBRARY_PATH and RUNPATH")
def test_check_knows_what_the_hook_does_for_another_framework(computer, repaired, miniatures):
    for wheel in miniatures.cuda_12():
        unpack(wheel, computer.folder / "toolkit")
    for folder in computer.folder.glob("toolkit/nvidia/*/lib"):
        if folder.parent.name != "cudnn":
            computer.search_first(folder)
    repaired.install(miniatures.onnxruntime())
    assert cudnn_after(computer, repaired, "import onnxruntime") == GOOD_VERSION
    assert_loads_what_was_predicted(computer, repaired, "onnxruntime")


@linux_only("only there do libraries need functions of one another's later releases")
def test_a_stale_nvjitlink_first(computer, broken, wheels, index):
    unpack(wheels.cuda("nvidia-nvjitlink-cu12", "12.1.105"), computer.folder / "stale")
    computer.search_first(computer.folder / "stale/nvidia/nvjitlink/lib")
    assert computer.on(broken, "fix", "--yes").codes() == []
    assert cudnn_after(computer, broken, "import ctypes; ctypes.CDLL('libnvJitLink.so.12')") == GOOD_VERSION


@linux_only("ld.so.cache")
def test_an_old_cudnn_of_the_system_is_guarded_against_too(computer, broken, wheels, index):
    unpack(wheels.cuda(stack.CUDNN, stack.OLD_CUDNN), computer.folder / "system")
    computer.cache_libraries(folder := computer.folder / "system/nvidia/cudnn/lib")
    assert computer.on(broken, "fix", "--yes").codes() == []
    computer.search_first(folder)  # a real process reads only the real cache
    assert cudnn_after(computer, broken, f"{BY_NAME}; cudnn.cudnnGetVersion()") == GOOD_VERSION


def test_a_package_with_its_own_cudnn_keeps_it_unmixed(computer, repaired, wheels):
    core, own = LIBRARY.format("core"), cudnn_files(wheels, NEWER_CUDNN)
    links = [CUDNN_NAME, stack.CUDNN_PART.rpartition("/")[2]]
    install(repaired, wheels, NATIVE.format(core), own | {core: binary(wheels, core, links=links, rpath=("$ORIGIN",))})
    assert printed(computer, repaired, f"import stranger; {ASK}") == str(NEWER_VERSION)
    loaded = printed(computer, repaired, "import stranger, tensorflow; print(tensorflow.loaded)")
    assert [path for path in ast.literal_eval(loaded) if path.startswith(str(repaired.site / "nvidia/cudnn"))] == []


def test_a_package_that_opens_its_own_cudnn_later_keeps_it(computer, repaired, wheels):
    core, part = LIBRARY.format("core"), stack.CUDNN_PART.rpartition("/")[2]
    files = {f"lib/{name}": data for name, data in cudnn_files(wheels, NEWER_CUDNN).items()}
    start = NATIVE.format(core) + NATIVE.format(f"lib/{part}") + NATIVE.format(f"lib/{CUDNN_NAME}")
    install(repaired, wheels, start, files | {core: binary(wheels, core, OPENS % CUDNN_NAME)})
    assert printed(computer, repaired, f"import stranger; {ASK}") == str(NEWER_VERSION)


def test_a_newer_copy_stays_for_the_packages_that_load_it(computer, repaired, wheels, stale):
    newer = cudnn_on_search_path(computer, wheels, NEWER_CUDNN)
    assert computer.on(repaired, "check").codes() == []
    assert printed(computer, repaired, ASK) == str(NEWER_VERSION)
    computer.search_first(stale)
    shutil.copytree(newer, stale, dirs_exist_ok=True)  # upgraded in place
    assert printed(computer, repaired, ASK) == str(NEWER_VERSION)


@linux_only("its miniatures are of CUDA 12 and 13")
def test_a_cudnn_for_another_cuda_stays_only_for_packages_of_that_cuda(computer, healthy, wheels):
    folder = cudnn_on_search_path(computer, wheels, "9.12.0.46", "nvidia-cudnn-cu13")
    computer.write(folder / "libcudart.so.13", wheels.library("libcudart.so.13"))
    assert computer.on(healthy, "fix", "--yes", "--offline").codes() == []
    core = binary(wheels, "libcore.so", OPENER, ["libcudart.so.13", CUDNN_NAME])
    install(healthy, wheels, NATIVE.format("libcore.so"), {"libcore.so": core})
    assert printed(computer, healthy, ASK) == str(GOOD_VERSION)
    assert printed(computer, healthy, f"import stranger; {ASK}") == "91200"


def test_a_program_without_cuda_loads_none(computer, repaired, wheels):
    assert (
        printed(computer, repaired, "import sys; print({'ctypes', 'json', '_gpuenv_hook.preload'} & {*sys.modules})")
        == "set()"
    )
    core = LIBRARY.format("core")
    files = {core: binary(wheels, core, OPENS % "something-else"), LIBRARY.format("garbled"): "not a library"}
    install(repaired, wheels, NATIVE.format(core), files)
    if WINDOWS:
        is_loaded = f"bool(ctypes.windll.kernel32.GetModuleHandleW({CUDNN_NAME!r}))"
    else:
        is_loaded = "'libcudnn' in open('/proc/self/maps').read()"
    assert printed(computer, repaired, f"import ctypes, decimal, stranger; print({is_loaded})") == "False"


def test_a_failure_to_load_is_the_same_with_the_hook(computer, repaired):
    code = "import ctypes\nfor name in ('absent', 3):\n try: ctypes.CDLL(name)\n except Exception as why: print(why)"
    with_hook = printed(computer, repaired, code)
    (repaired.site / "_gpuenv_hook.pth").unlink()
    assert with_hook == printed(computer, repaired, code) != ""


@pytest.mark.parametrize("cause", ["the first release's hook", "a copy that came later"])
def test_a_hook_that_can_be_bypassed_is_named_and_renewed(computer, repaired, wheels, stale, cause):
    if cause == "a copy that came later":
        stale = cudnn_on_search_path(computer, wheels, "8.0.4.30" if WINDOWS else "9.1.0.71")
    else:
        as_first_released(repaired)
    first = f"{BY_NAME}; cudnn.cudnnGetVersion()"
    assert cudnn_after(computer, repaired, first) <= OLD_VERSION
    checked = computer.on(repaired, "check")
    assert checked.code == 0
    assert checked.codes() == ["hook-bypassed"]
    assert str(stale / CUDNN_NAME) in checked.finding("hook-bypassed")["evidence"][0]
    assert computer.on(repaired, "fix", "--yes", "--offline").codes() == []
    assert cudnn_after(computer, repaired, first) == GOOD_VERSION


def test_the_hook_keeps_to_python_3_6():
    for module in resource("scripts", "startup_hook").glob("*.py"):
        assert ast.parse(module.read_text(encoding="ascii"), feature_version=(3, 6)).body
