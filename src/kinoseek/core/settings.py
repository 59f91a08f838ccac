"""Check settings that a user wrote, and say what is wrong with them."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from kinoseek.core.errors import UsageError

Kind = TypeVar("Kind", bound=BaseModel)
STRICT = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


def checked(kind: type[Kind], values: Mapping[str, Any], where: str, other_keys: Iterable[str] = ()) -> Kind:
    for key in values.keys() - kind.model_fields.keys():
        raise UsageError(f"In {where}: unknown key `{key}`.{suggestion(key, [*kind.model_fields, *other_keys])}")
    try:
        return kind(**values)
    except ValidationError as error:
        problems = "; ".join(f"`{problem['loc'][0]}`: {problem['msg'].lower()}" for problem in error.errors())
        raise UsageError(f"In {where}: {problems}.") from error


def suggestion(word: str, known: list[str]) -> str:
    close = difflib.get_close_matches({"learning_rate": "lr"}.get(word, word), known, 1)
    return f" Did you mean `{close[0]}`?" if close else ""
