"""Each notebook runs in a fresh kernel. Executed copies are left in the tests' temporary folders."""

from pathlib import Path

import jupyter_lab
import pytest

nbclient = pytest.importorskip("nbclient")
nbformat = pytest.importorskip("nbformat")
pytest.importorskip("ipykernel")
pytest.importorskip("jupyter_rfb")

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs_and_shows_pictures(path, tmp_path, monkeypatch):
    for name, value in jupyter_lab.kernel_environment(tmp_path).items():
        monkeypatch.setenv(name, value)
    notebook = nbformat.read(path, 4)
    nbclient.execute(notebook, cwd=tmp_path, timeout=300)
    nbformat.write(notebook, tmp_path / path.name)
    for cell in notebook.cells:
        outputs = cell.get("outputs", [])
        assert not [output for output in outputs if "Warning" in output.get("text", "")]
        if "vr.view(" in cell.source and cell.cell_type == "code":
            assert any("image/png" in output.get("data", {}) for output in outputs)
    assert (
        sum("image/png" in out.get("data", {}) for cell in notebook.cells for out in cell.get("outputs", []))
        >= 2
    )
