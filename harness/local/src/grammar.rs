//! Which tokens keep a reply within its JSON schema, by llguidance.

use std::sync::Arc;

use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::{SimpleVob, TokEnv, TokRxInfo, TokTrie, TokenId, TokenizerEnv};
use llguidance::{Matcher, ParserFactory};
use serde_json::{Value, json};
use tokenizers::{DecoderWrapper, Tokenizer};

/// Compiles schemas for one vocabulary.
pub(crate) struct Grammars {
    factory: ParserFactory,
}

impl Grammars {
    /// `vocab_size` is the model's, which may be padded beyond the tokenizer's.
    pub fn new(tokenizer: &Tokenizer, vocab_size: usize, eos_token: u32) -> Result<Self, String> {
        if !matches!(tokenizer.get_decoder(), Some(DecoderWrapper::ByteLevel(_))) {
            return Err("its tokenizer is not a byte-level one".to_owned());
        }
        if eos_token as usize >= vocab_size {
            return Err("its end token is outside its vocabulary".to_owned());
        }
        let added = tokenizer.get_added_tokens_decoder();
        let bytes_of = |id| match (tokenizer.id_to_token(id), added.contains_key(&id)) {
            (Some(token), true) => [&[TokTrie::SPECIAL_TOKEN_MARKER], token.as_bytes()].concat(),
            (Some(token), false) => token.chars().map(byte_of).collect(),
            (None, _) => Vec::new(),
        };
        let tokens: Vec<Vec<u8>> = (0..vocab_size as u32).map(bytes_of).collect();
        let mut tokenizer = tokenizer.clone();
        tokenizer.set_encode_special_tokens(true);
        let trie = TokTrie::from(&TokRxInfo::new(vocab_size as u32, eos_token), &tokens);
        let vocabulary: TokEnv = Arc::new(Vocabulary { tokenizer, trie });
        let mut factory = ParserFactory::new_simple(&vocabulary).map_err(|error| error.to_string())?;
        factory.quiet();
        Ok(Self { factory })
    }

    /// Follows one reply. A schema that does not compile shows as an error at the first token.
    pub fn matcher(&self, schema: &Value) -> Matcher {
        let mut schema = schema.clone();
        // Given free white space, a small model can fill its whole token cap with it.
        schema["x-guidance"] = json!({"whitespace_flexible": false, "item_separator": ", ", "key_separator": ": "});
        Matcher::new(self.factory.create_parser(TopLevelGrammar::from_json_schema(schema)))
    }

    /// The longest of the `allowed` tokens, if each is only a start of the `forced` bytes. llguidance leaves such a
    /// choice open, though it is one between ways to split the same text.
    pub fn only_choice(&self, allowed: &SimpleVob, forced: &[u8]) -> Option<u32> {
        let bytes = |token: u32| self.factory.tok_env().tok_trie().token(token);
        let is_all_forced = allowed.iter().all(|token| forced.starts_with(bytes(token)));
        is_all_forced.then(|| allowed.iter().max_by_key(|&token| bytes(token).len()))?
    }

    pub fn decode(&self, tokens: &[u32]) -> String {
        self.factory.tok_env().tok_trie().decode_str(tokens)
    }
}

struct Vocabulary {
    tokenizer: Tokenizer,
    trie: TokTrie,
}

impl TokenizerEnv for Vocabulary {
    fn tok_trie(&self) -> &TokTrie {
        &self.trie
    }

    fn tokenize_bytes(&self, bytes: &[u8]) -> Vec<TokenId> {
        self.trie.tokenize_with_greedy_fallback(bytes, |text| match self.tokenizer.encode_fast(text, false) {
            Ok(encoding) => encoding.get_ids().to_vec(),
            Err(_) => self.trie.greedy_tokenize(text.as_bytes()),
        })
    }
}

/// A byte-level vocabulary writes each printable byte as itself, and the others, in order, from U+0100 on.
fn byte_of(character: char) -> u8 {
    match character as u32 {
        code @ 0x100..=0x120 => (code - 0x100) as u8,
        code @ 0x121..=0x142 => (code - 0x121 + 0x7f) as u8,
        0x143 => 0xad,
        code => code as u8,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_replies_that_fit_the_schema_pass_and_any_text_survives() {
        let files = divlab_runtime::ModelFiles::open("openai-community/gpt2", None, None).unwrap();
        let tokenizer = files.tokenizer().unwrap();
        let grammars = Grammars::new(&tokenizer, 50_257, 50_256).unwrap();
        let schema = json!({"type": "array", "items": {"type": "string"}, "minItems": 2, "maxItems": 2});
        let fits = |text: &str| {
            let tokens = tokenizer.encode_fast(text, false).unwrap().get_ids().to_vec();
            assert_eq!(grammars.decode(&tokens), text);
            let mut matcher = grammars.matcher(&schema);
            matcher.consume_tokens(&tokens).is_ok() && matcher.is_accepting().unwrap()
        };
        assert!(fits(r#"["crème brûlée í", "靴下 🍲"]"#));
        assert!(!fits(r#"["a"]"#));
        assert!(!fits(r#"["a", "b", "c"]"#));
        assert!(!fits("[\"a\",\n\"b\"]"));
    }
}
