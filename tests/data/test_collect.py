# ruff: noqa: F811
import email.utils
import gzip
import itertools
import json
import socket
import ssl
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import urllib3
from commands import SHARED, command, run
from footage import X264, slideshow
from hypothesis import given, settings
from hypothesis import strategies as st
from tiny_models import save_image_text_model
from website import Page, collect, facts_of, jpeg, listed, media_in, other_site, redirect, site, written  # noqa: F401

import kinoseek
from kinoseek.core.errors import DatasetError, UsageError
from kinoseek.core.locks import exclusive
from kinoseek.data.collect import files, scheduler
from kinoseek.data.collect.addresses import AddressGuard
from kinoseek.data.collect.items import Item
from kinoseek.data.collect.ledger import Ledger

WEBVID = "videoid,name,page_idx,page_dir,duration,contentUrl"


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    path = tmp_path_factory.mktemp("video") / "a.mp4"
    return slideshow(path, [("chelsea", 2), ("rocket", 2)], *X264, "-movflags", "faststart").read_bytes()


def table(folder, site, pages):
    site.pages |= {f"/{name}": page for name, page in pages.items()}
    return written(folder / "urls.csv", "id,url", *(f"{name},{site.url}/{name}" for name in pages))


def reasons(out, name="failures"):
    return {row["id"]: row["reason"].partition(":")[0] for row in listed(out, name)}


def test_curate_and_the_table_reader_take_a_webvid_collection_as_it_is(site, video, tmp_path):
    site.pages = {"/1.mp4": video, "/2": jpeg()}
    rows = [f'1,"A cat, then a rocket",1,a,PT4S,{site.url}/1.mp4', f"2,A grey fractal shape,1,a,PT0S,{site.url}/2"]
    report = collect(source := written(tmp_path / "results.csv", WEBVID, *rows))
    model = save_image_text_model(tmp_path / "model", "clip")
    kinoseek.curate(report.out, recipe="webvid", out=tmp_path / "set", settings={"score_model": str(model)})
    clips = pq.read_table(tmp_path / "set" / "clips.parquet").to_pylist()

    assert (report.layout, report.downloaded, report.bytes) == ("webvid", 2, len(video) + len(jpeg()))
    assert {row["path"].rpartition("/")[2]: row["caption"] for row in clips} == {
        "1.mp4": "A cat, then a rocket",
        "2.jpg": "A grey fractal shape",
    }
    assert [clip.path.read_bytes() for clip in kinoseek.read_dataset(source, media=report.out).clips] == [video, jpeg()]


@pytest.mark.parametrize(("layout", "row"), [("cc3m", '"big" =cat {0}\t{1}'), ("cc12m", '{1}\t"big" =cat {0}')])
def test_conceptual_captions(site, tmp_path, layout, row):
    site.pages = {f"/{n}": jpeg(n) for n in range(3)}
    source = written(tmp_path / "t.tsv", *(row.format(n, f"{site.url}/{n}") for n in (0, 1, 2, 0)))
    report = collect(source)

    assert (report.layout, report.downloaded, report.repeats, len(site.asked)) == (layout, 3, 1, 3)
    assert {facts_of(path)["caption"]: path.read_bytes() for path in media_in(report.out)} == {
        f'"big" =cat {n}': jpeg(n) for n in range(3)
    }
    assert all(clip.path.exists() for clip in kinoseek.read_dataset(source, media=report.out).clips)


def test_parquet_and_plain_lists_of_urls(site, tmp_path):
    site.pages = {"/a": jpeg(), "/b": jpeg(1)}
    pq.write_table(pa.table({"URL": [f"{site.url}/a", None], "TEXT": ["one", "two"]}), tmp_path / "t.parquet")

    assert collect(tmp_path / "t.parquet").failed == {"bad row": 1}
    report = collect(written(tmp_path / "urls.txt", f"{site.url}/a", f" {site.url}/b "))
    assert (report.downloaded, report.present, report.failed) == (1, 1, {})


def test_each_failure_gets_a_row_and_leaves_no_file(site, video, tmp_path):
    unsized = {"Content-Length": None}
    pages = {
        "good": jpeg(),
        "gone": Page(status=404),
        "html": Page(b"<html>Sorry</html>", headers={"Content-Type": "image/jpeg"}),
        "empty": b"",
        "short": Page(jpeg(), headers={"Content-Length": len(jpeg()) + 1}),
        "half-photo": Page(jpeg()[:-300], headers=unsized),
        "half-video": Page(video[:-4000], headers=unsized),
        "part": Page(jpeg(), status=206),
        "loop": redirect("/loop"),
        "local": redirect((tmp_path / "urls.csv").as_uri()),
        "busy": Page(status=503),
        "silent": Page(jpeg(), seconds=1),
    }
    out = collect(table(tmp_path, site, pages), {"timeout_seconds": 0.5, "retries": 0}).out

    assert reasons(out) == {
        "gone": "HTTP 404",
        "part": "HTTP 206",
        "busy": "HTTP 503",
        "loop": "redirects",
        "local": "bad URL",
        **dict.fromkeys(["html", "empty", "half-photo"], "not media"),
        "short": "connection",
        "silent": "connection",
        "half-video": "damaged",
    }
    assert sorted(path.name for path in out.glob("media/*/*")) == ["good.info.json", "good.jpg"]


