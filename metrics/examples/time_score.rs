//! Times `vendi::score` for `scripts/bench/score.py`: `time_score FILE DIMENSIONS REPEATS`.
//!
//! The file holds little-endian f32 vectors. This prints the score, and then the median time in seconds.

use std::error::Error;
use std::time::Instant;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [file, dimensions, repeats] = &arguments[..] else {
        return Err("usage: time_score FILE DIMENSIONS REPEATS".into());
    };
    let values: Vec<f32> = std::fs::read(file)?.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect();
    let vectors: Vec<&[f32]> = values.chunks(dimensions.parse()?).collect();
    println!("{}", vendi::score(&vectors)?);

    let mut seconds = Vec::new();
    for _ in 0..repeats.parse()? {
        let start = Instant::now();
        std::hint::black_box(vendi::score(std::hint::black_box(&vectors))?);
        seconds.push(start.elapsed().as_secs_f64());
    }
    seconds.sort_by(f64::total_cmp);
    println!("{}", seconds.get(seconds.len() / 2).ok_or("REPEATS must be at least 1")?);
    Ok(())
}
