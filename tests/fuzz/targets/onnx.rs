//! The ONNX reader, and all that `scan` makes of what it reads.
#![no_main]

use std::io::Cursor;
use std::path::Path;
use std::sync::LazyLock;

use benchctl::onnx::Graph;
use benchctl::scan::{self, Rules};

static RULES: LazyLock<Rules> = LazyLock::new(|| Rules::newest().unwrap());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(graph) = Graph::from_reader(Cursor::new(bytes), Path::new("m.onnx")) else { return };
    for file in graph.external_files().unwrap_or_default() {
        assert!(Path::new(&file).components().all(|part| matches!(part, std::path::Component::Normal(_))));
    }
    scan::findings(&graph, bytes.len() as u64, &RULES).ok();
});
