//! What keeps ids meaning the same thing: verifying, corrections, imports, merges and monthly pages.

use std::fs;
use std::process::{Command, Stdio};

use benchctl::ledger::{Body, Entry, Ledger};
use benchctl::report;
use serde_json::{Value, json};

use crate::ledger::{REPORT, day, file, int8, measurement, record, workspace};
use crate::support::{QUICK, Ran, Scratch, graphs, with_runtime};

fn git(scratch: &Scratch, args: &str) -> bool {
    let identity = "-c user.name=test -c user.email=test@example.com -c commit.gpgsign=false -c core.autocrlf=false";
    let words = identity.split(' ').chain(args.split(' '));
    Command::new("git").args(words).current_dir(scratch.root()).output().unwrap().status.success()
}

fn commit(scratch: &Scratch) {
    assert!(git(scratch, "add -A") && git(scratch, "commit -m entries"));
}

fn one(scratch: &Scratch, model: &str, on: u32) -> Entry {
    let entry = record(scratch, measurement(model, vec![int8()]), on);
    scratch.run(&["report"]).exits(0);
    entry
}

fn problems(scratch: &Scratch) -> Vec<(String, String)> {
    let found = scratch.run(&["ledger", "verify", "--json"]).exits(1).json();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    found["problems"].as_array().unwrap().iter().map(|problem| (text(&problem["kind"]), text(&problem["id"]))).collect()
}

#[test]
fn each_kind_of_tampering_is_named_and_nothing_papers_over_it() {
    let scratch = Scratch::new();
    let [edited, renamed, corrupt, deleted, _] = [1, 2, 3, 4, 5].map(|on| one(&scratch, "m", on));
    scratch.run(&["ledger", "verify"]).exits(0).says("Verified 5 entries");
    let before = scratch.read(REPORT);
    scratch.write(&file(&edited), scratch.read(&file(&edited)).replace("0.421", "0.321"));
    fs::rename(scratch.path(&file(&renamed)), scratch.path("ledger/entries/2026-12/moved.json")).unwrap();
    scratch.write(&file(&corrupt), "{");
    fs::remove_file(scratch.path(&file(&deleted))).unwrap();

    let expected = [("edited", edited), ("corrupt", corrupt), ("renamed", renamed), ("deleted", deleted)];
    assert_eq!(problems(&scratch), expected.map(|(kind, entry)| (kind.to_owned(), entry.id.to_string())));
    scratch.run(&["report"]).exits(1).says("was deleted");
    scratch.write("a.log", "a took 1.000\nb took 2.000\n".repeat(20));
    let recorded = scratch.run(&["ingest", "a.log", "--pattern", r"(?<arm>.) took (?<ms>.*)", "--record"]);
    recorded.exits(0).says("reports/ could not be updated");
    assert_eq!(scratch.read(REPORT), before);
}

#[test]
fn git_remembers_a_deleted_entry_and_branches_merge_without_a_conflict_in_the_ledger() {
    let scratch = Scratch::new();
    assert!(git(&scratch, "init -b trunk"));
    let first = one(&scratch, "m", 1);
    commit(&scratch);
    assert!(git(&scratch, "checkout -b side"));
    let side = one(&scratch, "m", 2);
    commit(&scratch);
    assert!(git(&scratch, "checkout trunk"));
    let trunk = one(&scratch, "m", 3);
    commit(&scratch);
    assert!(!git(&scratch, "merge side") && scratch.read(REPORT).contains("<<<<<<<"));
    assert!(git(&scratch, "diff --quiet --diff-filter=U -- ledger"));
    scratch.run(&["report"]).exits(0);
    let mended = scratch.read(REPORT);
    assert!(
        !mended.contains("<<<<<<<") && [&first, &side, &trunk].iter().all(|entry| mended.contains(entry.id.as_str()))
    );
    commit(&scratch);

    fs::remove_file(scratch.path(&file(&side))).unwrap();
    fs::remove_dir_all(scratch.path("reports")).unwrap();
    commit(&scratch);
    assert_eq!(problems(&scratch), [("deleted".to_owned(), side.id.to_string())]);
    scratch.run(&["report"]).exits(1).says("git");
    assert!(!scratch.path(REPORT).exists());
}

