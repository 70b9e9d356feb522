//! What a model's inputs say about the image that it takes.

use anyhow::{Context, Result, bail, ensure};

use super::keys::Layout;
use crate::signature::{Dim, Port, Signature};
use crate::wire::DType;

/// An input that is 1 over the image and 0 over its padding.
pub(crate) struct Mask {
    pub name: String,
    /// Width and height, where the model fixes them.
    pub size: [Option<usize>; 2],
}

/// The sizes that a model fixes.
pub(crate) struct Axes {
    /// `None` for an input with no batch axis.
    pub rows: Option<usize>,
    pub channels: Option<usize>,
    /// Width, then height.
    pub size: [Option<usize>; 2],
}

fn is_mask(port: &Port) -> bool {
    port.name.to_lowercase().contains("mask")
}

/// Whether this input looks as if it took an image, and not text.
pub fn is_image(port: &Port) -> bool {
    let pixels = port.dtype.is_some_and(|dtype| dtype.is_float() || dtype == DType::U8);
    !is_mask(port) && port.shape.as_ref().map_or(pixels, |shape| shape.len() == 4 || (shape.len() == 3 && pixels))
}

fn fixed(dim: &Dim) -> Option<usize> {
    match dim {
        Dim::Fixed(size) if *size > 0 => Some(*size),
        _ => None,
    }
}

pub(crate) fn image(signature: &Signature) -> Result<&Port> {
    let listed = || signature.inputs.iter().map(|port| format!("`{port}`")).collect::<Vec<_>>().join(", ");
    let found = signature.inputs.iter().find(|port| is_image(port));
    let found = found.with_context(|| format!("the model has no input for an image; it takes {}", listed()))?;
    if let Some(other) = signature.inputs.iter().find(|port| port.name != found.name && mask(port).is_none()) {
        bail!("the model also takes `{other}`, which an image cannot feed; export its vision part alone");
    }
    ensure!(
        !matches!(found.dtype, Some(DType::I8 | DType::Bool) | None),
        "the model's input `{found}` cannot hold pixels; export it with an input of floats or of uint8"
    );
    Ok(found)
}

pub(crate) fn mask(port: &Port) -> Option<Mask> {
    let size = match port.shape.as_deref() {
        Some([_, height, width]) => [fixed(width), fixed(height)],
        None => [None; 2],
        Some(_) => return None,
    };
    is_mask(port).then(|| Mask { name: port.name.clone(), size })
}

/// `None` where neither the sizes nor the names of the axes tell.
pub(crate) fn layout(port: &Port) -> Option<Layout> {
    let [.., first, _, last] = port.shape.as_deref()? else { return None };
    // Three is likelier to count colours than one is, and either more than a name.
    let evidence = |dim: &Dim| match dim {
        Dim::Fixed(3) => 3,
        Dim::Fixed(1) => 2,
        Dim::Named(name) if name.to_lowercase().contains("channel") || name.eq_ignore_ascii_case("c") => 1,
        Dim::Fixed(_) => -1,
        _ => 0,
    };
    match evidence(first).cmp(&evidence(last)) {
        std::cmp::Ordering::Greater => Some(Layout::Nchw),
        std::cmp::Ordering::Less => Some(Layout::Nhwc),
        std::cmp::Ordering::Equal => None,
    }
}

/// The image's width and height, where the model fixes both.
pub fn fixed_size(signature: &Signature) -> Option<[usize; 2]> {
    let port = signature.inputs.iter().find(|port| is_image(port))?;
    let [width, height] = axes(port, layout(port).unwrap_or(Layout::Nchw)).size;
    Some([width?, height?])
}

pub(crate) fn axes(port: &Port, layout: Layout) -> Axes {
    let Some([batch @ .., a, b, c]) = port.shape.as_deref() else {
        return Axes { rows: Some(1), channels: None, size: [None; 2] };
    };
    let [channels, height, width] = if layout == Layout::Nchw { [a, b, c] } else { [c, a, b] }.map(fixed);
    Axes { rows: batch.first().map(|dim| fixed(dim).unwrap_or(1)), channels, size: [width, height] }
}
