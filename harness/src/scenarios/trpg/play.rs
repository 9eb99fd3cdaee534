//! Play: actions, checks, conversations with NPCs, the writer's reviews, and the ending.

use divlab_llm::{Address, Message};
use itertools::Itertools;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::character::ABILITIES;
use super::config::Condition;
use super::config::Trpg;
use super::game::Record;
use super::own_game::{number, number_fault};
use super::setup::{Preparation, list_outlines};
use crate::analysis::report::Line;
use crate::models::schema::one_of;
use crate::scenarios::stories::agent::{Agent, AgentContext, Asked, Form, Prose, Text, on_one_line, typed};
use crate::scenarios::stories::script::Script;

/// One agent, and all that it has been told.
struct Conversation<'a> {
    agent: Agent<'a>,
    history: Vec<Message>,
}

pub(super) struct GameInProgress<'a> {
    trpg: &'a Trpg,
    context: AgentContext<'a>,
    story: &'a Preparation,
    condition: Condition,
    writer: Conversation<'a>,
    master: Conversation<'a>,
    /// One for each NPC, or one for all.
    voices: Vec<Conversation<'a>>,
    player: Agent<'a>,
    dice: fastrand::Rng,
    /// It grows by what is learnt from the NPCs.
    scenario: String,
    guidance: String,
    turn: usize,
    /// The length of the dialogue at the last review.
    reviewed: usize,
    pub script: Script<'a>,
    pub record: Record,
}

#[derive(Deserialize)]
struct Turn {
    #[serde(alias = "next_clue")]
    notes: Text,
    narration: Prose,
    next: Text,
}

#[derive(Deserialize)]
struct Ending {
    narration: Prose,
}

#[derive(Deserialize)]
struct Action {
    action: Prose,
}

#[derive(Deserialize)]
struct NpcLine {
    say: Prose,
    is_over: bool,
}

#[derive(Deserialize)]
struct Summary {
    summary: Text,
}

#[derive(Deserialize)]
struct Review {
    has_strayed: bool,
    guidance: Text,
}

impl Conversation<'_> {
    /// Asks for a summary, which leaves no trace in the history.
    async fn summarise(&self, step: &'static str, system: &str, prompt: &str, sentences: u32) -> Asked<String> {
        let form = Form::new(step, json!({"summary": self.agent.passage(2)}), sentences);
        let Summary { summary } = self.agent.ask(self.messages(Some(system), prompt), form).await?;
        Ok(summary.0)
    }

    /// Adds `prompt` and the reply to the history.
    async fn hear<T: DeserializeOwned>(&mut self, system: Option<&str>, prompt: &str, form: Form) -> Asked<T> {
        let reply: Value = self.agent.ask(self.messages(system, prompt), form).await?;
        self.history.extend([Message::user(prompt), Message::assistant(reply.to_string())]);
        typed(&reply)
    }

    fn messages(&self, system: Option<&str>, prompt: &str) -> Vec<Message> {
        system.map(Message::system).into_iter().chain(self.history.clone()).chain([Message::user(prompt)]).collect()
    }
}

impl<'a> GameInProgress<'a> {
    pub fn new(
        trpg: &'a Trpg,
        context: AgentContext<'a>,
        address: &Address,
        story: &'a Preparation,
        condition: Condition,
        script: Script<'a>,
    ) -> Self {
        let conversation =
            |name: &str| Conversation { agent: context.agent(&trpg.cast.agents, address, name), history: Vec::new() };
        let voices = if condition == Condition::OneVoice {
            vec![conversation("npcs")]
        } else {
            Vec::from([1, 2, 3].map(|npc| conversation(&format!("npc {npc}"))))
        };
        Self {
            trpg,
            context,
            story,
            condition,
            writer: Conversation { history: story.writing.clone(), ..conversation("writer") },
            master: conversation("gm"),
            voices,
            player: context.agent(&trpg.cast.user, address, "player"),
            // Every condition has the same luck.
            dice: fastrand::Rng::with_seed(address.with("condition", "dice").seed(trpg.seed).into()),
            scenario: story.scenario.clone(),
            guidance: String::new(),
            turn: 0,
            reviewed: 0,
            script,
            record: Record::default(),
        }
    }

