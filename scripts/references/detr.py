"""Checks that benchctl finds DETR's known boxes on three photos.

    optimum-cli export onnx -m facebook/detr-resnet-50 --task object-detection detr
    scripts/python.sh scripts/references/detr.py detr

BENCHCTL names the binary; the default is the release build.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BENCHCTL = os.environ.get("BENCHCTL", str(ROOT / "target" / "release" / "benchctl"))

# Class and corners, as Python's ONNX Runtime gives them in whole pixels.
EXPECTED = {
    "astronaut.png": [(1, [17, 15, 363, 508]), (77, [107, 482, 175, 512])],
    "chelsea.png": [(17, [0, 0, 427, 300]), (57, [242, 228, 293, 265])],
    "coffee.png": [(47, [172, 18, 411, 287]), (50, [325, 65, 426, 328]), (67, [0, 1, 600, 396])],
}
# In pixels: the rounding, and a little for another library's resampling.
TOLERANCE = 1.5


def fetch_photos(folder: Path) -> None:
    download = ["download", "--quiet", "--no-deps", "--only-binary=:all:", "--dest", str(folder)]
    subprocess.run([sys.executable, "-m", "pip", *download, "scikit-image==0.26.0"], check=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        for name in EXPECTED:
            (folder / name).write_bytes(wheel.read(f"skimage/data/{name}"))


def detect(model: Path, folder: Path) -> list[dict[str, str]]:
    (folder / "plan.toml").write_text(
        '[protocol]\ntime_limit = "1ms"\nwarmup = 5\n'
        '[models.detr]\ntask = "detection"\ninputs = "*.png"\n'
        f"variants.fp32 = {json.dumps(str(model), ensure_ascii=False)}\n",
        encoding="utf-8",
    )
    subprocess.run([BENCHCTL, "--root", str(folder), "run", str(folder / "plan.toml")], check=True)
    with next(folder.glob("reports/runs/*/boxes.csv")).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def agrees(photo: str, rows: list[dict[str, str]]) -> bool:
    rows = sorted((row for row in rows if Path(row["input"]).name == photo), key=lambda row: int(row["class"]))
    classes, expected = [int(row["class"]) for row in rows], [label for label, _ in EXPECTED[photo]]
    if classes != expected:
        print(f"{photo}: found the classes {classes}, not {expected}")
        return False
    errors = []
    for row, (label, known) in zip(rows, EXPECTED[photo], strict=True):
        corners = [float(row[key]) for key in ("x1", "y1", "x2", "y2")]
        errors.append(max(abs(a - b) for a, b in zip(corners, known, strict=True)))
        print(f"{photo}: class {label}, score {row['score']}, at {corners}, within {errors[-1]:.1f} px of {known}")
    return max(errors) <= TOLERANCE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("export", type=Path, help="the folder that holds model.onnx and its configs")
    model = parser.parse_args().export.resolve() / "model.onnx"
    with tempfile.TemporaryDirectory() as folder:
        fetch_photos(Path(folder))
        rows = detect(model, Path(folder))
    wrong = [photo for photo in EXPECTED if not agrees(photo, rows)]
    if wrong:
        raise SystemExit(f"The boxes differ on {', '.join(wrong)}.")
    print("Every box agrees.")


if __name__ == "__main__":
    main()
