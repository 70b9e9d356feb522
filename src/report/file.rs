//! Keeping `reports/` in step with the ledger, and never at the cost of evidence or of somebody else's file.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::pages::{FRONT, MARK, Pages};
use super::plot;
use super::section::{self, ANCHOR};
use crate::files::{self, Claim, Stamp};
use crate::ledger::{self, Catalog, Damaged, Entry, EntryId, Index, Ledger};
use crate::parallel::in_parallel;
use crate::workspace::Workspace;

/// How the files on disk compare with what the ledger gives. A later one outranks an earlier one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Freshness {
    Current,
    Stale,
    Missing,
    /// Somebody else's file has its name.
    NotGenerated,
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    /// Trusts the index, and writes the pages whose entries have changed.
    Update,
    /// Checks every entry, and trusts the index only on which monthly pages are as they were left.
    Regenerate,
    Check,
}

pub fn path(workspace: &Workspace) -> PathBuf {
    workspace.reports().join(FRONT)
}

/// Writes the reports from every entry. If an entry is damaged or lost, it fails with [`Damaged`] and writes nothing.
pub fn regenerate(workspace: &Workspace) -> Result<()> {
    bring_in_step(workspace, Mode::Regenerate).map(drop)
}

/// The same after adding an entry, in a time that hardly grows with the ledger.
pub fn update(workspace: &Workspace) -> Result<()> {
    bring_in_step(workspace, Mode::Update).map(drop)
}

/// Writes nothing. Gives the file that is furthest from what the ledger gives.
pub fn check(workspace: &Workspace) -> Result<(Freshness, PathBuf)> {
    bring_in_step(workspace, Mode::Check)
}

/// Adds to the damage each entry that a generated page shows, and that is gone.
pub fn find_deleted(workspace: &Workspace, catalog: &mut Catalog) -> Result<()> {
    expect_shown(workspace, &Vec::from_iter(&generated_pages(workspace)), catalog)
}

fn expect_shown(workspace: &Workspace, pages: &[&String], catalog: &mut Catalog) -> Result<()> {
    let shown = in_parallel(pages, |name| shown_on(workspace, name)).into_iter().collect::<Result<Vec<_>>>()?;
    catalog.expect(shown.into_iter().flatten());
    Ok(())
}

pub fn is_generated(text: &str) -> bool {
    // After a conflict in git, its own line may come first.
    let mut lines = text.trim_start_matches('\u{feff}').lines().skip_while(|line| line.starts_with("<<<<<<<"));
    lines.next().is_some_and(|line| line.starts_with(MARK))
}

fn bring_in_step(workspace: &Workspace, mode: Mode) -> Result<(Freshness, PathBuf)> {
    let (reports, ledger) = (workspace.reports(), Ledger::new(workspace));
    // Held from reading to writing, so that whoever writes last has seen every entry.
    let _lock = (mode != Mode::Check).then(|| lock(&reports)).transpose()?;
    let index = if mode == Mode::Check { Index::default() } else { Index::load(workspace) };
    // An entry that the index knows is most likely on a page that is as it was left.
    let known: HashSet<&EntryId> = index.cards.iter().map(|card| &card.id).collect();
    let section = |entry: &Entry| if known.contains(&entry.id) { None } else { section::of(entry, false) };
    let (mut catalog, mut ready) = Catalog::scan(&ledger, Some(&index).filter(|_| mode == Mode::Update), section)?;

    let pages = Pages::new(&ledger, &catalog);
    let recipes: BTreeMap<String, _> = pages.all.iter().map(|page| (page.name.clone(), pages.recipe(page))).collect();
    let stamp = |name: &str| Stamp::of(&reports.join(name)).unwrap_or_default();
    let is_as_left = |name: &String| {
        // The front page has pictures, which may be gone.
        (mode == Mode::Update || name != FRONT)
            && index
                .pages
                .get(name)
                .is_some_and(|(recipe, left)| Some(recipe) == recipes.get(name) && *left == stamp(name))
    };
    let on_disk = generated_pages(workspace);
    expect_shown(workspace, &Vec::from_iter(on_disk.iter().filter(|name| !is_as_left(name))), &mut catalog)?;
    // Git's history can be long, so an update asks it only where the pages cannot tell.
    if mode != Mode::Update || !on_disk.iter().any(|name| name == FRONT) {
        // The pages can be made without the whole history; it is `ledger verify` that insists on it.
        let mut ids = Vec::new();
        let _ = ledger::ids_in_git(workspace, &mut ids);
        catalog.expect(ids);
    }
    Damaged::unless_none(std::mem::take(&mut catalog.damage))?;

    if let Some(foreign) = recipes.keys().map(|name| reports.join(name)).find(|path| is_foreign(path)) {
        return if mode == Mode::Check { Ok((Freshness::NotGenerated, foreign)) } else { refuse(&foreign) };
    }
    let pages = Pages::new(&ledger, &catalog);
    let mut worst = (Freshness::Current, reports.join(FRONT));
    let mut settle = |name: &str, text: Option<&str>| -> Result<()> {
        let path = reports.join(name);
        let freshness = text.map_or(Ok(Freshness::Stale), |text| compare(&path, text))?;
        // Without one of its pictures or monthly pages, the report is there but out of date.
        let freshness = if freshness == Freshness::Missing && name != FRONT { Freshness::Stale } else { freshness };
        match (freshness, text) {
            (Freshness::Current, _) => {}
            _ if mode == Mode::Check => {
                worst = std::cmp::max_by_key(worst.clone(), (freshness, path), |(freshness, _)| *freshness)
            }
            (Freshness::NotGenerated, _) => return refuse(&path),
            (_, text) => {
                files::ensure_replaceable(
                    &path,
                    Claim::Written(&|path| opening(path).is_some() && !is_foreign(path)),
                    &[],
                )?;
                match text {
                    Some(text) => files::replace(&path, text.as_bytes())?,
                    None => fs::remove_file(&path).map_err(|error| files::write_error(&path, error))?,
                }
            }
        }
        Ok(())
    };
    for page in pages.all.iter().filter(|page| !is_as_left(&page.name)) {
        let written = pages.write(page, &mut ready)?;
        written.pictures.iter().try_for_each(|(name, svg)| settle(name, Some(svg)))?;
        settle(&page.name, Some(&written.text))?;
        if page.name == FRONT {
            let shown: HashSet<&String> = written.pictures.iter().map(|(name, _)| name).collect();
            for name in generated_in(&reports, "plots").iter().filter(|name| !shown.contains(name)) {
                if is_picture(name, &ledger, &catalog)? {
                    settle(name, None)?;
                }
            }
        }
    }
    on_disk.iter().filter(|name| !recipes.contains_key(*name)).try_for_each(|name| settle(name, None))?;
    if mode != Mode::Check {
        let pages = recipes.iter().map(|(name, recipe)| (name.clone(), (recipe.clone(), stamp(name)))).collect();
        Index::save(workspace, catalog.cards, pages);
    }
    Ok(worst)
}

