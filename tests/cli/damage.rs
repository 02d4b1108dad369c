//! Damage is named, and never passes.

use crate::support::elf::{HASH, NEEDED, STRTAB};
use crate::support::{Elf, Member, Method, Sandbox, WHEEL, Zip, texts};

/// The damaged wheel must be named with its cause, and a second input must still be reported.
#[track_caller]
fn is_refused(wheel: &[u8], cause: &str) {
    let sandbox = Sandbox::new();
    sandbox.write(WHEEL, wheel);
    sandbox.write("other.so", Elf::faulty().build());
    let outcome = sandbox.json(&[WHEEL, "other.so"]).exits(2);
    let note = &outcome.value()["unreadable"][0];
    assert!(note["input"] == WHEEL && note["reason"].as_str().unwrap().contains(cause), "{note}");
    assert!(outcome.column("input").contains(&"other.so".into()));
}

/// The damaged member must be named with its cause, and the next one must still be reported.
#[track_caller]
fn member_is_refused(member: Member, cause: &str) {
    let (sandbox, name) = (Sandbox::new(), member.name.clone());
    sandbox.write(
        WHEEL,
        Zip { members: vec![member, Member::new("demo/next.so", Elf::faulty().build())], ..Zip::default() }
            .build(),
    );
    let outcome = sandbox.json(&[WHEEL]).exits(2);
    let note = &outcome.value()["unreadable"][0];
    assert!(note["file"] == name && note["reason"].as_str().unwrap().contains(cause), "{note}");
    assert_eq!(outcome.column("file"), ["demo/next.so"]);
}

fn sound_member() -> Member {
    Member::new("demo/ext.so", Elf::default().build())
}

#[test]
fn what_is_no_wheel_is_named() {
    is_refused(b"", "an empty file");
    is_refused(b"<!DOCTYPE html>\n<html><body>404</body></html>", "an HTML page");
    is_refused(b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "a Git LFS pointer");
    is_refused(&Elf::default().build(), "an ELF file");
    Sandbox::new().run(&["missing.whl"]).exits(2).says("missing.whl: No such file");
}

#[test]
fn a_truncated_wheel_is_named() {
    let wheel = Zip::wheel(&[("demo/ext.so", Elf::default().build())]).build();
    [2, 40, wheel.len() / 2, wheel.len() - 1]
        .into_iter()
        .for_each(|length| is_refused(&wheel[..length], "truncated"));
}

#[test]
fn a_truncated_wheel_does_not_pass_as_the_zip_inside_it() {
    let inner = Member::packed("demo/data.zip", &Zip::wheel(&[]).build(), Method::Stored, 0);
    let length = 30 + inner.name.len() + inner.stored.len();
    is_refused(
        &Zip { members: vec![inner, sound_member()], ..Zip::default() }.build()[..length + 10],
        "truncated",
    );
}

#[test]
fn a_corrupt_member_is_named() {
    member_is_refused(Member { crc: 1, ..sound_member() }, "CRC");
    member_is_refused(Member { stored: vec![0xff; 64], ..sound_member() }, "corrupt");
    member_is_refused(Member { size: 1 << 20, ..sound_member() }, "fewer bytes than");
    member_is_refused(Member { flags: 1, ..sound_member() }, "encrypted");
    member_is_refused(Member { method: 93, ..sound_member() }, "not supported");
    let mut no_magic = Member::packed("demo/ext.so", &Elf::default().build(), Method::Stored, 0);
    no_magic.stored[0] = 0;
    member_is_refused(no_magic, "CRC");
}

#[test]
fn a_truncated_elf_file_is_named() {
    let file = Elf::default().build();
    for length in [4, 20, 100, file.len() - 1] {
        member_is_refused(Member::new("demo/ext.so", &file[..length]), "truncated");
    }
}

#[test]
fn a_real_library_is_named_wherever_it_is_cut() {
    let sandbox = Sandbox::new();
    sandbox.build("int answer(void) { return 42; }", "libc_lib ext.so -g");
    let file = std::fs::read(sandbox.path("ext.so")).unwrap();
    for percent in [1, 10, 50, 85, 99] {
        member_is_refused(Member::new("demo/ext.so", &file[..file.len() * percent / 100]), "truncated");
    }
}

#[test]
fn a_name_that_leaves_the_wheel_is_reported_and_never_written() {
    for name in ["../x.so", "/x.so", "demo/../../x.so"] {
        member_is_refused(Member { name: name.into(), ..sound_member() }, "outside");
    }
    let sandbox = Sandbox::new();
    let absolute = sandbox.path("tmp/absolute.so");
    let library = Elf::default().build();
    sandbox.wheel(&[
        ("../../../../../escaped.so", library.clone()),
        (absolute.to_str().unwrap(), library.clone()),
        ("demo/ext.so", library),
    ]);
    std::fs::create_dir(sandbox.path("tmp")).unwrap();
    let mut command = sandbox.command(crate::support::ELFCHECK);
    crate::support::Outcome::of(command.args(["--probe", WHEEL]).env("TMPDIR", sandbox.path("tmp")))
        .exits(2)
        .says(&format!("probed {WHEEL}: demo/ext.so"));
    assert_eq!(sandbox.path("tmp").read_dir().unwrap().count(), 0);
}

#[test]
fn damage_that_the_loader_refuses_is_a_finding() {
    let mut misaligned = Elf::default().build();
    misaligned[64 + 16] = 8;
    for (file, cause) in [
        (
            Elf::default().with_number(NEEDED, 1 << 20).build(),
            "DT_NEEDED has the offset 0x100000, outside the string table",
        ),
        (Elf::default().with_number(STRTAB, 1 << 20).build(), "the string table lies outside"),
        (Elf::default().with_number(HASH, 1 << 20).build(), "hash table lies outside"),
        (misaligned, "differ modulo 4096"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("ext.so", file);
        sandbox.json(&["ext.so"]).exits(1).finds(&["elf-damaged"]).says(cause);
    }
}

#[test]
fn each_gap_has_a_kind_for_scripts() {
    let sandbox = Sandbox::new();
    let members = vec![
        Member { name: "../up.so".into(), ..sound_member() },
        Member { name: "a.so".into(), flags: 1, ..sound_member() },
        Member { name: "b.so".into(), crc: 1, ..sound_member() },
        Member::new("c.so", &Elf::default().build()[..100]),
        Member::new("libd.so", "text"),
        Member::new("libd.so", "text"),
        sound_member(),
    ];
    sandbox.write(WHEEL, Zip { members, ..Zip::default() }.build());
    sandbox.write("demo-1.0-py3-none-win_amd64.whl", Zip::wheel(&[]).build());
    sandbox.write("pure.whl", Zip::wheel(&[]).build());
    sandbox.write("empty/readme", "");
    let inputs = [WHEEL, "demo-1.0-py3-none-win_amd64.whl", "pure.whl", "empty", "empty/readme", "gone"];
    let report = sandbox.json(&inputs).exits(2).value();
    assert_eq!(
        texts(&report["skipped"], "kind"),
        ["duplicate-member", "not-elf", "other-system", "no-elf-file"]
    );
    assert_eq!(
        texts(&report["unreadable"], "kind"),
        ["unsafe-path", "unsupported", "corrupt", "truncated", "nothing-to-check", "not-an-input", "io"]
    );
    let report = sandbox.json(&[WHEEL, "--max-members", "1"]).exits(2).value();
    assert_eq!(texts(&report["unreadable"], "kind"), ["past-limit"]);
}
