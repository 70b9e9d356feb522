//! `benchctl scan` against a mock of the hub's API.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use benchctl::wire::DType;
use serde_json::{Value, json};

use crate::support::Scratch;
use crate::support::graphs::{self, Builder};
use crate::support::mock::{Mock, head};

fn home(mock: &Mock) -> Scratch {
    let mut home = Scratch::new();
    let variables = [
        ("BENCHCTL_HUB_MAX_WAIT", "0"),
        ("HF_ENDPOINT", &*mock.address),
        ("HF_HUB_CACHE", "cache"),
        ("HF_HOME", "hf"),
        ("HF_TOKEN", ""),
    ];
    home.env.extend(variables.map(|(name, value)| (name.into(), value.into())));
    home
}

fn path(request: &str) -> &str {
    request.split(' ').nth(1).unwrap()
}

fn answer(status: u16, headers: &str, body: &[u8]) -> Vec<u8> {
    [&head(status, &format!("{headers}content-length: {}\r\n", body.len())), body].concat()
}

fn page(body: Value, next: Option<&str>) -> Vec<u8> {
    answer(
        200,
        &next.map(|next| format!("link: <{next}>; rel=\"next\"\r\n")).unwrap_or_default(),
        body.to_string().as_bytes(),
    )
}

fn ranged(request: &str, file: &[u8]) -> Vec<u8> {
    let Some(range) = request.lines().find_map(|line| line.strip_prefix("range: bytes=")) else {
        return answer(200, "", file);
    };
    let (first, last) = range.split_once('-').map(|(a, b)| (a.parse().unwrap(), b.parse().unwrap())).unwrap();
    answer(206, &format!("content-range: bytes {first}-{last}/{}\r\n", file.len()), &file[first..=last])
}

/// Every repository has these files, listed one a page, and a card that its name chooses.
fn repository(request: &str, files: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let path = path(request);
    let range = request.lines().find_map(|line| line.strip_prefix("range: bytes=")).unwrap_or("any");
    // As the hub does, it redirects to an address that holds for the range that was asked for.
    if let Some((_, name)) = path.split_once("/resolve/main/") {
        return answer(302, &format!("location: /signed/{range}/{name}\r\n"), b"");
    } else if let Some((signed, name)) = path.strip_prefix("/signed/").and_then(|rest| rest.split_once('/')) {
        if signed != "any" && signed != range {
            return answer(403, "", b"");
        }
        return ranged(request, &files.iter().find(|file| file.0 == name).unwrap().1);
    } else if let Some((tree, query)) = path.split_once('?') {
        let at = query.strip_prefix("cursor=").map_or(0, |at| at.parse().unwrap());
        let next = (at + 1 < files.len()).then(|| format!("{tree}?cursor={}", at + 1));
        return page(json!([{ "type": "file", "path": files[at].0, "size": files[at].1.len() }]), next.as_deref());
    }
    let about = match path.strip_prefix("/api/models/").unwrap() {
        "org/tuned" => json!({ "cardData": { "license": "mit", "base_model": ["org/base", "org/gone"] } }),
        "org/base" => {
            json!({ "gated": "manual", "cardData": { "license": "cc-by-nc-4.0", "base_model": "org/tuned" } })
        }
        "org/gone" => return answer(404, "", b""),
        "org/private" => return answer(401, "", b""),
        _ => json!({ "gated": false, "cardData": { "license": "apache-2.0", "language": "en" } }),
    };
    page(about, None)
}

