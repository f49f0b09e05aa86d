"""The reference page of finding codes says what the rules do, and the manual's links lead somewhere."""

import re

from tools.finding_reference import PAGE, page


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
