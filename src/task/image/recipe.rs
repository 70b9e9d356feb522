//! Settles each setting of `image`, from the plan, the preprocessor's file, the model or the task, and says which.

use anyhow::{Context, Result, anyhow, ensure};
use serde::Serialize;

use super::geometry::{Fit, Geometry};
use super::ports::{self, Mask};
use super::{Setup, Usual, preprocessor};
use crate::onnx::Port;
use crate::plan::{Channels, Filter, Fitting, ImageKeys, Layout, MAX_EDGE, PerChannel, Size};
use crate::wire::DType;

const IMAGENET_MEAN: [f64; 3] = [0.485, 0.456, 0.406];
const IMAGENET_STD: [f64; 3] = [0.229, 0.224, 0.225];

/// ImageNet's models are judged on the central 224 of 256.
const USUAL_CROP: (usize, usize) = (224, 256);

/// A mean or deviation above this is in bytes, and not in fractions of white.
const LARGEST_FRACTION: f64 = 2.0;

const FROM_MODEL: &str = "from the model's input";
const FROM_FILE: &str = "from the preprocessor";
const BY_DEFAULT: &str = "the task's default";

pub struct Recipe {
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
}

struct Chooser<'s, 'a> {
    setup: &'s mut Setup<'a>,
    plan: &'a ImageKeys,
    /// What the preprocessor's file states.
    stated: ImageKeys,
}

impl Recipe {
    pub fn choose(setup: &mut Setup, usual: Usual) -> Result<Self> {
        let (model, baseline) = (setup.model, setup.baseline);
        let port = ports::image(baseline)?;
        let others: Vec<&Port> = setup.others.iter().flat_map(|signature| ports::image(signature)).collect();
        let mut masks: Vec<Mask> = Vec::new();
        for mask in [baseline].iter().chain(&setup.others).flat_map(|arm| &arm.inputs).filter_map(ports::mask) {
            masks.extend(masks.iter().all(|known| known.name != mask.name).then_some(mask));
        }
        let stated = read_preprocessor(setup)?;
        let mut chooser = Chooser { setup, plan: &model.keys.image, stated };

        let suggested = ports::layout(port).map_or((Layout::Nchw, BY_DEFAULT), |layout| (layout, FROM_MODEL));
        let layout = chooser.pick("layout", |keys| keys.layout, suggested);
        let axes = ports::axes(port, layout);
        let channels = chooser.channels(port, axes.channels)?;
        // A variant that was exported at one size can only be compared at that size.
        let alike = others.iter().filter(|other| ports::layout(other).is_none_or(|own| own == layout));
        let fixed = alike.map(|other| ports::axes(other, layout).size).filter(|_| chooser.plan.size.is_none());
        let fixed = fixed.fold(axes.size, |known, other| [known[0].or(other[0]), known[1].or(other[1])]);
        let geometry = chooser.geometry(port, fixed, usual)?;
        let filter = chooser.pick("filter", |keys| keys.filter, (Filter::Bilinear, BY_DEFAULT));
        let levels = if takes_floats(port) {
            Some(chooser.levels(channels, usual)?)
        } else {
            chooser.bytes(port, &others)?;
            None
        };
        Ok(Self { input: port.name.clone(), masks, rows: axes.rows, geometry, filter, layout, channels, levels })
    }
}

fn takes_floats(port: &Port) -> bool {
    port.dtype.is_some_and(DType::is_float)
}

fn read_preprocessor(setup: &mut Setup) -> Result<ImageKeys> {
    let source = match &setup.model.keys.preprocessor {
        Some(named) => setup.store.fetch(&named.source).map(|_| Some(named.source.clone()))?,
        None => setup.find_beside_baseline("preprocessor_config.json")?,
    };
    let Some(source) = source else { return Ok(Default::default()) };
    let config = setup.read_json(&source)?.unwrap_or_default();
    let (stated, ignored) = preprocessor::read(&config).with_context(|| format!("cannot use {source}"))?;
    if setup.model.keys.preprocessor.is_none() {
        setup.defaults.push(format!("image.preprocessor = \"{source}\""));
    }
    if !ignored.is_empty() {
        setup.warnings.push(format!(
            "benchctl does not follow `{}` in {source}, so images may not be prepared as the model expects; \
             `benchctl check` shows how they are",
            ignored.join("`, `")
        ));
    }
    Ok(stated)
}

