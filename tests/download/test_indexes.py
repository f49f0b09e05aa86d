"""The user's pip configuration decides where wheels come from."""

import os
import ssl
import subprocess

import pytest

from gpuenv_gui.download.indexes import PYPI, Sources, sources_for
from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.plan import IndexOptions
from tests.support import linux_side
from tests.support.computer import closed_port_url
from tests.support.index import Index
from tests.support.platforms import UNDER_WINE, WINDOWS

MIRROR = "https://mirror.example/simple"


SETTINGS = "pip.ini" if WINDOWS else "pip.conf"
PERSONAL = ("pip", "AppData/Roaming/pip") if WINDOWS else (".pip", ".config/pip")


def sources(computer, **options):
    computer.environ.pop("PIP_RETRIES", None)
    return sources_for(computer.host(), str(computer.home / "venv"), IndexOptions(**options))


@pytest.mark.parametrize(
    "content",
    [
        f"[global]\nindex-url = {MIRROR}\n".encode(),
        f"\ufeff# 清华\r\n[global]\r\nindex_url={MIRROR}  \r\n".encode(),
        f"[global]\r\n# 清华\r\nindex-url: {MIRROR}".encode("gbk"),
        f"[global]\r\nindex-url = {MIRROR}\r\n".encode("utf-16"),
        f"[install]\nindex-url =\n    {MIRROR}\n[global]\nindex-url = https://other.example\n".encode(),
        f"[global]\nindex-url = {MIRROR}  # fast\n".encode(),
        f'[global]\nindex-url = "{MIRROR}"\n'.encode(),
    ],
)
def test_pip_conf_as_people_save_it(computer, content):
    computer.write(computer.home / PERSONAL[1] / SETTINGS, content)
    assert sources(computer).index_url == MIRROR


def test_later_places_override_earlier_ones(computer):
    assert sources(computer).index_url == PYPI
    places = [computer.root / ("ProgramData/pip" if WINDOWS else "etc")]
    places += [computer.home / name for name in (*PERSONAL, "venv")]
    for number, place in enumerate(places):
        computer.write(place / SETTINGS, f"[global]\nindex-url = {MIRROR}/{number}\nextra-index-url = {MIRROR}/x\n")
        assert sources(computer).index_url == f"{MIRROR}/{number}"
    computer.environ["PIP_INDEX_URL"] = f"{MIRROR}/variable"
    assert sources(computer) == Sources(f"{MIRROR}/variable", (f"{MIRROR}/x",))
    assert sources(computer, index_url=MIRROR) == Sources(MIRROR)
    computer.environ.update(PIP_CONFIG_FILE=os.devnull, PIP_INDEX_URL="")
    assert sources(computer) == Sources(PYPI)


def test_a_malformed_pip_conf_is_named_without_quoting_it(computer):
    path = computer.write(computer.home / PERSONAL[0] / SETTINGS, "[global]\ntimeout = 3\nhunter2\n")
    with pytest.raises(BadInput) as raised:
        sources(computer)
    assert str(raised.value.text) == f"pip's settings file {path} can't be read at line 3."


def test_a_password_is_used_and_never_shown_or_saved(computer, broken, index):
    index.password = "p@ss:hunter2"
    computer.environ["PIP_INDEX_URL"] = index.url.replace("//", "//user:p%40ss%3Ahunter2@")
    run = computer.gpuenv("fix", "--yes", "--python", broken.python)
    assert run.code == 0
    saved = [path.read_bytes() for path in computer.folder.rglob("*") if path.is_file() and not path.is_symlink()]
    assert not any(b"hunter2" in content for content in (*saved, run.out.encode(), run.err.encode()))


def test_a_password_goes_only_to_its_own_server():
    given = Sources("https://user:secret@mirror.example/simple")
    assert given.credentials_for("https://mirror.example/files/a.whl") == ("user", "secret")
    assert given.credentials_for("https://cdn.example/a.whl") is None
    assert given.credentials_for("http://mirror.example/a.whl") is None


def test_dead_extra_sources_and_uv_settings_do_not_get_in_the_way(computer, broken, index):
    computer.environ.update(PIP_EXTRA_INDEX_URL=f"{closed_port_url()} file:///gone", PIP_FIND_LINKS="/gone")
    computer.environ.update(UV_REQUIRE_HASHES="1", UV_SYSTEM_PYTHON="1", UV_OFFLINE="1")
    assert computer.on(broken, "fix", "--yes").code == 0


@pytest.mark.parametrize("setting", ["PIP_CERT", "PIP_TRUSTED_HOST", "SSL_CERT_FILE"])
def test_a_companys_own_certificate(computer, broken, wheels, monkeypatch, setting):
    if UNDER_WINE and setting != "PIP_TRUSTED_HOST":
        pytest.skip("Wine 8 can't check a certificate against an authority that is not in its store")
    authority, context = certificate_for_loopback(computer.folder)
    index = Index(wheels.pinned(), context)
    try:
        computer.environ["PIP_INDEX_URL"] = index.url
        assert "certificate" in computer.on(broken, "fix", "--yes").json["error"]
        computer.environ[setting] = "127.0.0.1" if setting == "PIP_TRUSTED_HOST" else str(authority)
        monkeypatch.setenv(setting, computer.environ[setting])
        assert computer.on(broken, "fix", "--yes")[::2] == (0, "")
    finally:
        index.close()


def certificate_for_loopback(folder):
    run = linux_side.check_output if linux_side.BENCH else subprocess.check_output
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    for rest in (
        "-subj /CN=authority -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign",
        "-subj /CN=index -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca.key"
        " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ):
        run(f"{request} {rest}".split(), cwd=folder)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "cert.pem", folder / "key.pem")
    return folder / "ca.pem", context
