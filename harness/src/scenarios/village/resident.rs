//! One resident: plans, actions, stamina, emotion, reflection, and the change that each night brings.

use std::collections::VecDeque;

use divlab_llm::Message;
use serde_json::{Value, json};

use super::memory::{Relevance, Stream};
use super::{Plan, Profile, clock};
use crate::scenarios::desk::{Asked, Desk, items, list, one_of, text};
use crate::scenarios::script::Line;
use crate::study::object;

const PLAN_IMPORTANCE: u64 = 5;
const DAY_PLANS: usize = 5;
const REFLECTED_MEMORIES: usize = 100;
const REMEMBERED_STEPS: usize = 12;
const STAMINA_CHANGES: [i64; 9] = [-30, -20, -10, -5, -2, 0, 5, 10, 20];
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
    plan: &'a Plan,
    relevance: Relevance<'a>,
    pub desk: Desk<'a>,
    pub profile: Profile,
    pub stream: Stream,
    stamina: f64,
    emotion: String,
    plans: String,
    /// An activity and its place, for each block of the day that has yet to begin.
    schedule: VecDeque<(String, String)>,
    /// What is left of this block: each action, and its minutes.
    actions: VecDeque<(String, usize)>,
    pub place: String,
    pub doing: Option<Doing>,
    /// Today's.
    pub timeline: Vec<Line>,
}

pub(super) struct Doing {
    pub action: String,
    pub importance: u64,
    pub start: usize,
    end: usize,
    stamina_a_minute: f64,
}

pub(super) fn importance() -> Value {
    one_of("integer", (1..=10).rev())
}

impl<'a> Resident<'a> {
    pub fn new(plan: &'a Plan, desk: Desk<'a>, profile: &Profile, relevance: Relevance<'a>) -> Self {
        let (stream, emotion, plans, schedule, actions, place, timeline) = Default::default();
        Self {
            plan,
            relevance,
            desk,
            profile: profile.clone(),
            stream,
            stamina: 100.0,
            emotion,
            plans,
            schedule,
            actions,
            place,
            doing: None,
            timeline,
        }
    }

    /// Asks as this resident, with the prompt file `step`.
    pub async fn ask(&self, step: &str, values: &[(&str, &str)], fields: Value, size: u32) -> Asked<Value> {
        let office = self.desk.office;
        let system = office.prompt(
            "resident",
            &[("profile", &self.profile.describe(office.language)), ("setting", &self.plan.world.setting)],
        );
        self.desk
            .ask(step, vec![Message::system(system), Message::user(office.prompt(step, values))], fields, size)
            .await
    }

    /// The memories for `query`, as a list.
    pub fn recall(&mut self, query: &str, now: usize) -> Asked<String> {
        let places = self.stream.retrieve(&self.desk, self.relevance, query, self.plan.rules.memories, now)?;
        Ok(self.stream.list(places))
    }

