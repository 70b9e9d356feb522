//! The gate: which entries are held against which, and what is wrong with them. `ledger gate` and the farm both ask here.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Result, bail};
use indexmap::IndexMap;
use jiff::{SignedDuration, Timestamp};

use super::series::{Health, Reading, Series};
use crate::analysis::gate::{self, FEWEST, Measure, Ruling, Sample, Track};

/// The clocks of hosts that share a ledger may differ by this much.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_hours(1);
/// Enough of other devices' history for one that has too little of its own.
const BORROWED: usize = 200;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Fault {
    Failed,
    Broken,
    /// The figure is null, and once was not.
    Unknown(Measure),
    Worse {
        measure: Measure,
        value: f64,
        usual: f64,
    },
}

/// Places are among the readings of the series that was judged.
#[derive(Debug)]
pub(crate) struct Regression {
    pub fault: Fault,
    /// The latest reading that shows it. No later one could clear it.
    pub at: usize,
    pub last_good: Option<usize>,
}

/// One series on one device, as the gate sees it.
pub(crate) struct Judged {
    /// It ends with the reading that was judged, and may begin with those of other devices or of series that it took over.
    pub series: Series,
    /// Whether any measure had the history to be judged.
    pub is_long_enough: bool,
    pub regressions: Vec<Regression>,
}

/// Fails if an entry is dated ahead of `now`: it would pass for the newest, and hide all that is measured until then.
pub(crate) fn ensure_none_is_ahead(all: &[Series], now: Timestamp) -> Result<()> {
    let latest = all.iter().map(Series::newest).max_by_key(|reading| reading.recorded);
    if let Some(Reading { id, recorded, .. }) = latest.filter(|reading| reading.recorded > now + CLOCK_SKEW) {
        let [then, now] = [*recorded, now].map(|time| time.strftime("%Y-%m-%d %H:%M UTC").to_string());
        bail!(
            "§{id} is dated in the future ({then}, and it is now {now}), so the gate cannot tell which entries are the \
             newest; set this machine's clock, or withdraw the entry with `benchctl ledger retract {id} REASON`"
        );
    }
    Ok(())
}

/// One device's part of a series.
struct Lane<'a> {
    series: &'a Series,
    own: Vec<Arc<Reading>>,
}

impl Lane<'_> {
    fn last(&self) -> &Reading {
        &self.own[self.own.len() - 1]
    }

    /// Whether `other` began only after this had ended. Two that one run measured stand side by side.
    fn gave_way_to(&self, other: &Self) -> bool {
        let (last, first) = (self.last(), &other.own[0]);
        let is_beside = last.run == first.run && (last.is_of_farm || last.device != first.device);
        last.recorded < first.recorded && !is_beside
    }

    /// For each reading of its last run, the history that ends with it and holds nothing else of that run. Phones of one
    /// kind share a series, and one of them must neither hide behind its twins nor make their night the usual one.
    fn cases(&self, inherited: &[Arc<Reading>]) -> Vec<Series> {
        let (first, last) = (&self.own[0], self.last());
        let is_with_last = |reading: &Reading| reading.id == last.id || (last.is_of_farm && reading.run == last.run);
        let (lasts, earlier): (Vec<_>, Vec<_>) = self.own.iter().cloned().partition(|reading| is_with_last(reading));
        let before = |end: &Reading| {
            let readings = &self.series.readings;
            let before = readings[..readings.partition_point(|reading| reading.recorded < end.recorded)].iter();
            before.filter(|reading| !(end.is_of_farm && reading.run == end.run)).cloned().collect::<Vec<_>>()
        };
        // What came before this device did is its past too, since a device may have been renamed.
        let mut history = [inherited, &before(first), &earlier].concat();
        if history.len() < FEWEST {
            let all = before(last);
            history = [inherited, &all[all.len().saturating_sub(BORROWED)..]].concat();
        }
        let case = |last| Series { readings: [&history[..], &[last]].concat(), ..self.series.without_readings() };
        lasts.into_iter().map(case).collect()
    }
}

/// What there is to judge: each series on each device that still measures it. One that took over an arm's name from
/// another, as after a change of options or inputs, begins with that one's history.
pub(crate) fn cases(all: &[Series]) -> Vec<Series> {
    let mut namesakes = IndexMap::<_, Vec<Lane>>::new();
    for series in all {
        let mut devices = IndexMap::<&str, Vec<Arc<Reading>>>::new();
        series.readings.iter().for_each(|reading| devices.entry(&reading.device).or_default().push(reading.clone()));
        let lanes: Vec<_> = devices.into_values().map(|own| Lane { series, own }).collect();
        let is_renamed: Vec<_> = lanes.iter().map(|lane| lanes.iter().any(|other| lane.gave_way_to(other))).collect();
        for (lane, _) in lanes.into_iter().zip(is_renamed).filter(|(_, is_renamed)| !is_renamed) {
            let identity = &series.identity;
            let name = (&identity.subject, &identity.folder, &identity.arm, &identity.baseline, &identity.hardware);
            namesakes.entry((name, lane.last().device.clone())).or_default().push(lane);
        }
    }
    let mut cases = Vec::new();
    for mut lanes in namesakes.into_values() {
        lanes.sort_by_key(|lane| lane.own[0].recorded);
        let mut made = Vec::<Vec<Series>>::new();
        let mut heirs = HashMap::new();
        for (at, lane) in lanes.iter().enumerate() {
            let earlier = (0..at).filter(|&earlier| lanes[earlier].gave_way_to(lane));
            let old = earlier.max_by_key(|&earlier| lanes[earlier].last().recorded);
            let inherited = old.and_then(|old| made[old].last()).map(|case| case.readings.clone());
            let inherited = inherited.filter(|readings| readings.len() >= FEWEST);
            made.push(lane.cases(&inherited.unwrap_or_default()));
            heirs.extend(old.map(|old| (old, at)));
        }
        // Doing well on other inputs is no recovery, so such an heir leaves the old series to be judged as well.
        let is_replaced = |at: &usize| {
            heirs.get(at).is_some_and(|&heir| lanes[heir].series.identity.has_inputs_of(&lanes[*at].series.identity))
        };
        cases.extend(made.into_iter().enumerate().filter(|(at, _)| !is_replaced(at)).flat_map(|(_, cases)| cases));
    }
    cases
}

