"""Who and where this is, so that a report can leave it out."""

import contextlib
import ctypes
import os
import platform
import re
import sys
from collections.abc import Iterable, Iterator
from urllib.parse import unquote

from gpuenv_gui.host.safe_reads import read_text
from gpuenv_gui.host.system import Host
from gpuenv_gui.model.report import Identity

_USERS = ("USER", "LOGNAME", "USERNAME", "SUDO_USER")
_HOSTS = ("COMPUTERNAME", "HOSTNAME", "USERDOMAIN", "USERDNSDOMAIN", "SLURMD_NODENAME", "SLURM_SUBMIT_HOST")
_SECRET_NAME = re.compile(r"TOKEN(?!IZER|S)|SECRET|PASS(?:W|PHRASE|$)|KEY(?:_|$)|CREDENTIAL|_AUTH$|_PAT$", re.I)
_LOGIN = re.compile(r"(?:^(?!\w+://)|://)([^\s/:@]+)(?::(\S+))?@")
_PROXY_HOST = re.compile(r"(?:\w+://)?(?:\S*@)?([\w.-]+)")
_SHORTEST_SECRET = 6
_LONGEST_PATH = 32_768


def identity_of(host: Host) -> Identity:
    variables, home = host.environ, str(host.home)
    homes = [home, os.path.realpath(home), _short_path(home)]
    users = [*(variables.get(name, "") for name in _USERS), *_account(), *map(os.path.basename, homes)]
    if host.system == "windows":  # a shell such as Git's sets USER too
        users.insert(0, variables.get("USERNAME", ""))
    hostname = (read_text(host.system_path("/etc/hostname")) or "").strip()
    hosts = [hostname, *(variables.get(name, "") for name in _HOSTS), platform.node()]
    for name, value in variables.items():
        if re.fullmatch("(?:https?|all|pip)_proxy", name, re.I) and (proxy := _PROXY_HOST.match(value)):
            hosts.append(proxy[1])
    return Identity(_distinct(homes), _distinct(users), _distinct(hosts), _distinct(_secrets(host)))


def _secrets(host: Host) -> Iterator[str]:
    """Yield the secrets in the variables. Logs also print them bare, with nothing to show what they are."""
    for name, value in host.environ.items():
        found = [value] if _SECRET_NAME.search(name) and not value.startswith(str(host.home)) else []
        if re.search("proxy|index|url|mirror|links", name, re.I):
            logins = (login for word in value.split() for login in _LOGIN.findall(word))
            found += (form for login in logins for part in login for form in (part, unquote(part)))
        yield from (secret for secret in found if len(secret) >= _SHORTEST_SECRET)


def _account() -> list[str]:
    if sys.platform != "win32":
        import pwd

        with contextlib.suppress(KeyError):  # a container's user may have no entry
            return [pwd.getpwuid(os.geteuid()).pw_name]
    return []


def _short_path(path: str) -> str:
    """Return the path in the form C:\\Users\\ZHANGS~1, which is how TEMP spells it."""
    if sys.platform != "win32":
        return path
    short = ctypes.create_unicode_buffer(_LONGEST_PATH)
    return short.value if ctypes.WinDLL("kernel32").GetShortPathNameW(path, short, _LONGEST_PATH) else path


def _distinct(values: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, values)))
