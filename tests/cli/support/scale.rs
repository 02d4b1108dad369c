//! Wheels far beyond the usual size, each with one absolute RUNPATH where it is hardest to reach.

use flate2::{Compress, Compression, FlushCompress};

use super::elf::{Elf, NEEDED, RUNPATH, SONAME};
use super::zip::{Member, Method, Zip};

pub const NAME: &str = "demo-1.0-py3-none-linux_x86_64.whl";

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

fn library(number: u64, elf: Elf) -> Member {
    let name = format!("lib{number}.so");
    Member::new(&format!("demo/{name}"), elf.with(SONAME, &name).build())
}

fn declaring(members: Vec<Member>, lines: impl Iterator<Item = String>) -> Vec<u8> {
    let (zip, lines) = (Zip { members, zip64: true, ..Zip::default() }, Vec::from_iter(lines));
    zip.with_metadata(NAME, &Vec::from_iter(lines.iter().map(String::as_str))).build()
}

fn requiring(members: Vec<Member>, count: u64) -> Vec<u8> {
    declaring(members, (0..count).map(|number| format!("package{number}>=1")))
}

fn needing(elf: Elf, count: u64) -> Elf {
    (0..count).fold(elf, |elf, number| elf.with(NEEDED, format!("libfar{number}.so.1")))
}

/// Only the last links the runtime.
pub fn chain(count: u64) -> Vec<u8> {
    let link = |number: u64| {
        let next =
            if number + 1 < count { format!("lib{}.so", number + 1) } else { "libcudart.so.13".into() };
        let elf = Elf { imports: vec!["cudaMalloc".into()], ..Elf::default() }.with(NEEDED, next);
        library(number, elf.with(RUNPATH, if number == 0 { "$ORIGIN:/build/lib" } else { "$ORIGIN" }))
    };
    let zip = Zip { members: (0..count).map(link).collect(), ..Zip::default() };
    zip.with_metadata(NAME, &["nvidia-cuda-runtime>=13,<14"]).build()
}

/// Each library needs one that is named after a requirement, and one that nothing explains.
pub fn many_requirements(count: u64) -> Vec<u8> {
    let each = |number| {
        let elf = Elf::faulty().with(NEEDED, format!("libpackage{number}.so.1"));
        library(number, elf.with(NEEDED, format!("libfar{number}.so.1")))
    };
    requiring((0..count).map(each).collect(), count)
}

/// Only the last term of the one marker holds, and that line alone explains the library's need.
pub fn many_lines_for_one_name(count: u64) -> Vec<u8> {
    let term = |number| format!("'a{number}' in os_name and 'a{number}' in sys_platform or ");
    let marked = format!("marked; {}os_name == 'posix'", String::from_iter((0..count / 100).map(term)));
    let lines = (0..count).map(|number| format!("torch!=1.{number}")).chain([marked]);
    declaring(vec![library(0, Elf::faulty().with(NEEDED, "libmarked.so.1"))], lines)
}

pub fn many_search_paths(count: u64) -> Vec<u8> {
    let paths = String::from_iter((0..count).map(|number| format!("$ORIGIN/../other{number}:")));
    requiring(vec![library(0, needing(Elf::default().with(RUNPATH, paths + "/build/lib"), count))], 1)
}

pub fn many_needs(count: u64) -> Vec<u8> {
    wheel(vec![library(0, needing(Elf::faulty(), count))])
}

/// Each is deflated, and has one finding.
pub fn many_faulty_files(count: u64) -> Vec<u8> {
    wheel((0..count).map(|number| library(number, Elf::faulty())).collect())
}

/// A hundred in each file.
pub fn many_findings(count: u64) -> Vec<u8> {
    let paths = Vec::from_iter((0..100).map(|number| format!("/build/{number}"))).join(":");
    wheel((0..count / 100).map(|number| library(number, Elf::default().with(RUNPATH, &paths))).collect())
}

/// Four libraries that do not compress, in a wheel that a zip holds.
pub fn wheel_in_bzip2(mebibytes: u64) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(1);
    let each = |number| {
        let body = (0..(mebibytes << 20) / 4).map(|_| random.u8(..)).collect();
        library(number, Elf { body, ..Elf::faulty() })
    };
    let inner = wheel((0..4).map(each).collect());
    wheel(vec![Member::packed(NAME, &inner, Method::Bzip2, 9)])
}
