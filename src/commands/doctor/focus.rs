//! Narrows `doctor` to the faults that a log shows.

use crate::commands::why::Explanation;
use crate::engine::imports::{Fault, FaultKind};
use crate::read::model::{Finding, Stops, split_version};
use crate::support::{Choice, LibraryName};

#[derive(Clone, Copy)]
pub struct Focus<'a>(pub &'a [Explanation]);

impl Explanation {
    /// The thing that is missing. Beside a symbol or a version, a library is only where it was sought.
    fn missing(&self) -> Option<&str> {
        let version = self.captured.version.as_ref().filter(|_| self.captured.library.is_some());
        self.captured.symbol.as_ref().or(version).or(self.captured.library.as_ref()).map(String::as_str)
    }

    /// A front library tries its part under several numbers, and a stem is searched for without one.
    fn is_about(&self, name: &str) -> bool {
        self.missing().is_some_and(|missing| {
            let (own, other) = (LibraryName::parse(missing), LibraryName::parse(name));
            let is_alike =
                own.stem == other.stem && (own.major() == other.major() || other.major().is_none());
            missing == name || (missing.contains(".so") && is_alike)
        })
    }

    fn is_caused_by(&self, fault: &Fault) -> bool {
        // A fault has only the newest version that is missing, and the loader names the first.
        let family = |version| split_version(version).0;
        let versions = self.captured.version.as_deref().zip(fault.wanted.as_deref());
        self.fault.as_deref() == Some(fault.kind.name())
            || (fault.kind == FaultKind::SymbolVersion
                && versions.is_some_and(|(a, b)| family(a) == family(b)))
            || fault.names.iter().any(|name| self.is_about(name))
    }
}

impl Focus<'_> {
    pub fn has(self, finding: &Finding, faults: &[Fault]) -> bool {
        self.0.iter().any(|each| match (finding.effect.fault, each.missing()) {
            (Some(_), None) if finding.effect.stops == Some(Stops::Gpu) => each.rule == finding.rule,
            (Some(index), _) => each.is_caused_by(&faults[index]),
            (None, Some(_)) => each.is_about(&finding.subject),
            (None, None) => each.rule == finding.rule,
        })
    }
}
