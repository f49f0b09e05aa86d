"""The fix for a report, as numbered steps that its user can follow."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from msgspec.structs import replace

from gpuenv_gui.diagnose.diagnosis import diagnose
from gpuenv_gui.i18n.language import ENGLISH, best_language, in_language
from gpuenv_gui.model.actions import AddCode
from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.finding import Diagnosis, Finding, root_causes, unexamined_packages
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.report import HOME, OpenedReport
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import Text, msg, nmsg, paragraph
from gpuenv_gui.plan.wanted import parse_wanted
from gpuenv_gui.report.reopening import causes_from_test, of_unknown_entries
from gpuenv_gui.report.support import pasting
from gpuenv_gui.report.support.remedies import Move, Remedy, remedy_for
from gpuenv_gui.report.support.shells import Shell, path_word, program_words, python_word, shells_of

Kind = Literal["terminal", "advice", "code", "question", "locate", "preview", "fix", "setup", "verify"]
_PLACEHOLDER = "YOUR_PYTHON"


class Instruction(Record, frozen=True):
    kind: Kind
    title: Text
    lines: tuple[Text, ...] = ()
    commands: tuple[str, ...] = ()  # lines of Python, for the kind `code`
    codes: tuple[str, ...] = ()  # of the findings that it fixes


class Instructions(Record, frozen=True):
    shell: Shell
    language: str
    summary: Text
    steps: tuple[Instruction, ...]
    remarks: tuple[Text, ...]  # for whoever sends them, and not for the user

    def as_text(self) -> str:
        """Return the steps in the user's language. Nothing is wrapped, so that a command stays on one line."""
        with in_language(self.language):
            lines = [str(self.summary)]
            for number, step in enumerate(self.steps, 1):
                lines += ["", f"{number}. {step.title}", *(f"   {line}" for line in step.lines)]
                if step.commands:
                    lines += ["", *(f"       {command}" for command in step.commands)]
        return "\n".join(lines) + "\n"


def instructions_for(
    opened: OpenedReport, python: str | None = None, shell: Shell | None = None, language: str | None = None
) -> Instructions:
    """Return the steps for the environment of `python`, else the user's choice, else every one that has a problem."""
    diagnosis = diagnose(opened.diagnosis.snapshot)  # with the actions as the rules gave them
    shells = shells_of(diagnosis.snapshot.machine.os)
    if shell and shell not in shells:
        names = {"shell": shell, "shells": ", ".join(shells)}
        raise BadInput(msg("The report's computer does not use {shell}. Choose from: {shells}.", **names))
    environments = _concerned(diagnosis, python or opened.report.python)

    def unwritable(candidate: Shell) -> int:
        words = [program_words(opened.report.program, candidate)]
        words += [python_word(environment.python, candidate) for environment in environments]
        return words.count(None)

    writer = _Writer(opened, diagnosis, shell or min(shells, key=unwritable))
    steps = writer.steps(environments)
    if any(step.codes for step in steps):
        summary = msg("Here is how to get your GPU working. Please follow the steps in order.")
    else:
        summary = msg("Your report shows nothing that has to be changed.")
    if writer.unexplained and not diagnosis.has_errors:
        summary = msg("Your report does not show the cause yet. Please follow these steps, and tell us what you see.")
    chosen = best_language([language or opened.report.language or ENGLISH])
    return Instructions(writer.shell, chosen, summary, steps, tuple(writer.remarks))


def _concerned(diagnosis: Diagnosis, python: str | None) -> list[Environment]:
    environments = diagnosis.snapshot.environments
    troubled = {finding.python for finding in diagnosis.findings if finding.severity == "error"}
    return (
        [environment for environment in environments if environment.python == python]
        or [environment for environment in environments if environment.python in troubled]
        or [environment for environment in environments if environment.gpu_users][:1]
        or list(environments[:1])
    )


