//! The study's prompts, and how a condition puts them together.

use divlab_llm::Message;
use serde_json::{Value, json};

use super::design::{AgentDesign, Conditioning, History, Visibility};
use crate::models::prompts::{File, Set, Templates, placeholders_in, prompt, prompt_set, render};

const FOR_ANSWERS: &[&str] = &["question", "num_perspectives", "perspectives", "previous_answers"];
pub const PROMPTS: [File; 14] = [
    prompt!(".", "system.txt", FOR_ANSWERS, 0),
    prompt!(".", "user.txt", FOR_ANSWERS, 0),
    prompt!(".", "perspectives.txt", &["question", "num_perspectives"], 1),
    prompt!(".", "plain-system.txt", &["question", "num_perspectives", "previous_answers"], 0),
    prompt!(".", "plain-user.txt", &["question", "num_perspectives", "previous_answers"], 0),
    prompt!(".", "other-perspectives.txt", &["other_perspectives"], 1),
    prompt!(".", "probabilities.txt", &[], 0),
    prompt!(".", "keyed-reply.txt", &[], 0),
    prompt!(".", "word-floor.txt", &["min_words"], 1),
    prompt!(".", "word-limit.txt", &["max_words"], 1),
    prompt!(".", "personas.txt", &[], 0),
    prompt!(".", "revise.txt", &["own_drafts", "other_drafts"], 2),
    prompt!(".", "verdict.txt", &["question", "answer"], 2),
    prompt!(".", "judge.txt", &["question", "answer"], 2),
];

/// Ties each answer to its perspective in the reply, and gives all conditions one floor on length.
pub const MATCHED: Set =
    prompt_set!("matched", "perspectives.txt", "system.txt", "user.txt", "plain-system.txt", "plain-user.txt");
/// The floor of [`MATCHED`], unless the config has its own. Like the set's files, it never changes.
pub const MATCHED_MIN_WORDS: usize = 18;
/// All agents of an episode share one growing start of their prompts.
const HISTORY_FIRST: Set = prompt_set!("history-first", "system.txt", "user.txt", "plain-system.txt", "plain-user.txt");
/// Arranged as in the paper's appendix A.2.
const PAPER_LAYOUT: Set = prompt_set!("paper-layout", "system.txt", "user.txt", "plain-system.txt", "plain-user.txt");
pub const PROMPT_SETS: [Set; 4] = [MATCHED, Set::CLASSIC, HISTORY_FIRST, PAPER_LAYOUT];

/// The placeholders that stand for lists.
const LISTS: [&str; 5] = ["perspectives", "other_perspectives", "previous_answers", "own_drafts", "other_drafts"];

/// One condition's prompts.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Prompts {
    system: String,
    user: String,
    /// Follows `system` for an agent that is told others' perspectives.
    others: String,
    /// Whether `others` follows `user` instead, and so leaves the system message the same for all agents.
    others_follow_user: bool,
    /// Follows `user` for an agent that rewrites its drafts.
    revise: String,
    /// Whether the reply has each answer under its perspective.
    pub are_keyed: bool,
}

/// What the placeholders stand for in one call.
#[derive(Clone, Copy)]
pub(super) struct Fill<'a> {
    pub question: &'a str,
    pub count: usize,
    pub perspectives: &'a [&'a str],
    pub others: &'a [&'a str],
    pub previous_answers: &'a [&'a str],
}

impl Templates {
    /// The files that the paper's three conditions use.
    pub const OF_PAPER: [&str; 3] = ["system.txt", "user.txt", "perspectives.txt"];

    pub fn personas(&self) -> Vec<String> {
        self.text("personas.txt").lines().map(str::trim).filter(|line| !line.is_empty()).map(str::to_owned).collect()
    }

