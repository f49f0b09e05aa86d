"""Recognises secrets, names and addresses by their shape or their place. Repeats are bounded: a line can be long."""

import ipaddress
import re
from collections.abc import Callable, Collection
from functools import cache
from urllib.parse import urlsplit

from gpuenv_gui.knowledge.mirrors import mirrors

Hide = Callable[[str], str]  # returns the marker for something private

# Secrets: a label and its value, or a well-known shape.
_LABEL = (
    r"token|secret|passw(?:or)?d|passphrase|(?<![a-z])pass|credentials?|authorization|(?<![a-z])auth|cookie"
    r"|_pwd|(?<![a-z])pwd(?![\"']?[=:] ?[\"']?[/<])|webhook"  # PWD is also the current folder
    r"|(?:api|access|secret|private|account|licen[sc]e)[_ -]?key(?:_id)?|[_-]key|密码|密碼|令牌|密钥|金鑰"
)
_VALUE = r"""(?P<secret>(?<=")[^"\n]{1,4096}|(?<=')[^'\n]{1,4096}|[^\s"']{1,4096})"""
_NO_SECRET = r"(?!(?:none|null|true|false|\d{1,3})(?!\w)|<secret-\d+>(?![^\s\"'])|[\"'][,\s])"
_TOKEN_SHAPES = r"""hf_[A-Za-z0-9]{16,} gh[pousr]_[A-Za-z0-9]{16,} github_pat_\w{16,} glpat-[\w-]{16,}
    sk-[\w-]{0,99}[A-Za-z0-9]{16}[\w-]* pypi-Ag[\w-]{16,} nvapi-[\w-]{16,} xox[abeprs]-[\w-]{10,}
    (?:AKIA|ASIA|LTAI|AKID)[A-Za-z0-9]{12,} AIza[\w-]{30,}
    AKCp\w{20,} dckr_pat_[\w-]{16,} wandb_v1_\w{16,} eyJ[\w-]{8,4096}\.[\w-]{8,}\.[\w-]*"""
_SECRETS = [
    re.compile(source, re.IGNORECASE)
    for source in (
        r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----(?P<secret>[\w\s+/=\\]+)",
        # A URL's login. People leave "/" and "@" in a password unescaped.
        r"://(?P<secret>[^\s/:@]{1,256}:(?!\d{1,5}(?:[/\s]|$))\S{0,1024}|[^\s/]{1,4096})@",
        r"(?<![\w.%:/\\-])(?P<secret>[\w.%\\-]{1,64}:[^\s/@\\]\S{0,256})@(?=[\w.<>-]{1,253}:\d{2,5}(?!\w))",
        r"(?<!\S)(?:-u|--user|--proxy-user)[ =][\"']?(?P<secret>[^\s:\"']{1,256}:[^\s\"']{1,1024})",
        r"(?:\.[a-z]{2,12}|:\d{2,5})/t/(?P<secret>[\w-]{12,})/",  # a conda channel's
        r"[?&](?:sig|key|code|[\w-]{0,20}signature)=(?P<secret>[^\s&\"']+)",
        r"(?<![a-z])(?:bearer|authorization[\"']?[:=] ?[\"']?(?:basic|token)) +(?P<secret>[\w.~+/=-]{8,})",
        rf"(?:{_LABEL})\\?[\"']?[ \t]{{0,40}}[=:\uff1a][ \t]{{0,40}}\\?[\"']?{_NO_SECRET}{_VALUE}",
        rf"(?:--[\w-]{{0,20}}(?:{_LABEL})|login \S{{1,99}} password|wandb login) +[\"']?(?!-){_NO_SECRET}{_VALUE}",
        rf"(?:(?<![a-z0-9])|(?<=\\n))(?-i:(?P<secret>{'|'.join(_TOKEN_SHAPES.split())}))",
    )
]

