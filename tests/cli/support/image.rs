//! Container images, written member by member.

use std::io::Write;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tar::{EntryType, Header};

#[derive(Clone, Default)]
pub struct Layer(Vec<u8>);

impl Layer {
    /// Names are written as they are, which the tar crate's own setters refuse.
    pub fn with(self, kind: EntryType, path: &str, target: &str, content: &[u8]) -> Self {
        self.with_mode(kind, path, target, content, 0o755)
    }

    pub fn with_mode(mut self, kind: EntryType, path: &str, target: &str, content: &[u8], mode: u32) -> Self {
        for (long, text) in [(EntryType::GNULongName, path), (EntryType::GNULongLink, target)] {
            if text.len() > 99 {
                self = self.with(long, "long", "", text.as_bytes());
            }
        }
        let mut header = Header::new_gnu();
        let old = header.as_old_mut();
        for (field, text) in [(&mut old.name, path), (&mut old.linkname, target)] {
            field.iter_mut().zip(text.bytes().take(99)).for_each(|(place, byte)| *place = byte);
        }
        header.set_entry_type(kind);
        header.set_size(content.len() as u64);
        header.set_mode(mode);
        header.set_uid(0);
        header.set_gid(0);
        header.set_cksum();
        self.0.extend(header.as_bytes().iter().chain(content));
        self.0.resize(self.0.len().next_multiple_of(512), 0);
        self
    }

    pub fn file(self, path: &str, content: impl AsRef<[u8]>) -> Self {
        self.with(EntryType::Regular, path, "", content.as_ref())
    }

    pub fn link(self, path: &str, target: &str) -> Self {
        self.with(EntryType::Symlink, path, target, &[])
    }

    pub fn tar(&self) -> Vec<u8> {
        [&self.0[..], &[0; 1024]].concat()
    }
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn hex_digest(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// An OCI layout with gzip layers.
#[derive(Clone, Default)]
pub struct Layout {
    pub files: Vec<(String, Vec<u8>)>,
    manifests: Vec<Value>,
}

impl Layout {
    fn blob(&mut self, kind: &str, bytes: Vec<u8>) -> Value {
        let (hex, size) = (hex_digest(&bytes), bytes.len());
        self.files.push((format!("blobs/sha256/{hex}"), bytes));
        let kind = format!("application/vnd.oci.image.{kind}");
        json!({ "mediaType": kind, "digest": format!("sha256:{hex}"), "size": size })
    }

    pub fn with(mut self, architecture: &str, config: Value, layers: &[Layer]) -> Self {
        let ids = Vec::from_iter(layers.iter().map(|layer| format!("sha256:{}", hex_digest(&layer.tar()))));
        let layers =
            Vec::from_iter(layers.iter().map(|layer| self.blob("layer.v1.tar+gzip", gzip(&layer.tar()))));
        let rootfs = json!({ "type": "layers", "diff_ids": ids });
        let config =
            json!({ "architecture": architecture, "os": "linux", "config": config, "rootfs": rootfs });
        let config = self.blob("config.v1+json", config.to_string().into());
        let manifest = json!({ "schemaVersion": 2, "config": config, "layers": layers });
        let manifest = self.blob("manifest.v1+json", manifest.to_string().into());
        self.manifests.push(manifest);
        self
    }

    pub fn tar(&self) -> Vec<u8> {
        let index = json!({ "schemaVersion": 2, "manifests": self.manifests }).to_string();
        let start = Layer::default().file("oci-layout", "{}").file("index.json", index);
        self.files.iter().fold(start, |tar, (path, bytes)| tar.file(path, bytes)).tar()
    }
}
