"""An unsupported machine is told so before anything is installed."""

import platform
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import machine
import pytest

ROOT = Path(__file__).resolve().parents[1]


@pytest.mark.parametrize(
    ("system", "processor", "release", "told"),
    [
        ("Darwin", "arm64", "14.0", None),
        ("Darwin", "arm64", "26.1", None),
        ("Darwin", "arm64", "13.7.4", "macOS 14 or later"),
        ("Darwin", "x86_64", "15.2", "Intel Mac"),
        ("Linux", "x86_64", "2.28", None),
        ("Linux", "x86_64", "2.9", "glibc 2.28 or later"),
        ("Linux", "aarch64", "2.31", "glibc 2.35 or later"),
        ("Linux", "x86_64", "", "Alpine"),
        ("Linux", "armv7l", "2.36", "armv7l"),
        ("Windows", "amd64", "11", None),
        ("Windows", "arm64", "11", "Windows on Arm"),
        ("FreeBSD", "amd64", "14", "FreeBSD"),
    ],
)
def test_machines(system, processor, release, told, monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: system)
    monkeypatch.setattr(platform, "machine", lambda: processor)
    monkeypatch.setattr(platform, "mac_ver", lambda: (release, ("", "", ""), processor))
    monkeypatch.setattr(platform, "libc_ver", lambda: ("glibc" if release else "", release))
    monkeypatch.setattr(sysconfig, "get_platform", lambda: f"win-{processor}")

    reason = machine.why_unsupported()

    assert reason is None if told is None else told in reason


@pytest.mark.parametrize("script", ["quickstart", "setup", "test"])
def test_each_script_refuses_an_intel_mac_before_it_installs(script, tmp_path):
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    as_intel_mac = (
        "import platform, runpy;"
        "platform.system = lambda: 'Darwin';"
        "platform.machine = lambda: 'x86_64';"
        f"runpy.run_path({script!r})"
    )

    done = subprocess.run(
        [sys.executable, "-c", as_intel_mac], cwd=tmp_path / "scripts", capture_output=True, text=True
    )

    assert done.returncode == 1
    assert done.stderr.startswith("kinoseek does not run on an Intel Mac")
    assert not (tmp_path / ".venv").exists()
