"""The real command and the real server, each in a process of its own."""

import contextlib
import json
import re
import signal
import subprocess
import sys
from pathlib import Path

from systems import IS_WINDOWS

SHARED = Path(__file__).resolve().parents[3] / "shared"


class Finished:
    def __init__(self, done):
        self.status, self.output, self.errors = done.returncode, done.stdout, done.stderr

    @property
    def rows(self):
        assert self.status == 0, self.errors
        return [json.loads(line) for line in self.output.splitlines()]


def command(*args):
    return [sys.executable, "-m", "kinoseek", *map(str, args)]


def run(*args, stdin="", **options):
    """The real command, in a process of its own."""
    options |= {"input": stdin, "capture_output": True, "text": True, "errors": "replace"}
    return Finished(subprocess.run(command(*args), check=False, **options))


@contextlib.contextmanager
def serving(*args, **options):
    """The real server, on a free loopback port. Gives its address."""
    arguments = command("serve", "--no-open", "--port", 0, *args)
    if IS_WINDOWS:  # only a process group can be interrupted there
        options["creationflags"] = subprocess.CREATE_NEW_PROCESS_GROUP
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, errors="replace", **options) as child:
        try:
            yield next(found[0] for line in child.stderr if (found := re.search(r"http://[\d.:]+", line)))
        finally:
            child.send_signal(signal.CTRL_BREAK_EVENT if IS_WINDOWS else signal.SIGINT)
            errors = child.communicate(timeout=30)[1]
    assert "Traceback" not in errors, errors
