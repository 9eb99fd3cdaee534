//! Day after day, the talk with the visitor, and what each condition brings to it.

use divlab_llm::{Address, AskError, Message};
use itertools::Itertools;
use serde_json::json;

use super::clock;
use super::config::Condition;
use super::config::Village;
use super::day;
use super::life::Day;
use super::replies::{Afterthoughts, DayStory, Situation, importance};
use super::resident::Resident;
use crate::analysis::report::Line;
use crate::scenarios::Language;
use crate::scenarios::stories::agent::{Agent, Asked, Form, Said, Text, all, on_one_line, saying};
use crate::scenarios::stories::person::Console;
use crate::scenarios::stories::script::Script;

/// Memories are retrieved for this many of the latest utterances.
const QUERY_UTTERANCES: usize = 4;

pub(super) struct Visit<'a> {
    pub village: &'a Village,
    pub condition: Condition,
    pub address: Address,
    /// The first is the companion.
    pub residents: Vec<Resident<'a>>,
    pub visitor: Agent<'a>,
    pub script: Script<'a>,
    pub days: Vec<Day>,
}

/// What a person is asked before a day, which takes `cost`.
pub(super) fn question_before(day: usize, cost: &str, language: Language) -> String {
    language.pick(format!("{cost} Go on to day {day}?"), format!("{cost}{day}日目に進みますか。"))
}

/// What the companion brings to an evening's talk.
#[derive(Default)]
struct Background {
    /// It goes into the companion's prompt.
    description: String,
    events: Vec<String>,
}

