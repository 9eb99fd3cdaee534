//! Comparisons and gates on data that could mislead them.

use itertools::{Itertools, iproduct};
use serde_json::Value;

use crate::lab::{Output, number, parse_csv};
use crate::reader::{Reader, assert_refused};

const PAIRED: [&str; 6] = ["--compare", "system", "--pair", "q", "--out", "o"];
const GATE: [&str; 6] = ["--baseline", "old", "--fail-below", "-0.2", "--json", "gate.json"];

/// A system, a question, how many texts it has, and how many of those differ.
type Set = (&'static str, usize, usize, usize);

fn table(sets: impl IntoIterator<Item = Set>) -> String {
    let rows = |(system, q, size, distinct): Set| {
        (0..size).map(move |n| format!("{system},{q},{system} {q} {}\n", n % distinct))
    };
    format!("system,q,text\n{}", sets.into_iter().flat_map(rows).join(""))
}

/// On each of the `questions`, `old` has six texts that all differ, and `new` six of which `distinct` do.
fn builds(questions: usize, distinct: usize) -> Vec<Set> {
    (0..questions).flat_map(|q| [("old", q, 6, 6), ("new", q, 6, distinct)]).collect()
}

fn gate(reader: &Reader, table: &str, flags: &[&str]) -> Output {
    reader.score("t.csv", table, &[&PAIRED, &GATE, flags].concat())
}

fn summary(reader: &Reader) -> Value {
    serde_json::from_str(&reader.0.read("gate.json")).unwrap()
}

#[test]
fn means_are_over_the_questions_that_both_levels_have() {
    let easy = (0..20).flat_map(|q| [("old", q, 6, 6), ("new", q, 6, 3)]);
    let reader = Reader::new();
    let output = reader.score("t.csv", table(easy.chain((20..40).map(|q| ("old", q, 6, 1)))), &PAIRED);
    let output =
        output.succeeds().says(&["`old` is more varied than `new`", "scores are missing in 20 of 40 values of `q`"]);
    let (means, difference) = (parse_csv(&reader.0.read("o/summary.csv")), parse_csv(&output.stdout).remove(0));
    assert!(means.iter().all(|row| row["pairs"] == "20"));
    assert!((number(&means[0], "mean") - number(&means[1], "mean") - number(&difference, "difference")).abs() < 2e-6);
    for file in ["table.md", "table.tex", "report.html"] {
        assert!(reader.0.read(&format!("o/{file}")).contains("20 of 40 values"), "{file}");
    }
}

#[test]
fn one_short_set_changes_no_other() {
    let (reader, mut sets) = (Reader::new(), builds(25, 2));
    sets[0].2 = 2;
    gate(&reader, &table(sets), &["--rarefy"]).fails(3, &["the gate fails", "rarefied to 6", "leaves out 1 set"]);
    let scores = parse_csv(&reader.0.read("o/scores.csv"));
    assert!(
        scores[0]["vendi_rarefied"].is_empty() && scores[1..].iter().all(|row| row["vendi_rarefied"] == row["vendi"])
    );
}

#[test]
fn a_gate_with_too_little_to_judge_is_inconclusive() {
    let reader = Reader::new();
    let same = |questions| table(builds(questions, 6)).replace(",new ", ",old ");
    gate(&reader, &same(25), &[]).succeeds();
    assert_eq!([&summary(&reader)["passed"], &summary(&reader)["inconclusive"]], [true, false]);

    let is_lost =
        |line: &str| line.starts_with("new") && line.split(',').nth(1).unwrap().parse::<usize>().unwrap() >= 3;
    let missing = same(25).lines().filter(|line| !is_lost(line)).join("\n");
    let empty = same(25)
        .lines()
        .map(|line| if is_lost(line) { line.rsplit_once(',').unwrap().0.to_owned() + "," } else { line.to_owned() })
        .join("\n");
    for (table, flags) in [(missing, &[][..]), (empty, &["--skip-empty"])] {
        gate(&reader, &table, flags).fails(3, &["inconclusive", "22 of 25 pairs are missing"]);
        assert_eq!([&summary(&reader)["passed"], &summary(&reader)["inconclusive"]], [false, true]);
    }
    let of_one_text = table((0..25).map(|q| ("new", q, 1, 1)));
    reader.score("t.csv", of_one_text, &["--group", "q", "--fail-above", "1.5"]).fails(3, &["inconclusive"]);

    // The score halves, on questions so few and so unlike that the interval is wide.
    let halved = [(0, 6, 1), (1, 1, 1), (2, 6, 3)].map(|(q, old, new)| [("old", q, 6, old), ("new", q, 6, new)]);
    gate(&reader, &table(halved.concat()), &[]).fails(3, &["inconclusive", "more pairs would settle it"]);
}

#[test]
fn no_dropping_emptying_or_shortening_lets_a_large_loss_pass() {
    let (reader, mut random) = (Reader::new(), fastrand::Rng::with_seed(1));
    for case in 0..24 {
        let (side, spoilt, size) = (["old", "new", ""][random.usize(..3)], random.usize(1..=25), random.usize(..4));
        let mut sets = builds(25, 6);
        sets.iter_mut().filter(|set| set.0 == "new" && set.1 < 8).for_each(|set| set.3 = 1);
        sets.iter_mut().filter(|set| set.0.starts_with(side) && set.1 < spoilt).for_each(|set| set.2 = size);
        // A question that no level has in any form cannot be missed, so its rows are emptied.
        let emptied = (0..spoilt).filter(|_| size == 0 && (side.is_empty() || case % 2 == 0));
        let text = table(sets) + &emptied.map(|q| format!("new,{q},\n").repeat(6)).join("");
        let flags = [&PAIRED[..4], &GATE, &["--rarefy", "--skip-empty", "--out", "o"]].concat();
        let output = reader.score("t.csv", text, &flags);
        assert_ne!(output.code, Some(0), "{spoilt} of `{side}` cut to {size}: {}", output.stderr);
    }
}

#[test]
fn every_replicate_counts_whatever_the_other_levels_have() {
    let with_rep =
        |rep: usize, sets: Vec<Set>| table(sets).lines().skip(1).map(|line| format!("{rep},{line}\n")).join("");
    let collapsed = (0..25).map(|q| ("new", q, 6, 1)).collect();
    let text = format!("rep,system,q,text\n{}{}", with_rep(1, builds(25, 6)), with_rep(2, collapsed));
    gate(&Reader::new(), &text, &["--group", "rep"]).fails(3, &["the gate fails"]);
}

#[test]
fn empty_texts_still_count_as_their_level_and_their_question() {
    let reader = Reader::new();
    let equal = table(builds(25, 6)).replace(",new ", ",old ");
    let empty = |system: &str, questions: std::ops::Range<usize>, each| {
        questions.map(|q| format!("{system},{q},\n").repeat(each)).join("")
    };
    gate(&reader, &(equal.clone() + &empty("third", 0..25, 6)), &["--skip-empty"])
        .fails(3, &["third − old cannot be judged"]);
    gate(&reader, &(equal.clone() + &empty("new", 0..25, 2)), &["--skip-empty"])
        .fails(3, &["50 of the 200 texts of `new`"]);
    gate(&reader, &(equal + &empty("new", 25..29, 6)), &["--skip-empty"]).fails(3, &["4 of 29 pairs are missing"]);
    let some_empty = table((0..25).map(|q| ("new", q, 6, 1))) + &empty("new", 25..29, 6);
    reader
        .score("t.csv", some_empty, &["--group", "q", "--skip-empty", "--fail-above", "1.2"])
        .fails(3, &["could be above"]);
}

#[test]
fn no_build_passes_by_giving_fewer_texts_fewer_questions_or_stock_replies() {
    let reader = Reader::new();
    let fewer = table((0..25).flat_map(|q| [("old", q, 6, 6), ("new", q, 4, 4)]));
    gate(&reader, &fewer, &["--rarefy"]).fails(3, &["accept it with --rarefy 4"]);
    let short = table((0..25).map(|q| ("new", q, if q < 3 { 2 } else { 6 }, 6)));
    reader.score("t.csv", short, &["--group", "q", "--rarefy", "--fail-above", "2.5"]).fails(3, &["the gate fails"]);

    let lacking = table(builds(40, 6).into_iter().filter(|set| set.0 == "old" || set.1 < 25));
    let unpaired = [&["--compare", "system", "--group", "q"], &GATE[..]].concat();
    reader.score("t.csv", lacking, &unpaired).fails(3, &["`new` lacks 15 values of `q`"]);
    let stock = iproduct!(0..25, 0..6).map(|(q, n)| format!("new,{q},Sorry {n}\n")).join("");
    let text = table((0..25).map(|q| ("old", q, 6, 3))) + &stock;
    gate(&reader, &text, &[]).fails(3, &["100% of the texts of `new` are its answer to most questions"]);
}

#[test]
fn an_earlier_pass_outlives_no_error() {
    let reader = Reader::new();
    for (broken, flags) in
        [("system,text\nold,a\n", &[][..]), ("", &["--no-such-flag"]), ("", &["--granularity", "0.5"])]
    {
        gate(&reader, &table(builds(25, 6)).replace(",new ", ",old "), &[]).succeeds();
        gate(&reader, broken, flags).fails(2, &[]);
        assert!(!reader.0.path("gate.json").exists());
    }
}

#[test]
fn answers_to_several_questions_are_pooled_only_on_request() {
    let text = table((0..6).map(|q| ("a", q, 5, 1))).replace(",q,", ",question,");
    assert_refused("t.csv", &text, &[], &["--group question", "--pool"]);
    assert_eq!(Reader::new().score("t.csv", &text, &["--pool"]).sets(), "n 30");
    assert_eq!(Reader::new().score("t.csv", &text, &["--text", "question"]).sets(), "n 30");
    let dataset = table((0..6).map(|q| ("a", q, 1, 1))).replace(",q,", ",question,");
    assert_eq!(Reader::new().score("t.csv", dataset, &[]).sets(), "n 6");
}

#[test]
fn without_pairs_a_questions_replicates_count_once() {
    let reader = Reader::new();
    let rows = iproduct!(["a", "b"], 0..3, 0..8, 0..2)
        .map(|(system, q, rep, n)| format!("{system},{system}{q},{rep},{system}{q}{rep}{n}\n"));
    let text = format!("system,q,rep,text\n{}", rows.collect::<String>());
    for [first, second] in [["q", "rep"], ["rep", "q"]] {
        let output = reader.score("t.csv", &text, &["--compare", "system", "--group", first, "--group", second]);
        assert_eq!(parse_csv(&output.succeeds().says(&["one `q` are averaged"]).stdout)[0]["sets"], "6");
    }
}

#[test]
fn without_pairs_the_levels_still_share_their_ideas() {
    for other_questions in [0, 10] {
        let reader = Reader::new();
        let rows = iproduct!([("a", 0), ("b", other_questions)], 0..3, 0..2)
            .map(|((system, first), q, n)| format!("{system},{},{q} {n}\n", first + q));
        let flags = ["--compare", "system", "--group", "q", "--measure", "ideas", "--out", "o"];
        reader.score("t.csv", format!("system,q,text\n{}", rows.collect::<String>()), &flags).succeeds();
        assert!(parse_csv(&reader.0.read("o/idea_summary.csv")).iter().all(|row| row["only_by"].is_empty()));
    }
}

#[test]
fn copies_are_found_once_and_shown_everywhere() {
    let reader = Reader::new();
    let finding = "up to 33% of the answers repeat an earlier one";
    let rows = iproduct!(0..25, [("old", 6), ("new", 4)], 0..6).map(|(q, (system, distinct), n)| {
        format!("{system},{q},{}\n", fastrand::Rng::with_seed(q * 10 + n % distinct).u64(..))
    });
    gate(&reader, &format!("system,q,text\n{}", rows.collect::<String>()), &[]).fails(3, &[finding]);
    assert!(summary(&reader)["warnings"].to_string().contains(finding));
    assert!(["table.md", "report.json"].iter().all(|file| reader.0.read(&format!("o/{file}")).contains(finding)));
}

#[test]
fn ids_are_not_taken_for_questions() {
    let text = "question_id,text\nobjects-01,a\nobjects-01,b\n";
    assert_refused("t.csv", text, &["--question", "question_id"], &["ids such as `objects-01`", "--group question_id"]);
    assert!(
        !Reader::new().score("t.csv", text, &["--question", "question"]).fails(2, &[]).stderr.contains("question_id")
    );
    Reader::new().score("t.csv", "object,text\nbrick,a\nbrick,b\n", &["--question", "object"]).succeeds();
}

#[test]
fn any_measure_can_lead_the_tables_the_figure_and_the_gate() {
    let reader = Reader::new();
    gate(&reader, &table(builds(25, 2)), &["--headline", "distinct_1"])
        .fails(3, &["`old` is higher in distinct_1", "new − old is −0.2"]);
    assert_eq!(summary(&reader)["measure"], "distinct_1");
    assert!(
        reader.0.read("o/comparison.svg").contains("distinct_1")
            && reader.0.read("o/contrasts_by_measure.csv").contains(",vendi,")
    );
    gate(&reader, &table(builds(25, 2)), &["--headline", "tokens"]).fails(2, &["no value of `tokens` for any set"]);
}

#[test]
fn the_figures_of_any_scored_folder_can_be_drawn_again_at_any_width() {
    let reader = Reader::new();
    for (flags, folder) in [(&PAIRED[..4], "compared"), (&["--group", "system", "--group", "q"], "scored")] {
        reader.score("t.csv", table(builds(3, 2)), &[flags, &["--out", folder]].concat()).succeeds();
        reader.0.divlab(&["figures", folder]).succeeds().says(&["saturation-vendi"]);
        reader.0.divlab(&["figures", folder, "--width", "85"]).succeeds();
        assert!(reader.0.read(&format!("{folder}/custom.svg")).contains("width=\"241"));
    }
}

#[test]
fn the_order_of_rows_changes_no_result() {
    let (reader, mut random) = (Reader::new(), fastrand::Rng::with_seed(1));
    let sets = iproduct!(["old", "new", "third"], 0..8)
        .map(|(system, q)| (system, q, random.usize(9..14), random.usize(4..14)));
    let text = table(sets.filter(|set| (set.0, set.1) != ("third", 3)).collect_vec());
    let mut rows = text.lines().skip(1).collect_vec();
    let results = (0..4).map(|_| {
        random.shuffle(&mut rows);
        let flags = ["--rarefy", "--measure", "ideas,mean_distance,self_bleu"];
        let output = gate(&reader, &format!("system,q,text\n{}", rows.join("\n")), &flags);
        let tables = ["scores", "summary", "contrasts", "contrasts_by_measure"]
            .map(|name| reader.0.read(&format!("o/{name}.csv")));
        // The last decimal depends on the order of a sum.
        let cell = |cell: &str| cell.parse::<f64>().map_or(cell.to_owned(), |value| format!("{value:.3}"));
        let lines = tables.iter().flat_map(|table| table.lines()).map(|line| line.split(',').map(cell).join(","));
        (output.code, lines.sorted().collect_vec(), summary(&reader)["findings"].as_array().unwrap().len())
    });
    let results = results.collect_vec();
    results.iter().for_each(|result| assert_eq!(*result, results[0]));
}
