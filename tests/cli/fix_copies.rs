//! What `elfcheck fix` promises of its copies, and of its inputs.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Stdio;

use crate::support::{ELFCHECK, Elf, Member, Method, Outcome, Project, Sandbox, WHEEL, Zip, scale};

const COPY: &str = "wheelhouse/demo-1.0-py3-none-linux_x86_64.whl";

/// Python's zipfile compares two wheels, and checks the second's RECORD.
const COMPARE: &str = "
import base64, csv, hashlib, sys, zipfile
old, new = (zipfile.ZipFile(path) for path in sys.argv[1:])
assert new.testzip() is None and old.comment == new.comment and old.namelist() == new.namelist()
for a, b in zip(old.infolist(), new.infolist()):
    assert all(getattr(a, key) == getattr(b, key) for key in ['date_time', 'external_attr', 'create_system'])
    if old.read(a) == new.read(b):
        assert (a.compress_type, a.compress_size) == (b.compress_type, b.compress_size), a
    else:
        print(a.filename)
for path, digest, size in csv.reader(new.read('demo-1.0.dist-info/RECORD').decode().splitlines()):
    real = base64.urlsafe_b64encode(hashlib.sha256(new.read(path)).digest()).rstrip(b'=').decode()
    assert not digest or (digest, int(size)) == ('sha256=' + real, len(new.read(path))), path
";

/// Each member gets another method, mode and time.
const REPACK: &str = "
import sys, zipfile
old = zipfile.ZipFile('plain.zip')
with zipfile.ZipFile(sys.argv[1], 'w') as new:
    new.comment = b'kept'
    new.writestr('demo/', '')
    for number, name in enumerate(reversed(old.namelist())):
        info = zipfile.ZipInfo(name, (1980 + number, 2, 3, 4, 5, 6))
        info.external_attr = (0o100600 + number) << 16
        new.writestr(info, old.read(name), [8, 0, 12, 14][(number + int(sys.argv[2])) % 4], 1)
";

fn python(sandbox: &Sandbox, code: &str, arguments: &[&str]) -> String {
    Outcome::of(sandbox.command("python3").args(["-c", code]).args(arguments)).exits(0).stdout
}

fn names_in(sandbox: &Sandbox, folder: &str) -> Vec<String> {
    let entries = sandbox.path(folder).read_dir().into_iter().flatten();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

#[test]
fn a_copy_keeps_all_but_the_edited_members_and_their_lines_of_record() {
    let sandbox = Sandbox::new();
    let project = Project::new("demo", "1.0")
        .holding("demo/a,é.so", Elf::faulty().build())
        .holding("demo/clean.so", Elf::default().build());
    sandbox.write("plain.zip", project.holding("demo/__init__.py", "pass\n".repeat(99)).wheel());
    for shift in ["0", "1", "2", "3"] {
        python(&sandbox, REPACK, &[WHEEL, shift]);
        let input = fs::read(sandbox.path(WHEEL)).unwrap();
        sandbox.run(&["fix", WHEEL]).exits(0);
        assert_eq!(python(&sandbox, COMPARE, &[WHEEL, COPY]), "demo-1.0.dist-info/RECORD\ndemo/a,é.so\n");
        sandbox.run(&["fix", WHEEL, "-w", "second", "--jobs", "1"]).exits(0);
        assert!(
            sandbox.files("wheelhouse") == sandbox.files("second")
                && input == fs::read(sandbox.path(WHEEL)).unwrap()
        );
    }
}

/// The body repeats the RUNPATH, so that later blocks refer back to the bytes that are edited.
#[test]
fn only_the_blocks_around_an_edit_are_compressed_again() {
    let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(1));
    let words = (0..300_000).flat_map(|_| format!("/build/lib{:x}", random.u32(..)).into_bytes());
    let file = Elf { body: words.collect(), ..Elf::faulty() }.build();
    sandbox.write("ext.so", &file);
    sandbox.run(&["fix", "ext.so", "-w", "loose"]).exits(0);
    for (level, zip64, descriptors) in [(0, false, false), (2, true, false), (9, false, true)] {
        let member = Member::packed("demo/ext.so", &file, Method::Deflate, level);
        sandbox.write(
            WHEEL,
            Zip { members: vec![member.clone()], zip64, descriptors, ..Zip::default() }.build(),
        );
        sandbox.run(&["fix", WHEEL]).exits(0);
        python(
            &sandbox,
            "import sys, zipfile; assert zipfile.ZipFile(sys.argv[1]).read('demo/ext.so') == \
             open('loose/ext.so', 'rb').read()",
            &[COPY],
        );
        let middle = &member.stored[member.stored.len() / 2..][..4096];
        assert!(memchr::memmem::find(&fs::read(sandbox.path(COPY)).unwrap(), middle).is_some(), "{level}");
    }
}

#[test]
fn a_clean_wheel_is_copied_as_it_is() {
    let sandbox = Sandbox::new();
    sandbox.write(
        WHEEL,
        Zip { descriptors: true, ..Zip::wheel(&[("demo/ext.so", Elf::default().build())]) }.build(),
    );
    sandbox.run(&["fix", WHEEL]).exits(0).says(": 0 changes");
    assert!(fs::read(sandbox.path(WHEEL)).unwrap() == fs::read(sandbox.path(COPY)).unwrap());
}

