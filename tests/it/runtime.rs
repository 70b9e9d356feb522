//! Finding and fetching ONNX Runtime, with the real pip and with stand-ins that fail.

use std::ffi::OsString;
use std::{fs, thread};

use benchctl::assets::Store;
use benchctl::progress::Progress;

use crate::support::{self, Scratch};

/// A store with an empty cache, which finds programs in `bin/` alone.
fn store(home: &Scratch, progress: Progress, library: Option<&str>) -> Store {
    let variable = |name: &str| match name {
        "BENCHCTL_CACHE" => Some(home.path("cache").into()),
        "PATH" => Some(home.path("bin").into()),
        "ORT_DYLIB_PATH" => library.map(|name| home.path(name).into()),
        _ => None,
    };
    Store::with_environment(progress, variable).unwrap()
}

fn in_cache(home: &Scratch) -> Vec<OsString> {
    fs::read_dir(home.path("cache")).unwrap().map(|entry| entry.unwrap().file_name()).collect()
}

#[test]
fn a_named_library_comes_first_and_is_never_replaced_by_a_download() {
    let home = Scratch::new();
    let library = home.write("libonnxruntime.so", "");
    let named = store(&home, Progress::silent(), Some("libonnxruntime.so"));
    assert_eq!((named.runtime().unwrap(), named.installed_runtime()), (library.clone(), Some(library)));

    let mistyped = store(&home, Progress::silent(), Some("libonxruntime.so"));
    let said = mistyped.runtime().unwrap_err().to_string();
    assert!(said.contains("ORT_DYLIB_PATH") && said.contains("did you mean `libonnxruntime.so`"), "{said}");
    assert_eq!(mistyped.installed_runtime(), Some(home.path("libonxruntime.so")));
}

#[test]
fn the_pinned_wheel_is_fetched_by_two_runs_at_once_and_then_needs_no_installer() {
    let home = Scratch::new();
    let fetch = || {
        let variable = |name: &str| match name {
            "BENCHCTL_CACHE" => Some(home.path("cache").into()),
            "ORT_DYLIB_PATH" => None,
            _ => std::env::var_os(name),
        };
        Store::with_environment(Progress::silent(), variable).unwrap().runtime()
    };
    let results = thread::scope(|scope| [scope.spawn(fetch), scope.spawn(fetch)].map(|run| run.join().unwrap()));
    if let [Err(error), Err(_)] = &results {
        assert!(!error.to_string().contains("not the pinned"), "{error}");
        return support::skip(&error.to_string());
    }
    let [first, second] = results.map(Result::unwrap);
    assert_eq!(first, second);
    assert!(fs::metadata(&first).unwrap().len() > 10_000_000);
    assert_eq!(in_cache(&home), ["runtimes"]);
    assert_eq!(store(&home, Progress::silent(), None).runtime().unwrap(), first);
}

#[cfg(unix)]
mod stand_ins {
    use std::process::Command;
    use std::time::Duration;

    use benchctl::progress::Interrupted;
    use tokio_util::sync::CancellationToken;

    use super::*;

    /// A program that answers `--version`, and otherwise runs `script`.
    fn install(home: &Scratch, name: &str, script: &str) {
        let text = format!("#!/bin/sh\nPATH=/usr/bin:/bin\ncase \"$*\" in *--version) exit;; esac\n{script}\n");
        let draft = home.write("bin/draft", text);
        // A file that this process wrote may be held open by another test's fork, and then cannot run.
        let copied = Command::new("install").arg(draft).arg(home.path(&format!("bin/{name}"))).status();
        assert!(copied.unwrap().success());
    }

    fn failure(home: &Scratch) -> String {
        let store = store(home, Progress::silent(), None);
        let said = store.runtime().unwrap_err().to_string();
        assert_eq!((store.installed_runtime(), in_cache(home)), (None, vec![]));
        said
    }

    #[test]
    fn with_neither_python_nor_uv_it_says_what_to_install_or_set() {
        let said = failure(&Scratch::new());
        for words in ["neither Python with pip nor uv", "apt install python3-pip", "ORT_DYLIB_PATH"] {
            assert!(said.contains(words), "{said}");
        }
    }

    #[test]
    fn another_wheel_is_refused() {
        let home = Scratch::new();
        install(&home, "python", "mkdir wheel; echo other > wheel/onnxruntime.whl");
        assert!(failure(&home).contains("not the pinned"));
    }

    #[test]
    fn uv_is_tried_after_pip_with_the_pin_and_both_are_quoted() {
        let home = Scratch::new();
        install(&home, "python3", "echo 'no route to the index' >&2; exit 1");
        install(&home, "uv", "echo \"$*\" >&2; cat pin.txt >&2; exit 1");
        let said = failure(&home);
        for words in ["no route to the index", "--require-hashes", "--hash=sha256:"] {
            assert!(said.contains(words), "{said}");
        }
    }

    #[test]
    fn a_full_disk_is_named() {
        let home = Scratch::new();
        install(&home, "python3", "echo 'OSError: [Errno 28] No space left on device' >&2; exit 2");
        assert!(failure(&home).contains("No space left on device"));
    }

    #[test]
    fn ctrl_c_leaves_no_child_and_no_file() {
        let (home, stop) = (Scratch::new(), CancellationToken::new());
        install(&home, "python3", "echo $$ > pid; mv pid ../../pid; exec sleep 600");
        let store = store(&home, Progress::new(stop.clone(), drop), None);
        let fetch = thread::spawn(move || store.runtime());
        while !home.path("pid").exists() && !fetch.is_finished() {
            thread::sleep(Duration::from_millis(10));
        }
        stop.cancel();
        assert!(fetch.join().unwrap().unwrap_err().is::<Interrupted>());
        let probe = Command::new("sh").args(["-c", "kill -0 $0", home.read("pid").trim()]).output().unwrap();
        assert!(!probe.status.success());
        assert_eq!(in_cache(&home), [""; 0]);
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn each_arm_flushes_denormals_or_not_whichever_came_first() {
    use benchctl::wire::DType::F32;

    use crate::support::graphs::{Builder, tensor};
    use crate::support::{number, with_runtime};

    let Some(scratch) = with_runtime() else { return };
    // Gives 1 through a denormal number, or 0 where that is flushed.
    let model = Builder::new()
        .input("x", F32, "256, 1024")
        .initializer("small", &tensor(F32, &[1], [1e-20]))
        .node("Equal", &["x", "x"], &["true"])
        .node("Where", &["true", "small", "x"], &["smalls"])
        .node("Mul", &["smalls", "small"], &["denormal"])
        .node("Div", &["denormal", "small"], &["back"])
        .node("Div", &["back", "small"], &["y"])
        .output("y", F32, "256, 1024");
    scratch.write("m.onnx", model.bytes());
    for first in [true, false] {
        let variants = [("first", first), ("other", !first), ("same", first)].map(|(name, flush)| {
            format!("{name} = {{ path = 'm.onnx', optimization = 'none', threads = 2, flush_denormals = {flush} }}\n")
        });
        let plan = "protocol.time_limit = '1ms'\n[models.m]\nbaseline = 'first'\n[models.m.variants]\n";
        scratch.write("plan.toml", plan.to_owned() + &variants.concat());
        let ran = scratch.run(&["run", "plan.toml", "--json", "--no-record"]).exits(0);
        let difference = |arm| number(&ran.arm(arm)["accuracy"]["max_abs_diff"]);
        assert!((difference("other") - 1.0).abs() < 1e-3 && difference("same") == 0.0, "{}", ran.stdout);
    }
}
