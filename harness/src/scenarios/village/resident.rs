//! One resident: plans, actions, stamina, emotion, reflection, and the change that each night brings.

use std::collections::VecDeque;

use divlab_llm::Message;
use itertools::Itertools;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::clock;
use super::config::Village;
use super::memory::{Memory, Relevance, Stream};
use super::replies::{
    Block, Change, Effort, Exertion, Feeling, Insight, Insights, Plans, Questions, Schedule, Steps, importance,
};
use super::world::Profile;
use crate::analysis::report::Line;
use crate::models::schema::{list, object, one_of};
use crate::scenarios::stories::agent::{Agent, Asked, Form, Text};

const PLAN_IMPORTANCE: u64 = 5;
const DAY_PLANS: usize = 5;
const REFLECTED_MEMORIES: usize = 100;
const REMEMBERED_STEPS: usize = 12;
const STAMINA_CHANGES: [i64; 9] = [-30, -20, -10, -5, -2, 0, 5, 10, 20];
/// Words for an action's effort, with the stamina that an hour of it gives. A small model uses no number well.
const EXERTIONS: [(&str, &str, f64); 4] = [
    ("exhausting", "へとへとになる", -20.0),
    ("tiring", "疲れる", -8.0),
    ("light", "軽い", -3.0),
    ("restful", "休まる", 10.0),
];
const EMOTIONS: [(&str, &str); 8] = [
    ("calm", "穏やか"),
    ("happy", "うれしい"),
    ("excited", "わくわく"),
    ("bored", "退屈"),
    ("tired", "疲れた"),
    ("sad", "悲しい"),
    ("worried", "不安"),
    ("cross", "不機嫌"),
];

pub(super) struct Resident<'a> {
    village: &'a Village,
    relevance: Relevance<'a>,
    pub agent: Agent<'a>,
    pub profile: Profile,
    pub stream: Stream,
    stamina: f64,
    emotion: String,
    plans: String,
    /// The blocks of the day that have yet to begin.
    schedule: VecDeque<Block>,
    /// What is left of this block: each action, and its minutes.
    actions: VecDeque<(String, usize)>,
    /// When the actions that have been taken from the plan end.
    planned_until: usize,
    /// When the resident's latest chat ends.
    pub talks_until: usize,
    pub place: String,
    pub doing: Option<Doing>,
    /// What the resident has done and said on the current day.
    pub timeline: Vec<Line>,
}

pub(super) struct Doing {
    pub action: String,
    pub importance: u64,
    pub start: usize,
    end: usize,
    stamina_a_minute: f64,
}

impl<'a> Resident<'a> {
    pub fn new(village: &'a Village, agent: Agent<'a>, profile: &Profile, relevance: Relevance<'a>) -> Self {
        Self {
            village,
            relevance,
            agent,
            profile: profile.clone(),
            stream: Stream::default(),
            stamina: 100.0,
            emotion: String::new(),
            plans: String::new(),
            schedule: VecDeque::new(),
            actions: VecDeque::new(),
            planned_until: 0,
            talks_until: 0,
            place: String::new(),
            doing: None,
            timeline: Vec::new(),
        }
    }

    /// Asks as this resident. The prompt is the file that is named after the form's step, filled in with `values`.
    pub async fn ask<T: DeserializeOwned>(&self, values: &[(&str, &str)], form: Form) -> Asked<T> {
        let context = self.agent.context;
        let profile = self.profile.describe(context.language);
        let system = context.prompt("resident", &[("profile", &profile), ("setting", &self.village.world.setting)]);
        self.agent.ask(vec![Message::system(system), Message::user(context.prompt(form.step, values))], form).await
    }

    /// The memories for `query`, as a list.
    pub fn recall(&mut self, query: &str, now: usize) -> Asked<String> {
        let places = self.retrieve(query, now)?;
        Ok(self.list(places))
    }

    /// The memories at `places`, one on each line and numbered from 1.
    fn list(&self, places: impl IntoIterator<Item = usize>) -> String {
        let line = |(number, place): (usize, usize)| {
            let Memory { text, created, .. } = &self.stream.memories[place];
            if self.village.rules.dated_memories {
                format!("{number}. ({}) {text}", clock::date(*created, self.agent.context.language))
            } else {
                format!("{number}. {text}")
            }
        };
        (1..).zip(places).map(line).join("\n")
    }

    pub fn state(&self) -> String {
        let (stamina, emotion) = (self.stamina.round(), &self.emotion);
        self.agent.context.language.pick(
            format!("Your stamina is {stamina}%, and you feel {emotion}."),
            format!("体力は{stamina}%、気分は「{emotion}」です。"),
        )
    }

