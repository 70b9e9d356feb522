//! `init`, `check` and `compare` guess a model's task.

use benchctl::onnx::Graph;
use benchctl::task::guess::guess;
use benchctl::wire::DType::{F32, I64};

use crate::support::graphs::Builder;
use crate::support::with_hub;

const MINILM: &str = "hf:Xenova/all-MiniLM-L6-v2/onnx/model_quantized.onnx";
const TOKENIZER: &str = "hf:Xenova/all-MiniLM-L6-v2/tokenizer.json";

#[test]
fn signatures_give_away_their_task() {
    let image = ("images", "1, 3, 640, 640");
    let ids = ("input_ids", "batch, length");
    let cases: [(&[_], &[_], _); 20] = [
        (&[image], &[("output0", "1, 84, 8400")], Some("detection")),
        (&[("pixel_values", "b, c, h, w")], &[("logits", "b, q, 92"), ("pred_boxes", "b, q, 4")], Some("detection")),
        (&[("x", "1, 224, 224, 3")], &[("probabilities", "1, 1000")], Some("classification")),
        (&[image], &[("out", "1, 1, 640, 640")], Some("segmentation")),
        (&[image], &[("output", "1, 3, 640, 640")], None),
        (&[image], &[("masks", "1, 3, 640, 640")], Some("segmentation")),
        (&[image], &[("image_embeds", "1, 512")], Some("embedding")),
        (&[("x", "b, 3, ?, w")], &[("softmax_11.tmp_0", "?, ?, 6625")], None),
        (&[("images", "1, 3, 64, 64")], &[("output0", "1, 7, 64")], Some("detection")),
        (&[image], &[("y", "1, 25200, 7")], Some("detection")),
        (&[image], &[("y", "1, 400, 768")], None),
        (&[image], &[("scores", "1, 4420, 2"), ("boxes", "1, 4420, 4")], None),
        (&[image], &[("predicted_depth", "1, 1, 640, 640")], None),
        (&[ids], &[("last_hidden_state", "batch, length, 384")], Some("embedding")),
        (&[ids, ("past_key_values.0.key", "b, 12, past, 64")], &[("last_hidden_state", "b, n, 9")], Some("embedding")),
        (&[ids], &[("logits", "batch, 2")], Some("classification")),
        (&[ids, ("past_key_values.0.key", "batch, 12, past, 64")], &[("logits", "b, n, 9")], Some("generation")),
        (&[("input_features", "b, 80, 3000")], &[("last_hidden_state", "b, 1500, 384")], Some("speech")),
        (&[("input", "b, n"), ("state", "2, b, 128")], &[("output", "b, 1"), ("stateN", "2, b, 128")], Some("stream")),
        (&[("x", "batch, 4")], &[("y", "batch, 4")], None),
    ];
    for (inputs, outputs, task) in cases {
        let dtype = |name| if name == "input_ids" { I64 } else { F32 };
        let model = inputs.iter().fold(Builder::new(), |model, &(name, shape)| model.input(name, dtype(name), shape));
        let model = outputs.iter().fold(model, |model, &(name, shape)| {
            model.node("Identity", &[inputs[0].0], &[name]).output(name, F32, shape)
        });
        let graph = Graph::from_reader(std::io::Cursor::new(model.bytes()), "m.onnx".as_ref()).unwrap();
        assert_eq!(guess(&graph.signature).map(|guess| guess.task), task, "{inputs:?} {outputs:?}");
    }
}

#[test]
fn init_gives_a_text_model_its_task_and_the_plan_runs() {
    let Some(scratch) = with_hub(&[MINILM, TOKENIZER]) else { return };
    scratch.run(&["init", MINILM]).exits(0).says("`embedding`");
    let checked = scratch.run(&["check", "bench-plans/model_quantized.toml"]).exits(0);
    checked.says("task embedding, 16 inputs").says("pooling = \"mean\"");
}

#[test]
fn a_plan_with_no_task_gets_the_guess_only_where_its_inputs_need_it() {
    let Some(scratch) = with_hub(&[MINILM, TOKENIZER]) else { return };
    scratch.write("lines.txt", "one line\nanother line\n");
    let check = |keys: &str| {
        scratch.write("plan.toml", format!("[models.m]\n{keys}\nvariants.a = \"{MINILM}\"\n"));
        scratch.run(&["check", "plan.toml"])
    };
    check("").exits(0).says("m: task tensors").says("seems to be for the task `embedding`");
    check("inputs = \"lines.txt\"").exits(0).says("m: task embedding, 2 inputs");
    check("inputs = \"lines.txt\"\ntask = \"tensors\"").exits(2);
}
