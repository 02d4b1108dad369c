//! Hides the parts of a URL in which tokens and passwords travel.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

const HIDDEN: &str = "****";

/// Hides the credentials, the query and the tokens in the path of each URL in a text. The text may be JSON.
pub fn without_secrets(text: &str) -> Cow<'_, str> {
    // Punctuation at the end of a query belongs to the sentence around it.
    static URL: LazyLock<Regex> = LazyLock::new(|| {
        let parts = r#"(?x) :// (?<user> [^/?\s"]* @ )? (?<host> [^/?\s"]* ) (?<token> /t/ [^/?\s"]+ )?
            (?<path> [^?\s"]* ) (?<query> \? (?: \\. | [^\s"\\] )* [^\s"\\'`.,;:)] )?"#;
        Regex::new(parts).expect("it is a valid pattern")
    });
    if !text.contains("://") {
        return text.into();
    }
    URL.replace_all(text, |url: &Captures| {
        let user = match url.name("user").map(|user| user.as_str()) {
            None => String::new(),
            Some("git@") => "git@".into(),
            Some(_) => format!("{HIDDEN}@"),
        };
        let hide = |part, start| url.name(part).map_or(String::new(), |_| format!("{start}{HIDDEN}"));
        let host = &url["host"];
        let path = if host.is_empty() { url["path"].into() } else { without_tokens(&url["path"]) };
        format!("://{user}{host}{}{path}{}", hide("token", "/t/"), hide("query", "?"))
    })
}

/// Private indexes put a token among the folders of a path, each at a place of its own.
fn without_tokens(path: &str) -> String {
    let Some((folders, file)) = path.rsplit_once('/') else { return path.into() };
    let shown = Vec::from_iter(folders.split('/').map(|name| if is_token(name) { HIDDEN } else { name }));
    format!("{}/{file}", shown.join("/"))
}

/// Random text switches between digits, small letters and capitals far more often than a name does.
fn is_token(name: &str) -> bool {
    const SHORTEST: usize = 16;
    // A commit, and the hashes by which public indexes file a wheel.
    const DIGEST_LENGTHS: [usize; 3] = [40, 60, 64];

    let is_one_word = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    let is_digest = DIGEST_LENGTHS.contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_hexdigit());
    if name.len() < SHORTEST || !is_one_word || is_digest {
        return false;
    }
    let kind = |byte: u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let switches = name.as_bytes().windows(2).filter(|pair| kind(pair[0]) != kind(pair[1])).count();
    switches * 4 > name.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_secrets_go() {
        for (text, shown) in [
            ("`a @ https://h.invalid/a.whl?key=S&b=it's`, and", "`a @ https://h.invalid/a.whl?****`, and"),
            ("https://me:S@S@h.invalid:8/a@b", "https://****@h.invalid:8/a@b"),
            ("https://h.invalid/t/S/mine/linux-64", "https://h.invalid/t/****/mine/linux-64"),
            (r#"["s3://b/a?S\"S", "why?"]"#, r#"["s3://b/a?****", "why?"]"#),
        ] {
            assert_eq!(without_secrets(text), shown);
        }
        for plain in ["git+ssh://git@h.invalid/a.git@0a1b#subdirectory=c", "file:///t.whl", "a?b", "://"] {
            assert_eq!(without_secrets(plain), plain);
        }
    }

    #[test]
    fn a_token_in_a_path_goes_and_a_name_or_digest_stays() {
        let url = |folder: &str| format!("https://h.invalid/priv/{folder}/me/a-1.0-py3-none-any.whl");
        for token in ["q7XcB2mWvT0eLzRk", "4f0c9a7be21d58c3a6e90b7d1f42c8e5", "1xKq9-Tz_bV3mRw8YdLp"] {
            assert_eq!(without_secrets(&url(token)), url(HIDDEN));
        }
        let commit = "d196d0c4f0c9a7be21d58c3a6e90b7d1f42c8e5a";
        for name in ["TransformerEngine", "manylinux2014_x86_64", "v2.7.4.post1+cu12torch2.7", commit] {
            assert_eq!(without_secrets(&url(name)), url(name));
        }
        let local = "file:///builds/q7XcB2mWvT0eLzRk/a.whl";
        assert_eq!(without_secrets(local), local);
    }
}
