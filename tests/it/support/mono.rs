//! The Unity package's C#, compiled with Mono.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use super::{Ran, skip};

pub(crate) const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Compiles these globs, with warnings as errors.
pub(crate) fn compile(output: &Path, flags: &[&str], sources: &[&str]) {
    let sources =
        sources.iter().flat_map(|pattern| glob::glob(&format!("{}/{pattern}", glob::Pattern::escape(ROOT))).unwrap());
    let mut mcs = Command::new("mcs");
    mcs.current_dir(output.parent().unwrap()).arg("-warnaserror").arg(format!("-out:{}", output.display()));
    Ran::from(mcs.args(flags).args(sources.flatten()).output().unwrap()).exits(0);
}

/// The core with a test engine. `None`, and the test is skipped, without Mono.
#[track_caller]
pub(crate) fn stand_in() -> Option<PathBuf> {
    static BUILT: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
        Command::new("mcs").arg("--version").output().ok()?;
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let (new, kept) =
            (folder.path().join("StandIn.exe"), Path::new(env!("CARGO_TARGET_TMPDIR")).join("StandIn.exe"));
        compile(&new, &[], &["unity/Core/*.cs", "tests/unity/StandIn.cs"]);
        std::fs::rename(new, &kept).unwrap();
        Some(kept)
    });
    if BUILT.is_none() {
        skip("it needs Mono's C# compiler, mcs; on Debian, install mono-mcs");
    }
    BUILT.clone()
}
