//! No row, label or file is dropped in silence.

use benchctl::onnx::proto::{ModelProto, StringStringEntryProto};
use prost::Message;
use serde_json::{Value, json};

use crate::support::{Ran, Scratch, with_runtime};

const ROWS: &str = "1,This is good food,positive\n2,\"That was bad, really bad\",negative\n3,The café is meh meh,neutral\n\
                    4,A great day out,negative\n5,An awful long wait,negative\n";

fn case(name: &str) -> Option<Scratch> {
    Some(with_runtime()?.with_case(name))
}

fn classify(scratch: &Scratch, inputs: &str, keys: &str) -> Ran {
    let model = format!("task = 'classification'\ninputs = '{inputs}'\nvariants.a = 'a.onnx'\n{keys}");
    scratch.write("plan.toml", format!("[protocol]\ntime_limit = '1ms'\n[models.m]\n{model}"));
    scratch.run(&["run", "plan.toml", "--json"])
}

fn classify_images(scratch: &Scratch, inputs: &str, keys: &str) -> Ran {
    classify(scratch, inputs, &format!("image = {{ mean = 0, std = 1 }}\n{keys}"))
}

/// How many inputs there were, and `top1_truth`.
#[track_caller]
fn scored(ran: Ran) -> Value {
    let ran = ran.exits(0);
    json!([ran.result()["inputs"]["count"], ran.arm("a")["accuracy"]["top1_truth"]])
}

#[test]
fn a_table_is_read_as_one_whatever_its_file_is_called() {
    let Some(scratch) = case("table-as-txt") else { return };
    let rows = "Yes please go ahead,0\nClose my account now,1\nWhat is the weather like,2\nSure thing,2\n";
    scratch.write("clean.csv", format!("text,label\n{rows}"));
    let clean = scored(classify(&scratch, "clean.csv", ""));
    assert!(clean[0] == 4 && clean[1].is_f64(), "{clean}");
    for (name, content) in [
        ("tabs.txt", format!("text,label\n{rows}").replace(',', "\t")),
        ("commas.txt", format!("text,label\n{rows}")),
        ("plural.csv", format!("text,labels\n{rows}")),
    ] {
        scratch.write(name, content);
        assert_eq!(scored(classify(&scratch, name, "")), clean, "{name}");
    }
    for delimiter in ["\t", ";"] {
        scratch.write("bare.txt", rows.replace(',', delimiter));
        classify(&scratch, "bare.txt", "").exits(2).says("bare.txt seems to be a table");
    }
    scratch.write("bare.txt", "positive,good food today\nnegative,a bad day\n".repeat(20));
    classify(&scratch, "bare.txt", "").exits(2).says("bare.txt seems to be a table");
    scratch.write("other.csv", format!("text,mood\n{rows}"));
    classify(&scratch, "other.csv", "").exits(0).says("other.csv gives no labels");
}

#[test]
fn every_row_keeps_its_label_under_any_title() {
    let Some(scratch) = case("table-header") else { return };
    let read = |content: &str| {
        scratch.write("t.csv", content);
        classify(&scratch, "t.csv", "")
    };
    let clean = scored(read(&format!("id,text,label\n{ROWS}")));
    assert_eq!(clean, json!([5, 0.8]));
    for title in
        ["# exported by tool v1.2, 2026-05-03\n# columns: id, text, label", "Input,reviews.xlsx,\nVersion,3,\n,,"]
    {
        assert_eq!(scored(read(&format!("{title}\nid,text,label\n{ROWS}")).says("above it is left out")), clean);
    }
    for content in [
        "Sentiment test set, May 2026\ntext,label\nThis is good food,positive\nbad,negative\n",
        "text,label\nThis is good food,1.00\nbad,0.00\n",
        "\"text\", \"label\"\n\"This is good food\", \"positive\"\n\"That was bad, really\", \"negative\"\n",
    ] {
        assert_eq!(scored(read(content)), json!([2, 1.0]), "{content}");
    }
    let from_r = read("\"\",\"text\",\"label\"\n\"1\",\"good\",\"positive\"\n\"2\",\"bad\",NA\n");
    assert_eq!(scored(from_r.says("only 1 of 2 inputs have a label")), json!([2, 1.0]));
    scratch.write(
        "t.tsv",
        "text\tlabel\n\"good food\tpositive\nbad day\tnegative\nbad screen 5\"\tnegative\nmeh\tneutral\n",
    );
    classify(&scratch, "t.tsv", "").exits(2).says("the quote on line 2");
}

