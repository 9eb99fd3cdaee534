//! Runs a model for `scripts/bench/device.py`: `on_device embedder|decoder MODEL DEVICE PRECISION RESULTS`.
//!
//! Each line of input is a job, in JSON. For each, this writes the vectors or the last logits to `RESULTS`, in f32, and
//! then prints the seconds that they took.

use std::error::Error;
use std::time::Instant;

use divlab_embed::{Embedder, Options};
use divlab_local::{Decoder, GPU_STEP_TOKENS, Piece};
use divlab_runtime::ModelFiles;
use divlab_runtime::ops::{Compute, KvCache};
use serde::de::DeserializeOwned;

/// The `divlab` program has this allocator too.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Each sequence reads its first `prompt` tokens at once, and the others one at a time.
#[derive(serde::Deserialize)]
struct Sequences {
    tokens: Vec<Vec<u32>>,
    prompt: usize,
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [kind, model, device, precision, results] = &arguments[..] else {
        return Err("usage: on_device embedder|decoder MODEL DEVICE PRECISION RESULTS".into());
    };
    let (device, precision) = (device.parse()?, precision.parse()?);
    if kind == "embedder" {
        let embedder = Embedder::load_with(model, Options::default().device(device).precision(precision))?;
        serve(results, |texts: &Vec<String>| Ok(embedder.embed(texts)?.vectors))
    } else {
        let decoder = Decoder::load(&ModelFiles::open(model, None, None)?, &Compute::new(device, precision)?)?;
        serve(results, |sequences| Ok(rayon::scope(|_| decode(&decoder, sequences))?.into_iter().flatten()))
    }
}

fn serve<Job: DeserializeOwned, Values: IntoIterator<Item = f32>>(
    results: &str,
    run: impl Fn(&Job) -> Result<Values>,
) -> Result<()> {
    for line in std::io::stdin().lines() {
        let (job, start) = (serde_json::from_str(&line?)?, Instant::now());
        let (values, seconds) = (run(&job)?, start.elapsed().as_secs_f64());
        std::fs::write(results, values.into_iter().flat_map(f32::to_le_bytes).collect::<Vec<_>>())?;
        println!("{seconds}");
    }
    Ok(())
}

fn decode(decoder: &Decoder, Sequences { tokens, prompt }: &Sequences) -> candle_core::Result<Vec<Vec<f32>>> {
    let (mut caches, mut logits) = (vec![KvCache::default(); tokens.len()], Vec::new());
    for end in *prompt..=tokens.iter().map(Vec::len).min().unwrap_or(0) {
        let each = caches.iter_mut().zip(tokens);
        let mut pieces: Vec<Piece> = each
            .map(|(cache, tokens)| Piece { tokens: &tokens[cache.tokens()..end], cache, wants_logits: true })
            .collect();
        let at_once = (GPU_STEP_TOKENS / pieces[0].tokens.len()).max(1);
        logits.clear();
        for pieces in pieces.chunks_mut(at_once) {
            logits.extend(decoder.step(pieces)?);
        }
    }
    Ok(logits)
}
