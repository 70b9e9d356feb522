//! The devices of a night.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use crate::device::{self, Device, Host, Target};
use crate::report::morning::{Cause, Gap};
use crate::text::unknown;
use crate::wire::{Backend, Hash};
use crate::workspace::{LOCAL, Workspace};

/// Makes a device ready for these backends.
type Open = dyn Fn(&[&Backend], &Host) -> Result<Box<dyn Device>> + Send + Sync;

/// What entries and pages call a device whose file is named after its serial. Twins must keep apart, so the phone's model
/// will not do, and these few digits cannot be turned back into a serial.
pub(super) fn alias(name: &str) -> String {
    format!("phone-{}", &Hash::of(name.as_bytes()).short()[..6])
}

/// A file's name cannot hold all of `192.168.1.5:5555`, so the port and the punctuation do not count.
fn holds_serial(name: &str, serial: &str) -> bool {
    let letters = |text: &str| text.to_lowercase().replace(|letter: char| !letter.is_alphanumeric(), "");
    letters(name).contains(&letters(serial.rsplit_once(':').map_or(serial, |(host, _)| host)))
}

#[derive(Clone)]
pub struct Member {
    /// Its file's, or else that name's [`alias`].
    pub name: String,
    pub labels: Vec<String>,
    /// Whether it runs on the host's own processors, and so must have the host to itself.
    pub on_host: bool,
    /// Whether it can run the models that an app times by itself.
    pub is_app: bool,
    /// Absent where it has no file that could be read.
    pub target: Option<Target>,
    /// The same for device files that name one phone, which must take turns.
    pub hardware: String,
    /// Or why its file cannot be used.
    pub open: Result<Arc<Open>, Gap>,
}

impl Member {
    /// One that needs no file.
    pub fn new(
        name: &str,
        open: impl Fn(&[&Backend], &Host) -> Result<Box<dyn Device>> + Send + Sync + 'static,
    ) -> Self {
        Self::with(name, Ok(Arc::new(open)))
    }

    fn with(name: &str, open: Result<Arc<Open>, Gap>) -> Self {
        let (name, hardware) = (name.to_owned(), format!("name {name}"));
        Self { name, labels: Vec::new(), on_host: false, is_app: false, target: None, hardware, open }
    }

    /// Why it cannot run these backends.
    pub fn refusal(&self, backends: &[&Backend]) -> Option<String> {
        self.target.as_ref()?.refusal(backends)
    }

    /// A file that cannot be read costs only its own device.
    fn find(name: &str, workspace: &Workspace, host: &Host) -> Self {
        let target = match Target::find(name, workspace, host) {
            Ok(target) => target,
            Err(error) => {
                return Self::with(
                    name,
                    Err(Gap::new(Cause::Device, error).summed_up("the device's file cannot be used")),
                );
            }
        };
        let file = if let Target::File { file, .. } = &target { Some(file.clone()) } else { None };
        let reach = file.as_ref().and_then(|file| file.reach());
        let is_private = reach.and_then(|reach| reach.serial.as_ref()).is_some_and(|serial| holds_serial(name, serial));
        let name = &if is_private { alias(name) } else { name.to_owned() };
        Self {
            labels: file.iter().flat_map(|file| file.labels.clone()).collect(),
            on_host: reach.is_none(),
            is_app: target.is_app(),
            target: Some(target.clone()),
            hardware: reach.map_or(LOCAL.into(), |reach| format!("{:?} {:?}", reach.server, reach.serial)),
            ..Self::new(name, move |backends, host| Ok(target.open(backends, host)?.device))
        }
    }
}

pub struct Fleet(pub Vec<Member>);

impl Fleet {
    /// The devices with one of these names or labels. With neither, every device file, and where there is none, `local`.
    pub(crate) fn choose(names: &[String], labels: &[String], workspace: &Workspace, host: &Host) -> Result<Self> {
        let mut known: Vec<String> = device::files(workspace).into_iter().map(|(name, _)| name).collect();
        known.retain(|name| name != LOCAL);
        let wants_all = names.is_empty() && labels.is_empty();
        if names.iter().any(|name| name == LOCAL) || (wants_all && known.is_empty()) {
            known.push(LOCAL.into());
        }
        if let Some(name) = names.iter().find(|name| !known.contains(name)) {
            known.push(LOCAL.into());
            bail!("{}; a farm's devices are the files in devices/", unknown("device", name, &known));
        }
        known.retain(|name| wants_all || !labels.is_empty() || names.contains(name));
        let mut members = Self::named(&known, workspace, host).0;
        let in_use: Vec<String> = members.iter().flat_map(|member| member.labels.clone()).collect();
        for label in labels {
            ensure!(!in_use.is_empty(), "no device file has `labels`, so none has the label `{label}`");
            ensure!(in_use.contains(label), unknown("label", label, &in_use));
        }
        // The labels of a file that cannot be read are not known, so it is shown as a gap and not passed over.
        members.retain(|Member { name, labels: own, open, .. }| {
            let is_named = names.iter().any(|asked| asked == name || alias(asked) == *name);
            wants_all || is_named || open.is_err() || own.iter().any(|label| labels.contains(label))
        });
        Ok(Self(members))
    }

    /// Those of an earlier night, whose files may have gone since.
    pub fn named(names: &[String], workspace: &Workspace, host: &Host) -> Self {
        let files: HashMap<_, _> = device::files(workspace).into_iter().map(|(name, _)| (alias(&name), name)).collect();
        Self(names.iter().map(|name| Member::find(files.get(name).unwrap_or(name), workspace, host)).collect())
    }

    pub fn names(&self) -> Vec<String> {
        self.0.iter().map(|member| member.name.clone()).collect()
    }
}
