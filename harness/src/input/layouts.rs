//! Where other tools' logs keep their replies. A layout is data, in the syntax of `--text` and `--where`.

use super::names::plain;
use super::survey::Survey;
use super::{Filter, Wanted};

pub(super) struct Layout {
    pub name: &'static str,
    /// Where its records may stand in a file. Every other path here starts from one of these.
    within: &'static [&'static str],
    /// Paths, or `path=value`, by all of which it is known, beside `text`.
    marks: &'static [&'static str],
    text: &'static str,
    /// The columns whose values make a set. Without any, a set is a record.
    pub sets: &'static [&'static str],
    /// What holds for an answer, and not for a prompt or a tool's output.
    pub answers: &'static [&'static str],
    /// What holds unless the call failed.
    pub successes: &'static [&'static str],
    /// What holds for a reply that the tool took from its cache.
    pub cached: &'static [&'static str],
    /// If a row passes all of these, `answers` cannot be trusted. The last one's column names the speaker.
    pub unsure: &'static [&'static str],
    /// The log repeats its replies for each value of this column.
    pub repeated_by: Option<&'static str>,
    /// What to do if each set has only one reply.
    pub advice: &'static str,
}

const CHAT: Layout = Layout {
    name: "chat messages",
    within: &["messages[].", "chat_history[].", "conversation[].", "[].", ""],
    marks: &["role=assistant"],
    text: "content",
    sets: &[],
    answers: &["role=assistant"],
    successes: &[],
    cached: &[],
    unsure: &["role=user", "name!="],
    repeated_by: None,
    advice: "group by a column that several conversations share, or pool them with --group file",
};

/// AutoGen 0.2 gives roles as one agent saw them, so only the names tell who spoke.
const AUTOGEN: Layout = Layout {
    name: "AutoGen messages",
    marks: &["role", "name=user_proxy"],
    answers: &["name!=user_proxy", "name!=Admin", "role!=system", "role!=tool", "role!=function"],
    unsure: &[],
    ..CHAT
};

const LOG: Layout = Layout { within: &[""], answers: &[], unsure: &[], ..CHAT };

/// The first that fits is taken.
const LAYOUTS: &[Layout] = &[
    Layout {
        name: "an inspect_ai log",
        within: &["", "samples[]."],
        marks: &["id", "epoch"],
        text: "output.choices[].message.content",
        sets: &["id"],
        successes: &["error.message="],
        advice: "run the task with --epochs",
        ..LOG
    },
    Layout {
        name: "an lm-eval log",
        marks: &["doc_id", "filtered_resps"],
        text: "resps[0][]",
        sets: &["doc_id"],
        repeated_by: Some("filter"),
        advice: "give the task `repeats`",
        ..LOG
    },
    Layout {
        name: "promptfoo's results",
        within: &["results.results[].", ""],
        marks: &["promptIdx", "provider.id"],
        text: "response.output",
        sets: &["provider.id", "provider.label", "promptIdx", "vars"],
        // A reason of 1 is a failed assertion, whose reply still counts.
        successes: &["failureReason!=2", "response.error="],
        cached: &["response.cached=true"],
        advice: "run promptfoo with --repeat",
        ..LOG
    },
    Layout {
        name: "an OpenAI batch's output",
        marks: &["custom_id"],
        text: "response.body.choices[].message.content",
        sets: &["custom_id"],
        advice: "say which part of `custom_id` is the question, as with \
            --split 'custom_id={question}-{sample}' --group question",
        ..LOG
    },
    Layout { marks: &["source", "type=TextMessage"], answers: &["source!=user", "type=TextMessage"], ..AUTOGEN },
    AUTOGEN,
    Layout { marks: &["role", "name=Admin"], ..AUTOGEN },
    CHAT,
    Layout { text: "text", ..CHAT },
    Layout { marks: &["role=user", "name"], ..CHAT },
];

/// A layout, as it stands in one file.
#[derive(Clone, Copy)]
pub(super) struct Log {
    pub layout: &'static Layout,
    within: &'static str,
}

impl Log {
    /// `None` also if the wanted texts are in a plain column beside the log's.
    pub fn recognise(survey: &Survey, wanted: &Wanted) -> Option<Self> {
        let mut logs =
            LAYOUTS.iter().flat_map(|layout| layout.within.iter().map(move |within| Self { layout, within }));
        let log = logs.find(|log| {
            let text = log.layout.text.replace("[0]", "[]");
            log.layout.marks.iter().chain([&text.as_str()]).all(|mark| survey.has(&log.path(mark)))
        })?;
        let is_own = |name: &String| plain(name) == plain(&log.text());
        let is_meant = if wanted.names_text() {
            wanted.texts.iter().any(is_own)
        } else {
            wanted.texts.iter().find(|name| survey.has_text_at(name)).is_none_or(is_own)
        };
        (wanted.finds_logs && is_meant).then_some(log)
    }

    pub fn path(self, name: &str) -> String {
        format!("{}{name}", self.within)
    }

    pub fn text(self) -> String {
        self.path(self.layout.text)
    }

    pub fn filters(self, filters: &[&str]) -> Vec<Filter> {
        filters.iter().flat_map(|filter| self.path(filter).parse()).collect()
    }

    /// Every column that the layout uses.
    pub fn columns(self) -> Vec<String> {
        let Layout { text, sets, answers, successes, cached, unsure, repeated_by, .. } = self.layout;
        let filters = self.filters(&[*answers, successes, cached, unsure].concat());
        let named = sets.iter().chain(repeated_by).chain([text]).map(|name| self.path(name));
        named.chain(filters.into_iter().map(|filter| filter.column)).collect()
    }
}
