"""The programs that the tests need besides Python's, and how each system installs them."""

import os
import shutil
import sys
from typing import NamedTuple

from environment import run


class Program(NamedTuple):
    names: tuple  # of its executable; any will do
    apt: str
    brew: str
    winget: str


NEEDED = [
    # The independent answer for our decoding.
    Program(("ffmpeg",), apt="ffmpeg", brew="ffmpeg", winget="Gyan.FFmpeg"),
    # Makes speech.
    Program(("espeak-ng",), apt="espeak-ng", brew="espeak-ng", winget="eSpeak-NG.eSpeak-NG"),
    # Browsers, in which the page is used.
    Program(("chromium", "chrome", "Google Chrome"), apt="chromium", brew="google-chrome", winget="Google.Chrome"),
    Program(("firefox-esr", "firefox"), apt="firefox-esr", brew="firefox", winget="Mozilla.Firefox"),
    # Fetches the page's type checker and linter.
    Program(("npm",), apt="npm", brew="node", winget="OpenJS.NodeJS.LTS"),
]

# Where installers put programs without adding them to the PATH of a terminal that is already open.
USUAL_FOLDERS = {
    "darwin": ["/Applications/Google Chrome.app/Contents/MacOS", "/Applications/Firefox.app/Contents/MacOS"],
    "win32": [
        r"%LOCALAPPDATA%\Microsoft\WinGet\Links",
        r"%ProgramFiles%\eSpeak NG",
        r"%ProgramFiles%\Google\Chrome\Application",
        r"%ProgramFiles%\Mozilla Firefox",
        r"%ProgramFiles%\nodejs",
    ],
}


def install_missing():
    """Put every needed program on this process's PATH, installing those that are absent."""
    folders = map(os.path.expandvars, USUAL_FOLDERS.get(sys.platform, []))
    os.environ["PATH"] = os.pathsep.join([os.environ["PATH"], *folders])
    if _missing():
        _install(_missing())
    if _missing():
        names = ", ".join(program.names[0] for program in _missing())
        sys.exit(f"The tests need {names}. Install what is absent, then run this again in a new terminal.")


def _missing():
    return [program for program in NEEDED if not any(map(shutil.which, program.names))]


def _install(programs):
    if shutil.which("apt-get"):
        sudo = [] if os.geteuid() == 0 else ["sudo"]
        apt = [*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
        run(*apt, "update")
        run(*apt, "install", "--yes", *(program.apt for program in programs))
    elif shutil.which("brew"):
        run("brew", "install", *(program.brew for program in programs))
    elif shutil.which("winget"):
        for program in programs:
            run("winget", "install", "--exact", "--id", program.winget)
