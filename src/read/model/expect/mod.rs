//! What the user says that the input should be like. A new expectation is a field and a line in `all`:
//! its flag, config key, schema, stacking and column follow.

mod names;
mod setting;
mod values;

use clap::Args;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::Deserialize;

use super::value::{Type, Value};
use crate::read::scan::cuda::{Driver, Gpu, GpuHost};
use crate::read::scan::hip;
use crate::support::{Amount, Many, Pattern, many};
pub use names::RequiredSymbol;
use names::SymbolGlob;
use names::{MemberGlobs, RequiredSymbols, SymbolGlobs};
use setting::Setting;
use values::{AmdGpuList, CudaMajor, ExpectedLinkage, GpuList, HostList, List, StringAbi};

#[derive(Clone, Default, Args, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[command(about = None, long_about = None)]
pub struct Expectations {
    /// The CUDA runtime major that files must use: 13, 13.0 or cu130
    #[arg(long, value_name = "N", help_heading = "Expectations")]
    pub cuda_major: Option<CudaMajor>,

    /// How files must link the runtime; vendored counts as shared
    #[arg(long, value_name = "LINKAGE", help_heading = "Expectations")]
    pub cudart: Option<ExpectedLinkage>,

    /// GPUs that all device code must run on: 80,90,120 or A100,H100
    #[arg(long, value_name = "LIST", help_heading = "Expectations")]
    #[serde(default, deserialize_with = "many")]
    #[schemars(with = "Option<Many<GpuList>>")]
    pub cuda_arch: Vec<GpuList>,

    /// AMD's GPUs that all HIP code must run on: gfx942,gfx1100
    #[arg(long, value_name = "LIST", help_heading = "Expectations")]
    #[serde(default, deserialize_with = "many")]
    #[schemars(with = "Option<Many<AmdGpuList>>")]
    pub rocm_arch: Vec<AmdGpuList>,

    /// The oldest driver that must work: 535, or the CUDA that it supports, 12.2
    #[arg(long, value_name = "DRIVER", help_heading = "Expectations")]
    pub cuda_driver: Option<Driver>,

    /// A GPU and its driver that the job must run on: H100:580. Repeatable
    #[arg(long = "host", value_name = "GPU:DRIVER", help_heading = "Expectations")]
    #[serde(default, deserialize_with = "many")]
    #[schemars(with = "Option<Many<HostList>>")]
    pub hosts: Vec<HostList>,

    /// The std::string ABI of the PyTorch that the wheel is for
    #[arg(long, value_name = "0|1", help_heading = "Expectations")]
    pub torch_cxx11_abi: Option<StringAbi>,

    /// A symbol that some file must export, or with a glob, each file that matches
    #[arg(long, value_name = "[FILE_GLOB:]NAME", help_heading = "Expectations")]
    #[serde(default, deserialize_with = "many")]
    #[schemars(with = "Option<Many<RequiredSymbols>>")]
    pub require_symbol: Vec<RequiredSymbols>,

    /// Symbols that no file may export, mangled or not: 'cub::*,ZSTD_*'. '!GLOB' allows some
    #[arg(long, value_name = "GLOBS", help_heading = "Expectations")]
    #[serde(default, deserialize_with = "many")]
    #[schemars(with = "Option<Many<SymbolGlobs>>")]
    pub forbid_symbol: Vec<SymbolGlobs>,

    /// Files that the input must have: 'pkg/_C*.so,pkg/py.typed'
    #[arg(long, value_name = "GLOBS", help_heading = "Expectations")]
    #[serde(default, deserialize_with = "many")]
    #[schemars(with = "Option<Many<MemberGlobs>>")]
    pub require_member: Vec<MemberGlobs>,

    /// The largest that a wheel's file may be: 500M
    #[arg(long, value_name = "BYTES", help_heading = "Expectations")]
    pub max_size: Option<Amount>,

    /// Files may use only torch's stable interface
    #[arg(long, value_name = "BOOL", help_heading = "Expectations")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub torch_stable_abi: Option<bool>,

