"""Errors whose messages are written for the user."""

import errno
from typing import Any

_DRIVE_ERRNO_NAMES = (
    *("EIO", "ENODEV", "ENXIO", "ENOMEDIUM", "ESTALE", "EREMOTEIO", "ESHUTDOWN", "ETIMEDOUT", "ENOTCONN"),
    *("ECONNABORTED", "ECONNRESET", "EHOSTDOWN", "EHOSTUNREACH", "ENETDOWN", "ENETRESET", "ENETUNREACH"),
)
_DRIVE_ERRNOS = {getattr(errno, name) for name in _DRIVE_ERRNO_NAMES if hasattr(errno, name)}
# Not ready, no such path or device on the network, network error, name deleted, time-out, I/O error, unplugged.
_DRIVE_WINERRORS = {21, 53, 55, 59, 64, 121, 1117, 1167}


def is_drive_fault(error: BaseException | None) -> bool:
    """Whether an error says that a drive or a share has gone or is failing, which is no fault of any one file."""
    if not isinstance(error, OSError):
        return False
    return error.errno in _DRIVE_ERRNOS or getattr(error, "winerror", None) in _DRIVE_WINERRORS


class KinoseekError(Exception):
    """Something could not be done; the message names the cause."""


class UsageError(KinoseekError, ValueError):
    """The arguments make no sense, whatever is on disk."""


class MissingExtraError(KinoseekError):
    """A feature needs a package that is not installed unasked."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(f'{feature} needs the {extra} extra. In a clone of kinoseek, run `pip install ".[{extra}]"`.')
        self._feature = feature
        self._extra = extra

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._feature, self._extra)


class MediaError(KinoseekError):
    """A file cannot be read as a video or a photo."""


class NoPictureError(MediaError):
    """A file is sound but holds nothing to look at, so it is skipped rather than failed."""


class HarmfulFileError(MediaError):
    """Reading a file crashed the decoder, used up memory or never ended. Trying it again is slow."""


class ModelError(KinoseekError):
    """A model cannot be found, loaded or used."""


class ModelMismatchError(ModelError):
    """A library was given a model other than the one that made its vectors."""


class DatasetError(KinoseekError):
    """A table or annotation file cannot be read, or its clips cannot all be found."""


class TrainingError(KinoseekError):
    """A run cannot start or go on."""


class EngineError(KinoseekError):
    """The workers, on this machine or in a cluster, cannot be started, reached or used."""


class LibraryError(KinoseekError):
    """A library cannot be opened, read or written."""


class NothingIndexedError(KinoseekError):
    """There is nothing to search where a search was asked for."""


class LibraryBusyError(LibraryError):
    """Another process is writing to the library."""
