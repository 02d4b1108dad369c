//! Evaluates the calls by which code imports a module, asks about one, or changes where modules come from.

use super::builtins::installed;
use super::calls::Arguments;
use super::evaluator::{Evaluator, Frame};
use super::finder::FoundModule;
use super::sources::absolute_name;
use super::standard::is_standard;
use super::steps::{Exception, ImportHook, Step};
use super::value::PyValue;

impl Evaluator<'_> {
    /// `None` for any other function.
    pub fn call_import_system(
        &mut self,
        frame: &mut Frame,
        function: &str,
        arguments: &Arguments,
    ) -> Option<PyValue> {
        let first = arguments.positional.first();
        let text = first.and_then(PyValue::as_text);
        let hook = match function {
            "importlib.import_module" | "__import__" => {
                return Some(self.import_module(frame, function, arguments));
            }
            "importlib.util.find_spec" => {
                return Some(text.map_or(PyValue::Unknown, |name| self.find_spec(name)));
            }
            "importlib.util.spec_from_file_location" => {
                let path = arguments.get(Some(1), "location").and_then(PyValue::as_text);
                return Some(path.map_or(PyValue::Unknown, |path| PyValue::Spec(path.into())));
            }
            "importlib.util.module_from_spec" => {
                self.module_from_spec(frame, first);
                return Some(PyValue::Unknown);
            }
            "importlib.metadata.version" => {
                frame.steps.push(Step::ReadVersion { project: text.map(Into::into), by: frame.owner });
                return Some(PyValue::Unknown);
            }
            "pkgutil.extend_path" | "pkg_resources.declare_namespace" => {
                self.extend_path(frame);
                return Some(PyValue::Unknown);
            }
            "sys.path.append" | "sys.path.insert" | "site.addsitedir" => {
                let folder = arguments.positional.last().and_then(PyValue::as_text).and_then(installed);
                folder.map_or(ImportHook::Unknown, |folder| ImportHook::Folder(folder.into()))
            }
            "sys.modules.__setitem__" | "sys.modules.setdefault" => {
                text.map_or(ImportHook::Unknown, |name| ImportHook::Module(name.into()))
            }
            "sys.path.extend"
            | "sys.path.__setitem__"
            | "sys.modules.update"
            | "sys.meta_path.append"
            | "sys.meta_path.insert" => ImportHook::Unknown,
            "sys.__setattr__" if matches!(text, Some("path" | "meta_path")) => ImportHook::Unknown,
            _ => return None,
        };
        frame.steps.push(Step::Hook(frame.owner, hook));
        Some(PyValue::Unknown)
    }

    fn import_module(&mut self, frame: &mut Frame, function: &str, arguments: &Arguments) -> PyValue {
        let package = arguments.get(Some(1), "package").and_then(PyValue::as_text).unwrap_or_default();
        let name = arguments.get(Some(0), "name").and_then(PyValue::as_text).and_then(|name| {
            let module = name.trim_start_matches('.');
            absolute_name(package, module, (name.len() - module.len()) as u32)
        });
        // The further arguments of `__import__` can make the name relative, and change its result.
        let is_plain = arguments.positional.len() + arguments.keywords.len() == 1;
        match name {
            Some(name) if function != "__import__" || (is_plain && !name.contains('.')) => {
                return self.import(frame, &name);
            }
            Some(name) if is_plain => drop(self.import(frame, &name)),
            _ => frame.steps.push(Step::ImportUnknown(frame.owner)),
        }
        PyValue::Unknown
    }

    /// Only a finished installation shows that a module is not there.
    fn find_spec(&self, name: &str) -> PyValue {
        let (finder, interpreter) = (self.builtins.finder, self.builtins.finder.interpreter);
        if name.contains('.') || is_standard(name, None) {
            return PyValue::Unknown;
        }
        let is_all_known = interpreter.system.is_some() && !interpreter.has_import_hooks;
        match finder.find(name, &interpreter.search_path) {
            FoundModule::Module { member, tag: None, .. } if !member.is_gone() => {
                PyValue::Spec(format!("/{}", member.installed).into())
            }
            FoundModule::Nothing if is_all_known && !interpreter.is_in(&interpreter.search_path, name) => {
                PyValue::None
            }
            _ => PyValue::Unknown,
        }
    }

    /// An extension module is loaded here, before `exec_module`.
    fn module_from_spec(&self, frame: &mut Frame, spec: Option<&PyValue>) {
        let path = if let Some(PyValue::Spec(path)) = spec { installed(path) } else { None };
        frame.steps.push(match path.and_then(|path| self.builtins.finder.library(&path)?.target()) {
            Some(target) => Step::Load { target, raises: Exception::Import, is_global: false },
            None => Step::ImportUnknown(frame.owner),
        });
    }

    /// Gives the package its folder of that name under each entry of the search path.
    fn extend_path(&mut self, frame: &Frame) {
        let place = self.modules[frame.module].name.replace('.', "/");
        let own = &mut self.namespaces[frame.module].folders;
        for start in &self.builtins.finder.interpreter.search_path {
            let folder = format!("{start}/{place}");
            if !own.contains(&folder) {
                own.push(folder);
            }
        }
    }
}
