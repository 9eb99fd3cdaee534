//! All that a report says, as it is stored in `report.json`.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::analysis::TextTable;
use crate::analysis::figures::Chart;
use crate::analysis::figures::curves::Curves;
use crate::analysis::figures::forest::Forest;

#[derive(Default, Serialize, Deserialize)]
pub struct Report {
    pub name: String,
    pub summary: String,
    /// What was found and how far to trust it, in a few paragraphs.
    #[serde(default)]
    pub opening: Vec<String>,
    pub warnings: Vec<String>,
    pub sections: Vec<Section>,
    /// Whether its figures stand beside it, and not in a folder of their own.
    #[serde(default)]
    pub is_flat: bool,
}

/// Its parts are shown in this order, and each may be empty.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Section {
    pub title: String,
    /// Its outcome, in a sentence or a few.
    pub lead: Vec<String>,
    /// What stands against its numbers alone.
    pub cautions: Vec<String>,
    pub paragraphs: Vec<String>,
    /// Verdicts, at a glance.
    pub grid: Option<TextTable>,
    /// Whether it shows the figures that are drawn from `summary.csv`.
    pub has_curves: bool,
    /// A figure, after the name of its files.
    pub figure: Option<(String, Forest)>,
    /// Further figures, likewise.
    pub curves: Vec<(String, Curves)>,
    pub charts: Vec<(String, Chart)>,
    pub examples: Vec<Example>,
    /// Short lists of texts, side by side.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cards: Vec<Titled<String>>,
    pub verdicts: Vec<Titled<VerdictLine>>,
    pub tables: Vec<TextTable>,
    /// Whether its tables after the first are folded, however short they are.
    pub is_detail: bool,
    pub transcripts: Vec<Transcript>,
    /// The answers and their maps, as `explorer.js` takes them.
    pub explorer: Option<Value>,
    pub list: Option<Titled<String>>,
}

#[derive(Serialize, Deserialize)]
pub struct Titled<T> {
    pub title: String,
    pub items: Vec<T>,
}

/// A question that shows why two levels differ.
#[derive(Serialize, Deserialize)]
pub struct Example {
    pub title: String,
    pub question: String,
    /// Each level's score, and the ideas that only it found.
    pub sides: [Titled<String>; 2],
    /// The address of its answers in the explorer, if they are there.
    pub view: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct VerdictLine {
    pub outcome: String,
    pub subject: String,
    pub grounds: String,
}

#[derive(Serialize, Deserialize)]
pub struct Transcript {
    pub title: String,
    pub lines: Vec<Line>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Line {
    Heading {
        text: String,
    },
    Event {
        text: String,
    },
    Speech {
        speaker: String,
        text: String,
        flags: Vec<String>,
    },
    /// For the report alone.
    Hidden {
        label: String,
        text: String,
    },
    /// Something that a resident did, and how they were afterwards.
    Step {
        time: String,
        text: String,
        stamina: u8,
        emotion: String,
    },
}

/// As plain text.
impl std::fmt::Display for Line {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Heading { text } => write!(f, "— {text} —"),
            Self::Event { text } => write!(f, "[{text}]"),
            Self::Speech { speaker, text, .. } => write!(f, "{speaker}: {text}"),
            Self::Hidden { label, text } => write!(f, "(hidden) {label}: {text}"),
            Self::Step { time, text, stamina, emotion } => write!(f, "{time} {text} ({stamina}%, {emotion})"),
        }
    }
}

impl Section {
    pub fn titled(title: &str) -> Self {
        Self { title: title.to_owned(), ..Self::default() }
    }
}
