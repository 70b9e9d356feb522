//! Reading model files: signatures, skeletons, external data, and files that are not models.

use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::path::Path;

use benchctl::onnx::Graph;
use benchctl::onnx::proto::*;
use benchctl::signature::Dim;
use benchctl::wire::DType::*;
use prost::Message;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::support::Scratch;
use crate::support::graphs::{self, Attr, Builder, random, tensor};

fn read(bytes: &[u8]) -> anyhow::Result<Graph> {
    Graph::from_reader(Cursor::new(bytes), Path::new("m.onnx"))
}

#[track_caller]
fn refused<T>(result: anyhow::Result<T>, words: &str) {
    let message = format!("{:#}", result.err().expect(words));
    assert!(message.contains(words) && message.contains("m.onnx"), "`{words}` is not in: {message}");
}

fn limits(model: &[u8]) -> Vec<Option<usize>> {
    read(model).unwrap().signature.inputs.iter().map(|port| port.index_limit).collect()
}

/// A table of 300 rows in a Constant of one branch, and one of 200 in an initializer of the other.
fn branching() -> Builder {
    let lookup = |branch: Builder| branch.node("Gather", &["table", "ids"], &["rows"]).output("rows", F32, "n, 4");
    let then = Builder::new().node("Constant", &[], &["table"]).attr("value", Attr::Tensor(random(&[300, 4], 1.0, 0)));
    Builder::new()
        .input("ids", I64, "n")
        .input("flag", Bool, "")
        .node("If", &["flag"], &["y"])
        .attr("then_branch", Attr::Graph(lookup(then)))
        .attr("else_branch", Attr::Graph(lookup(Builder::new().initializer("table", &random(&[200, 4], 1.0, 1)))))
        .output("y", F32, "n, 4")
}

fn two_weights() -> Builder {
    Builder::new().initializer("a", &random(&[100], 1.0, 0)).initializer("b", &random(&[50], 1.0, 1))
}

#[test]
fn ports_show_their_types_and_dimensions() {
    let mut model = Builder::new()
        .input("ids", I64, "batch, sequence")
        .input("pixels", Bf16, "-1, ?, 3")
        .input("rate", U8, "")
        .input("bias", F32, "1")
        .initializer("bias", &tensor(F32, &[1], [0.0]))
        .output("words", F32, "")
        .output("list", F32, "2")
        .proto();
    let [words, list] = &mut model.graph.as_mut().unwrap().output[..] else { unreachable!() };
    words.r#type.as_mut().unwrap().tensor_type = Some(TensorType { elem_type: Some(8), shape: None });
    let sequence_type = Some(SequenceType { elem_type: list.r#type.take() });
    list.r#type = Some(TypeProto { sequence_type, ..Default::default() }.into());

    let signature = read(&model.encode_to_vec()).unwrap().signature;
    let shown: Vec<_> = signature.inputs.iter().chain(&signature.outputs).map(ToString::to_string).collect();
    assert_eq!(
        shown,
        [
            "ids: i64 [batch, sequence]",
            "pixels: bf16 [?, ?, 3]",
            "rate: u8 []",
            "words: string",
            "list: sequence of f32"
        ]
    );
    assert_eq!(signature.inputs[1].shape, Some(vec![Dim::Unknown, Dim::Unknown, Dim::Fixed(3)]));
    assert_eq!((signature.inputs[1].dtype, signature.outputs[0].dtype), (Some(Bf16), None));
}

#[test]
fn a_small_model_is_kept_whole() {
    let model = Builder::new()
        .initializer("small", &random(&[256], 1.0, 0))
        .node("Resize", &["x"], &["y"])
        .attr("mode", Attr::Text("cubic"))
        .attr("cubic_coeff_a", Attr::Float(-0.5))
        .attr("antialias", Attr::Int(0));
    for bytes in [model.bytes(), graphs::add(1.5)] {
        assert_eq!(read(&bytes).unwrap().model.encode_to_vec(), bytes);
    }
}

#[test]
fn large_tensors_are_skipped_wherever_they_stand() {
    let mut model = branching().proto();
    let node = model.graph.as_ref().unwrap().node.clone();
    model.functions.push(FunctionProto { node, ..Default::default() });
    let floats = TensorProto { float_data: vec![1.0; 500], ..Default::default() };
    model.graph.as_mut().unwrap().initializer.push(floats);
    let skeleton = read(&model.encode_to_vec()).unwrap().model;
    let skipped: Vec<_> = skeleton.tensors().iter().map(|tensor| tensor.skipped_bytes()).collect();
    assert_eq!(skipped, [2000, 4800, 3200, 4800, 3200]);
    assert!(skeleton.encoded_len() < 1000);
}

#[test]
fn weights_are_not_even_read() {
    struct Counting(Cursor<Vec<u8>>, usize);
    impl Read for Counting {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            self.0.read(buffer).inspect(|count| self.1 += count)
        }
    }
    impl Seek for Counting {
        fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
            self.0.seek(to)
        }
    }
    let mut file = Counting(Cursor::new(graphs::matmul_chain(2, 400)), 0);
    Graph::from_reader(&mut file, Path::new("m.onnx")).unwrap();
    assert!(file.1 < file.0.get_ref().len() / 20, "{} bytes were read", file.1);
}

