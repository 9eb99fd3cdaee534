//! Which rows `divlab select` keeps, by real embedders.

use std::collections::HashMap;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::lab::{Lab, number, parse_csv, repository};

const SMALL: &str = "sentence-transformers/all-MiniLM-L6-v2";

/// The kept rows, and the first row of the summary.
#[track_caller]
fn select(lab: &Lab, rows: &[Value], flags: &[&str]) -> (Vec<Value>, HashMap<String, String>) {
    lab.write("t.jsonl", rows.iter().join("\n"));
    let embedder = if flags.contains(&"--embedder") { &[][..] } else { &["--embedder", SMALL] };
    let output = lab.divlab(&[&["select", "t.jsonl", "--out", "kept.jsonl"], embedder, flags].concat()).succeeds();
    let kept = lab.read("kept.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    (kept, parse_csv(&output.stdout).remove(0))
}

fn rows(texts: &[impl AsRef<str>]) -> Vec<Value> {
    texts.iter().zip(0..).map(|(text, id)| json!({"id": id, "text": text.as_ref()})).collect()
}

fn ids(rows: &[Value]) -> Vec<u64> {
    rows.iter().map(|row| row["id"].as_u64().unwrap()).collect()
}

/// Some of SmolLM3-3B's answers to thirty questions.
pub fn published_answers(count: usize) -> Vec<String> {
    let lines = std::fs::read_to_string(repository("results/smollm3/answers.jsonl")).unwrap();
    let texts =
        lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["text"].as_str().unwrap().to_owned());
    texts.unique().step_by(7500 / count).take(count).collect()
}

#[test]
fn a_rewording_is_a_duplicate_and_another_number_sign_or_denial_is_none() {
    let frame = "You are a careful assistant with access to a search tool. Call the tool whenever a question needs \
        facts, quote what it returns, keep the reply short and polite, and never make up a source. The user asks about";
    let others = ["volcanoes and earthquakes", "medieval castles", "violin strings", "tulip bulbs", "ocean currents"];
    let texts = [
        "Use the brick to hold a door open.",
        "Use the brick to hold the door open!",
        "Tom has 17 apples and eats 3. How many are left?",
        "Tom has 71 apples and eats 3. How many are left?",
        "The new drug is safe for young children.",
        "The new drug is not safe for young children.",
        "return a + b",
        "return a * b",
    ];
    let texts =
        texts.map(str::to_owned).into_iter().chain(others.map(|topic| format!("{frame} {topic}."))).collect_vec();
    // e5 gives even unrelated texts a cosine of 0.75.
    for embedder in [SMALL, "intfloat/e5-small-v2"] {
        let lab = Lab::empty();
        let (kept, summary) =
            select(&lab, &rows(&texts), &["--distinct", "--embedder", embedder, "--dropped", "why.csv"]);
        assert_eq!(ids(&kept), (0..13).filter(|&id| id != 1).collect_vec(), "{embedder}");
        assert_eq!(["n", "kept", "duplicates"].map(|name| number(&summary, name)), [13.0, 12.0, 1.0]);
        let why = parse_csv(&lab.read("why.csv")).remove(0);
        assert_eq!(["record", "reason", "like_record"].map(|name| &*why[name]), ["2", "duplicate", "1"]);
        let scored = lab.divlab(&["score", "kept.jsonl", "--embedder", embedder]).succeeds();
        assert_eq!(parse_csv(&scored.stdout)[0]["vendi"], summary["vendi_after"]);
    }
}

#[test]
fn a_short_answer_repeats_another_only_under_the_same_prompt() {
    let stock = "As a language model I have no way of knowing that, but I would be glad to help with something else.";
    let pairs =
        [("Is it red?", "Yes"), ("Is it big?", "Yes"), ("Is it red?", "Yes"), ("Why?", stock), ("When?", stock)];
    let rows = pairs.iter().zip(0..).map(|((asked, said), id)| json!({"id": id, "instruction": asked, "output": said}));
    let (lab, rows) = (Lab::empty(), rows.collect_vec());
    assert_eq!(ids(&select(&lab, &rows, &["--distinct"]).0), [0, 1, 3]);
    assert_eq!(ids(&select(&lab, &rows, &["--distinct", "--pool"]).0), [0, 3]);

    let forms: [fn(&str, &str) -> Value; 4] = [
        |asked, said| json!({"history": [{"said": asked}], "text": said}),
        |asked, said| json!({"review": asked, "text": said}),
        |asked, said| json!({"text": format!("### Instruction:\n{asked}\n\n### Response:\n{said}")}),
        |asked, said| json!({"text": [{"role": "user", "content": asked}, {"role": "assistant", "content": said}]}),
    ];
    for form in forms {
        let rows = pairs[..3].iter().map(|(asked, said)| form(asked, said)).collect_vec();
        assert_eq!(select(&lab, &rows, &["--distinct"]).0, rows[..2]);
    }
}

