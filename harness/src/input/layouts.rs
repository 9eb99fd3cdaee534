//! Where other tools' logs keep their replies. A layout is data, in the syntax of `--text` and `--where`.

use itertools::chain;

use super::names::{ancestors, plain, step_from};
use super::survey::Survey;
use super::{Filter, Wanted};

/// A column that the rows of a run folder are given, since a file of the same columns may have other sets.
pub const RUN_MARK: &str = "from_run_folder";

pub(super) struct Layout {
    pub name: &'static str,
    /// Where its records may stand in a file. Every other path here starts from one of these.
    within: &'static [&'static str],
    /// It is known by all of these and by one of its `texts`. Each is a path or `path=value`, with `|` between choices.
    marks: &'static [&'static str],
    /// The first of these that the file has holds the replies.
    texts: &'static [&'static str],
    /// An agent's answer may stand in one of these alone, and not in its last reply. A later one goes first.
    pub last_words: &'static [&'static str],
    /// Those hold only for a reply that passes these, and so has no other choice beside it.
    pub only_choice: &'static [&'static str],
    /// Whoever, by the column, has a row that passes the filter is a person.
    pub people: Option<(&'static str, &'static str)>,
    pub prompt: Option<&'static str>,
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
    within: &[
        "messages[].",
        "chat_history[].",
        "conversation[].",
        "conversations[].",
        "chat_messages[].",
        "history[].",
        "turns[].",
        "dialogue[].",
        "chat[].",
        "contents[].",
        "[].",
        "",
    ],
    marks: &["role=assistant"],
    texts: &["content", "text", "parts", "message", "value"],
    last_words: &[],
    only_choice: &[],
    people: None,
    prompt: None,
    sets: &[],
    answers: &["role=assistant"],
    successes: &[],
    cached: &[],
    unsure: &["role=user", "name!="],
    repeated_by: None,
    advice: "group by a column that several conversations share, or pool them with --group file",
};

/// Its turns are told apart by another column than `role`, or by other values.
const OTHER_CHAT: Layout = Layout { unsure: &[], ..CHAT };

/// AutoGen 0.2 gives roles as one agent saw them, so only the names tell who spoke.
const AUTOGEN: Layout = Layout {
    name: "AutoGen messages",
    marks: &["role", "name=user_proxy|name=Admin"],
    answers: &["name!=user_proxy", "name!=Admin", "role!=system", "role!=tool", "role!=function"],
    ..OTHER_CHAT
};

const LOG: Layout = Layout { within: &[""], answers: &[], ..OTHER_CHAT };

const BATCH: Layout = Layout {
    marks: &["custom_id"],
    sets: &["custom_id"],
    advice: "say which part of `custom_id` is the question, as with \
        --split 'custom_id={question}-{sample}' --group question",
    ..LOG
};

const PROMPTFOO: Layout = Layout {
    name: "promptfoo's results",
    within: &["results.results[].", ""],
    marks: &["promptIdx", "provider.id"],
    texts: &["response.output"],
    prompt: Some("prompt.raw"),
    sets: &["provider.id", "provider.label", "promptIdx", "vars"],
    // A reason of 1 is a failed assertion, whose reply still counts.
    successes: &["failureReason!=2", "response.error="],
    cached: &["response.cached=true"],
    advice: "run promptfoo with --repeat",
    ..LOG
};

