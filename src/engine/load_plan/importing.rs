//! Evaluates `import`: finds each module, and evaluates its source the first time.

use std::rc::Rc;

use super::calls::Arguments;
use super::evaluator::{Evaluator, Frame, Namespace};
use super::finder::{FoundModule, InstalledFile};
use super::roots::is_named_after;
use super::sources::{absolute_name, package_of};
use super::standard::is_standard;
use super::steps::{DEEPEST, Damage, Exception, Loadable, Module, ModuleId, Step, Unbound};
use super::value::PyValue;
use crate::read::package_data::{ImportSteps, module_steps};
use crate::read::python::syntax::{Name, Namespacing};
use crate::support::{ErrorKind, PYTHON_SIZE, Pattern};

impl<'a> Evaluator<'a> {
    /// Adds the steps of importing a module by its absolute name, and gives the module.
    pub fn import(&mut self, frame: &mut Frame, name: &str) -> PyValue {
        const MOST_PARTS: usize = 64;
        if is_standard(name, self.builtins.finder.interpreter.python) {
            return self.builtins.named(name.into());
        }
        let ends = name.match_indices('.').map(|(dot, _)| dot).chain([name.len()]);
        let (mut deepest, mut missing) = (None, None);
        for end in ends.take(MOST_PARTS) {
            let Some(module) = self.module(&name[..end], deepest) else {
                missing = Some(&name[..end]);
                break;
            };
            deepest = Some(module);
        }
        frame.steps.extend(deepest.map(Step::Import));
        let Some(missing) = missing else { return deepest.map_or(PyValue::Unknown, PyValue::Module) };
        // A package's own code can make submodules, as `six` does, so only a namespace package plainly lacks
        // one.
        if let Some(package) = deepest.filter(|&package| self.modules[package].owner.is_some()) {
            self.note_unbound(frame, package, missing.rsplit('.').next().unwrap_or_default(), true);
            return PyValue::Unknown;
        }
        frame.steps.push(Step::Missing { module: missing.into(), importer: frame.owner });
        self.builtins.named(name.into())
    }

    /// A distribution's own modules were released together, so only what it takes from another is doubted.
    fn note_unbound(&self, frame: &mut Frame, module: ModuleId, name: &str, is_submodule: bool) {
        if self.modules[module].owner.is_some_and(|owner| owner != frame.owner) && !name.starts_with("__") {
            let unbound = Unbound { importer: frame.owner, module, name: name.into(), is_submodule };
            frame.steps.push(Step::Unbound(unbound));
        }
    }

    /// From 3.15 on, a module can list the imports that wait until their first use.
    fn is_lazy(&self, frame: &Frame, module: &str) -> bool {
        let python = self.builtins.finder.interpreter.python;
        let listed = || self.namespaces[frame.module].names.get("__lazy_modules__");
        python.is_some_and(|python| python.minor >= 15)
            && frame.locals.is_none()
            && listed().is_some_and(|list| list.items().iter().any(|item| item.as_text() == Some(module)))
    }

    pub fn import_as(&mut self, frame: &mut Frame, name: &Name, alias: Option<&Name>) {
        if self.is_lazy(frame, name) {
            let top = name.split('.').next().unwrap_or_default().into();
            return self.bind(frame, alias.unwrap_or(&top), PyValue::Unknown);
        }
        let module = self.import(frame, name);
        if let Some(alias) = alias {
            return self.bind(frame, alias, module);
        }
        let top = name.split('.').next().unwrap_or_default();
        let known = self.by_name.get(top).copied().flatten();
        self.bind(frame, &top.into(), known.map_or_else(|| self.builtins.named(top.into()), PyValue::Module));
    }

    pub fn import_from(&mut self, frame: &mut Frame, module: &str, level: u32, names: &[(Name, Name)]) {
        let package = package_of(&self.modules[frame.module].name, &self.namespaces[frame.module].folders);
        let name = absolute_name(package, module, level).filter(|name| !self.is_lazy(frame, name));
        let source = name.map_or(PyValue::Unknown, |name| self.import(frame, &name));
        for (name, alias) in names {
            let value = match source {
                PyValue::Module(id) if name == "*" => return self.import_all(frame, id),
                _ if name == "*" => return self.namespaces[frame.module].namespacing = Namespacing::Computed,
                PyValue::Module(id)
                    if !self.namespaces[id].folders.is_empty()
                        && !self.namespaces[id].names.contains_key(name) =>
                {
                    self.import_submodule(frame, id, name)
                }
                _ => self.attribute(&source, name),
            };
            if let (&PyValue::Module(id), PyValue::Unknown) = (&source, &value)
                && !self.namespaces[id].names.contains_key(name)
            {
                self.note_unbound(frame, id, name, false);
            }
            self.bind(frame, alias, value.clone());
            // A branch that imports a submodule binds its name too, though the import may have failed.
            if let PyValue::Module(id) = value
                && !matches!(frame.steps.last(), Some(Step::Import(last)) if *last == id)
                && matches!(source, PyValue::Module(package) if self.modules[id].parent == Some(package))
            {
                frame.steps.push(Step::Import(id));
            }
        }
    }

