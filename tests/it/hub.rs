//! The hub client, against a mock on loopback and against the real MiniLM files.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use benchctl::assets::{Source, Store};
use benchctl::progress::{Event, Interrupted, Progress};
use benchctl::wire::Hash;
use tokio_util::sync::CancellationToken;

use crate::support::mock::{Mock, head};
use crate::support::{self, Scratch};

pub(crate) const OLD: &str = "1111111111111111111111111111111111111111";
pub(crate) const NEW: &str = "2222222222222222222222222222222222222222";
const BODY: &[u8] = b"the weights of a small model";
const MODEL: &str = "hf:org/repo/onnx/model.onnx";

impl Mock {
    /// Sends the first bytes of a download, then nothing until the client hangs up.
    fn stalling() -> Self {
        Self::start_raw(|request, stream| {
            stream.write_all(&file(request, OLD, BODY, &BODY[..5])).unwrap();
            std::io::copy(stream, &mut std::io::sink()).ok();
        })
    }

    fn store(&self, home: &Scratch, variables: &[(&str, &str)]) -> Store {
        self.store_with(Progress::silent(), home, variables)
    }

    fn store_with(&self, progress: Progress, home: &Scratch, variables: &[(&str, &str)]) -> Store {
        let variable = |name: &str| match name {
            "HF_HOME" => Some(home.root().into()),
            "HF_ENDPOINT" => Some(format!("{}/", self.address).into()),
            _ => (variables.iter().chain(&[("BENCHCTL_HUB_MAX_WAIT", "0")]))
                .find(|(key, _)| *key == name)
                .map(|(_, value)| value.into()),
        };
        Store::with_environment(progress, variable).unwrap()
    }
}

/// Promises `content`, and sends `sent`.
pub(crate) fn file(request: &str, commit: &str, content: &[u8], sent: &[u8]) -> Vec<u8> {
    let (hash, length) = (Hash::of(content), content.len());
    let head = head(200, &format!("x-repo-commit: {commit}\r\netag: \"{hash}\"\r\ncontent-length: {length}\r\n"));
    if request.starts_with("HEAD") { head } else { [&head, sent].concat() }
}

fn source(name: &str) -> Source {
    Source::parse(name, Path::new("")).unwrap()
}

