"""The JSON API of a real server on loopback."""

import http.client
import io
import json
import os
import shutil
import string
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
import urllib3
from browsers import eventually
from commands import run, serving
from footage import ffmpeg, photo, picture_error, save_photo
from PIL import Image
from systems import ODD_LETTER, allowed, make_pipe

import kinoseek
from kinoseek.library.catalogue import only_writer

ODD_NAME = allowed(f"caf{ODD_LETTER} <b>&.mp4")
POOL = urllib3.PoolManager(maxsize=20, retries=False)


@pytest.fixture(scope="module")
def drive(footage, tmp_path_factory, fake_model):
    shutil.copytree(footage, folder := tmp_path_factory.mktemp("api") / "drive")
    (folder / "trip.mp4").rename(folder / ODD_NAME)
    (folder / "secret.mp4").write_text("not a video")
    kinoseek.index(folder, library=folder.parent / "library", model=fake_model)
    return folder


@pytest.fixture(scope="module")
def ask(drive):
    with serving("--library", drive.parent / "library") as address:
        yield lambda path, method="GET", **options: POOL.request(method, address + path, **options)


def best(ask, **fields):
    return ask("/api/search", fields=fields).json()[0]


def test_hits_equal_the_commands_whatever_the_file_name(ask, drive):
    rows = run("search", "a cat", "--json", "--library", drive.parent / "library").rows
    hits = ask("/api/search?q=a+cat").json()

    assert [{name: hit[name] for name in rows[0]} for hit in hits] == rows
    assert hits[0]["path"] == str(drive / ODD_NAME)
    assert "/api/search" in ask("/openapi.json").json()["paths"]


def test_like_takes_a_moment_or_an_upload(ask, tmp_path):
    coffee = best(ask, q="coffee")
    upload = ask("/api/examples", "POST", body=save_photo(tmp_path / "a.png", "coins").read_bytes()).json()

    assert best(ask, like=f"{coffee['id']}@{coffee['time']}")["start"] == coffee["start"]
    assert best(ask, like=upload["id"])["path"].endswith("coins.jpg")
    assert ask("/api/examples", "POST", body=b"#EXTM3U\nfile:///etc/passwd").status == 400


def test_a_file_is_served_in_ranges_with_its_strip(ask, drive):
    file = "/api/files/" + best(ask, q="a cat")["id"]

    assert ask(f"{file}/video", headers={"Range": "bytes=4-11"}).data == (drive / ODD_NAME).read_bytes()[4:12]
    assert 6 <= max(ask(f"{file}/stretches?q=a+cat").json(), key=lambda stretch: stretch["score"])["time"] < 14


def test_only_indexed_media_is_served(ask, drive, tmp_path):
    for file in ("0" * 16, "..%2f..%2fetc%2fpasswd"):
        assert {ask(f"/api/files/{file}/{part}").status for part in ("video", "picture", "preview/0")} <= {404, 422}
    assert ask("/%2e%2e/guard.py").status == 404
    swapped, coins = drive / "photos2" / "coins.jpg", best(ask, q="coins")
    swapped.rename(tmp_path / "kept.jpg")
    swapped.symlink_to(drive / "secret.mp4")
    assert ask(f"/api/files/{coins['id']}/video").status == 415
    (tmp_path / "kept.jpg").replace(swapped)


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "evil.example"},
        {"Host": "127.0.0.1.evil.example:80"},
        {"Host": "evil.example@localhost"},
        {"Origin": "http://evil.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
    ],
)
def test_other_sites_are_refused(ask, headers):
    assert ask("/api/status", headers=headers).status in (400, 403)
    assert ask("/api/folders", "POST", json={"path": "/"}, headers=headers).status in (400, 403)


def test_limits_and_bad_input_name_their_cause(ask):
    answers = {
        "at most 10000": ask("/api/search", fields={"q": "猫" * 10_001}),
        "Say what to look for": ask("/api/search?q=+"),
        "top": ask("/api/search?q=a&top=0"),
        "null": ask("/api/search?q=a&folder=%00"),
        "no longer kept": ask("/api/search?like=abc"),
        "50 MB": ask("/api/examples", "POST", headers={"Content-Length": "50000001", "Connection": "close"}),
        "not a folder": ask("/api/folders", "POST", json={"path": "/no/such/place"}),
    }
    for cause, answer in answers.items():
        assert (400 <= answer.status < 500, cause in answer.json()["detail"]) == (True, True), answer.data
    assert ask("/api/examples", "POST", body=(bytes(10**6) for _ in range(51))).status == 413


