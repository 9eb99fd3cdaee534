//! The judge, and people's agreement with it.

use serde_json::json;

use crate::lab::{CONFIG, Lab, number, parse_csv};
use crate::mock::{Mock, Request};
use crate::money::dry_run_totals;

/// Valid, and of quality 4, if the answer's mark ends in an even digit or a letter.
fn is_good(answer: &str) -> bool {
    !answer[..18].ends_with(['1', '3', '5', '7', '9'])
}

fn answer_in(request: &Request) -> String {
    request.prompt().split_once("\nAnswer: ").unwrap().1.lines().next().unwrap().to_owned()
}

fn judge() -> Mock {
    Mock::start(|request| {
        let is_good = is_good(&answer_in(request));
        let reply = match request.prompt().contains("verdict") {
            true => json!({"verdict": if is_good { "valid" } else { "flawed" }, "quality": 4}),
            false => json!({"on_topic": true, "sound": is_good, "quality": 4}),
        };
        request.saying(&reply.to_string())
    })
}

fn judged_lab(model: &Mock, judge: &Mock, questions: usize) -> Lab {
    let lab = Lab::new(model, questions);
    lab.embed_with(model).add_model("j", judge).model_setting("episodes = false\n[judge]\nmodel = \"j\"");
    lab
}

#[test]
fn the_judge_is_blind_rates_each_answer_once_and_its_ratings_weigh_the_score() {
    let (model, judge) = (Mock::good(), judge());
    let lab = judged_lab(&model, &judge, 3);
    lab.model_setting("questions = 2");
    assert_eq!(dry_run_totals(&lab)[0], 33.0 + 24.0 + 2.0);
    lab.generate().succeeds();
    assert_eq!(judge.count(), 0);
    lab.experiment(&[]).succeeds();
    lab.experiment(&["--offline"]).succeeds();
    lab.experiment(&[]).succeeds().says(&["0 new calls"]);
    assert_eq!((judge.count(), lab.rows("ratings.jsonl").len()), (24, 24));

    for request in judge.requests() {
        let sent = request.body.to_string();
        assert!(sent.matches("#a").count() == 1 && request.body["temperature"] == 0.0);
        assert!(["#p", "single", "sequential", "parallel", "m-1"].iter().all(|hint| !sent.contains(hint)), "{sent}");
    }
    let (answers, scores) = (lab.answers(), lab.csv("scores.csv"));
    let rated: Vec<_> = scores.iter().filter(|row| row["scope"] == "round" && !row["valid_share"].is_empty()).collect();
    assert_eq!(rated.len(), 2 * 3 * 2);
    for row in rated {
        let own = answers.iter().filter(|answer| {
            ["condition", "question_id", "round"]
                .iter()
                .all(|&key| answer[key].to_string().trim_matches('"') == row[key])
        });
        let share = own.filter(|answer| is_good(answer["text"].as_str().unwrap())).count() as f64 / 2.0;
        assert_eq!(number(row, "valid_share"), share);
        assert!((number(row, "quality_vendi") - 0.8 * share * number(row, "vendi")).abs() < 2e-6);
    }
    assert!(lab.result("report.html").contains("quality_vendi (model-labelled)"));
    assert!(lab.csv("usage.csv").iter().any(|row| row["condition"] == "judge" && row["calls"] == "24"));
}

#[test]
fn an_answer_that_the_judge_fails_on_leaves_its_set_without_a_share() {
    let model = Mock::good();
    let judge = Mock::start(|request| {
        request.saying(
            &json!({"on_topic": true, "sound": true, "quality": if request.index == 0 { 9 } else { 5 }}).to_string(),
        )
    });
    let lab = judged_lab(&model, &judge, 1);
    lab.edit(CONFIG, "episodes = false", "episodes = false\nmax_attempts = 1");
    lab.experiment(&[]).fails(1, &["no label for 1 answer", "--retry-failed"]);
    let unrated =
        || lab.csv("scores.csv").iter().filter(|row| row["scope"] == "round" && row["valid_share"].is_empty()).count();
    assert_eq!(unrated(), 1);
    lab.experiment(&["--retry-failed"]).succeeds().says(&["1 new call"]);
    assert_eq!(unrated(), 0);
}

