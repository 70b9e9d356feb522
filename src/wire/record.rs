//! Records: the numbered lines in which an agent reports, over a pipe or through a log.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{Adapter, Described, Hash, Machine, PacedPass, Phases, Probe, Profile, Surveyed};

const MARK: &str = "BENCHCTL/1 ";

/// In the message of a failure, what follows this is a program's own output, which is not fit to publish.
pub(crate) const AFTER_PRINTING: &str = " after printing: ";

/// `step` is an index into the job's steps, and `file` names a file in its `out/`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "is", rename_all = "kebab-case")]
pub enum Record {
    /// Comes before the first turn.
    Hello(Hello),
    /// Comes before each step, so that a crash can be laid at the right arm's door.
    Turn {
        step: usize,
    },
    Loaded {
        step: usize,
        ns: u64,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        adapter: Option<Adapter>,
        /// The name and version of what loaded it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        runtime: Option<String>,
    },
    /// Each ordinary pass's nanoseconds, with a fenced pass soon after it. Empty where the backend hides its transfers.
    Phases {
        step: usize,
        passes: Vec<(u64, Phases)>,
    },
    Samples {
        step: usize,
        ns: Vec<u64>,
        /// For a decode loop, each sample's time to the first token and after it.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        splits: Vec<[u64; 2]>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        burst: Option<Burst>,
    },
    Frames {
        step: usize,
        passes: Vec<PacedPass>,
    },
    Values {
        step: usize,
        values: Vec<Described>,
    },
    /// `profile` is `None` where the backend has no profiler. `graphs` are the arm's graphs as the runtime has
    /// rewritten them, without weights, where they copy both to and from a device.
    Profile {
        step: usize,
        profile: Option<Profile>,
        graphs: Vec<Hash>,
        /// What the load and the passes took.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        ns: Option<u64>,
    },
    Outputs {
        step: usize,
        file: Hash,
        /// What the pass took.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        ns: Option<u64>,
    },
    Memory {
        step: usize,
        resident: u64,
        peak: u64,
    },
    Adapters {
        step: usize,
        adapters: Vec<Surveyed>,
    },
    /// No step follows. It is `fatal` where no arm is to blame, as with a full disk.
    Failed {
        message: String,
        fatal: bool,
    },
    /// The agent lives, and has been in its current load or pass for this long.
    Beat {
        busy_ns: u64,
    },
    /// Stands for a record that is too long for a line, whose JSON is in the file.
    Long {
        file: Hash,
        /// Whether it holds an arm's samples, which a log is not whole without.
        #[serde(default)]
        has_burst: bool,
    },
    /// The last record. `count` includes it. `others` is the share of the machine's CPU that other
    /// processes used during the job, if that was long enough to tell.
    End {
        count: u64,
        others: Option<f64>,
    },
}

/// What the job says of some samples, repeated so that a saved log can be read without its job.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Burst {
    pub arm: String,
    /// How many of the first samples are not timed ones: all, in a warm-up.
    pub dropped: u32,
    pub batch: u32,
}

impl Record {
    /// The step that this record answers.
    pub fn step(&self) -> Option<usize> {
        match *self {
            Self::Loaded { step, .. }
            | Self::Samples { step, .. }
            | Self::Frames { step, .. }
            | Self::Values { step, .. }
            | Self::Phases { step, .. }
            | Self::Profile { step, .. }
            | Self::Outputs { step, .. }
            | Self::Adapters { step, .. }
            | Self::Memory { step, .. } => Some(step),
            _ => None,
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Hello {
    /// The agent's version.
    pub agent: String,
    /// Such as `onnxruntime 1.32.0`; empty for a job that needs none.
    pub runtime: String,
    pub tick_ns: u64,
    /// Memory that could be taken without swapping.
    pub available_bytes: u64,
    pub machine: Machine,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub probe: Option<Probe>,
}

/// `BENCHCTL/1 <job> <seq> <json>`, numbered from 0.
#[derive(Debug, Clone, PartialEq)]
pub struct Line {
    pub job: String,
    pub seq: u64,
    pub record: Record,
}

impl Line {
    /// Lines stay under this many bytes, since Android's and Unity's logs cut them near 1020.
    pub(crate) const MAX_BYTES: usize = 900;

    pub fn format(job: &str, seq: u64, record: &Record) -> serde_json::Result<String> {
        Ok(format!("{MARK}{job} {seq} {}", serde_json::to_string(record)?))
    }

    /// Finds a record anywhere in a line of output. `None` if it holds none; an error if it holds a damaged one.
    pub fn parse(text: &str) -> Option<Result<Self>> {
        let (_, rest) = text.split_once(MARK)?;
        let fields = || {
            let mut parts = rest.trim_end().splitn(3, ' ');
            let (job, seq, json) = (parts.next()?, parts.next()?, parts.next()?);
            Some(Self { job: job.to_owned(), seq: seq.parse().ok()?, record: serde_json::from_str(json).ok()? })
        };
        Some(
            fields()
                .with_context(|| format!("a record is cut or damaged: {}", rest.chars().take(80).collect::<String>())),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_is_found_behind_a_log_prefix_and_before_a_carriage_return() {
        let record = Record::Samples { step: 3, ns: vec![1, u64::MAX], splits: vec![], burst: None };
        let text = format!("I/Unity (77): {}\r", Line::format("j1", 9, &record).unwrap());
        assert_eq!(Line::parse(&text).unwrap().unwrap(), Line { job: "j1".into(), seq: 9, record });
        assert!(Line::parse("a warning from the runtime").is_none());
    }

    #[test]
    fn a_record_cut_at_any_point_is_an_error_and_never_a_shorter_record() {
        let text = Line::format("j1", 9, &Record::Samples { step: 3, ns: vec![100, 200], splits: vec![], burst: None })
            .unwrap();
        for end in MARK.len()..text.len() {
            assert!(Line::parse(&text[..end]).unwrap().is_err(), "{}", &text[..end]);
        }
    }

    #[test]
    fn a_record_cannot_name_a_file_outside_its_folder() {
        assert!(Line::parse(r#"BENCHCTL/1 j 0 {"is":"long","file":"../secret"}"#).unwrap().is_err());
    }
}