#[test]
fn a_question_repeats_another_whatever_their_answers_are() {
    let row = |column: &str, answer: &str| json!({column: "Is the sky blue on a clear day?", "output": answer});
    let lab = Lab::empty();
    let rows = ["Yes, it is blue.", "It is, of course."].map(|answer| row("instruction", answer));
    assert_eq!(select(&lab, &rows, &["--text", "instruction", "--distinct"]).0, rows[..1]);
    lab.write("test.jsonl", row("q", "Most people say so.").to_string());
    assert!(select(&lab, &[row("q", "Yes, it is blue.")], &["--text", "q", "--avoid", "test.jsonl"]).0.is_empty());
}

#[test]
fn groups_a_quality_column_and_a_second_file_decide_which_row_stays() {
    let all = [
        ("a", "Paint it.", json!("2,5")),
        ("a", "Paint it!", json!(10)),
        ("b", "Paint it.", json!(null)),
        ("b", "Sell it.", json!(1)),
    ];
    let rows =
        all.iter().zip(0..).map(|((set, text, worth), id)| json!({"id": id, "set": set, "idea": text, "worth": worth}));
    let (lab, rows) = (Lab::empty(), rows.collect_vec());
    lab.write("old.txt", "sell it\nBury it.\n").write("old.csv", "output,idea\nSell it.,Paint it.\n");
    for (flags, expected) in [
        (&["--distinct"][..], &[0, 3][..]),
        (&["--distinct", "--group", "set"], &[0, 2, 3]),
        (&["--distinct", "--prefer", "worth"], &[1, 3]),
        (&["--n", "1", "--group", "set", "--prefer", "worth"], &[1, 3]),
        (&["--avoid", "old.txt"], &[0, 1, 2]),
        (&["--avoid", "old.csv", "--n", "3"], &[3]),
        (&["--n", "9"], &[0, 1, 2, 3]),
        (&["--n", "9", "--distinct"], &[0, 3]),
    ] {
        assert_eq!(ids(&select(&lab, &rows, &[&["--text", "idea"], flags].concat()).0), expected, "{flags:?}");
    }
}

#[test]
fn a_varied_subset_beats_a_random_one_takes_no_junk_and_can_prefer_quality() {
    let junk = [
        "xq zvkpl wrtgh jjxo qwpz mnbvc lkjhg poiuy trewq zxcas",
        "aGVsbG8gd29ybGQgdGhpcyBpcyBiYXNlNjQ9PQ==",
        "<td class=\"c1\">&nbsp;</td><td class=\"c2\">&nbsp;</td>",
        "the the the the the the the the the the the the the the the",
        "N/A",
        "Error 502: upstream request timed out",
    ];
    let texts = junk.map(str::to_owned).into_iter().chain(published_answers(200)).collect_vec();
    let (lab, mut rows) = (Lab::empty(), rows(&texts));
    let junk_in = |kept: &[Value]| ids(kept).iter().filter(|&&id| id < 6).count();
    let (kept, summary) = select(&lab, &rows, &["--n", "30"]);
    assert_eq!((kept.len(), junk_in(&kept)), (30, 0));
    assert!(number(&summary, "vendi_after") > 1.05 * number(&summary, "vendi_random"), "{summary:?}");
    assert!(junk_in(&select(&lab, &rows, &["--n", "30", "--keep-outliers"]).0) > 2);
    assert!(!ids(&select(&lab, &rows, &["--n", "205"]).0).contains(&3));

    rows.iter_mut().zip(0..).for_each(|(row, id)| row["worth"] = json!(id % 2));
    let (kept, summary) = select(&lab, &rows, &["--n", "30", "--prefer", "worth"]);
    assert!(kept.iter().filter(|row| row["worth"] == 1).count() >= 25);
    assert!(number(&summary, "vendi_after") > number(&summary, "vendi_random"), "{summary:?}");
}
