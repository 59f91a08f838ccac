"""One way to use the page in two real browsers: Chromium through Playwright, and Firefox through WebDriver BiDi.

Playwright drives only its own build of Firefox, so the few commands that the tests need are sent directly.
"""

import base64
import contextlib
import io
import itertools
import json
import os
import re
import shutil
import subprocess
import time

import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright
from servers import stopped_after
from websockets.sync.client import connect

PATIENCE_SECONDS = 60
DESKTOP = (1280, 800)
FIREFOX_SETTINGS = {
    "media.autoplay.default": 0,
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
    "dom.ipc.processPrelaunch.enabled": False,
    # Nothing but loopback, and none of its own traffic.
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "datareporting.policy.dataSubmissionEnabled": False,
    "media.gmp-manager.updateEnabled": False,
}
# WebDriver's names for keys that have no character.
KEY_CODES = {
    "Backspace": "\ue003",
    "Tab": "\ue004",
    "Enter": "\ue006",
    "Shift": "\ue008",
    "Control": "\ue009",
    "Alt": "\ue00a",
    "Escape": "\ue00c",
    "Space": " ",
    "End": "\ue010",
    "Home": "\ue011",
    "ArrowLeft": "\ue012",
    "ArrowUp": "\ue013",
    "ArrowRight": "\ue014",
    "ArrowDown": "\ue015",
    "Delete": "\ue017",
}
CUT_OFF = re.compile("does not answer|^AbortError")  # how Firefox fails the requests of a page that is left
FIND = """(selector, text) => [...document.querySelectorAll(selector)].filter(
  (element) => element.checkVisibility({ visibilityProperty: true }) && element.textContent.includes(text))"""


