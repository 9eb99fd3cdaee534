//! Runs a decoder for `scripts/bench/device.py`: `logits MODEL DEVICE PRECISION SEQUENCES PROMPT STEPS`.
//!
//! Token t of sequence s is 7s + t. This prints, as JSON, each sequence's last logits and the seconds taken.

use std::error::Error;
use std::time::Instant;

use divlab_local::{Decoder, Piece};
use divlab_runtime::ModelFiles;
use divlab_runtime::ops::{Compute, KvCache};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [model, device, precision, sequences, prompt, steps] = &arguments[..] else {
        return Err("usage: logits MODEL DEVICE PRECISION SEQUENCES PROMPT STEPS".into());
    };
    let decoder =
        Decoder::load(&ModelFiles::open(model, None, None)?, &Compute::new(device.parse()?, precision.parse()?)?)?;
    let (prompt, steps): (usize, usize) = (prompt.parse()?, steps.parse()?);
    let tokens: Vec<Vec<u32>> =
        (0..sequences.parse()?).map(|sequence: u32| (7 * sequence..).take(prompt + steps).collect()).collect();

    let (mut logits, mut seconds) = (Vec::new(), 0.0);
    // The first pass warms the device up.
    for _ in 0..2 {
        let (start, mut caches) = (Instant::now(), vec![KvCache::default(); tokens.len()]);
        for end in prompt..=prompt + steps {
            let pieces = caches.iter_mut().zip(&tokens);
            let mut pieces: Vec<Piece> = pieces
                .map(|(cache, tokens)| Piece { tokens: &tokens[cache.tokens()..end], cache, wants_logits: true })
                .collect();
            logits = rayon::scope(|_| decoder.step(&mut pieces))?;
        }
        seconds = start.elapsed().as_secs_f64();
    }
    println!("{}", serde_json::json!({"seconds": seconds, "logits": logits}));
    Ok(())
}
