//! Thinking that a model writes into its reply's text, in each family's marks.

/// What opens a model's thinking, and what ends it.
const MARKS: [(&str, &str); 15] = [
    ("<think>", "</think>"),                                    // Qwen, DeepSeek, GLM, SmolLM
    ("<thinking>", "</thinking>"),                              // Claude and Nova, when prompted
    ("<thought>", "</thought>"),                                // Gemini, EXAONE
    ("<reasoning>", "</reasoning>"),                            // gpt-oss on Bedrock
    ("<seed:think>", "</seed:think>"),                          // Seed
    ("<mm:think>", "</mm:think>"),                              // MiniMax
    ("[THINK]", "[/THINK]"),                                    // Magistral
    ("◁think▷", "◁/think▷"),                                    // Kimi
    ("<|begin_of_thought|>", "<|end_of_thought|>"),             // OpenThinker
    ("<|START_THINKING|>", "<|END_THINKING|>"),                 // Command
    ("<|channel>thought", "<channel|>"),                        // Gemma
    ("Here is my thought process:", "Here is my response:"),    // Granite
    ("Here are my reasoning steps:", "[BEGIN FINAL RESPONSE]"), // Apriel
    ("<|channel|>analysis", "<|channel|>final"),                // gpt-oss
    ("assistantanalysis", "assistantfinal"),                    // gpt-oss, with its special tokens dropped
];

/// What may stand before an answer, and is no thought.
const FRAMING: [&str; 3] = ["<|start|>assistant", "<|message|>", "<|end|>"];

/// A reply's text, apart from its thinking.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Split<'a> {
    pub answer: &'a str,
    pub has_thought: bool,
}

/// Takes the thinking out of a text that is not plain JSON.
pub(crate) fn split(text: &str) -> Split<'_> {
    // Some templates put the opening mark in the prompt, so an end mark alone counts.
    let start = MARKS.iter().filter_map(|(_, end)| Some(text.rfind(end)? + end.len())).max().unwrap_or(0);
    let (before, rest) = text.split_at(start);
    // gpt-oss's first mark can lose its start to the prompt.
    let is_bare_analysis = rest.strip_prefix("analysis").is_some_and(|rest| rest.starts_with(char::is_alphabetic));
    let unended = MARKS.iter().filter_map(|(opening, _)| rest.find(opening)).chain(is_bare_analysis.then_some(0)).min();
    let (answer, after) = rest.split_at(unended.unwrap_or(rest.len()));

    let marks = MARKS.iter().flat_map(|&(opening, end)| [opening, end]).chain(FRAMING);
    let thought = marks.fold([before, after].concat(), |thought, mark| thought.replace(mark, ""));
    Split { answer, has_thought: !thought.trim().is_empty() }
}

/// The mark that ends the thinking which `prompt` opens with its last words, if it opens any.
pub fn end_mark_for(prompt: &str) -> Option<&'static str> {
    MARKS.iter().find(|(opening, _)| prompt.trim_end().ends_with(opening)).map(|&(_, end)| end)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thinking_is_noticed_and_left_out_whether_or_not_it_is_opened_or_ended() {
        for (opening, end) in MARKS {
            for (text, answer, has_thought) in [
                (format!("{opening} {{draft}} {end}{{}}"), "{}", true),
                (format!("{{draft}} {end}{{}}"), "{}", true),
                (format!("{opening} {{draft}}"), "", true),
                (format!("{opening}\n\n{end}{{}}"), "{}", false),
            ] {
                assert_eq!(split(&text), Split { answer, has_thought }, "{text}");
            }
        }
        assert_eq!(split("analysisWe could say {draft}"), Split { answer: "", has_thought: true });
        assert_eq!(split("analysis: {}"), Split { answer: "analysis: {}", has_thought: false });
        assert!(!split("<|start|>assistant<|channel|>final<|message|>{}").has_thought);
    }
}
