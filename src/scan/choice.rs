//! Which of several candidates to take, and what to measure where a scan cannot tell.

use std::collections::BTreeSet;

use serde::Serialize;

use super::Candidate;
use super::finding::{Code, Verdict};
use super::language::Claim;
use super::licence::Flag;
use crate::plan::Draft;
use crate::text::escape::shell;

#[derive(Debug, Clone, Serialize)]
pub struct Recommendation {
    /// `None` where no candidate can be made to import.
    pub source: Option<String>,
    pub why: String,
    /// The candidates that a scan cannot tell from it.
    pub tied: Vec<String>,
    /// From its folder, the best file for each other set of inputs.
    pub parts: Vec<String>,
    /// The command that times it against those of its rivals that take the same inputs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub measurement: Option<String>,
    /// One for each set of inputs.
    #[serde(skip)]
    pub drafts: Vec<Draft>,
}

/// Less is better, and an earlier field counts for more.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Standing {
    hopeless: bool,
    forbidden: bool,
    /// Even with uint8 weights.
    over_budget: bool,
    language_denied: bool,
    verdict: Verdict,
    repairs: usize,
    must_be_quantized: bool,
    licence_flagged: bool,
    language_unclaimed: bool,
    may_differ: bool,
}

impl Standing {
    fn of(candidate: &Candidate) -> Self {
        let (flags, language) = (&candidate.licence.flags, candidate.language.as_ref().map(|language| language.claim));
        let (size, codes) = (candidate.size.as_ref(), candidate.findings.iter().map(|finding| finding.code));
        Self {
            hopeless: candidate.verdict == Verdict::NotFixable,
            forbidden: flags.contains(&Flag::NonCommercial) || flags.contains(&Flag::ResearchOnly),
            over_budget: size.is_some_and(|size| size.u8_within_budget.or(size.within_budget) == Some(false)),
            repairs: codes.filter(|code| code.verdict() != Verdict::AsIs).collect::<BTreeSet<_>>().len(),
            must_be_quantized: size.is_some_and(|size| size.within_budget == Some(false)),
            language_denied: language == Some(Claim::NotClaimed),
            verdict: candidate.verdict,
            licence_flagged: !flags.is_empty(),
            language_unclaimed: language == Some(Claim::Silent),
            may_differ: candidate.findings.iter().any(|finding| finding.code == Code::SilentDifference),
        }
    }

    /// The first thing in which this is better than `other`.
    fn lead_over(&self, other: &Self) -> String {
        let leads = [
            (self.hopeless != other.hopeless, "cannot be made to import".into()),
            (self.forbidden != other.forbidden, "may not be licensed for commercial use".into()),
            (self.over_budget != other.over_budget, "is over the budget".into()),
            (self.language_denied != other.language_denied, "does not claim the language".into()),
            (self.verdict != other.verdict, format!("is {}", other.verdict)),
            (self.repairs != other.repairs, "needs more repairs".into()),
            (self.must_be_quantized != other.must_be_quantized, "is over the budget as it is".into()),
            (self.licence_flagged != other.licence_flagged, "has a flag on its licence".into()),
            (self.language_unclaimed != other.language_unclaimed, "says nothing of the language".into()),
        ];
        leads.into_iter().find(|(differs, _)| *differs).map_or("may compute something else".into(), |(_, lead)| lead)
    }

    fn drawbacks(&self) -> impl Iterator<Item = &'static str> {
        let all = [
            (self.over_budget, " It is over the budget."),
            (self.must_be_quantized && !self.over_budget, " It fits the budget once Sentis quantizes its weights."),
            (self.licence_flagged, " Its licence is flagged."),
            (self.language_denied, " Its card does not claim the language."),
        ];
        all.into_iter().filter(|(applies, _)| *applies).map(|(_, drawback)| drawback)
    }
}

/// `None` where there is no candidate.
pub fn recommend(candidates: &[Candidate]) -> Option<Recommendation> {
    let mut ranked: Vec<_> = candidates.iter().collect();
    ranked
        .sort_by_cached_key(|one| (Standing::of(one), one.size.as_ref().map_or(u64::MAX, super::Size::imported_bytes)));
    let best = *ranked.first()?;
    let standing = Standing::of(best);
    let is_part =
        |other: &&Candidate| best.folder.is_some() && other.folder == best.folder && other.inputs != best.inputs;
    let (parts, rivals): (Vec<_>, Vec<_>) = ranked[1..].iter().copied().partition(is_part);
    let (tied, behind): (Vec<_>, Vec<_>) = rivals.iter().copied().partition(|other| Standing::of(other) == standing);

    let mut why = match (&tied[..], behind.first()) {
        _ if standing.hopeless => "No candidate can be made to import.".into(),
        ([], Some(next)) => {
            format!("It is {}, and the next best {}.", best.verdict, standing.lead_over(&Standing::of(next)))
        }
        ([], None) => format!("It is {}.", best.verdict),
        _ => format!("It is {}, and the smallest of {} that a scan cannot tell apart.", best.verdict, tied.len() + 1),
    };
    why.extend(standing.drawbacks().filter(|_| !standing.hopeless));
    let parts: Vec<_> = by_inputs(parts).iter().map(|group| group[0]).collect();
    let worst = parts.iter().map(|part| part.verdict).max().filter(|worst| *worst > best.verdict);
    why.extend(worst.map(|worst| format!(" But another file that it may need is {worst}.")));

    // With no tie, what is left to learn is whether a repair would be worth its trouble.
    let worth_timing = |other: &&Candidate| other.inputs == best.inputs && other.verdict != Verdict::NotFixable;
    let others = if tied.is_empty() { behind.iter().copied().filter(worth_timing).collect() } else { tied.clone() };
    let groups = by_inputs([best].into_iter().chain(others).filter(|one| one.inputs.is_some() && !standing.hopeless));
    let files = |group: &Vec<&Candidate>| group.iter().map(|one| one.source.clone()).collect::<Vec<_>>();
    let measurement = groups.iter().find(|group| group.len() > 1).map(|group| {
        format!("benchctl compare {}", files(group).iter().map(|file| shell(file)).collect::<Vec<_>>().join(" "))
    });
    let firsts: Vec<_> = groups.iter().map(|group| group[0].source.clone()).collect();
    let drafts = Draft::name_variants(&firsts).into_iter().zip(&groups).map(|((model, _), group)| Draft {
        model,
        variants: Draft::name_variants(&files(group)),
        ..Draft::default()
    });
    Some(Recommendation {
        source: (!standing.hopeless).then(|| best.source.clone()),
        why,
        tied: if standing.hopeless { Vec::new() } else { files(&tied) },
        parts: files(&parts),
        measurement,
        drafts: drafts.collect(),
    })
}

fn by_inputs<'a>(candidates: impl IntoIterator<Item = &'a Candidate>) -> Vec<Vec<&'a Candidate>> {
    let mut groups = indexmap::IndexMap::<_, Vec<_>>::new();
    candidates.into_iter().for_each(|one| groups.entry(&one.inputs).or_default().push(one));
    groups.into_values().collect()
}
