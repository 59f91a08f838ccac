"""Errors whose messages are written for the user."""


class KinoseekError(Exception):
    """Something could not be done; the message names the cause."""


class UsageError(KinoseekError, ValueError):
    """The arguments make no sense, whatever is on disk."""


class MissingExtraError(KinoseekError):
    """A feature needs a package that is not installed unasked."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(f'{feature} needs the {extra} extra. In a clone of kinoseek, run `pip install ".[{extra}]"`.')


class MediaError(KinoseekError):
    """A file cannot be read as a video or a photo."""


class NoPictureError(MediaError):
    """A file is sound but holds nothing to look at, so it is skipped rather than failed."""


class ModelError(KinoseekError):
    """A model cannot be found, loaded or used."""


class ModelMismatchError(ModelError):
    """A library was given a model other than the one that made its vectors."""


class DatasetError(KinoseekError):
    """A table or annotation file cannot be read, or its clips cannot all be found."""


class TrainingError(KinoseekError):
    """A run cannot start or go on."""


class EngineError(KinoseekError):
    """A cluster cannot be started, reached or used."""


class LibraryError(KinoseekError):
    """A library cannot be opened, read or written."""


class NothingIndexedError(KinoseekError):
    """There is nothing to search where a search was asked for."""


class LibraryBusyError(LibraryError):
    """Another process is writing to the library."""
