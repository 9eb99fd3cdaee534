//! One system's texts, as they lose what is not the answer.

use std::borrow::Cow;
use std::collections::BTreeSet;

use itertools::Itertools;
use rayon::prelude::*;
use serde_json::Value;

use super::effect::{Debris, Effect, Loss};
use super::rules::{COMPILED, When, is_about_a_tag};
use crate::input::envelope::{Wrapped, answer_in};
use crate::input::json_layer::mend;

/// Forms nest, as a decoded chat holds thinking, but never deeper than this.
const MOST_PASSES: usize = 6;
const TEXTS_FOR_A_THREAD: usize = 2048;
const SHORTEST_PROMPT_BYTES: usize = 20;
/// A template may put so much before the prompt.
const LONGEST_LEAD_IN_BYTES: usize = 300;
/// Fewer texts that begin with their prompt are taken to quote it.
const FEWEST_UNCLEAR_ECHOES: usize = 5;
const UNCLEAR_ECHO: &str = "begins with its prompt, as many texts do and most do not, so that may be an echo or a \
    quotation; name the column of the systems with --compare, or remove the prompts";

pub struct Draft<'a> {
    pub text: Cow<'a, str>,
    /// The texts that it may be the answer to.
    pub prompts: Vec<&'a str>,
    /// Whether the file has it as an object or a list, and not as a text.
    pub is_structure: bool,
    pub effects: BTreeSet<Effect>,
    /// The field that may be the answer, if it cannot be told whether the others belong to it.
    pub unclear_field: Option<String>,
}

impl Draft<'_> {
    /// Whether it is still to be scored.
    pub fn stands(&self) -> bool {
        self.effects.iter().all(|effect| matches!(effect, Effect::Remove(_)))
    }

    fn change(&mut self, effect: Effect, rest: &str) {
        self.effects.insert(effect);
        if let Effect::Remove(_) = effect {
            (self.text, self.is_structure) = (rest.trim().to_owned().into(), false);
            self.effects.extend(self.text.is_empty().then_some(Effect::LeaveOut(Loss::Emptied)));
        }
    }
}

/// `drafts` are all of one system. What only some answers could look like is judged by how many of them do.
pub fn clean(drafts: &mut [&mut Draft], is_promptfoo: bool) {
    let all = drafts.iter().filter(|draft| !draft.text.is_empty()).count();
    let is_habit = |fitting: usize| 2 * fitting > all && fitting > 1;
    let mut open = drafts.iter_mut().map(|draft| &mut **draft).filter(|draft| !draft.text.is_empty()).collect_vec();
    for _ in 0..MOST_PASSES {
        let lengths = open.iter().map(|draft| draft.text.len()).collect_vec();
        // A message may have been encoded once more, and habits can be counted only once all is unwrapped.
        unwrap(&mut open, is_habit);
        unwrap(&mut open, is_habit);
        remove_echoes(&mut open, all, is_habit);
        for rule in COMPILED.iter() {
            let is_fit = |draft: &Draft| draft.stands() && !draft.is_structure;
            let fitting =
                open.par_iter_mut().with_min_len(TEXTS_FOR_A_THREAD).filter(|draft| is_fit(draft)).filter_map(
                    |draft| Some((rule.applied_to(&draft.text).filter(|_| !is_about_a_tag(&draft.text))?, draft)),
                );
            let fitting: Vec<_> = fitting.collect();
            let is_sign_of_all = rule.when == When::AlwaysAndOfAll && is_habit(fitting.len());
            if matches!(rule.when, When::Always | When::AlwaysAndOfAll)
                || rule.when == When::HabitOrPromptfoo && is_promptfoo
                || is_habit(fitting.len())
            {
                fitting.into_iter().for_each(|(rest, draft)| draft.change(rule.effect, &rest));
            }
            let unfinished = open
                .iter_mut()
                .filter(|draft| is_sign_of_all && is_fit(draft) && !draft.effects.contains(&rule.effect));
            unfinished.for_each(|draft| draft.change(Effect::LeaveOut(Loss::CutOff), ""));
        }
        let changed =
            open.into_iter().zip(lengths).filter(|(draft, length)| draft.stands() && draft.text.len() != *length);
        open = changed.map(|(draft, _)| draft).collect();
    }
}

