"""Cluster and code the records of a new segment."""

import numpy as np

from kinoseek.core.types import Floats
from kinoseek.signals.picture.index import codes
from kinoseek.signals.picture.index.segment import Arrays
from kinoseek.signals.picture.ranking import Ranker
from kinoseek.signals.picture.records import vectors_of

_CLUSTER_RECORDS = 256
_SAMPLES_A_CLUSTER = 40
_CLUSTERED_DIMENSIONS = 192
_PROBES = 64
_CHUNK = 8192


def clustered(tracks: list[int], ranker: Ranker, bank: Floats) -> Arrays:
    """`ranker` holds the records of `tracks`, which are in rising order."""
    from sklearn.cluster import KMeans

    records = ranker.records
    rng = np.random.default_rng(0)
    count = max(1, len(records) // _CLUSTER_RECORDS)
    sample_size = max(count * _SAMPLES_A_CLUSTER, _CHUNK)
    sample = vectors_of(records[rng.permutation(len(records))[:sample_size]])

    # Records are clustered by how they score for captions, which is a small part of how pictures differ.
    _, strengths, axes = np.linalg.svd(bank - bank.mean(0), full_matrices=False)
    lens = (axes.T * strengths)[:, :_CLUSTERED_DIMENSIONS]
    means = KMeans(count, init="random", n_init=1, max_iter=10, random_state=0).fit(sample @ lens)
    centres = np.array([sample[means.labels_ == cluster].sum(0) for cluster in range(count)])
    centres /= np.maximum(np.bincount(means.labels_, minlength=count), 1)[:, None]
    projection = codes.fit_projection(sample - centres[means.labels_], rng)

    probes = bank[:: max(1, len(bank) // _PROBES)]
    coded = np.empty(len(records), codes.CODE)
    coded["typical"] = records["typical"]
    clusters = np.empty(len(records), np.int64)
    variances = np.empty(len(records), np.float32)
    for at in range(0, len(records), _CHUNK):
        part = slice(at, at + _CHUNK)
        vectors = vectors_of(records[part])
        clusters[part] = means.predict(vectors @ lens)
        offsets = vectors - centres[clusters[part]]
        coded["nibbles"][part], coded["scale"][part] = codes.quantise(offsets @ projection.T)
        variances[part] = ((offsets @ probes.T) ** 2).mean(1)

    sizes = np.bincount(clusters, minlength=count)
    order = np.argsort(clusters, kind="stable").astype(np.int32)

    def cluster_means(values: Floats) -> Floats:
        return (np.bincount(clusters, values, count) / np.maximum(sizes, 1)).astype(np.float32)

    return Arrays(
        tracks=np.array(tracks, np.int64),
        bounds=ranker.bounds,
        projection=projection,
        centres=centres,
        typical=cluster_means(coded["typical"]),
        reach=np.sqrt(cluster_means(variances)),
        starts=np.append(0, sizes.cumsum()),
        order=order,
        codes=coded[order],
        records=records,
    )
