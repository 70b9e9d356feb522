//! Settles each setting of `image`, from the plan, the preprocessor's file, the model or the task, and says which.

use anyhow::{Result, anyhow, ensure};
use serde::Serialize;

use super::geometry::{Fit, Geometry, Rounding};
use super::keys::{Channels, Filter, Fitting, ImageKeys, Layout, MAX_EDGE, Size};
use super::ports::{self, Mask};
use super::stated::{self, Origin, Stated};
use super::{Family, IMAGE, Usual};
use crate::signature::Port;
use crate::task::Setup;

/// ImageNet's models are judged on the central 224 of 256.
const USUAL_CROP: (usize, usize) = (224, 256);

const FROM_MODEL: Origin = Origin::Known("from the model's input");
pub(super) const BY_DEFAULT: Origin = Origin::Known("the task's default");

pub(crate) struct Recipe {
    pub input: String,
    pub masks: Vec<Mask>,
    /// A model whose batch is fixed gets the same image in every row. `None` without a batch axis.
    pub rows: Option<usize>,
    pub geometry: Geometry,
    pub filter: Filter,
    pub layout: Layout,
    pub channels: Channels,
    /// For each channel, the number that each byte becomes. `None` for a model that takes the bytes.
    pub levels: Option<Vec<[f32; 256]>>,
    /// Whether nothing says what those numbers should be.
    pub is_guessed: bool,
}

pub(super) struct Chooser<'s, 'a> {
    pub setup: &'s mut Setup<'a>,
    pub plan: &'s ImageKeys,
    pub stated: Stated,
}

impl Recipe {
    pub(crate) fn choose(setup: &mut Setup, usual: Usual, family: Option<Family>) -> Result<Self> {
        let (model, baseline) = (setup.model, setup.baseline);
        let port = ports::image(baseline)?;
        let others: Vec<&Port> = setup.others.iter().flat_map(|signature| ports::image(signature)).collect();
        let mut masks: Vec<Mask> = Vec::new();
        for mask in [baseline].iter().chain(&setup.others).flat_map(|arm| &arm.inputs).filter_map(ports::mask) {
            masks.extend(masks.iter().all(|known| known.name != mask.name).then_some(mask));
        }
        let stated = stated::find(setup, family)?;
        let (plan, _) = model.keys.cloned(&IMAGE).unwrap_or_default();
        let mut chooser = Chooser { setup, plan: &plan, stated };

        let suggested = ports::layout(port).map_or((Layout::Nchw, Origin::Guess), |layout| (layout, FROM_MODEL));
        let layout = chooser.pick("layout", |keys| keys.layout, suggested);
        let axes = ports::axes(port, layout);
        let channels = chooser.channels(port, axes.channels)?;
        // A variant that was exported at one size can only be compared at that size.
        let alike = others.iter().filter(|other| ports::layout(other).is_none_or(|own| own == layout));
        let fixed = alike.map(|other| ports::axes(other, layout).size).filter(|_| chooser.plan.size.is_none());
        let fixed = fixed.fold(axes.size, |known, other| [known[0].or(other[0]), known[1].or(other[1])]);
        let geometry = chooser.geometry(port, fixed, usual)?;
        let filter = chooser.pick("filter", |keys| keys.filter, (Filter::Bilinear, BY_DEFAULT));
        let (levels, is_guessed) = chooser.values(port, &others, channels, usual)?;
        let input = port.name.clone();
        Ok(Self { input, masks, rows: axes.rows, geometry, filter, layout, channels, levels, is_guessed })
    }
}

impl Chooser<'_, '_> {
    fn note(&mut self, setting: String, origin: Origin) {
        match origin {
            Origin::Known(origin) => self.setup.defaults.push(format!("image.{setting} ({origin})")),
            Origin::Guess => self.setup.guess(format!("image.{setting}")),
        }
    }

    /// The plan's value, else that of the model's files, else `last`, which comes with its origin.
    pub(crate) fn pick<T: Serialize>(
        &mut self,
        key: &str,
        get: impl Fn(&ImageKeys) -> Option<T>,
        last: (T, Origin),
    ) -> T {
        get(self.plan).unwrap_or_else(|| {
            let (value, origin) = get(&self.stated.keys).map_or(last, |value| (value, self.stated.origin));
            if let Ok(written) = toml::Value::try_from(&value) {
                self.note(format!("{key} = {written}"), origin);
            }
            value
        })
    }

    fn channels(&mut self, port: &Port, count: Option<usize>) -> Result<Channels> {
        let last = if count == Some(1) { (Channels::Grey, FROM_MODEL) } else { (Channels::Rgb, BY_DEFAULT) };
        let channels = self.pick("channels", |keys| keys.channels, last);
        ensure!(
            count.is_none_or(|count| count == channels.count()),
            "the model's input `{port}` has {} where the images' {} channels would go; check `layout` and `channels` \
             in `image`",
            count.unwrap_or_default(),
            channels.count()
        );
        Ok(channels)
    }

