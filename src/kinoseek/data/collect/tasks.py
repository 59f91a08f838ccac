"""HowTo100M's choice of tasks. The paper gives examples of its verbs but no list, so this one is our own."""

import re

from kinoseek.data.collect.items import Skipped

_HOW_TO = re.compile(r"^how\s+to\s+", re.IGNORECASE)
_BEFORE_VERB = re.compile(r"not|never|always|best|better|\w{4,}ly")
_ABSTRACT_VERBS = """
    accept achieve act admit adopt afford agree apologise apologize appear appreciate argue ask attract avoid be
    become behave believe boost cherish choose communicate compliment confess confront consider convince cope date
    deal decide deserve determine develop earn embrace encourage enjoy express feel flirt focus forget forgive
    handle hate have hope ignore imagine impress influence inspire invest know let like listen live love manage
    memorise memorize motivate negotiate overcome persuade plan pretend qualify realise realize recognise recognize
    regret rely remember resist respect respond seem stay stop succeed survive talk tell think tolerate trust
    understand want win wish worry
"""
_CATEGORIES = """
    food and entertaining, home and garden, hobbies and crafts, cars and other vehicles, pets and animals,
    holidays and traditions, personal care and style, sports and fitness, health, education and communications,
    arts and entertainment, computers and electronics
"""
_ABSTRACT = frozenset(_ABSTRACT_VERBS.split())
_KEPT_CATEGORIES = frozenset(map(str.strip, _CATEGORIES.split(",")))


def how_to(task: str) -> str:
    return f"how to {_HOW_TO.sub('', task)}"


def check_physical(task: str, category: str) -> None:
    """Raise `Skipped` for a task that is not done with the hands."""
    if category and category.lower().replace("&", "and") not in _KEPT_CATEGORIES:
        raise Skipped(f"category: {category} is not one of the paper's twelve")
    words = re.findall(r"[^\W\d]+", _HOW_TO.sub("", task).lower())
    verb = next((word for word in words if not _BEFORE_VERB.fullmatch(word)), "")
    if verb in _ABSTRACT:
        raise Skipped(f"not physical: its verb is {verb}")
