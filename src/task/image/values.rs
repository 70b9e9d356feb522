//! Settles the number that each byte of an image becomes, and refuses to require accuracy where that is a guess.

use anyhow::{Result, ensure};

use super::Usual;
use super::keys::{Channels, ImageKeys, PerChannel};
use super::processors::{IMAGENET_MEAN, IMAGENET_STD};
use super::recipe::{BY_DEFAULT, Chooser};
use super::stated::Origin;
use crate::analysis::require::Subject;
use crate::signature::Port;
use crate::wire::DType;

/// A mean or deviation above this is in bytes, and not in fractions of white.
const LARGEST_FRACTION: f64 = 2.0;

const USUAL_LINES: &str = "\n  \
    image = { mean = [0.485, 0.456, 0.406], std = [0.229, 0.224, 0.225] }   # ImageNet's\n  \
    image = { mean = 0, std = 1 }       # from 0 to 1\n  \
    image = { mean = 0.5, std = 0.5 }   # from -1 to 1\n  \
    image = { scale = 1 }               # from 0 to 255";

/// For each channel, the number that each byte becomes.
type Levels = Vec<[f32; 256]>;

/// ImageNet's mean and deviation.
pub fn imagenet() -> ImageKeys {
    let [mean, std] = [IMAGENET_MEAN, IMAGENET_STD].map(|rgb| Some(PerChannel::Each(rgb.into())));
    ImageKeys { mean, std, ..ImageKeys::default() }
}

fn takes_floats(port: &Port) -> bool {
    port.dtype.is_some_and(DType::is_float)
}

impl Chooser<'_, '_> {
    /// The levels, or `None` for a baseline that takes bytes, and whether they are a guess.
    pub(crate) fn values(
        &mut self,
        port: &Port,
        others: &[&Port],
        channels: Channels,
        usual: Usual,
    ) -> Result<(Option<Levels>, bool)> {
        let unlike = others.iter().find(|other| takes_floats(other) != takes_floats(port));
        if let Some(other) = unlike {
            ensure!(
                self.plan.scale == Some(1.0) && self.keeps_bytes(),
                "the baseline takes `{port}` and another variant `{other}`, but every arm gets the same values. If \
                 both take them from 0 to 255, add image = {{ scale = 1 }}; else export both with \
                 one type of input"
            );
        }
        if !takes_floats(port) {
            ensure!(
                self.keeps_bytes(),
                "the model's input `{port}` takes plain bytes; remove `scale`, `mean` and `std` from `image`"
            );
            self.setup.defaults.push("image values = bytes from 0 to 255 (from the model's input)".to_owned());
            return Ok((None, false));
        }
        if unlike.is_some() {
            (self.stated.keys.mean, self.stated.keys.std) = (None, None);
        }
        let states = |keys: &ImageKeys| keys.mean.is_some() || keys.std.is_some();
        let in_plan = self.plan.scale.is_some() || states(self.plan);
        let is_guess = !in_plan && (self.stated.origin == Origin::Guess || !states(&self.stated.keys));
        if is_guess {
            self.admit_guess()?;
        }
        let imagenet = is_guess && usual.imagenet && channels != Channels::Grey;
        Ok((Some(self.levels(channels, imagenet, if is_guess { Origin::Guess } else { BY_DEFAULT })?), is_guess))
    }

    fn keeps_bytes(&self) -> bool {
        let keeps = |given: &Option<PerChannel>, neutral: f64| {
            given.iter().flat_map(PerChannel::values).all(|value| *value == neutral)
        };
        self.plan.scale.is_none_or(|scale| scale == 1.0) && keeps(&self.plan.mean, 0.0) && keeps(&self.plan.std, 1.0)
    }

    /// On the wrong values a model may give one answer to every image, and any variant would agree with it.
    fn admit_guess(&mut self) -> Result<()> {
        let model = self.setup.model;
        let (why, or) = match &self.stated.file {
            Some(file) => (format!("{file} has no `image_mean` and `image_std`"), ""),
            None => (
                "nothing says how this model's images are normalised".to_owned(),
                "put its preprocessor_config.json beside it, or ",
            ),
        };
        if let Some(required) = model.require.iter().find(|one| matches!(one.subject, Subject::Figure(_))) {
            return Err(model.place.key("require").key(&required.key).name().error(format!(
                "{why}, so `{}` would be judged on a guess; {or}add the line that says how it was trained, such as one \
                 of:{USUAL_LINES}",
                required.key
            )));
        }
        let advice = format!("{why}, so the accuracy figures rest on a guess; {or}set `mean` and `std` in `image`");
        self.setup.warnings.push(advice);
        Ok(())
    }

    fn levels(&mut self, channels: Channels, imagenet: bool, origin: Origin) -> Result<Levels> {
        let plan = self.plan;
        let last = |mut rgb: [f64; 3], neutral: f64| {
            if channels == Channels::Bgr {
                rgb.reverse();
            }
            (if imagenet { PerChannel::Each(rgb.into()) } else { PerChannel::All(neutral) }, origin)
        };
        let mut written = plan.mean.iter().chain(&plan.std).flat_map(PerChannel::values);
        let scale = if written.any(|value| *value > LARGEST_FRACTION) {
            self.stated.keys.scale = None;
            (1.0, Origin::Known("since the mean or deviation is in bytes"))
        } else {
            (1.0 / 255.0, origin)
        };
        let scale = self.pick("scale", |keys| keys.scale, scale);
        let mean = self.pick("mean", |keys| keys.mean.clone(), last(IMAGENET_MEAN, 0.0));
        let std = self.pick("std", |keys| keys.std.clone(), last(IMAGENET_STD, 1.0));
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
}
