//! What is said of the usual mistakes in plans and device files.

use super::transcript::Transcript;
use crate::support::Scratch;
use crate::support::graphs::add;

const MODEL: &str = "[models.m]\nbaseline = 'a'\nvariants = { a = 'a.onnx', b = 'b.onnx' }\n";

fn transcript() -> Transcript {
    let home = Scratch::new();
    home.write("a.onnx", add(1.0));
    home.write("b.onnx", add(2.0));
    Transcript::fixed(home)
}

#[test]
fn in_plans() {
    let above = [
        "titel = 'x'",
        "title = 'x",
        "backends = ['webgpy']",
        "backends = 'cpu, cuda'",
        "backends = ['cpu', 'sentis-cpu']",
        "[protocol]\ntreads = 2",
        "[protocol]\nwarmup = 'many'",
        "[protocol]\nwarmup = 1",
        "[protocol]\nmargin = 2",
        "[protocol]\ntime_limit = 30",
        "[protocol]\ntime_limit = 'soon'",
        "[protocol]\nthreads = []",
        "[frames]\nfps = 60\nmodes = ['slice']",
        "[providers.cuda]\ndevice_id = 0",
    ];
    let below = [
        "task = 'embeding'",
        "task = 'embedding'",
        "chunk = 512",
        "tokenizer = 'tokenizer.json'",
        "task = 'detection'\ninputs = 'photos'\ndims = { batch = 1 }",
        "task = 'detection'\ninputs = 'photos'\nthreshold = 'high'",
        "task = 'stream'\ninputs = 'clips'\nmax_tokens = 4",
        "task = 'classification'\ninputs = 'photos'\nimage = { maen = 0 }",
        "input = 'in'",
        "inputs = 3",
        "dims = { batch = -1 }",
        "require = { cosine = 0.9 }",
        "require = { cosine_min = 0.9 }",
        "require = { wer_max = 0.1 }",
        "require = { time_max = '2ms' }",
        "require = { frame_worst_max = 1 }",
    ];
    let variants = [
        "a = 'a.onnx'\nb = 'b.onnx'",
        "a = { threads = 2 }",
        "a = { from = 'z' }",
        "a = { path = 'a.onnx', quantize = 'int8' }",
        "a = { path = 'a.onnx', optimization = 'most' }",
        "'a@cpu' = 'a.onnx'",
        "a = 'hf:owner'",
    ];
    let plans = (above.map(|text| format!("{text}\n{MODEL}")).into_iter())
        .chain(below.map(|text| format!("{MODEL}{text}\n")))
        .chain(variants.map(|text| format!("[models.m.variants]\n{text}\n")))
        .chain([MODEL.replace("= 'a'", "= 'c'"), String::new()]);
    let mut log = transcript();
    for plan in plans {
        log.home.write("plan.toml", plan);
        log.run("check plan.toml").exits(2);
    }
    log.home.write("plan.toml", format!("titel = 'x'\n{MODEL}"));
    log.run("run plan.toml --json").exits(2);
    log.run("run absent.toml").exits(2);
    log.check("mistakes-plans");
}

#[test]
fn in_device_files() {
    let mut log = transcript();
    log.home.write("plan.toml", MODEL);
    for device in
        ["kind = 'locale'", "kind = 'local'\ntimeout = '1s'", "kind = 'player'", "kind = 'player'\ncomand = []"]
    {
        log.home.write("devices/desk.toml", device);
        log.run("run plan.toml --device desk").exits(2);
    }
    log.check("mistakes-devices");
}
