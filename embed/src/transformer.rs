//! A sentence-transformers model: tokenise, run, pool.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;

use divlab_runtime::ModelFiles;
use divlab_runtime::ops::Compute;
use ndarray::Array1;
use rayon::prelude::*;
use tokenizers::{Tokenizer, TruncationDirection, TruncationParams};

use crate::encoder::{Config, Encoder};
use crate::head::Head;
use crate::settings::Settings;
use crate::{Error, LoadError, Pooled, Precision, batch};

/// Tokens in a batch: enough to repay reading the weights, few enough to stay in the processor's cache.
const CPU_BATCH_TOKENS: usize = 384;
const INT8_BATCH_TOKENS: usize = 96;
const GPU_BATCH_TOKENS: usize = 32_768;

/// A GPU works on this many texts while the next are tokenised.
const GPU_STAGE_TEXTS: usize = 4096;

/// The tokens of each piece of a text, and whether some were cut off.
type Pieces = Vec<(Vec<u32>, bool)>;

/// A piece that starts or ends inside a word may take a few more tokens by itself.
const SPARE_TOKENS: usize = 8;

pub(crate) struct Transformer {
    pub tokenizer: Tokenizer,
    model: Encoder,
    pub head: Head,
    pub prefix: String,
    /// How many of each text's first tokens are not pooled.
    unpooled_tokens: usize,
    pub max_tokens: usize,
    lower_case: bool,
    /// The tokenizer without its limit, if long texts are embedded in pieces. Copying one is slow, so that waits for the
    /// first long text.
    splitter: Option<OnceLock<Result<Tokenizer, String>>>,
    cpu_batch_tokens: usize,
    /// `None` on the CPU. It shrinks when the GPU runs out of memory.
    gpu_batch_tokens: Option<AtomicUsize>,
}

impl Transformer {
    /// `prefix` chooses one, given the model's own default prompt.
    pub fn load(
        files: &ModelFiles,
        (compute, precision): (&Compute, Precision),
        in_pieces: bool,
        prefix: impl FnOnce(Option<String>) -> String,
    ) -> Result<Self, LoadError> {
        let config: Config = files.json("config.json")?;
        let settings = Settings::read(files)?;
        let head = Head::load(files, config.hidden_size, settings.truncate_dim)?;
        let max_tokens = config.max_tokens().min(settings.max_tokens.unwrap_or(usize::MAX));
        if max_tokens < 3 {
            return Err(files.unsupported("its max_seq_length leaves no room for text"));
        }

        let mut tokenizer = files.tokenizer()?;
        let direction = if settings.truncates_left { TruncationDirection::Left } else { TruncationDirection::Right };
        let truncation = TruncationParams { max_length: max_tokens, direction, ..Default::default() };
        tokenizer.with_truncation(Some(truncation)).map_err(|error| files.unsupported(error))?;
        let mut transformer = Self {
            model: Encoder::load(&config, max_tokens, files.weights(compute)?, compute)
                .map_err(|error| files.unsupported(error))?,
            tokenizer,
            head,
            prefix: prefix(settings.default_prompt),
            unpooled_tokens: 0,
            max_tokens,
            lower_case: settings.lower_case,
            splitter: in_pieces.then(OnceLock::new),
            cpu_batch_tokens: if precision == Precision::Int8 { INT8_BATCH_TOKENS } else { CPU_BATCH_TOKENS },
            gpu_batch_tokens: (!compute.runs_cpu_kernels()).then(|| GPU_BATCH_TOKENS.into()),
        };
        if !transformer.head.includes_prompt && !transformer.prefix.is_empty() {
            // As in sentence-transformers, that is the prefix by itself, with its start mark and without its end mark.
            let (tokens, _) = transformer.tokenise("").map_err(|error| files.unsupported(error))?;
            transformer.unpooled_tokens = tokens.len().saturating_sub(1);
        }
        Ok(transformer)
    }

    pub fn texts_per_call(&self) -> usize {
        if self.gpu_batch_tokens.is_some() { 4 * GPU_STAGE_TEXTS } else { 128 * rayon::current_num_threads() }
    }

