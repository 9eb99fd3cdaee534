//! The models and prompts of a story, and the parts of a run's setup that follow from them.

use divlab_llm::journal::Inputs;
use serde_json::{Value, json};

use super::agent::AgentContext;
use crate::config::{Checked, Model, Punctuation, Setup, Speaker};
use crate::models::prompts::Templates;
use crate::models::{Models, StandInRules, TYPICAL_TEXT};
use crate::run::SET_KEY;
use crate::scenarios::{LIVELY, Language};

pub struct Cast {
    pub agents: Speaker,
    /// The model that plays the user, where no person does.
    pub user: Speaker,
    pub language: Language,
    pub templates: Templates,
}

impl Cast {
    /// The agents' model is the first unless it is named, and it plays the user too unless another is named.
    pub fn check(
        model: &mut Option<String>,
        user_model: &mut Option<String>,
        language: Language,
        templates: Templates,
        setup: &Setup,
    ) -> Checked<Self> {
        let model = model.get_or_insert_with(|| setup.models[0].speaker.name.clone());
        let user_model = user_model.get_or_insert_with(|| model.clone());
        let speaker = |key, name| {
            let speaker = Model::named(&setup.models, key, name)?.speaker.clone();
            let punctuation = if templates.set().name == LIVELY { Punctuation::Closed } else { speaker.punctuation };
            Checked::Ok(Speaker { punctuation, ..speaker })
        };
        Ok(Self { agents: speaker("model", model)?, user: speaker("user_model", user_model)?, language, templates })
    }

    pub fn names(&self) -> Vec<&str> {
        vec![&self.agents.name, &self.user.name]
    }

    pub fn context<'a>(&'a self, models: &'a Models) -> AgentContext<'a> {
        AgentContext { models, templates: &self.templates, language: self.language }
    }

    /// All that shapes replies: the cast, and a scenario's `own` settings.
    pub fn inputs(&self, own: [(&str, Value); 2]) -> Inputs {
        let cast = [
            ("language", json!(self.language)),
            ("model", json!(self.agents.name)),
            ("user_model", json!(self.user.name)),
        ];
        let set = (self.templates.set().name == LIVELY).then(|| (SET_KEY, json!(LIVELY)));
        let ending = self.language.file("");
        let prompts = self.templates.files().filter(|(name, _)| name.ends_with(&ending) && !name.starts_with("judge"));
        let run = own.into_iter().chain(cast).chain(set).chain(prompts.map(|(name, text)| (name, json!(text))));
        Inputs { run: run.map(|(name, value)| (name.to_owned(), value)).collect(), ..Inputs::default() }
    }

    pub fn stand_in_rules() -> StandInRules {
        let basis = format!(
            "These are estimates, for texts of {TYPICAL_TEXT} characters or as long as the model's earlier ones in \
             this run. At each choice, the stand-in models take the path with most calls. `max_calls` and `max_cost` \
             are firm."
        );
        StandInRules { basis, ..StandInRules::default() }
    }
}
