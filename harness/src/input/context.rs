//! What each text answers: the other sentences of its row, the other turns of its chat, and any prompt that it echoed.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use itertools::{Itertools, chain};

use super::names::is_same_name;
use super::wanted::PROMPT_NAMES;
use super::{Column, Row, Table, Wanted, answers};
use crate::error::Result;

impl Table {
    /// A hash for each row. `None` if the table has no context for the texts in `column`, or none is `wanted`.
    pub fn contexts(&self, column: Column, wanted: &Wanted) -> Result<Option<Vec<u64>>> {
        let Some(as_read) = self.origin.as_read else { return Ok(None) };
        // The replies to a prompt do not change what it asks.
        let are_prompts = PROMPT_NAMES.iter().any(|name| is_same_name(name, self.name(column)))
            || self.origin.reading.filters.iter().any(|filter| filter.to_string() == "role=user");
        let prose =
            self.origin.survey.prose_columns().filter(|_| !are_prompts).filter_map(|name| self.find(&[name]).ok()?);
        let is_asked = |&other: &Column| wanted.others.iter().any(|name| self.find(&[name]).ok() == Some(Some(other)));
        let prompts = chain(answers::prompts(self, column, wanted), prose.filter(|it| *it != column && !is_asked(it)));
        let prompts = prompts.collect_vec();
        let mut other_turns: HashMap<usize, DefaultHasher> = HashMap::new();
        for row in self.left_out_rows().filter(|_| !are_prompts) {
            row.raw(column)?.hash(other_turns.entry(row.record()).or_default());
        }

        let mut has_context = !prompts.is_empty();
        let hash = |row: Row| {
            let (turns, whole, text) = (other_turns.get(&row.record()), row.raw(as_read)?, row.raw(column)?);
            has_context |= turns.is_some() || whole.len() > text.len();
            let mut hasher = turns.cloned().unwrap_or_default();
            whole.strip_suffix(text).or_else(|| Some(whole.rsplit_once(text)?.0)).unwrap_or(whole).hash(&mut hasher);
            prompts.iter().try_for_each(|&prompt| row.raw(prompt).map(|cell| cell.hash(&mut hasher)))?;
            Ok(hasher.finish())
        };
        let hashes = self.rows().map(hash).collect::<Result<_>>()?;
        Ok(has_context.then_some(hashes))
    }
}
