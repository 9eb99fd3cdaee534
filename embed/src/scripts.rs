//! Which scripts a model can read, going by its vocabulary.

use std::collections::HashMap;
use std::sync::OnceLock;

use tokenizers::Tokenizer;
use unicode_script::{Script, UnicodeScript};

/// English models have a few hundred tokens in other scripts, which spell text out but carry no meaning.
const LEAST_TOKENS: usize = 600;

/// A name or a symbol in another script does no harm.
const MOST_UNKNOWN_SHARE: f64 = 0.3;

/// Tokens by script, counted when first needed.
#[derive(Default)]
pub(crate) struct Scripts(OnceLock<HashMap<Script, usize>>);

impl Scripts {
    pub fn unknown_in(&self, text: &str, tokenizer: &Tokenizer) -> Option<&'static str> {
        if text.is_ascii() {
            return None;
        }
        let tokens = self.0.get_or_init(|| {
            let mut tokens = HashMap::new();
            for script in tokenizer.get_vocab(false).keys().filter_map(|token| scripts(token).next()) {
                *tokens.entry(script).or_default() += 1;
            }
            tokens
        });
        let unknown: Vec<Script> = scripts(text).filter(|script| tokens.get(script) < Some(&LEAST_TOKENS)).collect();
        let is_much = unknown.len() as f64 > MOST_UNKNOWN_SHARE * scripts(text).count() as f64;
        unknown.first().filter(|_| is_much).map(|script| script.full_name())
    }
}

fn scripts(text: &str) -> impl Iterator<Item = Script> {
    text.chars()
        .map(|c| c.script())
        .filter(|script| !matches!(script, Script::Common | Script::Inherited | Script::Unknown))
}
