"""docs/api.md lists every public name, with the parameters that it has today."""

import inspect
import re
from importlib import import_module
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[1] / "docs" / "api.md"

# Members that only the package itself calls.
INTERNAL = {
    *("Corpus.numbered", "Hmm.with_weights", "Parts.to"),
    *("Settings.warm_up", "TrainingSet.digest", "TrainingSet.run", "TrainingSet.why_none_parses"),
    *("Parts.add_share", "Parts.double", "Parts.flat", "Parts.of", "Parts.take"),
    *("PCFG.argmax", "PCFG.dense_rules", "PCFG.form", "TreeDistribution.dense_rules"),
    *("LowRankPCFG.dense_rules", "LowRankPCFG.form", "SimplePCFG.dense_rules", "SimplePCFG.form"),
}


def parameters_of(value):
    """None for an attribute, an error or a protocol."""
    is_error = inspect.isclass(value) and issubclass(value, Exception)
    if not callable(value) or is_error or getattr(value, "_is_protocol", False):
        return None
    found = inspect.signature(value).parameters.values()
    return [each.replace(annotation=each.empty) for each in found if each.name != "self"]


def spelling(name, value):
    parameters = parameters_of(value)
    return name if parameters is None else f"{name}{inspect.Signature(parameters)}"


def public_spellings(module):
    for name in module.__all__:
        value = getattr(module, name)
        yield spelling(name, value)
        if inspect.isclass(value):
            fields = {each.name for each in parameters_of(value) or ()}
            for member, found in vars(value).items():
                is_field = member in fields and not callable(found)
                if not (is_field or member.startswith("_") or f"{name}.{member}" in INTERNAL):
                    yield spelling(f"{name}.{member}", getattr(value, member))


def listed_spellings(text):
    """The code in each table's first column. `.save` belongs to the last class before it."""
    owner = ""
    for cell in re.findall(r"^\| (`.*?) \|", text, re.MULTILINE):
        for code in re.findall(r"`(.*?)`", cell):
            owner = re.match(r"\w*", code)[0] or owner
            yield owner + code if code.startswith(".") else code


@pytest.mark.parametrize(("module", "part"), [("pcfgkit", 0), ("pcfgkit.torch", 1)])
def test_every_name_is_listed_as_it_is(module, part):
    if module == "pcfgkit.torch":
        pytest.importorskip("torch")
    text = PAGE.read_text(encoding="utf-8").split("\n## PyTorch\n")[part]
    listed, public = set(listed_spellings(text)), set(public_spellings(import_module(module)))
    changes = [f"add {each}" for each in public - listed]
    changes += [f"remove {each}" for each in listed - public]
    assert not changes, "\n".join(["in docs/api.md:", *changes])