#[test]
fn a_file_of_texts_that_is_not_read_is_named() {
    let Some(scratch) = case("table-header") else { return };
    scratch.write("set/a.txt", "good");
    scratch.write("set/b.xlsx", "PK");
    classify(&scratch, "set", "").exits(0).says("set/b.xlsx is left out");
}

#[test]
fn a_table_of_millions_of_columns_is_refused() {
    let Some(scratch) = case("table-header") else { return };
    scratch.write("t.csv", format!("text{}\ngood\n", ",c".repeat(2_000_000)));
    classify(&scratch, "t.csv", "").exits(2).says("line 1 is over the limit of 16384 columns");
}

#[test]
fn a_score_more_than_there_are_names_needs_the_offset() {
    let Some(scratch) = case("background-class") else { return };
    scratch.run(&["run", "plan.toml"]).exits(2).says("gives 4 scores").says("`label_offset`");
    assert_eq!(scored(classify_images(&scratch, "labels.csv", "label_offset = 1")), json!([3, 1.0]));
    scratch.write("labels.csv", "path,label\nred.png,red\ngreen.png,green\nblue.png,blue\n");
    assert_eq!(scored(classify_images(&scratch, "labels.csv", "label_offset = 1")), json!([3, 1.0]));
    assert_eq!(scored(classify_images(&scratch, "red.png", "")), json!([1, null]));
}

#[test]
fn a_misspelt_folder_is_named() {
    let Some(scratch) = case("misspelt-class") else { return };
    scratch.run(&["run", "plan.toml"]).exits(2).says("the folder \"gren\" is no class").says("nearest is \"green\"");
}

#[test]
fn folders_that_count_from_one_need_the_offset() {
    let Some(scratch) = case("image-labels") else { return };
    classify_images(&scratch, "onebased", "").exits(2).says("`label_offset = -1`");
    assert_eq!(scored(classify_images(&scratch, "onebased", "label_offset = -1")), json!([3, 1.0]));
}

#[test]
fn a_table_among_images_gives_its_labels_or_its_fault() {
    let Some(scratch) = case("image-labels") else { return };
    let classify = || classify_images(&scratch, "cp1252", "");
    classify().exits(2).says("labels.csv: line 2 is not UTF-8");
    let rows = "red0.jpg,red\ngreen0.jpg,green\nblue0.jpg,blue\n";
    for (content, words) in
        [(rows.into(), "there is no header"), (format!("id,label\n{}", rows.replace(".jpg", "")), "set `column`")]
    {
        scratch.write("cp1252/labels.csv", content);
        classify().exits(2).says(words);
    }
    scratch.write("cp1252/labels.csv", format!("name,label\n{rows}"));
    assert_eq!(scored(classify()), json!([3, 1.0]));
    scratch.write("cp1252/labels.csv", "epoch,loss\n1,0.5\n");
    assert_eq!(scored(classify().says("labels.csv is left out")), json!([3, null]));
    scratch.write("cp1252/labels.txt", format!("file,label\n{rows}").replace(',', "\t"));
    assert_eq!(scored(classify()), json!([3, 1.0]));
}

#[test]
fn class_names_come_from_timms_config_and_from_the_models_metadata() {
    let Some(scratch) = case("image-labels") else { return };
    scratch.write("cp1252/labels.csv", "file,label\nred0.jpg,no\ngreen0.jpg,jack-o'-lantern\nblue0.jpg,n03\n");
    let described = json!({ "n01": "no", "n02": "jack-o'-lantern" });
    scratch.write(
        "config.json",
        json!({ "label_names": ["n01", "n02", "n03"], "label_descriptions": described }).to_string(),
    );
    assert_eq!(scored(classify_images(&scratch, "cp1252", "")), json!([3, 1.0]));

    scratch.write("config.json", "{}");
    let mut model = ModelProto::decode(&*std::fs::read(scratch.path("a.onnx")).unwrap()).unwrap();
    let names = "{0: 'no', 1: \"jack-o'-lantern\", 2: 'n03'}";
    model.metadata_props.push(StringStringEntryProto { key: Some("names".into()), value: Some(names.into()) });
    scratch.write("a.onnx", model.encode_to_vec());
    assert_eq!(scored(classify_images(&scratch, "cp1252", "")), json!([3, 1.0]));
}
