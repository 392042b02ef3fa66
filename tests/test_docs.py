import re
import runpy
from pathlib import Path

import pytest

REPOSITORY_ROOT = Path(__file__).parents[1]
PAGES = {
    str(path.relative_to(REPOSITORY_ROOT)): path
    for path in [REPOSITORY_ROOT / "README.md", *sorted(REPOSITORY_ROOT.glob("docs/**/*.md"))]
}


def extract_python_blocks(page):
    return re.findall(
        r"^```python\n(.*?)^```", PAGES[page].read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


@pytest.mark.parametrize("page", [page for page in PAGES if extract_python_blocks(page)])
def test_python_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for block in extract_python_blocks(page):
        exec(compile(block, page, "exec"), namespace)


@pytest.mark.parametrize("page", PAGES)
def test_relative_links_resolve(page):
    targets = re.findall(r"\]\((?!https?:)([^)#\s]+)", PAGES[page].read_text(encoding="utf-8"))
    assert [target for target in targets if not (PAGES[page].parent / target).exists()] == []


def test_monotone_example_removes_all_decreases(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    decrease_counts = runpy.run_path(str(REPOSITORY_ROOT / "examples" / "monotone.py"))["decrease_counts"]
    assert decrease_counts["monotone"] == 0 < decrease_counts["unconstrained"]
    assert (tmp_path / "monotone.png").exists()
