//! Scales an image, and lays its bytes out as tensors.

use anyhow::Result;
use image::imageops::FilterType;
use image::{DynamicImage, RgbImage};

use super::Placement;
use super::keys::{Channels, Filter, Layout};
use super::recipe::Recipe;
use crate::wire::{DType, Tensor, Tensors};

/// The grey that YOLO models are trained to see around a letterbox.
const PADDING: [u8; 3] = [114; 3];

pub(crate) fn tensors(image: RgbImage, placement: &Placement, recipe: &Recipe) -> Result<Tensors> {
    let [across, down] = placement.scaled();
    // These widen with the reduction, as Pillow's do.
    let filter = match recipe.filter {
        Filter::Nearest => FilterType::Nearest,
        Filter::Bilinear => FilterType::Triangle,
        Filter::Bicubic => FilterType::CatmullRom,
        Filter::Lanczos => FilterType::Lanczos3,
    };
    // Pillow scales across, rounds to bytes, and then scales down. Rounding once moves DETR's boxes by several pixels.
    let height = image.height();
    let narrowed = DynamicImage::from(image).resize_exact(across as u32, height, filter);
    let scaled = narrowed.resize_exact(across as u32, down as u32, filter).into_rgb8().into_raw();
    let (scaled, _) = scaled.as_chunks::<3>();
    let [left, top] = placement.offset.map(|offset| offset as isize);
    let pixel = |x: usize, y: usize| {
        let x = x.checked_add_signed(-left).filter(|&x| x < across)?;
        scaled.get(y.checked_add_signed(-top)? * across + x).copied()
    };

    let [width, height] = placement.tensor;
    let (area, count) = (width * height, recipe.channels.count());
    let (mut shape, pixel_step, channel_step) = match recipe.layout {
        Layout::Nchw => (vec![count, height, width], 1, area),
        Layout::Nhwc => (vec![height, width, count], count, 1),
    };
    shape.splice(..0, recipe.rows);
    let dtype = if recipe.levels.is_some() { DType::F32 } else { DType::U8 };
    Tensor::byte_len(dtype, &shape)?;
    let mut bytes = vec![0; area * count * dtype.size()];
    for at in 0..area {
        let colours = arrange(pixel(at % width, at / width).unwrap_or(PADDING), recipe.channels);
        for (channel, &byte) in colours[..count].iter().enumerate() {
            let element = at * pixel_step + channel * channel_step;
            match &recipe.levels {
                Some(levels) => bytes.as_chunks_mut().0[element] = levels[channel][usize::from(byte)].to_le_bytes(),
                None => bytes[element] = byte,
            }
        }
    }
    let rows = recipe.rows.unwrap_or(1);
    let mut tensors = vec![(recipe.input.clone(), Tensor::from_bytes(dtype, shape, bytes.repeat(rows))?)];

    for mask in &recipe.masks {
        let [columns, lines] = [0, 1].map(|axis| mask.size[axis].unwrap_or(placement.tensor[axis]));
        let shape = vec![rows, lines, columns];
        Tensor::byte_len(DType::U8, &shape)?;
        let is_seen = |at: usize| pixel(at % columns * width / columns, at / columns * height / lines).is_some();
        let seen: Vec<u8> = (0..lines * columns).map(|at| u8::from(is_seen(at))).collect();
        tensors.push((mask.name.clone(), Tensor::from_bytes(DType::U8, shape, seen.repeat(rows))?));
    }
    Ok(Tensors(tensors))
}

fn arrange([red, green, blue]: [u8; 3], channels: Channels) -> [u8; 3] {
    match channels {
        Channels::Rgb => [red, green, blue],
        Channels::Bgr => [blue, green, red],
        // ITU-R BT.601, as in Pillow and OpenCV.
        Channels::Grey => {
            [((299 * u32::from(red) + 587 * u32::from(green) + 114 * u32::from(blue) + 500) / 1000) as u8; 3]
        }
    }
}
