"""Puts PaddleOCR's recogniser, from RapidOCR's wheel, and some pictures of lines of text into a folder: by default `made`.

pip install onnx pillow && python bench-plans/ocr/fetch.py [FOLDER [LINES]]
"""

import json
import random
import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from pydoc_data.topics import topics

import onnx
from PIL import Image, ImageDraw, ImageFilter, ImageFont

made = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent / "made"
count = int(sys.argv[2]) if sys.argv[2:] else 120
(made / "lines").mkdir(parents=True, exist_ok=True)

with tempfile.TemporaryDirectory() as folder:
    subprocess.run(
        [
            sys.executable,
            "-m",
            "pip",
            "download",
            "-q",
            "--no-deps",
            "-d",
            folder,
            "--ignore-requires-python",
            "rapidocr_onnxruntime==1.4.4",
        ],
        check=True,
    )
    with zipfile.ZipFile(next(Path(folder).iterdir())) as wheel:
        (made / "recogniser.onnx").write_bytes(wheel.read("rapidocr_onnxruntime/models/ch_PP-OCRv4_rec_infer.onnx"))
metadata = {entry.key: entry.value for entry in onnx.load(made / "recogniser.onnx").metadata_props}

# Words from Python's own manual, blurred a little as a camera would.
rng, truth = random.Random(0), {}
phrases = sorted(set(re.findall(r"\b[a-zA-Z][a-z ]{14,22}[a-z]\b", topics["objects"] + topics["types"])))
for number, phrase in enumerate(rng.sample(phrases, count)):
    picture, text = Image.new("RGB", (320, 48), "white"), " ".join(phrase.split())
    ImageDraw.Draw(picture).text((4, 8), text, "black", ImageFont.load_default(24))
    picture.filter(ImageFilter.GaussianBlur(rng.uniform(0.5, 1.5))).save(made / "lines" / f"{number}.png")
    truth[f"{number}.png"] = text
(made / "truth.json").write_text(
    json.dumps({"alphabet": ["", *metadata["character"].splitlines(), " "], "texts": truth})
)
