"""Which machines kinoseek runs on: those for which torch, OpenVINO and PyAV all publish builds.

Like the scripts beside it, this must parse on an old Python, so that it can say that the Python is too old.
"""

import platform
import sys
import sysconfig

MIN_PYTHON = (3, 11)
MIN_MACOS = (14,)
MIN_GLIBC = {"x86_64": (2, 28), "aarch64": (2, 35)}


def why_unsupported():
    """A sentence that says why kinoseek cannot run here, or None if it can."""
    if sys.version_info < MIN_PYTHON:
        return f"kinoseek needs Python {_text(MIN_PYTHON)} or later, and this is {platform.python_version()}."
    if sys.maxsize < 2**32:
        return "kinoseek needs a 64-bit Python, and this one has 32 bits."
    checks = {"Darwin": _why_not_this_mac, "Linux": _why_not_this_linux, "Windows": _why_not_this_windows}
    if platform.system() not in checks:
        return f"kinoseek runs on Linux, macOS and Windows, and this is {platform.system()}."
    return checks[platform.system()]()


def _why_not_this_mac():
    if platform.machine() != "arm64":
        return (
            "kinoseek does not run on an Intel Mac, because torch and OpenVINO are no longer built for it. "
            "If this Mac has Apple silicon, use a Python that is built for arm64."
        )
    release = platform.mac_ver()[0]
    if _numbers(release) < MIN_MACOS:
        return f"kinoseek needs macOS {_text(MIN_MACOS)} or later, as torch and PyAV do, and this is macOS {release}."
    return None


def _why_not_this_linux():
    needed = MIN_GLIBC.get(platform.machine())
    if needed is None:
        return f"kinoseek needs an x86-64 or 64-bit Arm processor, and this is {platform.machine()}."
    library, release = platform.libc_ver()
    if library != "glibc" or _numbers(release) < needed:
        found = f"glibc {release}" if library == "glibc" else "another C library, as Alpine does"
        return f"kinoseek needs glibc {_text(needed)} or later, and this Linux has {found}."
    return None


def _why_not_this_windows():
    # `platform.machine` names the processor, but an Arm one can run an x86-64 Python.
    if sysconfig.get_platform() != "win-amd64":
        return "OpenVINO is not built for Windows on Arm. Use a Python that is built for x86-64."
    return None


def _numbers(release):
    return tuple(int(part) for part in release.split("."))


def _text(numbers):
    return ".".join(map(str, numbers))