#[test]
fn corrections_are_entries_and_citations_follow_them() {
    let scratch = Scratch::new();
    let [old, new] = [1, 2].map(|on| one(&scratch, "m", on).id);
    scratch.run(&["ledger", "note", "261201", "it took 12 ms"]).exits(2).says("\"12 ms\"").says("ratios only");
    let note = scratch.run(&["ledger", "note", &format!("§{old}"), "a|b <script> ]]>", "--json"]).exits(0).json();
    scratch.run(&["ledger", "retract", "261202", "the wrong export"]).exits(0);
    scratch.run(&["ledger", "retract", "261202", "again"]).exits(2).says("retracted already");

    let report = scratch.read(REPORT);
    let (current, sections) = report.split_once("## Entries").unwrap();
    assert!(current.contains(old.as_str()) && !current.contains(new.as_str()));
    assert!(
        sections.contains(&format!("### ~~§{new}"))
            && sections.contains("~~faster~~")
            && sections.contains("the wrong export")
    );
    assert!(sections.contains(r"a\|b &lt;script&gt; \]\]&gt;") && !sections.contains(&format!("~~§{old}")));
    scratch.run(&["report", "--check"]).exits(0);
    scratch
        .run(&["ledger", "show", "261201", "--markdown"])
        .exits(0)
        .says("int8 takes 0.42×")
        .says("| int8 | faster, fails size_max |");
    let pictured = |id| {
        report.contains(&format!("(plots/{id}-ratios.svg)"))
            && scratch.path(&format!("reports/plots/{id}-ratios.svg")).exists()
    };
    assert!(pictured(&old) && !scratch.path(&format!("reports/plots/{new}-ratios.svg")).exists());
    scratch.run(&["ledger", "show", "261202"]).exits(0).says("RETRACTED").says("the wrong export");
    assert!(scratch.run(&["ledger", "list", "--json"]).json()["entries"][1]["retracted_by"].is_string());
    assert_eq!(
        Ledger::new(&workspace(&scratch)).standing(|entry, _| Some(entry.id.clone())).unwrap(),
        std::slice::from_ref(&old)
    );

    scratch.write("good.md", format!("See §{old}, §{} and RFC 9110 §4.2.", &old.as_str()[7..]));
    scratch.run(&["ledger", "verify", "good.md", REPORT]).exits(0).says("2 citations");
    scratch.write("bad.md", format!("(§{new})\n§261201-0000000000."));
    scratch
        .run(&["ledger", "verify", "bad.md"])
        .exits(1)
        .says(&format!("bad.md:1: §{new} was retracted"))
        .says("bad.md:2: §261201-0000000000 is unknown");

    let note = note["id"].as_str().unwrap();
    let path =
        glob::glob(&format!("{}/ledger/entries/*/{note}.json", scratch.root().display())).unwrap().next().unwrap();
    fs::remove_file(path.unwrap()).unwrap();
    assert_eq!(problems(&scratch), [("deleted".to_owned(), note.to_owned())]);
}

const HAND_KEPT: &str = "# Our numbers\n\nKept by hand.\n\n## §3 Backends\n\nThe GPU took 12 ms.\n\n```\n## §7 not a section\n```\n\n\
                         ## §4½ Readback <b>\n\n| a | b |\n\n### §9B. Slicing\n\nSee §3.\n";

#[test]
fn an_import_keeps_ids_and_text_and_happens_once() {
    let scratch = Scratch::new();
    scratch.write(REPORT, format!("\u{feff}{}", HAND_KEPT.replace('\n', "\r\n")));
    scratch
        .run(&["ledger", "import", REPORT])
        .exits(0)
        .says("Imported 4 sections")
        .says("measurements.md:7: \"12 ms\"");
    let report = scratch.read(REPORT);
    assert!(HAND_KEPT.lines().all(|line| report.contains(line)) && report.contains("It holds absolute times"));
    assert!(report.find("§3 Backends") < report.find("§9B. Slicing"));

    scratch.run(&["ledger", "import", "reports/hand-kept.md"]).exits(0).says("Imported 0 sections");
    scratch.run(&["ledger", "import", REPORT]).exits(0).says("nothing was added");
    scratch.write("changed.md", HAND_KEPT.replace("12 ms", "less") + "## §10 New\n");
    scratch
        .run(&["ledger", "import", "changed.md"])
        .exits(2)
        .says("changed.md:5: §3 is in the ledger with another text");
    assert_eq!(scratch.entries().len(), 4);

    scratch.run(&["ledger", "show", "§4½"]).exits(0).says("Readback");
    scratch.write("cites.md", "§3, §9b and §4½.");
    scratch.run(&["ledger", "verify", "cites.md"]).exits(0).says("3 citations");
    scratch.run(&["ledger", "retract", "3", "another phone"]).exits(0);
    scratch.write("cites.md", "§3 and §7");
    scratch.run(&["ledger", "verify", "cites.md"]).exits(1).says("§3 was retracted").says("§7 is unknown");
}

#[test]
fn merging_brings_in_sound_entries_once() {
    let (ours, theirs) = (Scratch::new(), Scratch::new());
    let [_, _, other] = [(&ours, 1), (&theirs, 1), (&theirs, 2)].map(|(scratch, on)| one(scratch, "m", on));
    let merge = || ours.run(&["ledger", "merge", theirs.root().to_str().unwrap()]);
    let sound = theirs.read(&file(&other));
    theirs.write(&file(&other), sound.replace("0.421", "0.1"));
    merge().exits(2).says("nothing was merged");
    theirs.write(&file(&other), &sound);
    merge().exits(0).says("Brought in 1 entry; 1 were here");
    merge().exits(0).says("Brought in 0 entries");
    assert!(ours.read(&file(&other)) == sound && ours.read(REPORT) == theirs.read(REPORT));
}

