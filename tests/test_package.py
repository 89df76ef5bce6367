"""The package as a whole: its imports, its docstrings, and running from a read-only install."""

import doctest
import inspect
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import sklearn_seqbm
from sklearn_seqbm import datasets, metrics, plotting, pseudowords

PUBLIC = [
    getattr(module, name)
    for module in (sklearn_seqbm, datasets, metrics, plotting, pseudowords)
    for name in module.__all__
    if not name.isupper()
]
ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def run_examples(text, name):
    test = doctest.DocTestParser().get_doctest(text, {}, name, None, 0)
    results = doctest.DocTestRunner(
        optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    ).run(test)
    plt.close("all")
    assert results.attempted and not results.failed


@pytest.mark.parametrize("item", PUBLIC, ids=lambda item: item.__name__)
def test_a_public_name_documents_its_parameters_and_has_an_example_that_runs(item):
    text = inspect.getdoc(item)
    for parameter in inspect.signature(item).parameters:
        assert re.search(rf"^{parameter} : ", text, re.MULTILINE), parameter
    for name, member in inspect.getmembers(item, inspect.isfunction):
        assert not re.search(r"^ *\{\w+\}$", member.__doc__ or "", re.MULTILINE), name
    run_examples(text, item.__name__)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if ">>>" in p.read_text("utf-8")], ids=lambda p: p.name
)
def test_the_manuals_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_examples(page.read_text("utf-8").replace("```", ""), page.name)


def test_importing_loads_no_optional_library():
    script = (
        "import sys, sklearn_seqbm.datasets, sklearn_seqbm.metrics, sklearn_seqbm.plotting;"
        "sys.exit(len({'cupy', 'hmmlearn', 'matplotlib'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_it_runs_where_no_cache_can_be_written(tmp_path):
    # Permissions do not stop root, so a file stands where each cache folder would have to be made.
    package = tmp_path / "sklearn_seqbm"
    shutil.copytree(
        Path(sklearn_seqbm.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__")
    )
    for path in package.rglob("__init__.py"):
        path.with_name("__pycache__").touch()
    home = str(package / "__pycache__")
    blocked = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "LOCALAPPDATA", "NUMBA_CACHE_DIR"], home)
    script = (
        "import sklearn_seqbm as s;"
        "print(s.__file__, s.NGramSequenceModel().fit(['ab']).predict(['a']))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        env=os.environ | blocked,
        capture_output=True,
        text=True,
    )
    assert done.stdout.strip() == f"{package / '__init__.py'} ['b']", done.stderr
    assert not list(tmp_path.rglob("*.nbi"))
