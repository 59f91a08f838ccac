"""The contract of the command line."""

import os
import shutil
import subprocess
import sys

import pytest
from commands import command, run
from systems import linux_only, posix_only


def test_search_prints_the_promised_fields_and_echoes_the_query(indexed, footage):
    first, _ = run("search", "A [b]Cat ", "--top", 2, "--json", "--library", indexed.folder).rows

    assert list(first)[:8] == ["query", "rank", "path", "start", "end", "time", "score", "weak"]
    assert list(first)[8:13] == ["asset", "confidence", "offline", "timecode", "evidence"]
    assert first["evidence"] == [{"kind": "picture", "time": first["time"], "text": None}]
    assert (first["query"], first["rank"], first["path"]) == ("A [b]Cat ", 1, str(footage / "trip.mp4"))


@linux_only
def test_any_file_name_survives_json_and_cannot_drive_the_terminal(footage, tmp_path):
    path = tmp_path / "media" / "caf\udce9 [red]\x1b[2J.jpg"
    path.parent.mkdir()
    shutil.copy(footage / "photos2" / "coins.jpg", path)
    (path.parent / "broken.mp4").touch()

    indexing = run("index", path.parent)
    rows, table = run("status", "--json").rows, run("status").output

    assert (indexing.status, indexing.output) == (0, "")
    assert indexing.errors.splitlines()[-1].endswith("1 failed")
    assert rows[1] == {
        "path": str(path),
        "state": "indexed",
        "reason": None,
        "kind": "photo",
        "duration": 0,
        "width": 320,
        "height": 192,
        "asset": rows[1]["asset"],
        "volume": "media",
        "missing": False,
        "companions": [],
        "tracks": rows[1]["tracks"],
    }
    assert len(rows[1]["asset"]) == 16 and "picture" in rows[1]["tracks"]
    assert ("[red]" in table, "\x1b" in table) == (True, False)


def test_with_like_or_queries_the_first_argument_is_a_path(indexed, footage, tmp_path):
    (tmp_path / "queries.txt").write_text("a brick wall\r\n\r\nan astronaut\r\n", "utf-16")
    there = ["search", footage / "photos", "--top", 1, "--json", "--library", indexed.folder]

    by_lines = run(*there, "--queries", tmp_path / "queries.txt").rows
    by_example = run(*there, "--like", footage / "photos" / "bricks.png").rows

    found = [os.path.basename(row["path"]) for row in by_lines + by_example]
    assert found == ["bricks.png", "astronaut.jpg", "bricks.png"]


def test_a_word_that_is_also_a_folder_here_is_never_taken_for_the_folder(indexed, footage, tmp_path):
    shutil.copytree(footage / "photos2", tmp_path / "Music")
    asking = ["--said", "hi", "--library", indexed.folder]

    refused = run("search", "Music", *asking, cwd=tmp_path)

    assert (refused.status, "./Music" in refused.errors) == (2, True)
    assert run("search", "Music ", *asking, cwd=tmp_path).status == 0
    assert len(indexed.status()) == 4


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["search"], 2, "what to look for"),
        (["search", "a cat", "--per", "frame"], 2, "frame"),
        (["search", "a cat"], 1, "is empty"),
        (["index", "nowhere"], 1, "nowhere is not a file or folder"),
        (["index", ".", "--model", "./nothing"], 1, "no model at"),
    ],
)
def test_errors_name_their_cause(arguments, status, cause, tmp_path):
    done = run(*arguments, cwd=tmp_path)

    assert (done.status, done.output) == (status, "")
    assert cause in done.errors
    assert "Traceback" not in done.errors


@posix_only
def test_a_terminal_shows_progress_with_time_left(footage):
    ours, theirs = os.openpty()
    subprocess.run(command("index", footage / "photos2"), stderr=theirs, env=os.environ | {"TERM": "xterm"}, check=True)

    assert b"left" in os.read(ours, 1 << 16)


def test_doctor_tells_what_will_be_used_and_changes_nothing(indexed, library, tmp_path):
    [known] = run("doctor", "--json", "--library", indexed.folder).rows
    bare = os.environ | {"HF_HOME": str(tmp_path / "hub"), "HF_HUB_CACHE": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "1"}
    [fresh] = run("doctor", "--json", env=bare).rows

    assert (known["precision"], known["files"]) == (indexed.encoder.precision, 4)
    assert [found["models"][0]["downloaded"] for found in (known, fresh)] == [True, False]
    assert (fresh["precision"], library.exists()) == (None, False)
    assert "Precision" in run("doctor").output
    assert "hf download google/siglip2" in run("index", tmp_path, env=bare).errors


@posix_only
@pytest.mark.parametrize(("typed", "offered"), [("ser", ["serve"]), ("index --quality b", ["balanced", "best"])])
def test_bash_completes_commands_and_values(typed, offered):
    folder, words = os.path.dirname(sys.executable), ["kinoseek", *typed.split()]
    script = subprocess.run(
        ["bash", "-c", "kinoseek --show-completion; true"],
        capture_output=True,
        text=True,
        env=(env := os.environ | {"PATH": f"{folder}:{os.environ['PATH']}"}),
    ).stdout
    ask = f"COMP_WORDS=({' '.join(words)}); COMP_CWORD={len(words) - 1}; _kinoseek_completion kinoseek"
    ask += "; echo ${COMPREPLY[*]}"

    assert (
        subprocess.run(["bash", "-c", f"{script}\n{ask}"], capture_output=True, text=True, env=env).stdout.split()
        == offered
    )


@pytest.mark.parametrize(
    ("module", "extra", "call"),
    [
        ("ray", "ray", "kinoseek.index('.', engine='ray')"),
        ("yt_dlp", "collect", "kinoseek.collect('tasks.txt', recipe='internvid', out='out')"),
        ("pillow_heif", "heic", "kinoseek.transcript('a.heic')"),
    ],
)
def test_a_missing_extra_names_its_install_command(module, extra, call, tmp_path, monkeypatch):
    (tmp_path / "tasks.txt").write_text("peel an apple")
    (tmp_path / "a.heic").write_bytes(b"\0\0\0\x18ftypheic")
    (tmp_path / "sitecustomize.py").write_text(f"import sys; sys.modules[{module!r}] = None")  # in the workers too
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    script = f"import kinoseek; {call}"

    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)

    assert f'pip install ".[{extra}]"' in done.stderr


def test_the_demo_finds_its_cat():
    assert 8 <= run("demo", "--json").rows[0]["time"] < 12


def test_indexing_and_search_need_neither_torch_nor_the_network(encoder, footage, tmp_path):
    script = f"""
import os, sys
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto", "urllib.Request"):
        os._exit(7)
sys.addaudithook(refuse)
import kinoseek
assert kinoseek.search("coins", {str(footage / "photos2")!r}, like={str(footage / "trip.mp4")!r})
assert not {{"torch", "transformers"}} & set(sys.modules)
"""
    quiet = ("CI", "OPENVINO_TELEMETRY_OPTOUT", "HF_HUB_DISABLE_TELEMETRY")
    environment = {name: value for name, value in os.environ.items() if name not in quiet}

    subprocess.run([sys.executable, "-c", script], env=environment | {"KINOSEEK_DEVICE": "cpu"}, check=True)
