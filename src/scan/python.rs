//! What a Python member says about loading libraries. It is read as bytes, and never run or parsed.

use std::collections::BTreeSet;

use memchr::memmem;

use crate::support::{METADATA_SIZE, ReadResult, Source};

const CALLS: [&str; 3] = ["CDLL(", "PyDLL(", "LoadLibrary("];

pub struct Script {
    pub mentions_rtld_global: bool,
    /// The stems of the libraries that it hands to ctypes as `libfoo.so`, and nowhere names with a version.
    pub bare_names: BTreeSet<String>,
    /// The stems of the libraries that the script names, if it calls one of ctypes' loaders.
    pub opened_stems: BTreeSet<String>,
    /// The script calls one of ctypes' loaders and mentions NVIDIA's folder, or uses `cuda.pathfinder`.
    pub preloads_nvidia: bool,
    /// The words of the imports that open a `try` block, and so may fail without harm.
    pub optional_imports: BTreeSet<String>,
}

/// `None` for a script that does not mention loading libraries.
pub fn read_script(source: &dyn Source) -> ReadResult<Option<Script>> {
    let bytes = source.read_up_to(0, METADATA_SIZE)?;
    source.verify()?;
    let holds = |text: &str| memmem::find(&bytes, text.as_bytes()).is_some();
    let opens = holds("ctypes") && CALLS.into_iter().any(holds);
    let text = if opens { String::from_utf8_lossy(&bytes) } else { "".into() };
    let script = Script {
        mentions_rtld_global: holds("RTLD_GLOBAL"),
        bare_names: bare_names(&text),
        opened_stems: library_stems(&text),
        preloads_nvidia: (opens && holds("nvidia")) || holds("load_nvidia_dynamic_lib"),
        optional_imports: optional_imports(&bytes),
    };
    let is_telling = script.mentions_rtld_global
        || script.preloads_nvidia
        || !script.opened_stems.is_empty()
        || !script.bare_names.is_empty()
        || !script.optional_imports.is_empty();
    Ok(is_telling.then_some(script))
}

fn optional_imports(bytes: &[u8]) -> BTreeSet<String> {
    let mut words = BTreeSet::new();
    for start in memmem::find_iter(bytes, b"try:") {
        let lines = bytes[start..].split(|&byte| byte == b'\n').skip(1).take(8).map(<[u8]>::trim_ascii_start);
        let statements = lines.filter(|line| !line.is_empty() && !line.starts_with(b"#"));
        for line in statements.take_while(|line| line.starts_with(b"import ") || line.starts_with(b"from ")) {
            let parts = line.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_').take(16);
            words.extend(parts.map(|word| String::from_utf8_lossy(word).into_owned()));
        }
    }
    words
}

/// The top-level modules that a member's `import` and `from` statements name, wherever they stand.
pub fn imported_modules(source: &dyn Source) -> ReadResult<BTreeSet<String>> {
    let bytes = source.read_up_to(0, METADATA_SIZE)?;
    let text = String::from_utf8_lossy(&bytes).replace("'''", "\"\"\"");
    // Every second piece is a docstring, whose examples import nothing.
    let lines = text.trim_start_matches('\u{feff}').split("\"\"\"").step_by(2).flat_map(str::lines);
    let statements = lines.flat_map(|line| line.split('#').next().unwrap_or_default().split([';', ':']));
    let mut modules = BTreeSet::new();
    for (keyword, rest) in statements.filter_map(|statement| statement.trim().split_once(' ')) {
        let count = match keyword {
            "import" => usize::MAX,
            "from" if rest.contains(" import") => 1,
            _ => 0,
        };
        let names = rest.split(',').take(count).filter_map(|name| name.trim_start().split(['.', ' ']).next());
        modules.extend(names.filter(|name| !name.is_empty()).map(String::from));
    }
    Ok(modules)
}

fn library_stems(text: &str) -> BTreeSet<String> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"_-.".contains(c));
    words.filter_map(|word| word.split_once(".so")).map(|(stem, _)| stem.into()).collect()
}

fn bare_names(text: &str) -> BTreeSet<String> {
    const MOST_CALLS: usize = 256;
    let lines: Vec<_> = text.lines().filter(|line| !line.trim_start().starts_with('#')).collect();
    let code = lines.join("\n");
    let calls = CALLS.into_iter().flat_map(|call| code.split(call).skip(1));
    let mut stems = BTreeSet::new();
    for arguments in calls.take(MOST_CALLS).map(str::trim_start) {
        let variable = arguments.split([',', ')']).next().unwrap_or_default().trim();
        let assigned = lines
            .iter()
            .filter_map(|line| line.trim_start().strip_prefix(variable)?.trim_start().strip_prefix('='));
        stems.extend(assigned.chain([arguments]).filter_map(bare_literal));
    }
    stems.into_iter().filter(|stem| !code.contains(&format!("{stem}.so."))).map(Into::into).collect()
}

/// `libfoo`, where the code starts with the whole expression `"libfoo.so"`.
fn bare_literal(code: &str) -> Option<&str> {
    let (literal, rest) = code.trim_start().strip_prefix(['"', '\''])?.split_once(['"', '\''])?;
    literal.strip_suffix(".so").filter(|stem| !stem.contains('/') && !rest.trim_start().starts_with('+'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_import_that_opens_a_try_block_is_optional() {
        let words = optional_imports(
            b"import a\ntry:\n  # fast\n  from . import _C\nexcept ImportError:\n  import b",
        );
        assert!(words.contains("_C") && !words.contains("a") && !words.contains("b"));
    }

    #[test]
    fn only_a_statement_imports_a_module() {
        let code = "import a.b as c, d\r\nif x: import e\n  from f.g import h, i\nfrom . import j\n\
                    # import k\n\
                    '''\nimport l\n'''\nprint('import m')\nfrom n we go";
        let modules = imported_modules(&code.as_bytes().to_vec()).unwrap();
        assert_eq!(Vec::from_iter(modules), ["a", "d", "e", "f"]);
    }

    #[test]
    fn only_a_bare_name_that_reaches_ctypes_counts() {
        for (code, is_bare) in [
            ("ctypes.CDLL('libcuda.so')", true),
            ("cdll.LoadLibrary(\n    \"libcuda.so\",\n)", true),
            ("name = 'libcuda.so'\nCDLL(name, mode=2)", true),
            ("for name in ['libcuda.so.1']: CDLL(name)\nCDLL('libcuda.so')", false),
            ("CDLL('libcuda.so' + suffix)", false),
            ("# CDLL('libcuda.so')", false),
            ("print('libcuda.so'); CDLL(path)", false),
        ] {
            assert_eq!(bare_names(code).contains("libcuda"), is_bare, "{code}");
        }
    }
}
