"""The tests run with every extra installed, so they would not notice a missing dependency."""

import re
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]
BROUGHT_BY = {"distributed": "dask", "triton": "torch"}


def test_every_import_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = project["optional-dependencies"]
    requirements = [*project["dependencies"], *extras["dask"], *extras["torch"]]
    declared = {re.match(r"[\w-]+", each)[0].replace("-", "_") for each in requirements}
    source = "\n".join(path.read_text(encoding="utf-8") for path in ROOT.glob("src/**/*.py"))
    imported = re.findall(r"^ *(?:import|from(?= \S+ import )) (\w+)", source, re.MULTILINE)
    needed = {BROUGHT_BY.get(name, name) for name in imported} - sys.stdlib_module_names
    assert needed - declared == {"pcfgkit"}
