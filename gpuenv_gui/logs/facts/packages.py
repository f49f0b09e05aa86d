"""The frameworks and packages that a text names, in a person's words, pip's, conda's or their own."""

import re
from collections import defaultdict

from gpuenv_gui.knowledge.builds import builds_of
from gpuenv_gui.logs.excerpt import Excerpt, Found
from gpuenv_gui.logs.facts.claims import Claim, is_decoy, mentions, pattern, shown
from gpuenv_gui.logs.matching import Hit
from gpuenv_gui.model.versions import major

_NAMES = (
    r"tensorflow(?:[-_](?:gpu|cpu|intel|macos|directml(?:-plugin)?))?(?:\[and-cuda\])?|tf(?:[-_](?:gpu|nightly))?"
    r"|torch(?:vision|audio)|(?:py)?torch|jaxlib|jax(?:-cuda1\d-(?:plugin|pjrt))?(?:\[cuda\w*\])?"
    r"|onnx ?runtime(?:[-_](?:gpu|directml))?|cupy(?:[-_]cuda\d+x?)?|paddle(?:paddle)?(?:[-_]gpu)?"
    r"|numpy|protobuf|numba|xformers|flash[-_]attn|bitsandbytes|vllm|triton|ctranslate2"
    r"|nvidia[-_][a-z_-]{3,20}[-_]cu1\d"
)
_WITH_VERSION = (
    rf"(?<![a-z_.-])({_NAMES})(?: \(GPU\)| nightly| stable| gpu)?"
    r"(?: version(?: is| or commit id| \([a-z\s,]{3,30}\))?|的?版本(?:是|为|為)?| to|\.?_*version_*\)?| is)?"
    r"[\s:='\"(v-]{0,5}<VERSION>"
)
_ALIASES = {"tf": "tensorflow", "tf-gpu": "tensorflow-gpu", "tf-nightly": "tensorflow", "pytorch": "torch"}
_ALIASES |= {"paddle": "paddlepaddle?", "onnx runtime": "onnxruntime?"}
_STATED = {
    "torch": (
        r"with CUDA \S{1,8} \(you have <VERSION>\)",
        r"you have torch <VERSION>",
        r"\(running <VERSION>",
        r"with torch \S{5,20}, yours is <VERSION>",
    ),
    "tensorflow": (r"you have tensorflow <VERSION>", r"v(\d\.\d{1,2}\.\d)-(?:rc\d-)?\d+-g[0-9a-f]{7}"),
    "numpy": (r"cannot be run in NumPy <VERSION>", r"you have numpy <VERSION>"),
}
# A framework's own log lines and files, then its name, then what is built on it.
_SIGNS = {
    "jax": {r"jax[\\/]_src|jaxlib|external/(?:xla|org_tensorflow)/|JAX_PLATFORMS": 9, r"<START>jax(?![a-z])|flax": 3},
    "tensorflow": {
        r"(?<!org_)tensorflow[\\/.](?:core|python|compiler|stream_executor|tsl)|external/local_(?:xla|tsl)/": 5,
        r"tensorflow|<START>tf(?:[\s-]?[12]\.|\.[a-z]|\s)|physical_device:GPU|/job:localhost": 2,
        r"keras": 1,
    },
    "torch": {
        r"[\\/]torch(?:vision|audio)?[\\/]|aten[\\/]src|c10(?:[\\/:]|(?:_cuda)?\.dll)"
        r"|libtorch|torch\.[a-z_]{2}|TORCH_USE_CUDA_DSA": 5,
        r"(?<![a-z])(?:py)?torch": 2,
        r"xformers|flash[-_]attn|bitsandbytes|vllm|triton|deepspeed|comfyui|ultralytics|yolo|stable.diffusion|mmcv": 1,
    },
    "onnxruntime": {r"[\\/:\[]onnxruntime|ExecutionProvider|ONNXRuntimeError": 7, r"onnx ?runtime": 2},
    "cupy": {r"[\\/]cupy(?:_backends)?[\\/]|cupy_backends|cupy\.[a-z]": 7, r"cupy": 2},
    "paddle": {r"[\\/]paddle[\\/]|paddle(?:\.|::)[a-z]|verify PaddlePaddle": 7, r"paddle|飞桨": 2},
    "numba": {r"numba[\\/.]cuda": 8, r"numba": 1},
    "llama.cpp": {r"ggml[-_]|llama_model_load": 7, r"llama[._-]cpp": 3},
    "ollama": {r"ollama": 8},
    "ctranslate2": {r"ctranslate2|faster[-_]whisper|whisperx": 7},
}
FRAMEWORKS = tuple(_SIGNS)
TOOLS = "xformers flash-attn bitsandbytes vllm triton deepspeed mmcv torchvision torchaudio tensorrt conda".split()  # noqa: SIM905


