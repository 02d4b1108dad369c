//! A package's name, version, tags and requirements.

use std::ops::RangeInclusive;

use itertools::{Itertools, iproduct};
use pep508_rs::PackageName;
use pep508_rs::pep440_rs::{Version, VersionSpecifiers};

use super::entry::Entry;
use super::wheel::{WheelName, dist_info_files};
use crate::support::{ReadResult, Unchecked, file_name};

/// For other systems: the prefix of the platform tag, and the system's name with an article.
const OTHER_SYSTEMS: [(&str, &str); 5] = [
    ("win", "a Windows"),
    ("macosx", "a macOS"),
    ("android", "an Android"),
    ("ios", "an iOS"),
    ("pyodide", "a Pyodide"),
];

/// Empty for a folder or a single file.
#[derive(Clone, Default)]
pub struct Metadata {
    pub format: Option<MetadataFormat>,
    pub name: Option<String>,
    pub version: Option<String>,
    /// What a wheel's file name says. Publishers add a label such as `+cu128` there, and often not in
    /// METADATA.
    pub file_name: Option<WheelName>,
    /// WHEEL's `Generator`.
    pub generator: Option<String>,
    pub tags: Vec<Tag>,
    pub requirements: Vec<String>,
    pub requires_python: Option<String>,
    /// The one Python and machine of the environment that has the package, which then decide its markers.
    pub installed_for: Option<Tag>,
}

/// Where a package's metadata comes from.
#[derive(Clone, Copy, PartialEq)]
pub enum MetadataFormat {
    /// A `.dist-info` folder, in a wheel or installed.
    DistInfo,
    /// An `.egg-info` folder, as `setup.py` and Linux distributions leave.
    EggInfo,
    /// A record in `conda-meta`.
    Conda,
}

#[derive(Clone)]
pub struct Tag {
    pub python: String,
    pub abi: String,
    pub platform: String,
}

impl Tag {
    /// The minors of Python 3 that the tag allows. An open end is cut off at the releases in use.
    pub fn minors(&self) -> RangeInclusive<u32> {
        const OLDEST: u32 = 8;
        const NEWEST: u32 = 20;
        let digits = self.python.trim_start_matches(char::is_alphabetic).strip_prefix('3');
        let is_floor = self.abi.starts_with("abi3") || self.python.starts_with("py");
        match digits.and_then(|digits| digits.parse().ok()) {
            Some(minor) if is_floor => minor..=NEWEST.max(minor),
            Some(minor) => minor..=minor,
            None => OLDEST..=NEWEST,
        }
    }

    pub fn machine(&self) -> Option<&'static str> {
        machine_of(&self.platform)
    }

    /// The implementations that it allows, as markers spell them.
    pub fn implementations(&self) -> &'static [&'static str] {
        match self.python.trim_end_matches(char::is_numeric) {
            "cp" => &["CPython"],
            "pp" => &["PyPy"],
            "graalpy" => &["GraalVM"],
            _ => &["CPython", "PyPy"],
        }
    }
}

impl Metadata {
    pub fn from_dist_info(name: &str, entries: &[Entry], unchecked: &mut Unchecked) -> Self {
        // Installers go by the file name, so its project and tags win where it has any.
        let named = WheelName::parse(file_name(name), is_known_platform);
        let is_foreign =
            |entry: &&Entry| !named.as_ref().is_some_and(|named| belongs_to(entry, &named.project));
        let dist_info = |wanted| dist_info_files(entries, wanted).min_by_key(is_foreign);
        let mut headers = |entry: Option<&Entry>| {
            entry.map_or_else(Vec::new, |entry| {
                read_headers(entry).unwrap_or_else(|error| {
                    unchecked.refuse(name, Some(&entry.path), error);
                    Vec::new()
                })
            })
        };
        let values = |headers: &[(String, String)], key: &str| -> Vec<String> {
            headers.iter().filter(|(found, _)| found == key).map(|(_, value)| value.clone()).collect()
        };
        let (wheel_file, metadata_file) = (dist_info("WHEEL"), dist_info("METADATA"));
        let metadata = headers(metadata_file);
        let wheel = headers(wheel_file);

        Self {
            format: wheel_file.or(metadata_file).map(|_| MetadataFormat::DistInfo),
            name: values(&metadata, "name").pop().or_else(|| Some(named.as_ref()?.project.clone())),
            version: values(&metadata, "version").pop(),
            tags: match &named {
                Some(named) => expand(&named.tags),
                None => values(&wheel, "tag").iter().flat_map(|tags| expand(tags)).collect(),
            },
            file_name: named,
            generator: values(&wheel, "generator").pop(),
            requirements: values(&metadata, "requires-dist"),
            requires_python: values(&metadata, "requires-python").pop(),
            installed_for: None,
        }
    }

