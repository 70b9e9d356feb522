//! Reads a plan, and checks what concerns all of its models.

use std::path::Path;

use anyhow::{Result, ensure};

use super::defaults::Defaults;
use super::shared::{Purpose, Shared};
use super::{Plan, frames, model, providers, settings, written};
use crate::document::{self, Mistakes, Place, Values};
use crate::text::unknown;
use crate::wire::Backend;
use crate::wire::backend::{CPU, PLUGIN, WGPU};
use crate::workspace::LOCAL;

/// At a minute each, more would not finish overnight.
const MAX_MODELS: usize = 1000;

impl Plan {
    /// Reads a plan file. Paths in it are relative to its folder, and `plugins` is the folder of the plugins' files.
    pub fn load(path: &Path, plugins: &Path) -> Result<Plan> {
        Ok(Self::load_for(Purpose::Reading, path, plugins)?.0)
    }

    /// The same, where a file that is missing is one more mistake.
    pub(crate) fn load_to_run(path: &Path, plugins: &Path) -> Result<Plan> {
        Ok(Self::load_for(Purpose::Running, path, plugins)?.0)
    }

    /// The same for a plan whose models may have a baseline alone. Also gives it as it is written.
    pub(crate) fn load_for_tuning(path: &Path, plugins: &Path) -> Result<(Plan, toml::Table)> {
        Self::load_for(Purpose::Tuning, path, plugins)
    }

    fn load_for(purpose: Purpose, path: &Path, plugins: &Path) -> Result<(Plan, toml::Table)> {
        let (name, base) = (path.display().to_string(), path.parent().unwrap_or(Path::new("")));
        document::parse_then(&Self::text(path)?, Some(&name), |written, top, values| {
            let plan = check(written, top.clone(), values, [base, plugins], purpose)?;
            Ok((plan, if purpose == Purpose::Tuning { values.at(&top)? } else { toml::Table::new() }))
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
    document::parse_then(text, name, |written, top, values| check(written, top, values, folders, Purpose::Reading))
}

fn check(
    written: written::Plan,
    top: Place,
    values: &Values,
    [base, plugins]: [&Path; 2],
    purpose: Purpose,
) -> Result<Plan> {
    let (mut defaults, mut mistakes) = (Defaults::default(), Mistakes::default());
    let backends = mistakes.note(backends(&written, &top, plugins, &mut defaults));
    let devices = mistakes.note(choices(written.devices, "device", LOCAL, None, &top.key("devices"), &mut defaults));
    let protocol = written.protocol.unwrap_or_default().0;
    let (mut protocol, threads) = settings::protocol(protocol, &top.key("protocol"), &mut defaults, &mut mistakes);
    let has_frames = written.frames.is_some() || top.ensure_read(&["frames"]).is_err();
    protocol.frames =
        written.frames.and_then(|keys| mistakes.note(frames::resolve(keys.0, &top.key("frames"), &mut defaults)));
    let mut providers = None;
    if let Some(backends) = &backends {
        providers = mistakes.note(providers::resolve(&written.providers, backends, &top.key("providers"), false));
        if backends.iter().any(|backend| backend.has_adapter) {
            protocol.adapter = Some(defaults.fill(written.adapter, &top.key("adapter"), "high-performance".to_owned()));
        } else {
            let message = "`adapter` is for the backends `webgpu` and `wgpu`";
            mistakes.note(top.key("adapter").ensure(written.adapter.is_none(), message));
        }
    }

    let shared = Shared {
        values,
        base,
        plugins,
        are_backends_known: backends.is_some(),
        backends: backends.unwrap_or(vec![&CPU]),
        providers: providers.unwrap_or_default(),
        threads,
        has_frames,
        purpose,
    };
    let (written_models, place) = (written.models.unwrap_or_default(), top.key("models"));
    let none = "the plan has no models; add [models.NAME], or let `benchctl init` write a plan";
    mistakes.note(place.ensure(!written_models.is_empty(), none));
    if let Some((extra, _)) = written_models.get_index(MAX_MODELS) {
        return Err(place.key(extra).name().error(format!("a plan may have at most {MAX_MODELS} models; split it")));
    }
    let (mut models, mut logged) = (Vec::new(), Vec::new());
    for (name, mut model) in written_models {
        if let Some(log) = model.0.log.take() {
            logged.extend(mistakes.note(super::logged::resolve(&name, log.0, model.0, place.key(&name))));
            continue;
        }
        let points = mistakes.note(model::resolve(&name, &model.0, &place.key(&name), &shared, &mut defaults));
        models.extend(points.into_iter().flatten());
        place.key(&name).name().ensure(
            models.len() <= MAX_MODELS,
            format!("a plan may have at most {MAX_MODELS} comparisons, each point of a sweep counted; split it"),
        )?;
    }
    mistakes.note(super::sentis::check(&shared.backends, &models, &top));
    let devices = mistakes.finish(devices)?;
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

fn backends(
    written: &written::Plan,
    top: &Place,
    plugins: &Path,
    defaults: &mut Defaults,
) -> Result<Vec<&'static Backend>> {
    top.ensure_read(&["backends"])?;
    let mut tasks = written.models.iter().flatten().map(|(_, model)| model.0.task.as_deref());
    let for_kernels = tasks.any(|task| task == Some(crate::task::kernel::KIND.name));
    let (known, place) = (Backend::names(), top.key("backends"));
    let usual = if for_kernels { WGPU.name } else { known[0] };
    let names = choices(written.backends.clone(), "backend", usual, Some(&known), &place, defaults)?;
    Mistakes::all(names.iter().filter_map(|name| Backend::named(name)).enumerate().map(|(index, backend)| {
        super::backends::plugin_of(backend, plugins).map(|_| backend).map_err(|error| place.item(index).blame(error))
    }))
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
    let check = |(index, name): (usize, &String)| {
        if let Some(known) = known {
            place
                .item(index)
                .ensure(known.contains(&name.as_str()) || name.starts_with(PLUGIN), unknown(what, name, known))?;
        }
        place.item(index).ensure(!names[..index].contains(name), format!("the {what} `{name}` is listed twice"))?;
        Ok(name.clone())
    };
    Mistakes::all(names.iter().enumerate().map(check))
}
