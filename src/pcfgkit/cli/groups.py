"""Lets a command take a dataclass of options as one parameter, which Typer cannot do itself."""

import functools
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from inspect import Parameter, Signature, signature
from typing import Any, get_type_hints


def with_groups_expanded(command: Callable[..., None]) -> Callable[..., None]:
    """The command with a parameter per field in place of each dataclass.

    Fields of the same name are one option, whose value goes to each of their groups.
    """
    own = signature(command, eval_str=True).parameters.values()
    flat = {each.name: each for parameter in own for each in _expanded(parameter)}

    @functools.wraps(command)
    def expanded(**values: Any) -> None:
        command(**{parameter.name: _argument(parameter, values) for parameter in own})

    vars(expanded)["__signature__"] = Signature(list(flat.values()))
    expanded.__annotations__ = {name: each.annotation for name, each in flat.items()}
    return expanded


def _expanded(parameter: Parameter) -> list[Parameter]:
    if not is_dataclass(group := parameter.annotation):
        return [parameter]
    hints = get_type_hints(group, include_extras=True)
    return [
        parameter.replace(name=field.name, default=field.default, annotation=hints[field.name])
        for field in fields(group)
    ]


def _argument(parameter: Parameter, values: dict[str, Any]) -> Any:
    if not is_dataclass(parameter.annotation):
        return values[parameter.name]
    group: Any = parameter.annotation
    return group(**{field.name: values[field.name] for field in fields(group)})
