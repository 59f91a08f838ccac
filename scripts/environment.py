"""The clone's virtual environment, `.venv`."""

import os
import subprocess
import sys
from pathlib import Path

from machine import why_unsupported

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PROGRAMS = VENV / ("Scripts" if os.name == "nt" else "bin")
TESTED_TORCH = "torch==2.13.0"  # naming the release also lets pip use a CPU build where one is at hand


def set_up(extras=""):
    """Install kinoseek with these extras, unless that is up to date."""
    done_mark = VENV / f"installed-{extras or 'core'}"
    if done_mark.exists() and done_mark.stat().st_mtime > (ROOT / "pyproject.toml").stat().st_mtime:
        return
    refuse_unsupported_machine()
    print("Installing kinoseek into .venv", file=sys.stderr)
    if not (PROGRAMS / ("pip.exe" if os.name == "nt" else "pip")).exists():
        run(sys.executable, "-m", "venv", VENV)
    # Most modules are never imported, and compiling them all would double the time that this takes.
    options = ["--quiet", "--no-compile", "--prefer-binary"]
    package = f".[{extras}]" if extras else "."
    pip = [PROGRAMS / "python", "-m", "pip"]
    run(*pip, "install", *options, TESTED_TORCH, "--editable", package, cwd=ROOT, stdout=sys.stderr)
    done_mark.touch()


def refuse_unsupported_machine():
    reason = why_unsupported()
    if reason:
        sys.exit(reason)


def run(*command, **options):
    """Run a command, and end this script with its exit status if it fails."""
    process = subprocess.Popen([os.fspath(part) for part in command], **options)
    while process.returncode is None:
        try:
            process.wait()
        except KeyboardInterrupt:
            continue  # the command got it too, and stops in its own time
    if process.returncode:
        sys.exit(process.returncode)
