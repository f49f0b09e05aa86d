"""Where what a person says differs from what the log shows."""

from gpuenv_gui.logs.facts.builds import cuda_of_libraries
from gpuenv_gui.logs.facts.claims import Claim
from gpuenv_gui.logs.facts.gathered import Facts
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.text import Text, msg, paragraph
from gpuenv_gui.model.versions import major, release
from gpuenv_gui.packages.builds import builds_of
from gpuenv_gui.packages.catalogue import FRAMEWORK_TITLES
from gpuenv_gui.packages.entries import entry_of


def differences(facts: Facts) -> list[Finding]:
    return list(filter(None, (_another_framework_ran(facts), _other_differences(facts))))


def _another_framework_ran(facts: Facts) -> Finding | None:
    framework = FRAMEWORK_TITLES.get(facts.framework or "", facts.framework)
    seen = _loads_another_cuda(facts) or _by_versions(facts, framework)
    if seen is None:
        return None
    title = msg("The {framework} that ran is not the one that is named", framework=framework)
    advice = msg(
        "There is probably a second Python environment. Print sys.executable and the framework's __version__ "
        "from the program that fails, and install into that one."
    )
    return Finding("environment-mismatch", "warning", "framework", title, advice, (seen,), framework=facts.framework)


def version_is_disproved(facts: Facts) -> bool:
    return _loads_another_cuda(facts) is not None


def _other_differences(facts: Facts) -> Finding | None:
    listed = [gpu for gpu in facts.gpus if gpu.claim.shown and gpu.capability]
    named = [gpu for gpu in facts.gpus if not gpu.claim.shown and gpu.capability]
    pairs = [(msg("driver"), _differing(facts.drivers, 1)), (msg("cuDNN"), _differing(facts.cudnns, 2))]
    if listed and named and {gpu.capability for gpu in listed}.isdisjoint(gpu.capability for gpu in named):
        pairs.append((msg("GPU"), (named[0].claim, listed[0].claim)))
    differing = [{"thing": thing, "said": pair[0].value, "shown": pair[1].value} for thing, pair in pairs if pair]
    seen = [msg("The {thing} is said to be {said}, but the log shows {shown}.", **names) for names in differing]
    if not seen:
        return None
    title = msg("The log differs from what is said of the computer")
    advice = msg("This answer follows the log, which shows what was really in use.")
    return Finding("environment-mismatch", "info", "framework", title, paragraph([*seen, advice]), tuple(seen))


def _by_versions(facts: Facts, title: str | None) -> Text | None:
    entry = entry_of(facts.framework or "")
    if entry.parts:  # which have versions of their own
        return None
    shown = list(
        {release(version.value): version.value for version in reversed(facts.versions) if version.shown}.values()
    )
    if len(shown) > 1 and entry.logs.states_one_version:
        return msg("The text shows both {framework} {one} and {other}.", framework=title, one=shown[0], other=shown[1])
    if (pair := _differing(facts.versions, 2)) is None:
        return None
    names = {"framework": title, "said": pair[0].value, "shown": pair[1].value}
    return msg("{framework} is said to be {said}, but the log shows {shown}.", **names)


def _loads_another_cuda(facts: Facts) -> Text | None:
    """Return the evidence that the framework loaded libraries of another CUDA than its stated version uses.

    conda's builds may use an older CUDA than PyPI's, and NVIDIA's own a newer one.
    """
    entry = entry_of(facts.framework or "")
    version, loaded = facts.version, cuda_of_libraries(entry.name, facts.libraries)
    if not (entry.logs.lists_its_libraries and version and loaded) or "+" in version or "dev" in version:
        return None
    builds = [build for build in builds_of(entry.name) if release(build.version) == release(version)]
    library = next(mention for mention in facts.libraries if mention.span == loaded.span)
    if not builds or library.missing or major(builds[0].cuda) == major(loaded.value):
        return None
    from_conda = major(loaded.value) < major(builds[0].cuda) and "conda" in facts.tools
    if from_conda or release(version) in entry.logs.rebuilt_releases:
        return None
    return msg(
        "{framework} {version} is built for CUDA {cuda}, but the program loaded {library}, which is of CUDA {loaded}.",
        framework=entry.title,
        version=version,
        cuda=builds[0].cuda,
        library=library.name,
        loaded=loaded.value,
    )


def _differing(claims: list[Claim], depth: int) -> tuple[Claim, Claim] | None:
    """Return what is said and what is shown, if nothing that is said agrees with anything that is shown."""
    shown, said = [claim for claim in claims if claim.shown], [claim for claim in claims if not claim.shown]
    agree = {release(claim.value)[:depth] for claim in shown} & {release(claim.value)[:depth] for claim in said}
    return (said[0], shown[0]) if shown and said and not agree else None
