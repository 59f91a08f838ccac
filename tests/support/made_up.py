"""Assets entered straight into a catalogue, with given vectors. Their files do not exist."""

import numpy as np

from kinoseek.core.database import number_of
from kinoseek.core.types import MediaInfo
from kinoseek.library.locations import Location
from kinoseek.library.volumes import Root
from kinoseek.signals.picture.records import record_type, set_vectors

SECONDS_A_RECORD = 2


def add_video(library, root, path, vectors):
    catalogue = library.catalogue
    encoder = library.encoder
    catalogue.settings.set(model=encoder.ref.name, revision=encoder.ref.revision)
    volumes = [volume for volume in catalogue.volumes.all() if volume.roots[0].path == str(root)]
    volume = volumes[0] if volumes else catalogue.volumes.add(root.name, Root(str(root), None))

    records = np.zeros(len(vectors), record_type(encoder.spec.dim))
    set_vectors(records, vectors, encoder.bank, encoder.bank_id)
    records["start"] = records["time"] = SECONDS_A_RECORD * np.arange(len(vectors))
    records["end"] = records["start"] + SECONDS_A_RECORD
    asset = catalogue.assets.add(path, path, MediaInfo("video", SECONDS_A_RECORD * len(vectors), 64, 64), 0)
    catalogue.tracks.put(asset, "picture", "made up", records.tobytes())
    catalogue.locations.add(
        Location(0, volume.id, path, asset, "indexed", None, "", "", number_of(str(root)), path, None)
    )
    return asset
