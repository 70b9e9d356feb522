//! Task `tensors` on files that NumPy and ONNX wrote, and with constants.

use benchctl::wire::DType::{self, *};
use serde_json::{Value, json};

use crate::support::graphs::{Builder, add};
use crate::support::{Ran, Scratch, finding, python, with_runtime};

const PRELUDE: &str = "
import os, sys, zipfile, numpy as np, onnx
os.chdir(sys.argv[1])
def pb(path, array, name='', raw=True):
    os.makedirs(os.path.dirname(path), exist_ok=True)
    kind = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
    plain = onnx.helper.make_tensor(name, kind, array.shape, array.flatten())
    onnx.save_tensor(onnx.numpy_helper.from_array(array, name) if raw else plain, path)
";

/// A scratch folder in which this Python has run.
#[track_caller]
fn saved(code: &str) -> Option<Scratch> {
    let home = with_runtime()?;
    let ran = python()?.arg("-c").arg(format!("{PRELUDE}{code}")).arg(home.root()).output().unwrap();
    Ran::from(ran).exits(0);
    Some(home)
}

fn check(home: &Scratch, keys: &str, model: &[u8]) -> Ran {
    home.write("plan.toml", home.model("m", keys, &[("a", model.to_vec())]));
    home.run(&["check", "plan.toml", "--json"])
}

/// What the model is given, as a hash of all names, types, shapes and values.
#[track_caller]
fn given(home: &Scratch, keys: &str, model: &[u8]) -> Value {
    check(home, keys, model).exits(0).json()["models"][0]["inputs"]["hash"].take()
}

/// `y = left op right`, with its inputs on f32 `[batch, 2]`, and `z = -left`.
fn binary(op: &str) -> Vec<u8> {
    let model = Builder::new().input("left", F32, "batch, 2").input("right", F32, "batch, 2");
    let model = model.node(op, &["left", "right"], &["y"]).node("Neg", &["left"], &["z"]);
    model.output("y", F32, "batch, 2").output("z", F32, "batch, 2").bytes()
}

fn identities(ports: &[(DType, &str)]) -> Vec<u8> {
    let model = ports.iter().enumerate().fold(Builder::new(), |model, (at, &(dtype, shape))| {
        let (input, output) = (format!("in{at}"), format!("out{at}"));
        model.input(&input, dtype, shape).node("Identity", &[&input], &[&output]).output(&output, dtype, shape)
    });
    model.bytes()
}

#[test]
fn every_way_to_save_an_array_gives_the_same_input() {
    let Some(home) = saved(
        "x = np.arange(8).reshape(2, 4) - 3
np.save('f4.npy', x.astype('<f4')); np.save('big.npy', x.astype('>f8')); np.save('half.npy', x.astype('f2'))
np.save('fortran.npy', np.asfortranarray(x.astype('>i2'))); np.save('other.npy', x + 1)
np.savez('named.npz', x=x); np.savez_compressed('packed.npz', x)
np.lib.format.write_array(open('V3.NPY', 'wb'), x, (3, 0))
pb('raw/input_0.pb', x.astype('f4'), 'x'); pb('plain/input_0.pb', x.astype('i1'), raw=False)",
    ) else {
        return;
    };
    let from = |file: &str| given(&home, &format!("inputs = '{file}'"), &add(1.0));
    let expected = given(&home, "feed = { x = [[-3, -2, -1, 0], [1, 2, 3, 4.0]] }", &add(1.0));
    for file in ["f4.npy", "big.npy", "half.npy", "fortran.npy", "named.npz", "packed.npz", "V3.NPY", "raw", "plain"] {
        assert_eq!(from(file), expected, "{file}");
    }
    assert_ne!(from("other.npy"), expected);
}

