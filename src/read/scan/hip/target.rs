//! AMD's GPUs and the targets of its code objects, which are both written as LLVM's target IDs.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::read::scan::platform::{Library, Platform};
use crate::support::embedded;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AmdData {
    pub platform: Platform,
    pub libraries: Vec<Library>,
    generic: BTreeMap<String, Vec<String>>,
}

pub static TABLE: LazyLock<AmdData> = LazyLock::new(|| embedded(include_str!("../../../../data/amd.toml")));

/// The runtime compiles this for whichever GPU it finds.
pub(super) const SPIR_V: &str = "amdgcnspirv";
const FEATURES: [&str; 2] = ["sramecc", "xnack"];

/// Such as `gfx90a:xnack+`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AmdTarget {
    pub processor: String,
    /// Whether each of `FEATURES` is on. `None` fits either setting.
    features: [Option<bool>; 2],
}

impl AmdTarget {
    /// Takes any text, as a bundle has it.
    pub fn of(id: &str) -> Self {
        let setting = |feature| id.split(':').find_map(|part| Some(part.strip_prefix(feature)? == "+"));
        Self { processor: id.split(':').next().unwrap_or(id).into(), features: FEATURES.map(setting) }
    }

    /// The processors that a generic target stands for, or else its own.
    pub fn processors(&self) -> &[String] {
        TABLE.generic.get(&self.processor).map_or(std::slice::from_ref(&self.processor), Vec::as_slice)
    }

    /// Whether code for some of `targets` runs on this GPU, or on every GPU of this generic target.
    pub fn is_served_by<'a>(&self, targets: impl Iterator<Item = &'a Self> + Clone) -> bool {
        let has_features = |code: &&Self| {
            code.features.iter().zip(self.features).all(|(own, gpu)| own.zip(gpu).is_none_or(|(a, b)| a == b))
        };
        self.processors().iter().all(|processor| {
            let mut fitting = targets.clone().filter(has_features);
            fitting.any(|code| code.processor == SPIR_V || code.processors().contains(processor))
        })
    }
}

impl FromStr for AmdTarget {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let id = text.trim().to_ascii_lowercase();
        let target = Self::of(&id);
        let is_number =
            |digits: &str| (3..=4).contains(&digits.len()) && digits.bytes().all(|b| b.is_ascii_hexdigit());
        let is_feature =
            |part: &str| part.strip_suffix(['+', '-']).is_some_and(|name| FEATURES.contains(&name));
        let is_known = target.processor.strip_prefix("gfx").is_some_and(is_number)
            || TABLE.generic.contains_key(&target.processor);
        (is_known && id.split(':').skip(1).all(is_feature)).then_some(target).ok_or_else(|| {
            format!(
                "`{text}` is not one of AMD's GPU targets; write it as gfx942, gfx90a:xnack- or gfx11-generic"
            )
        })
    }
}

impl fmt::Display for AmdTarget {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.processor)?;
        let mut set = FEATURES.iter().zip(self.features).filter_map(|(name, is_on)| Some((name, is_on?)));
        set.try_for_each(|(name, is_on)| write!(formatter, ":{name}{}", if is_on { '+' } else { '-' }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_runs_on_its_processor_with_its_features() {
        for (code, runs, fails) in [
            ("gfx1100", "gfx1100", "gfx1101"),
            ("gfx90a", "gfx90a:sramecc+:xnack-", "gfx908"),
            ("gfx90a:xnack+", "gfx90a", "gfx90a:xnack-"),
            ("gfx11-generic", "gfx1153", "gfx1200"),
            ("gfx9-generic", "gfx90c", "gfx90a"),
            ("gfx1200 gfx1201", "gfx12-generic", "gfx11-generic"),
        ] {
            let code = Vec::from_iter(code.split(' ').map(AmdTarget::of));
            let is_served = |gpu: &str| gpu.parse::<AmdTarget>().unwrap().is_served_by(code.iter());
            assert!(is_served(runs) && !is_served(fails), "{code:?}");
        }
    }
}
