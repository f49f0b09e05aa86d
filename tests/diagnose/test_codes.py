"""The catalogue holds exactly the codes that are given."""

import ast
import re

from msgspec.structs import asdict

from gpuenv_gui.bundled import PACKAGE
from gpuenv_gui.diagnose.codes import CODES
from gpuenv_gui.knowledge.errors import CUDA_CAUSES, NVML_CAUSES
from gpuenv_gui.logs.catalogue import meanings

MAKES_A_FINDING = re.compile(r"(?i)\w*(finding|fault|misfit)|_about|_error")
CALLS = [
    (getattr(node.func, "attr", None) or getattr(node.func, "id", ""), node.args)
    for path in PACKAGE.rglob("*.py")
    for node in ast.walk(ast.parse(path.read_bytes()))
    if isinstance(node, ast.Call)
]


def test_the_catalogue_holds_exactly_the_codes_that_are_given():
    arguments = [argument for name, arguments in CALLS if MAKES_A_FINDING.fullmatch(name) for argument in arguments]
    texts = {str(argument.value) for argument in arguments if isinstance(argument, ast.Constant)}
    given = {text for text in texts if re.fullmatch(r"[a-z]+(-[a-z]+)+", text)}
    given |= {meaning.code for meaning in meanings().values()}
    given |= {code for _, code in (*CUDA_CAUSES.values(), *NVML_CAUSES.values()) if code}
    assert given == CODES.keys()


def test_what_follows_from_a_code_is_a_code():
    for name, code in CODES.items():
        lists = [codes for field, codes in asdict(code).items() if field.startswith(("explains", "outranks"))]
        assert {other for codes in lists for other in codes} <= CODES.keys(), name


def test_no_rule_formats_text_into_a_command():
    """A report's text has to go into `Run.values`, where it is checked. A number can do no harm."""
    lines = [arguments[0] for name, arguments in CALLS if name == "Run"]
    assert len(lines) > 10
    for part in (part for line in lines if isinstance(line, ast.JoinedStr) for part in line.values):
        assert isinstance(part, ast.Constant) or ast.unparse(part).endswith(":d}"), ast.unparse(part)
