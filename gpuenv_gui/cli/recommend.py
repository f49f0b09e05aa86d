"""The command `recommend`."""

import sys
from argparse import Namespace

from gpuenv_gui.cli import documents, recommend_package, views
from gpuenv_gui.cli.documents import Document
from gpuenv_gui.cli.options import AddCommand, add_python_choice, add_source_options, add_system, index_options
from gpuenv_gui.cli.terminal import Terminal
from gpuenv_gui.host.system import Host
from gpuenv_gui.model.build import Build
from gpuenv_gui.model.errors import AmbiguousGpu
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.setup import Project
from gpuenv_gui.model.text import tr
from gpuenv_gui.operations.recommend import Circumstances, circumstances
from gpuenv_gui.packages.alternatives import Alternative, driver_range
from gpuenv_gui.packages.catalogue import FRAMEWORK_TITLES
from gpuenv_gui.packages.entries import entry_of
from gpuenv_gui.packages.recipes import Recipe, recipe_for
from gpuenv_gui.plan.recommendation import Recommendation, install_commands
from gpuenv_gui.plan.wanted import parse_package


def add_commands(command: AddCommand) -> None:
    parser = command("recommend", tr("choose a package's newest release and build that fit; changes nothing"))
    about = tr("{names}, or any other package, for which the index is asked", names=", ".join(FRAMEWORK_TITLES))
    parser.add_argument("name", metavar="NAME[==VERSION]", help=about)
    parser.add_argument("--gpu", metavar="NAME", help=tr("choose for this GPU model or compute capability"))
    parser.add_argument("--driver", metavar="V", help=tr("choose for this driver version"))
    add_system(parser)
    parser.set_defaults(run=run)
    add_python_choice(parser, tr("choose for this interpreter's or environment's Python"))
    add_source_options(parser)


def run(host: Host, arguments: Namespace, terminal: Terminal) -> int:
    wanted = parse_package(arguments.name, framework_ranges=False)
    try:
        given = given_in(host, arguments, arguments.gpu)
    except AmbiguousGpu as question:
        given = given_in(host, arguments, _ask(host, terminal, question))
    if isinstance(wanted, Project):
        return recommend_package.run(host, arguments, terminal, wanted, given, index_options(arguments))
    result = given.choose(wanted)
    terminal.document(_document(result))
    _show(terminal, result)
    return int(result.build is None or any(finding.severity == "error" for finding in result.findings))


def given_in(host: Host, arguments: Namespace, gpu: str | None) -> Circumstances:
    return circumstances(
        host,
        gpu=gpu,
        driver=arguments.driver,
        system=arguments.os,
        python=arguments.python,
        python_version=arguments.python_version,
    )


def _ask(host: Host, terminal: Terminal, question: AmbiguousGpu) -> str:
    if not (sys.stdin and sys.stdin.isatty()):
        raise question
    numbered = {str(number): choice for number, choice in enumerate(question.choices, 1)}
    terminal.note(tr("Several GPUs go by that name, and they need different builds:"))
    for number, choice in numbered.items():
        terminal.note(f"  {number}. {choice}")
    answer = terminal.ask(tr("Which is it? Type its number: "), host.cancel)
    if not answer or (len(answer) <= 2 and answer.isdigit() and answer not in numbered):
        raise question
    return numbered.get(answer, answer)


def _show(terminal: Terminal, result: Recommendation) -> None:
    build, recipe = result.build, result.recipe
    if not (build and recipe):
        views.show_findings(terminal, result.findings)
        for alternative in result.alternatives[:1]:
            terminal.say(tr("The first of these choices, {build}, is installed with:", build=alternative.build.title))
            for command in install_commands(alternative.build, _recipe(alternative), alternative.machine.os, None):
                terminal.say(f"    {command}")
            terminal.say()
        terminal.say(
            tr("No build of {wanted} can be recommended as things are.", wanted=result.wanted.title), style="bold"
        )
        return
    terminal.say(tr("Recommended: {build}, built for CUDA {cuda}", build=build.title, cuda=build.cuda), style="green")
    for reason in result.reasons:
        terminal.say(f"- {reason}", 2)
    terminal.say()
    environment = result.environment
    if environment and environment.kind == "system":
        terminal.say(tr("Make and activate a virtual environment first: the system's own Python is best left alone."))
    terminal.say(tr("To install it:"))
    for command in install_commands(build, recipe, result.machine.os, environment):
        terminal.say(f"    {command}")
    terminal.say()
    views.show_findings(terminal, result.findings)
    for installed in environment.frameworks if environment else ():
        if installed.name == build.framework:
            terminal.say(
                tr("This environment already has {name}. “gpuenv check” says if that works.", name=installed.title)
            )


def _document(result: Recommendation) -> Document:
    build, recipe, machine = result.build, result.recipe, result.machine
    return {
        **documents.findings_document(result.findings),
        "possible": build is not None,
        "framework": result.wanted.framework,
        **_choice(build, recipe, machine, result.python_version),
        "commands": install_commands(build, recipe, machine.os, result.environment) if build and recipe else [],
        "reasons": [str(reason) for reason in result.reasons],
        "gpus": [{"name": gpu.name, "capability": gpu.capability} for gpu in machine.gpus],
        "alternatives": [
            {
                "changes": sorted(alternative.changes),
                **_choice(alternative.build, _recipe(alternative), alternative.machine, alternative.python_version),
            }
            for alternative in result.alternatives
        ],
    }


def _choice(build: Build | None, recipe: Recipe | None, machine: Machine, python_version: str | None) -> Document:
    recipe = recipe or Recipe(())
    return {
        "version": build.version if build else None,
        "cuda": build.cuda if build else None,
        "requirements": list(recipe.requirements),
        "index_url": recipe.index_url,
        "find_links": recipe.find_links,
        "conda": list(recipe.conda),
        "os": machine.os,
        "python_version": python_version,
        "oldest_driver": driver_range(build, machine)[0] if build else None,
    }


def _recipe(alternative: Alternative) -> Recipe:
    companions = entry_of(alternative.build.framework).companions
    return recipe_for(alternative.build, alternative.machine, alternative.python_version, companions)
