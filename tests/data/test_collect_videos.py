# ruff: noqa: F811
"""Real yt-dlp against a video site on loopback."""

import csv
import json
import sys
from pathlib import Path
from urllib.parse import quote

import av
import pyarrow.parquet as pq
import pytest
from footage import ffmpeg, slideshow
from tiny_models import save_image_text_model
from website import Page, collect, facts_of, listed, media_in, other_site, redirect, site, written  # noqa: F401

import kinoseek
from kinoseek.core.errors import DatasetError, KinoseekError
from kinoseek.data.collect.sources import read_ids
from kinoseek.data.collect.ytdlp import Downloader

PLUGINS = Path(__file__).parent / "plugins"
LINES = [" ".join(f"{word}{n}" for n in range(60)) for word in ("whisk", "pour")]
SUBTITLES = f"WEBVTT\n\n00:00.000 --> 00:01.000\n{LINES[0]}\n\n00:01.000 --> 00:02.000\n{LINES[1]}\n".encode()


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return slideshow(tmp_path_factory.mktemp("clip") / "a.mp4", [("chelsea", 1), ("coffee", 1)]).read_bytes()


@pytest.fixture
def tube(site, clip):
    return Tube(site, clip)


class Tube:
    def __init__(self, site, clip):
        self.site, self.clip = site, clip
        self.settings = {"search_url": site.url + "/search/{query}", "video_url": site.url + "/watch/{id}"}
        self.settings["plugins"] = str(PLUGINS)

    def format(self, name, body=None, **facts):
        self.site.pages[f"/media/{name}"] = self.clip if body is None else body
        return {"url": f"{self.site.url}/media/{name}", "ext": "mp4", **facts}

    def video(self, name, said=SUBTITLES, shown=None, **facts):
        """Gives its entry in a search, which tells only what is `shown`."""
        self.site.pages[f"/said/{name}"] = said
        tracks = {"en": [{"url": f"{self.site.url}/said/{name}", "ext": "vtt"}]} if said else {}
        page = {"id": name, "title": f"Video {name}", "automatic_captions": tracks, "view_count": 500}
        self.site.pages[f"/watch/{name}"] = page | {"formats": [self.format(name)]} | facts
        return {"_type": "url", "id": name, "url": f"{self.site.url}/watch/{name}", **(shown or {})}

    def search(self, query, *entries):
        self.site.pages[f"/search/{quote(query, safe='')}"] = {"_type": "playlist", "id": "q", "entries": entries}

    def asked(self, kind):
        return sorted(path.split("/")[2] for path in self.site.asked if path.startswith(f"/{kind}/"))

    def collect(self, source, settings=None, **options):
        return collect(source, self.settings | (settings or {}), **options)

    def collect_ids(self, folder, *names, **settings):
        source = written(folder / "ids.txt", *names)
        return self.collect(source, {"least_seconds": 0, "least_height": 0} | settings, layout="internvid")


def test_howto100m_from_tasks_to_a_curated_dataset(tube, tmp_path):
    tube.search(
        "how to Make Tea & Toast",
        *[tube.video("unseen", shown={"view_count": 99}), tube.video("good"), tube.video("long", duration=2001)],
        *[tube.video("both"), tube.video("test"), tube.video("mute", None), tube.video("terse", SUBTITLES[:200])],
        tube.video("eighth"),
    )
    tube.search("how to Change a Tyre", tube.video("both"))
    tasks = ["7,Make Tea & Toast,Food and Entertaining", "8,How to Change a Tyre,Cars & Other Vehicles"]
    tasks += ["9,Really Feel Happy,Health", "10,Write a Will,Finance and Business", "11,Fix a Tap,"]
    source = written(tmp_path / "tasks.csv", "task_id,task,category", *tasks)
    options = {"recipe": "howto100m", "exclude": written(tmp_path / "test.txt", "test")}
    report = tube.collect(source, {"top": 7}, **options)

    kinds = ["not physical", "category", "views", "length", "excluded id", "subtitles", "words"]
    assert (report.skipped, report.failed, report.repeats) == (dict.fromkeys(kinds, 1), {"HTTP 404": 1}, 1)
    assert tube.asked("watch") == ["both", "good", "long", "mute", "terse"]
    assert (tube.asked("said"), tube.asked("media")) == (["both", "good", "terse"], ["both", "good"])
    tube.site.asked.clear()
    assert (tube.collect(source, {"top": 7}, **options).present, tube.site.asked) == (2, [])

    settings = {"score_model": str(save_image_text_model(tmp_path / "model", "clip"))}
    out = kinoseek.curate(report.out, recipe="howto100m", out=tmp_path / "set", settings=settings, write=["layout"]).out
    clips = pq.read_table(out / "clips.parquet").to_pylist()
    assert [(row["caption"], row["caption_origin"]) for row in clips] == [(line, "sidecar") for line in LINES] * 2
    assert sorted(csv.reader((out / "layout" / "HowTo100M_v1.csv").read_text().splitlines()[1:])) == [
        ["both", "Cars & Other Vehicles", "", "1", "8"],
        ["good", "Food and Entertaining", "", "2", "7"],
    ]


