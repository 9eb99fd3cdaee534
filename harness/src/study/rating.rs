//! Whether an answer is any good, as a judge model or a person rates it.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

/// What a judge may say of an answer, and whether that makes it on topic and sound.
pub const VERDICTS: [(&str, bool, bool); 5] = [
    ("valid", true, true),
    ("flawed", true, false),
    ("off topic", false, true),
    ("no idea", false, true),
    ("garbled", false, false),
];

/// An answer to a question, with nothing that tells where it came from.
#[derive(Debug, Clone, Copy)]
pub struct Item<'a> {
    pub question_id: &'a str,
    pub question: &'a str,
    pub answer: &'a str,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rating {
    pub on_topic: bool,
    pub sound: bool,
    /// From 1 to 5.
    pub quality: u8,
}

/// By [`Item::id`].
pub type Ratings = HashMap<String, Rating>;

impl Item<'_> {
    /// It starts with a word, so that no spreadsheet takes it for a number.
    pub fn id(&self) -> String {
        let hash = Sha256::new().chain_update(self.question_id).chain_update("\n").chain_update(self.answer).finalize();
        format!("item-{}", hex::encode(&hash[..8]))
    }
}

impl Rating {
    /// Reads a reply to either of the judge's prompts.
    pub fn of_json(reply: &Value) -> Result<Self, String> {
        let quality = reply["quality"].as_u64().filter(|quality| (1..=5).contains(quality));
        let said = reply["verdict"].as_str().unwrap_or_default().trim().to_lowercase().replace(['_', '-'], " ");
        let verdict =
            VERDICTS.iter().find(|(verdict, ..)| *verdict == said).map(|&(_, on_topic, sound)| (on_topic, sound));
        match (verdict.or(reply["on_topic"].as_bool().zip(reply["sound"].as_bool())), quality) {
            (Some((on_topic, sound)), Some(quality)) => Ok(Self { on_topic, sound, quality: quality as u8 }),
            _ => Err("the reply lacks the verdict that was asked for, or `quality` from 1 to 5".to_owned()),
        }
    }

    pub fn is_valid(self) -> bool {
        self.on_topic && self.sound
    }

    /// Why the answer is not valid. Empty if it is.
    pub fn rejection(self) -> &'static str {
        match (self.on_topic, self.sound) {
            (true, true) => "",
            (false, true) => "off topic",
            (true, false) => "unsound",
            (false, false) => "off topic and unsound",
        }
    }

    /// From 0 to 1. An answer that is not valid is worth nothing, so that nonsense cannot lift quality × Vendi.
    pub fn worth(self) -> f64 {
        if self.is_valid() { f64::from(self.quality) / 5.0 } else { 0.0 }
    }
}
