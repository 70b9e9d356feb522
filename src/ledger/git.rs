//! What git knows about a workspace.

use std::process::Command;

use super::EntryId;
use crate::workspace::Workspace;

/// The commit that the workspace is at. `None` without git, a repository or a first commit.
pub fn git_commit(workspace: &Workspace) -> Option<String> {
    // The workspace's own folder is made only when something is first written to it.
    let folder = workspace.root().ancestors().find(|folder| folder.is_dir())?;
    let output = Command::new("git").args(["rev-parse", "--verify", "HEAD"]).current_dir(folder).output().ok()?;
    let commit = String::from_utf8(output.stdout).ok()?.trim().to_owned();
    (output.status.success() && !commit.is_empty()).then_some(commit)
}

/// Every entry that the current branch has ever had, each with the words that say so. None without git.
pub fn ids_in_git(workspace: &Workspace) -> Vec<(String, String)> {
    let log =
        "log --full-history --no-renames --diff-filter=A --name-only --relative --format=%h HEAD -- ledger/entries";
    let Ok(output) = Command::new("git").args(log.split(' ')).current_dir(workspace.root()).output() else {
        return Vec::new();
    };
    let (mut commit, mut ids) = (String::new(), Vec::new());
    for line in String::from_utf8_lossy(&output.stdout).lines().filter(|line| !line.is_empty()) {
        match line.rsplit_once('/').map(|(_, name)| name.strip_suffix(".json")) {
            Some(Some(id)) if EntryId::is_well_formed(id) => {
                ids.push((id.to_owned(), format!("git has it in commit {commit}")))
            }
            Some(_) => {}
            None => line.clone_into(&mut commit),
        }
    }
    ids
}
