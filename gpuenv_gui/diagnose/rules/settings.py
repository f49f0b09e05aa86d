"""Does the outcome depend on how the program is started?"""

from collections.abc import Iterator

from gpuenv_gui.diagnose.rules.driver_state import names_no_gpu
from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.setting import where_set
from gpuenv_gui.model.text import msg


def check_activation(subject: Subject) -> Iterator[Finding]:
    own = [setting for setting in subject.environment.settings if setting not in subject.machine.settings]
    setting = next((setting for setting in reversed(own) if setting.variable == "CUDA_VISIBLE_DEVICES"), None)
    if setting and setting.understood and not setting.inherited and names_no_gpu(setting.value):
        title = msg("Activating this environment hides the GPU")
        seen = [msg("CUDA_VISIBLE_DEVICES is “{value}”.", value=setting.value)]
        advice = msg("Remove {setting}.", setting=where_set(setting.variable, setting))
        yield subject.finding("gpu-hidden", "gpu", title, advice, seen)


def explain_terminal_only(subject: Subject) -> Iterator[Finding]:
    framework = subject.framework
    settings = dict.fromkeys(
        library.setting
        for library in framework.libraries
        if library.setting and not library.setting.in_registry and not library.hides
    )
    if settings and all(library.state == "found" for library in framework.libraries):
        title = msg("{framework} finds its CUDA libraries only when started from a terminal", framework=framework.title)
        seen = [msg("It relies on {setting}.", setting=where_set(setting.variable, setting)) for setting in settings]
        advice = msg(
            "If an IDE or a notebook does not see the GPU, start it from a terminal with this environment active."
        )
        yield subject.finding("environment-mismatch", "cuda", title, advice, seen, severity="info")


def check_unread_settings(subject: Subject) -> Iterator[Finding]:
    unread = [
        setting
        for setting in subject.environment.settings
        if setting.variable == "LD_LIBRARY_PATH" and not (setting.understood or setting.inherited)
    ]
    if unread and any(library.state == "missing" for library in subject.framework.libraries):
        title = msg("A start-up file sets LD_LIBRARY_PATH in a way that was not followed")
        seen = [
            msg("Line {line} of {file}.", line=line, file=file)
            for file, line in dict.fromkeys((setting.file, setting.line) for setting in unread)
        ]
        advice = msg(
            "It may supply what is missing. To include it, run the check from a terminal with this environment active."
        )
        yield subject.finding("not-checked", "cuda", title, advice, seen, severity="warning")
