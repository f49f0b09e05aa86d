"""Any operation's plan, as the window shows it."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from gpuenv_gui.knowledge.components import purpose_of
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.plan import Step
from gpuenv_gui.model.text import Text, nmsg, paragraph, size_text, tr
from gpuenv_gui.operations.operation import PlanSection, PlanView
from gpuenv_gui.ui.text_boxes import copyable, text_box
from gpuenv_gui.ui.widgets import banner, button, card, column, folded, from_left, grid, label, marked, offer


def plan_widgets(
    view: PlanView[Any], cards: Callable[[Iterable[Finding]], list[QWidget]], *extras: QWidget
) -> Iterator[QWidget]:
    """Yield the plan from top to bottom. `cards` draws findings, and `extras` follow the notes."""
    if view.warnings:
        yield _warning_card(view.warnings)
    for section in view.sections:
        if section.recommendation:
            yield _recommendation_card(section)
        else:
            yield from _changes(section, view.broken_requirements)
    for diff in view.diffs:
        yield text_box(diff, tr("The change to the project's file"))
    yield from cards(view.findings)
    yield column(*map(label, view.notes), spacing=4)
    yield from extras
    if view.obstacles:
        yield label(tr("What this plan does not fix"), "heading")
        yield from cards(view.obstacles)


def third_party_cards(view: PlanView[Any], trust: Callable[[str], None]) -> Iterator[QWidget]:
    for wheel in view.offers:
        title = tr("Trust {publisher}, and plan with its wheel", publisher=wheel.publisher)
        yield card(label(wheel.text), from_left(button(title, partial(trust, wheel.publisher))), status="warning")


def choice_cards(view: PlanView[Any], use: Callable[[tuple[str, ...]], None]) -> Iterator[QWidget]:
    """Yield the other ways. One that is a repair has a button, which calls `use` with its releases."""
    for choice in view.choices:
        parts = [label(tr("Another way: {title}", title=choice.title), "strong")]
        if choice.detail:
            parts.append(label(choice.detail))
        if choice.use:
            yield offer(column(*parts), tr("See that plan"), partial(use, choice.use))
        elif choice.actions:
            yield card(*parts, copyable("\n".join(map(str, choice.actions)), tr("Commands")))
        else:
            yield card(*parts)


def _changes(section: PlanSection, broken_requirements: tuple[Text, ...]) -> Iterator[QWidget]:
    if section.folder:
        yield label(tr("If you go ahead, these changes are made in {path}", path=section.folder))
    else:
        yield label(section.title, "strong")
    if section.cautions:
        yield banner("warning", paragraph(section.cautions))
    if broken_requirements:
        yield _warning_card(broken_requirements, label(tr("These requirements would no longer be met:"), "strong"))
    steps = _step_list(section.steps)
    only_downloads = all(step.kind == "download" for step in section.steps)
    yield card(folded(tr("The files"), steps) if only_downloads else steps)


def _recommendation_card(section: PlanSection) -> QWidget:
    return card(
        label(tr("Recommended"), "muted"),
        label(section.recommendation, "heading"),
        column(*(label(f"•  {reason}") for reason in section.reasons), spacing=3),
        label(tr("In the new folder {path}", path=section.folder), "strong"),
        folded(nmsg("The {count} step", "The {count} steps", len(section.steps)), _step_list(section.steps)),
    )


def _warning_card(lines: Iterable[Text], *heading: QWidget) -> QWidget:
    return card(marked("warning", column(*heading, *map(label, lines))), status="warning")


def _step_list(steps: Iterable[Step]) -> QWidget:
    holder, cells = grid(2, 1)
    for line, step in enumerate(steps):
        cells.addWidget(label(step.title), line, 0, 1, 1 if step.wheel else 3)
        if wheel := step.wheel:
            cells.addWidget(label(purpose_of(wheel.name) or "", "muted", wrap=False), line, 1)
            size = label(size_text(wheel.size) if wheel.size else "", "muted", wrap=False)
            cells.addWidget(size, line, 2, Qt.AlignmentFlag.AlignRight)
    return holder
