//! Agents that revise their drafts, and conditions that keep the most varied of their candidates.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use itertools::Itertools;
use serde_json::json;

use crate::lab::{CONFIG, Lab, Running, number, wait_until};
use crate::mock::{Mock, Request};
use crate::money::dry_run_totals;

const SMALL_EMBEDDER: &str = "sentence-transformers/all-MiniLM-L6-v2";

/// Only the condition `mine` runs. Its table is the last, and has these `keys`.
pub fn lab(mock: &Mock, questions: usize, keys: &str) -> Lab {
    let lab = Lab::new(mock, questions);
    lab.run_setting("conditions = []").model_setting("prices = { input = 1, output = 2 }");
    lab.model_setting(&format!(
        "[scoring]\nembedders = [\"{SMALL_EMBEDDER}\"]\n[[condition]]\nname = \"mine\"\n{keys}"
    ));
    lab
}

fn texts(lab: &Lab) -> Vec<String> {
    lab.answers().iter().map(|row| row["text"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn agents_rewrite_their_drafts_and_only_the_last_wording_is_scored_and_remembered() {
    let mock = Mock::good();
    let lab = lab(&mock, 1, "revisions = 2");
    assert_eq!(dry_run_totals(&lab)[0], 13.0);
    lab.experiment(&[]).succeeds();
    let requests = mock.requests();
    assert_eq!(requests.len(), 13);

    // The two agents speak at once, so the calls come in pairs.
    let passes = requests[1..].chunks(2).collect_vec();
    let said = |pass: usize| passes[pass].iter().flat_map(Request::texts).collect::<HashSet<_>>();
    for pass in [1, 2, 4, 5] {
        for request in passes[pass] {
            let own = passes[pass - 1].iter().find(|draft| draft.perspectives() == request.perspectives()).unwrap();
            let other = said(pass - 1).into_iter().find(|text| *text != own.texts()[0]).unwrap();
            let shown = format!("Your own:\n- {}\n\nThe other agents':\n- {other}\n", own.texts()[0]);
            assert!(request.prompt().contains(&shown), "{}", request.prompt());
        }
    }
    let second_round = passes[3][0].prompt();
    assert!(said(2).iter().all(|text| second_round.contains(text)) && second_round.matches("#a").count() == 2);
    assert_eq!(texts(&lab).into_iter().collect::<HashSet<_>>(), &said(2) | &said(5));

    let bill = |request: &Request| (request.prompt().len() / 4 + 2 * (request.good_json().len() / 4)) as f64 / 1e6;
    let last = lab.csv("scores.csv").into_iter().find(|row| row["round"] == "2" && row["scope"] == "cumulative");
    assert!((number(&last.unwrap(), "cost") / requests[1..].iter().map(bill).sum::<f64>() - 1.0).abs() < 1e-5);

    let shown = lab.divlab(&["show", "results/test", "--round", "1"]).succeeds().stdout;
    let titles = shown.lines().filter(|line| line.starts_with("== Round")).collect_vec();
    assert_eq!(titles[1..3], ["== Round 1, agent 2 ==", "== Round 1, agent 1, revision 1 =="]);
    lab.edit(CONFIG, "revisions = 2", "revisions = 1").generate().fails(2, &["`revisions` was 2, and is now 1"]);
}

#[test]
fn the_most_varied_candidates_are_kept_and_all_are_paid_for() {
    const DRAWN: [[&str; 2]; 4] = [
        ["Use it as a doorstop.", "It makes a good doorstop."],
        ["Prop a door open with it.", "Grind it into pigment for red paint."],
        ["Grind it into red pigment for paint.", "Warm your bed with it in winter."],
        ["Use it as a doorstop.", "Teach fractions to children."],
    ];
    let mock = Mock::start(|request| request.saying(&json!({"answers": DRAWN[request.index]}).to_string()));
    let lab = lab(&mock, 1, "like = \"single\"\nconditioning = \"none\"\ncandidates = 2");
    assert_eq!(dry_run_totals(&lab)[0], 4.0);
    lab.experiment(&[]).succeeds().says(&["`mine` kept its answers by", "add a second one"]);
    let kept = texts(&lab);
    assert!(
        kept[..2].iter().any(|text| text.contains("door")) && kept[..2].contains(&DRAWN[1][1].to_owned()),
        "{kept:?}"
    );
    assert_eq!(kept[2..].iter().sorted().collect_vec(), [DRAWN[3][1], DRAWN[2][1]]);
    let seen = mock.requests()[3].prompt();
    assert_eq!(DRAWN[..2].concat().iter().filter(|text| seen.contains(**text)).count(), 2);
    let last = lab.csv("scores.csv").into_iter().find(|row| row["round"] == "2" && row["scope"] == "cumulative");
    assert_eq!(number(&last.unwrap(), "tokens"), lab.usage("input_tokens") + lab.usage("output_tokens"));
    assert_eq!(lab.usage("calls"), 4.0);

    // A replay loads no embedder.
    std::fs::remove_dir_all(lab.path("results/test/cache")).unwrap();
    lab.experiment(&["--offline", "--generate-only"]).succeeds();
    assert_eq!(texts(&lab), kept);
    lab.divlab(&["show", "results/test"]).succeeds().prints(&["draw 2", "[kept]\n  Teach fractions"]);

    lab.edit(CONFIG, "embedders = [", "embedders = [\"intfloat/e5-small-v2\", ")
        .generate()
        .fails(2, &["`selector` was"]);
    lab.edit(CONFIG, "embedders", &format!("selector = \"{SMALL_EMBEDDER}\"\nembedders"));
    assert!(!lab.experiment(&[]).succeeds().says(&["0 new calls"]).stderr.contains("kept its answers"));
}

#[test]
fn a_lead_by_the_embedder_that_selects_is_checked_with_a_second_one() {
    let mock = Mock::good();
    let lab = lab(&mock, 20, "like = \"single\"\ncandidates = [1, 8]");
    // This one's vectors are random, so it cannot see a gain.
    let second = format!("v2\", {{ name = \"dice\", model = \"e\", base_url = \"{}\" }}]", mock.url());
    lab.edit(CONFIG, "rounds = 2", "rounds = 1").edit(CONFIG, "v2\"]", &second);
    let output = lab.experiment(&[]).succeeds();
    assert!(
        output.stdout.split_whitespace().join(" ").contains("no other embedder has confirmed its lead"),
        "{output:?}"
    );
    output.says(&["By the Vendi Score of dice, its lead over `mine:candidates=1` is not clear"]);

    let config = lab.read(CONFIG).lines().filter(|line| !line.starts_with("embedders")).join("\n");
    lab.write(CONFIG, config).set_questions(1).experiment(&["--out", "plain", "--generate-only"]).succeeds();
    assert!(lab.read("plain/inputs/config.toml").contains("e5-small-v2"));
}

#[test]
fn a_run_that_is_killed_at_any_call_pays_again_for_that_one_alone() {
    let keys = "revisions = 1\ncandidates = 2\ntemperature = [0.7]";
    let calm = Mock::good();
    let whole = lab(&calm, 1, keys);
    whole.generate().succeeds();

    let answered = Arc::new(AtomicUsize::new(0));
    let mock = Mock::start({
        let answered = answered.clone();
        move |request| {
            wait_until(|| request.index < answered.load(SeqCst));
            request.good()
        }
    });
    let lab = lab(&mock, 1, keys);
    lab.edit(CONFIG, "prices", "concurrency = 1\nprices");
    let kills = [2, 7, 11, 17];
    for held in kills {
        answered.store(held, SeqCst);
        let mut running = Running::start(&mut lab.generation());
        wait_until(|| mock.count() > held);
        running.0.kill().unwrap();
        running.finish();
    }
    answered.store(usize::MAX, SeqCst);
    lab.generate().succeeds();
    assert_eq!((mock.count(), lab.answers()), (calm.count() + kills.len(), whole.answers()));
}

#[test]
fn candidates_that_cannot_be_chosen_are_refused_before_any_call() {
    let mock = Mock::good();
    lab(&mock, 1, "candidates = 0").generate().fails(2, &["`candidates` is 0"]);
    lab(&mock, 1, "candidates = 2\nhistory = \"conversation\"").generate().fails(2, &["cannot be combined"]);
    let lab = Lab::new(&mock, 1);
    lab.embed_with(&mock).model_setting("[[condition]]\nname = \"mine\"\ncandidates = 2");
    lab.generate().fails(2, &["an embedder on this machine"]);
    assert_eq!(mock.count(), 0);
}
