"""Run the notebooks in place and redraw the README's figure: python notebooks/regenerate.py [NOTEBOOK ...]"""

import os
import re
import sys
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient

ROOT = Path(__file__).resolve().parent.parent
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))
FIGURE = ROOT / "docs/figures/readme.png"


def executed(path: Path) -> nbformat.NotebookNode:
    """The notebook with fresh outputs, and without what belongs to one run or one machine."""
    notebook = nbformat.read(path, as_version=4)
    environment = os.environ | {"MPLBACKEND": "module://matplotlib_inline.backend_inline"}
    with tempfile.TemporaryDirectory() as folder:
        client = NotebookClient(notebook, timeout=600, record_timing=False, coalesce_streams=True)
        client.execute(cwd=folder, env=environment)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if not is_progress_bar(output)]
    notebook.metadata.language_info = {"name": "python"}
    return notebook


def is_progress_bar(output: nbformat.NotebookNode) -> bool:
    """A finished bar has wiped itself, and leaves only blanks."""
    return output.output_type == "stream" and not output.text.rstrip("\r").rpartition("\r")[2].strip()


def draw_readme_figure(readme: Path = ROOT / "README.md", figure: Path = FIGURE) -> None:
    """Save what the README's first example draws."""
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    exec(re.search(r"```python\n(.*?)```", readme.read_text("utf-8"), re.DOTALL)[1], {})
    if not plt.get_fignums():
        raise SystemExit(f"The first example in {readme.name} draws nothing, so {figure.name} is unchanged.")
    plt.gcf().set_size_inches(6.4, 4)
    plt.savefig(figure, dpi=100, metadata={"Software": None})


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:] or NOTEBOOKS):
        nbformat.write(executed(path), path)
        print(f"{path.name}: {path.stat().st_size / 1000:,.0f} kB")
    if not sys.argv[1:]:
        draw_readme_figure()
