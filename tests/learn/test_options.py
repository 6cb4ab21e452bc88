"""Options are spelt out for editors, and a wrong one is named."""

import inspect
from typing import get_type_hints

import pytest

import pcfgkit as pk
from pcfgkit.learn.settings import SettingsKeywords


def test_the_typed_keywords_are_the_settings():
    assert get_type_hints(SettingsKeywords) == get_type_hints(pk.Settings)


@pytest.mark.parametrize(
    ("function", "name", "default"),
    [(pk.train, "iterations", 100), (pk.baum_welch, "threads", None), (pk.refine, "product", 1)],
)
def test_options_show_and_are_checked(function, name, default):
    assert inspect.signature(function).parameters[name].default == default
    with pytest.raises(pk.UsageError, match=f"no option 'typo'.*{name}"):
        function(None, typo=1)
