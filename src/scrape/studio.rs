//! The JSON that Android Studio saves as a `.logcat` file.

use std::fs::File;
use std::io::Read;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::clean::clean;
use super::lines;
use super::logcat::Line;

/// Its messages are held in memory together.
const LARGEST: u64 = 128 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Export {
    logcat_messages: Vec<Message>,
}

#[derive(Deserialize)]
struct Message {
    header: Header,
    message: String,
}

#[derive(Deserialize)]
struct Header {
    pid: i64,
    tag: String,
}

pub(crate) fn is_export(file: &File) -> Result<bool> {
    let mut start = Vec::new();
    lines::text(file)?.take(1 << 16).read_to_end(&mut start)?;
    let start = String::from_utf8_lossy(&start);
    Ok(start.trim_start().starts_with('{') && start.contains("\"logcatMessages\""))
}

/// Gives `take` each line of each message, with the message's number.
pub(crate) fn each(file: &File, mut take: impl FnMut(usize, Line) -> Result<()>) -> Result<()> {
    ensure!(
        file.metadata()?.len() <= LARGEST,
        "it is over the limit of 128 MiB for Android Studio's export; filter it by the app's tag first"
    );
    let export: Export = serde_json::from_reader(lines::text(file)?)
        .context("it starts as Android Studio's export does, but is cut short or damaged")?;
    for (number, Message { header, message }) in (1..).zip(export.logcat_messages) {
        for text in message.lines() {
            let (pid, tag) = (header.pid.try_into().ok(), Some(clean(&header.tag).into_owned()));
            take(number, Line { pid, tag, message: clean(text).trim_end().to_owned() })?;
        }
    }
    Ok(())
}
