//! Texts and tables as people save them.

use benchctl::assets::{Source, Store};
use benchctl::data::{InputFile, Named, Notes, TextItem, Wanted, expand, read_texts};
use benchctl::progress::Progress;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::support::Scratch;

fn read(name: &str, content: &str, column: Option<&str>) -> anyhow::Result<Vec<TextItem>> {
    noted(name, content, column, &mut Notes::default())
}

fn noted(name: &str, content: &str, text: Option<&str>, notes: &mut Notes) -> anyhow::Result<Vec<TextItem>> {
    let scratch = Scratch::new();
    let file = InputFile { path: scratch.write(name, content), label: name.into() };
    read_texts(&[file], Wanted { text, classifies: true, ..Wanted::default() }, notes)
}

#[track_caller]
fn plain(name: &str, content: &str, column: Option<&str>) -> Vec<String> {
    read(name, content, column).unwrap().into_iter().map(|item| item.text).collect()
}

#[test]
fn items_are_named_by_their_line() {
    let named = |name, content| -> Vec<_> {
        read(name, content, None).unwrap().into_iter().map(|item| format!("{}: {}", item.name, item.text)).collect()
    };
    assert_eq!(named("s.txt", " one, \"1\" \r\n\r\n\t\r\ntwo"), ["s.txt line 1: one, \"1\"", "s.txt line 4: two"]);
    assert_eq!(named("s.csv", "sep=;\nid;text\n\n1;\"a\nb\"\n;\n2;c"), ["s.csv line 4: a\nb", "s.csv line 7: c"]);
}

#[test]
fn every_layout_of_a_table_gives_the_same_items() {
    for content in [
        "text,label\n\"Yes, please\",a\nNo; thanks,b\n",
        "\u{feff}LABEL;Text\r\na;Yes, please\r\nb;\"No; thanks\"\r\n",
        " Sentence \tclass\nYes, please\ta\nNo; thanks\tb",
        "sep=|\ntext|label\nYes, please|a\nNo; thanks|b\n",
        "Text,,\n,,\nid,text,label\n1,\"Yes, please\" ,a\n,,\n2,No; thanks,b,,\n",
        "Exported,today\n\ntext,label\n\"Yes, please\",a\ntext,label\nNo; thanks,b\n",
        "Text\n,text,label\n0,\"Yes, please\",a\n1,No; thanks,b\n2,,c\n",
        "# text,label\n\"Yes, please\",a\nNo; thanks,b\n",
        "id|text|label\n1|Yes, please|a\n2|No; thanks|b\nID|Text|Label\n",
        "id, text, label\n1, \"Yes, please\", a\n2, No; thanks, b\n",
    ] {
        let items = read("t.CSV", content, None).unwrap();
        let pairs: Vec<_> = items.iter().map(|item| (item.text.as_str(), item.label.as_deref())).collect();
        assert_eq!(pairs, [("Yes, please", Some("a")), ("No; thanks", Some("b"))], "{content:?}");
    }
}

#[test]
fn the_text_column_is_the_named_one_or_the_only_one() {
    assert_eq!(plain("t.csv", "text,Review Body\na,b\n", Some("review_body")), ["b"]);
    assert_eq!(plain("excel.txt", "id\tbody\n1\tb\n", Some("body")), ["b"]);
    assert_eq!(plain("t.csv", "```csv\nphrase\na\n\"b, c\"\n```\n", None), ["a", "b, c"]);
    assert_eq!(plain("t.csv", "text\nYes, please\nNo, thanks\n", None), ["Yes, please", "No, thanks"]);
}

#[test]
fn quotes_are_text_in_a_tab_separated_file_without_quoting() {
    assert_eq!(
        plain("t.tsv", "id\ttext\n1\t\"Hi\" she said\n2\t\"open\n3\tc\n", None),
        ["\"Hi\" she said", "\"open", "c"]
    );
}

