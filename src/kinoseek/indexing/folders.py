"""Remember the folders that were indexed, and which optional signals were asked for in each."""

from collections.abc import Mapping, Sequence

from kinoseek.indexing.placing import Placer
from kinoseek.library.catalogue import Catalogue
from kinoseek.library.mounts import Mount, path_within
from kinoseek.library.volumes import IndexedFolder


class RememberedSignals:
    """What one run asks for, and otherwise what earlier runs asked for in a file's folder or above it."""

    def __init__(
        self, catalogue: Catalogue, placer: Placer, choices: Mapping[str, bool], folders: Sequence[str]
    ) -> None:
        self._choices = choices
        known = {(folder.volume, folder.path): folder for folder in catalogue.volumes.folders()}
        for name in folders:
            mount, path = placer.place(name)
            known.setdefault((mount.volume.id, path), IndexedFolder(mount.volume.id, path, frozenset()))
        mounts: dict[int, Mount] = {mount.volume.id: mount for mount in placer.mounts}
        self._asked: dict[str, frozenset[str]] = {}  # by absolute folder
        for folder in (folder for folder in known.values() if folder.volume in mounts):
            name = mounts[folder.volume].absolute(folder.path)
            if any(path_within(top, name) is not None for top in folders):
                turned_on = {signal for signal, is_on in choices.items() if is_on}
                folder = folder._replace(signals=folder.signals.difference(choices) | turned_on)
                catalogue.volumes.put_folder(folder)
            if folder.signals:
                self._asked[name] = folder.signals

    def asking_for(self, signal: str, files: dict[str, int]) -> dict[str, int]:
        """Those of some files for which a signal is asked for."""
        if signal in self._choices:
            return files if self._choices[signal] else {}
        tops = [top for top, signals in self._asked.items() if signal in signals]
        return {name: files[name] for top in tops for name in files if path_within(top, name) is not None}
