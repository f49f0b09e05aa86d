"""The operating system that a text came from. What a program printed counts for more than a word."""

from gpuenv_gui.logs.excerpt import Excerpt
from gpuenv_gui.logs.facts.claims import is_decoy, pattern

# A saved report has <home> for the home folder.
_SIGNS = {
    "windows": {
        r"<START>[a-z]:(?:\\+|/(?!/))\w|<home>\\": 5,
        r"\w\.(?:dll|pyd)(?![a-z])|WinError|DLL load failed|on win32|win_amd64|MSC v\.|exit code -10737|0xC0000": 5,
        r"\\(?:site-packages|tensorflow|torch)\\|\w\.(?:exe|bat)(?![a-z])|is not recognized as": 3,
        r"(?:<START>[a-z]:|<home>)\\[^\s:]{1,200}site-packages|<START>[a-z]:\\[^\s:>]{0,200}>": 6,
        r"WDDM|Pacific_(?:Daylight|Standard)_Time|Visual Studio": 3,
        r"(?<!supported\son\s)(?<!native-)(?<!non-)<START>windows(?![a-z]| subsystem)|win ?(?:7|10|11)(?!\d)": 2,
    },
    "linux": {
        r"\w\.so(?:\.\d|[:'\s])|cannot open shared object|NVRM|/dev/nvidia|/proc/driver|on linux|linux[_-]x86_64": 5,
        r"(?<![\w:])/(?:usr|home|opt|root|tmp|mnt|workspace|content|bin|app)/|/lib/python\d|/dist-packages/|<home>/": 5,
        r"core dumped|LD_LIBRARY_PATH|<START>sudo\s|manylinux|x86_64-linux|Persistence-M|libcuda reported": 3,
        r"(?:/pytorch|\.\.)/(?:c10|aten|torch)/|(?<![\d.])[3-6]\d\d\.\d{2,3}\.[01]\d(?![\d.])": 2,
        r"ubuntu|debian|centos|fedora|<START>rhel|pop!?_?os|manjaro|opensuse|nixos|linux|<START>mint \d": 2,
        r"colab|kaggle|autodl|runpod|(?<!\w)~/\w|/dev/[a-z]|[\w>]@[\w<>-]{1,40}:[~/]|apt(?:-get)? install|\| grep": 2,
    },
    "macos": {
        r"on darwin|macosx_\d|\.dylib|/opt/homebrew|(?<![\w:])/Users/[\w<]": 8,
        r"mac ?os|macbook|apple silicon": 2,
    },
}
_SURELY_WSL = r"/usr/lib/wsl|microsoft-standard|/dev/dxg|/mnt/[cde]/Users|libdxcore"
_NAMES_WSL = r"(?<!use\s)(?<!non-)(?<!linux\s\()<START>wsl(?![a-z])"


def system_of(excerpt: Excerpt, from_signatures: list[str]) -> str | None:
    def has(source: str) -> bool:
        return any(not is_decoy(found) for found in excerpt.search(pattern(source)))

    scores = {
        system: sum(weight for source, weight in signs.items() if has(source)) + 3 * (system in from_signatures)
        for system, signs in _SIGNS.items()
    }
    native = scores["windows"] >= 5 and scores["linux"] < 5
    if has(_SURELY_WSL) or "wsl" in from_signatures or (has(_NAMES_WSL) and not native):
        return "wsl"
    best, second = sorted(scores.values(), reverse=True)[:2]
    return max(scores, key=lambda system: scores[system]) if best > second else None
