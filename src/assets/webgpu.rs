//! The wheels from which ONNX Runtime's WebGPU provider comes.

use std::env::consts::{ARCH, OS};
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::installer::Platform;
use super::settings::Settings;
use super::wheel::Wheel;
use crate::progress::Progress;

const fn wheel(platform: Platform, sha256: &'static str, files: &'static [&'static str]) -> Wheel {
    Wheel {
        package: "onnxruntime-ep-webgpu",
        version: "0.4.0",
        platform,
        sha256,
        folder: "onnxruntime_ep_webgpu",
        files,
    }
}

const LINUX: &[&str] = &["libonnxruntime_providers_webgpu.so"];
const MACOS: &[&str] = &["libonnxruntime_providers_webgpu.dylib"];
const WINDOWS: &[&str] = &["onnxruntime_providers_webgpu.dll", "dxcompiler.dll", "dxil.dll"];

/// Microsoft's wheels. The runtime for Intel Macs is too old to take the provider.
const WHEELS: &[Wheel] = &[
    wheel(Platform::LINUX_X64, "5d8c961eda91a88961cad1fb7621f389f006b18497d6ea9ecf96f729f066cbfb", LINUX),
    wheel(Platform::LINUX_ARM64, "17f660db53b1a509c63e721ac6784a2daa1c4e91a968523ee9986505ee5b0a55", LINUX),
    wheel(Platform::MACOS_ARM64, "8d0a91d44b43d931c3068b9134aed9770f27803e353c2b58c93e1700bb68bcca", MACOS),
    wheel(Platform::WINDOWS_X64, "7db646669d1a2390551da675115ea125e68cb3d4d2c3a2d6e463372bf8d6ea87", WINDOWS),
    wheel(Platform::WINDOWS_ARM64, "a9586f6744370776059edd794c11bca2f563258a5bd2707864aefff31d3af39f", WINDOWS),
];

pub(crate) fn installed(settings: &Settings) -> Option<PathBuf> {
    Wheel::for_this_machine(WHEELS)?.installed(settings)
}

pub(crate) fn provide(settings: &Settings, progress: &Progress) -> Result<PathBuf> {
    let wheel =
        Wheel::for_this_machine(WHEELS).with_context(|| format!("there is no build of it for {OS} on {ARCH}"))?;
    wheel.provide(settings, progress)
}
