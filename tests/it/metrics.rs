//! The arithmetic behind the figures, against other libraries on seeded cases.

use benchctl::analysis::intervals::Losses;
use std::collections::BTreeMap;

use benchctl::analysis::{Tally, metric};
use benchctl::task::{boxes, masks, vectors, words};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::support::{Ran, number, python};

fn pair<T: DeserializeOwned>(case: &Value) -> [T; 2] {
    serde_json::from_value(case["pair"].clone()).unwrap()
}

#[track_caller]
fn assert_close(ours: f64, theirs: &Value, case: &Value) {
    assert!((ours - number(theirs)).abs() < 1e-12, "{ours} is not {theirs} on {case}");
}

#[test]
fn iou_wer_and_cosine_agree_with_pycocotools_jiwer_and_numpy() {
    let Some(mut python) = python() else { return };
    let all = Ran::from(python.arg("tests/python/metrics.py").output().unwrap()).exits(0).json();
    let cases = |kind: &str| all[kind].as_array().filter(|cases| cases.len() >= 100).unwrap();

    for case in cases("boxes") {
        let [a, b] = pair::<[f64; 4]>(case).map(|[x, y, width, height]| [x, y, x + width, y + height]);
        assert_close(boxes::iou(a, b), &case["iou"], case);
    }
    for case in cases("masks") {
        let [a, b] = pair::<Vec<i64>>(case);
        let theirs: BTreeMap<i64, Value> = serde_json::from_value(case["ious"].clone()).unwrap();
        let ours = masks::overlaps(&a, &b);
        assert!(ours.keys().eq(theirs.keys()), "{case}");
        ours.iter().for_each(|(class, overlap)| assert_close(overlap.iou(), &theirs[class], case));
    }
    for case in cases("transcripts") {
        let [said, heard] = pair::<Vec<String>>(case);
        let mut tally = Tally::default();
        for (said, heard) in said.iter().zip(&heard) {
            let (said, heard) = (words::normalise(said), words::normalise(heard));
            tally.add_part(metric::WER, words::errors(&said, &heard) as f64, said.len() as f64);
        }
        assert_close(tally.figures().next().unwrap().1.get().unwrap(), &case["wer"], case);
    }
    for case in cases("vectors") {
        let [a, b] = pair::<Vec<f64>>(case);
        assert_close(vectors::cosine(a.into_iter(), b.into_iter()).unwrap(), &case["cosine"], case);
    }
}

#[test]
fn wilsons_and_tangos_intervals_agree_with_statsmodels_and_scipy() {
    let Some(mut python) = python() else { return };
    let all = Ran::from(python.arg("tests/python/metrics.py").output().unwrap()).exits(0).json();
    let agrees = |losses: Losses, case: &Value| {
        let ours = losses.interval(number(&case["confidence"]));
        let miss =
            (ours.low - number(&case["interval"][0])).abs().max((ours.high - number(&case["interval"][1])).abs());
        assert!(miss < 1e-7, "{ours:?} on {case}");
    };
    for case in all["shares"].as_array().unwrap() {
        let [wrong, inputs] = pair(case);
        agrees(Losses::Share { wrong, inputs }, case);
    }
    for case in all["drops"].as_array().unwrap() {
        let [[lost, won], [same, _]] = pair::<[f64; 2]>(case);
        agrees(Losses::Paired { lost, won, inputs: lost + won + same }, case);
    }
}
