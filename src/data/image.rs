//! From an image file, whatever its name, to upright RGB bytes.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Cursor, Seek};
use std::panic;
use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, RgbImage};

/// Admits the 108 megapixels of a phone's camera, and refuses a small file that unpacks to gigabytes.
pub(crate) const MAX_PIXELS: usize = 120_000_000;
/// Room for that many pixels in any compressed photo.
const MAX_FILE_BYTES: u64 = 256 << 20;

const CONVERT: &str = "convert it to PNG, JPEG or WebP";

pub(crate) struct Header {
    /// Width and height, once upright.
    pub size: [usize; 2],
    pub has_alpha: bool,
}

pub(crate) fn header(path: &Path) -> Result<Header> {
    check_file(path)?;
    guarded(|| {
        let (decoder, orientation) = open(BufReader::new(File::open(path)?))?;
        let (width, height) = decoder.dimensions();
        let on_its_side = matches!(orientation.to_exif(), 5..=8);
        let size = if on_its_side { [height, width] } else { [width, height] };
        Ok(Header { size: size.map(|side| side as usize), has_alpha: decoder.color_type().has_alpha() })
    })
}

/// Alpha is dropped and colour profiles are ignored, as by Pillow's `convert("RGB")`, which most models were trained on.
pub(crate) fn upright(path: &Path) -> Result<RgbImage> {
    check_file(path)?;
    let bytes = fs::read(path)?;
    ensure!(!is_cut_jpeg(&bytes), "the JPEG is cut short; copy or download it again, or leave it out");
    guarded(|| {
        let (decoder, orientation) = open(Cursor::new(&bytes))?;
        let mut image = DynamicImage::from_decoder(decoder).map_err(damaged)?;
        image.apply_orientation(orientation);
        Ok(image.into_rgb8())
    })
}

fn check_file(path: &Path) -> Result<()> {
    let metadata = fs::metadata(path)?;
    // Opening a named pipe would wait for ever.
    ensure!(metadata.is_file(), "it is not an ordinary file");
    ensure!(metadata.len() <= MAX_FILE_BYTES, "it is over the limit of {} MiB for an image", MAX_FILE_BYTES >> 20);
    Ok(())
}

/// The decoders are documented to panic on some damaged files, and the user needs to know which.
fn guarded<T>(decode: impl FnOnce() -> Result<T> + panic::UnwindSafe) -> Result<T> {
    panic::catch_unwind(decode).unwrap_or_else(|_| Err(anyhow!("it is damaged; save it again, or leave it out")))
}

fn open<'a>(mut source: impl BufRead + Seek + 'a) -> Result<(impl ImageDecoder + 'a, Orientation)> {
    let format = format(source.fill_buf()?)?;
    let mut decoder = ImageReader::with_format(source, format).into_decoder().map_err(damaged)?;
    let (width, height) = decoder.dimensions();
    ensure!(width > 0 && height > 0, "it has no pixels");
    ensure!(
        u64::from(width) * u64::from(height) <= MAX_PIXELS as u64,
        "it is {width} × {height}, over the limit of {} megapixels; scale it down",
        MAX_PIXELS / 1_000_000
    );
    let orientation = decoder.orientation().map_err(damaged)?;
    Ok((decoder, orientation))
}

fn damaged(error: ImageError) -> anyhow::Error {
    anyhow!("it is damaged or cut short ({}); save it again, or leave it out", error.to_string().trim())
}

fn format(start: &[u8]) -> Result<ImageFormat> {
    match image::guess_format(start) {
        Ok(format @ (ImageFormat::Png | ImageFormat::Jpeg | ImageFormat::WebP)) => Ok(format),
        Ok(other) => bail!("it is {}; {CONVERT}", format!("{other:?}").to_uppercase()),
        Err(_) if start.is_empty() => bail!("it is empty"),
        Err(_) if start.get(4..8) == Some(b"ftyp") => bail!("it is HEIC, AVIF or a video; {CONVERT}"),
        Err(_) if crate::files::is_lfs_pointer(start) => bail!("it {}", crate::files::LFS_POINTER),
        Err(_) if start.trim_ascii_start().starts_with(b"<") => bail!("it is a web page or an SVG drawing; {CONVERT}"),
        Err(_) => bail!("it is not a PNG, JPEG or WebP image"),
    }
}

/// Whether no end marker follows the first scan. The decoder would fill what is missing with grey, and say nothing.
fn is_cut_jpeg(bytes: &[u8]) -> bool {
    let Some(mut rest) = bytes.strip_prefix(b"\xff\xd8") else { return false };
    // Segments are stepped over, since a thumbnail in one has an end marker of its own.
    loop {
        rest = match rest {
            [0xff, 0xda, scans @ ..] => return !scans.windows(2).rev().any(|pair| pair == b"\xff\xd9"),
            [0xff, 0xc0..=0xfe, high, low, ..] => {
                rest.get(2 + usize::from(u16::from_be_bytes([*high, *low]))..).unwrap_or_default()
            }
            [_, padded @ ..] => padded,
            [] => return true,
        };
    }
}