/// The first that fits is taken.
const LAYOUTS: &[Layout] = &[
    Layout {
        name: "a run's answers",
        marks: &[RUN_MARK],
        texts: &["text"],
        sets: &["run", "model", "condition", "k", "question_id", "replicate"],
        advice: "give the run a larger `k`",
        ..LOG
    },
    Layout {
        name: "an inspect_ai log",
        within: &["", "samples[]."],
        marks: &["id", "epoch"],
        texts: &["output.choices[].message.content"],
        last_words: &["output.completion", "output.choices[].message.tool_calls[0].arguments.answer"],
        only_choice: &["output.choices[1].stop_reason="],
        sets: &["id"],
        successes: &["error.message="],
        advice: "run the task with --epochs",
        ..LOG
    },
    Layout {
        name: "an lm-eval log",
        marks: &["doc_id", "filtered_resps"],
        texts: &["resps[0][]"],
        prompt: Some("arguments.gen_args_0.arg_0"),
        sets: &["doc_id"],
        repeated_by: Some("filter"),
        advice: "give the task `repeats`",
        ..LOG
    },
    PROMPTFOO,
    Layout {
        name: "promptfoo's CSV",
        within: &["outputs[]."],
        marks: &["provider", "prompt_label", "vars"],
        texts: &["output"],
        prompt: None,
        sets: &["provider", "prompt_label", "vars"],
        successes: &["status!=ERROR"],
        ..PROMPTFOO
    },
    Layout {
        name: "a HELM run",
        within: &["request_states[]."],
        marks: &["instance.id"],
        texts: &["result.completions[].text"],
        prompt: Some("request.prompt"),
        sets: &["instance.id"],
        advice: "give the run `num_outputs`",
        ..LOG
    },
    Layout {
        name: "FastChat's or Arena-Hard's answers",
        marks: &["question_id"],
        texts: &["choices[].turns[0]"],
        sets: &["question_id"],
        advice: "generate several choices, or score several models' files with --group question_id",
        ..LOG
    },
    Layout {
        name: "an OpenAI batch's output",
        texts: &["response.body.choices[].message.content", "response.body.choices[].text", "response.body.output"],
        ..BATCH
    },
    Layout { name: "an Anthropic batch's output", texts: &["result.message.content"], ..BATCH },
    Layout {
        name: "a Gemini batch's output",
        marks: &["key"],
        texts: &["response.candidates[].content.parts"],
        sets: &["key"],
        advice: "say which part of `key` is the question, as with --split 'key={question}-{sample}' --group question",
        ..LOG
    },
    Layout {
        name: "an API's replies",
        within: &["", "response.", "modelOutput."],
        marks: &[],
        texts: &["choices[].message.content", "candidates[].content.parts"],
        advice: "group by a column that several replies share",
        ..LOG
    },
    Layout {
        name: "the Responses API's replies",
        marks: &["object=response"],
        texts: &["output"],
        advice: "group by a column that several replies share",
        ..LOG
    },
    Layout {
        marks: &["source", "type=TextMessage"],
        answers: &["source!=user", "source!=user_proxy", "type=TextMessage"],
        people: Some(("source", "type=UserInputRequestedEvent")),
        ..AUTOGEN
    },
    AUTOGEN,
    CHAT,
    Layout {
        marks: &["role=model|role=ai|role=bot|role=chatbot|role=gpt", "role=user|role=human"],
        answers: &["role=model", "role=ai", "role=bot", "role=chatbot", "role=gpt"],
        ..OTHER_CHAT
    },
    Layout { marks: &["role=user", "name"], ..CHAT },
    // LangChain writes its messages in three ways.
    Layout {
        marks: &["type=human|type=ai"],
        texts: &["content", "data.content"],
        answers: &["type=ai", "type=assistant", "type=AIMessageChunk"],
        ..OTHER_CHAT
    },
    Layout { marks: &["kwargs.type=ai"], texts: &["kwargs.content"], answers: &["kwargs.type=ai"], ..OTHER_CHAT },
    Layout {
        marks: &["from=human|from=user|from=gpt"],
        answers: &[
            "from!=human",
            "from!=user",
            "from!=system",
            "from!=tool",
            "from!=observation",
            "from!=function_call",
        ],
        ..OTHER_CHAT
    },
    Layout {
        marks: &["sender=user|sender=human", "sender=assistant|sender=bot|sender=agent"],
        answers: &["sender!=user", "sender!=human", "sender!=system", "sender!=tool"],
        ..OTHER_CHAT
    },
    Layout {
        marks: &["speaker=user|speaker=human", "speaker=assistant|speaker=bot|speaker=agent"],
        answers: &["speaker!=user", "speaker!=human", "speaker!=system", "speaker!=tool"],
        ..OTHER_CHAT
    },
];

/// A layout, as it stands in one file.
#[derive(Clone)]
pub(super) struct Log {
    pub layout: &'static Layout,
    within: &'static str,
    /// The whole path to its replies.
    pub text: String,
}

impl Log {
    /// `None` also if the wanted texts are in a column beside the log's. They may be a field within the log's.
    pub fn recognise(survey: &Survey, wanted: &Wanted) -> Option<Self> {
        let mut places = LAYOUTS.iter().flat_map(|layout| layout.within.iter().map(move |&within| (layout, within)));
        let log = places.find_map(|(layout, within)| {
            let text = layout.texts.iter().find(|text| survey.has(within, &text.replace("[0]", "[]")))?;
            let is_marked = layout.marks.iter().all(|mark| survey.has(within, mark));
            is_marked.then(|| Self { layout, within, text: format!("{within}{text}") })
        });
        let log = log.filter(|_| wanted.finds_logs)?;
        let own = plain(&log.text);
        match &wanted.texts[..] {
            // The texts of a message's parts include its thinking, which only the whole message tells apart.
            [named]
                if plain(named)
                    .strip_prefix(&own)
                    .is_some_and(|rest| ["[].text", "[].content[].text"].contains(&rest)) =>
            {
                Some(log)
            }
            [named] => step_from(&own, &plain(named)).map(|_| Self { text: named.clone(), ..log }),
            usual => {
                usual.iter().find(|name| survey.has_text_at(name)).is_none_or(|name| plain(name) == own).then_some(log)
            }
        }
    }

    pub fn path(&self, name: &str) -> String {
        format!("{}{name}", self.within)
    }

    pub fn filters(&self, filters: &[&str]) -> Vec<Filter> {
        let parsed = filters.iter().flat_map(|filter| self.path(filter).parse());
        parsed.map(|filter| Filter { ignores_case: true, ..filter }).collect()
    }

    /// The path to the calls of tools that stand beside a reply.
    pub fn tool_calls(&self) -> String {
        format!("{}tool_calls", ancestors(&self.text).last().unwrap_or_default())
    }

    /// Every column that the layout uses.
    pub fn columns(&self) -> Vec<String> {
        let Layout { sets, answers, successes, cached, unsure, repeated_by, last_words, only_choice, prompt, .. } =
            self.layout;
        let filters = self.filters(&[*answers, successes, cached, unsure, only_choice].concat());
        let named = chain!(*sets, repeated_by, *last_words, prompt).map(|name| self.path(name));
        named
            .chain(filters.into_iter().map(|filter| filter.column))
            .chain((!answers.is_empty()).then(|| self.tool_calls()))
            .collect()
    }
}
