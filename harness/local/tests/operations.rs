//! Counts the operations of a GPU's path, on the CPU. A GPU pays for each launch, so their number must not grow with the
//! batch. The count is the whole process's, so this file has one test.

#![allow(clippy::unwrap_used, reason = "these are tests, helpers included")]

use candle_core::{Device, Tensor};
use divlab_embed::{Embedder, Options};
use divlab_local::{Decoder, Piece};
use divlab_runtime::ModelFiles;
use divlab_runtime::ops::{Compute, KvCache};

/// How many tensors `work` makes, views included. candle numbers them in order.
fn tensors_made(work: impl FnOnce()) -> usize {
    let next = || {
        let id = format!("{:?}", Tensor::new(0_u8, &Device::Cpu).unwrap().id());
        id.trim_matches(|c: char| !c.is_ascii_digit()).parse::<usize>().unwrap()
    };
    let before = next();
    work();
    next() - before - 1
}

#[test]
fn a_gpus_operations_do_not_grow_with_the_lengths_or_the_sequences_in_a_batch() {
    let root = env!("CARGO_MANIFEST_DIR");
    let folder = format!("{root}/../../embed/tests/data/layouts/mean");
    let embedder = Embedder::load_on(&folder, Options::default(), Compute::plain()).unwrap();
    let [two, many] = [2, 12].map(|lengths| {
        let texts: Vec<String> = (1..=lengths).map(|words| "a ".repeat(words)).collect();
        tensors_made(|| drop(embedder.embed(&texts).unwrap()))
    });
    assert!(two > 0 && two == many, "{two} for two lengths, and {many} for twelve");

    // These take several stages, and the last text repeats the first.
    let texts: Vec<String> =
        (0..=9000).map(|number| format!("{:b}", number % 9000).replace('0', "a ").replace('1', "b ")).collect();
    let vectors = [embedder, Embedder::load(&folder).unwrap()].map(|embedder| embedder.embed(&texts).unwrap().vectors);
    assert!((&vectors[0] - &vectors[1]).iter().all(|difference| difference.abs() < 1e-5));

    let files = ModelFiles::open(&format!("{root}/tests/data/llama"), None, None).unwrap();
    let [two, many] = [2, 12].map(|sequences| {
        let decoder = Decoder::load(&files, &Compute::plain()).unwrap();
        let mut caches = vec![KvCache::default(); sequences];
        [&[1; 14][..], &[2; 2]].map(|tokens| {
            let each = caches.iter_mut().enumerate();
            let pieces =
                each.map(|(index, cache)| Piece { cache, tokens: &tokens[index % tokens.len()..], wants_logits: true });
            tensors_made(|| drop(decoder.step(&mut pieces.collect::<Vec<_>>()).unwrap()))
        })
    });
    assert!(two[1] > 0 && two == many, "{two:?} for two sequences, and {many:?} for twelve");
}
