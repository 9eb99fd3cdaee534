//! One run, split over processes.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use crate::lab::{CALLS_PER_QUESTION, CONFIG, Lab, Running, files_in, wait_until};
use crate::mock::Mock;

#[test]
fn shards_in_one_folder_or_in_copied_ones_merge_into_the_run_of_one_process() {
    let reference = Mock::good();
    let whole = Lab::new(&reference, 6);
    whole.experiment(&[]).succeeds();

    for folders in [["results/test"; 3], ["a", "b", "c"]] {
        let mock = Mock::good();
        let lab = Lab::new(&mock, 6);
        let start =
            |(shard, out)| Running::start(&mut lab.command(&["experiment", CONFIG, "--shard", shard, "--out", out]));
        let running: Vec<Running> = ["0/3", "1/3", "2/3"].into_iter().zip(folders).map(start).collect();
        running.into_iter().for_each(|shard| drop(shard.finish().succeeds()));
        assert!(!lab.path(folders[0]).join("answers.jsonl").exists());
        folders.iter().for_each(|folder| _ = lab.copy_in(&lab.path(folder), "results/test"));

        let cache = files_in(&lab.path("results/test/cache"));
        lab.experiment(&["--offline"]).succeeds();
        assert!(files_in(&lab.path("results/test/cache")) == cache, "the merge embedded something");
        assert_eq!((mock.count(), lab.answers()), (6 * CALLS_PER_QUESTION, whole.answers()));
        let vendi =
            |lab: &Lab| lab.csv("scores.csv").iter().map(|row| row["vendi"].parse().unwrap()).collect::<Vec<f64>>();
        assert!(vendi(&lab).iter().zip(vendi(&whole)).all(|(a, b)| (a - b).abs() < 1e-4));
    }
}

#[test]
fn of_two_copies_of_the_same_work_the_earlier_stands_whole() {
    let mock =
        Mock::start(|request| request.saying(&request.good_json().replace(".\"", &format!(" {}.\"", request.index))));
    let lab = Lab::new(&mock, 2);
    lab.generate().succeeds();
    let answers = lab.answers();
    lab.experiment(&["--generate-only", "--out", "later"]).succeeds();
    lab.copy_in(&lab.path("later/journal"), "results/test/journal").generate().succeeds().says(&["0 new calls"]);
    assert_eq!((lab.answers(), lab.usage("calls")), (answers, 4.0 * CALLS_PER_QUESTION as f64));
}

#[test]
fn shards_share_one_budget() {
    let mock = Mock::good();
    let lab = Lab::new(&mock, 20);
    lab.run_setting("max_calls = 100");
    for shard in ["0/2", "1/2", "0/3", "1/3", "2/3"] {
        lab.experiment(&["--generate-only", "--shard", shard]).fails(1, &["`max_calls`"]);
        assert!(mock.count() <= 100 && (shard != "0/2" || mock.count() < 80));
    }
    assert!(mock.count() >= 98);
}

#[test]
fn work_that_overlaps_with_a_running_shard_is_kept_out() {
    let open = Arc::new(AtomicBool::new(false));
    let gate = open.clone();
    let mock = Mock::start(move |request| {
        wait_until(|| gate.load(SeqCst));
        request.good()
    });
    let lab = Lab::new(&mock, 10);
    let running = Running::start(lab.generation().args(["--shard", "0/2"]));
    wait_until(|| mock.count() > 0);
    for flags in [&["--shard", "0/2"][..], &["--shard", "1/3"], &[]] {
        Running::start(lab.generation().args(flags)).finish().fails(1, &["another divlab"]);
    }
    open.store(true, SeqCst);
    running.finish().succeeds();
    lab.experiment(&["--shard", "2/2"]).fails(2, &["I from 0 to N-1"]);
}
