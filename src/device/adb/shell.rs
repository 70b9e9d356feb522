//! A running shell command, over adb's second shell protocol, which keeps stderr apart and gives the exit status.

use anyhow::{Context, Result, ensure};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::Server;

const STDOUT: u8 = 1;
const STDERR: u8 = 2;
const EXIT: u8 = 3;
const CLOSE_STDIN: u8 = 4;

/// adb's own packets are at most 1 MiB.
const LARGEST_PACKET: usize = 1 << 20;

/// The most of stderr that is kept. Its end is what explains a crash.
const STDERR_BYTES: usize = 1 << 16;

/// Dropping it closes the connection, and the device then hangs the command up.
pub struct Shell {
    stream: TcpStream,
    /// What has come and is not yet a whole packet, so that waiting may be cancelled at any point.
    received: Vec<u8>,
    stdout: Vec<u8>,
    stderr: Vec<u8>,
    status: Option<u8>,
}

impl Shell {
    pub async fn start(server: Server, serial: &str, command: &str) -> Result<Self> {
        let mut stream = server.connect().await?;
        Server::ask(&mut stream, &format!("host:transport:{serial}")).await?;
        Server::ask(&mut stream, &format!("shell,v2,raw:{command}")).await?;
        Ok(Self { stream, received: Vec::new(), stdout: Vec::new(), stderr: Vec::new(), status: None })
    }

    pub(crate) async fn close_stdin(&mut self) -> Result<()> {
        Ok(self.stream.write_all(&[CLOSE_STDIN, 0, 0, 0, 0]).await?)
    }

    /// The next line of stdout, with its line end unless it is the last and has none; `None` once
    /// the command has ended. A connection that ends before the exit status is an error.
    pub async fn line(&mut self) -> Result<Option<String>> {
        loop {
            let end = self.stdout.iter().position(|&byte| byte == b'\n').map(|at| at + 1);
            let over = self.status.is_some() || self.stdout.len() > LARGEST_PACKET;
            if let Some(end) = end.or(over.then_some(self.stdout.len())) {
                let line: Vec<u8> = self.stdout.drain(..end).collect();
                return Ok((!line.is_empty()).then(|| String::from_utf8_lossy(&line).into_owned()));
            }
            self.packet().await?;
        }
    }

    /// Once the command has ended; 128 more than a signal's number if that ended it.
    pub fn status(&self) -> Option<u8> {
        self.status
    }

    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&self.stderr).into_owned()
    }

    async fn packet(&mut self) -> Result<()> {
        let (kind, length) = loop {
            if let [kind, a, b, c, d, ref rest @ ..] = self.received[..] {
                let length = u32::from_le_bytes([a, b, c, d]) as usize;
                ensure!(length <= LARGEST_PACKET, "adb sent a damaged packet");
                if rest.len() >= length {
                    break (kind, length);
                }
            }
            self.received.reserve(1 << 14);
            ensure!(self.stream.read_buf(&mut self.received).await? > 0, "the connection to it was lost");
        };
        let mut data = self.received.drain(..5 + length).skip(5);
        match kind {
            STDOUT => self.stdout.extend(data),
            STDERR => {
                self.stderr.extend(data);
                self.stderr.drain(..self.stderr.len().saturating_sub(STDERR_BYTES));
            }
            EXIT => self.status = Some(data.next().context("adb sent a damaged packet")?),
            _ => {}
        }
        Ok(())
    }
}
