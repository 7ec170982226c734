"""The Python examples of the README and of each page run as they stand, in order, in an empty folder."""

import functools
import inspect
import re

import native
import numpy as np
import pytest

import voxray as vr

BLOCK = re.compile(r"^( *)```python\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
PAGES = [native.ROOT / "README.md", *sorted(native.ROOT.glob("docs/*.md"))]
NEEDS = {"movies.md": "imageio_ffmpeg", "notebooks.md": "ipywidgets"}


def program_of(text):
    """The page's code, on the lines where it stands, so that a traceback points into the page."""
    lines = [""] * len(text.splitlines())
    for block in BLOCK.finditer(text):
        first = text.count("\n", 0, block.start(2))
        for number, line in enumerate(block[2].splitlines(), first):
            lines[number] = line.removeprefix(block[1])
    return "\n".join(lines)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda page: page.name
)
def test_the_examples_run(page, tmp_path):
    if page.name in NEEDS:
        pytest.importorskip(NEEDS[page.name])
    script = tmp_path / f"page-{page.stem}.py"
    script.write_text(program_of(page.read_text("utf-8")), "utf-8")
    native.run_python(script, cwd=tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!\w+:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


REFERENCE = (native.ROOT / "docs/api.md").read_text("utf-8")
CALLS = dict(re.findall(r"^\| `([\w.]+)\((.*?)\)` \|", REFERENCE, re.MULTILINE))


def parameters_of(function):
    parameters = inspect.signature(function).parameters.values()
    return [(each.name, each.kind, each.default) for each in parameters if each.name != "self"]


@pytest.mark.parametrize("name", CALLS)
def test_the_reference_gives_the_real_signature(name):
    if name.startswith("distributed."):
        pytest.importorskip("voxray.distributed", exc_type=ImportError)
    documented = eval(f"lambda {CALLS[name]}: None", {"np": np, "Lighting": vr.Lighting})
    assert parameters_of(documented) == parameters_of(functools.reduce(getattr, name.split("."), vr))


def test_the_reference_has_every_public_name_and_member():
    words = set(re.findall(r"\w+", " ".join(re.findall(r"`[^`]*`", REFERENCE))))
    classes = [getattr(vr, name) for name in vr.__all__ if inspect.isclass(getattr(vr, name))]
    members = {member for kind in classes for member in vars(kind) if not member.startswith("_")}
    assert {*vr.__all__, *members} - words == set()
