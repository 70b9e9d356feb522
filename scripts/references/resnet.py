"""Checks task `classification` against ResNet-50's known classes. It needs a heavy export, so CI skips it:

optimum-cli export onnx -m microsoft/resnet-50 --task image-classification resnet
cargo build --release && scripts/python.sh scripts/references/resnet.py resnet
"""

import json
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

BENCHCTL = os.environ.get("BENCHCTL", str(Path(__file__).resolve().parents[2] / "target" / "release" / "benchctl"))
# Space shuttle, Egyptian cat and espresso, with the short edge scaled to 256 and the central 224 cut out.
CLASSES = {"astronaut.png": 812, "chelsea.png": 285, "coffee.png": 967}


def fetch_photos(folder: Path) -> None:
    download = [
        "download",
        "--quiet",
        "--no-deps",
        "--only-binary=:all:",
        "--dest",
        str(folder),
        "scikit-image==0.26.*",
    ]
    subprocess.run([sys.executable, "-m", "pip", *download], check=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        for photo in CLASSES:
            (folder / photo).write_bytes(wheel.read(f"skimage/data/{photo}"))


def main() -> None:
    export = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        fetch_photos(folder)
        rows = [f"{photo},{label}" for photo, label in CLASSES.items()]
        (folder / "labels.csv").write_text("\n".join(["file,label", *rows]))
        # Without a preprocessor_config.json in the export, the task's defaults are the same but for the filter.
        (folder / "plan.toml").write_text(f"""
            protocol.time_limit = "1s"
            [models.resnet]
            task = "classification"
            inputs = "labels.csv"
            variants.fp32 = {json.dumps(str(export / "model.onnx"))}
        """)
        printed = subprocess.check_output([BENCHCTL, "run", "plan.toml", "--json", "--no-record"], cwd=folder)
    found = json.loads(printed)["results"][0]["arms"][0]["accuracy"]["top1_truth"]
    print(f"top1_truth is {found} against {CLASSES}")
    sys.exit(found != 1)


if __name__ == "__main__":
    main()
