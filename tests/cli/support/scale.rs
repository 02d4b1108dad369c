//! Wheels far beyond the usual size, each with one absolute RUNPATH where it is hardest to reach.

use flate2::{Compress, Compression, FlushCompress};

use super::elf::{Elf, NEEDED, RUNPATH, SONAME};
use super::zip::{Member, Method, Zip};

fn wheel(members: Vec<Member>) -> Vec<u8> {
    Zip { members, zip64: true, ..Zip::default() }.build()
}

/// Deflates one MiB once, and repeats it.
pub fn large_member(mebibytes: u64) -> Vec<u8> {
    let deflate = |bytes: &[u8], flush| {
        let mut out = Vec::with_capacity(bytes.len() + 1024);
        Compress::new(Compression::best(), false).compress_vec(bytes, &mut out, flush).unwrap();
        out
    };
    let (zeros, (head, tail)) = (vec![0; 1 << 20], Elf::faulty().around(mebibytes << 20));
    let mut crc = crc32fast::Hasher::new();
    crc.update(&head);
    (0..mebibytes).for_each(|_| crc.update(&zeros));
    crc.update(&tail);
    let body = deflate(&zeros, FlushCompress::Full).repeat(mebibytes as usize);
    let stored = [deflate(&head, FlushCompress::Full), body, deflate(&tail, FlushCompress::Finish)].concat();
    let size = (head.len() + tail.len()) as u64 + (mebibytes << 20);
    wheel(vec![Member { crc: crc.finalize(), size, stored, ..Member::new("demo/ext.so", []) }])
}

pub fn many_members(count: u64) -> Vec<u8> {
    let text = Member::new("", "print('hello')\n");
    let texts = (0..count)
        .map(|number| Member { name: format!("demo/{}/{number}.py", number % 100), ..text.clone() });
    wheel(texts.chain([Member::new("demo/ext.so", Elf::faulty().build())]).collect())
}

/// Half form one long cycle with shortcuts, and each of the rest is a root that loads all of those.
pub fn many_libraries(count: u64) -> Vec<u8> {
    let library = |number: u64| {
        let name = format!("lib{number}.so");
        let mut elf = Elf::default()
            .with(SONAME, &name)
            .with(RUNPATH, if number == 0 { "$ORIGIN:/build/lib" } else { "$ORIGIN" });
        for step in [1, 7, 31] {
            elf = elf.with(NEEDED, format!("lib{}.so", (number + step) % (count / 2)));
        }
        Member::packed(&format!("demo/{name}"), &elf.with(NEEDED, "libc.so.6").build(), Method::Stored, 0)
    };
    wheel((0..count).map(library).collect())
}

/// Each import is an `underlinked` row, whose message lists them all.
pub fn many_unlinked_imports(count: u64) -> Vec<u8> {
    let imports = (0..count).map(|number| format!("cudaFunction{number}")).collect();
    wheel(vec![Member::new("demo/ext.so", Elf { imports, ..Elf::faulty() }.build())])
}

/// Joins each symbol to all the others, and finds nothing.
pub const SELF_JOIN: &str = "schema = 1
id = 'self-join'
level = 'error'
summary = 'A symbol is not in its own table'
message = '{it.name}'
each = 'symbol'
where.none = { each = 'symbol', where = { defined = true, name = { ref = 'it.name' } } }";

pub fn many_symbols(count: u64) -> Vec<u8> {
    let exports = (0..count).map(|number| format!("function_{number}")).collect();
    wheel(vec![Member::new("demo/ext.so", Elf { exports, ..Elf::faulty() }.build())])
}