#[test]
fn what_is_empty_or_ambiguous_is_refused_with_its_cause() {
    let long = "a".repeat((1 << 20) + 1);
    for (name, content, column, words) in [
        ("t.txt", "", None, "t.txt is empty"),
        ("t.csv", "\u{feff} \r\n", None, "t.csv is empty"),
        ("t.csv", "id,text\n", None, "column \"text\" is empty"),
        ("t.csv", "id;body\n1;a\n", None, "set `column` to one of those on line 1: \"id\", \"body\""),
        ("t.csv", "kind,body\nimage,a\ntext,b\ntext,c\n", None, "line 1: \"kind\", \"body\""),
        ("t.csv", "id,text\n1,a\n", Some("body"), "no column \"body\""),
        ("t.csv", "text,Text\na,b\n", None, "two columns"),
        ("t.csv", "Reset my password.\nClose it.\n", None, "line 1 may be a header or a text"),
        ("t.csv", "id,text\n1,a\n2,Yes, please\n", None, "line 3 has 3 cells"),
        ("t.csv", "id,text\n1,\"open\n2,b\n", None, "line 2 has a quote"),
        ("t.csv", "id,text\n1,\"Hi\" she said\n", None, "line 2 has a quote"),
        ("t.csv", "hello\nthanks\n", None, "line 1 may be a header or a text"),
        ("t.csv", "good,1\nbad,0\ntext,label\nfine,1\n", None, "line 1 above it looks like part of the table"),
        ("t.csv", "Input,a.xlsx\n\ntext,mood\ngood,1\n", None, "line 1 and line 3 may each be the header"),
        ("t.csv", "text,label\na,1\nlabel,text\n0,b\n", None, "line 3 is a header with its columns in another"),
        ("t.csv", "text,label\n\"a,1\nb,0\nc 5\",0\nd,1\n", None, "the quote on line 2"),
        ("t.csv", "id,text,label\n1,a,x\n2,b\nc,y\n", None, "line 3 and line 4 are both short"),
        ("t.csv", "text,label,\na,x,\nYes, please,y,\n", None, "line 3 has 4 cells"),
        ("t.txt", "{\"text\": \"a\"}\n", None, "its lines are JSON"),
        ("t.txt", "__label__1 good\n", None, "fastText"),
        ("t.jsonl", "{}", None, "is JSON"),
        ("t.txt", &long, None, "line 1 is over the limit"),
    ] {
        let message = format!("{:#}", read(name, content, column).expect_err(words));
        assert!(message.contains(words) && message.contains(name), "{message}");
    }
}

#[test]
fn whatever_is_left_out_is_named() {
    for (name, content, words) in [
        ("t.csv", "id,text\n1,a\n2,\n", "1 of the 2 rows of t.csv are left out; the first is line 3"),
        ("t.csv", "My texts\ntext\na\n", "the header of t.csv is on line 2"),
        ("t.txt", "Text\na\n", "t.txt line 1 is a header"),
    ] {
        let mut notes = Notes::default();
        let items = noted(name, content, None, &mut notes).unwrap();
        assert!(items.iter().map(|item| &item.text).eq(["a"]), "{items:?}");
        assert!(notes.warnings.concat().contains(words), "{notes:?}");
    }
}

#[test]
fn sentences_are_not_taken_for_a_table() {
    for content in ["Good question, thanks\nYes, text, please\nNo, no\n", "a\tb\nc\n", "It cost 1,000\nquestion\nNo\n"]
    {
        assert_eq!(plain("t.txt", content, None), content.lines().collect::<Vec<_>>());
    }
    assert_eq!(plain("t.csv", "text,label\n\"Hello, Bob\nbye\",a\n", None), ["Hello, Bob\nbye"]);
    assert_eq!(plain("t.txt", "cafe\u{301}", None), ["café"]);
}

#[test]
fn whatever_a_csv_writer_writes_is_read_back() {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let pieces = ["a", "é", " ", ",", ";", "\t", "\"", "\n", "text"];
    for delimiter in b",;\t".iter().cycle().take(600) {
        let mut cell = || (0..5).map(|_| pieces[rng.random_range(0..pieces.len())]).collect::<String>();
        let written: Vec<_> = (0..4).map(|id| [id.to_string(), cell()]).collect();
        let mut writer = csv::WriterBuilder::new().delimiter(*delimiter).from_writer(Vec::new());
        writer.write_record(["id", "text"]).unwrap();
        written.iter().for_each(|row| writer.write_record(row).unwrap());
        let content = String::from_utf8(writer.into_inner().unwrap()).unwrap();
        let texts: Vec<_> = written.iter().map(|row| row[1].trim()).filter(|text| !text.is_empty()).collect();
        match read("t.csv", &content, None) {
            Ok(items) => assert!(items.iter().map(|item| &item.text).eq(&texts), "{content:?}"),
            // Such a file also reads as rows with no quoting.
            Err(error) => {
                let holds_rows =
                    *delimiter == b'\t' && written.iter().any(|row| row[1].contains('\n') && row[1].contains('\t'));
                assert!(holds_rows && format!("{error:#}").contains("several lines"), "{content:?}: {error:#}");
            }
        }
    }
}

#[test]
fn a_file_named_twice_is_used_once_and_labels_stay_distinct() {
    let scratch = Scratch::new();
    let (first, second) = (scratch.write("a/s.txt", "one"), scratch.write("b/s.txt", "two"));
    let named = [&first, &scratch.path("a"), &second].map(|path| Named {
        written: path.display().to_string(),
        source: Source::Path(path.clone()),
        place: Default::default(),
    });
    let files = expand(&named, &["txt"], &Store::new(Progress::new(Default::default(), drop)).unwrap()).unwrap();
    let expected =
        [(first, "s.txt"), (second, "s.txt (2)")].map(|(path, label)| InputFile { path, label: label.into() });
    assert_eq!(files, expected);
}
