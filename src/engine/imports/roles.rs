//! What each of a distribution's files is to its import.

use std::rc::Rc;

use foldhash::HashMap;

use crate::engine::load_plan::{Exception, LoadPlan, Loadable, ModuleId, Step, always_raises};
use crate::engine::resolve::DependencyGraph;
use crate::read::model::{DistributionId, FileId};

/// The most needed first.
#[apply(choice)]
pub enum LoadRole {
    Required,
    /// The import tries another file where this one fails, or this one where another fails.
    Alternative,
    /// The import may go on without the file, or may not come to it.
    Guarded,
    OnDemand,
}

#[derive(Default)]
pub struct Roles {
    pub files: HashMap<FileId, LoadRole>,
    /// By distribution and path, of the members that an import comes to and that are no usable library.
    pub broken: HashMap<(DistributionId, Rc<str>), LoadRole>,
}

/// The roles of the files of the distributions that have these imports.
pub fn roles(
    plan: &LoadPlan,
    roots: impl IntoIterator<Item = (ModuleId, DistributionId)>,
    graph: &DependencyGraph,
) -> Roles {
    let (set, mut all) = (graph.set(), Roles::default());
    for (start, distribution) in roots {
        set.files_of(distribution).for_each(|file| _ = all.files.entry(file).or_insert(LoadRole::OnDemand));
        let mut walk = RoleWalk { plan, pending: vec![(start, LoadRole::Required)], loads: Vec::new() };
        let mut seen = HashMap::<ModuleId, LoadRole>::default();
        while let Some((id, role)) = walk.pending.pop() {
            let module = plan.module(id);
            if module.owner.is_none_or(|owner| owner == distribution)
                && seen.get(&id).is_none_or(|known| role < *known)
            {
                seen.insert(id, role);
                walk.pending.extend(module.parent.map(|parent| (parent, role)));
                walk.block(&module.steps, role);
            }
        }
        while let Some((target, role)) = walk.loads.pop() {
            match target {
                Loadable::Broken(broken) => {
                    let known = all.broken.entry((broken.owner, broken.path)).or_insert(role);
                    *known = role.min(*known);
                }
                Loadable::File(file) if set.owner(file) == distribution && role < all.files[&file] => {
                    all.files.insert(file, role);
                    walk.loads.extend(graph.libraries(file).map(|library| (Loadable::File(library), role)));
                }
                Loadable::File(_) => {}
            }
        }
    }
    all
}

struct RoleWalk<'a, 'p> {
    plan: &'a LoadPlan<'p>,
    pending: Vec<(ModuleId, LoadRole)>,
    loads: Vec<(Loadable, LoadRole)>,
}

impl RoleWalk<'_, '_> {
    /// Says whether the steps may leave their scope early.
    fn block(&mut self, steps: &[Step], mut role: LoadRole) -> bool {
        let mut may_leave = false;
        for step in steps {
            may_leave |= match step {
                Step::Import(module) => {
                    self.pending.push((*module, role));
                    false
                }
                Step::Load { target, .. } => {
                    self.loads.push((target.clone(), role));
                    false
                }
                Step::Try { body, handlers, orelse } => {
                    let catches = |raised| {
                        handlers.iter().filter(move |(catches, steps)| {
                            catches.exception(raised) != Some(false) && !always_raises(steps)
                        })
                    };
                    let raised = if body.iter().any(|step| matches!(step, Step::Import(_))) {
                        Exception::Import
                    } else {
                        Exception::Os
                    };
                    let inner = match catches(raised).next() {
                        None => role,
                        Some((_, steps)) if steps.iter().any(|step| self.loads_native_code(step)) => {
                            role.max(LoadRole::Alternative)
                        }
                        Some(_) => role.max(LoadRole::Guarded),
                    };
                    let in_handlers = handlers.iter().fold(false, |left, (_, steps)| {
                        self.block(steps, inner.max(LoadRole::Alternative)) | left
                    });
                    self.block(body, inner) | self.block(orelse, inner) | in_handlers
                }
                Step::Either(branches) => branches
                    .iter()
                    .fold(false, |left, branch| self.block(branch, role.max(LoadRole::Guarded)) | left),
                Step::Scope(label, inner) => {
                    self.block(inner, role);
                    // The scopes around this one got their labels before it.
                    step.holds(&|each| matches!(each, Step::Leave(target) if target < label))
                }
                step => matches!(step, Step::Leave(_)),
            };
            role = if may_leave { role.max(LoadRole::Guarded) } else { role };
        }
        may_leave
    }

    fn loads_native_code(&self, step: &Step) -> bool {
        let is_load = |step: &Step| matches!(step, Step::Load { .. });
        step.holds(&|each| {
            is_load(each)
                || matches!(each, Step::Import(module) if self.plan.module(*module).steps.iter().any(is_load))
        })
    }
}
