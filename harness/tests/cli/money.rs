//! The bill beforehand, and limits on it.

use serde_json::{Value, json};

use crate::lab::{CALLS_PER_QUESTION, CONFIG, Lab};
use crate::mock::Mock;

const PRICES: &str = "prices = { input = 1000, output = 2000 }";

/// Calls, input tokens, output tokens and cost.
pub fn dry_run_totals(lab: &Lab) -> Vec<f64> {
    let bill = lab.experiment(&["--dry-run"]).succeeds().stdout;
    bill.lines()
        .last()
        .unwrap()
        .split_whitespace()
        .filter_map(|cell| cell.replace([',', '$'], "").parse().ok())
        .collect()
}

#[test]
fn the_dry_run_contacts_nothing_and_counts_exactly_the_calls_still_to_come() {
    let mock = Mock::good();
    let lab = Lab::new(&mock, 3);
    lab.edit(CONFIG, "k = [2]", "k = [2, 5]\nreplicates = 2").model_setting(PRICES);
    lab.experiment(&["--dry-run"]).succeeds().prints(&["[system]", "- <an answer>", "Question: What about topic 1?"]);
    let estimate = dry_run_totals(&lab);
    assert_eq!((mock.count(), lab.path("results").exists()), (0, false));

    lab.generate().succeeds();
    assert_eq!(estimate[0], mock.count() as f64);
    for (estimate, column) in estimate[1..].iter().zip(["input_tokens", "output_tokens", "cost"]) {
        assert!(
            (estimate / lab.usage(column) - 1.0).abs() < 0.25,
            "{column}: {estimate} against {}",
            lab.usage(column)
        );
    }

    assert_eq!(dry_run_totals(&lab), [0.0; 4]);
    let (before, more) = (mock.count(), dry_run_totals(lab.edit(CONFIG, "rounds = 2", "rounds = 3"))[0]);
    lab.generate().succeeds();
    assert_eq!(more, (mock.count() - before) as f64);
}

#[test]
fn max_calls_is_exact_and_counts_earlier_attempts() {
    let mock = Mock::good();
    let lab = Lab::new(&mock, 10);
    lab.run_setting("max_calls = 37").experiment(&["--dry-run"]).succeeds().says(&["`max_calls` will stop this run"]);
    for _ in 0..2 {
        lab.generate().fails(1, &["`max_calls`", "raise it"]);
        assert_eq!(mock.count(), 37);
    }
    lab.edit(CONFIG, "37", "110").generate().succeeds();
    assert_eq!(mock.count(), 10 * CALLS_PER_QUESTION);
}

#[test]
fn max_cost_is_never_passed_even_with_many_calls_in_flight() {
    let mock = Mock::good();
    let lab = Lab::new(&mock, 40);
    lab.run_setting("max_cost = 20").model_setting(PRICES).model_setting("concurrency = 64");
    for _ in 0..3 {
        lab.generate().fails(1, &["`max_cost`"]);
        assert!((18.0..=20.0).contains(&lab.usage("cost")), "{}", lab.usage("cost"));
    }
    let by_tokens = (1000.0 * lab.usage("input_tokens") + 2000.0 * lab.usage("output_tokens")) / 1e6;
    assert!((lab.usage("cost") - by_tokens).abs() < 1e-5);
}

#[test]
fn an_unknown_cost_is_blank_and_uncounted_tokens_are_marked_as_estimates() {
    let mock = Mock::start(|request| request.good().with("/usage", Value::Null));
    let lab = Lab::new(&mock, 1);
    lab.generate().succeeds();
    assert!(lab.csv("usage.csv").iter().all(|row| row["cost"].is_empty()));
    assert_eq!(lab.usage("estimated_calls"), CALLS_PER_QUESTION as f64);

    // Prices given later still count against a limit.
    lab.set_questions(2).run_setting("max_cost = 1").model_setting(PRICES).generate().fails(1, &["`max_cost`"]);
    assert_eq!(mock.count(), CALLS_PER_QUESTION);
}

#[test]
fn requests_that_time_out_count_against_limits_and_are_owned_up_to() {
    let mock = Mock::start(|request| {
        std::thread::sleep(std::time::Duration::from_secs(5));
        request.good()
    });
    let lab = Lab::new(&mock, 1);
    lab.run_setting("max_calls = 2").model_setting("timeout = 0.5");
    for _ in 0..2 {
        lab.generate().fails(1, &["`max_calls`", "2 requests timed out, and may have been billed"]);
        assert_eq!(mock.count(), 2);
    }
}

#[test]
fn max_cost_goes_by_what_calls_really_cost_and_says_when_it_was_passed() {
    // Each call costs a little over $0.01, though its token cap allows for a tenth of that.
    let mock = Mock::start(|request| request.good().with("/usage/completion_tokens", json!(5000)));
    let lab = Lab::new(&mock, 40);
    lab.run_setting("max_cost = 0.05").model_setting("prices = { input = 1, output = 2 }\nconcurrency = 64");
    for _ in 0..2 {
        assert!(!lab.generate().fails(1, &["`max_cost`"]).stderr.contains("has passed"));
        assert_eq!(mock.count(), 4);
    }

    lab.edit(CONFIG, "0.05", "0.005")
        .experiment(&["--out", "tight"])
        .fails(1, &["has passed its `max_cost` of $0.0050"]);
    assert_eq!(mock.count(), 4 + 1);
}

#[test]
fn a_count_of_tokens_that_is_missing_or_absurd_is_estimated() {
    for usage in [
        json!({"prompt_tokens": 100}),
        json!({"prompt_tokens": 100, "completion_tokens": i64::MAX}),
        json!({"prompt_tokens": -1, "completion_tokens": 50, "cost": 1e300}),
    ] {
        let mock = Mock::start(move |request| request.good().with("/usage", usage.clone()));
        let (lab, vectors) = (Lab::new(&mock, 1), Mock::good());
        lab.model_setting(PRICES).embed_with(&vectors).experiment(&[]).succeeds();
        assert_eq!(lab.usage("estimated_calls"), CALLS_PER_QUESTION as f64);
        assert!((300.0..1000.0).contains(&lab.usage("output_tokens")) && (1.0..10.0).contains(&lab.usage("cost")));
    }
}

#[test]
fn writes_to_a_providers_cache_may_have_a_price_of_their_own() {
    let usage =
        json!({"prompt_tokens": 100, "completion_tokens": 1, "prompt_tokens_details": {"cache_write_tokens": 80}});
    let mock = Mock::start(move |request| request.good().with("/usage", usage.clone()));
    let lab = Lab::new(&mock, 1);
    lab.run_setting("max_calls = 1").model_setting("prices = { input = 1, cache_write = 3, output = 0 }");
    lab.generate().fails(1, &["max_calls"]);
    assert_eq!([lab.usage("cache_write_tokens"), lab.usage("cost")], [80.0, 0.000_26]);
}
