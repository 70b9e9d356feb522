//! From the bytes of a text file, however it was saved, to text with `\n` line ends.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use encoding_rs::UTF_8;

/// Far more text than a run can feed to a model, and still quick to read.
const MAX_FILE_BYTES: u64 = 64 << 20;

/// Far above the longest text that a model is given.
const MAX_LINE_BYTES: usize = 16 << 20;

/// The rest of a sentence about such a file.
pub const LFS_POINTER: &str =
    "is a Git LFS pointer, not the file itself; run `git lfs install` and `git lfs pull` in its repository";

pub fn read_text(path: &Path) -> Result<String> {
    let cannot_read = || format!("cannot read {}", path.display());
    // Opening a named pipe would wait for ever.
    ensure!(fs::metadata(path).with_context(cannot_read)?.is_file(), "{} is not an ordinary file", path.display());
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .with_context(cannot_read)?;
    ensure!(
        bytes.len() as u64 <= MAX_FILE_BYTES,
        "{} is over the limit of {} MiB for a text file; use a sample of it",
        path.display(),
        MAX_FILE_BYTES >> 20
    );
    decode(&bytes).with_context(cannot_read)
}

/// Reads UTF-8, or the UTF-16 that a byte order mark announces. No other encoding can be told for certain.
pub fn decode(bytes: &[u8]) -> Result<String> {
    ensure!(
        !bytes.starts_with(b"PK\x03\x04") && !bytes.starts_with(b"\xd0\xcf\x11\xe0"),
        "it is a spreadsheet, document or zip archive, not text; save it as \"CSV UTF-8\" or as plain text"
    );
    ensure!(!is_lfs_pointer(bytes), "it {LFS_POINTER}");
    let (text, encoding, had_errors) = UTF_8.decode(bytes);
    // DOS tools end a file with Ctrl-Z, and joining files leaves their byte order marks at the starts of lines.
    let mut text = text.trim_end_matches('\x1a').trim_start_matches('\u{feff}').to_owned();
    if text.contains(['\r', '\u{feff}']) {
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace('\r', "\n").replace("\n\u{feff}", "\n");
    }
    let line_of = |character| text.split('\n').position(|line| line.contains(character)).map(|index| index + 1);
    if let Some(line) = line_of('\0') {
        bail!(
            "line {line} holds a NUL byte: the file is binary, UTF-32, or UTF-16 with no byte order mark; \
             save it as UTF-8, as with `iconv -f UTF-16LE -t UTF-8`"
        );
    }
    if had_errors {
        let (line, encoding) = (line_of(char::REPLACEMENT_CHARACTER).unwrap_or(1), encoding.name());
        bail!(
            "line {line} is not {encoding}: it may be Windows-1252 or another code page, or cut short; \
             save the file as UTF-8 (in Excel, \"CSV UTF-8\")"
        );
    }
    let is_short = |line: &str| line.len() <= MAX_LINE_BYTES;
    ensure!(
        text.lines().all(is_short),
        "a line is over the limit of {} MiB; is it the right file?",
        MAX_LINE_BYTES >> 20
    );
    Ok(text)
}

/// Whether a clone left Git LFS's note where the file should be.
pub fn is_lfs_pointer(start: &[u8]) -> bool {
    start.starts_with(b"version https://git-lfs")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn forms(text: &str) -> [Vec<u8>; 3] {
        let utf16 = |unit: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(unit).collect();
        [text.into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)]
    }

    #[test]
    fn every_encoding_and_line_end_gives_the_same_text() {
        for text in ["Hi\n", "café 🙂\nsecond line\n", "一个句子。\n另一个。\n", "Привет\nмир\n"] {
            for saved in ["\n", "\r\n", "\r"].map(|end| text.replace('\n', end)) {
                for bytes in forms(&format!("\u{feff}{saved}")).into_iter().chain([saved.clone().into()]) {
                    assert_eq!(decode(&bytes).unwrap(), text, "{bytes:?}");
                }
                for bytes in &forms(&saved)[1..] {
                    assert!(decode(bytes).unwrap_err().to_string().contains("UTF-16 with no byte order mark"));
                }
            }
        }
    }

    #[test]
    fn what_is_not_unicode_text_is_refused_with_its_cause() {
        let cases: &[(&[u8], &str)] = &[
            (b"one\r\ncaf\xe9\r\n", "line 2 is not UTF-8"),
            (b"\xff\xfea\0\n\0b", "line 2 is not UTF-16"),
            (b"\xff\xfe\0\0a\0\0\0", "UTF-32"),
            (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01", "binary"),
            (b"a stray zero.\0 in plain text", "line 1 holds a NUL"),
            (b"PK\x03\x04", "spreadsheet"),
            (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ];
        for (bytes, words) in cases {
            let message = decode(bytes).unwrap_err().to_string();
            assert!(message.contains(words), "{message}");
        }
    }

    #[test]
    fn a_file_over_the_limit_is_refused() {
        let file = tempfile::NamedTempFile::new().unwrap();
        file.as_file().set_len(MAX_FILE_BYTES + 1).unwrap();
        assert!(read_text(file.path()).unwrap_err().to_string().contains("limit of 64 MiB"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn any_bytes_are_refused_or_become_clean_text(bytes in prop::collection::vec(any::<u8>(), 0..12)) {
            prop_assert!(!decode(&bytes).unwrap_or_default().contains(['\r', '\0']));
        }
    }
}