    pub async fn play(&mut self) -> Asked<()> {
        let story = self.story;
        self.script.hide("Plot", &story.plot);
        for npc in &story.npcs {
            self.script.hide("NPC", &npc.profile);
        }
        self.script.hide("Scenario", &story.scenario);
        self.narrate(&story.prologue);
        let names = story.npcs.iter().map(|npc| &npc.name).join(self.words(", ", "、"));
        self.orient(format!("You can talk with: {names}."), format!("話せる相手: {names}。"));

        let mut scene = 0;
        let lead = self.words("You have told the player:", "プレイヤーに語った導入:");
        let mut news = format!("{lead} {}\n\n", on_one_line(&story.prologue));
        while self.turn < self.trpg.rules.turns {
            let action = self.action().await?;
            let heard = std::mem::take(&mut news) + &action + &self.reminder();
            let mut next = self.master_hears(&heard, self.choices(scene, &action)).await?;
            if let Some(ability) = next.strip_prefix("check ") {
                let outcome = self.check(ability)?;
                next = self.master_hears(&outcome, self.afterwards()).await?;
            } else if let Some(npc) = story.npcs.iter().position(|npc| next == format!("talk {}", npc.name)) {
                let learnt = self.converse(npc, &action).await?;
                self.scenario += &format!("\n{}: {learnt}", story.npcs[npc].name);
                next = self.master_hears(&self.after_talk(&learnt), self.afterwards()).await?;
            }
            match next.as_str() {
                // A small model chooses the end without telling it, so it is asked for that apart.
                "end" if self.context.is_lively() => break,
                "end" => return self.end(),
                _ => {}
            }
            self.review().await?;
            scene += 1;
        }
        let prompt = self.context.prompt("ending", &[]);
        let sentences = if self.context.is_lively() { 4 } else { 2 };
        let form = Form::new("ending", json!({"narration": self.master.agent.narration(sentences)}), self.size());
        let Ending { narration } = self.master.hear(Some(&self.master_system()), &prompt, form).await?;
        self.narrate(&narration.0);
        self.end()
    }

    /// A player who is not told whom they can talk with makes someone up, whom no agent can voice.
    fn orient(&mut self, english: String, japanese: String) {
        if self.context.is_lively() {
            self.script.tell(Line::Event { text: self.context.language.pick(english, japanese) });
        }
    }

    fn end(&mut self) -> Asked<()> {
        self.script.tell(Line::Heading { text: self.words("The end", "おわり").to_owned() });
        Ok(())
    }

    /// The player's next turn. A simulated player knows only what a person would have been told.
    async fn action(&mut self) -> Asked<String> {
        self.turn += 1;
        let character = &self.story.character;
        if self.script.has_person() {
            return self.script.listen(&self.player, &character.name, |_| None);
        }
        let prompt =
            self.context.prompt("player", &[("character", &character.to_string()), ("game", &self.script.told())]);
        let form = Form::new("action", json!({"action": self.player.passage(1)}), 1);
        let Action { action } = self.player.ask(vec![Message::user(prompt)], form).await?;
        let action = on_one_line(&self.context.without_label(&character.name, action));
        self.script.say(&character.name, &action);
        Ok(action)
    }

    /// A game master that does not know of the limit would be cut off in mid-story.
    fn reminder(&self) -> String {
        let left = self.trpg.rules.turns - self.turn;
        if !self.trpg.is_guided() || !self.is_in_last_third() {
            return String::new();
        }
        self.context.language.pick(
            format!("\n\n(Turns left: {left}. Bring the truth to light, and lead the story to its ending.)"),
            format!("\n\n（残り{left}ターンです。真相を明らかにし、物語を結末へ導いてください。）"),
        )
    }

    /// What the game master hears when a conversation ends. Left to itself, it goes on describing the NPC.
    fn after_talk(&self, learnt: &str) -> String {
        let news = format!("{} {learnt}", self.words("The conversation is over:", "会話が終わりました:"));
        let nudge = self.words(
            "\n\n(The player walks away. Draw their eye to a place where a clue of your scenario lies.)",
            "\n\n（プレイヤーはその場を離れます。シナリオの手がかりがある場所へ注意を向けてください。）",
        );
        if self.context.is_lively() { news + nudge } else { news }
    }

