"""JAX's entry."""

from gpuenv_gui.model.text import msg
from gpuenv_gui.model.versions import major
from gpuenv_gui.packages.entries import LogPatterns, Package

JAX_PARTS = r"jaxlib|jax-cuda\d+-(plugin|pjrt)"


class Entry(Package):
    description = msg("Research and numerical work.")
    typed_names = r"jax(lib)?"
    parts = JAX_PARTS
    cuda_parts = r"jax-cuda\d+-\w+"
    ecosystem = r"jax.*|flax|optax"
    model_libraries = r".*jax.*|.*ax(-.+)?|dm-haiku|equinox|numpyro|chex|optimistix|mujoco-mjx"  # such as flax
    without_cuda_evidence = msg("No CUDA plugin for it is installed.")
    logs = LogPatterns(
        names=r"jaxlib|jax(?:-cuda1\d-(?:plugin|pjrt))?(?:\[cuda\w*\])?",
        stem=r"jax(?:lib)?",
        signs={
            r"jax[\\/]_src|jaxlib|external/(?:xla|org_tensorflow)/|JAX_PLATFORMS": 9,
            r"<START>jax(?![a-z])|flax": 3,
        },
        wins_ties=True,
        cuda=(r"; Runtime:? <RELEASE>", r"jax[-_]cuda(1\d)[-_]p", r"jax\[cuda(1\d)"),
    )
    maker_url = "https://storage.googleapis.com/jax-releases/"
    link_pages = {"jax-links": maker_url + "jax_cuda_releases.html"}
    maker_packages = ("jaxlib", "jax-cuda11-pjrt", "jax-cuda11-plugin", "jax-cuda12-pjrt", "jax-cuda12-plugin")
    one_build_address = r"jax[\w-]*releases"
    refused_cudnn = (9, 10, 0)
    finds_wheels_from = (0, 0)
    xla_searches_prefix_from = (0, 5, 1)
    xla_searches_cuda_home_from = (0, 8, 1)
    hook_trigger = "jax._src"

    def uses_gpu_on_windows(self, version: str) -> bool:
        return False

    def cuda_distribution(self, distribution: str, cuda: str) -> str:
        return f"jax-cuda{major(cuda)}-plugin"
