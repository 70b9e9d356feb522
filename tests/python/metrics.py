"""Prints seeded cases as JSON, each with the figure that pycocotools, jiwer or numpy gives for it."""

import json
from typing import Any

import jiwer
import numpy as np
from pycocotools import mask  # type: ignore[import-untyped]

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


def main() -> None:
    rng = np.random.default_rng(0)
    makers = (boxes, masks, transcripts, vectors)
    print(json.dumps({make.__name__: [make(rng) for _ in range(CASES)] for make in makers}))


if __name__ == "__main__":
    main()
