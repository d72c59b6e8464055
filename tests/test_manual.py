"""The manual's build must fail when an example does."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("myst_nb")

DOCS = Path(__file__).parents[1] / "docs"
PAGE = "---\nfile_format: mystnb\nkernelspec: {name: python3}\n---\n# Page\n"


@pytest.mark.parametrize("status", [0, 3])
def test_a_commands_status_decides_the_build(status, tmp_path):
    source, output = tmp_path / "source", tmp_path / "build" / "html"
    source.mkdir()
    cell = f"word = 'made'\n!echo {{word}} > litter.txt; cat litter.txt; exit {status}"
    (source / "index.md").write_text(f"{PAGE}\n```{{code-cell}} ipython3\n{cell}\n```\n")
    command = [sys.executable, "-m", "sphinx", "-W", "-c", DOCS, source, output]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert not list(tmp_path.rglob("litter.txt"))
    if status:
        assert done.returncode
        assert "ended with status 3" in done.stderr
    else:
        assert done.returncode == 0, done.stderr
        notebook = json.loads((output / "index.ipynb").read_text())
        assert notebook["cells"][-1]["outputs"][0]["text"] == ["made\n"]
        assert 'href="index.ipynb"' in (output / "index.html").read_text()
