"""Renews poetry.lock as `poetry lock` does, with no upgrade, but never builds a package. Runs in Poetry's own Python.

Arguments: the project's folder, and then "lock", "hash" for the hash of pyproject.toml that a lock holds, or "version".
"""

import sys

del sys.path[0]

from importlib import import_module
from pathlib import Path
from typing import Any


def lock(poetry: Any, folder: Path) -> int:
    inspection = import_module("poetry.inspection.info")  # type: Any
    locked = poetry.locker.locked_repository().packages if poetry.locker.is_locked() else []
    canonical = import_module("packaging.utils").canonicalize_name

    def metadata_from_lock(path: Path) -> Any:
        """Answer in the place of the build that Poetry would run to learn a source package's requirements."""
        stated = inspection.PackageInfo.from_metadata_directory(path)
        release = "{}-{}".format(stated.name, stated.version) if stated else path.name
        for package in locked:
            is_stated = canonical(release) == canonical("{}-{}".format(package.name, package.version.text))
            is_folder = package.source_type == "directory" and Path(package.source_url).resolve() == path.resolve()
            is_clone = package.source_type == "git" and Path(package.source_url).stem in path.parts[-3:]
            if is_stated or is_folder or is_clone:
                return inspection.PackageInfo.from_package(package)
        sys.exit("gpuenv-no-build `{}`".format(stated.name if stated else path.name))

    if not hasattr(inspection, "get_pep517_metadata"):
        sys.exit("this release of Poetry can't be kept from building packages")
    inspection.get_pep517_metadata = metadata_from_lock
    installer = import_module("poetry.installation.installer").Installer(
        import_module("cleo.io.null_io").NullIO(),
        import_module("poetry.utils.env").NullEnv(folder / ".venv"),
        poetry.package,
        poetry.locker,
        poetry.pool,
        poetry.config,
    )
    return int(installer.lock(update=False).run())


def main(folder: Path, task: str) -> int:
    if task == "version":
        print(import_module("poetry.__version__").__version__)
        return 0
    poetry = import_module("poetry.factory").Factory().create_poetry(folder, disable_plugins=True)
    if task == "hash":
        print(poetry.locker._get_content_hash())
        return 0
    return lock(poetry, folder)


if __name__ == "__main__":
    try:
        sys.exit(main(Path(sys.argv[1]), sys.argv[2]))
    except Exception as error:
        sys.exit("gpuenv-error {}: {}".format(type(error).__name__, error))
