//! From a request to a reply, one token at a time.

use candle_core::{DType, Device, Tensor};
use candle_transformers::models::llama::{Cache, Config, Llama, LlamaConfig};
use divlab_llm::{Failure, Kind, Reply, Request, Usage};
use divlab_runtime::{Error, ModelFiles};
use serde_json::Value;

use crate::broken;
use crate::grammar::Grammars;
use crate::sampler::Sampler;
use crate::template::ChatTemplate;

/// A long prompt is read in pieces, since attention needs memory for each pair of tokens.
const PROMPT_CHUNK: usize = 512;

pub(crate) struct Engine {
    files: ModelFiles,
    device: Device,
    config: Config,
    template: ChatTemplate,
    grammars: Grammars,
    /// The weights and an empty cache, once a request has needed them.
    loaded: Option<(Llama, Cache)>,
}

impl Engine {
    pub fn new(files: ModelFiles, device: Device) -> Result<Self, Error> {
        let architecture = files.json::<Value>("config.json")?["model_type"].take();
        if architecture != "llama" {
            return Err(files.unsupported(format!("its type is {architecture}, and the embedded model runs \"llama\"")));
        }
        let config = files.json::<LlamaConfig>("config.json")?.into_config(false);
        let template = ChatTemplate::load(&files)?;
        let eos_token = template.eos_token().ok_or_else(|| files.unsupported("it names no end token"))?;
        let grammars = Grammars::new(template.tokenizer(), config.vocab_size, eos_token)
            .map_err(|reason| files.unsupported(reason))?;
        Ok(Self { files, device, config, template, grammars, loaded: None })
    }

    pub fn complete(&mut self, request: &Request, seed: u32) -> Result<Reply, Failure> {
        let mut tokens = self
            .template
            .encode(&request.messages)
            .map_err(|error| broken(format!("the chat template failed: {error}")))?;
        let prompt_length = tokens.len();
        let context = self.config.max_position_embeddings;
        if prompt_length >= context {
            return Err(Failure::new(
                Kind::ContextOverflow,
                format!("the prompt has {prompt_length} tokens, and the model reads {context}"),
            ));
        }
        let limit = context.min(prompt_length + request.max_tokens as usize);
        let mut sampler = Sampler::new(&request.sampling, seed).map_err(broken)?;
        let mut matcher = self.grammars.matcher(&request.schema.json);
        let (model, mut cache) = self.load().map_err(broken)?;

        let mut read = 0;
        while !matcher.is_stopped() && tokens.len() < limit {
            // Where the schema leaves no choice, the model need not be asked.
            let mut next = matcher.compute_ff_tokens();
            if next.is_empty() {
                let allowed = matcher.compute_mask().map_err(broken)?;
                let logits = self.logits(&model, &mut cache, &tokens, read).map_err(broken)?;
                read = tokens.len();
                next.push(sampler.draw(logits, &allowed).map_err(broken)?);
            }
            matcher.consume_tokens(&next).map_err(broken)?;
            tokens.extend(next);
        }
        if let Some(error) = matcher.get_error() {
            return Err(broken(format!("the reply's schema cannot be enforced: {error}")));
        }

        let defect =
            (!matcher.is_stopped()).then_some(if limit == context { Kind::ContextOverflow } else { Kind::Truncated });
        let generated = &tokens[prompt_length..];
        Ok(Reply {
            text: self.grammars.decode(generated),
            finish_reason: Some(if defect.is_some() { "length" } else { "stop" }.to_owned()),
            usage: Some(Usage { input: prompt_length as u64, cached: 0, output: generated.len() as u64 }),
            defect,
            ..Reply::default()
        })
    }

    fn load(&mut self) -> Result<(Llama, Cache), Error> {
        if let Some(loaded) = &self.loaded {
            return Ok(loaded.clone());
        }
        let unsupported = |error| self.files.unsupported(error);
        let model = Llama::load(self.files.weights(DType::F32, &self.device)?, &self.config).map_err(unsupported)?;
        let cache = Cache::new(true, DType::F32, &self.config, &self.device).map_err(unsupported)?;
        Ok(self.loaded.insert((model, cache)).clone())
    }

    /// The scores of the token after `tokens`, of which the cache holds the first `read`.
    fn logits(&self, model: &Llama, cache: &mut Cache, tokens: &[u32], read: usize) -> candle_core::Result<Vec<f32>> {
        let mut logits = Vec::new();
        for (index, chunk) in tokens[read..].chunks(PROMPT_CHUNK).enumerate() {
            let input = Tensor::new(chunk, &self.device)?.unsqueeze(0)?;
            logits = model.forward(&input, read + index * PROMPT_CHUNK, cache)?.squeeze(0)?.to_vec1()?;
        }
        Ok(logits)
    }
}
