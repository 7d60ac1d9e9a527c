"""The package's shape and its docs."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import jaxlogit as jl

ROOT = Path(__file__).parent.parent
LAYERS = [
    "_errors",
    "_threads",
    "_memory",
    "_likelihood",
    "_data",
    "_formulas",
    "_sweep",
    "_pools",
    "_training",
    "_solvers",
    "_profiles",
    "_proximal",
    "_existence",
    "_estimates",
    "_inference",
    "_results",
    "_fronts",
    "plot",
]
PAGES = [
    page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if "```python" in page.read_text("utf-8")
]


def test_imports_run_one_way():
    assert {path.parent.name for path in ROOT.glob("jaxlogit/*/*.py")} <= set(LAYERS)
    for depth, layer in enumerate(LAYERS[1:], 1):
        for path in (ROOT / "jaxlogit" / layer).glob("*.py"):
            assert set(re.findall(r"(?:from|import) jaxlogit\.(\w+)", path.read_text("utf-8"))) <= set(
                LAYERS[: depth + 1]
            ), path


def test_importing_starts_no_backend_and_loads_no_extra():
    script = """
import sys, jaxlogit, jax._src.xla_bridge as bridge
assert not bridge.backends_are_initialized()
assert not {"pandas", "polars", "sklearn", "matplotlib", "scipy.optimize"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_reference_covers_every_public_name():
    reference = (ROOT / "docs/reference.md").read_text("utf-8")
    x, y = [0, 0, 1, 1, 1], [0, 1, 0, 1, 1]
    results = [jl.fit(x, y), jl.check_gradient([0], x, y), jl.fit_many(x, [y]), jl.fit_multinomial(x, y)]
    results.append(jl.fit_path(x, y, alphas=2))
    members = {name for result in results for name in dir(result)}
    names = [*jl.__all__, *(name for name in members if not name.startswith("_"))]
    assert [name for name in names if not re.search(rf"`(\w+\.)?{name}\b", reference)] == []


@pytest.mark.filterwarnings("ignore::jaxlogit.SeparationWarning", "ignore::jaxlogit.CollinearityWarning")
@pytest.mark.parametrize("page", PAGES, ids=[page.name for page in PAGES])
def test_examples_in_the_docs_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for example in re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        exec(example, namespace)
    assert "jl" in namespace
