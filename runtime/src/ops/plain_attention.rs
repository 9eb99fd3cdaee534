//! Attention in candle's operations, which hold every score at once.

use candle_core::{DType, Result, Tensor};

/// Added to the score of a key that a query must not see.
pub(super) const HIDDEN: f32 = -1e30;

/// These take 1 GB, and CUDA's softmax cannot count past 2³¹. The tests' small cases cross the limit too.
const MOST_SCORES: usize = if cfg!(test) { 1 << 13 } else { 1 << 28 };

/// `q` is (groups, tokens, queries for each token, head size), and `k` and `v` are (groups, keys, head size). The result
/// is shaped as `q` is.
///
/// `with_bias` is given the scores of some tokens in a row, shaped likewise, and the first of those tokens. Scores are
/// computed in f32 throughout, since some models' are too large for half precision to tell apart.
pub(super) fn plain_attention(
    [q, k, v]: [&Tensor; 3],
    with_bias: impl Fn(Tensor, usize) -> Result<Tensor>,
) -> Result<Tensor> {
    let ((groups, tokens, queries, size), keys) = (q.dims4()?, k.dim(1)?);
    let (q, k) = ((q.to_dtype(DType::F32)? / (size as f64).sqrt())?, k.to_dtype(DType::F32)?.t()?);
    let step = (MOST_SCORES / (groups * queries * keys).max(1)).max(1);
    let part = |first: usize| {
        let count = step.min(tokens - first);
        let scores = q.narrow(1, first, count)?.reshape((groups, (), size))?.matmul(&k)?;
        let scores = with_bias(scores.reshape((groups, count, queries, keys))?, first)?;
        let weights = candle_nn::ops::softmax_last_dim(&scores.reshape((groups, (), keys))?)?;
        weights.to_dtype(v.dtype())?.matmul(v)?.reshape((groups, count, queries, size))
    };
    Tensor::cat(&(0..tokens).step_by(step).map(part).collect::<Result<Vec<_>>>()?, 1)
}

#[cfg(test)]
mod tests {
    use candle_core::Device;

    use super::*;

    #[test]
    fn large_scores_in_half_precision_are_told_apart() {
        // The scores are 8192 and 8193, which are one number in f16.
        let half = |rows: &[[f32; 4]]| Tensor::new(rows.concat(), &Device::Cpu)?.to_dtype(DType::F16);
        let q = half(&[[128.0, 2.0, 0.0, 0.0]]).unwrap().reshape((1, 1, 1, 4)).unwrap();
        let [k, v] = [[[128.0, 0.0, 0.0, 0.0], [128.0, 1.0, 0.0, 0.0]], [[0.0; 4], [1.0; 4]]]
            .map(|rows| half(&rows).unwrap().reshape((1, 2, 4)).unwrap());
        let mixed = plain_attention([&q, &k, &v], |scores, _| Ok(scores)).unwrap();
        let found: f32 = mixed.to_dtype(DType::F32).unwrap().mean_all().unwrap().to_scalar().unwrap();
        assert!((found - 1.0 / (1.0 + (-1.0_f32).exp())).abs() < 1e-3, "{found}");
    }

    #[test]
    fn no_more_scores_than_the_limit_are_held_at_once() {
        let zeros = |shape: &[usize]| Tensor::zeros(shape, DType::F32, &Device::Cpu).unwrap();
        let (q, keys) = (zeros(&[2, 100, 3, 4]), zeros(&[2, 100, 4]));
        let within_limit = |scores: Tensor, _| {
            assert!(scores.elem_count() <= MOST_SCORES);
            Ok(scores)
        };
        assert_eq!(plain_attention([&q, &keys, &keys], within_limit).unwrap().dims(), q.dims());
    }
}
