//! Reads a plan, and checks what concerns all of its models.

use std::path::Path;

use anyhow::{Result, ensure};

use super::defaults::Defaults;
use super::shared::Shared;
use super::{Plan, frames, model, providers, settings, written};
use crate::document::{self, Place, Values};
use crate::text::unknown;
use crate::wire::Backend;
use crate::wire::backend::{PLUGIN, WGPU};
use crate::workspace::LOCAL;

/// At a minute each, more would not finish overnight.
const MAX_MODELS: usize = 1000;

impl Plan {
    /// Reads a plan file. Paths in it are relative to its folder, and `plugins` is the folder of the plugins' files.
    pub fn load(path: &Path, plugins: &Path) -> Result<Plan> {
        resolve(
            &Self::text(path)?,
            Some(&path.display().to_string()),
            [path.parent().unwrap_or(Path::new("")), plugins],
        )
    }

    /// The same for a plan whose models may have a baseline alone. Also gives it as it is written.
    pub(crate) fn load_for_tuning(path: &Path, plugins: &Path) -> Result<(Plan, toml::Table)> {
        let (name, base) = (path.display().to_string(), path.parent().unwrap_or(Path::new("")));
        document::parse_then(&Self::text(path)?, Some(&name), |written, top, values| {
            Ok((check(written, top.clone(), values, [base, plugins], true)?, values.at(&top)?))
        })
    }

    fn text(path: &Path) -> Result<String> {
        let name = path.display().to_string();
        ensure!(!path.is_dir(), "{name} is a folder; name a plan, which is a .toml file");
        ensure!(
            !path.extension().is_some_and(|extension| ["onnx", "ort", "tflite"]
                .iter()
                .any(|model| extension.eq_ignore_ascii_case(model))),
            "{name} is a model, not a plan; `benchctl compare` takes models, and `benchctl init` writes a plan for one"
        );
        document::load(path)
    }

    /// Reads a plan's text. Errors call it `name`, and paths in it are relative to `base`.
    pub fn parse(text: &str, name: &str, base: &Path, plugins: &Path) -> Result<Plan> {
        resolve(text, Some(name), [base, plugins])
    }
}

pub(crate) fn resolve(text: &str, name: Option<&str>, folders: [&Path; 2]) -> Result<Plan> {
    document::parse_then(text, name, |written, top, values| check(written, top, values, folders, false))
}

fn check(
    written: written::Plan,
    top: Place,
    values: &Values,
    [base, plugins]: [&Path; 2],
    is_for_tuning: bool,
) -> Result<Plan> {
    let mut defaults = Defaults::default();
    let mut tasks = written.models.iter().flatten().map(|(_, model)| model.0.task.as_deref());
    let for_kernels = tasks.any(|task| task == Some(crate::task::kernel::KIND.name));
    let backends = match for_kernels {
        true => Some(defaults.fill(written.backends, &top.key("backends"), vec![WGPU.name.to_owned()])),
        false => written.backends,
    };
    let known = Backend::names();
    let backends = choices(backends, "backend", known[0], Some(&known), &top.key("backends"), &mut defaults)?;
    let backends: Vec<_> = backends.iter().filter_map(|name| Backend::named(name)).collect();
    for (index, backend) in backends.iter().enumerate() {
        super::backends::plugin_of(backend, plugins).map_err(|error| top.key("backends").item(index).blame(error))?;
    }
    let devices = choices(written.devices, "device", LOCAL, None, &top.key("devices"), &mut defaults)?;
    let protocol = written.protocol.unwrap_or_default().0;
    let (mut protocol, threads) = settings::protocol(protocol, &top.key("protocol"), &mut defaults)?;
    protocol.frames =
        written.frames.map(|keys| frames::resolve(keys.0, &top.key("frames"), &mut defaults)).transpose()?;
    let providers = providers::resolve(&written.providers, &backends, &top.key("providers"), false)?;
    if backends.iter().any(|backend| backend.has_adapter) {
        protocol.adapter = Some(defaults.fill(written.adapter, &top.key("adapter"), "high-performance".to_owned()));
    } else {
        top.key("adapter").ensure(written.adapter.is_none(), "`adapter` is for the backends `webgpu` and `wgpu`")?;
    }

    let (models, place) = (written.models.unwrap_or_default(), top.key("models"));
    place
        .ensure(!models.is_empty(), "the plan has no models; add [models.NAME], or let `benchctl init` write a plan")?;
    if let Some((extra, _)) = models.get_index(MAX_MODELS) {
        return Err(place.key(extra).error(format!("a plan may have at most {MAX_MODELS} models; split it")));
    }
    let shared = Shared {
        values,
        base,
        plugins,
        backends,
        providers,
        threads,
        has_frames: protocol.frames.is_some(),
        is_for_tuning,
    };
    let (written_models, mut models) = (models, Vec::new());
    let mut logged = Vec::new();
    for (name, mut model) in written_models {
        if let Some(log) = model.0.log.take() {
            logged.push(super::logged::resolve(&name, log.0, model.0, place.key(&name))?);
            continue;
        }
        models.extend(model::resolve(&name, model.0, place.key(&name), &shared, &mut defaults)?);
        place.key(&name).ensure(
            models.len() <= MAX_MODELS,
            format!("a plan may have at most {MAX_MODELS} comparisons, each point of a sweep counted; split it"),
        )?;
    }
    super::sentis::check(&shared.backends, &models, &top)?;
    let mut used = Vec::new();
    for arm in models.iter().flat_map(|model| &model.arms) {
        used.extend((!used.contains(&arm.backend)).then_some(arm.backend));
    }
    let title = written.title.filter(|title| !title.trim().is_empty());
    Ok(Plan {
        place: top,
        title,
        backends: if used.is_empty() { shared.backends } else { used },
        devices,
        protocol,
        models,
        logged,
        defaults: defaults.into_filled(),
    })
}

/// A list of distinct names out of `known`, where those are known beforehand.
fn choices(
    written: Option<Vec<String>>,
    what: &str,
    default: &str,
    known: Option<&[&str]>,
    place: &Place,
    defaults: &mut Defaults,
) -> Result<Vec<String>> {
    let names = defaults.fill(written, place, vec![default.to_owned()]);
    place.ensure(!names.is_empty(), format!("the list names no {what}; leave it out to use `{default}`"))?;
    for (index, name) in names.iter().enumerate() {
        if let Some(known) = known {
            place
                .item(index)
                .ensure(known.contains(&name.as_str()) || name.starts_with(PLUGIN), unknown(what, name, known))?;
        }
        place.item(index).ensure(!names[..index].contains(name), format!("the {what} `{name}` is listed twice"))?;
    }
    Ok(names)
}