#[test]
fn a_blind_sheet_comes_back_as_agreement_with_the_judge() {
    let model = Mock::start(|request| match request.path.ends_with("/embeddings") {
        true => request.good(),
        false => request.saying(&request.good_json().replace("#a", "=a")),
    });
    let judge = judge();
    let lab = judged_lab(&model, &judge, 2);
    lab.experiment(&[]).succeeds();
    lab.divlab(&["sheet", "export", "results/test", "--out", "sheet.csv", "--answers", "20"]).succeeds();
    lab.divlab(&["sheet", "export", "results/test", "--out", "sheet.csv"]).fails(2, &["may hold someone's ratings"]);
    assert!(lab.read("sheet.csv").starts_with("\u{feff}item,question,answer,on_topic,sound,quality\n"));
    let rows = parse_csv(&lab.read("sheet.csv"));
    assert!(rows.len() == 20 && rows.iter().all(|row| row["answer"].starts_with("'=a") && row["sound"].is_empty()));
    lab.divlab(&["sheet", "agreement", "results/test", "sheet.csv"]).fails(2, &["nothing is rated"]);

    // One sheet agrees wholly and the other not at all. Both come back from a spreadsheet, sorted anew.
    for (name, words) in [("same.csv", ["No", "YES"]), ("opposite.csv", ["1", "0"])] {
        let lines = rows
            .iter()
            .rev()
            .map(|row| format!("{};;{};4\r\n", row["item"], words[usize::from(is_good(&row["answer"][1..]))]));
        lab.write(name, "Item;On topic;Sound;Quality\r\n".to_owned() + &lines.collect::<String>());
    }
    lab.divlab(&["sheet", "agreement", "results/test", "same.csv", "opposite.csv"]).succeeds().prints(&["100%"]);
    let found = lab.csv("agreement.csv");
    let cells = |row: usize| ["sheet", "rating", "answers", "agreement", "kappa"].map(|name| found[row][name].clone());
    assert_eq!(cells(0), ["same.csv", "sound", "20", "1.000000", "1.000000"]);
    assert_eq!(cells(1), ["same.csv", "quality", "20", "1.000000", ""]);
    assert!(number(&found[2], "agreement") == 0.0 && number(&found[2], "kappa") < 0.0);
    lab.experiment(&[]).succeeds();
    assert!(lab.result("report.html").contains("opposite.csv"));
    lab.divlab(&["sheet", "agreement", "results/test", "same.csv"]).succeeds();
    assert!(lab.result("report.html").contains("same.csv") && !lab.result("report.html").contains("opposite.csv"));
    lab.edit("same.csv", ";4", ";good")
        .divlab(&["sheet", "agreement", "results/test", "same.csv"])
        .fails(2, &["line 2", "is `good`"]);
}

#[test]
fn a_run_keeps_the_prompt_of_its_ratings_and_an_edited_prompt_is_used() {
    let (model, judge) = (Mock::good(), judge());
    let by_verdict = || judge.requests().iter().filter(|request| request.prompt().contains("verdict")).count();
    let lab = judged_lab(&model, &judge, 1);
    lab.model_setting("prompt = \"judge.txt\"").experiment(&[]).succeeds();
    lab.edit(CONFIG, "prompt = \"judge.txt\"", "").experiment(&[]).succeeds().says(&["0 new calls"]);
    assert_eq!((judge.count(), by_verdict()), (12, 0));
    let ratings = lab.result("ratings.jsonl");
    lab.model_setting("prompt = \"verdict.txt\"").experiment(&[]).succeeds().says(&["12 new calls"]);
    assert_eq!((by_verdict(), lab.result("ratings.jsonl")), (12, ratings));

    let lab = judged_lab(&model, &judge, 1);
    lab.write("prompts/judge.txt", "Mine: {question}\nAnswer: {answer}").model_setting("[prompts]\npath = \"prompts\"");
    lab.experiment(&[]).succeeds();
    assert_eq!(judge.requests().iter().filter(|request| request.prompt().starts_with("Mine")).count(), 12);
}
