"""Secrets and markup are planted everywhere, and none is leaked or live in any output."""

import json
import random
import re
from html.parser import HTMLParser

import pytest
from msgspec.structs import replace
from PySide6.QtCore import Qt
from PySide6.QtGui import QTextDocument
from PySide6.QtWidgets import QAbstractButton, QLabel, QPlainTextEdit, QWidget

from gpuenv_gui.model.explanation import Passage
from gpuenv_gui.model.report import Identity, SavedLog, SavedPassage
from gpuenv_gui.model.text import printable
from gpuenv_gui.operations import reporting
from gpuenv_gui.report import file, markdown
from gpuenv_gui.report.prepare import prepare_report
from gpuenv_gui.report.redaction.redactor import Redactor
from gpuenv_gui.report.reopening import reopened
from gpuenv_gui.ui.page_names import PAGES
from gpuenv_gui.ui.report_dialog import ReportDialog
from tests.support import reports
from tests.support.log_cases import CASES
from tests.support.planting import MARKUP, Planted
from tests.support.reports import json_paths, value_at, with_value

CONTROLS = re.compile("[\0-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
CHOICES = "kind created os source state origin found_by severity link status standing component"
TAGS = """html head meta title style body main header section article details summary h1 h2 h3 p pre code table tr th td
    ul li div span mark b"""


def conclusions(opened):
    findings = (*opened.diagnosis.findings, *opened.explanation.findings, *opened.result.findings)
    return [(finding.code, finding.severity, finding.follows) for finding in findings], opened.explanation.verdict


def redacted(text, identity=None):
    return Redactor(identity or reports.identity(False), text).redact(text)


@pytest.mark.parametrize("seed", range(16))
def test_no_secret_is_leaked_and_the_diagnosis_stays(seed):
    rng = random.Random(seed)
    planted = Planted(rng)
    lines = planted.lines()
    rng.shuffle(lines)
    said = "\n".join([*lines, rng.choice(MARKUP)])
    draft = reports.draft(planted.windows, planted.identity, folder=planted.user, said=said, uuid=planted.uuid)
    whole_log = seed % 4 > 0
    safe, plain = prepare_report(draft, planted.identity, whole_log=whole_log), prepare_report(draft, None)
    assert conclusions(safe) == conclusions(plain)
    if whole_log:
        assert len(safe.report.log.passages[0].lines) == len(plain.report.log.passages[0].lines)

    def found_in(opened):
        forms = [reporting.written(opened, form, for_reading=True) for form in ("json", "html", "md")]
        whole = "".join(forms).lower()
        unwrapped = re.sub(r'\\n|\n|",\s*"', "", whole)
        return {secret for secret in planted.private if secret.lower() in whole or secret.lower() in unwrapped}

    assert found_in(safe) == set()
    assert found_in(plain) == set(planted.private)


def test_this_computers_own_names_and_secrets_are_known(computer, broken):
    private = {"USER": "qiulan", "USERNAME": "qiulan", "HOSTNAME": "ws-yulan", "MY_SERVICE_KEY": "k3Jd9sLq0a"}
    computer.environ.update(private, HTTP_PROXY="http://proxied:p%40ssw0rd9@gate.example.org:3128")
    bare = [*private.values(), "p@ssw0rd9", "proxied", "gate.example.org"]
    log = computer.write(computer.home / "train.log", " and ".join(bare))
    shown = computer.gpuenv("report", "--python", broken.python, "--log", log, "--whole-log", "--preview").out
    assert "<user> and <user> and <host" in shown
    assert not [secret for secret in bare if secret in shown]
    assert re.fullmatch(r"GPU-<uuid-1>", json.loads(shown)["snapshot"]["machine"]["gpus"][0]["uuid"])


@pytest.mark.parametrize(
    "name", ["nvidia", "ubuntu", "cuda", "rtx", "3090", "tensor", "cublas", "library", "open", "a"]
)
def test_a_name_that_is_also_a_technical_word_changes_no_diagnosis(name):
    who = reports.identity(False, name, name)
    draft = reports.draft(False, who, said=f"{name}@{name}:~$ python")
    safe = prepare_report(draft, who, whole_log=True)
    assert conclusions(safe) == conclusions(prepare_report(draft, None))
    assert safe.diagnosis.snapshot.machine.gpus[0].name == "NVIDIA GeForce RTX 3090"
    assert "<user>@<host>:~$" in safe.explanation.excerpt
    assert f"/home/{name}" not in file.dumps(safe.report)


def test_logs_are_explained_the_same_after_redaction():
    bare = replace(reports.draft(False), test=None)
    for name, case in CASES.items():
        draft = replace(bare, log=reports.saved_log(case.log))
        before, after = (prepare_report(draft, who).explanation for who in (None, reports.identity(False, "me")))
        assert [finding.code for finding in after.findings] == [finding.code for finding in before.findings], name
        assert {**after.facts, "environment": ""} == {**before.facts, "environment": ""}, name


@pytest.mark.parametrize(
    ("windows", "system", "folder"),
    [(True, "windows", r"\tf\Lib\site-packages"), (False, "linux", "/tf/lib/python3.9/site-packages")],
)
def test_a_log_still_shows_its_system_and_environment(windows, system, folder):
    who = reports.identity(windows)
    draft = replace(reports.draft(windows), log=reports.saved_log(who.homes[0] + folder))
    facts = prepare_report(draft, who).explanation.facts
    assert facts["os"] == system
    assert facts["environment"] == f"<home>{folder[:3]}"


@pytest.mark.parametrize(
    "text",
    [
        "nvidia-curand-cu12==10.3.6.82, cuDNN 9.3.0.75, driver 535.183.01 at 00000000:01:00.0",
        "max_new_tokens=512 tokenizer: bert pad_token=None eos_token_id: 2 KeyError: 'x'",
        "git+https://github.com/org/tool@v1.2 http://localhost:8888/tree torch@sha256:0a1b",
        "GPU-accelerated GPU-0 /home C:\\Users\\Public\\x /opt/sk-learn-experiments-2024 wenqiang",
        "NVIDIA driver on host: 535.1, pinned host: 4096 bytes",
        "cuDNN 9.1.0.70, not version 9.3.0.75; libcudnn.so.8.9.7.29 /opt/cudnn/9.10.2.21/lib opencv-python 4.10.0.84",
        "nvidia-curand-cu12        10.3.5.147\nnvidia_curand_cu12-10.3.7.77.dist-info TensorRT 10.0.1.6",
        "(from versions: 10.3.2.106, 10.3.4.107) driver 31.0.15.3623 c10::Error torch.io ~/.local PWD=/srv/x",
        "https://pypi.tuna.tsinghua.edu.cn/simple/torch/ download.pytorch.org 127.0.0.1:8888",
    ],
)
def test_what_is_not_private_stays(text):
    assert redacted(text) == text


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("peer 10.20.30.40 and 192.168.1.7, 203.0.113.9", "peer <host-1> and <host-2>, <host-3>"),
        ("could not reach 3.15.20.7", "could not reach <host-1>"),
        ("could not connect to 9.1.0.70", "could not connect to <host-1>"),
        ("('10.3.5.147', 29500) [2001:db8::7]:80 ip-10-0-3-7", "('<host-1>', 29500) [<host-2>]:80 <host-3>"),
        ("https://hooks.example.com/services/T0/B0/x9, see", "https://<host-1>/<secret-1>, see"),
        ("git.example-corp.com and db7.prod.internal.", "<host-1> and <host-2>."),
        ("https://pypi.org/a?t=x9", "https://pypi.org/a?<secret-1>"),
        ("Pwd=x9y8; wandb_key='a1b2' curl -u me:x7", "Pwd=<secret-2> wandb_key='<secret-3>' curl -u <secret-1>"),
    ],
)
def test_addresses_and_labelled_secrets_are_replaced(text, left):
    assert redacted(text) == left


