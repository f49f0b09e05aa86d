"""The versions of the driver, CUDA, cuDNN and Python that a text gives. Each list has the most trusted first."""

from gpuenv_gui.knowledge.drivers import nvidia_version
from gpuenv_gui.logs.excerpt import Excerpt
from gpuenv_gui.logs.facts.claims import Claim, said, shown
from gpuenv_gui.model.versions import cuda_from_number, cudnn_from_number, major

_IS = r"(?:version|版本)?[\s:=|]{0,3}(?:is|to|是|为|為)?[\s:=v(]{0,3}"
_OLDEST_CUDA, _NEWEST_CUDA = 5, 19


def drivers(excerpt: Excerpt) -> list[Claim]:
    listed = shown(
        excerpt,
        r"(?-i:Driver Version|KMD Version|Nvidia driver version)[\s:]{0,3}<DRIVER>",
        r"kernel reported version is:? <DRIVER>",
        r"kernel version <DRIVER>",
        r"Kernel Module(?: for \w+)? <DRIVER>",
        r"kernel module has the version <DRIVER>",
    )
    of_windows = shown(excerpt, r"(?<![\d.])(\d\d\.\d{1,2}\.1[2-9]\.\d{3,4})(?![\d.])")
    return [
        *listed,
        *said(
            excerpt,
            rf"(?:drivers?|驱动|驅動)(?:程序|程式)?[\s-]?{_IS}([3-9]\d\d(?:\.\d{{1,3}}){{0,2}})(?!\d|\.\d)",
            r"(?<![\d.])([3-9]\d\d(?:\.\d{1,3}){0,2}) (?:driver|驱动|驅動)(?! version)",
            rf"NVIDIA-SMI {_IS}<DRIVER>",
            r"(?<![\d.])([3-6]\d\d\.\d{2,3}\.[01]\d)(?![\d]|\.\d)",  # nothing else is numbered so
        ),
        *(Claim(version, claim.span, False) for claim in of_windows if (version := nvidia_version(claim.value))),
    ]


def driver_libraries(excerpt: Excerpt) -> list[Claim]:
    return shown(excerpt, r"libcuda reported version is:? <DRIVER>", r"NVML library version:? <DRIVER>")


def driver_cudas(excerpt: Excerpt) -> list[Claim]:
    numbered = shown(excerpt, r"too old \(found version (\d{4,5})\)", r"CUDA driver version:? (\d{4,5})(?![\d.])")
    return _plausible(
        [
            *shown(
                excerpt,
                r"Version[\s:]{0,3}[\d.]{5,11},? CUDA (?:UMD )?Version[\s:]{0,3}<RELEASE>",
                r"CUDA UMD Version[\s:]{0,3}<RELEASE>",
                r"Driver API Version:? <RELEASE>",
                r"CUDA Driver Version / Runtime Version <RELEASE>",
                r"driver'?s CUDA version is <RELEASE>",
                r"Driver:? <RELEASE>; Runtime",
            ),
            *(claim._replace(value=cuda_from_number(int(claim.value))) for claim in numbered),
            *said(
                excerpt,
                r"(?:nvidia-)?smi[^\d|+,;.]{0,32}?(?:CUDA|shows|says|reports|gives|显示|顯示)(?:(?!nvcc)[^\d|,;.]){0,32}<RELEASE>",
                r"CUDA[^\d|,;.]{0,24}(?:nvidia-)?smi\)?[\s:=]{0,3}(?:is )?<RELEASE>",
                r"(?:最高|最大)[^\d,;.]{0,14}<RELEASE>",
                r"driver[^,;|]{0,24}?(?:supports|up to) CUDA <RELEASE>",
                r"driver [\d.]{3,11} \(CUDA <RELEASE>\)",
            ),
        ]
    )


