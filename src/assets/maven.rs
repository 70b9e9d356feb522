//! Android libraries that ship as Maven packages, pinned by hash. benchctl names no repository: it uses what the
//! user's own tools have fetched, or can fetch.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::address::web_address;
use super::http::{Client, Method};
use super::settings::{MAVEN_MIRROR, Settings};
use super::shell::{self, Outcome, Shell};
use crate::progress::Progress;
use crate::wire::Hash;

/// Several times any package that benchctl uses.
const MOST_BYTES: usize = 512 << 20;

pub(crate) struct Package {
    pub group: &'static str,
    pub artifact: &'static str,
    pub version: &'static str,
    /// Empty for a version that the user chose, which has no pin.
    pub sha256: &'static str,
}

impl Package {
    pub(crate) fn file_name(&self) -> String {
        format!("{}-{}.aar", self.artifact, self.version)
    }

    pub(crate) fn coordinates(&self) -> String {
        format!("{}:{}:{}", self.group, self.artifact, self.version)
    }

    /// Its place in a repository.
    fn path(&self) -> String {
        format!("{}/{}/{}/{}", self.group.replace('.', "/"), self.artifact, self.version, self.file_name())
    }

    /// From the first place that has the pinned file. The error says what each place came to.
    pub(super) fn find(&self, beside: &[PathBuf], settings: &Settings, progress: &Progress) -> Result<Vec<u8>> {
        let of_gradle = settings.gradle.iter().flat_map(|home| {
            let versions = home.join("caches/modules-2/files-2.1").join(self.group).join(self.artifact);
            fs::read_dir(versions.join(self.version)).into_iter().flatten().flatten().map(|hashed| hashed.path())
        });
        let files = beside.iter().cloned().chain(of_gradle).map(|folder| folder.join(self.file_name()));
        let files = files.chain(settings.maven.iter().map(|home| home.join("repository").join(self.path())));
        let on_disk = files.filter(|file| file.is_file()).map(|file| (file.display().to_string(), read(&file)));
        let mirrored =
            settings.maven_mirror.iter().map(|mirror| (MAVEN_MIRROR.into(), self.download(mirror, settings, progress)));
        let fetched = std::iter::once_with(|| ("mvn".into(), self.ask_maven(settings, progress)));

        let mut reasons = String::new();
        for (place, bytes) in on_disk.chain(mirrored).chain(fetched) {
            progress.check()?;
            match bytes.and_then(|bytes| self.checked(bytes)) {
                Ok(bytes) => return Ok(bytes),
                Err(error) => reasons += &format!("\n{place}: {error:#}"),
            }
        }
        let mirror =
            if settings.maven_mirror.is_none() { format!(", and {MAVEN_MIRROR} is not set") } else { String::new() };
        bail!("no usable copy is beside benchctl or in Gradle's or Maven's cache{mirror}.{reasons}")
    }

    fn checked(&self, bytes: Vec<u8>) -> Result<Vec<u8>> {
        let hash = Hash::of(&bytes);
        ensure!(
            self.sha256.is_empty() || hash.as_str() == self.sha256,
            "its SHA-256 is {hash}, not the pinned {}; if you trust the file, name it with --aar",
            self.sha256
        );
        Ok(bytes)
    }

    fn download(&self, mirror: &str, settings: &Settings, progress: &Progress) -> Result<Vec<u8>> {
        progress.phase(format!("fetching {}", self.file_name()));
        let Some(address) = web_address(&format!("{}/{}", mirror.trim_end_matches('/'), self.path())) else {
            return read(&Path::new(mirror).join(self.path()));
        };
        let reply =
            Client::new(settings, settings.patience, progress)?.request(Method::GetFrom(0), address, |_| false)?;
        ensure!(reply.status == 200, "it answers with status {}", reply.status);
        reply.body(MOST_BYTES, progress)
    }

    fn ask_maven(&self, settings: &Settings, progress: &Progress) -> Result<Vec<u8>> {
        progress.phase(format!("asking Maven for {}", self.file_name()));
        let scratch = shell::scratch(settings)?;
        let shell = Shell { scratch: scratch.path(), settings, progress };
        let mut maven = shell.command(if cfg!(windows) { "mvn.cmd" } else { "mvn" });
        maven.args(["--quiet", "--batch-mode", "dependency:copy", "-DoutputDirectory=."]);
        match shell.run(maven.arg(format!("-Dartifact={}:aar", self.coordinates())))? {
            Outcome::Succeeded => read(&scratch.path().join(self.file_name())),
            Outcome::Failed(log) => bail!("it is not installed, or it failed:\n  {}", log.trim_start()),
        }
    }
}

fn read(file: &Path) -> Result<Vec<u8>> {
    fs::read(file).with_context(|| format!("cannot read {}", file.display()))
}

#[cfg(all(test, unix))]
mod tests {
    use std::io::{Read, Write};
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn each_place_is_tried_in_turn_and_only_the_pinned_file_is_taken() {
        let sha256 = Hash::of(b"right").to_string().leak();
        let package = Package { group: "a.b", artifact: "c", version: "1", sha256 };
        let home = tempfile::tempdir().unwrap();
        let at = |path: &str| home.path().join(path);
        let put = |path: &str, text: &str| crate::files::replace(&at(path), text.as_bytes()).unwrap();
        let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let mut settings = Settings::read(|name| (name == "BENCHCTL_CACHE").then(|| at("cache").into())).unwrap();
        (settings.gradle, settings.maven, settings.search_path) =
            (Some(at("g")), Some(at("m")), Some(at("bin").into()));
        let find = |settings: &Settings| package.find(&[at("beside")], settings, &Progress::silent());

        let places =
            ["beside/c-1.aar", "g/caches/modules-2/files-2.1/a.b/c/1/f00/c-1.aar", "m/repository/a/b/c/1/c-1.aar"];
        for place in places {
            put(place, "right");
            assert_eq!(find(&settings).unwrap(), b"right");
            put(place, "wrong");
        }
        let error = find(&settings).unwrap_err().to_string();
        assert!(
            error.matches("name it with --aar").count() == 3 && error.contains("mvn: it is not installed"),
            "{error}"
        );

        settings.maven_mirror = Some(format!("http://{}/maven2/", server.local_addr().unwrap()));
        std::thread::spawn(move || {
            let (mut stream, mut request) = (server.accept().unwrap().0, [0; 1024]);
            let length = stream.read(&mut request).unwrap();
            assert!(request[..length].starts_with(b"GET /maven2/a/b/c/1/c-1.aar "));
            stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 5\r\n\r\nright").unwrap();
        });
        assert_eq!(find(&settings).unwrap(), b"right");

        settings.maven_mirror = None;
        put("bin/mvn", "#!/bin/sh\ncase $* in *-Dartifact=a.b:c:1:aar*) printf right >c-1.aar ;; esac\n");
        fs::set_permissions(at("bin/mvn"), fs::Permissions::from_mode(0o755)).unwrap();
        assert_eq!(find(&settings).unwrap(), b"right");
    }
}