    fn import_submodule(&mut self, frame: &mut Frame, package: ModuleId, name: &str) -> PyValue {
        let full_name = format!("{}.{name}", self.modules[package].name);
        let found = self.module(&full_name, Some(package));
        if found.is_none() && self.modules[package].owner.is_none() {
            frame.steps.push(Step::Missing { module: full_name.into(), importer: frame.owner });
        }
        found.map_or(PyValue::Unknown, PyValue::Module)
    }

    /// A package's `__getattr__` may import a submodule on first use, as NumPy's does for `numpy.random`.
    pub fn lazy_submodule(&mut self, frame: &mut Frame, package: ModuleId, name: &Name) -> Option<PyValue> {
        let Namespace { names, folders, .. } = &self.namespaces[package];
        let getter = names.get("__getattr__").filter(|_| !names.contains_key(name))?.clone();
        let PyValue::Function(module, getter, function) = getter else { return None };
        if matches!(self.builtins.finder.find(name, folders), FoundModule::Nothing) {
            return None;
        }
        let before = frame.steps.len();
        let value = self.follow(frame, (module, &getter), &function, &Arguments::of(PyValue::text(name)));
        // Otherwise code that is not followed has bound the name, and Python never calls the function.
        if !matches!(value, PyValue::Module(_)) {
            frame.steps.truncate(before);
            return None;
        }
        Some(value)
    }

    /// `__all__` may leave a name out, so one that is bound already becomes unknown.
    fn import_all(&mut self, frame: &mut Frame, source: ModuleId) {
        // A package's `__all__` may also list submodules.
        let Namespace { names, namespacing, folders, .. } = &self.namespaces[source];
        let is_whole =
            folders.is_empty() && !names.contains_key("__getattr__") && names.len() < self.fuel(frame);
        let inherited = (*namespacing).max(if is_whole { Namespacing::Plain } else { Namespacing::Written });
        let own = &mut self.namespaces[frame.module].namespacing;
        *own = inherited.max(*own);
        let names = &self.namespaces[source].names;
        let may_list_private = names.contains_key("__all__");
        let is_public = |name: &Name| !name.starts_with('_') || (may_list_private && !name.starts_with("__"));
        let public = names.iter().take(self.fuel(frame)).filter(|(name, _)| is_public(name));
        let public = Vec::from_iter(public.map(|(name, value)| (name.clone(), value.clone())));
        // A name that is bound pays for itself.
        self.spend(frame, names.len() - public.len());
        for (name, value) in public {
            let before = self.lookup(frame, &name);
            self.bind(frame, &name, before.iter().fold(value, PyValue::either));
        }
    }

    pub fn module_with_parents(&mut self, name: &str) -> Option<ModuleId> {
        let mut ends = name.match_indices('.').map(|(dot, _)| dot).chain([name.len()]);
        let module = ends.try_fold(None, |parent, end| self.module(&name[..end], parent).map(Some));
        self.evaluate_deferred();
        module.flatten()
    }

    pub fn evaluate_deferred(&mut self) {
        while let Some((id, member)) = self.deferred.pop() {
            self.evaluate_module(id, member);
        }
    }

    /// `None` where nothing has the name.
    pub fn module(&mut self, name: &str, parent: Option<ModuleId>) -> Option<ModuleId> {
        if let Some(known) = self.by_name.get(name) {
            return *known;
        }
        let finder = self.builtins.finder;
        let places =
            parent.map_or(&finder.interpreter.search_path, |package| &self.namespaces[package].folders);
        let name = Rc::<str>::from(name);
        let (member, tag, folders, lost_init) = match finder.find(name.rsplit('.').next()?, places) {
            FoundModule::Module { member, folders, tag } => (Some(member), tag, folders, None),
            FoundModule::Namespace { folders, lost_init } => (None, None, folders, lost_init),
            FoundModule::Nothing => return self.by_name.insert(name, None).flatten(),
        };
        let id = self.modules.push(Module {
            name: name.clone(),
            parent,
            owner: member.or(lost_init).map(|member| member.owner),
            may_hook_imports: false,
            lost_init: lost_init.map(|member| member.broken(Damage::Gone)),
            steps: Vec::new(),
        });
        self.namespaces.push(Namespace { folders, ..Namespace::default() });
        self.by_name.insert(name, Some(id));
        match (member, tag) {
            (Some(member), Some(tag)) => {
                self.load_as_module(id, Loadable::Broken(member.broken(Damage::OtherPython(tag.into()))))
            }
            (Some(member), None) if self.depth > DEEPEST / 2 => self.deferred.push((id, member)),
            (Some(member), None) => self.evaluate_module(id, member),
            (None, _) => {}
        }
        Some(id)
    }

