//! What a wheel's name says about its build: `+cu128`, `_cu12`, `+cpu`, `+rocm7.1`, `torch2.8`,
//! `cxx11abiTRUE`.

use crate::read::input::Metadata;
use crate::read::scan::Vendor;

#[derive(Clone, Default)]
pub struct Variant {
    pub labels: Vec<Label>,
}

#[derive(Clone)]
pub struct Label {
    /// As it is written.
    pub text: String,
    pub claim: Claim,
    /// It is a word of the project's name, which also fits a package without GPU code of its own.
    pub is_in_project: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Claim {
    Toolkit {
        vendor: Vendor,
        major: u32,
        minor: Option<u32>,
    },
    Cpu,
    /// The minor releases that it may stand for: `torch210` is 2.10 or 2.1.0.
    Torch(Vec<String>),
    Cxx11Abi(bool),
}

impl Claim {
    /// Whether both are about one thing, and say so differently that users choose between them.
    pub fn excludes(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Toolkit { vendor, major, .. }, Self::Toolkit { vendor: theirs, major: number, .. }) => {
                (vendor, major) != (theirs, number)
            }
            (Self::Toolkit { .. }, Self::Cpu) | (Self::Cpu, Self::Toolkit { .. }) => true,
            (Self::Torch(own), Self::Torch(theirs)) => !own.iter().any(|minor| theirs.contains(minor)),
            (Self::Cxx11Abi(own), Self::Cxx11Abi(theirs)) => own != theirs,
            _ => false,
        }
    }
}

impl Variant {
    pub fn of(metadata: &Metadata) -> Self {
        let named = metadata.file_name.as_ref();
        let versions = named.map(|named| &named.version).into_iter().chain(&metadata.version);
        let local = versions.filter_map(|version| Some(version.split_once('+')?.1)).next();
        let others = named.into_iter().flat_map(|named| named.build_tag.iter().chain(&named.variant_label));
        let texts = local.into_iter().chain(others.map(String::as_str));
        let mut labels = Vec::from_iter(texts.flat_map(|text| Self::of_label(text).labels));
        let of_project = metadata.name.iter().flat_map(|name| Self::of_label(name).labels);
        labels.extend(of_project.map(|label| Label { is_in_project: true, ..label }));
        Self { labels }
    }

    pub fn of_label(text: &str) -> Self {
        let (lower, mut labels, mut start) = (text.to_ascii_lowercase(), Vec::new(), 0);
        while start < lower.len() {
            let rest = &lower[start..];
            let Some((claim, after)) = claim_at(rest) else {
                // A label starts a word, or follows a number or another label.
                start +=
                    rest.find(|c: char| !c.is_alphabetic()).filter(|end| *end > 0).unwrap_or_else(|| {
                        rest.chars().next().filter(|c| !c.is_alphabetic()).map_or(rest.len(), char::len_utf8)
                    });
                continue;
            };
            let end = lower.len() - after.len();
            labels.push(Label { text: text[start..end].into(), claim, is_in_project: false });
            start = end;
        }
        Self { labels }
    }

    pub fn claims(&self) -> impl Iterator<Item = &Claim> {
        self.labels.iter().map(|label| &label.claim)
    }

    pub fn major(&self, wanted: Vendor) -> Option<u32> {
        self.claims().find_map(|claim| match claim {
            Claim::Toolkit { vendor, major, .. } if *vendor == wanted => Some(*major),
            _ => None,
        })
    }
}