def test_bad_rows_are_listed_by_line_and_stop_nothing(site, tmp_path):
    site.pages = {f"/{n}": jpeg() for n in range(3)}
    (secret := tmp_path / "secret.jpg").write_bytes(jpeg())
    bad = [f"{site.url}/9,too,many", f'{site.url}/9,"open', ",no url", f"{secret.as_uri()},x", f"{secret},x"]
    bad += ["ftp://127.0.0.1/a,x", "http://[oops/a,x", "http://nowhere.invalid/a,x"]
    report = collect(written(tmp_path / "t.csv", "url,caption", f"{site.url}/0,action", *bad, f"{site.url}/1,b"))

    assert (report.downloaded, report.failed) == (2, {"bad row": 3, "bad URL": 4, "unknown host": 1})
    assert sorted(int(row["place"].split()[1]) for row in listed(report.out)) == [*range(3, 11)]
    good = json.dumps({"url": f"{site.url}/2", "caption": "\ud800", "id": "\ud800"})
    report = collect(written(tmp_path / "t.jsonl", "{", json.dumps({"url": ""}), "[]", good))
    assert (report.downloaded, report.failed) == (1, {"bad row": 3})


def test_size_limits_hold_whatever_the_headers_say(site, tmp_path):
    big = jpeg() + bytes(200_000)
    pages = {
        "stated": big,
        "unstated": Page(big, headers={"Content-Length": None}),
        "packed": Page(gzip.compress(big), headers={"Content-Encoding": "gzip"}),
        "private": Page(jpeg(), headers={"X-Robots-Tag": "noai"}),
    }
    assert collect(table(tmp_path, site, pages), {"most_megabytes": 0.1}).skipped == {"size": 3, "opted out": 1}
    report = collect(tmp_path / "urls.csv", {"most_gigabytes": 0.0003, "workers": 1})
    assert (report.downloaded, report.waiting) == (2, 2)


def test_names_from_a_table_stay_inside_and_apart(site, tmp_path, caplog):
    names = ["../../x", str(tmp_path / "x"), "..\\x", "CON", ".hidden", "a.info", "same", "same", "SAME", "é" * 300]
    site.pages = {f"/{n}": jpeg(n) for n in range(len(names))}
    out = collect(written(tmp_path / "t.csv", "id,url", *(f"{x},{site.url}/{n}" for n, x in enumerate(names)))).out

    assert {path.read_bytes() for path in media_in(out)} == set(site.pages.values())
    assert len({facts_of(path)["id"] for path in media_in(out)}) == len(names)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["raw", "t.csv"]
    assert "line 9: the name same belongs to another item" in caplog.text


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(st.text(max_size=80) | st.text("aA./\\~", max_size=3), st.sampled_from("xy")), unique=True))
def test_any_ids_get_distinct_plain_names(rows):
    ledger = Ledger(":memory:", None, "rules", retry_failed=False)
    for name, url in rows:
        ledger.admit(Item("file", name, url))
    stems = [item.stem for item in ledger.waiting()]

    assert len({stem.casefold() for stem in stems}) == len(rows)
    assert all(stem.count("/") == 1 and stem.isascii() and not {*".\\:\0"} & {*stem} for stem in stems)


def test_private_addresses_are_not_even_dialled(site, tmp_path):
    site.pages = {"/a": jpeg()}
    source = written(tmp_path / "u.txt", f"{site.url}/a", f"http://localhost:{site.server_port}/a")

    assert (collect(source, allow=[]).failed, site.connections) == ({"private address": 2}, 0)
    assert collect(source, allow=[], allow_private=True).downloaded == 2


