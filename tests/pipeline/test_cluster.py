"""The Ray engine gives the local engine's rows, on a real cluster and from real object storage."""

import contextlib
import http.server
import itertools
import json
import os
import pickle
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import psutil
import pyarrow.parquet as pq
import pytest
from commands import command, run
from footage import photo
from PIL import Image
from pyarrow import fs
from servers import RAY_ENV, library_rows, ray_cluster, s3_server

import kinoseek
from kinoseek.core.remote import Remote, as_path


@pytest.fixture(scope="module")
def sources(footage, tmp_path_factory):
    """Media with alt text, and the library that the local engine makes of it."""
    folder = shutil.copytree(footage, tmp_path_factory.mktemp("cluster") / "media")
    for n, letters in enumerate(itertools.product("abcdef", "abcdefghij")):  # numbered, they would be one sequence
        Image.fromarray(np.roll(photo("coffee"), 5 * n, axis=1)).save(folder / f"{''.join(letters)}.jpg")
    (folder / "bad.mp4").write_text("not a video")
    (folder / "trip.txt").write_text("A rocket, a cat and a cup of coffee")
    (folder / "trip.srt").write_text("1\n00:00:01,000 --> 00:00:02,000\nlift-off\n")
    (folder / "photos2" / "coins.txt").write_text("Old coins on a dark cloth")
    kinoseek.index(folder, library=folder.with_name("local"))
    return folder, folder.with_name("local")


@pytest.fixture(scope="module")
def storage(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("s3")) as variables:
        yield variables


def workers(head):
    titles = {process: process.as_dict(["cmdline"])["cmdline"] for process in head.children(recursive=True)}
    return [process for process, title in titles.items() if title and title[0].startswith("ray::Worker")]


def test_a_killed_worker_and_a_killed_node_lose_and_double_nothing(sources, library):
    folder, local = sources
    with ray_cluster() as (address, head):
        arguments = command("index", folder, "--engine", "ray", "--address", address, "--json")
        with subprocess.Popen(
            arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=os.environ | RAY_ENV
        ) as child:
            while len(kinoseek.status()) < 3 or len(found := workers(head)) < 2:
                assert child.poll() is None, child.stderr.read()
                time.sleep(0.02)
            for victim in (found[0].parent(), *found):  # one node for good; on the other, only its worker
                victim.kill()
            output, errors = child.communicate(timeout=200)

    assert b"A Ray worker died" in errors, errors
    assert [json.loads(output)[name] for name in ("embedded", "reused", "failed")] == [64, 0, 1]
    assert library_rows(library) == library_rows(local)


def test_a_private_instance_curates_alike_listens_on_loopback_and_asks_nobody(sources, tmp_path):
    folder, asked, listening = sources[0], [], set()

    class Recorder(http.server.BaseHTTPRequestHandler):
        def parse_request(self):
            asked.append(self.raw_requestline)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Recorder) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        env = {name: value for name, value in os.environ.items() if "proxy" not in name.lower() and name != "CI"}
        env |= dict.fromkeys(("http_proxy", "https_proxy"), f"http://127.0.0.1:{proxy.server_port}")
        arguments = command("curate", folder, "--recipe", "webvid", "--out", tmp_path / "ray", "--engine", "ray")
        with psutil.Popen(arguments, env=env | {"no_grpc_proxy": "127.0.0.1"}) as child:
            while child.poll() is None:
                with contextlib.suppress(psutil.Error):
                    sockets = [s for process in child.children(recursive=True) for s in process.net_connections()]
                    listening |= {s.laddr.ip.removeprefix("::ffff:") for s in sockets if s.status == "LISTEN"}
                time.sleep(0.5)
        proxy.shutdown()
    kinoseek.curate(folder, recipe="webvid", out=tmp_path / "local", library=tmp_path / "another")

    assert (child.returncode, asked, listening) == (0, [], {"127.0.0.1"})
    for table in ("clips.parquet", "dropped.parquet"):
        assert pq.read_table(tmp_path / "ray" / table) == pq.read_table(tmp_path / "local" / table)


def test_on_ray_a_crash_fails_its_file_and_our_own_error_stops_the_run(tmp_path):
    script = """if True:
        from pathlib import Path
        from stages import GreyStage, MeanModel, MemoryStore, grey_photos
        from kinoseek.pipeline.engines import open_engine
        from kinoseek.pipeline.runner import outcomes

        with open_engine("ray") as engine:
            for names in (["good", "segfault", "eio"], ["typo"]):
                clips = grey_photos(Path("in").absolute(), names)
                for outcome in outcomes(GreyStage(MeanModel()), clips, MemoryStore(), engine=engine):
                    print("offline" if outcome.offline else outcome.error)
    """
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}

    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True)

    assert done.stdout.splitlines() == ["None", "reading it crashes the decoder (SIGSEGV)", "offline"], done.stderr
    assert done.returncode == 1
    assert "TypeError: object of type 'int' has no len()" in done.stderr


@pytest.mark.s3
def test_sources_and_datasets_in_object_storage(sources, storage, library, monkeypatch):
    folder, local = sources
    for name, value in storage.items():
        monkeypatch.setenv(name, value)
    s3 = fs.S3FileSystem(endpoint_override=storage["AWS_ENDPOINT_URL"], allow_bucket_creation=True)
    s3.create_dir("footage")
    fs.copy_files(str(folder), "footage/my media", destination_filesystem=s3)

    with ray_cluster() as (address, _):
        ray = ("--engine", "ray", "--address", address, "--json")
        assert run("index", "s3://footage/my media", *ray, env=os.environ | RAY_ENV | storage).rows[0]["embedded"] == 64
        for _ in range(2):  # the second replaces the first
            made = run(
                "curate",
                "s3://footage/my media",
                "--recipe",
                "webvid",
                "--out",
                "s3://footage/set",
                *ray,
                env=os.environ | RAY_ENV | storage,
            )

    assert library_rows(library) == library_rows(local)
    assert run("index", "s3://footage/my media", "--json").rows[0]["unchanged"] == 64
    [hit] = run("search", "--said", "lift off", "--in", "s3://footage/my media", "--json").rows
    assert (hit["path"], made.rows[0]["out"], made.rows[0]["clips"]) == (
        "s3://footage/my media/trip.mp4",
        "s3://footage/set",
        2,
    )
    assert run("eval", "s3://footage/set", "--json").rows[0]["text_to_video"]["R@1"] == 100
    assert run("export", "--out", library / "a.mp4", "--json", stdin=json.dumps(hit)).status == 0
    assert "did not write" in run("curate", folder, "--recipe", "webvid", "--out", "s3://footage/my media").errors


def test_an_object_path_keeps_its_form():
    path = as_path(Path("s3://bucket/a b/clip.mp4"))

    assert isinstance(copy := pickle.loads(pickle.dumps(path)), Remote)
    assert (str(copy), os.fspath(path.parent / "x"), path.key) == (
        "s3://bucket/a b/clip.mp4",
        "s3://bucket/a b/x",
        "bucket/a b/clip.mp4",
    )
