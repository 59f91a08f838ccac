"""The parts of a query."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kinoseek.core.errors import UsageError
from kinoseek.searching.query import parse


@pytest.mark.parametrize(
    ("text", "description", "required", "excluded"),
    [
        ("dog -grass", "dog", [], ["grass"]),
        ('dog -"tennis ball" -snow', "dog", [], ["tennis ball", "snow"]),
        ("a street without any cars or buses at night", "a street at night", [], ["cars", "buses"]),
        ("a beach with no people", "a beach", [], ["people"]),
        ("a podium \u201cthank you\u201d", "a podium", ["thank you"], []),
        ('"one" "two words"', "", ["one", "two words"], []),
        ("a t-shirt - close-up at -10 degrees", "a t-shirt - close-up at -10 degrees", [], []),
        ('a 27" screen beside a 12" record', 'a 27" screen beside a 12" record', [], []),
        ('an "unclosed quote', 'an "unclosed quote', [], []),
        ("a street without black and white", "a street", [], ["black and white"]),
        ("without a trace", "without a trace", [], []),
    ],
)
def test_a_query_falls_into_its_parts(text, description, required, excluded):
    query = parse(text)

    assert (query.name, query.description) == (text, description)
    assert ([phrase.words for phrase in query.required], list(query.excluded)) == (required, excluded)


def test_a_query_that_only_excludes_is_refused():
    with pytest.raises(UsageError, match="what to look for"):
        parse("-grass")


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(['"', "-", " ", "without ", "a", "dog", " in ", "\u201c", "\0", "*"]), max_size=12))
def test_any_text_is_parsed_or_refused_by_name(parts):
    try:
        query = parse("".join(parts))
    except UsageError:
        return
    assert query.description or query.required
    assert all(words.strip() for words in query.excluded)
