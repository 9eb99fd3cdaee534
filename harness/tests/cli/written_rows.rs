//! `divlab select` writes whole rows in the input's format, and never over a file that is not its own.

use std::fs;
use std::io::{Cursor, Read, Write};

use calamine::{Reader as _, Xlsx};
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use polars::prelude::{IdxCa, ParquetReader, SerReader};

use crate::lab::Output;
use crate::reader::{Reader, fixture};

impl Reader {
    fn select(&self, name: &str, flags: &[&str]) -> Output {
        self.0.divlab(&[&["select", name, "--embedder", "e", "--base-url", &self.1.url()], flags].concat())
    }
}

#[track_caller]
fn distinct(name: &str, content: impl AsRef<[u8]>, flags: &[&str]) -> Vec<u8> {
    let (reader, out) = (Reader::new(), format!("kept/{name}"));
    reader.0.write(name, &content);
    reader.select(name, &[&["--distinct", "--out", &out], flags].concat()).succeeds();
    assert_eq!(fs::read(reader.0.path(name)).unwrap(), content.as_ref());
    fs::read(reader.0.path(&out)).unwrap()
}

/// What stands between « and » is to be dropped.
fn whole_and_kept(marked: &str) -> [String; 2] {
    [marked.replace(['«', '»'], ""), marked.split(['«', '»']).step_by(2).collect()]
}

#[test]
fn a_text_file_loses_its_duplicates_and_no_other_byte() {
    let chat = |user, reply| {
        format!(
            r#"{{"messages": [{{"role": "user", "content": "{user}"}}, {{"role": "assistant", "content": "{reply}"}}]}}"#
        )
    };
    let call = r#"{"messages": [{"role": "assistant", "content": null, "tool_calls": [{"id": "1"}]}]}"#;
    let chats = format!("{0}\n«{0}\n»{1}\n{call}\n", chat("Is it red?", "Yes"), chat("Is it big?", "Yes"));
    for (name, marked, flags) in [
        ("t.txt", "red\n\nblue\n«red\n»green", &[][..]),
        ("t.csv", "\u{feff}id,text,x\r\n007,\"a,\r\nb\",1.10\r\n«8,\"a,\r\nb\",2\r\n»9,=c,NA\r\n«10,,0\r\n»", &[]),
        ("t.csv", "A title\n\nid;text\n1;a\n«2;a\n»text;id\n«a;3\n»b;4\n", &[]),
        ("t.csv", "id,text\r1,a\r«2,a\r»3,b", &[]),
        ("t.tsv", "text\tid\nsay \"a\t1\n«say \"a\t2\n»", &[]),
        (
            "t.jsonl",
            "{\"text\":\"a\",\"n\":1.10,\"x\":NaN}«\n{\"text\":\"a\"}»\n{\"text\":\"\\u00e9\",\"n\":12345678901234567890123}\n",
            &[],
        ),
        ("t.jsonl", "«{\"q\":\"x\",\"text\":\"a\"}\r\n»{\"q\":\"y\",\"text\":\"a\"}\r\n", &["--where", "q=y"]),
        (
            "t.jsonl",
            "{\"text\":[\"a\",\"b\"]}\n{\"text\":[\"a\",\"c\"]}«\n{\"text\":[\"d\",\"\"]}\n{\"text\":[\"a\",\"b\"]}»\n",
            &[],
        ),
        ("t.jsonl", &chats, &[]),
        ("t.json", "[\n  {\n    \"text\": \"a\",\n    \"x\": -Infinity\n  }«,\n  {\"text\": \"a\"}»\n]\n", &[]),
        ("t.json", "[«\"\", »\"a\", \"b\"«, \"a\"»]", &[]),
        (
            "t.json",
            "{\"version\": 2, \"data\": [{\"text\": \"a\"}«, {\"text\": \"a\"}», {\"text\": \"b\"}], \"end\": 1}",
            &[],
        ),
    ] {
        let [whole, kept] = whole_and_kept(marked);
        assert_eq!(String::from_utf8(distinct(name, whole, flags)).unwrap(), kept);
    }
}

#[test]
fn an_encoding_and_gzip_are_kept() {
    let texts = whole_and_kept("id,text\r\n1,café\r\n«2,café\r\n»3,thé\r\n");
    let [whole, kept] = texts
        .each_ref()
        .map(|text| Vec::from_iter(format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes)));
    assert_eq!(distinct("t.csv", whole, &[]), kept);
    let [whole, kept] = texts.each_ref().map(|text| encoding_rs::WINDOWS_1252.encode(text).0.into_owned());
    assert_eq!(distinct("t.csv", whole, &["--encoding", "windows-1252"]), kept);

    let mut zipped = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    zipped.write_all(texts[0].as_bytes()).unwrap();
    let mut kept = String::new();
    GzDecoder::new(&distinct("t.csv.gz", zipped.finish().unwrap(), &[])[..]).read_to_string(&mut kept).unwrap();
    assert_eq!(kept, texts[1]);
}

#[test]
fn parquet_rows_keep_their_values_and_types() {
    let read = |bytes: Vec<u8>| ParquetReader::new(Cursor::new(bytes)).finish().unwrap();
    let whole = fixture("tables/duplicates.parquet");
    let (kept, whole) = (read(distinct("t.parquet", &whole, &[])), read(whole));
    let expected = whole.take(&IdxCa::from_vec("".into(), vec![0, 2])).unwrap();
    assert!(kept.schema() == whole.schema() && kept.equals_missing(&expected), "{kept:?}");
}

#[test]
fn a_sheets_cells_keep_their_values_and_types() {
    let read = |bytes: Vec<u8>| {
        let sheet = Xlsx::new(Cursor::new(bytes)).unwrap().worksheet_range("rows").unwrap();
        Vec::from_iter(sheet.rows().map(<[_]>::to_vec))
    };
    let whole = fixture("tables/duplicates.xlsx");
    let (kept, mut expected) = (read(distinct("t.xlsx", &whole, &[])), read(whole));
    expected.remove(2);
    assert_eq!(kept, expected);
}

#[test]
fn no_file_that_is_read_or_foreign_is_replaced_and_nothing_is_embedded_in_vain() {
    let reader = Reader::new();
    reader
        .0
        .write("t.csv", "text\na\na\n")
        .write("mine.csv", "mine")
        .write("frame.json", r#"{"text": {"0": "a", "1": "b"}}"#);
    for (name, flags, phrase) in [
        ("t.csv", &["--out", "./t.csv"][..], "never replaced"),
        ("t.csv", &["--out", "a.csv", "--dropped", "a.csv"], "named twice"),
        ("t.csv", &["--out", "mine.csv"], "no record of it"),
        ("t.csv", &["--out", "a.jsonl"], "end this name in .csv"),
        ("t.csv", &["--out", "a.tsv"], "end this name in .csv"),
        ("t.csv", &[], "--out"),
        ("frame.json", &["--out", "a.json"], "JSON Lines"),
    ] {
        reader.select(name, &[&["--distinct"], flags].concat()).fails(2, &[phrase]);
    }
    assert_eq!(reader.1.count(), 0);

    for _ in 0..2 {
        reader.select("t.csv", &["--distinct", "--out", "a.csv"]).succeeds();
    }
    reader.select("a.csv", &["--distinct", "--out", "a.csv"]).fails(2, &["never replaced"]);
    reader.select("t.csv", &["--avoid", "a.csv", "--out", "a.csv"]).fails(2, &["never replaced"]);
    assert_eq!(["t.csv", "a.csv", "mine.csv"].map(|name| reader.0.read(name)), ["text\na\na\n", "text\na\n", "mine"]);
}
