//! The rule language, and the commands about rules.

use crate::support::elf::{NEEDED, SONAME};
use crate::support::{Elf, ROOT, Sandbox, WHEEL, scale};

const HEAD: &str = "schema = 1\nid = 'mine'\nlevel = 'error'\nsummary = 'Mine'\neach = 'search-path'\n";

fn with_rule(body: &str) -> Sandbox {
    let sandbox = Sandbox::with_faulty_wheel();
    sandbox.write("mine.toml", format!("{HEAD}{body}"));
    sandbox
}

#[test]
fn the_built_in_rules_pass_their_own_cases() {
    let folder = format!("{ROOT}/rules");
    let texts =
        std::fs::read_dir(&folder).unwrap().map(|entry| std::fs::read_to_string(entry.unwrap().path()));
    let cases: usize = texts.map(|text| text.unwrap().matches("\n[[case]]").count()).sum();
    assert_eq!(
        Sandbox::new().run(&["test", &folder]).exits(0).stdout,
        format!("{cases} cases passed, 0 failed.\n")
    );
}

#[test]
fn a_wrong_case_fails_and_a_rule_without_cases_is_no_pass() {
    let case = "message = 'm'\nwhere.kind = 'absolute'\n[[case]]\nfindings = 1
                facts.search-path = [{ kind = 'origin' }]";
    with_rule(case).run(&["test", "mine.toml"]).exits(1).says("mine.toml:8: expected 1 findings, got 0");
    with_rule("message = 'm'").run(&["test", "mine.toml"]).exits(2).says("no [[case]]");
}

#[test]
fn a_users_rule_is_listed_explained_and_run() {
    let sandbox =
        with_rule("message = '{file.name} has {it.entry}'\ndocs = 'Because.'\nwhere.entry.glob = '/build/*'");
    sandbox.run(&["rules", "--rules", "mine.toml"]).exits(0).says("mine ").says("stub-shipped");
    sandbox.run(&["--rules", "mine.toml", "explain", "mine"]).exits(0).says("Because.");
    sandbox.run(&["--rules", ".", WHEEL]).says("ext.so has /build/lib");
    sandbox.run(&["explain", "page-sise"]).exits(2).says("did you mean `page-size`?");
}

#[test]
fn mistakes_are_refused_at_load_with_a_span() {
    let nested = format!("message = 'm'\nwhere.{}kind = 'absolute'", "not.".repeat(20));
    let bodies = [
        "mesage = 'm'",
        "message = 'has {it.entyr}'",
        "message = 'has {it.entry'",
        "message = '{some.name}'",
        "message = 'm'\nwhere.kidn = 'absolute'",
        "message = 'm'\nwhere.kind = 'absolut'",
        "message = 'm'\nwhere.entry = 1",
        "message = 'm'\nwhere.entry.lt = 'a'",
        "message = 'm'\nwhere.entry.glbo = 'a'",
        "message = 'm'\nwhere.entry = { ref = 'file.bits' }",
        "message = 'm'\nwhere.entry.glob = { ref = 'param.allow' }",
        "message = 'm'\nwhere.none = { each = 'neded' }",
        "message = 'm'\nwhere.some = { each = 'needed', where.some.each = 'file' }",
        "message = 'm'\n[[case]]\nfindings = 0\nfacts.search-path = [{ entyr = '' }]",
        &nested,
    ];
    insta::assert_snapshot!(
        bodies.map(|body| with_rule(body).run(&["--rules", "mine.toml", WHEEL]).exits(2).stderr).join("\n")
    );
}

#[test]
fn nesting_far_past_the_limit_is_refused() {
    let body = format!("message = 'm'\nwhere = {}{{}}{}", "{ not = ".repeat(50_000), " }".repeat(50_000));
    with_rule(&body).run(&["rules", "--rules", "mine.toml"]).exits(2).says("recurs");
    with_rule(&format!("message = 'm'\nwhere.{}kind = 'absolute'", "not.".repeat(50_000)))
        .run(&["rules", "--rules", "mine.toml"])
        .exits(2)
        .says("recurs");
}

#[test]
fn a_users_rule_replaces_the_built_in_one_of_its_id() {
    let sandbox = Sandbox::with_faulty_wheel();
    let rule = "schema = 1\nid = 'absolute-search-path'\nyields-id = true\nlevel = 'warning'\nsummary = ''\n\
                message = 'mine'\neach = 'search-path'";
    sandbox.write("own.toml", rule);
    sandbox.run(&["--rules", "own.toml", WHEEL]).exits(0).says("mine").says("replaces the built-in rule");
}

