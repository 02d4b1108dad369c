//! Advice that holds a command is followed: the finding goes, and the file still loads.

use crate::support::dlopen::Opener;
use crate::support::{Outcome, Project, Sandbox, WHEEL, fetch, texts};

const SOURCE: &str = "int puts(const char *);
#ifdef DEP\nint dep(void) { return puts(\"\"); }\n#else
int dep(void); void *dlopen(const char *, int);
void *start(void) { dep(); return dlopen(NAME, 2); }\n#endif";
const DEP: &str = "mkdir -p pkg/libs; libc_lib pkg/libs/libdep.so.1 -DDEP -Wl,-soname,libdep.so.1
    ext() {
        libc_lib \"pkg/it's.so\" '-DNAME=\"libm.so.6\"' -Wl,--no-as-needed,--enable-new-dtags \"$@\"
    }";

/// What a finding's help has in backticks that starts so.
fn quoted(outcome: &Outcome, rule: &str, start: &str) -> String {
    let helps = outcome.column("rule").into_iter().zip(outcome.column("help")).filter(|(id, _)| id == rule);
    let mut pieces =
        helps.flat_map(|(_, help)| Vec::from_iter(help.split('`').skip(1).step_by(2).map(String::from)));
    pieces.find(|piece| piece.starts_with(start)).unwrap_or_else(|| panic!("{rule}: {}", outcome.stdout))
}

#[test]
fn the_edit_and_the_patchelf_command_of_each_rule_with_a_fix() {
    const REACH: &str = "ext pkg/libs/libdep.so.1 -Wl,-rpath,'$ORIGIN/libs'";
    let elsewhere = "mkdir -p nvidia/cu13/lib; cp $CUDA/lib/libcudart.so.13 nvidia/cu13/lib";
    let cases = [
        ("absolute-search-path", format!("{REACH}:/build/lib")),
        // Only RPATH leads the second library to the third.
        (
            "cwd-search-path",
            "libc_lib pkg/libs/libmid.so -DDEP -Wl,-soname,libmid.so,--no-as-needed pkg/libs/libdep.so.1
            ext pkg/libs/libmid.so -Wl,--disable-new-dtags,-rpath,'$ORIGIN/libs:lib:'"
                .into(),
        ),
        ("stub-search-path", format!("{REACH}:/cuda/lib64/stubs")),
        ("needed-unreachable", "ext pkg/libs/libdep.so.1".into()),
        ("dependency-unreachable", format!("{elsewhere}; {REACH} $CUDA/lib/libcudart.so.13")),
        (
            "dlopen-unreachable",
            format!("{REACH} -UNAME '-DNAME=\"libplug.so.1\"'; libc_lib pkg/libplug.so.1 -DDEP"),
        ),
        (
            "needed-has-path",
            "libc_lib pkg/libs/libbare.so -DDEP; ext $PWD/pkg/libs/libbare.so -Wl,-rpath,'$ORIGIN/libs'"
                .into(),
        ),
        (
            "stub-dependency",
            format!(
                "libc_lib libcuda.so -DDEP -Wl,-soname,libcuda.so
            {REACH} libcuda.so"
            ),
        ),
        ("executable-stack", format!("{REACH} -Wl,-z,execstack")),
    ];
    let opener = Opener::all().remove(0);
    for (rule, script) in &cases {
        let sandbox = Sandbox::new();
        sandbox.build(SOURCE, &format!("{DEP}\n{script}"));
        let check = || {
            sandbox.pack(WHEEL, &["nvidia-cuda-runtime>=13,<14"]);
            sandbox.json(&[WHEEL])
        };
        let loads = |folder: &str| {
            // It stands in for the driver, which the machine would supply.
            sandbox.build(SOURCE, &format!("libc_lib {folder}/libs/libcuda.so.1 -DDEP"));
            opener.open(&sandbox.path(&format!("{folder}/it's.so"))).exits(0);
        };
        assert!(check().column("rule").contains(&rule.to_string()));
        sandbox.run(&["fix", "--unsafe-fixes", WHEEL]).exits(0);
        sandbox.json(&["wheelhouse"]).finds(&[]);
        sandbox.build("", "mkdir copy; cp -r nvidia copy || true; unzip -q wheelhouse/*.whl -d copy");
        loads("copy/pkg");
        // The other rules are for wheels alone, whose members patchelf cannot open.
        if !rule.ends_with("unreachable") {
            Outcome::of(&mut sandbox.bash(&quoted(&sandbox.json(&["pkg"]), rule, "patchelf"))).exits(0);
            check().finds(&[]);
            loads("pkg");
        }
    }
    let rules = texts(&Sandbox::new().json(&["rules"]).value()["rules"], "id");
    let with_fix =
        rules.iter().filter(|rule| Sandbox::new().run(&["explain", rule]).stdout.contains("has an edit"));
    assert_eq!(with_fix.count(), cases.len());
}

