//! Finds each recording's true transcript.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::transcript;
use crate::analysis::metric;
use crate::analysis::require::Subject;
use crate::data::InputFile;
use crate::files::read_text;
use crate::task::Setup;

/// In order of preference.
const EXTENSIONS: [&str; 4] = ["txt", "srt", "vtt", "lab"];

/// Many times what is said in the longest recording, with a time on every word.
const MOST_BYTES: usize = 1 << 20;

pub(crate) struct Truth {
    pub words: Vec<String>,
    /// An empty file may mean that nothing is said, or that nobody has written it down yet.
    pub is_blank: bool,
}

pub(crate) struct Transcript {
    pub path: PathBuf,
    is_of_chapter: bool,
}

/// Parallel to `clips`.
pub(crate) fn read(setup: &mut Setup, clips: &[InputFile]) -> Result<Vec<Option<Truth>>> {
    let found = transcripts(clips.iter().map(|clip| &*clip.path))?;
    let read = |(clip, found): (&InputFile, Option<Transcript>)| found.map_or(Ok(None), |found| found.read(&clip.path));
    let truths = clips.iter().zip(found).map(read).collect::<Result<Vec<_>>>()?;
    let (known, all) = (truths.iter().flatten().count(), clips.len());
    if let Some((first, _)) = clips.iter().zip(&truths).find(|(_, truth)| truth.is_none()).filter(|_| known > 0) {
        let gap = format!("only {known} of {all} recordings have a transcript, and {} has none", first.label);
        if let Some(wanted) = setup
            .model
            .require
            .iter()
            .find(|wanted| [metric::WER_TRUTH, metric::WER_RISE].map(Subject::Figure).contains(&wanted.subject))
        {
            let place = setup.model.place.key("require").key(&wanted.key);
            return Err(place.error(format!("{gap}; add the others, or leave their recordings out of `inputs`")));
        }
        setup.warnings.push(format!("{gap}; wer_truth covers those that have one"));
        setup.defaults.push(format!("wer_truth = over {known} of {all} recordings"));
    }
    Ok(truths)
}

/// Each recording's file, if it has one.
pub(crate) fn transcripts<'a>(clips: impl Iterator<Item = &'a Path>) -> Result<Vec<Option<Transcript>>> {
    let (mut folders, mut found) = (HashMap::new(), Vec::new());
    for clip in clips {
        let folder = clip.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        if !folders.contains_key(folder) {
            folders.insert(folder, list(folder).with_context(|| format!("cannot list {}", folder.display()))?);
        }
        found.push(find(clip, &folders[folder]));
    }
    Ok(found)
}

/// A folder's files, by their names in lower case.
fn list(folder: &Path) -> Result<HashMap<String, Vec<PathBuf>>> {
    let mut files: HashMap<String, Vec<PathBuf>> = HashMap::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        files.entry(entry.file_name().to_string_lossy().to_lowercase()).or_default().push(entry.path());
    }
    Ok(files)
}

fn find(clip: &Path, files: &HashMap<String, Vec<PathBuf>>) -> Option<Transcript> {
    let [stem, name] = [clip.file_stem(), clip.file_name()].map(|part| part.unwrap_or_default().to_string_lossy());
    let named = |base: &str, extension: &str| {
        let alike = files.get(&format!("{base}.{extension}").to_lowercase())?;
        let exact = alike.iter().filter(|path| path.file_stem().is_some_and(|own| own == base)).min();
        // Where two recordings differ only in case, the transcript of one is not the other's.
        exact.or(alike.iter().min().filter(|_| files.get(&name.to_lowercase()).is_none_or(|own| own.len() == 1)))
    };
    let own = EXTENSIONS.iter().find_map(|extension| named(&stem, extension).or(named(&name, extension)));
    // LibriSpeech keeps those of a whole chapter in one file: 84-121123.trans.txt for 84-121123-0000.flac.
    let chapter = stem.rsplit_once('-').and_then(|(chapter, _)| named(&format!("{chapter}.trans"), "txt"));
    Some(Transcript { path: own.or(chapter)?.clone(), is_of_chapter: own.is_none() })
}

impl Transcript {
    fn read(&self, clip: &Path) -> Result<Option<Truth>> {
        let (path, stem) = (&self.path, clip.file_stem().unwrap_or_default().to_string_lossy());
        let text = read_text(path)?;
        ensure!(text.len() <= MOST_BYTES, "{} is over the limit of 1 MiB for a transcript", path.display());
        if self.is_of_chapter && !text.lines().any(|line| line.split_whitespace().next() == Some(&stem)) {
            return Ok(None);
        }
        let spoken = transcript::spoken(&text, &stem).with_context(|| path.display().to_string())?;
        Ok(Some(Truth { words: transcript::words(&spoken), is_blank: text.trim().is_empty() }))
    }
}
