//! An adb server: where it is, starting it, and the devices that it knows.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::net::{SocketAddr, SocketAddrV4, ToSocketAddrs};
use std::path::PathBuf;
use std::process::Stdio;

use anyhow::{Context, Result, anyhow, bail};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

const DEFAULT_HOST: &str = "127.0.0.1";
const DEFAULT_PORT: &str = "5037";

/// IPv4, since that is all that `adb_client` takes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Server(pub SocketAddrV4);

/// One line of `adb devices -l`.
#[derive(Debug, Clone, PartialEq)]
pub struct Listed {
    pub serial: String,
    /// `device` when it is ready.
    pub state: String,
}

impl Server {
    /// `HOST:PORT` if given, else where adb's own variables point.
    pub fn find(given: Option<&str>) -> Result<Self> {
        let address = match given {
            Some(address) if address.contains(':') => address.to_owned(),
            Some(host) => format!("{host}:{DEFAULT_PORT}"),
            None => from_variables(|name| std::env::var(name).ok())?,
        };
        let found =
            address.to_socket_addrs().with_context(|| format!("`{address}` is not an adb server's HOST:PORT"))?;
        let mut v4 = found.filter_map(|found| if let SocketAddr::V4(v4) = found { Some(Self(v4)) } else { None });
        v4.next().with_context(|| format!("the adb server `{address}` has no IPv4 address"))
    }

    /// Sends one request, and reads the server's yes or no.
    pub async fn ask(stream: &mut TcpStream, request: &str) -> Result<()> {
        anyhow::ensure!(request.len() <= usize::from(u16::MAX), "a request to adb is too long");
        stream.write_all(format!("{:04x}{request}", request.len()).as_bytes()).await?;
        let mut answer = [0; 4];
        stream.read_exact(&mut answer).await.context("the adb server closed the connection")?;
        match &answer {
            b"OKAY" => Ok(()),
            b"FAIL" => bail!("adb says: {}", read_text(stream).await?),
            _ => bail!("what answered is not an adb server"),
        }
    }

    pub(crate) async fn connect(self) -> Result<TcpStream> {
        let stream =
            TcpStream::connect(self.0).await.with_context(|| format!("cannot reach the adb server at {}", self.0))?;
        stream.set_nodelay(true)?;
        Ok(stream)
    }

    /// Starts the server first, if it should be on this machine and is not running.
    pub async fn devices(self) -> Result<Vec<Listed>> {
        let refused = TcpStream::connect(self.0).await.is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused);
        if refused && self.0.ip().is_loopback() {
            self.start().await?;
        }
        let mut stream = self.connect().await?;
        Self::ask(&mut stream, "host:devices-l").await?;
        Ok(parse_devices(&read_text(&mut stream).await?))
    }

    async fn start(self) -> Result<()> {
        let sdks = ["ANDROID_HOME", "ANDROID_SDK_ROOT"].into_iter().filter_map(std::env::var_os);
        let in_sdks = sdks.map(|sdk| PathBuf::from(sdk).join("platform-tools").join("adb").into_os_string());
        for program in std::iter::once(OsString::from("adb")).chain(in_sdks) {
            let mut command = tokio::process::Command::new(program);
            command.args(["-P", &self.0.port().to_string(), "start-server"]).kill_on_drop(true);
            // The server lives on, and would hold a pipe open for ever.
            command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
            match command.env_remove("ADB_SERVER_SOCKET").env_remove("ANDROID_ADB_SERVER_ADDRESS").status().await {
                Ok(status) if status.success() => return Ok(()),
                Ok(status) => bail!("`adb start-server` failed ({status}); run it to see why"),
                Err(_) => {}
            }
        }
        Err(anyhow!("no adb server runs at {}, and `adb` is not on PATH; install Android's platform tools", self.0))
    }
}

