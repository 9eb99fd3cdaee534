//! Before play: the plot, the NPCs' profiles, the hidden scenario and the prologue.

use divlab_llm::{Address, Message};
use serde_json::json;

use super::{Plan, Premise};
use crate::scenarios::desk::{Asked, Office, all, items, list, text};
use crate::study::object;

/// The paper gives each NPC its own, so that they differ.
const NPC_TEMPERATURES: [f64; 3] = [0.3, 0.5, 0.7];
const PROFILE: [&str; 5] = ["gender", "age", "speech_style", "occupation", "personality"];

pub(super) struct Story {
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

impl Story {
    pub async fn write(plan: &Plan, office: Office<'_>, address: &Address, premise: &Premise) -> Asked<Self> {
        let Premise { place, era, keyword } = premise;
        let (writer, character) = (office.desk(&plan.speaker, address, "writer"), plan.character.to_string());
        let (sentence, title) = (plan.speaker.sentence(), plan.speaker.title());
        let size = plan.rules.length.div_ceil(200) as u32;

        let length = plan.rules.length.to_string();
        let values =
            [("place", &**place), ("era", era), ("keyword", keyword), ("character", &character), ("length", &length)];
        let mut writing = vec![Message::user(office.prompt("plot", &values))];
        let outline = object(json!({"name": title, "personality": sentence, "function": sentence}));
        let reply = writer
            .ask("plot", writing.clone(), json!({"plot": writer.passage(3), "npcs": list(outline, 3)}), 2 * size + 6)
            .await?;
        writing.push(Message::assistant(reply.to_string()));

        let mut names: Vec<String> = Vec::new();
        for npc in items(&reply["npcs"]) {
            let name = text(&npc["name"]);
            names.push(if names.contains(&name) { format!("{name} {}", names.len() + 1) } else { name });
        }
        let flesh_out = async |index: usize| {
            let (name, npc) = (&names[index], &reply["npcs"][index]);
            let outline = format!("{name}: {} {}", text(&npc["personality"]), text(&npc["function"]));
            let mut desk = office.desk(&plan.speaker, address, &format!("npc {}", index + 1));
            let temperature = plan.speaker.sampling.temperature.map(|_| NPC_TEMPERATURES[index]);
            desk.speaker.sampling.temperature = temperature;
            let prompt = office.prompt("profile", &[("place", place), ("era", era), ("outline", &outline)]);
            let fields = json!({"gender": title, "age": {"type": "string"}, "speech_style": sentence, "occupation": title, "personality": sentence});
            let reply = desk.ask("profile", vec![Message::user(prompt)], fields, size + 3).await?;
            let details = PROFILE.map(|field| format!("{}: {}", field.replace('_', " "), text(&reply[field])));
            Ok(Npc { name: name.clone(), profile: format!("{outline}\n{}", details.join("\n")), outline, temperature })
        };
        let mut story = Self {
            plot: text(&reply["plot"]),
            writing,
            npcs: all((0..3).map(flesh_out)).await?,
            scenario: String::new(),
            prologue: String::new(),
        };

        let master = office.desk(&plan.speaker, address, "gm");
        let prompt =
            office.prompt("scenario", &[("plot", &story.plot), ("npcs", &story.outlines()), ("character", &character)]);
        let fields = json!({"scenario": master.passage(3), "prologue": master.passage(2)});
        let reply = master.ask("scenario", vec![Message::user(prompt)], fields, 4 * size + 4).await?;
        (story.scenario, story.prologue) = (text(&reply["scenario"]), text(&reply["prologue"]));
        Ok(story)
    }

    pub fn outlines(&self) -> String {
        self.npcs.iter().map(|npc| format!("- {}", npc.outline)).collect::<Vec<_>>().join("\n")
    }
}
