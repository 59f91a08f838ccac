"""The page, used in Chromium as an editor would."""

import io
import shutil

import numpy as np
import opentimelineio as otio
import pytest
from commands import serving
from footage import ffmpeg, photo, picture_error, save_photo
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import kinoseek

MARKUP = "<img src=x onerror=document.title=1>"
HDR = "-vf zscale=tin=1:pin=1:min=1:t=arib-std-b67:p=2020:m=2020_ncl:npl=203 -pix_fmt yuv420p10le"
FORMATS = {
    "hevc.mp4": "-c:v libx265 -preset ultrafast -x265-params log-level=0",
    "prores.mov": "-c:v prores -profile:v 0",
    "xvid.avi": "-c:v mpeg4 -q:v 3",
    "camcorder.mts": "-c:v libx264 -preset ultrafast -flags +ildct -f mpegts",
    "hdr.mkv": f"{HDR} -c:v libx265 -preset ultrafast -x265-params log-level=0",
}
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def site(footage, tmp_path_factory):
    shutil.copytree(footage, folder := tmp_path_factory.mktemp("page") / "main")
    (folder / "trip.mp4").rename(folder / f"{MARKUP}.mp4")
    (folder / f"{MARKUP}.srt").write_text(f"1\n00:00:15,000 --> 00:00:17,000\nfresh espresso {MARKUP}\n")
    (formats := folder.with_name("formats")).mkdir()
    for name, options in FORMATS.items():
        ffmpeg("-i", footage / "trip.mp4", "-r", 10, *options.split(), formats / name)
    kinoseek.index([folder, formats], library=folder.with_name("library"))
    with serving("--library", folder.with_name("library")) as address:
        yield address, folder


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-quic"])


@pytest.fixture
def page(browser):
    page, faults = browser.new_page(), []
    page.on("pageerror", faults.append)
    page.on("request", lambda r: r.url.startswith(("http://127.0.0.1:", "blob:", "data:")) or faults.append(r.url))
    yield page
    page.close()
    assert not faults


def shows(locator, name):
    picture = Image.open(io.BytesIO(locator.screenshot())).convert("RGB")
    middle = picture.crop((picture.width * 0.3, picture.height * 0.3, picture.width * 0.7, picture.height * 0.7))
    errors = {
        other: picture_error(
            np.asarray(middle.resize((16, 10))),
            np.asarray(Image.fromarray(photo(other)[58:134, 96:224]).resize((16, 10))),
        )
        for other in ("rocket", "chelsea", "coffee")
    }
    return min(errors, key=errors.get) == name


def plays_past(page, seconds):
    expect(page.locator("#player [name=clock]")).to_contain_text(f"0:{seconds:02}.")
    expect(page.locator("#player .screen img")).to_be_hidden()


def test_type_play_trim_and_export(page, site):
    address, folder = site
    page.goto(f"{address}/?folder={folder}")
    page.get_by_label("Describe a moment").press_sequentially("a cat")
    expect(page.locator(".card .time").first).to_have_text("0:06 \N{EN DASH} 0:14")
    expect(page.locator(".card .name").first).to_have_text(f"{MARKUP}.mp4")

    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    plays_past(page, 7)
    page.keyboard.press("Space")
    strip = page.locator(".strip").bounding_box()
    page.locator("[data-edge=end]").drag_to(page.locator(".strip"), target_position={"x": strip["width"] * 0.6, "y": 9})
    page.get_by_label("In, in seconds").fill("8")
    page.get_by_role("button", name="Add to selects").last.click()
    page.reload()
    page.locator("#show-selects").click()
    page.locator("#export select").select_option("otio")
    with page.expect_download() as download:
        page.get_by_role("button", name="Export").click()

    [clip] = otio.adapters.read_from_file(str(download.value.path()), "otio_json").video_tracks()[0]
    span = clip.source_range
    assert (span.start_time.to_seconds(), span.end_time_exclusive().to_seconds()) == (8, pytest.approx(12, abs=0.1))
    assert page.title() == "a cat · kinoseek"


@pytest.mark.parametrize("name", FORMATS)
def test_formats_that_browsers_lack_play_from_the_moment(page, site, name):
    address, folder = site
    page.goto(f"{address}/?q=a+cat&folder={folder.with_name('formats') / name}")
    page.locator(".card").first.click()

    plays_past(page, 11 if name == "xvid.avi" else 7)  # that one runs on into the next preview
    page.keyboard.press("Space")
    assert shows(page.locator("#player video"), "chelsea")


def test_hovering_scrubs_and_likeness_has_a_history(page, site):
    address, folder = site
    page.goto(f"{address}/?q=a+cat&folder={folder}")
    picture = page.locator(".card .picture").first
    with page.expect_response(lambda response: "/still" in response.url):
        picture.hover(position={"x": picture.bounding_box()["width"] * 0.9, "y": 80})
    page.wait_for_function("() => document.querySelector('.card img').complete")
    assert shows(picture, "coffee")

    page.locator(".card", has_text="coins.jpg").press("m")
    expect(page.locator(".card .name").first).to_have_text("coins.jpg")
    page.go_back()
    expect(page.locator(".card .name").first).to_contain_text(".mp4")


def test_a_dropped_picture_filters_speech_and_weak_hits(page, site, tmp_path):
    address, folder = site
    page.goto(f"{address}/?folder={folder}")
    dropped = page.evaluate_handle(
        "bytes => { const d = new DataTransfer(); d.items.add(new File([new Uint8Array(bytes)], 'a.jpg')); return d }",
        list(save_photo(tmp_path / "a.jpg", "astronaut").read_bytes()),
    )
    page.dispatch_event("main", "drop", {"dataTransfer": dropped})
    expect(page.locator(".card .name").first).to_have_text("astronaut.jpg")

    page.get_by_label("Kind").select_option("video")
    expect(page.locator(".card", has_text=".jpg")).to_have_count(0)
    expect(page.locator("#notice")).to_contain_text("Nothing matches well")
    page.locator("#example").click()
    page.get_by_label("Said").fill("espresso")
    expect(page.locator(".card .said")).to_have_text([f"“fresh espresso {MARKUP}”"])


def test_an_empty_library_says_what_to_do_and_takes_a_folder(page, tmp_path):
    save_photo(tmp_path / "new" / "cat.jpg", "chelsea")
    (tmp_path / "new" / "broken.mp4").write_text("?")
    with serving() as address:
        page.goto(f"{address}/?q=a+cat")
        page.get_by_role("button", name="Add a folder").click()
        page.get_by_label("A folder's full path").fill(f'"{tmp_path / "new"}"')
        page.keyboard.press("Enter")
        expect(page.locator(".card .name")).to_have_text(["cat.jpg"])

        (tmp_path / "new" / "cat.jpg").unlink()
        (tmp_path / "new" / "broken.mp4").rename(tmp_path / "broken.mp4")
        expect(page.locator("#activity")).to_contain_text("Offline")
        page.get_by_role("button", name="Library").click()
        expect(page.locator(".problems")).to_contain_text("broken.mp4")
