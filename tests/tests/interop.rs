//! The caller's streams and memory. Each test plays a program that calls the vendor's library itself.
#![allow(unsafe_code)]
// Every handle and pointer here is made by the same test, and outlives its use.
#![allow(clippy::undocumented_unsafe_blocks)]

use opencl3::{command_queue as queue, context::context, memory, types::CL_TRUE};
use std::ffi::c_void;
use std::ptr::{null, null_mut};
use sumfact::{Device, DeviceOptions, ErrorKind, Mesh, Operator, Result, Solver, Space, Term, Vector, View, ViewMut};
use sumfact_driver::{Library, LibrarySearch};
use sumfact_tests::{assert_close, assert_same, f};

type Handle = *mut c_void;

/// The unknowns of [`mass`].
const LEN: usize = 35;

/// Returns a mass operator M on the unit square, and the numbers of u = x, for which uᵀ M u = 1/3.
fn mass(device: &Device) -> Result<(Operator, Vec<f64>)> {
    let space = Space::h1(device, &Mesh::unit_box([3, 2])?, 2)?;
    let (m, u) = (Operator::new(&space, [Term::mass(1.0)])?, space.interpolate(f("x"))?);
    // The first application allocates, which may wait for every stream.
    m.form(&u, &u)?;
    Ok((m, u.read()?.to_vec()))
}

#[track_caller]
fn assert_is_image(y: &[f64], u: &[f64]) {
    assert_close(y.iter().zip(u).map(|(y, u)| y * u).sum(), 1.0 / 3.0, "∫ x²");
}

#[track_caller]
fn assert_refused<T>(result: Result<T>, words: &str) {
    let Err(error) = result else { panic!("expected an error with `{words}`") };
    assert!(error.kind() == ErrorKind::Argument && error.to_string().contains(words), "not `{words}`: {error:?}");
}

/// CUDA or HIP, whose functions differ only in name.
struct Vendor {
    library: Library,
    is_cuda: bool,
}

impl Vendor {
    /// Runs `test` for each on a new thread, with device 1 current.
    fn each(test: fn(&Self) -> Result<()>) -> Result<()> {
        [("libcuda.so.1", true), ("libamdhip64.so.6", false)].into_iter().try_for_each(|(name, is_cuda)| {
            let vendor = Self { library: LibrarySearch::from_env().open(&[name], "use the stand-in", Ok)?, is_cuda };
            vendor.call(["cuInit", "hipInit"], [0; 4]);
            std::thread::scope(|scope| {
                let run = || {
                    vendor.enter(1);
                    test(&vendor)
                };
                scope.spawn(run).join().unwrap()
            })
        })
    }

    /// Calls a function whose arguments are all words. Those that it does not take are ignored.
    #[track_caller]
    fn call(&self, [cuda, hip]: [&str; 2], [a, b, c, d]: [usize; 4]) {
        let name = if self.is_cuda { cuda } else { hip };
        let function: extern "C" fn(usize, usize, usize, usize) -> i32 =
            unsafe { self.library.function(name) }.unwrap();
        assert_eq!(function(a, b, c, d), 0, "{name}");
    }

    /// Calls a function that writes its result through its first argument.
    fn make(&self, names: [&str; 2], argument: usize) -> usize {
        let mut made = 0_usize;
        self.call(names, [&raw mut made as usize, argument, 0, 0]);
        made
    }

    fn enter(&self, device: usize) {
        let handle = if self.is_cuda { self.make(["cuDevicePrimaryCtxRetain", ""], device) } else { device };
        self.call(["cuCtxPushCurrent_v2", "hipSetDevice"], [handle, 0, 0, 0]);
    }

    fn current(&self) -> usize {
        self.make(["cuCtxGetDevice", "hipGetDevice"], 0)
    }

    fn stream(&self) -> Handle {
        self.make(["cuStreamCreate", "hipStreamCreateWithFlags"], 1) as Handle
    }

