//! From the JSON of an OCI layout or of `docker save` to one image's config and layers.

use std::collections::HashSet;
use std::path::Path;

use oci_spec::image::{ANNOTATION_REF_NAME, Descriptor, ImageConfiguration, ImageManifest};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::layer::ImageLayer;
use super::stream::verify;
use crate::read::input::{Entry, Files};
use crate::support::{ARCHIVE_NESTING, ErrorKind, ReadError, ReadResult, first_few};

/// Which of an archive's images is meant.
#[derive(Clone, Copy, Default)]
pub struct ManifestChoice<'a> {
    pub platform: Option<&'a str>,
    pub tag: Option<&'a str>,
}

/// An entry of `docker save`'s manifest.json.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Saved {
    config: String,
    repo_tags: Option<Vec<String>>,
    layers: Vec<String>,
}

/// An index. Docker writes `null` for the list of an image that has no tag.
#[derive(Deserialize)]
struct ManifestList {
    manifests: Option<Vec<Descriptor>>,
}

pub struct Candidate {
    pub config: ImageConfiguration,
    tags: Vec<String>,
    /// Their paths in the archive.
    config_path: String,
    layers: Vec<String>,
}

pub fn is_layout(files: &Files) -> bool {
    let has = |name: &str| files.is_file(Path::new("/").join(name).as_path());
    (has("index.json") && (has("oci-layout") || files.is_dir("/blobs".as_ref())))
        || json::<Vec<Saved>>(files, "manifest.json").is_ok()
}

pub fn naming(what: &str) -> impl Fn(ReadError) -> ReadError {
    move |error| error.kind.because(format!("{what}: {error}"))
}

/// A blob's name is its digest: `blobs/sha256/HEX`, `sha256:HEX`, `HEX.json` or `HEX.tar.gz`.
fn digest_in(path: &str) -> Option<String> {
    if let Some(digest) = path.strip_prefix("blobs/") {
        return Some(digest.replace('/', ":"));
    }
    let hex = path.strip_prefix("sha256:").or(path.strip_suffix(".json")).or(path.strip_suffix(".tar.gz"))?;
    (hex.len() == 64 && hex.bytes().all(|byte| byte.is_ascii_hexdigit())).then(|| format!("sha256:{hex}"))
}

fn blob_path(descriptor: &Descriptor) -> String {
    format!("blobs/{}/{}", descriptor.digest().algorithm(), descriptor.digest().digest())
}

fn require(files: &Files, path: &str) -> ReadResult<Entry> {
    let location = Path::new("/").join(path);
    if !files.exists(&location) {
        bail!(Corrupt, "it is missing");
    }
    files.file(&location, path)
}

fn json<T: DeserializeOwned>(files: &Files, path: &str) -> ReadResult<T> {
    let read = || {
        let bytes = require(files, path)?.read_metadata()?;
        verify(&bytes, digest_in(path).as_deref())?;
        serde_json::from_slice(&bytes)
            .map_err(|error| ErrorKind::Corrupt.because(format!("it is not valid: {error}")))
    };
    read().map_err(naming(path))
}

/// A signature or an attestation, which refers to an image.
fn is_artifact(descriptor: &Descriptor) -> bool {
    let mut annotations = descriptor.annotations().iter();
    // For an image, the type is that of its config.
    let has_own_type = descriptor.artifact_type().as_ref().is_some_and(|kind| {
        let kind = kind.to_string();
        !kind.ends_with("image.config.v1+json") && !kind.ends_with("container.image.v1+json")
    });
    has_own_type || annotations.any(|all| all.contains_key("io.containerd.manifest.subject"))
}

/// `docker save` keeps the whole index of an image of which it has one platform, so a manifest may be
/// missing.
fn of_index(
    files: &Files,
    (path, tags): (&str, &[String]),
    trail: (usize, &mut HashSet<(String, Vec<String>)>),
    found: &mut Vec<ReadResult<Candidate>>,
) -> ReadResult<()> {
    let (depth, seen) = trail;
    if depth > ARCHIVE_NESTING {
        bail!(PastLimit, "its indexes lie more than {ARCHIVE_NESTING} deep inside each other");
    }
    for descriptor in json::<ManifestList>(files, path)?.manifests.iter().flatten() {
        let names = descriptor
            .annotations()
            .iter()
            .flat_map(|all| [ANNOTATION_REF_NAME, "io.containerd.image.name"].map(|key| all.get(key)));
        let tags = if depth == 0 { Vec::from_iter(names.flatten().cloned()) } else { tags.to_vec() };
        let (path, kind) = (blob_path(descriptor), descriptor.media_type().to_string());
        // buildx's attestations have the platform `unknown/unknown`.
        let is_linux =
            descriptor.platform().as_ref().is_none_or(|platform| platform.os().to_string() == "linux");
        if !is_linux || is_artifact(descriptor) || !seen.insert((path.clone(), tags.clone())) {
            continue;
        }
        if kind.contains("index") || kind.contains("list") {
            of_index(files, (&path, &tags), (depth + 1, seen), found)?;
            continue;
        }
        let candidate = |manifest: ImageManifest| {
            let (config_path, layers) =
                (blob_path(manifest.config()), manifest.layers().iter().map(blob_path).collect());
            Ok(Candidate { config: json(files, &config_path)?, tags, config_path, layers })
        };
        let manifest = json::<ImageManifest>(files, &path);
        if !manifest.as_ref().is_ok_and(|manifest| manifest.artifact_type().is_some()) {
            found.push(manifest.and_then(candidate));
        }
    }
    Ok(())
}

