"""No file stops a run, and no fault of ours is put down to a file."""

import errno
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import CancelledError
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import stages
from footage import ffmpeg
from stages import Counter, CountStage, GreyStage, ImportsStage, MeanModel, MemoryStore, WidthStage, grey_photos
from systems import posix_only

from kinoseek.core import patience
from kinoseek.core.errors import EngineError, HarmfulFileError, MediaError, ModelError
from kinoseek.core.memory import total_memory
from kinoseek.core.types import Clip
from kinoseek.pipeline import engine
from kinoseek.pipeline.engine import LocalEngine, isolated
from kinoseek.pipeline.runner import outcomes
from kinoseek.pipeline.workers import supervisor, watchdog
from kinoseek.pipeline.workers.pool import POOL

SCRIPT = """
import sys
from pathlib import Path
sys.path.insert(0, {support!r})
from stages import *
from kinoseek.pipeline.runner import outcomes
print("started", flush=True)
with GreyStage(MeanModel()) as stage:
    print([outcome.error is None for outcome in outcomes(stage, grey_photos(Path("in"), {names!r}), MemoryStore())])
"""


def greys(folder, names, model=None, always=None, store=None, **options):
    with GreyStage(model or MeanModel(), always) as stage:
        return outcomes(stage, grey_photos(folder, names), store or MemoryStore(), **options)


def numbers(outcome):
    level, model_process, stage_process = np.frombuffer(outcome.result.data)
    return SimpleNamespace(level=level, model_process=model_process, stage_process=stage_process)


def assert_only_failure(done, place, cause):
    assert cause in done[place].reason
    assert isinstance(done[place].error, MediaError)
    others = [level for level in range(len(done)) if level != place]
    assert [numbers(done[level]).level for level in others] == others


def script(folder, names):
    """A user's script, without a `__main__` guard."""
    (folder / "job.py").write_text(SCRIPT.format(support=str(Path(stages.__file__).parent), names=names))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return psutil.Popen([sys.executable, "job.py"], cwd=folder, start_new_session=True, **pipes)


def test_workers_share_the_one_model_and_serve_the_next_run_too(tmp_path):
    POOL.close()
    model = MeanModel()
    first = [numbers(outcome) for outcome in greys(tmp_path / "a", range(12), model)]
    [second] = [numbers(outcome) for outcome in greys(tmp_path / "b", ["next"])]

    assert [found.level for found in first] == list(range(12))
    assert {found.model_process for found in first} == {os.getpid()}
    assert model.loads == 1
    assert os.getpid() not in {found.stage_process for found in first}
    assert second.stage_process in {found.stage_process for found in first}


@pytest.mark.parametrize("counter", [Counter(), None])
def test_a_resident_method_has_one_state_for_all_workers(counter, tmp_path):
    done = outcomes(CountStage(counter), grey_photos(tmp_path, range(9)), MemoryStore())

    assert sorted(int(outcome.result.data) for outcome in done) == list(range(1, 10))
    assert counter is None or counter.count == 9


def test_a_run_with_nothing_to_do_starts_no_worker_and_no_model(tmp_path):
    clips = grey_photos(tmp_path, range(3))
    store = MemoryStore()
    outcomes(GreyStage(MeanModel()), clips, store)
    POOL.close()
    before = set(psutil.Process().children())
    model = MeanModel()

    assert all(outcome.cached for outcome in outcomes(GreyStage(model), clips, store))
    assert set(psutil.Process().children()) <= before
    assert model.loads == 0


def test_a_worker_imports_no_runtime_and_has_the_callers_environment(encoder, tmp_path, monkeypatch):
    from kinoseek.signals.picture.views import ClipStage

    [clip] = grey_photos(tmp_path, ["a"])
    POOL.close()
    with ClipStage(encoder) as stage:
        isolated(stage, clip)
    monkeypatch.setenv("STAGE_WORD", "set-since")
    words = set(isolated(ImportsStage(encoder), clip).data.decode().split())

    assert {"kinoseek.signals.picture.views", "set-since"} <= words
    assert not {"torch", "openvino", "transformers", "pyarrow"} & words


def test_a_worker_that_cannot_start_stops_the_run_with_the_cause(tmp_path, monkeypatch):
    (tmp_path / "lazy_loader.py").write_text("raise ImportError('a broken install')")
    monkeypatch.syspath_prepend(tmp_path)
    POOL.close()

    with pytest.raises(EngineError, match=r"no file is to blame.*ImportError: a broken install"):
        greys(tmp_path, [0])


