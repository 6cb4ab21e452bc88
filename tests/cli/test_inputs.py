"""Files as people really have them: each is read rightly, or refused by its cause."""

import json
import re
from pathlib import Path

import pytest

CASES = json.loads((Path(__file__).parents[1] / "inputs.json").read_text("utf-8"))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_a_file_is_read_rightly_or_refused_by_cause(cli, case):
    for name, text in case["files"].items():
        Path(name).write_bytes(text.encode())
    status, out, err = cli(case["run"])
    if case["cause"] and (status or not case["right"]):
        assert status == 2
        assert re.search(case["cause"], err, re.IGNORECASE), err
    else:
        assert status == 0, err
        assert re.search(case["right"], out, re.MULTILINE), out
