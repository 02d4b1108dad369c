//! The generated tables in `data/`: lines of words under `[headings]`, which need no parser to start up.

/// Each line's heading, its first word, and the rest.
pub fn lines(text: &'static str) -> Vec<(&'static str, &'static str, &'static str)> {
    let (mut heading, mut lines) = ("", Vec::new());
    for line in text.lines().filter(|line| !line.starts_with('#')) {
        if let Some(opened) = line.strip_prefix('[') {
            heading = opened.trim_end_matches(']');
        } else {
            let (first, rest) = line.split_once(' ').unwrap_or((line, ""));
            lines.push((heading, first, rest));
        }
    }
    lines
}

/// A release such as `2.28`.
pub fn release(text: &str) -> Option<(u32, u32)> {
    let (major, minor) = text.split_once('.')?;
    Some((major.parse().ok()?, minor.parse().ok()?))
}
