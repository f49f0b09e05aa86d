"""An offline pack's three steps: save what one computer needs, download that on another, and install from it."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QWidget

from gpuenv_gui.host.system import Host
from gpuenv_gui.model import wording
from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.pack import PackPlan, PackRequest
from gpuenv_gui.model.plan import IndexOptions
from gpuenv_gui.model.text import Text, msg, tr
from gpuenv_gui.operations import pack
from gpuenv_gui.operations.check import check
from gpuenv_gui.operations.recommend import recommend
from gpuenv_gui.packages.catalogue import FRAMEWORK_TITLES
from gpuenv_gui.plan.packs import environment_for
from gpuenv_gui.ui.download_view import DownloadView
from gpuenv_gui.ui.flow import Flow
from gpuenv_gui.ui.jobs import Report
from gpuenv_gui.ui.messages import add_item
from gpuenv_gui.ui.pages.page import Action, Page
from gpuenv_gui.ui.plan_view import plan_widgets
from gpuenv_gui.ui.session import Session
from gpuenv_gui.ui.widgets import banner, busy, button, card, choice_box, column, label, line_edit, named, row


class OfflinePage(Page):
    name = "offline"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.folder = line_edit(msg("The pack's folder"), msg("A folder to carry across, such as one on a USB stick"))
        self.need = choice_box(msg("What this computer needs"), shrinks=True)
        self._needs: list[tuple[str | None, str]] = []  # an interpreter to repair, or None and a framework to set up
        self._steps = column(
            row(label(msg("Folder"), wrap=False), self.folder, button(msg("Choose…"), self._choose), stretch=1),
            self._step(msg("1. On the offline computer"), self.need, msg("Save the request"), self._save),
            self._step(
                msg("2. On any computer that is online"),
                label(msg("Downloads what the request asks for. You see the list and its size first.")),
                msg("Plan the download"),
                self._look_up,
            ),
            self._step(
                msg("3. Back on the offline computer"),
                label(msg("Takes every package from the folder. You see the plan first.")),
                msg("Use the pack"),
                self._use,
            ),
            spacing=12,
        )
        self._flow: Flow[PackPlan, Path] = Flow(
            partial(session.start, "pack", self.name), self._online, self._look_up, self._on_filled
        )
        self.download = DownloadView(session, self._flow)
        self.kept += [self._steps, *self.download.widgets]

    def refresh(self, arrived: bool) -> None:
        if arrived:
            self._flow.clear()
        self._list_needs()
        super().refresh(arrived)

    def content(self) -> Iterator[QWidget]:
        session = self.session
        if session.activity == "pack":
            yield from self.download.running()
            return
        if session.activity:
            yield busy(tr("Looking at this computer…"))
            return
        yield from self.download.mirror_box.after_failure()
        if self._flow.view:
            yield from plan_widgets(self._flow.view, self.cards)
            return
        if session.options.offline:
            folders = ", ".join(session.options.find_links)
            yield banner("info", tr("Repairs and set-ups now take packages only from {path}", path=folders))
        yield label(tr("For a computer without the internet: another one downloads what it needs, on any system."))
        yield self._steps

    def primary(self) -> Action | None:
        return Action(tr("Download"), self._flow.apply) if self._flow.view and not self.session.activity else None

    def secondary(self) -> Action | None:
        if self.session.activity == "pack":
            return self.cancel_action()
        return Action(tr("Use the network again"), self._go_online) if self.session.options.offline else None

    def back(self) -> Action | None:
        if self.session.activity == "pack":
            return None
        return Action(tr("Back"), self._drop_plan) if self._flow.view else self.back_to("start")

    def _step(self, heading: Text, about: QWidget, action: Text, run: Callable[[], None]) -> QWidget:
        starter = named(button(action, run), "choice")
        return card(label(heading, "heading"), row(about, starter, stretch=0, spacing=16))

    def _list_needs(self) -> None:
        session = self.session
        titles: dict[tuple[str | None, str], Text] = {}
        for environment in sorted(session.environments, key=lambda environment: environment.python != session.python):
            if environment.gpu_users:
                names = environment.application or str(wording.gpu_software(environment))
                titles[environment.python, names] = msg(
                    "Repair {names} in {path}", names=names, path=environment.prefix
                )
        titles |= {
            (None, name): msg("New environment for {name}", name=title) for name, title in FRAMEWORK_TITLES.items()
        }
        if list(titles) != self._needs:
            self._needs = list(titles)
            self.need.clear()
            for title in titles.values():
                add_item(self.need, title)

    def _choose(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self, tr("Choose the pack's folder"), os.path.expanduser("~")):
            self.folder.setText(folder)

    def _drop_plan(self) -> None:
        self._flow.clear()
        self.session.go(self.name)

    def _go_online(self) -> None:
        self.session.use_pack(None)
        self.session.go(self.name)

    def _save(self) -> None:
        typed, (python, framework) = self.folder.text(), self._needs[self.need.currentIndex()]

        def work(host: Host, _: Report) -> Text:
            folder, offline = pack.pack_folder(typed), IndexOptions(offline=True)
            if python is None:
                request = pack.setup_request(host, recommend(host, framework), offline)
            else:
                diagnosis = check(host, python)
                request = pack.repair_request(host, diagnosis, diagnosis.snapshot.environments[0], offline)
            pack.save_request(request, folder)
            return msg(
                "What {name} needs is saved in {path}. Take that folder to a computer that is online, for step 2.",
                name=request.title,
                path=folder,
            )

        self.download.reset(msg("Looking at this computer…"))
        self.session.start("pack", self.name, work, self._say)

    def _look_up(self) -> None:
        typed = self.folder.text()

        def prepare(*_: object) -> pack.MakePack:
            folder = pack.pack_folder(typed)
            return pack.MakePack(pack.saved_request(folder), folder)

        self._flow.plan(prepare, msg("Finding the exact packages. With some mirrors this takes minutes…"))

    def _on_filled(self, _: PackPlan, folder: Path) -> None:
        self._say(msg("The pack is ready in {path}. Take it back to the offline computer, for step 3.", path=folder))

    def _use(self) -> None:
        session, typed, diagnosis = self.session, self.folder.text(), self.session.diagnosis
        python = self._needs[self.need.currentIndex()][0]

        def work(host: Host, _: Report) -> tuple[Path, PackRequest | None, str | None]:
            folder = pack.pack_folder(typed)
            request = pack.request_to_install(folder)
            if request and request.setup:
                return folder, request, None
            if not (found := environment_for(request, diagnosis, python) if diagnosis else None):
                raise BadInput(
                    msg("No environment here is the one that this pack is for: pick its folder on “Your stack” first.")
                )
            return folder, request, found.python

        def on_result(result: tuple[Path, PackRequest | None, str | None]) -> None:
            folder, request, found = result
            session.use_pack(str(folder))
            if found:
                session.python = found
                session.make_plan()
            elif request and request.setup:
                session.set_up(request.setup)

        self.download.reset()
        session.start("pack", self.name, work, on_result)

    def _online(self) -> IndexOptions:
        """Return options that use the network, even in a window that has been told to install from a pack."""
        if self.session.options.offline:
            self.session.use_pack(None)
        return self.session.options

    def _say(self, notice: Text) -> None:
        self._flow.clear()
        self.session.notice = notice
