//! Files that a guess would misread give the right texts, or a refusal that names the cause.

use std::io::Write;

use flate2::write::GzEncoder;

use crate::lab::{CONFIG, Lab, number, parse_csv};
use crate::mock::Mock;
use crate::reader::{Reader, assert_refused, fixture, texts};

#[test]
fn a_question_that_a_comma_has_cut_is_never_paid_for() {
    let mock = Mock::good();
    let lab = Lab::new(&mock, 1);
    lab.edit(CONFIG, "questions.jsonl", "q.csv");
    for row in ["q1,If it rains, what could you do?,", "q1,If it rains, what could you do?"] {
        lab.write("q.csv", format!("id,text,category\n{row}\n")).generate().fails(2, &["q.csv, line 2", "quotes"]);
    }
    assert_eq!(mock.count(), 0);
    lab.write("q.csv", "id,text\nq1, \"If it rains, what could you do?\"\n").generate().succeeds();
    assert!(mock.requests()[0].prompt().contains("If it rains, what could you do?"));
}

#[test]
fn a_sentence_that_starts_with_a_columns_name_is_no_header() {
    let lines = "Content, not form, matters most.\nRain is wet.\nWalk, then run.\n";
    assert_eq!(texts("t.txt", lines, &[]), "Content, not form, matters most.|Rain is wet.|Walk, then run.");
    let even = "Content, not form.\nWalk, then run.\n";
    assert_refused("t.txt", even, &[], &["line 1", "--format csv", "--format lines"]);
    assert_eq!(texts("t.txt", even, &["--format", "lines"]), "Content, not form.|Walk, then run.");
}

#[test]
fn a_row_of_data_never_becomes_the_header() {
    let table = "kind,body\nquestion,Why?\nanswer,Because.\nanswer,Why not?\n";
    assert_refused("t.csv", table, &[], &["--text", "kind, body"]);
    assert_eq!(texts("t.csv", table, &["--text", "body", "--where", "kind=answer"]), "Because.|Why not?");
    let titled = "Study,Spring\nanswer,score\na,1\n";
    assert_refused("t.csv", titled, &[], &["--header-row 2"]);
    assert_eq!(texts("t.csv", titled, &["--header-row", "2"]), "a");
}

#[test]
fn further_headers_and_rules_are_not_texts() {
    let ids = r#""{""ImportId"":""_recordId""}","{""ImportId"":""QID1_TEXT""}""#;
    let files = [
        ("qualtrics.csv", format!("set,text\nResponse ID,What else could it be for?\n{ids}\n1,a\n1,b\n")),
        ("t.md", "| set | text |\n|---|:--:|\n| 1 | a |\n| 1 | b |\n".to_owned()),
        ("reordered.csv", "set,text\n1,a\ntext,set\nb,1\n".to_owned()),
        ("recased.csv", "set,text\n1,a\nSet,TEXT\n1,b\n".to_owned()),
    ];
    for (name, content) in files {
        let reader = Reader::new();
        assert_eq!(reader.score(name, content, &["--group", "set"]).sets(), "set,n 1,2", "{name}");
        assert_eq!(reader.texts(), "a|b");
    }
    assert_refused("t.csv", "set,text,age\n1,a,3\nset,text,city\n1,b,Rome\n", &[], &["line 3", "another table"]);
}

#[test]
fn a_text_that_looks_like_a_list_regroups_nothing() {
    let reader = Reader::new();
    let records = "{\"text\": \"x\"}\n{\"text\": \"[\\\"a\\\", \\\"b\\\"]\"}\n";
    assert_eq!(reader.score("t.jsonl", records, &[]).sets(), "n 2");
    assert_eq!(reader.texts(), r#"x|["a", "b"]"#);

    let mixed = "set,text\n1,x\n1,\"[\"\"a\"\", \"\"b\"\"]\"\n";
    assert_refused("t.csv", mixed, &[], &["line 3", "--lists yes", "--lists no"]);
    assert_eq!(texts("t.csv", mixed, &["--lists", "yes"]), "x|a|b");
    assert_eq!(texts("t.csv", mixed, &["--lists", "no"]), r#"x|["a", "b"]"#);
}

#[test]
fn a_list_that_python_printed_is_never_one_text() {
    for list in
        ["['a' 'b']", "[\"\"it's\"\", 'b']", "['a'\n 'b' ... 'z']", "array(['a', 'b'], dtype=object)", "('a', 'b')"]
    {
        assert_refused("t.csv", format!("set,text\n1,\"{list}\"\n"), &[], &["line 2", "as Python prints it"]);
    }
}

#[test]
fn labels_stay_as_they_were_written() {
    let sets = |name: &str, content: Vec<u8>| Reader::new().score(name, content, &["--group", "set"]).sets();
    let labels = ["3.1", "3.10", "18446744073709551616", "18446744073709551617"];
    let records = labels.map(|label| format!("{{\"set\": {label}, \"text\": \"a\"}}\n")).concat();
    assert_eq!(sets("t.jsonl", records.into()), format!("set,n {},1", labels.join(",1 ")));
    assert_eq!(
        sets("t.xlsx", fixture("tables/formatted.xlsx")),
        "set,n 007,1 7,1 2026-01-31,1 2026-01-31 09:30:00,1 merged,2"
    );
}

#[test]
fn labels_that_look_alike_get_a_warning() {
    for other in ["Alpha", "alpha.", "ａｌｐｈａ"] {
        let output = Reader::new().score("t.csv", format!("set,text\nalpha,a\n{other},b\n"), &["--group", "set"]);
        output.succeeds().says(&[&format!("`set` has both `alpha` and `{other}`")]);
    }
}

#[test]
fn what_python_and_pandas_write_is_read() {
    let records = r#"{"text": "NaN", "score": NaN}
{"text": "cut \ud83d", "low": -Infinity}
{"text": "whole \ud83d\ude42"}"#;
    assert_eq!(texts("t.jsonl", records, &[]), "NaN|cut \u{fffd}|whole 🙂");
    let mut packed = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(records.as_bytes()).unwrap();
    assert_eq!(texts("t.jsonl.gz", packed.finish().unwrap(), &[]), "NaN|cut \u{fffd}|whole 🙂");
    assert_eq!(texts("t.json", r#"{"set":{"0":1,"1":1},"text":{"0":"a","1":"b"}}"#, &[]), "a|b");

    let scores = Lab::empty().write("x.npy", fixture("tables/half.npy")).divlab(&["score", "x.npy"]).succeeds().stdout;
    assert_eq!(number(&parse_csv(&scores)[0], "vendi"), 1.889882);
}

#[test]
fn embed_takes_a_tables_texts_and_not_its_lines() {
    let lab = Lab::empty();
    lab.write("t.jsonl", "{\"answer\": \"cat\", \"n\": 1}\n{\"answer\": \"dog\"}\n").write("t.txt", "cat\ndog\n");
    let vectors = ["t.jsonl", "t.txt"].map(|name| {
        lab.divlab(&["embed", name, "--out", "x.npy"]).succeeds();
        std::fs::read(lab.path("x.npy")).unwrap()
    });
    assert!(vectors[0] == vectors[1]);
}
