//! The decoder against transformers (`scripts/decoder_reference.py`), and against itself in batches.

#![allow(clippy::unwrap_used, reason = "these are tests, helpers included")]

use divlab_local::{Decoder, Piece};
use divlab_runtime::ops::{Compute, KvCache};
use divlab_runtime::{Device, ModelFiles, Precision};

const FAMILIES: [&str; 4] = ["llama", "qwen2", "qwen3", "smollm3"];

fn folder_of(family: &str) -> String {
    format!("{}/tests/data/{family}", env!("CARGO_MANIFEST_DIR"))
}

fn int8() -> Compute {
    Compute::new(Device::Auto, Precision::Int8).unwrap()
}

/// Each sequence reads its tokens, all in one step.
fn read(decoder: &Decoder, sequences: Vec<(&mut KvCache, &[u32])>) -> Vec<Vec<f32>> {
    let mut pieces: Vec<Piece> =
        sequences.into_iter().map(|(cache, tokens)| Piece { cache, tokens, wants_logits: true }).collect();
    decoder.step(&mut pieces).unwrap()
}

fn largest_difference(a: &[f32], b: &[f32]) -> f32 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).max_by(f32::total_cmp).unwrap()
}

#[test]
fn each_family_in_each_format_gives_transformers_logits() {
    #[derive(serde::Deserialize)]
    struct Reference {
        tokens: Vec<u32>,
        last_logits: Vec<Vec<f32>>,
    }
    for family in FAMILIES {
        let folder = folder_of(family);
        let Reference { tokens, last_logits } =
            ModelFiles::open(&folder, None, None).unwrap().json("reference.json").unwrap();
        for model in [format!("{folder}/model.gguf"), folder] {
            let exact = Compute::each_form().unwrap().into_iter().map(|compute| (compute, 1e-4));
            for (compute, tolerance) in exact.chain([(int8(), 0.25)]) {
                let decoder = Decoder::load(&ModelFiles::open(&model, None, None).unwrap(), &compute).unwrap();
                let mut cache = KvCache::default();
                for (end, expected) in (tokens.len() + 1 - last_logits.len()..).zip(&last_logits) {
                    let unread = &tokens[cache.tokens()..end];
                    let difference = largest_difference(&read(&decoder, vec![(&mut cache, unread)])[0], expected);
                    assert!(difference < tolerance, "{model}, {compute:?}: off by {difference}");
                }
            }
        }
    }
}

#[test]
fn batching_and_prefix_reuse_leave_each_familys_logits_unchanged() {
    let tokens: Vec<u32> = (0..26).map(|position| position * 7 % 32).collect();
    for family in FAMILIES {
        assert_batches_change_nothing(&folder_of(family), &tokens, 32);
    }
}

#[test]
fn batching_and_prefix_reuse_leave_a_real_chat_models_logits_unchanged() {
    let model = "HuggingFaceTB/SmolLM2-135M-Instruct";
    let text =
        "A colander could become a lampshade that scatters stars across the ceiling, and a spoon could be a trowel for";
    let tokenizer = ModelFiles::open(model, None, None).unwrap().tokenizer().unwrap();
    assert_batches_change_nothing(model, tokenizer.encode_fast(text, false).unwrap().get_ids(), 49_152);
}

fn assert_batches_change_nothing(model: &str, tokens: &[u32], vocabulary: u32) {
    let files = ModelFiles::open(model, None, None).unwrap();
    let known = |token: u32| token % vocabulary;
    let branch = [&tokens[..19], &[500, 600, 700].map(known)].concat();

    for compute in Compute::each_form().unwrap().into_iter().chain([int8()]) {
        // Our CPU kernels are exact. All other products sum in an order that depends on the batch.
        let tolerance = if compute.runs_cpu_kernels() { 0.0 } else { 1e-3 };
        let decoder = Decoder::load(&files, &compute).unwrap();
        let alone = |tokens: &[u32]| read(&decoder, vec![(&mut KvCache::default(), tokens)]).remove(0);

        let (mut first, mut other) = (KvCache::default(), KvCache::default());
        read(&decoder, vec![(&mut other, &[9, 99, 999].map(known)), (&mut first, &branch)]);
        let mut second = KvCache::from_pages(first.pages()[..2].to_vec(), 19);
        read(&decoder, vec![(&mut second, &tokens[19..21]), (&mut other, &[5])]);
        let together =
            read(&decoder, vec![(&mut first, &[known(800)]), (&mut other, &[6; 20]), (&mut second, &tokens[21..])]);

        assert!(largest_difference(&together[2], &alone(tokens)) <= tolerance, "{model}, {compute:?}");
        assert!(
            largest_difference(&together[0], &alone(&[&branch[..], &[known(800)]].concat())) <= tolerance,
            "{model}, {compute:?}"
        );
    }
}
