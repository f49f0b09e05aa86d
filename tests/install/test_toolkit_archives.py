"""Manifests and archives come from a server, and must not be able to write outside the toolkit's folder."""

import json
import lzma
import os
import stat
import tarfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpuenv_gui.host.cancel import Cancel
from gpuenv_gui.install.toolkit import archives
from gpuenv_gui.install.toolkit.archives import Tree
from gpuenv_gui.install.toolkit.source import read_manifest
from gpuenv_gui.model.errors import Failure
from tests.support.platforms import linux_only
from tests.support.redist import PLATFORM, Link, Redist, pack

links = linux_only("Windows' archives hold no links")


def unpack(folder, *packed, platform=PLATFORM):
    root = folder / "deep/down/root"
    root.mkdir(parents=True)
    tree = Tree(root, platform, Cancel())
    for archive in packed:
        tree.add(archive, "part", lambda _: None)
    tree.finish()
    return root


def refusal(folder, *packed, **options):
    with pytest.raises(Failure) as refused:
        unpack(folder, *packed, **options)
    root = folder / "deep/down/root"
    assert {path for path in folder.rglob("*") if not path.is_relative_to(root)} == {
        *packed,
        root.parent,
        root.parents[1],
    }
    return str(refused.value.text)


@pytest.mark.parametrize("suffix", ["tar.xz", "zip"])
@pytest.mark.parametrize(
    "name",
    [
        *("../x", "top/../../x", "top/a/../../../x", "{folder}/x", "top\\..\\..\\x", "top/.. /x", "top/a/..."),
        *("C:/x", "top/C:x", "//server/share/x", "top/a:stream", "top/NUL", "top/con.h", "top/COM1 .txt", "top/a."),
        *("top/a\nb", "top/" + "a/" * 600),
    ],
    ids=lambda name: ascii(name[:24]),
)
def test_a_name_that_could_lead_outside_is_refused(tmp_path, suffix, name):
    archive = pack(tmp_path / f"a.{suffix}", [(name.format(folder=tmp_path), "x")])
    assert "could lead outside" in refusal(tmp_path, archive)


@links
@pytest.mark.parametrize(
    "entries",
    [
        [("t/a", Link("{folder}")), ("t/a/x", "x")],
        [("t/a", Link("..")), ("t/a/x", "x")],
        [("t/lib/a", Link("../../x"))],
        [("t/a", Link("../root/b"))],
        [("t/d/up", Link("../e")), ("t/e/f", ""), ("t/d/out", Link("up/../../x"))],
        [("t/a/b/c", Link("../../e")), ("t/e/f", ""), ("t/a/b/c/out", Link("../../x"))],
        [("t/a", Link("{folder}/a.tar.xz", tarfile.LNKTYPE))],
        [("t/a", Link("t/../../../../a.tar.xz", tarfile.LNKTYPE))],
        [("t/d/s", Link("../e")), ("t/a", Link("t/d/s", tarfile.LNKTYPE))],
        [("t/a", Link("", tarfile.FIFOTYPE))],
        [("t/a", Link("", tarfile.CHRTYPE))],
        [("t/a", "x"), ("t/a/b", "x")],
        [("t/a/b", "x"), ("t/a", "x")],
    ],
)
def test_links_and_special_files_are_refused(tmp_path, entries):
    placed = [
        (name, entry._replace(target=entry.target.format(folder=tmp_path)) if isinstance(entry, Link) else entry)
        for name, entry in entries
    ]
    assert "a.tar.xz was refused" in refusal(tmp_path, pack(tmp_path / "a.tar.xz", placed))


@links
def test_one_archive_cannot_write_through_anothers_link(tmp_path):
    first = pack(tmp_path / "a.tar.xz", [("t/lib/x", ""), ("t/door", Link("lib"))])
    assert "same name" in refusal(tmp_path, first, pack(tmp_path / "b.tar.xz", [("t/door/y", "y")]))


def test_a_zip_holds_no_link(tmp_path):
    assert "not an ordinary file" in refusal(tmp_path, pack(tmp_path / "a.zip", [("t/a", Link("b"))]))


_PATHS = st.lists(st.sampled_from(["a", "b", "lib", "lib64", "..", "."]), min_size=1, max_size=4).map("/".join)
_CONTENTS = st.just("x") | _PATHS.map(Link) | _PATHS.map(lambda path: Link(f"t/{path}", tarfile.LNKTYPE))


@links
@settings(max_examples=60)
@given(entries=st.lists(st.tuples(_PATHS.map("t/{}".format), _CONTENTS), max_size=4))
def test_whatever_is_unpacked_stays_inside(tmp_path_factory, entries):
    folder = tmp_path_factory.mktemp("any")
    archive, root = pack(folder / "a.tar.xz", entries), folder / "deep/down/root"
    try:
        unpack(folder, archive)
    except Failure as failure:
        assert "refused" in str(failure.text)  # noqa: PT017 - either outcome is allowed
    made = {os.path.join(parent, name) for parent, folders, files in os.walk(folder) for name in folders + files}
    outside = {path for path in made if not os.path.realpath(path).startswith(str(root))}
    assert outside == {str(archive), str(root.parent), str(root.parents[1])}


