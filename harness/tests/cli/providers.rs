//! Each provider's requests, and mocks of the replies and errors that it documents.

use serde_json::{Value, json};

use crate::lab::{ANSWERS_PER_QUESTION, CONFIG, Lab};
use crate::mock::{Mock, Response};

fn lab_for(provider: &str, mock: &Mock) -> Lab {
    let lab = Lab::new(mock, 1);
    lab.edit(CONFIG, "openai-compatible", provider);
    lab
}

#[test]
fn each_provider_gets_exactly_its_own_fields_and_key() {
    let schema = |counts: bool| {
        let mut list = json!({"type": "array", "items": {"type": "string"}});
        if counts {
            (list["minItems"], list["maxItems"]) = (json!(2), json!(2));
        }
        json!({"type": "object", "properties": {"perspectives": list}, "required": ["perspectives"], "additionalProperties": false})
    };
    let format = |counts| json!({"type": "json_schema", "json_schema": {"name": "perspectives", "strict": true, "schema": schema(counts)}});
    // The seed is frozen too: a later release must not sample a resumed run differently.
    let (seed, no_thinking) = (1_109_878_081, json!({"enable_thinking": false}));
    let cases = [
        ("openai-compatible", None, json!({"max_tokens": 350, "seed": seed, "response_format": format(true)})),
        (
            "openai",
            Some("OPENAI_API_KEY"),
            json!({"max_completion_tokens": 350, "seed": seed, "response_format": format(true)}),
        ),
        (
            "azure",
            Some("AZURE_OPENAI_API_KEY"),
            json!({"max_completion_tokens": 350, "seed": seed, "response_format": format(false)}),
        ),
        (
            "gemini",
            Some("GEMINI_API_KEY"),
            json!({"max_tokens": 350, "response_format": format(true), "reasoning_effort": "none"}),
        ),
        (
            "anthropic",
            Some("ANTHROPIC_API_KEY"),
            json!({"max_tokens": 350, "output_config": {"format": {"type": "json_schema", "schema": schema(false)}}}),
        ),
        (
            "openrouter",
            Some("OPENROUTER_API_KEY"),
            json!({"max_tokens": 350, "seed": seed, "response_format": format(true),
            "reasoning": {"effort": "none"}, "provider": {"require_parameters": true}}),
        ),
        (
            "dashscope",
            Some("DASHSCOPE_API_KEY"),
            json!({"max_tokens": 350, "seed": seed, "response_format": {"type": "json_object"}, "enable_thinking": false}),
        ),
        (
            "vllm",
            None,
            json!({"max_tokens": 350, "seed": seed, "response_format": format(true), "chat_template_kwargs": no_thinking}),
        ),
        (
            "ollama",
            None,
            json!({"max_tokens": 350, "seed": seed, "response_format": format(true), "reasoning_effort": "none"}),
        ),
        (
            "llama-server",
            None,
            json!({"max_tokens": 350, "seed": seed, "response_format": format(true), "chat_template_kwargs": no_thinking}),
        ),
    ];
    for (provider, variable, mut expected) in cases {
        let mock = Mock::good();
        let lab = lab_for(provider, &mock);
        lab.generate_with(&[(variable.unwrap_or("OPENAI_API_KEY"), "secret")]).succeeds();
        assert_eq!(lab.answers().len(), ANSWERS_PER_QUESTION);

        let requests = mock.requests();
        let (request, header) = (&requests[0], |name| requests[0].headers.get(name).map(String::as_str));
        (expected["model"], expected["temperature"], expected["messages"]) =
            (json!("m-1"), json!(1.0), request.body["messages"].clone());
        if provider != "anthropic" {
            expected["stream"] = json!(false);
        }
        assert_eq!(request.body, expected, "{provider}");
        assert_eq!(request.prompt().contains("fits this schema"), provider == "dashscope");
        if provider == "anthropic" {
            assert_eq!(
                (request.path.as_str(), header("x-api-key"), header("anthropic-version")),
                ("/v1/messages", Some("secret"), Some("2023-06-01"))
            );
            assert!(requests[1].body["system"].is_string() && requests[1].body["messages"][0]["role"] == "user");
        } else {
            assert_eq!(
                (request.path.as_str(), header("authorization")),
                ("/v1/chat/completions", variable.map(|_| "Bearer secret"))
            );
        }
    }
}

