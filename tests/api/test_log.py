"""Tags, notes and ratings find footage, narrow a search, and reach an export."""

import csv
import json
import math

import opentimelineio as otio
import pytest
from commands import run
from footage import ffmpeg
from work import span

import kinoseek
from kinoseek import Filter
from kinoseek.core.errors import UsageError


def places(hits):
    return [(hit.path.name, round(hit.start), round(hit.end)) for hit in hits if not hit.weak]


def test_words_of_notes_and_tags_are_found_at_once_and_can_exclude(opened, drive):
    video = drive / "trip.mp4"
    assert places(opened.search('"wobbles"')) == []

    kinoseek.note(span(video, 2, 4), "The tripod wobbled in Zürich")
    kinoseek.tag([drive / "photos2", span(video, 7, 13)], ["sunset", "Beach"])
    kinoseek.select(span(video, 15, 16, note="closing shot"), "Cut")

    [hit] = opened.search('"tripod wobbles"')
    assert [(item.kind, item.text) for item in hit.evidence] == [("note", "The tripod wobbled in Zürich")]
    assert places(opened.search("zurich tripod")) == [("trip.mp4", 2, 4)]
    assert places(opened.search('"wobbled tripod"')) == []
    assert places(opened.search("closing shot")) == [("trip.mp4", 15, 16)]
    assert sorted(places(opened.search("a beach at sunset"))) == [("coins.jpg", 0, 0), ("trip.mp4", 7, 13)]
    assert places(opened.search("sunset", within=drive / "photos2")) == [("coins.jpg", 0, 0)]
    assert places(opened.search("cat")) and not places(opened.search("cat -beach"))
    assert places(opened.search("coffee -beach"))

    kinoseek.tag(video, "beach", remove=True)
    assert places(opened.search("cat -beach"))


def test_a_filter_lets_through_only_the_logged_spans(opened, drive):
    video = drive / "trip.mp4"
    kinoseek.tag([span(video, 8, 11), span(video, 16, 19), drive / "photos" / "bricks.png"], "Keep")
    kinoseek.rate(span(video, 10, 17), 4)
    kinoseek.rate(drive / "photos" / "bricks.png", 2)
    keep = Filter(tag="keep")

    assert places(opened.search(only=keep)) == [("bricks.png", 0, 0), ("trip.mp4", 8, 11), ("trip.mp4", 16, 19)]
    assert places(opened.search(only=Filter(min_rating=3))) == [("trip.mp4", 10, 17)]
    assert places(opened.search(only=Filter(tag="keep", min_rating=3))) == [("trip.mp4", 10, 11), ("trip.mp4", 16, 17)]
    assert places(opened.search("cat", only=keep)) == [("trip.mp4", 8, 11)]
    assert opened.search("cat", only=keep)[0].timecode == "00:00:08:00"
    assert places(opened.search("brick", only=keep)) == [("bricks.png", 0, 0)]
    assert places(opened.search("rocket")) and not places(opened.search("rocket", only=keep))
    assert len(opened.search("rocket", only=keep, top=1)) == 1
    assert sorted(hit.path.name for hit in opened.search("cat", only=keep, per="file")) == ["bricks.png", "trip.mp4"]

    kinoseek.tag(span(video, 0, 5), "keep")
    assert places(opened.search("rocket", only=keep)) == [("trip.mp4", 0, 5)]
    assert opened.log.tags() == {"Keep": 4}


def test_logging_twice_changes_nothing_and_every_removal_can_be_undone(opened, drive):
    video = drive / "trip.mp4"
    part = span(video, 1.0004, 3)
    for _ in range(2):
        last = [kinoseek.tag([part, video], "a"), kinoseek.note(part, "b"), kinoseek.rate(part, 2)]
        part = span(video, 1.0, 3)
    assert [change.id for change in last] == [None, None, None]
    kinoseek.rate(part, 5)
    logged = [(0, "a", None), (1.0004, "a", None), (1.0004, "b", None), (1.0004, "", 5)]
    assert [(own.start, own.text, own.rating) for own in kinoseek.log()] == logged

    kinoseek.tag(part, "A", remove=True)
    kinoseek.note(part, remove=True)
    kinoseek.rate(part, 0)
    assert [(own.text, own.whole) for own in kinoseek.log()] == [("a", True)]

    for _ in range(3):
        kinoseek.undo()
    assert [(own.start, own.text, own.rating) for own in kinoseek.log()] == logged
    for wrong in (6, -1, 2.5, "3", True):
        with pytest.raises(UsageError):
            kinoseek.rate(part, wrong)


def test_the_log_goes_into_timelines_and_tables_as_text(opened, drive, tmp_path):
    video = drive / "trip.mp4"
    hits = [span(video, 6, 14)]
    kinoseek.note(video, "=SUM(A1) <b>")
    kinoseek.rate(video, 2)
    kinoseek.rate(hits, 5)
    kinoseek.tag(span(video, 8, 10), "purr")
    kinoseek.tag(span(video, 14, 20), "elsewhere")

    kinoseek.export(hits, tmp_path / "cut.csv")
    kinoseek.export(hits, tmp_path / "cut.otio")

    [row] = csv.DictReader((tmp_path / "cut.csv").read_text("utf-8-sig").splitlines())
    assert (row["rating"], row["tags"], row["note"]) == ("5", "purr", " =SUM(A1) <b>")  # no formula
    clip = next(iter(otio.adapters.read_from_file(str(tmp_path / "cut.otio")).find_clips()))
    markers = {marker.name: marker.marked_range.start_time.to_seconds() for marker in clip.markers}
    assert markers == {"Rating 5; purr; =SUM(A1) <b>": 6, "purr": 8}


def test_the_commands_tag_piped_hits_and_name_the_filter_that_leaves_nothing(opened, drive):
    hit = json.dumps(span(str(drive / "trip.mp4"), 7, 9))
    assert run("tag", "one, two", stdin=hit).status == 0

    assert [(row["start"], row["end"]) for row in run("search", "--tag", "two", "--json").rows] == [(7, 9)]
    assert "the filter tag (three)" in run("search", "--tag", "three", "--kind", "video").errors


def test_a_note_with_part_of_a_query_is_a_weak_hit_where_there_is_no_picture(opened, drive):
    ffmpeg("-f", "lavfi", "-i", "sine=d=5", drive / "tone.wav")
    opened.index(drive)
    kinoseek.note(span(drive / "tone.wav", 1, 2), "hum")

    [hit] = opened.search("distant hum", within=drive / "tone.wav")

    assert (hit.start, hit.weak) == (1, True)
    assert math.isfinite(hit.score) and hit.confidence > 0
