"""Every example in the manual prints what the page shows, and what a page names exists."""

import contextlib
import io
import re
import shlex
import shutil
from pathlib import Path

import pytest
from typer.main import get_command

import asknown as ak
from asknown.cli import app, main
from tests.manual.pages import ADVICE, DOCS, PAGES, REFRESH, ROOT, blocks, name_of, tidied, with_fresh_outputs


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=name_of)
def test_the_examples_print_what_is_shown(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fresh = with_fresh_outputs(page)
    if REFRESH:
        page.write_text(fresh)
        for picture in Path().glob("*.png"):
            if f"pictures/{picture}" in fresh:
                shutil.copy(picture, DOCS / "pictures")
    assert page.read_text() == fresh, ADVICE


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_the_commands_print_what_is_shown(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TERM", "dumb")  # tables then have no colours, and a fixed width
    ak.Store("uk.store").ingest("uk", ak.sources.uk_outturns())
    page, fresh = DOCS / "cli.md", []
    (shown,) = blocks(page, "console")
    for command in re.findall(r"^\$ asknown (.*)", shown, re.M):
        with contextlib.redirect_stdout(Terminal()) as output, pytest.raises(SystemExit) as stop:
            main(shlex.split(command))
        assert stop.value.code == 0, command
        fresh.append(f"$ asknown {command}\n{tidied(output.getvalue())}")
    if REFRESH:
        page.write_text(page.read_text().replace(shown, "\n".join(fresh)))
    assert blocks(page, "console") == ["\n".join(fresh)], ADVICE


def test_the_site_and_the_readme_list_every_page():
    menu, readme = (ROOT / "zensical.toml").read_text(), (ROOT / "README.md").read_text()
    pages = [str(page.relative_to(DOCS)) for page in DOCS.rglob("*.md")]
    assert [page for page in pages if f'"{page}"' not in menu] == []
    filled_by_the_site = ("index.md", "changelog.md", "reference/")
    assert [p for p in pages if f"(docs/{p})" not in readme and not p.startswith(filled_by_the_site)] == []


def test_every_command_is_documented():
    documented = re.findall(r"`asknown ([a-z]+)", (DOCS / "cli.md").read_text())
    assert set(documented) == set(get_command(app).commands)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_files_that_a_page_names_exist(page):
    named = re.findall(r"[` ]((?:examples|tests|schemas|sample_data)/[\w/.-]*\w)", page.read_text())
    assert [path for path in named if not (ROOT / path).exists()] == []


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=name_of)
def test_links_lead_somewhere(page):
    """The site's build checks most links too, but not those of the README, the changelog or a picture."""
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists() and target.resolve().is_relative_to(DOCS), path
        if anchor and not anchor.startswith("asknown."):
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w-]", "", each.lower().replace(" ", "-")) for each in headings]