    /// What the game master may do after an action.
    fn choices(&self, scene: usize, action: &str) -> Vec<String> {
        let mut names = self.story.npcs.iter().map(|npc| &npc.name).collect_vec();
        // A small model may hand the player over to another NPC than the one whom they have named.
        let is_named = |name: &&String| action.to_lowercase().contains(&name.to_lowercase());
        if self.context.is_lively() && !self.trpg.rules.steer && names.iter().any(is_named) {
            names.retain(is_named);
        }
        let talks = names.iter().map(|name| format!("talk {name}")).collect_vec();
        let checks = ABILITIES.map(|ability| format!("check {ability}")).to_vec();
        match (self.trpg.rules.steer, scene % 2) {
            (true, 0) => vec![talks[scene / 2 % talks.len()].clone()],
            (true, _) => checks,
            (false, _) => [talks, checks, self.afterwards()].concat(),
        }
    }

    /// After a check or a conversation, the player acts again.
    fn afterwards(&self) -> Vec<String> {
        ["continue"].into_iter().chain(self.may_end().then_some("end")).map(str::to_owned).collect()
    }

    /// A small model may end the story at its first failed check, before the player can know the truth.
    fn may_end(&self) -> bool {
        let npcs_met = self.record.npc_lines.iter().filter(|lines| !lines.is_empty()).count();
        let is_too_early = self.context.is_lively() && npcs_met < 2 && !self.is_in_last_third();
        !self.trpg.rules.steer && !is_too_early
    }

    fn is_in_last_third(&self) -> bool {
        let turns = self.trpg.rules.turns;
        turns - self.turn <= turns / 3
    }

    /// Tells the game master `news`, and returns which of `choices` it takes.
    async fn master_hears(&mut self, news: &str, choices: Vec<String>) -> Asked<String> {
        let agent = &self.master.agent;
        let (notes, narration, next) = (agent.passage(1), agent.narration(self.sentences()), one_of("string", choices));
        // A game master that has chosen what comes next narrates up to it.
        let fields = if self.context.is_lively() {
            json!({"next": next, "next_clue": notes, "narration": narration})
        } else {
            json!({"notes": notes, "narration": narration, "next": next})
        };
        let form = Form::new("turn", fields, self.size() + self.sentences() as u32);
        let Turn { notes, narration, next } = self.master.hear(Some(&self.master_system()), news, form).await?;
        self.script.hide("Game master's notes", &notes.0);
        self.narrate(&self.context.without_label("GM", narration));
        Ok(next.0)
    }

    fn check(&mut self, ability: &str) -> Asked<String> {
        let character = &self.story.character;
        let mut roll = self.dice.i64(1..=100);
        if self.trpg.rules.own_dice && self.script.has_person() {
            let fault = |typed: &str| number_fault(typed, &(1..=100), self.context.language);
            let prompt = format!("{ability} {}", self.words("(roll 1 to 100)", "（1〜100の出目）"));
            roll = number(&self.script.listen(&self.player, &prompt, fault)?).unwrap_or(roll);
        }
        let result = if character.passes(ability, roll) {
            self.words("success", "成功")
        } else {
            self.words("failure", "失敗")
        };
        let outcome =
            format!("{ability} {}: {roll} / {}, {result}", self.words("check", "判定"), character.target(ability));
        self.script.tell(Line::Event { text: outcome.clone() });
        self.record.checks += 1;
        Ok(outcome)
    }

