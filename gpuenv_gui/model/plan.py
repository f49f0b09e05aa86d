"""What a repair will do."""

from collections.abc import Sequence
from difflib import unified_diff

from gpuenv_gui.model.actions import Action, Subcommand
from gpuenv_gui.model.conda import CondaClone
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.hook import Hook
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.requirement_lines import RequirementLine
from gpuenv_gui.model.snapshot import Distribution, Environment
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.model.third_party import ThirdPartyOffer
from gpuenv_gui.packages.catalogue import ADD_ON_TITLES, FRAMEWORK_TITLES


class IndexOptions(Record, frozen=True):
    """Where the user asks for wheels to come from, in place of pip's configuration."""

    index_url: str | None = None
    find_links: tuple[str, ...] = ()
    offline: bool = False
    no_proxy: bool = False
    torch_mirror: str | None = None  # holds a folder for each CUDA variant, as PyTorch's own server does
    conda_mirror: str | None = None  # a copy of the conda-forge channel
    third_parties: tuple[str, ...] = ()  # the publishers whose wheels of other people's packages the user has agreed to


class PrivateRequirement(Record, frozen=True):
    """A wheel for one package's hook alone. It is not installed, so it can be another release of one that is."""

    hook: str  # the package's `name`
    requirement: str


class Proposal(Record, frozen=True):
    """What the findings call for, before any index has been asked."""

    requirements: tuple[str, ...] = ()
    shared: tuple[str, ...] = ()  # installed wheels that fit and stay
    provided: tuple[str, ...] = ()  # packages that must not be pulled in, because their libraries are there already
    hooks: tuple[Hook, ...] = ()
    obstacles: tuple[Finding, ...] = ()
    reinstall: tuple[str, ...] = ()  # packages to put in even if that version is there
    retired: tuple[str, ...] = ()  # packages to remove, unless the requirements turn out to need them
    loosened: tuple[str, ...] = ()  # a replaced framework's dependencies, which may change if its new build needs it
    index_urls: tuple[str, ...] = ()  # a maker's own index, for a build that the user's lacks
    find_links: tuple[str, ...] = ()
    notes: tuple[Text, ...] = ()
    frameworks: tuple[str, ...] = ()  # those that it is for, other GPU packages included
    constraints: tuple[str, ...] = ()  # limits on packages, which bring in none
    user_constraints: tuple[RequirementLine, ...] = ()  # the same, from the user's files
    hashed: tuple[RequirementLine, ...] = ()  # requirements that say which files will do
    removed_hooks: tuple[str, ...] = ()  # by their frameworks
    private: tuple[PrivateRequirement, ...] = ()
    preferred: tuple[str, ...] = ()  # NAME==VERSION, which the resolver keeps wherever it can
    overrides: tuple[str, ...] = ()  # requirements that replace what packages declare

    @property
    def needs_wheels(self) -> bool:
        return bool(self.requirements or self.private)

    @property
    def changes_something(self) -> bool:
        return bool(self.needs_wheels or self.hooks or self.removed_hooks)


class Wheel(Record, frozen=True):
    name: str
    version: str
    url: str
    filename: str
    sha256: str | None = None
    size: int | None = None
    replaces: str | None = None  # the installed version
    served_by: str | None = None  # the host that answers for `url`, after any redirects
    hashed_by: tuple[RequirementLine, ...] = ()  # the user's lines, a hash of each of which it has to match
    private_to: str | None = None  # the package whose hook gets it, if it is not installed for all

    @property
    def requirement(self) -> str:
        return f"{self.name}=={self.version}"


class Step(Record, frozen=True):
    kind: str  # a public value in the JSON, such as install, replace, remove, hook or recover
    title: Text
    wheel: Wheel | None = None


class Choice(Record, frozen=True):
    """Another way than the plan's, such as updating the driver or going back a release."""

    title: Text
    detail: Text | None = None
    use: tuple[str, ...] = ()  # the NAME==VERSION with which `fix --use` plans it
    actions: tuple[Action, ...] = ()  # what the user does, if it is no repair

    def actions_in(self, environment: Environment) -> tuple[Action, ...]:
        if not self.use:
            return self.actions
        options = tuple(word for release in self.use for word in ("--use", release))
        return (*self.actions, Subcommand("fix", "", options, environment.python, environment.on_windows))


class ProjectFile(Record, frozen=True):
    """A file of the project's that the repair rewrites, so that the project's own tool keeps the repair."""

    path: str
    before: bytes
    after: bytes
    is_lock: bool = False  # a tool writes it, so the plan does not show its lines

    @property
    def diff(self) -> str:
        old, new = (content.decode("utf-8-sig", "replace").splitlines() for content in (self.before, self.after))
        return "\n".join(unified_diff(old, new, self.path, self.path, n=2, lineterm=""))


