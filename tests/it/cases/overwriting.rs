//! No output flag replaces a user's file.

use crate::support::graphs::add;
use crate::support::with_runtime;

#[test]
fn a_summary_replaces_only_markdown_that_is_no_input() {
    let Some(home) = with_runtime() else { return };
    let model = add(1.0);
    for name in ["a.onnx", "b.onnx", "c.onnx", "model.md"] {
        home.write(name, &model);
    }
    home.write("notes.txt", "mine");
    home.write("inputs.md", "a text");
    let summarize = |file: &str, more: &[&str]| {
        home.run(&[&["compare", "--summary", file, "b.onnx", "c.onnx", "--time-limit", "1ms"], more].concat())
    };
    for file in ["a.onnx", "new/../a.onnx", "model.md", "notes.txt"] {
        summarize(file, &[]).exits(2).says("is not Markdown");
    }
    summarize("b.onnx", &[]).exits(2).says("part of the input");
    summarize("inputs.md", &["--inputs", "inputs.md"]).exits(2).says("part of the input");
    assert!(["a.onnx", "b.onnx", "model.md"].iter().all(|name| std::fs::read(home.path(name)).unwrap() == model));
    assert_eq!([home.read("notes.txt"), home.read("inputs.md")], ["mine", "a text"]);

    home.write("old.md", "# Yesterday");
    home.write("handed-over", "");
    for file in ["old.md", "handed-over", "handed-over"] {
        summarize(file, &[]).exits(0);
        assert!(home.read(file).starts_with("### b on local"));
    }
}