    /// The prompts of a condition that has its `own` files, or what is wrong with them.
    pub fn for_condition(&self, own: &Self, design: &AgentDesign) -> Result<Prompts, String> {
        let all = own.over(self);
        let is_plain = design.conditioning == Conditioning::None;
        let [system, user] = ["system.txt", "user.txt"]
            .map(|name| if is_plain && !own.has(name) { format!("plain-{name}") } else { name.to_owned() });
        let holds = |file: &str, name| placeholders_in(all.text(file)).any(|(_, found)| found == name);
        let sees_answers = design.within_round != Visibility::None || design.between_rounds != Visibility::None;
        for (name, is_needed) in [("question", true), ("perspectives", !is_plain), ("previous_answers", sees_answers)] {
            if is_needed && !holds(&system, name) && !holds(&user, name) {
                return Err(format!(
                    "{system} or {user} must hold {{{name}}}, or the model never sees it. Your files replace those of \
                     the set `{}`; if they were written for another, name it in `set` under [prompts]",
                    self.set().name
                ));
            }
        }
        if is_plain && (holds(&system, "perspectives") || holds(&user, "perspectives")) {
            return Err("this condition has no perspectives, so its prompts must not hold {perspectives}".to_owned());
        }
        if design.history == History::Conversation && holds(&system, "previous_answers") {
            return Err(format!("a conversation's history comes turn by turn, so move {{previous_answers}} to {user}"));
        }

        let are_keyed = self.set() == MATCHED && !is_plain;
        let keys = are_keyed.then(|| all.text("keyed-reply.txt"));
        let floor = (design.min_words.filter(|&words| words > 0))
            .map(|words| all.fill("word-floor.txt", &[("min_words", &words.to_string())]));
        let (mut system_parts, mut user_parts) = (vec![all.text(&system)], vec![all.text(&user)]);
        // These are the same in every call, so they stand where a prompt cache holds them.
        let fixed_parts = if all.text(&system).is_empty() { &mut user_parts } else { &mut system_parts };
        fixed_parts.extend(keys.into_iter().chain(floor.as_deref()));
        let limit = design.max_words.map(|words| all.text("word-limit.txt").replace("{max_words}", &words.to_string()));
        let probabilities = design.probabilities.then(|| all.text("probabilities.txt"));
        let is_told_others = design.conditioning == Conditioning::All;
        user_parts.extend(limit.as_deref().into_iter().chain(probabilities));
        // Runs on the classic set must go on sending the same bytes, even from their own files.
        let is_classic = self.set() == Set::CLASSIC;
        let lay_out = |template: &str| if is_classic { template.to_owned() } else { lists_on_own_lines(template) };
        Ok(Prompts {
            system: lay_out(&system_parts.join("\n\n")),
            user: lay_out(&user_parts.join("\n\n")),
            others: if is_told_others { lay_out(all.text("other-perspectives.txt")) } else { String::new() },
            others_follow_user: is_told_others && !is_classic && !holds(&system, "perspectives"),
            revise: if design.revisions > 0 { lists_on_own_lines(all.text("revise.txt")) } else { String::new() },
            are_keyed,
        })
    }

    pub(super) fn for_perspectives(&self, question: &str, count: usize) -> Message {
        let fill = Fill { question, count, perspectives: &[], others: &[], previous_answers: &[] };
        Message::user(fill.render(self.text("perspectives.txt")))
    }
}

impl Prompts {
    /// The form in which the journal's header has them. What is at its default is left out.
    pub(super) fn for_header(&self) -> Value {
        let mut header = json!({"system": self.system, "user": self.user});
        if !self.others.is_empty() {
            header["others"] = json!(self.others);
        }
        if self.others_follow_user {
            header["others_follow_user"] = json!(true);
        }
        if !self.revise.is_empty() {
            header["revise"] = json!(self.revise);
        }
        header
    }

    /// Each template that it has, after what it is for.
    pub(super) fn templates(&self) -> Vec<(&'static str, &str)> {
        let others = if self.system.is_empty() || self.others_follow_user {
            "added to the user message, where there are other perspectives"
        } else {
            "added to the system message, where there are other perspectives"
        };
        let all = [
            ("system", &*self.system),
            ("user", &self.user),
            (others, &self.others),
            ("added to the user message, for a revision", &self.revise),
        ];
        all.into_iter().filter(|(_, template)| !template.is_empty()).collect()
    }