def test_different_things_stay_different():
    text = "/home/wenqi/a /home/wenqi2/a /home/wenqi.old/a /data/wenqi /data/Wenqi /x/home/wenqi/a"
    assert redacted(text) == "<home>/a /home/<user-1>/a /home/<user-2>/a /data/<user> /data/<user-3> /x/home/<user>/a"
    assert redacted("/usr/lib", Identity(("/",))) == "/usr/lib"


@pytest.mark.parametrize("path", ["/home/.../train.py", r"C:\Users\...\train.py", "/home/./train.py"])
def test_a_path_whose_name_is_left_out_can_be_redacted(path):
    assert redacted(f'File "{path}", line 3').endswith('train.py", line 3')


def test_one_character_of_a_name_is_no_name():
    assert redacted(r"C:\Users\许 明\a 许可证") == r"C:\Users\<user-1>\a 许可证"


@pytest.mark.parametrize("name", ["明", "é"])
def test_an_account_of_one_letter_is_hidden_only_as_a_whole_folder(name):
    who = Identity((rf"C:\Users\{name}",), (name,))
    unrelated = rf"D:\说{name}书\{name}天\caf{name}\{name}.txt {name}"
    assert redacted(unrelated, who) == unrelated
    own = rf"C:\Users\{name}\a D:\{name}\a /data/{name}"
    assert redacted(own, who) == r"<home>\a D:\<user>\a /data/<user>"


