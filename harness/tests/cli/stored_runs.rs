//! Run folders that real models made, which every later version must open whole.

use std::collections::BTreeMap;
use std::fs;

use crate::lab::{Lab, files_in, parse_csv, repository};

/// Vectors differ in their last bits between processors.
const SCORE_TOLERANCE: f64 = 1e-4;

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

/// A table may gain columns, and must keep its rows and values.
#[track_caller]
fn assert_same_tables(lab: &Lab, stored: &Files) {
    for (file, content) in stored.iter().filter(|(file, _)| file.ends_with(".csv")) {
        let (before, after) = (parse_csv(str::from_utf8(content).unwrap()), lab.csv(file));
        assert_eq!(after.len(), before.len(), "rows of {file}");
        for (before, after) in before.iter().zip(&after) {
            for (column, then) in before {
                let now = &after[column];
                let gap = now.parse::<f64>().ok().zip(then.parse::<f64>().ok()).map(|(now, then)| (now - then).abs());
                assert!(
                    now == then || gap.is_some_and(|gap| gap < SCORE_TOLERANCE),
                    "{file}, {column}: {then} is now {now}"
                );
            }
        }
    }
}

#[test]
fn runs_stored_in_format_1_give_the_same_texts_and_tables() {
    for (scenario, text_files, logs) in [("study", 3, 0), ("werewolf", 1, 2), ("trpg", 1, 0), ("village", 2, 0)] {
        let (lab, stored) = open(&format!("harness/tests/fixtures/format-1/{scenario}"));
        lab.divlab(&["figures", "results/test"]).succeeds().says(&[".svg"]);
        replay(&lab, &[]);
        assert_same_bytes(&lab, &stored, ".jsonl", text_files);
        assert_same_bytes(&lab, &stored, ".log", logs);
        assert_same_tables(&lab, &stored);
    }
}

#[test]
fn the_published_study_gives_its_figures_and_its_answers_byte_for_byte() {
    let (lab, stored) = open("results/smollm2");
    fs::remove_dir_all(lab.path("results/test/figures")).unwrap();
    lab.divlab(&["figures", "results/test"]).succeeds();
    assert_same_bytes(&lab, &stored, ".svg", 6);

    replay(&lab, &["--generate-only"]);
    assert_same_bytes(&lab, &stored, ".jsonl", 3);
    assert_eq!(lab.answers().len(), 2700);
}
