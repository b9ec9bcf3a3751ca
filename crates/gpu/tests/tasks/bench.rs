//! The OpenCL device under test, optionally with tighter limits, and plain ways to call a kernel on it.
#![allow(unsafe_code)]

use std::sync::Arc;
use sumfact_core::task::{Accum, Call, Kernel, Source, Target};
use sumfact_core::{Precision, Result};
use sumfact_driver::{
    Arg, Buffer, DeviceFunction, DeviceIdentity, DeviceMemory, Driver, Limits, Module, Profile, Queue,
};
use sumfact_gpu::Gpu;

/// A driver that claims to be a GPU with other limits, and whose kernels run at most `threads` in a block.
struct Narrowed<T> {
    inner: T,
    identity: DeviceIdentity,
    profile: Profile,
    threads: usize,
}

impl<T> Narrowed<T> {
    fn wrap<U>(&self, inner: U) -> Narrowed<U> {
        Narrowed { inner, identity: self.identity.clone(), profile: self.profile, threads: self.threads }
    }
}

// SAFETY (all blocks): each call is passed on unchanged, under the same contract.
#[allow(clippy::undocumented_unsafe_blocks)]
impl Driver for Narrowed<Box<dyn Driver>> {
    fn describe(&self) -> (&DeviceIdentity, &Profile) {
        (&self.identity, &self.profile)
    }
    fn allocate(&self, bytes: usize) -> Result<Box<DeviceMemory>> {
        self.inner.allocate(bytes)
    }
    unsafe fn upload(&self, to: &DeviceMemory, offset: usize, from: &[u8]) -> Result<()> {
        unsafe { self.inner.upload(to, offset, from) }
    }
    unsafe fn download(&self, from: &DeviceMemory, offset: usize, to: &mut [u8]) -> Result<()> {
        unsafe { self.inner.download(from, offset, to) }
    }
    unsafe fn zero(&self, memory: &DeviceMemory, offset: usize, bytes: usize) -> Result<()> {
        unsafe { self.inner.zero(memory, offset, bytes) }
    }
    fn compile(&self, source: &str) -> Result<Arc<dyn Module>> {
        let code = source.replace(self.profile.prelude, "");
        assert!(self.profile.limits.f64 || source.starts_with("#define USE_F64 0") && !code.contains("double"));
        Ok(Arc::new(self.wrap(self.inner.compile(source)?)))
    }
    unsafe fn load(&self, binary: &[u8]) -> Result<Arc<dyn Module>> {
        unsafe { self.inner.load(binary) }
    }
    fn synchronize(&self) -> Result<()> {
        self.inner.synchronize()
    }
}

impl Module for Narrowed<Arc<dyn Module>> {
    fn binary(&self) -> Option<Vec<u8>> {
        None
    }
    fn function(self: Arc<Self>, name: &str) -> Result<Box<dyn DeviceFunction>> {
        Ok(Box::new(self.wrap(self.inner.clone().function(name)?)))
    }
}

impl DeviceFunction for Narrowed<Box<dyn DeviceFunction>> {
    fn threads_per_block(&self) -> usize {
        self.inner.threads_per_block().min(self.threads)
    }
    fn shared_bytes(&self) -> usize {
        self.inner.shared_bytes()
    }
    unsafe fn launch(&self, grid: [usize; 3], block: [usize; 3], args: &[Arg<'_>]) -> Result<()> {
        // SAFETY: the call is passed on unchanged.
        unsafe { self.inner.launch(grid, block, args) }
    }
}

pub struct Bench {
    pub gpu: Gpu,
    pub precision: Precision,
}

impl Bench {
    pub fn new() -> Self {
        Self::narrowed(Precision::Double, usize::MAX, |_| ())
    }

    pub fn narrowed(precision: Precision, threads: usize, change: impl FnOnce(&mut Limits)) -> Self {
        let inner = sumfact_opencl::open(0).expect("these tests need an OpenCL runtime, such as PoCL");
        let mut profile = *inner.describe().1;
        change(&mut profile.limits);
        let identity = DeviceIdentity { is_gpu: true, ..inner.describe().0.clone() };
        Self {
            gpu: Gpu::new(Queue::new(Box::new(Narrowed { inner, identity, profile, threads }), None)).unwrap(),
            precision,
        }
    }

    pub fn upload(&self, values: &[f64]) -> Buffer {
        let bytes: Vec<u8> = match self.precision {
            Precision::Single => values.iter().flat_map(|&value| (value as f32).to_ne_bytes()).collect(),
            Precision::Double => bytemuck::cast_slice(values).to_vec(),
        };
        let buffer = self.gpu.queue().allocate(bytes.len()).unwrap();
        self.gpu.queue().upload(&buffer, 0, &bytes).unwrap();
        buffer
    }

    pub fn download(&self, buffer: &Buffer) -> Vec<f64> {
        let mut bytes = vec![0; buffer.bytes()];
        self.gpu.queue().download(buffer, 0, &mut bytes).unwrap();
        let number = |bytes: &[u8]| match self.precision {
            Precision::Single => bytemuck::pod_read_unaligned::<f32>(bytes).into(),
            Precision::Double => bytemuck::pod_read_unaligned::<f64>(bytes),
        };
        bytes.chunks(self.precision.bytes()).map(number).collect()
    }

    /// Runs a kernel on an output that starts as `old`, and returns that output followed by the sums.
    pub fn run(&self, kernel: &dyn Kernel, job: &Job, old: &[f64], accum: Accum) -> Result<Vec<f64>> {
        let buffers: Vec<_> = job.reads.iter().map(|values| self.upload(values)).collect();
        let reads: Vec<_> = buffers.iter().map(|buffer| Source::Device(buffer)).collect();
        let (mut output, mut sums) = (self.upload(old), vec![f64::NAN; job.sums]);
        let writes = &mut [Target::Device(&mut output)];
        kernel.run(Call { parameters: &job.parameters, accum, sums: &mut sums, ..Call::new(&reads, writes) })?;
        Ok([self.download(&output), sums].concat())
    }

    /// Checks that a kernel replaces its output by `expected` without reading it, and that it can add to it.
    pub fn check(&self, kernel: &dyn Kernel, job: &Job, expected: &[f64], what: &str) {
        let replaced = self.run(kernel, job, &vec![f64::NAN; expected.len()], Accum::Replace).unwrap();
        self.assert_close(&replaced, expected, what);
        let added = self.run(kernel, job, expected, Accum::Add).unwrap();
        self.assert_close(&added, &expected.iter().map(|value| 2.0 * value).collect::<Vec<_>>(), what);
    }

    pub fn assert_close(&self, got: &[f64], expected: &[f64], what: &str) {
        let scale = expected.iter().fold(0.0, |largest: f64, value| largest.max(value.abs()));
        assert_eq!(got.len(), expected.len(), "{what}");
        for (i, (a, b)) in got.iter().zip(expected).enumerate() {
            assert!((a - b).abs() <= 100.0 * self.precision.epsilon() * scale, "{what}: entry {i} is {a}, not {b}");
        }
    }
}

/// What a call reads.
#[derive(Default)]
pub struct Job {
    pub reads: Vec<Vec<f64>>,
    pub parameters: Vec<f64>,
    pub sums: usize,
}

/// Returns numbers in (−1, 1) that both precisions hold exactly.
pub fn random(rng: &mut fastrand::Rng, len: usize) -> Vec<f64> {
    (0..len).map(|_| f64::from(rng.i32(-999..1000)) / 1024.0).collect()
}
