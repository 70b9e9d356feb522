//! Sweeps: a list in `dims`, `prompt_tokens` or `threads` makes one comparison of each value.

use anyhow::Result;

use super::Model;
use crate::document::Numbers;
use crate::task::generation::PROMPT_TOKENS;

/// At a minute or more each, a longer sweep is more likely a slip than a wish.
const MAX_POINTS: usize = 64;
/// What a point calls the number of threads.
const THREADS: &str = "threads";

/// A copy of `model` for each combination of the lists' values. The last list changes fastest, and that is `threads`.
pub(crate) fn expand(model: Model, dims: &[(String, Numbers)], threads: &Numbers) -> Result<Vec<Model>> {
    let swept: Vec<_> = dims.iter().filter(|(_, sizes)| sizes.is_list).collect();
    let lengths = model.keys.cloned(&PROMPT_TOKENS).filter(|lengths| lengths.is_list);
    let others = threads.values.len() * lengths.as_ref().map_or(1, |lengths| lengths.values.len());
    let count = swept.iter().fold(others, |count, (_, sizes)| count.saturating_mul(sizes.values.len()));
    let place = model.place.key("dims");
    place.ensure(
        count <= MAX_POINTS,
        format!("a sweep may have at most {MAX_POINTS} points, and these lists give {count}; shorten them"),
    )?;
    if threads.is_list {
        place.key(THREADS).ensure(
            swept.iter().all(|(name, _)| name != THREADS),
            "a dimension named `threads` cannot be swept together with the protocol's `threads`; fix one of them",
        )?;
        model.place.ensure(
            model.arms.iter().any(|arm| !arm.sets_threads),
            "every variant here sets its own `threads`, so the list in [protocol] would repeat one comparison; \
             remove one or the other",
        )?;
    }
    let mut models = vec![model];
    for (name, sizes) in swept {
        models = multiply(&models, name, sizes, |model, size| _ = model.dims.insert(name.clone(), size));
    }
    if let Some(lengths) = lengths {
        models = multiply(&models, "prompt_tokens", &lengths, |model, length| {
            model.keys.set(&PROMPT_TOKENS, Numbers { values: vec![length], is_list: false });
        });
    }
    if threads.is_list {
        models = multiply(&models, THREADS, threads, |model, count| {
            model.arms.iter_mut().filter(|arm| !arm.sets_threads).for_each(|arm| arm.options.threads = count);
        });
    }
    Ok(models)
}

fn multiply(models: &[Model], name: &str, list: &Numbers, set: impl Fn(&mut Model, usize)) -> Vec<Model> {
    let at = |model: &Model, value| {
        let mut model = model.clone();
        model.point.0.insert(name.to_owned(), value);
        set(&mut model, value);
        model
    };
    models.iter().flat_map(|model| list.values.iter().map(move |&value| at(model, value))).collect()
}
