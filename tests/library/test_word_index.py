"""The word index on its own."""

import random
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lemminflect import Lemmatizer, getAllLemmas

from kinoseek.core.database import Database
from kinoseek.library import line_table, mentions
from kinoseek.library.dictionary import is_english
from kinoseek.library.terms import content_terms, terms_of
from kinoseek.library.words import SCHEMA, Line, Words


def index_of(texts, path=":memory:"):
    """Each text is a line of its own, unless it is a list of lines that follow each other."""
    runs = [[text] if isinstance(text, str) else text for text in texts]
    lines = [Line(100 * n + at, 100 * n + at + 1, text) for n, run in enumerate(runs) for at, text in enumerate(run)]
    index = Words(Database.create(path, SCHEMA, 1)).of("speech")
    index.put(1, "1", lambda: lines)
    return index


def saying(index, words, **options):
    return [line.text for line, _ in index.saying(terms_of(words), None, **options)]


def mentioning(index, query, scripts=None, count=10):
    return [each.line.text for each in index.mentioning(index.weigh(content_terms(query)), scripts, 0.6, count)]


def pairs(listing):
    return [tuple(pair.strip().split(" = ")) for pair in listing.split(",")]


SAME = """crown jewel = crown jewels, humour = humor, colourful = colorful, behaviours = behavior, realise = realized,
    organisation = organizations, analyse = analyzing, centre = centered, metres = meter, defence = defense,
    travelling = traveled, catalogue = catalog, grey = gray, anaemia = anemia, city = cities, box = boxes,
    stop = stopping, hoped = hoping, die = dying, child = children, ran = running, knife = knives, cat's = cat,
    5 cats = five cat, 21 guns = twenty-one guns, 1st prize = first prize, ice cream = icecream,
    Mr Bean = mister bean"""
DIFFERENT = """come = welcome, universe = university, organ = organisation, new = news, even = evening, car = caring,
    hop = hoping, plan = planes, four = for, tour = tor, tire = tier, see = seed, the = thing, is = was, 1 2 = 12,
    general = generous, horse = house, 2024 = 2025, red car = car red, big dog = big black dog"""


@pytest.mark.parametrize("first, second", pairs(SAME))
def test_inflection_and_spelling_are_forgiven_and_the_exact_words_come_first(first, second):
    index = index_of([f"so {first} then", f"so {second} then"])

    assert saying(index, first) == [f"so {first} then", f"so {second} then"]
    assert saying(index, second) == [f"so {second} then", f"so {first} then"]


@pytest.mark.parametrize("first, second", pairs(DIFFERENT))
def test_other_words_do_not_match(first, second):
    index = index_of([first, second])

    assert saying(index, first) == [first]
    assert saying(index, second) == [second]


MISREAD = """station = stat1on, google = G00GLE, sale = SA1E, esprit = esprlt, maintenance = maintenace,
    british = britise,
    sincere = osincere, empire = DEFYEMPIRE, defy = DEFYEMPIRE, defy empire = DEFYENPIRE, marketplace = MARKET PLACE,
    the new york times = THE NEWYORK TINES, привет = нривет"""
NOT_MISREAD = "cat = car, cafe = cake, come = welcome, 20245 = 20246, station = motion, maintenance = maintain"


@pytest.mark.parametrize("words, shown", pairs(MISREAD))
def test_a_misread_letter_or_space_is_forgiven_after_exact_matches(words, shown):
    found = list(index_of([shown, words]).saying(terms_of(words), None, misread=True))

    assert [line.text for line, _ in found] == [words, shown]
    assert found[0].likeness == 1 > found[1].likeness


@pytest.mark.parametrize("words, shown", pairs(NOT_MISREAD))
def test_short_words_and_numbers_must_be_right(words, shown):
    assert saying(index_of([shown]), words, misread=True) == []


@given(st.text("abcd", min_size=5, max_size=7), st.integers(0, 1000))
@settings(max_examples=40, deadline=None)
def test_misread_words_are_those_one_edit_away(word, seed):
    def edits(text):
        cuts = [(text[:at], text[at:]) for at in range(len(text) + 1)]
        return {head + new + tail[drop:] for head, tail in cuts for new in ["", *"abcd"] for drop in (0, 1)}

    near = edits(word)
    chosen = random.Random(seed).sample(sorted({far for text in near for far in edits(text)}), 60)

    assert set(saying(index_of(chosen), word, misread=True)) == near.intersection(chosen)


