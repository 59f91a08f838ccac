"""Ignore patterns, which work as in git."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from kinoseek.core.remote import as_path
from kinoseek.media.files import open_file

IGNORE_FILE = ".kinoseekignore"
_UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")  # PowerShell's `>` writes these


class Rule(NamedTuple):
    """One pattern, and the folder that it is relative to."""

    prefix: str  # the folder's path, with the separator at its end
    regex: re.Pattern[str]
    ignores: bool  # False for a pattern that starts with `!`


def parse_rules(prefix: str, lines: Iterable[str]) -> tuple[Rule, ...]:
    from pathspec import GitIgnoreSpec

    rules = []
    for line in lines:
        try:
            patterns = GitIgnoreSpec.from_lines([line]).patterns
        except (ValueError, re.error):  # in git, a malformed pattern matches nothing
            continue
        rules += [Rule(prefix, pattern.regex, bool(pattern.include)) for pattern in patterns if pattern.regex]
    return tuple(rules)


def read_rules(prefix: str) -> tuple[Rule, ...]:
    """The rules of a folder's ignore file."""
    try:
        with open_file(as_path(prefix + IGNORE_FILE)) as file:
            content = file.read()
    except OSError as error:
        raise OSError(error.errno, f"{prefix}{IGNORE_FILE} cannot be read ({error.strerror})") from error
    if content.startswith(_UTF16_MARKS):
        text = content.decode("utf-16", "replace")
    else:
        text = content.decode("utf-8-sig", "surrogateescape")
    return parse_rules(prefix, text.splitlines())


def rules_above(folder: Path) -> tuple[Rule, ...]:
    """The rules of the folders that hold this one, outermost first."""
    prefixes = [os.path.join(parent, "") for parent in reversed(folder.parents)]
    return tuple(rule for prefix in prefixes if os.path.isfile(prefix + IGNORE_FILE) for rule in read_rules(prefix))


def is_ignored(path: str, is_folder: bool, rules: tuple[Rule, ...]) -> bool:
    """The last rule that matches decides."""
    for rule in reversed(rules):
        relative = path[len(rule.prefix) :].replace(os.sep, "/")
        if _matches_itself(rule.regex, relative, is_folder):
            return rule.ignores
    return False


def _matches_itself(regex: re.Pattern[str], relative: str, is_folder: bool) -> bool:
    """pathspec also matches all that lies below a folder, and marks that with a group. The walk sees to those."""
    match = regex.search(relative)
    if match and match.lastgroup is None:
        return True
    if not is_folder:
        return False
    return any(match.lastgroup and match.end() > len(relative) for match in regex.finditer(relative + "/"))