#[test]
fn index_limits_are_found_through_casts_and_quantized_tables() {
    let model = Builder::new()
        .input("ids", I32, "n")
        .input("types", I64, "n")
        .input("mask", I64, "n")
        .initializer("packed", &tensor(U8, &[50, 2], [0.0; 100]))
        .initializer("scale", &tensor(F32, &[], [0.5]))
        .initializer("kinds", &tensor(U8, &[3, 7], [0.0; 21]))
        .node("Gather", &["table", "wide"], &["a"])
        .node("Cast", &["ids"], &["wide"])
        .attr("to", Attr::dtype(I64))
        .node("Cast", &["packed"], &["floats"])
        .node("Mul", &["scale", "floats"], &["table"])
        .node("DequantizeLinear", &["kinds", "scale"], &["plain"])
        .node("Transpose", &["plain"], &["turned"])
        .attr("perm", Attr::Ints(vec![1, 0]))
        .node("Gather", &["turned", "types"], &["b"])
        .attr("axis", Attr::Int(-1))
        .node("Shape", &["mask"], &["size"])
        .node("Gather", &["table", "size"], &["c"]);
    assert_eq!(limits(&model.bytes()), [Some(50), Some(3), None]);
}

#[test]
fn the_smallest_table_of_any_branch_sets_the_limit() {
    assert_eq!(limits(&branching().bytes()), [Some(200), None]);
}

#[test]
fn index_limits_are_found_in_functions_even_one_that_calls_itself() {
    let body = Builder::new().node("Gather", &["w", "i"], &["o"]).node("local.Embed", &["w", "i"], &["again"]);
    let mut model = Builder::new()
        .opset("local", 1)
        .input("ids", I64, "n")
        .initializer("table", &random(&[9, 2], 1.0, 0))
        .node("local.Embed", &["table", "ids"], &["y"])
        .proto();
    model.functions.push(FunctionProto {
        name: Some("Embed".into()),
        domain: Some("local".into()),
        input: vec!["w".into(), "i".into()],
        node: body.proto().graph.unwrap().node,
        ..Default::default()
    });
    assert_eq!(limits(&model.encode_to_vec()), [Some(9)]);
}

