//! The recordings that a plan names.

use std::collections::HashSet;

use anyhow::Result;

use super::Setup;
use crate::data::InputFile;
use crate::data::audio::EXTENSIONS;

/// Recordings in formats that are not read. They are listed too, so that each is refused and none is passed over.
const OTHER_EXTENSIONS: &[&str] = &[
    "3ga", "3gp", "aac", "ac3", "aif", "aifc", "aiff", "alac", "amr", "ape", "au", "avi", "awb", "bwf", "caf", "dss",
    "gsm", "m4a", "m4b", "mka", "mkv", "mov", "mp2", "mp4", "mpga", "opus", "pcm", "raw", "rf64", "snd", "sph", "spx",
    "w64", "weba", "webm", "wma", "wv",
];

/// The plan's recordings. `more` ends the description of them that a plan without `inputs` gets.
pub(crate) fn list(setup: &mut Setup, more: &str) -> Result<Vec<InputFile>> {
    let what = format!("WAV, FLAC, MP3 or Ogg files{more}");
    // Where there is no recording at all, the message names only the formats that are read.
    let files =
        setup.files(&[EXTENSIONS, OTHER_EXTENSIONS].concat(), &what).or_else(|_| setup.files(EXTENSIONS, &what))?;
    let stem = |file: &InputFile| file.path.with_extension("");
    let readable: HashSet<_> = files.iter().filter(|file| file.has_extension(EXTENSIONS)).map(stem).collect();
    let (converted, files): (Vec<_>, Vec<_>) =
        files.into_iter().partition(|file| file.has_extension(OTHER_EXTENSIONS) && readable.contains(&stem(file)));
    if let Some(first) = converted.first() {
        setup.warnings.push(format!(
            "for {} of the recordings, a copy of the same name in another format is read; the first is {}",
            converted.len(),
            first.label
        ));
    }
    Ok(files)
}
