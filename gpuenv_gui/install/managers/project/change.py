"""Adds a uv or Poetry project's new files to a plan, or says why the project can't keep the repair."""

import re
import tempfile
from pathlib import Path

from msgspec.structs import replace
from tomlkit.exceptions import TOMLKitError

from gpuenv_gui.host.system import Host
from gpuenv_gui.install.managers.base import ProjectDisagrees, ProjectRequest
from gpuenv_gui.install.managers.project.locking import CannotLock, Locker, NoSolution
from gpuenv_gui.install.managers.project.planning import ProjectChange
from gpuenv_gui.install.managers.project.poetry_locking import PoetryLocker
from gpuenv_gui.install.managers.project.repaired import Repaired
from gpuenv_gui.install.managers.project.uv_locking import UvLocker
from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.hosts import without_credentials
from gpuenv_gui.model.owner import Owner
from gpuenv_gui.model.plan import Plan
from gpuenv_gui.model.text import Text, msg, paragraph, verbatim
from gpuenv_gui.probe.owner import release_cutoff


def with_project_files(host: Host, plan: Plan, owner: Owner, request: ProjectRequest) -> Plan:
    kind = UvLocker if owner.tool == "uv" else PoetryLocker
    try:
        with tempfile.TemporaryDirectory(prefix="gpuenv-", ignore_cleanup_errors=True) as scratch:
            locker = kind(host, plan.environment, owner, request.options, Path(scratch).resolve())
            return _planned(locker, Repaired(plan, request.at_risk))
    except BadInput as unreadable:
        raise ProjectDisagrees(paragraph([unreadable.text, _way_out(owner)])) from None
    except (CannotLock, NoSolution) as failure:
        cause = failure.text
        if (cutoff := release_cutoff(owner)) and re.search("no versions? of|publish time", str(cause)):
            cause = msg("its “exclude-newer” of {cutoff} rules out the releases that are needed", cutoff=cutoff)
    except OSError as error:
        cause = verbatim(error)
    except (ValueError, TypeError, LookupError, AttributeError, TOMLKitError) as error:
        cause = msg(
            "its files hold something that is not understood here ({cause})", cause=without_credentials(str(error))
        )
    text = msg(
        "The project in {folder} can't be made to keep this repair, so nothing was changed: {cause}.",
        folder=owner.folder,
        cause=cause,
    )
    raise ProjectDisagrees(paragraph([text, _way_out(owner)]))


def _planned(locker: Locker, repaired: Repaired) -> Plan:
    change, plan = ProjectChange(locker, repaired), repaired.plan
    if selection := change.other_selection():
        is_uv = locker.owner.tool == "uv"
        words = [f"{'--extra' if is_uv else '--extras'} {name}" for name in selection.extras]
        words += [f"{'--group' if is_uv else '--with'} {name}" for name in selection.groups]
        note = msg(
            "The project provides for these packages already. From now on, give {tool} “{options}”.",
            tool=locker.owner.title,
            options=" ".join(words),
        )
        return replace(plan, notes=(*plan.notes, note))
    return replace(plan, project_files=change.files())


def _way_out(owner: Owner) -> Text:
    return msg("With --env-only the environment alone is repaired, until {tool}'s next sync.", tool=owner.title)
