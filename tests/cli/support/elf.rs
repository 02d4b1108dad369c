//! Writes small x86-64 shared objects that ld.so really loads, and that a test can then spoil.

use super::zip::put;

pub const NEEDED: u64 = 1;
pub const HASH: u64 = 4;
pub const STRTAB: u64 = 5;
pub const STRSZ: u64 = 10;
pub const SONAME: u64 = 14;
pub const RPATH: u64 = 15;
pub const RUNPATH: u64 = 29;
/// Where the hash table, which holds the symbol count, is written.
pub const HASH_OFFSET: usize = 64 + 3 * 56;

#[derive(Clone, Default)]
pub struct Elf {
    pub is_aarch64: bool,
    /// Dynamic entries whose value is a string.
    pub names: Vec<(u64, Vec<u8>)>,
    /// Dynamic entries that come last, and so win.
    pub numbers: Vec<(u64, u64)>,
    pub exports: Vec<String>,
    pub imports: Vec<String>,
    /// Bytes between the tables and the dynamic section, where code would be.
    pub body: Vec<u8>,
}

impl Elf {
    /// Gets `absolute-search-path`, and nothing else.
    pub fn faulty() -> Self {
        Self::default().with(RUNPATH, "/build/lib")
    }

    pub fn with(mut self, tag: u64, text: impl AsRef<[u8]>) -> Self {
        self.names.push((tag, text.as_ref().into()));
        self
    }

    pub fn with_number(mut self, tag: u64, value: u64) -> Self {
        self.numbers.push((tag, value));
        self
    }

    pub fn build(&self) -> Vec<u8> {
        let (head, tail) = self.around(self.body.len() as u64);
        [head, self.body.clone(), tail].concat()
    }

    /// What comes before and after a body of this size.
    pub fn around(&self, body_size: u64) -> (Vec<u8>, Vec<u8>) {
        let mut strings = vec![0];
        let mut string = |text: &[u8]| {
            strings.extend(text.iter().chain(&[0]));
            (strings.len() - text.len() - 1) as u64
        };
        let mut entries: Vec<_> = self.names.iter().map(|(tag, text)| (*tag, string(text))).collect();
        let count = (1 + self.exports.len() + self.imports.len()) as u64;
        let mut tables = Vec::new();
        put(&mut tables, &[(1, 4), (count, 4)]);
        tables.resize((12 + 4 * count as usize).next_multiple_of(8), 0);
        let symbols_at = (HASH_OFFSET + tables.len()) as u64;
        tables.extend([0; 24]);
        for (name, section) in
            self.imports.iter().map(|name| (name, 0)).chain(self.exports.iter().map(|name| (name, 1)))
        {
            put(&mut tables, &[(string(name.as_bytes()), 4), (0x12, 2), (section, 2), (0, 8), (64, 8)]);
        }
        let strings_at = (HASH_OFFSET + tables.len()) as u64;
        entries.extend([
            (HASH, HASH_OFFSET as u64),
            (6, symbols_at),
            (11, 24),
            (STRTAB, strings_at),
            (STRSZ, strings.len() as u64),
        ]);
        entries.extend(self.numbers.iter().chain(&[(0, 0)]));
        tables.extend(strings);

        let body_end = (HASH_OFFSET + tables.len()) as u64 + body_size;
        let (dynamic_at, dynamic_size) = (body_end.next_multiple_of(8), 16 * entries.len() as u64);
        let mut tail = vec![0; (dynamic_at - body_end) as usize];
        entries.iter().for_each(|&(tag, value)| put(&mut tail, &[(tag, 8), (value, 8)]));
        let mut head = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
        let machine = if self.is_aarch64 { 183 } else { 62 };
        put(
            &mut head,
            &[
                (3, 2),
                (machine, 2),
                (1, 4),
                (0, 8),
                (64, 8),
                (0, 8),
                (0, 4),
                (64, 2),
                (56, 2),
                (3, 2),
                (0, 6),
            ],
        );
        for (kind, at, size, alignment) in [
            (1, 0, dynamic_at + dynamic_size, 65536),
            (2, dynamic_at, dynamic_size, 8),
            (0x6474_e551, 0, 0, 16),
        ] {
            put(
                &mut head,
                &[(kind, 4), (6, 4), (at, 8), (at, 8), (at, 8), (size, 8), (size, 8), (alignment, 8)],
            );
        }
        head.extend(tables);
        (head, tail)
    }
}

/// Clears a 32- or 64-bit file's reference to its section headers, as sstrip does.
pub fn without_section_headers(mut file: Vec<u8>) -> Vec<u8> {
    let (offset, counts) = if file[4] == 2 { (40..48, 60..64) } else { (32..36, 48..52) };
    file[offset].fill(0);
    file[counts].fill(0);
    file
}
