"""Search videos and photos by text. Each command is a function of the same name here."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kinoseek.collection.collect import CollectReport as CollectReport
    from kinoseek.collection.collect import collect as collect
    from kinoseek.curation.curate import CurateReport as CurateReport
    from kinoseek.curation.curate import curate as curate
    from kinoseek.curation.narration import transcript as transcript
    from kinoseek.curation.shots import shots as shots
    from kinoseek.datasets.reading import read_dataset as read_dataset
    from kinoseek.datasets.table import Dataset as Dataset
    from kinoseek.demo import make_sample as make_sample
    from kinoseek.diagnosis import Diagnosis as Diagnosis
    from kinoseek.diagnosis import doctor as doctor
    from kinoseek.errors import KinoseekError as KinoseekError
    from kinoseek.evaluation.evaluate import Evaluation as Evaluation
    from kinoseek.evaluation.evaluate import eval as eval
    from kinoseek.evaluation.labels import Labelled as Labelled
    from kinoseek.evaluation.labels import classify as classify
    from kinoseek.evaluation.steps import Located as Located
    from kinoseek.evaluation.steps import locate as locate
    from kinoseek.exporting.export import ExportReport as ExportReport
    from kinoseek.exporting.export import export as export
    from kinoseek.library.api import forget as forget
    from kinoseek.library.api import index as index
    from kinoseek.library.api import search as search
    from kinoseek.library.api import status as status
    from kinoseek.library.catalogue import FileStatus as FileStatus
    from kinoseek.library.hits import Hit as Hit
    from kinoseek.library.indexing import IndexReport as IndexReport
    from kinoseek.library.library import Library as Library
    from kinoseek.library.scope import Filter as Filter
    from kinoseek.media.subtitles import Cue as Cue
    from kinoseek.pipeline.progress import Progress as Progress
    from kinoseek.stages.shots import Shot as Shot
    from kinoseek.training.recipe import recipe as recipe
    from kinoseek.training.train import TrainReport as TrainReport
    from kinoseek.training.train import train as train
    from kinoseek.web.server import serve as serve

# Imported on first use, so that a search does not pay for training's libraries.
_EXPORTS = {
    "collection.collect": ["CollectReport", "collect"],
    "curation.curate": ["CurateReport", "curate"],
    "curation.narration": ["transcript"],
    "curation.shots": ["shots"],
    "datasets.reading": ["read_dataset"],
    "datasets.table": ["Dataset"],
    "demo": ["make_sample"],
    "diagnosis": ["Diagnosis", "doctor"],
    "errors": ["KinoseekError"],
    "evaluation.evaluate": ["Evaluation", "eval"],
    "evaluation.labels": ["Labelled", "classify"],
    "evaluation.steps": ["Located", "locate"],
    "exporting.export": ["ExportReport", "export"],
    "library.api": ["forget", "index", "search", "status"],
    "library.catalogue": ["FileStatus"],
    "library.hits": ["Hit"],
    "library.indexing": ["IndexReport"],
    "library.library": ["Library"],
    "library.scope": ["Filter"],
    "media.subtitles": ["Cue"],
    "pipeline.progress": ["Progress"],
    "stages.shots": ["Shot"],
    "training.recipe": ["recipe"],
    "training.train": ["TrainReport", "train"],
    "web.server": ["serve"],
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names}

if not TYPE_CHECKING:
    __all__ = sorted(_MODULE_OF.keys() - {"eval"})  # `import *` must not hide the built-in

    def __getattr__(name: str) -> Any:
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'kinoseek' has no attribute {name!r}")
        return getattr(importlib.import_module(f"kinoseek.{_MODULE_OF[name]}"), name)

    def __dir__() -> list[str]:
        return sorted(_MODULE_OF)