    fn allocate(&self, len: usize) -> *mut f64 {
        self.make(["cuMemAlloc_v2", "hipMalloc"], 8 * len) as *mut f64
    }

    /// Queues a copy to the device, and does not wait.
    fn send(&self, to: *mut f64, from: &[f64], on: Handle) {
        let arguments = [to as usize, from.as_ptr() as usize, size_of_val(from), on as usize];
        self.call(["cuMemcpyHtoDAsync_v2", "hipMemcpyHtoDAsync"], arguments);
    }

    /// Copies from the device, and waits for that stream alone.
    fn fetch(&self, from: *const f64, on: Handle) -> Vec<f64> {
        let mut to = vec![0.0; LEN];
        let arguments = [to.as_mut_ptr() as usize, from as usize, 8 * LEN, on as usize];
        self.call(["cuMemcpyDtoHAsync_v2", "hipMemcpyDtoHAsync"], arguments);
        self.call(["cuStreamSynchronize", "hipStreamSynchronize"], [on as usize, 0, 0, 0]);
        to
    }

    fn device(&self, stream: Handle) -> Result<Device> {
        let open = if self.is_cuda { Device::from_cuda_stream } else { Device::from_hip_stream };
        unsafe { open(stream, &DeviceOptions::from_env()) }
    }
}

fn views<'a>(device: &Device, x: *const f64, y: *mut f64) -> Result<(View<'a>, ViewMut<'a>)> {
    unsafe { Ok((View::from_device_pointer(device, x, LEN)?, ViewMut::from_device_pointer(device, y, LEN)?)) }
}

fn apply(m: &Operator, x: *const f64, y: *mut f64) -> Result<()> {
    views(m.device(), x, y).and_then(|(x, y)| m.apply(x, y))
}

/// Returns the counters that work on the caller's memory must leave as they are.
fn traffic(device: &Device) -> [u64; 4] {
    let counters = device.counters();
    [counters.uploads, counters.downloads, counters.compilations, counters.allocated_bytes]
}

#[test]
#[ignore = "needs the stand-in"]
fn stream_work_runs_between_the_callers_own_with_no_transfer() -> Result<()> {
    Vendor::each(|vendor| {
        // Then the null, legacy and per-thread streams.
        for stream in [vendor.stream(), null_mut(), 1 as Handle, 2 as Handle] {
            let device = vendor.device(stream)?;
            let ((m, u), x) = (mass(&device)?, vendor.allocate(2 * LEN));
            let (y, before) = (x.wrapping_add(LEN), traffic(&device));
            vendor.send(x, &u, stream);
            apply(&m, x, y)?;
            assert_is_image(&vendor.fetch(y, stream), &u);
            assert_eq!((traffic(&device), device.info().index), (before, 1));
            drop((m, device));
            assert_eq!(vendor.fetch(x, stream), u, "the stream and the memory are still the caller's");
        }
        Ok(())
    })
}

#[test]
#[ignore = "needs the stand-in"]
fn stream_decides_the_device_and_the_current_one_stays() -> Result<()> {
    Vendor::each(|vendor| {
        let stream = vendor.stream();
        vendor.enter(0);
        let device = vendor.device(stream)?;
        let (m, _) = mass(&device)?;
        assert_eq!((device.info().index, device.native_stream(), vendor.current()), (1, stream, 0));
        assert_refused(apply(&m, vendor.allocate(LEN), vendor.allocate(LEN)), "memory of device 0");
        Ok(())
    })
}

#[test]
#[ignore = "needs the stand-in"]
fn stream_of_a_thread_is_refused_on_another() -> Result<()> {
    Vendor::each(|vendor| {
        let device = vendor.device(2 as Handle)?;
        assert_refused(std::thread::spawn(move || device.synchronize()).join().unwrap(), "another thread's");
        Ok(())
    })
}

