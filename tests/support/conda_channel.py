"""A small conda channel on the loopback interface, and an environment that was installed from it."""

import hashlib
import io
import json
import shutil
import sys
import tarfile
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.support.environments import standalone
from tests.support.miniatures import OPENER

PYTHON = "{}.{}".format(*sys.version_info)
PY = f"py{PYTHON.replace('.', '')}"
CPU, CUDA = f"{PY}h0000000_0_cpu", f"{PY}h1111111_200_cuda120"
_PLACEHOLDER = "/placehold" * 25
_PROVIDER = "libonnxruntime_providers_cuda.so"
_LIBRARIES = ("libcublas.so.12", "libcurand.so.10", "libcufft.so.11", "libcudart.so.12", "libcudnn.so.9")


class _Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.path.endswith(".tar.bz2"):
            self.server.downloads.append(self.path.rpartition("/")[2])
        super().do_GET()

    def log_message(self, *_):
        pass


class Channel:
    """`environment` has ONNX Runtime 1.22.0 without CUDA, and the channel has its CUDA build too."""

    def __init__(self, computer, wheels):
        self._computer, self.wheels = computer, wheels
        self.folder = computer.folder / "served/conda-forge"
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), partial(_Handler, directory=self.folder.parent))
        self.downloads = self._server.downloads = []
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        self.url = f"http://127.0.0.1:{self._server.server_port}/conda-forge"
        self._records, self._files = {}, {}
        self.environment = standalone(computer, wheels)
        shutil.rmtree(self.environment.site)
        prefix = computer.home / "envs/thesis"
        prefix.parent.mkdir()
        self.site = self.environment.site.relative_to(self.environment.prefix).as_posix()
        self.environment.site.mkdir()
        self.environment.prefix.rename(prefix)
        self.environment.prefix, self.environment.scripts = prefix, prefix / "bin"
        self.environment.python, self.environment.site = str(prefix / "bin/python"), prefix / self.site
        computer.write(prefix / "conda-meta/history", "==> 2026-01-01 00:00:00 <==\n")
        computer.write(computer.home / ".condarc", f"channels: [{self.url}]\nadd_pip_as_python_dependency: false\n")
        self.install(self.add("python", f"{PYTHON}.0"), self.add_module("numpy", "1.26.4"))
        self.install(self.add_onnxruntime("1.22.0", CPU), asked=True)
        self.add_onnxruntime("1.22.0", CUDA)
        files = {f"lib/{name}": wheels.library(name) for name in _LIBRARIES[:-1]}
        self.add("cuda-version", "12.2", constrains=["__cuda >=12"])
        self.add("cuda-libraries", "12.2", files=files, depends=["cuda-version 12.*"])
        self.add_cudnn("9.5.1")

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def add(self, name, version, build="h0_0", files=None, depends=(), **more):
        """Publish a package. Where a file holds PREFIX, the environment's folder goes in."""
        files = {path: data if isinstance(data, bytes) else data.encode() for path, data in (files or {}).items()}
        record = {"name": name, "version": version, "build": build, "build_number": 0, "subdir": "linux-64"}
        record |= {"depends": list(depends), **more}
        content = {path: data.replace(b"@PREFIX@", _PLACEHOLDER.encode()) for path, data in files.items()}
        paths = [
            {"_path": path, "path_type": "hardlink", "sha256": hashlib.sha256(data).hexdigest()}
            | {"size_in_bytes": len(data)}
            | ({"prefix_placeholder": _PLACEHOLDER, "file_mode": "text"} if data != files[path] else {})
            for path, data in content.items()
        ]
        content["info/index.json"] = json.dumps(record).encode()
        content["info/paths.json"] = json.dumps({"paths": paths, "paths_version": 1}).encode()
        archive = self.folder / f"linux-64/{name}-{version}-{build}.tar.bz2"
        archive.parent.mkdir(parents=True, exist_ok=True)
        with tarfile.open(archive, "w:bz2") as packed:
            for path, data in content.items():
                entry = tarfile.TarInfo(path)
                entry.size, entry.mode = len(data), 0o755
                packed.addfile(entry, io.BytesIO(data))
        data = archive.read_bytes()
        record |= {"size": len(data), "md5": hashlib.md5(data).hexdigest(), "sha256": hashlib.sha256(data).hexdigest()}
        self._records[archive.name], self._files[archive.name] = record, files
        self._write_index()
        return archive.name

    def withdraw(self, name, version, build):
        del self._records[f"{name}-{version}-{build}.tar.bz2"]
        self._write_index()

    def add_wheel(self, name, wheel, build="h0_0", depends=(), more=None):
        with zipfile.ZipFile(wheel) as archive:
            files = {f"{self.site}/{path}": archive.read(path) for path in archive.namelist()}
        info = next(path for path in files if path.endswith("/METADATA")).rpartition("/")[0]
        files |= {f"{info}/INSTALLER": "conda", **(more or {})}
        return self.add(name, wheel.name.split("-")[1], build, files, [f"python {PYTHON}.*", *depends])

    def add_module(self, name, version, code="", depends=()):
        wheel = self.wheels.wheel(name, version, {f"{name}/__init__.py": code})
        return self.add_wheel(name, wheel, depends=depends)

    def add_cudnn(self, version):
        first, minor, patch = map(int, version.split("."))
        source = f"unsigned long cudnnGetVersion(void) {{ return {first * 10000 + minor * 100 + patch}; }}"
        return self.add("cudnn", version, files={"lib/libcudnn.so.9": self.wheels.library("libcudnn.so.9", source)})

    def add_onnxruntime(self, version, build, depends=(), code=""):
        files = {"onnxruntime/__init__.py": f"build = {build!r}\n{code}", "onnxruntime/capi/__init__.py": ""}
        files["onnxruntime/capi/onnxruntime_pybind11_state.so"] = self.wheels.library("state.so")
        if "cuda" in build:
            provider = self.wheels.library(_PROVIDER, OPENER, _LIBRARIES, rpath=("$ORIGIN/../../../..",))
            files[f"onnxruntime/capi/{_PROVIDER}"] = provider
            depends = ("__cuda", "cuda-libraries", "cudnn", *depends)
        else:
            files["onnxruntime/only_on_cpu/__init__.py"] = ""
        wheel = self.wheels.wheel("onnxruntime", version, files, ["numpy"])
        script = {"bin/ort": "#!@PREFIX@/bin/python\nimport onnxruntime, sys; print(sys.prefix, onnxruntime.build)\n"}
        return self.add_wheel("onnxruntime", wheel, build, ["numpy", *depends], script)

    def install(self, *archives, asked=False):
        prefix = self.environment.prefix
        for archive in archives:
            record, files = self._records[archive], self._files[archive]
            for path, data in files.items():
                self._computer.write(prefix / path, data.replace(b"@PREFIX@", bytes(prefix)))
            record = record | {"files": list(files), "fn": archive, "url": f"{self.url}/linux-64/{archive}"}
            record["channel"] = f"{self.url}/linux-64"
            self._computer.write(prefix / "conda-meta" / archive.replace(".tar.bz2", ".json"), json.dumps(record))
            if asked:
                with open(prefix / "conda-meta/history", "a") as history:
                    spec = "{name}={version}={build}".format(**record)
                    print("==> 2026-01-02 00:00:00 <==", f"# update specs: {[spec]}", sep="\n", file=history)

    def use(self, program):
        (self._computer.bin / Path(program).name).symlink_to(program)

    def use_scripted_program(self):
        script = Path(__file__).with_name("scripted_conda.py").read_text()
        self._computer.write(self._computer.bin / "micromamba", f"#!{sys.executable} -IS\n{script}")

    def _write_index(self):
        for subdir, packages in (("linux-64", self._records), ("noarch", {})):
            index = {"info": {"subdir": subdir}, "packages": packages, "packages.conda": {}}
            self._computer.write(self.folder / subdir / "repodata.json", json.dumps(index))
