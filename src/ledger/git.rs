//! What git knows about a workspace.

use std::path::Path;
use std::process::{Command, Output};

use anyhow::{Context, Result, bail, ensure};

use super::EntryId;
use crate::workspace::{Workspace, is_repository_root};

/// The commit that the workspace is at. `None` without git, a repository or a first commit.
pub fn git_commit(workspace: &Workspace) -> Option<String> {
    // The workspace's own folder is made only when something is first written to it.
    let folder = workspace.root().ancestors().find(|folder| folder.is_dir())?;
    let output = git(folder, &["rev-parse", "--verify", "HEAD"]).ok()?;
    let commit = String::from_utf8(output.stdout).ok()?.trim().to_owned();
    (output.status.success() && !commit.is_empty()).then_some(commit)
}

fn git(folder: &Path, words: &[&str]) -> Result<Output> {
    let output = Command::new("git").args(words).current_dir(folder).output();
    output.context("git could not be started; install it, or add it to PATH")
}

/// What git prints, or else its own words for why it would not, which say how to mend that.
fn ask(folder: &Path, words: &[&str]) -> Result<String> {
    let Output { status, stdout, stderr } = git(folder, words)?;
    ensure!(status.success(), "git refused ({status}): {}", String::from_utf8_lossy(&stderr).trim());
    Ok(String::from_utf8_lossy(&stdout).into_owned())
}

/// Adds every entry that the current branch has ever had, each with the words that say so. A workspace that is in no
/// repository has none. An error says why there may be more than were added.
pub fn ids_in_git(workspace: &Workspace, ids: &mut Vec<(String, String)>) -> Result<()> {
    // Asked from as near to the entries as exists, since ledger/ may be a link or a repository of its own.
    let entries = workspace.entries();
    let Some(nearest) = entries.ancestors().take(3).find(|folder| folder.is_dir()) else { return Ok(()) };
    let folder = &nearest.canonicalize().with_context(|| format!("cannot read {}", nearest.display()))?;
    if !folder.ancestors().any(is_repository_root) && std::env::var_os("GIT_DIR").is_none() {
        return Ok(());
    }
    let is_shallow = ask(folder, &["rev-parse", "--is-shallow-repository"])?.trim() == "true";
    // 1 is git's answer for a branch with no commit yet.
    if git(folder, &["rev-parse", "--verify", "--quiet", "HEAD"])?.status.code() == Some(1) {
        return Ok(());
    }
    let within = Path::new(".").join(entries.strip_prefix(nearest)?).to_string_lossy().into_owned();
    // Without -m, a merge shows nothing of what it adds.
    let log = "log -m --full-history --no-renames --no-show-signature --diff-filter=A --name-only --format=%h HEAD --";
    let listed = ask(folder, &log.split(' ').chain([&*within]).collect::<Vec<_>>())?;
    let mut commit = "";
    for line in listed.lines().filter(|line| !line.is_empty()) {
        // Git quotes a path that is not ASCII.
        match line.trim_end_matches('"').rsplit_once('/').map(|(_, name)| name.strip_suffix(".json")) {
            Some(Some(id)) if EntryId::is_well_formed(id) => {
                ids.push((id.to_owned(), format!("git has it in commit {commit}")))
            }
            Some(_) => {}
            None if line.bytes().all(|byte| byte.is_ascii_hexdigit()) => commit = line,
            None => {}
        }
    }
    if is_shallow {
        bail!("this is a shallow clone; run `git fetch --unshallow`, or give actions/checkout `fetch-depth: 0`");
    }
    Ok(())
}
