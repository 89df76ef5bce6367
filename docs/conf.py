"""Sphinx settings for the manual."""

from sklearn_seqbm import __version__ as release  # noqa: F401

project = "sklearn-seqbm"
extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["_build"]
html_theme = "furo"
myst_heading_anchors = 3

autodoc_default_options = {"members": True, "inherited-members": "BaseEstimator"}
autodoc_typehints = "none"
# Docstrings inherited from scikit-learn point at labels of its own manual.
suppress_warnings = ["ref.ref"]
numpydoc_show_class_members = False

sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "gallery",
    "filename_pattern": r"\.py$",
    "within_subsection_order": "FileNameSortKey",
    "download_all_examples": False,
}