#[test]
fn a_count_and_the_inclusive_comparisons_hold_at_their_bounds() {
    let sandbox = Sandbox::new();
    let start = "schema = 1\nid = 'own'\nlevel = 'error'\nsummary = ''\nmessage = ''\neach = 'needed'";
    let facts =
        "facts.needed = [{ stem = 'a', name = 'a' }, { stem = 'a' }, { stem = 'b' }]\nfacts.file.size = 8";
    let same = "each = 'needed', where.any = { stem.ref = 'it.stem', name.ref = 'it.stem' }";
    for (condition, findings) in [
        ("file.size.ge = 8".into(), 3),
        ("file.size.ge = 9".into(), 0),
        ("file.size.le = 8".into(), 3),
        ("file.size.le = 7".into(), 0),
        ("count = { each = 'needed', eq = 3 }".into(), 3),
        (format!("count = {{ {same}, ge = 2, le = 2 }}"), 2),
        (format!("count = {{ {same}, lt = 2 }}"), 1),
    ] {
        sandbox.write(
            "own.toml",
            format!("{start}\nwhere.{condition}\n[[case]]\nfindings = {findings}\n{facts}"),
        );
        sandbox.run(&["test", "own.toml"]).exits(0);
    }
    sandbox.write("own.toml", format!("{start}\nwhere.count.each = 'needed'"));
    sandbox.run(&["test", "own.toml"]).exits(2).says("`count` needs a comparison");
}

/// `not.not` hides a test from the indexes, so each pair compares a lookup with a plain scan.
#[test]
fn an_indexed_join_finds_what_a_scan_finds() {
    let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(3));
    let mut names = |count| (0..count).map(|_| format!("lib{}.so", random.u8(..40))).collect::<Vec<_>>();
    for (number, soname) in names(12).into_iter().enumerate() {
        let elf = Elf { exports: names(8), imports: names(8), ..Elf::default() }.with(SONAME, soname);
        let elf = names(3).into_iter().fold(elf, |elf, name| elf.with(NEEDED, name));
        sandbox.write(&format!("tree/{number}.so"), elf.build());
    }
    let name = "{ ref = 'it.name' }";
    for (table, within, test) in [
        ("symbol", "file", format!("name = {name}, defined = false")),
        (
            "symbol",
            "input",
            format!("name = {name}, defined = {{ ne = {{ ref = 'it.defined' }} }}, size = 64"),
        ),
        ("needed", "input", format!("any = [{{ name = {name} }}, {{ file.soname = {name} }}]")),
        ("needed", "input", "it.name = { ref = 'file.soname' }".into()),
    ] {
        let messages = [format!("{{ {test} }}"), format!("{{ not.not = {{ {test} }} }}")].map(|test| {
            let query = format!("where.some = {{ each = '{table}', within = '{within}', where = {test} }}");
            let head = HEAD.replace("search-path", "symbol");
            sandbox.write("mine.toml", format!("{head}message = '{{it.name}}: {{some.name}}'\n{query}"));
            let outcome = sandbox.json(&["--rules", "mine.toml", "tree"]);
            outcome
                .column("message")
                .into_iter()
                .zip(outcome.column("rule"))
                .filter(|(_, rule)| rule == "mine")
                .collect::<Vec<_>>()
        });
        assert!((20..180).contains(&messages[0].len()) && messages[0] == messages[1], "{test}: {messages:?}");
    }
}

#[test]
fn large_joins_give_their_verdicts() {
    let sandbox = Sandbox::new();
    sandbox.write(WHEEL, scale::many_unlinked_imports(4000));
    sandbox.json(&[WHEEL]).finds(&["absolute-search-path", "underlinked"]).says("and 3997 more");
    sandbox.write(WHEEL, scale::many_symbols(10_000));
    sandbox.write("join.toml", scale::SELF_JOIN);
    sandbox.json(&[WHEEL, "--rules", "join.toml"]).finds(&["absolute-search-path"]);
}

#[test]
fn a_rule_file_still_opens_after_a_built_in_rule_got_its_id() {
    let sandbox = Sandbox::with_faulty_wheel();
    sandbox.write("old.toml", HEAD.replace("mine", "fast-math") + "message = 'm'");
    let outcome = sandbox.json(&["--rules", "old.toml", WHEEL]).finds(&["absolute-search-path", "fast-math"]);
    outcome.says("old.toml replaces the built-in rule `fast-math`");
}
