//! Evaluates calls: of the loaders, of `import_module`, and of the set's own functions.

use super::builtins::installed;
use super::evaluator::{Evaluator, Frame, Names};
use super::finder::FoundLibrary;
use super::steps::{Exception, ModuleId, Step};
use super::value::PyValue;
use crate::read::package_data::{ImportSteps, function_steps};
use crate::read::python::LOADER_CALLS;
use crate::read::python::syntax::{Call, Expression, Function, Name, Namespacing};
use crate::support::{file_name, folder_of, may_be_library};

pub struct Arguments<'a> {
    pub positional: Vec<PyValue>,
    pub keywords: Vec<(&'a Name, PyValue)>,
    is_unpacking: bool,
}

impl Arguments<'_> {
    pub fn of(only: PyValue) -> Self {
        Self { positional: vec![only], keywords: Vec::new(), is_unpacking: false }
    }

    pub fn unknown() -> Self {
        Self { positional: Vec::new(), keywords: Vec::new(), is_unpacking: true }
    }

    pub fn get(&self, position: Option<usize>, keyword: &str) -> Option<&PyValue> {
        let named = || self.keywords.iter().find(|(name, _)| *name == keyword).map(|(_, value)| value);
        position.and_then(|position| self.positional.get(position)).or_else(named)
    }
}