fn from_variables(variable: impl Fn(&str) -> Option<String>) -> Result<String> {
    let variable = |name| variable(name).filter(|value| !value.is_empty());
    if let Some(socket) = variable("ADB_SERVER_SOCKET") {
        let address = socket
            .strip_prefix("tcp:")
            .with_context(|| format!("ADB_SERVER_SOCKET must be tcp:HOST:PORT, not `{socket}`"))?;
        return Ok(if address.contains(':') { address.to_owned() } else { format!("{DEFAULT_HOST}:{address}") });
    }
    let (host, port) = (variable("ANDROID_ADB_SERVER_ADDRESS"), variable("ANDROID_ADB_SERVER_PORT"));
    Ok(format!("{}:{}", host.as_deref().unwrap_or(DEFAULT_HOST), port.as_deref().unwrap_or(DEFAULT_PORT)))
}

/// Text behind its length in four hexadecimal digits.
async fn read_text(stream: &mut TcpStream) -> Result<String> {
    let mut length = [0; 4];
    stream.read_exact(&mut length).await?;
    let length = str::from_utf8(&length).ok().and_then(|digits| usize::from_str_radix(digits, 16).ok());
    let mut text = vec![0; length.context("what answered is not an adb server")?];
    stream.read_exact(&mut text).await?;
    Ok(String::from_utf8_lossy(&text).into_owned())
}

/// A serial may hold spaces, as some wireless ones do, so a line is split at its state.
pub fn parse_devices(text: &str) -> Vec<Listed> {
    const STATES: [&str; 12] = [
        "no permissions",
        "device",
        "offline",
        "unauthorized",
        "authorizing",
        "connecting",
        "bootloader",
        "recovery",
        "rescue",
        "sideload",
        "detached",
        "unknown",
    ];
    let parse = |line: &str| {
        let starts = line.match_indices(char::is_whitespace).map(|(at, space)| at + space.len());
        starts.into_iter().find_map(|at| {
            let ends = |state: &&&str| {
                line[at..]
                    .strip_prefix(**state)
                    .is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', '\t', ';']))
            };
            Some(Listed { serial: line[..at].trim().to_owned(), state: (*STATES.iter().find(ends)?).to_owned() })
        })
    };
    text.lines().filter_map(parse).collect()
}

impl Listed {
    /// Why it cannot be used, and what to do; `None` if it is ready.
    pub fn obstacle(&self) -> Option<String> {
        Some(match self.state.as_str() {
            "device" => return None,
            "unauthorized" | "authorizing" => {
                "it has not authorised this computer; unlock it and accept the prompt for USB debugging".into()
            }
            "offline" | "connecting" => {
                "it is offline; plug it in again or reconnect it, or run `adb reconnect offline`".into()
            }
            "no permissions" => {
                "this user has no permissions for its USB port; add udev rules for it (on Debian, the package \
                                 android-sdk-platform-tools-common), join the group plugdev, and plug it in again"
                    .into()
            }
            state => format!("it is in the state `{state}`; start it normally"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn adbs_own_variables_name_the_server() {
        let address = |set: &[(&str, &str)]| {
            from_variables(|name| set.iter().find(|(own, _)| *own == name).map(|(_, value)| (*value).into()))
        };
        assert_eq!(address(&[]).unwrap(), "127.0.0.1:5037");
        assert_eq!(
            address(&[("ANDROID_ADB_SERVER_ADDRESS", "shelf"), ("ANDROID_ADB_SERVER_PORT", "6")]).unwrap(),
            "shelf:6"
        );
        assert_eq!(
            address(&[("ADB_SERVER_SOCKET", "tcp:7"), ("ANDROID_ADB_SERVER_PORT", "6")]).unwrap(),
            "127.0.0.1:7"
        );
        assert_eq!(address(&[("ADB_SERVER_SOCKET", "tcp:shelf:7")]).unwrap(), "shelf:7");
        assert!(address(&[("ADB_SERVER_SOCKET", "localfilesystem:/run/adb")]).is_err());
    }

    #[test]
    fn one_unusable_device_does_not_hide_the_others() {
        let text = "A1   no permissions (user is in the plugdev group); see [x] usb:1-2\r\n\
                    adb-B2 (2)._adb-tls-connect._tcp device product:p device:q transport_id:3\nC3\tunauthorized\n";
        let listed: Vec<_> =
            parse_devices(text).into_iter().map(|listed| format!("{}={}", listed.serial, listed.state)).collect();
        assert_eq!(listed, ["A1=no permissions", "adb-B2 (2)._adb-tls-connect._tcp=device", "C3=unauthorized"]);
    }
}
