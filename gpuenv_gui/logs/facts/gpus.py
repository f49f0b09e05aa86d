"""The GPUs that a text names."""

import re
from typing import NamedTuple

from gpuenv_gui.knowledge.gpus import capability_of, models_named
from gpuenv_gui.logs.excerpt import Excerpt, Found
from gpuenv_gui.logs.facts.claims import Claim, is_decoy, overlaps, pattern, shown, value_of

_VARIANT = r"(?: Ti(?![a-z])| Super| D(?![a-z])|S(?![a-z])|MX?(?![a-z])| Ada(?: Generation)?| Blackwell)"
_CONSUMER = r"(?:10[35678]0|16[356]0|20[5-8]0|[345]0[5-9]0)"
_BRANDED = (
    r"(?:(?<![a-z])|(?<=\dx))(?:NVIDIA )?(?:GeForce |Quadro |Tesla )?(?:"
    rf"(?:RTX|GTX|GT|MX)(?: PRO)?[\s_-]?A?\d{{3,4}}(?!\d)(?:\.\.\.|{_VARIANT}{{0,2}})(?: Laptop(?: GPU)?)?"
    r"|(?:GTX )?TITAN (?:RTX|Xp|X|V|Z|Black)(?![a-z])"
    r"|Jetson(?: (?:AGX|Orin|Xavier|Nano|NX|TX[12]|Thor)){1,2}|DGX Spark)"
    rf"|(?:NVIDIA )?(?:GeForce|Quadro|Tesla|NVS|(?-i:GRID))[\s-]?[A-Z]{{0,2}}\d{{1,4}}(?!\d)"
    rf"(?:{_VARIANT}|[cmxs](?![a-z]))?"
)
# Such a name could be anything in a path or a hash, so it must stand alone.
_DATA_CENTRE = (
    r"(?<![\w/\\.=-])(?:NVIDIA |\d ?x ?)?((?:G?[ABH]|GB)\d{2,4}G?|[VP]100S?|[LKMP][2-8]0S?"
    r"|(?-i:[TLP]4|A2)|[PT][1-6]000)"
    r"(?:-(?:SXM|PCIE)[\w-]*|s)?(?![\w/\\]|[:.]\d)"
)
_BARE = rf"(?<![\w.:/\\=#\[-]){_CONSUMER}{_VARIANT}?(?![\w\]%/]|[.:-]\d)"
_BARE += rf"|(?:(?<=gpu[:=])|(?<=[^\x00-\x7f]:)){_CONSUMER}{_VARIANT}?(?!\w)|(?<=[a-z]:){_CONSUMER} Ti(?!\w)"
_SERIES = r"(?<![\w.])(?:(?:GeForce )?(?:RTX|GTX) )?([1-5]0|16)(?:00[\s-]?series|[\s-]?series|xx(?!\w)|系)"
_CUE_BEFORE = re.compile(
    r"(?i)(?:gpus?|card|nvidia|显卡|顯卡|卡|(?<![a-z])(?:an?|my|new|on|in|with|using|got|have|dual|\d ?x)"
    r"|用的?|换了?|換了?|块|张|張)"
    r"[\s:=,(]*(?:is|是|为|為)?\W{0,2}$"
)
_CUE_AFTER = re.compile(r"(?i)^\W{0,2}(?:gpu|card|graphics|video card|laptop|[rg]tx|\d+ ?g|显卡|顯卡|上|笔记本|跑)")
_SET_UP = re.compile(
    r"(?i)tf ?\d|tensorflow|torch|cuda|jax|paddle|win(?:dows)? ?1[01]|ubuntu|driver|python ?3|驱动|wsl"
)
_A_COUNT = re.compile(
    r"(?i)(?:line|pid|port|step|epoch|iter\w*|size|batch|of|rank|code|build|shape|\d,?|[x*(])\W{0,2}$"
)
_A_UNIT = re.compile(r"(?i)^\W{0,2}(?:[mk]i?b|ms|mhz|bytes|steps|images|samples|x ?\d|in |\d{2,})")
_OTHER_MAKERS = (
    r"<START>(?:(?:AMD )?Radeon(?:\(TM\))?(?: (?:RX|Pro|Vega|VII))?(?: \d{1,4}M?)?(?: XTX?)?"
    r"|RX \d{3,4}(?: XTX?)?(?![\d])"
    r"|Intel(?: \(R\))? (?:Arc|Iris(?: \(R\))?(?: Xe)?|U?HD(?: Graphics)?)(?: [AB]?\d{3})?"
    r"|U?HD Graphics(?: \d{3,4})?|Iris Xe|Vega \d{1,2}|Arc [AB]\d{3}|Instinct MI\d+"
    r"|AMD (?:GPU|card|graphics|显卡|顯卡)|A卡"
    r"|Apple (?:M\d|Silicon)|MacBook|Mac (?:mini|studio)|M[1-5] (?:Pro|Max|Mac))"
)


class NamedGpu(NamedTuple):
    claim: Claim
    capability: str | None

    @property
    def is_before_pascal(self) -> bool:
        """Tell by the name, which also works for a model whose chip the tables don't settle."""
        return bool(re.search(r"(?i)(?:GT[SX]?|GeForce) ?[1-9]\d\d(?!\d|\.)|Quadro ?[KM]\d|NVS", self.claim.value))