fn failure(store: &Store, name: &str) -> String {
    store.fetch(&source(name)).unwrap_err().to_string()
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

#[test]
fn a_file_is_cached_in_the_standard_layout_and_then_only_its_branch_is_asked_about() {
    let (home, mock) = (Scratch::new(), Mock::start(|request| file(request, OLD, BODY, BODY)));
    let events = Arc::new(Mutex::new(Vec::new()));
    let seen = events.clone();
    let progress = Progress::new(CancellationToken::new(), move |event| seen.lock().unwrap().push(event));
    let path = mock.store_with(progress, &home, &[]).fetch(&source(MODEL)).unwrap();

    assert_eq!(path, home.path(&format!("hub/models--org--repo/snapshots/{OLD}/onnx/model.onnx")));
    assert_eq!(fs::read(&path).unwrap(), BODY);
    assert_eq!(home.read("hub/models--org--repo/refs/main"), OLD);
    assert_eq!(home.read(&format!("hub/models--org--repo/blobs/{}", Hash::of(BODY))).as_bytes(), BODY);
    assert_eq!(files_under(home.root()).len(), 3);
    let length = BODY.len() as u64;
    let done = Event::Transfer { name: "model.onnx".into(), done: length, total: Some(length) };
    assert_eq!(events.lock().unwrap().last(), Some(&done));
    assert!(mock.take_requests()[0].starts_with("HEAD /org/repo/resolve/main/onnx/model.onnx "));

    for (name, requests) in [(MODEL, 1), (&format!("hf:org/repo@{OLD}/onnx/model.onnx"), 0)] {
        let store = mock.store(&home, &[]);
        assert_eq!([(); 2].map(|()| store.fetch(&source(name)).unwrap()), [path.clone(), path.clone()]);
        assert_eq!((mock.take_requests().len(), store.commit(&source(name)).as_deref()), (requests, Some(OLD)));
    }
}

#[test]
fn a_cut_wrong_or_stalled_download_leaves_nothing() {
    for (mock, patience, message) in [
        (Mock::start(|request| file(request, OLD, BODY, &BODY[..9])), "60", "cut at 9 of 28 bytes"),
        (Mock::start(|request| file(request, OLD, BODY, &[0; BODY.len()])), "60", "does not have the SHA-256"),
        (Mock::stalling(), "2", "stalled for 2 s"),
    ] {
        let home = Scratch::new();
        let said = failure(&mock.store(&home, &[("HF_HUB_DOWNLOAD_TIMEOUT", patience)]), MODEL);
        assert!(said.contains(message) && said.contains(MODEL), "{said}");
        assert_eq!(files_under(home.root()), Vec::<PathBuf>::new());
    }
}

#[test]
fn a_dropped_connection_is_taken_up_or_started_again() {
    let resuming = Mock::start(|request| {
        if request.contains("range: bytes=9-") {
            [&head(206, "content-range: bytes 9-27/28\r\ncontent-length: 19\r\n"), &BODY[9..]].concat()
        } else {
            file(request, OLD, BODY, &BODY[..9])
        }
    });
    let restarting =
        Mock::start(|request| file(request, OLD, BODY, if request.contains("range:") { BODY } else { &BODY[..9] }));
    for mock in [resuming, restarting] {
        let home = Scratch::new();
        assert_eq!(fs::read(mock.store(&home, &[]).fetch(&source(MODEL)).unwrap()).unwrap(), BODY);
    }
}

#[test]
fn ctrl_c_ends_a_silent_download() {
    let (home, stop) = (Scratch::new(), CancellationToken::new());
    let progress = Progress::new(stop.clone(), move |event| {
        if matches!(event, Event::Transfer { done: 5, .. }) {
            stop.cancel();
        }
    });
    let error = Mock::stalling().store_with(progress, &home, &[]).fetch(&source(MODEL)).unwrap_err();
    assert!(error.is::<Interrupted>(), "{error}");
    assert_eq!(files_under(home.root()), Vec::<PathBuf>::new());
}

#[test]
fn the_token_follows_redirects_within_the_hub_alone() {
    let files = Mock::start(|_| [&head(200, "content-length: 28\r\n"), BODY].concat());
    let location = format!("{}/signed?key=1", files.address);
    let hub = Mock::start(move |request| {
        if request.contains("/renamed/") {
            let described = format!("x-repo-commit: {OLD}\r\nx-linked-etag: \"{}\"\r\n", Hash::of(BODY));
            head(302, &format!("location: {location}\r\n{described}x-linked-size: 28\r\ncontent-length: 0\r\n"))
        } else {
            head(307, "location: /org/renamed/resolve/main/onnx/model.onnx\r\ncontent-length: 0\r\n")
        }
    });
    for (variables, token) in [(&[][..], "from-file"), (&[("HF_TOKEN", "from-variable")], "from-variable")] {
        let home = Scratch::new();
        home.write("token", "\u{feff}from-file\r\n");
        assert_eq!(fs::read(hub.store(&home, variables).fetch(&source(MODEL)).unwrap()).unwrap(), BODY);
        let shown = |mock: &Mock| mock.take_requests().iter().map(|head| head.contains(token)).collect::<Vec<_>>();
        assert_eq!((shown(&hub), shown(&files)), (vec![true, true], vec![false]));
    }
}

#[test]
fn each_refusal_has_its_own_message() {
    for (status, headers, token, message) in [
        (401, "", "", "private or does not exist"),
        (401, "", "old", "refused the token"),
        (403, "", "", "forbidden (403)"),
        (403, "x-error-code: GatedRepo\r\n", "", "accept its terms"),
        (404, "", "", "not on the hub (404)"),
        (404, "x-error-code: RepoNotFound\r\n", "", "no repository org/repo"),
        (404, "x-error-code: RevisionNotFound\r\n", "", "no revision `main`"),
        (429, "retry-after: 30\r\n", "", "run again in 30 s"),
        (429, "ratelimit: \"api\";r=0;t=55\r\n", "", "run again in 55 s"),
        (408, "", "", "timed out (408)"),
        (503, "", "", "the hub is failing"),
        (200, "content-type: text/html\r\n", "", "not from a model hub"),
        (302, "location: /again\r\n", "", "redirects without end"),
    ] {
        let (home, mock) = (Scratch::new(), Mock::start(move |_| head(status, headers)));
        let said = failure(&mock.store(&home, &[("HF_TOKEN", token)]), MODEL);
        assert!(said.contains(message), "{status}: {said}");
    }
    let (home, mute) = (Scratch::new(), Mock::start(|_| Vec::new()));
    assert!(failure(&mute.store(&home, &[]), MODEL).contains("cannot reach 127.0.0.1"));
    assert!(mute.store(&home, &[]).fetch_optional(&source(MODEL)).is_err());
}

#[test]
fn offline_asks_nobody() {
    let (home, mock) = (Scratch::new(), Mock::start(|request| file(request, OLD, BODY, BODY)));
    let store = mock.store(&home, &[("HF_HUB_OFFLINE", "True")]);
    assert!(failure(&store, MODEL).contains("HF_HUB_OFFLINE"));
    assert_eq!(store.fetch_optional(&source(MODEL)).unwrap(), None);
    assert_eq!(mock.take_requests(), [""; 0]);
}

#[test]
fn absence_is_remembered() {
    let (home, mock) = (Scratch::new(), Mock::start(|_| head(404, &format!("x-repo-commit: {OLD}\r\n"))));
    let store = mock.store(&home, &[]);
    for requests in [1, 0] {
        assert_eq!(store.fetch_optional(&source(MODEL)).unwrap(), None);
        assert_eq!(mock.take_requests().len(), requests);
    }
    assert_eq!(home.read(&format!("hub/models--org--repo/.no_exist/{OLD}/onnx/model.onnx")), "");
}

#[test]
fn a_sibling_cannot_leave_its_repository() {
    let (home, mock) = (Scratch::new(), Mock::start(|request| file(request, OLD, BODY, BODY)));
    for relative in ["../../weights", "/weights"] {
        assert!(mock.store(&home, &[]).fetch(&source(MODEL).sibling(relative)).is_err());
    }
    assert_eq!(mock.take_requests(), [""; 0]);
}

/// A hub whose branch is at the commit in `at`. Each file holds its commit.
fn moving(at: &Arc<Mutex<&'static str>>) -> Mock {
    let at = at.clone();
    Mock::start(move |request| {
        let commit = [OLD, NEW].into_iter().find(|commit| request.contains(commit)).unwrap_or(*at.lock().unwrap());
        file(request, commit, commit.as_bytes(), commit.as_bytes())
    })
}

fn content(store: &Store, name: &str) -> String {
    fs::read_to_string(store.fetch(&source(name)).unwrap()).unwrap()
}

#[test]
fn a_command_keeps_to_one_commit_and_the_next_follows_the_branch() {
    let (home, at) = (Scratch::new(), Arc::new(Mutex::new(OLD)));
    let (mock, config) = (moving(&at), "hf:org/repo/config.json");
    let first = mock.store(&home, &[]);
    assert_eq!(content(&first, MODEL), OLD);
    *at.lock().unwrap() = NEW;
    assert_eq!([content(&first.clone(), config), content(&first, MODEL)], [OLD; 2]);

    let second = mock.store(&home, &[]);
    assert_eq!([content(&second, MODEL), content(&second, config)], [NEW; 2]);
    assert_eq!([first, second].map(|store| store.commit(&source(MODEL)).unwrap()), [OLD, NEW]);
    assert_eq!(content(&mock.store(&home, &[("HF_HUB_OFFLINE", "1")]), MODEL), NEW);
}

#[test]
fn a_hub_that_cannot_say_is_asked_once_and_the_cache_is_used() {
    let home = Scratch::new();
    let names = [MODEL, "hf:org/other/model.onnx"];
    let store = Mock::start(|request| file(request, OLD, BODY, BODY)).store(&home, &[]);
    names.iter().for_each(|name| _ = content(&store, name));

    let silent = Mock::start_raw(|_, stream| _ = std::io::copy(stream, &mut std::io::sink()));
    let refusing = [401, 404, 429, 503].map(|status| (Mock::start(move |_| head(status, "")), 2));
    for (mock, requests) in refusing.into_iter().chain([(silent, 1), (Mock::start(|_| Vec::new()), 1)]) {
        let store = mock.store(&home, &[("BENCHCTL_HUB_MAX_WAIT", "600"), ("HF_HUB_ETAG_TIMEOUT", "3")]);
        for name in names.iter().chain(&names) {
            assert_eq!((content(&store, name).as_bytes(), store.commit(&source(name)).as_deref()), (BODY, Some(OLD)));
        }
        assert_eq!(mock.take_requests().len(), requests);
    }
}

#[test]
fn what_has_gone_from_the_hub_or_cannot_be_fetched_anew_is_not_taken_from_the_cache() {
    let home = Scratch::new();
    content(&Mock::start(|request| file(request, OLD, BODY, BODY)).store(&home, &[]), MODEL);
    for (mock, message) in [
        (Mock::start(|_| head(404, &format!("x-repo-commit: {NEW}\r\n"))), "not on the hub"),
        (Mock::start(|_| head(404, "x-error-code: RevisionNotFound\r\n")), "no revision `main`"),
        (Mock::start(|request| file(request, NEW, b"newer", b"")), "cut at 0 of 5 bytes"),
    ] {
        let said = failure(&mock.store(&home, &[]), MODEL);
        assert!(said.contains(message), "{said}");
        assert_eq!(home.read("hub/models--org--repo/refs/main"), OLD);
    }
}

/// Notes each wait that is announced, and stops at the `last`.
fn hearing_waits(last: usize) -> (Progress, Arc<Mutex<Vec<String>>>) {
    let (stop, waits) = (CancellationToken::new(), Arc::new(Mutex::new(Vec::new())));
    let heard = waits.clone();
    let progress = Progress::new(stop.clone(), move |event| {
        if let Event::Phase(words) = event {
            let mut heard = heard.lock().unwrap();
            heard.push(words.rsplit_once("trying again in ").unwrap().1.to_owned());
            if heard.len() == last {
                stop.cancel();
            }
        }
    });
    (progress, waits)
}

#[test]
fn a_failure_that_passes_is_waited_out_with_waits_that_grow() {
    let count = AtomicUsize::new(0);
    let mock = Mock::start_raw(move |request, stream| match count.fetch_add(1, Ordering::Relaxed) {
        0 => _ = stream.write_all(&head(408, "")),
        1 => _ = stream.write_all(&head(502, "")),
        3 => _ = stream.write_all(&head(429, "ratelimit: \"resolvers\";r=0;t=1\r\n")),
        4 => {
            stream.write_all(&file(request, OLD, BODY, &[])).unwrap();
            std::io::copy(stream, &mut std::io::sink()).ok();
        }
        _ => _ = stream.write_all(&file(request, OLD, BODY, BODY)),
    });
    let (home, (progress, waits)) = (Scratch::new(), hearing_waits(0));
    let store = mock.store_with(progress, &home, &[("BENCHCTL_HUB_MAX_WAIT", "9"), ("HF_HUB_DOWNLOAD_TIMEOUT", "3")]);
    assert_eq!(content(&store, MODEL).as_bytes(), BODY);
    assert_eq!(*waits.lock().unwrap(), ["1 s", "2 s", "2 s", "2 s"]);
}

#[test]
fn a_wait_keeps_within_its_bound_and_ctrl_c_ends_it() {
    let (home, mock) = (Scratch::new(), Mock::start(|_| head(429, "retry-after: 3000\r\n")));
    assert!(failure(&mock.store(&home, &[("BENCHCTL_HUB_MAX_WAIT", "")]), MODEL).contains("run again in 3000 s"));
    assert_eq!(mock.take_requests().len(), 1);

    let (progress, waits) = hearing_waits(1);
    let error = mock.store_with(progress, &home, &[("BENCHCTL_HUB_MAX_WAIT", "4000")]).fetch(&source(MODEL));
    assert!(error.unwrap_err().is::<Interrupted>() && *waits.lock().unwrap() == ["3001 s"]);
}

#[test]
fn a_whole_blob_is_reused_and_a_damaged_one_is_not() {
    for (content, downloads) in [(BODY, 0), (&[0; BODY.len()][..], 1)] {
        let (home, mock) = (Scratch::new(), Mock::start(|request| file(request, OLD, BODY, BODY)));
        home.write(&format!("hub/models--org--repo/blobs/{}", Hash::of(BODY)), content);
        assert_eq!(fs::read(mock.store(&home, &[]).fetch(&source(MODEL)).unwrap()).unwrap(), BODY);
        assert_eq!(mock.take_requests().iter().filter(|request| request.starts_with("GET")).count(), downloads);
    }
}

#[test]
fn concurrent_fetches_agree() {
    let (home, mock) = (Scratch::new(), Mock::start(|request| file(request, OLD, BODY, BODY)));
    let whole = AtomicUsize::new(0);
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                let path = mock.store(&home, &[]).fetch(&source(MODEL)).unwrap();
                whole.fetch_add(usize::from(fs::read(path).unwrap() == BODY), Ordering::Relaxed);
            });
        }
    });
    assert_eq!((whole.into_inner(), files_under(home.root()).len()), (8, 3));
}

