//! Finds the commands in a rule's advice, so that their placeholders are quoted whether or not the rule's
//! author thought of it.

use super::condition::{Position, Template, TemplatePart};

/// Stands for a placeholder in a template's text.
const HOLE: char = '\0';

/// A command is text in backticks that has several words, or starts with an option. `is_quoted` tells the
/// pieces that are shell words already.
pub fn quote_commands(template: Template, is_quoted: impl Fn(&TemplatePart) -> bool) -> Template {
    let outline = String::from_iter(template.0.iter().map(|piece| match piece {
        TemplatePart::Text(text) => text.replace(HOLE, " "),
        _ => HOLE.into(),
    }));
    let mut positions = outline.split('`').enumerate().flat_map(|(number, span)| {
        let is_command = number % 2 == 1 && (span.contains(' ') || span.starts_with('-'));
        positions_in(span).into_iter().map(move |position| is_command.then_some(position))
    });
    let quoted = template.0.into_iter().map(|piece| match piece {
        TemplatePart::Text(_) => piece,
        _ => match positions.next().flatten().filter(|_| !is_quoted(&piece)) {
            Some(position) => TemplatePart::Words(Box::new(piece), position),
            None => piece,
        },
    });
    Template(quoted.collect())
}

fn positions_in(span: &str) -> Vec<Position> {
    let (mut positions, mut here) = (Vec::new(), Position { open_quote: None, starts_word: true });
    for character in span.chars() {
        positions.extend((character == HOLE).then_some(here));
        match (character, here.open_quote) {
            ('\'' | '"', None) => here.open_quote = Some(character),
            (_, Some(open)) if character == open => here.open_quote = None,
            _ => here.starts_word = character == ' ' && here.open_quote.is_none(),
        }
    }
    positions
}
