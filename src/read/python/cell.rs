//! A notebook's cell as plain Python.

use ruff_python_ast::token::TokenKind;
use ruff_python_parser::{Mode, ParseOptions, parse_unchecked};
use ruff_text_size::Ranged;

use super::parse::with_tree;

/// The cell magics whose body is Python.
const RUN_THEIR_BODY: [&str; 4] = ["%%time", "%%timeit", "%%capture", "%%prun"];

/// Each of IPython's own commands, such as `%pip` and `!ls`, becomes a statement that does nothing.
pub fn plain_python(cell: &str) -> String {
    let mut text = cell.trim_start_matches(['\n', '\r']);
    if text.starts_with("%%") {
        let (first, body) = text.split_once('\n').unwrap_or((text, ""));
        let runs_body = first.split_whitespace().next().is_some_and(|magic| RUN_THEIR_BODY.contains(&magic));
        text = if runs_body { body } else { "" };
    }
    // A cell past the limits of the parser stays as it is, and is refused with the whole.
    let commands = with_tree(text, |_| {
        let parsed = parse_unchecked(text, ParseOptions::from(Mode::Ipython));
        let commands = parsed.tokens().iter().filter(|token| token.kind() == TokenKind::IpyEscapeCommand);
        Vec::from_iter(commands.map(|token| (token.start().to_usize(), token.end().to_usize())))
    });
    let (mut code, mut copied) = (String::new(), 0);
    for (start, end) in commands.unwrap_or_default() {
        code.extend([&text[copied..start], "None"]);
        copied = end;
    }
    code + &text[copied..] + "\n"
}
