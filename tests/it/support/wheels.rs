//! Python wheels that hold real models or runtimes, from their own makers.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use super::{python, skip};

/// A wheel's file name, its pinned requirement, and its Python and platform.
pub(crate) struct Wheel(&'static str, &'static str, [&'static str; 2]);

/// Where only a wheel's data is used, every machine takes the same one.
const ANY: [&str; 2] = ["3.11", "manylinux2014_x86_64"];

pub(crate) const SILERO: Wheel = Wheel(
    "silero_vad-6.3-py3-none-any.whl",
    "silero-vad==6.3 --hash=sha256:4ac390372ab796e13051684f3f61bb87e2ee49ed947626285f4d55a19e6a3b90",
    ANY,
);
/// Its models are for non-commercial use, so they are fetched and never kept here.
pub(crate) const OPENWAKEWORD: Wheel = Wheel(
    "openwakeword-0.5.1.whl",
    "openwakeword==0.5.1 --hash=sha256:015467e49f08b0ef8efa433690ce70566abb72f7c36501a6fa893762b4ddc559",
    ANY,
);

pub(crate) const ONNX: Wheel = Wheel(
    "onnx-1.19.1.whl",
    "onnx==1.19.1 --hash=sha256:1839af08ab4a909e4af936b8149c27f8c64b96138981024e251906e0539d8bf9",
    ANY,
);

pub(crate) const RUNTIME_FOR_ARM: Wheel = Wheel(
    "onnxruntime-1.32.0-aarch64.whl",
    "onnxruntime==1.32.0 --hash=sha256:e36c187006e7a7c8b8d6d57f1a209dd63f52430dca6c282b177718ad6b841054",
    ["3.12", "manylinux_2_28_aarch64"],
);

impl Wheel {
    /// `None`, and the test is skipped, where it cannot be fetched.
    pub(crate) fn open(&self) -> Option<zip::ZipArchive<File>> {
        Some(zip::ZipArchive::new(File::open(self.fetch()?).unwrap()).unwrap())
    }

    fn fetch(&self) -> Option<PathBuf> {
        let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join(self.0);
        if !kept.exists() {
            let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
            let (pinned, wheels) = (folder.path().join("requirements.txt"), folder.path().join("wheels"));
            fs::write(&pinned, self.1).unwrap();
            let mut pip = python()?;
            pip.args(["-m", "pip", "download", "--no-deps", "--only-binary", ":all:", "--require-hashes"]);
            pip.args(["--python-version", self.2[0], "--platform", self.2[1]]);
            let output = pip.arg("--requirement").arg(pinned).arg("--dest").arg(&wheels).output().unwrap();
            if !output.status.success() {
                skip(&format!("pip cannot fetch {}: {}", self.0, String::from_utf8_lossy(&output.stderr).trim()));
                return None;
            }
            fs::rename(fs::read_dir(wheels).unwrap().next().unwrap().unwrap().path(), &kept).unwrap();
        }
        Some(kept)
    }
}
