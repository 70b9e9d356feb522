//! What is asked of the model hub, and what is sent to it.

use std::io::{BufRead, BufReader, Write};
use std::sync::{Arc, Mutex};

use crate::hub::{NEW, OLD, file};
use crate::support::mock::{Mock, head};
use crate::support::{Scratch, graphs, number, with_runtime};

const MODEL: &str = "hf:org/repo/model.onnx";
const TOKEN: &str = "hf_telltale";

fn set(scratch: &mut Scratch, variables: &[(&str, &str)]) {
    let own = [("HF_HOME", "hf"), ("HF_HUB_CACHE", "hf/hub"), ("HF_TOKEN", TOKEN), ("HF_HUB_OFFLINE", "0")];
    scratch.env.extend(own.iter().chain(variables).map(|&(name, value)| (name.into(), value.into())));
}

#[test]
fn a_branch_that_has_moved_is_measured_anew() {
    let Some(mut scratch) = with_runtime() else { return };
    let at = Arc::new(Mutex::new(Some((OLD, 2.0))));
    let branch = at.clone();
    let hub = Mock::start(move |request| match *branch.lock().unwrap() {
        Some((commit, added)) if request.contains("/model.onnx ") => {
            file(request, commit, &graphs::add(added), &graphs::add(added))
        }
        Some((commit, _)) => head(404, &format!("x-repo-commit: {commit}\r\n")),
        None => head(503, ""),
    });
    set(&mut scratch, &[("HF_ENDPOINT", &hub.address)]);
    scratch.write("local.onnx", graphs::add(1.0));
    for (state, difference) in [(Some((OLD, 2.0)), 1.0), (Some((NEW, 5.0)), 4.0), (None, 4.0)] {
        *at.lock().unwrap() = state;
        let ran = scratch.run(&["compare", "local.onnx", MODEL, "--time-limit", "1ms", "--json"]).exits(0);
        assert!((number(&ran.result()["arms"][1]["accuracy"]["max_abs_diff"]) - difference).abs() < 1e-5);
        assert_eq!(ran.stderr.contains("using the cached commit"), state.is_none(), "{}", ran.stderr);
    }
}

#[test]
fn the_token_is_not_sent_where_that_is_forbidden() {
    let (mut scratch, hub) = (Scratch::new(), Mock::start(|_| head(401, "")));
    for (forbidden, words) in [("0", "refused the token"), ("true", "HF_HUB_DISABLE_IMPLICIT_TOKEN forbids")] {
        set(&mut scratch, &[("HF_ENDPOINT", &hub.address), ("HF_HUB_DISABLE_IMPLICIT_TOKEN", forbidden)]);
        for command in ["init", "scan"] {
            assert!(!scratch.run(&[command, MODEL]).exits(2).says(words).stderr.contains(TOKEN));
            let sent: Vec<bool> = hub.take_requests().iter().map(|request| request.contains(TOKEN)).collect();
            assert_eq!(sent, [forbidden == "0"]);
        }
    }
}

#[test]
fn the_token_does_not_cross_a_network_unencrypted() {
    // The mock is the proxy, and answers in the mirror's place, so that nothing leaves this machine.
    let heard = Arc::new(Mutex::new(String::new()));
    let all = heard.clone();
    let proxy = Mock::start_raw(move |request, stream| {
        *all.lock().unwrap() += request;
        if request.starts_with("CONNECT") {
            stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            let lines = BufReader::new(&*stream).lines().map_while(Result::ok);
            all.lock().unwrap().extend(lines.take_while(|line| !line.is_empty()));
        }
        stream.write_all(&head(401, "")).unwrap();
    });
    let mut scratch = Scratch::new();
    let (address, none) = (&*proxy.address, "");
    set(&mut scratch, &[("HF_ENDPOINT", "http://mirror.invalid"), ("ALL_PROXY", address), ("all_proxy", address)]);
    set(&mut scratch, &[("NO_PROXY", none), ("no_proxy", none)]);
    let ran = scratch.run(&["init", MODEL]).exits(2).says("your token was not sent: HF_ENDPOINT is not encrypted");
    let heard = heard.lock().unwrap();
    assert!(heard.contains("/org/repo/resolve/main/") && !heard.contains(TOKEN) && !ran.stderr.contains(TOKEN));
}

#[test]
fn a_message_does_not_show_a_token_that_was_put_in_the_wrong_place() {
    let (hub, mut scratch) = (Mock::start(|_| head(401, "")), Scratch::new());
    let (endpoint, token) = (format!("me:{TOKEN}@mirror.invalid"), format!("{TOKEN}\nsecond line"));
    for wrong in [("HF_ENDPOINT", &*endpoint), ("HF_TOKEN", &token)] {
        set(&mut scratch, &[("HF_ENDPOINT", &hub.address), wrong]);
        assert!(!scratch.run(&["init", MODEL]).exits(2).says(wrong.0).stderr.contains(TOKEN));
    }
}
