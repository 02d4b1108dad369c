//! Very large inputs are read, and impossible ones refused, all within 1 GiB.

use crate::support::elf::{HASH_OFFSET, NEEDED, STRSZ};
use crate::support::zip::put;
use crate::support::{ELFCHECK, Elf, Member, Outcome, Sandbox, WHEEL, Zip, corpus_wheel, scale};

fn capped(wheel: &[u8], flags: &[&str]) -> Outcome {
    let sandbox = Sandbox::new();
    sandbox.write(WHEEL, wheel);
    // Each thread reserves address space of its own.
    let script = "ulimit -v 1048576 && exec timeout 120 \"$@\"";
    Outcome::of(
        sandbox
            .command("sh")
            .args(["-c", script, "sh", ELFCHECK, "--format=json", "--jobs=2", WHEEL])
            .args(flags),
    )
}

fn holding(library: Vec<u8>) -> Vec<u8> {
    Zip::wheel(&[("demo/ext.so", library)]).build()
}

#[test]
fn ten_times_the_usual_size_is_read_whole() {
    for wheel in [scale::large_member(5 << 10), scale::many_members(100_000), scale::many_libraries(2000)] {
        assert_eq!(capped(&wheel, &[]).exits(1).column("rule"), ["absolute-search-path"]);
    }
    capped(&scale::many_symbols(1_000_000), &["--require-symbol", "function_999999"])
        .finds(&["absolute-search-path"]);
}

#[test]
fn the_benchmarks_inputs_have_the_findings_that_they_are_built_for() {
    for (wheel, absolute, undeclared) in [
        (scale::chain(30), 1, 0),
        (scale::many_requirements(30), 30, 30),
        (scale::many_lines_for_one_name(4000), 1, 0),
        (scale::many_search_paths(30), 1, 30),
        (scale::many_needs(30), 1, 30),
        (scale::many_faulty_files(30), 30, 0),
        (scale::many_findings(300), 300, 0),
        (scale::wheel_in_bzip2(1), 4, 0),
    ] {
        let rules = capped(&wheel, &[]).exits(1).column("rule");
        let count = |rule| rules.iter().filter(|found| *found == rule).count();
        assert_eq!((count("absolute-search-path"), count("needed-undeclared")), (absolute, undeclared));
        assert_eq!(count("underlinked"), 0);
    }
}

#[test]
fn members_leave_no_memory_behind() {
    let library = Member::new("", Elf::default().build());
    let members =
        (0..30_000).map(|number| Member { name: format!("demo/lib{number}.so"), ..library.clone() });
    capped(&Zip { members: members.collect(), ..Zip::default() }.build(), &[]).finds(&[]);
}

#[test]
fn overlapping_members_are_refused() {
    let first = Member::new("demo/0.so", Elf { body: vec![0; 10 << 20], ..Elf::default() }.build());
    let copies =
        (1..5000).map(|number| Member { name: format!("demo/{number}.so"), overlaps: true, ..first.clone() });
    capped(
        &Zip { members: [first.clone()].into_iter().chain(copies).collect(), ..Zip::default() }.build(),
        &[],
    )
    .exits(2)
    .says("overlap");
}

#[test]
fn a_header_that_claims_a_tebibyte_is_refused() {
    let member = Member { size: 1 << 40, ..Member::new("demo/ext.so", Elf::default().build()) };
    let wheel = Zip { members: vec![member], zip64: true, ..Zip::default() }.build();
    capped(&wheel, &[]).exits(2).says("demo/ext.so").says("--max-inflated-size");
    capped(&wheel, &["--max-inflated-size", "2T"]).exits(2).says("fewer bytes than");
}

#[test]
fn a_directory_that_claims_too_many_members_is_refused() {
    let mut wheel = Zip { zip64: true, ..Zip::wheel(&[]) }.build();
    let counts = wheel.len() - 22 - 20 - 32;
    wheel[counts..counts + 16].copy_from_slice(&[(1u64 << 32).to_le_bytes(); 2].concat());
    capped(&wheel, &[]).exits(2).says("the zip archive is truncated or damaged");
}

#[test]
fn tables_that_claim_billions_of_entries_are_damage() {
    let mut symbols = Elf::default().build();
    symbols[HASH_OFFSET + 4..][..4].fill(0xff);
    capped(&holding(symbols), &[]).exits(1).says("4294967295 entries");
    capped(&holding(Elf::default().with_number(STRSZ, 1 << 32).build()), &[])
        .exits(1)
        .says("the string table");
}

#[test]
fn a_cyclic_version_chain_is_damage() {
    const VERNEED: u64 = 0x6fff_fffe;
    let mut body = Vec::new();
    for next in [32, -32i64 as u64] {
        put(&mut body, &[(1, 2), (1, 2), (1, 4), (16, 4), (next, 4), (0, 6), (2, 2), (1, 4), (0, 4)]);
    }
    let elf = Elf { body, ..Elf::default() }.with(NEEDED, "libc.so.6");
    let body_at = elf.around(0).0.len() as u64;
    capped(&holding(elf.with_number(VERNEED, body_at).build()), &[]).exits(1).says("chain of version needs");
}

#[test]
fn many_entries_cannot_multiply_one_long_name() {
    let elf = Elf { numbers: vec![(NEEDED, 1); 60_000], ..Elf::default() }.with(NEEDED, vec![b'a'; 1 << 19]);
    capped(&holding(elf.build()), &[]).exits(2).says("past the limit");
}

#[test]
fn a_path_of_a_million_entries_is_refused() {
    let elf = Elf::default().with(
        crate::support::elf::RUNPATH,
        (0..1_000_000).map(|number| format!("/{number}:")).collect::<String>(),
    );
    capped(&holding(elf.build()), &[]).exits(2).says("past the limit");
    let longest = (0..16_000).map(|number| format!("/{number:060}:")).collect::<String>();
    capped(&holding(Elf::default().with(crate::support::elf::RUNPATH, longest).build()), &[]).exits(1);
}

#[test]
fn flags_move_each_size_limit() {
    let wheel = scale::many_symbols(1000);
    for (flag, low) in [("--max-inflated-size", "1K"), ("--max-members", "0"), ("--max-table-size", "1KiB")] {
        capped(&wheel, &[flag, low]).exits(2).says(flag);
        capped(&wheel, &[flag, "1M"]).exits(1);
    }
}

#[test]
fn fetched_device_code_has_a_size_limit() {
    Sandbox::new()
        .run(&[&corpus_wheel("comfy_kitchen-0.2.7"), "--max-fatbin-size", "10"])
        .exits(2)
        .says("--max-fatbin-size");
}