@pytest.mark.parametrize("suffix", ["tar.xz", "zip"])
def test_size_bombs_are_refused_before_they_are_written(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(archives, "_ALLOWANCE", 1_000_000)
    assert "far more" in refusal(tmp_path, pack(tmp_path / f"a.{suffix}", [("t/a", bytes(3_000_000))]))
    assert not any((tmp_path / "deep/down/root").iterdir())


@pytest.mark.parametrize("suffix", ["tar.xz", "zip"])
def test_too_many_files_are_refused(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(archives, "MOST_ENTRIES", 3)
    assert "more than 3" in refusal(tmp_path, pack(tmp_path / f"a.{suffix}", [(f"t/{n}", "") for n in range(4)]))


@pytest.mark.parametrize("kind", [tarfile.REGTYPE, tarfile.XHDTYPE, tarfile.GNUTYPE_LONGNAME])
def test_a_header_that_claims_gigabytes_is_not_believed(tmp_path, kind):
    header = tarfile.TarInfo("t/a")
    header.type, header.size = kind, 7_000_000_000
    (tmp_path / "a.tar.xz").write_bytes(lzma.compress(header.tobuf(tarfile.GNU_FORMAT) + bytes(2048)))
    assert "far more" in refusal(tmp_path, tmp_path / "a.tar.xz")


@pytest.mark.parametrize("suffix", ["tar.xz", "zip"])
def test_an_archive_that_is_cut_short_is_named(tmp_path, suffix):
    archive = pack(tmp_path / f"a.{suffix}", [("t/a", bytes(range(256)) * 999)])
    archive.write_bytes(archive.read_bytes()[:150])
    assert "damaged" in refusal(tmp_path, archive)


@links
def test_linux_archives_merge_into_the_layout_that_nvcc_expects(tmp_path):
    first = [("./t/LICENSE", "terms"), ("t/bin/nvcc", "1"), ("t/lib/a.so", Link("a.so.1")), ("t/lib/a.so.1", "a")]
    second = [
        ("u/lib64/b.so", "b"),
        ("u/lib64/c.so", Link("u/lib64/b.so", tarfile.LNKTYPE)),
        ("u/bin/d", Link("../lib/a.so")),
    ]
    root = unpack(tmp_path, pack(tmp_path / "a.tar.xz", first), pack(tmp_path / "b.tar.xz", second))
    names = ("lib64/a.so", "lib/c.so", "bin/d", "licenses/part/LICENSE")
    assert [(root / name).read_text() for name in names] == ["a", "b", "a", "terms"]
    assert (root / "bin/nvcc").stat().st_mode & (stat.S_IXUSR | stat.S_ISUID | stat.S_ISGID) == stat.S_IXUSR


def test_windows_archives_merge_into_the_layout_that_nvcc_expects(tmp_path):
    entries = [("t/", ""), ("t\\bin\\nvcc.exe", "1"), ("t/lib/x64/cudart.lib", "2"), ("t/lib/cublas.lib", "3")]
    root = unpack(tmp_path, pack(tmp_path / "a.zip", entries), platform="windows-x86_64")
    found = {path.relative_to(root).as_posix() for path in root.rglob("*") if not path.is_dir()}
    assert found == {"bin/nvcc.exe", "lib/x64/cudart.lib", "lib/x64/cublas.lib"}


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    redist = Redist(tmp_path_factory.mktemp("manifest") / "redist")
    yield redist.publish("13.0.3").read_text()
    redist.close()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_manifest_gives_the_compilers_parts_and_never_the_driver(manifest, encoding):
    fields = json.loads(manifest)
    fields["libnvptxcompiler"] = {
        "version": "13.0.88",
        PLATFORM: fields["libnvvm"][PLATFORM],
    }  # as NVIDIA's: no licence
    fields["cuda_culibos"] = {"version": "13.0.85", "linux-sbsa": {}}
    data = json.dumps(fields, indent=1).replace("\n", "\r\n").encode(encoding)
    assert {archive.component for archive in read_manifest(data, "13.0.3", PLATFORM)} == {
        *("cuda_nvcc", "cuda_crt", "libnvvm", "libnvptxcompiler", "cuda_cudart", "cccl"),
        *("libcublas", "libcusparse", "libcusolver"),
    }


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        *(
            ("relative_path", path, "not a safe path")
            for path in (
                "../a.zip",
                "/a.zip",
                "//example.invalid/a.zip",
                "http://example.invalid/a.zip",
                "a/%2e%2e/a.zip",
            )
        ),
        *(
            ("relative_path", path, "not a safe path")
            for path in ("a\\b.zip", "C:a.zip", "nul.zip", "a.exe", "a.zip\n", None)
        ),
        ("sha256", "", "no SHA-256"),
        *(("size", size, "no size") for size in ("-1", "9" * 12, "big", None)),
    ],
)
def test_a_bad_entry_of_a_manifest_is_named(manifest, key, value, cause):
    fields = json.loads(manifest)
    fields["libnvvm"][PLATFORM][key] = value
    with pytest.raises(Failure) as refused:
        read_manifest(json.dumps(fields).encode(), "13.0.3", PLATFORM)
    assert cause in str(refused.value.text)
    assert "libnvvm" in str(refused.value.text)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda _: "<html>Log in</html>", "log-in page"),
        (lambda text: text.replace('"cuda",', '"cuda"'), "not valid JSON at line 5"),
        (lambda _: "[" * 100_000, "not a JSON object"),
        (lambda text: text.replace('"13.0.3"', '"12.4.1"'), "describes release 12.4.1"),
        (lambda text: text.replace('"cuda_crt":', '"other":'), "no cuda_crt"),
    ],
)
def test_a_manifest_that_cannot_serve_is_named(manifest, change, cause):
    with pytest.raises(Failure) as refused:
        read_manifest(change(manifest).encode(), "13.0.3", PLATFORM)
    assert cause in str(refused.value.text)
