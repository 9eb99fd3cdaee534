//! Has the judge rate the answers, through the journal.

use std::sync::Arc;

use divlab_llm::{AskError, Client, Run};
use futures::{StreamExt, stream};

use super::clients::trouble;
use super::{Books, block_on};
use crate::config::Config;
use crate::episode::Episode;
use crate::error::Result;
use crate::rating::{Item, Rating};
use crate::terminal::{Progress, count};

#[derive(Default)]
pub struct Judged<'a> {
    pub ratings: Vec<(Item<'a>, Rating)>,
    /// Why the judge's model left calls unmade, if it did.
    pub trouble: Option<String>,
    /// What is not rated.
    pub shortfall: Vec<String>,
}

/// Without a `client`, gives the ratings that the journal holds.
pub fn judge<'a>(
    config: &'a Config,
    episodes: &'a [Episode],
    client: Option<Arc<Client>>,
    run: &Arc<Run>,
    books: &Books,
) -> Result<Judged<'a>> {
    let Some(judge) = &config.judge else { return Ok(Judged::default()) };
    let (name, items) = (&judge.speaker.name, judge.items(&config.study, episodes));
    let open = config
        .setup
        .models
        .iter()
        .find(|model| model.speaker.name == *name)
        .map_or(1, |model| model.policy.concurrency);
    let rate_all = |client: &Client| {
        let ratings = stream::iter(0..items.len())
            .map(async |index| (index, judge.rate(&config.study, &items[index], client).await));
        block_on(async { Ok(ratings.buffer_unordered(open).collect::<Vec<_>>().await) })
    };

    let (mut results, mut judged) = (rate_all(&Client::replaying(run.clone()))?, Judged::default());
    let unanswered = |results: &[(usize, Result<_, AskError>)]| {
        results.iter().filter(|(_, result)| matches!(result, Err(AskError::Unanswered))).count()
    };
    if let Some(client) = client {
        let progress = Progress::new(format!("{name} judges"), unanswered(&results) as u64, "answers");
        books.accounts().progress.insert(name.clone(), (progress, 0));
        results = rate_all(&client)?;
        books.accounts().progress.remove(name);
        judged.trouble = trouble(name, &client);
    }

    results.sort_by_key(|(index, _)| *index);
    if let left @ 1.. = unanswered(&results) {
        judged
            .shortfall
            .push(format!("the judge has yet to rate {}; run again, without --offline", count(left, "answer")));
    }
    let failures = || {
        results
            .iter()
            .filter_map(|(_, result)| if let Err(AskError::Failed(failure)) = result { Some(failure) } else { None })
    };
    if let Some(failure) = failures().next() {
        let failed = count(failures().count(), "answer");
        judged.shortfall.push(format!("the judge gave no rating for {failed} ({failure}); --retry-failed asks again"));
    }
    let ratings = results.into_iter().filter_map(|(index, result)| Some((items[index], result.ok()??))).collect();
    Ok(Judged { ratings, ..judged })
}
