"""`write FOLDER` makes a BEIR folder with tied documents. `score FOLDER OUTPUTS` gives pytrec_eval's figures for an arm."""

import csv
import json
import random
import re
import sys
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import pytrec_eval

folder, rng = Path(sys.argv[2]), random.Random(0)
texts = rng.sample(
    sorted(set(re.findall(r"(?<=\. )[A-Z][^.]{40,90}\.", " ".join(" ".join(topics.values()).split())))), 150
)
# Each of the first twenty comes three times, and only one copy is relevant.
documents = {f"d{number}": text for number, text in enumerate(texts + texts[:20] * 2)}
queries = {f"q{number}": " ".join(rng.sample(text.split(), 3)) for number, text in enumerate(texts[:30])}
judged = {f"q{n}": {f"d{n}": 2, f"d{n + 40}": 1, f"d{n + 80}": 0} for n in range(30)}

if sys.argv[1] == "write":
    (folder / "qrels").mkdir(parents=True)
    for name, items in (("corpus", documents), ("queries", queries | {"unjudged": "nothing"})):
        (folder / f"{name}.jsonl").write_text(
            "\n".join(json.dumps({"_id": id, "text": text}) for id, text in items.items())
        )
    rows = [f"{query}\t{document}\t{gain}" for query, gains in judged.items() for document, gain in gains.items()]
    (folder / "qrels" / "test.tsv").write_text("\n".join(["query-id\tcorpus-id\tscore", *rows]))
else:
    outputs, vectors = Path(sys.argv[3]), {}
    for row in csv.DictReader((outputs / "inputs.csv").read_text().splitlines()):
        file, _, line = row["name"].split()[:3]
        vector = np.load(outputs / f"{row['number']}.npz")["last_hidden_state"][0].mean(0, dtype=float)
        vectors[f"{'d' if 'corpus' in file else 'q'}{int(line) - 1}"] = vector / np.linalg.norm(vector)
    run = {query: {document: float(vectors[query] @ vectors[document]) for document in documents} for query in queries}
    each = pytrec_eval.RelevanceEvaluator(judged, {"ndcg_cut_10", "recall_10"}).evaluate(run).values()
    names = {"ndcg_truth": "ndcg_cut_10", "recall_truth": "recall_10"}
    print(json.dumps({name: np.mean([one[key] for one in each]) for name, key in names.items()}))
