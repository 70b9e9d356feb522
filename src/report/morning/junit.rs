//! A night as JUnit XML: a suite for each device, and a case for each unit. What failed a check is a `failure`, and
//! what was not measured is an `error`. CI shows it to whoever can see the job, so it is fit to publish.

use crate::report::choice;
use anyhow::Result;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::night::{Line, Morning};
use super::page::{UNJUDGED, breakage, failure, unmet};
use crate::report::phrase;
use crate::text::escape;

pub fn junit(morning: &Morning) -> Result<String> {
    let mut report = Report::new(format!("benchctl night {}", morning.night));
    for device in &morning.devices {
        let mut suite = TestSuite::new(text(device));
        suite.add_test_cases(
            morning.lines.iter().filter(|line| line.unit.device == *device).map(|line| case(morning, line)),
        );
        report.add_test_suite(suite);
    }
    if morning.gate.is_err() {
        let mut suite = TestSuite::new("ledger");
        suite.add_test_case(TestCase::new("gate", bad(NonSuccessKind::Error, "ledger", &[UNJUDGED.into()])));
        report.add_test_suite(suite);
    }
    Ok(report.to_string()?)
}

/// XML cannot hold the last two characters of the first plane, even escaped.
fn text(raw: &str) -> String {
    escape::plain(raw).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

fn bad(kind: NonSuccessKind, cause: &str, lines: &[String]) -> TestCaseStatus {
    let lines: Vec<_> = lines.iter().map(|line| text(line)).collect();
    let mut status = TestCaseStatus::non_success(kind);
    status.set_type(cause).set_message(lines.join(" ")).set_description(lines.join("\n"));
    status
}

fn case(morning: &Morning, line: &Line) -> TestCase {
    let mut case = TestCase::new(text(&line.unit.subject()), TestCaseStatus::success());
    case.set_classname(text(&line.unit.device));
    if let Err(gap) = &line.result {
        case.status =
            bad(NonSuccessKind::Error, &gap.cause.to_string(), &[format!("not measured: {}", gap.public_reason())]);
    }
    if let Some((id, measurement)) = line.measured() {
        let failed: Vec<_> = measurement.arms.iter().filter_map(failure).collect();
        let regressed: Vec<_> = morning.regressions_of(id).map(|one| format!("{}: {}", one.arm, one.message)).collect();
        let unmet = measurement.arms.iter().flat_map(|arm| unmet(measurement, arm));
        let unmet: Vec<_> = unmet.chain(choice::no_candidate(measurement)).collect();
        let broken: Vec<_> = measurement.arms.iter().filter_map(|arm| breakage(measurement, arm)).collect();
        let all = [&failed[..], &broken, &regressed, &unmet].concat();
        case.status = match [&failed, &broken, &regressed, &unmet].map(Vec::is_empty) {
            [false, ..] => bad(NonSuccessKind::Error, "arm", &all),
            [_, false, ..] => bad(NonSuccessKind::Failure, "broken", &all),
            [.., false, _] => bad(NonSuccessKind::Failure, "regression", &all),
            [.., false] if measurement.is_choosing() => bad(NonSuccessKind::Failure, "no-candidate", &all),
            [.., false] => bad(NonSuccessKind::Failure, "requirement", &all),
            _ => TestCaseStatus::success(),
        };
        let sentences = measurement.arms.iter().map(|arm| text(&phrase::sentence(measurement, arm)));
        case.set_system_out(sentences.chain([format!("§{id}")]).collect::<Vec<_>>().join("\n"));
    }
    case
}
