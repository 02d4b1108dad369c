//! Hides the parts of a URL in which tokens and passwords travel.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

const HIDDEN: &str = "****";

/// Hides the credentials, the query and conda's `/t/TOKEN` of each URL in a text. The text may be JSON.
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
        format!("://{user}{}{}{}{}", &url["host"], hide("token", "/t/"), &url["path"], hide("query", "?"))
    })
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
}
