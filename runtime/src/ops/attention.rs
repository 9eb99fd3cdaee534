//! Attention within each of several texts that lie end to end.
//!
//! The kernels need no padding. candle's operations pad the texts, so that their number does not depend on the lengths.

use candle_core::{DType, Device, Result, Tensor};
use rayon::prelude::*;

use super::plain_attention::{HIDDEN, plain_attention};
use super::{Compute, Kernels, from_values, with_values};
use crate::cuda::Gpu;
use crate::cuda::attention::{Plan, Sequence, takes_heads_of};
use crate::kernels::attention::{PAGE, Query, attend, store};
use crate::kernels::{Isa, LANES, Line};

/// Fewer tokens than this, over all of a task's heads, are not worth another core's time.
const TOKENS_PER_TASK: usize = 512;

/// Every token sees its whole text, with or without a bias on the distance between tokens.
pub struct EncoderAttention {
    heads: usize,
    max_tokens: usize,
    device: Device,
    form: Form,
}

enum Form {
    /// By head, the bias at each distance, if there is one.
    Kernel(Isa, Vec<Vec<f32>>),
    Cuda(Gpu, Option<Tensor>),
    /// (heads, query, key), for the longest text. A shorter text takes the top left corner.
    Plain(Option<Tensor>),
}

/// What all layers share for one batch of texts.
pub struct TextBatch<'a> {
    attention: &'a EncoderAttention,
    form: BatchForm<'a>,
}

enum BatchForm<'a> {
    Kernel { isa: Isa, bias: &'a [Vec<f32>], lengths: &'a [usize] },
    Cuda(Plan, Option<&'a Tensor>),
    Plain(Padded),
}

struct Padded {
    /// Picks (query, key or value; text; head; token) from the rows that each hold one head of one token.
    spread: Tensor,
    /// Picks the real tokens' heads from the result.
    gather: Tensor,
    heads: usize,
    /// Hides the padding. It is (texts, 1, 1, key), or with a bias (texts, heads, query, key).
    mask: Tensor,
}

impl Compute {
    /// `bias` is (heads, 2·max_tokens − 1): by key minus query, from the most negative up.
    pub fn encoder_attention(&self, heads: usize, head_size: usize, bias: Option<&Tensor>) -> Result<EncoderAttention> {
        let max_tokens = bias.map_or(Ok(0), |bias| bias.dim(1))?.div_ceil(2);
        let by_query = |bias: &Tensor| {
            let rows = (0..max_tokens).map(|query| bias.narrow(1, max_tokens - 1 - query, max_tokens));
            Tensor::stack(&rows.collect::<Result<Vec<_>>>()?, 1)?.to_dtype(DType::F32)
        };
        let form = match &self.kernels {
            Kernels::Cpu(isa) if head_size.is_multiple_of(LANES) => {
                Form::Kernel(*isa, bias.map_or(Ok(Vec::new()), Tensor::to_vec2)?)
            }
            Kernels::Cuda(gpu) if takes_heads_of(head_size) => {
                Form::Cuda(gpu.clone(), bias.map(|bias| bias.to_dtype(DType::F32)?.contiguous()).transpose()?)
            }
            _ => Form::Plain(bias.map(by_query).transpose()?),
        };
        Ok(EncoderAttention { heads, max_tokens, device: self.device.clone(), form })
    }
}

impl EncoderAttention {
    /// No text is empty, or longer than the bias allows.
    pub fn batch<'a>(&'a self, lengths: &'a [usize]) -> Result<TextBatch<'a>> {
        let form = match &self.form {
            Form::Kernel(isa, bias) => BatchForm::Kernel { isa: *isa, bias, lengths },
            Form::Cuda(gpu, bias) => {
                let texts = lengths.iter().scan(0, |end, &tokens| {
                    *end += tokens;
                    Some(Sequence { past: 0, tokens, pages: (*end - tokens..*end).step_by(PAGE).collect() })
                });
                BatchForm::Cuda(Plan::new(gpu, &self.device, 1, texts)?, bias.as_ref())
            }
            Form::Plain(bias) => BatchForm::Plain(Padded::of(lengths, self.heads, bias.as_ref(), &self.device)?),
        };
        Ok(TextBatch { attention: self, form })
    }

    fn one_text(&self, isa: Isa, bias: &[Vec<f32>], qkv: &[f32], out: &mut [f32], width: usize) {
        let (size, length) = (width / self.heads, out.len() / width);
        let part = |token: usize, which: usize, head: usize| &qkv[(3 * token + which) * width + head * size..][..size];
        let mut by_head: Vec<Vec<Query>> = (0..self.heads).map(|_| Vec::with_capacity(length)).collect();
        for (index, out) in out.chunks_mut(size).enumerate() {
            let (token, head) = (index / self.heads, index % self.heads);
            let bias = bias.get(head).map_or(&[][..], |bias| &bias[self.max_tokens - 1 - token..]);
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
        let attention = self.attention;
        let (isa, bias, lengths) = match &self.form {
            BatchForm::Kernel { isa, bias, lengths } => (isa, bias, lengths),
            BatchForm::Cuda(plan, bias) => return plan.attend_within(qkv, attention.heads, *bias),
            BatchForm::Plain(padded) => return padded.attend(qkv),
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
    fn of(lengths: &[usize], heads: usize, bias: Option<&Tensor>, device: &Device) -> Result<Self> {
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
            heads,
            mask: match bias {
                Some(bias) => bias.narrow(1, 0, longest)?.narrow(2, 0, longest)?.broadcast_add(&mask)?,
                None => mask,
            },
        })
    }

    fn attend(&self, qkv: &Tensor) -> Result<Tensor> {
        let ((texts, _, _, longest), (tokens, width)) = (self.mask.dims4()?, qkv.dims2()?);
        let size = width / 3 / self.heads;
        let parts = qkv.reshape(((), size))?.index_select(&self.spread, 0)?.reshape((3, (), longest, size))?;
        let mask = self.mask.broadcast_as((texts, self.heads, longest, longest))?;
        let with_mask = |scores: Tensor, first| {
            let mask = mask.narrow(2, first, scores.dim(1)?)?;
            scores.reshape(mask.shape())? + mask
        };
        let mixed = plain_attention([&parts.get(0)?.unsqueeze(2)?, &parts.get(1)?, &parts.get(2)?], with_mask)?;
        mixed.reshape(((), size))?.index_select(&self.gather, 0)?.reshape((tokens, ()))
    }
}
