//! Passes device memory back and forth between the library and the host, and watches the usage counter.

use serde_json::json;

use super::conversation::{Conversation, Stop};
use crate::probe::protocol::{Request, Word};
use crate::probe::recipe::{AllocationPath, Recipe};
use crate::probe::recipe::{Argument, NativeCall, Variable};
use crate::probe::record::{FailureKind, Hook};
use crate::probe::schedule::{ProbedFile, Stage};
use crate::support::Choice;

/// PyTorch hands a request of this size to the driver unrounded, on each of its paths.
const SIZE: u64 = 20 << 20;
/// How much of each end of a block is written and read.
const SPAN: u64 = 64 << 10;
/// A counter may round a block up to the device's page.
const ROUNDING: u64 = 2 << 20;

#[derive(Default)]
pub struct Tally {
    pub rounds: u8,
    pub hooks: Vec<Hook>,
}

struct RoundTrip<'a, 'b> {
    child: &'a mut Conversation<'b>,
    recipe: &'a Recipe,
    stage: &'a Stage,
    library: String,
    tally: Tally,
    devices: u64,
    device: u64,
    side_stream: u64,
    /// Differs for every write, so that stale bytes never pass.
    byte: u8,
}

/// The values of a call's variables, beyond the device.
#[derive(Clone, Copy, Default)]
struct CallOperands {
    pointer: u64,
    size: u64,
    stream: u64,
}

/// Returns the completed rounds and hooks, also after a failure.
pub fn perform(
    child: &mut Conversation,
    target: &ProbedFile,
    stage: &Stage,
    devices: u64,
) -> (Tally, Result<(), Stop>) {
    let (recipe, library, tally) = (target.recipe, target.path.to_string_lossy().into(), Tally::default());
    let mut trip =
        RoundTrip { child, recipe, stage, library, tally, devices, device: 0, side_stream: 0, byte: 1 };
    let outcome = trip.all_rounds();
    let outcome = trip.explain_by_ledger().and(outcome);
    (trip.tally, outcome)
}

/// The host's own device work, which meets any error that was left behind.
pub fn host_works(child: &mut Conversation, byte: u8) -> Result<(), Stop> {
    match child.host("work", json!([byte]))? {
        0 => Ok(()),
        wrong => {
            Err(child
                .fail(FailureKind::WrongBytes, &format!("{wrong} bytes of the host's own work are wrong")))
        }
    }
}

impl RoundTrip<'_, '_> {
    fn all_rounds(&mut self) -> Result<(), Stop> {
        self.for_devices(&self.recipe.start, FailureKind::Start)?;
        if let Some((allocate, free)) =
            self.recipe.pluggable().filter(|_| self.paths().any(|path| path == AllocationPath::Pluggable))
        {
            self.child.begin("plugging the allocator into the host");
            let path = self.library.clone();
            let mut address = |call: &NativeCall| {
                self.child.expect(
                    &Request::Resolve { path: path.clone(), function: call.function.clone() },
                    FailureKind::Start,
                )
            };
            let addresses = json!([address(allocate)?, address(free)?]);
            self.child.host("plug", addresses)?;
        }
        let mut live_bytes = Vec::new();
        for _ in 0..self.recipe.rounds() {
            for device in 0..self.devices {
                self.round_on(device)?;
            }
            live_bytes.extend(self.ask_ledger("elfcheck_live_bytes")?);
            self.tally.rounds += 1;
        }
        // The first round may set up pools that last, so only later growth is a leak.
        if let [first, .., last] = live_bytes[..]
            && last > first
        {
            self.child.begin("counting the driver's memory after each round");
            return Err(self
                .child
                .fail(FailureKind::Leak, &format!("{} bytes leaked after the first round", last - first)));
        }
        for device in 0..self.devices {
            self.select(device)?;
            self.child.begin("freeing the host's cached blocks");
            self.child.host("empty_cache", json!([]))?;
        }
        self.for_devices(&self.recipe.stop, FailureKind::NativeError)
    }

    /// Makes each call once, or once for each device if it takes one.
    fn for_devices(&mut self, calls: &[NativeCall], kind: FailureKind) -> Result<(), Stop> {
        for call in calls {
            for device in 0..if call.takes(Variable::Device) { self.devices } else { 1 } {
                self.select(device)?;
                self.call(call, CallOperands::default(), kind)?;
                if kind == FailureKind::Start {
                    self.host_works_after(&call.function)?;
                }
            }
        }
        Ok(())
    }

    fn paths(&self) -> impl Iterator<Item = AllocationPath> + use<> {
        let is_pluggable = self.recipe.pluggable().is_some();
        self.stage
            .paths
            .clone()
            .into_iter()
            .filter(move |path| *path != AllocationPath::Pluggable || is_pluggable)
    }