NAME_CHAR = r"""[^\s\\/:*?"'<>|,;=()\[\]{}`]"""
_USERS = r"[\\/]{1,4}Users[\\/]{1,4}"
_HOST = r"[a-z0-9][\w.-]{0,80}"
_IPV4 = r"(?!127\.|0\.)\d{1,3}(?:\.\d{1,3}){3}"
# Where a text names a person or a computer. Each has a group `user`, `host` or both.
NAME_PLACES = [
    re.compile(source, re.IGNORECASE | re.MULTILINE)
    for source in (
        # Only on Windows does a name hold spaces and apostrophes, and only the next separator shows that it does.
        rf"(?:[a-z]:|/[a-z]){_USERS}(?P<user>{NAME_CHAR}{{1,64}}(?:[ ']{NAME_CHAR}{{1,64}}){{1,3}}(?=[\\/>]))",
        rf"(?:/home\d?(?:/users?(?=/))?/|(?-i:/Users/)|:{_USERS}|/run/media/)(?P<user>{NAME_CHAR}{{1,64}})",
        rf"(?<![\w.-])(?P<user>[\w.-]{{1,32}})@(?P<host>{_HOST})(?::[~/]| [^\s\]]{{1,80}}\][$#]| MINGW)",  # prompts
        r"(?:host ?name|(?<![a-z])host|nodename)[\"']? {0,12}[:=] ?[\"']?"
        rf"(?P<host>{_IPV4}|(?=[\d.-]{{0,40}}[a-z]){_HOST})",
        rf"running on this host \((?P<host>{_HOST})\)",
        rf"(?<![\w.-])(?P<host>{_HOST}):\d{{1,8}}:\d{{1,8}} \[\d{{1,3}}\] (?:NCCL|\S{{1,80}} NCCL)",
        rf"(?:\d\d:\d\d:\d\d|[+-]\d\d:?\d\d) (?P<host>{_HOST}) (?:kernel|systemd|nvidia-\w+)[:\[]",
        rf"Linux (?P<host>{_HOST}) \d\.\d+\.\d+\S{{0,60}} #",
        r"(?<![a-z])(?P<host>(?-i:(?:DESKTOP|LAPTOP)-[A-Z0-9]{7,8}))",
        rf"(?<![^\s\"'=;])\\\\(?P<host>(?!wsl){_HOST})\\",
        rf"(?<![\w.>/-])/net/(?=[\w-]{{0,80}}[\d.])(?P<host>{_HOST})",  # where Linux mounts other computers
        rf"://(?:<secret-\d+>@)?(?P<host>{_IPV4}|{_HOST}\.(?:local|lan|internal|corp|intra|intranet))(?![\w.-])",
        rf"(?<![\w.-])(?P<host>{_IPV4})(?::\d{{2,5}}(?!\w)|<\d)",  # bare, it could be a version of cuDNN
    )
]
EMAIL = re.compile(  # but no versioned symbol, such as cublasLtCreate@libcublasLt.so.11
    r"(?<![\w.+-])[\w.+-]{1,64}@[a-z0-9-]{1,63}(?:\.[a-z0-9-]{1,63}){0,5}\.(?!so\.\d)[a-z]{2,12}(?![\w-])", re.I
)
SHARED_NAMES = {"public", "default", "all users", "shared", "linuxbrew", "localhost", "127.0.0.1", "0.0.0.0", "none"}

# Their names say nothing about a user, and tell support staff which server failed.
_PUBLIC_DOMAINS = """pypi.org pythonhosted.org python.org pytorch.org nvidia.com nvidia.cn tensorflow.org anaconda.org
    anaconda.com conda-forge.org paddlepaddle.org.cn github.com huggingface.co onnxruntime.ai microsoft.com nvcr.io
    pypa.io numpy.org aka.ms docker.io docker.com readthedocs.io jax.dev cupy.dev"""
