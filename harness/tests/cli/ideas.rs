//! Ideas, contributions, overlap and saturation. The texts are model-written.

use std::collections::HashMap;

use serde_json::json;

use crate::lab::{CONFIG, Lab, number};
use crate::mock::Mock;
use crate::reader::{Reader, assert_refused};

type Rows = Vec<HashMap<String, String>>;

fn read(lab: &Lab, file: &str) -> Rows {
    crate::lab::parse_csv(&lab.read(file))
}

/// The cells of `columns` in each row, with `|` between the rows.
fn cells(rows: &Rows, columns: &[&str]) -> String {
    let row = |row: &HashMap<String, String>| columns.iter().map(|name| &*row[*name]).collect::<Vec<_>>().join(",");
    rows.iter().map(row).collect::<Vec<_>>().join("|")
}

#[test]
fn an_agent_that_rewords_another_gains_less_than_chance_and_an_original_one_most() {
    let agents = [
        (
            "first",
            ["Use it to hold a door open.", "Put it on papers so they do not blow away.", "Build a garden wall."],
        ),
        (
            "echo",
            ["Hold a door open with it.", "Stop papers from blowing away with it.", "Make a wall for the garden."],
        ),
        ("usual", ["Use it as a doorstop.", "Lift it for exercise.", "Lay a garden path."]),
        (
            "original",
            ["Grind it into red paint pigment.", "Heat it to warm a bed.", "Sink it in the toilet tank to save water."],
        ),
    ];
    let question = "What else could a brick be for?";
    let lines = agents.map(|(agent, texts)| format!("{}\n", json!({"q": question, "agent": agent, "text": texts})));
    let lab = Lab::empty();
    lab.write("t.jsonl", lines.concat())
        .divlab(&["score", "t.jsonl", "--group", "q", "--question", "q", "--speaker", "agent", "--measure", "ideas"])
        .succeeds();

    let rows = read(&lab, "results/t-by-agent/contributions.csv");
    assert_eq!(cells(&rows, &["speaker"]), "first|echo|usual|original");
    let gain = |index: usize| number(&rows[index], "gain");
    assert!([0, 2].into_iter().all(|other| gain(1) < gain(other) && gain(other) < gain(3)), "{rows:?}");
    assert!(number(&rows[1], "excess_gain") < 0.0 && number(&rows[3], "excess_gain") > 0.0);
    assert!(number(&rows[1], "own_ideas") == 0.0 && number(&rows[3], "own_ideas") > 0.0);

    let ideas = read(&lab, "results/t-by-agent/idea_summary.csv");
    assert_eq!(["texts", "first_by"].map(|name| &ideas[0][name]), ["3", "agent first"]);
    assert!(ideas[0]["typical_text"].contains("door"));
}

/// At this granularity, only equal texts are one idea.
const EXACT: [&str; 4] = ["--measure", "ideas", "--granularity", "0.001"];

#[test]
fn a_comparison_sorts_both_systems_texts_together() {
    let table =
        "system,pair,text\nx,1,a\ny,1,b\nx,1,b\ny,1,c\nx,1,a\ny,1,d\ny,2,e\ny,2,e\ny,2,e\nx,2,e\nx,2,f\nx,2,f\n";
    let reader = Reader::new();
    reader
        .score("t.csv", table, &[&EXACT[..], &["--compare", "system", "--pair", "pair", "--out", "o"]].concat())
        .succeeds();
    let file = |name: &str, columns: &[&str]| cells(&read(&reader.0, &format!("o/{name}.csv")), columns);

    assert_eq!(file("scores", &["system", "pair", "ideas"]), "x,1,2|y,1,3|y,2,1|x,2,2");
    assert!(file("ideas", &["system", "text", "idea"]).starts_with("x,a,1|y,b,2|x,b,2|y,c,3|x,a,1|y,d,4|y,e,1|"));
    assert!(
        file("idea_summary", &["typical_text", "texts", "first_by", "only_by"]).starts_with("a,2,x,x|b,2,y,|c,1,y,y|")
    );
    assert_eq!(
        file("overlap", &["a", "b", "shared_ideas", "only_a", "only_b", "overlap"]),
        "x,y,1.000000,1.000000,1.000000,0.375000"
    );
    assert!(file("saturation", &["system", "n", "ideas"]).starts_with("x,1,1.000000|x,2,1.666667|x,3,2.000000|y,1,"));

    // A later command leaves nothing of the earlier one beside its own files.
    reader.score("t.csv", table, &["--group", "pair", "--out", "o"]).succeeds();
    let left: Vec<String> = crate::lab::files_in(&reader.0.path("o")).into_keys().collect();
    assert_eq!(
        left,
        [
            ".divlab-files",
            "duplicates.csv",
            "report.html",
            "report.json",
            "saturation-vendi.pdf",
            "saturation-vendi.png",
            "saturation-vendi.svg",
            "saturation.csv",
            "scores.csv"
        ]
    );
}