#[test]
fn a_folder_is_copied_with_its_links_modes_and_wheels() {
    let sandbox = Sandbox::new();
    sandbox.write("build/lib/libx.so.1", Elf::faulty().build());
    sandbox.write("far/liby.so", Elf::faulty().build());
    sandbox.write(&format!("build/{WHEEL}"), Zip::wheel(&[("demo/ext.so", Elf::faulty().build())]).build());
    fs::set_permissions(sandbox.path("build/lib/libx.so.1"), PermissionsExt::from_mode(0o550)).unwrap();
    symlink("libx.so.1", sandbox.path("build/lib/libx.so")).unwrap();
    symlink("../far", sandbox.path("build/far")).unwrap();
    symlink(sandbox.path("build/lib/libx.so.1"), sandbox.path("build/lib/absolute.so")).unwrap();
    sandbox.write("far/other.whl", Zip::wheel(&[("other/ext.so", Elf::faulty().build())]).build());
    let before = (sandbox.files("build"), sandbox.files("far"));
    let outcome = sandbox.json(&["fix", "build/"]).exits(1).says("behind a link");
    assert_eq!(outcome.column("file"), ["far/liby.so", "other/ext.so"]);
    assert_eq!(outcome.value()["copies"][0]["changes"].as_array().unwrap().len(), 2);
    assert!(
        before == (sandbox.files("build"), sandbox.files("far"))
            && sandbox.path("wheelhouse/build/lib/libx.so").is_symlink()
    );
    assert_eq!(
        sandbox.path("wheelhouse/build/lib/libx.so.1").metadata().unwrap().permissions().mode() & 0o777,
        0o550
    );
    sandbox.run(&["fix", "build"]).exits(2).says("only a file is replaced");
}

#[test]
fn no_spelling_of_the_folder_reaches_an_input() {
    let sandbox = Sandbox::new();
    let (input, content) =
        (format!("dist/{WHEEL}"), Zip::wheel(&[("demo/ext.so", Elf::faulty().build())]).build());
    sandbox.write(&input, &content);
    sandbox.write(&format!("other/{WHEEL}"), &content);
    symlink("dist", sandbox.path("alias")).unwrap();
    symlink(&input, sandbox.path(WHEEL)).unwrap();
    for (input, folder) in [
        (&*input, "dist"),
        (&input, "alias/"),
        (&input, "new/../dist"),
        (WHEEL, "dist"),
        (WHEEL, "."),
        ("dist", "dist"),
        ("dist", "dist/out"),
        (".", "out"),
    ] {
        sandbox.run(&["fix", input, "-w", folder]).exits(2).says("would change the input");
    }
    sandbox.run(&["fix", &input, &format!("other/{WHEEL}")]).exits(2).says("two inputs");
    assert!(sandbox.files("dist") == [(WHEEL.into(), content)] && sandbox.path(WHEEL).is_symlink());
}

#[test]
fn a_dry_run_gives_the_changes_and_the_verdict_and_keeps_nothing() {
    let sandbox = Sandbox::with_faulty_wheel();
    fs::create_dir(sandbox.path("tmp")).unwrap();
    let dry = |flags: &[&str]| {
        Outcome::of(
            sandbox
                .command(ELFCHECK)
                .args(["fix", "--dry-run", WHEEL])
                .args(flags)
                .env("TMPDIR", sandbox.path("tmp")),
        )
    };
    dry(&[]).exits(0).says("Would make 1 change").says("- RUNPATH /build/lib");
    assert_eq!(dry(&["--format", "json", "--require-symbol", "absent"]).exits(1).column("input"), [WHEEL]);
    assert!(!sandbox.path("wheelhouse").exists() && names_in(&sandbox, "tmp").is_empty());
}

#[test]
fn what_cannot_be_read_or_rewritten_says_so_and_the_rest_is_fixed() {
    let sandbox = Sandbox::with_faulty_wheel();
    let faulty = ("demo/ext.so", Elf::faulty().build());
    sandbox.write("cut.whl", Zip::wheel(&[faulty.clone(), ("demo/cut.so", b"\x7fELF\x02".into())]).build());
    sandbox.write("signed.whl", Zip::wheel(&[faulty, ("demo-1.0.dist-info/RECORD.jws", Vec::new())]).build());
    let outcome = sandbox.run(&["fix", "cut.whl", "absent.whl", "signed.whl", WHEEL]).exits(2);
    outcome.says("cut.whl: no copy was written").says("absent.whl: no copy").says("fix it before signing");
    assert_eq!(names_in(&sandbox, "wheelhouse"), [WHEEL]);
    sandbox.write(
        "artifact.zip",
        Zip { members: vec![Member::new(WHEEL, fs::read(sandbox.path(WHEEL)).unwrap())], ..Zip::default() }
            .build(),
    );
    sandbox.run(&["fix", "artifact.zip"]).exits(1).says("it lies in another archive");
}