/// The claim that a text in lower case starts with, and the text after it.
fn claim_at(text: &str) -> Option<(Claim, &str)> {
    let toolkit = |vendor: Vendor| {
        let rest = vendor.platform().labels.iter().find_map(|word| text.strip_prefix(word))?;
        let (major, minor, rest) = toolkit_version(rest, vendor)?;
        Some((Claim::Toolkit { vendor, major, minor }, rest))
    };
    let abis = [("true", true), ("1", true), ("false", false), ("0", false)];
    let abi =
        |(word, is_on)| Some((Claim::Cxx11Abi(is_on), text.strip_prefix("cxx11abi")?.strip_prefix(word)?));
    let cpu = text
        .strip_prefix("cpu")
        .filter(|rest| !rest.starts_with(char::is_alphabetic) || claim_at(rest).is_some());
    (Vendor::ALL.into_iter().find_map(toolkit))
        .or_else(|| abis.into_iter().find_map(abi))
        .or_else(|| torch_version(text.strip_prefix("torch").or(text.strip_prefix("pt"))?))
        .or(cpu.map(|rest| (Claim::Cpu, rest)))
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()))
}

/// `128`, `12`, `-12`, `12.8` or `7_1`. A number that is no major of the vendor's has its minor as the last
/// digit.
fn toolkit_version(text: &str, vendor: Vendor) -> Option<(u32, Option<u32>, &str)> {
    const SEPARATORS: [char; 3] = ['.', '_', '-'];
    let [oldest, newest] = vendor.platform().majors;
    let (digits, rest) = split_digits(text.strip_prefix(SEPARATORS).unwrap_or(text));
    let number: u32 = digits.parse().ok()?;
    let (major, minor, rest) = match rest.strip_prefix(SEPARATORS).map(split_digits) {
        _ if number > newest => (number / 10, Some(number % 10), rest),
        Some((minor, after)) if minor.len() == 1 => (number, minor.parse().ok(), after),
        _ => (number, None, rest),
    };
    (oldest..=newest).contains(&major).then_some((major, minor, rest))
}

/// `2.8`, `28`, `210` or `2100`.
fn torch_version(text: &str) -> Option<(Claim, &str)> {
    let (digits, rest) = split_digits(text);
    let (major, tail) = digits.split_at_checked(1).filter(|(major, _)| *major != "0")?;
    let (minors, rest) = match tail.len() {
        0 => {
            let (minor, after) = split_digits(rest.strip_prefix('.')?);
            (vec![minor], after)
        }
        1 => (vec![tail], rest),
        2 => (vec![tail, &tail[..1]], rest),
        3 => (vec![&tail[..2]], rest),
        _ => return None,
    };
    let releases = Vec::from_iter(
        minors.iter().filter(|minor| !minor.is_empty()).map(|minor| format!("{major}.{minor}")),
    );
    (!releases.is_empty()).then_some((Claim::Torch(releases), rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_are_read_as_publishers_write_them() {
        let toolkit = |vendor| move |major, minor| Claim::Toolkit { vendor, major, minor };
        let [cuda, rocm] = Vendor::ALL.map(toolkit);
        let torch = |minors: &[&str]| Claim::Torch(minors.iter().map(|minor| minor.to_string()).collect());
        for (text, claims) in [
            ("cu12torch2.8cxx11abiTRUE", vec![cuda(12, None), torch(&["2.8"]), Claim::Cxx11Abi(true)]),
            ("pt210cu130", vec![torch(&["2.10", "2.1"]), cuda(13, Some(0))]),
            ("cu128.20250101", vec![cuda(12, Some(8))]),
            ("g1a2b3c.cuda12.4", vec![cuda(12, Some(4))]),
            ("torch2.8.0cpu", vec![torch(&["2.8"]), Claim::Cpu]),
            ("rocm6.2.4", vec![rocm(6, Some(2))]),
            ("cupy-rocm-7-0", vec![rocm(7, Some(0))]),
            ("jax_rocm60_plugin", vec![rocm(6, Some(0))]),
            ("cupy_cuda12x", vec![cuda(12, None)]),
            ("mlx-cuda-12", vec![cuda(12, None)]),
            ("nvidia-cuda-runtime-cu11", vec![cuda(11, None)]),
            ("cu2qu torch2trt py-cpuinfo ecu12 gpt2 é", vec![]),
        ] {
            assert_eq!(Vec::from_iter(Variant::of_label(text).claims().cloned()), claims, "{text}");
        }
    }
}