@posix_only
@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("segfault", "crashes the decoder (SIGSEGV)"),
        ("late-abort", "crashes the decoder (SIGABRT)"),
        ("exit", "crashes the decoder (exit status 0)"),
        ("killed", "more memory"),
        ("capped", "more memory"),
        ("hoard", "more memory"),
        ("spin", "does not end"),
        ("endless", "does not end"),
        ("blocked", "never returns"),
        ("damaged", "it is damaged"),
    ],
)
def test_the_culprit_is_failed_and_the_run_goes_on(name, cause, tmp_path, monkeypatch):
    if name == "hoard":
        monkeypatch.setattr(watchdog, "MAX_MEMORY_SHARE", 300e6 / total_memory())
    if name in ("spin", "endless"):
        monkeypatch.setattr(watchdog, "QUIET_CPU_SECONDS" if name == "spin" else "TOTAL_CPU_SECONDS", 1.0)
    if name == "blocked":
        monkeypatch.setattr(patience, "STALL_SECONDS", 3.0)

    done = greys(tmp_path, [0, 1, 2, name, 4, 5, 6])

    assert_only_failure(done, 3, cause)
    assert isinstance(done[3].error, HarmfulFileError) == (name not in ("blocked", "damaged"))
    assert not done[3].offline


@posix_only
def test_files_that_wait_for_the_model_in_a_worker_that_dies_are_done_again(tmp_path, monkeypatch):
    class Stuck(MeanModel):
        def __reduce__(self):
            return MeanModel, ()

        def __call__(self, batch):
            crashed.wait()
            return super().__call__(batch)

    def note_death(event, was_reading):
        if isinstance(event, supervisor.WorkerDied):
            deaths.append(was_reading)
            crashed.set()
        return result_of(event, was_reading)

    crashed, deaths, result_of = threading.Event(), [], supervisor._result_of
    monkeypatch.setattr(supervisor, "_result_of", note_death)
    monkeypatch.setenv("KINOSEEK_CORES", "1")
    store = MemoryStore()
    clips = grey_photos(tmp_path, [0, 1, 2, "segfault"])
    outcomes(ImportsStage(), clips, store)  # hashed, so they now go in order

    with GreyStage(Stuck()) as stage:
        done = outcomes(stage, clips, store)

    assert False in deaths
    assert_only_failure(done, 3, "SIGSEGV")


def test_pictures_come_from_a_proxy_unless_that_crashes_the_decoder(tmp_path):
    for width in (640, 480):
        ffmpeg("-f", "lavfi", "-i", f"testsrc=d=0.4:s={width}x{width * 3 // 4}", tmp_path / f"{width}.mp4")
    clip = Clip(tmp_path / "640.mp4", proxy=tmp_path / "480.mp4")

    [by_proxy] = outcomes(WidthStage(), [clip], MemoryStore())
    [by_original] = outcomes(WidthStage(fatal_width=480), [clip], MemoryStore())

    assert (by_proxy.result.data, by_proxy.result.info.width, by_proxy.clip.proxy) == (b"480", 640, clip.proxy)
    assert by_original.result.data == b"640"


def test_a_death_that_does_not_repeat_fails_nothing(tmp_path):
    assert [numbers(outcome).level for outcome in greys(tmp_path, [0, "once", 2])] == [0, 1, 2]


def test_a_file_that_is_slow_or_waits_for_a_slow_model_is_left_to_finish(tmp_path, monkeypatch):
    class Slow(Counter):
        def __reduce__(self):
            return Counter, ()

    greys(tmp_path / "warm", ["a"])
    monkeypatch.setattr(watchdog, "QUIET_CPU_SECONDS", 0.5)
    [slow] = greys(tmp_path / "slow", ["slow"])
    counter = Slow()
    counter.lock.acquire()
    monkeypatch.setattr(patience, "STALL_SECONDS", 1.5)
    threading.Timer(3.0, counter.lock.release).start()

    assert slow.error is None
    assert isolated(CountStage(counter), slow.clip).data == b"1"


@pytest.mark.parametrize(
    ("name", "kind", "cause"),
    [
        ("typo", TypeError, "has no len"),
        ("late-typo", TypeError, "has no len"),
        ("awkward", EngineError, "Awkward: one and two"),
        ("full", OSError, "No space left"),
        ("elsewhere", FileNotFoundError, "model.bin"),
    ],
)
def test_our_own_error_stops_the_run_with_its_cause_and_keeps_what_was_done(name, kind, cause, tmp_path):
    store = MemoryStore()
    greys(tmp_path, [0], store=store)

    with pytest.raises(kind, match=cause) as caught:
        greys(tmp_path, [0, name], store=store)

    notes = "\n".join(caught.value.__notes__)
    assert "stages.py" in notes
    assert f"{name}.png" in notes
    assert len(store.results) == 1