/// `y = MatMul(x, w)`, with the 32 × 32 floats of `w` in the file `m.data`.
const EXTERNAL: &[u8] = b"\x08\x08:~\n\x11\n\x01x\n\x01w\x12\x01y\"\x06MatMul\x12\x01g*<\x08 \x08 \x10\x01B\x01w\
    j\x12\n\x08location\x12\x06m.dataj\x0b\n\x06offset\x12\x010j\x0e\n\x06length\x12\x044096p\x01\
    Z\x13\n\x01x\x12\x0e\n\x0c\x08\x01\x12\x08\n\x02\x08\x01\n\x02\x08 \
    b\x13\n\x01y\x12\x0e\n\x0c\x08\x01\x12\x08\n\x02\x08\x01\n\x02\x08 B\x04\n\x00\x10\x11";
const WEIGHTS: &[u8] = &[0; 4096];

#[test]
fn the_runtime_finds_external_data_in_every_layout() {
    let runtime = match Store::new(Progress::silent()).unwrap().runtime() {
        Ok(runtime) => runtime,
        Err(error) => return support::skip(&error.to_string()),
    };
    let environment = ort::init_from(runtime).unwrap().with_telemetry(false).build().unwrap();
    let mock = Mock::start(|request| {
        let content = if request.contains("m.data") { WEIGHTS } else { EXTERNAL };
        file(request, OLD, content, content)
    });
    let fetch_and_load = |home: &Scratch| {
        let (store, model) = (mock.store(home, &[]), source(MODEL));
        let path = store.fetch(&model).unwrap();
        store.fetch(&model.sibling("m.data")).unwrap();
        ort::session::Session::builder(&environment).unwrap().commit_from_file(path).unwrap();
    };
    let snapshot = format!("hub/models--org--repo/snapshots/{OLD}/onnx");

    fetch_and_load(&Scratch::new());

    // Python without symbolic links, having fetched the model alone.
    let plain = Scratch::new();
    plain.write("hub/models--org--repo/refs/main", OLD);
    plain.write(&format!("{snapshot}/model.onnx"), EXTERNAL);
    fetch_and_load(&plain);

    // Python with its store of blobs that repositories share.
    #[cfg(unix)]
    {
        use std::os::unix::fs::symlink;
        let shared = Scratch::new();
        shared.write("hub/models--org--repo/refs/main", OLD);
        fs::create_dir_all(shared.path(&snapshot)).unwrap();
        fs::create_dir_all(shared.path("hub/models--org--repo/blobs")).unwrap();
        for (name, blob, content) in [("model.onnx", "aa", EXTERNAL), ("m.data", "bb", WEIGHTS)] {
            shared.write(&format!("hub/blobs/{blob}/x"), content);
            let link = shared.path(&format!("hub/models--org--repo/blobs/{blob}"));
            symlink(format!("../../blobs/{blob}/x"), link).unwrap();
            symlink(format!("../../../blobs/{blob}"), shared.path(&format!("{snapshot}/{name}"))).unwrap();
        }
        fetch_and_load(&shared);
    }
}

#[test]
fn the_real_hub_serves_minilm() {
    let store = Store::new(Progress::silent()).unwrap();
    let repository = "hf:Xenova/all-MiniLM-L6-v2";
    let path = match store.fetch(&source(&format!("{repository}/onnx/model_quantized.onnx"))) {
        Ok(path) => path,
        Err(error) => return support::skip(&error.to_string()),
    };
    assert_eq!(store.hash(&path).unwrap().as_str(), "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1");
    let config = source(&format!("{repository}/config.json"));
    match store.fetch_optional(&config) {
        Ok(Some(path)) => assert!(fs::read_to_string(path).unwrap().contains("\"hidden_size\": 384")),
        other => return support::skip(&format!("{config}: {other:?}")),
    }
    assert_eq!(store.fetch_optional(&config.sibling("sentence_bert_config.json")).unwrap(), None);
}