class _Writer:
    def __init__(self, opened: OpenedReport, diagnosis: Diagnosis, shell: Shell) -> None:
        self.shell = shell
        self.remarks: list[Text] = []
        self.unexplained = False
        self._opened, self._diagnosis = opened, diagnosis
        self._program = program_words(opened.report.program, shell)
        self._gpuenv = self._program or "gpuenv"
        self._tested: list[str] = []
        self._placeholders = 0
        self._folders: list[str] = []

    def steps(self, environments: Sequence[Environment]) -> tuple[Instruction, ...]:
        steps = [self._advice(cause, None) for cause in root_causes(self._diagnosis.findings_for(None))]
        for environment in environments:
            steps += self._for_environment(environment)
        self._remark_on_packages(environments)
        steps += self._for_test()
        steps += self._for_log({code for step in steps for code in step.codes})
        self._remark_on_the_rest(environments, has_fixes=any(step.codes for step in steps))
        steps.append(self._verification())
        first = next(index for index, step in enumerate(steps) if step.commands and step.kind != "code")
        steps.insert(first, self._terminal())
        return tuple(map(self._made_inert, steps))

    def _terminal(self) -> Instruction:
        title, how = {
            "cmd": (msg("Open Command Prompt"), msg("Press the Windows key, type cmd and press Enter.")),
            "powershell": (msg("Open PowerShell"), msg("Press the Windows key, type powershell and press Enter.")),
            "bash": (msg("Open a terminal"), msg("It should run bash, as most do.")),
        }[self.shell]
        paste = msg(
            "Use the account that saved the report. Paste one line at a time, press Enter, and wait for it to end."
        )
        lines = [paragraph([how, paste])]
        if self._program is None:
            self.remarks.append(msg("The report does not tell where gpuenv is, so the commands expect it on PATH."))
            lines.append(msg("If gpuenv is not found, write its full path in place of that word."))
        return Instruction("terminal", title, tuple(lines))

    def _for_environment(self, environment: Environment) -> Iterator[Instruction]:
        remedy = remedy_for(self._diagnosis, environment)
        stays = not remedy.moves or bool(remedy.by_fix or remedy.by_hand)
        python = python_word(environment.python, self.shell)
        if python is None and stays:
            self._placeholders += 1
            name = _PLACEHOLDER if self._placeholders == 1 else f"{_PLACEHOLDER}_{self._placeholders}"
            python = f'"{name}"' if self.shell == "cmd" else f"'{name}'"
            yield self._locating(environment, name)
        yield from (self._advice(finding, python) for finding in remedy.by_hand)
        if remedy.by_fix:
            yield from self._repair(environment, remedy, f"{self._gpuenv} fix --python {python}")
        if python and stays:
            self._tested.append(python)
        yield from (self._move(move, python_word(environment.python, self.shell)) for move in remedy.moves)

    def _locating(self, environment: Environment, name: str) -> Instruction:
        remark = msg(
            "{path} can't be written into a command: a part of it is hidden, or it is not safe in this shell. The "
            "user is asked to fill it in.",
            path=environment.python,
        )
        self.remarks.append(remark)
        how = msg(
            "This command lists your environments. Find the one that the report calls {path}, and in the commands "
            "below write its full path in place of {placeholder}, inside the quotes.",
            path=environment.python,
            placeholder=name,
        )
        return Instruction("locate", msg("Find your Python's path"), (how,), (f"{self._gpuenv} check --all",))

    def _advice(self, finding: Finding, python: str | None) -> Instruction:
        lines = [finding.advice]
        if finding.severity != "error":
            lines.insert(0, msg("This is a warning: the GPU may work without this step."))
        commands = pasting.commands_of(finding, self.shell, python, self._gpuenv)
        is_code = any(isinstance(action, AddCode) for action in finding.actions)
        if commands is None:
            lines.append(pasting.withheld())
        elif is_code:
            lines.append(msg("These lines are for your Python program, and not for the terminal:"))
        kind: Kind = "code" if is_code else "advice"
        return Instruction(kind, _heading(finding), tuple(lines), commands or (), (finding.code,))

    def _repair(self, environment: Environment, remedy: Remedy, command: str) -> Iterator[Instruction]:
        about = msg(
            "This shows what will be downloaded and changed in {path}, and changes nothing.", path=environment.prefix
        )
        lines = (*map(_problem, remedy.by_fix), *remedy.notes, about)
        yield Instruction("preview", msg("Look at the repair"), lines, (f"{command} --dry-run",))
        how = [msg("Close the programs that use this environment first. The repair ends by saying how to undo it.")]
        if remedy.rounds > 1:
            how.append(msg("The command is repeated, because one framework is replaced at a time."))
        if any(distribution.from_conda for distribution in environment.distributions):
            how.append(
                msg(
                    "If it makes a clone of the conda environment, use the clone from then on, also in the steps below."
                )
            )
        commands = (f"{command} --yes",) * remedy.rounds
        yield Instruction("fix", msg("Make the repair"), (paragraph(how),), commands, _codes(remedy.by_fix))

    def _move(self, move: Move, python: str | None) -> Instruction:
        offer = move.offer
        try:
            parse_wanted(offer.wanted)
        except BadInput:  # the version is the report's text
            offer = replace(offer, version=None)
        self._folders.append(offer.framework)
        count = self._folders.count(offer.framework)
        separator = "/" if self.shell == "bash" else "\\"
        folder = f"{HOME}{separator}{offer.framework}-gpu{count if count > 1 else ''}"
        word = path_word(folder, self.shell) or ""
        self._tested.append(word)
        how = msg(
            "This command makes a new environment in {path}, leaves the old one as it is, and says how to use the new "
            "one. It can download several gigabytes.",
            path=folder,
        )
        carry, packages = "", msg("Your other packages have to be installed there again.")
        if python:
            carry, packages = f" --carry-from {python}", msg("Your other packages come along.")
        return Instruction(
            "setup",
            msg("Give {framework} a new environment", framework=offer.title),
            (*map(_problem, move.causes), paragraph([move.why, how, packages])),
            (f"{self._gpuenv} setup {offer.wanted} {word}{carry} --yes --no-test",),
            _codes(move.causes),
        )

    def _for_test(self) -> Iterator[Instruction]:
        result, causes = self._opened.result, causes_from_test(self._opened)
        yield from (self._advice(cause, next(iter(self._tested), None)) for cause in causes)
        if result is None or result.passed or causes:
            return
        own = [finding for finding in result.findings if finding not in self._opened.diagnosis.findings]
        if own or not self._diagnosis.has_errors:
            self.unexplained = True
            self.remarks.append(
                msg("The report's GPU test did not pass, and these steps may not fix that. Read that test.")
            )

    def _for_log(self, dealt_with: set[str]) -> Iterator[Instruction]:
        """Yield the steps for what only the user's log shows, such as a fault of their program."""
        explanation = self._opened.explanation
        if explanation is None or explanation.verdict == "harmless":
            return
        checked = dealt_with | {finding.code for finding in self._diagnosis.findings if finding.severity != "info"}
        causes = root_causes(explanation.findings)
        if explanation.verdict == "cause":
            new = [cause for cause in (causes if explanation.certain else causes[:1]) if cause.code not in checked]
            yield from (self._advice(cause, next(iter(self._tested), None)) for cause in new)
        elif not self._diagnosis.has_errors:
            self.unexplained = True
            self.remarks.append(explanation.summary)
            question = explanation.question or msg("What is the program's whole output, from its first line?")
            yield Instruction("question", msg("Please answer this in your reply"), (question,))

    def _remark_on_packages(self, environments: Sequence[Environment]) -> None:
        pythons = {environment.python for environment in environments}
        findings = [finding for finding in self._opened.diagnosis.findings if finding.python in pythons]
        if unexamined := unexamined_packages(findings):
            self.remarks.append(msg("Not checked: {packages}.", packages=", ".join(unexamined)))
        # These are in a stranger's words, so they become no step.
        ours = {(finding.code, finding.framework) for finding in self._diagnosis.findings}
        for finding in root_causes(of_unknown_entries(self._diagnosis.snapshot, findings)):
            if (finding.code, finding.framework) not in ours:
                self.unexplained = True
                self.remarks.append(
                    msg(
                        "Only the user's newer version knows this, so no step fixes it: {problem}",
                        problem=finding.title,
                    )
                )

    def _remark_on_the_rest(self, environments: Sequence[Environment], *, has_fixes: bool) -> None:
        troubled = {
            finding.python for finding in self._diagnosis.findings if finding.severity == "error" and finding.python
        }
        if others := len(troubled - {environment.python for environment in environments}):
            self.remarks.append(
                nmsg(
                    "{count} other environment in the report has a problem, which these steps leave alone.",
                    "{count} other environments in the report have problems, which these steps leave alone.",
                    others,
                )
            )
        if has_fixes and (failure := self._opened.report.failure):
            remark = msg("Their last attempt failed, and these steps may fail in the same way: {cause}", cause=failure)
            self.remarks.append(remark)

    def _verification(self) -> Instruction:
        how = msg(
            "The test should end by saying that it passed. Then run your own program again. If either fails, save a "
            "new report and send it to us."
        )
        commands = [f"{self._gpuenv} test --python {word}" for word in self._tested] or [f"{self._gpuenv} test"]
        return Instruction("verify", msg("Verify that the GPU works"), (how,), tuple(commands))

    def _made_inert(self, step: Instruction) -> Instruction:
        lines = tuple(pasting.inert(line, self.shell) for line in step.lines)
        return replace(step, title=pasting.inert(step.title, self.shell), lines=lines)


def _heading(finding: Finding) -> Text:
    return msg("{title} [{code}]", title=finding.title, code=finding.code)


def _problem(finding: Finding) -> Text:
    return msg("It fixes this: {problem}", problem=_heading(finding))


def _codes(findings: Iterable[Finding]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(finding.code for finding in findings))