#[test]
fn several_inputs_come_by_name_by_position_or_from_feed() {
    let Some(home) = saved(
        "a, b = np.float32([[1, 2], [3, 4], [5, 6]]), np.full((3, 2), 7, 'f4')
np.savez('named.npz', right=b, left=a); np.savez('ordered.npz', a, b); np.savez('more.npz', left=a, right=b, label=1)
os.mkdir('folder'); np.save('folder/Left.npy', a); np.save('folder/right.npy', b); np.save('a.npy', a)
np.savez('slip.npz', left=a, rigth=b); np.savez('three.npz', a, b, b)
pb('set/input_0.pb', b, 'right'); pb('set/input_1.pb', a, 'left')",
    ) else {
        return;
    };
    let model = binary("Sub");
    let expected = given(&home, "feed = { left = [[1, 2], [3, 4], [5, 6]], right = 7 }", &model);
    for inputs in ["'named.npz'", "'ordered.npz'", "'folder'", "'set'", "'a.npy'\nfeed.right = 7\ndims.batch = 3"] {
        assert_eq!(given(&home, &format!("inputs = {inputs}"), &model), expected, "{inputs}");
    }
    check(&home, "inputs = 'more.npz'", &model).exits(0).says("`label`, which is no input of the model");
    for (keys, words) in [
        ("inputs = 'a.npy'", "no array for the input `left`"),
        ("inputs = 'slip.npz'", "it has `rigth`; did you mean `right`?"),
        ("inputs = 'three.npz'", "no input of the model is left for array `arr_2`"),
        ("inputs = 'named.npz'\nfeed.right = 1", "`right`, which `feed` also sets"),
        ("inputs = 'named.npz'\ndims.batch = 1", "`dims` sets `batch` to 1, but the array for `left` is [3, 2]"),
        ("inputs = 'named.npz'\nrequire.max_abs_diff_truth_max = 1\nvariants.b = 'a.onnx'", "no truth"),
    ] {
        let plan = format!("[models.m]\nbaseline = 'a'\nvariants.a = 'a.onnx'\n{keys}");
        home.run_plan(&plan).exits(2).says(words);
    }
}

#[test]
fn stored_outputs_are_the_truth_for_every_arm() {
    let Some(home) = saved(
        "for n in range(3):
    a, b = np.float32([[n, 1]]), np.float32([[n % 2 * 4, 0]])
    pb(f'data/test_data_set_{n}/input_0.pb', a); pb(f'data/test_data_set_{n}/input_1.pb', b)
    pb(f'data/test_data_set_{n}/output_0.pb', -a, 'z'); pb(f'data/test_data_set_{n}/output_1.pb', a - b + 0.25, 'y')
pb('nan/input_0.pb', a); pb('nan/input_1.pb', b); pb('nan/output_0.pb', np.float32([[np.nan, 1]]))",
    ) else {
        return;
    };
    let variants = [("right", binary("Sub")), ("broken", binary("Add"))];
    let run = |inputs: &str| {
        home.run_plan(&home.model("m", &format!("inputs = '{inputs}'\nrequire.max_abs_diff_truth_max = 1"), &variants))
    };
    for inputs in ["data", "data/test_data_set_*"] {
        let ran = run(inputs).exits(1);
        assert_eq!(ran.result()["inputs"]["count"], 3);
        assert_eq!(ran.arm("right")["accuracy"], json!({ "max_abs_diff_truth": 0.25 }));
        let broken = ran.arm("broken");
        assert_eq!(broken["accuracy"]["max_abs_diff"], 8.0);
        assert_eq!(broken["accuracy"]["max_abs_diff_truth"], 7.75);
        assert_eq!(finding(&broken, "accuracy-loss").unwrap()["worst_input"], "data/test_data_set_1");
        assert!(finding(&broken, "random-inputs").is_none());
    }
    run("data/test_data_set_2").exits(0);
    assert_eq!(run("nan").exits(1).says("stores NaN").arm("right")["accuracy"], json!({ "max_abs_diff_truth": null }));
}

#[test]
fn scalars_bools_halves_and_empty_tensors_pass_through_in_the_order_of_their_numbers() {
    let Some(home) = saved(
        "arrays = [np.array(-5), np.array([True, False]), np.float16([0.1, -2]), np.zeros((0, 3), 'f4'), np.uint32([7])]
arrays += [np.array(n / 3) for n in range(7)]
np.savez('all.npz', *arrays)
for n, array in enumerate(arrays):
    pb(f'set/input_{n}.pb', array, raw=False); pb(f'set/output_{n}.pb', array)",
    ) else {
        return;
    };
    let model =
        identities(&[&[(I64, ""), (Bool, "2"), (F16, "2"), (F32, "n, 3"), (U32, "1")][..], &[(F64, ""); 7]].concat());
    assert_eq!(given(&home, "inputs = 'all.npz'", &model), given(&home, "inputs = 'set'", &model));
    let ran = home.run_plan(&home.model("m", "inputs = 'set'", &[("a", model)])).exits(0);
    assert_eq!(ran.arm("a")["accuracy"]["max_abs_diff_truth"], 0.0);
}