    fn load_as_module(&mut self, id: ModuleId, target: Loadable) {
        let raises = match &target {
            Loadable::Broken(broken) if matches!(broken.damage, Damage::Gone | Damage::OtherPython(_)) => {
                Exception::ModuleNotFound
            }
            Loadable::Broken(broken) if broken.path.ends_with(".py") => Exception::Other,
            _ => Exception::Import,
        };
        self.modules[id].steps = vec![Step::Load { target, raises, is_global: false }];
    }

    pub fn evaluate_module(&mut self, id: ModuleId, member: InstalledFile<'a>) {
        let (name, mut frame) = (self.modules[id].name.clone(), Frame::new(id, member.owner));
        if let Some(target) = member.target() {
            self.load_as_module(id, target.clone());
            if let Loadable::File(file) = target {
                self.depth += 1;
                module_steps(&name).into_iter().for_each(|loads| self.follow_data(&mut frame, loads));
                let folders_of =
                    |package: &str| Some(&self.namespaces[(*self.by_name.get(package)?)?].folders[..]);
                for module in self.builtins.finder.imported_by(&self.set[file], folders_of) {
                    self.import(&mut frame, &module);
                }
                self.depth -= 1;
            }
            return self.modules[id].steps.append(&mut frame.steps);
        }
        let package = package_of(&name, &self.namespaces[id].folders);
        self.shared_fuel += member.source().map_or(0, |entry| entry.size.min(PYTHON_SIZE) as usize);
        match member.source().and_then(|entry| (self.read)(entry, package)) {
            Some(Ok(syntax)) => {
                let path = PyValue::sequence(
                    self.namespaces[id].folders.iter().map(|folder| PyValue::text(format!("/{folder}"))),
                );
                let file = PyValue::text(format!("/{}", member.installed));
                let names = [
                    ("__name__", PyValue::text(&name)),
                    ("__package__", PyValue::text(package)),
                    ("__file__", file),
                    ("__path__", path),
                ];
                self.namespaces[id].names.extend(names.map(|(name, value)| (Name::new_static(name), value)));
                self.namespaces[id].globals = syntax.globals;
                self.namespaces[id].namespacing = syntax.namespacing;
                self.modules[id].may_hook_imports = syntax.may_hook_imports;
                if let Some(loads) = module_steps(&name) {
                    self.follow_data(&mut frame, loads);
                }
                self.block(&mut frame, &syntax.body);
            }
            Some(Err(error)) if error.kind == ErrorKind::Truncated => {
                return self.load_as_module(id, Loadable::Broken(member.broken(Damage::CutShort)));
            }
            unread => {
                let compiled = || ErrorKind::Unsupported.because("it is bytecode without its source");
                if let Some(error) = unread.and_then(Result::err).or(member.is_bytecode().then(compiled)) {
                    let (path, reason) = (member.path.into(), error.to_string().into());
                    frame.steps.push(Step::Unread { owner: member.owner, path, reason });
                    self.unread.push((member, error));
                }
                frame.load_unknown(member.owner);
            }
        }
        self.modules[id].steps = frame.steps;
    }

    pub fn follow_data(&mut self, frame: &mut Frame, loads: &ImportSteps) {
        let finder = self.builtins.finder;
        let is_there =
            |glob: &Pattern| finder.libraries(|path| glob.matches(path)).iter().any(|each| !each.is_gone());
        if !loads.only_with.as_ref().is_none_or(is_there) {
            return;
        }
        // Another release of the package may do without a project, and then does not require it.
        let requirements = self.set[frame.owner].requirements();
        for module in &loads.imports {
            let top = module.split('.').next().unwrap_or_default();
            if !matches!(finder.find(top, &finder.interpreter.search_path), FoundModule::Nothing)
                || requirements.iter().any(|each| is_named_after(&each.name, top))
            {
                self.import(frame, module);
            }
        }
        if !loads.preloads.is_empty() {
            let found = finder.libraries(|path| loads.preloads.iter().any(|glob| glob.matches(path)));
            let files = found.into_iter().filter_map(|member| {
                if let Loadable::File(file) = member.target()? { Some(file) } else { None }
            });
            frame.steps.push(Step::Preload(files.collect()));
        }
        let all = [(&loads.loads, false), (&loads.loads_globally, true)];
        for (glob, is_global) in
            all.into_iter().flat_map(|(globs, is_global)| globs.iter().map(move |glob| (glob, is_global)))
        {
            let target = finder.libraries(|path| glob.matches(path)).pop().and_then(InstalledFile::target);
            frame.steps.extend(target.map(|target| Step::Load {
                target,
                raises: Exception::Unknown,
                is_global,
            }));
        }
    }
}