#[test]
#[ignore = "needs the stand-in"]
fn streams_see_each_others_work_only_once_ordered() -> Result<()> {
    Vendor::each(|vendor| {
        let (device, other) = (vendor.device(vendor.stream())?, vendor.stream());
        let (m, u) = mass(&device)?;
        for (after, before) in [(true, true), (false, true), (true, false)] {
            let (x, y) = (vendor.allocate(LEN), vendor.allocate(LEN));
            vendor.send(x, &u, other);
            after.then(|| unsafe { device.order_after(other) }).transpose()?;
            apply(&m, x, y)?;
            if !after {
                device.synchronize()?;
            }
            before.then(|| unsafe { device.order_before(other) }).transpose()?;
            let image = vendor.fetch(y, other);
            if after && before { assert_is_image(&image, &u) } else { assert!(image[0].is_nan()) }
        }
        Ok(())
    })
}

#[test]
#[ignore = "needs the stand-in"]
fn stream_memory_is_solved_in_place_and_a_vector_lends_its_own() -> Result<()> {
    Vendor::each(|vendor| {
        let stream = vendor.stream();
        let device = vendor.device(stream)?;
        let ((m, u), x) = (mass(&device)?, vendor.allocate(LEN));
        let mut b = Vector::from_slice(&device, &u)?;
        assert_eq!(vendor.fetch(b.device_pointer()?, stream), u);
        vendor.send(x, &u, stream);
        apply(&m, x, b.device_pointer_mut()?)?;
        assert_is_image(b.read()?, &u);
        vendor.send(x, &[0.0; LEN], stream);
        let (b, solution) = views(&device, b.device_pointer()?, x)?;
        Solver::builder(&m).tolerance(1e-14).build()?.solve(b, solution)?;
        assert_same(&vendor.fetch(x, stream), &u, "M⁻¹ M u");
        Ok(())
    })
}

#[test]
#[ignore = "needs the stand-in"]
fn stream_memory_that_does_not_fit_is_refused() -> Result<()> {
    Vendor::each(|vendor| {
        let device = vendor.device(vendor.stream())?;
        let ((m, u), x) = (mass(&device)?, vendor.allocate(2 * LEN));
        assert_refused(apply(&m, u.as_ptr(), x), "not device memory");
        assert_refused(apply(&m, x, x.wrapping_add(LEN + 1)), "ends before");
        assert_refused(apply(&m, x, x.wrapping_add(LEN - 1)), "overlap");
        assert_refused(unsafe { View::<f64>::from_opencl_buffer(&device, x.cast(), LEN) }, "needs OpenCL");
        Ok(())
    })
}

#[test]
fn host_memory_is_used_in_place_and_checked() -> Result<()> {
    let device = Device::cpu();
    let (m, u) = mass(&device)?;
    let mut both = [&u[..], &[f64::NAN; LEN]].concat();
    let (x, y) = (both.as_mut_ptr(), both.as_mut_ptr().wrapping_add(LEN));
    assert_refused(apply(&m, null(), y), "null");
    assert_refused(apply(&m, x.wrapping_byte_add(4), y), "not aligned");
    assert_refused(apply(&m, x.wrapping_add(1), y), "overlap");
    assert_refused(unsafe { View::from_device_pointer(&device, x, usize::MAX) }, "check the length");
    assert_refused(m.apply(unsafe { View::from_device_pointer(&device, x, 3) }?, &mut [0.0; LEN][..]), "3 entries");
    apply(&m, x, y)?;
    let (solution, image) = both.split_at_mut(LEN);
    assert_is_image(image, &u);
    solution.fill(0.0);
    Solver::builder(&m).tolerance(1e-14).build()?.solve(&*image, &mut *solution)?;
    assert_same(solution, &u, "M⁻¹ M u");
    let mut v = Vector::zeros(&device, LEN);
    v.copy_from(&*solution)?;
    v.copy_to(&mut *image)?;
    assert_eq!((&*image, v.device_pointer()?), (&*solution, v.read()?.as_ptr()));
    Ok(())
}

