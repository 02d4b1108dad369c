//! Plans all of a distribution's Python, for the questions about files that no import loads.

use super::calls::Arguments;
use super::evaluator::{Evaluator, Frame, Namespace};
use super::finder::{InstalledFile, members};
use super::steps::{Module, ModuleId, Step};
use super::value::PyValue;
use crate::read::model::DistributionId;

impl<'a> Evaluator<'a> {
    /// A module that imports each of the distribution's, and calls each function of theirs.
    pub fn whole_code(&mut self, owner: DistributionId) -> ModuleId {
        let whole = self.unnamed_module(owner);
        let mut steps = Vec::new();
        for member in members(self.set, owner).into_iter().filter(|member| member.source().is_some()) {
            let (id, mut frame) = (self.module_of(member), Frame::new(whole, owner));
            frame.steps.push(Step::Import(id));
            let mut names = Vec::from_iter(self.namespaces[id].names.clone());
            names.sort_by(|(first, _), (second, _)| first.cmp(second));
            for (_, value) in names {
                match value {
                    PyValue::Function(module, name, function) if module == id => {
                        self.follow(&mut frame, (module, &name), &function, &Arguments::unknown());
                    }
                    PyValue::UnknownLoader(by) if by == owner => frame.load_unknown(by),
                    _ => {}
                }
            }
            steps.append(&mut frame.steps);
        }
        self.evaluate_deferred();
        self.modules[whole].steps = steps;
        whole
    }

    /// No name leads to a file in a build tree, or in a folder such as `1.0`.
    fn module_of(&mut self, member: InstalledFile<'a>) -> ModuleId {
        let name = self.builtins.finder.interpreter.module_name(member.installed);
        name.and_then(|name| self.module_with_parents(&name)).unwrap_or_else(|| {
            let id = self.unnamed_module(member.owner);
            self.evaluate_module(id, member);
            id
        })
    }

    /// Evaluates a file as `__main__`.
    pub fn main_module(&mut self, member: InstalledFile<'a>) -> ModuleId {
        let id = self.unnamed_module(member.owner);
        self.modules[id].name = "__main__".into();
        self.evaluate_module(id, member);
        self.evaluate_deferred();
        id
    }

    fn unnamed_module(&mut self, owner: DistributionId) -> ModuleId {
        self.namespaces.push(Namespace::default());
        self.modules.push(Module {
            name: "".into(),
            parent: None,
            owner: Some(owner),
            may_hook_imports: false,
            lost_init: None,
            steps: Vec::new(),
        })
    }
}
