//! Pushing and pulling files through `adb_client`. It has no timeouts, and takes a lost device for the end
//! of a file, so each transfer runs on a thread that is watched, and callers check what arrived.

use std::io::{self, Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use adb_client::ADBDeviceExt;
use adb_client::server_device::ADBServerDevice;
use anyhow::{Result, anyhow, bail};

use super::Adb;
use crate::progress::Event;

const GLANCE: Duration = Duration::from_millis(100);

struct Counted<T> {
    inner: T,
    bytes: Arc<AtomicU64>,
}

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.inner.read(buffer).inspect(|&read| _ = self.bytes.fetch_add(read as u64, Ordering::Relaxed))
    }
}

impl<W: Write> Write for Counted<W> {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        self.inner.write(buffer).inspect(|&written| _ = self.bytes.fetch_add(written as u64, Ordering::Relaxed))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

impl Adb {
    /// `shown` is a name and a size, for a transfer long enough to deserve a progress bar.
    pub fn push(&self, content: impl Read + Send + 'static, remote: &str, shown: Option<(&str, u64)>) -> Result<()> {
        let remote = remote.to_owned();
        self.watched(shown, move |device, bytes| device.push(&mut Counted { inner: content, bytes }, &remote))
    }

    pub(crate) fn pull(&self, remote: &str) -> Result<Vec<u8>> {
        let remote = remote.to_owned();
        self.watched(None, move |device, bytes| {
            let mut content = Counted { inner: Vec::new(), bytes };
            device.pull(&remote, &mut content).map(|()| content.inner)
        })
    }

    fn watched<T: Send + 'static>(
        &self,
        shown: Option<(&str, u64)>,
        transfer: impl FnOnce(&mut dyn ADBDeviceExt, Arc<AtomicU64>) -> adb_client::Result<T> + Send + 'static,
    ) -> Result<T> {
        self.ensure_answering()?;
        let (bytes, (sender, receiver)) = (Arc::new(AtomicU64::new(0)), mpsc::channel());
        let (serial, server, counted) = (self.serial.clone(), self.server.0, bytes.clone());
        std::thread::spawn(move || sender.send(transfer(&mut ADBServerDevice::new(serial, Some(server)), counted)));
        let (mut moved, mut since) = (0, Instant::now());
        loop {
            if let Some((name, total)) = shown {
                self.progress.emit(Event::Transfer {
                    name: format!("pushing {name}"),
                    done: moved,
                    total: Some(total),
                });
            }
            match receiver.recv_timeout(GLANCE) {
                Ok(result) => return result.map_err(|error| anyhow!("{error}")),
                Err(RecvTimeoutError::Disconnected) => bail!("the transfer broke off"),
                Err(RecvTimeoutError::Timeout) => self.progress.check()?,
            }
            let now = bytes.load(Ordering::Relaxed);
            if now > moved {
                (moved, since) = (now, Instant::now());
            } else if since.elapsed() > self.timeout {
                return Err(self.silence());
            }
        }
    }
}
