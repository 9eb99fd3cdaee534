//! What in a text is not the answer. Each rule is a pattern, with the tools or chat templates that write that form.

use std::sync::LazyLock;

use regex::{Regex, RegexBuilder};

use super::effect::{Debris, Effect, Loss};

struct Rule {
    effect: Effect,
    /// What it matches is removed, but for its group `keep`. In code, a match is part of the answer; its group `at`, or
    /// else its start, says where it stands.
    pattern: &'static str,
    /// It does not hold if this comes earlier in the text.
    unless_after: Option<&'static str>,
    when: When,
}

#[derive(Clone, Copy, PartialEq)]
pub enum When {
    Always,
    /// If it fits most of a system's texts, the others were cut off before it could.
    AlwaysAndOfAll,
    /// An answer could look like this, so it holds only if most of a system's texts do.
    Habit,
    /// The same, and always in promptfoo's results.
    HabitOrPromptfoo,
}

pub struct Compiled {
    pub effect: Effect,
    regex: Regex,
    unless_after: Option<Regex>,
    pub when: When,
}

/// In a pattern, `@NAME` stands for one of these. A counted run of Unicode's `\w` would be slow to compile.
const TERMS: [(&str, &str); 8] = [
    // ChatML, Llama, Phi, Cohere and gpt-oss; DeepSeek; Gemma and T5; Mistral, GLM, Kimi and EXAONE.
    (
        "TOKEN",
        r"<\|[[:word:]:]{1,40}\|>|<｜[^｜\n]{1,40}｜>|</?s>|<(?:pad|PAD|bos|eos|eop|sop|start_of_turn|end_of_turn|turn\||extra_id_\d+)>|\[(?:PAD|EOS|EOT|end of text|gMASK|\|\w+\|)\]",
    ),
    // The reasoning parsers of vLLM and SGLang, and the tags that Open WebUI looks for.
    (
        "OPEN",
        r"<(?:\w+:)?(?i:think|thinking|thought|reason|reasoning|scratchpad)>|\[THINK\]|◁think▷|<\|(?:START_THINKING|begin_of_thought|inner_prefix)\|>|<\|channel>thought|<unused94>",
    ),
    (
        "CLOSE",
        r"</(?:\w+:)?(?i:think|thinking|thought|reason|reasoning|scratchpad)>|\[/THINK\]|◁/think▷|<\|(?:END_THINKING|end_of_thought|inner_suffix)\|>|<channel\|>|<unused95>",
    ),
    (
        "HEADER",
        r"<\|im_start\|>assistant(?:<\|im_sep\|>)?|<\|(?:start_header_id|header_start|start_of_role)\|>assistant<\|\w+\|>|<start_of_turn>model|\[/INST\]|<\|(?:assistant|CHATBOT_TOKEN)\|>|<｜Assistant｜>|\[\|assistant\|\]",
    ),
    (
        "NEXT_TURN",
        r"<\|(?:im_start|start_header_id|header_start|user|START_OF_TURN_TOKEN)\|>|<start_of_turn>|<｜User｜>|<s>\s*\[INST\]|\[INST\]",
    ),
    (
        "END",
        r"<\|(?:im_end|eot_id|eot|end|endoftext|end_of_text|END_OF_TURN_TOKEN)\|>|<end_of_turn>|<｜end▁of▁sentence｜>|</s>",
    ),
    ("SCORE", r"\s*(?:\(\d\.\d\d[^)\n]*\)\s*)?"),
    // What follows a tag in a text that is about it.
    (
        "ABOUT",
        r"(?: (?:tags?|tokens?|blocks?|elements?|markers?|is|and|or|marks|opens|starts|means)\b|\s*(?:\.\.\.|…)\s*[<\[]|[,/])",
    ),
];

const fn remove(debris: Debris, pattern: &'static str) -> Rule {
    Rule { effect: Effect::Remove(debris), pattern, unless_after: None, when: When::Always }
}