#[test]
fn nightly_and_older_entries_go_to_monthly_pages_and_an_update_gives_the_same_bytes() {
    let scratch = Scratch::new();
    let (space, mut measured) = (workspace(&scratch), measurement("m", vec![]));
    let mut add = |nightly, hours: i64| {
        measured.nightly = nightly;
        Ledger::new(&space)
            .append(Body::Measurement(Box::new(measured.clone())), day(1) + jiff::SignedDuration::from_hours(hours))
            .unwrap()
            .id
    };
    // Enough for the index to be kept, and one more by hand than the front page holds.
    let nights: Vec<_> = (0..450).map(|hour| add(true, -hour * 3 - 1)).collect();
    let by_hand: Vec<_> = (0..101).map(|hour| add(false, hour)).collect();
    report::regenerate(&space).unwrap();
    assert!(scratch.path("reports/runs/.index.json").exists());
    let newest = add(true, 200);
    report::update(&space).unwrap();
    let remark = benchctl::ledger::Remark { about: nights[400].clone(), text: "a wrong night".into() };
    Ledger::new(&space).append(Body::Retraction(remark), day(20)).unwrap();
    report::update(&space).unwrap();
    scratch.run(&["report", "--check"]).exits(0);

    let front = scratch.read(REPORT);
    assert_eq!(front.matches("\n### ").count(), 100);
    assert!(front.contains(&format!("(log/2026-12.md#{newest})")) && !front.contains(nights[5].as_str()));
    assert!(front.contains(&format!("<a id=\"{0}\"></a>[§{0}](log/2026-12.md#{0})", by_hand[0])));
    assert!(scratch.read("reports/log/2026-10.md").contains("a wrong night"));

    // The index hides neither a deletion nor an edit from an update.
    let path = scratch.path(&format!("ledger/entries/2026-11/{}.json", nights[100]));
    fs::write(&path, fs::read_to_string(&path).unwrap().replace("1.3", "1.25")).unwrap();
    assert!(report::update(&space).unwrap_err().to_string().contains("it was edited"));
    fs::remove_file(path).unwrap();
    assert!(report::update(&space).unwrap_err().to_string().contains("reports/log/2026-11.md shows it"));
}

#[test]
fn a_run_that_follows_an_entry_says_what_became_of_the_lever() {
    let Some(scratch) = with_runtime() else { return };
    let earlier = one(&scratch, "m", 1).id;
    let follow = |variants: &[(&str, Vec<u8>)], id: &str| {
        scratch.write("plan.toml", "protocol.margin = 0.5\n".to_owned() + &scratch.model("m", "", variants));
        scratch.run(&["run", "plan.toml", "--json", "--follows", id])
    };
    let mut variants = [("deep", graphs::matmul_chain(100, 256)), ("shallow", graphs::matmul_chain(2, 256))];
    follow(&variants, "nothing").exits(2).says("no entry has `nothing`");
    let kept = follow(&variants, "261201").exits(0).result();
    assert_eq!((&kept["follows"], &kept["lever"]), (&json!(earlier), &json!("kept")));
    variants.reverse();
    assert_eq!(follow(&variants, "261201").exits(0).result()["lever"], "reverted");
    let report = scratch.read(REPORT);
    assert!(
        report.matches("**Followed by**").count() == 2
            && report.contains(&format!("**Follows** [§{earlier}](#{earlier}): the lever is kept"))
    );
}

#[test]
fn eight_runs_at_once_give_eight_entries_and_killed_ones_tear_nothing() {
    let Some(scratch) = with_runtime() else { return };
    scratch.write(
        "plan.toml",
        QUICK.to_owned() + &scratch.model("m", "", &[("a", graphs::add(1.0)), ("b", graphs::add(1.0))]),
    );
    let runs: Vec<_> = (0..8).map(|_| scratch.spawn(&["run", "plan.toml"])).collect();
    runs.into_iter().for_each(|run| _ = Ran::from(run.wait_with_output().unwrap()).exits(0));
    assert_eq!(scratch.entries().len(), 8);
    scratch.run(&["report", "--check"]).exits(0);

    // A note writes within its first moments, so kills at many delays land in every part of that.
    let id = scratch.entries()[0]["id"].as_str().unwrap().to_owned();
    for delay in 0..40 {
        let mut note = scratch.command(&["ledger", "note", &id, "a note"]).stdout(Stdio::null()).spawn().unwrap();
        std::thread::sleep(std::time::Duration::from_millis(delay * 3));
        note.kill().and_then(|()| note.wait()).unwrap();
    }
    scratch.run(&["ledger", "verify"]).exits(0);
    scratch.run(&["report"]).exits(0);
}
