//! The formats of a result. They read no file.

mod advice;
mod changes;
mod comparison;
mod digest;
mod github;
mod groups;
mod human;
mod imports;
mod json;
mod page;
mod sarif;
mod starter;
mod summary;
mod why;

use crate::check::Report;
use crate::config::Format;
pub use github::{markdown_notes, step_summary};
pub use human::{notes, usage_error};
pub use json::{inputs_json, pretty};
pub use starter::starter_config;
pub use summary::{summary_markdown, summary_text};
pub use why::{why_json, why_text};

pub fn render(report: &Report, format: Format, color: bool) -> String {
    match format {
        Format::Human => human::render(report, color),
        Format::Concise => human::render_concise(report),
        Format::Markdown => step_summary(report),
        Format::Json => json::render(report),
        Format::Sarif => sarif::render(report),
        Format::Github => github::render(report),
    }
}
