//! A repository on the hub, or a folder or file in one, as people type and paste them.

use std::fmt;

use anyhow::{Context, Result, anyhow, bail, ensure};
use url::Url;

use super::address;

pub(super) const DEFAULT_REVISION: &str = "main";

/// `hf:OWNER/REPO[@REVISION]/FILE`
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HubFile {
    /// `OWNER/REPO`
    pub repo: String,
    pub revision: String,
    pub file: String,
}

impl HubFile {
    pub(super) fn parse(name: &str) -> Result<Self> {
        let [owner, repo, file] = name.splitn(3, '/').collect::<Vec<_>>()[..] else {
            bail!("it needs an owner, a repository and a file, such as hf:Xenova/all-MiniLM-L6-v2/onnx/model.onnx");
        };
        let (repo, revision) = repo.split_once('@').unwrap_or((repo, DEFAULT_REVISION));
        ensure!(revision != "refs", "write each `/` in a revision as `%2F`, as in `@refs%2Fpr%2F1`");
        let revision = revision.replace("%2F", "/").replace("%2f", "/");
        let parsed = Self { repo: format!("{owner}/{repo}"), revision, file: file.into() };
        parsed.check()?;
        Ok(parsed)
    }

    pub(super) fn address(&self, endpoint: &str, revision: &str) -> Result<Url> {
        let (revision, file) = (address::escape(revision), address::escape_path(&self.file));
        address::web_address(&format!("{endpoint}/{}/resolve/{revision}/{file}", self.repo))
            .context("the name does not make a web address")
    }

    /// Every part becomes a name in the cache, so none may lead out of it on any system.
    pub(super) fn check(&self) -> Result<()> {
        for (what, name) in [("repository", &self.repo), ("revision", &self.revision), ("file name", &self.file)] {
            for part in name.split('/') {
                ensure!(!part.is_empty(), "the {what} has an empty part");
                ensure!(part != "." && part != "..", "the {what} may not hold `{part}`");
                if let Some(odd) = part.chars().find(|c| c.is_control() || matches!(c, '\\' | ':')) {
                    bail!("the {what} may not hold {odd:?}");
                }
            }
        }
        match self.repo.chars().find(|c| !c.is_ascii_alphanumeric() && !matches!(c, '-' | '_' | '.' | '/')) {
            Some(odd) => bail!("the repository may not hold {odd:?}"),
            None => Ok(()),
        }
    }
}

pub(super) fn starts_with_any_case(text: &str, prefix: &str) -> bool {
    text.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix))
}

/// The path of an address on the hub that is written without its scheme.
fn path_on_hub(address: &str) -> Option<&str> {
    let hosts = ["huggingface.co/", "www.huggingface.co/", "hf.co/"];
    hosts.iter().find_map(|host| address.strip_prefix(host))?.split(['?', '#']).next()
}

impl fmt::Display for HubFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { repo, revision, file } = self;
        if revision == DEFAULT_REVISION {
            write!(f, "hf:{repo}/{file}")
        } else {
            write!(f, "hf:{repo}@{}/{file}", revision.replace('/', "%2F"))
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HubPlace {
    pub repo: String,
    pub revision: String,
    /// Empty for the whole repository.
    pub path: String,
}

impl HubPlace {
    pub fn whole(repo: &str) -> Self {
        Self { repo: repo.into(), revision: DEFAULT_REVISION.into(), path: String::new() }
    }

    /// `None` for what is neither an `hf:` name nor an address.
    pub fn parse(text: &str, mirror: Option<&str>) -> Result<Option<Self>> {
        let bare = ["https://", "http://"].iter().find_map(|scheme| text.strip_prefix(scheme));
        let on_mirror = || text.strip_prefix(mirror?)?.strip_prefix('/')?.split(['?', '#']).next();
        let name = if starts_with_any_case(text, "hf:") {
            text["hf:".len()..].trim_matches('/').to_owned()
        } else if let Some(path) = path_on_hub(bare.unwrap_or(text)).or_else(on_mirror) {
            name_in(path.trim_end_matches('/'))
                .ok_or_else(|| anyhow!("`{text}` is not the address of a model, or of a folder or file in one"))?
        } else if bare.is_some() {
            bail!("`{text}` is not on the hub; download the file and give its path, or set HF_ENDPOINT to its hub");
        } else {
            return Ok(None);
        };
        let wrong =
            |why: &dyn fmt::Display| anyhow!("`{text}` is not of the form hf:OWNER/REPO[@REVISION][/FILE]: {why}");
        let whole = match name.matches('/').count() {
            0 => return Err(wrong(&"it needs an owner and a repository")),
            slashes => slashes == 1,
        };
        let file =
            HubFile::parse(&if whole { format!("{name}/README.md") } else { name }).map_err(|why| wrong(&why))?;
        Ok(Some(Self { repo: file.repo, revision: file.revision, path: if whole { String::new() } else { file.file } }))
    }

    pub fn file(&self, path: &str) -> HubFile {
        HubFile { repo: self.repo.clone(), revision: self.revision.clone(), file: path.into() }
    }
}

/// What would follow `hf:`, given the path of a page.
fn name_in(path: &str) -> Option<String> {
    let path = path.replacen("/refs/pr/", "/refs%2Fpr%2F", 1);
    match path.splitn(5, '/').collect::<Vec<_>>()[..] {
        ["datasets" | "spaces" | "collections" | "docs" | "papers", ..] => None,
        [owner, repo] => Some(format!("{owner}/{repo}")),
        [owner, repo, "tree", revision] => Some(format!("{owner}/{repo}@{revision}")),
        [owner, repo, "tree" | "blob" | "resolve" | "raw", revision, file] => Some(format!(
            "{owner}/{repo}@{revision}/{}",
            percent_encoding::percent_decode_str(file).decode_utf8().ok()?
        )),
        _ => None,
    }
}

impl fmt::Display for HubPlace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.file(&self.path).to_string().trim_end_matches('/'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_addresses_come_to_the_same() {
        let parse = |text| HubPlace::parse(text, Some("http://mirror.test:8080"));
        for (text, name) in [
            ("HF:a/b/", "hf:a/b"),
            ("hf://a/b@v1/onnx", "hf:a/b@v1/onnx"),
            ("https://huggingface.co/a/b?library=x", "hf:a/b"),
            ("huggingface.co/a/b/tree/main/onnx/", "hf:a/b/onnx"),
            ("https://hf.co/a/b/resolve/refs/pr/2/my%20model.onnx?download=true", "hf:a/b@refs%2Fpr%2F2/my model.onnx"),
            ("http://mirror.test:8080/a/b/tree/v2", "hf:a/b@v2"),
        ] {
            assert_eq!(parse(text).unwrap().unwrap().to_string(), name);
        }
        assert_eq!(parse("models/a.onnx").unwrap(), None);
        for text in
            ["hf:gpt2", "https://example.com/m.onnx", "https://hf.co/datasets/a", "hf.co/a/b/blob/main/%2E%2E/m"]
        {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