/// Makes a context on the first OpenCL device, and a queue with each of these properties.
fn opencl<const N: usize>(properties: [u64; N]) -> (Handle, [Handle; N]) {
    // This starts the runtime from one thread at a time.
    DeviceOptions::default().backend("opencl").open().unwrap();
    let device = opencl3::device::get_all_devices(opencl3::device::CL_DEVICE_TYPE_ALL).unwrap()[0];
    let context = context::create_context(&[device], null(), None, null_mut()).unwrap();
    (context, properties.map(|properties| unsafe { queue::create_command_queue(context, device, properties) }.unwrap()))
}

fn buffer(context: Handle, flags: u64, len: usize) -> Handle {
    unsafe { memory::create_buffer(context, flags, 8 * len, null_mut()) }.unwrap()
}

fn apply_to_buffers(m: &Operator, x: Handle, y: Handle) -> Result<()> {
    unsafe { m.apply(View::from_opencl_buffer(m.device(), x, LEN)?, ViewMut::from_opencl_buffer(m.device(), y, LEN)?) }
}

#[test]
#[ignore = "needs an OpenCL device"]
fn opencl_work_waits_in_the_callers_queue_and_handles_are_retained() -> Result<()> {
    let (context, [ours, other]) = opencl([0, 0]);
    let [x, y] = [(); 2].map(|()| buffer(context, memory::CL_MEM_READ_WRITE, LEN));
    let gate = opencl3::event::create_user_event(context).unwrap();
    let device = unsafe { Device::from_opencl_queue(ours, &DeviceOptions::from_env()) }?;
    unsafe { queue::release_command_queue(ours).and(context::release_context(context)) }.unwrap();
    let ((m, u), mut image) = (mass(&device)?, [0.0; LEN]);
    let before = traffic(&device);
    unsafe {
        // The input arrives only after all else is queued.
        queue::enqueue_write_buffer(other, x, 0, 0, 8 * LEN, u.as_ptr().cast(), 1, &gate).unwrap();
        device.order_after(other)?;
        apply_to_buffers(&m, x, y)?;
        device.order_before(other)?;
        opencl3::event::set_user_event_status(gate, 0).unwrap();
        queue::enqueue_read_buffer(other, y, CL_TRUE, 0, 8 * LEN, image.as_mut_ptr().cast(), 0, null()).unwrap();
    }
    assert_is_image(&image, &u);
    assert_eq!((traffic(&device), device.native_stream()), (before, ours));
    Ok(())
}

#[test]
#[ignore = "needs an OpenCL device"]
fn opencl_queues_and_buffers_that_do_not_fit_are_refused() -> Result<()> {
    let (context, [ordered, unordered]) = opencl([0, queue::CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE]);
    let open = |queue| unsafe { Device::from_opencl_queue(queue, &DeviceOptions::from_env()) };
    assert_refused(open(unordered), "sycl::property::queue::in_order");
    assert_refused(open(null_mut()), "null");
    let (m, _) = mass(&open(ordered)?)?;
    let x = buffer(context, memory::CL_MEM_READ_WRITE, 1024);
    let part = |origin| {
        let region = opencl3::types::cl_buffer_region { origin, size: 8 * LEN };
        unsafe { memory::create_sub_buffer(x, 0, memory::CL_BUFFER_CREATE_TYPE_REGION, (&raw const region).cast()) }
    };
    for (y, words) in [
        (null_mut(), "null"),
        (x, "overlap"),
        (part(0).unwrap(), "overlap"),
        (buffer(context, memory::CL_MEM_READ_WRITE, LEN - 1), "272 bytes"),
        (buffer(context, memory::CL_MEM_READ_ONLY, LEN), "CL_MEM_READ_WRITE"),
        (buffer(opencl([]).0, memory::CL_MEM_READ_WRITE, LEN), "context"),
    ] {
        assert_refused(apply_to_buffers(&m, x, y), words);
    }
    apply_to_buffers(&m, x, part(4096).unwrap())
}