    /// The last `steps` of today, with stamina and emotion.
    pub fn history(&self, steps: usize) -> String {
        let lines = self.timeline.iter().filter_map(|line| match line {
            Line::Step { time, text, stamina, emotion } => Some(format!("{time} {text} ({stamina}%, {emotion})")),
            _ => None,
        });
        let lines: Vec<String> = lines.collect();
        lines[lines.len().saturating_sub(steps)..].join("\n")
    }

    pub async fn wake(&mut self, day: usize, now: usize) -> Asked<()> {
        let language = self.agent.context.language;
        self.stamina = 100.0;
        self.emotion = language.pick(EMOTIONS[0].0, EMOTIONS[0].1).to_owned();
        self.timeline.clear();
        self.actions.clear();
        self.planned_until = now;
        self.talks_until = now;

        let query = language.pick("plans and promises for today", "今日の予定と約束");
        let mut places = self.retrieve(query, now)?;
        // Last evening's promises must not hang on the luck of retrieval.
        let promises = self.stream.memories.iter().rposition(|memory| memory.kind == "planning");
        places.extend(promises.filter(|place| !places.contains(place)));
        let values = [
            ("day", &*day.to_string()),
            ("memories", &self.list(places)),
            ("count", &DAY_PLANS.to_string()),
            ("places", &self.village.world.list_places()),
        ];
        let Plans { plans } = self.ask(&values, self.listing("day", "plans", DAY_PLANS)).await?;
        self.plans = plans.iter().map(|plan| format!("- {plan}")).join("\n");
        let lead = language.pick(format!("My plan for day {day}:"), format!("{day}日目の予定:"));
        self.stream.add("plan", format!("{lead} {}", plans.iter().join(" ")), PLAN_IMPORTANCE, now, None);
        self.schedule_from(now, "").await
    }

    /// Plans the blocks that begin at `start` or later. `news` is what has happened to change the old plan.
    pub async fn schedule_from(&mut self, start: usize, news: &str) -> Asked<()> {
        let places = &self.village.world.places;
        let starts = self.village.rules.blocks(start / clock::DAY + 1);
        let times: Vec<String> = starts.filter(|&block| block >= start).map(clock::time).collect();
        if times.is_empty() {
            return Ok(());
        }
        let old_blocks = times.iter().zip(&self.schedule);
        let old_blocks = old_blocks.map(|(time, Block { activity, place })| format!("\n{time} {activity} ({place})"));
        let values = [
            ("plans", &*(self.plans.clone() + &old_blocks.collect::<String>())),
            ("news", news),
            ("places", &self.village.world.list_places()),
            ("times", &times.join(", ")),
        ];
        let place = one_of("string", places.iter().map(|place| &*place.name));
        // A model that does not write down each time loses its place in the list.
        let block = object(if self.agent.context.is_lively() {
            json!({"time": one_of("string", times.clone()), "place": place, "activity": self.agent.passage(1)})
        } else {
            json!({"activity": self.agent.passage(1), "place": place})
        });
        let form = Form::new("hours", json!({"schedule": list(block, times.len())}), times.len() as u32);
        let Schedule { schedule } = self.ask(&values, form).await?;
        self.schedule = schedule.into();
        Ok(())
    }

    /// Starts the resident's next action, if the last one is over, and so is any chat.
    pub async fn begin(&mut self, now: usize) -> Asked<()> {
        if self.doing.is_some() || self.talks_until > now {
            return Ok(());
        }
        let Some((action, minutes)) = self.next_action(now).await? else { return Ok(()) };
        let Effort { stamina, importance } = self.rate(&action, minutes).await?;
        self.stream.add("action", format!("{action} ({})", self.place), importance, now, None);
        let stamina_a_minute = stamina / minutes as f64;
        self.doing = Some(Doing { action, importance, start: now, end: now + minutes, stamina_a_minute });
        Ok(())
    }

    async fn rate(&self, action: &str, minutes: usize) -> Asked<Effort> {
        let context = self.agent.context;
        let values = [("state", &*self.state()), ("minutes", &minutes.to_string()), ("action", action)];
        if !context.is_lively() {
            let fields = json!({"stamina": one_of("integer", STAMINA_CHANGES), "importance": importance()});
            return self.ask(&values, Form::new("effort", fields, 1)).await;
        }
        let words = EXERTIONS.map(|(english, japanese, _)| context.language.pick(english, japanese));
        let fields = json!({"effort": one_of("string", words), "importance": importance()});
        let Exertion { effort, importance } = self.ask(&values, Form::new("effort", fields, 1)).await?;
        let hourly = words.iter().position(|word| *word == effort).map_or(0.0, |chosen| EXERTIONS[chosen].2);
        Ok(Effort { stamina: hourly * minutes as f64 / 60.0, importance })
    }

    /// What the plan has for `now`, and its minutes that are left. What a chat has taken the time of is left undone.
    async fn next_action(&mut self, now: usize) -> Asked<Option<(String, usize)>> {
        loop {
            if self.actions.is_empty() {
                self.break_down(self.planned_until).await?;
            }
            let Some((action, minutes)) = self.actions.pop_front() else { return Ok(None) };
            self.planned_until += minutes;
            if self.planned_until > now {
                return Ok(Some((action, self.planned_until - now)));
            }
        }
    }