/// The values of a measure in the readings whose arm worked, with their places.
fn track(series: &Series, measure: Measure) -> (Vec<usize>, Track) {
    let sound = series.readings.iter().enumerate().filter(|(_, reading)| reading.health == Health::Sound);
    let sample = |(at, reading): (usize, &Arc<Reading>)| {
        Some((at, Sample { value: reading.value(measure)??, doubtful: reading.is_doubtful }))
    };
    let (places, samples): (Vec<usize>, _) = sound.filter_map(sample).unzip();
    let accepted = (0..places.len()).filter_map(|at| Some((series.readings[places[at]].accepted?, at))).max();
    (places, Track { measure, samples, accepted: accepted.map(|(_, at)| at) })
}

/// The latest reading that `is_bad`, unless it was accepted or a later one that can be trusted is not bad. `None` from
/// `is_bad` says nothing either way. With it comes the last reading before it that was not bad.
fn lasting(series: &Series, is_bad: impl Fn(&Reading) -> Option<bool>) -> Option<(usize, Option<usize>)> {
    let readings = &series.readings;
    let has_trusted = readings.iter().any(|reading| !reading.is_doubtful && is_bad(reading) == Some(false));
    let at = readings.iter().rposition(|reading| {
        is_bad(reading)
            .is_some_and(|is_bad| is_bad || !(reading.is_doubtful && has_trusted) || reading.accepted.is_some())
    })?;
    let last_good = readings[..at].iter().rposition(|reading| is_bad(reading) == Some(false));
    (is_bad(&readings[at]) == Some(true) && readings[at].accepted.is_none()).then_some((at, last_good))
}

/// An arm that is broken, or that fails and once did not. It needs no history. Under `choose`, one that never
/// worked has only lost.
fn out_of_order(series: &Series) -> Option<Regression> {
    let (at, last_good) = lasting(series, |reading| Some(reading.health != Health::Sound))?;
    let has_run = series.readings.iter().any(|reading| reading.health != Health::Failed);
    let fault = if series.readings[at].health == Health::Failed { Fault::Failed } else { Fault::Broken };
    let only_lost = series.readings[at].is_choosing && last_good.is_none();
    (has_run && !only_lost).then_some(Regression { fault, at, last_good })
}

/// Once accepted, a figure may stay null.
fn unknown(series: &Series, measure: Measure) -> Option<Regression> {
    let is_null =
        |reading: &Reading| Some(reading.value(measure).filter(|_| reading.health == Health::Sound)?.is_none());
    let (at, last_good) = lasting(series, is_null)?;
    let is_accepted = series.readings[last_good? + 1..at].iter().any(|reading| reading.accepted.is_some());
    (!is_accepted).then_some(Regression { fault: Fault::Unknown(measure), at, last_good })
}

/// Judges [`cases`] together.
pub(crate) fn judge(cases: Vec<Series>) -> Vec<Judged> {
    let tracks = |series: &Series| series.measures().into_iter().map(|measure| track(series, measure)).unzip();
    let (places, tracks): (Vec<Vec<Vec<usize>>>, Vec<Vec<Track>>) = cases.iter().map(tracks).unzip();
    let rulings = gate::judge(&tracks);
    let judged = |(index, series): (usize, Series)| {
        let mut regressions = Vec::from_iter(out_of_order(&series));
        // An arm that does not work now has no figures to speak of.
        let works = series.newest().health == Health::Sound;
        for ((track, places), ruling) in tracks[index].iter().zip(&places[index]).zip(&rulings[index]).filter(|_| works)
        {
            let measure = track.measure;
            regressions.extend(unknown(&series, measure).or_else(|| {
                let Ruling::Regressed(gate::Regression { at, usual, last_good }) = *ruling else { return None };
                let fault = Fault::Worse { measure, value: track.samples[at].value, usual };
                Some(Regression { fault, at: places[at], last_good: Some(places[last_good]) })
            }));
        }
        let is_long_enough = !regressions.is_empty() || rulings[index].iter().any(|ruling| *ruling != Ruling::TooShort);
        Judged { series, is_long_enough, regressions }
    };
    cases.into_iter().enumerate().map(judged).collect()
}
