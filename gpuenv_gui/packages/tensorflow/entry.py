"""TensorFlow's entry, and what changed between its releases."""

from collections.abc import Iterable

from gpuenv_gui.model.finding import Severity
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.model.versions import major, release
from gpuenv_gui.packages.entries import LogPatterns, Package, entry_of


class Entry(Package):
    description = msg("Keras, and projects from its older releases.")
    distributions = r"tensorflow(-gpu|-cpu|-intel|-rocm|-aarch64)?|tf-nightly(-gpu|-cpu)?|intel-tensorflow"
    typed_names = r"(tensorflow|tf)(gpu)?"
    cpu_distribution = "tensorflow-cpu"
    gpu_distribution = "tensorflow"
    renamed_at = {"tensorflow-gpu": "2.1"}
    ecosystem = r"tensorflow-.*|tf-.*"
    model_libraries = r"(tf|tensorflow)-.+|keras.*"
    logs = LogPatterns(
        names=r"tensorflow(?:[-_](?:gpu|cpu|intel|macos|directml(?:-plugin)?))?(?:\[and-cuda\])?"
        r"|tf(?:[-_](?:gpu|nightly))?",
        aliases={"tf": "tensorflow", "tf-gpu": "tensorflow-gpu", "tf-nightly": "tensorflow"},
        abbreviation="tf",
        heading="TensorFlow version:",
        signs={
            r"(?<!org_)tensorflow[\\/.](?:core|python|compiler|stream_executor|tsl)|external/local_(?:xla|tsl)/": 5,
            r"tensorflow|<START>tf(?:[\s-]?[12]\.|\.[a-z]|\s)|physical_device:GPU|/job:localhost": 2,
            r"keras": 1,
        },
        versions=(r"you have tensorflow <VERSION>", r"v(\d\.\d{1,2}\.\d)-(?:rc\d-)?\d+-g[0-9a-f]{7}"),
        cuda=(r"'?cuda_version'?[,:] '?<RELEASE>", r"; Runtime:? <RELEASE>"),
        without_cuda=(
            r"is_built_with_cuda\(\)\)?[\s:=>-]{0,4}False",
            r"tensorflow(?:-base)? [\d.]+ (?:mkl|eigen|cpu)_py",
        ),
        lists_its_libraries=True,
        rebuilt_releases=((1, 15),),
    )
    one_build_per_release = True
    components = ("cudart", "cublas", "cufft", "curand", "cusolver", "cusparse", "nvcc")
    finds_wheels_from = (2, 14)
    prefers_toolkit_ptxas = True
    xla_searches_prefix_from = (2, 19)
    xla_searches_cuda_home_from = (2, 21)
    hook_trigger = "tensorflow.python"

    def uses_gpu_on_windows(self, version: str) -> bool:
        return release(version) <= (2, 10)

    def falls_back_on_wheel_tools(self, version: str) -> bool:
        return tensorflow_searches_wheel_tools(version)

    def missing_compiler_severity(self, version: str) -> Severity | None:
        # From 2.11 Keras's optimisers are compiled at run time; in 2.9 and 2.10 a few operations are.
        if release(version) >= (2, 11):
            return "error"
        return "warning" if release(version) >= (2, 9) else None

    def porting_advice(self, old_version: str, new_versions: Iterable[str]) -> list[Text]:
        if major(old_version) == 1 and any(major(version) > 1 for version in new_versions):
            return [msg("Code written for TensorFlow 1 must be ported to run on TensorFlow 2.")]
        return []

    def porting_notes(self, old_version: str, new_version: str) -> list[Text]:
        if major(old_version) < 2 <= major(new_version):
            return [msg("Code written for TensorFlow 1 has to be ported before it runs on TensorFlow 2.")]
        return []

    def other_sources(self, version: str, capability: str) -> list[Text]:
        if major(version) != 1 or major(capability) != 8:
            return []
        return [msg("NVIDIA also has its own TensorFlow 1.15 for Linux and WSL 2, at github.com/NVIDIA/tensorflow.")]

    def ways_to_keep(self, version: str, capability: str) -> list[Text]:
        if major(version) != 1 or not (8, 0) <= release(capability) <= (9, 0):
            return []
        return [msg("To keep TensorFlow 1, use NVIDIA's own build, nvidia-tensorflow, on Linux or in WSL 2.")]


def tensorflow_release(version: str) -> dict[str, str]:
    """Return this release's row, with its `cuda` and `cudnn`, or an empty one."""
    rows = entry_of("tensorflow").table("builds")
    return next((row for row in rows if release(row["release"]) == release(version)), {})


def tensorflow_components(version: str) -> tuple[str, ...]:
    """Return what TensorFlow must be able to open, beside cuDNN, before it lists a GPU."""
    curand = ("curand",) if release(version) <= (2, 13) else ()
    return ("cudart", "cublas", "cufft", *curand, "cusolver", "cusparse")


def tensorflow_oldest_ptxas(version: str) -> tuple[int, int]:
    """Return the oldest ptxas that TensorFlow's search does not pass over."""
    return (11, 8) if release(version) >= (2, 19) else (0, 0)


def tensorflow_searches_wheel_tools(version: str) -> bool:
    return release(version) >= (2, 14)
