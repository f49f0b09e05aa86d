"""Describes the Python that runs it. Started with -I -S, so it works out what `site` would have done.

It runs once for each environment, so it does without json, platform and typing, which would double its time.
"""

import os
import sys

# Before release 20, virtualenv copied only a few modules, and its own site.py found the rest and ran .pth files.
LIBRARY = os.path.dirname(os.__file__)
OLD_VIRTUALENV = os.path.isfile(os.path.join(LIBRARY, "orig-prefix.txt"))
if OLD_VIRTUALENV:
    with open(os.path.join(LIBRARY, "orig-prefix.txt"), "rb") as note:
        sys.base_prefix = sys.base_exec_prefix = os.fsdecode(note.read().strip())
    sys.path.insert(0, os.path.join(sys.base_prefix, os.path.relpath(LIBRARY, sys.prefix)))


def venv_settings(folder: str) -> "dict[str, str] | None":
    if OLD_VIRTUALENV:
        apart = os.path.exists(os.path.join(LIBRARY, "no-global-site-packages.txt"))
        return {"include-system-site-packages": str(not apart)}
    for place in (folder, os.path.dirname(folder)):
        path = os.path.join(place, "pyvenv.cfg")
        if os.path.isfile(path):
            with open(path, encoding="utf-8", errors="replace") as file:
                pairs = [line.partition("=") for line in file]
            return {key.strip().lower(): value.strip() for key, _, value in pairs}
    return None


def system() -> "tuple[str, str]":
    """Its name and processor. On Windows `platform` would ask WMI, which can hang, or start a shell."""
    if sys.platform == "win32":
        built_for = "ARM64" if "(ARM64)" in sys.version else "AMD64"
        named = os.environ.get("PROCESSOR_ARCHITEW6432") or os.environ.get("PROCESSOR_ARCHITECTURE")
        return "Windows", named or built_for
    return os.uname().sysname, os.uname().machine


def implementation() -> str:
    if sys.implementation.name == "cpython":
        return "CPython"
    import platform

    return platform.python_implementation()


def base_executable() -> str:
    """The program that really runs. On Windows a venv's python.exe only starts it."""
    if sys.platform == "win32" and sys.implementation.name == "cpython":
        import _winapi

        return _winapi.GetModuleFileName(0)
    return os.path.realpath(sys.executable)


def markers() -> "dict[str, str]":
    version = sys.version.split()[0]
    name, processor = system()
    return {
        "implementation_name": sys.implementation.name,
        "implementation_version": ".".join(map(str, sys.implementation.version[:3])),
        "os_name": os.name,
        "platform_machine": processor,
        "platform_python_implementation": implementation(),
        "platform_system": name,
        "python_full_version": version,
        "python_version": ".".join(version.split(".")[:2]),
        "sys_platform": sys.platform,
        "pointer_bits": "64" if sys.maxsize > 2**32 else "32",
        "base_executable": base_executable(),
    }


def as_json(value: object) -> str:
    """For the few types that are sent. A path may hold any character, so each is written as an escape."""
    if isinstance(value, dict):
        return "{" + ",".join(as_json(key) + ":" + as_json(each) for key, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(as_json, value)) + "]"
    if isinstance(value, bool):
        return str(value).lower()
    digits = str(value).encode("utf-16-be", "surrogatepass").hex()
    return '"' + "".join("\\u" + digits[at : at + 4] for at in range(0, len(digits), 4)) + '"'


def main() -> None:
    if sys.hexversion < 0x03050000:
        sys.exit("Python is too old")
    folder = os.path.dirname(os.path.abspath(sys.executable))
    venv = venv_settings(folder)
    if venv is not None:
        sys.prefix = sys.exec_prefix = os.path.dirname(folder)
    # Both read sys.prefix as they are imported.
    import site
    import sysconfig

    own = site.getsitepackages([sys.prefix]) if hasattr(site, "getsitepackages") else [sysconfig.get_path("purelib")]
    user = (
        []
        if os.environ.get("PYTHONNOUSERSITE") or not hasattr(site, "getusersitepackages")
        else [site.getusersitepackages()]
    )
    if venv is None:
        sites = user + own
    elif venv.get("include-system-site-packages", "true").lower() == "true":
        sites = own + user + site.getsitepackages([sys.base_prefix])
    else:
        sites = own
    # Nobody may write into a Python from the Microsoft Store.
    from_store = "\\windowsapps\\" in sys.prefix.lower()
    facts = {
        "prefix": sys.prefix,
        "venv": venv is not None,
        "managed": from_store or os.path.isfile(os.path.join(sysconfig.get_path("stdlib"), "EXTERNALLY-MANAGED")),
        "site": sysconfig.get_path("purelib"),
        "sites": sites,
        "markers": markers(),
    }
    print("\n@gpuenv " + as_json(facts))


if __name__ == "__main__":
    main()