#[test]
fn settings_override_a_providers_defaults() {
    let mock = Mock::good();
    let settings = "thinking = true\nsend_seed = false\ntemperature = false\ntop_p = 0.5\nstructured_output = \"prompt\"\n\
                    extra = { top_k = 20, provider = { order = [\"x\"] } }";
    lab_for("openrouter", &mock)
        .edit(CONFIG, "/v1", "/v1/chat/completions/?api-version=9")
        .model_setting(settings)
        .generate()
        .succeeds();
    let request = &mock.requests()[0];
    let provider = json!({"require_parameters": true, "order": ["x"]});
    let expected = json!({"model": "m-1", "messages": request.body["messages"], "max_tokens": 350, "top_p": 0.5, "top_k": 20, "stream": false, "provider": provider});
    assert_eq!((&request.body, request.path.as_str()), (&expected, "/v1/chat/completions?api-version=9"));

    let mock = Mock::good();
    lab_for("openai", &mock).model_setting("thinking = false").generate().succeeds();
    assert_eq!(mock.requests()[0].body["reasoning_effort"], "none");
}

#[test]
fn json_is_read_behind_fences_prefaces_and_thinking_and_replays_the_same() {
    let mock = Mock::start(|request| {
        request.saying(&format!("<think>\n\n</think>\nSure:\n```json\n{}\n```", request.good_json()))
    });
    let lab = lab_for("dashscope", &mock);
    lab.generate().succeeds();
    let answers = lab.answers();
    lab.experiment(&["--offline", "--generate-only"]).succeeds();
    assert_eq!((answers.len(), lab.usage("reasks")), (ANSWERS_PER_QUESTION, 0.0));
    assert_eq!(lab.answers(), answers);
}

#[test]
fn each_providers_count_of_tokens_is_read() {
    let cases = [
        (
            "openai",
            json!({"prompt_tokens": 100, "completion_tokens": 30, "prompt_tokens_details": {"cached_tokens": 60}}),
            [100.0, 60.0, 30.0, 0.000_406],
        ),
        (
            "gemini",
            json!({"prompt_tokens": 100, "completion_tokens": 30, "total_tokens": 150}),
            [100.0, 0.0, 50.0, 0.0007],
        ),
        ("openrouter", json!({"prompt_tokens": 100, "completion_tokens": 30, "cost": 0.25}), [100.0, 0.0, 30.0, 0.25]),
        (
            "anthropic",
            json!({"input_tokens": 30, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 400, "output_tokens": 30}),
            [490.0, 60.0, 30.0, 0.000_896],
        ),
        (
            "anthropic",
            json!({"input_tokens": 30, "cache_creation_input_tokens": 400, "output_tokens": 30,
                   "cache_creation": {"ephemeral_1h_input_tokens": 100}}),
            [430.0, 0.0, 30.0, 0.000_965],
        ),
        (
            "openai",
            json!({"prompt_tokens": 100, "completion_tokens": 30, "prompt_tokens_details": {"cache_write_tokens": 80}}),
            [100.0, 0.0, 30.0, 0.000_48],
        ),
        (
            "openrouter",
            json!({"prompt_tokens": 100, "completion_tokens": 30, "cost": 0.000_05, "is_byok": true,
                   "cost_details": {"upstream_inference_cost": 0.001}}),
            [100.0, 0.0, 30.0, 0.001_05],
        ),
        (
            "openrouter",
            json!({"prompt_tokens": 100, "completion_tokens": 30, "cost": 0.001, "is_byok": false,
                   "cost_details": {"upstream_inference_cost": 0.001}}),
            [100.0, 0.0, 30.0, 0.001],
        ),
        (
            "openai-compatible",
            json!({"prompt_tokens": "100", "completion_tokens": 30.0, "prompt_cache_hit_tokens": 60}),
            [100.0, 60.0, 30.0, 0.000_406],
        ),
    ];
    for (provider, usage, expected) in cases {
        let mock = Mock::start(move |request| request.good().with("/usage", usage.clone()));
        let lab = lab_for(provider, &mock);
        lab.model_setting("prices = { input = 1, cached_input = 0.1, output = 12 }").run_setting("max_calls = 1");
        lab.generate().fails(1, &["max_calls"]);
        assert_eq!(
            ["input_tokens", "cached_tokens", "output_tokens", "cost"].map(|column| lab.usage(column)),
            expected,
            "{provider}"
        );
    }
}