    /// Turns the next block of the schedule into actions.
    async fn break_down(&mut self, now: usize) -> Asked<()> {
        let Some(Block { activity, place: Text(place) }) = self.schedule.pop_front() else { return Ok(()) };
        let minutes = self.village.rules.step_minutes;
        let count = self.village.rules.block_minutes / minutes;
        let values = [
            ("time", &*clock::time(now)),
            ("place", &place),
            ("activity", &activity.0),
            ("count", &count.to_string()),
            ("minutes", &minutes.to_string()),
        ];
        let Steps { steps } = match count {
            1 => Steps { steps: vec![Text(activity.0.clone())] },
            _ => self.ask(&values, self.listing("minutes", "steps", count)).await?,
        };
        let runs = steps.into_iter().map(|Text(step)| step).dedup_with_count();
        self.actions = runs.map(|(steps, action)| (action, steps * minutes)).collect();
        self.place = place;
        Ok(())
    }

    /// Lives through the step that ends at `now`.
    pub async fn pass(&mut self, now: usize) -> Asked<()> {
        let rules = &self.village.rules;
        let change = self.doing.as_ref().map_or(0.0, |doing| doing.stamina_a_minute) * rules.step_minutes as f64;
        self.stamina = (self.stamina + change).clamp(0.0, 100.0);
        if let Some(Doing { action, start, .. }) = self.doing.take_if(|doing| doing.end <= now) {
            let language = self.agent.context.language;
            let stamina = self.stamina.round() as u8;
            let values =
                [("history", &*self.history(REMEMBERED_STEPS)), ("action", &action), ("stamina", &stamina.to_string())];
            let emotions = one_of("string", EMOTIONS.map(|(english, japanese)| language.pick(english, japanese)));
            let Feeling { emotion: Text(emotion) } =
                self.ask(&values, Form::new("emotion", json!({"emotion": emotions}), 1)).await?;
            self.emotion.clone_from(&emotion);
            let text = format!("{action} ({})", self.place);
            self.timeline.push(Line::Step { time: clock::time(start), text, stamina, emotion });
        }
        if self.stream.unreflected >= rules.reflect_at { self.reflect(now).await } else { Ok(()) }
    }

    async fn reflect(&mut self, now: usize) -> Asked<()> {
        let rules = &self.village.rules;
        let known = self.stream.memories.len();
        let latest = self.list(known.saturating_sub(REFLECTED_MEMORIES.min(10 * rules.memories))..known);
        let Questions { questions } =
            self.ask(&[("memories", &latest)], self.listing("questions", "questions", 3)).await?;
        for Text(question) in questions {
            let places = self.retrieve(&question, now)?;
            let values = [
                ("memories", &*self.list(places.clone())),
                ("question", &question),
                ("count", &rules.insights.to_string()),
            ];
            let evidence = one_of("integer", 1..=places.len());
            let insight =
                object(json!({"text": self.agent.passage(1), "evidence": evidence, "importance": importance()}));
            let form =
                Form::new("insights", json!({"insights": list(insight, rules.insights)}), rules.insights as u32 + 1);
            let Insights { insights } = self.ask(&values, form).await?;
            for Insight { text: Text(text), evidence, importance } in insights {
                self.stream.add("insight", text.clone(), importance, now, places.get(evidence - 1).copied());
                self.timeline.push(Line::Hidden { label: "Insight".to_owned(), text });
            }
        }
        self.stream.unreflected = 0;
        Ok(())
    }

    pub async fn sleep(&mut self, day: usize, now: usize) -> Asked<()> {
        let query = self.agent.context.language.pick("what mattered today", "今日の大事な出来事");
        let values = [("day", &*day.to_string()), ("memories", &self.recall(query, now)?)];
        let fields = json!({"enthusiasm": self.agent.passage(1), "requirements": self.agent.passage(1)});
        let Change { enthusiasm, requirements } = self.ask(&values, Form::new("night", fields, 2)).await?;
        let without_full_stop = |Text(text)| text.trim_end_matches(['.', '。']).to_owned();
        self.profile.enthusiasm = without_full_stop(enthusiasm);
        self.profile.requirements = without_full_stop(requirements);
        Ok(())
    }

    fn retrieve(&mut self, query: &str, now: usize) -> Asked<Vec<usize>> {
        self.stream.retrieve(&self.agent, self.relevance, query, self.village.rules.memories, now)
    }

    /// The form of a reply whose one `field` lists `count` sentences.
    fn listing(&self, step: &'static str, field: &str, count: usize) -> Form {
        Form::new(step, json!({field: list(self.agent.passage(1), count)}), count as u32)
    }
}