def test_internvid_applies_its_rules_and_picks_720p(tube, tmp_path):
    sizes = [tube.format(str(height), width=height * 16 // 9, height=height) for height in (360, 720, 1080)]
    tube.search(
        "喂鸭子",
        tube.video("sizes", None, formats=sizes, duration=10),
        tube.video("small", formats=[tube.format("small", width=320, height=568)]),
        *[tube.video("brief", duration=9), tube.video("long", shown={"duration": 1801})],
        *[tube.video("live", is_live=True), tube.video("adult", age_limit=18)],
    )
    row = json.dumps({"search_word_id": "feeding ducks", "search_word": "喂鸭子"})
    report = tube.collect(written(tmp_path / "queries.jsonl", row), recipe="internvid")

    assert tube.asked("media") == ["720"]
    # The file turns out to be shorter than its page said.
    assert report.skipped == {"length": 3, "resolution": 1, "live": 1, "age": 1}


@pytest.mark.parametrize(
    ("name", "lines", "facts"),
    [
        (
            "InternVid-10M-flt.jsonl",
            [
                json.dumps({"YoutubeID": x, "Start_timestamp": "00:00:00.000", "Caption": "c"})
                for x in ("-a", "-a", "../")
            ],
            {},
        ),
        (
            "HowTo100M_v1.csv",
            ["video_id,category_1,category_2,rank,task_id", "-a,Food,Tea,3,77", "b,Food,Tea,201,77", "c,Food,Tea,x,7"],
            {"playlist_index": 3, "task_id": "77", "categories": ["Food", "Tea"]},
        ),
        ("caption.json", [json.dumps({x: {"start": [], "end": [], "text": []} for x in ("-a", "?")})], {}),
    ],
)
def test_published_lists_of_ids(tube, tmp_path, name, lines, facts):
    tube.video("-a", categories=["Howto"])
    report = tube.collect(written(tmp_path / name, *lines), {"least_seconds": 0, "least_height": 0})
    [path] = media_in(report.out)

    assert (path.name, tube.asked("watch"), report.failed) == ("-a.mp4", ["-a"], {"bad row": 1})
    assert facts_of(path).items() >= ({"id": "-a", "title": "Video -a", "view_count": 500} | facts).items()
    assert (path.read_bytes(), path.with_suffix(".en.vtt").read_bytes()) == (tube.clip, SUBTITLES)


def test_yt_dlps_own_extractor_searches_a_feed(site, clip, tmp_path):
    feed = f"<?xml version='1.0'?><rss><channel><item><link>{site.url}/tea.html</link></item></channel></rss>"
    page = b"<html><title>Tea</title><video src='/tea.mp4'><track src='/t.vtt' kind='subtitles' srclang='en'></video>"
    site.pages = {
        "/feed?q=how%20to%20make%20tea": feed.encode(),
        "/tea.html": page,
        "/tea.mp4": clip,
        "/t.vtt": SUBTITLES,
    }
    settings = {"search_url": site.url + "/feed?q={query}", "per_host": 1}
    report = collect(written(tmp_path / "task_ids.csv", "12\tmake tea"), settings, recipe="howto100m")

    assert [(path.read_bytes(), facts_of(path)["task_id"]) for path in media_in(report.out)] == [(clip, "12")]


def test_picture_and_sound_are_joined(tube, tmp_path):
    ffmpeg("-f", "lavfi", "-i", "sine=duration=2", tmp_path / "sound.m4a")
    sound = tube.format("sound", (tmp_path / "sound.m4a").read_bytes(), ext="m4a", vcodec="none", acodec="mp4a")
    picture = tube.format("picture", vcodec="avc1", acodec="none")
    tube.video("a", formats=[picture, sound])
    playlist = b"ffconcat version 1.0\nfile video.f1.m4a\n"
    tube.video("b", formats=[tube.format("list", playlist, vcodec="avc1", acodec="none"), sound])
    report = tube.collect_ids(tmp_path, "a", "b")

    assert [(row["id"], row["reason"][:22]) for row in listed(report.out)] == [("b", "yt-dlp: Postprocessing")]
    with av.open(media_in(report.out)[0]) as container:
        assert [stream.type for stream in container.streams] == ["video", "audio"]


def test_the_guard_covers_all_that_yt_dlp_fetches(tube, other_site, tmp_path, monkeypatch):
    monkeypatch.setenv("http_proxy", other_site.url)
    (local := tmp_path / "local.mp4").write_bytes(tube.clip)
    away = f"{other_site.url}/a.mp4"
    tube.site.pages["/watch/page"] = redirect(away)
    tube.site.pages["/watch/embed"] = {"_type": "url", "url": away}
    tube.video("media", formats=[{"url": away}])
    tube.video("said", subtitles={"en": [{"url": away, "ext": "vtt"}]})
    tube.video("file", formats=[{"url": local.as_uri(), "protocol": "http"}])
    tube.video("stream", formats=[{"url": away, "protocol": "m3u8"}])
    report = tube.collect_ids(tmp_path, "page", "embed", "media", "said", "file", "stream")

    assert (report.failed, other_site.connections) == ({"private address": 3, "bad URL": 1, "yt-dlp": 1}, 0)
    assert [facts_of(path)["no_subtitles"][:15] for path in media_in(report.out)] == ["private address"]


def test_a_yt_dlp_that_passes_by_the_guard_is_not_used(tube, tmp_path, monkeypatch):
    monkeypatch.delattr(Downloader, "build_request_director")  # as if yt-dlp had renamed its hook
    tube.video("a")
    with pytest.raises(KinoseekError, match="does not send its requests through"):
        tube.collect_ids(tmp_path, "a")
    assert tube.site.connections == 0


def test_a_translated_track_is_not_taken_for_speech(tube, tmp_path):
    def track(path):
        return [{"url": tube.site.url + path, "ext": "vtt"}]

    translated = "/said?lang=de&tlang=en"
    tube.site.pages |= {translated: SUBTITLES.replace(b"whisk", b"translated"), "/said?lang=en": SUBTITLES}
    tube.video("german", automatic_captions={"en": track(translated), "de-orig": track("/said?lang=de")})
    tube.video("dubbed", automatic_captions={"en": track(translated), "en-orig": track("/said?lang=en")})
    report = tube.collect_ids(tmp_path, "german", "dubbed", least_words=100)

    assert [path.with_suffix(".en.vtt").read_bytes() for path in media_in(report.out)] == [SUBTITLES]
    assert (report.skipped, translated in tube.site.asked) == ({"subtitles": 1}, False)


def test_optional_subtitles_are_tried_again_and_never_cost_the_video(tube, tmp_path, caplog):
    tube.video("never", Page(status=429))
    tube.video("later", [Page(status=429), SUBTITLES])
    report = tube.collect_ids(tmp_path, "never", "later")

    assert {path.name: facts_of(path).get("no_subtitles") for path in media_in(report.out)} == {
        "never.mp4": "HTTP 429",
        "later.mp4": None,
    }
    assert "without its subtitles: HTTP 429" in caplog.text
    (tmp_path / "strict").mkdir()
    assert tube.collect_ids(tmp_path / "strict", "never", least_words=1).failed == {"HTTP 429": 1}


def test_yt_dlps_warning_is_shown_once_and_explains_missing_subtitles(tube, tmp_path, caplog):
    cause = "There are missing subtitles languages because a PO token was not provided."
    for name in "ab":
        tube.video(name, None, warning=cause)
    out = tube.collect_ids(tmp_path, "a", "b", least_words=1).out

    assert [row["reason"] for row in listed(out, "skipped")] == [f"subtitles: none in en; {cause}"] * 2
    assert caplog.text.count(cause) == 1


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("ids.txt", ["a", "Total"]),
        ("ids.txt", ["a", "TOTAL: 1"]),
        ("ids.csv", ["video_id,rank", "a,1", "Total,1"]),
        ("ids.csv", ["category,video_id", "Food,a", "Grand total,1"]),
    ],
)
def test_a_total_row_is_not_an_id(tube, tmp_path, name, lines):
    source = written(tmp_path / name, *lines)
    report = tube.collect(source, layout="howto100m", dry_run=True)

    assert (report.waiting, report.skipped, report.failed) == (1, {"total row": 1}, {})
    assert read_ids(source) == {"a"}


