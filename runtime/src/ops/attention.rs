//! Attention within each of several texts that lie end to end.
//!
//! The kernels need no padding. candle's operations pad the texts, so that their number does not depend on the lengths.

use candle_core::{Context, DType, Result, Tensor};
use rayon::prelude::*;

use super::{Compute, from_values, with_values};
use crate::kernels::attention::{PAGE, Query, attend, store};
use crate::kernels::{Isa, LANES, Line};

/// Added to the score of a key that a query must not see.
pub(super) const HIDDEN: f32 = -1e30;

/// Fewer tokens than this, over all of a task's heads, are not worth another core's time.
const TOKENS_PER_TASK: usize = 512;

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

/// What all layers share for one batch of texts.
pub struct TextBatch<'a> {
    attention: &'a EncoderAttention,
    lengths: &'a [usize],
    padded: Option<Padded>,
}

struct Padded {
    /// Picks (query, key or value; text; head; token) from the rows that each hold one head of one token.
    spread: Tensor,
    /// Picks the real tokens' heads from the result.
    gather: Tensor,
    /// (texts, heads, query, key), with the padding hidden.
    bias: Tensor,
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
                Form::Plain(Tensor::stack(&rows.collect::<Result<Vec<_>>>()?, 1)?.to_dtype(DType::F32)?)
            }
        };
        Ok(EncoderAttention { heads, max_tokens, form })
    }
}

impl EncoderAttention {
    /// No text is empty, or longer than the bias allows.
    pub fn batch<'a>(&'a self, lengths: &'a [usize]) -> Result<TextBatch<'a>> {
        let padded = if let Form::Plain(bias) = &self.form { Some(Padded::of(lengths, bias)?) } else { None };
        Ok(TextBatch { attention: self, lengths, padded })
    }

    fn one_text(&self, isa: Isa, bias: &[Vec<f32>], qkv: &[f32], out: &mut [f32], width: usize) {
        let (size, length) = (width / self.heads, out.len() / width);
        let part = |token: usize, which: usize, head: usize| &qkv[(3 * token + which) * width + head * size..][..size];
        let mut by_head: Vec<Vec<Query>> = bias.iter().map(|_| Vec::with_capacity(length)).collect();
        for (index, out) in out.chunks_mut(size).enumerate() {
            let (token, head) = (index / self.heads, index % self.heads);
            let bias = &bias[head][self.max_tokens - 1 - token..];
            by_head[head].push(Query { vector: part(token, 0, head), visible: length, bias, out });
        }
        let blank = || vec![Line::default(); length.div_ceil(PAGE) * 2 * size];
        by_head.par_iter_mut().enumerate().with_min_len(TOKENS_PER_TASK / length).for_each_init(
            blank,
            |pages, (head, queries)| {
                for token in 0..length {
                    store(
                        &mut pages[token / PAGE * 2 * size..],
                        token % PAGE,
                        part(token, 1, head),
                        part(token, 2, head),
                    );
                }
                attend(isa, &pages.chunks(2 * size).collect::<Vec<_>>(), queries);
            },
        );
    }
}

impl TextBatch<'_> {
    /// `qkv` has each token's queries, keys and values side by side.
    pub fn attend(&self, qkv: &Tensor) -> Result<Tensor> {
        let Self { attention, lengths, padded } = self;
        let Form::Kernel(isa, bias) = &attention.form else {
            return padded.as_ref().context("the batch is not padded")?.attend(qkv);
        };
        let (tokens, width) = (qkv.dim(0)?, qkv.dim(1)? / 3);
        with_values(qkv, |mut qkv| {
            let mut out = vec![0.0; tokens * width];
            let mut rest = out.as_mut_slice();
            let texts: Vec<_> = lengths
                .iter()
                .filter_map(|length| qkv.split_off(..3 * length * width).zip(rest.split_off_mut(..length * width)))
                .collect();
            texts.into_par_iter().for_each(|(qkv, out)| attention.one_text(*isa, bias, qkv, out, width));
            from_values(out, tokens)
        })
    }
}

impl Padded {
    fn of(lengths: &[usize], bias: &Tensor) -> Result<Self> {
        let (heads, device) = (bias.dim(0)?, bias.device());
        let (texts, longest) = (lengths.len(), lengths.iter().copied().max().unwrap_or(0));
        let (mut tokens, mut places, mut mask) = (Vec::new(), Vec::new(), Vec::new());
        for (text, &length) in lengths.iter().enumerate() {
            // Padding repeats the text's last token, so that it holds nothing that could spoil a sum.
            let start = places.len();
            tokens.extend((0..longest).map(|token| (3 * heads * (start + token.min(length - 1))) as u32));
            mask.extend((0..longest).map(|token| if token < length { 0.0 } else { HIDDEN }));
            places.extend((0..length).map(|token| (text * heads * longest + token) as u32));
        }
        let parts = Tensor::arange(0, 3 * heads as u32, device)?.reshape((3, 1, heads, 1))?;
        let head_starts = Tensor::arange_step(0, (heads * longest) as u32, longest as u32, device)?;
        let mask = Tensor::from_vec(mask, (texts, 1, 1, longest), device)?;
        Ok(Self {
            spread: Tensor::from_vec(tokens, (texts, 1, longest), device)?.broadcast_add(&parts)?.flatten_all()?,
            gather: Tensor::new(places, device)?.unsqueeze(1)?.broadcast_add(&head_starts)?.flatten_all()?,
            bias: bias.narrow(1, 0, longest)?.narrow(2, 0, longest)?.broadcast_add(&mask)?,
        })
    }

    fn attend(&self, qkv: &Tensor) -> Result<Tensor> {
        let ((texts, heads, longest, _), (tokens, width)) = (self.bias.dims4()?, qkv.dims2()?);
        let size = width / 3 / heads;
        let parts =
            qkv.reshape(((), size))?.index_select(&self.spread, 0)?.reshape((3, texts, heads, longest, size))?;
        let mixed = plain_attention(&parts.get(0)?, &parts.get(1)?, &parts.get(2)?, |scores| scores + &self.bias)?;
        mixed.reshape(((), size))?.index_select(&self.gather, 0)?.reshape((tokens, ()))
    }
}

/// Each is (…, tokens, head size). The scores are biased and normalised in f32, since half precision is too coarse.
pub(super) fn plain_attention(
    q: &Tensor,
    k: &Tensor,
    v: &Tensor,
    with_bias: impl FnOnce(Tensor) -> Result<Tensor>,
) -> Result<Tensor> {
    let scores = (q / (q.dim(q.rank() - 1)? as f64).sqrt())?.matmul(&k.t()?)?.to_dtype(DType::F32)?;
    candle_nn::ops::softmax_last_dim(&with_bias(scores)?)?.to_dtype(v.dtype())?.matmul(v)
}