impl Chooser<'_, '_> {
    fn note(&mut self, key: &str, value: impl Serialize, origin: &str) {
        let line = toml::Value::try_from(value).map(|value| format!("image.{key} = {value} ({origin})"));
        self.setup.defaults.extend(line);
    }

    /// The plan's value, else the preprocessor's, else `last`, which comes with its origin.
    fn pick<T: Serialize>(&mut self, key: &str, get: impl Fn(&ImageKeys) -> Option<T>, last: (T, &str)) -> T {
        get(self.plan).unwrap_or_else(|| {
            let (value, origin) = get(&self.stated).map_or(last, |value| (value, FROM_FILE));
            self.note(key, &value, origin);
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
            Fit::ShortEdge { longest } => (Fitting::ShortEdge, longest),
        };
        let (plan, mut origin) = (self.plan, BY_DEFAULT);
        let is_fixed = fixed != [None; 2];
        let is_square = plan.size.map(Size::sides).is_none_or(|[width, height]| width == height);
        if plan.long_edge.is_some() {
            (self.stated.fit, fitting, origin) = (None, Fitting::ShortEdge, "since `long_edge` is given");
        } else if self.stated.fit.unwrap_or(fitting) == Fitting::ShortEdge && (is_fixed || !is_square) {
            (self.stated.fit, fitting, origin) = (None, Fitting::Stretch, "since width and height are fixed");
        }
        let fitting = self.pick("fit", |keys| keys.fit, (fitting, origin));
        if fitting == Fitting::ShortEdge {
            ensure!(!is_fixed, "the model's size is fixed, so `fit` must be \"stretch\", \"crop\" or \"letterbox\"");
            ensure!(
                is_square && (plan.size.is_none() || plan.short_edge.is_none()),
                "with fit = \"short-edge\", give one number, as `size` or as `short_edge`"
            );
            let edge = |keys: &ImageKeys| keys.size.map(|size| size.sides()[0]).or(keys.short_edge);
            let short_edge = self.pick("short_edge", edge, (usual.size, BY_DEFAULT));
            let longest = self.pick("long_edge", |keys| keys.long_edge, (longest, BY_DEFAULT));
            return Ok(Geometry { fit: Fit::ShortEdge { longest }, size: [short_edge; 2], short_edge });
        }
        ensure!(plan.long_edge.is_none(), "`long_edge` is for fit = \"short-edge\"");
        let size = self.size(port, fixed, usual)?;
        let side = size[0].min(size[1]);
        if fitting == Fitting::Letterbox {
            ensure!(plan.short_edge.is_none(), "a letterbox has no `short_edge`: the whole image fits in `size`");
            return Ok(Geometry { fit: Fit::Letterbox, size, short_edge: side });
        }
        // The rim that the preprocessor cuts off keeps its share at another size.
        let stated = self.stated.size.zip(self.stated.short_edge).filter(|_| self.stated.fit == Some(fitting));
        self.stated.short_edge = stated.map(|(own, edge)| edge * side / own.sides()[0].min(own.sides()[1]));
        let is_usual_crop = fitting == Fitting::Crop && plan.fit.or(self.stated.fit).is_none();
        let last = if is_usual_crop { side * USUAL_CROP.1 / USUAL_CROP.0 } else { side };
        let short_edge = match plan.short_edge.or(self.stated.short_edge) {
            None if fitting == Fitting::Stretch => side,
            _ => self.pick("short_edge", |keys| keys.short_edge, (last, BY_DEFAULT)),
        };
        ensure!(short_edge >= side, "`short_edge` is {short_edge}, too short to cut {side} pixels from; raise it");
        Ok(Geometry { fit: if fitting == Fitting::Crop { Fit::Crop } else { Fit::Stretch }, size, short_edge })
    }

    fn size(&mut self, port: &Port, fixed: [Option<usize>; 2], usual: Usual) -> Result<[usize; 2]> {
        let (wanted, origin) = match (self.plan.size, self.stated.size) {
            (Some(size), _) => (size.sides(), "the plan's pair, width first"),
            (None, Some(size)) => (size.sides(), FROM_FILE),
            (None, None) => ([usual.size; 2], BY_DEFAULT),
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
            self.setup.defaults.push(format!("image.size = {size} ({origin})"));
        }
        Ok([width, height])
    }

    fn levels(&mut self, channels: Channels, usual: Usual) -> Result<Vec<[f32; 256]>> {
        let plan = self.plan;
        let is_guess =
            plan.scale.is_none() && [plan, &self.stated].iter().all(|keys| keys.mean.is_none() && keys.std.is_none());
        let imagenet = is_guess && usual.imagenet && channels != Channels::Grey;
        let last = |mut rgb: [f64; 3], neutral: f64| {
            if channels == Channels::Bgr {
                rgb.reverse();
            }
            (if imagenet { PerChannel::Each(rgb.into()) } else { PerChannel::All(neutral) }, BY_DEFAULT)
        };
        let mut written = plan.mean.iter().chain(&plan.std).flat_map(PerChannel::values);
        let scale = if written.any(|value| *value > LARGEST_FRACTION) {
            self.stated.scale = None;
            (1.0, "since the mean or deviation is in bytes")
        } else {
            (1.0 / 255.0, BY_DEFAULT)
        };
        let scale = self.pick("scale", |keys| keys.scale, scale);
        let mean = self.pick("mean", |keys| keys.mean.clone(), last(IMAGENET_MEAN, 0.0));
        let std = self.pick("std", |keys| keys.std.clone(), last(IMAGENET_STD, 1.0));
        if is_guess {
            self.setup.warnings.push(format!(
                "nothing says how this model's images are normalised, so the accuracy figures rest on a guess: {}. \
                 Set `mean` and `std` in `image`, or put its preprocessor_config.json beside it",
                if imagenet { "ImageNet's mean and deviation" } else { "values from 0 to 1" }
            ));
        }
        let (mean, std) = (mean.values(), std.values());
        ensure!(
            channels != Channels::Grey || [mean, std].iter().all(|values| values.iter().all(|one| *one == values[0])),
            "a grey image has one channel; give `mean` and `std` one number each"
        );
        let level = |channel: usize| {
            let (mean, std) = (mean[channel % mean.len()], std[channel % std.len()]);
            std::array::from_fn(|byte| ((byte as f64 * scale - mean) / std) as f32)
        };
        Ok((0..channels.count()).map(level).collect())
    }

    fn bytes(&mut self, port: &Port, others: &[&Port]) -> Result<()> {
        let keeps = |given: &Option<PerChannel>, neutral: f64| {
            given.iter().flat_map(PerChannel::values).all(|value| *value == neutral)
        };
        ensure!(
            self.plan.scale.is_none_or(|scale| scale == 1.0)
                && keeps(&self.plan.mean, 0.0)
                && keeps(&self.plan.std, 1.0),
            "the model's input `{port}` takes plain bytes; remove `scale`, `mean` and `std` from `image`"
        );
        self.setup.defaults.push(format!("image values = bytes from 0 to 255 ({FROM_MODEL})"));
        if let Some(other) = others.iter().find(|other| takes_floats(other)) {
            self.setup.warnings.push(format!(
                "the baseline takes bytes, so the variant with the input `{other}` also gets values from 0 to 255; \
                 if it expects others, its accuracy figures mean nothing"
            ));
        }
        Ok(())
    }
}
