//! A static model in the format of model2vec. It has one vector for each token, and a text's is the mean of its tokens'.

use std::collections::HashMap;

use candle_core::DType;
use divlab_runtime::ModelFiles;
use ndarray::{Array1, Array2};
use rayon::prelude::*;
use serde::Deserialize;
use tokenizers::{ModelWrapper, NormalizerWrapper, PreTokenizerWrapper, Tokenizer};

use crate::{Error, LoadError, Pooled};

pub(crate) const MODEL_TYPE: &str = "model2vec";
pub(crate) const TEXTS_PER_CALL: usize = 16_384;

/// A token's row of the vectors, and its weight.
type Token = (usize, f32);

pub(crate) struct TokenTable {
    pub tokenizer: Tokenizer,
    pub prefix: String,
    pub max_tokens: usize,
    /// model2vec first cuts a text to as many characters as its tokens would usually take.
    max_chars: usize,
    reads_whole: bool,
    vectors: Array2<f32>,
    tokens: Vec<Token>,
    unknown: Option<u32>,
    /// Whether a word's tokens do not depend on the words around it, so that each word need be tokenised only once.
    splits_at_spaces: bool,
}

/// Mirrors `config.json`.
#[derive(Deserialize)]
struct Config {
    /// It is null for no limit.
    #[serde(default = "usual_max_length")]
    max_length: Option<usize>,
}

fn usual_max_length() -> Option<usize> {
    Some(512)
}

impl TokenTable {
    /// A mean has no limit on its length, so a model that `reads_whole` needs no pieces.
    pub fn load(files: &ModelFiles, reads_whole: bool, prefix: String) -> Result<Self, LoadError> {
        let max_tokens = files.json::<Config>("config.json")?.max_length.unwrap_or(usize::MAX);
        let tokenizer = files.tokenizer()?;
        let vocabulary = tokenizer.get_vocab(true);
        let size = vocabulary.values().max().map_or(0, |&last| last as usize + 1);
        let (vectors, tokens) = read_table(files, size)?;
        let mut lengths: Vec<usize> = vocabulary.keys().map(|token| token.chars().count()).collect();
        lengths.sort_unstable();
        let splits_at_spaces = matches!(tokenizer.get_pre_tokenizer(), Some(PreTokenizerWrapper::BertPreTokenizer(_)))
            && matches!(tokenizer.get_normalizer(), None | Some(NormalizerWrapper::BertNormalizer(_)))
            && vocabulary.keys().all(|token| !token.contains(char::is_whitespace));
        Ok(Self {
            max_chars: max_tokens.saturating_mul(lengths.get(lengths.len() / 2).copied().unwrap_or(1)),
            unknown: unknown_token(&tokenizer),
            tokenizer,
            prefix,
            max_tokens,
            reads_whole,
            vectors,
            tokens,
            splits_at_spaces,
        })
    }

    pub fn dimensions(&self) -> usize {
        self.vectors.ncols()
    }

    pub fn embed(&self, texts: &[&str]) -> Result<Vec<Pooled>, Error> {
        // The more texts share the words that are known, the fewer words are tokenised.
        let share = texts.len().div_ceil(rayon::current_num_threads());
        let texts = texts.par_iter().with_min_len(share.max(1));
        texts.map_init(HashMap::new, |known, text| self.pool(&format!("{}{text}", self.prefix), known)).collect()
    }

    fn pool(&self, text: &str, known: &mut HashMap<String, Vec<u32>>) -> Result<Pooled, Error> {
        let (max_chars, max_tokens) =
            if self.reads_whole { (usize::MAX, usize::MAX) } else { (self.max_chars, self.max_tokens) };
        let start = text.char_indices().nth(max_chars).map_or(text, |(end, _)| &text[..end]);
        let ids = self.tokenise(start, known)?;
        let mut vector = Array1::zeros(self.dimensions());
        for &id in ids.iter().take(max_tokens).filter(|&&id| Some(id) != self.unknown) {
            let (row, weight) = self.tokens[id as usize];
            vector.scaled_add(weight, &self.vectors.row(row));
        }
        // model2vec gives zeros to a text that it knows no token of, but those have no direction to compare.
        if vector.iter().all(|&value| value == 0.0) {
            vector.fill(1.0);
        }
        Ok(Pooled { vector, is_cut: start.len() < text.len() || ids.len() > max_tokens })
    }

    fn tokenise(&self, text: &str, known: &mut HashMap<String, Vec<u32>>) -> Result<Vec<u32>, Error> {
        let ids = |text: &str| Ok(self.tokenizer.encode_fast(text, false).map_err(Error::failed)?.get_ids().to_vec());
        if !self.splits_at_spaces {
            return ids(text);
        }
        let mut all = Vec::new();
        for word in text.split([' ', '\n']) {
            match known.get(word) {
                Some(own) => all.extend(own),
                None => all.extend(&*known.entry(word.to_owned()).or_insert(ids(word)?)),
            }
        }
        Ok(all)
    }
}

/// The vectors, and the `size` tokens.
fn read_table(files: &ModelFiles, size: usize) -> Result<(Array2<f32>, Vec<Token>), LoadError> {
    let file = files.layer_weights("model.safetensors")?;
    let read = || {
        let table = file.get_unchecked("embeddings")?;
        let vectors = Array2::from_shape_vec(table.dims2()?, table.flatten_all()?.to_vec1()?);
        let weights = file.contains_tensor("weights").then(|| file.get_unchecked("weights")?.to_vec1::<f32>());
        let rows =
            file.contains_tensor("mapping").then(|| file.get_unchecked_dtype("mapping", DType::U32)?.to_vec1::<u32>());
        candle_core::Result::Ok((vectors.map_err(candle_core::Error::wrap)?, weights.transpose()?, rows.transpose()?))
    };
    let (vectors, weights, rows) = read().map_err(|error| files.unsupported(error))?;
    let token = |id: usize| {
        let row = rows.as_ref().map_or(Some(id), |rows| Some(*rows.get(id)? as usize));
        row.filter(|&row| row < vectors.nrows()).zip(weights.as_ref().map_or(Some(1.0), |it| it.get(id).copied()))
    };
    let tokens = (0..size).map(token).collect::<Option<_>>();
    Ok((vectors, tokens.ok_or_else(|| files.unsupported("some of its tokens have no vector"))?))
}

fn unknown_token(tokenizer: &Tokenizer) -> Option<u32> {
    match tokenizer.get_model() {
        ModelWrapper::WordPiece(model) => tokenizer.token_to_id(&model.unk_token),
        ModelWrapper::WordLevel(model) => tokenizer.token_to_id(&model.unk_token),
        ModelWrapper::BPE(model) => tokenizer.token_to_id(model.unk_token.as_ref()?),
        // This kind keeps its unknown token private.
        ModelWrapper::Unigram(model) => serde_json::to_value(model).ok()?["unk_id"].as_u64()?.try_into().ok(),
    }
}
