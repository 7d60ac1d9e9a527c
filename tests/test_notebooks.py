"""The notebooks run, and their stored outputs are fit to read on a code host."""

import re
import runpy
from pathlib import Path

import nbformat
import pytest
from matplotlib.image import imread

ROOT = Path(__file__).parent.parent
REGENERATE = runpy.run_path(str(ROOT / "notebooks/regenerate.py"))
MACHINE_PATH = re.compile(r"(?<![\w.:/<])/(?:[\w.-]+/)+[\w.-]+|\b[A-Z]:\\|site-packages")

each_notebook = pytest.mark.parametrize("path", REGENERATE["NOTEBOOKS"], ids=lambda path: path.stem)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def figures_by_cell(notebook):
    return [sum("image/png" in output.get("data", {}) for output in cell.outputs) for cell in code_cells(notebook)]


def assert_clean(notebook):
    outputs = [output for cell in code_cells(notebook) for output in cell.outputs]
    assert [output for output in outputs if output.output_type == "error" or output.get("name") == "stderr"] == []
    texts = [output.get("text") or output.data.get("text/plain", "") for output in outputs]
    assert MACHINE_PATH.findall("\n".join([*texts, *(cell.source for cell in notebook.cells)])) == []
    assert not any("\r" in text for text in texts)


@each_notebook
def test_stored_outputs(path):
    notebook = nbformat.read(path, as_version=4)
    nbformat.validate(notebook)
    assert path.stat().st_size < 1_000_000
    cells = code_cells(notebook)
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert all(cell.outputs for cell in cells if re.search(r"^(print\(|jl\.plot)", cell.source, re.MULTILINE))
    assert any(figures_by_cell(notebook))
    assert_clean(notebook)
    links = re.findall(r"\]\((?!http)([^)#]+)", "\n".join(cell.source for cell in notebook.cells if cell not in cells))
    assert [link for link in links if not (path.parent / link).exists()] == []


@each_notebook
def test_runs_and_draws_what_is_stored(path):
    fresh = REGENERATE["executed"](path)
    assert_clean(fresh)
    assert figures_by_cell(fresh) == figures_by_cell(nbformat.read(path, as_version=4))


def test_the_path_pattern_finds_paths_but_not_formulas():
    assert MACHINE_PATH.search("/home/ada/fit.py:3: SeparationWarning")
    assert MACHINE_PATH.search(r"C:\Users\ada")
    assert not MACHINE_PATH.search("dw/dt, -1/+1, https://example.org/a/b and ../docs/plots.md")


def test_only_wiped_bars_are_dropped():
    def dropped(text):
        return REGENERATE["is_progress_bar"](nbformat.v4.new_output("stream", name="stderr", text=text))

    assert dropped("\rfit: 3 passes\r             \r")
    assert not dropped("UserWarning: look out\n")


def test_the_readme_figure_is_drawn_by_its_example(tmp_path):
    REGENERATE["draw_readme_figure"](figure=tmp_path / "fresh.png")
    fresh, stored = imread(tmp_path / "fresh.png"), imread(REGENERATE["FIGURE"])
    assert fresh.shape == stored.shape
    assert fresh.std() > 0.05
    assert REGENERATE["FIGURE"].stat().st_size < 150_000