#[test]
fn a_repository_is_judged_by_ranges_and_inherits_its_base_models_licence() {
    let merged = Builder::new().input("use_cache_branch", DType::Bool, "1").node("If", &["use_cache_branch"], &["y"]);
    let files = [
        ("LICENSE", b"Apache License\nVersion 2.0, January 2004".to_vec()),
        ("onnx/decoder_model.onnx", graphs::matmul_chain(3, 512)),
        ("onnx/decoder_model_merged.onnx", merged.bytes()),
    ];
    let mock = Mock::start(move |request| repository(request, &files));
    let home = home(&mock);
    let json = home.run(&["scan", "--json", &format!("{}/org/tuned/tree/main/onnx", mock.address)]).exits(1).json();
    let (plain, merged) = (&json["candidates"][0], &json["candidates"][1]);
    assert_eq!([&plain["source"], &plain["verdict"]], ["hf:org/tuned/onnx/decoder_model.onnx", "as-is"]);
    assert!(plain["fetched_bytes"].as_u64().unwrap() * 50 < plain["size"]["bytes"].as_u64().unwrap());
    assert_eq!(plain["licence"]["flags"], json!(["non-commercial", "gated", "differs", "unseen"]));
    assert_eq!(merged["findings"][0]["repair"], "Use the unmerged files beside it: decoder_model.onnx.");
    for (source, words) in [
        ("hf:org/private", "private or does not exist (401)"),
        ("hf:org/gone", "no repository org/gone (404)"),
        ("hf:org/tuned/Model.onnx", "is not on the hub"),
    ] {
        home.run(&["scan", source]).exits(2).says(words);
    }
}

#[test]
fn a_server_that_ignores_ranges_is_not_read_to_the_end() {
    const LENGTH: usize = 1 << 30;
    let sent = Arc::new(AtomicUsize::new(0));
    let counter = sent.clone();
    let mock = Mock::start_raw(move |request, stream| {
        if path(request).contains("/resolve/") {
            stream.write_all(&head(200, &format!("content-length: {LENGTH}\r\n"))).unwrap();
            while counter.fetch_add(1 << 16, Ordering::Relaxed) < LENGTH && stream.write_all(&[8; 1 << 16]).is_ok() {}
        } else {
            let listing = json!([{ "type": "file", "path": "m.onnx", "size": LENGTH }]);
            stream.write_all(&page(if path(request).contains('?') { listing } else { json!({}) }, None)).unwrap();
        }
    });
    home(&mock).run(&["scan", "hf:org/repo"]).exits(2).says("ignores byte ranges");
    assert!(sent.load(Ordering::Relaxed) < LENGTH / 16);
}

#[test]
fn a_search_is_paged_and_puts_sentis_models_first() {
    let files = [("model.onnx", graphs::add(1.0))];
    let hit = |id: &str, downloads: u64, tag: &str| json!({ "id": id, "downloads": downloads, "tags": [tag] });
    let mock = Mock::start(move |request| match path(request).strip_prefix("/api/models?") {
        Some(query) if query.contains("filter=unity-sentis") => {
            page(json!([hit("unity/few", 3, "unity-sentis")]), None)
        }
        Some("cursor=2") => {
            page(json!([hit("org/private", 70, ""), hit("org/last", 60, "")]), Some("/api/models?cursor=3"))
        }
        Some(_) => {
            page(json!([hit("org/most", 900, ""), hit("unity/few", 3, "unity-sentis")]), Some("/api/models?cursor=2"))
        }
        None => repository(request, &files),
    });
    let search = ["scan", "--json", "--search", "a b&c", "--task", "text-to-speech", "--limit", "4"];
    let json = home(&mock).run(&search).exits(2).json();
    let sources: Vec<_> = json["candidates"].as_array().unwrap().iter().map(|one| &one["source"]).collect();
    assert_eq!(sources, ["hf:unity/few/model.onnx", "hf:org/most/model.onnx", "hf:org/last/model.onnx"]);
    assert_eq!(json["errors"][0]["source"], "hf:org/private");
    let requests = mock.take_requests();
    assert!(
        ["sort=downloads", "search=a%20b%26c", "pipeline_tag=text-to-speech"]
            .iter()
            .all(|part| requests[0].contains(part))
    );
    assert!(requests.iter().all(|request| !request.contains("cursor=3")));
}

#[test]
fn a_search_that_is_refused_says_why() {
    for (reply, words) in [
        (answer(401, "", b""), "set or renew HF_TOKEN"),
        (answer(404, "", b""), "status 404; check HF_ENDPOINT"),
        (answer(429, "ratelimit: \"api\";r=0;t=55\r\n", b""), "run again in 55 s"),
        (answer(200, "", b"<html>"), "not a model hub's"),
        (page(json!([]), None), "found no model"),
    ] {
        let mock = Mock::start(move |_| reply.clone());
        home(&mock).run(&["scan", "--search", "x"]).exits(2).says(words);
    }
}
