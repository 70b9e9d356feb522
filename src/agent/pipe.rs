//! The real link to the host: numbered records on stdout, files in the job's folder, and heartbeats.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::Link;
use crate::clock::{Clock, Monotonic};
use crate::wire::{Hash, Job, Line, Record, Tensors};

/// Rare enough not to disturb timing, and often enough that an orphaned agent soon ends.
const HEARTBEAT: Duration = Duration::from_millis(500);

struct Writer {
    job: String,
    outputs: PathBuf,
    next: u64,
    ended: bool,
}

impl Writer {
    fn write(&mut self, record: &Record) -> Result<()> {
        let mut line = Line::format(&self.job, self.next, record)?;
        if line.len() >= Line::MAX_BYTES {
            let file = store(&self.outputs, &serde_json::to_vec(record)?)?;
            line = Line::format(
                &self.job,
                self.next,
                &Record::Long { file, has_burst: matches!(record, Record::Samples { burst: Some(_), .. }) },
            )?;
        }
        self.next += 1;
        line.push('\n');
        Ok(io::stdout().write_all(line.as_bytes())?)
    }
}

fn store(folder: &Path, bytes: &[u8]) -> Result<Hash> {
    let hash = Hash::of(bytes);
    match fs::create_dir_all(folder).and_then(|()| fs::write(folder.join(hash.as_str()), bytes)) {
        Ok(()) => Ok(hash),
        Err(error) if error.kind() == io::ErrorKind::StorageFull => {
            bail!("cannot write to {}: the disk is full; free some space and run again", folder.display())
        }
        Err(error) => Err(error).with_context(|| format!("cannot write to {}", folder.display())),
    }
}

fn lock(writer: &Mutex<Writer>) -> MutexGuard<'_, Writer> {
    writer.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) struct Pipe {
    folder: PathBuf,
    writer: Arc<Mutex<Writer>>,
    /// When the current load or pass began, in nanoseconds; `u64::MAX` between them.
    busy_since: Arc<AtomicU64>,
    /// Whether a file could not be read or written.
    pub broken: bool,
}

impl Pipe {
    /// Starts the heartbeats, which end the process when the host no longer reads them.
    pub(crate) fn open(job: &str, folder: &Path, clock: Monotonic) -> Self {
        let writer = Writer { job: job.to_owned(), outputs: folder.join(Job::OUTPUTS), next: 0, ended: false };
        let pipe = Self {
            folder: folder.to_owned(),
            writer: Arc::new(Mutex::new(writer)),
            busy_since: Arc::new(AtomicU64::new(u64::MAX)),
            broken: false,
        };
        let (writer, busy_since) = (pipe.writer.clone(), pipe.busy_since.clone());
        std::thread::spawn(move || {
            loop {
                clock.sleep(HEARTBEAT);
                let now = clock.now().as_nanos() as u64;
                let busy_ns = now.saturating_sub(busy_since.load(Ordering::Relaxed));
                let mut writer = lock(&writer);
                if !writer.ended && writer.write(&Record::Beat { busy_ns }).is_err() {
                    std::process::exit(2);
                }
            }
        });
        pipe
    }

    pub(crate) fn end(self, others: Option<f64>) -> Result<()> {
        let mut writer = lock(&self.writer);
        writer.ended = true;
        let count = writer.next + 1;
        writer.write(&Record::End { count, others })
    }
}

impl Link for Pipe {
    fn emit(&mut self, record: Record) -> Result<()> {
        // A long record goes through a file, and a full disk is no arm's fault.
        lock(&self.writer).write(&record).inspect_err(|_| self.broken = true)
    }

    fn input(&mut self, file: &Hash) -> Result<Tensors> {
        let path = self.folder.join(Job::INPUTS).join(file.as_str());
        let bytes = fs::read(&path).with_context(|| format!("cannot read {}", path.display()));
        bytes.and_then(|bytes| Tensors::decode(&bytes)).inspect_err(|_| self.broken = true)
    }

    fn store(&mut self, bytes: &[u8]) -> Result<Hash> {
        store(&self.folder.join(Job::OUTPUTS), bytes).inspect_err(|_| self.broken = true)
    }

    /// The job's own folder, which the host removes even after a crash.
    fn scratch(&self) -> std::path::PathBuf {
        self.folder.to_path_buf()
    }

    fn busy_since(&self, start: Option<Duration>) {
        self.busy_since.store(start.map_or(u64::MAX, |start| start.as_nanos() as u64), Ordering::Relaxed);
    }
}