    fn select(&mut self, device: u64) -> Result<(), Stop> {
        self.child.begin(format!("selecting device {device}"));
        self.device = device;
        self.side_stream = self.child.host("select", json!([device]))?;
        Ok(())
    }

    fn round_on(&mut self, device: u64) -> Result<(), Stop> {
        self.select(device)?;
        if let Some((allocate, free)) = self.recipe.allocate.as_ref().zip(self.recipe.free.as_ref()) {
            self.native_allocates(allocate, free)?;
        }
        for path in self.paths() {
            self.host_allocates(path)?;
        }
        let code = self.recipe.python.as_ref().filter(|_| self.stage.python.is_some());
        for (code, side_stream) in code.into_iter().flat_map(|code| [(code, false), (code, true)]) {
            self.child.begin(format!(
                "running the recipe's Python on the {} stream",
                if side_stream { "side" } else { "default" }
            ));
            self.child.expect(&Request::host("run", json!([code, side_stream])), FailureKind::NativeError)?;
            self.host_works_after("the recipe's Python")?;
        }
        Ok(())
    }

    fn native_allocates(&mut self, allocate: &NativeCall, free: &NativeCall) -> Result<(), Stop> {
        let before = self.usage()?;
        let pointer = self.call(
            allocate,
            CallOperands { size: SIZE, ..CallOperands::default() },
            FailureKind::NativeError,
        )?;
        if pointer == 0 {
            return Err(self
                .child
                .fail(FailureKind::NativeError, &format!("{allocate} gave a null pointer")));
        }
        let rise = self.change_since(&before)?;
        self.host_works_after(&allocate.function)?;
        self.host_fills(pointer, &allocate.function)?;
        let before = self.usage()?;
        self.call(free, CallOperands { pointer, size: SIZE, stream: 0 }, FailureKind::NativeError)?;
        let fall = self.change_since(&before)?;
        self.host_works_after(&free.function)?;
        self.check_counter(&rise, &fall, &allocate.function)
    }

    fn host_allocates(&mut self, path: AllocationPath) -> Result<(), Stop> {
        let before = self.usage()?;
        self.child.begin(format!("allocating in the host by {}", path.name()));
        let pointer = self.child.host("allocate", json!([path as u8, SIZE]))?;
        if pointer == 0 {
            return Err(self
                .child
                .fail(FailureKind::CudaError, "the allocation succeeded, and gave a null pointer"));
        }
        let rise = self.change_since(&before)?;
        self.host_fills(pointer, path.name())?;
        for (call, stream) in self
            .recipe
            .use_memory
            .iter()
            .flat_map(|call| [(call, 0), (call, self.side_stream)])
            .collect::<Vec<_>>()
        {
            let byte = self.next_byte();
            self.call(call, CallOperands { pointer, size: SPAN, stream }, FailureKind::NativeError)?;
            self.host_works_after(&call.function)?;
            if call.takes(Variable::Byte) {
                self.child.begin(format!("reading what {call} wrote"));
                self.compare(pointer, byte)?;
            }
        }
        let before = self.usage()?;
        self.child.begin(format!("freeing in the host what {} gave", path.name()));
        self.child.host("release", json!([path as u8, pointer, SIZE]))?;
        let fall = self.change_since(&before)?;
        if self.recipe.usage.is_none() {
            return Ok(());
        }
        let seen = rise.iter().any(|&bytes| bytes != 0);
        let hooks = &mut self.tally.hooks;
        match hooks.iter_mut().find(|hook| hook.path == path) {
            Some(hook) => hook.seen &= seen,
            None => hooks.push(Hook { path, required: self.recipe.hooks.contains(&path), seen }),
        }
        if seen { self.check_counter(&rise, &fall, path.name()) } else { Ok(()) }
    }

    fn host_fills(&mut self, pointer: u64, source: &str) -> Result<(), Stop> {
        self.child.begin(format!("writing and reading memory from {source}"));
        let ends = [pointer, pointer.wrapping_add(SIZE - SPAN)].map(|end| (end, self.next_byte()));
        for (end, byte) in ends {
            self.child.host("write", json!([end, SPAN, byte]))?;
        }
        for (end, byte) in ends {
            self.compare(end, byte)?;
        }
        Ok(())
    }

    fn compare(&mut self, pointer: u64, byte: u8) -> Result<(), Stop> {
        match self.child.host("compare", json!([pointer, SPAN, byte]))? {
            0 => Ok(()),
            wrong => {
                Err(self.child.fail(FailureKind::WrongBytes, &format!("{wrong} of {SPAN} bytes are wrong")))
            }
        }
    }

    fn next_byte(&mut self) -> u8 {
        self.byte = self.byte % 250 + 1;
        self.byte
    }

    fn host_works_after(&mut self, native: &str) -> Result<(), Stop> {
        self.child.begin(format!("doing the host's own work after {native}"));
        let byte = self.next_byte();
        host_works(self.child, byte)
    }