class Plan(Record, frozen=True):
    environment: Environment
    wheels: tuple[Wheel, ...] = ()
    shared: tuple[str, ...] = ()
    hooks: tuple[Hook, ...] = ()
    obstacles: tuple[Finding, ...] = ()
    recover: bool = False  # then nothing else: what is needed shows only afterwards
    options: IndexOptions = IndexOptions()
    removals: tuple[Distribution, ...] = ()
    notes: tuple[Text, ...] = ()
    frameworks: tuple[str, ...] = ()  # those that it is for
    removed_hooks: tuple[str, ...] = ()  # by their frameworks
    choices: tuple[Choice, ...] = ()
    project_files: tuple[ProjectFile, ...] = ()
    project_packages: tuple[str, ...] = ()  # the project's own, whose requirements change with those files
    project_lines: tuple[str, ...] = ()  # for the user to add to a project's file that we don't edit
    offers: tuple[ThirdPartyOffer, ...] = ()
    python_files: Wheel | None = None  # NuGet's package, whose headers and import libraries an embedded Python gets
    imports: tuple[str, ...] = ()  # the packages that are imported before and after, with the user's consent
    clone: CondaClone | None = None  # then nothing else: conda's packages are changed in a copy of the environment

    @property
    def installed_wheels(self) -> list[Wheel]:
        """The wheels that pip will list."""
        return [wheel for wheel in self.wheels if not wheel.private_to]

    @property
    def private_wheels(self) -> list[Wheel]:
        return [wheel for wheel in self.wheels if wheel.private_to]

    @property
    def changed_packages(self) -> set[str]:
        return {wheel.name for wheel in self.installed_wheels} | {removal.name for removal in self.removals}

    @property
    def steps(self) -> tuple[Step, ...]:
        if self.recover:
            return (Step("recover", msg("Reverse the repair that was interrupted, then plan again")),)
        if self.clone:
            return tuple(Step(kind, title) for kind, title in self.clone.steps)
        steps = [_wheel_step(wheel, self.environment) for wheel in self.wheels]
        steps += [
            Step("remove", msg("Remove {name} {version}", name=removal.name, version=removal.version))
            for removal in self.removals
        ]
        if package := self.python_files:
            title = msg(
                "Add the folders “include” and “libs” of Python {version}, from its makers' package on NuGet",
                version=package.version,
            )
            steps.append(Step("install", title))
        for hook in self.hooks:
            title = msg(
                "Add a small start-up hook, so that {framework} uses the right CUDA files",
                framework=hook_title(self.environment, hook.framework),
            )
            steps.append(Step("hook", title))
        for name in self.removed_hooks:
            title = msg("Remove the start-up hook for {framework}", framework=hook_title(self.environment, name))
            steps.append(Step("remove", title))
        for file in self.project_files:
            title = msg("Renew {path}", path=file.path) if file.is_lock else msg("Change {path}", path=file.path)
            steps.append(Step("project", title))
        return tuple(steps)

    @property
    def downloads(self) -> list[Wheel]:
        files = (*self.wheels, *filter(None, [self.python_files]))
        return list({file.url: file for file in files}.values())  # two hooks may want one

    @property
    def download_bytes(self) -> int | None:
        return total_size(self.downloads)

    @property
    def disk_bytes(self) -> int | None:
        """Estimate the size once unpacked: NVIDIA's wheels grow to about one and a half times their size."""
        packed = total_size([*self.wheels, *filter(None, [self.python_files])])
        return None if packed is None else int(packed * 1.6)


def hook_title(environment: Environment, name: str) -> str:
    """Return what to call the package that a hook is for, which may have been uninstalled."""
    installed = (item.display_name or item.distribution for item in environment.packages if item.name == name)
    return FRAMEWORK_TITLES.get(name) or next(installed, None) or ADD_ON_TITLES.get(name) or name.replace("_", "-")


def total_size(wheels: Sequence[Wheel]) -> int | None:
    """Add up the wheels' sizes, or return None if one is unknown."""
    sizes = [wheel.size for wheel in wheels if wheel.size is not None]
    return sum(sizes) if len(sizes) == len(wheels) else None


def _wheel_step(wheel: Wheel, environment: Environment) -> Step:
    names = {"name": wheel.name, "version": wheel.version}
    if wheel.private_to:
        package = hook_title(environment, wheel.private_to)
        return Step("install", msg("Add {name} {version} for {package} alone", package=package, **names), wheel)
    if wheel.replaces is None:
        return Step("install", msg("Add {name} {version}", **names), wheel)
    if wheel.replaces == wheel.version:
        return Step("replace", msg("Reinstall {name} {version}", **names), wheel)
    return Step("replace", msg("Replace {name} {old} with {version}", old=wheel.replaces, **names), wheel)