impl Visit<'_> {
    /// `cost_of_day` is a sentence for a person, who must agree to each day after the first.
    pub async fn days(&mut self, days: usize, cost_of_day: &str) -> Asked<()> {
        let language = self.visitor.context.language;
        let mut yesterday = String::new();
        for day in 1..=days {
            if day > 1 {
                self.wait_for_yes(day, cost_of_day)?;
            }
            self.script.tell(Line::Heading { text: language.pick(format!("Day {day}"), format!("{day}日目")) });
            let Background { description, events } = match self.condition {
                Condition::Village => self.lived(day).await?,
                Condition::Static => Background::default(),
                Condition::Story => self.story(day, &yesterday).await?,
            };
            let (dialogue, replies) = self.talk(day, &description).await?;
            if let Some(console) = self.participant_who_has_talked() {
                let text = language.pick(
                    format!("That was day {day}. Please fill in the questionnaire now."),
                    format!("{day}日目は以上です。アンケートにお答えください。"),
                );
                console.show(&Line::Event { text });
            }
            if self.condition == Condition::Village {
                let now = self.village.rules.hours(day).end;
                self.remember(&dialogue, now).await?;
                all(self.residents.iter_mut().map(|resident| resident.sleep(day, now))).await?;
                self.script.hide("Now keen on", &self.residents[0].profile.enthusiasm);
            }
            let lead = language.pick("The day before, and that evening's talk:", "前日の物語と、その夕方の会話:");
            yesterday = format!("{lead} {description}\n{dialogue}");
            self.days.push(Day { events, replies });
        }
        Ok(())
    }

    /// A day is paid for, so a person starts it. A replay needs no yes, since it stops where the journal ends.
    fn wait_for_yes(&self, day: usize, cost: &str) -> Asked<()> {
        let Some(console) = self.script.console() else { return Ok(()) };
        if self.participant_who_has_talked().is_some() {
            console.dismiss();
            return Err(AskError::Unanswered);
        }
        let context = self.visitor.context;
        let confirm = || console.confirm(&question_before(day, cost, context.language)).map(|()| true.into());
        context.models.once(&self.address.with("day", day), confirm).map(drop)
    }

    /// A participant rates each day before the next, so their sitting ends with its evening.
    fn participant_who_has_talked(&self) -> Option<&dyn Console> {
        self.script.console().filter(|_| self.script.has_new_words && self.address.text("participant").is_some())
    }

    /// The residents live through the day, and the companion describes its situation.
    async fn lived(&mut self, day: usize) -> Asked<Background> {
        // A participant who watched the day would know their condition, and be rating more than the talk.
        let may_watch = self.address.text("participant").is_none();
        let watch = |now: usize, companion: Option<&Resident>| {
            let Some(console) = self.script.console() else { return };
            let news = companion.filter(|_| may_watch).and_then(|Resident { profile, doing, place, .. }| {
                Some(format!("{}: {} ({place})", profile.name, doing.as_ref()?.action))
            });
            console.show_clock(&clock::time(now), news.as_deref());
        };
        day::live(self.village, &mut self.residents, day, watch).await?;
        let companion = &self.residents[0];
        self.script.lines.extend(companion.timeline.iter().cloned());
        let form = Form::new("situation", json!({"situation": companion.agent.passage(2)}), 3);
        let Situation { situation } = companion.ask(&[("history", &companion.history(usize::MAX))], form).await?;
        self.script.hide("Situation", &situation.0);

        let morning = self.village.rules.hours(day).start;
        let today = companion.stream.memories.iter().filter(|memory| memory.created >= morning);
        let events = today.filter(|memory| ["action", "perception", "conversation"].contains(&memory.kind));
        let events = events.map(|memory| memory.text.clone()).collect();
        Ok(Background { description: format!("{situation} {}", companion.state()), events })
    }

    /// The day is written as a story, whose sentences stand for its events.
    async fn story(&mut self, day: usize, yesterday: &str) -> Asked<Background> {
        let world = &self.village.world;
        let agent = &self.residents[0].agent;
        let values = [
            ("setting", &*world.setting),
            ("profiles", &world.residents.iter().map(|profile| profile.describe(agent.context.language)).join("\n")),
            ("yesterday", yesterday),
            ("day", &day.to_string()),
            ("name", &world.residents[0].name),
        ];
        let messages = vec![Message::user(agent.context.prompt("story", &values))];
        let form = Form::new("story", json!({"story": agent.passage(4)}), 8);
        let DayStory { story: Text(story) } = agent.ask(messages, form).await?;
        self.script.hide("Story", &story);
        let sentences = story.split_inclusive(['.', '!', '?', '。', '！', '？']).map(str::trim);
        let events = sentences.filter(|sentence| sentence.chars().count() > 3).map(str::to_owned).collect();
        Ok(Background { description: story, events })
    }

    /// The visitor starts. Returns the dialogue, and the companion's part of it.
    async fn talk(&mut self, day: usize, background: &str) -> Asked<(String, Vec<String>)> {
        let language = self.visitor.context.language;
        let visitor = language.pick("Visitor", "訪問者");
        let mut dialogue = Vec::new();
        let mut replies = Vec::new();
        for _ in 0..self.village.rules.evening_turns {
            dialogue.push(format!("{visitor}: {}", self.visitor_says(visitor, day).await?));
            let companion = &mut self.residents[0];
            let mut context = background.to_owned();
            if self.condition == Condition::Village {
                let query = dialogue[dialogue.len().saturating_sub(QUERY_UTTERANCES)..].join("\n");
                let memories = companion.recall(&query, self.village.rules.hours(day).end)?;
                context += &format!("\n{}\n{memories}", language.pick("You remember:", "覚えていること:"));
            }
            let values = [("day", &*day.to_string()), ("context", &context), ("dialogue", &dialogue.join("\n"))];
            let Said { say } = companion.ask(&values, saying("evening", &companion.agent, 2)).await?;
            let reply = companion.agent.context.without_label(&companion.profile.name, say);
            self.script.say(&companion.profile.name, &reply);
            let reply = on_one_line(&reply);
            dialogue.push(format!("{}: {reply}", companion.profile.name));
            replies.push(reply);
        }
        Ok((dialogue.join("\n"), replies))
    }

    async fn visitor_says(&mut self, visitor: &str, day: usize) -> Asked<String> {
        if self.script.has_person() {
            return self.script.listen(&self.visitor, visitor, |_| None);
        }
        let companion = &self.residents[0].profile;
        let values = [
            ("name", &*companion.name),
            ("age", &companion.age.to_string()),
            ("dialogue", &self.script.told()),
            ("day", &day.to_string()),
        ];
        let messages = vec![Message::user(self.visitor.context.prompt("visitor", &values))];
        // Asked only for something to say, a small model praises the child and asks nothing.
        let field = if self.visitor.context.is_lively() { "question" } else { "say" };
        let form = Form::new("visitor", json!({field: self.visitor.passage(1)}), 1);
        let Said { say } = self.visitor.ask(messages, form).await?;
        let said = self.visitor.context.without_label(visitor, say);
        self.script.say(visitor, &said);
        Ok(on_one_line(&said))
    }

    /// The talk becomes three memories, of which the last two link to the first.
    async fn remember(&mut self, dialogue: &str, now: usize) -> Asked<()> {
        let companion = &mut self.residents[0];
        let sentence = companion.agent.passage(1);
        let fields =
            json!({"summary": sentence, "planning": sentence, "feelings": sentence, "importance": importance()});
        let Afterthoughts { summary, planning, feelings, importance } =
            companion.ask(&[("dialogue", dialogue)], Form::new("afterwards", fields, 4)).await?;
        let mut first = None;
        for (kind, Text(text)) in [("summary", summary), ("planning", planning), ("feelings", feelings)] {
            self.script.hide(&format!("Remembered: {kind}"), &text);
            let place = companion.stream.add(kind, text, importance, now, first);
            first.get_or_insert(place);
        }
        Ok(())
    }
}
