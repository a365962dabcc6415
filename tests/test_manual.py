"""The manual's links work, its contents list every page, and its tutorial runs as written."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = sorted([*ROOT.glob("*.md"), *DOCS.rglob("*.md")])


def prose(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text(encoding="utf-8"))


def links(page):
    """Each link to a file of the project, as its path and its anchor."""
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.+)$", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_lead_to_a_file_and_a_heading(page):
    broken = [
        f"{path.name}#{anchor}"
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


def test_the_contents_list_every_page():
    contents = DOCS / "README.md"
    assert set(DOCS.rglob("*.md")) - {path for path, _ in links(contents)} == {contents}


@pytest.mark.large
def test_the_tutorial_prints_what_it_says(tmp_path):
    blocks = r"(?ms)^(?:`([^`\n]+)`:\n\n)?```(\w+)\n(.*?)^```"
    folder, commands = tmp_path, 0
    for file, language, text in re.findall(blocks, (DOCS / "tutorial.md").read_text(encoding="utf-8")):
        if language != "console":
            (folder / file).parent.mkdir(exist_ok=True)
            (folder / file).write_text(text, encoding="utf-8")
            continue
        for command, *expected in (part.splitlines() for part in re.split(r"(?m)^\$ ", text)[1:]):
            program, *arguments = shlex.split(command)
            if program == "cd":
                folder /= arguments[0]
                continue
            done = subprocess.run(
                [sys.executable, "-m", program, *arguments], cwd=folder, capture_output=True, encoding="utf-8"
            )
            printed = " ".join((done.stdout + done.stderr).split())
            assert done.returncode == 0, f"{command}: {printed}"
            for line in (line for line in expected if line != "..."):
                assert " ".join(line.split()) in printed, command
            commands += 1
    assert commands > 10
