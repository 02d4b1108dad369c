//! The one-line policies, and RECORD.

use crate::support::{Elf, Member, Sandbox, WHEEL, Zip};

const NAMESPACES: &str =
    "namespace cub { template <class T> T sort(T a, T) { return a; } struct Plan { virtual void run(); };
void Plan::run() {} }
int own(cub::Plan *) { return cub::sort(1, 2); }
extern \"C\" void ZSTD_compress() {}";

#[test]
fn a_glob_matches_a_symbol_however_it_is_spelled() {
    let sandbox = Sandbox::new();
    sandbox.build(NAMESPACES, "cxx_lib libk.so");
    let count = |globs: &str| {
        let rows = sandbox
            .json(&["inspect", "libk.so", "--table", "forbidden-symbol", "--forbid-symbol", globs])
            .stdout;
        rows.matches("\"_Z").count() + rows.matches("\"ZSTD_compress\"").count()
    };
    // The template, the method, the vtable, and the type's information and name.
    for (globs, expected) in [
        ("cub::*", 5),
        ("*cub::*", 6),
        ("cub::*,!*Plan*", 1),
        ("?ZN3cub*", 2),
        ("int cub::sort<int>(int, int), ZSTD_*", 2),
        ("thrust::*", 0),
    ] {
        assert_eq!(count(globs), expected, "{globs}");
    }
    sandbox.run(&["libk.so", "--forbid-symbol", "cub::"]).exits(2).says("write `cub::*`");
}

#[test]
fn required_names_take_commas_and_a_glob_holds_for_those_after_it() {
    let sandbox = Sandbox::new();
    sandbox.build(
        "void a(void) {}\n#ifdef B\nvoid b(void) {}\n#endif",
        "mkdir d && lib d/one.so && lib d/two.so -DB",
    );
    for (list, code) in
        [("a, b,", 0), ("two.so:a,b", 0), ("one.so:a,b", 1), ("one.so:a,two.so:b", 0), ("a,c", 1)]
    {
        sandbox.run(&["d", "--require-symbol", list]).exits(code);
        sandbox.write("config.toml", format!("require-symbol = '{list}'"));
        sandbox.run(&["d", "--config", "config.toml"]).exits(code);
    }
}

#[test]
fn members_and_size_are_checked_without_an_elf_file_and_excuse_nothing() {
    let sandbox = Sandbox::new();
    sandbox.wheel(&[("demo/__init__.py", Vec::new())]);
    let size = sandbox.path(WHEEL).metadata().unwrap().len();
    sandbox.run(&[WHEEL, "--max-size", &size.to_string(), "--require-member", "__init__.py"]).exits(0);
    sandbox.json(&[WHEEL, "--max-size", &(size - 1).to_string()]).exits(1).finds(&["wheel-too-large"]);
    sandbox.json(&[WHEEL, "--require-member", "demo/_C*.so"]).exits(1).finds(&["member-missing"]);
    sandbox.run(&[WHEEL, "--max-size", "1.5 MB", "--cuda-major", "13"]).exits(2).says("nothing was checked");
}

#[test]
fn record_is_held_to_names_sizes_and_on_request_hashes() {
    const EMPTY: &str = "sha256=47DEQpj8HBSa-_TImW-5JCeuQeRkm5NMpJWZG3hSuFU";
    let sandbox = Sandbox::new();
    let faults = |line: &str, flag: &str| {
        let mut zip = Zip::wheel(&[("demo/ext.so", Elf::default().build()), ("demo/a,b.py", Vec::new())]);
        let record = zip.members.pop().unwrap().name;
        let others =
            "demo/ext.so,,\r\ndemo-1.0.dist-info/METADATA,,\r\ndemo-1.0.dist-info/WHEEL,,\r\ndemo/,,\r\n";
        zip.members.extend([
            Member::new(&format!("{record}.jws"), ""),
            Member::new(&record, format!("\u{feff}{others}{line}")),
        ]);
        sandbox.write(WHEEL, zip.build());
        let rows = sandbox.json(&["inspect", WHEEL, "--table", "record-fault", flag]).stdout;
        (rows.contains("a,b.py"), sandbox.json(&[WHEEL, flag]).column("subject").join(" "))
    };
    let plain = "--record-hashes=false";
    assert_eq!(faults(&format!("\"demo/a,b.py\",{EMPTY},0"), plain), (false, "".into()));
    assert_eq!(faults(&format!("\"demo/a,b.py\",{EMPTY},1"), plain), (true, "size".into()));
    assert_eq!(faults("demo/gone.py,,", plain), (true, "unlisted absent".into()));
    assert!(!faults(&format!("\"demo/a,b.py\",{EMPTY},0"), "--record-hashes").0);
    assert!(faults("\"demo/a,b.py\",sha256=other,0", "--record-hashes").0);
    assert!(!faults("\"demo/a,b.py\",sha256=other,0", plain).0);
}