def test_the_guard_holds_across_redirects_dns_and_proxies(site, other_site, tmp_path, monkeypatch):
    look_up, answers = socket.getaddrinfo, itertools.chain(["127.0.0.1"], itertools.repeat("127.0.0.2"))
    monkeypatch.setattr(socket, "getaddrinfo", lambda h, *a: look_up(next(answers) if h == "fickle.test" else h, *a))
    monkeypatch.setenv("http_proxy", other_site.url)
    fickle = f"http://fickle.test:{site.server_port}"
    site.pages = {"/first": jpeg(), "/moved": redirect(f"{other_site.url}/a")}
    source = written(tmp_path / "u.txt", f"{fickle}/first", f"{fickle}/second", f"{site.url}/moved")
    report = collect(source, {"workers": 1})

    assert (report.downloaded, report.failed, other_site.connections) == (1, {"private address": 2}, 0)


def test_the_guard_needs_none_of_urllib3s_private_names_and_the_site_sees_its_own(site, tmp_path, monkeypatch):
    dialled, connect = [], urllib3.HTTPConnectionPool.urlopen
    monkeypatch.setattr(
        urllib3.HTTPConnectionPool, "urlopen", lambda pool, *a, **k: dialled.append(pool.host) or connect(pool, *a, **k)
    )
    site.pages = {"/a?b=c": jpeg()}
    report = collect(written(tmp_path / "u.txt", f"http://localhost:{site.server_port}/a?b=c"))

    assert (report.downloaded, dialled) == (1, ["127.0.0.1"])
    assert site.headers_of["/a?b=c"].get_all("Host") == [f"localhost:{site.server_port}"]


def test_our_own_error_stops_the_run_and_is_blamed_on_no_row(site, tmp_path, monkeypatch):
    source = table(tmp_path, site, {"a": jpeg()})
    with monkeypatch.context() as broken, pytest.raises(TypeError):
        broken.setattr(files, "suffix_for", None)
        collect(source)

    assert collect(source).downloaded == 1