    /// Hands the player over to an NPC and back. Only summaries cross between it and the game master.
    async fn converse(&mut self, index: usize, action: &str) -> Asked<String> {
        let context = self.context;
        let rules = &self.trpg.rules;
        let npcs = &self.story.npcs;
        let npc = &npcs[index];
        let length = rules.length.to_string();
        let size = self.size();
        let prompt = context.prompt("briefing", &[("name", &npc.name), ("length", &length)]);
        let summary = self.master.summarise("briefing", &self.master_system(), &prompt, size).await?;
        self.script.hide(&format!("For {}", npc.name), &summary);

        let (voice, known) =
            if self.condition == Condition::OneVoice { (0, &npcs[..]) } else { (index, std::slice::from_ref(npc)) };
        let profiles = known.iter().map(|npc| &npc.profile).join("\n\n");
        let system = context.prompt("npc", &[("profiles", &profiles), ("player", &self.story.character.name)]);
        self.orient(format!("You are talking with {}.", npc.name), format!("{}と話しています。", npc.name));
        self.voices[voice].agent.speaker.sampling.temperature = npc.temperature;
        let mut heard = context.prompt("meeting", &[("name", &npc.name), ("summary", &summary), ("action", action)]);
        for exchange in 1.. {
            let fields = json!({"say": self.master.agent.passage(self.sentences()), "is_over": {"type": "boolean"}});
            let form = Form::new("line", fields, size.max(self.sentences() as u32));
            let NpcLine { say, is_over } = self.voices[voice].hear(Some(&system), &heard, form).await?;
            let line = context.without_label(&npc.name, say);
            self.script.say(&npc.name, &line);
            self.record.npc_lines[index].push(on_one_line(&line));
            if is_over && !rules.steer || exchange == rules.npc_turns || self.turn == rules.turns {
                break;
            }
            heard = self.action().await?;
        }

        self.orient(format!("You leave {}.", npc.name), format!("{}と別れました。", npc.name));
        let prompt = context.prompt("debriefing", &[("length", &length)]);
        let learnt = self.voices[voice].summarise("debriefing", &system, &prompt, size).await?;
        self.script.hide(&format!("From {}", npc.name), &learnt);
        Ok(learnt)
    }

    /// Past the threshold, the writer compares the game with the plot, and the count starts again.
    async fn review(&mut self) -> Asked<()> {
        let rules = &self.trpg.rules;
        let length =
            |line: &Line| if let Line::Speech { text, .. } = line { on_one_line(text).chars().count() } else { 0 };
        let spoken: usize = self.script.lines.iter().map(length).sum();
        if self.condition == Condition::NoCorrection || spoken - self.reviewed <= rules.drift_threshold {
            return Ok(());
        }
        self.reviewed = spoken;

        let prompt = self.context.prompt("progress", &[("length", &(2 * rules.length).to_string())]);
        let summary = self.master.summarise("progress", &self.master_system(), &prompt, 2 * self.size()).await?;
        let prompt = self.context.prompt("review", &[("summary", &summary)]);
        let fields = json!({"has_strayed": {"type": "boolean"}, "guidance": self.writer.agent.passage(1)});
        let form = Form::new("review", fields, self.size());
        let Review { has_strayed, guidance } = self.writer.hear(None, &prompt, form).await?;
        self.record.reviews += 1;
        self.guidance.clear();
        if has_strayed || rules.steer {
            let lead = self.words(
                "Follow the writer's guidance, without contradicting your scenario:",
                "シナリオと矛盾しない範囲で、作家の指示に従ってください:",
            );
            self.guidance = format!("{lead} {guidance}");
            self.script.hide("Writer's guidance", &guidance.0);
            self.record.corrections += 1;
        }
        Ok(())
    }

    fn master_system(&self) -> String {
        let values = [
            ("character", &*self.story.character.to_string()),
            ("plot", &self.story.plot),
            ("scenario", &self.scenario),
            ("npcs", &list_outlines(&self.story.npcs)),
            ("guidance", &self.guidance),
        ];
        self.context.prompt("gm", &values)
    }

    fn narrate(&mut self, narration: &str) {
        self.script.say("GM", narration);
        self.record.narrations.push((self.turn, on_one_line(narration)));
    }

    /// The length of a summary, in sentences' worth of tokens. Japanese takes over a token for each character.
    fn size(&self) -> u32 {
        self.trpg.rules.length.div_ceil(100).max(2) as u32
    }

    fn sentences(&self) -> usize {
        self.trpg.rules.sentences.unwrap_or(1)
    }

    fn words(&self, english: &'static str, japanese: &'static str) -> &'static str {
        self.context.language.pick(english, japanese)
    }
}
