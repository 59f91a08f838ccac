import random
from pathlib import Path

import pytest
from captioners import SENTENCES, ByColour
from footage import save_photo
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

import kinoseek
from kinoseek.captioning import stage
from kinoseek.core.errors import DatasetError
from kinoseek.core.types import Clip
from kinoseek.evaluation import captions as task
from kinoseek.models.naming import ModelRef


@pytest.mark.parametrize("seed", range(5))
def test_the_figures_are_those_of_cocos_own_code(seed):
    rng = random.Random(seed)

    def sentence():
        return " ".join(
            rng.choices(["a", "man", "dog", "runs", "on", "grass"], [6, 5, 3, 2, 1, 1], k=rng.randint(1, 14))
        )

    references = {Clip(Path(str(number))): [sentence() for _ in range(rng.randint(1, 6))] for number in range(30)}
    written = {clip: [sentence()] for clip in references}

    figures = task.caption_trials({clip: f"{text.title()}." for clip, [text] in written.items()}, references).figures()

    assert figures["CIDEr"] == pytest.approx(100 * Cider().compute_score(references, written)[0])
    assert figures["BLEU-4"] == pytest.approx(100 * Bleu().compute_score(references, written)[0][3])
    assert figures["ROUGE-L"] == pytest.approx(100 * Rouge().compute_score(references, written)[0])
    assert figures["short"] == pytest.approx(100 * sum(len(text.split()) <= 4 for [text] in written.values()) / 30)


def test_words_are_split_as_in_the_penn_treebank():
    assert " ".join(task.tokens_of("The man's T-shirt isn't \"3.5\", is it?")) == "the man 's t-shirt is n't 3.5 is it"


def test_two_captioners_are_scored_and_compared(tmp_path, monkeypatch):
    monkeypatch.setattr(stage, "local_model", lambda name, bulk: ByColour(name))
    monkeypatch.setattr(task, "resolve", lambda name: ModelRef(name, "1"))
    lines = [f"{save_photo(tmp_path / f'{name}.png', name).name},{text}" for name, text in SENTENCES.items()]
    table = tmp_path / "test.csv"
    table.write_text("\n".join(["path,caption", *lines]))
    report = tmp_path / "report.html"

    good, poor = kinoseek.eval(table, task="captions", against="poor", settings={"caption_frames": 1}, report=report)

    assert [round(good["captions"][name]) for name in ("CIDEr", "BLEU-4", "ROUGE-L")] == [1000, 100, 100]
    assert good.intervals["captions"]["words"] == (7, 7)
    assert poor.comparison["captions"]["difference"] == pytest.approx(-1000) and "CIDEr" in report.read_text("utf-8")
    table.write_text(f"path,caption\n{lines[0]}")
    with pytest.raises(DatasetError, match="two clips"):
        kinoseek.eval(table, task="captions")
