//! The library or program that runs an arm, where that is not the job's own ONNX Runtime.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// As the agent finds it, by paths on its own machine.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Engine {
    /// `version` is given for a library that cannot tell its own.
    Library {
        path: PathBuf,
        version: Option<String>,
    },
    Plugin {
        command: Vec<String>,
        folder: PathBuf,
        options: Map<String, Value>,
    },
}

/// As a plan asks for it. Each kind of device makes an [`Engine`] of it.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Wanted {
    /// The pinned version of the backend's runtime.
    #[default]
    Usual,
    Version(String),
    Library(PathBuf),
    /// With its options.
    Plugin(Arc<Plugin>, Map<String, Value>),
}

/// A file in the workspace's `plugins/`.
#[derive(Debug, PartialEq)]
pub struct Plugin {
    pub name: String,
    /// Empty for one that runs only on phones.
    pub command: Vec<String>,
    pub folder: PathBuf,
    /// The endings of the files that it reads, in lower case.
    pub formats: Vec<String>,
    /// The program to push, by ABI.
    pub android: BTreeMap<String, PathBuf>,
}

impl Wanted {
    /// What the host runs to check a device's outputs. A library may be built for the device alone.
    pub(crate) fn on_host(&self) -> Self {
        if let Self::Library(_) = self { Self::Usual } else { self.clone() }
    }
}
