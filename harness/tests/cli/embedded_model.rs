//! The embedded model's engine, on a tiny Llama with random weights that speaks through GPT-2's tokenizer.

use std::collections::HashMap;

use divlab_runtime::ModelFiles;
use safetensors::SafeTensors;
use safetensors::tensor::{Dtype, TensorView};
use serde_json::{Value, json};

use crate::lab::{CONFIG, Lab, repository};
use crate::real_models::real_lab;

const VOCABULARY: usize = 50_257;
const WIDTH: usize = 32;

/// The model says little else, so that its sentences end.
const FAVOURITES: [&str; 14] =
    ["The", "Some", "Many", " old", " red", " bag", " road", " and", " with", " near", ".", ".\"", ".\",", "\""];

/// A lab whose model is in the folder `random`.
fn random_lab() -> Lab {
    let lab = real_lab(1, "provider = \"local\"\nmodel = \"./random\"\nmax_attempts = 8");
    let gpt2 = ModelFiles::open("openai-community/gpt2", None, None).unwrap();
    let tokenizer = gpt2.tokenizer().unwrap();
    let favourites = FAVOURITES.map(|text| tokenizer.encode_fast(text, false).unwrap().get_ids()[0] as usize);
    let template = "{% for turn in messages %}{{ turn.content + eos_token }}{% endfor %}";
    let settings = json!({"chat_template": template, "eos_token": "<|endoftext|>"});
    lab.copy_in(&repository("harness/local/tests/data/llama"), "random")
        .write("random/tokenizer.json", gpt2.text("tokenizer.json").unwrap())
        .write("random/tokenizer_config.json", settings.to_string())
        .edit("random/config.json", "\"vocab_size\": 32", &format!("\"vocab_size\": {VOCABULARY}"))
        .edit("random/config.json", "\"max_position_embeddings\": 128", "\"max_position_embeddings\": 4096");

    // Every token's first dimension is large, so the output layer's first column acts as a bias.
    let embeddings = random_table(|_| 16.0);
    let output = random_table(|token| if favourites.contains(&token) { 4.0 } else { 0.0 });
    let layers = std::fs::read(lab.path("random/model.safetensors")).unwrap();
    let mut tensors: HashMap<_, _> = SafeTensors::deserialize(&layers).unwrap().tensors().into_iter().collect();
    for (name, table) in [("model.embed_tokens.weight", &embeddings), ("lm_head.weight", &output)] {
        tensors.insert(name.to_owned(), TensorView::new(Dtype::F32, vec![VOCABULARY, WIDTH], table).unwrap());
    }
    lab.write("random/model.safetensors", safetensors::serialize(tensors, None).unwrap());
    lab
}

/// A row of f32 for each token, which is random but for its `first` value.
fn random_table(first: impl Fn(usize) -> f32) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(1);
    let value = |index| if index % WIDTH == 0 { first(index / WIDTH) } else { random.f32() - 0.5 };
    (0..VOCABULARY * WIDTH).map(value).flat_map(f32::to_le_bytes).collect()
}

#[test]
fn the_embedded_models_text_that_runs_into_its_cap_is_a_truncation() {
    let lab = random_lab();
    lab.edit(CONFIG, "k = [2]", "k = [40]").edit(
        CONFIG,
        "max_attempts = 8",
        "max_attempts = 1\nmax_tokens_per_answer = 1",
    );
    lab.generate().fails(1, &["truncated", "cap of 90 tokens"]);
    assert_eq!(lab.rows("perspectives.jsonl").len(), 0);
}

#[test]
fn the_embedded_models_answers_do_not_depend_on_how_its_calls_are_batched_or_cached() {
    let (batched, one_by_one) = (random_lab(), random_lab());
    batched.generate().succeeds();
    one_by_one.model_setting("concurrency = 1\nprompt_cache_gb = 0").generate().succeeds();
    assert_eq!(batched.answers(), one_by_one.answers());
    assert!(batched.usage("cached_tokens") > 0.0, "no prefix was reused");
    assert_eq!(one_by_one.usage("cached_tokens"), 0.0);
    random_lab().model_setting("prompt_cache_gb = -1").generate().fails(2, &["`prompt_cache_gb`", "from 0 to 1000"]);
}

#[test]
fn the_agents_of_an_episode_read_their_common_history_once() {
    let lab = random_lab();
    let perspectives = ["Cost", "Weight", "Colour", "Safety", "Repair", "Weather"];
    let question = serde_json::json!({"text": "How could a bag be better?", "perspectives": perspectives});
    lab.write("questions.jsonl", question.to_string())
        .edit(CONFIG, "categories = [\"improvement\"]", "path = \"questions.jsonl\"\n# ")
        .edit(CONFIG, "rounds = 1\nk = [2]", "rounds = 2\nk = [6]\nconditions = [\"parallel\"]");
    lab.model_setting("[prompts]\nset = \"history-first\"").generate().succeeds();

    // In each round one agent reads what is new, and the others only the end of their prompts.
    let unread = |record: &Value| {
        let usage = &record["reply"]["usage"];
        Some(usage["input"].as_u64()? - usage["cached"].as_u64().unwrap_or(0))
    };
    let unread: Vec<u64> = lab.records().iter().filter_map(unread).collect();
    assert!(unread.len() >= 12);
    assert_eq!(unread.iter().filter(|&&tokens| tokens > 45).count(), 2, "{unread:?}");
}

#[test]
fn a_model_that_cannot_fit_in_memory_is_refused_before_its_weights_are_read() {
    let lab = random_lab();
    lab.edit("random/config.json", "\"hidden_size\": 32", "\"hidden_size\": 4000000");
    lab.edit("random/config.json", "\"intermediate_size\": 32", "\"intermediate_size\": 4000000");
    lab.experiment(&["--dry-run"]).succeeds().says(&["`real` would not start now", "GB is free"]);
    lab.generate().fails(1, &["it needs at least", "GB is free", "smaller model"]);
}
