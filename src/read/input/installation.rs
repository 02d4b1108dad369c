//! How a distribution got into an environment, which says how to install it again.

use serde::Deserialize;

/// Empty for a package that is not installed.
#[derive(Default)]
pub struct Installation {
    /// The text of `INSTALLER`, such as `pip`.
    pub installer: Option<String>,
    /// pip was given its name. uv marks every distribution so, which says nothing.
    pub is_requested: bool,
    /// Where the distribution came from, if not from an index.
    pub direct_url: Option<DirectUrl>,
    pub conda: Option<CondaPackage>,
    /// The `.dist-info` of another version lies beside its own.
    pub has_stale_record: bool,
}

/// `direct_url.json`
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct DirectUrl {
    pub url: String,
    pub subdirectory: Option<String>,
    pub vcs_info: Option<VcsInfo>,
    pub dir_info: DirInfo,
}

#[derive(Deserialize)]
pub struct VcsInfo {
    pub vcs: String,
    pub commit_id: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct DirInfo {
    pub editable: bool,
}

/// From a record in `conda-meta`.
#[derive(Clone, Deserialize)]
pub struct CondaPackage {
    pub name: String,
    pub version: String,
    pub build: Option<String>,
    pub channel: Option<String>,
    /// Match specifications, such as `libblas >=3.9`.
    #[serde(default)]
    pub depends: Vec<String>,
}

impl CondaPackage {
    /// Each name with its match specification.
    pub fn dependencies(&self) -> impl Iterator<Item = (&str, &str)> {
        self.depends.iter().map(|whole| (whole.split(' ').next().unwrap_or_default(), whole.as_str()))
    }
}
