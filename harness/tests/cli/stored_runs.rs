//! Run folders that a release made, which every later version must open whole. Those named after a scenario alone come
//! from real models, and the rest from mocks.

use std::collections::BTreeMap;
use std::fs;

use divlab_embed::{DEFAULT_MODEL, Embedder};
use itertools::Itertools;

use crate::lab::{Lab, Running, files_in, number, parse_csv, repository};

/// Vectors differ in their last bits between processors.
const SCORE_TOLERANCE: f64 = 1e-4;

/// A p-value is held to a share of itself, since it may be far below any fixed tolerance.
const P_TOLERANCE: f64 = 1e-2;

type Files = BTreeMap<String, Vec<u8>>;

/// A lab with a copy of the run in `folder`, and that run's files.
fn open(folder: &str) -> (Lab, Files) {
    let (lab, folder) = (Lab::empty(), repository(folder));
    lab.copy_in(&folder, "results/test").divlab(&["status", "results/test"]).succeeds();
    (lab, files_in(&folder))
}

/// Leaves only what cannot be made again, and makes the rest.
fn replay(lab: &Lab, flags: &[&str]) {
    for file in files_in(&lab.path("results/test")).into_keys() {
        if !file.starts_with("journal/") && !file.starts_with("inputs/") {
            fs::remove_file(lab.path(&format!("results/test/{file}"))).unwrap();
        }
    }
    let command = ["experiment", "results/test/inputs/config.toml", "--out", "results/test", "--offline"];
    lab.divlab(&[&command, flags].concat()).succeeds();
}

#[track_caller]
fn assert_same_bytes(lab: &Lab, stored: &Files, ending: &str, count: usize) {
    let files: Vec<_> =
        stored.iter().filter(|(file, _)| file.ends_with(ending) && !file.starts_with("journal/")).collect();
    assert_eq!(files.len(), count, "files that end in {ending}");
    for (file, content) in files {
        assert!(lab.result(file).as_bytes() == content, "{file} has changed");
    }
}

/// A table may gain columns and measures, and must keep its rows and values.
#[track_caller]
fn assert_same_tables(lab: &Lab, stored: &Files) {
    for (file, content) in stored.iter().filter(|(file, _)| file.ends_with(".csv")) {
        let (before, mut after) = (parse_csv(str::from_utf8(content).unwrap()), lab.csv(file));
        after.retain(|row| {
            row.get("measure")
                .is_none_or(|name| !["vendi_adjusted", "ideas", "cost", "valid_ideas"].contains(&name.as_str()))
        });
        assert_eq!(after.len(), before.len(), "rows of {file}");
        for (before, after) in before.iter().zip(&after) {
            for (column, then) in before {
                let now = &after[column];
                let is_close = now.parse::<f64>().ok().zip(then.parse::<f64>().ok()).is_some_and(|(now, then)| {
                    let is_p = column == "p" || column.starts_with("p_");
                    (now - then).abs() < if is_p { P_TOLERANCE * then } else { SCORE_TOLERANCE }
                });
                // Equal differences once got an interval of no width, which claimed certainty. Now they get no test.
                let is_withdrawn =
                    file.starts_with("contrasts") && before["ci_low"] == before["ci_high"] && now.is_empty();
                assert!(now == then || is_close || is_withdrawn, "{file}, {column}: {then} is now {now}");
            }
        }
    }
}

#[test]
fn runs_stored_in_format_1_give_the_same_texts_and_tables() {
    for (scenario, text_files, logs) in [
        ("study", 3, 0),
        ("study-judge-paid-embedder", 4, 0),
        ("werewolf", 1, 2),
        ("werewolf-judge-voting", 1, 6),
        ("werewolf-remote", 1, 1),
        ("trpg", 1, 0),
        ("trpg-judge", 1, 0),
        ("village", 2, 0),
    ] {
        let (lab, stored) = open(&format!("harness/tests/fixtures/format-1/{scenario}"));
        lab.divlab(&["figures", "results/test"]).succeeds().says(&[".svg"]);
        replay(&lab, &[]);
        assert_same_bytes(&lab, &stored, ".jsonl", text_files);
        assert_same_bytes(&lab, &stored, ".log", logs);
        assert_same_tables(&lab, &stored);
    }
}

#[test]
fn the_published_studies_give_their_figures_and_their_answers_byte_for_byte() {
    // Only one is small enough to be scored again here, which replays its judge too.
    for (study, flags, figures, text_files, answers) in [
        ("matched", &["--generate-only"][..], 9, 3, 7200),
        ("matched-by-k", &["--generate-only"], 9, 3, 4680),
        ("smollm3", &["--generate-only"], 9, 3, 8100),
        ("smollm3-paper-layout", &[], 9, 4, 720),
        ("smollm2", &["--generate-only"], 6, 3, 2700),
    ] {
        let (lab, stored) = open(&format!("results/{study}"));
        fs::remove_dir_all(lab.path("results/test/figures")).unwrap();
        lab.divlab(&["figures", "results/test"]).succeeds();
        assert_same_bytes(&lab, &stored, ".svg", figures);

        replay(&lab, flags);
        assert_same_bytes(&lab, &stored, ".jsonl", text_files);
        assert_eq!(lab.answers().len(), answers, "{study}");
    }
}

