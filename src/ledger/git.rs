//! What git knows about a workspace.

use std::process::Command;

use crate::workspace::Workspace;

/// The commit that the workspace is at. `None` without git, a repository or a first commit.
pub fn git_commit(workspace: &Workspace) -> Option<String> {
    // The workspace's own folder is made only when something is first written to it.
    let folder = workspace.root().ancestors().find(|folder| folder.is_dir())?;
    let output = Command::new("git").args(["rev-parse", "--verify", "HEAD"]).current_dir(folder).output().ok()?;
    let commit = String::from_utf8(output.stdout).ok()?.trim().to_owned();
    (output.status.success() && !commit.is_empty()).then_some(commit)
}
