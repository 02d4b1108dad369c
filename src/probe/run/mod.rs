//! Follows a schedule for one library, and gathers its runs.

pub mod blame;
mod conversation;
mod round_trip;
mod session;

use itertools::Itertools;

use crate::engine::provider::torch;
use crate::probe::harness::Harness;
use crate::probe::recipe::{Order, Recipe};
use crate::probe::record::{FailureKind, ProbeRun, Probed, StageName};
use crate::probe::schedule::ProbedFile;
use crate::probe::schedule::{Host, Schedule};
use crate::read::input::PackageKind;
use crate::read::scan::cuda::Identity;

/// Runs each stage in each order. Also gives the reason, if a run could say nothing about the library.
pub fn follow(
    Schedule { backend, host, stages, mut not_checked }: Schedule,
    harness: &Harness,
    target: &ProbedFile,
) -> (Probed, Option<String>) {
    let (recipe, graph) = (target.recipe, target.subject.alone());
    let (mut runs, mut blocked) = (Vec::<ProbeRun>::new(), None);
    let has_host = !matches!(stages[0].host, Host::Absent);
    let orders = if has_host { recipe.orders().collect() } else { vec![Order::LibraryFirst] };
    for (order, stage) in orders.into_iter().flat_map(|order| stages.iter().map(move |stage| (order, stage)))
    {
        let earlier = runs.iter().find(|run| run.order == order);
        if earlier.is_some_and(|run| !run.failures.is_empty()) {
            continue;
        }
        let follows_real_binding = earlier.is_some_and(|run| run.stage == StageName::RealBinding);
        let (mut run, notes, mut reason) = session::run(harness, target, stage, order);
        if follows_real_binding {
            // The run with the real libraries has failed, and the simulated ones would only repeat the
            // failure.
            run.bindings.clear();
            run.mapped.retain(|mapped| mapped.nvidia != Identity::Runtime);
        }
        let loads_after_torch = matches!(stage.host, Host::Torch)
            && runs.iter().any(|run| run.order == Order::HostFirst && run.loaded);
        let refusal = run.failures.first().filter(|failure| {
            failure.kind == FailureKind::Load && !run.loaded && order == Order::LibraryFirst
        });
        if let Some(refusal) = refusal.filter(|_| loads_after_torch) {
            // Loose files have no metadata, so a missing requirement is not their fault.
            let is_wheel = target.subject.package().kind == PackageKind::Wheel;
            if torch::dependency(graph.dependencies_of(target.id)).is_some()
                || (!is_wheel && blame::lacks_only_torch(&refusal.detail, target))
            {
                let dependent = if is_wheel { "the wheel depends" } else { "it depends" };
                not_checked
                    .push(format!("loading before PyTorch, on which {dependent} ({})", refusal.detail));
                break;
            }
            // The missing library is there once PyTorch is loaded, so the fault is the undeclared order.
            reason = reason.filter(|_| blame::missing_library(&refusal.detail).is_none());
        }
        not_checked.extend(notes);
        if reason.is_some() {
            run.failures.clear();
            run.hooks.clear();
            if run.loaded {
                runs.push(run);
            }
            blocked = reason;
            break;
        }
        runs.push(run);
    }
    let (has_python, has_device) =
        (stages[0].python.is_some(), stages.iter().any(|each| !each.paths.is_empty()));
    let native_calls = has_device && (recipe.has_c_calls() || (recipe.python.is_some() && has_python));
    // A failure is a verdict already, and would have kept the calls from being made.
    if blocked.is_none() && runs.iter().all(|run| run.failures.is_empty()) {
        blocked = unmet_need(recipe, has_python, has_device).map(Into::into);
    }
    let not_checked = not_checked.into_iter().unique().collect();
    let (input, file) = (target.subject.package().name.clone(), target.file().path.clone());
    (Probed { input, file, backend, host, native_calls, not_checked, runs, kernels: Vec::new() }, blocked)
}

/// Why some of a recipe's calls were not made.
fn unmet_need(recipe: &Recipe, has_python: bool, has_device: bool) -> Option<&'static str> {
    if recipe.python.is_some() && !(has_python && has_device) {
        Some("the recipe's Python did not run, since it needs a --python that has PyTorch on a GPU")
    } else if recipe.has_c_calls() && !has_device {
        Some(
            "the recipe's calls were not made, since this Python has no PyTorch on a GPU; \
             without --python, the embedded host makes them in a plain library",
        )
    } else {
        None
    }
}
