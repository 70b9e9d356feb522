//! The wheels from which LiteRT comes. Its C functions change between versions, and its library does not tell its own, so
//! benchctl knows each library by its hash.

use std::env::consts::{ARCH, OS};
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::installer::Platform;
use super::settings::Settings;
use super::wheel::Wheel;
use crate::progress::Progress;
use crate::wire::Hash;

/// The pinned one first.
pub(crate) const VERSIONS: [&str; 2] = ["2.4.1", "2.3.0"];

/// A platform, with its library and its accelerator for the GPU.
type Build = (Platform, &'static [&'static str]);

const LINUX: &[&str] = &["libLiteRt.so", "libLiteRtWebGpuAccelerator.so"];
const LINUX_X64: Build = (Platform { tag: "manylinux_2_27_x86_64", ..Platform::LINUX_X64 }, LINUX);
const LINUX_ARM64: Build = (Platform { tag: "manylinux_2_27_aarch64", ..Platform::LINUX_ARM64 }, LINUX);
const MACOS: Build = (Platform::MACOS_ARM64, &["libLiteRt.dylib", "libLiteRtMetalAccelerator.dylib"]);
const WINDOWS: Build = (Platform::WINDOWS_X64, &["libLiteRt.dll", "libLiteRtWebGpuAccelerator.dll"]);

/// Google's wheels: the version, the build, the wheel's hash and the library's.
const WHEELS: &[(&str, Build, &str, &str)] = &[
    (
        "2.4.1",
        LINUX_X64,
        "45c2ca46719a26dd4ead7910362053567c29ad86ec4152efcb97eb066477a1bc",
        "adb69308d4b2ff5d3116b3b7dd738802de3144f460dae2afb17790f031e24f0e",
    ),
    (
        "2.4.1",
        LINUX_ARM64,
        "27e7758ff1f233a38f45919bd1f628f6ff34ca43b4ff9e513f31a0e7f114f2e6",
        "e4c88d4b2799b9fabeea1d80681e9d32673086e98c7d888d68fc26efcdbdc303",
    ),
    (
        "2.4.1",
        MACOS,
        "ab3a03ad5feff9e8a033c804db196376a4ae3b3f019043915f4ac3ed7a4ea90c",
        "08d9fda5e9eae85c1b71722ba5867081efe84085337d7b96478dc651194d2866",
    ),
    (
        "2.4.1",
        WINDOWS,
        "cab6c09659209de4726177f54b09c633a6c739e3f10ae881917eca703b9aac7f",
        "3e2d0e74883088d976f15f0f52ccc94afda06735abf0b0aa280330c51b4b4a01",
    ),
    (
        "2.3.0",
        LINUX_X64,
        "dc9f56c23e0dcf182b6c35f23fbb102ed048296588882b806d5eff7654c04c88",
        "eec47eb35e2924b3166015887e652a58edc9af823ae38e02bf83bef2548300bb",
    ),
    (
        "2.3.0",
        LINUX_ARM64,
        "9891611b23a87cc2ace60e4b5ee9a2ee6f0fb7f395f009470961ae6e6310e1b8",
        "b57687dc234d2b8b0598aef5a9c961ed24263df8f8b3f56adbee1cff618e544b",
    ),
    (
        "2.3.0",
        MACOS,
        "2cd92f02fc9616755670027c5b020bfee5c72ae50cf5d33e92465a863b705a8b",
        "f3d8b2c3dea5125111de6b005820088629efd13db04b5f157ffd4f2c5dbb318b",
    ),
    (
        "2.3.0",
        WINDOWS,
        "b33b039667da6c57815f88d4709c1b31890375fa2cd35f165a3bf9dfd36f23a3",
        "fd1ee59560a7aa13d44614bd4344c9a75070c18c9faf29792b1841f22dae6add",
    ),
];

fn wheel(wanted: &str) -> Option<Wheel> {
    let of_version = WHEELS.iter().filter(|(version, ..)| *version == wanted);
    let all = Vec::from_iter(of_version.map(|&(version, (platform, files), sha256, _)| Wheel {
        package: "ai-edge-litert",
        version,
        platform,
        sha256,
        folder: "ai_edge_litert",
        files,
    }));
    Wheel::for_this_machine(&all).copied()
}

pub(super) fn installed(settings: &Settings) -> Option<PathBuf> {
    wheel(VERSIONS[0])?.installed(settings)
}

pub(super) fn provide(version: &str, settings: &Settings, progress: &Progress) -> Result<PathBuf> {
    let wheel = wheel(version).with_context(|| format!("benchctl knows no LiteRT {version} for {OS} on {ARCH}"))?;
    wheel.provide(settings, progress).with_context(|| format!("cannot fetch LiteRT {version}"))
}

/// Of a library with this hash.
pub(crate) fn version_of(hash: &Hash) -> Option<&'static str> {
    WHEELS.iter().find(|(.., library)| *library == hash.as_str()).map(|(version, ..)| *version)
}
