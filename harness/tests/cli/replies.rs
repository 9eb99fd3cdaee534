//! Replies as servers really send them.

use serde_json::{Value, json};

use crate::lab::{ANSWERS_PER_QUESTION, CALLS_PER_QUESTION, CONFIG, Lab};
use crate::mock::{Mock, Request, Response};

type Server = fn(&Request) -> Response;

const THINKS: &str = "thinks before it answers";

/// JSON that would pass every check.
fn draft(request: &Request) -> String {
    request.good_json().replace('#', "DRAFT")
}

fn with_message(request: &Request, message: Value) -> Response {
    request.good().with("/choices/0/message", message)
}

/// Returns what was said on the terminal.
#[track_caller]
fn assert_each_reply_is_used(server: Server) -> String {
    let mock = Mock::start(server);
    let lab = Lab::new(&mock, 1);
    let output = lab.generate().succeeds();
    assert_eq!((mock.count(), lab.answers().len()), (CALLS_PER_QUESTION, ANSWERS_PER_QUESTION));
    assert!(!lab.result("answers.jsonl").contains("DRAFT"));
    output.stderr
}

#[test]
fn odd_replies_are_used_and_bought_once() {
    let servers: [Server; 6] = [
        |request| Response { body: request.good().body.replacen('{', r#"{"speed": NaN, "#, 1), ..request.good() },
        |request| request.good().header("content-encoding", "gzip"),
        |request| request.good().with("/error", json!({})),
        |request| with_message(request, json!({"content": "", "reasoning_content": request.good_json()})),
        |request| with_message(request, json!({"tool_calls": [{"function": {"arguments": request.good_json()}}]})),
        |request| match request.body["stream"] {
            Value::Bool(false) => request.good(),
            _ => Response { body: "data: [DONE]".to_owned(), ..request.good() },
        },
    ];
    for server in servers {
        let said = assert_each_reply_is_used(server);
        assert!(!said.contains("warning"), "{said}");
    }
}

#[test]
fn thinking_in_any_form_is_warned_of_and_its_drafts_are_left_out() {
    let servers: [Server; 6] = [
        |request| {
            let (draft, json) = (draft(request), request.good_json());
            request.saying(&format!("<|channel|>analysis<|message|>{draft}<|end|><|channel|>final<|message|>{json}"))
        },
        |request| {
            request.saying(&format!("analysisWe might say {}assistantfinal{}", draft(request), request.good_json()))
        },
        |request| request.saying(&format!("{}</think>{}", draft(request), request.good_json())),
        |request| request.saying(&format!("[THINK]{}[/THINK]{}", draft(request), request.good_json())),
        |request| {
            let thinking = json!({"type": "thinking", "thinking": [{"type": "text", "text": draft(request)}]});
            with_message(request, json!({"content": [thinking, {"type": "text", "text": request.good_json()}]}))
        },
        |request| request.good().with("/usage/total_tokens", json!(3000)),
    ];
    for server in servers {
        assert_eq!(assert_each_reply_is_used(server).matches(THINKS).count(), 1);
    }
}

#[test]
fn a_reply_with_no_whole_answer_fails_with_its_cause() {
    let servers: [(Server, &str); 5] = [
        (
            |request| request.saying(&format!("<|channel|>analysis<|message|>{}", draft(request))),
            "thinking but no answer",
        ),
        (|request| request.saying(&format!("[THINK]{}[/THINK]I cannot.", draft(request))), "no JSON object"),
        (
            |request| with_message(request, json!({"reasoning": format!("Say {}", draft(request))})),
            "thinking but no answer",
        ),
        (
            |request| {
                with_message(request, json!({"reasoning": draft(request)}))
                    .with("/choices/0/finish_reason", json!("length"))
            },
            "thinking used up the cap",
        ),
        (|request| request.saying(&request.good_json()[..30]), "raise `max_tokens_per_answer`"),
    ];
    for (server, phrase) in servers {
        let mock = Mock::start(server);
        let lab = Lab::new(&mock, 1);
        lab.generate().fails(1, &[phrase]);
        assert_eq!(lab.rows("perspectives.jsonl").len(), 0);
        assert_eq!(lab.usage("failed_truncated") > 0.0, phrase.contains("cap") || phrase.contains("max_tokens"));
    }
}

#[test]
fn any_200_is_recorded_and_counts_against_the_limits() {
    for body in ["<html>Sign in</html>", r#"{"choices": [{"mess"#, r#"{"error": {"code": 502}}"#] {
        let mock = Mock::start(move |request| Response { body: body.to_owned(), ..request.good() });
        let lab = Lab::new(&mock, 1);
        lab.run_setting("max_calls = 2");
        for _ in 0..2 {
            lab.generate().fails(1, &["`max_calls`", "2 requests got no readable reply, and may have been billed"]);
        }
        assert_eq!(lab.records().iter().map(|record| &record["reply"]["text"]).collect::<Vec<_>>(), [body; 2]);
        assert_eq!(mock.count(), 2);
    }
}

#[test]
fn a_server_that_is_no_chat_api_at_that_url_stops_at_once_with_the_cause() {
    for (body, phrase) in [
        (
            r#"{"error": "Unexpected endpoint or method. Returning 200 anyway"}"#,
            "`base_url`, which usually ends in /v1",
        ),
        (r#"{"error": "no such route"}"#, "HTTP 200: no such route"),
        ("data: {}\n\ndata: [DONE]", "streams its replies"),
    ] {
        let mock = Mock::start(move |request| Response { body: body.to_owned(), ..request.good() });
        Lab::new(&mock, 1).edit(CONFIG, "/v1", "").generate().fails(1, &["stopped", phrase]);
        assert!(mock.count() <= 3);
    }
}

#[test]
fn a_server_that_begins_to_reject_every_request_stops_its_model_and_fails_no_episode() {
    for (concurrency, from) in [(1, 11), (1, 14), (8, 30)] {
        let broken = Mock::start(
            move |request| if request.index < from { request.good() } else { Response::error(400, "new rule") },
        );
        let lab = Lab::new(&broken, 40);
        lab.model_setting(&format!("concurrency = {concurrency}"));
        lab.generate().fails(1, &["now rejects every request", "new rule", "again to resume"]);
        assert!(broken.count() < from + 60, "{}", broken.count());

        let mended = Mock::good();
        lab.edit(CONFIG, &broken.url(), &mended.url()).generate().succeeds();
        assert_eq!(from + mended.count(), 40 * CALLS_PER_QUESTION);
    }
}

#[test]
fn one_question_that_is_always_rejected_fails_alone() {
    let mock = Mock::start(|request| {
        let is_rejected = request.prompt().contains("topic 3") && request.prompt().contains("#a");
        if is_rejected { Response::error(400, "not this one") } else { request.good() }
    });
    let lab = Lab::new(&mock, 6);
    lab.edit(CONFIG, "k = [2]", "k = [8]").model_setting("concurrency = 1").generate().fails(1, &["not this one"]);
    let calls = mock.count();
    lab.generate().fails(1, &["3 episodes bad_request", "--retry-failed"]);
    assert_eq!(mock.count(), calls);
    assert_eq!(lab.answers().iter().filter(|answer| answer["question_id"] != "q3").count(), 5 * 3 * 2 * 8);
}

#[test]
fn a_model_that_takes_no_system_message_gets_its_text_from_the_user() {
    let mock = Mock::start(|request| match request.body["messages"][0]["role"].as_str() {
        Some("system") => Response::error(400, "System role not supported"),
        _ => request.good(),
    });
    let lab = Lab::new(&mock, 1);
    lab.write("questions.jsonl", r#"{"text": "Why?", "perspectives": ["Cost", "Taste"]}"#);
    lab.generate().fails(1, &["stopped", "set `system_message = false`"]);
    let rejected = mock.requests();
    lab.model_setting("system_message = false").generate().succeeds();
    let joined =
        rejected[0].body["messages"].as_array().unwrap().iter().map(|message| message["content"].as_str().unwrap());
    let joined = joined.collect::<Vec<_>>().join("\n\n");
    assert!(mock.requests()[rejected.len()..].iter().any(|request| request.prompt() == joined));
    lab.edit(CONFIG, "system_message = false", "").generate().fails(2, &["`system_message` was false"]);
}

#[test]
fn sampling_that_a_server_narrows_unasked_is_warned_of_until_it_is_set() {
    const LESS_VARIED: &str = "may be less varied";
    let mock = Mock::start(|request| request.good().with("/timings", json!({"predicted_n": 9})));
    let shipped = std::fs::read_to_string(crate::lab::repository("configs/server.toml")).unwrap();
    let (_, shipped) = shipped.split_once("temperature = 1.0").unwrap();
    for (provider, settings, phrase) in [
        ("vllm", "", Some("`top_p = 1.0` and `extra.top_k = -1`")),
        ("llama-server", "top_p = 1\nextra = { top_k = 40 }", Some("has `extra.min_p = 0.0`")),
        ("openai-compatible", "", Some("llama-server may leave out")),
        ("ollama", "extra = { top_k = 0 }", Some("Modelfile")),
        ("vllm", "temperature = 0", None),
        ("vllm", shipped, None),
        ("openai-compatible", shipped, None),
    ] {
        let lab = Lab::new(&mock, 1);
        lab.edit(CONFIG, "openai-compatible", provider).model_setting(settings).embed_with(&mock);
        let output = lab.experiment(&[]).succeeds().says(phrase.as_slice());
        assert_eq!(output.stderr.matches(LESS_VARIED).count(), phrase.iter().count(), "{}", output.stderr);
        lab.experiment(&["--offline"]).succeeds();
        assert_eq!(lab.result("report.html").contains(LESS_VARIED), phrase.is_some());
    }
}

#[test]
fn a_routers_hosts_are_recorded_and_a_second_one_is_flagged() {
    let mock = Mock::start(|request| {
        request.good().with("/provider", json!(if request.index < 5 { "North" } else { "South" }))
    });
    let lab = Lab::new(&mock, 1);
    let vectors = Mock::good();
    lab.embed_with(&vectors).experiment(&[]).succeeds().says(&["hosts `North` and `South`", "extra.provider.order"]);
    assert_eq!(lab.records()[0]["reply"]["host"], "North");
    let versions: Value = serde_json::from_str(&lab.result("versions.json")).unwrap();
    assert_eq!(versions["models"]["m"]["hosts"], json!(["North", "South"]));
}
