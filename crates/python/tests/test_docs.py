"""The documentation runs, and is complete."""

import doctest
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import sumfact

PAGES = sorted(
    page.name for page in (Path(__file__).parents[3] / "docs").glob("*.md") if "```python\n" in page.read_text()
)


@pytest.mark.parametrize("page", PAGES)
def test_the_manuals_snippets_run(page: str, repository: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    snippets = re.findall(r"(?ms)^```python\n(.*?)^```", (repository / "docs" / page).read_text())
    (tmp_path / "examples").symlink_to(repository / "examples")
    monkeypatch.chdir(tmp_path)
    names: dict[str, object] = {}
    for snippet in snippets:
        exec(snippet, names)  # noqa: S102
    assert snippets


def test_the_packages_example_runs() -> None:
    results = doctest.testmod(sumfact)
    assert results.attempted and not results.failed


def test_everything_public_has_a_docstring() -> None:
    items = {name: getattr(sumfact, name) for name in sumfact.__all__}
    for name, item in list(items.items()):
        items |= {f"{name}.{key}": getattr(item, key) for key in vars(item) if not key.startswith("_")}
    assert [name for name, item in items.items() if not inspect.getdoc(item)] == []


def test_numpy_is_the_only_import() -> None:
    program = "import sumfact, sys; print(sorted({'scipy', 'meshio', 'gmsh', 'numpy'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "['numpy']"
