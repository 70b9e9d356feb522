//! Opens a model's task, or the one that its baseline seems to be for.

use anyhow::Result;

use crate::analysis::require::Subject;
use crate::assets::Store;
use crate::plan::Model;
use crate::signature::Signature;
use crate::task::guess::guess;
use crate::task::subset::Subset;
use crate::task::{KINDS, Keys, Setup, Task};

pub(super) struct Opened {
    /// With the task that was opened.
    pub model: Model,
    pub task: Box<dyn Task>,
    pub defaults: Vec<String>,
    pub guesses: Vec<String>,
    pub warnings: Vec<String>,
}

/// `others` are the signatures of the other arms whose files could be read.
pub(super) fn open(
    model: &Model,
    baseline: &Signature,
    others: Vec<&Signature>,
    seed: u64,
    store: &Store,
) -> Result<Opened> {
    let attempt = |model: &Model| {
        let spec = model.spec();
        let mut setup = Setup::new(&spec, baseline, others.clone(), store, seed);
        let mut task = (model.task.open)(&mut setup)?;
        if let Some(inputs) = &model.only_inputs {
            task = Box::new(Subset::new(task, inputs)?);
        }
        let Setup { defaults, guesses, warnings, .. } = setup;
        anyhow::Ok(Opened { model: model.clone(), task, defaults, guesses, warnings })
    };
    let opened = attempt(model).or_else(|error| {
        let mut opened = attempt(&as_guessed(model, baseline).ok_or(error)?)?;
        let task = opened.model.task.name;
        let warning = format!("its inputs are not tensors and it names no task, so the task is taken to be `{task}`");
        opened.warnings.insert(0, warning);
        [&mut opened.defaults, &mut opened.guesses]
            .into_iter()
            .for_each(|all| all.insert(0, format!("task = \"{task}\"")));
        Ok(opened)
    });
    opened.map_err(|error| model.place.blame(error))
}

/// The model under its guessed task, if it names none, has inputs that are not tensors, and says
/// nothing that the guessed task would ignore.
fn as_guessed(model: &Model, baseline: &Signature) -> Option<Model> {
    let guessed = guess(baseline)?;
    let task = KINDS.iter().find(|kind| kind.name == guessed.task && !kind.graphs.contains(&"encoder"))?;
    let says_more = model.place.keys().any(|key| key == "task" || model.task.takes(key));
    let is_tensors = |written: &str| [".np", "test_data_set"].iter().any(|mark| written.to_lowercase().contains(mark));
    let has_others = model.inputs.iter().any(|input| !is_tensors(&input.written));
    let is_known =
        |subject| !matches!(subject, Subject::Figure(metric) if !metric.is_own() && !task.metrics.contains(&metric));
    let fits = !says_more && has_others && model.require.iter().all(|requirement| is_known(requirement.subject));
    fits.then(|| Model { task, keys: Keys::unset(task.keys), ..model.clone() })
}
