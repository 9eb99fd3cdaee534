//! Servers that fail, limit, refuse or cheat.

use std::sync::Mutex;
use std::time::Duration;

use serde_json::json;

use crate::lab::{ANSWERS_PER_QUESTION, CALLS_PER_QUESTION, CONFIG, Lab, files_in};
use crate::mock::{Mock, Request, Response};

#[test]
fn with_a_fifth_of_requests_failing_the_run_completes_with_every_answer() {
    let mock = Mock::start(|request| match request.index % 35 {
        4 => Response::error(500, "oops"),
        9 => Response::error(429, "slow down").header("retry-after-ms", "20"),
        14 => Response::DROPPED,
        19 => Response::json(200, json!({"error": {"code": 429, "message": "busy"}})),
        24 => Response { status: 502, headers: Vec::new(), body: "<html>Bad gateway</html>".into() },
        29 => Response { body: request.good().body[..40].to_owned(), ..request.good() },
        34 => {
            std::thread::sleep(Duration::from_secs(4));
            request.good()
        }
        _ => request.good(),
    });
    let (calm, lab) = (Mock::good(), Lab::new(&mock, 12));
    lab.model_setting("concurrency = 32\ntimeout = 3").generate().succeeds();

    let undisturbed = Lab::new(&calm, 12);
    undisturbed.generate().succeeds();
    assert_eq!(lab.answers(), undisturbed.answers());
    assert_eq!(
        [lab.usage("calls"), lab.usage("retries")],
        [calm.count(), mock.count() - calm.count()].map(|count| count as f64)
    );
}

#[test]
fn a_rejected_key_stops_its_model_within_two_waves_and_the_others_go_on() {
    let (good, strict) = (
        Mock::good(),
        Mock::start(|request| match request.headers["authorization"].as_str() {
            "Bearer right" => request.good(),
            _ => Response::error(401, "Incorrect API key"),
        }),
    );
    let lab = Lab::new(&good, 30);
    lab.add_model("locked", &strict).model_setting("api_key_env = \"MY_API_KEY\"\nconcurrency = 4");
    lab.generate().fails(2, &["`locked` needs a key", "MY_API_KEY"]);
    assert_eq!(good.count(), 0);

    lab.generate_with(&[("MY_API_KEY", "wrong")])
        .fails(1, &["model `locked` stopped", "key was rejected", "again to resume"]);
    assert!(strict.count() <= 2 * 4);
    assert_eq!(lab.answers().len(), 30 * ANSWERS_PER_QUESTION);

    lab.write(".env", "\u{feff}# keys\r\nnot a setting\r\nexport MY_API_KEY=\"right\"\r\n").generate().succeeds();
    assert_eq!((lab.answers().len(), good.count()), (60 * ANSWERS_PER_QUESTION, 30 * CALLS_PER_QUESTION));
}

#[test]
fn a_key_reaches_no_message_and_no_file() {
    let mock = Mock::start(|request| {
        let echo = &request.headers["authorization"];
        match request.index {
            0 => Response::DROPPED,
            1 => Response { status: 500, headers: Vec::new(), body: format!("{} {echo}", "x".repeat(386)) },
            2 => request.saying(&format!("Your key is {echo}")).with("/model", json!(echo)),
            _ => Response::error(401, &format!("Incorrect API key provided: {echo}")),
        }
    });
    let lab = Lab::new(&mock, 1);
    let output = lab
        .model_setting("api_key_env = \"MY_API_KEY\"")
        .generate_with(&[("MY_API_KEY", "CANARY123")])
        .fails(1, &["[key]"]);
    assert_eq!(mock.requests()[3].headers["authorization"], "Bearer CANARY123");

    let shown = lab.divlab(&["show", "results/test"]).succeeds().stdout;
    let files = files_in(&lab.path("")).into_values().map(|file| String::from_utf8(file).unwrap());
    assert!(files.chain([output.stderr, shown]).all(|text| !text.contains("CANAR")));
}

#[test]
fn a_retired_model_is_said_to_be_gone_and_can_be_replaced_in_the_same_folder() {
    let mock = Mock::start(|request| {
        if request.body["model"] == "m-1" { Response::error(404, "no longer available") } else { request.good() }
    });
    let lab = Lab::new(&mock, 1);
    lab.generate().fails(1, &["does not serve `m-1`", "retired", "Change `model`"]);
    lab.edit(CONFIG, "m-1", "m-2").generate().succeeds();
}

#[test]
fn an_unreachable_server_is_one_message_and_the_run_resumes_when_it_is_back() {
    // Bound but not listening, so that no other test's mock can take the port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let dead = format!("http://{}/v1", socket.local_addr().unwrap());
    let mock = Mock::good();
    let lab = Lab::new(&mock, 3);
    let output = lab.edit(CONFIG, &mock.url(), &dead).generate().fails(1, &["cannot reach", &dead]);
    assert_eq!(output.stderr.matches("cannot reach").count(), 1, "{}", output.stderr);
    lab.edit(CONFIG, &dead, &mock.url()).generate().succeeds();
}

