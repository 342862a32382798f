"""Dataclasses."""

from __future__ import annotations

import dataclasses
import inspect
from typing import Any

from hypha._frontend import attributes, control
from hypha._frontend.builder import current, refusal
from hypha._frontend.calls import Keywords, call
from hypha._library import table


def fields_of_new(kind: type, arguments: Any, keywords: Keywords) -> Keywords:
    try:
        given = inspect.signature(kind).bind(*arguments, **keywords).arguments
    except TypeError as error:
        control.fail(error)
    values = {}
    for field in dataclasses.fields(kind):
        if field.name in given:
            values[field.name] = given.pop(field.name)
        elif field.default_factory is not dataclasses.MISSING:
            values[field.name] = call(field.default_factory)
        elif field.default is not dataclasses.MISSING:
            values[field.name] = current().outside.constant(field.default)
    if given:
        raise refusal("a dataclass with an InitVar cannot be made in compiled code")
    return values


@table.raw(dataclasses.replace, splits=False)
def replace(x: Any, /, **changes: Any) -> Any:
    names = [field.name for field in dataclasses.fields(x.kind) if field.init]
    return call(x.kind, **({name: attributes.get_attribute(x, name) for name in names} | changes))