_URL = re.compile(
    r"(?<![a-z])(?!file:)[a-z][a-z\d+]{1,15}://(?:<secret-\d+>@)?"
    r"(?P<host><host(?:-\d+)?>|\[[\da-f:.]{2,45}\]|[\w.-]{0,252}\w)(?::\d{1,5})?"
    r"(?P<rest>[/?#][!#-&(-_a-~]{0,4096}(?<![.,:;)\]]))?",
    re.IGNORECASE,
)
_ENDINGS = "com|net|org|edu|gov|io|cn|tw|hk|jp|kr|uk|de|fr|ru|corp|lan|local|localdomain|internal|intra|intranet"
_NO_COUNTRY = "py|so|sh|md|cc|cu|bc|ko|pt|pb|pc|db|gz|xz|js|ts|rs|rc|la|mk|tf|in|id|is|to|if|of|on|or|as"
_DOMAIN = re.compile(
    r"(?<![\w.-])(?!(?:torch|torchvision|tensorflow|tf|keras|jax|paddle|numpy|scipy|google|microsoft|asp|self)\.)"
    rf"(?:(?:[a-z\d][a-z\d-]{{0,62}}\.){{1,8}}(?:{_ENDINGS})"
    # Versions, files and modules can end as the other domains do.
    rf"|(?:[a-z\d][a-z\d-]{{0,62}}\.){{0,7}}[a-z][a-z\d-]{{1,62}}\.(?!(?:{_NO_COUNTRY})\b)"
    r"(?-i:[a-z]{2}|biz|mil|xyz|tech|cloud|dev)"
    r"|(?<=[\\/])(?:[a-z][a-z\d-]{0,62}\.){2,8}[a-z]{2,12}(?=[\\/]))"  # a server's folder, whatever its ending
    r"(?![\w(-]|\.\w)",
    re.IGNORECASE,
)
_IP = re.compile(
    r"(?<![\d.])(?P<four>\d{1,3}(?:\.\d{1,3}){3})(?!\.?\d)"
    r"|(?<![\w:])(?P<six>[23f][\da-f]{3}(?::[\da-f]{0,4}){2,7})(?!\w)"
    r"|(?<![\w:])(?:[\da-f]{2}:){5}[\da-f]{2}(?![\w:])|(?<![a-z])ip(?:-\d{1,3}){4}(?!\d)",
    re.IGNORECASE,
)
_BEFORE_A_VERSION = re.compile(
    r"(?:[=<>~!]=|\.so\.|(?<![a-z])v|版本\W{0,3}"
    r"|(?:version|release|cuda|cudnn|cublas|cufft|curand|cusolver|cusparse|cusparselt|cupti|cutensor|nccl|tensorrt"
    r"|nvinfer|opencv|nvidia[-_])"
    r"(?:s|\d\d?|[-_][\w-]{0,30}|[\w-]{0,20}cu\d\d)?(?: library| is)?[ \t:=(/\\'\"_-]{0,60}(?:[\d.]{3,20}, ){0,20})$",
    re.IGNORECASE,
)
_BEFORE_AN_ADDRESS = re.compile(
    r"(?:@|(?<![a-z])(?:ip|addr|address|host|server|peer|proxy|inet|ssh|ping|connect\w{0,3} to)"
    r"|[a-z](?<!cuda)-\d{1,3})[ :=('\"]{0,4}$",  # also a computer's name, such as cuda-node-3
    re.IGNORECASE,
)
_AFTER_A_VERSION = re.compile(r"\.(?:dist-info|whl|zip|tar|tgz|exe)|-py\d|-cp\d|[-_]cuda|(?:-\d)?\+")  # in files' names


def replace_secrets(text: str, hide: Hide) -> str:
    for pattern in _SECRETS:
        text = pattern.sub(lambda match: _replace_group(match, "secret", hide(match["secret"])), text)
    return text


def replace_addresses(text: str, versions: Collection[str], hide_host: Hide, hide_secret: Hide) -> str:
    """Replace every address but a public server's. `versions` are numbers that are known to be no address."""

    def replace_url(match: re.Match[str]) -> str:
        host, rest = match["host"], match["rest"] or ""
        if is_public(host):
            query = rest.partition("?")[2]
            return match[0].removesuffix(query) + (hide_secret(query) if query else "")
        origin = _replace_group(match, "host", host if host[0] == "<" else hide_host(host)).removesuffix(rest)
        # A webhook's path is its password.
        return origin + (f"/{hide_secret(rest)}" if rest[1:] else rest)

    text = _URL.sub(replace_url, text) if "://" in text else text
    text = _DOMAIN.sub(lambda match: match[0] if is_public(match[0]) else hide_host(match[0]), text)
    return _IP.sub(lambda match: hide_host(match[0]) if _is_address(match, versions) else match[0], text)


def is_public(host: str) -> bool:
    host = host.lower()
    return host in SHARED_NAMES or any(host == domain or host.endswith(f".{domain}") for domain in _public_domains())


def _replace_group(match: re.Match[str], group: str, replacement: str) -> str:
    start, end = match.span(group)
    return match.string[match.start() : start] + replacement + match.string[end : match.end()]


def _is_address(match: re.Match[str], versions: Collection[str]) -> bool:
    if not (match["four"] or match["six"]):
        return True
    try:
        address = ipaddress.ip_address(match[0])
    except ValueError:
        return False
    if address.is_loopback or address.is_unspecified or match[0] in versions:
        return False
    before = match.string[max(match.start() - 120, 0) : match.start()]
    if address.version == 6 or _BEFORE_AN_ADDRESS.search(before) or match[0].startswith("192.168."):
        return True
    # NVIDIA's versions have four numbers too, as in cuDNN 9.1.0.70 and cuRAND 10.3.5.147.
    return not (_BEFORE_A_VERSION.search(before) or _AFTER_A_VERSION.match(match.string, match.end()))


@cache
def _public_domains() -> frozenset[str]:
    return frozenset([*_PUBLIC_DOMAINS.split(), *(urlsplit(mirror.url).hostname or "" for mirror in mirrors())])
