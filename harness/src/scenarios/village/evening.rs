//! Day after day, the talk with the visitor, and what each condition brings to it.

use divlab_llm::Message;
use serde_json::json;

use super::resident::{Resident, importance};
use super::{Condition, Day, Plan, day};
use crate::scenarios::desk::{Asked, Desk, all, text};
use crate::scenarios::script::{Line, Script};

/// Memories are retrieved for so many of the latest utterances.
const QUERY_UTTERANCES: usize = 4;

pub(super) struct Visit<'a> {
    pub plan: &'a Plan,
    pub condition: Condition,
    /// The first is the companion.
    pub residents: Vec<Resident<'a>>,
    pub visitor: Desk<'a>,
    pub script: Script<'a>,
    pub days: Vec<Day>,
}

impl Visit<'_> {
    pub async fn days(&mut self) -> Asked<()> {
        let mut yesterday = String::new();
        for day in 1..=self.plan.days {
            let (hours, language) = (self.plan.rules.hours(day), self.visitor.office.language);
            self.script.tell(Line::Heading { text: language.pick(format!("Day {day}"), format!("{day}日目")) });
            let (context, events) = match self.condition {
                Condition::Village => self.lived(day).await?,
                Condition::Static => Default::default(),
                Condition::Story => self.story(day, &yesterday).await?,
            };
            let (dialogue, replies) = self.talk(day, &context).await?;
            if self.condition == Condition::Village {
                self.remember(&dialogue, hours.end).await?;
                all(self.residents.iter_mut().map(|resident| resident.sleep(day, hours.end))).await?;
                self.script.hide("Now keen on", &self.residents[0].profile.enthusiasm);
            }
            yesterday = format!(
                "{} {context}\n{dialogue}",
                language.pick("The day before, and that evening's talk:", "前日の物語と、その夕方の会話:")
            );
            self.days.push(Day { events, replies });
        }
        Ok(())
    }

    /// The companion's description of its situation, and the day's events.
    async fn lived(&mut self, day: usize) -> Asked<(String, Vec<String>)> {
        day::live(self.plan, &mut self.residents, day).await?;
        let companion = &self.residents[0];
        self.script.lines.extend(companion.timeline.iter().cloned());
        let reply = companion
            .ask(
                "situation",
                &[("history", &companion.history(usize::MAX))],
                json!({"situation": companion.desk.passage(2)}),
                3,
            )
            .await?;
        let today =
            companion.stream.memories.iter().filter(|memory| memory.created >= self.plan.rules.hours(day).start);
        let events = today
            .filter(|memory| ["action", "perception", "conversation"].contains(&memory.kind))
            .map(|memory| memory.text.clone());
        self.script.hide("Situation", &text(&reply["situation"]));
        Ok((format!("{} {}", text(&reply["situation"]), companion.state()), events.collect()))
    }

    async fn story(&mut self, day: usize, yesterday: &str) -> Asked<(String, Vec<String>)> {
        let (world, desk) = (&self.plan.world, &self.residents[0].desk);
        let profiles =
            world.residents.iter().map(|profile| profile.describe(desk.office.language)).collect::<Vec<_>>().join("\n");
        let values = [
            ("setting", &*world.setting),
            ("profiles", &profiles),
            ("yesterday", yesterday),
            ("day", &day.to_string()),
            ("name", &world.residents[0].name),
        ];
        let reply = desk
            .ask(
                "story",
                vec![Message::user(desk.office.prompt("story", &values))],
                json!({"story": desk.passage(4)}),
                8,
            )
            .await?;
        let story = text(&reply["story"]);
        self.script.hide("Story", &story);
        let sentences = story
            .split_inclusive(['.', '!', '?', '。', '！', '？'])
            .map(str::trim)
            .filter(|sentence| sentence.chars().count() > 3);
        let sentences = sentences.map(str::to_owned).collect();
        Ok((story, sentences))
    }

    /// The visitor starts. Returns the dialogue, and the companion's part of it.
    async fn talk(&mut self, day: usize, context: &str) -> Asked<(String, Vec<String>)> {
        let (office, now, today) = (self.visitor.office, self.plan.rules.hours(day).end, day.to_string());
        let (visitor, companion) = (office.language.pick("Visitor", "訪問者"), &mut self.residents[0]);
        let name = companion.profile.name.clone();
        let (mut dialogue, mut replies) = (Vec::new(), Vec::new());
        for _ in 0..self.plan.rules.evening_turns {
            let said = if self.script.has_person() {
                self.script.listen(&self.visitor, visitor, |_| true)?
            } else {
                let values = [
                    ("name", &*name),
                    ("age", &companion.profile.age.to_string()),
                    ("dialogue", &self.script.told()),
                    ("day", &today),
                ];
                let messages = vec![Message::user(office.prompt("visitor", &values))];
                let said = text(
                    &self.visitor.ask("visitor", messages, json!({"say": self.visitor.passage(1)}), 1).await?["say"],
                );
                self.script.say(visitor, &said);
                said
            };
            dialogue.push(format!("{visitor}: {said}"));

            let mut context = context.to_owned();
            if self.condition == Condition::Village {
                let memories =
                    companion.recall(&dialogue[dialogue.len().saturating_sub(QUERY_UTTERANCES)..].join("\n"), now)?;
                context += &format!("\n{}\n{memories}", office.language.pick("You remember:", "覚えていること:"));
            }
            let values = [("day", &*today), ("context", &context), ("dialogue", &dialogue.join("\n"))];
            let reply =
                text(&companion.ask("evening", &values, json!({"say": companion.desk.passage(1)}), 2).await?["say"]);
            self.script.say(&name, &reply);
            dialogue.push(format!("{name}: {reply}"));
            replies.push(reply);
        }
        Ok((dialogue.join("\n"), replies))
    }

    /// Three memories, of which the last two link to the first.
    async fn remember(&mut self, dialogue: &str, now: usize) -> Asked<()> {
        let companion = &mut self.residents[0];
        let sentence = companion.desk.passage(1);
        let fields =
            json!({"summary": sentence, "planning": sentence, "feelings": sentence, "importance": importance()});
        let reply = companion.ask("afterwards", &[("dialogue", dialogue)], fields, 4).await?;
        let mut summary = None;
        for kind in ["summary", "planning", "feelings"] {
            let place =
                companion.stream.add(kind, text(&reply[kind]), reply["importance"].as_u64().unwrap_or(1), now, summary);
            summary.get_or_insert(place);
            self.script.hide(&format!("Remembered: {kind}"), &text(&reply[kind]));
        }
        Ok(())
    }
}