    /// The usage counter of each device. Empty if the recipe has none.
    fn usage(&mut self) -> Result<Vec<u64>, Stop> {
        let Some(usage) = &self.recipe.usage else { return Ok(Vec::new()) };
        let (current, devices) = (self.device, if usage.takes(Variable::Device) { self.devices } else { 1 });
        let read = |device| {
            self.device = device;
            self.call(usage, CallOperands::default(), FailureKind::NativeError)
        };
        let counters = (0..devices).map(read).collect();
        self.device = current;
        counters
    }

    fn change_since(&mut self, before: &[u64]) -> Result<Vec<i64>, Stop> {
        Ok(self
            .usage()?
            .iter()
            .zip(before)
            .map(|(now, before)| now.wrapping_sub(*before).cast_signed())
            .collect())
    }

    fn check_counter(&mut self, rise: &[i64], fall: &[i64], source: &str) -> Result<(), Stop> {
        let own = if rise.len() > 1 { self.device as usize } else { 0 };
        let Some((&rose, &fell)) = rise.get(own).zip(fall.get(own)) else { return Ok(()) };
        self.child.begin(format!("counting {SIZE} bytes from {source} on device {}", self.device));
        let (kind, detail) = match (0..rise.len())
            .find(|&other| other != own && (rise[other], fall[other]) != (0, 0))
        {
            Some(other) => (
                FailureKind::WrongDevice,
                format!("usage of device {other} changed, for memory on device {own}"),
            ),
            None if !(SIZE..=SIZE + ROUNDING).contains(&rose.cast_unsigned()) => {
                (FailureKind::WrongUsage, format!("usage rose by {rose} bytes"))
            }
            None if fell != -rose => (
                FailureKind::Leak,
                format!("usage rose by {rose} bytes, and the free changed it by {fell}: a leak in the count"),
            ),
            None => return Ok(()),
        };
        Err(self.child.fail(kind, &detail))
    }

    /// Gives what the call returned, or what it wrote to `&pointer`.
    fn call(&mut self, call: &NativeCall, operands: CallOperands, kind: FailureKind) -> Result<u64, Stop> {
        let (mut arguments, mut result_index) = (Vec::new(), 0);
        for argument in &call.arguments {
            arguments.push(match argument {
                Argument::Number(number) => Word::Number(*number),
                Argument::Call(inner) => Word::Number(self.call(inner, operands, kind)?),
                Argument::Variable(variable) => self.value_of(*variable, operands),
            });
            if matches!(argument, Argument::Variable(Variable::PointerOut)) {
                result_index = arguments.iter().filter(|word| matches!(word, Word::Buffer(_))).count();
            }
        }
        self.child.begin(format!("calling {call}"));
        let results = self.child.expect(
            &Request::Call { path: self.library.clone(), function: call.function.clone(), arguments },
            kind,
        )?;
        match call.failure(results[0].as_u64().unwrap_or(0)) {
            Some(words) => Err(self.child.fail(kind, &words)),
            None => Ok(results[result_index].as_u64().unwrap_or(0)),
        }
    }

    fn value_of(&self, variable: Variable, operands: CallOperands) -> Word {
        match variable {
            Variable::Size => Word::Number(operands.size),
            Variable::Device => Word::Number(self.device),
            Variable::Stream => Word::Number(operands.stream),
            Variable::Pointer => Word::Number(operands.pointer),
            Variable::PointerOut => Word::Buffer(operands.pointer.to_ne_bytes().into()),
            Variable::Byte => Word::Number(self.byte.into()),
            Variable::Devices => Word::Buffer((0..self.devices as i32).flat_map(i32::to_ne_bytes).collect()),
            Variable::DeviceCount => Word::Number(self.devices),
            Variable::Zeros => Word::Buffer(vec![0; 8 * self.devices as usize]),
        }
    }

    fn ask_ledger(&mut self, function: &str) -> Result<Option<u64>, Stop> {
        let Some(path) = self.child.simulated_driver() else { return Ok(None) };
        Ok(self.child.expect(
            &Request::Call { path, function: function.into(), arguments: vec![] },
            FailureKind::Load,
        )?[0]
            .as_u64())
    }

    /// The simulated driver knows of misuse that a library may have swallowed, or that explains an error.
    fn explain_by_ledger(&mut self) -> Result<(), Stop> {
        let Some(path) = self.child.simulated_driver() else { return Ok(()) };
        let Some(misuse) = self.child.ask_simulation(path, "elfcheck_misuse")? else { return Ok(()) };
        if self.child.has_failed() {
            self.child.explain_last_failure(&misuse);
            return Ok(());
        }
        self.child.begin("making the round trips");
        Err(self.child.fail(FailureKind::Misuse, &misuse))
    }
}