/// A provider, a status, a body, and the kind that it must be counted as.
fn documented_failures() -> Vec<(&'static str, u16, Value, &'static str)> {
    let openai = |kind: &str, code: Value, message: &str| json!({"error": {"type": kind, "code": code, "param": null, "message": message}});
    let coded = |code: &str| openai("invalid_request_error", json!(code), "…");
    let google = |code: u16, message: &str, details: Value| json!([{"error": {"code": code, "message": message, "details": details}}]);
    let quota = |id: &str| json!([{"violations": [{"quotaId": id}]}, {"retryDelay": "0.1s"}]);
    let anthropic = |kind: &str, message: &str| json!({"type": "error", "error": {"type": kind, "message": message}});
    let stopped = |reason: &str| json!({"type": "message", "content": [], "stop_reason": reason});
    let numbered = |code: u16, message: &str| json!({"error": {"code": code, "message": message}});
    let choice = |choice: Value| json!({"choices": [choice]});
    let routed = |error_type: &str| json!({"error": {"code": 400, "metadata": {"error_type": error_type}}});
    let billing = "You exceeded your current quota, please check your plan and billing details.";
    vec![
        ("openai", 401, coded("invalid_api_key"), "key"),
        ("openai", 404, coded("model_not_found"), "model"),
        ("openai", 429, coded("rate_limit_exceeded"), "rate_limit"),
        ("openai", 429, openai("insufficient_quota", Value::Null, billing), "quota"),
        ("openai", 429, coded("project_spend_limit_exceeded"), "quota"),
        ("openai", 400, coded("context_length_exceeded"), "context_overflow"),
        ("openai", 400, coded("invalid_prompt"), "filtered"),
        ("openai", 400, coded("something_new"), "bad_request"),
        (
            "openai",
            200,
            choice(json!({"finish_reason": "stop", "message": {"content": null, "refusal": "No."}})),
            "refused",
        ),
        (
            "openai",
            200,
            choice(json!({"finish_reason": "length", "message": {"content": "{\"answers\": [\"Cu"}})),
            "truncated",
        ),
        ("azure", 400, coded("content_filter"), "filtered"),
        ("azure", 404, coded("DeploymentNotFound"), "model"),
        ("azure", 200, choice(json!({"finish_reason": "content_filter", "message": {}})), "filtered"),
        ("gemini", 429, google(429, billing, quota("GenerateRequestsPerMinutePerProjectPerModel")), "rate_limit"),
        ("gemini", 429, google(429, billing, quota("GenerateRequestsPerDayPerProjectPerModel")), "quota"),
        ("gemini", 429, google(429, "Quota exceeded for metric: requests, limit: 0", json!([])), "quota"),
        ("gemini", 400, google(400, "API key not valid. Please pass a valid API key.", json!([])), "key"),
        ("gemini", 404, google(404, "This model is no longer available to new users.", json!([])), "model"),
        (
            "gemini",
            400,
            google(400, "The input exceeds the maximum number of tokens allowed.", json!([])),
            "context_overflow",
        ),
        ("gemini", 200, json!({"choices": []}), "filtered"),
        ("gemini", 200, choice(json!({"index": 0})), "filtered"),
        (
            "gemini",
            200,
            choice(json!({"finish_reason": "content_filter: PROHIBITED_CONTENT", "message": {}})),
            "filtered",
        ),
        ("anthropic", 401, anthropic("authentication_error", "invalid x-api-key"), "key"),
        ("anthropic", 529, anthropic("overloaded_error", "Overloaded"), "server"),
        ("anthropic", 429, anthropic("rate_limit_error", "…"), "rate_limit"),
        ("anthropic", 402, anthropic("billing_error", "…"), "quota"),
        (
            "anthropic",
            400,
            anthropic("invalid_request_error", "You have reached your specified API usage limits."),
            "quota",
        ),
        (
            "anthropic",
            400,
            anthropic("invalid_request_error", "prompt is too long: 9 tokens > 8 maximum"),
            "context_overflow",
        ),
        ("anthropic", 200, stopped("refusal"), "refused"),
        ("anthropic", 200, stopped("max_tokens"), "truncated"),
        ("anthropic", 200, stopped("model_context_window_exceeded"), "context_overflow"),
        ("openrouter", 402, numbered(402, "Insufficient credits"), "quota"),
        ("openrouter", 429, numbered(429, "Rate limit exceeded: free-models-per-day"), "quota"),
        ("openrouter", 503, numbered(503, "No provider is available"), "server"),
        ("openrouter", 403, json!({"error": {"code": 403, "metadata": {"reasons": ["violence"]}}}), "filtered"),
        (
            "openrouter",
            400,
            json!({"error": {"code": 400, "metadata": {"error_type": "context_length_exceeded"}}}),
            "context_overflow",
        ),
        ("openrouter", 200, numbered(429, "busy"), "rate_limit"),
        (
            "openrouter",
            200,
            choice(json!({"finish_reason": "error", "error": {"code": 502}, "message": {"content": "{\"an"}})),
            "server",
        ),
        ("openrouter", 400, routed("token_limit_exceeded"), "quota"),
        ("openrouter", 400, routed("refusal"), "refused"),
        ("openrouter", 400, routed("max_tokens_exceeded"), "truncated"),
        ("openrouter", 403, numbered(403, "Request blocked: prompt injection patterns detected"), "filtered"),
        ("openrouter", 404, numbered(404, "No endpoints found that can handle the requested parameters."), "model"),
        (
            "openai",
            429,
            numbered(429, "Request too large for gpt-4o on tokens per min (TPM): Limit 9, Requested 99"),
            "quota",
        ),
        ("openai", 429, numbered(429, "Rate limit reached on requests per day (RPD): Limit 200, Used 200"), "quota"),
        (
            "openai",
            429,
            numbered(429, "Rate limit reached on tokens per min (TPM): Limit 9000, Used 8990"),
            "rate_limit",
        ),
        ("openai-compatible", 400, coded("json_validate_failed"), "malformed"),
        (
            "openai-compatible",
            400,
            json!({"error": "n_keep >= n_ctx. Try to load the model with a larger context length, or provide a shorter input."}),
            "context_overflow",
        ),
        ("openai-compatible", 200, json!({"error": "Context size has been exceeded."}), "context_overflow"),
        ("dashscope", 429, openai("insufficient_quota", json!("insufficient_quota"), billing), "rate_limit"),
        ("dashscope", 400, coded("Arrearage"), "quota"),
        ("dashscope", 400, coded("data_inspection_failed"), "filtered"),
        (
            "vllm",
            400,
            json!({"object": "error", "code": 400, "message": "This model's maximum context length is 8 tokens."}),
            "context_overflow",
        ),
        ("vllm", 404, numbered(404, "The model `m-1` does not exist."), "model"),
        ("ollama", 503, openai("api_error", Value::Null, "server busy"), "server"),
        ("ollama", 404, json!({"error": "model 'm-1' not found"}), "model"),
        ("llama-server", 400, openai("exceed_context_size_error", json!(400), "…"), "context_overflow"),
        ("llama-server", 503, openai("unavailable_error", json!(503), "Loading model"), "server"),
    ]
}

