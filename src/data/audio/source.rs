//! Opens a recording as a stream of packets.

use std::fs::File;
use std::io::{Cursor, Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use symphonia::core::errors::Error;
use symphonia::core::formats::FormatReader;
use symphonia::core::formats::probe::Hint;
use symphonia::core::io::{MediaSource, MediaSourceStream, ReadOnlySource};

/// Enough to tell the format by, past the zeros that may pad the start of an MP3.
const HEAD_BYTES: u64 = 1 << 16;

/// Far more than any writer puts before the samples, and than any format takes to describe.
const MOST_CHUNKS: usize = 1000;
const MOST_FORMAT_BYTES: u32 = 1024;

/// A program that writes WAV to a pipe cannot go back for the length, and leaves 0 there, or at least this.
const OPEN_LENGTH: u32 = 0x7fff_0000;

/// As many as WAV has names for.
const MOST_CHANNELS: u16 = 26;

/// Recorders pad a file to whole blocks of up to this size.
const MOST_PADDING: u64 = 4096;

pub(crate) fn open(path: &Path) -> Result<Box<dyn FormatReader>> {
    // Opening a named pipe would wait for ever.
    ensure!(std::fs::metadata(path).context("cannot read it")?.is_file(), "it is not an ordinary file");
    let (mut file, mut head) = (File::open(path).context("cannot read it")?, Vec::new());
    file.by_ref().take(HEAD_BYTES).read_to_end(&mut head).context("cannot read it")?;
    ensure!(!head.is_empty(), "the file is empty");
    // Left to itself, the library searches any file for something that looks like a frame of MP3.
    let is_mp3 = head.starts_with(b"ID3") || head.iter().find(|&&byte| byte != 0) == Some(&0xff);
    let source: Box<dyn MediaSource> = if head.starts_with(b"RIFF") && head.get(8..12) == Some(b"WAVE") {
        Box::new(ReadOnlySource::new(Cursor::new(bare_header(&mut file)?).chain(file)))
    } else if head.starts_with(b"fLaC") || head.starts_with(b"OggS") {
        file.rewind()?;
        Box::new(file)
    } else if is_mp3 {
        // Where it can seek, the library estimates an MP3's length from the first frames, and drops what lies past that.
        Box::new(ReadOnlySource::new(Cursor::new(head).chain(file)))
    } else {
        bail!("{NOT_READ}; {TO_CONVERT}");
    };
    let stream = MediaSourceStream::new(source, Default::default());
    symphonia::default::get_probe().probe(&Hint::new(), stream, Default::default(), Default::default()).map_err(explain)
}

/// A header of only the format and the samples' length, with `file` left at the samples. The library knows only one
/// way of leaving a length open, and loses its place after a list of tags whose length is odd.
fn bare_header(file: &mut File) -> Result<Vec<u8>> {
    let (_, whole) = chunk_at(file, 0)?;
    let (mut at, mut format) = (12, Vec::new());
    for _ in 0..MOST_CHUNKS {
        let (name, length) = chunk_at(file, at)?;
        if name == *b"data" {
            let length = samples_length(file, at + 8, length, whole)?;
            file.seek(SeekFrom::Start(at + 8))?;
            let sizes = [u32::MAX, format.len() as u32, length].map(u32::to_le_bytes);
            return Ok([&b"RIFF"[..], &sizes[0], b"WAVEfmt ", &sizes[1], &format, b"data", &sizes[2]].concat());
        }
        if name == *b"fmt " {
            file.take(length.min(MOST_FORMAT_BYTES).into()).read_to_end(&mut format)?;
            let channels = if let [_, _, low, high, ..] = format[..] { u16::from_le_bytes([low, high]) } else { 0 };
            ensure!(channels <= MOST_CHANNELS, "it has {channels} channels, over the limit of {MOST_CHANNELS}");
        }
        at += 8 + u64::from(length);
        // A byte of padding is due after an odd length, but some writers leave it out.
        at += u64::from(length % 2 == 1 && !chunk_at(file, at)?.0[0].is_ascii_alphanumeric());
    }
    bail!("it is damaged: its header has no end; {TO_CONVERT}")
}

/// A chunk's name and length.
fn chunk_at(file: &mut File, at: u64) -> Result<([u8; 4], u32)> {
    let (mut name, mut length) = ([0; 4], [0; 4]);
    file.seek(SeekFrom::Start(at))?;
    file.read_exact(&mut name).and(file.read_exact(&mut length)).map_err(|error| explain(error.into()))?;
    Ok((name, u32::from_le_bytes(length)))
}

/// The bytes of samples from `start`, given what the header states for them and for the whole file.
fn samples_length(file: &mut File, start: u64, stated: u32, whole: u32) -> Result<u32> {
    let rest = file.metadata()?.len().saturating_sub(start);
    if stated >= OPEN_LENGTH || (stated == 0 && (u64::from(whole) <= start || whole >= OPEN_LENGTH)) {
        return u32::try_from(rest).ok().context("it is over the limit of 30 minutes, or of 4 GiB; split it");
    }
    let end = start + u64::from(stated).next_multiple_of(2);
    ensure!(
        rest <= u64::from(stated) + MOST_PADDING || is_tag(chunk_at(file, end)?.0),
        "it goes on past the length in its header, so it was not closed, or two files were joined; save it again"
    );
    Ok(stated)
}

/// Whether these bytes begin as tags and chunks do, and not as samples or another recording.
fn is_tag(name: [u8; 4]) -> bool {
    name != *b"RIFF" && name[..3].iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

pub(crate) const NOT_READ: &str = "it is not a WAV, FLAC, MP3 or Ogg Vorbis file";

pub(crate) const TO_CONVERT: &str = "convert it with `ffmpeg -i FILE out.wav`";

pub(crate) fn explain(error: Error) -> anyhow::Error {
    match error {
        Error::Unsupported(why) => anyhow!("{NOT_READ} of a kind that is read ({why}); {TO_CONVERT}"),
        Error::ResetRequired => anyhow!("it holds several recordings, one after the other; {TO_CONVERT}"),
        error => anyhow!("it is cut short or damaged ({error}); {TO_CONVERT}"),
    }
}
