"""Prints seeded cases as JSON, each with the figure that another library gives for it."""

import json
from typing import Any

import jiwer
import numpy as np
from pycocotools import mask  # type: ignore[import-untyped]
from scipy.optimize import brentq  # type: ignore[import-untyped]
from scipy.stats import norm  # type: ignore[import-untyped]
from statsmodels.stats.proportion import proportion_confint  # type: ignore[import-untyped]

CASES = 200
WORDS = ["the", "The", "cat", "cat,", "CAT!", "it's", "its", "café", "Café.", "sat", "on", "42", "mat?"]

Case = dict[str, Any]


def boxes(rng: np.random.Generator) -> Case:
    """Each box is its left, top, width and height."""
    pair = np.hstack([rng.uniform(-20, 20, (2, 2)), rng.uniform(1, 60, (2, 2))])
    return {"pair": pair.tolist(), "iou": float(mask.iou(pair[:1], pair[1:], [0])[0, 0])}


def masks(rng: np.random.Generator) -> Case:
    first = rng.integers(0, 4, rng.integers(2, 12, 2))
    second = np.where(rng.random(first.shape) < rng.random(), rng.integers(0, 5, first.shape), first)
    ious = {}
    for label in np.setdiff1d([first, second], [0]):
        a, b = (mask.encode(np.asfortranarray(labels == label, dtype=np.uint8)) for labels in (first, second))
        ious[int(label)] = float(mask.iou([a], [b], [0])[0, 0])
    return {"pair": [first.ravel().tolist(), second.ravel().tolist()], "ious": ious}


def transcripts(rng: np.random.Generator) -> Case:
    """Several recordings, whose errors are pooled."""
    count = rng.integers(1, 4)
    said, heard = ([" ".join(rng.choice(WORDS, rng.integers(least, 12))) for _ in range(count)] for least in (1, 0))
    unpunctuate = jiwer.RemovePunctuation()  # type: ignore[no-untyped-call]
    clean = jiwer.Compose([jiwer.ToLowerCase(), unpunctuate, jiwer.ReduceToListOfListOfWords()])
    return {"pair": [said, heard], "wer": jiwer.wer(said, heard, clean, clean)}


def vectors(rng: np.random.Generator) -> Case:
    a = rng.standard_normal(rng.integers(1, 100)) * 10.0 ** rng.integers(-6, 6)
    b = a * rng.uniform(-1, 2) + rng.standard_normal(a.shape) * a.std()
    return {"pair": [a.tolist(), b.tolist()], "cosine": float(a @ b / np.linalg.norm(a) / np.linalg.norm(b))}


def shares(rng: np.random.Generator) -> Case:
    inputs, confidence = int(rng.integers(1, 500)), rng.uniform(0.5, 0.999)
    wrong = int(rng.binomial(inputs, rng.choice([0, 0.02, 0.5, 1])))
    interval = proportion_confint(wrong, inputs, 1 - confidence, "wilson")
    return {"pair": [wrong, inputs], "confidence": confidence, "interval": list(map(float, interval))}


def drops(rng: np.random.Generator) -> Case:
    """Tango's interval, with each likeliest share found by SciPy's root finder and not by his closed form."""
    inputs, confidence = int(rng.integers(10, 500)), rng.uniform(0.5, 0.999)
    lost, won, same = map(int, rng.multinomial(inputs, rng.dirichlet([0.5, 0.5, 8])))
    z, centre, tiny = norm.ppf((1 + confidence) / 2), (lost - won) / inputs, 1e-13

    def score(drop: float) -> float:
        def slope(share: float) -> float:
            return lost / (share + drop) + won / share - 2 * same / (1 - 2 * share - drop)

        least, most = max(0, -drop) + tiny, (1 - drop) / 2 - tiny
        share = brentq(slope, least, most, xtol=tiny) if slope(least) > 0 else least
        return float((lost - won - inputs * drop) / np.sqrt(inputs * (2 * share + drop * (1 - drop))))

    interval = [brentq(lambda at: score(at) - z, -0.999, centre), brentq(lambda at: score(at) + z, centre, 0.999)]
    return {"pair": [[lost, won], [same, 0]], "confidence": confidence, "interval": interval}


def main() -> None:
    rng = np.random.default_rng(0)
    makers = (boxes, masks, transcripts, vectors, shares, drops)
    print(json.dumps({make.__name__: [make(rng) for _ in range(CASES)] for make in makers}))


if __name__ == "__main__":
    main()
