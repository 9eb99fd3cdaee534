//! What the one runner gives every scenario alike.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use serde_json::json;

use crate::designs;
use crate::lab::{CONFIG, Lab, files_in, parse_csv};
use crate::mock::{Mock, Request, Response};
use crate::money::dry_run_totals;
use crate::roleplay::{actor, shipped, step};
use crate::werewolf::{self, player};

/// Eight questions, games or visits of one scenario.
struct Case {
    name: &'static str,
    respond: fn(&Request) -> Response,
    lab: fn(&Mock) -> Lab,
    texts: &'static str,
    /// One of the files that it would replace.
    table: &'static str,
    /// An edit of the config that asks for less.
    narrowing: [&'static str; 2],
}

const CASES: [Case; 5] = [
    Case {
        name: "sweeps of revisions and candidates",
        respond: Request::good,
        lab: |mock| designs::lab(mock, 8, "revisions = [0, 1]\ncandidates = [1, 2]"),
        texts: "answers.jsonl",
        table: "scores.csv",
        narrowing: ["revisions = [0, 1]", "revisions = [1]"],
    },
    Case {
        name: "study",
        respond: Request::good,
        lab: |mock| edited(Lab::new(mock, 8), |lab| lab.embed_with(mock)),
        texts: "answers.jsonl",
        table: "scores.csv",
        narrowing: ["rounds = 2", "rounds = 1"],
    },
    Case {
        name: "werewolf",
        respond: player,
        lab: |mock| werewolf::lab_with(mock, "games = 8"),
        texts: "utterances.jsonl",
        table: "talk.csv",
        narrowing: ["games = 8", "games = 7"],
    },
    Case {
        name: "trpg",
        respond: actor,
        lab: |mock| edited(shipped("trpg", mock), |lab| lab.edit(CONFIG, "games = 2", "games = 8")),
        texts: "utterances.jsonl",
        table: "measures.csv",
        narrowing: ["games = 8", "games = 7"],
    },
    Case {
        name: "village",
        respond: actor,
        lab: |mock| {
            let smaller =
                [("replicates = 1", "replicates = 8"), ("residents = 3", "residents = 2"), ("days = 2", "days = 1")];
            edited(shipped("village", mock), |lab| {
                smaller.iter().fold(lab, |lab, (from, to)| lab.edit(CONFIG, from, to))
            })
        },
        texts: "utterances.jsonl",
        table: "measures.csv",
        narrowing: ["replicates = 8", "replicates = 7"],
    },
];

fn edited(lab: Lab, edit: impl FnOnce(&Lab) -> &Lab) -> Lab {
    edit(&lab);
    lab
}

/// The share of episodes that `divlab status` counts as complete.
fn complete_share(lab: &Lab) -> f64 {
    let status = lab.divlab(&["status", "results/test"]).succeeds().stdout;
    let rows = status.split("\n\n").nth(1).unwrap().lines().skip(1);
    let numbers =
        rows.map(|row| row.split_whitespace().skip(1).map(|cell| cell.parse().unwrap()).collect::<Vec<f64>>());
    let (all, complete) = numbers.fold((0.0, 0.0), |(all, complete), row| (all + row[0], complete + row[1]));
    complete / all
}

#[test]
fn every_scenario_goes_through_the_same_lifecycle() {
    for Case { name, respond, lab: new_lab, texts, table, narrowing: [wide, narrow] } in CASES {
        let mock = Mock::start(respond);
        let whole = new_lab(&mock);
        whole.experiment(&["--offline", "--out", "typo"]).fails(2, &["no journal to replay"]);
        whole
            .write(&format!("mine/{table}"), "my own")
            .experiment(&["--out", "mine"])
            .fails(2, &[table, "would replace"]);
        assert!(dry_run_totals(&whole)[0] > 0.0, "{name}");
        assert_eq!(
            (mock.count(), files_in(&whole.path("")).keys().any(|file| file.contains("typo"))),
            (0, false),
            "{name}"
        );
        assert_eq!(whole.read(&format!("mine/{table}")), "my own");

        whole.generate().succeeds().says(&["A new run"]);
        let calls = mock.count();
        let first_prompt = whole.divlab(&["show", "results/test"]).succeeds().prints(&["[user]", "[reply]"]).stdout;
        assert!(!first_prompt.contains("not asked yet"), "{name}");
        assert!(!whole.experiment(&[]).succeeds().says(&["Resuming the run"]).stderr.contains(".draft"));
        assert_eq!(dry_run_totals(&whole)[0], 0.0, "{name}");
        assert!(
            whole.result("versions.json").contains("served_as")
                && whole.result("report.html").contains("Settings and cost")
        );

        let halved = Mock::start(respond);
        let lab = new_lab(&halved);
        let limit = format!("max_calls = {}", calls / 2);
        lab.run_setting(&limit).generate().fails(1, &["`max_calls`", "Unfinished: "]);
        let share = complete_share(&lab);
        assert!((0.3..=0.63).contains(&share), "{name} finished {share} of its episodes with half of its calls");
        lab.edit(CONFIG, &limit, "").generate().succeeds();
        assert_eq!((halved.count(), lab.result(texts)), (calls, whole.result(texts)), "{name}");
        lab.edit(CONFIG, wide, narrow).generate().succeeds().says(&["holds more than this config", "0 new calls"]);

        let sharded = Mock::start(respond);
        let lab = new_lab(&sharded);
        lab.experiment(&["--generate-only", "--shard", "0/2"]).succeeds();
        assert!((1..calls).contains(&sharded.count()), "{name}");
        lab.experiment(&["--generate-only", "--shard", "1/2"]).succeeds();
        lab.experiment(&["--generate-only", "--offline"]).succeeds();
        assert_eq!((sharded.count(), lab.result(texts)), (calls, whole.result(texts)), "{name}");
    }
}

#[test]
fn a_dry_run_with_retry_failed_counts_the_calls_to_come() {
    for Case { name, respond, lab: new_lab, .. } in CASES {
        // Requests race each other, so the one to refuse is chosen by what it holds, and not by when it arrives.
        let calm = Mock::start(respond);
        new_lab(&calm).generate().succeeds();
        let refused = calm.requests().iter().map(Request::fingerprint).min().unwrap();
        let refuses = AtomicBool::new(true);
        let mock = Mock::start(move |request| match request.fingerprint() == refused && refuses.swap(false, SeqCst) {
            true => Response::json(400, json!({"error": {"code": "content_filter", "message": "Filtered"}})),
            false => respond(request),
        });
        let lab = new_lab(&mock);
        lab.generate().fails(1, &["--retry-failed"]);
        let calls_to_come = |flags: &[&str]| {
            let estimate = lab.experiment(&[&["--dry-run", "--generate-only"], flags].concat()).succeeds().stdout;
            estimate.lines().last().unwrap().split_whitespace().nth(1).unwrap().parse::<f64>().unwrap()
        };
        assert_eq!(calls_to_come(&[]), 0.0, "{name}");
        let (estimate, before) = (calls_to_come(&["--retry-failed"]), mock.count());
        lab.experiment(&["--generate-only", "--retry-failed"]).succeeds();
        let made = (mock.count() - before) as f64;
        assert!((0.5..=2.0).contains(&(estimate / made)), "{name}: {estimate} for {made}");
    }
}

#[test]
fn games_that_the_judge_fails_on_stay_in_the_tables_without_a_label() {
    let mock =
        Mock::start(|request| if step(request) == "verdict" { request.saying("No JSON") } else { actor(request) });
    let lab = shipped("trpg", &mock);
    lab.model_setting("[judge]\nmodel = \"gpt-4o\"")
        .experiment(&[])
        .fails(1, &["6 of 6 games finished", "no label for 6 games"]);
    let games = lab.csv("games.csv");
    assert!(
        games.len() == 6
            && games.iter().all(|game| game["finished"] == "true" && game["success_model_labelled"].is_empty())
    );
    assert_eq!(lab.csv("measures.csv").iter().filter(|row| row["measure"] == "npc_vendi").count(), 6);
}

#[test]
fn a_scenarios_key_at_the_top_of_the_file_is_sent_to_its_table() {
    let mock = Mock::good();
    for name in ["trpg", "village"] {
        let lab = shipped(name, &mock);
        lab.run_setting("conditions = [\"full\"]").generate().fails(2, &["line 1", &format!("belongs under [{name}]")]);
    }
}

#[test]
fn equal_differences_get_no_test() {
    let lab = Lab::empty();
    let rows = ["q1", "q2"]
        .map(|question| format!("a,{question},one\na,{question},two\nb,{question},one\nb,{question},one\n"));
    let mock = Mock::good();
    let flags = ["--compare", "system", "--pair", "question", "--embedder", "e", "--base-url", &mock.url()];
    lab.write("t.csv", format!("system,question,text\n{}", rows.concat()));
    let row = parse_csv(&lab.divlab(&[&["score", "t.csv"], &flags[..]].concat()).succeeds().stdout).remove(0);
    assert!(row["difference"].parse::<f64>().unwrap() > 0.1);
    assert!(
        ["p", "p_holm", "p_wilcoxon", "ci_low", "adjusted_ci_low"].iter().all(|column| row[*column].is_empty()),
        "{row:?}"
    );
}

#[test]
fn players_whose_names_differ_only_in_punctuation_get_logs_of_their_own() {
    let lab = Lab::empty();
    let players =
        ["a.b", "a_b"].map(|name| format!("[[players]]\nname = \"{name}\"\nstrategy = \"random\"\n")).concat();
    let head = "scenario = \"werewolf\"\nname = \"test\"\nseed = 1\n[werewolf]\ngames = 2\nlineup = \"self-play\"\n";
    lab.write(CONFIG, format!("{head}{players}")).generate().succeeds();
    let logs = files_in(&lab.path("results/test/logs")).into_values().map(|log| String::from_utf8(log).unwrap());
    let of_first: Vec<bool> = logs.map(|log| log.contains("a.b")).collect();
    assert_eq!((of_first.len(), of_first.iter().filter(|&&is_first| is_first).count()), (4, 2));

    // No model was called, so the folder has no journal, and a copy from git has no locks either.
    std::fs::remove_dir_all(lab.path("results/test/locks")).unwrap();
    lab.experiment(&["--offline"]).succeeds();
}

#[test]
fn generating_again_keeps_the_judges_labels_and_the_report() {
    let mock = Mock::start(actor);
    let lab = shipped("trpg", &mock);
    lab.model_setting("[judge]\nmodel = \"gpt-4o\"").experiment(&[]).succeeds();
    let before = [lab.result("games.csv"), lab.result("report.html")];
    lab.generate().succeeds();
    assert_eq!([lab.result("games.csv"), lab.result("report.html")], before);
}