#[test]
fn a_failed_write_or_an_interrupt_leaves_the_earlier_copy_and_nothing_else() {
    let sandbox = Sandbox::new();
    sandbox.write(WHEEL, scale::large_member(200));
    sandbox.write(COPY, "earlier");
    let is_untouched = || names_in(&sandbox, "wheelhouse") == [WHEEL] && sandbox.read(COPY) == "earlier";
    Outcome::of(&mut sandbox.bash(&format!("trap '' XFSZ; ulimit -f 50; elfcheck fix {WHEEL}")))
        .exits(2)
        .says("File too large");
    assert!(is_untouched());
    let mut child = sandbox.command(ELFCHECK).args(["fix", WHEEL]).stdout(Stdio::null()).spawn().unwrap();
    while names_in(&sandbox, "wheelhouse").len() < 2 {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::yield_now();
    }
    // SAFETY: the child is not yet reaped.
    unsafe { libc::kill(child.id() as i32, libc::SIGTERM) };
    assert!(child.wait().unwrap().code().is_none() && is_untouched());
}

/// A wheel with a faulty file and this RECORD, after another project's dist-info.
fn with_record(record: impl AsRef<[u8]>) -> Sandbox {
    let (sandbox, metadata) = (Sandbox::new(), |name| format!("Name: {name}\nVersion: 1.0\n"));
    let members = vec![
        Member::new("other-1.dist-info/METADATA", metadata("other")),
        Member::new("other-1.dist-info/RECORD", "x,,\n"),
        Member::new("demo/ext.so", Elf::faulty().build()),
        Member::new("demo-1.0.dist-info/METADATA", metadata("demo")),
        Member::new("demo-1.0.dist-info/RECORD", record),
    ];
    sandbox.write(WHEEL, Zip { members, ..Zip::default() }.build());
    sandbox
}

#[test]
fn record_gets_the_new_hash_however_it_was_saved() {
    const CHECK: &str = "
import base64, hashlib, sys, zipfile
copy = zipfile.ZipFile(sys.argv[1])
new = copy.read('demo/ext.so')
digest = base64.urlsafe_b64encode(hashlib.sha256(new).digest()).rstrip(b'=').decode()
expected = sys.argv[2].replace('sha256=old,1', f'sha256={digest},{len(new)}')
assert copy.read('demo-1.0.dist-info/RECORD').decode() == expected
assert copy.read('other-1.dist-info/RECORD') == b'x,,\\n'";
    for record in [
        "demo/ext.so,sha256=old,1\n",
        "a,,\rdemo/ext.so,sha256=old,1\rb,,\r",
        "\u{feff}demo/ext.so,sha256=old,1\r\n",
        "./demo/ext.so,sha256=old,1",
        "demo//ext.so,sha256=old,1 \n\n",
    ] {
        let sandbox = with_record(record);
        sandbox.run(&["fix", WHEEL]).exits(0);
        python(&sandbox, CHECK, &[COPY, record]);
    }
    assert_eq!(with_record("").json(&["inspect", WHEEL]).value()["inputs"][0]["distribution"], "demo");
}

#[test]
fn a_record_whose_old_hash_would_stay_gets_no_copy() {
    for record in [&b"demo\\ext.so,sha256=old,1\n"[..], b"demo/ext.so;sha256=old;1\n", b"\xff\xfed\0e\0"] {
        with_record(record).run(&["fix", WHEEL]).exits(2).says("RECORD").says("correct it first");
    }
}

#[test]
fn a_full_disk_gives_one_line_wherever_it_strikes() {
    let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(1));
    let noise = Vec::from_iter((0..3 << 20).map(|_| random.u8(..)));
    sandbox.wheel(&[("demo/ext.so", Elf::faulty().build()), ("demo/noise", noise)]);
    for kibibytes in [0, 50, 2000, 3072] {
        let command = format!("trap '' XFSZ; ulimit -f {kibibytes}; elfcheck fix {WHEEL}");
        let outcome = Outcome::of(&mut sandbox.bash(&command)).exits(2);
        let line = format!("not checked: {WHEEL}: no copy was written: File too large (os error 27)");
        assert_eq!((outcome.stdout.lines().next(), &*outcome.stderr), (Some(&*line), ""));
        assert!(names_in(&sandbox, "wheelhouse").is_empty());
    }
}

#[test]
fn no_report_is_written_over_a_copy() {
    let sandbox = Sandbox::with_faulty_wheel();
    sandbox.write("build/ext.so", Elf::faulty().build());
    symlink(COPY, sandbox.path("link")).unwrap();
    for (input, report) in [
        (WHEEL, COPY),
        (WHEEL, &format!("./new/../{COPY}")),
        (WHEEL, "link"),
        ("build", "wheelhouse/build/ext.so"),
    ] {
        sandbox
            .run(&["fix", input, "--output", &format!("json:{report}")])
            .exits(2)
            .says("would overwrite the copy");
    }
    sandbox.run(&["fix", WHEEL, "--output", "json:wheelhouse/report.json"]).exits(0);
}
