//! From the bytes of a text file, however it was saved, to text with `\n` line ends.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

/// Far more text than a run can feed to a model, and still quick to read.
const MAX_FILE_BYTES: u64 = 64 << 20;
/// Far above the longest text that a model is given, in any encoding.
const MAX_LINE_BYTES: usize = 16 << 20;
/// Text has a stray control character at most; about one byte in nine of compressed data is one.
const CHARACTERS_PER_CONTROL: usize = 20;
/// A binary file shows as one this early.
const TELLING_BYTES: usize = 1 << 16;

pub fn read_text(path: &Path) -> Result<String> {
    let cannot_read = || format!("cannot read {}", path.display());
    // Opening a named pipe would wait for ever.
    ensure!(fs::metadata(path).with_context(cannot_read)?.is_file(), "{} is not an ordinary file", path.display());
    if fs::metadata(path).is_ok_and(|file| file.len() <= MAX_FILE_BYTES) {
        check_lines(path).with_context(cannot_read)?;
    }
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

/// Refuses a file with an endless line before it is held in memory.
fn check_lines(path: &Path) -> Result<()> {
    let (mut file, mut length) = (BufReader::with_capacity(1 << 16, File::open(path)?), 0);
    loop {
        let chunk = file.fill_buf()?;
        let read = chunk.len();
        length = chunk.iter().rev().position(|byte| matches!(byte, b'\n' | b'\r')).unwrap_or(length + read);
        ensure!(
            length <= MAX_LINE_BYTES,
            "a line is over the limit of {} MiB; is it the right file?",
            MAX_LINE_BYTES >> 20
        );
        if read == 0 {
            return Ok(());
        }
        file.consume(read);
    }
}

/// Reads UTF-8 or UTF-16, with or without a byte order mark. Older code pages cannot be told apart, and are refused.
pub fn decode(bytes: &[u8]) -> Result<String> {
    ensure!(
        !bytes.starts_with(b"\xff\xfe\0\0") && !bytes.starts_with(b"\0\0\xfe\xff"),
        "it is UTF-32; save it as UTF-8"
    );
    ensure!(
        !bytes.starts_with(b"PK\x03\x04") && !bytes.starts_with(b"\xd0\xcf\x11\xe0"),
        "it is a spreadsheet, document or zip archive, not text; save it as \"CSV UTF-8\" or as plain text"
    );
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or_else(|| (unmarked_encoding(bytes), 0));
    let (text, had_errors) = encoding.decode_without_bom_handling(&bytes[mark..]);
    // DOS tools end a file with Ctrl-Z, and joining files leaves their byte order marks at the starts of lines.
    let mut text = text.trim_end_matches('\x1a').trim_start_matches('\u{feff}').to_owned();
    if text.contains('\r') {
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace('\r', "\n");
    }
    if text.contains('\u{feff}') {
        text = text.replace("\n\u{feff}", "\n");
    }
    ensure!(!has_many_controls(&text), "it is a binary file, not text; name a text file saved as UTF-8");
    if let Some(at) = text.find('\0') {
        let line = text[..at].matches('\n').count() + 1;
        bail!("line {line} holds a NUL byte, so the file is binary or damaged; remove it, or name a text file");
    }
    if had_errors {
        return Err(undecodable(&text, encoding));
    }
    ensure!(
        !text.starts_with("version https://git-lfs"),
        "it is a Git LFS pointer, not the file itself; run `git lfs install` and `git lfs pull` in its repository"
    );
    Ok(text)
}

/// UTF-8 text holds no zero byte, and UTF-16 has one in every space and line end.
fn unmarked_encoding(bytes: &[u8]) -> &'static Encoding {
    if !bytes.contains(&0) {
        return UTF_8;
    }
    let ascii_units = |low: usize| {
        let count =
            |is: fn(&u8) -> bool| bytes.chunks_exact(2).filter(|unit| unit[1 - low] == 0 && is(&unit[low])).count();
        // White space weighs most, because common Chinese characters look like letters with their bytes swapped.
        (count(u8::is_ascii_whitespace), count(u8::is_ascii_graphic))
    };
    let (little, big) = (ascii_units(0), ascii_units(1));
    let likelier = if little > big { UTF_16LE } else { UTF_16BE };
    // Read as UTF-16, UTF-8 with a stray zero would pass for Chinese, but it keeps its spaces and line ends.
    let is_utf8 = str::from_utf8(bytes).is_ok_and(|text| !has_many_controls(text));
    if little == big || is_utf8 || likelier.decode_without_bom_handling(bytes).1 { UTF_8 } else { likelier }
}

fn has_many_controls(text: &str) -> bool {
    let text = &text[..text.floor_char_boundary(TELLING_BYTES)];
    let controls = text.chars().filter(|c| c.is_ascii_control() && !c.is_whitespace()).count();
    controls > 1 && controls * CHARACTERS_PER_CONTROL > text.chars().count()
}

fn undecodable(text: &str, encoding: &'static Encoding) -> anyhow::Error {
    let line = text.lines().position(|line| line.contains(char::REPLACEMENT_CHARACTER)).unwrap_or(0) + 1;
    if encoding == UTF_8 {
        anyhow!(
            "line {line} is not UTF-8: it may be Windows-1252 or another code page, which cannot be told apart; \
             save the file as UTF-8 (in Excel, \"CSV UTF-8\")"
        )
    } else {
        anyhow!("line {line} is not valid UTF-16, so the file may be cut short; save it again as UTF-8")
    }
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
            for (mark, end) in ["", "\u{feff}"].into_iter().flat_map(|m| ["\n", "\r\n", "\r"].map(|end| (m, end))) {
                for bytes in forms(&format!("{mark}{}", text.replace('\n', end))) {
                    assert_eq!(decode(&bytes).unwrap(), text, "{bytes:?}");
                }
            }
        }
    }

    #[test]
    fn what_is_not_unicode_text_is_refused_with_its_cause() {
        let cases: &[(&[u8], &str)] = &[
            (b"one\r\ncaf\xe9\r\n", "line 2 is not UTF-8"),
            (b"\xff\xfea\0\n\0b", "line 2 is not valid UTF-16"),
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