def test_half_a_secret_at_the_edge_of_a_passage_goes():
    filler = " step" * 100
    passages = (Passage(1, f"{filler} /data/wenq"), Passage(9, f"d9sLq0a@example/simple {filler}"))
    draft = replace(reports.draft(False), log=SavedLog(tuple(map(SavedPassage.of, passages))))
    excerpt = prepare_report(draft, reports.identity(False), whole_log=True).explanation.excerpt
    assert excerpt.replace(filler, "").split() == ["…", "[…]", "…"]


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.opened, self.tags, self.attributes = [], set(), set()
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.opened += [tag] * (tag != "meta")
        self.attributes.update(name for name, _ in attributes if tag not in ("html", "meta"))

    def handle_endtag(self, tag):
        assert self.opened.pop() == tag


def with_markup(fields, markup, rng):
    """Add markup to every text that may hold any, or to some of them, so that more rules have something to say."""
    share = rng.choice([1, 0.3])
    for path in json_paths(fields):
        value = value_at(fields, path)
        is_free = isinstance(value, str) and path[-1] not in CHOICES.split() and path[-3:] != ("frameworks", 0, "name")
        if is_free and rng.random() < share:
            fields = with_value(fields, path, value + markup)
    return fields


@pytest.mark.parametrize("markup", MARKUP, ids=range(len(MARKUP)))
def test_no_markup_is_live(markup, computer, open_wizard):
    rng = random.Random(MARKUP.index(markup))
    fields = with_markup(reports.fields(rng.random() < 0.5), markup, rng)
    path = reports.write(computer.folder / "theirs.json", fields)
    opened = reopened(file.loads(json.dumps(fields).encode()), markup)

    html = reporting.written(opened, "html")
    page = Page(html)
    assert page.opened == []
    assert page.tags <= set(TAGS.split())
    assert page.attributes == {"class"}
    assert "default-src 'none'" in html

    text = reporting.written(opened, "md")
    document = QTextDocument()
    document.setMarkdown(text)
    rendered = Page(document.toHtml().partition("<body")[2].partition(">")[2].removesuffix("</body></html>"))
    assert rendered.tags <= {"p", "span", "ul", "li"}
    assert len(re.findall("font-weight|font-style|text-decoration", document.toHtml().partition("</p>")[2])) == 0
    assert document.blockCount() == (len(text.splitlines()) - 1)
    assert len(text) <= markdown.MAX_LENGTH

    printed = [
        computer.gpuenv("check", "--from", path, "--all"),
        computer.gpuenv("report", "--from", path, "--preview"),
    ]
    assert all(run.code in (0, 1) for run in printed)
    assert not CONTROLS.search("".join([html, text, *(run.out + run.err for run in printed)]))

    wizard = open_wizard()
    wizard.settle()
    wizard.session.show_report(opened)
    wizard.click(wizard.window.side.save_report)
    for name in PAGES:
        wizard.session.go(name)
    widgets = wizard.window.findChildren(QWidget)
    labels = [widget for widget in widgets if isinstance(widget, QLabel) and widget.text()]
    assert {label.textFormat() for label in labels} == {Qt.TextFormat.PlainText}
    assert not [widget for widget in widgets if widget.toolTip() or widget.whatsThis()]
    shown = [widget.text() for widget in widgets if isinstance(widget, QLabel | QAbstractButton)]
    shown += [widget.toPlainText() for widget in widgets if isinstance(widget, QPlainTextEdit)]
    assert not CONTROLS.search("".join(shown))
    assert printable(markup) in wizard.window.banner.words.text()
    wizard.window.findChild(ReportDialog).reject()
