"""What differs between the systems that the tests run on."""

import os
import sys

import pytest

IS_WINDOWS = sys.platform == "win32"
posix_only = pytest.mark.skipif(IS_WINDOWS, reason="needs what Windows lacks, such as signals, terminals or bash")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc, or a drive that minds letter case")

# Only Linux lets a file's name hold a byte that is not text, and Windows forbids markup and control characters too.
ODD_LETTER = "\udce9" if sys.platform == "linux" else "é"


def allowed(name):
    """A file name, without the characters that this system forbids."""
    return "".join(letter for letter in name if not IS_WINDOWS or (letter >= " " and letter not in '<>:"|?*'))


def make_pipe(path):
    """A named pipe among files. Where there is no such thing, the rest of the test is skipped."""
    if IS_WINDOWS:
        pytest.skip("Windows has no pipes among files")
    os.mkfifo(path)
