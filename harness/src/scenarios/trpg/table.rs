//! Play: actions, checks, conversations with NPCs, the writer's reviews, and the ending.

use divlab_llm::{Address, Message};
use serde_json::{Value, json};

use super::character::ABILITIES;
use super::setup::Story;
use super::{Condition, Plan, Record};
use crate::scenarios::desk::{Asked, Desk, Office, one_of, text};
use crate::scenarios::script::{Line, Script};

/// One agent, and all that it has been told.
struct Agent<'a> {
    desk: Desk<'a>,
    history: Vec<Message>,
}

pub(super) struct Table<'a> {
    plan: &'a Plan,
    office: Office<'a>,
    story: &'a Story,
    condition: Condition,
    writer: Agent<'a>,
    master: Agent<'a>,
    /// One for each NPC, or one for all.
    voices: Vec<Agent<'a>>,
    player: Desk<'a>,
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

impl Agent<'_> {
    /// A question that leaves no trace in its history.
    async fn aside(&self, step: &str, system: Option<&str>, prompt: &str, fields: Value, size: u32) -> Asked<Value> {
        let messages =
            system.map(Message::system).into_iter().chain(self.history.iter().cloned()).chain([Message::user(prompt)]);
        self.desk.ask(step, messages.collect(), fields, size).await
    }

    async fn hear(&mut self, step: &str, system: Option<&str>, prompt: &str, fields: Value, size: u32) -> Asked<Value> {
        let reply = self.aside(step, system, prompt, fields, size).await?;
        self.history.extend([Message::user(prompt), Message::assistant(reply.to_string())]);
        Ok(reply)
    }
}