def test_thumbnails_and_status_with_the_drive_unplugged(ask, drive):
    drive.rename(away := drive.with_name("away"))
    try:
        hit, status = best(ask, q="a cat"), ask("/api/status").json()
        still, video = (ask(f"/api/files/{hit['id']}/{part}") for part in (f"still?t={hit['time']}", "video"))
    finally:
        away.rename(drive)

    assert (hit["offline"], status["offline"], video.status) == (True, [str(drive)], 404)
    assert Image.open(io.BytesIO(still.data)).format == "WEBP"
    assert ask("/api/status").json()["problems"][0]["state"] == "failed"


def test_exported_clips_are_downloaded(ask, tmp_path):
    selects = [{"id": best(ask, q="a cat")["id"], "start": start, "end": start + 1} for start in (7, 15)]
    made = ask("/api/exports", "POST", json={"selects": selects, "format": "clips", "handles": 0.2}).json()
    (tmp_path / "a.zip").write_bytes(ask(made["url"]).data)
    shutil.unpack_archive(tmp_path / "a.zip", tmp_path / "clips")

    frames = [
        ffmpeg("-i", clip, "-s", "2x2", "-pix_fmt", "gray", "-f", "rawvideo", "-")
        for clip in (tmp_path / "clips").iterdir()
    ]
    assert [len(pixels) // 4 for pixels in frames] == [35, 35]


def test_a_pipe_in_place_of_a_file_is_reported_and_search_goes_on(ask, drive, tmp_path):
    hit = best(ask, q="a cat")
    routes = [f"/api/files/{hit['id']}{part}" for part in ("", "/video", "/picture", "/preview/0")]
    (drive / ODD_NAME).rename(tmp_path / "kept")
    make_pipe(drive / ODD_NAME)
    try:
        with ThreadPoolExecutor(20) as pool:
            answers = list(pool.map(ask, routes * 11))
        problems = ask("/api/status").json()["problems"]
        assert best(ask, q="a cat")["id"] == hit["id"]
    finally:
        (tmp_path / "kept").replace(drive / ODD_NAME)

    assert {(answer.status, "regular file" in answer.json()["detail"]) for answer in answers} == {(503, True)}
    assert (problems[-1]["path"], problems[-1]["state"]) == (hit["path"], "unreadable")
    assert ask(routes[1]).data == (drive / ODD_NAME).read_bytes()
    assert hit["path"] not in [problem["path"] for problem in ask("/api/status").json()["problems"]]


def test_an_export_ends_with_its_client_and_with_the_server(drive, tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    earlier = set(psutil.Process().children(recursive=True))
    with serving("--library", drive.parent / "library", env=os.environ | {"TMPDIR": str(temporary)}) as address:
        hit = POOL.request("GET", f"{address}/api/search?q=a+cat").json()[0]
        body = json.dumps({"selects": [{"id": hit["id"], "start": 0, "end": 20}] * 1000, "format": "clips"})

        def start_export():
            client = http.client.HTTPConnection(address.removeprefix("http://"))
            client.request("POST", "/api/exports", body, {"Content-Type": "application/json"})
            eventually(lambda: POOL.request("GET", f"{address}/api/status").json()["exporting"])
            return client

        start_export().close()
        eventually(lambda: POOL.request("GET", f"{address}/api/status").json()["exporting"] is None)
        one_frame = {"selects": [{"id": hit["id"], "start": 0, "end": 0.04}], "format": "clips"}
        assert POOL.request("POST", f"{address}/api/exports", json=one_frame, timeout=60).status == 200
        waiting = start_export()
        processes = set(psutil.Process().children(recursive=True)) - earlier

    assert waiting.getresponse().status == 503
    assert (len(processes) > 1, psutil.wait_procs(processes, timeout=30)[1]) == (True, [])
    assert not list(temporary.glob("kinoseek-*"))


def test_a_folder_that_was_waiting_is_resumed_after_a_restart(opened, footage):
    with only_writer(opened.folder), serving() as address:
        assert POOL.request("POST", f"{address}/api/folders", json={"path": str(footage / "photos2")}).status == 202
    assert not opened.status()

    with serving() as address:
        eventually(lambda: POOL.request("GET", f"{address}/api/status").json()["waiting"], [])
    assert [file.path.name for file in opened.status()] == ["coins.jpg"]


def test_a_range_is_served_as_the_standard_says(ask, drive):
    route = f"/api/files/{best(ask, q='a cat')['id']}/video"
    content = (drive / ODD_NAME).read_bytes()
    expected = {
        "bytes=-5": (206, content[-5:]),
        "bytes=7-": (206, content[7:]),
        "bytes=7-999999999": (206, content[7:]),
        "bytes=0-1,4-5": (200, content),
    }
    for header, wanted in expected.items():
        answer = ask(route, headers={"Range": header})
        assert (answer.status, answer.data) == wanted
    assert ask(route, headers={"Range": f"bytes={len(content)}-"}).status == 416
    assert ask(route, headers={"Range": "bytes=7-", "If-Range": '"older"'}).data == content


def test_a_preview_and_a_picture_show_their_moment(ask, tmp_path):
    file = f"/api/files/{best(ask, q='a cat')['id']}"
    (tmp_path / "preview.mp4").write_bytes(ask(f"{file}/preview/15").data)
    pixels = ffmpeg("-i", tmp_path / "preview.mp4", "-pix_fmt", "rgb24", "-f", "rawvideo", "-")
    frames = np.frombuffer(pixels, np.uint8).reshape(-1, 192, 320, 3)
    picture = np.asarray(Image.open(io.BytesIO(ask(f"{file}/picture?t=7").data)))

    assert (len(frames), picture_error(frames[0], photo("coffee")) < 8) == (100, True)
    assert picture_error(picture, photo("chelsea")) < 8


def test_like_takes_a_time_that_was_rounded_down_for_the_stretch_that_it_starts(ask):
    hit = best(ask, q="coffee")
    stretches = ask(f"/api/files/{hit['id']}/stretches").json()
    start = next(stretch["start"] for stretch in stretches if stretch["time"] >= 14)

    assert best(ask, like=f"{hit['id']}@{start - 0.0004:.4f}")["time"] >= 14


def test_another_address_needs_a_token_and_a_token_is_always_asked_for(drive):
    refused = run("serve", "--host", "0.0.0.0", "--no-open", timeout=60)
    assert (refused.status, "KINOSEEK_TOKEN" in refused.errors) == (2, True)

    token = "s3cret" * 4
    with serving("--library", drive.parent / "library", env=os.environ | {"KINOSEEK_TOKEN": token}) as address:
        login = POOL.request("GET", f"{address}/?q=cat&token={token}")
        tries = [{}, {"Authorization": "Bearer wrong"}, {"Authorization": f"Bearer {token}", "Host": "nas.example"}]
        tries.append({"Cookie": login.headers["Set-Cookie"].split(";")[0]})
        assert [POOL.request("GET", f"{address}/api/status", headers=h).status for h in tries] == [401, 401, 200, 200]
    assert (login.headers["Location"], "httponly" in login.headers["Set-Cookie"].lower()) == ("/?q=cat", True)


def test_twenty_clients_see_no_error_while_a_folder_is_indexed(tmp_path, opened):
    for n, letter in enumerate(string.ascii_lowercase):
        Image.fromarray(np.roll(photo("coffee"), 5 * n, axis=1)).save(tmp_path / f"{letter}{letter} cup.jpg")
    with serving() as address:
        POOL.request("POST", f"{address}/api/folders", json={"path": str(tmp_path)})

        def client(number):
            statuses = set()
            while True:
                busy = json.loads(POOL.request("GET", f"{address}/api/status").data)["waiting"]
                answer = POOL.request("GET", f"{address}/api/search?q=coffee+{number}&stills=true&top=50")
                statuses.add(answer.status)
                if not busy:
                    return statuses, len(answer.json())
                time.sleep(1)

        with ThreadPoolExecutor(20) as pool:
            assert list(pool.map(client, range(20))) == [({200}, 26)] * 20
