//! Keeps the commands, plans and device files in the manual and in `--help` valid.

use crate::assets::Store;
use std::fs;
use std::path::Path;

use clap::CommandFactory;

use super::*;
use crate::device::file::DeviceFile;
use crate::plan::Plan;

/// Each fenced block of this language, with its page.
fn blocks(language: &str) -> Vec<(String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages =
        fs::read_dir(root.join("docs")).unwrap().map(|page| page.unwrap().path()).chain([root.join("README.md")]);
    let of_page = |page: PathBuf| {
        let text = fs::read_to_string(&page).unwrap();
        let fenced = text.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix(language));
        fenced.map(|block| (page.display().to_string(), block.to_owned())).collect::<Vec<_>>()
    };
    let found: Vec<_> = pages.flat_map(of_page).collect();
    assert!(!found.is_empty());
    found
}

/// Says how many commands the text has.
fn parse_commands(text: &str, place: &str) -> usize {
    let lines = text.lines().map(str::trim).filter(|line| line.starts_with("benchctl "));
    let parse = |line: &str| {
        let words =
            shlex::split(line).unwrap().into_iter().take_while(|word| ![">", ">>", "|", "||", "&&"].contains(&&**word));
        Cli::try_parse_from(words).map(drop).unwrap_or_else(|error| panic!("{place}: {line}\n{error}"));
    };
    lines.map(parse).count()
}

#[test]
fn every_command_in_the_manual_parses() {
    assert!(blocks("sh").iter().map(|(page, block)| parse_commands(block, page)).sum::<usize>() > 10);
}

#[test]
fn every_help_has_an_example_that_parses() {
    let mut commands = vec![Cli::command()];
    while let Some(command) = commands.pop() {
        let example = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        assert!(parse_commands(&example, command.get_name()) > 0, "{} has no example", command.get_name());
        commands.extend(command.get_subcommands().cloned());
    }
}

/// A whole plan around a part of one.
fn completed(block: &str) -> String {
    const MODEL: &str = "[models.m]\nbaseline = 'fp32'\nvariants.fp32 = 'a.onnx'\n";
    match block.trim_start().split_once(['\n', '=']).map_or("", |(first, _)| first) {
        first if first.ends_with(".variants]") => {
            let task = if block.contains("decoder") { "task = 'speech'\ninputs = 'clips'" } else { "" };
            format!("{}\nbaseline = 'fp32'\n{task}{block}", first.replace(".variants", ""))
        }
        // A plan for `tune`, which makes the rival.
        _ if block.contains("variants = { original") => {
            block.replace("variants = {", "baseline = 'original'\nvariants = { tuned = 'b.onnx',")
        }
        _ if block.contains("[models.") => block.into(),
        _ if block.contains("from =") => {
            format!("{MODEL}task = 'generation'\ninputs = 'a.txt'\nvariants.{}", block.trim())
        }
        "image " => format!("{MODEL}task = 'classification'\ninputs = 'photos'{block}"),
        _ => format!("{block}\n{MODEL}"),
    }
}

#[test]
fn every_plan_and_device_file_in_the_manual_is_valid() {
    let (folder, store) = (tempfile::tempdir().unwrap(), Store::new(Progress::silent()).unwrap());
    fs::write(folder.path().join("game.apk"), "").unwrap();
    for (page, block) in blocks("toml") {
        let read = if block.trim_start().starts_with("kind ") {
            fs::write(folder.path().join("device.toml"), &block).unwrap();
            DeviceFile::load(&folder.path().join("device.toml"), &store).map(drop)
        } else {
            Plan::parse(&completed(&block), &page, folder.path(), "plugins".as_ref()).map(drop)
        };
        read.unwrap_or_else(|error| panic!("{page}: {error:#}"));
    }
}
