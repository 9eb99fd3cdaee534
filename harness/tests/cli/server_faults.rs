//! Servers and caches that go wrong in ways which would otherwise give a wrong number, or none.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::lab::{CALLS_PER_QUESTION, CONFIG, Lab, Output, Running, number, parse_csv, repository, wait_until};
use crate::mock::{Mock, Request, Response, vector_of};

fn vectors(request: &Request, of: impl Fn(&str) -> Vec<f32>) -> Response {
    let data =
        request.inputs().into_iter().enumerate().map(|(index, text)| json!({"index": index, "embedding": of(text)}));
    request.good().with("/data", data.collect())
}

fn score(lab: &Lab, server: &Mock, texts: &[&str]) -> Output {
    lab.write("t.txt", texts.join("\n")).divlab(&["score", "t.txt", "--embedder", "e", "--base-url", &server.url()])
}

#[test]
fn vectors_of_a_model_that_has_changed_under_its_name_are_not_mixed_with_the_old() {
    let model = Arc::new(AtomicUsize::new(0));
    let server = Mock::start({
        let model = model.clone();
        move |request| vectors(request, |text| vector_of(&format!("{}{text}", model.load(Ordering::SeqCst))))
    });
    let lab = Lab::empty();
    let all = ["one", "two", "three", "four"];
    score(&lab, &server, &all[..2]).succeeds();
    model.store(1, Ordering::SeqCst);
    // This command shares no text with the first, and the next has no new one.
    score(&lab, &server, &all[2..]).succeeds().says(&["now has another model"]);
    let output = score(&lab, &server, &all).succeeds();
    let expected = vendi::score(&all.map(|text| vector_of(&format!("1{text}"))).to_vec()).unwrap();
    assert!((number(&parse_csv(&output.stdout)[0], "vendi") - expected).abs() < 1e-5);
    let calls = server.count();
    assert_eq!((score(&lab, &server, &all).succeeds().stdout, server.count()), (output.stdout, calls));
}

#[test]
fn one_vector_for_different_texts_is_refused_until_the_server_is_mended() {
    let server = Mock::start(|it| if it.index == 0 { vectors(it, |_| vec![1.0, 2.0]) } else { it.good() });
    let lab = Lab::empty();
    score(&lab, &server, &["one", "two", "three"]).fails(1, &["one and the same vector", "“one…”"]);
    assert!(number(&parse_csv(&score(&lab, &server, &["one", "two", "three"]).succeeds().stdout)[0], "vendi") > 1.1);
}

#[test]
fn a_text_that_crashes_the_server_is_named_after_few_requests() {
    let server =
        Mock::start(|it| if it.inputs().contains(&"text 7") { Response::error(500, "NaN") } else { it.good() });
    let texts: Vec<String> = (0..16).map(|n| format!("text {n}")).collect();
    let texts: Vec<&str> = texts.iter().map(String::as_str).collect();
    score(&Lab::empty(), &server, &texts).fails(1, &["for “text 7…”: HTTP 500"]);
    // The waits between so few add up to 10 s at most.
    assert!(server.count() <= 4 * 3 + 5, "{}", server.count());
}

#[test]
fn a_model_folder_is_another_model_once_a_layer_of_any_name_changes() {
    let lab = Lab::empty();
    lab.copy_in(&repository("embed/tests/data/layouts/cls"), "tiny").write("t.txt", "a b c\nd e\nb");
    std::fs::rename(lab.path("tiny/1_Pooling"), lab.path("tiny/pooling")).unwrap();
    lab.edit("tiny/modules.json", "1_Pooling", "pooling");
    let score =
        |flags: &[&str]| lab.divlab(&[&["score", "t.txt", "--embedder", "tiny"], flags].concat()).succeeds().stdout;
    let first = score(&[]);
    lab.copy_in(&repository("embed/tests/data/layouts/mean/1_Pooling"), "tiny/pooling");
    assert!(score(&[]) != first && score(&[]) == score(&["--no-cache"]));
}

#[test]
fn a_cache_that_takes_no_writes_or_vanishes_costs_only_time() {
    let is_held = Arc::new(AtomicUsize::new(0));
    let mock = Mock::start({
        let is_held = is_held.clone();
        move |request| {
            let _ = is_held.compare_exchange(1, 2, Ordering::SeqCst, Ordering::SeqCst);
            wait_until(|| is_held.load(Ordering::SeqCst) == 0);
            request.good()
        }
    });
    let lab = Lab::new(&mock, 1);
    lab.copy_in(&repository("embed/tests/data/layouts/cls"), "tiny").model_setting("[scoring]\nembedders = [\"tiny\"]");
    lab.experiment(&[]).succeeds();

    // The run has found the first question's vectors in the cache by the time that it makes a call.
    is_held.store(1, Ordering::SeqCst);
    let run = Running::start(&mut lab.set_questions(2).command(&["experiment", CONFIG]));
    wait_until(|| is_held.load(Ordering::SeqCst) == 2);
    std::fs::remove_dir_all(lab.path("results/test/cache")).unwrap();
    lab.write("results/test/cache", "no folder");
    is_held.store(0, Ordering::SeqCst);
    run.finish().succeeds().says(&["held in memory"]);
    let scores = lab.csv("scores.csv");
    std::fs::remove_file(lab.path("results/test/cache")).unwrap();
    lab.experiment(&["--offline"]).succeeds();
    for (held, stored) in scores.iter().zip(lab.csv("scores.csv")) {
        assert!((number(held, "vendi") - number(&stored, "vendi")).abs() < 1e-4);
    }
}

