"""Questions through the API and in a real browser, with a stand-in endpoint on loopback."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import urllib3
from browsers import eventually
from chat_server import chat_server
from commands import serving

import kinoseek

MARKUP = "<img src=x onerror=document.title=1>"


@pytest.fixture(scope="module")
def endpoint():
    with chat_server() as started:
        yield started


@pytest.fixture(scope="module")
def address(footage, tmp_path_factory, fake_model, endpoint):
    folder = shutil.copytree(footage, tmp_path_factory.mktemp("asking") / "drive")
    (folder / "trip.mp4").rename(folder / f"{MARKUP}.mp4")
    kinoseek.index(folder, library=folder.with_name("library"), model=fake_model)
    with serving("--library", folder.with_name("library"), "--endpoint", endpoint.url, "--ask-model", "seer") as served:
        yield served


@pytest.fixture(autouse=True)
def fresh_endpoint(endpoint):
    endpoint.requests.clear()
    endpoint.reply = None
    endpoint.is_open.set()


def post(address, headers=None, **fields):
    return urllib3.request("POST", f"{address}/api/questions", json=fields, headers=headers, timeout=120)


def test_a_script_can_ask_and_follow_up(address):
    first = post(address, question="Where is the cat?").json()
    second = post(address, question="What came before?", after=first["id"]).json()
    photos = post(address, question="Where is the cat?", kind="photo").json()

    assert (first["answer"], second["answer"], photos["sources"]) == ("cat", "rocket", [])
    assert first["sources"][0]["id"] == second["sources"][0]["id"]


def test_a_request_cannot_choose_where_footage_goes_nor_come_from_another_site(address, endpoint):
    question = "Where is the cat?"
    with chat_server() as other:
        statuses = [
            post(address, question=question, endpoint=other.url).status,
            post(address, question=question, model="other").status,
            post(address, {"Origin": other.url.removesuffix("/v1")}, question=question).status,
            post(address, question=question, after="unknown").status,
            post(address, question="cat " * 600).status,
            post(address, question="?").status,
        ]

    assert (statuses, other.requests, endpoint.requests) == ([422, 422, 403, 404, 422, 400], [], [])


def test_searches_are_answered_while_the_model_is_at_work(address, endpoint):
    endpoint.is_open.clear()
    with ThreadPoolExecutor(10) as pool:
        asking = [pool.submit(post, address, question="Where is the cat?") for _ in range(10)]
        eventually(lambda: endpoint.requests)
        try:
            hits = urllib3.request("GET", f"{address}/api/search?q=coins", timeout=120).json()
            were_waiting = not any(each.done() for each in asking)
        finally:
            endpoint.is_open.set()

    assert hits[0]["path"].endswith("coins.jpg") and were_waiting
    assert {each.result().json()["answer"] for each in asking} == {"cat"}


def test_a_conversation_in_the_page_whose_sources_play(address, endpoint, tab):
    def ask(question):
        tab.fill("#ask-field", question)
        tab.press("Enter")

    tab.open(address)
    tab.click("#show-ask")
    tab.sees("#answerer", "seer answers, at 127.0.0.1")
    ask("Where is the cat?")
    tab.sees(".answer", ["cat"])
    endpoint.reply = MARKUP
    ask("And then?")
    tab.sees(".answer", ["cat", MARKUP])
    tab.reload()
    tab.sees(".source .name", [f"{MARKUP}.mp4"] * 2)
    assert tab.run("document.title") == "kinoseek"

    tab.click(".source")
    eventually(lambda: tab.run("document.getElementById('video').currentTime"), lambda time: 6.5 < time < 14.5)
    tab.press("a")
    tab.sees("#ask-scope", [f"Ask about {MARKUP}.mp4"])
    endpoint.reply = None
    endpoint.is_open.clear()
    ask("Where is the rocket?")
    tab.click(".pending button")
    tab.sees("#ask-field", ["Where is the rocket?"])
    endpoint.is_open.set()
    ask("Is there an astronaut?")  # the library has one, but not this file
    tab.sees(".answer", ["Nothing in the footage matches \u201can astronaut\u201d."])