#[test]
fn a_bad_file_among_good_ones_is_named_and_explained() {
    let Some(home) = saved(
        "x = np.ones((1, 4), 'f4')
np.save('good.npy', x); np.save('flat.npy', x[0]); np.save('wide.npy', np.ones((1, 5))); np.save('huge.npy', np.full((1, 4), 1e300))
np.save('pickled.npy', np.array([{}])); np.save('words.npy', np.array(['a'])); np.save('records.npy', np.zeros(1, 'f4,i4'))
good = open('good.npy', 'rb').read()
files = {'cut.npy': good[:-1], 'empty.npy': b'', 'text.npy': b'1,2,3,4', 'text.npz': b'1,2,3,4', 'notes.txt': b'a',
         'header.npy': good[:6] + b'\\2\\0\\xff\\xff\\xff\\xff'}
for name, data in files.items(): open(name, 'wb').write(data)
claim = lambda file, shape: np.lib.format.write_array_header_1_0(file, dict(descr='<f4', fortran_order=False, shape=shape))
claim(open('absurd.npy', 'wb'), (2**62, 4))
with zipfile.ZipFile('bomb.npz', 'w', zipfile.ZIP_DEFLATED, compresslevel=1) as archive, archive.open('x.npy', 'w') as file:
    claim(file, (17 << 20, 4))
    for _ in range(17): file.write(bytes(16 << 20))
pb('set/input_0.pb', x); open('set/output_0.pb', 'wb').write(open('set/input_0.pb', 'rb').read()[:-1])",
    ) else {
        return;
    };
    for (file, words) in [
        ("flat.npy", "its shape is [4], but the model takes `x: f32 [batch, 4]`; add the missing batch axis"),
        ("wide.npy", "its shape is [1, 5], but the model takes `x: f32 [batch, 4]`"),
        ("huge.npy", "1e300 does not fit the type f32"),
        ("pickled.npy", "pickled"),
        ("words.npy", "strings"),
        ("records.npy", "records with fields"),
        ("cut.npy", "cut short"),
        ("empty.npy", "the file is empty"),
        ("text.npy", "not a NumPy array"),
        ("text.npz", "not an .npz archive"),
        ("notes.txt", "set the model's `task`"),
        ("header.npy", "its header is damaged"),
        ("absurd.npy", "over the limit of 2 GiB"),
        ("bomb.npz", "zip bomb"),
        ("set", "set: output_0.pb: it is cut short"),
    ] {
        let plan = home.model("m", &format!("inputs = ['good.npy', '{file}']"), &[("a", add(1.0))]);
        home.run_plan(&plan).exits(2).says(file).says(words);
    }
    assert!(home.entries().is_empty());
}

#[test]
fn constants_go_with_random_inputs_and_mistakes_in_them_are_explained() {
    let Some(home) = with_runtime() else { return };
    let variants = [("sub", binary("Sub")), ("add", binary("Add"))];
    let run = |feed: &str| home.run_plan(&home.model("m", feed, &variants)).exits(0);
    let ran = run("feed = { right = 0 }\ndims = { batch = 3 }");
    assert_eq!(ran.arm("add")["accuracy"]["identical"], true);
    assert!(finding(&ran.arm("add"), "random-inputs").is_some());
    assert_eq!(ran.result()["inputs"]["shapes"][1]["largest"], json!([3, 2]));
    assert_eq!(run("feed = { right = [[0, 1], [0, 0]] }").result()["inputs"]["shapes"][0]["largest"], json!([2, 2]));

    let model = identities(&[(I64, ""), (Bool, "1"), (U8, "batch, 2")]);
    let exact = |number: i64| given(&home, &format!("feed = {{ in0 = {number}, in1 = true, in2 = 3 }}"), &model);
    assert_ne!(exact(i64::MAX), exact(i64::MAX - 1));
    for (feed, words) in [
        ("im0 = 1", "unknown input `im0`; did you mean `in0`?"),
        ("in0 = 0.5", "0.5 does not fit the type i64"),
        ("in0 = '1'", "is not a number"),
        ("in1 = 2", "2 does not fit the type bool"),
        ("in2 = [1, 2]", "add the missing batch axis"),
        ("in2 = [[1, 2], [3]]", "differ in length"),
    ] {
        check(&home, &format!("feed = {{ {feed} }}"), &model).exits(2).says(words);
    }
}