#[test]
fn a_slip_in_a_replys_json_is_mended_and_bought_once() {
    type Slip = fn(&Request) -> String;
    let slips: [Slip; 3] = [
        |request| request.good_json().replace(".\"]", ".\", ]").replace(".\"}", ".\",}"),
        |request| json!({request.wanted().0: json!(request.texts()).to_string()}).to_string(),
        |request| request.good_json().replace(".\"", " caf\\\\u00e9 \\\\ud83d\\\\ude00.\""),
    ];
    for slip in slips {
        let mock = Mock::start(move |request| request.saying(&slip(request)));
        let lab = Lab::new(&mock, 1);
        lab.generate().succeeds();
        let answers = lab.result("answers.jsonl");
        lab.experiment(&["--generate-only", "--offline"]).succeeds();
        assert!(
            mock.count() == CALLS_PER_QUESTION && !answers.contains('\\') && answers == lab.result("answers.jsonl")
        );
    }
    let mock = Mock::start(|request| request.saying(&request.good_json().replace('"', "'")));
    Lab::new(&mock, 1).generate().fails(1, &["JSON is not valid: key must be a string"]);
}

#[test]
fn one_loaded_model_that_answers_for_two_stops_the_run() {
    let mock = Mock::start(|request| request.good().with("/model", json!("loaded.gguf")));
    let lab = Lab::new(&mock, 20);
    lab.add_model("other", &mock).embed_with(&mock);
    lab.experiment(&[]).fails(1, &["as `loaded.gguf`, so they are one model"]);
    let calls = mock.count();
    lab.experiment(&[]).fails(1, &["one model"]);
    assert!(calls < 10 * CALLS_PER_QUESTION && mock.count() == calls && !lab.path("results/test/scores.csv").exists());
}

#[test]
fn replicates_that_are_copies_stop_the_run() {
    let mock = Mock::start(|request| {
        let mut request = request.clone();
        request.body["seed"] = Value::Null;
        request.good()
    });
    let lab = Lab::new(&mock, 20);
    lab.run_setting("replicates = 3").generate().fails(1, &["the very same replies in every replicate"]);
    assert!(mock.count() < 20 * CALLS_PER_QUESTION);
    lab.model_setting("temperature = 0").experiment(&["--generate-only", "--out", "greedy"]).succeeds();
}

#[test]
fn a_model_gets_the_thinking_and_the_temperature_that_its_docs_allow() {
    for (provider, model, settings, effort, judges_temperature) in [
        ("gemini", "gemini-2.5-flash-lite", "", json!("none"), 0.0),
        ("gemini", "gemini-3.1-pro-preview", "", json!("low"), 0.0),
        ("gemini", "gemini-3.5-flash-lite", "", json!("minimal"), 0.0),
        ("openai", "gpt-4.1-mini", "", Value::Null, 0.0),
        ("openai", "gpt-5-mini", "thinking = false", json!("minimal"), 1.0),
        ("openai", "o4-mini", "", Value::Null, 1.0),
        ("openai", "gpt-5.6", "thinking = false", json!("none"), 0.0),
        ("anthropic", "claude-haiku-4-5", "", Value::Null, 0.0),
        ("anthropic", "claude-opus-4-7", "", Value::Null, 1.0),
    ] {
        let is_judges = |request: &Request| request.body.to_string().contains("verdict");
        let rating = r#"{"verdict": "valid", "quality": 3}"#;
        let (mock, embedder) =
            (Mock::start(move |it| if is_judges(it) { it.saying(rating) } else { it.good() }), Mock::good());
        let lab = Lab::new(&mock, 1);
        lab.edit(CONFIG, "openai-compatible", provider).edit(CONFIG, "m-1", model).model_setting(settings);
        let output = lab.model_setting("[judge]\nmodel = \"m\"").embed_with(&embedder).experiment(&[]).succeeds();
        let judged = mock.requests().into_iter().find(is_judges).unwrap().body;
        assert_eq!(
            (&judged["reasoning_effort"], &judged["temperature"]),
            (&effort, &json!(judges_temperature)),
            "{model}"
        );

        let is_ignored = model == "gemini-3.5-flash-lite";
        assert_eq!(output.stderr.contains("ignores `temperature`"), is_ignored);
        lab.model_setting("[[condition]]\nname = \"cold\"\nlike = \"single\"\ntemperature = 0.2");
        let is_refused = lab.experiment(&["--dry-run"]).stderr.contains("no temperature but its own");
        assert_eq!(is_refused, is_ignored || judges_temperature == 1.0, "{model}");
    }
}
