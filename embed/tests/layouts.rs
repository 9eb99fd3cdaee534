//! Tiny random models as sentence-transformers and model2vec save them, against the vectors that those give
//! (`scripts/embedder_layouts.py` and `scripts/static_layouts.py`).

#![allow(clippy::unwrap_used, reason = "these are tests, helpers included")]

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use divlab_embed::{Embedder, LoadError, Options};
use divlab_runtime::ops::Compute;
use serde_json::{Value, json};

fn layout(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/layouts").join(name)
}

fn load(folder: &Path, options: Options) -> Result<Embedder, LoadError> {
    Embedder::load_with(folder.to_str().unwrap(), options)
}

fn read<T: serde::de::DeserializeOwned>(path: &Path) -> T {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().flatten() {
        let target = to.join(entry.file_name());
        if entry.path().is_dir() {
            copy(&entry.path(), &target);
        } else {
            fs::copy(entry.path(), target).unwrap();
        }
    }
}

#[track_caller]
fn assert_gives_expected_vectors(folder: &Path) {
    let expected: BTreeMap<String, Vec<f32>> = read(&folder.join("expected.json"));
    for compute in Compute::each_form().unwrap() {
        let embedder = Embedder::load_on(folder.to_str().unwrap(), Options::default(), compute);
        assert_gives(&embedder.unwrap(), &expected, folder);
    }
}

#[track_caller]
fn assert_gives(embedder: &Embedder, expected: &BTreeMap<String, Vec<f32>>, folder: &Path) {
    let embeddings = embedder.embed(&expected.keys().collect::<Vec<_>>()).unwrap();
    assert_eq!(embeddings.truncated.len(), 1, "{folder:?}");
    for ((text, expected), vector) in expected.iter().zip(embeddings.vectors.outer_iter()) {
        assert_eq!(vector.len(), expected.len(), "{folder:?}");
        let worst = vector.iter().zip(expected).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max);
        assert!(worst < 1e-5, "{folder:?} is off by {worst} on {text:?}");
    }
}

#[test]
fn each_option_gives_the_vectors_of_sentence_transformers() {
    let folders: Vec<PathBuf> = fs::read_dir(layout("")).unwrap().flatten().map(|entry| entry.path()).collect();
    assert_eq!(folders.len(), 10);
    for folder in folders {
        assert_gives_expected_vectors(&folder);
    }
}

#[test]
fn each_kind_of_static_model_gives_the_vectors_of_model2vec() {
    let folders: Vec<PathBuf> = fs::read_dir(layout("../static")).unwrap().flatten().map(|it| it.path()).collect();
    assert_eq!(folders.len(), 5);
    for folder in folders {
        assert_gives_expected_vectors(&folder);
    }
}

#[test]
fn a_static_model_can_read_a_text_whole_and_gives_an_unknown_text_a_vector() {
    let embedder = load(&layout("../static/plain"), Options::default().in_pieces(true)).unwrap();
    let long = "cat ".repeat(100) + &"dog ".repeat(100);
    let embeddings = embedder.embed(&[&long, "dog cat", "777"]).unwrap();
    let cosines = embeddings.vectors.dot(&embeddings.vectors.t());
    assert!(embeddings.truncated.is_empty() && cosines[[0, 1]] > 0.99999);
    assert!((cosines[[2, 2]] - 1.0).abs() < 1e-6);
}

#[test]
fn a_checkpoint_named_after_its_fifth_epoch_gets_no_prefix_and_a_given_prefix_replaces_the_prompt() {
    let scratch = tempfile::tempdir().unwrap();
    copy(&layout("mean"), &scratch.path().join("ckpt-e5"));
    assert_gives_expected_vectors(&scratch.path().join("ckpt-e5"));
    assert_eq!(load(&layout("prompt"), Options::default()).unwrap().prefix(), "find: ");
    assert_eq!(load(&layout("prompt"), Options::default().prefix("")).unwrap().prefix(), "");
}

#[test]
fn what_is_not_applied_is_refused_by_name_and_any_change_makes_another_revision() {
    let changed = |file: &str, pointer: &str, key: &str, value: Value| {
        let scratch = tempfile::tempdir().unwrap();
        copy(&layout("dense"), scratch.path());
        let mut settings: Value = read(&scratch.path().join(file));
        settings.pointer_mut(pointer).unwrap()[key] = value;
        fs::write(scratch.path().join(file), settings.to_string()).unwrap();
        load(scratch.path(), Options::default()).and_then(|embedder| embedder.revision())
    };
    for (file, pointer, key, value, phrase) in [
        ("1_Pooling/config.json", "", "pooling_mode", json!(["cls", "max"]), "`cls` and `max`"),
        ("2_Dense/config.json", "", "use_residual", json!(true), "use_residual"),
        ("2_Dense/config.json", "", "activation_function", json!("torch.nn.Sigmoid"), "Sigmoid"),
        ("modules.json", "/3", "type", json!("sentence_transformers.models.LayerNorm"), "LayerNorm"),
        ("modules.json", "/0", "type", json!("custom_st.Transformer"), "modules.json"),
        ("sentence_bert_config.json", "", "processing_kwargs", json!({"text": {"max_length": 5}}), "processing_kwargs"),
        ("config_sentence_transformers.json", "", "default_prompt_name", json!("absent"), "`absent`"),
        ("config_sentence_transformers.json", "", "model_type", json!("SparseEncoder"), "SparseEncoder"),
        ("config.json", "", "is_decoder", json!(true), "only encoders"),
    ] {
        let message = changed(file, pointer, key, value).unwrap_err().to_string();
        assert!(message.contains(phrase), "{message}");
    }
    let pooled_by = |mode| changed("1_Pooling/config.json", "", "pooling_mode", json!(mode)).unwrap();
    assert_ne!(pooled_by("cls"), pooled_by("mean"));
    let refusal = load(&layout("mean"), Options::default().revision("v2")).err().unwrap();
    assert!(refusal.to_string().contains("no revision `v2`"), "{refusal}");
}