def packages(excerpt: Excerpt) -> dict[str, list[Claim]]:
    """By distribution, with what a program printed first. A name that leaves the variant open ends in "?"."""
    found: dict[str, list[Claim]] = defaultdict(list)
    for name, sources in _STATED.items():
        if name != "torch" or mentions(excerpt, "torch"):
            found[name] += shown(excerpt, *sources)
    for each in excerpt.search(pattern(_WITH_VERSION)):
        written = re.sub(r"\[.*", "", each.match[1])
        name = written.lower().replace("_", "-")
        listed = _is_listed(each)
        name = _ALIASES.get(name, name)
        if name in ("onnxruntime", "paddlepaddle") and not (
            listed and written.islower() and "version" not in each.match[0]
        ):
            name += "?"
        only_wanted = re.search(r"(?i)(?:satisfies the requirement|found for|collecting) $", each.before(30))
        if _is_plausible(name, each.match[2]) and not is_decoy(each) and not only_wanted:
            found[name].append(Claim(each.match[2].lower(), each.span, listed))
    return {name: sorted(claims, key=lambda each: not each.shown) for name, claims in found.items() if claims}


def requested(excerpt: Excerpt) -> tuple[str, str | None] | None:
    """The package, and its version, that pip could not find."""
    found = excerpt.search(
        pattern(rf"(?:satisfies the requirement|distribution found for) ({_NAMES})(?:(?:==| )<VERSION>)?")
    )
    return (re.sub(r"\[.*", "", found[0].match[1].lower()), found[0].match[2]) if found else None


def framework_of(distribution: str) -> str | None:
    found = re.fullmatch(
        r"(tensorflow|torch|jax|onnxruntime|cupy|paddle|numba|ctranslate2)(?:lib|paddle)?(?:-.*|\?)?", distribution
    )
    return found[1] if found else None


def main_framework(excerpt: Excerpt, versions: dict[str, list[Claim]], hits: list[Hit]) -> str | None:
    """The one that failed, where several appear."""
    scores: dict[str, float] = defaultdict(float)
    for name, signs in _SIGNS.items():
        scores[name] += sum(weight for source, weight in signs.items() if mentions(excerpt, source))
    for owner in filter(None, set(map(framework_of, versions))):
        scores[owner] += 2
    for author in filter(None, {hit.signature.by for hit in hits}):
        weights = [weight for hit in hits if hit.signature.by == author for weight in hit.signature.means.values()]
        scores[author] += max(weights, default=10) / 6
    # TensorFlow greets every program that imports it, so a traceback through another framework outweighs its lines.
    frames = shown(excerpt, r"packages[\\/]+(torch|tensorflow|jax|onnxruntime|cupy|paddle|numba)[\\/]")
    if frames:
        scores[frames[-1].value.lower()] += 3
    best = max(scores, key=lambda name: scores[name])
    return best if scores[best] else None


def tools(excerpt: Excerpt) -> set[str]:
    own_signs = {name: "|".join(each for each, weight in signs.items() if weight > 1) for name, signs in _SIGNS.items()}
    sources = {**{name: name.replace("-", "[-_]") for name in TOOLS}, **own_signs}
    return {name for name, source in sources.items() if mentions(excerpt, source)}


def _is_plausible(distribution: str, version: str) -> bool:
    """In "CUDA used to build PyTorch: 11.8", the number is not PyTorch's."""
    published = builds_of(framework_of(distribution) or "")
    return not published or major(version) <= major(published[-1].version) + 1


def _is_listed(found: Found) -> bool:
    """As pip, conda or the package itself prints it."""
    written, before, after = found.match[0], found.before(40), found.after(50)
    neighbour = r"[a-z][\w.-]+(?: |==)\d+\.\d"
    is_row = found.match[1].islower() and found.match[1] != "tf" and not re.match(r"(?i) ?(?:cuda|cudnn|python)", after)
    return bool(
        re.search(r"__version|PyTorch version:|TensorFlow version:", written, re.IGNORECASE)
        or re.search(r"(?:\[pip3?\]|\[conda\]|Successfully installed.*|-{5}|Name:) $", before)
        or (is_row and re.match(rf" ?(?:{neighbour}|pypi_0|py\d|(?:cpu|gpu|cuda|mkl|eigen)\w*_)", after))
    )