#[test]
fn a_users_columns_and_files_are_never_replaced() {
    let reader = Reader::new();
    let flags = [&EXACT[..], &["--group", "idea", "--out", "o"]].concat();
    reader.0.write("o/ideas.csv", "mine");
    reader.score("t.csv", "idea,text\n7,=a\n7,b\n", &flags).fails(2, &["ideas.csv", "stands in the way"]);
    std::fs::remove_file(reader.0.path("o/ideas.csv")).unwrap();
    reader.score("t.csv", "idea,text\n7,=a\n7,b\n", &flags).succeeds();
    assert_eq!(cells(&read(&reader.0, "o/ideas.csv"), &["group_idea", "text", "idea"]), "7,'=a,1|7,b,2");
}

#[test]
fn what_cannot_be_done_is_refused_before_any_text_is_embedded() {
    let table = "agent,text\nx,a\ny,b\n";
    assert_refused("t.csv", table, &["--group", "agent", "--speaker", "agent"], &["only one `agent`"]);
    assert_refused("t.csv", table, &["--granularity", "0.3"], &["--measure ideas"]);
}

#[test]
fn an_experiment_breaks_its_conditions_down_over_the_trials_that_all_have_finished() {
    let mock = Mock::good();
    let lab = Lab::new(&mock, 2);
    lab.edit(CONFIG, "rounds = 2", "rounds = 2\nconditions = []");
    let supplied = [("x", "q1", "a b a c"), ("y", "q1", "a a d d"), ("x", "q2", "e f g h"), ("y", "q2", "e e")];
    for name in ["x", "y"] {
        let rows = supplied.iter().filter(|row| row.0 == name).flat_map(|(_, question, texts)| {
            texts.split(' ').enumerate().map(move |(index, text)| format!("{question},{},{text}\n", index / 2 + 1))
        });
        lab.write(&format!("{name}.csv"), format!("question_id,round,text\n{}", rows.collect::<String>()));
        lab.model_setting(&format!("[[condition]]\nname = \"{name}\"\nanswers = \"{name}.csv\""));
    }
    lab.embed_with(&mock).model_setting("granularity = 0.001").experiment(&[]).fails(1, &["lacks round 2"]);

    let cumulative: Rows = lab.csv("scores.csv").into_iter().filter(|row| row["scope"] == "cumulative").collect();
    assert_eq!(cells(&cumulative, &["ideas"]), "2|3|2|4|1|2|1");
    assert_eq!(
        cells(&lab.csv("idea_summary.csv"), &["question_id", "typical_text", "only_by"]),
        "q1,a,|q1,b,x|q1,c,x|q1,d,y"
    );
    assert_eq!(cells(&lab.csv("overlap.csv"), &["questions", "overlap"]), "1,0.250000");
    assert!(
        cells(&lab.csv("saturation.csv"), &["n", "ideas"]).starts_with("1,1.000000|2,2.000000|3,2.000000|4,3.000000|")
    );
    assert_eq!(
        cells(&lab.csv("contributions.csv"), &["condition", "by", "speaker", "own_ideas"]),
        "x,agent,1,1.000000|x,agent,2,2.000000|y,agent,1,0.000000|y,agent,2,0.000000"
    );
}
