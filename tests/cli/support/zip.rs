//! Writes zip archives, including those that no zip library would.

use std::io::Write;

#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    Stored = 0,
    Deflate = 8,
    Bzip2 = 12,
}

#[derive(Clone)]
pub struct Member {
    pub name: String,
    pub method: u16,
    pub flags: u16,
    pub crc: u32,
    pub size: u64,
    pub stored: Vec<u8>,
    /// Writes no bytes of its own, and points at the first member's.
    pub overlaps: bool,
}

#[derive(Clone, Default)]
pub struct Zip {
    pub members: Vec<Member>,
    pub zip64: bool,
    pub descriptors: bool,
    pub comment: Vec<u8>,
}

impl Member {
    pub fn new(name: &str, content: impl AsRef<[u8]>) -> Self {
        Self::packed(name, content.as_ref(), Method::Deflate, 1)
    }

    pub fn packed(name: &str, content: &[u8], method: Method, level: u32) -> Self {
        const UTF8_NAME: u16 = 1 << 11;
        let mut stored = Vec::new();
        match method {
            Method::Stored => stored.extend(content),
            Method::Deflate => {
                flate2::write::DeflateEncoder::new(&mut stored, flate2::Compression::new(level))
                    .write_all(content)
                    .unwrap()
            }
            Method::Bzip2 => bzip2::write::BzEncoder::new(&mut stored, bzip2::Compression::new(level))
                .write_all(content)
                .unwrap(),
        }
        let (crc, size) = (crc32fast::hash(content), content.len() as u64);
        Self {
            name: name.into(),
            method: method as u16,
            flags: UTF8_NAME,
            crc,
            size,
            stored,
            overlaps: false,
        }
    }
}

/// Appends little-endian numbers, each with its width in bytes.
pub fn put(out: &mut Vec<u8>, fields: &[(u64, usize)]) {
    fields.iter().for_each(|&(value, width)| out.extend(&value.to_le_bytes()[..width]));
}

impl Zip {
    pub fn wheel(members: &[(&str, Vec<u8>)]) -> Self {
        let members = members.iter().map(|(name, content)| Member::new(name, content)).collect();
        Self { members, ..Self::default() }.with_metadata("demo-1.0-py3-none-linux_x86_64.whl", &[])
    }

    pub fn with_metadata(mut self, file_name: &str, requirements: &[&str]) -> Self {
        let tag = file_name.trim_end_matches(".whl").splitn(3, '-').last().unwrap();
        let requires: String = requirements.iter().map(|line| format!("Requires-Dist: {line}\n")).collect();
        let names = self.members.iter().map(|member| member.name.as_str());
        let names = names.chain(["demo-1.0.dist-info/METADATA", "demo-1.0.dist-info/WHEEL"]);
        let record: String = names.map(|name| format!("{name},,\n")).collect();
        self.members.extend([
            Member::new(
                "demo-1.0.dist-info/METADATA",
                format!("Metadata-Version: 2.1\nName: demo\nVersion: 1.0\n{requires}"),
            ),
            Member::new(
                "demo-1.0.dist-info/WHEEL",
                format!("Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n"),
            ),
            Member::new("demo-1.0.dist-info/RECORD", record),
        ]);
        self
    }

    pub fn build(&self) -> Vec<u8> {
        const DEFERRED: u64 = u32::MAX as u64;
        let (mut out, mut directory) = (Vec::new(), Vec::new());
        for member in &self.members {
            let offset = if member.overlaps { 0 } else { out.len() as u64 };
            let (crc, stored, size) = (u64::from(member.crc), member.stored.len() as u64, member.size);
            let narrow = |value| if self.zip64 { DEFERRED } else { value };
            let flags = u64::from(member.flags) | u64::from(self.descriptors) << 3;
            let header = |out: &mut Vec<u8>, known: u64, extra: u64| {
                put(
                    out,
                    &[(45, 2), (flags, 2), (member.method.into(), 2), (0, 2), (0x21, 2), (crc * known, 4)],
                );
                put(
                    out,
                    &[(narrow(stored * known), 4), (narrow(size * known), 4), (member.name.len() as u64, 2)],
                );
                put(out, &[(if self.zip64 { extra } else { 0 }, 2)]);
            };
            if !member.overlaps {
                out.extend(b"PK\x03\x04");
                header(&mut out, u64::from(!self.descriptors), 20);
                out.extend(member.name.as_bytes());
                if self.zip64 {
                    put(&mut out, &[(1, 2), (16, 2), (size, 8), (stored, 8)]);
                }
                out.extend(&member.stored);
                if self.descriptors {
                    let width = if self.zip64 { 8 } else { 4 };
                    put(&mut out, &[(0x0807_4b50, 4), (crc, 4), (stored, width), (size, width)]);
                }
            }
            directory.extend(b"PK\x01\x02\x2d\x03");
            header(&mut directory, 1, 28);
            put(&mut directory, &[(0, 6), (0o100755 << 16, 4), (narrow(offset), 4)]);
            directory.extend(member.name.as_bytes());
            if self.zip64 {
                put(&mut directory, &[(1, 2), (24, 2), (size, 8), (stored, 8), (offset, 8)]);
            }
        }
        let (count, size, start) = (self.members.len() as u64, directory.len() as u64, out.len() as u64);
        out.extend(directory);
        if self.zip64 {
            put(
                &mut out,
                &[
                    (0x0606_4b50, 4),
                    (44, 8),
                    (45, 2),
                    (45, 2),
                    (0, 8),
                    (count, 8),
                    (count, 8),
                    (size, 8),
                    (start, 8),
                ],
            );
            put(&mut out, &[(0x0706_4b50, 4), (0, 4), (start + size, 8), (1, 4)]);
        }
        let (count, start) = if self.zip64 { (0xffff, DEFERRED) } else { (count, start) };
        put(
            &mut out,
            &[
                (0x0605_4b50, 4),
                (0, 4),
                (count, 2),
                (count, 2),
                (size, 4),
                (start, 4),
                (self.comment.len() as u64, 2),
            ],
        );
        out.extend(&self.comment);
        out
    }
}