impl<'a> Table<'a> {
    pub fn new(
        plan: &'a Plan,
        office: Office<'a>,
        address: &Address,
        story: &'a Story,
        condition: Condition,
        script: Script<'a>,
    ) -> Self {
        let agent = |name: &str| Agent { desk: office.desk(&plan.speaker, address, name), history: Vec::new() };
        let voices = if condition == Condition::OneVoice {
            vec![agent("npcs")]
        } else {
            Vec::from([1, 2, 3].map(|npc| agent(&format!("npc {npc}"))))
        };
        Self {
            plan,
            office,
            story,
            condition,
            writer: Agent { history: story.writing.clone(), ..agent("writer") },
            master: agent("gm"),
            voices,
            player: office.desk(&plan.player, address, "player"),
            // Every condition has the same luck.
            dice: fastrand::Rng::with_seed(address.with("condition", "dice").seed(plan.seed).into()),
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
        story.npcs.iter().for_each(|npc| self.script.hide("NPC", &npc.profile));
        self.script.hide("Scenario", &story.scenario);
        self.narrate(&story.prologue);

        let mut scene = 0;
        let mut news =
            format!("{} {}\n\n", self.words("You have told the player:", "プレイヤーに語った導入:"), story.prologue);
        while self.turn < self.plan.rules.turns {
            let action = self.action().await?;
            let mut next = self.master_hears(&(std::mem::take(&mut news) + &action), self.choices(scene)).await?;
            if let Some(ability) = next.strip_prefix("check ") {
                let outcome = self.check(ability)?;
                next = self.master_hears(&outcome, self.afterwards()).await?;
            } else if let Some(npc) = story.npcs.iter().position(|npc| next == format!("talk {}", npc.name)) {
                let learnt = self.converse(npc, &action).await?;
                self.scenario += &format!("\n{}: {learnt}", story.npcs[npc].name);
                let back = format!("{} {learnt}", self.words("The conversation is over:", "会話が終わりました:"));
                next = self.master_hears(&back, self.afterwards()).await?;
            }
            if next == "end" {
                return self.end();
            }
            self.review().await?;
            scene += 1;
        }
        let (system, prompt) = (self.master_system(), self.office.prompt("ending", &[]));
        let reply = self
            .master
            .hear("ending", Some(&system), &prompt, json!({"narration": self.master.desk.passage(2)}), self.size())
            .await?;
        self.narrate(&text(&reply["narration"]));
        self.end()
    }

    fn end(&mut self) -> Asked<()> {
        self.script.tell(Line::Heading { text: self.words("The end", "おわり").to_owned() });
        Ok(())
    }

    /// The player's next turn. A simulated player knows only what a person would have been told.
    async fn action(&mut self) -> Asked<String> {
        self.turn += 1;
        let character = &self.plan.character;
        if self.script.has_person() {
            return self.script.listen(&self.player, &character.name, |_| true);
        }
        let prompt =
            self.office.prompt("player", &[("character", &character.to_string()), ("game", &self.script.told())]);
        let reply = self
            .player
            .ask("action", vec![Message::user(prompt)], json!({"action": self.player.passage(1)}), 1)
            .await?;
        self.script.say(&character.name, &text(&reply["action"]));
        Ok(text(&reply["action"]))
    }

    /// What the game master may do after an action.
    fn choices(&self, scene: usize) -> Vec<String> {
        let talks: Vec<String> = self.story.npcs.iter().map(|npc| format!("talk {}", npc.name)).collect();
        let checks = ABILITIES.map(|ability| format!("check {ability}")).to_vec();
        match (self.plan.rules.steer, scene % 2) {
            (true, 0) => vec![talks[scene / 2 % talks.len()].clone()],
            (true, _) => checks,
            (false, _) => [talks, checks, self.afterwards()].concat(),
        }
    }

    /// After a check or a conversation, the player acts again.
    fn afterwards(&self) -> Vec<String> {
        ["continue"].into_iter().chain((!self.plan.rules.steer).then_some("end")).map(str::to_owned).collect()
    }

    /// Returns its choice.
    async fn master_hears(&mut self, news: &str, choices: Vec<String>) -> Asked<String> {
        let desk = &self.master.desk;
        let fields = json!({"notes": desk.passage(1), "narration": desk.passage(1), "next": one_of("string", choices)});
        let reply = self.master.hear("turn", Some(&self.master_system()), news, fields, self.size() + 1).await?;
        self.script.hide("Game master's notes", &text(&reply["notes"]));
        self.narrate(&text(&reply["narration"]));
        Ok(text(&reply["next"]))
    }

    fn check(&mut self, ability: &str) -> Asked<String> {
        let (character, mut roll) = (&self.plan.character, self.dice.i64(1..=100));
        if self.plan.rules.own_dice && self.script.has_person() {
            let read = |typed: &str| typed.trim().parse::<i64>().ok().filter(|roll| (1..=100).contains(roll));
            let prompt = format!("{ability} {}", self.words("(roll 1 to 100)", "（1〜100の出目）"));
            roll = read(&self.script.listen(&self.player, &prompt, |typed| read(typed).is_some())?).unwrap_or(roll);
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
        let (office, npcs, size) = (self.office, &self.story.npcs, self.size());
        let (npc, length) = (&npcs[index], self.plan.rules.length.to_string());
        let fields = json!({"summary": self.master.desk.passage(2)});
        let prompt = office.prompt("briefing", &[("name", &npc.name), ("length", &length)]);
        let summary = text(
            &self.master.aside("briefing", Some(&self.master_system()), &prompt, fields.clone(), size).await?["summary"],
        );
        self.script.hide(&format!("For {}", npc.name), &summary);

        let (voice, known) =
            if self.condition == Condition::OneVoice { (0, &npcs[..]) } else { (index, std::slice::from_ref(npc)) };
        let system = office
            .prompt("npc", &[("profiles", &known.iter().map(|npc| &*npc.profile).collect::<Vec<_>>().join("\n\n"))]);
        self.voices[voice].desk.speaker.sampling.temperature = npc.temperature;
        let mut heard = office.prompt("meeting", &[("name", &npc.name), ("summary", &summary), ("action", action)]);
        for exchange in 1.. {
            let fields = json!({"say": self.master.desk.passage(1), "is_over": {"type": "boolean"}});
            let reply = self.voices[voice].hear("line", Some(&system), &heard, fields, size).await?;
            self.script.say(&npc.name, &text(&reply["say"]));
            self.record.npc_lines[index].push(text(&reply["say"]));
            let is_over = reply["is_over"] == true && !self.plan.rules.steer;
            if is_over || exchange == self.plan.rules.npc_turns || self.turn == self.plan.rules.turns {
                break;
            }
            heard = self.action().await?;
        }
        let prompt = office.prompt("debriefing", &[("length", &length)]);
        let learnt =
            text(&self.voices[voice].aside("debriefing", Some(&system), &prompt, fields, size).await?["summary"]);
        self.script.hide(&format!("From {}", npc.name), &learnt);
        Ok(learnt)
    }

    /// Past the threshold, the writer compares the game with the plot, and the count starts again.
    async fn review(&mut self) -> Asked<()> {
        let spoken = self
            .script
            .lines
            .iter()
            .map(|line| if let Line::Speech { text, .. } = line { text.chars().count() } else { 0 })
            .sum::<usize>();
        // A dry run cannot know the lengths, and gives an upper bound.
        let is_due = spoken - self.reviewed > self.plan.rules.drift_threshold || self.office.caller.stand_in.is_some();
        if self.condition == Condition::NoCorrection || !is_due {
            return Ok(());
        }
        self.reviewed = spoken;
        let prompt = self.office.prompt("progress", &[("length", &(2 * self.plan.rules.length).to_string())]);
        let (desk, size) = (&self.master.desk, self.size());
        let summary = self
            .master
            .aside("progress", Some(&self.master_system()), &prompt, json!({"summary": desk.passage(2)}), 2 * size)
            .await?;
        let fields = json!({"has_strayed": {"type": "boolean"}, "guidance": desk.passage(1)});
        let prompt = self.office.prompt("review", &[("summary", &text(&summary["summary"]))]);
        let review = self.writer.hear("review", None, &prompt, fields, size).await?;
        self.record.reviews += 1;
        self.guidance.clear();
        if review["has_strayed"] == true || self.plan.rules.steer {
            let lead = self.words(
                "Follow the writer's guidance, without contradicting your scenario:",
                "シナリオと矛盾しない範囲で、作家の指示に従ってください:",
            );
            self.guidance = format!("{lead} {}", text(&review["guidance"]));
            self.script.hide("Writer's guidance", &text(&review["guidance"]));
            self.record.corrections += 1;
        }
        Ok(())
    }

    fn master_system(&self) -> String {
        let (character, npcs) = (self.plan.character.to_string(), self.story.outlines());
        self.office.prompt(
            "gm",
            &[
                ("character", &character),
                ("plot", &self.story.plot),
                ("scenario", &self.scenario),
                ("npcs", &npcs),
                ("guidance", &self.guidance),
            ],
        )
    }

    fn narrate(&mut self, narration: &str) {
        self.script.say("GM", narration);
        self.record.narrations.push((self.turn, narration.to_owned()));
    }

    /// Of a summary, in sentences' worth of tokens. Japanese takes over a token for each character.
    fn size(&self) -> u32 {
        self.plan.rules.length.div_ceil(100).max(2) as u32
    }

    fn words(&self, english: &'static str, japanese: &'static str) -> &'static str {
        self.office.language.pick(english, japanese)
    }
}