    /// Also check the hashes in RECORD, which reads every member again
    #[arg(long, value_name = "BOOL", help_heading = "Expectations")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub record_hashes: Option<bool>,
}

pub fn all() -> Vec<Box<dyn Expectation>> {
    vec![
        field("--cuda-major", |e| &e.cuda_major, |e| &mut e.cuda_major),
        field("--cudart", |e| &e.cudart, |e| &mut e.cudart),
        field("--cuda-arch", |e| &e.cuda_arch, |e| &mut e.cuda_arch),
        field("--rocm-arch", |e| &e.rocm_arch, |e| &mut e.rocm_arch),
        field("--cuda-driver", |e| &e.cuda_driver, |e| &mut e.cuda_driver),
        field("--host", |e| &e.hosts, |e| &mut e.hosts),
        field("--torch-cxx11-abi", |e| &e.torch_cxx11_abi, |e| &mut e.torch_cxx11_abi),
        field("--require-symbol", |e| &e.require_symbol, |e| &mut e.require_symbol),
        field("--forbid-symbol", |e| &e.forbid_symbol, |e| &mut e.forbid_symbol),
        field("--require-member", |e| &e.require_member, |e| &mut e.require_member),
        field("--max-size", |e| &e.max_size, |e| &mut e.max_size),
        field("--torch-stable-abi", |e| &e.torch_stable_abi, |e| &mut e.torch_stable_abi),
        field("--record-hashes", |e| &e.record_hashes, |e| &mut e.record_hashes),
    ]
}

impl Expectations {
    pub fn required_symbols(&self) -> impl Iterator<Item = &RequiredSymbol> {
        self.require_symbol.iter().flat_map(|list| &list.0)
    }

    pub fn forbidden_symbols(&self) -> impl Iterator<Item = &SymbolGlob> {
        self.forbid_symbol.iter().flat_map(|list| &list.0)
    }

    pub fn required_members(&self) -> impl Iterator<Item = &Pattern> {
        self.require_member.iter().flat_map(|list| &list.0)
    }

    /// Whether some expectation holds for a wheel without ELF files too.
    pub fn is_about_members(&self) -> bool {
        !self.require_member.is_empty() || self.max_size.is_some() || self.record_hashes == Some(true)
    }

    /// The expectations that only an ELF file can meet.
    pub fn about_files(&self) -> Self {
        Self { require_member: Vec::new(), max_size: None, record_hashes: None, ..self.clone() }
    }

    /// Those of `--host`, and each GPU of `--cuda-arch` with the driver of `--cuda-driver`.
    pub fn all_hosts(&self) -> Vec<GpuHost> {
        let mut gpus = Vec::from_iter(self.cuda_arch.iter().flat_map(|list| &list.0).copied().map(Some));
        if gpus.is_empty() && self.cuda_driver.is_some() {
            gpus.push(None);
        }
        let unnamed = gpus.into_iter().map(|gpu| GpuHost { name: None, gpu, driver: self.cuda_driver });
        unnamed.chain(self.hosts.iter().flat_map(|list| list.0.clone())).collect()
    }

    pub fn gpus(&self) -> Vec<Gpu> {
        self.all_hosts().into_iter().filter_map(|host| host.gpu).unique_by(|gpu| gpu.0).collect()
    }

    pub fn oldest_driver(&self) -> Option<Driver> {
        self.all_hosts().into_iter().filter_map(|host| host.driver).min_by_key(|driver| driver.cuda)
    }

    /// As rules see it: the hosts count in `cuda-arch` and `cuda-driver`.
    pub fn with_hosts_counted(&self) -> Self {
        Self { cuda_arch: vec![List(self.gpus())], cuda_driver: self.oldest_driver(), ..self.clone() }
    }

    pub fn with_each_driver(mut self, change: impl Fn(Driver) -> Driver) -> Self {
        let of_hosts = self.hosts.iter_mut().flat_map(|list| &mut list.0).map(|host| &mut host.driver);
        for driver in of_hosts.chain([&mut self.cuda_driver]) {
            *driver = driver.map(&change);
        }
        self
    }

