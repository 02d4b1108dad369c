//! What a distribution's Python may load at any time, beyond what its import does.

use foldhash::HashSet;

use super::roles::{Roles, roles};
use crate::engine::load_plan::{Interpreter, Step, plan};
use crate::engine::resolve::DependencyGraph;
use crate::read::model::DistributionId;
use crate::support::stem_of;

#[derive(Default)]
pub struct WholeCode {
    /// As if each module were imported, and each function called.
    pub roles: Roles,
    pub loads_globally: bool,
    /// Of the libraries that it loads from outside the set.
    stems: HashSet<String>,
    loads_unknown_library: bool,
}

impl WholeCode {
    /// This parses all of the distribution's Python.
    pub fn of(graph: &DependencyGraph, id: DistributionId) -> Self {
        plan(graph.set(), &Interpreter::for_wheels(), |plan| {
            let start = plan.add_whole_code(id);
            let mut code = Self { roles: roles(plan, [(start, id)], graph), ..Self::default() };
            let (mut pending, mut seen) = (Vec::from_iter(&plan.module(start).steps), HashSet::default());
            while let Some(step) = pending.pop() {
                pending.extend(step.blocks().into_iter().flatten());
                match step {
                    Step::Import(module)
                        if plan.module(*module).owner == Some(id) && seen.insert(*module) =>
                    {
                        pending.extend(&plan.module(*module).steps)
                    }
                    Step::Load { is_global, .. } => code.loads_globally |= is_global,
                    Step::LoadUnknown { name, is_global, .. } => {
                        code.loads_globally |= is_global;
                        code.loads_unknown_library |= name.is_none();
                        code.stems.extend(name.iter().map(|name| stem_of(name).into()));
                    }
                    _ => {}
                }
            }
            code
        })
    }

    /// Whether it may load an outside library whose stem passes a test.
    pub fn may_load(&self, is_meant: impl Fn(&str) -> bool) -> bool {
        self.loads_unknown_library || self.stems.iter().any(|stem| is_meant(stem))
    }
}
