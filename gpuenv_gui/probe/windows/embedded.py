"""A Python with a ._pth file, described from its files alone.

That file replaces sys.path, and its line "import site" overrules -S: starting such a Python would run its .pth files.
"""

import os
from pathlib import Path

from gpuenv_gui.host.system import children
from gpuenv_gui.host.worker import Answer
from gpuenv_gui.model.versions import parts
from gpuenv_gui.probe.pe import file_version, pe_or_none
from gpuenv_gui.probe.settings_files import read_settings

_PROCESSORS = {0x8664: ("AMD64", "64"), 0xAA64: ("ARM64", "64"), 0x14C: ("x86", "32")}


def embedded_facts(python: str) -> Answer | None:
    """As resources/scripts/interpreter.py would answer; None for any other Python."""
    program, folder = Path(python), Path(python).parent
    if program.suffix.lower() != ".exe":
        return None
    libraries = children(folder, r"(?i)python3\d+\.dll")
    for library in libraries:
        for text in (read_settings(each.with_suffix("._pth")) for each in (library, program)):
            if text is not None:
                return _facts(program, library, [line.partition("#")[0].strip() for line in text.splitlines()])
    return None


def _facts(program: Path, library: Path, lines: list[str]) -> Answer | None:
    header, resource = pe_or_none(str(program)), file_version(str(library))
    if header is None or header.machine not in _PROCESSORS or resource is None:
        return None
    major, minor, build, _ = parts(resource.numbers)
    version = f"{major}.{minor}.{build // 1000}"  # 3.11.9 is 3.11.9150.1013
    processor, bits = _PROCESSORS[header.machine]
    prefix, runs_site = program.parent, "import site" in lines
    site = str(prefix / "Lib/site-packages")
    listed = [os.path.normpath(prefix / line) for line in lines if line and not line.startswith("import ")]
    return {
        "prefix": str(prefix),
        "venv": False,
        "managed": False,
        "isolated": True,
        "site": site,
        # The user's own site-packages are left out, as by the -s that such programs are started with.
        "sites": [*listed, site] if runs_site else listed,
        "markers": {
            "implementation_name": "cpython",
            "implementation_version": version,
            "os_name": "nt",
            "platform_machine": processor,
            "platform_python_implementation": "CPython",
            "platform_system": "Windows",
            "python_full_version": version,
            "python_version": f"{major}.{minor}",
            "sys_platform": "win32",
            "pointer_bits": bits,
            "base_executable": str(program),
            "runs_pth_files": "yes" if runs_site else "no",
        },
    }
