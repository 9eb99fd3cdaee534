//! Measures, statistics, comparisons, tables, figures and the report.
//!
//! Nothing here calls a model or imports a scenario.

pub mod breakdown;
pub mod compare;
mod csv;
pub mod figures;
pub mod gate;
pub mod measures;
pub mod points;
pub mod report;
pub mod stats;
mod text_table;

pub use csv::{Csv, unguard};
pub use text_table::TextTable;
pub(crate) use text_table::cells;