def nvidia_gpus(excerpt: Excerpt) -> list[NamedGpu]:
    """Return the NVIDIA GPUs in the text, with those that a program lists first."""
    found = [(hit, hit.match[0]) for hit in excerpt.search(pattern(_BRANDED))]
    for source, accept in ((_DATA_CENTRE, _is_a_model), (_BARE, _is_meant_as_a_gpu)):
        taken = [hit.span for hit, _ in found]
        found += [
            (hit, hit.match[0] if hit.match[0].startswith("NVIDIA") else value_of(hit))
            for hit in excerpt.search(pattern(source))
            if not overlaps(hit.span, taken) and accept(hit)
        ]
    gpus = [
        NamedGpu(Claim(_spaced(name), hit.span, _is_listed(hit)), _capability(name))
        for hit, name in sorted(found, key=lambda pair: pair[0].span)
        if _is_listed(hit) or not (is_decoy(hit) or re.search(r"(?i)radeon $", hit.before(8)))
    ]
    # Every model of a series has the capability of its middle one.
    gpus += [
        NamedGpu(Claim(hit.match[0], hit.span, False), capability_of(f"{hit.match[1]}60"))
        for hit in excerpt.search(pattern(_SERIES))
        if not (gpus or is_decoy(hit))
    ]
    return sorted(gpus, key=lambda gpu: not gpu.claim.shown)


def other_makers_gpus(excerpt: Excerpt) -> list[Claim]:
    return [Claim(hit.match[0].strip(), hit.span, False) for hit in excerpt.search(pattern(_OTHER_MAKERS))]


def capabilities(excerpt: Excerpt) -> list[Claim]:
    """Return the capabilities of the GPU that is there, and not those that a build supports or asks for."""
    claims = shown(
        excerpt,
        r"compute capability: <RELEASE>",
        r"<START>(?-i:CC): ([2-9]\.\d)(?![\d.])",
        r"device: \d, CUDA Capability: (\d{2,3})(?!\d)",
        r"capability among GPUs detected: <RELEASE>",
        r"major[:=] (\d{1,2},? minor[:=] \d)(?!\d)",
        r"(?:with|of|has) (?:cuda|compute) capability (?:sm_?)?(\d{1,2}\.?\d)(?!\d)(?! (?:or|and) |\+)",
        r", compute capability <RELEASE>, VMM",
        r"your (?:current )?GPU (?:is|has capability) \(?(\d{1,2}[.,]? \d)(?![\d])",
        r"CUDA Capability Major/Minor version number: <RELEASE>",
        r"compatible with compute capability <RELEASE>",
        r"get_device_capability\(\d?\)\)?:? \((\d{1,2}, \d)\)",
    )
    numbers = [(claim, re.sub(r"\D", "", claim.value)) for claim in claims]
    return [claim._replace(value=f"{digits[:-1]}.{digits[-1]}") for claim, digits in numbers if len(digits) > 1]


def built_architectures(excerpt: Excerpt) -> tuple[str, ...]:
    lists = shown(
        excerpt,
        r"supports CUDA capabilities ((?:(?:sm|compute)_?\d{2,3}[af]? ){1,24})",
        r"\[((?:'?(?:sm|compute)_\d{2,3}[af]?'?,? ){3,24})\]",
        r"was compiled for ((?:\d{2,3}\s){1,16}),",
    )
    targets = re.findall(r"(compute)?_?(\d{2,3}[af]?)", lists[0].value) if lists else []
    return tuple(f"{kind or 'sm'}_{number}" for kind, number in targets)


def _spaced(name: str) -> str:
    """Put back the spaces that a name lost where its line was wrapped."""
    return re.sub(r"(?i)(NVIDIA|GeForce|Quadro|Tesla|[RG]TX|\d(?=Ti|Super))(?=[a-z\d])", r"\1 ", name.strip())


def _capability(name: str) -> str | None:
    # nvidia-smi cuts a long name short, as in "RTX 208...".
    return capability_of(re.sub(r"(?<=[ X][1-5][06]\d)\.\.\.", "0", name).rstrip("."))


def _is_listed(found: Found) -> bool:
    before = (
        r"(?i)(?:name ?[:=] ?'?|\| ?\d{1,2} |GPU ?\d{1,2}:? |Device ?#?\d{1,2}: ?\"?|\(\d\): |cuda:\d |CUDA:\d \()$"
    )
    return bool(re.search(before, found.before(16)) or re.match(r" ?with CUDA capability", found.after(24)))


def _is_a_model(found: Found) -> bool:
    # glog starts a line with a letter and the date.
    return bool(models_named(found.match[1])) and not re.match(r" ?\d\d:", found.after(4))


def _is_meant_as_a_gpu(found: Found) -> bool:
    # A bare 3090 may as well be a line number or a process.
    before, after = found.before(48), found.after(48)
    if not found.match[0].isdigit() or _CUE_AFTER.search(after):
        return not _A_COUNT.search(before) or not found.match[0].isdigit()
    if _A_UNIT.search(after):
        return False
    if _CUE_BEFORE.search(before):
        return True
    in_a_list = re.search(r"(?:^|[,;+/]) ?$", before) or re.match(r" ?[,;+]", after)
    counted = _A_COUNT.search(before) and not re.search(r"(?i)(?:\.\d+|win\w* ?1[01]), ?$", before)
    return bool(in_a_list and not counted and _SET_UP.search(f"{before[-32:]} {after[:32]}"))