def toolkits(excerpt: Excerpt) -> list[Claim]:
    """Return the releases that nvcc is, or is said to be."""
    return _plausible(
        [
            *shown(
                excerpt,
                r"detected CUDA version \(<RELEASE>",
                r"Installed CUDA version <RELEASE>",
                r"compilation tools,? release <RELEASE>",
                r"cuda_<RELEASE>\.r\d",
                r"CUDA runtime version: <RELEASE> (?:CUDA_MODULE|GPU models)",
                r"CUDA compiler identification is NVIDIA <RELEASE>",
            ),
            *said(excerpt, r"nvcc(?: -+V(?:ersion)?)?[^\d|,;./\\-]{0,20}<RELEASE>", rf"cuda toolkit {_IS}<RELEASE>"),
        ]
    )


def cudas_said(excerpt: Excerpt, others: list[Claim]) -> list[Claim]:
    """Return the CUDA releases that could be the driver's, the toolkit's or the build's."""
    loose = rf"(?<![/\\+])cuda(?:-?toolkit)?[\s_-]?{_IS}(?:<RELEASE>|(9|1[0-3])(?![\w.]))"
    return _plausible(said(excerpt, loose, r"CUDA / cuDNN(?: version)?[\s:v]{0,4}<RELEASE>", apart_from=others))


def cudnns(excerpt: Excerpt) -> list[Claim]:
    loaded = shown(
        excerpt,
        r"Loaded runtime CuDNN library:? (\d{4,5}|\d\.\d{1,2}\.\d{1,2})(?!\d)",
        r"Loaded cuDNN version (\d{4,5})(?!\d)",
        r"found runtime version \((\d, \d{1,2}, \d{1,2})\)",
        r"device: \d, cuDNN Version: <RELEASE>",
    )
    return [
        *(claim._replace(value=_cudnn_version(claim.value)) for claim in loaded),
        *said(
            excerpt, rf"(?<![/\\+.])cudnn[\s_-]?{_IS}([5-9]\.\d{{1,2}}(?:\.\d{{1,2}}){{0,2}})(?!\d)", apart_from=loaded
        ),
    ]


def cudnn_built_for(excerpt: Excerpt) -> str | None:
    found = shown(excerpt, r"source was compiled with:? (\d{4,5}|\d\.\d{1,2}\.\d{1,2})(?!\d)")
    found += shown(excerpt, r"was compiled against \((\d, \d{1,2}, \d{1,2})\)")
    return _cudnn_version(found[0].value) if found else None


def pythons(excerpt: Excerpt) -> list[Claim]:
    tags = shown(excerpt, r"(?:Python|cpython-)(3\d{1,2})(?=[\\/-])")
    return [
        *shown(excerpt, r"Python 3\.[\d.]{1,6} \(you have (3\.\d{1,2})"),
        *shown(excerpt, r"/python(3\.\d{1,2})/", r"Python version: (3\.\d{1,2})", r"Python (3\.\d{1,2})\.\d+ [(|]"),
        *(tag._replace(value=f"3.{tag.value[1:]}") for tag in tags),
        *said(excerpt, rf"<START>py(?:thon)? {_IS}([23]\.\d{{1,2}})(?!\d)"),
    ]


def prefixes(excerpt: Excerpt) -> list[Claim]:
    """Return the environments whose packages ran."""
    if "site-packages" not in excerpt.spaceless.text:  # the pattern is slow on a long run of slashes
        return []
    return shown(
        excerpt,
        r"""(?:(?<![\w.])|(?<=-[IL]))"""
        r"""((?:[a-z]:\\|/(?!/)|<home>)[^\s"':]{1,200}?)[\\/]{1,4}lib(?:64)?[\\/]{1,4}(?:python[\d.]+/)?site-packages""",
    )


def _cudnn_version(numbers: str) -> str:
    return cudnn_from_number(int(numbers)) if numbers.isdigit() else numbers.replace(" ", "").replace(",", ".")


def _plausible(claims: list[Claim]) -> list[Claim]:
    return [claim for claim in claims if _OLDEST_CUDA <= major(claim.value) <= _NEWEST_CUDA]
