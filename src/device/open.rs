//! From the name that a user gives to a device that is ready for jobs.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::adb::Server;
use super::android::{Android, session};
use super::file::{AndroidFile, DeviceFile, Kind};
use super::player::Player;
use super::{App, Device, Host, Local};
use crate::runtime;
use crate::text::closest;
use crate::wire::Backend;
use crate::wire::backend::RuntimeId;
use crate::workspace::{LOCAL, Workspace};

/// A device as it was named, before anything has been started on it.
#[derive(Debug, Clone)]
pub enum Target {
    Local,
    File { name: String, file: Box<DeviceFile> },
    Serial(String),
}

pub struct Opened {
    /// The device file's name, else the phone's model.
    pub name: String,
    /// For entries: `name`, unless that gives the serial away.
    pub published_name: String,
    pub serial: Option<String>,
    pub device: Box<dyn Device>,
}

/// The device files in a workspace, by name.
pub fn files(workspace: &Workspace) -> Vec<(String, PathBuf)> {
    let paths = std::fs::read_dir(workspace.devices()).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut files: Vec<_> = paths.filter(|path| is_toml(path)).map(|path| (stem(&path), path)).collect();
    files.sort();
    files
}

fn is_toml(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// A phone's model as the name of a device, such as `google-pixel-8`.
fn slug(model: &str) -> String {
    let words: Vec<_> = model.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    if words.is_empty() { "phone".into() } else { words.join("-").to_lowercase() }
}

/// What an entry may call a device that the user calls `name`: the phone's model, where `name` holds its serial or address.
pub fn published_name(name: &str, device: &mut dyn Device) -> String {
    match device.serial().is_some_and(|serial| gives_away(name, &serial)) {
        true => slug(&device.phone().map(|phone| phone.model).unwrap_or_default()),
        false => name.to_owned(),
    }
}

/// A file's name cannot hold all of `192.168.1.5:5555`, so the port and the punctuation do not count.
fn gives_away(name: &str, serial: &str) -> bool {
    slug(name).contains(&slug(serial.rsplit_once(':').map_or(serial, |(host, _)| host)))
}

impl Target {
    /// `local`, a device file by name or by path, or else the serial of an attached phone.
    pub fn find(name: &str, workspace: &Workspace, host: &Host) -> Result<Self> {
        if name == LOCAL {
            return Ok(Self::Local);
        }
        let files = files(workspace);
        let by_name = files.iter().find(|(own, _)| own == name).map(|(_, path)| path.as_path());
        if let Some(path) = by_name.or(Some(Path::new(name)).filter(|path| is_toml(path))) {
            return Ok(Self::File { name: stem(path), file: Box::new(DeviceFile::load(path, &host.store)?) });
        }
        let timeout = AndroidFile::for_serial(name).reach.timeout;
        let attached = Server::find(None).and_then(|server| session::list(server, timeout, host));
        host.progress.check()?;
        let serials: Vec<String> = attached.iter().flatten().map(|listed| listed.serial.clone()).collect();
        let known: Vec<&str> =
            files.iter().map(|(own, _)| own).chain(&serials).map(String::as_str).chain([LOCAL]).collect();
        anyhow::ensure!(
            serials.iter().any(|serial| serial == name),
            "there is no device `{name}`: no devices/{name}.toml, and {}; {}",
            attached.as_ref().map_or_else(|error| format!("{error:#}"), |_| "no phone with that serial".into()),
            closest(name, &known)
                .map_or("`benchctl devices` lists the phones".into(), |near| format!("did you mean `{near}`?"))
        );
        Ok(Self::Serial(name.to_owned()))
    }

    /// What to call it in a message.
    pub fn label(&self) -> &str {
        match self {
            Self::Local => LOCAL,
            Self::File { name, .. } | Self::Serial(name) => name,
        }
    }

    /// The same error, said of this device unless that is the host.
    pub fn blame(&self, error: anyhow::Error) -> anyhow::Error {
        if matches!(self, Self::Local) { error } else { error.context(format!("device {}", self.label())) }
    }

    pub(crate) fn is_app(&self) -> bool {
        matches!(self, Self::File { file, .. } if matches!(file.kind, Kind::App(_)))
    }

    /// Why it cannot run these backends, if that is known before it is started.
    pub fn refusal(&self, backends: &[&Backend]) -> Option<String> {
        let (kind, name) = (if let Self::File { file, .. } = self { Some(&file.kind) } else { None }, self.label());
        match (kind, backends.iter().find(|backend| backend.is_in_player())) {
            (Some(Kind::Player(file)), Some(_)) => {
                let blind = file.arguments.iter().any(|word| word.eq_ignore_ascii_case("-nographics"));
                let backend = backends.iter().find(|backend| blind && !backend.is_on_cpu)?;
                Some(format!(
                    "device {name} has -nographics in its `command`, which turns off `{backend}`; take it out"
                ))
            }
            (Some(Kind::Player(_)), None) => {
                Some(format!("device {name} is a Unity player; give the plan backends such as [\"sentis-cpu\"]"))
            }
            (Some(Kind::App(_)), _) | (_, None) => None,
            (_, Some(backend)) => {
                Some(format!("`{backend}` needs a device of the kind `player` or `android-app`, which {name} is not"))
            }
        }
    }

    pub fn open(&self, backends: &[&Backend], host: &Host) -> Result<Opened> {
        if let Some(refusal) = self.refusal(backends) {
            anyhow::bail!(refusal);
        }
        if !matches!(self, Self::Local) {
            host.progress.phase(format!("connecting to {}", self.label()));
        }
        let android = |file: &AndroidFile| -> Result<Box<dyn Device>> {
            let opened =
                Android::open(file, backends.iter().any(|backend| backend.runtime == RuntimeId::OnnxRuntime), host);
            Ok(Box::new(opened.map_err(|error| self.blame(error))?))
        };
        let local = || -> Result<Box<dyn Device>> {
            Ok(Box::new(Local::new(runtime::libraries(backends, &host.store, &host.progress)?, host.clone())?))
        };
        let (name, mut device) = match self {
            Self::Local => (LOCAL.to_owned(), local()?),
            Self::File { name, file } => {
                let device = match &file.kind {
                    Kind::Local => local()?,
                    Kind::Android(file) => android(file)?,
                    Kind::Player(file) => Box::new(Player::new(file, host)?),
                    Kind::App(file) => Box::new(App::open(file, host).map_err(|error| self.blame(error))?),
                };
                (name.clone(), device)
            }
            Self::Serial(serial) => {
                let mut device = android(&AndroidFile::for_serial(serial))?;
                (published_name(serial, &mut *device), device)
            }
        };
        Ok(Opened { published_name: published_name(&name, &mut *device), name, serial: device.serial(), device })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_gives_a_serial_away_however_it_is_spelt() {
        assert!(gives_away("lab-r58m12abc", "R58M12ABC") && gives_away("192_168_1_5", "192.168.1.5:5555"));
        assert!(gives_away("[fe80::1]:5555", "[fe80::1]:5555") && !gives_away("pixel-8", "192.168.1.8:5555"));
    }
}