WORDS = st.sampled_from(["cat", "cats", "dog", "owl"])


@given(st.lists(st.lists(WORDS, max_size=5), min_size=1, max_size=12), st.integers(0, 30), st.integers(1, 20))
@settings(max_examples=80, deadline=None)
def test_loose_phrases_equal_a_plain_scan(script, start, length):
    words = [(number, word.rstrip("s")) for number, line in enumerate(script) for word in line]
    phrase = [word for _, word in words[start : start + length]] or ["cat"]
    starts = range(len(words))
    expected = {words[at][0] for at in starts if [word for _, word in words[at : at + len(phrase)]] == phrase}

    found = index_of([[" ".join(line) for line in script]]).saying(phrase, None)

    assert sorted(line.start for line, _ in found) == sorted(expected)


def test_a_logo_does_not_widen_the_span_of_a_phrase():
    index = index_of([])
    index.put(1, "2", lambda: [Line(0, 600, "Evening"), Line(30, 34, "headlines")])

    assert [line[1:] for line, _ in index.saying(["evening", "headlines"], None)] == [(30, 34, "Evening headlines")]


LINES = [
    "the tide was low that morning",
    ["nothing here", "we carried the lanterns", "down to the old harbour wall", "and went home"],
    "the harbour was empty",
]


@pytest.mark.parametrize("listed", [12_000, 2, 0])
def test_a_half_remembered_line_is_found_however_common_its_words(monkeypatch, listed):
    monkeypatch.setattr(mentions, "_MAX_LISTED_LINES", listed)
    index = index_of(LINES)

    expected = ["we carried the lanterns down to the old harbour wall"]
    assert mentioning(index, "harbor wall carrying a lantern") == expected
    assert mentioning(index, "lanterns harbour wall seagulls") == expected
    assert mentioning(index, "harbour seagulls at dusk") == []


def test_a_search_keeps_to_its_scripts_beyond_the_first_page():
    index = index_of(["red kite"] * 700)
    index.put(2, "1", lambda: [Line(0, 1, "a red kite again")])
    index.put(3, "1", lambda: [Line(0, 1, "red kite")] * 700)
    index.put(4, "1", lambda: [Line(0, 1, "red kites at last")])
    scripts = np.concatenate([index.scripts_of(2), index.scripts_of(4)])

    assert [line.text for line, _ in index.saying(["red", "kite"], scripts)] == [
        "a red kite again",
        "red kites at last",
    ]
    assert mentioning(index, "kite red", scripts) == ["a red kite again", "red kites at last"]
    assert len(saying(index, "red kite")) == 1402


def test_lines_without_words_take_linear_work(monkeypatch):
    calls = []
    monkeypatch.setattr(line_table, "terms_of", lambda text: calls.append(text) or terms_of(text))
    index = index_of([["la la", *["♪"] * 4000, "the end"]])
    statements = []
    index._database._connection.set_trace_callback(statements.append)

    assert len(calls) == 4002
    assert saying(index, "the end") == ["the end"]
    assert mentioning(index, "end") == ["the end"]
    assert len([statement for statement in statements if not statement.startswith("--")]) < 50


def test_removed_words_leave_no_trace(tmp_path):
    index = index_of(["zanzibar harbour"], tmp_path / "words.db")
    index.put(2, "1", lambda: [Line(0, 1, "harbour")])
    words = Words(index._database)
    words.remove_asset(1)
    words.erase_removed()

    assert saying(index, "harbours") == ["harbour"]
    assert not re.search(b"zanz|znaz", (tmp_path / "words.db").read_bytes())


def test_the_dictionary_agrees_with_its_own_package():
    words = [*sorted(Lemmatizer()._getLemmaDict())[::50], "zygotes", "zzzz", "0", "esprit", "zanzibar", "é", "cat"]
    terms = [word for word in words if word.isalnum() and not any(map(str.isupper, word))]

    assert [is_english(term) for term in terms] == [bool(getAllLemmas(term)) for term in terms]


def test_a_name_weighs_more_than_a_word_and_a_misreading_is_surer_than_another_word():
    index = index_of(["a house in Zanzibar", "a hovse"])
    name, word = index.weigh(["zanzibar", "house"])

    assert name.weight > 2 * word.weight
    assert saying(index, "horse", misread=True) == ["a hovse", "a house in Zanzibar"]
