"""TensorBoard logs and the loss plot."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure
from tensorboardX import SummaryWriter

from kinoseek.evaluation.metrics import Figures


class Logs:
    """What a run writes for people to watch."""

    def __init__(self, folder: Path, steps_done: int) -> None:
        self._folder = folder
        # Steps after the checkpoint are run again, so their first records are hidden.
        self._writer = SummaryWriter(str(folder / "logs"), purge_step=steps_done + 1 if steps_done else None)

    def add(self, section: str, figures: Figures, step: int) -> None:
        for name, value in figures.items():
            self._writer.add_scalar(f"{section}/{name.replace('@', '')}", value, step)

    def close(self, losses: Sequence[float], validations: Sequence[tuple[int, Figures]]) -> None:
        self._writer.close()
        figure = Figure(figsize=(7, 4), layout="constrained")
        axes = figure.add_subplot(xlabel="step", ylabel="loss")
        axes.plot(range(1, len(losses) + 1), losses, linewidth=0.8, label="training")
        if validations:
            steps = [step for step, _ in validations]
            axes.plot(steps, [figures["loss"] for _, figures in validations], "o-", label="held back")
        axes.legend()
        figure.savefig(self._folder / "loss.png", dpi=120)
