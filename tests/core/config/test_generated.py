"""The files that `make docs` generates from the tables of settings and annotations are up to date."""

import runpy

from support.scene import ROOT


def test_no_generated_file_is_stale():
    generated = runpy.run_path(ROOT / "docs/generate.py")["generated"]()
    assert [path.name for path, content in generated.items() if path.read_text() != content] == [], "run make docs"