    /// Equal texts are run once.
    pub fn embed(&self, texts: &[&str]) -> Result<Vec<Pooled>, Error> {
        let tokenise = |texts: &[&str]| texts.par_iter().map(|text| self.pieces(text)).collect::<Result<Vec<_>, _>>();
        let mut stages = texts.chunks(if self.gpu_batch_tokens.is_some() { GPU_STAGE_TEXTS } else { usize::MAX });
        let (mut tokenised, mut pooled) = (Vec::new(), HashMap::new());
        let mut ready = tokenise(stages.next().unwrap_or_default())?;
        while !ready.is_empty() {
            let next = stages.next().unwrap_or_default();
            let (added, next) = rayon::join(|| self.pool_new(&ready, &mut pooled), || tokenise(next));
            added.map_err(Error::failed)?;
            tokenised.extend(std::mem::replace(&mut ready, next?));
        }

        let sum = |pieces: &Pieces| {
            let vector = pieces.iter().map(|(tokens, _)| pooled[tokens].clone()).reduce(|sum, piece| sum + piece);
            Pooled { vector: vector.unwrap_or_default(), is_cut: pieces.iter().any(|&(_, is_cut)| is_cut) }
        };
        Ok(tokenised.par_iter().map(sum).collect())
    }

    /// What [`tokenise`](Self::tokenise) gives for each piece. A text is one piece, unless it is to be split.
    fn pieces(&self, text: &str) -> Result<Pieces, Error> {
        let whole = self.tokenise(text)?;
        let Some(splitter) = self.splitter.as_ref().filter(|_| whole.1) else { return Ok(vec![whole]) };
        let splitter = splitter.get_or_init(|| {
            let mut splitter = self.tokenizer.clone();
            splitter.with_truncation(None).map_err(|error| error.to_string())?;
            Ok(splitter)
        });
        let encoding = splitter.as_ref().map_err(Error::failed)?.encode(text, false).map_err(Error::failed)?;
        let mut starts: Vec<usize> = encoding.get_offsets().iter().map(|&(start, _)| start).collect();
        starts.sort_unstable();
        let room = self.max_tokens.saturating_sub(self.tokenise("")?.0.len() + SPARE_TOKENS).max(1);
        let count = starts.len().div_ceil(room);
        let inner = (1..count).map(|piece| text.floor_char_boundary(starts[piece * starts.len() / count]));
        let bounds: Vec<usize> = [0].into_iter().chain(inner).chain([text.len()]).collect();
        bounds.windows(2).map(|bounds| self.tokenise(text[bounds[0]..bounds[1]].trim())).collect()
    }

    /// The tokens, and whether some were cut off.
    fn tokenise(&self, text: &str) -> Result<(Vec<u32>, bool), Error> {
        let text = format!("{}{text}", self.prefix);
        let text = if self.lower_case { text.to_lowercase() } else { text };
        let encoding = self.tokenizer.encode_fast(text, true).map_err(Error::failed)?;
        Ok((encoding.get_ids().to_vec(), !encoding.get_overflowing().is_empty()))
    }

    /// Adds the vector of each piece that `pooled` lacks.
    fn pool_new(&self, texts: &[Pieces], pooled: &mut HashMap<Vec<u32>, Array1<f32>>) -> candle_core::Result<()> {
        let pieces = texts.iter().flatten().map(|(tokens, _)| tokens.as_slice());
        let mut new: Vec<&[u32]> = pieces.filter(|tokens| !pooled.contains_key(*tokens)).collect();
        // Texts of one length lie together, so that a GPU pads little.
        new.sort_unstable_by_key(|&tokens| Reverse((tokens.len(), tokens)));
        new.dedup();
        // A text with nothing to pool has no vector.
        let (new, void) = new.split_at(new.partition_point(|tokens| tokens.len() > self.unpooled_tokens));
        let vectors = self.pool(new)?.into_iter().chain(std::iter::repeat_with(|| Array1::zeros(self.head.dimensions)));
        pooled.extend(new.iter().chain(void).map(|tokens| tokens.to_vec()).zip(vectors));
        Ok(())
    }

    fn pool(&self, texts: &[&[u32]]) -> candle_core::Result<Vec<Array1<f32>>> {
        if let Some(budget) = &self.gpu_batch_tokens {
            return batch::run_shrinking(texts, budget, |batch| self.pool_batch(batch));
        }
        // Each core takes whole batches, and helps with the others' once none is left.
        let batches: Vec<_> = batch::split(texts, self.cpu_batch_tokens).collect();
        let pooled: candle_core::Result<Vec<_>> =
            batches.into_par_iter().with_max_len(1).map(|batch| self.pool_batch(batch)).collect();
        Ok(pooled?.into_iter().flatten().collect())
    }

    fn pool_batch(&self, texts: &[&[u32]]) -> candle_core::Result<Vec<Array1<f32>>> {
        let mut end = 0;
        let range = |text: &&[u32]| {
            let start = end + self.unpooled_tokens;
            end += text.len();
            self.head.pooled(start..end)
        };
        let means = self.model.mean_states(texts, &texts.iter().map(range).collect::<Vec<_>>())?;
        Ok(means.into_par_iter().map(|mean| self.head.apply(mean.into())).collect())
    }
}
