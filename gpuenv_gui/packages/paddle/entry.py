"""Paddle's entry."""

from gpuenv_gui.model.build import Build
from gpuenv_gui.model.text import msg
from gpuenv_gui.model.versions import major
from gpuenv_gui.packages.entries import LogPatterns, Package


class Entry(Package):
    description = msg("PaddleOCR and Baidu's other models.")
    distributions = r"paddlepaddle(-gpu)?"
    typed_names = r"(paddle){1,2}(gpu)?|飞桨"
    cpu_distribution = "paddlepaddle"
    ecosystem = r"paddle.*"
    logs = LogPatterns(
        names=r"paddle(?:paddle)?(?:[-_]gpu)?",
        aliases={"paddle": "paddlepaddle?"},
        ambiguous_name=cpu_distribution,
        stem=r"paddle(?:paddle)?",
        signs={r"[\\/]paddle[\\/]|paddle(?:\.|::)[a-z]|verify PaddlePaddle": 7, r"paddle|飞桨": 2},
        cuda=(r"Runtime API Version:? <RELEASE>",),
        without_cuda=(r"is_compiled_with_cuda\(\)\)?[\s:=>-]{0,4}False",),
    )
    maker_url = "https://www.paddlepaddle.org.cn/"
    index_urls = {"paddle": maker_url + "packages/stable/{variant}/"}
    link_pages = {"paddle-links": maker_url + "whl/{system}/mkl/avx/stable.html"}
    maker_packages = ("paddlepaddle-gpu",)
    one_build_address = r"paddlepaddle"
    one_build_per_cuda_minor = True
    variant_in_post_release = True
    components = ("cudart", "cublas", "cufft", "curand", "cusolver", "cusparse", "nvrtc")
    tolerates_older_cudnn = True
    finds_wheels_from = (3, 0)
    hook_trigger = "paddle.version"
    hook_links_in = "paddle/libs"

    def brings_libraries(self, version: str) -> bool:
        return major(version) >= 3

    def published_version(self, build: Build, distribution: str, version: str) -> str:
        return version if major(version) >= 3 else f"{version}.post{build.variant.removeprefix('cu')}"
