"""The manual: ``sphinx-build -W docs docs/_build/html`` runs every example on the way."""

import atexit
import os
import shutil
import sysconfig
import tempfile
from importlib.metadata import version as installed
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx

project = "optdesign-bandits"
release = installed(project)
extensions = [
    "myst_nb",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "sphinx_click",
    "sphinx-mathjax-offline",
]
exclude_patterns = ["_build", "**.ipynb_checkpoints"]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
smartquotes = False  # it would turn --option into a dash
nb_execution_mode = "force"
nb_execution_in_temp = True
nb_execution_show_tb = True  # a failed cell is a warning with its traceback, which -W makes fatal
nb_execution_timeout = 300
nb_code_prompt_show, nb_code_prompt_hide = "Show the answer", "Hide the answer"

autodoc_default_options = {"members": True, "show-inheritance": True}
autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_google_docstring = False
# Types are prose, such as "ndarray, shape (n,)": do not look their words up as names.
napoleon_use_param = napoleon_use_rtype = False
napoleon_custom_sections = [("Attributes", "params_style")]
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = project
html_show_copyright = False

# IPython ignores the exit status of "!command". This makes a failure stop the build, and runs
# the command with no terminal, so that progress bars stay out of the pages.
_STARTUP = """
def _system(command):
    import subprocess

    done = subprocess.run(
        command, shell=True, encoding="utf-8",
        stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
    )
    print(done.stdout, end="")
    if done.returncode:
        raise RuntimeError(f"{command!r} ended with status {done.returncode}:\\n{done.stdout}")

get_ipython().system = lambda command: _system(get_ipython().var_expand(command, depth=1))
__import__("sys").stdout.flush_interval = 3600  # a slow cell's output stays in one block
"""
_home = Path(tempfile.mkdtemp())
atexit.register(shutil.rmtree, _home, ignore_errors=True)
(_home / "profile_default").mkdir()
(_home / "profile_default" / "ipython_kernel_config.py").write_text(
    f"c.IPKernelApp.exec_lines = [{_STARTUP!r}]\nc.InlineBackend.figure_formats = ['svg']\n"
)
os.environ.pop("MPLBACKEND", None)
os.environ |= {
    "IPYTHONDIR": str(_home),
    "PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"],
    "COLUMNS": "88",
}


def _offer_notebook(app: Sphinx, page: str, _: str, context: dict[str, Any], __: Any) -> None:
    """Put each executed page beside its HTML as a notebook, and link to it."""
    executed = Path(app.env.mystnb_config.output_folder, f"{page}.ipynb")  # type: ignore[attr-defined]
    if "body" in context and executed.exists():
        copy = Path(app.outdir, f"{page}.ipynb")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(executed, copy)
        link = f'<p><a href="{copy.name}" download>Download this page as a notebook</a></p>'
        context["body"] = context["body"].replace("</h1>", f"</h1>{link}", 1)


def setup(app: Sphinx) -> None:
    app.connect("html-page-context", _offer_notebook)
    # An unchanged page may have been broken by a change in the code, so run them all each time.
    app.connect("env-get-outdated", lambda _, env, *changes: env.found_docs)
