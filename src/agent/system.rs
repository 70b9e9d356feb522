//! What the standard library lacks for child processes: their groups, and the time that they used.
#![allow(unsafe_code)]

use std::process::{Child, Command};
use std::time::Duration;

/// A child and all that it starts. They end with this, and with the process that holds it, however that ends.
pub(crate) struct Group {
    pub child: Child,
    /// A shell that kills the group once its own input closes.
    #[cfg(unix)]
    guard: Child,
}

#[cfg(unix)]
impl Group {
    pub(crate) fn start(command: &mut Command) -> std::io::Result<Self> {
        use std::os::unix::process::CommandExt;
        use std::process::Stdio;

        let mut child = command.process_group(0).spawn()?;
        let mut guard = Command::new(if cfg!(target_os = "android") { "/system/bin/sh" } else { "/bin/sh" });
        guard.args(["-c", "read -r _; kill -9 -$0", &child.id().to_string()]).process_group(0);
        match guard.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn() {
            Ok(guard) => Ok(Self { child, guard }),
            Err(error) => child.kill().and(Err(error)),
        }
    }

    /// A stopped group's idle threads cannot spin beside another arm.
    pub(super) fn set_stopped(&self, is_stopped: bool) {
        // SAFETY: `kill` takes no pointer, and the group is this child's own.
        unsafe { libc::kill(-(self.child.id() as i32), if is_stopped { libc::SIGSTOP } else { libc::SIGCONT }) };
    }
}

#[cfg(not(unix))]
impl Group {
    pub(crate) fn start(command: &mut Command) -> std::io::Result<Self> {
        Ok(Self { child: command.spawn()? })
    }

    pub(super) fn set_stopped(&self, _: bool) {}
}

impl Group {
    /// The resident bytes of all its processes, now and at their peaks. Only Linux and Android tell.
    pub(super) fn memory(&self) -> Option<(u64, u64)> {
        let id = self.child.id().to_string();
        let is_member =
            |stat: String| stat.rsplit(')').next().and_then(|rest| rest.split_whitespace().nth(2)) == Some(&id);
        let folders = std::fs::read_dir("/proc").ok()?.flatten().map(|entry| entry.path());
        let members = folders.filter(|folder| std::fs::read_to_string(folder.join("stat")).is_ok_and(is_member));
        members
            .filter_map(|folder| super::memory::of_process(&folder))
            .reduce(|all, one| (all.0 + one.0, all.1 + one.1))
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        #[cfg(unix)]
        let _ = self.guard.wait();
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// The CPU time of the children that have ended. They are the agent's own work, and no other program's.
#[cfg(unix)]
pub(super) fn time_of_children() -> Duration {
    // SAFETY: `rusage` is plain numbers, which `getrusage` fills in.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &raw mut usage);
        usage
    };
    [usage.ru_utime, usage.ru_stime]
        .iter()
        .map(|time| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000))
        .sum()
}

#[cfg(not(unix))]
pub(super) fn time_of_children() -> Duration {
    Duration::ZERO
}