@posix_only
@pytest.mark.parametrize(("always", "cause"), [("segfault", "SIGSEGV"), ("memory", "more memory")])
def test_what_ends_a_worker_on_any_file_is_blamed_on_none(always, cause, tmp_path):
    with pytest.raises(EngineError, match=f"no file is to blame.*{cause}"):
        greys(tmp_path, [0], always=always)


@pytest.mark.parametrize("error", [MemoryError(), OSError(errno.EIO, "the model's own disk")])
def test_an_error_of_a_model_stops_the_run(error, tmp_path):
    with pytest.raises(ModelError, match="The model failed"):
        greys(tmp_path, range(3), MeanModel(error))
    with pytest.raises(ModelError, match="The model failed"):
        outcomes(CountStage(Counter(error)), grey_photos(tmp_path, range(3)), MemoryStore())


def test_a_model_that_gives_too_few_vectors_stops_the_run(tmp_path, monkeypatch):
    monkeypatch.setattr(MeanModel, "__call__", lambda self, batch: np.zeros((0, 2)))

    with pytest.raises(ModelError, match="0 vectors"):
        greys(tmp_path, range(3))


def test_a_script_without_a_guard_runs_once_and_survives_a_crash(tmp_path):
    with script(tmp_path, ["a", "segfault", "chatty"]) as child:
        output, errors = child.communicate()

    assert (output.splitlines(), errors) == (["started", "[True, False, True]"], "heard!\n")


@posix_only
@pytest.mark.parametrize("sign", ["SIGINT", "SIGKILL"])
def test_a_stuck_worker_neither_delays_ctrl_c_nor_outlives_its_parent(sign, tmp_path):
    with script(tmp_path, ["locked"]) as child:
        worker = psutil.Process(int(child.stderr.readline().split()[1]))
        os.killpg(child.pid, signal.Signals[sign])
        errors = child.communicate(timeout=30)[1]

    assert errors.count("KeyboardInterrupt") == (sign == "SIGINT")
    while worker.is_running() and worker.status() != psutil.STATUS_ZOMBIE:
        time.sleep(0.05)


@posix_only
def test_one_file_can_be_isolated_and_cancelled(tmp_path):
    good, crashing, stuck = grey_photos(tmp_path, ["good", "abort", "blocked"])
    cancelled = threading.Event()

    with GreyStage(MeanModel()) as stage:
        with pytest.raises(HarmfulFileError, match="SIGABRT"):
            isolated(stage, crashing)
        threading.Timer(0.3, cancelled.set).start()
        with pytest.raises(CancelledError):
            isolated(stage, stuck, cancelled.is_set)
        assert np.frombuffer(isolated(stage, good).data)[0] == 0


def test_the_cpu_limit_counts_the_workers_time(tmp_path, monkeypatch):
    class Clock:
        """Time passes only in pauses, and this process uses none."""

        now = 0.0

        def monotonic(self):
            return self.now

        def process_time(self):
            return 0.0

        def sleep(self, seconds):
            self.now += seconds

    clock = Clock()
    monkeypatch.setattr(engine, "time", clock)
    monkeypatch.setenv("KINOSEEK_CORES", "1")
    greys(tmp_path / "warm", ["a"])

    greys(tmp_path / "slow", ["slow"], engine=LocalEngine(cpu=10))  # 0.8 s of work

    assert clock.now == pytest.approx(8, abs=1.5)


@pytest.mark.parametrize(("held_back", "has_room"), [(True, False), (False, True)])
def test_a_seventh_worker_starts_only_while_the_model_keeps_up(held_back, has_room, monkeypatch):
    monkeypatch.setattr(supervisor, "_MIN_FREE_BYTES", 0)
    sixteen = supervisor.Supervisor(16)
    sixteen._reading = [SimpleNamespace(is_held_back=held_back)] * 6

    assert sixteen._has_room() == has_room


def test_a_driver_that_crashes_costs_no_file_and_is_not_tried_again(tmp_path, monkeypatch):
    monkeypatch.setattr(supervisor, "decoding_devices", lambda: ("imitation",))
    local = LocalEngine()

    done = outcomes(stages.DriverStage(), grey_photos(tmp_path, range(2)), MemoryStore(), engine=local)

    assert [outcome.result.data for outcome in done] == [b"software"] * 2
    assert local._supervisor._devices == ()


def test_all_of_64_cores_get_a_worker_while_memory_lasts(monkeypatch):
    many = supervisor.Supervisor(64)
    many._reading = [SimpleNamespace(is_held_back=number < 10) for number in range(63)]

    for gigabytes, has_room in [(64, True), (3, False)]:
        monkeypatch.setattr(supervisor, "available_memory", lambda: gigabytes * 1e9)  # noqa: B023
        assert many._has_room() == has_room
    monkeypatch.setenv("KINOSEEK_CORES", "64")
    assert LocalEngine()._started_supervisor()._max_workers == 64