    fn geometry(&mut self, port: &Port, fixed: [Option<usize>; 2], usual: Usual) -> Result<Geometry> {
        let (mut fitting, longest) = match usual.fit {
            Fit::Stretch => (Fitting::Stretch, MAX_EDGE),
            Fit::Crop => (Fitting::Crop, MAX_EDGE),
            Fit::Letterbox => (Fitting::Letterbox, MAX_EDGE),
            Fit::Corner => (Fitting::Corner, MAX_EDGE),
            Fit::ShortEdge { longest } => (Fitting::ShortEdge, longest),
        };
        let (plan, mut origin) = (self.plan, Origin::Guess);
        let is_fixed = fixed != [None; 2];
        let is_square = plan.size.map(Size::sides).is_none_or(|[width, height]| width == height);
        if plan.long_edge.is_some() {
            (self.stated.keys.fit, fitting, origin) =
                (None, Fitting::ShortEdge, Origin::Known("since `long_edge` is given"));
        } else if self.stated.keys.fit.unwrap_or(fitting) == Fitting::ShortEdge && (is_fixed || !is_square) {
            (self.stated.keys.fit, fitting, origin) = (None, Fitting::Stretch, Origin::Guess);
        }
        let fitting = self.pick("fit", |keys| keys.fit, (fitting, origin));
        if fitting == Fitting::ShortEdge {
            ensure!(!is_fixed, "the model's size is fixed, so `fit` must be \"stretch\", \"crop\" or \"letterbox\"");
            ensure!(
                is_square && (plan.size.is_none() || plan.short_edge.is_none()),
                "with fit = \"short-edge\", give one number, as `size` or as `short_edge`"
            );
            let edge = |keys: &ImageKeys| keys.size.map(|size| size.sides()[0]).or(keys.short_edge);
            let short_edge = self.pick("short_edge", edge, (usual.size, Origin::Guess));
            let longest = self.pick("long_edge", |keys| keys.long_edge, (longest, BY_DEFAULT));
            let rounding = self.stated.rounding;
            if let Some(Rounding::Down(step) | Rounding::Up(step)) = rounding {
                self.setup.defaults.push(format!("image sides = multiples of {step} (from the preprocessor)"));
            }
            return Ok(Geometry { fit: Fit::ShortEdge { longest }, size: [short_edge; 2], short_edge, rounding });
        }
        ensure!(plan.long_edge.is_none(), "`long_edge` is for fit = \"short-edge\"");
        let size = self.size(port, fixed, usual)?;
        let side = size[0].min(size[1]);
        if matches!(fitting, Fitting::Letterbox | Fitting::Corner) {
            ensure!(plan.short_edge.is_none(), "a letterbox has no `short_edge`: the whole image fits in `size`");
            let fit = if fitting == Fitting::Corner { Fit::Corner } else { Fit::Letterbox };
            return Ok(Geometry { fit, size, short_edge: side, rounding: None });
        }
        // The rim that the preprocessor cuts off keeps its share at another size.
        let stated =
            self.stated.keys.size.zip(self.stated.keys.short_edge).filter(|_| self.stated.keys.fit == Some(fitting));
        self.stated.keys.short_edge = stated.map(|(own, edge)| edge * side / own.sides()[0].min(own.sides()[1]));
        let is_usual_crop = fitting == Fitting::Crop && plan.fit.or(self.stated.keys.fit).is_none();
        let last = if is_usual_crop { side * USUAL_CROP.1 / USUAL_CROP.0 } else { side };
        let short_edge = match plan.short_edge.or(self.stated.keys.short_edge) {
            None if fitting == Fitting::Stretch => side,
            _ => self.pick("short_edge", |keys| keys.short_edge, (last, BY_DEFAULT)),
        };
        ensure!(short_edge >= side, "`short_edge` is {short_edge}, too short to cut {side} pixels from; raise it");
        let fit = if fitting == Fitting::Crop { Fit::Crop } else { Fit::Stretch };
        Ok(Geometry { fit, size, short_edge, rounding: None })
    }

    fn size(&mut self, port: &Port, fixed: [Option<usize>; 2], usual: Usual) -> Result<[usize; 2]> {
        let (wanted, origin) = match (self.plan.size, self.stated.keys.size) {
            (Some(size), _) => (size.sides(), Origin::Known("the plan's pair, width first")),
            (None, Some(size)) => (size.sides(), self.stated.origin),
            (None, None) => ([usual.size; 2], Origin::Guess),
        };
        let [width, height] = [0, 1].map(|axis| fixed[axis].unwrap_or(wanted[axis]));
        ensure!(
            width.max(height) <= MAX_EDGE,
            "the model's input `{port}` is over the limit of {MAX_EDGE} pixels a side"
        );
        let size = format!("{{ width = {width}, height = {height} }}");
        if self.plan.size.is_some() && wanted != [width, height] {
            let wrong = anyhow!("the model's input `{port}` takes size = {size}; write that, or leave `size` out");
            return Err(self.setup.model.place.key("image").key("size").blame(wrong));
        }
        if self.plan.size.is_none_or(|size| matches!(size, Size::Pair(_)) && width != height) {
            let origin = if fixed.contains(&None) { origin } else { FROM_MODEL };
            self.note(format!("size = {size}"), origin);
        }
        Ok([width, height])
    }
}
