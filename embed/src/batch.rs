//! Cuts texts into batches.

use std::sync::atomic::{AtomicUsize, Ordering};

use divlab_runtime::ops::is_out_of_memory;

/// Splits `texts` into runs of at most `budget` tokens, or of one text.
pub(crate) fn split<'a, 't>(mut texts: &'a [&'t [u32]], budget: usize) -> impl Iterator<Item = &'a [&'t [u32]]> {
    std::iter::from_fn(move || {
        let mut tokens = 0;
        let fitting = texts.iter().take_while(|text| {
            tokens += text.len();
            tokens <= budget
        });
        texts.split_off(..fitting.count().max(1))
    })
}

/// Runs `texts`, which come longest first, in batches of at most `budget` tokens once they are padded. When the device
/// runs out of memory, it halves `budget` and goes on.
pub(crate) fn run_shrinking<T>(
    mut texts: &[&[u32]],
    budget: &AtomicUsize,
    run: impl Fn(&[&[u32]]) -> candle_core::Result<Vec<T>>,
) -> candle_core::Result<Vec<T>> {
    let mut results = Vec::with_capacity(texts.len());
    while let Some(longest) = texts.first().map(|text| text.len().max(1)) {
        let batch = &texts[..(budget.load(Ordering::Relaxed) / longest).clamp(1, texts.len())];
        match run(batch) {
            Err(error) if is_out_of_memory(&error) && batch.len() > 1 => {
                budget.fetch_min(batch.len() * longest / 2, Ordering::Relaxed);
            }
            result => {
                results.extend(result?);
                texts = &texts[batch.len()..];
            }
        }
    }
    Ok(results)
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXTS: [&[u32]; 5] = [&[1; 9], &[2, 2], &[3, 3], &[4], &[5]];

    #[test]
    fn batches_keep_to_the_budget_unless_one_text_is_over_it() {
        assert_eq!(split(&TEXTS, 5).collect::<Vec<_>>(), [&TEXTS[..1], &TEXTS[1..4], &TEXTS[4..]]);
    }

    #[test]
    fn batches_shrink_until_they_fit_in_memory_and_no_text_is_lost() {
        let with_room_for = |room: usize| {
            move |batch: &[&[u32]]| match batch.concat().len() > room {
                true => candle_core::bail!("DriverError(CUDA_ERROR_OUT_OF_MEMORY)"),
                false => Ok(batch.iter().map(|text| text[0]).collect()),
            }
        };
        let budget = AtomicUsize::new(100);
        assert_eq!(run_shrinking(&TEXTS, &budget, with_room_for(9)).unwrap(), [1, 2, 3, 4, 5]);
        assert_eq!(budget.into_inner(), 9);
        assert!(run_shrinking(&TEXTS, &AtomicUsize::new(100), with_room_for(8)).is_err());
    }
}
