"""Would the project's next sync or run undo what works on the GPU now?"""

from collections.abc import Iterator, Sequence

from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.diagnose.sync_losses import Loss, losses_of
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import msg

# By tool: the command that adds and replaces, and the one that also removes.
_COMMANDS = {"uv": ("uv run", "uv sync"), "poetry": ("poetry install", "poetry sync")}
_MOST_SHOWN = 12


def check_next_sync(machine: Machine, environment: Environment, findings: Sequence[Finding]) -> Iterator[Finding]:
    """Yield one warning for the environment, given the `findings` of the machine and of its GPU packages."""
    owner = environment.owner
    if owner is None or owner.tool not in _COMMANDS:
        return
    inexact, exact = _COMMANDS[owner.tool]
    if owner.is_lock_unread:
        title = msg("What “{command}” would change here was not checked", command=exact)
        advice = msg("{path} or the project's settings can't be read, or are too large.", path=owner.lock)
        yield Finding("not-checked", "info", "framework", title, advice, python=environment.python)
    if not (threatened := list(_threatened(machine, environment, findings))):
        return
    losses = [loss for _, its_losses in threatened for loss in its_losses]
    subject, own = threatened[0]
    command = inexact if any(loss.change.locked for loss in own) else exact
    title = msg("The next “{command}” would stop {package} from using the GPU", command=command, package=subject.title)
    advice = msg(
        "It works now, but {tool} installs what {path} says. Repair this environment to make the project keep what "
        "works.",
        tool=owner.title,
        path=owner.lock,
    )
    seen = list({str(loss.text): loss.text for loss in losses}.values())
    yield subject.finding("sync-reverts", "framework", title, advice, seen[:_MOST_SHOWN], severity="warning")


def packages_at_risk(machine: Machine, environment: Environment, findings: Sequence[Finding]) -> list[str]:
    """Return the packages whose removal, replacement or arrival at the next sync draws the warning."""
    changes = environment.owner.sync_changes if environment.owner else ()
    subjects = (subject for subject, _ in _threatened(machine, environment, findings))
    return sorted({loss.change.name for subject in subjects for loss in losses_of(subject, changes, moot=True)})


def _threatened(
    machine: Machine, environment: Environment, findings: Sequence[Finding]
) -> Iterator[tuple[Subject, list[Loss]]]:
    if not (environment.owner and environment.owner.sync_changes and machine.gpus):
        return
    errors = [item for item in findings if item.severity == "error" and item.python in (None, environment.python)]
    failing = {error.framework for error in errors}
    for user in environment.gpu_users:
        if user.cuda_build and not user.not_checked and failing.isdisjoint({None, user.name}):
            subject = Subject(machine, environment, user)
            if losses := list(losses_of(subject, environment.owner.sync_changes)):
                yield subject, losses