def eventually(read, wanted=bool):
    """The value of `read`, once it equals `wanted` or, if that is a function, passes it."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        value = read()
        if wanted(value) if callable(wanted) else value == wanted:
            return value
        assert time.monotonic() < deadline, f"wanted {wanted!r}, but still got {value!r}"
        time.sleep(0.08)


class Tab:
    """What a user does and sees. Elements are named by a selector and, if need be, a text that they contain."""

    def each(self, selector, expression, text=""):
        """An expression of `element`, for each one that is visible."""
        return self.run(f"({FIND})({json.dumps(selector)}, {json.dumps(text)}).map((element) => ({expression}))")

    def texts(self, selector):
        return self.each(selector, "element.matches('input, output') ? element.value : element.textContent")

    def sees(self, selector, wanted):
        """Wait for a list of texts, or for one text in any of the elements."""
        is_right = wanted if isinstance(wanted, list) else lambda texts: any(wanted in text for text in texts)
        return eventually(lambda: self.texts(selector), is_right)

    def box(self, selector, text="", nth=0):
        showing = "element.getBoundingClientRect().toJSON()"
        return eventually(lambda: self.each(selector, showing, text), lambda boxes: len(boxes) > nth)[nth]

    def middle(self, selector, text="", nth=0):
        box = self.box(selector, text, nth)
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def click(self, selector, text="", nth=0, times=1):
        self.box(selector, text, nth)
        self.run(f"({FIND})({json.dumps(selector)}, {json.dumps(text)})[{nth}].scrollIntoView({{block: 'nearest'}})")
        self.move(*self.middle(selector, text, nth))
        self.click_here(times)

    def drag(self, *points):
        self.move(*points[0])
        self.hold(True)
        for point in points[1:]:
            self.move(*point)
        self.hold(False)

    def fill(self, selector, text):
        self.click(selector)
        self.press("Control+a", "Backspace", *text)

    def choose(self, selector, value):
        eventually(
            lambda: self.each(selector, f"[...element.options].some((o) => o.value === {json.dumps(value)})"), any
        )
        events = "['input', 'change'].map((type) => element.dispatchEvent(new Event(type, {bubbles: true})))"
        self.each(selector, f"element.value = {json.dumps(value)}, {events}")

    def pixels(self, box):
        return np.asarray(Image.open(io.BytesIO(self.screenshot(box))).convert("RGB"))

    def downloaded(self, action):
        """The file that an action makes the browser save."""
        earlier = set(self.downloads.iterdir())
        action()

        def finished():
            new = set(self.downloads.iterdir()) - earlier
            return len(new) == 1 and [file for file in new if file.suffix != ".part" and file.stat().st_size]

        return eventually(lambda: self.run("true") and finished())[0]


class ChromiumTab(Tab):
    def __init__(self, context, downloads):
        self.downloads = downloads
        self.faults = []
        self.page = context.new_page()
        self.page.on("pageerror", self.faults.append)
        self.page.on("request", self._check_request)
        self.page.on("download", self._save)
        self.open = self.page.goto
        self.run = self.page.evaluate
        self.move = self.page.mouse.move

    def _check_request(self, request):
        if not request.url.startswith(("http://127.0.0.1:", "blob:", "data:")):
            self.faults.append(request.url)

    def _save(self, download):
        os.link(download.path(), self.downloads / f"{time.monotonic_ns()}-{download.suggested_filename}")

    def resize(self, width, height):
        self.page.set_viewport_size({"width": width, "height": height})

    def reload(self):
        self.page.reload()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def hold(self, is_down):
        (self.page.mouse.down if is_down else self.page.mouse.up)()

    def click_here(self, times):
        for count in range(1, times + 1):
            self.page.mouse.down(click_count=count)
            self.page.mouse.up(click_count=count)

    def screenshot(self, box=None):
        return self.page.screenshot(clip=box and {name: box[name] for name in ("x", "y", "width", "height")})


class FirefoxTab(Tab):
    def __init__(self, browser, user, downloads):
        self.downloads = downloads
        self.faults = browser.faults
        self._browser = browser
        self._context = browser.send("browsingContext.create", type="window", userContext=user)["context"]
        self.resize(*DESKTOP)

    def _send(self, method, **parameters):
        return self._browser.send(method, context=self._context, **parameters)

    def resize(self, width, height):
        self._send("browsingContext.setViewport", viewport={"width": width, "height": height})

    def open(self, url):
        self._send("browsingContext.navigate", url=url, wait="complete")

    def reload(self):
        self._send("browsingContext.reload", wait="complete")

    def run(self, expression):
        as_json = f"(async () => JSON.stringify((await ({expression})) ?? null))()"
        answer = self._browser.send(
            "script.evaluate", expression=as_json, target={"context": self._context}, awaitPromise=True
        )
        assert answer["type"] == "success", answer
        return json.loads(answer["result"]["value"])

    def _perform(self, source, actions):
        self._send("input.performActions", actions=[{"type": source, "id": source, "actions": actions}])

    def press(self, *keys):
        actions = []
        for key in keys:
            codes = [KEY_CODES.get(name, name) for name in re.split(r"\+(?=.)", key)]
            actions += [{"type": "keyDown", "value": code} for code in codes]
            actions += [{"type": "keyUp", "value": code} for code in reversed(codes)]
        self._perform("key", actions)

    def move(self, x, y):
        self._perform("pointer", [{"type": "pointerMove", "x": round(x), "y": round(y)}])

    def hold(self, is_down):
        self._perform("pointer", [{"type": "pointerDown" if is_down else "pointerUp", "button": 0}])

    def click_here(self, times):
        self._perform("pointer", [{"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}] * times)
        self._send("input.releaseActions")  # or the next click here would count as the second of a double click

    def screenshot(self, box=None):
        clip = {"clip": {"type": "box"} | {name: box[name] for name in ("x", "y", "width", "height")}} if box else {}
        return base64.b64decode(self._send("browsingContext.captureScreenshot", **clip)["data"])


class Chromium:
    def __init__(self, browser, downloads):
        self._browser = browser
        self._downloads = downloads

    @contextlib.contextmanager
    def tab(self, **options):
        """With storage of its own, like another browser."""
        with self._browser.new_context(viewport={"width": DESKTOP[0], "height": DESKTOP[1]}, **options) as context:
            yield ChromiumTab(context, self._downloads)


class Firefox:
    def __init__(self, socket, downloads):
        self.faults = []
        self._socket = socket
        self._downloads = downloads
        self._numbers = itertools.count()
        self.send("session.new", capabilities={})
        self.send("session.subscribe", events=["log.entryAdded"])

    def send(self, method, **parameters):
        number = next(self._numbers)
        self._socket.send(json.dumps({"id": number, "method": method, "params": parameters}))
        while True:
            message = json.loads(self._socket.recv(PATIENCE_SECONDS))
            if message.get("id") == number:
                assert message["type"] == "success", message
                return message["result"]
            entry = message.get("params", {})
            is_error = (entry.get("type"), entry.get("level")) == ("javascript", "error")
            if is_error and not CUT_OFF.search(entry["text"]):
                self.faults.append(entry["text"])

    @contextlib.contextmanager
    def tab(self):
        user = self.send("browser.createUserContext")["userContext"]
        self.faults.clear()
        try:
            yield FirefoxTab(self, user, self._downloads)
        finally:
            self.send("browser.removeUserContext", userContext=user)


@contextlib.contextmanager
def chromium(folder):
    """Downloads go to `folder`."""
    with sync_playwright() as playwright:
        arguments = ["--disable-quic", "--autoplay-policy=no-user-gesture-required"]
        program = shutil.which("chromium") or shutil.which("chrome") or shutil.which("Google Chrome")
        with playwright.chromium.launch(executable_path=program, args=arguments) as browser:
            yield Chromium(browser, folder)


@contextlib.contextmanager
def firefox(folder):
    profile = folder / "profile"
    downloads = folder / "downloads"
    for each in (profile, downloads):
        each.mkdir()
    settings = FIREFOX_SETTINGS | {"browser.download.dir": str(downloads)}
    lines = [f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in settings.items()]
    (profile / "user.js").write_text("".join(lines))
    program = shutil.which("firefox-esr") or "firefox"
    command = [program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    environment = os.environ | {"MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1", "HOME": str(profile)}
    log = profile / "log"
    with (
        log.open("w") as output,
        stopped_after(subprocess.Popen(command, env=environment, stdout=output, stderr=output)),
    ):
        address = eventually(lambda: re.search(r"ws://127\.0\.0\.1:\d+", log.read_text()))[0]
        with connect(f"{address}/session", max_size=None, proxy=None) as socket:
            yield Firefox(socket, downloads)
