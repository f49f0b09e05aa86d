"""Examines an environment as it would be after the commit, while its new files are still in the stage."""

from pathlib import Path

from gpuenv_gui.host import disk
from gpuenv_gui.host.overlay import Overlay
from gpuenv_gui.host.system import Host
from gpuenv_gui.install.transaction import stage_folder
from gpuenv_gui.model.journal import Journal
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.probe.environment import probe_environment


def probe_as_committed(host: Host, python: str, journal: Journal) -> Environment:
    """Return what a check would find once the journal has been carried out. This only reads files."""
    prefix, stage = Path(journal.prefix), stage_folder(journal)
    arriving = (*journal.created_folders, *(added.path for added in journal.added))
    leaving = (*journal.set_aside, *(folder.path for folder in journal.removed_folders))
    overlay = Overlay({prefix / name: stage / name for name in arriving}, (prefix / name for name in leaving))
    with disk.overlaid(overlay):
        return probe_environment(host, python)