#[test]
fn retries_are_bounded_and_one_hopeless_request_stops_only_its_episode() {
    let mock = Mock::start(|request| {
        std::thread::sleep(Duration::from_millis(20));
        if request.wanted() == ("answers", 2) { Response::error(500, "oops") } else { request.good() }
    });
    let lab = Lab::new(&mock, 1);
    lab.model_setting("max_retries = 2\nconcurrency = 1").generate().fails(1, &["Unfinished: 1 of 3 episodes"]);
    assert_eq!((lab.usage("failed_server"), lab.answers().len()), (3.0, 8));
}

#[test]
fn a_failed_call_ends_only_its_episode_and_is_asked_again_only_on_request() {
    let refused = Mutex::new(false);
    let mock = Mock::start(move |request| {
        // The second round of `single`, the first time it is asked.
        if request.wanted() == ("answers", 2)
            && request.prompt().contains("#a")
            && !std::mem::replace(&mut *refused.lock().unwrap(), true)
        {
            return request
                .good()
                .with("/choices/0/message", json!({"content": null, "refusal": "I can't help with that."}));
        }
        request.good()
    });
    let lab = Lab::new(&mock, 1);
    for _ in 0..2 {
        lab.generate().fails(1, &["1 episode refused", "q1 (single, k = 2)", "--retry-failed"]);
        assert_eq!((mock.count(), lab.answers().len()), (CALLS_PER_QUESTION, ANSWERS_PER_QUESTION - 2));
    }
    lab.experiment(&["--generate-only", "--retry-failed"]).succeeds();
    lab.generate().succeeds();
    assert_eq!((mock.count(), lab.answers().len()), (CALLS_PER_QUESTION + 1, ANSWERS_PER_QUESTION));
}

#[test]
fn when_one_parallel_agent_fails_its_round_is_not_kept_but_the_others_replies_are() {
    let mock =
        Mock::start(
            |request| if request.index == 1 { Response::json(200, json!({"choices": []})) } else { request.good() },
        );
    let lab = Lab::new(&mock, 1);
    lab.edit(CONFIG, "rounds = 2\nk = [2]", "rounds = 1\nk = [4]\nconditions = [\"parallel\"]")
        .generate()
        .fails(1, &["filtered"]);
    assert_eq!(lab.answers().len(), 0);
    lab.experiment(&["--generate-only", "--retry-failed"]).succeeds().says(&["4 answers, after 1 new call"]);
}

fn out_of_tokens(request: &Request) -> Response {
    request.good().with(
        "/choices/0",
        json!({"finish_reason": "length", "message": {"content": null, "reasoning_content": "Hmm"}}),
    )
}

#[test]
fn thinking_that_eats_the_cap_is_a_truncation_which_a_higher_cap_cures() {
    let mock = Mock::start(|request| {
        if request.body["max_tokens"].as_u64() < Some(400) { out_of_tokens(request) } else { request.good() }
    });
    let lab = Lab::new(&mock, 1);
    lab.generate().fails(1, &["3 episodes truncated", "thinking used up the cap", "`thinking = false`"]);
    assert_eq!((mock.count(), lab.usage("failed_truncated")), (3, 3.0));

    lab.model_setting("max_tokens_per_answer = 400").experiment(&["--generate-only", "--retry-failed"]).succeeds();
    let caps: Vec<u64> = lab.records().iter().map(|record| record["max_tokens"].as_u64().unwrap()).collect();
    assert_eq!(caps[..4], [350, 350, 350, 850]);
}

#[test]
fn a_model_that_never_gives_a_usable_reply_is_not_paid_for_the_whole_grid() {
    let mock = Mock::start(out_of_tokens);
    Lab::new(&mock, 200).generate().fails(1, &["none of its first 30 replies with perspectives was usable"]);
    assert!(mock.count() < 30 + 8);

    let mock =
        Mock::start(|request| if request.wanted().0 == "answers" { out_of_tokens(request) } else { request.good() });
    Lab::new(&mock, 200).generate().fails(1, &["none of its first 30 replies with answers was usable"]);
    assert!(mock.count() < 70);
}

#[test]
fn a_setting_that_the_server_rejects_stops_the_model_and_can_be_corrected() {
    let mock = Mock::start(|request| match request.body.get("temperature") {
        Some(_) => Response::json(
            400,
            json!({"error": {"code": "unsupported_value", "message": "'temperature' is not supported"}}),
        ),
        None => request.good(),
    });
    let lab = Lab::new(&mock, 40);
    lab.generate().fails(1, &["stopped", "'temperature' is not supported"]);
    assert!(mock.count() <= 8);
    lab.model_setting("temperature = false").generate().succeeds();
}

