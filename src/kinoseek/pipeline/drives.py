"""Tell whose fault an error is: the file's, its drive's, or ours."""

import errno
import os
import shutil
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from kinoseek.core.errors import MediaError, is_drive_fault
from kinoseek.core.patience import Check, no_answer, watched
from kinoseek.core.remote import Remote
from kinoseek.core.types import Clip
from kinoseek.media.identity import Stamp, stamp

SourceError = MediaError | OSError

PROBE_SECONDS = 10.0  # on top of the time that a file on the drive has already had
_MAX_STALLS = 3  # files in a row that never answer, after which their drive is taken for hung
_REMOTE_STAMPS = 32  # at once: in object storage, each is a request
# A failed read names no file. These errors, and those of drives, are the ones that a read can give.
_READ_ERRNOS = {errno.EACCES, errno.EPERM, errno.EISDIR, errno.EINVAL, errno.EBADMSG, errno.ENOENT, errno.EDEADLK}
_RESOURCE_ERRNOS = {errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.ENOSPC, errno.EDQUOT, errno.EAGAIN}


def is_about_source(error: OSError, clip: Clip) -> bool:
    """Whether it came of reading the clip's file, or one beside it, and not of this machine's own troubles."""
    if error.errno in _RESOURCE_ERRNOS:
        return False
    if not isinstance(error.filename, str | bytes | os.PathLike):
        return isinstance(clip.path, Remote) or is_drive_fault(error) or error.errno in _READ_ERRNOS
    named = Path(os.path.abspath(os.fsdecode(error.filename)))
    for path in filter(None, (clip.path, clip.proxy)):
        source = Path(os.path.abspath(path))
        is_related = named.name.startswith(source.stem) or named.suffix == source.suffix  # a sidecar, or a frame
        if named in source.parents or (named.parent == source.parent and is_related):
            return True
    return False


class Drives:
    """What one run has learnt of the drives that it reads. No method blocks for long, or waits twice for a drive.

    `check_running` raises when the run is stopping.
    """

    def __init__(self, check_running: Check = lambda: None) -> None:
        self._check_running = check_running
        self._hung_folders: list[Path] = []
        self._stalled_folders: list[tuple[int, Path]] = []  # with their devices; since a file was last read whole
        self._probing = threading.Lock()

    def check(self, path: Path) -> None:
        """Raise if the run is stopping, or if the file's drive is known to hang."""
        self._check_running()
        if self._is_hung(path):
            raise no_answer()

    def note_success(self) -> None:
        self._stalled_folders = []

    def stamp(self, path: Path) -> Stamp:
        self.check(path)
        return watched(lambda progressed: stamp(path), lambda: self.check(path))

    def stamps(self, paths: Sequence[Path]) -> Iterator[Stamp | SourceError]:
        """For each path, its stamp or the reason why it has none."""
        if any(isinstance(path, Remote) for path in paths):
            with ThreadPoolExecutor(_REMOTE_STAMPS) as pool:
                yield from pool.map(self._stamp_or_error, paths)
            return
        done = 0
        while done < len(paths):  # one thread for them all, unless one of them hangs it
            found: list[Stamp | SourceError] = []
            try:
                watched(lambda progressed: self._add_stamps(paths[done:], found, progressed), self._check_running)  # noqa: B023
            except TimeoutError as error:
                found = list(found)
                found.append(self.blame(paths[done + len(found)], error))
            yield from found
            done += len(found)

    def blame(self, path: Path, error: SourceError) -> SourceError:
        """The error to report for a file: one of the drive if that has gone, else one of the file."""
        if isinstance(path, Remote):
            is_unreachable = isinstance(error, OSError) and "NETWORK_CONNECTION" in str(error)
            return OSError(errno.EHOSTUNREACH, str(error)) if is_unreachable else error
        if isinstance(error, TimeoutError):
            return self._blame_stall(path)
        if isinstance(error, FileNotFoundError):
            try:
                return watched(lambda progressed: _blame_absence(path, error), self._check_running, PROBE_SECONDS)
            except TimeoutError:
                return self._blame_stall(path)
        return error

    def _is_hung(self, path: Path) -> bool:
        return any(path.absolute().is_relative_to(folder) for folder in self._hung_folders)

    def _stamp_or_error(self, path: Path) -> Stamp | SourceError:
        try:
            return self.stamp(path)
        except (MediaError, OSError) as error:
            return self.blame(path, error)

    def _add_stamps(self, paths: Sequence[Path], found: list[Stamp | SourceError], progressed: Check) -> None:
        for path in paths:
            result: Stamp | SourceError
            try:
                result = no_answer() if self._is_hung(path) else stamp(path)
            except FileNotFoundError as error:
                result = _blame_absence(path, error)
            except (MediaError, OSError) as error:
                result = error
            progressed()
            found.append(result)

    def _blame_stall(self, path: Path) -> SourceError:
        with self._probing:
            if not self._is_hung(path):
                self._hung_folders += self._find_hung_folder(path.absolute())
        if self._is_hung(path):
            return no_answer()
        return MediaError("reading it never returns, though its drive answers")

    def _find_hung_folder(self, path: Path) -> list[Path]:
        """The highest folder above a stalled file that is taken for hung, if there is one."""
        device = 0
        for folder in reversed(path.parents):
            try:
                device = watched(lambda progressed: _probe(folder), self._check_running, PROBE_SECONDS)  # noqa: B023
            except OSError as error:
                if is_drive_fault(error):
                    return [folder]
        # A share may answer for its folders from a cache, and for no file.
        self._stalled_folders.append((device, path.parent))
        stalled = [folder for on, folder in self._stalled_folders if on == device]
        return [Path(os.path.commonpath(stalled))] if len(stalled) >= _MAX_STALLS else []


def _probe(folder: Path) -> int:
    """A folder's device. Asking for the free space reaches a share's server, which a `stat` may not."""
    shutil.disk_usage(folder)
    return folder.stat().st_dev


def _blame_absence(path: Path, error: FileNotFoundError) -> OSError:
    """A drive that is taken away leaves no folder, or an empty one where it was mounted."""
    try:
        with os.scandir(path.parent) as entries:
            is_gone = next(entries, None) is None
    except OSError as other:
        is_gone = isinstance(other, FileNotFoundError) or is_drive_fault(other)
    return OSError(errno.ENODEV, "its drive or folder is gone", str(path)) if is_gone else error
