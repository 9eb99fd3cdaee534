//! `divlab score` on run folders.

use itertools::Itertools;

use crate::lab::{CONFIG, Lab, Output, number, parse_csv};
use crate::mock::Mock;

fn score(lab: &Lab, mock: &Mock, words: &str) -> Output {
    let words = format!("score {words} --embedder e --base-url {}", mock.url());
    lab.divlab(&words.split(' ').collect_vec())
}

#[test]
fn a_run_gets_its_own_scores_and_contrasts_again() {
    let mock = Mock::good();
    let lab = Lab::new(&mock, 3);
    lab.embed_with(&mock).experiment(&[]).succeeds();
    let is_last = |row: &std::collections::HashMap<String, String>| row["round"] == "2" && row["scope"] == "cumulative";

    let again = parse_csv(&score(&lab, &mock, "results/test").succeeds().stdout);
    let own = lab.csv("scores.csv").into_iter().filter(is_last).collect_vec();
    assert_eq!((again.len(), own.len()), (9, 9));
    for (again, own) in again.iter().zip(&own) {
        assert_eq!(again["run"], "test");
        for column in ["condition", "question_id", "n", "vendi", "vendi_adjusted"] {
            assert_eq!(again[column], own[column], "{column}");
        }
    }
    let again = parse_csv(&score(&lab, &mock, "results/test --compare condition").succeeds().stdout).remove(0);
    let own = lab.csv("contrasts.csv").into_iter().find(is_last).unwrap();
    assert!(["a", "b", "difference", "p"].iter().all(|&column| again[column] == own[column]), "{again:?} {own:?}");
}

#[test]
fn runs_are_paired_by_their_questions_texts_and_only_under_like_settings() {
    let mock = Mock::good();
    let lab = Lab::new(&mock, 3);
    lab.experiment(&["--generate-only", "--out", "old/run"]).succeeds();
    // The same ids now stand for other questions.
    lab.edit("questions.jsonl", "topic 1", "topic 4").edit(CONFIG, "seed = 1", "seed = 2");
    lab.experiment(&["--generate-only", "--out", "new/run"]).succeeds();
    let compared =
        score(&lab, &mock, "old/run new/run --compare run").succeeds().says(&["averaged over the condition"]);
    let row = parse_csv(&compared.stdout).remove(0);
    assert_eq!((&*row["a"], &*row["b"], number(&row, "pairs")), ("old/run", "new/run", 2.0));

    lab.run_setting("conditions = [\"single\"]").experiment(&["--generate-only", "--out", "few"]).succeeds();
    score(&lab, &mock, "few new/run --compare run").fails(2, &["`few` has the condition single, but", "--where"]);
    let same = score(&lab, &mock, "few new/run --compare run --where condition=single").succeeds();
    assert_eq!(number(&parse_csv(&same.stdout)[0], "difference"), 0.0);

    score(&lab, &mock, "few ./few").fails(2, &["named twice"]);
    score(&lab, &mock, "few questions.jsonl").fails(2, &["no run folder"]);
    lab.edit("few/answers.jsonl", "\"q1\"", "\"q9\"");
    score(&lab, &mock, "few").fails(2, &["answers.jsonl", "line 1"]);
}