#[test]
fn the_wait_that_a_server_asks_for_is_kept_and_a_very_long_one_stops_the_model() {
    let per_minute = json!([{"error": {"code": 429, "details": [{"violations": [{"quotaId": "RequestsPerMinute"}]}, {"retryDelay": "2s"}]}}]);
    let busy = || Response::error(429, "busy");
    for response in
        [busy().header("retry-after", "2"), busy().header("retry-after-ms", "2000"), Response::json(429, per_minute)]
    {
        let mock = Mock::start(move |request| if request.index == 0 { response.clone() } else { request.good() });
        Lab::new(&mock, 1).generate().succeeds();
        let requests = mock.requests();
        assert!(requests[1].arrived - requests[0].arrived >= Duration::from_secs(2));
    }
    let mock = Mock::start(move |_| busy().header("retry-after", "Fri, 31 Dec 2100 23:59:59 GMT"));
    Lab::new(&mock, 1).generate().fails(1, &["asks for a wait", "again to resume"]);
    assert_eq!(mock.count(), 1);
}

#[test]
fn concurrency_is_bounded_backs_off_on_a_rate_limit_and_recovers() {
    let mock = Mock::start(|request| {
        std::thread::sleep(Duration::from_millis(40));
        if request.index < 40 { Response::error(429, "busy") } else { request.good() }
    });
    Lab::new(&mock, 30).model_setting("concurrency = 8").generate().succeeds();
    let in_flight: Vec<usize> = mock.requests().iter().map(|request| request.in_flight).collect();
    let most = |range: std::ops::Range<usize>| *in_flight[range].iter().max().unwrap();
    assert!(most(35..42) <= 3, "{in_flight:?}");
    assert_eq!(most(42..in_flight.len()), 8);
    assert_eq!(most(0..in_flight.len()), 8);
}

#[test]
fn requests_and_tokens_per_minute_are_not_exceeded() {
    for (setting, column, per_second) in
        [("requests_per_minute = 600", "calls", 10.0), ("tokens_per_minute = 120000", "input_tokens", 2000.0)]
    {
        let mock = Mock::good();
        let lab = Lab::new(&mock, 2);
        let start = std::time::Instant::now();
        lab.model_setting(setting).generate().succeeds();
        // The first request need not wait.
        assert!(start.elapsed().as_secs_f64() > 0.9 * lab.usage(column) / per_second, "{setting}");
    }
}

#[test]
fn a_server_that_swaps_the_model_thinks_or_cuts_prompts_is_flagged_once() {
    type Cheat = fn(&Request) -> Response;
    let cheats: [(Cheat, &str); 4] = [
        (
            |request| request.good().with("/model", json!(if request.index < 5 { "old" } else { "new" })),
            "as `new` and as `old`",
        ),
        (|request| request.saying(&format!("<think>Hmm.</think>{}", request.good_json())), "thinks before it answers"),
        (
            |request| request.good().with("/usage/prompt_tokens", json!((request.prompt().len() / 4).min(1024))),
            "seems to cut long prompts",
        ),
        (Request::good, ""),
    ];
    for (cheat, phrase) in cheats {
        let mock = Mock::start(cheat);
        let output = Lab::new(&mock, 1)
            .edit(CONFIG, "rounds = 2\nk = [2]", "rounds = 4\nk = [12]")
            .generate()
            .succeeds()
            .says(&[phrase]);
        assert_eq!(output.stderr.matches("warning:").count(), usize::from(!phrase.is_empty()), "{}", output.stderr);
    }
}

#[test]
fn failures_under_a_setting_that_has_been_corrected_are_not_replayed() {
    let mock = Mock::start(|request| {
        if request.body["chat_template_kwargs"].is_null() { out_of_tokens(request) } else { request.good() }
    });
    let lab = Lab::new(&mock, 2);
    lab.generate().fails(1, &["truncated"]);
    assert!(!lab.model_setting("thinking = false").generate().succeeds().stderr.contains("warning"));
}

#[test]
fn a_question_that_the_server_always_fails_on_does_not_block_the_rest_but_a_dead_server_stops() {
    for (failing, phrase, answers) in
        [("topic 2", "kept failing: HTTP 500: oops", 7 * ANSWERS_PER_QUESTION), ("topic", "stopped", 0)]
    {
        let mock =
            Mock::start(
                move |request| {
                    if request.prompt().contains(failing) { Response::error(500, "oops") } else { request.good() }
                },
            );
        let lab = Lab::new(&mock, 8);
        lab.model_setting("concurrency = 1\nmax_retries = 1").generate().fails(1, &[phrase]);
        assert_eq!((lab.answers().len(), lab.usage("failed_server")), (answers, if answers == 0 { 6.0 } else { 2.0 }));
    }
}

#[test]
fn a_reply_with_half_an_emoji_is_not_bought_twice() {
    let mock = Mock::start(|request| {
        let good = request.good();
        Response { body: good.body.replace(".\\\"", r#" \ud83d \ud83d\ude00 \\\\ud83d.\""#), ..good }
    });
    let lab = Lab::new(&mock, 1);
    lab.generate().succeeds();
    assert!(lab.answers()[0]["text"].as_str().unwrap().ends_with(" \u{fffd} 😀 \\ud83d."));
    assert_eq!(mock.count(), CALLS_PER_QUESTION);
}