fn unwrap(drafts: &mut [&mut Draft], is_habit: impl Fn(usize) -> bool) {
    const UNWRAPPED: Effect = Effect::Remove(Debris::Structure);
    let parse = |text: &str| serde_json::from_str::<Value>(&mend(text)).ok();
    let mut likely = Vec::new();
    let mut quoted = Vec::new();
    let (all, mut encoded) = (drafts.len(), 0);
    for draft in drafts.iter_mut().filter(|draft| draft.stands() && draft.text.starts_with(['{', '[', '"'])) {
        let Some(value) = parse(&draft.text) else { continue };
        encoded += 1;
        match (answer_in(&value), &value) {
            (Some(Wrapped::Message { text, ending }), _) => {
                draft.change(Loss::of_ending(&ending).map_or(UNWRAPPED, Effect::LeaveOut), &text);
            }
            (Some(Wrapped::Field(text)), _) if draft.is_structure => draft.change(UNWRAPPED, &text),
            (Some(Wrapped::Field(text)), _) => likely.push((text, draft)),
            (Some(Wrapped::Perhaps(field)), _) if draft.is_structure || field.ends_with("[]") => {
                draft.unclear_field = Some(field)
            }
            (None, Value::Object(fields))
                if draft.is_structure
                    && let Ok(Value::String(text)) = fields.values().exactly_one() =>
            {
                draft.change(UNWRAPPED, text);
            }
            // How the file indents it is no part of the answer.
            (None, Value::Object(_)) if draft.is_structure => draft.text = value.to_string().into(),
            // An answer may stand in quotation marks, but has no escapes in it then.
            (None, Value::String(text)) if draft.text.contains('\\') => draft.change(UNWRAPPED, text),
            (None, Value::String(text)) => quoted.push((text.clone(), draft)),
            _ => {}
        }
    }
    if !is_habit(likely.len()) {
        likely.clear();
    }
    quoted.retain(|_| encoded == all && is_habit(encoded));
    likely.into_iter().chain(quoted).for_each(|(text, draft)| draft.change(UNWRAPPED, &text));
}

/// `all` is how many texts the system has.
fn remove_echoes(drafts: &mut [&mut Draft], all: usize, is_habit: impl Fn(usize) -> bool) {
    const ECHOED: Effect = Effect::Remove(Debris::Prompt);
    let echo = |draft: &Draft| {
        // A prompt of a word or two, such as an object's name, is also how an answer begins.
        let is_phrase =
            |prompt: &str| prompt.split_whitespace().nth(2).is_some() || prompt.len() >= SHORTEST_PROMPT_BYTES;
        let prompts = draft.prompts.iter().filter(|prompt| is_phrase(prompt));
        prompts
            .filter_map(|prompt| echo_length(&draft.text, prompt))
            .max()
            .filter(|_| draft.stands() && !draft.effects.contains(&ECHOED))
    };
    let echoes = drafts.iter_mut().filter_map(|draft| Some((echo(draft)?, draft))).collect_vec();
    let (is_habit, is_unclear) =
        (is_habit(echoes.len()), echoes.len() >= FEWEST_UNCLEAR_ECHOES && 4 * echoes.len() > all);
    for (length, draft) in echoes {
        if is_habit {
            let rest = draft.text[length..].to_owned();
            draft.change(ECHOED, &rest);
        } else if is_unclear {
            draft.change(Effect::Refuse(UNCLEAR_ECHO), "");
        }
    }
}

/// How many of the first bytes of `text` are its `prompt`, with a template's words around that.
fn echo_length(text: &str, prompt: &str) -> Option<usize> {
    const LABELS: [&str; 6] = ["Answer:", "A:", "Output:", "Response:", "Assistant:", "ASSISTANT:"];
    // Decoding moves the spaces around punctuation.
    let mut letters = text.char_indices().filter(|(_, c)| !c.is_whitespace());
    let at_start = prompt.chars().filter(|c| !c.is_whitespace()).try_fold(0, |_, wanted| {
        letters.next().filter(|&(_, own)| own == wanted).map(|(index, own)| index + own.len_utf8())
    });
    let led_in = || text.find(prompt).filter(|&start| start <= LONGEST_LEAD_IN_BYTES).map(|start| start + prompt.len());
    let rest = &text[at_start.or_else(led_in)?..];
    let unlabelled = LABELS.iter().find_map(|label| rest.trim_start().strip_prefix(label));
    let is_mid_word =
        prompt.ends_with(|c: char| c.is_ascii_alphanumeric()) && rest.starts_with(|c: char| c.is_ascii_alphanumeric());
    // Within a sentence, a prompt is quoted.
    let is_apart = at_start.is_some() || rest.starts_with('\n') || unlabelled.is_some();
    (is_apart && !is_mid_word).then(|| text.len() - unlabelled.unwrap_or(rest).len())
}
