"""Keeps the user's folder of toolkits. A toolkit appears there by one rename, and leaves by one."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

import filelock
from msgspec.structs import replace

from gpuenv_gui.host.files import bytes_under, remove_tree, rename
from gpuenv_gui.host.safe_reads import children, read_text, real_key
from gpuenv_gui.host.system import Host
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.record import UnreadableRecord, decode, encode
from gpuenv_gui.model.text import msg
from gpuenv_gui.model.toolkit import RECEIPT, Receipt, StoredToolkit
from gpuenv_gui.model.versions import parts
from gpuenv_gui.probe.toolkits import read_tie

_TEMPORARY = ".gpuenv-"


class Store:
    def __init__(self, host: Host) -> None:
        if named := host.environ.get("GPUENV_TOOLKITS"):
            folder = host.expanded(named, Path.cwd())
        elif host.environ.get("GPUENV_HOME") or host.system == "windows":
            folder = host.state_folder / "toolkits"
        else:
            folder = host.data_home / "gpuenv/toolkits"
        self.folder = Path(os.path.realpath(folder))

    def root_for(self, label: str) -> Path:
        return self.folder / f"cuda-{label}"

    def roots(self) -> list[Path]:
        """Return the toolkits' folders, newest first. A folder without a receipt is somebody else's."""
        named = children(self.folder, r"cuda-\d+\.\d+\.\d+")
        ours = (root for root in named if os.path.isfile(root / RECEIPT) and not root.is_symlink())
        return sorted(ours, key=lambda root: parts(root.name), reverse=True)

    def toolkits(self) -> list[StoredToolkit]:
        return [StoredToolkit(_label(root), str(root), bytes_under(root), _sites_using(root)) for root in self.roots()]

    def temporary_bytes(self) -> int:
        """Return the size of what a killed install or removal has left, and of what a running one has written."""
        return sum(map(bytes_under, self.temporary_folders()))

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other installs out, and clear the temporary folders before and after."""
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            held = filelock.FileLock(self.folder / "gpuenv.lock").acquire(blocking=False)
        except filelock.Timeout:
            raise Failure(msg("Another toolkit is being installed or removed: wait for that to finish.")) from None
        with held:
            with contextlib.suppress(OSError):  # on Windows a file may be in use; it goes next time
                self.sweep()
            try:
                yield
            finally:
                with contextlib.suppress(OSError):
                    self.sweep()

    def sweep(self) -> None:
        for folder in self.temporary_folders():
            remove_tree(folder)

    def draft(self) -> Path:
        """Return an empty folder, which goes when the lock is released unless it has been published."""
        draft = self._new_temporary_folder() / "t"
        draft.mkdir()
        return draft

    def require_free(self, root: Path) -> None:
        if os.path.lexists(root) and root not in self.roots():
            text = msg(
                "{path} was not made by this program, so it is left alone: move it away, and try again.", path=root
            )
            raise Failure(text)

    def publish(self, draft: Path, receipt: Receipt) -> Path:
        root = self.root_for(receipt.label)
        self.require_free(root)
        self._save(draft, replace(receipt, sites=_receipt(root).sites))
        if root.exists():  # a damaged one
            self.discard(root)
        rename(draft, root)
        return root

    def discard(self, root: Path) -> None:
        rename(root, self._new_temporary_folder() / "t")

    def record_site(self, root: Path, site: str) -> None:
        if root in self.roots() and site not in (receipt := _receipt(root)).sites:
            self._save(root, replace(receipt, sites=(*receipt.sites, site)))

    def _save(self, root: Path, receipt: Receipt) -> None:
        draft = self._new_temporary_folder() / RECEIPT
        with open(draft, "wb") as file:
            file.write(encode(receipt))
            file.flush()
            os.fsync(file.fileno())
        rename(draft, root / RECEIPT)

    def _new_temporary_folder(self) -> Path:
        # Not tempfile's: on Windows its folders are closed to others, and what is made inside stays so.
        folder = self.folder / f"{_TEMPORARY}{os.urandom(4).hex()}"
        folder.mkdir()
        return folder

    def temporary_folders(self) -> list[Path]:
        named = children(self.folder, re.escape(_TEMPORARY) + "[0-9a-f]{8}")
        return [folder for folder in named if not folder.is_symlink()]


def _label(root: Path) -> str:
    return root.name.removeprefix("cuda-")


def _receipt(root: Path) -> Receipt:
    try:
        return decode((read_text(root / RECEIPT) or "").encode("utf-8", "replace"), Receipt)
    except UnreadableRecord:
        return Receipt(_label(root))


def _sites_using(root: Path) -> tuple[str, ...]:
    hooks = {site: read_tie(site) for site in _receipt(root).sites}
    return tuple(site for site, hook in hooks.items() if hook and real_key(hook.root) == real_key(root))