def test_https_checks_the_address_and_the_certificate(site, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=DNS:localhost"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate, key)
    accept = site.get_request
    site.get_request = lambda: (context.wrap_socket((client := accept())[0], server_side=True), client[1])
    site.pages = {"/a": jpeg()}
    source = written(tmp_path / "u.txt", f"https://localhost:{site.server_port}/a")

    assert collect(source, allow=[]).failed == {"private address": 1}
    assert collect(source).failed == {"TLS": 1}
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    assert collect(source, retry_failed=True).downloaded == 1
    assert collect(written(source, f"https://127.0.0.1:{site.server_port}/a")).failed == {"TLS": 1}  # another name


def test_a_proxy_is_used_only_with_the_guard_off(site, tmp_path):
    site.pages = {"http://pictures.test/a": jpeg()}
    source = written(tmp_path / "u.txt", "http://pictures.test/a")

    with pytest.raises(UsageError, match="--allow-private"):
        collect(source, {"proxy": site.url})
    assert collect(source, {"proxy": site.url}, allow_private=True).downloaded == 1


def test_which_addresses_count_as_public():
    private = "10.1.2.3 172.16.0.1 192.168.0.1 100.64.0.1 169.254.0.7 0.0.0.0 224.0.0.1 ::1 :: fe80::1 fd00::1 fec0::1"
    disguised = "::ffff:10.0.0.1 64:ff9b::10.0.0.1 2002:a00:1:: ::10.0.0.1"

    assert list(filter(AddressGuard([]).permits, f"{private} {disguised}".split())) == []
    assert all(map(AddressGuard(["10.0.0.0/8"]).permits, ["1.2.3.4", "2600::1", "64:ff9b::1.2.3.4", "10.1.2.3"]))


@pytest.mark.parametrize(
    ("asked", "cap", "least"),
    [(lambda: "1", 60, 1), (lambda: email.utils.formatdate(time.time() + 2), 60, 0.5), (lambda: "9999", 0.3, 0.3)],
)
def test_retry_after_pauses_the_whole_host(site, tmp_path, asked, cap, least):
    pages = {"a": [Page(status=429, headers={"Retry-After": asked()}), jpeg()], "b": jpeg()}
    report = collect(table(tmp_path, site, pages), {"most_wait_seconds": cap, "per_host": 1})

    assert (report.downloaded, site.asked) == (2, ["/a", "/a", "/b"])
    assert least <= site.times[1] - site.times[0] < 30


def test_a_host_gets_few_requests_at_once_also_through_redirects(site, other_site, tmp_path):
    site.pages = {f"/{n}": Page(jpeg(), seconds=0.1) for n in range(8)}
    other_site.pages = {f"/{n}": redirect(f"{site.url}/{n}") for n in range(4)}
    source = written(tmp_path / "u.txt", *(f"{(other_site if n < 4 else site).url}/{n}" for n in range(8)))
    report = collect(source, {"per_host": 2, "gap_seconds": 0.02}, allow=["127.0.0.0/30"])

    assert (report.downloaded, site.most_busy) == (8, 2)
    started = time.monotonic()
    collect(source, {"per_host": 8, "workers": 8, "gap_seconds": 0.1}, out=tmp_path / "spaced", allow_private=True)
    assert site.times[-1] - started >= 0.7


def test_the_scheduler_reads_little_ahead_and_passes_a_stuck_host(monkeypatch):
    monkeypatch.setattr(scheduler, "LOOK_AHEAD", 50)
    numbers, freed = itertools.count(), threading.Event()
    items = (Item("file", str(n), "http://stuck.test" if n < 20 else f"http://{n}.test") for n in numbers)
    with ThreadPoolExecutor(3) as pool:
        outcomes = scheduler.run_all(items, lambda x: "stuck" in x.url and freed.wait(30), pool, 3, 2, lambda: True)
        first = [item.url for item, _ in itertools.islice(outcomes, 100)]
        freed.set()

    assert (len(set(first)), next(numbers) <= 150) == (100, True)


def test_a_second_run_repeats_only_what_may_have_changed(site, tmp_path):
    pages = {"a": jpeg(), "deleted": jpeg(), "gone": Page(status=404), "busy": [*[Page(status=500)] * 2, jpeg()]}
    out = collect(source := table(tmp_path, site, pages)).out
    next(out.glob("media/*/deleted.jpg")).unlink()
    site.asked.clear()
    report = collect(source)

    assert (sorted(site.asked), report.present, reasons(out)) == (["/busy", "/deleted"], 1, {"gone": "HTTP 404"})
    site.pages["/gone"] = jpeg()
    report = collect(source, retry_failed=True)
    assert (report.downloaded, report.bytes, listed(out)) == (1, 4 * len(jpeg()), [])


def test_a_killed_run_resumes_without_fetching_again(site, video, tmp_path):
    pages = {"a": jpeg(), "b": jpeg(1), "c": Page(video, hold=(hold := threading.Event())), "d": Page(status=404)}
    arguments = ["collect", table(tmp_path, site, pages), "--out", out := tmp_path / "raw", "--allow", "127.0.0.1"]
    with subprocess.Popen(command(*arguments, "--set", "workers=1")) as process:
        while "/c" not in site.asked and process.poll() is None:
            time.sleep(0.02)
        process.kill()
    hold.set()

    assert sorted(path.name for path in media_in(out)) == ["a.jpg", "b.jpg"]
    done = run(*arguments, "--json")
    assert (sorted(site.asked), done.rows[0]["failed"]) == (["/a", "/b", "/c", "/c", "/d"], {"HTTP 404": 1})
    assert done.errors.splitlines()[-1].endswith("1 downloaded, 2 already there, 0 repeats, 0 skipped, 1 failed")
    assert (next(out.glob("media/*/c.mp4")).read_bytes(), (out / ".partial").exists()) == (video, False)


def test_only_its_own_folders_are_written(site, tmp_path):
    out = collect(source := table(tmp_path, site, {"a": jpeg()})).out

    assert json.loads((out / "collection.json").read_text()) == {"kinoseek_format": 1}
    with exclusive(out / ".lock", None), pytest.raises(DatasetError, match="Another process"):
        collect(source)
    with pytest.raises(DatasetError, match="not a collection"):
        collect(source, out=tmp_path)
    (out / "collection.json").write_text('{"kinoseek_format": 2}')
    with pytest.raises(DatasetError, match="newer kinoseek"):
        collect(source)


def test_wrong_usage_and_unusable_sources(tmp_path):
    source, out = written(tmp_path / "t.csv", "colour,size", "red,3"), ["--out", tmp_path / "raw", "--dry-run"]
    unknown = run("collect", source, *out)
    no_recipe = run("collect", written(tmp_path / "tasks.txt", "Make tea"), *out)

    assert (unknown.status, "a header with `url` or `task`" in unknown.errors) == (1, True)
    assert (no_recipe.status, "--recipe" in no_recipe.errors) == (2, True)
    with pytest.raises(DatasetError, match="lists nothing"):
        collect(written(source, WEBVID))
    with pytest.raises(UsageError, match="Did you mean `per_host`"):
        collect(source, {"per_hosts": 1})


@pytest.mark.shared
@pytest.mark.parametrize(
    ("name", "recipe"), [("cc3m_Validation_GCC-1.1.0-Validation.tsv", None), ("internvid_queries.jsonl", "internvid")]
)
def test_real_files_are_read_whole(site, tmp_path, name, recipe):
    source = SHARED / "data" / "annotations" / name
    report = collect(source, out=tmp_path / "raw", recipe=recipe, dry_run=True)

    assert (report.waiting + report.repeats, report.failed) == (len(source.read_bytes().splitlines()), {})
