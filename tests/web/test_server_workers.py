"""The parts that keep heavy and hung work away from a search."""

import asyncio
import mimetypes
import os
import threading
from functools import partial
from pathlib import Path

import anyio.to_thread
import psutil
import pytest
import worker_jobs

import kinoseek.web
from kinoseek.core.errors import MissingExtraError
from kinoseek.web import drives
from kinoseek.web.jobs import IndexedFile
from kinoseek.web.pool import JobPool, ServerStoppingError, WorkerCrashError
from kinoseek.web.responses import PageFiles
from kinoseek.web.scratch import RecentFiles, Scratch


def with_pool(scenario, **options):
    async def main():
        pool = JobPool(1, niceness=3, **options)
        try:
            await scenario(pool)
        finally:
            await pool.close()

    asyncio.run(main())


async def started(pool, job):
    """The task of a job that is under way, and its process."""
    parts = asyncio.Queue()
    task = asyncio.create_task(pool.run(job, on_part=parts.put_nowait))
    return task, psutil.Process(await parts.get())


def test_a_crash_fails_one_job_and_errors_keep_their_type_and_text(monkeypatch):
    monkeypatch.delattr(os, "fork")

    async def scenario(pool):
        with pytest.raises(WorkerCrashError):
            await pool.run(worker_jobs.crash)
        with pytest.raises(MissingExtraError, match=r"^HEIC needs the heic extra"):
            await pool.run(partial(worker_jobs.fail, make_error=partial(MissingExtraError, "HEIC", "heic")))
        with pytest.raises(RuntimeError, match="TypeError"):
            await pool.run(partial(worker_jobs.fail, make_error=TypeError))
        assert (await pool.run(worker_jobs.identify))[1] == min(19, os.nice(0) + 3)

    with_pool(scenario)


@pytest.mark.parametrize(("job", "is_reused"), [(worker_jobs.spin, True), (worker_jobs.hang, False)])
def test_a_cancelled_job_is_stopped_and_those_that_waited_never_start(job, is_reused):
    async def scenario(pool):
        running, process = await started(pool, job)
        waiting = [asyncio.create_task(pool.run(worker_jobs.crash)) for _ in range(50)]
        await asyncio.sleep(0)
        for task in [*waiting, running]:
            task.cancel()

        assert ((await pool.run(worker_jobs.identify))[0] == process.pid) == is_reused
        assert is_reused or not psutil.wait_procs([process], timeout=30)[1]

    with_pool(scenario)


def test_a_silent_job_is_given_up():
    async def scenario(pool):
        with pytest.raises(TimeoutError):
            await pool.run(worker_jobs.hang)

    with_pool(scenario, silence_seconds=0.2)


def test_closing_ends_even_a_stuck_job():
    async def scenario(pool):
        running, process = await started(pool, worker_jobs.hang)
        waiting = asyncio.create_task(pool.run(worker_jobs.identify))
        await pool.close()

        errors = await asyncio.gather(running, waiting, return_exceptions=True)
        assert [type(error) for error in errors] == [ServerStoppingError] * 2
        assert not process.is_running()

    with_pool(scenario)


def test_a_hung_share_takes_no_thread_from_other_routes_and_is_reported(tmp_path, monkeypatch):
    path = tmp_path / "a.mp4"
    path.write_bytes(b"video")
    share_is_back = threading.Event()
    monkeypatch.setattr(drives, "open_file", lambda path: share_is_back.wait() and path.open("rb"))
    monkeypatch.setattr(drives, "READ_SECONDS", 0.3)

    async def scenario():
        reader = drives.FileReader()
        reads = [asyncio.create_task(reader.version(IndexedFile(path, path, None, 1.0, True))) for _ in range(41)]
        await asyncio.sleep(0.05)
        assert anyio.to_thread.current_default_thread_limiter().borrowed_tokens == 0
        errors = await asyncio.gather(*reads, return_exceptions=True)
        assert {str(error) for error in errors} == {f"{path} cannot be read: its drive does not answer."}
        assert list(reader.problems) == [path]

    try:
        asyncio.run(scenario())
    finally:
        share_is_back.set()


def test_a_file_that_is_open_is_deleted_later_as_on_windows(monkeypatch):
    scratch = Scratch()
    recent = RecentFiles(scratch, 1)

    def make(name):
        with scratch.folder(keep=True) as folder:
            (folder / name).touch()
        return recent.add(name, folder, folder / name)

    def refuse(*args, **options):
        raise PermissionError(13, "The file is being used by another process")

    first = make("first")
    with monkeypatch.context() as patch:
        patch.setattr(os, "unlink", refuse)
        second = make("second")
    assert (first.exists(), recent.get("first")) == (True, None)
    third = make("third")
    assert [file.exists() for file in (first, second, third)] == [False, False, True]
    scratch.close()


def test_scripts_keep_their_type_whatever_the_system_says(monkeypatch):
    mimetypes.init()
    monkeypatch.setitem(mimetypes.types_map, ".js", "text/plain")
    script = Path(kinoseek.web.__file__).with_name("page") / "main.js"
    assert mimetypes.guess_type(script)[0] == "text/plain"

    scope = {"type": "http", "method": "GET", "headers": []}
    response = asyncio.run(PageFiles(directory=script.parent).get_response("main.js", scope))
    assert response.headers["content-type"].startswith("text/javascript")
