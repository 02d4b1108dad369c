//! Titled tables, for a terminal or as Markdown. Every cell is untrusted text.

use crate::support::printable;

const WIDTH: usize = 110;

#[derive(Default)]
pub struct PageSection {
    pub title: String,
    pub header: Vec<&'static str>,
    pub rows: Vec<Vec<String>>,
    pub notes: Vec<String>,
}

impl PageSection {
    pub fn new(title: impl Into<String>, header: &[&'static str]) -> Self {
        Self { title: title.into(), header: header.into(), ..Self::default() }
    }

    pub fn row<const N: usize>(&mut self, cells: [&str; N]) {
        self.rows.push(cells.map(printable).into());
    }

    /// Only a table of numbers needs its header here.
    pub fn text(&self) -> String {
        let is_number = |column: usize| self.header[column].ends_with("MB");
        let header = (0..self.header.len())
            .any(is_number)
            .then(|| Vec::from_iter(self.header.iter().map(|name| name.to_string())));
        let rows = Vec::from_iter(header.iter().filter(|_| !self.rows.is_empty()).chain(&self.rows));
        let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        let widths = Vec::from_iter((0..self.header.len().saturating_sub(1)).map(width));
        let mut text = if self.title.is_empty() { String::new() } else { printable(&self.title) + "\n" };
        for row in &rows {
            let cell = |(column, &width): (usize, &usize)| {
                if is_number(column) {
                    format!("{:>width$}  ", row[column])
                } else {
                    format!("{:width$}  ", row[column])
                }
            };
            let lead = format!(
                "  {}",
                String::from_iter(widths.iter().enumerate().filter(|(_, width)| **width > 0).map(cell))
            );
            text += &wrap(&lead, &row[widths.len()]);
        }
        text + &String::from_iter(self.notes.iter().map(|note| wrap("  ", note)))
    }

    pub fn markdown(&self) -> String {
        let mut text =
            if self.title.is_empty() { String::new() } else { format!("**{}**\n\n", markdown(&self.title)) };
        if !self.rows.is_empty() {
            let rule = self.header.iter().map(|name| if name.ends_with("MB") { "--:|" } else { "---|" });
            text += &format!("{}|{}\n", row(&self.header), String::from_iter(rule));
            text += &(String::from_iter(self.rows.iter().map(|cells| row(cells))) + "\n");
        }
        text + &String::from_iter(self.notes.iter().map(|note| markdown(note) + "\n\n"))
    }
}

/// Breaks only after a comma, so that no name is split.
fn wrap(lead: &str, text: &str) -> String {
    let (indent, mut lines) = (lead.chars().count(), vec![lead.to_string()]);
    for piece in text.split_inclusive(", ") {
        match lines
            .last_mut()
            .filter(|line| line.chars().count() == indent || line.chars().count() + piece.len() <= WIDTH)
        {
            Some(line) => *line += piece,
            None => lines.push(" ".repeat(indent) + piece),
        }
    }
    lines.iter().map(|line| printable(line.trim_end()) + "\n").collect()
}

pub fn row(cells: &[impl AsRef<str>]) -> String {
    format!("| {} |\n", Vec::from_iter(cells.iter().map(|cell| markdown(cell.as_ref()))).join(" | "))
}

/// Text that stays text inside a table cell.
pub fn markdown(text: &str) -> String {
    let characters: Vec<_> = printable(text).chars().collect();
    let is_word = |at: usize| characters.get(at).is_some_and(|c| c.is_alphanumeric());
    let escape = |(at, &character): (usize, &char)| match character {
        '_' if is_word(at.wrapping_sub(1)) && is_word(at + 1) => "_".into(),
        ':' if characters.get(at + 1) == Some(&' ') => ":".into(),
        // GitHub makes links of `www.` as it is written, and of an address once entities are read.
        '.' if characters[..at].ends_with(&['w'; 3]) => "&#46;".into(),
        '@' => "@<!---->".into(),
        '&' | '<' | '>' | '|' | '*' | '_' | '[' | ']' | '`' | '\\' | '~' | '$' | '#' | ':' => {
            format!("&#{};", u32::from(character))
        }
        _ => character.to_string(),
    };
    characters.iter().enumerate().map(escape).collect()
}