const fn leave_out(loss: Loss, pattern: &'static str) -> Rule {
    Rule { effect: Effect::LeaveOut(loss), pattern, unless_after: None, when: When::Always }
}

const fn refuse(cause: &'static str, pattern: &'static str) -> Rule {
    Rule { effect: Effect::Refuse(cause), pattern, unless_after: None, when: When::Habit }
}

const fn only(when: When, rule: Rule) -> Rule {
    Rule { when, ..rule }
}

/// Such a text is about a tag, or strikes words out in HTML, and no rule touches it.
const ABOUT_A_TAG: &str = r"^(?:@OPEN|@CLOSE|@TOKEN)@ABOUT|^<s>[^<\n]*</s>\s*[^<\s]|^[^<\n]+<s>[^<\n]*</s>";

/// They apply in this order, again and again until none does.
const RULES: &[Rule] = &[
    // promptfoo's older CSV.
    only(When::HabitOrPromptfoo, leave_out(Loss::Failed, r"^\[ERROR\] ")),
    only(
        When::HabitOrPromptfoo,
        remove(
            Debris::Marker,
            r"^\[(?:PASS\]@SCORE|FAIL\]@SCORE(?:[^\n]*\n---(?:\n|$))?)(?<keep>.*?)(?:\n\n(?:Pass |Fail )?Reason: [^\n]*)?$",
        ),
    ),
    only(When::Always, refuse(LONE_CLOSING_TAG, r"^@CLOSE$")),
    // A terminal's colours.
    remove(Debris::Marker, r"^(?:\x1b\[[\d;]*m)+(?<keep>.*?)(?:\x1b\[[\d;]*m)*$"),
    // A whole conversation was decoded, with its special tokens or without them.
    remove(Debris::Prompt, r"^(?:@TOKEN|\[INST\]|\[SYSTEM_PROMPT\]).*@HEADER|^@HEADER"),
    remove(Debris::Prompt, r"^(?:@TOKEN|\s)*(?:system\n.*user|user)\n.*(?:assistant\n|\nmodel\n)|^assistant\n"),
    // Alpaca and Vicuna.
    remove(Debris::Prompt, r"^(?:@TOKEN|\s)*(?:Below is an instruction that|### Instruction:).*### Response:"),
    remove(Debris::Prompt, r"^(?:@TOKEN|\s)*A chat between a curious .*USER:.*ASSISTANT:"),
    // LLaVA.
    Rule {
        unless_after: Some("ASSISTANT:"),
        when: When::Habit,
        ..remove(Debris::Prompt, r"^USER: .*(?<at>ASSISTANT:)")
    },
    // gpt-oss, with its special tokens or without them.
    remove(
        Debris::Thinking,
        r"^(?:@TOKEN.*)?<\|channel\|>final<\|message\|>|^(?:(?:assistant)?(?:analysis|commentary).*)?assistantfinal",
    ),
    leave_out(Loss::CutOff, r"^(?:<\|start\|>assistant)?<\|channel\|>(?:analysis|commentary)|^analysis[A-Z][a-z]* "),
    remove(Debris::Thinking, r"^(?:@TOKEN|\s)*@OPEN.*?@CLOSE|\n(?<at><think(?:ing)?>)[^.…].*?</think(?:ing)?>"),
    leave_out(Loss::CutOff, r"^(?:@TOKEN|\s)*@OPEN"),
    // Many templates put the opening tag into the prompt. In a sentence about it, the closing one has spaces or quotes.
    Rule {
        unless_after: Some("@OPEN"),
        when: When::AlwaysAndOfAll,
        ..remove(Debris::Thinking, r#"^(?:|.*?(?:[^ `'"(“‘]|[.!?。] ))(?<at>@CLOSE)"#)
    },
    // Granite 3.2 and Apriel; Ollama's command; Open WebUI.
    remove(
        Debris::Thinking,
        r"^Here(?: is|'s) my thought process:.*?Here(?: is|'s) my response:|^.*?\[BEGIN FINAL RESPONSE\](?<keep>.*?)(?:\[END FINAL RESPONSE\].*)?$",
    ),
    remove(Debris::Thinking, r"^Thinking\.\.\.\n.*?\.\.\.done thinking\."),
    remove(Debris::Thinking, r#"^<details type="reasoning".*?</details>"#),
    // ReAct and CrewAI; DSPy; HuatuoGPT.
    only(When::Habit, remove(Debris::Thinking, r"^Thought: .*\nFinal Answer:")),
    remove(
        Debris::Thinking,
        r"^(?:\[\[ ## reasoning ## \]\].*?)?\[\[ ## \w+ ## \]\](?<keep>[^#]*)\[\[ ## completed ## \]\]$",
    ),
    remove(Debris::Thinking, r"^## Thinking\n.*?\n## Final Response\n"),
    // promptfoo. Only a signature tells where thinking of several paragraphs ends.
    remove(
        Debris::Thinking,
        r"^Thinking: .*?\nSignature: \S*(?:\n\n|$)|^(?:Redacted Thinking|Signature): [[:word:]+/=]{16,}\n\n",
    ),
    only(
        When::HabitOrPromptfoo,
        refuse(THINKING_WITH_NO_END, r"^Thinking: .*\S\s*\n\n\s*\S.*\n\n\s*\S|^Reasoning: \*\*"),
    ),
    only(When::HabitOrPromptfoo, remove(Debris::Thinking, r"^Thinking: .*?(?:\n\n|$)")),
    // Hunyuan and Granite 3.3.
    remove(Debris::Marker, r"^<(?:answer|response)>\s*(?<keep>[^<\s].*?)</(?:answer|response)>$"),
    // A model that was not stopped goes on with the user's next turn.
    remove(Debris::NextTurn, r"(?<keep>\S)(?<at>@END)(?:@TOKEN|\s)*@NEXT_TURN.*$"),
    remove(Debris::NextTurn, r"(?<keep>[.!?。\n]\s*|[^\s#`'\x22]|[^\s(][`'\x22])(?<at>### Human: ).*$"),
    remove(Debris::Tokens, r"^(?:@TOKEN\s*)+"),
    remove(Debris::Tokens, r"(?<keep>\S|[.!?。\n]\s*)(?<at>@TOKEN\s*)+$|(?:\s*@TOKEN){2,}$"),
    only(When::Habit, remove(Debris::Tokens, r"(?:\s*@TOKEN)+$")),
    // AutoGen.
    leave_out(Loss::NoAnswer, r"^\W{0,3}TERMINATE\W{0,3}$"),
    remove(Debris::Marker, r"(?<keep>[.!?。\n])\s*\**(?<at>TERMINATE)[*.]*$"),
    // FastChat, Arena-Hard and LiveBench; simple-evals; WildBench; OpenCompass; LangChain.
    leave_out(Loss::Failed, r"^(?:\$ERROR\$|ERROR|\*\*NETWORK ERROR DUE TO HIGH TRAFFIC.*)$"),
    leave_out(Loss::Failed, r"^No response \(bad request\)\.$"),
    leave_out(Loss::Failed, r"^Error: (?:this query is blocked by APIs|content filtered due to OpenAI policy)\.$"),
    leave_out(
        Loss::Failed,
        r"^(?:The request was rejected because \w+ risk|context_length_exceeded|error:(?:unsafe|too long))$",
    ),
    leave_out(Loss::Failed, r"^Agent stopped due to (?:iteration limit or time limit|max iterations)\.$"),
    // What a script stores when it catches an exception of a provider's library.
    leave_out(
        Loss::Failed,
        r"^(?:(?i:error|exception): |\[ERROR\] )?(?:Error code: [45]\d\d - \{|litellm\.\w+Error: |(?:Request timed out|Connection error)\.$)",
    ),
    leave_out(
        Loss::Failed,
        r"^(?:\w+\.)?(?:RateLimit|BadRequest|InternalServer|API\w*)Error(?:: Error code|\()|^[\[<](?i:error)[\]>]$",
    ),
    leave_out(
        Loss::Failed,
        r"^(?:An error occurred(?:: Error code| \(\w+Exception\) when)|API Error: [45]\d\d|429 (?:RESOURCE_EXHAUSTED|Resource has))",
    ),
    leave_out(
        Loss::Failed,
        r"^(?:Traceback \(most recent call last\):\n|HTTPS?ConnectionPool\(host=|Failed to obtain answer via API|\[object Object\]$)",
    ),
    leave_out(Loss::Failed, r#"^\{\s*"error":\s*(?:"[^"]+"\s*\}$|\{\s*"(?:message|code|type)")"#),
    // A spreadsheet has taken the text for a formula.
    leave_out(Loss::Failed, r"^#(?:NAME\?|VALUE!|REF!|N/A|DIV/0!|NUM!|NULL!)$"),
    refuse(
        PRINTED_BY_PYTHON,
        r#"^\[?\{'(?:role|type|answer|content|text|generated_text)': |^content=['"].* additional_kwargs=|^(?:ChatCompletion\w*|AIMessage|Message|\[?TextBlock)\(\w+="#,
    ),
    refuse(WHOLE_DIALOGUE, r"^(?:Human|User|USER): .*\s(?:Assistant|ASSISTANT): "),
];

const THINKING_WITH_NO_END: &str =
    "begins with thinking, and nothing marks where that ends; run promptfoo with `showThinking: false`";
const PRINTED_BY_PYTHON: &str = "is an object as Python prints it; save the reply's text, or the object as JSON";
const LONE_CLOSING_TAG: &str =
    "only closes some thinking, so each answer may have several lines; save them as JSON Lines";
const WHOLE_DIALOGUE: &str = "is a whole dialogue, with the user's turns in it; save the answers alone";

pub static COMPILED: LazyLock<Vec<Compiled>> = LazyLock::new(|| {
    let compiled = |&Rule { effect, pattern, unless_after, when }| {
        Some(Compiled { effect, regex: compile(pattern)?, unless_after: unless_after.and_then(compile), when })
    };
    RULES.iter().filter_map(compiled).collect()
});

pub fn is_about_a_tag(text: &str) -> bool {
    static ABOUT: LazyLock<Option<Regex>> = LazyLock::new(|| compile(ABOUT_A_TAG));
    ABOUT.as_ref().is_some_and(|about| about.is_match(text))
}

fn compile(pattern: &str) -> Option<Regex> {
    let pattern = TERMS
        .iter()
        .fold(pattern.to_owned(), |pattern, (name, term)| pattern.replace(&format!("@{name}"), &format!("(?:{term})")));
    // With the usual limit, the largest patterns fall back on an engine that is a hundred times as slow.
    RegexBuilder::new(&format!("(?s){pattern}")).dfa_size_limit(32 << 20).build().ok()
}

impl Compiled {
    /// What remains of `text`, if the rule fits it.
    pub fn applied_to(&self, text: &str) -> Option<String> {
        let found = self.regex.is_match(text).then(|| self.regex.captures(text))??;
        let whole = found.get(0)?;
        let before = &text[..found.name("at").unwrap_or(whole).start()];
        let is_in_code = before.matches("```").count() % 2 == 1 && text[before.len()..].contains("```");
        let kept = found.name("keep").map_or("", |kept| kept.as_str());
        let is_excepted = self.unless_after.as_ref().is_some_and(|earlier| earlier.is_match(before));
        (!is_in_code && !is_excepted)
            .then(|| [&text[..whole.start()], kept, &text[whole.end()..]].concat().trim().to_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pattern_compiles() {
        assert!(COMPILED.len() == RULES.len() && is_about_a_tag("<think> tags hold thinking."));
    }
}
