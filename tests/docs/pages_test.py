"""Runs every Python sample of the README and of docs/, and checks their links and their chart."""

import re
from pathlib import Path

import pytest

PAGES = [Path("README.md").absolute(), *sorted(Path("docs").absolute().glob("*.md"))]
SAMPLE = re.compile(r"^```python\s*\n(.*?)^```", re.MULTILINE | re.DOTALL)
WITH_SAMPLES = [page for page in PAGES if SAMPLE.search(page.read_text())]


@pytest.mark.parametrize("page", WITH_SAMPLES, ids=lambda page: page.name)
def test_samples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text()
    names = {}  # a sample sees the names of those above it
    for sample in SAMPLE.finditer(text):
        code = compile("\n" * text.count("\n", 0, sample.start(1)) + sample[1], page, "exec")
        if "tensorflow" not in sample[1]:  # ./dev check-tensorflow runs those
            exec(code, names)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_between_pages_lead_somewhere():
    links = [
        (page, *link)
        for page in PAGES
        for link in re.findall(r"\]\(([\w./]+\.md)?(?:#([\w-]+))?\)", page.read_text())
    ]
    assert links and WITH_SAMPLES
    for page, file, anchor in links:
        target = page.parent / file if file else page
        assert target.exists(), f"{page.name} links to {file}"
        assert not anchor or anchor in anchors(target), f"{page.name} links to {file}#{anchor}"


def test_the_chart_shows_the_table():
    table = re.search(rb"^\| Work \|.*\n(\|.*\n)+", PAGES[0].read_bytes(), re.MULTILINE)[0]
    is_current = b"Description\0" + table in Path("docs/speed.png").read_bytes()
    assert is_current, "run ./dev chart"
