"""The reference page of finding codes says what the rules do, and the manual's links lead somewhere."""

import ast
import inspect
import re

from tools.finding_reference import PAGE, page, rule_modules

# They read the codes that rules have given.
READERS = ("ranking", "chain", "diagnosis", "readings", "numbers")


def test_the_page_is_current():
    assert PAGE.read_text() == page(), "run: python -m tools.finding_reference"


def test_every_link_of_the_manual_leads_to_a_file_and_a_heading():
    def headings(path):
        titles = re.findall(r"^#+ (.+)", path.read_text(encoding="utf-8"), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}

    for path in (*PAGE.parent.glob("*.md"), *PAGE.parents[1].glob("README*.md")):
        for file, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", path.read_text(encoding="utf-8")):
            target = path.parent / file if file else path
            assert target.exists(), (path.name, file)
            assert not heading or heading in headings(target), (path.name, file, heading)


def test_each_module_describes_exactly_the_codes_that_it_gives():
    modules = [each for each in rule_modules() if not each.__name__.endswith(READERS)]
    codes = {code for module in modules for code in getattr(module, "CAUSES", ())}
    assert len(codes) > 25
    for module in modules:
        functions = [each for each in ast.parse(inspect.getsource(module)).body if isinstance(each, ast.FunctionDef)]
        texts = {each.value for function in functions for each in ast.walk(function) if isinstance(each, ast.Constant)}
        assert texts & codes == set(getattr(module, "CAUSES", ())), module.__name__
