"""A scorer: the character error rate of a CTC recogniser. benchctl adds two folders to its arguments."""

import csv
import itertools
import json
import sys
from pathlib import Path

import numpy as np


def edits(said: str, true: str) -> int:
    row = list(range(len(true) + 1))
    for count, letter in enumerate(said, 1):
        above, row = row, [count]
        for at, wanted in enumerate(true):
            row.append(min(above[at] + (letter != wanted), above[at + 1] + 1, row[at] + 1))
    return row[-1]


truth, outputs = json.loads(Path(sys.argv[1]).read_text()), Path(sys.argv[2])
with (outputs / "inputs.csv").open(encoding="utf-8") as inputs:
    for row in csv.DictReader(inputs):
        (scores,) = np.load(outputs / f"{row['number']}.npz").values()
        said = "".join(truth["alphabet"][best] for best, _ in itertools.groupby(scores[0].argmax(1)))
        true = truth["texts"][Path(row["name"]).name]
        print(json.dumps({"cer": [edits(said.strip(), true), len(true)]}))
