//! The report on a dataset, and sets too large to hold at once.

use std::fs;

use itertools::Itertools;
use serde_json::json;

use crate::lab::{Lab, files_in, number, parse_csv, repository};
use crate::select::published_answers;

/// It reads only letters, and is as quick as a real static embedder.
fn tiny_embedder() -> String {
    repository("embed/tests/data/static/plain").display().to_string()
}

fn made_up_words(count: usize, seed: u64) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| String::from_iter((0..8).map(|_| random.lowercase()))).join("\n")
}

#[test]
fn a_report_shows_what_repeats_what_is_stock_and_what_is_odd() {
    const STOCK: &str = "Great question! Recycle <b>everything</b> that you & your family can.";
    let mut texts = published_answers(60);
    texts.extend([&STOCK.to_uppercase(), STOCK, STOCK, STOCK, "zzqx vvkj wwpt qqzx jjkv xxqz"].map(str::to_owned));
    let lab = Lab::empty();
    lab.write("t.jsonl", texts.iter().map(|text| json!({"text": text})).join("\n"));
    lab.divlab(&["score", "t.jsonl", "--embedder", "all-MiniLM-L6-v2", "--out", "out"]).succeeds();
    let duplicates = parse_csv(&lab.read("out/duplicates.csv"));
    assert_eq!(duplicates.iter().map(|row| &row["record"]).join(" "), "61 62 63 64");

    let page = lab.read("out/report.html");
    for phrase in [
        "The 65 texts score",
        "4.6% (3) repeat",
        "3.1% do so exactly",
        "62 texts would be left",
        "6.2% of further ones",
        "odd spelling",
    ] {
        assert!(page.contains(phrase), "{phrase}");
    }
    assert!(page.contains(">great question recycle<") && !page.contains("<B>EVERYTHING"));
    assert_eq!(page.matches("</title></polygon>").count(), 65);

    let before = files_in(&lab.path("out"));
    lab.divlab(&["figures", "out"]).succeeds();
    assert!(before == files_in(&lab.path("out")));
}

#[test]
fn the_least_varied_group_comes_first_although_a_smaller_one_scores_less() {
    let large = ["A red hat.", "A blue hat.", "A green hat.", "A black hat.", "A white hat.", "A woollen hat."];
    let rows = ["Taxes rose.", "Boil the eggs."].map(|text| format!("few,{text}")).into_iter();
    let lab = Lab::empty();
    lab.write("t.csv", format!("set,text\n{}\n", rows.chain(large.map(|text| format!("hats,{text}"))).join("\n")));
    let output = lab.divlab(&["score", "t.csv", "--group", "set", "--embedder", "all-MiniLM-L6-v2", "--out", "out"]);
    let scores = parse_csv(&output.succeeds().stdout);
    assert!(number(&scores[0], "vendi") < number(&scores[1], "vendi"));
    let page = lab.read("out/report.html");
    assert!(page.find(">hats<").unwrap() < page.find(">few<").unwrap());
}

#[test]
fn chats_of_one_reply_each_are_compared_with_each_other() {
    let chat =
        |reply| json!({"messages": [{"role": "user", "content": "Say it."}, {"role": "assistant", "content": reply}]});
    let lab = Lab::empty();
    lab.write("t.jsonl", ["cat", "dog", "cat"].map(chat).iter().join("\n"));
    let score = |flags: &[&str]| {
        lab.divlab(&[&["score", "t.jsonl", "--embedder", &tiny_embedder()], flags].concat()).succeeds()
    };
    score(&["--out", "out"]).says(&["--pool"]);
    assert_eq!(parse_csv(&lab.read("out/duplicates.csv")).len(), 2);
    assert_eq!(score(&["--pool"]).sets(), "n 3");
}

#[test]
fn a_set_of_over_250_000_texts_has_the_score_of_its_distinct_ones() {
    let (lab, few) = (Lab::empty(), made_up_words(10, 1) + "\n");
    let score = |content: String| {
        let output =
            lab.write("t.txt", content).divlab(&["score", "t.txt", "--embedder", &tiny_embedder(), "--order", "2"]);
        let row = parse_csv(&output.succeeds().stdout).remove(0);
        ["n", "vendi", "vendi_q2", "words"].map(|name| number(&row, name))
    };
    let (small, large) = (score(few.clone()), score(few.repeat(25_001)));
    assert_eq!((large[0], &large[1..]), (250_010.0, &small[1..]));
}

#[test]
fn ideas_of_a_large_set_come_from_a_sample_and_say_so() {
    let lab = Lab::empty();
    // Sets that are sorted together share the room for one sample.
    let rows = (0..4).flat_map(|set| {
        let texts = made_up_words(5001, set).lines().map(|text| format!("q,s{set},{text}")).collect_vec();
        texts.into_iter().chain(std::iter::repeat_n(format!("q,s{set},same"), 15_000))
    });
    lab.write("t.csv", format!("question_id,system,text\n{}\n", rows.format("\n")));
    let flags = ["--compare", "system", "--pair", "question_id", "--measure", "ideas", "--granularity", "0.3"];
    let output =
        lab.divlab(&[&["score", "t.csv", "--embedder", &tiny_embedder(), "--out", "out"], &flags[..]].concat());
    output.succeeds().says(&["a random sample of 5,000 texts"]);
    let ideas = parse_csv(&lab.read("out/ideas.csv"));
    for row in parse_csv(&lab.read("out/scores.csv")) {
        let own = ideas.iter().filter(|it| it["system"] == row["system"]).map(|it| &it["idea"]).collect_vec();
        let expected = [20_001, own.len(), own.iter().unique().count()].map(|count| count as f64);
        assert_eq!(["n", "ideas_n", "ideas"].map(|name| number(&row, name)), expected);
    }
}

#[test]
fn a_large_cache_gives_the_same_scores_through_its_index_and_without_it() {
    let lab = Lab::empty();
    let all = made_up_words(12_000, 1);
    lab.write("all.txt", &all).write("few.txt", all.lines().step_by(4000).join("\n")).write("new.txt", "new\nwords");
    let score = |name| lab.divlab(&["score", name, "--embedder", &tiny_embedder()]).succeeds();
    let cached = |end: &str| files_in(&lab.path(".cache")).into_keys().filter(|name| name.ends_with(end)).collect_vec();
    let expected = ["few.txt", "all.txt", "new.txt"].map(|name| score(name).stdout);
    let index = lab.path(".cache").join(&cached("index")[0]);
    let check = |files: usize| {
        let outputs = ["few.txt", "all.txt", "new.txt"].map(score);
        assert!(outputs.iter().all(|output| !output.stderr.contains("cannot")));
        assert_eq!((outputs.map(|output| output.stdout), cached(".vectors").len()), (expected.clone(), files));
    };
    check(3);
    fs::write(&index, &fs::read(&index).unwrap()[..9000]).unwrap();
    check(3);

    // A job that was stopped leaves a file that is cut short, and the next computes only the rest.
    let largest = lab.path(".cache").join(&cached(".vectors")[1]);
    let stored = fs::read(&largest).unwrap();
    fs::write(&largest, &stored[..stored.len() / 2]).unwrap();
    check(4);
    let rest = fs::metadata(lab.path(".cache").join(&cached(".vectors")[3])).unwrap().len();
    assert!(rest.abs_diff(stored.len() as u64 / 2) < 100);
}
