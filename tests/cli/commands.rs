//! A printed command is pasted into a real shell. It runs, and a name from an input stays a word of it.

use crate::support::elf::NEEDED;
use crate::support::{Elf, Member, Outcome, Project, Sandbox, WHEEL, Zip, stock};

const NAMES: [&str; 8] = [
    "plain",
    "a b",
    "it's",
    "$(touch ran)",
    "`touch ran`",
    "'; touch ran; '",
    "\"; touch ran; \"",
    "a\ntouch ran",
];

/// The first text in backticks that starts so, as the terminal shows it.
fn printed<'a>(report: &'a str, start: &str) -> &'a str {
    let line = report.lines().find(|line| line.contains(&format!("`{start}"))).expect(report);
    line.split('`').find(|piece| piece.starts_with(start)).unwrap()
}

#[test]
fn a_rule_needs_no_quoting_of_its_own() {
    for name in NAMES {
        let sandbox = Sandbox::new();
        sandbox.wheel(&[("demo/ext.so", Elf::default().with(NEEDED, name).build())]);
        for word in ["{it.name}", "'{it.name}'", "\"{it.name}\"", "{it.name|shell}", "{some.name}"] {
            let rule = format!(
                "schema = 1\nid = 'own'\nlevel = 'error'\nsummary = ''\nmessage = 'm'\neach = 'needed'\n\
                 where.some.each = 'needed'\nhelp = '''Run `printf %s, {word} end`.'''"
            );
            sandbox.write("own.toml", rule);
            let report = sandbox.run(&[WHEEL, "--rules", "own.toml"]).stdout;
            let command = printed(&report, "printf");
            assert_eq!(
                Outcome::of(&mut sandbox.bash(command)).exits(0).stdout,
                format!("{name},end,"),
                "{command}"
            );
            Outcome::of(sandbox.command("sh").args(["-c", command]));
            assert!(!sandbox.path("ran").exists(), "{command}");
        }
    }
}

#[test]
fn a_projects_name_is_one_operand_of_pip() {
    for (name, operand) in [("a$(touch ran)", "a$(touch ran)"), ("--index-url=x", "./--index-url=x")] {
        let sandbox = Sandbox::new();
        let wheel = |name, file| Project::new(name, "1.0").holding("pkg/libcore.so", stock(file)).wheel();
        sandbox.write("a.whl", wheel(name, "dep-old"));
        sandbox.write("b.whl", wheel("b", "dep-new"));
        let report = sandbox.run(&["doctor", "a.whl", "b.whl"]).exits(1).stdout;
        let command = format!("pip() {{ printf %s, \"$@\"; }}; {}", printed(&report, "pip "));
        assert_eq!(Outcome::of(&mut sandbox.bash(&command)).stdout, format!("uninstall,b,{operand},"));
    }
}

#[test]
fn fetched_patchelf_is_given_a_file_that_it_can_open() {
    const PATCHELF: &str = "patchelf() { test $# = 2 -a -f \"$2\" -a \"${2:0:1}\" != -; }";
    let file = Elf::faulty().build();
    for folder in NAMES.into_iter().chain(["-rf"]) {
        let (sandbox, path) = (Sandbox::new(), format!("{folder}/lib/ext.so"));
        sandbox.write(&path, &file);
        for input in [folder, &path] {
            let report = sandbox.run(&["--", input]).exits(1).stdout;
            Outcome::of(&mut sandbox.bash(&format!("{PATCHELF}; {}", printed(&report, "patchelf "))))
                .exits(0);
        }
    }
    let sandbox = Sandbox::new();
    sandbox
        .write("artifact.zip", Zip { members: vec![Member::new("ext.so", &file)], ..Zip::default() }.build());
    sandbox.wheel(&[("demo/ext.so", file)]);
    assert!(!sandbox.run(&[WHEEL, "artifact.zip"]).exits(1).stdout.contains("patchelf"));
}

#[test]
fn a_dry_run_names_the_input_and_not_its_passing_copy() {
    let sandbox = Sandbox::new();
    sandbox.build("", "mkdir 'my build'; lib 'my build/ext.so' -Wl,-z,execstack");
    let report = sandbox.run(&["fix", "--dry-run", "my build"]).exits(1).stdout;
    assert_eq!(printed(&report, "patchelf "), "patchelf --clear-execstack 'my build/ext.so'");
}