#[test]
fn the_published_configs_ask_for_just_the_replies_that_are_stored() {
    for (config, study) in [
        ("matched", "matched"),
        ("matched-by-k", "matched-by-k"),
        ("smollm3", "smollm3"),
        ("smollm3-paper-layout", "smollm3-paper-layout"),
        ("study", "smollm2"),
    ] {
        let (lab, stored) = open(&format!("results/{study}"));
        let config = repository(&format!("results/{config}.toml"));
        lab.divlab(&["experiment", config.to_str().unwrap(), "--out", "results/test", "--offline", "--generate-only"])
            .succeeds();
        assert_same_bytes(&lab, &stored, "answers.jsonl", 1);
    }
}

#[test]
fn the_matched_study_has_all_its_questions_and_lengths_within_a_fifth_of_each_other() {
    let mut questions = BTreeMap::new();
    for study in ["matched", "matched-by-k"] {
        let rows = parse_csv(&fs::read_to_string(repository(&format!("results/{study}/summary.csv"))).unwrap());
        for (_, rows) in rows.iter().into_group_map_by(|row| [&row["k"], &row["round"], &row["scope"]]) {
            let (shortest, longest) = rows.iter().map(|row| number(row, "words")).minmax().into_option().unwrap();
            assert!(longest <= 1.2 * shortest, "{rows:?}");
        }
        questions.extend(rows.iter().map(|row| (number(row, "k") as usize, number(row, "questions") as usize)));
    }
    assert_eq!(Vec::from_iter(questions), [(2, 30), (4, 300), (8, 30), (16, 30)]);
}

#[test]
fn a_stored_run_resumes_with_no_call_from_a_config_that_names_no_set() {
    let (lab, stored) = open("harness/tests/fixtures/format-1/study-judge-paid-embedder");
    let config = lab.result("inputs/config.toml");
    let (_, without_heading) = config.split_once('\n').unwrap();
    assert!(!config.contains("set = "));
    // With this limit, a call for a reply or a vector would stop the run instead of being sent.
    lab.write("results/test/inputs/mine.toml", format!("max_calls = 1\n{without_heading}"));
    lab.divlab(&["experiment", "results/test/inputs/mine.toml", "--out", "results/test"])
        .succeeds()
        .says(&["0 new calls"]);
    assert_same_bytes(&lab, &stored, "answers.jsonl", 1);
    assert!(lab.csv("scores.csv").iter().all(|row| row["perspective_share"].is_empty()));
}

#[test]
fn the_published_scenarios_give_the_utterances_of_their_transcripts() {
    for scenario in ["trpg", "werewolf", "village"] {
        let (lab, stored) = open(&format!("results/scenarios/{scenario}"));
        replay(&lab, &["--generate-only"]);
        assert_same_bytes(&lab, &stored, ".jsonl", 1);
        let letters = |text: &str| text.replace(char::is_whitespace, "");
        let transcript = letters(str::from_utf8(&stored["transcript.txt"]).unwrap());
        let said = lab.rows("utterances.jsonl");
        let mut first = said.iter().take_while(|row| row["condition"] == said[0]["condition"]);
        assert!(first.all(|row| transcript.contains(&letters(row["text"].as_str().unwrap()))), "{scenario}");
    }
}

#[test]
fn a_sample_of_the_published_studies_scores_follows_from_their_answers() {
    let embedder = Embedder::load(DEFAULT_MODEL).unwrap();
    for (study, sample_size) in
        [("matched", 36), ("matched-by-k", 11), ("smollm3", 22), ("smollm3-paper-layout", 4), ("smollm2", 18)]
    {
        let lab = Lab::empty();
        lab.copy_in(&repository(&format!("results/{study}")), "results/test");
        let answers = lab.answers();
        let scores = lab.csv("scores.csv");
        let sample: Vec<_> = scores.iter().filter(|row| row["embedder"] == DEFAULT_MODEL).step_by(101).collect();
        assert_eq!(sample.len(), sample_size);
        for row in sample {
            let is_scored = |answer: &&serde_json::Value| {
                let (round, last) = (answer["round"].as_f64().unwrap(), number(row, "round"));
                ["model", "condition", "question_id"].iter().all(|key| answer[key] == row[*key])
                    && answer["k"].as_f64() == Some(number(row, "k"))
                    && (round == last || round < last && row["scope"] == "cumulative")
            };
            let texts: Vec<&str> =
                answers.iter().filter(is_scored).map(|answer| answer["text"].as_str().unwrap()).collect();
            let score = vendi::score(&embedder.embed(&texts).unwrap().vectors).unwrap();
            assert!((score - number(row, "vendi")).abs() < SCORE_TOLERANCE, "{score} for {row:?}");
        }
    }
}

#[test]
fn a_game_typed_in_format_1_continues_with_no_call() {
    for scenario in ["trpg", "village"] {
        let lab = Lab::empty();
        lab.copy_in(&repository(&format!("harness/tests/fixtures/format-1/{scenario}-typed")), "results/test");
        // With this limit, a call that the journal lacks would stop the game instead of being sent.
        let config = "results/test/inputs/config.toml";
        lab.write(config, format!("max_calls = 1\n{}", lab.read(config)));
        let journal = files_in(&lab.path("results/test/journal"));
        let screen = Running::start(&mut lab.command(&["play", config, "--out", "results/test"])).finish();
        screen.succeeds().prints(&[": I knock twice.", ": I ask about the tide."]).says(&["Saved in"]);
        assert!(files_in(&lab.path("results/test/journal")) == journal);
    }
}
