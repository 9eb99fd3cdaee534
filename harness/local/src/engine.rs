//! Runs many requests together. Reading the weights is most of a step's cost when each sequence adds one
//! token, so every step serves all open sequences, and new ones join between steps.

use std::collections::VecDeque;
use std::sync::mpsc::Receiver;

use divlab_llm::{Failure, Reply, Request};
use divlab_runtime::ops::{Compute, KvCache, is_out_of_memory};
use divlab_runtime::{Error, ModelFiles};
use rayon::prelude::*;
use tokio::sync::oneshot;

use crate::broken;
use crate::decoder::{Config, Decoder, Piece};
use crate::grammar::Grammars;
use crate::memory::Memory;
use crate::prefixes::{Prefixes, shared_start};
use crate::sequence::Sequence;
use crate::template::ChatTemplate;

/// Tokens in a step. With few, long prompts take many steps, and the open replies ride along on each.
const CPU_STEP_TOKENS: usize = 96;
/// The most tokens in a GPU's step: enough to keep a large one busy.
pub const GPU_STEP_TOKENS: usize = 1024;

/// A sequence waits a step for another to read their common start, if that saves it this many tokens.
const TOKENS_WORTH_WAITING_FOR: usize = 8;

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
    pub memory: Memory,
    /// These two get their sizes when the weights are loaded.
    prefixes: Prefixes,
    max_open_tokens: usize,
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
            memory: Memory::of_config(&config, &compute, prompt_cache_bytes),
            prefixes: Prefixes::new(0),
            max_open_tokens: 0,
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
            let decoder = decoder.get_or_insert_with(|| self.load());
            self.accept(job);
            while !self.waiting.is_empty() || !self.open.is_empty() {
                jobs.try_iter().for_each(|job| self.accept(job));
                self.admit();
                // From inside the pool, handing out each product's work wakes no sleeping thread.
                if let Err(failure) =
                    decoder.as_ref().map_err(Failure::clone).and_then(|decoder| rayon::scope(|_| self.step(decoder)))
                {
                    self.open.drain(..).for_each(|(_, reply)| drop(reply.send(Err(failure.clone()))));
                }
            }
        }
    }

    fn load(&mut self) -> Result<Decoder, Failure> {
        let capacity = self.memory.capacity().map_err(broken)?;
        self.prefixes = Prefixes::new(capacity.cached_tokens);
        self.max_open_tokens = capacity.open_tokens;
        Decoder::load(&self.files, &self.compute).map_err(broken)
    }

    fn accept(&mut self, Job { request, seed, reply }: Job) {
        match Sequence::new(&request, seed, &self.template, &self.grammars, self.config.context) {
            Ok(sequence) if sequence.is_finished() => drop(reply.send(sequence.reply(&self.grammars))),
            Ok(sequence) => self.waiting.push_back((sequence, reply)),
            Err(failure) => drop(reply.send(Err(failure))),
        }
    }

    /// Opens sequences in the order that they came, and only when the next step has room for them. By then the
    /// prompts before them have been read, and can be reused.
    fn admit(&mut self) {
        while self.open_sequences().map(Sequence::unread).sum::<usize>() < self.step_tokens
            && let Some((mut sequence, reply)) = self.waiting.pop_front()
        {
            let (pages, known) = self.prefixes.longest(sequence.reusable());
            sequence.cache = KvCache::from_pages(pages, known);
            if !self.open.is_empty() && (self.will_know_more_of(&sequence) || !self.has_memory_for(&sequence)) {
                sequence.cache = KvCache::default();
                return self.waiting.push_front((sequence, reply));
            }
            sequence.reused = sequence.cache.tokens();
            self.open.push((sequence, reply));
        }
    }

    /// Whether an open sequence is still reading a start that it shares with `next`.
    fn will_know_more_of(&self, next: &Sequence) -> bool {
        self.open_sequences()
            .filter(|open| !open.is_remembered)
            .any(|open| shared_start(open.prompt(), next.reusable()) >= next.cache.tokens() + TOKENS_WORTH_WAITING_FOR)
    }

    fn has_memory_for(&self, next: &Sequence) -> bool {
        let all = || self.open_sequences().chain([next]);
        let held = KvCache::tokens_in_memory(all().map(|sequence| &sequence.cache));
        let to_come: usize = all().map(|sequence| sequence.limit - sequence.cache.tokens()).sum();
        held + to_come <= self.max_open_tokens
    }

    fn open_sequences(&self) -> impl Iterator<Item = &Sequence> {
        self.open.iter().map(|(sequence, _)| sequence)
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
        ready.into_par_iter().zip(logits).for_each(|(sequence, logits)| sequence.extend(&logits, &self.grammars));
        for (sequence, _) in &mut self.open {
            // Again at its end, since a long reply can outlast its prompt's stay, and the next call will want that.
            if sequence.cache.tokens() >= sequence.prompt_length && (!sequence.is_remembered || sequence.is_finished())
            {
                sequence.is_remembered = true;
                self.prefixes.remember(sequence.prompt(), sequence.cache.pages());
            }
        }
        for (sequence, reply) in self.open.extract_if(.., |(sequence, _)| sequence.is_finished()) {
            drop(reply.send(sequence.reply(&self.grammars)));
        }
        Ok(())
    }
}
