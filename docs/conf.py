"""Sphinx's settings for `make docs`. It reads the repository's own pages where they are."""

import re

import hiersel

project = "hiersel"
release = hiersel.__version__
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/*.md", "docs/*.rst", "notebooks/*.ipynb"]
exclude_patterns = [".*", "build"]

extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_enable_extensions = ["dollarmath", "html_image"]
myst_heading_anchors = 4
nb_execution_mode = "off"  # the tests run the notebooks
default_role = "literal"
autodoc_typehints = "none"
autodoc_default_options = {"member-order": "groupwise"}
napoleon_use_ivar = True
napoleon_use_param = False
napoleon_use_rtype = False

html_theme = "furo"
html_static_path = html_css_files = ["site.css"]
html_show_copyright = False
html_copy_source = False


def add_contents(app, name, source):
    """The README's tables of pages are the site's contents."""
    if name != root_doc:
        return
    for section in source[0].split("\n## ")[1:]:
        if pages := re.findall(r"^\| \[[^]]+\]\(([\w/-]+)\.(?:md|rst|ipynb)\)", section, re.MULTILINE):
            caption = section.splitlines()[0]
            source[0] += "\n".join(["\n```{toctree}", ":hidden:", f":caption: {caption}", *pages, "```\n"])


def setup(app):
    app.connect("source-read", add_contents)
