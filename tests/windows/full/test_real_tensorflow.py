"""Real TensorFlow 2.10.1 and NVIDIA's DLLs for Windows, on the stand-in driver."""

import os
import shutil

GPUS = "len(tf.config.list_physical_devices('GPU'))"
CUDNN = "__import__('ctypes').CDLL('cudnn64_8.dll', winmode=0).cudnnGetVersion()"
PATH_OF = "lambda name: __import__('_winapi').GetModuleFileName(__import__('ctypes').CDLL(name, winmode=0)._handle)"


def assert_loads_what_was_predicted(computer, environment):
    predicted = computer.on(environment, "check").libraries()
    gpus, number, paths = computer.ask_tensorflow(environment, f"[{GPUS}, {CUDNN}, [*map({PATH_OF}, {[*predicted]})]]")
    assert (gpus, len(paths)) == (1, 14)
    assert [os.path.realpath(path) for path in paths] == [library["path"] for library in predicted.values()]
    assert predicted["cudnn64_8.dll"]["version"] == f"8.9.{number % 100}"
    return predicted["cudnn64_8.dll"]


def test_a_repair_and_then_two_cudnns_on_path(online, from_pypi):
    environment = from_pypi("tensorflow==2.10.1", "numpy<2", name="王 小明/项目")
    path = online.environ["PATH"]
    assert online.ask_tensorflow(environment, GPUS) == 0
    fixed = online.on(environment, "fix", "--yes")
    assert (fixed.code, fixed.codes(), online.environ["PATH"]) == (0, [], path)
    assert assert_loads_what_was_predicted(online, environment)["version"] == "8.9.5"

    toolkit = online.folder / "toolkit"
    shutil.copytree(environment.site / "nvidia", toolkit, copy_function=os.link)
    assert online.on(environment, "undo", "--yes").code == 0
    assert online.ask_tensorflow(environment, GPUS) == 0

    other = from_pypi("--no-deps", "nvidia-cudnn-cu11==8.9.4.25", name="other")
    newer, older = toolkit / "cudnn/bin", other.site / "nvidia/cudnn/bin"
    rest = ";".join(str(folder) for folder in toolkit.glob("*/bin") if folder != newer)
    for first, second, version in ((older, newer, "8.9.4"), (newer, older, "8.9.5")):
        online.environ["PATH"] = f"{path};{first};{second};{rest}"
        found = assert_loads_what_was_predicted(online, environment)
        assert (found["version"], found["hides"]) == (version, [str(second / "cudnn64_8.dll")])