fn candidates(files: &Files) -> ReadResult<Vec<Candidate>> {
    let mut found = Vec::new();
    if files.is_file("/index.json".as_ref()) {
        of_index(files, ("index.json", &[]), (0, &mut HashSet::new()), &mut found)?;
    }
    if found.is_empty() && files.is_file("/manifest.json".as_ref()) {
        found.extend(json::<Vec<Saved>>(files, "manifest.json")?.into_iter().map(|saved| {
            let (tags, layers) = (saved.repo_tags.unwrap_or_default(), saved.layers);
            Ok(Candidate { config: json(files, &saved.config)?, tags, config_path: saved.config, layers })
        }));
    }
    if found.iter().any(Result::is_ok) {
        found.retain(|each| !each.as_ref().is_err_and(|error| error.to_string().ends_with("it is missing")));
    }
    found.into_iter().collect()
}

impl Candidate {
    pub fn choose(files: &Files, choice: ManifestChoice) -> ReadResult<Self> {
        let (mut all, mut names) = (candidates(files)?, Vec::new());
        // crane leaves the platform empty in an image without a base.
        all.retain(|each| ["linux", ""].contains(&&*each.config.os().to_string()));
        names.extend(all.iter().map(Self::name));
        let has_tag = |each: &Self, tag: &str| {
            each.tags.iter().any(|own| {
                own == tag || own.ends_with(&format!(":{tag}")) || own.ends_with(&format!("/{tag}"))
            })
        };
        all.retain(|each| {
            choice.tag.is_none_or(|tag| has_tag(each, tag))
                && choice.platform.is_none_or(|platform| each.is_for(platform))
        });
        let (names, is_one) =
            (first_few(&names, 8), all.iter().all(|each| each.config_path == all[0].config_path));
        let how = if all.iter().all(|each| each.platform() == all[0].platform()) {
            "PATH:TAG"
        } else {
            "--platform"
        };
        match all.pop() {
            None if names.is_empty() => bail!(NothingToCheck, "it holds no image for Linux"),
            None => bail!(NothingToCheck, "it holds no such image, only {names}"),
            Some(only) if is_one => Ok(only),
            Some(_) => bail!(Undecided, "it holds several images: {names}. Choose one with {how}"),
        }
    }

    /// Such as `linux/arm64/v8`.
    pub fn platform(&self) -> String {
        let variant = self.config.variant().iter().map(|variant| format!("/{variant}"));
        format!("linux/{}{}", self.config.architecture(), String::from_iter(variant))
            .trim_end_matches('/')
            .into()
    }

    fn name(&self) -> String {
        self.tags.first().map_or(self.platform(), |tag| format!("{tag} for {}", self.platform()))
    }

    /// Also takes the machine alone, and as wheels name it.
    fn is_for(&self, platform: &str) -> bool {
        let wanted = platform.to_ascii_lowercase().replace("x86_64", "amd64").replace("aarch64", "arm64");
        let wanted = format!("linux/{}/", wanted.trim_start_matches("linux/").trim_end_matches("/v8"));
        format!("{}/", self.platform()).starts_with(&wanted)
    }

    /// The lowest first, each with its name for messages.
    pub fn layers(&self, files: &Files) -> ReadResult<Vec<(String, ImageLayer)>> {
        let diff_ids = self.config.rootfs().diff_ids();
        if diff_ids.len() != self.layers.len() {
            bail!(
                Corrupt,
                "its config lists {} layers, and its manifest {}",
                diff_ids.len(),
                self.layers.len()
            );
        }
        let layer = |(place, (path, diff_id)): (usize, (&String, &String))| {
            let name = format!("layer {} of {}, {path}", place + 1, diff_ids.len());
            let bytes = require(files, path).and_then(|entry| entry.open()).map_err(naming(&name))?.into();
            Ok((name, ImageLayer { bytes, digest: digest_in(path), diff_id: Some(diff_id.clone()) }))
        };
        self.layers.iter().zip(diff_ids).enumerate().map(layer).collect()
    }
}