    /// An empty system.txt sends no system message, for models that take none.
    pub(super) fn system(&self, fill: &Fill) -> Option<Message> {
        let content = || self.render(&self.system, fill, !self.others_follow_user);
        (!self.system.is_empty()).then(|| Message::system(content()))
    }

    pub(super) fn user(&self, fill: &Fill) -> Message {
        Message::user(self.render(&self.user, fill, self.system.is_empty() || self.others_follow_user))
    }

    /// What follows the last user message of a revision.
    pub(super) fn revise(&self, own: &[&str], others: &[&str]) -> String {
        render(&self.revise, |name| list(if name == "own_drafts" { own } else { others }))
    }

    fn render(&self, template: &str, fill: &Fill, with_others: bool) -> String {
        let prompt = fill.render(template);
        if with_others && !fill.others.is_empty() {
            format!("{prompt}\n\n{}", fill.render(&self.others))
        } else {
            prompt
        }
    }
}

impl Fill<'_> {
    fn render(&self, template: &str) -> String {
        render(template, |name| match name {
            "question" => self.question.to_owned(),
            "num_perspectives" => self.count.to_string(),
            "perspectives" => list(self.perspectives),
            "other_perspectives" => list(self.others),
            _ => list(self.previous_answers),
        })
    }
}

/// Breaks the line before and after a list, where it has other words.
fn lists_on_own_lines(template: &str) -> String {
    let mut laid_out = String::new();
    let mut copied = 0;
    for (start, name) in placeholders_in(template).filter(|(_, name)| LISTS.contains(name)) {
        laid_out.push_str(&template[copied..start]);
        if laid_out.rsplit('\n').next().is_some_and(|line| !line.trim().is_empty()) {
            laid_out.truncate(laid_out.trim_end().len());
            laid_out.push('\n');
        }
        copied = start + name.len() + 2;
        laid_out.push_str(&template[start..copied]);
        let rest_of_line = template[copied..].lines().next().unwrap_or_default();
        if rest_of_line.contains(char::is_alphanumeric) {
            laid_out.push('\n');
            copied += rest_of_line.len() - rest_of_line.trim_start_matches([' ', '.', ',', ';']).len();
        }
    }
    laid_out + &template[copied..]
}

/// One line for each text, so that a text with line breaks cannot pass for several.
fn list(texts: &[&str]) -> String {
    let mut list = String::from(if texts.is_empty() { "(none yet)" } else { "" });
    for text in texts {
        list.push_str(if list.is_empty() { "-" } else { "\n-" });
        text.lines().for_each(|line| list.extend([" ", line]));
    }
    list
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_in_mid_line_gets_lines_of_its_own() {
        for (template, expected) in [
            ("So far: {previous_answers}\n\nGo on.", "So far:\n{previous_answers}\n\nGo on."),
            ("Use {perspectives}. Answer {question}", "Use\n{perspectives}\nAnswer {question}"),
            ("{perspectives} {previous_answers}.", "{perspectives}\n{previous_answers}."),
            ("A:\n{perspectives}\n{num_perspectives} more", "A:\n{perspectives}\n{num_perspectives} more"),
        ] {
            assert_eq!(lists_on_own_lines(template), expected);
        }
    }

    #[test]
    fn braces_in_questions_answers_and_json_examples_stay_text() {
        let fill = Fill {
            question: "What is {perspectives}?",
            count: 1,
            perspectives: &["Sets like {question}"],
            others: &[],
            previous_answers: &["One\r\n- two", "{num_perspectives}"],
        };
        assert_eq!(
            fill.render("{question} {\"n\": {num_perspectives}} {}\n{perspectives}\n{previous_answers} {"),
            "What is {perspectives}? {\"n\": 1} {}\n- Sets like {question}\n- One - two\n- {num_perspectives} {"
        );
    }
}
