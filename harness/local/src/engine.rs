//! Runs many requests together. Reading the weights is most of a step's cost when each sequence adds one
//! token, so every step serves all open sequences, and new ones join between steps.

use std::collections::VecDeque;
use std::sync::mpsc::Receiver;

use divlab_llm::{Failure, Reply, Request};
use divlab_runtime::ops::{Compute, is_out_of_memory};
use divlab_runtime::{Error, ModelFiles};
use rayon::prelude::*;
use tokio::sync::oneshot;

use crate::broken;
use crate::decoder::{Config, Decoder, Piece};
use crate::grammar::Grammars;
use crate::prefixes::Prefixes;
use crate::sequence::Sequence;
use crate::template::ChatTemplate;

/// Tokens in a step. With few, long prompts take many steps, and the open replies ride along on each.
const CPU_STEP_TOKENS: usize = 96;
const GPU_STEP_TOKENS: usize = 2048;

/// Memory for the keys and values of open sequences, if each ran to its cap.
const OPEN_BYTES: usize = 2 << 30;

type Sender = oneshot::Sender<Result<Reply, Failure>>;

pub(crate) struct Job {
    pub request: Request,
    pub seed: u32,
    pub reply: Sender,
}

pub(crate) struct Engine {
    files: ModelFiles,
    compute: Compute,
    config: Config,
    template: ChatTemplate,
    grammars: Grammars,
    prefixes: Prefixes,
    /// It shrinks when a GPU runs out of memory.
    step_tokens: usize,
    waiting: VecDeque<(Sequence, Sender)>,
    /// The oldest first.
    open: Vec<(Sequence, Sender)>,
}

impl Engine {
    pub fn new(files: ModelFiles, compute: Compute, prompt_cache_bytes: usize) -> Result<Self, Error> {
        let config = Config::read(&files)?;
        let template = ChatTemplate::load(&files)?;
        let eos_token = template.eos_token().ok_or_else(|| files.unsupported("it names no end token"))?;
        let grammars = Grammars::new(template.tokenizer(), config.vocab_size, eos_token)
            .map_err(|reason| files.unsupported(reason))?;
        Ok(Self {
            prefixes: Prefixes::new(prompt_cache_bytes / config.cache_bytes_per_token()),
            step_tokens: if compute.device().is_cpu() { CPU_STEP_TOKENS } else { GPU_STEP_TOKENS },
            waiting: VecDeque::new(),
            open: Vec::new(),
            files,
            compute,
            config,
            template,
            grammars,
        })
    }

    /// Serves `jobs` until their sender is dropped. The weights are loaded for the first.
    pub fn serve(mut self, jobs: &Receiver<Job>) {
        let mut decoder = None;
        while let Ok(job) = jobs.recv() {
            let decoder = decoder.get_or_insert_with(|| Decoder::load(&self.files, &self.compute));
            self.accept(job);
            while !self.waiting.is_empty() || !self.open.is_empty() {
                jobs.try_iter().for_each(|job| self.accept(job));
                self.admit();
                // From inside the pool, handing out each product's work wakes no sleeping thread.
                if let Err(failure) =
                    decoder.as_ref().map_err(broken).and_then(|decoder| rayon::scope(|_| self.step(decoder)))
                {
                    self.open.drain(..).for_each(|(_, reply)| drop(reply.send(Err(failure.clone()))));
                }
            }
        }
    }

    fn accept(&mut self, Job { request, seed, reply }: Job) {
        match Sequence::new(&request, seed, &self.template, &self.grammars, self.config.context) {
            Ok(sequence) if sequence.is_finished() => drop(reply.send(sequence.reply(&self.grammars))),
            Ok(sequence) => self.waiting.push_back((sequence, reply)),
            Err(failure) => drop(reply.send(Err(failure))),
        }
    }

    /// Opens a sequence only when the next step has room for it. By then the prompts before it have been
    /// read, and it can reuse them.
    fn admit(&mut self) {
        loop {
            let (unread, most): (usize, usize) =
                self.open.iter().fold((0, 0), |(unread, most), (open, _)| (unread + open.unread(), most + open.limit));
            let max_tokens = OPEN_BYTES / self.config.cache_bytes_per_token();
            let fits = |(next, _): &mut (Sequence, _)| {
                most == 0 || unread < self.step_tokens && most + next.limit <= max_tokens
            };
            let Some((mut sequence, reply)) = self.waiting.pop_front_if(fits) else { return };
            // The last token must be read again, for the logits after it.
            sequence.cache = self.prefixes.longest(&sequence.tokens[..sequence.prompt_length.saturating_sub(1)]);
            sequence.reused = sequence.cache.tokens();
            self.open.push((sequence, reply));
        }
    }

    fn step(&mut self, decoder: &Decoder) -> Result<(), Failure> {
        let mut room = self.step_tokens;
        let mut pieces = Vec::new();
        for (sequence, _) in &mut self.open {
            let (read, count) = (sequence.cache.tokens(), sequence.unread().min(room));
            room -= count;
            let wants_logits = count == sequence.unread();
            pieces.extend((count > 0).then(|| Piece {
                cache: &mut sequence.cache,
                tokens: &sequence.tokens[read..read + count],
                wants_logits,
            }));
        }
        let logits = match decoder.step(&mut pieces) {
            Err(error) if is_out_of_memory(&error) && self.step_tokens > 1 => {
                self.step_tokens /= 2;
                self.prefixes.clear();
                return Ok(());
            }
            logits => logits.map_err(broken)?,
        };

        let ready: Vec<&mut Sequence> =
            self.open.iter_mut().map(|(sequence, _)| sequence).filter(|sequence| sequence.unread() == 0).collect();
        ready.into_par_iter().zip(logits).for_each(|(sequence, logits)| sequence.extend(&logits));
        for (sequence, _) in &mut self.open {
            if sequence.cache.tokens() >= sequence.prompt_length
                && !std::mem::replace(&mut sequence.is_remembered, true)
            {
                self.prefixes.remember(&sequence.tokens[..sequence.prompt_length], &sequence.cache);
            }
        }
        for (sequence, reply) in self.open.extract_if(.., |(sequence, _)| sequence.is_finished()) {
            drop(reply.send(sequence.reply(&self.grammars)));
        }
        Ok(())
    }
}
