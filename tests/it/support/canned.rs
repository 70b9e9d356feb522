//! Image models whose outputs are known, since they ignore the image.

use benchctl::wire::{DType, Tensor};

use super::graphs::Builder;
use super::{Ran, Scratch};

/// Takes an image of 64 × 64, and gives these outputs.
pub(crate) fn model(outputs: &[(&str, Tensor)]) -> Vec<u8> {
    builder(outputs).bytes()
}

pub(crate) fn builder(outputs: &[(&str, Tensor)]) -> Builder {
    let model = Builder::new().input("images", DType::F32, "1, 3, 64, 64");
    let add = |model: Builder, (name, tensor): &(&str, Tensor)| {
        let (stored, shape) = (format!("{name}_stored"), format!("{:?}", tensor.shape()));
        let model = model.initializer(&stored, tensor).node("Identity", &[&stored], &[name]);
        model.output(name, tensor.dtype(), shape.trim_matches(['[', ']']))
    };
    outputs.iter().fold(model, add)
}

/// Runs a task on `wide.png`, which is 128 × 64, and any other PNG beside it. A letterbox halves that image, with 16 rows above.
pub(crate) fn run(home: &Scratch, task: &str, keys: &str, variants: &[(&str, Vec<u8>)]) -> Ran {
    image::RgbImage::from_pixel(128, 64, image::Rgb([255; 3])).save(home.path("wide.png")).unwrap();
    home.run_plan(&home.model("m", &format!("task = \"{task}\"\ninputs = \"*.png\"\n{keys}"), variants))
}

/// An arm's lines of a CSV file in the run's folder, from the input on and without the empty `point`.
pub(crate) fn listed(home: &Scratch, ran: &Ran, file: &str, arm: &str) -> Vec<String> {
    let text = home.read(&format!("reports/runs/{}/{file}", ran.result()["run"].as_str().unwrap()));
    text.lines()
        .filter_map(|line| line.strip_prefix(&format!("m,local,{arm}@cpu,"))?.strip_suffix(',').map(String::from))
        .collect()
}