    /// From an `.egg-info` folder's PKG-INFO.
    pub fn from_pkg_info(entry: &Entry) -> ReadResult<Self> {
        let headers = read_headers(entry)?;
        let values = |key: &'static str| {
            headers.iter().filter(move |(found, _)| found == key).map(|(_, value)| value.clone())
        };
        let (name, version, requirements) =
            (values("name").next(), values("version").next(), values("requires-dist").collect());
        Ok(Self { format: Some(MetadataFormat::EggInfo), name, version, requirements, ..Self::default() })
    }

    /// The name as installers compare it.
    pub fn project(&self) -> Option<String> {
        let name = self.name.as_ref()?;
        Some(name.parse::<PackageName>().map_or_else(|_| name.to_lowercase(), |name| name.to_string()))
    }

    /// The version's numbers alone, as in 2.8.0 for `2.8.0rc1+cpu`.
    pub fn release(&self) -> Option<pep508_rs::pep440_rs::Version> {
        Some(self.version.as_ref()?.parse::<pep508_rs::pep440_rs::Version>().ok()?.only_release())
    }

    /// Whether `Requires-Python` allows some release of Python 3.`minor`.
    pub fn allows_python(&self, minor: u32) -> bool {
        let allowed = self
            .requires_python
            .as_ref()
            .and_then(|text| text.trim_end_matches(',').parse::<VersionSpecifiers>().ok());
        let releases = [0, 99].map(|patch| Version::new([3, minor.into(), patch]));
        allowed.is_none_or(|allowed| releases.iter().any(|release| allowed.contains(release)))
    }

    pub fn platforms(&self) -> Vec<&str> {
        self.tags.iter().map(|tag| tag.platform.as_str()).sorted().dedup().collect()
    }

    /// The Linux tags that PyPI does not take. Of those without a policy, it takes only two, for 32-bit ARM.
    pub fn refused_by_pypi(&self) -> impl Iterator<Item = &str> {
        let is_refused =
            |tag: &&str| tag.starts_with("linux_") && !["linux_armv6l", "linux_armv7l"].contains(tag);
        self.platforms().into_iter().filter(is_refused)
    }

    /// The machines that the Linux tags name.
    pub fn machines(&self) -> Vec<&str> {
        self.tags.iter().filter_map(Tag::machine).sorted().dedup().collect()
    }

    /// The glibc of the oldest manylinux tag.
    pub fn glibc(&self) -> Option<(u32, u32)> {
        self.platforms().into_iter().filter_map(glibc_of).min()
    }

    /// The oldest Python of its `abi3` tags.
    pub fn stable_abi(&self) -> Option<(u32, u32)> {
        let stable = self.tags.iter().filter(|tag| tag.abi.starts_with("abi3"));
        stable.filter_map(|tag| Some((3, tag.python.strip_prefix("cp3")?.parse().ok()?))).min()
    }

    pub fn is_musl(&self) -> bool {
        self.glibc().is_none() && self.tags.iter().any(|tag| tag.platform.starts_with("musllinux"))
    }

    /// The system that the wheel is for, when no tag allows Linux.
    pub fn other_system(&self) -> Option<&'static str> {
        let all =
            |prefix| !self.tags.is_empty() && self.tags.iter().all(|tag| tag.platform.starts_with(prefix));
        OTHER_SYSTEMS.into_iter().find_map(|(prefix, name)| all(prefix).then_some(name))
    }
}

/// Whether a file lies in the `.dist-info` folder of this project.
fn belongs_to(entry: &Entry, project: &str) -> bool {
    let normalised = |name: &str| name.parse::<PackageName>().ok();
    normalised(project).is_some() && entry.path.split('-').next().and_then(normalised) == normalised(project)
}

fn is_known_platform(tag: &str) -> bool {
    let is_plain = tag.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let is_other = OTHER_SYSTEMS.iter().any(|(prefix, _)| tag.starts_with(prefix));
    is_plain && (tag == "any" || is_other || machine_of(tag).is_some())
}

fn expand(tags: &str) -> Vec<Tag> {
    let [pythons, abis, platforms] = tags.trim().splitn(3, '-').collect::<Vec<_>>()[..] else {
        return vec![];
    };
    let all = iproduct!(platforms.split('.'), abis.split('.'), pythons.split('.'));
    all.take(1024)
        .map(|(platform, abi, python)| Tag {
            python: python.into(),
            abi: abi.into(),
            platform: platform.into(),
        })
        .collect()
}

/// The machine of a Linux platform tag, by the name that `elf::Elf::machine` gives it.
fn machine_of(platform: &str) -> Option<&'static str> {
    const MACHINES: [&str; 8] =
        ["x86_64", "aarch64", "i686", "ppc64le", "ppc64", "s390x", "riscv64", "loongarch64"];
    let aliases =
        [("i386", "i686"), ("armv6l", "arm"), ("armv7l", "arm"), ("armv8l", "arm"), ("sbsa", "aarch64")];
    let mut names = MACHINES.into_iter().map(|name| (name, name)).chain(aliases);
    names.find(|(suffix, _)| platform.contains("linux") && platform.ends_with(suffix)).map(|(_, name)| name)
}

fn glibc_of(platform: &str) -> Option<(u32, u32)> {
    let mut parts = platform.strip_prefix("manylinux")?.split('_');
    match parts.next()? {
        "1" => Some((2, 5)),
        "2010" => Some((2, 12)),
        "2014" => Some((2, 17)),
        _ => Some((parts.next()?.parse().ok()?, parts.next()?.parse().ok()?)),
    }
}

/// The `Key: value` lines before the first blank one, keys in lower case.
fn read_headers(entry: &Entry) -> ReadResult<Vec<(String, String)>> {
    let bytes = entry.read_metadata()?;
    let mut rest = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    rest = &rest[rest.iter().take_while(|byte| **byte == b' ').count()..];
    let mut headers = Vec::new();
    // `parse_headers` would refuse a description that starts with a lone CR.
    while let Some((header, length)) =
        mailparse::parse_header(rest).ok().filter(|_| !b"\r\n".contains(&rest[0]))
    {
        headers.push((header.get_key().to_ascii_lowercase(), header.get_value().trim().into()));
        rest = &rest[length..];
    }
    Ok(headers)
}
