//! A saved log's lines, one at a time, in memory that does not grow with the log.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;

const LARGEST: u64 = 512 << 20;
const LONGEST_LINE: usize = 16 << 20;

/// A pipe is first copied to a file with no name, so that one over the limit is refused as quickly as a file.
pub(crate) fn open(path: &Path) -> Result<File> {
    let mut file = File::open(path)?;
    ensure!(!file.metadata()?.is_dir(), "it is a folder; name a log in it");
    if !file.metadata()?.is_file() {
        let mut copy = tempfile::tempfile().context("cannot make a temporary file")?;
        io::copy(&mut file.take(LARGEST + 1), &mut copy).context("cannot copy it to a temporary file")?;
        file = copy;
    }
    ensure!(
        file.metadata()?.len() <= LARGEST,
        "it is over the limit of 512 MiB; save only the app's tag, with `adb logcat -s TAG`"
    );
    Ok(file)
}

/// The file from its start: UTF-8 as it is, or decoded as its byte-order mark says.
pub(crate) fn text(mut file: &File) -> Result<impl BufRead> {
    file.rewind()?;
    let decoded = DecodeReaderBytesBuilder::new().strip_bom(true).build(file.take(LARGEST));
    Ok(BufReader::with_capacity(1 << 16, decoded))
}

/// Gives `take` each line that is not blank, its number, and whether the file ends inside it.
pub(crate) fn each(mut text: impl BufRead, mut take: impl FnMut(usize, &str, bool) -> Result<()>) -> Result<()> {
    let (mut bytes, mut number) = (Vec::new(), 0);
    while text.by_ref().take(LONGEST_LINE as u64 + 1).read_until(b'\n', &mut bytes)? > 0 {
        ensure!(bytes.len() <= LONGEST_LINE, "a line is over the limit of 16 MiB; is it the right file?");
        // Apps log any bytes at all, and a cut line can end inside a character.
        let read = String::from_utf8_lossy(&bytes);
        let ended = read.trim_end_matches(['\n', '\r']);
        let mut lines = ended.split('\r').peekable();
        while let Some(line) = lines.next() {
            number += 1;
            // A crash can leave a file padded with zeros, and DOS tools end one with Ctrl-Z.
            let line = line.trim_matches(['\0', '\x1a']);
            ensure!(
                is_text(line),
                "line {number} is not text: the file is binary, is UTF-16 with no byte-order mark, or changes its \
                 encoding there, as after PowerShell's `>>`; save all of it as UTF-8"
            );
            if !line.trim_start().is_empty() {
                take(number, line, lines.peek().is_none() && ended.len() == read.len())?;
            }
        }
        bytes.clear();
    }
    Ok(())
}

/// UTF-16 read as UTF-8 has zeros between its letters. The reverse has long runs of characters that are each two
/// bytes of ASCII, with line ends among them.
fn is_text(line: &str) -> bool {
    if line.contains('\0') {
        return line.split('\0').filter(|part| !part.is_empty()).count() <= 2;
    }
    if line.is_ascii() {
        return true;
    }
    let halves = |character: char| u16::try_from(u32::from(character)).unwrap_or(0).to_le_bytes();
    let is_two_letters = |character| halves(character).iter().all(|byte| matches!(byte, b' '..=b'~' | b'\n' | b'\r'));
    !line.split(|character| !is_two_letters(character)).any(|run| {
        let count = |byte| run.chars().flat_map(halves).filter(|&half| half == byte).count();
        run.len() >= 48 && count(b'\n') >= 2 && count(b' ') >= 2
    })
}
