//! What each condition gives for its cost.

use std::collections::HashMap;

use itertools::Itertools;
use serde_json::json;

use crate::lab::{CONFIG, Lab, number};
use crate::mock::Mock;

/// Every call takes 100 tokens in, of which 40 are cached, and 10 out. A lone agent that has seen nothing gives junk.
fn lab() -> (Lab, [Mock; 2]) {
    let model = Mock::start(|request| {
        let prompt = request.prompt();
        let reply = if prompt.contains("\nAnswer: ") {
            request.saying(&json!({"on_topic": !prompt.contains("Junk"), "sound": true, "quality": 3}).to_string())
        } else if request.wanted() == ("answers", 1) && prompt.contains("(none yet)") {
            request.saying(r#"{"answers": ["Junk."]}"#)
        } else {
            request.good()
        };
        reply.with(
            "/usage",
            json!({"prompt_tokens": 100, "completion_tokens": 10, "prompt_tokens_details": {"cached_tokens": 40}}),
        )
    });
    let (lab, vectors) = (Lab::new(&model, 22), Mock::good());
    lab.model_setting("prices = { input = 0.013, cached_input = 0.001, output = 0.07 }").embed_with(&vectors);
    lab.model_setting("granularity = 0.001\nheadline = \"valid_ideas\"\nbaseline = \"parallel\"");
    (lab, [model, vectors])
}

#[test]
fn cost_and_valid_ideas_equal_what_the_calls_and_the_ratings_give() {
    let (lab, _mocks) = lab();
    lab.experiment(&[]).fails(2, &["needs a [judge]"]);
    lab.model_setting("[judge]\nmodel = \"m\"\nquestions = 20").edit(CONFIG, "\"parallel\"", "\"paralel\"");
    lab.experiment(&[]).fails(2, &["did you mean `parallel`?"]);
    lab.edit(CONFIG, "paralel", "parallel")
        .experiment(&[])
        .succeeds()
        .prints(&["minus parallel", "higher in valid_ideas than `parallel`"]);

    let call = (60.0 * 0.013 + 40.0 * 0.001 + 10.0 * 0.07) / 1e6;
    let expected = HashMap::from([("single", (2.0, "4")), ("sequential", (4.0, "3")), ("parallel", (4.0, "2"))]);
    let scores = lab.csv("scores.csv");
    let last = scores.iter().filter(|row| row["round"] == "2" && row["scope"] == "cumulative").collect_vec();
    for row in &last {
        let (calls, ideas) = expected[&*row["condition"]];
        assert!((number(row, "cost") / (calls * call) - 1.0).abs() < 1e-5, "{row:?}");
        assert!([ideas, ""].contains(&&*row["valid_ideas"]), "{row:?}");
    }
    assert_eq!(last.iter().filter(|row| row["valid_ideas"].is_empty()).count(), 2 * 3);

    let figure = lab.result("figures/frontier.svg");
    assert!(figure.contains("Dollars for 1,000 questions") && figure.matches("<circle").count() == 1);
    lab.experiment(&["--fail-below", "1.5"]).fails(3, &["sequential − parallel"]);
    lab.experiment(&["--headline", "vendi", "--baseline", "single"]).succeeds().prints(&["minus single"]);

    // The bill stays what it was, but designs are ranked by one list of prices.
    let bill = lab.result("usage.csv");
    lab.edit(CONFIG, "output = 0.07", "output = 0.7").experiment(&[]).succeeds().says(&["0 new calls"]);
    let first = lab.csv("scores.csv").into_iter().find(|row| row["condition"] == "single").unwrap();
    assert!((number(&first, "cost") / (call + 10.0 * 0.63 / 1e6) - 1.0).abs() < 1e-5, "{first:?}");
    assert_eq!(lab.result("usage.csv"), bill);
}

#[test]
fn the_opening_names_the_cheapest_condition_that_is_not_clearly_worse() {
    let mock = Mock::good();
    let lab = Lab::new(&mock, 20);
    lab.embed_with(&mock).model_setting("granularity = 0.001\nheadline = \"ideas\"");
    let output = lab.experiment(&[]).succeeds();
    let printed = output.stdout.split_whitespace().join(" ");
    assert!(
        printed.starts_with("No difference is clear")
            && printed.contains("`single` is also the best for the money, at "),
        "{printed}"
    );
    assert!(lab.result("figures/frontier.svg").contains("Tokens for one question"));
}

#[test]
fn a_design_that_needs_perspectives_pays_for_them_beside_one_that_does_not() {
    let mock =
        Mock::start(|request| request.good().with("/usage", json!({"prompt_tokens": 90, "completion_tokens": 10})));
    let lab = Lab::new(&mock, 20);
    lab.run_setting("conditions = [\"single\"]")
        .embed_with(&mock)
        .model_setting("granularity = 0.001\nheadline = \"ideas\"");
    lab.model_setting("[[condition]]\nname = \"bare\"\nlike = \"single\"\nconditioning = \"none\"");
    let printed = lab.experiment(&[]).succeeds().stdout.split_whitespace().join(" ");
    assert!(
        printed.contains("is `bare`: it scores 4.00 against 4.00, at 200 tokens a question against 300"),
        "{printed}"
    );
}
