//! `doctor` finds the packages that Python finds.

use std::fs;

use crate::support::venv::{IMPORTS_C, app};
use crate::support::{ELFCHECK, Outcome, Project, Sandbox, Venv, module};

/// The verdict on `app`, once it is known to be that of the real import.
#[track_caller]
fn verdict(venv: &Venv, python_path: &str) -> String {
    let run = |program, words: &[&str]| {
        Outcome::of(venv.command(program).env("PYTHONPATH", python_path).args(words))
    };
    let verdict = run(ELFCHECK.into(), &["doctor", "env", "--format", "json"]).verdict("app");
    assert_eq!(
        run(venv.path("env/bin/python"), &["-Bc", "import app"]).code != 0,
        verdict == "fails",
        "{verdict}"
    );
    verdict
}

fn write_source(venv: &Venv, folder: &str, extension: &str) {
    venv.write(&format!("{folder}/app/__init__.py"), IMPORTS_C);
    venv.write(&format!("{folder}/app/_C.abi3.so"), module(extension));
}

#[test]
fn pythonpath_comes_before_the_site_folders() {
    let venv = Venv::with(&[app(IMPORTS_C, "sound")]);
    write_source(&venv, "plain", "broken");
    app(IMPORTS_C, "broken").install(&venv, "target");
    for (path, expected) in [("", "works"), ("plain", "fails"), ("absent:target", "fails")] {
        assert_eq!(verdict(&venv, path), expected, "{path}");
    }
    let venv = Venv::with(&[app("import helper", "sound")]);
    venv.write("plain/helper.py", "");
    assert_eq!([verdict(&venv, ""), verdict(&venv, "plain")], ["fails", "works"]);
}

#[test]
fn a_pth_file_adds_a_plain_folder_or_a_develop_install() {
    for extension in ["sound", "broken"] {
        let venv = Venv::with(&[]);
        write_source(&venv, "source", extension);
        fs::write(
            venv.installed("easy-install.pth"),
            format!("# mine\r\n{}\r\n", venv.path("source").display()),
        )
        .unwrap();
        assert_eq!(verdict(&venv, "") == "works", extension == "sound");
        venv.write("source/My_App.egg-info/PKG-INFO", "Name: My-App\nVersion: 3");
        venv.write("source/My_App.egg-info/top_level.txt", "app\n");
        assert_eq!(venv.json(&["doctor", "env"]).value()["imports"][0]["distribution"], "My-App");
    }
}

#[test]
fn the_users_site_comes_after_a_venvs_and_only_where_the_venv_sees_the_system() {
    let venv = Venv::with(&[app("import helper", "sound")]);
    let user_site = venv.site.replace("env/", "user/");
    Project::new("helper", "1").holding("helper.py", "").install(&venv, &user_site);
    app(IMPORTS_C, "broken").install(&venv, &user_site);
    let settings = venv.read("env/pyvenv.cfg");
    for (setting, expected) in [
        ("Include-System-Site-Packages = TRUE", "works"),
        ("", "works"),
        ("include-system-site-packages = no", "fails"),
    ] {
        venv.write("env/pyvenv.cfg", settings.replace("include-system-site-packages = false", setting));
        assert_eq!(verdict(&venv, ""), expected, "{setting}");
    }
}

#[test]
fn each_python_has_its_own_site_folders() {
    let sandbox = Sandbox::new();
    sandbox.build(
        "int main(void) {}",
        "mkdir -p usr/bin; cc source.c -o usr/bin/python3.14; cp usr/bin/python3.14{,t}",
    );
    app(IMPORTS_C, "sound").install(&sandbox, "usr/local/lib64/python3.14/site-packages");
    app(IMPORTS_C, "broken").install(&sandbox, "usr/lib/python3.14t/site-packages");
    let verdict = |python| sandbox.json(&["doctor", python]).verdict("app");
    assert_eq!(["usr/bin/python3.14", "usr/bin/python3.14t"].map(verdict), ["works", "fails"]);
}