#[test]
fn each_documented_failure_is_counted_by_its_kind_and_handled_by_its_class() {
    for (provider, status, body, kind) in documented_failures() {
        let case = format!("{provider} {status} {body}");
        let mock = Mock::start(
            move |request| if request.index == 2 { Response::json(status, body.clone()) } else { request.good() },
        );
        let lab = lab_for(provider, &mock);
        let output = lab.run_setting("conditions = [\"single\"]").generate();
        assert_eq!(lab.usage(&format!("failed_{kind}")), 1.0, "{case}");

        // The exit code, the requests made, and the exit code of a plain second run.
        let expected = match kind {
            "rate_limit" | "server" | "truncated" | "malformed" => (0, 4, 0),
            "key" | "model" | "quota" => (1, 3, 0),
            _ => (1, 3, 1),
        };
        assert_eq!((output.code.unwrap(), mock.count(), lab.generate().code.unwrap()), expected, "{case}");
    }
}

#[test]
fn advice_fits_the_cause() {
    for (status, message, advice) in [
        (404, "No endpoints found matching your data policy", "none of its hosts takes this request"),
        (413, "Request too large for model `m` on tokens per minute (TPM)", "waiting cannot help"),
        (429, "Rate limit reached on tokens per day (TPD)", "The day's limit is reached"),
        (400, "Try to load the model with a larger context length", "Give the server a longer context"),
        (500, "Conversation roles must alternate user/assistant", "`system_message = false`"),
    ] {
        let mock = Mock::start(move |_| Response::error(status, message));
        Lab::new(&mock, 1).generate().fails(1, &[message, advice]);
        assert_eq!(mock.count(), 1);
    }
}

#[test]
fn anthropic_is_not_sent_both_a_temperature_and_top_p() {
    let mock = Mock::good();
    let lab = lab_for("anthropic", &mock);
    lab.model_setting("top_p = 0.9");
    for flag in ["--dry-run", "--generate-only"] {
        lab.experiment(&[flag]).fails(2, &["model `m`", "but not both"]);
    }
    assert_eq!(mock.count(), 0);
    lab.model_setting("temperature = false").generate().succeeds();
}

#[test]
fn a_key_in_a_dotenv_file_keeps_its_dollar_signs() {
    for (line, key) in [
        ("KEY=sk-ab$cd12", "sk-ab$cd12"),
        ("KEY=\"sk-ab$cd12\"", "sk-ab$cd12"),
        ("KEY='sk-ab$cd12'", "sk-ab$cd12"),
        ("KEY=sk-ab\\$cd12$", "sk-ab$cd12$"),
        ("KEY=sk-${OTHER}", "sk-other"),
        ("KEY=$OTHER", "other"),
    ] {
        let mock = Mock::good();
        let lab = Lab::new(&mock, 1);
        lab.write(".env", line).model_setting("api_key_env = \"KEY\"").generate_with(&[("OTHER", "other")]).succeeds();
        assert_eq!(mock.requests()[0].headers["authorization"], format!("Bearer {key}"));
    }
}
