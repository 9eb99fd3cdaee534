//! The embedder by which conditions with `candidates` keep their answers.

use crate::config::{Checked, EmbedderEntry, Problem, Scoring, ScoringTable};
use crate::error::suggest;

/// It was trained apart from the default one, and so shares fewer of its quirks.
const SECOND_EMBEDDER: &str = "intfloat/e5-small-v2";

/// What one embedder has chosen looks more varied to it than to another, so the default one gets a check.
pub(super) fn add_second_embedder(table: &mut ScoringTable) {
    if let Some(embedders) = &mut table.embedders
        && matches!(&embedders[..], [EmbedderEntry::Id(id)] if id == divlab_embed::DEFAULT_MODEL)
    {
        embedders.push(EmbedderEntry::Id(SECOND_EMBEDDER.to_owned()));
    }
}

/// Returns its name, if any condition `selects`.
pub(super) fn check(table: &mut ScoringTable, scoring: &Scoring, selects: bool) -> Checked<Option<String>> {
    let local = || scoring.embedders.iter().filter(|it| it.server().is_none()).map(|it| it.name.as_str());
    match (table.selector.as_deref(), local().next()) {
        _ if !selects => return Ok(None),
        (_, None) => {
            let problem = format!(
                "`candidates` are chosen by an embedder on this machine; add one to `embedders`, such as \"{}\"",
                divlab_embed::DEFAULT_MODEL
            );
            return Err(Problem::new("embedders", problem));
        }
        (None, first) => table.selector = first.map(str::to_owned),
        (Some(named), _) if local().all(|name| name != named) => {
            let problem = format!("`selector` must be one of the local `embedders`; {}", suggest(named, local()));
            return Err(Problem::new("selector", problem));
        }
        _ => {}
    }
    Ok(table.selector.clone())
}