const ID_LENGTH: usize = "261225-k3f9qa7m2x".len();

/// Whether an entry has a picture of this very name. A copy under another name is the user's, though it bears the mark.
fn is_picture(name: &str, ledger: &Ledger, catalog: &Catalog) -> Result<bool> {
    let id = name.get("plots/".len().."plots/".len() + ID_LENGTH).filter(|id| EntryId::is_well_formed(id));
    let Some(card) = id.and_then(|id| catalog.find(id).ok()) else { return Ok(false) };
    let entry = ledger.get(&card.id, card.recorded)?;
    let pictures = entry.measurement().map(plot::for_entry).transpose()?.unwrap_or_default();
    Ok(pictures.iter().any(|picture| name == format!("plots/{}-{}.svg", card.id, picture.name)))
}

/// Such as `log/2026-12.md`.
fn is_monthly(name: &str) -> bool {
    name.replace(|character: char| character.is_ascii_digit(), "0") == "log/0000-00.md"
}

fn refuse<T>(path: &Path) -> Result<T> {
    bail!(
        "{0} was not generated by benchctl, so it is left as it is; take it over with `benchctl ledger import {0}`, or rename it",
        path.display()
    )
}

/// The start of a file, or `None` if it cannot be read.
fn opening(path: &Path) -> Option<String> {
    files::opening(path).ok().map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

fn is_foreign(path: &Path) -> bool {
    opening(path).is_some_and(|text| !is_generated(&text) && !text.trim().is_empty())
}

fn generated_in(reports: &Path, folder: &str) -> Vec<String> {
    let files = fs::read_dir(reports.join(folder)).into_iter().flatten().flatten();
    let names = files.filter_map(|file| file.file_name().into_string().ok()).filter(|name| !name.starts_with('.'));
    let mut names: Vec<String> = names.map(|name| format!("{folder}/{name}")).collect();
    names.retain(|name| opening(&reports.join(name)).is_some_and(|text| is_generated(&text)));
    names.sort();
    names
}

fn generated_pages(workspace: &Workspace) -> Vec<String> {
    let front = opening(&path(workspace)).filter(|text| is_generated(text)).map(|_| FRONT.to_owned());
    generated_in(&workspace.reports(), "log").into_iter().filter(|name| is_monthly(name)).chain(front).collect()
}

/// The ids that have an anchor on a page, each with the words that say so.
fn shown_on(workspace: &Workspace, name: &str) -> Result<Vec<(String, String)>> {
    let path = workspace.reports().join(name);
    let bytes = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
    let text = String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
    // Imported text stands between fences that are longer than any in it, and an anchor there is only text. A page's own
    // opening fence names a language, which keeps the two apart even in a page that git has left in conflict.
    let mut fence = None;
    let is_outside = |line: &&str| {
        let language = line.trim_start_matches('`');
        let ticks = line.len() - language.len();
        match fence {
            None if ticks >= 3 && !language.is_empty() => fence = Some(ticks),
            Some(open) if ticks >= open && language.is_empty() => fence = None,
            _ => {}
        }
        fence.is_none()
    };
    let lines = text.lines().filter(is_outside);
    let ids = lines.filter_map(|line| line.trim_start_matches(['>', '-', ' ']).strip_prefix(ANCHOR)?.get(..ID_LENGTH));
    Ok(ids
        .filter(|id| EntryId::is_well_formed(id))
        .map(|id| (id.to_owned(), format!("reports/{name} shows it")))
        .collect())
}

fn compare(path: &Path, text: &str) -> Result<Freshness> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Freshness::Missing),
        bytes => bytes.with_context(|| format!("cannot read {}", path.display()))?,
    };
    // Git may have converted the line endings, and an editor may have added a byte order mark.
    let is_same = bytes == text.as_bytes()
        || String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').lines().eq(text.lines());
    Ok(match is_same {
        true => Freshness::Current,
        false if is_foreign(path) => Freshness::NotGenerated,
        false => Freshness::Stale,
    })
}

/// Waits for other writers. The system lets go when the file is dropped or the process dies.
fn lock(folder: &Path) -> Result<File> {
    files::create_folder(folder)?;
    // Locking the folder leaves nothing for git to see, but Windows and NFS lock only files.
    let held = File::open(folder).and_then(|file| file.lock().map(|()| file));
    held.or_else(|_| files::lock(&folder.join(".lock"), || Ok(())))
}