#[test]
fn the_flags_for_auditwheel() {
    for (rules, library, name) in [
        (&["stub-shipped", "stub-dependency"][..], "$STUBS/libcuda.so", "libcuda.so.1"),
        (&["driver-shipped"], "$DRIVER/libcuda.so.5*", "libcuda.so.1"),
        (&["cuda-runtime-duplicate"], "$CUDA/lib/libcudart.so.13", "libcudart.so.13"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.build(
            SOURCE,
            &format!(
                "mkdir pkg far; cp {library} far/{name}; libc_lib pkg/ext.so -DDEP \
                                        -Wl,--no-as-needed far/{name}"
            ),
        );
        sandbox.pack(WHEEL, &["torch"]);
        let repair = |flags: &str| {
            let command = format!("elfcheck auditwheel --format json repair {flags} {WHEEL}");
            Outcome::of(sandbox.bash(&command).env("LD_LIBRARY_PATH", sandbox.path("far")))
        };
        let first = repair("");
        for rule in rules {
            repair(&quoted(&first, rule, "--exclude")).finds(&[]);
        }
    }
}

#[test]
fn a_repair_sets_the_true_tag() {
    let (sandbox, wheel) = (Sandbox::new(), "my dist/demo-1.0-py3-none-manylinux2014_x86_64.whl");
    sandbox.build(
        "int getentropy(void *, long); int start(void) { return getentropy(0, 0); }",
        "mkdir pkg; libc_lib pkg/ext.so",
    );
    let project = Project::new("demo", "1.0").tagged("py3-none-manylinux2014_x86_64");
    sandbox.write(
        wheel,
        project.holding("pkg/ext.so", std::fs::read(sandbox.path("pkg/ext.so")).unwrap()).wheel(),
    );
    let command = quoted(&sandbox.json(&[wheel]), "glibc-too-new", "wheel tags");
    Outcome::of(&mut sandbox.bash(&format!("auditwheel repair \"my dist/$({command})\""))).exits(0);
    sandbox.json(&["wheelhouse"]).finds(&[]);
}

#[test]
fn the_flags_that_change_an_expectation() {
    let sandbox = Sandbox::new();
    sandbox.build(
        SOURCE,
        "libc_lib plain.so -DDEP; libc_lib ext.so -DDEP -Wl,--no-as-needed $CUDA/lib/libcudart.so.13",
    );
    for (arguments, flag) in [
        (["ext.so", "--cuda-driver", "570"], "--cuda-driver"),
        (["plain.so", "--cuda-major", "13"], "--cudart"),
    ] {
        let help = sandbox.json(&arguments).exits(1).column("help").remove(0);
        let value = help.split_once(&format!("{flag} ")).unwrap().1.trim_end_matches('.');
        sandbox.json(&[arguments[0], flag, value]).finds(&[]);
    }
}

#[test]
fn uninstalling_both_owners_of_a_file() {
    let sandbox = Sandbox::new();
    sandbox.build(SOURCE, "libc_lib one.so -DDEP; libc_lib two.so -DDEP -O2");
    let [one, two] = ["one", "two"].map(|name| {
        Project::new(name, "1.0")
            .holding("pkg/libcore.so", std::fs::read(sandbox.path(&format!("{name}.so"))).unwrap())
            .pack(&sandbox, "dist")
    });
    let pip = |words: &str| {
        Outcome::of(
            &mut sandbox
                .bash(&format!("{}/bin/pip --python env/bin/python {words}", fetch("tools").display())),
        )
        .exits(0)
    };
    Outcome::of(&mut sandbox.bash("python3 -m venv --without-pip env")).exits(0);
    pip(&format!("install --no-index {one} {two}"));
    pip(&format!("{} --yes", &quoted(&sandbox.json(&["doctor", "env"]), "file-overwritten", "pip ")[4..]));
    pip(&format!("install --no-index {one}"));
    sandbox.json(&["doctor", "env"]).finds(&[]);
}
