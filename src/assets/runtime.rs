//! Which ONNX Runtime library to load, and the wheels from which it comes.

use std::env::consts::{ARCH, OS};
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};

use super::installer::Platform;
use super::local;
use super::settings::Settings;
use super::wheel::Wheel;
use crate::progress::{Interrupted, Progress};

const OTHER_WAY: &str = "set ORT_DYLIB_PATH to an ONNX Runtime library of version 1.23 or later";

const fn wheel(
    version: &'static str,
    platform: Platform,
    sha256: &'static str,
    files: &'static [&'static str],
) -> Wheel {
    Wheel { package: "onnxruntime", version, platform, sha256, folder: "onnxruntime/capi", files }
}

const LINUX: &[&str] = &["libonnxruntime.so.1.32.0", "libonnxruntime_providers_shared.so"];
const WINDOWS: &[&str] = &["onnxruntime.dll", "onnxruntime_providers_shared.dll"];

/// Microsoft's wheels. Intel Macs end at 1.23.2, which is why the crate asks for API level 23.
const WHEELS: &[Wheel] = &[
    wheel("1.32.0", Platform::LINUX_X64, "99e1074c4b2197accd5073052a465361be17b89c093b8ffb6e6bd8f986c52df8", LINUX),
    wheel("1.32.0", Platform::LINUX_ARM64, "e36c187006e7a7c8b8d6d57f1a209dd63f52430dca6c282b177718ad6b841054", LINUX),
    wheel(
        "1.32.0",
        Platform::MACOS_ARM64,
        "d52510bbbcc880c13b826f7d75cdf33ac5cf0bb864d960000fc29ce73f0cb83e",
        &["libonnxruntime.1.32.0.dylib"],
    ),
    wheel(
        "1.23.2",
        Platform::MACOS_X64,
        "218295a8acae83905f6f1aed8cacb8e3eb3bd7513a13fe4ba3b2664a19fc4a6b",
        &["libonnxruntime.1.23.2.dylib"],
    ),
    wheel("1.32.0", Platform::WINDOWS_X64, "efe7456952c243a05a53d5b8732953625144642c2f3989094277f6217f0c0c40", WINDOWS),
    wheel(
        "1.32.0",
        Platform::WINDOWS_ARM64,
        "64d394c69d561af3efd4d4f49dcac8f11d0ce135a20701c16d53b74056cd4cf8",
        WINDOWS,
    ),
];

/// The library that a run would use without fetching. `ORT_DYLIB_PATH` is given back unchecked.
pub(crate) fn installed(settings: &Settings) -> Option<PathBuf> {
    match &settings.runtime {
        Some(path) => Some(path.clone()),
        None => Wheel::for_this_machine(WHEELS)?.installed(settings),
    }
}

pub(crate) fn provide(settings: &Settings, progress: &Progress) -> Result<PathBuf> {
    if let Some(path) = &settings.runtime {
        return local::require(path)
            .map_err(|error| anyhow!("ORT_DYLIB_PATH must name the ONNX Runtime library, or be unset: {error}"));
    }
    let wheel = Wheel::for_this_machine(WHEELS)
        .with_context(|| format!("Microsoft ships no ONNX Runtime for this kind of {OS} on {ARCH}; {OTHER_WAY}"))?;
    wheel.provide(settings, progress).map_err(|error| {
        if error.is::<Interrupted>() {
            return error;
        }
        anyhow!("cannot fetch ONNX Runtime {}: {error:#}\nOr {OTHER_WAY}.", wheel.version)
    })
}

/// The library of a version that a plan names. Unless it is the pinned one, there is no hash to hold it against.
pub(crate) fn of_version(version: &str, settings: &Settings, progress: &Progress) -> Result<PathBuf> {
    let pinned = Wheel::for_this_machine(WHEELS)
        .with_context(|| format!("Microsoft ships no ONNX Runtime for {OS} on {ARCH}"))?;
    let kept = |text: String| &*text.leak();
    let files = Vec::from_iter(pinned.files.iter().map(|name| kept(name.replace(pinned.version, version)))).leak();
    let sha256 = if version == pinned.version { pinned.sha256 } else { "" };
    let wheel = Wheel { version: kept(version.to_owned()), sha256, files, ..*pinned };
    wheel.provide(settings, progress).with_context(|| format!("cannot fetch ONNX Runtime {version}"))
}
