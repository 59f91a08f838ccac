"""Check settings that a user wrote, and say what is wrong with them."""

import difflib
from collections.abc import Iterable, Mapping
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from kinoseek.core.errors import UsageError

Model = TypeVar("Model", bound=BaseModel)
STRICT = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)
_SYNONYMS = {"learning_rate": "lr"}


def checked(model: type[Model], values: Mapping[str, object], where: str, other_keys: Iterable[str] = ()) -> Model:
    """The values as a `model`. `where` names them in an error, which may suggest one of `other_keys` too."""
    for key in values:
        if key not in model.model_fields:
            raise UsageError(f"In {where}: unknown key `{key}`.{suggestion(key, [*model.model_fields, *other_keys])}")
    try:
        return model(**values)
    except ValidationError as error:
        problems = "; ".join(f"`{problem['loc'][0]}`: {problem['msg'].lower()}" for problem in error.errors())
        raise UsageError(f"In {where}: {problems}.") from error


def suggestion(word: str, known: list[str]) -> str:
    """A sentence that offers the nearest known word, or nothing."""
    close = difflib.get_close_matches(_SYNONYMS.get(word, word), known, 1)
    return f" Did you mean `{close[0]}`?" if close else ""
