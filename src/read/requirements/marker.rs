//! A requirement's marker, kept as it was written.
//!
//! `pep508_rs` is given one comparison at a time. From a whole marker it builds a decision diagram, which can
//! double with each term: 20 terms, in 896 bytes, took 10 s.

use pep508_rs::{
    ExtraName, MarkerEnvironment, MarkerExpression, MarkerTree, MarkerValueString, MarkerValueVersion,
};

pub enum Marker {
    Comparison(MarkerTree),
    /// A comparison of `python_full_version`, with the minor and patch of each version that it names.
    FullVersion(MarkerTree, Vec<[u64; 2]>),
    /// A comparison of what no tag tells, such as the kernel's release.
    Undecided,
    All(Vec<Marker>),
    Any(Vec<Marker>),
}

impl Marker {
    pub const ALWAYS: Self = Self::All(Vec::new());

    /// This recurses on brackets, whose number the caller must limit.
    pub fn parse(text: &str) -> Result<Self, String> {
        Ok(Self::parse_meaningful(text)?.unwrap_or(Self::ALWAYS))
    }

    /// A comparison with no meaning, such as of two strings, counts as not written.
    fn parse_meaningful(text: &str) -> Result<Option<Self>, String> {
        for (operator, join) in [("or", Self::Any as fn(_) -> _), ("and", Self::All)] {
            if let operands @ [_, _, ..] = &operands(text, operator)[..] {
                let terms = operands.iter().filter_map(|text| Self::parse_meaningful(text).transpose());
                let terms = terms.collect::<Result<Vec<_>, _>>()?;
                return Ok((!terms.is_empty()).then(|| join(terms)));
            }
        }
        if let Some(inner) = text.trim().strip_prefix('(').and_then(|rest| rest.strip_suffix(')')) {
            return Self::parse_meaningful(inner);
        }
        // The parser does not know the keys of wheel variants.
        if text.split(['"', '\'']).step_by(2).any(|bare| bare.contains("variant_")) {
            return Ok(Some(Self::Undecided));
        }
        let comparison = MarkerExpression::from_str(text).map_err(|error| error.message.to_string())?;
        Ok(comparison.map(Self::of_comparison))
    }

    fn of_comparison(comparison: MarkerExpression) -> Self {
        use MarkerExpression::{String, Version, VersionIn};
        use MarkerValueString::{PlatformRelease, PlatformVersion, PlatformVersionDeprecated};
        use MarkerValueVersion::{ImplementationVersion, PythonFullVersion};
        let named = match &comparison {
            String { key: PlatformRelease | PlatformVersion | PlatformVersionDeprecated, .. }
            | Version { key: ImplementationVersion, .. }
            | VersionIn { key: ImplementationVersion, .. } => return Self::Undecided,
            Version { key: PythonFullVersion, specifier } => vec![specifier.version()],
            VersionIn { key: PythonFullVersion, versions, .. } => versions.iter().collect(),
            _ => return Self::Comparison(MarkerTree::expression(comparison)),
        };
        let patches =
            named.iter().filter_map(|version| version.release().get(1..3)?.try_into().ok()).collect();
        Self::FullVersion(MarkerTree::expression(comparison), patches)
    }

    /// The minor and patch of each release of Python that it names.
    pub fn patches(&self) -> Vec<[u64; 2]> {
        match self {
            Self::FullVersion(_, patches) => patches.clone(),
            Self::All(terms) | Self::Any(terms) => terms.iter().flat_map(Self::patches).collect(),
            Self::Comparison(_) | Self::Undecided => Vec::new(),
        }
    }

    pub fn always_holds(&self) -> bool {
        self.holds_by(&MarkerTree::is_true, false)
    }

    pub fn may_hold_in(&self, environment: &MarkerEnvironment, extras: &[ExtraName]) -> bool {
        self.holds_by(&|comparison| comparison.evaluate(environment, extras), true)
    }

    pub fn is_undecided_in(&self, environment: &MarkerEnvironment) -> bool {
        self.may_hold_in(environment, &[])
            && !self.holds_by(&|comparison| comparison.evaluate(environment, &[]), false)
    }

