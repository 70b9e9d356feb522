//! Copies the probe's package into a project, and leaves what the user changed in it.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::written::{Written, hash_of_text};
use crate::files::{self, Claim, ensure_replaceable};

const NAME: &str = "com.benchctl.probe";
/// The files of the release that kept no record of what it wrote, as `sha256sum` lists them.
const UNRECORDED: &str = include_str!("unrecorded.sha256");

macro_rules! package {
    ($($file:literal,)*) => {
        &[$(($file, include_str!(concat!("../../unity/", $file))), (concat!($file, ".meta"), include_str!(concat!("../../unity/", $file, ".meta"))),)*]
    };
}

/// The files of `unity/`, so that a project gets the probe of this very version.
const PACKAGE: &[(&str, &str)] = package![
    "Core/Benchctl.Core.asmdef",
    "Core/Engine.cs",
    "Core/Follower.cs",
    "Core/FrameLoop.cs",
    "Core/Job.cs",
    "Core/Json.cs",
    "Core/Placement.cs",
    "Core/ProcessMemory.cs",
    "Core/Recorder.cs",
    "Core/Session.cs",
    "Core/TensorFile.cs",
    "Editor/Benchctl.Editor.asmdef",
    "Editor/Builder.cs",
    "Editor/Importer.cs",
    "Runtime/Benchctl.Runtime.asmdef",
    "Runtime/Probe.cs",
    "Runtime/SentisArm.cs",
    "Runtime/SentisEngine.cs",
    "package.json",
];

/// What installing the probe does to a project.
pub struct Probe {
    /// The files that the user edited, and that this version has not changed since. They stay.
    pub edited: Vec<&'static str>,
}

fn place(file: &str) -> String {
    format!("Packages/{NAME}/{file}")
}

impl Probe {
    /// `None` where the project takes the package from elsewhere. Fails where an edit would be lost.
    pub(super) fn check(project: &Path, written: &Written) -> Result<Option<Self>> {
        let manifest = fs::read(project.join("Packages/manifest.json")).unwrap_or_default();
        if String::from_utf8_lossy(&manifest).contains(&format!("\"{NAME}\"")) {
            return Ok(None);
        }
        let mut edited = Vec::new();
        for &(file, text) in PACKAGE.iter().filter(|(file, _)| !file.ends_with(".meta")) {
            let new = hash_of_text(text.as_bytes());
            let released = UNRECORDED.lines().find_map(|line| line.strip_suffix(file)?.strip_suffix("  "));
            let before = written.hash(&place(file)).map(|hash| hash.as_str()).or(released);
            let is_ours = |path: &Path| {
                let found = fs::read(path).map(|bytes| hash_of_text(&bytes));
                found.is_ok_and(|found| [Some(new.as_str()), before, released].contains(&Some(found.as_str())))
            };
            let path = project.join(place(file));
            match ensure_replaceable(&path, Claim::Written(&is_ours), &[]) {
                Err(_) if before == Some(new.as_str()) && path.is_file() => edited.push(file),
                checked => checked.with_context(|| {
                    format!(
                        "nothing was staged, since this version has another {file} (to keep your own probe, name \
                         {NAME} in Packages/manifest.json)"
                    )
                })?,
            }
        }
        Ok(Some(Self { edited }))
    }

    pub(super) fn install(&self, project: &Path, written: &mut Written) -> Result<()> {
        for (file, text) in PACKAGE {
            let path = project.join(place(file));
            if file.ends_with(".meta") {
                // Once it exists it is Unity's, which keeps import settings there.
                files::create_new(&path, text.as_bytes())?;
                continue;
            }
            if !self.edited.contains(file) {
                files::replace(&path, text.as_bytes())?;
            }
            written.note(place(file), hash_of_text(text.as_bytes()));
        }
        Ok(())
    }
}