#[test]
fn each_file_that_is_not_a_model_gets_its_own_message() {
    let cases: &[(&[u8], &str)] = &[
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "git lfs pull"),
        (b"\xef\xbb\xbf\r\n<!DOCTYPE html><html></html>", "HTML page"),
        (b"PK\x03\x04\0\0archive/data.pkl", "zip archive or a PyTorch checkpoint"),
        (b"\x80\x02\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19", "pickle"),
        (b"\x08\x02\0\0\0\0\0\0{\"__metadata__\":{}}", "safetensors"),
        (b"\x1c\0\0\0TFL3\x14\0", "TFLite"),
        (b"\x14\0\0\0ORTM\0\0", ".ort format"),
        (b"GGUF\x03\0\0\0", "GGUF"),
        (b"\x1f\x8b\x08\0", "gzip"),
        (b"\x89HDF\r\n", "HDF5"),
        (b"Entry not found", "is text"),
        (b"\xff\xd8\xff\xe0\0\x10JFIF", "is not an ONNX model"),
        (b"\x08\x07\0\0\0\0\0\0\0\0", "damaged"),
    ];
    let scratch = Scratch::new();
    refused(Graph::read(&scratch.path("m.onnx")), "does not exist");
    for (bytes, words) in cases {
        refused(Graph::read(&scratch.write("m.onnx", bytes)), words);
    }
    refused(Graph::read(scratch.write("a/m.onnx/inner", "").parent().unwrap()), "is a folder");
}

#[test]
fn a_model_cut_at_any_byte_is_called_truncated() {
    let whole = graphs::matmul_chain(2, 20);
    (1..whole.len()).for_each(|length| refused(read(&whole[..length]), "is truncated"));
}

#[test]
fn deep_nesting_is_refused() {
    let nested = |depth| {
        let wrap = |inner, _| Builder::new().node("If", &["c"], &["y"]).attr("then_branch", Attr::Graph(inner));
        (0..depth).fold(Builder::new(), wrap).bytes()
    };
    assert!(read(&nested(31)).is_ok());
    refused(read(&nested(32)), "nested 32 or more deep");
}

#[test]
fn external_data_must_be_there_and_whole() {
    let scratch = Scratch::new();
    let (model, data) = two_weights().bytes_with_external("./weights/m.data");
    let path = scratch.write("m.onnx", model);
    let graph = Graph::read(&path).unwrap();
    assert_eq!(graph.external_files().unwrap(), ["weights/m.data"]);
    refused(graph.check_external(&path), "is missing");
    scratch.write("weights/m.data", &data[..599]);
    refused(graph.check_external(&path), "599 bytes of at least 600");
    scratch.write("weights/m.data", "version https://git-lfs.github.com/spec/v1\n");
    refused(graph.check_external(&path), "Git LFS pointer");
    scratch.write("weights/m.data", &data);
    graph.check_external(&path).unwrap();
}

#[test]
fn external_data_without_a_length_takes_it_from_the_shape() {
    let scratch = Scratch::new();
    let mut model = ModelProto::decode(&two_weights().bytes_with_external("m.data").0[..]).unwrap();
    model.graph.as_mut().unwrap().initializer[1].external_data.retain(|entry| entry.key() != "length");
    let path = scratch.write("m.onnx", model.encode_to_vec());
    scratch.write("m.data", [0; 500]);
    refused(Graph::read(&path).unwrap().check_external(&path), "500 bytes of at least 600");
}

#[test]
fn external_data_outside_the_folder_is_refused() {
    for location in ["/data/w", "../w", "a/../../w", "..\\w", "C:\\w", "\\\\share\\w"] {
        let graph = read(&two_weights().bytes_with_external(location).0).unwrap();
        refused(graph.external_files(), "outside the model's folder");
    }
}

#[test]
fn mutated_models_are_read_or_refused_by_name() {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let skeleton = read(&branching().bytes()).unwrap().model.encode_to_vec();
    let samples = [skeleton, graphs::matmul_chain(2, 17), two_weights().bytes_with_external("m.data").0];
    let mut accepted = 0;
    for sample in samples.iter().cycle().take(6000) {
        let mut bytes = sample.clone();
        for _ in 0..rng.random_range(1..4) {
            let at = rng.random_range(0..bytes.len());
            match rng.random_range(0..8) {
                0 => bytes.truncate(at + 1),
                1 => drop(bytes.splice(at..at, [0xff; 9])),
                _ => bytes[at] = rng.random(),
            }
        }
        match read(&bytes).and_then(|graph| graph.external_files()) {
            Ok(_) => accepted += 1,
            Err(error) => assert!(error.to_string().starts_with("m.onnx "), "{error}"),
        }
    }
    assert!((500..5500).contains(&accepted), "{accepted} were accepted, so one side was barely tried");
}
