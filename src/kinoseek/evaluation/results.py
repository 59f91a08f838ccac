"""What `eval` returns, and how trials become it."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypedDict, TypeVar

from kinoseek.core.types import Integers
from kinoseek.evaluation.metrics import AT_IOU, Figures, intervals, paired_p_value
from kinoseek.evaluation.trials import Sections, Trials

TRAINING_SET = "training_set_"  # before the name of each section, where every clip was trained on

Value = TypeVar("Value")
Interval = tuple[float, float]
ByFigure = dict[str, Value | dict[str, Value]]  # a figure of `moments` has a value for each IoU
Settings = dict[str, Any]  # JSON values by name; each task adds its own


class Comparison(TypedDict):
    """A second model less the first, in one figure."""

    measure: str
    difference: float
    interval: Interval
    p_value: float


@dataclass
class Evaluation:
    """One model's figures by section, such as `text_to_video`, `classification`, `moments` or `generation`.

    `evaluation["text_to_video"]["R@1"]` reads one, and `evaluation["moments"]["R@1"]["0.5"]` one at an IoU.
    """

    figures: dict[str, ByFigure[float]]
    intervals: dict[str, ByFigure[Interval]]  # 95%
    settings: Settings
    published: list[dict[str, str | float]] = field(default_factory=list)
    comparison: dict[str, Comparison] = field(default_factory=dict)  # against the first model

    @classmethod
    def of_trials(cls, sections: Sections, settings: Settings) -> "Evaluation":
        return cls(
            {name: _nested(trials.figures()) for name, trials in sections.items()},
            {name: _nested(intervals(trials.figures_of, trials.groups)) for name, trials in sections.items()},
            settings,
        )

    def __getitem__(self, section: str) -> ByFigure[float]:
        return self.figures[section]

    def row(self, section: str) -> dict[str, tuple[float, Interval | None]]:
        """A section's figures with their intervals, one to a name, as a table shows them."""
        bounds = _flat(self.intervals[section])
        return {name: (value, bounds.get(name)) for name, value in _flat(self.figures[section]).items()}

    def to_json(self) -> dict[str, object]:
        fields = dataclasses.asdict(self)
        return fields.pop("figures") | {name: value for name, value in fields.items() if value}


def compare(first: Trials, second: Trials) -> Comparison:
    measure = first.headline

    def difference(which: Integers) -> Figures:
        return {measure: second.figures_of(which)[measure] - first.figures_of(which)[measure]}

    return Comparison(
        measure=measure,
        difference=second.figures()[measure] - first.figures()[measure],
        interval=intervals(difference, first.groups)[measure],
        p_value=paired_p_value(second.merits - first.merits, first.groups),
    )


def _nested(flat: Mapping[str, Value]) -> ByFigure[Value]:
    by_iou: dict[str, dict[str, Value]] = {}
    plain = {}
    for full_name, value in flat.items():
        name, _, iou = full_name.partition(AT_IOU)
        if iou:
            by_iou.setdefault(name, {})[iou] = value
        else:
            plain[name] = value
    return {**by_iou, **plain}


def _flat(nested: ByFigure[Value]) -> dict[str, Value]:
    flat: dict[str, Value] = {}
    for name, value in nested.items():
        if isinstance(value, dict):
            flat |= {f"{name}{AT_IOU}{iou}": each for iou, each in value.items()}
        else:
            flat[name] = value
    return flat
