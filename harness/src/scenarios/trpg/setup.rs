//! Before play: the plot, the NPCs' profiles, the hidden scenario and the prologue.

use divlab_llm::{Address, Message};
use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Value, json};

use super::character::Character;
use super::config::Premise;
use super::config::Trpg;
use crate::models::schema::{list, object};
use crate::scenarios::stories::agent::{AgentContext, Asked, Form, Prose, Text, all, typed};

/// The paper gives each NPC its own, so that they differ.
const NPC_TEMPERATURES: [f64; 3] = [0.3, 0.5, 0.7];

pub(super) struct Preparation {
    pub character: Character,
    pub plot: String,
    /// The writer's history.
    pub writing: Vec<Message>,
    pub npcs: Vec<Npc>,
    pub scenario: String,
    pub prologue: String,
}

pub(super) struct Npc {
    pub name: String,
    /// With its function in the story, which only the writer, the game master and this NPC know.
    pub outline: String,
    pub profile: String,
    pub temperature: Option<f64>,
}

#[derive(Deserialize)]
struct Plot {
    #[serde(flatten)]
    story: PlotText,
    npcs: Vec<Outline>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum PlotText {
    Whole { plot: Text },
    InParts { mystery: Text, truth: Text, ending: Text },
}

#[derive(Deserialize)]
struct Outline {
    name: Text,
    personality: Text,
    function: Text,
}

#[derive(Deserialize)]
struct Profile {
    gender: Text,
    age: Text,
    speech_style: Text,
    occupation: Text,
    personality: Text,
}

#[derive(Deserialize)]
struct Opening {
    #[serde(alias = "clues")]
    scenario: Text,
    prologue: Prose,
}

impl Preparation {
    pub async fn write(
        trpg: &Trpg,
        context: AgentContext<'_>,
        address: &Address,
        premise: &Premise,
        player: &Character,
    ) -> Asked<Self> {
        let Premise { place, era, keyword } = premise;
        let speaker = &trpg.cast.agents;
        let character = player.to_string();
        let (sentence, title) = (speaker.sentence(), speaker.title());
        let size = trpg.rules.length.div_ceil(200) as u32;

        let writer = context.agent(speaker, address, "writer");
        let length = trpg.rules.length.to_string();
        let values =
            [("place", &**place), ("era", era), ("keyword", keyword), ("character", &character), ("length", &length)];
        let request = Message::user(context.prompt("plot", &values));
        let outline = object(json!({"name": title, "personality": sentence, "function": sentence}));
        // A writer who has named the NPCs first makes one of them the culprit.
        let mut fields = if context.is_lively() {
            json!({"mystery": writer.passage(1), "npcs": null, "truth": writer.passage(2), "ending": writer.passage(1)})
        } else if trpg.is_guided() {
            json!({"mystery": writer.passage(1), "truth": writer.passage(2), "ending": writer.passage(1)})
        } else {
            json!({"plot": writer.passage(3)})
        };
        fields["npcs"] = list(outline, 3);
        let form = Form::new("plot", fields, 2 * size + 6);
        let reply: Value = writer.ask(vec![request.clone()], form).await?;
        let Plot { story, npcs: outlines } = typed(&reply)?;
        let plot = match story {
            PlotText::Whole { plot } => plot.0,
            PlotText::InParts { mystery, truth, ending } => context.language.pick(
                format!("{mystery} The truth: {truth} The ending: {ending}"),
                format!("{mystery} 真相: {truth} 結末: {ending}"),
            ),
        };

        let mut names: Vec<String> = Vec::new();
        for Outline { name: Text(name), .. } in &outlines {
            names.push(if names.contains(name) { format!("{name} {}", names.len() + 1) } else { name.clone() });
        }
        let write_profile = async |(index, name): (usize, String)| {
            let outline = format!("{name}: {} {}", outlines[index].personality, outlines[index].function);
            let mut agent = context.agent(speaker, address, &format!("npc {}", index + 1));
            let temperature = speaker.sampling.temperature.map(|_| NPC_TEMPERATURES[index]);
            agent.speaker.sampling.temperature = temperature;
            let prompt = context.prompt("profile", &[("place", place), ("era", era), ("outline", &outline)]);
            // Held to a string, a small model starts its number with a stray mark.
            let age = if context.is_lively() { "integer" } else { "string" };
            let fields = json!({
                "gender": title, "age": {"type": age}, "speech_style": sentence, "occupation": title,
                "personality": sentence,
            });
            let Profile { gender, age, speech_style, occupation, personality } =
                agent.ask(vec![Message::user(prompt)], Form::new("profile", fields, size + 3)).await?;
            let profile = format!(
                "{outline}\ngender: {gender}\nage: {age}\nspeech style: {speech_style}\noccupation: {occupation}\n\
                 personality: {personality}"
            );
            Ok(Npc { name, outline, profile, temperature })
        };
        let npcs = all(names.into_iter().enumerate().map(write_profile)).await?;

        let master = context.agent(speaker, address, "gm");
        let prompt =
            context.prompt("scenario", &[("plot", &plot), ("npcs", &list_outlines(&npcs)), ("character", &character)]);
        let hidden = if trpg.is_guided() { "clues" } else { "scenario" };
        let fields = json!({hidden: master.passage(3), "prologue": master.narration(2)});
        let Opening { scenario: Text(scenario), prologue: Prose(prologue) } =
            master.ask(vec![Message::user(prompt)], Form::new("scenario", fields, 4 * size + 4)).await?;
        let writing = vec![request, Message::assistant(reply.to_string())];
        Ok(Self { character: player.clone(), plot, writing, npcs, scenario, prologue })
    }
}

pub(super) fn list_outlines(npcs: &[Npc]) -> String {
    npcs.iter().map(|npc| format!("- {}", npc.outline)).join("\n")
}