    pub fn amd_gpus(&self) -> Vec<&hip::AmdTarget> {
        self.rocm_arch.iter().flat_map(|list| &list.0).collect()
    }

    /// Whether NVIDIA's GPUs or driver are named.
    pub fn names_nvidia(&self) -> bool {
        !self.all_hosts().is_empty()
    }

    /// With a machine's GPUs and driver in place of `--cuda-arch` and `--cuda-driver`.
    pub fn on_nvidia(self, gpus: Vec<Gpu>, driver: Driver) -> Self {
        Self { cuda_arch: vec![List(gpus)], cuda_driver: Some(driver), ..self }
    }

    /// With a machine's GPU, where none of AMD's is named.
    pub fn or_on_amd(mut self, gpu: Option<hip::AmdTarget>) -> Self {
        if self.rocm_arch.is_empty() {
            self.rocm_arch.extend(gpu.map(|gpu| List(vec![gpu])));
        }
        self
    }

    /// With a GPU that AMD's runtime is told to take every other for.
    pub fn forced_to_amd(mut self, forced: Option<hip::AmdTarget>) -> Self {
        if let Some(gpu) = forced.filter(|_| !self.rocm_arch.is_empty()) {
            self.rocm_arch = vec![List(vec![gpu])];
        }
        self
    }

    /// Each expectation that is set, spelled as its flag.
    pub fn describe(&self) -> Vec<String> {
        all().iter().flat_map(|expectation| expectation.describe(self)).collect()
    }

    pub fn stack(&mut self, stronger: &Self) {
        for expectation in all() {
            expectation.stack(self, stronger);
        }
    }

    /// The expectations that are set here, with the values that are in force.
    pub fn narrowed(&self, in_force: &Self) -> Self {
        let mut narrowed = self.clone();
        for expectation in all() {
            expectation.narrow(&mut narrowed, in_force);
        }
        narrowed
    }
}

/// One field of `Expectations`, whatever its type.
pub trait Expectation {
    fn name(&self) -> &'static str;
    /// Its type, and every value that it can have where there are few.
    fn kind(&self) -> (Type, &'static [&'static str]);
    fn value(&self, of: &Expectations) -> Value;
    fn describe(&self, of: &Expectations) -> Vec<String>;
    fn stack(&self, onto: &mut Expectations, stronger: &Expectations);
    fn narrow(&self, own: &mut Expectations, in_force: &Expectations);
}

struct Field<T> {
    flag: &'static str,
    get: fn(&Expectations) -> &T,
    get_mut: fn(&mut Expectations) -> &mut T,
}

fn field<T: Setting + 'static>(
    flag: &'static str,
    get: fn(&Expectations) -> &T,
    get_mut: fn(&mut Expectations) -> &mut T,
) -> Box<dyn Expectation> {
    Box::new(Field { flag, get, get_mut })
}

impl<T: Setting> Expectation for Field<T> {
    fn name(&self) -> &'static str {
        self.flag.trim_start_matches('-')
    }

    fn kind(&self) -> (Type, &'static [&'static str]) {
        (T::TYPE, T::CHOICES)
    }

    fn value(&self, of: &Expectations) -> Value {
        (self.get)(of).value()
    }

    fn describe(&self, of: &Expectations) -> Vec<String> {
        (self.get)(of).arguments().iter().map(|argument| format!("{} {argument}", self.name())).collect()
    }

    fn stack(&self, onto: &mut Expectations, stronger: &Expectations) {
        (self.get_mut)(onto).stack((self.get)(stronger));
    }

    fn narrow(&self, own: &mut Expectations, in_force: &Expectations) {
        (self.get_mut)(own).narrow((self.get)(in_force));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_field_is_listed() {
        let command = Expectations::augment_args(clap::Command::new("test"));
        let flags: Vec<_> = command.get_arguments().filter_map(|argument| argument.get_long()).collect();
        assert_eq!(flags, all().iter().map(|expectation| expectation.name()).collect::<Vec<_>>());
    }
}
