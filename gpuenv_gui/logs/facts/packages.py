"""The frameworks and packages that a text names, in a person's words, pip's, conda's or their own."""

import re
from collections import defaultdict
from collections.abc import Mapping

from gpuenv_gui.logs.excerpt import Excerpt, Found
from gpuenv_gui.logs.facts.claims import Claim, is_decoy, mentions, pattern, shown
from gpuenv_gui.logs.matching import Hit
from gpuenv_gui.model.versions import major
from gpuenv_gui.packages.builds import builds_of
from gpuenv_gui.packages.entries import entries

_LOGS = {entry.name: entry.logs for entry in sorted(entries(), key=lambda entry: not entry.logs.wins_ties)}
_OTHER_NAMES = (
    r"numpy|protobuf|numba|xformers|flash[-_]attn|bitsandbytes|vllm|triton|ctranslate2"
    r"|nvidia[-_][a-z_-]{3,20}[-_]cu1\d"
)
_NAMES = "|".join([*(logs.names for logs in _LOGS.values() if logs.names), _OTHER_NAMES])
_WITH_VERSION = (
    rf"(?<![a-z_.-])({_NAMES})(?: \(GPU\)| nightly| stable| gpu)?"
    r"(?: version(?: is| or commit id| \([a-z\s,]{3,30}\))?|的?版本(?:是|为|為)?| to|\.?_*version_*\)?| is)?"
    r"[\s:='\"(v-]{0,5}<VERSION>"
)
_ALIASES = {alias: name for logs in _LOGS.values() for alias, name in logs.aliases.items()}
_AMBIGUOUS_NAMES = {logs.ambiguous_name for logs in _LOGS.values()}
_ABBREVIATIONS = {logs.abbreviation for logs in _LOGS.values()}
_HEADINGS = "|".join(["__version", *(logs.heading for logs in _LOGS.values() if logs.heading)])
_STEMS = {name: logs.stem or name for name, logs in _LOGS.items()} | {"numba": "numba", "ctranslate2": "ctranslate2"}
_SIGNS: dict[str, Mapping[str, int]] = {
    **{name: logs.signs for name, logs in _LOGS.items() if logs.signs},
    # Programs that have no entry.
    "numba": {r"numba[\\/.]cuda": 8, r"numba": 1},
    "llama.cpp": {r"ggml[-_]|llama_model_load": 7, r"llama[._-]cpp": 3},
    "ollama": {r"ollama": 8},
    "ctranslate2": {r"ctranslate2|faster[-_]whisper|whisperx": 7},
}
FRAMEWORKS = tuple(_SIGNS)
TOOLS = ["xformers", "flash-attn", "bitsandbytes", "vllm", "triton", "deepspeed", "mmcv", "tensorrt", "conda"]
TOOLS += [name for entry in entries() for name in entry.companions]


def packages(excerpt: Excerpt) -> dict[str, list[Claim]]:
    """Return the versions in the text by distribution, with what a program printed first.

    A name that leaves the variant open ends in "?".
    """
    found: dict[str, list[Claim]] = defaultdict(list)
    for name, logs in _LOGS.items():
        if logs.versions and (not logs.versions_need_name or mentions(excerpt, name)):
            found[name] += shown(excerpt, *logs.versions)
    found["numpy"] += shown(excerpt, r"cannot be run in NumPy <VERSION>", r"you have numpy <VERSION>")
    for hit in excerpt.search(pattern(_WITH_VERSION)):
        written = re.sub(r"\[.*", "", hit.match[1])
        name = written.lower().replace("_", "-")
        listed = _is_listed(hit)
        name = _ALIASES.get(name, name)
        if name in _AMBIGUOUS_NAMES and not (listed and written.islower() and "version" not in hit.match[0]):
            name += "?"
        only_wanted = re.search(r"(?i)(?:satisfies the requirement|found for|collecting) $", hit.before(30))
        if _is_plausible(name, hit.match[2]) and not is_decoy(hit) and not only_wanted:
            found[name].append(Claim(hit.match[2].lower(), hit.span, listed))
    return {name: sorted(claims, key=lambda claim: not claim.shown) for name, claims in found.items() if claims}


def requested(excerpt: Excerpt) -> tuple[str, str | None] | None:
    """Return the package, and its version, that pip could not find."""
    found = excerpt.search(
        pattern(rf"(?:satisfies the requirement|distribution found for) ({_NAMES})(?:(?:==| )<VERSION>)?")
    )
    return (re.sub(r"\[.*", "", found[0].match[1].lower()), found[0].match[2]) if found else None


def framework_of(distribution: str) -> str | None:
    return next((name for name, stem in _STEMS.items() if re.fullmatch(rf"{stem}(?:-.*|\?)?", distribution)), None)


def main_framework(excerpt: Excerpt, versions: dict[str, list[Claim]], hits: list[Hit]) -> str | None:
    """Return the framework that failed, where several appear."""
    scores: dict[str, float] = defaultdict(float)
    for name, signs in _SIGNS.items():
        scores[name] += sum(weight for source, weight in signs.items() if mentions(excerpt, source))
    for owner in filter(None, set(map(framework_of, versions))):
        scores[owner] += 2
    for author in filter(None, {hit.signature.by for hit in hits}):
        weights = [weight for hit in hits if hit.signature.by == author for weight in hit.signature.means.values()]
        scores[author] += max(weights, default=10) / 6
    # TensorFlow greets every program that imports it, so a traceback through another framework outweighs its lines.
    frames = shown(excerpt, rf"packages[\\/]+({'|'.join(_LOGS)}|numba)[\\/]")
    if frames:
        scores[frames[-1].value.lower()] += 3
    best = max(scores, key=lambda name: scores[name])
    return best if scores[best] else None


def tools(excerpt: Excerpt) -> set[str]:
    own_signs = {name: "|".join(sign for sign, weight in signs.items() if weight > 1) for name, signs in _SIGNS.items()}
    sources = {**{name: name.replace("-", "[-_]") for name in TOOLS}, **own_signs}
    return {name for name, source in sources.items() if mentions(excerpt, source)}


def _is_plausible(distribution: str, version: str) -> bool:
    # In "CUDA used to build PyTorch: 11.8", the number is not PyTorch's.
    published = builds_of(framework_of(distribution) or "")
    return not published or major(version) <= major(published[-1].version) + 1


def _is_listed(found: Found) -> bool:
    """Tell whether the version stands as pip, conda or the package itself prints it."""
    written, before, after = found.match[0], found.before(40), found.after(50)
    neighbour = r"[a-z][\w.-]+(?: |==)\d+\.\d"
    name = found.match[1]
    is_row = name.islower() and name not in _ABBREVIATIONS and not re.match(r"(?i) ?(?:cuda|cudnn|python)", after)
    return bool(
        re.search(_HEADINGS, written, re.IGNORECASE)
        or re.search(r"(?:\[pip3?\]|\[conda\]|Successfully installed.*|-{5}|Name:) $", before)
        or (is_row and re.match(rf" ?(?:{neighbour}|pypi_0|py\d|(?:cpu|gpu|cuda|mkl|eigen)\w*_)", after))
    )
