//! One request, on its way from a prompt to a reply.

use divlab_llm::{Failure, Kind, Reply, Request, Usage};
use divlab_runtime::ops::KvCache;
use llguidance::Matcher;

use crate::broken;
use crate::grammar::Grammars;
use crate::sampler::Sampler;
use crate::template::ChatTemplate;

pub(crate) struct Sequence {
    /// The prompt, and the reply so far.
    pub tokens: Vec<u32>,
    pub prompt_length: usize,
    /// The most tokens that it may come to.
    pub limit: usize,
    /// Holds a start of `tokens`.
    pub cache: KvCache,
    /// How many tokens of the prompt it did not have to read.
    pub reused: usize,
    /// Whether later sequences can reuse its prompt yet.
    pub is_remembered: bool,
    /// What it means to reach `limit`.
    at_limit: Kind,
    fault: Option<Failure>,
    sampler: Sampler,
    matcher: Matcher,
}

impl Sequence {
    pub fn new(
        request: &Request,
        seed: u32,
        template: &ChatTemplate,
        grammars: &Grammars,
        context: usize,
    ) -> Result<Self, Failure> {
        let tokens =
            template.encode(&request.messages).map_err(|error| broken(format!("the chat template failed: {error}")))?;
        let prompt_length = tokens.len();
        if prompt_length >= context {
            return Err(Failure::new(
                Kind::ContextOverflow,
                format!("the prompt has {prompt_length} tokens, and the model reads {context}"),
            ));
        }
        let capped = prompt_length + request.max_tokens as usize;
        let mut sequence = Self {
            tokens,
            prompt_length,
            limit: capped.min(context),
            cache: KvCache::default(),
            reused: 0,
            fault: None,
            is_remembered: false,
            at_limit: if capped > context { Kind::ContextOverflow } else { Kind::Truncated },
            sampler: Sampler::new(&request.sampling, seed).map_err(broken)?,
            matcher: grammars.matcher(&request.schema.json),
        };
        sequence.add_forced()?;
        Ok(sequence)
    }

    pub fn unread(&self) -> usize {
        self.tokens.len() - self.cache.tokens()
    }

    pub fn is_finished(&self) -> bool {
        self.fault.is_some() || self.matcher.is_stopped() || self.tokens.len() >= self.limit
    }

    /// Draws the next token.
    pub fn extend(&mut self, logits: &[f32]) {
        let mut extend = || {
            let allowed = self.matcher.compute_mask().map_err(unenforceable)?;
            let token = self.sampler.draw(logits, &allowed).map_err(broken)?;
            self.matcher.consume_token(token).map_err(unenforceable)?;
            self.tokens.push(token);
            self.add_forced()
        };
        // Another seed may fare better, and the other sequences are not affected.
        self.fault = extend().err().map(|failure| Failure::new(Kind::Malformed, failure.reason));
    }

    pub fn reply(&self, grammars: &Grammars) -> Result<Reply, Failure> {
        self.fault.clone().map_or(Ok(()), Err)?;
        let defect = (!self.matcher.is_stopped()).then_some(self.at_limit);
        let generated = &self.tokens[self.prompt_length..];
        Ok(Reply {
            text: grammars.decode(generated),
            finish_reason: Some(if defect.is_some() { "length" } else { "stop" }.to_owned()),
            usage: Some(Usage {
                input: self.prompt_length as u64,
                cached: self.reused as u64,
                output: generated.len() as u64,
            }),
            defect,
            ..Reply::default()
        })
    }

    /// Where the schema leaves no choice, the model need not be asked.
    fn add_forced(&mut self) -> Result<(), Failure> {
        if !self.is_finished() {
            self.tokens.extend(self.matcher.consume_ff_tokens());
        }
        self.matcher.get_error().map_or(Ok(()), |error| Err(unenforceable(error)))
    }
}

fn unenforceable(error: impl std::fmt::Display) -> Failure {
    broken(format!("the reply's schema cannot be enforced: {error}"))
}
