//! Attention within each of several texts that lie end to end, with no padding and so no mask.

use candle_core::{DType, Result, Tensor};
use rayon::prelude::*;

use super::{Compute, from_values, with_values};
use crate::kernels::attention::{PAGE, Query, attend, store};
use crate::kernels::{Isa, LANES, Line};

/// Every token sees its whole text, with a bias on the distance between tokens.
pub struct EncoderAttention {
    heads: usize,
    max_tokens: usize,
    form: Form,
}

enum Form {
    /// By head, the bias at each distance.
    Kernel(Isa, Vec<Vec<f32>>),
    /// (heads, query, key), for the longest text. A shorter text takes the top left corner.
    Plain(Tensor),
}

impl Compute {
    /// `bias` is (heads, 2·max_tokens − 1): by key minus query, from the most negative up.
    pub fn encoder_attention(&self, bias: &Tensor, head_size: usize) -> Result<EncoderAttention> {
        let (heads, distances) = bias.dims2()?;
        let max_tokens = distances.div_ceil(2);
        let form = match self.kernels.filter(|_| head_size.is_multiple_of(LANES)) {
            Some(isa) => Form::Kernel(isa, bias.to_vec2()?),
            None => {
                let rows = (0..max_tokens).map(|query| bias.narrow(1, max_tokens - 1 - query, max_tokens));
                Form::Plain(Tensor::stack(&rows.collect::<Result<Vec<_>>>()?, 1)?)
            }
        };
        Ok(EncoderAttention { heads, max_tokens, form })
    }
}

impl EncoderAttention {
    /// `qkv` has each token's queries, keys and values side by side. No text is longer than the bias allows.
    pub fn forward(&self, qkv: &Tensor, lengths: &[usize]) -> Result<Tensor> {
        let (tokens, width) = (qkv.dim(0)?, qkv.dim(1)? / 3);
        match &self.form {
            Form::Plain(bias) => self.plain(qkv, lengths, bias),
            Form::Kernel(isa, bias) => with_values(qkv, |mut qkv| {
                let mut out = vec![0.0; tokens * width];
                let mut rest = out.as_mut_slice();
                let texts: Vec<_> = lengths
                    .iter()
                    .filter_map(|length| qkv.split_off(..3 * length * width).zip(rest.split_off_mut(..length * width)))
                    .collect();
                texts.into_par_iter().for_each(|(qkv, out)| self.one_text(*isa, bias, qkv, out, width));
                from_values(out, tokens)
            }),
        }
    }

    fn one_text(&self, isa: Isa, bias: &[Vec<f32>], qkv: &[f32], out: &mut [f32], width: usize) {
        let (size, length) = (width / self.heads, out.len() / width);
        let part = |token: usize, which: usize, head: usize| &qkv[(3 * token + which) * width + head * size..][..size];
        let mut by_head: Vec<Vec<Query>> = bias.iter().map(|_| Vec::with_capacity(length)).collect();
        for (index, out) in out.chunks_mut(size).enumerate() {
            let (token, head) = (index / self.heads, index % self.heads);
            let bias = &bias[head][self.max_tokens - 1 - token..][..length];
            by_head[head].push(Query { vector: part(token, 0, head), visible: length, bias, out });
        }
        by_head.par_iter_mut().enumerate().for_each(|(head, queries)| {
            let mut pages = vec![Line::default(); length.div_ceil(PAGE) * 2 * size];
            for token in 0..length {
                store(&mut pages[token / PAGE * 2 * size..], token % PAGE, part(token, 1, head), part(token, 2, head));
            }
            attend(isa, &pages.chunks(2 * size).collect::<Vec<_>>(), queries);
        });
    }

    /// Neighbouring texts of one length attend as one tensor.
    fn plain(&self, qkv: &Tensor, lengths: &[usize], bias: &Tensor) -> Result<Tensor> {
        let mut start = 0;
        let attend = |run: &[usize]| {
            let (texts, length) = (run.len(), run[0]);
            let parts = qkv
                .narrow(0, start, texts * length)?
                .reshape((texts, length, 3, self.heads, ()))?
                .permute((2, 0, 3, 1, 4))?
                .contiguous()?;
            start += texts * length;
            let bias = bias.narrow(1, 0, length)?.narrow(2, 0, length)?;
            plain_attention(&parts.get(0)?, &parts.get(1)?, &parts.get(2)?, Some(&bias))?
                .transpose(1, 2)?
                .reshape((texts * length, ()))
        };
        Tensor::cat(&lengths.chunk_by(PartialEq::eq).map(attend).collect::<Result<Vec<_>>>()?, 0)
    }
}

/// Each is (…, tokens, head size). The softmax is in f32, since half precision is too coarse for it.
pub(super) fn plain_attention(q: &Tensor, k: &Tensor, v: &Tensor, bias: Option<&Tensor>) -> Result<Tensor> {
    let scores = (q / (q.dim(q.rank() - 1)? as f64).sqrt())?.matmul(&k.t()?)?.to_dtype(DType::F32)?;
    let scores = bias.map_or(Ok(scores.clone()), |bias| scores.broadcast_add(&bias.to_dtype(DType::F32)?))?;
    candle_nn::ops::softmax_last_dim(&scores)?.to_dtype(v.dtype())?.matmul(v)
}
