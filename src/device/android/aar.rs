//! Takes a native library out of an Android archive, and checks that a phone could load it.

use std::io::{Cursor, Read};

use anyhow::{Context, Result, ensure};
use zip::ZipArchive;

/// Several times the largest runtime.
const MOST_BYTES: u64 = 512 << 20;

/// A kind of processor that benchctl has an agent for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Abi {
    pub name: &'static str,
    /// Its number in an ELF header.
    machine: u8,
}

impl Abi {
    pub(crate) const ALL: [Self; 2] = [Self { name: "arm64-v8a", machine: 183 }, Self { name: "x86_64", machine: 62 }];

    pub(crate) fn named(name: &str) -> Result<Self> {
        let what = if ["armeabi-v7a", "armeabi", "x86"].contains(&name) {
            "32-bit Android"
        } else {
            "not an ABI that benchctl knows"
        };
        let known = Self::ALL.into_iter().find(|abi| abi.name.eq_ignore_ascii_case(name));
        known.with_context(|| format!("{name} is {what}; benchctl runs on 64-bit phones, arm64-v8a or x86_64"))
    }
}

pub(crate) struct Aar(ZipArchive<Cursor<Vec<u8>>>);

impl Aar {
    pub(crate) fn new(bytes: Vec<u8>) -> Result<Self> {
        ZipArchive::new(Cursor::new(bytes)).map(Self).context("it is cut short, or is not an .aar; download it again")
    }

    pub(crate) fn has(&self, name: &str, abi: Abi) -> bool {
        self.0.index_for_name(&format!("jni/{}/{name}", abi.name)).is_some()
    }

    /// The names of its libraries that begin so.
    pub(crate) fn libraries(&self, start: &str, abi: Abi) -> Vec<String> {
        let folder = format!("jni/{}/", abi.name);
        let names = self.0.file_names().filter_map(|name| Some(name.ok()?.strip_prefix(&folder)?.to_owned()));
        names.filter(|name| name.starts_with(start) && name.ends_with(".so") && !name.contains(['/', '\\'])).collect()
    }

    /// `entry` is a function that the library must have.
    pub(crate) fn library(&mut self, name: &str, entry: &str, abi: Abi) -> Result<Vec<u8>> {
        let path = format!("jni/{}/{name}", abi.name);
        let file =
            self.0.by_name(&path).ok().with_context(|| format!("it has no library for {} ({path})", abi.name))?;
        let mut bytes = Vec::new();
        // The archive's own checksum is tested at the end.
        file.take(MOST_BYTES)
            .read_to_end(&mut bytes)
            .with_context(|| format!("its {path} is damaged; download it again"))?;
        ensure!((bytes.len() as u64) < MOST_BYTES, "its {path} is over {} MiB", MOST_BYTES >> 20);
        let is_for_abi = bytes.starts_with(b"\x7fELF\x02\x01") && bytes.get(16..20) == Some(&[3, 0, abi.machine, 0]);
        ensure!(is_for_abi, "its {path} is not a library for {}", abi.name);
        let has_entry = regex::bytes::Regex::new(&regex::escape(entry))?.is_match(&bytes);
        ensure!(has_entry, "its {path} has no function {entry}");
        Ok(bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mutants::fuzz;

    #[test]
    fn a_damaged_archive_gives_the_very_library_or_is_refused() {
        let library = b"\x7fELF\x02\x01\0\0\0\0\0\0\0\0\0\0\x03\0\x3e\0 Entry";
        let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
        archive.start_file("jni/x86_64/lib.so", zip::write::SimpleFileOptions::default()).unwrap();
        std::io::Write::write_all(&mut archive, library).unwrap();
        fuzz(&archive.finish().unwrap().into_inner(), |bytes| {
            let read = Aar::new(bytes.to_vec()).and_then(|mut aar| aar.library("lib.so", "Entry", Abi::ALL[1]));
            read.inspect(|bytes| assert_eq!(bytes, library)).is_ok()
        });
    }
}