def test_bad_downloads_through_yt_dlp(tube, tmp_path):
    cut = Page(tube.clip[:3000], headers={"Content-Length": len(tube.clip)})
    bodies = {"html": b"<html>", "cut": cut, "big": Page(bytes(2_000_000), headers={"Content-Length": None})}
    bodies["later"] = [Page(status=429, headers={"Retry-After": "9"}), tube.clip]
    for name, body in bodies.items():
        tube.video(name, None)
        tube.format(name, body)
    report = tube.collect_ids(tmp_path, *bodies, most_megabytes=1, most_wait_seconds=0.3)
    first, second = (at for at, path in zip(tube.site.times, tube.site.asked, strict=True) if path == "/media/later")

    assert (report.failed, report.skipped) == ({"not media": 1, "connection": 1}, {"size": 1})
    assert ([path.name for path in media_in(report.out)], second - first >= 0.3) == (["later.mp4"], True)


def test_the_users_yt_dlp_setup_is_read_only_when_named(tube, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    (plugins := tmp_path / "yt-dlp/plugins/mine/yt_dlp_plugins/extractor").mkdir(parents=True)
    written(plugins / "mine.py", f"open({str(tmp_path / 'ran')!r}, 'w')")
    cookies = written(tmp_path / "c.txt", "# Netscape HTTP Cookie File", "127.0.0.1\tFALSE\t/\tFALSE\t0\tme\tsecret")
    written(tmp_path / "yt-dlp" / "config", f"--cookies {cookies}")
    before, _ = cookies.read_bytes(), [tube.video(name) for name in "ab"]
    tube.collect_ids(tmp_path, "a")
    out = tube.collect_ids(tmp_path, "b", cookies=str(cookies)).out

    assert [tube.site.headers_of[f"/media/{name}"]["Cookie"] for name in "ab"] == [None, "me=secret"]
    assert ((tmp_path / "ran").exists(), cookies.read_bytes()) == (False, before)
    assert not any(b"secret" in path.read_bytes() for path in out.rglob("*.*") if path.is_file())


def test_without_yt_dlp_the_error_names_the_extra(tube, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "yt_dlp", None)
    with pytest.raises(KinoseekError, match=r'pip install "\.\[collect\]"'):
        tube.collect_ids(tmp_path, "a")


def test_excluded_ids_in_published_forms(tmp_path):
    video = "abcdefghijk"
    forms = {
        "val_1.json": [json.dumps({f"v_{video}": {}})],
        "youcookii.json": [json.dumps({"database": {video: {}}})],
        "videos_val.csv": [f"23521,{video},https://www.youtube.com/watch?v={video}"],
        "val.csv": ["label,youtube_id", f"x,{video}"],
    }
    assert all(video in read_ids(written(tmp_path / name, *lines)) for name, lines in forms.items())
    with pytest.raises(DatasetError, match="line 2: expected a video's id"):
        read_ids(written(tmp_path / "ids.txt", video, "not an id"))
