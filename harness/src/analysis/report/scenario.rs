//! The report of a scenario: sections of tables, figures and transcripts.

use std::path::PathBuf;

use serde::Serialize;
use serde_json::json;

use super::{damaged, read, render};
use crate::analysis::TextTable;
use crate::analysis::figures::forest::Forest;
use crate::analysis::figures::write_forest;
use crate::error::Result;
use crate::folder::{REPORT_DATA, RunFolder, replace_with};
use crate::scenarios::script::Line;

const PAGE: &str = include_str!("scenario.html");

#[derive(Serialize)]
pub struct Page {
    pub name: String,
    pub summary: String,
    pub warnings: Vec<String>,
    pub sections: Vec<Section>,
}

#[derive(Default, Serialize)]
pub struct Section {
    pub title: &'static str,
    pub paragraphs: Vec<String>,
    /// With its file's name.
    pub figure: Option<(&'static str, Forest)>,
    pub tables: Vec<TextTable>,
    pub transcripts: Vec<Transcript>,
}

#[derive(Serialize)]
pub struct Transcript {
    pub title: String,
    pub lines: Vec<Line>,
}

impl Page {
    /// Stores the page's data, and makes the page and its figures from that. Returns what is written.
    pub fn write(mut self, folder: &RunFolder) -> Result<Vec<PathBuf>> {
        self.sections.iter_mut().for_each(|section| section.tables.retain(|table| !table.rows.is_empty()));
        self.sections.retain(|section| !section.tables.is_empty() || !section.transcripts.is_empty());
        replace_with(&folder.path().join(REPORT_DATA), format!("{}\n", json!(self)))?;
        Ok(redraw(folder)?.unwrap_or_default())
    }
}

/// `None` if the folder holds no scenario's report.
pub fn redraw(folder: &RunFolder) -> Result<Option<Vec<PathBuf>>> {
    let Some(mut page) = read(folder)? else { return Ok(None) };
    let Some(sections) = page.get_mut("sections").and_then(|sections| sections.as_array_mut()) else { return Ok(None) };
    let mut written = Vec::new();
    for figure in sections.iter_mut().filter_map(|section| section.get_mut("figure")).filter(|figure| !figure.is_null())
    {
        let (name, forest): (String, Forest) = serde_json::from_value(figure.take()).map_err(|_| damaged(folder))?;
        let drawing =
            write_forest(&folder.figures(), &name.replace(|c: char| !c.is_ascii_alphanumeric(), "-"), &forest)?;
        *figure = json!({"caption": drawing.caption, "svg": drawing.svg});
        written.push(drawing.paths[0].clone());
    }
    written.push(render(folder, PAGE, json!({"page": page}))?);
    Ok(Some(written))
}
