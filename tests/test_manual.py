"""The manual's commands and snippets, and the examples, run as a reader would run them."""

import re
import runpy
import shlex
import shutil
import subprocess
from pathlib import Path

import matplotlib
import nbclient
import nbformat
import pytest
from matplotlib import pyplot

import mdmanifold as mm
from mdmanifold.cli.app import app, run

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page):
    """Those marked otherwise install software, or need files or machines that the reader brings."""
    return re.findall(r"^```(bash|python)\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


@pytest.fixture
def clone(data, tmp_path, monkeypatch):
    shutil.copytree(data, tmp_path / data.name)
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    yield tmp_path
    pyplot.close("all")


@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.name)
def test_a_page_runs_from_top_to_bottom(page, clone):
    names = {}
    for language, code in blocks(page):
        if language == "python":
            exec(code, names)
            continue
        for line in code.replace("\\\n", "").splitlines():
            program, *arguments = shlex.split(line, comments=True)
            assert (run(arguments) if program == "mdmanifold" else subprocess.call(line, shell=True)) == 0, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_references_name_every_option_and_function():
    commands, api = ((ROOT / "docs" / name).read_text(encoding="utf-8") for name in ("cli.md", "api.md"))
    for command in (name for name in app if not name.startswith("-")):
        options = {argument.name for argument in app[command].assemble_argument_collection() if argument.show}
        assert [name for name in options if name.startswith("--") and not re.search(rf"{name}\b", commands)] == []
    assert [name for name in mm.__all__ if f"mm.{name}" not in api] == []


def test_the_command_reference_names_every_key_of_the_json(data):
    runs = [data / "ala2" / name for name in ("run1.xtc", "run2.xtc")]
    result = mm.embed(runs, top=data / "ala2" / "ala2.gro", label=["a", "b"], stride=10)
    basins = result.basins()
    found = basins.to_dict(basins.path(1, 2), result.nearest_frame([0, 0]))
    objects = [result.to_dict(), result.quality.to_dict(), result.free_energy().to_dict(errors=True), found]
    objects += [found["basins"][0], found["systems"][0], found["path"], found["nearest"]]
    objects.append(mm.cluster(result.cv, count=2).to_dict())
    commands = (ROOT / "docs" / "cli.md").read_text(encoding="utf-8")
    assert [key for each in objects for key in each if f"`{key}`" not in commands] == []


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda script: script.name)
def test_an_example_draws_its_figures(script, clone):
    runpy.run_path(str(script))
    assert {path.name for path in clone.glob("*.png")} == set(re.findall(r'"(\w+\.png)"', script.read_text()))


def test_the_notebook_shows_tables_plots_and_the_viewer(clone):
    notebook = nbclient.execute(nbformat.read(ROOT / "examples" / "1_landscape.ipynb", 4))
    shown = [kind for cell in notebook.cells for output in cell.get("outputs", []) for kind in output.get("data", {})]
    assert shown.count("text/html") >= 4
    assert shown.count("image/png") == 2
    assert "application/vnd.jupyter.widget-view+json" in shown