impl Evaluator<'_> {
    pub fn call(&mut self, frame: &mut Frame, call: &Call) -> PyValue {
        let (object, callee, last_name) = match &call.callee {
            Expression::Attribute(object, name) => {
                let object = self.expression(frame, object);
                (object.clone(), self.get_attribute(frame, &object, name), name.as_str())
            }
            Expression::Name(name) => (PyValue::Unknown, self.expression(frame, &call.callee), name.as_str()),
            other => (PyValue::Unknown, self.expression(frame, other), ""),
        };
        let arguments = self.arguments(frame, call);
        let last_name = if let PyValue::Outside(name) = &callee {
            name.rsplit('.').next().unwrap_or(name)
        } else {
            last_name
        };
        match (&callee, &object) {
            (PyValue::Function(module, name, function), _) => {
                return self.follow(frame, (*module, name), function, &arguments);
            }
            _ if LOADER_CALLS.contains(&last_name) => self.load(frame, last_name, &arguments),
            (PyValue::UnknownLoader(owner), _) => {
                frame.load_unknown(*owner);
                return callee.clone();
            }
            (PyValue::Outside(name), _) => return self.call_outside(frame, name, &arguments),
            (_, PyValue::Module(id)) if last_name == "__setattr__" => {
                let names = arguments.positional.iter().filter_map(PyValue::as_text);
                self.namespaces[*id].names.extend(names.map(|name| (name.into(), PyValue::Unknown)));
            }
            // The method may change the list.
            (_, PyValue::Sequence(_)) => {
                if let Expression::Attribute(list, _) = &call.callee
                    && let Expression::Name(name) = &**list
                {
                    self.bind(frame, name, PyValue::Unknown);
                }
            }
            _ => {
                return self
                    .builtins
                    .method(&object, last_name, &arguments.positional)
                    .unwrap_or(PyValue::Unknown);
            }
        }
        PyValue::Unknown
    }

    fn arguments<'c>(&mut self, frame: &mut Frame, call: &'c Call) -> Arguments<'c> {
        let (mut positional, mut is_unpacking) = (Vec::new(), call.is_unpacking);
        for argument in &call.arguments {
            let Expression::Starred(items) = argument else {
                positional.push(self.expression(frame, argument));
                continue;
            };
            let PyValue::Sequence(items) = self.expression(frame, items) else {
                is_unpacking = true;
                break;
            };
            positional.extend_from_slice(&items);
        }
        let keywords = call.keywords.iter().map(|(name, value)| (name, self.expression(frame, value)));
        Arguments { positional, keywords: keywords.collect(), is_unpacking }
    }

    fn call_outside(&mut self, frame: &mut Frame, function: &str, arguments: &Arguments) -> PyValue {
        if let Some(steps) = function.rsplit_once('.').and_then(|(module, name)| function_steps(module, name))
        {
            load_by_name(frame, steps, arguments);
        }
        if let Some(value) = self.call_import_system(frame, function, arguments) {
            return value;
        }
        match function {
            "ctypes.util.find_library" => return self.find_library(frame, arguments),
            "setattr" => {
                if let [PyValue::Module(id), name, ..] = &arguments.positional[..] {
                    let namespace = &mut self.namespaces[*id];
                    match name.as_text() {
                        Some(name) => drop(namespace.names.insert(name.into(), PyValue::Unknown)),
                        None => namespace.namespacing = Namespacing::Computed,
                    }
                }
            }
            "globals" => return PyValue::Outside("globals()".into()),
            // A package takes the `__path__` of its build for one CUDA major in this way.
            "globals().update" => {
                if let Some(PyValue::Module(other)) = arguments.positional.first() {
                    let folders = self.namespaces[*other].folders.clone();
                    let own = &mut self.namespaces[frame.module].folders;
                    own.splice(
                        ..0,
                        Vec::from_iter(folders.into_iter().filter(|folder| !own.contains(folder))),
                    );
                }
            }
            "sys.exit" => frame.steps.push(Step::Raise(Some(Exception::Unknown))),
            "sys.setdlopenflags" => {
                frame.load_unknown(frame.owner);
                frame.steps.push(Step::DlopenFlags {
                    is_global: arguments.positional.first().is_some_and(PyValue::is_rtld_global),
                });
            }
            "exec" => frame.load_unknown(frame.owner),
            _ if arguments.keywords.is_empty() && !arguments.is_unpacking => {
                return self.builtins.call(function, &arguments.positional).unwrap_or(PyValue::Unknown);
            }
            _ => {}
        }
        PyValue::Unknown
    }

    fn find_library(&self, frame: &mut Frame, arguments: &Arguments) -> PyValue {
        let Some(name) = arguments.get(Some(0), "name").and_then(PyValue::as_text) else {
            return PyValue::Unknown;
        };
        let stem = format!("lib{name}");
        match (self.builtins.finder.interpreter.find_library)(&stem) {
            FoundLibrary::Named(name) => PyValue::text(name),
            FoundLibrary::Unknown => PyValue::Unknown,
            FoundLibrary::Nothing => {
                // The same call is often tried with the names that other systems have.
                if !name.contains(['/', '\\']) && !name.ends_with(".dll") && !name.ends_with(".dylib") {
                    frame.steps.push(Step::NotFound { name: format!("{stem}.so").into(), by: frame.owner });
                }
                PyValue::None
            }
        }
    }

    fn load(&mut self, frame: &mut Frame, loader: &str, arguments: &Arguments) {
        let mode = arguments.get(Some(1), "mode");
        let is_global =
            mode.is_some_and(|mode| !matches!(mode, PyValue::Outside(name) if name.ends_with("RTLD_LOCAL")));
        let path = match arguments.get(Some(0), "name") {
            Some(PyValue::None) => return,
            Some(PyValue::FileName(name)) => {
                frame.steps.push(Step::LoadByName(name.clone()));
                None
            }
            path => path.and_then(PyValue::as_text),
        };
        // Other functions called `load_library` or `dlopen` take other arguments, or bind lazily.
        let is_plain = loader != "dlopen" && (loader != "load_library" || arguments.positional.len() == 1);
        let library = path
            .filter(|_| is_plain)
            .and_then(installed)
            .and_then(|path| self.builtins.finder.library(&path)?.target());
        let raises = if loader == "load_op_library" { Exception::Unknown } else { Exception::Os };
        if path.is_none() && mode.is_some_and(PyValue::is_rtld_global) {
            frame.steps.push(Step::LoadUnknownGlobally(frame.owner));
        }
        let is_loaders_own = !loader.starts_with("load_") && library.is_none();
        if let Some(name) = path.filter(|path| is_loaders_own && may_be_library(path)) {
            frame.steps.push(Step::Open { name: name.into(), by: frame.owner });
        }
        frame.steps.push(match library {
            Some(target) => Step::Load { target, raises, is_global },
            None => {
                let name = path.filter(|path| path.contains(".so")).map(|path| file_name(path).into());
                Step::LoadUnknown { name, is_global, by: frame.owner }
            }
        });
    }

    pub fn follow(
        &mut self,
        frame: &mut Frame,
        (module, name): (ModuleId, &Name),
        function: &Function,
        arguments: &Arguments,
    ) -> PyValue {
        const DEEPEST_CALL: usize = 6;
        let owner = self.modules[module].owner.unwrap_or(frame.owner);
        if let Some(loads) = function_steps(&self.modules[module].name, name) {
            self.follow_data(frame, loads);
            load_by_name(frame, loads, arguments);
            let file = self.attribute(&PyValue::Module(module), &Name::new("__file__"));
            let path = loads.returns_path.as_ref().zip(file.as_text());
            let path = path.and_then(|(path, file)| installed(&format!("{}/{path}", folder_of(file))));
            return path.map_or(PyValue::Unknown, |path| PyValue::text(format!("/{path}")));
        }
        if frame.calls >= DEEPEST_CALL || self.fuel(frame) == 0 {
            frame.steps.push(Step::ImportUnknown(owner));
            return PyValue::Unknown;
        }
        self.spend(frame, function.parameters.len());
        let mut locals = Names::default();
        for (position, (name, default)) in function.parameters.iter().enumerate() {
            let given = arguments
                .get(Some(position).filter(|position| *position < function.positional), name)
                .cloned();
            let default =
                || if arguments.is_unpacking { PyValue::Unknown } else { self.expression(frame, default) };
            locals.insert(name.clone(), given.unwrap_or_else(default));
        }
        if let Some(rest) = function.rest.as_ref().filter(|_| !arguments.is_unpacking) {
            locals.insert(
                rest.clone(),
                PyValue::sequence(arguments.positional.iter().skip(function.positional).cloned()),
            );
        }
        let end = self.label();
        let mut inner = Frame {
            locals: Some(locals),
            exits: [end, 0, 0],
            calls: frame.calls + 1,
            fuel: frame.fuel,
            ..Frame::new(module, owner)
        };
        let falls_off = self.block(&mut inner, &function.body).then_some(PyValue::None);
        frame.fuel = inner.fuel;
        // A helper from another package loads libraries for its caller.
        if owner != frame.owner
            && inner
                .steps
                .iter()
                .any(|step| step.holds(&|each| matches!(each, Step::LoadUnknown { name: None, .. })))
        {
            frame.load_unknown(frame.owner);
        }
        if inner.steps.iter().any(|step| step.has_effect() || matches!(step, Step::Raise(_))) {
            frame.steps.push(Step::Scope(end, inner.steps));
        }
        inner.returned.into_iter().chain(falls_off).reduce(|a, b| a.either(&b)).unwrap_or(PyValue::Unknown)
    }
}

fn load_by_name(frame: &mut Frame, steps: &ImportSteps, arguments: &Arguments) {
    let Some(pattern) = &steps.loads_by_name else { return };
    let name =
        arguments.positional.first().and_then(PyValue::as_text).map(|name| pattern.replace("{}", name));
    frame.steps.extend(name.map(|name| Step::LoadByName(name.into())));
    frame.load_unknown(frame.owner);
}