    fn holds_by(&self, holds: &dyn Fn(&MarkerTree) -> bool, undecided: bool) -> bool {
        match self {
            Self::Comparison(comparison) | Self::FullVersion(comparison, _) => holds(comparison),
            Self::Undecided => undecided,
            Self::All(terms) => terms.iter().all(|term| term.holds_by(holds, undecided)),
            Self::Any(terms) => terms.iter().any(|term| term.holds_by(holds, undecided)),
        }
    }
}

/// Splits at the operator, where it is a word outside all quotes and brackets.
fn operands<'a>(text: &'a str, operator: &str) -> Vec<&'a str> {
    let is_name_part = |c: char| c.is_ascii_alphanumeric() || "_.".contains(c);
    let is_operator_at = |at: usize| {
        !text[..at].ends_with(is_name_part)
            && text[at..].strip_prefix(operator).is_some_and(|rest| !rest.starts_with(is_name_part))
    };
    let (mut operands, mut start, mut depth, mut quote) = (Vec::new(), 0, 0, None);
    for (at, c) in text.char_indices() {
        match c {
            _ if quote.is_some() => quote = quote.filter(|opening| *opening != c),
            '"' | '\'' => quote = Some(c),
            '(' => depth += 1,
            ')' => depth -= 1,
            _ if depth == 0 && is_operator_at(at) => {
                operands.push(&text[start..at]);
                start = at + operator.len();
            }
            _ => {}
        }
    }
    operands.push(&text[start..]);
    operands
}

#[cfg(test)]
mod tests {
    use pep508_rs::MarkerEnvironmentBuilder;

    use super::*;

    fn linux() -> MarkerEnvironment {
        MarkerEnvironment::try_from(MarkerEnvironmentBuilder {
            implementation_name: "cpython",
            implementation_version: "3.12.0",
            os_name: "posix",
            platform_machine: "x86_64",
            platform_python_implementation: "CPython",
            platform_release: "",
            platform_system: "Linux",
            platform_version: "",
            python_full_version: "3.12.0",
            python_version: "3.12",
            sys_platform: "linux",
        })
        .unwrap()
    }

    fn holds(text: &str) -> bool {
        Marker::parse(text).unwrap().may_hold_in(&linux(), &["a".parse().unwrap()])
    }

    fn random_marker(random: &mut fastrand::Rng, depth: u32) -> String {
        const COMPARISONS: [&str; 10] = [
            "python_version < '3.12'",
            "'3.9' <= python_full_version",
            "platform_machine == \"x86_64\"",
            "'lin' in sys_platform",
            "os.name != 'x or (y'",
            "platform_system in \"it's and) Darwin\"",
            "extra == 'a'",
            "extra == 'b'",
            "'a' == 'b'",
            "python_version > 'new'",
        ];
        if depth == 0 {
            return random.choice(COMPARISONS).unwrap().into();
        }
        let [left, right] = [random.u32(..depth), depth - 1].map(|depth| random_marker(random, depth));
        let joined = format!("{left} {} {right}", random.choice(["and", "or"]).unwrap());
        if random.bool() { format!("({joined})") } else { joined }
    }

    #[test]
    fn it_agrees_with_the_whole_marker_as_the_crate_judges_it() {
        let (mut random, mut held) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..2000 {
            let text = random_marker(&mut random, 4);
            let expected = text.parse::<MarkerTree>().unwrap().evaluate(&linux(), &["a".parse().unwrap()]);
            assert_eq!(holds(&text), expected, "{text}");
            held += usize::from(expected);
        }
        assert!((200..1800).contains(&held), "both answers must be common, but {held} hold");
    }

    #[test]
    fn an_operator_needs_no_space_beside_a_quote_or_a_bracket() {
        assert!(holds("os_name=='nt'or(extra=='a')and'lin'in sys_platform"));
    }

    #[test]
    fn a_malformed_marker_is_refused() {
        let one = "os_name == 'posix'";
        for shape in ["", "()", "A or", "and A", "(A", "A)", "(A) (A)", "A) or (A", "A orA", "A and or A"] {
            assert!(Marker::parse(&shape.replace('A', one)).is_err(), "{shape}");
        }
    }

    #[test]
    fn terms_that_would_each_double_a_diagram_are_judged() {
        let terms = (0..60).map(|term| format!("'a{term}' in os_name and 'a{term}' in sys_platform"));
        let text = Vec::from_iter(terms).join(" or ");
        assert!(!holds(&text) && holds(&format!("{text} or extra == 'a'")));
    }
}
