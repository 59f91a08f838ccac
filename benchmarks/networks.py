"""Fit and store the small networks that find cuts."""

import json
import warnings
from pathlib import Path

from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from kinoseek.signals.cuts import network

warnings.filterwarnings("ignore", category=ConvergenceWarning)


def fit_network(name, rows, labels, weights=None, *, hidden, alpha, epochs=30):
    """A classifier with one hidden layer, which takes measurements as they are."""
    mean = rows.mean(0)
    deviation = rows.std(0).clip(1e-3)
    classifier = MLPClassifier(
        (hidden,), alpha=alpha, batch_size=512, learning_rate_init=0.004, max_iter=epochs, random_state=0
    )
    classifier.fit((rows - mean) / deviation, labels, sample_weight=weights)
    classifier.coefs_[0] /= deviation[:, None]
    classifier.intercepts_[0] -= mean @ classifier.coefs_[0]
    print(f"{name}: {len(labels)} candidates, {labels.sum()} true, loss {classifier.loss_:.4f}")
    return classifier


def save_network(name, classifier):
    layers = zip(classifier.coefs_, classifier.intercepts_, strict=True)
    stored = [[part.astype(float).round(4).tolist() for part in layer] for layer in layers]
    (Path(network.__file__).parent / "weights" / f"{name}.json").write_text(json.dumps(stored) + "\n")