    pub fn state(&self) -> String {
        let (stamina, emotion) = (self.stamina.round(), &self.emotion);
        self.desk.office.language.pick(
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
        let language = self.desk.office.language;
        (self.stamina, self.emotion, self.timeline) =
            (100.0, language.pick(EMOTIONS[0].0, EMOTIONS[0].1).to_owned(), Vec::new());
        let query = language.pick("plans and promises for today", "今日の予定と約束");
        let mut places = self.stream.retrieve(&self.desk, self.relevance, query, self.plan.rules.memories, now)?;
        // Last evening's promises must not hang on the luck of retrieval.
        places.extend(
            self.stream
                .memories
                .iter()
                .rposition(|memory| memory.kind == "planning")
                .filter(|place| !places.contains(place)),
        );
        let values =
            [("day", &*day.to_string()), ("memories", &self.stream.list(places)), ("count", &DAY_PLANS.to_string())];
        let reply =
            self.ask("day", &values, json!({"plans": list(self.desk.passage(1), DAY_PLANS)}), DAY_PLANS as u32).await?;
        self.plans = items(&reply["plans"]).map(|plan| format!("- {}", text(plan))).collect::<Vec<_>>().join("\n");
        let memory = format!(
            "{} {}",
            language.pick(format!("My plan for day {day}:"), format!("{day}日目の予定:")),
            text(&reply["plans"])
        );
        self.stream.add("plan", memory, PLAN_IMPORTANCE, now, None);
        self.schedule_from(now, "").await
    }

    /// Plans the blocks that begin at `start` or later. `news` is what has happened to change the old plan.
    pub async fn schedule_from(&mut self, start: usize, news: &str) -> Asked<()> {
        let (world, starts) = (&self.plan.world, self.plan.rules.blocks(start / clock::DAY + 1));
        let times: Vec<String> = starts.filter(|&block| block >= start).map(clock::time).collect();
        if times.is_empty() {
            return Ok(());
        }
        let old =
            times.iter().zip(&self.schedule).map(|(time, (activity, place))| format!("\n{time} {activity} ({place})"));
        let places = world
            .places
            .iter()
            .map(|place| format!("- {}: {}", place.name, place.about))
            .collect::<Vec<_>>()
            .join("\n");
        let values = [
            ("plans", &*(self.plans.clone() + &old.collect::<String>())),
            ("news", news),
            ("places", &places),
            ("times", &times.join(", ")),
        ];
        let block = object(
            json!({"activity": self.desk.passage(1), "place": one_of("string", world.places.iter().map(|place| &*place.name))}),
        );
        let reply =
            self.ask("hours", &values, json!({"schedule": list(block, times.len())}), times.len() as u32).await?;
        self.schedule =
            items(&reply["schedule"]).map(|block| (text(&block["activity"]), text(&block["place"]))).collect();
        Ok(())
    }

    /// Starts its next action, if it is free.
    pub async fn begin(&mut self, now: usize) -> Asked<()> {
        if self.doing.is_some() {
            return Ok(());
        }
        if self.actions.is_empty() {
            self.break_down(now).await?;
        }
        let Some((action, minutes)) = self.actions.pop_front() else { return Ok(()) };
        let values = [("state", &*self.state()), ("minutes", &minutes.to_string()), ("action", &action)];
        let reply = self
            .ask(
                "effort",
                &values,
                json!({"stamina": one_of("integer", STAMINA_CHANGES), "importance": importance()}),
                1,
            )
            .await?;
        let importance = reply["importance"].as_u64().unwrap_or(1);
        self.stream.add("action", format!("{action} ({})", self.place), importance, now, None);
        let stamina_a_minute = reply["stamina"].as_f64().unwrap_or(0.0) / minutes as f64;
        self.doing = Some(Doing { action, importance, start: now, end: now + minutes, stamina_a_minute });
        Ok(())
    }

    async fn break_down(&mut self, now: usize) -> Asked<()> {
        let Some((activity, place)) = self.schedule.pop_front() else { return Ok(()) };
        let minutes = self.plan.rules.step_minutes;
        let count = self.plan.rules.block_minutes / minutes;
        let mut steps = vec![activity.clone()];
        if count > 1 {
            let values = [
                ("time", &*clock::time(now)),
                ("place", &place),
                ("activity", &activity),
                ("count", &count.to_string()),
                ("minutes", &minutes.to_string()),
            ];
            let reply =
                self.ask("minutes", &values, json!({"steps": list(self.desk.passage(1), count)}), count as u32).await?;
            steps = items(&reply["steps"]).map(text).collect();
        }
        self.actions = steps.chunk_by(PartialEq::eq).map(|same| (same[0].clone(), same.len() * minutes)).collect();
        self.place = place;
        Ok(())
    }

    /// Lives through the step that ends at `now`.
    pub async fn pass(&mut self, now: usize) -> Asked<()> {
        let change =
            self.doing.as_ref().map_or(0.0, |doing| doing.stamina_a_minute) * self.plan.rules.step_minutes as f64;
        self.stamina = (self.stamina + change).clamp(0.0, 100.0);
        if let Some(Doing { action, start, .. }) = self.doing.take_if(|doing| doing.end <= now) {
            let (language, stamina) = (self.desk.office.language, self.stamina.round() as u8);
            let values =
                [("history", &*self.history(REMEMBERED_STEPS)), ("action", &action), ("stamina", &stamina.to_string())];
            let emotions = one_of("string", EMOTIONS.map(|(english, japanese)| language.pick(english, japanese)));
            self.emotion = text(&self.ask("emotion", &values, json!({"emotion": emotions}), 1).await?["emotion"]);
            self.timeline.push(Line::Step {
                time: clock::time(start),
                text: format!("{action} ({})", self.place),
                stamina,
                emotion: self.emotion.clone(),
            });
        }
        if self.stream.unreflected >= self.plan.rules.reflect_at { self.reflect(now).await } else { Ok(()) }
    }

    async fn reflect(&mut self, now: usize) -> Asked<()> {
        let (known, count) = (self.stream.memories.len(), self.plan.rules.insights);
        let latest =
            self.stream.list(known.saturating_sub(REFLECTED_MEMORIES.min(10 * self.plan.rules.memories))..known);
        let reply = self
            .ask("questions", &[("memories", &latest)], json!({"questions": list(self.desk.passage(1), 3)}), 3)
            .await?;
        for question in items(&reply["questions"]).map(text) {
            let places = self.stream.retrieve(&self.desk, self.relevance, &question, self.plan.rules.memories, now)?;
            let insight = object(
                json!({"text": self.desk.passage(1), "evidence": one_of("integer", 1..=places.len()), "importance": importance()}),
            );
            let values = [
                ("memories", &*self.stream.list(places.clone())),
                ("question", &question),
                ("count", &count.to_string()),
            ];
            let reply =
                self.ask("insights", &values, json!({"insights": list(insight, count)}), count as u32 + 1).await?;
            for insight in items(&reply["insights"]) {
                let evidence = insight["evidence"].as_u64().and_then(|number| places.get(number as usize - 1)).copied();
                self.stream.add(
                    "insight",
                    text(&insight["text"]),
                    insight["importance"].as_u64().unwrap_or(1),
                    now,
                    evidence,
                );
                self.timeline.push(Line::Hidden { label: "Insight".to_owned(), text: text(&insight["text"]) });
            }
        }
        self.stream.unreflected = 0;
        Ok(())
    }

    pub async fn sleep(&mut self, day: usize, now: usize) -> Asked<()> {
        let memories = self.recall(self.desk.office.language.pick("what mattered today", "今日の大事な出来事"), now)?;
        let fields = json!({"enthusiasm": self.desk.passage(1), "requirements": self.desk.passage(1)});
        let reply = self.ask("night", &[("day", &day.to_string()), ("memories", &memories)], fields, 2).await?;
        [self.profile.enthusiasm, self.profile.requirements] =
            ["enthusiasm", "requirements"].map(|field| text(&reply[field]).trim_end_matches(['.', '。']).to_owned());
        Ok(())
    }
}
