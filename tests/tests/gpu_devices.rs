//! Choosing a device, and what crosses between it and the host.

use std::ops::ControlFlow;
use sumfact::{Coefficient, Device, DeviceOptions, ErrorKind, Mesh, Operator, Result, Space, Term, Vector};
use sumfact::{Method, Preconditioner, Solver};

/// Opens the first device of each backend but the CPU's.
fn devices() -> Result<Vec<Device>> {
    let options = DeviceOptions::from_env();
    let found = options.inventory().devices.into_iter().filter(|device| device.backend != "cpu" && device.index == 0);
    let devices: Vec<_> = found.map(|device| options.clone().backend(device.backend).open()).collect::<Result<_>>()?;
    assert!(!devices.is_empty(), "no CUDA, HIP or OpenCL device is present");
    Ok(devices)
}

/// Returns the bytes that `work` copies to the device, and from it.
fn moved<T>(device: &Device, work: impl FnOnce() -> Result<T>) -> Result<(u64, u64)> {
    let before = device.counters();
    work()?;
    let after = device.counters();
    Ok((after.uploaded_bytes - before.uploaded_bytes, after.downloaded_bytes - before.downloaded_bytes))
}

#[test]
#[ignore = "needs a CUDA, HIP or OpenCL device"]
fn every_sequence_of_accesses_copies_exactly_when_it_must() -> Result<()> {
    const LEN: usize = 5;
    const BYTES: u64 = 8 * LEN as u64;
    for device in devices()? {
        let mut other = Vector::<f64>::zeros(&device, LEN);
        // Each of the three intents on the host, then on the device; all sequences of three.
        for sequence in 0..6 * 6 * 6 {
            let mut v = Vector::from_slice(&device, &[1.0; LEN])?;
            let (mut value, mut valid) = (1.0, [true, false]);
            for access in [sequence % 6, sequence / 6 % 6, sequence / 36] {
                let (side, reads, writes) = (access / 3, access % 3 != 1, access % 3 != 0);
                let got = moved(&device, || match access {
                    0 => v.read().map(drop),
                    1 => v.write().map(|numbers| numbers.fill(7.0)),
                    2 => v.read_write().map(|numbers| numbers.iter_mut().for_each(|number| *number *= 2.0)),
                    3 => other.copy_from(&v),
                    4 => v.fill(7.0),
                    _ => v.scale(2.0),
                })?;
                let copied = BYTES * u64::from(reads && !valid[side]);
                assert_eq!(got, if side == 1 { (copied, 0) } else { (0, copied) }, "{device}: sequence {sequence}");
                valid[side] = true;
                if writes {
                    (value, valid[1 - side]) = (if reads { 2.0 * value } else { 7.0 }, false);
                }
            }
            assert_eq!(v.read()?, [value; LEN], "{device}: sequence {sequence}");
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs a CUDA, HIP or OpenCL device"]
fn a_cg_iteration_moves_only_scalars() -> Result<()> {
    for device in devices()? {
        let space = Space::<f64>::h1(&device, &Mesh::unit_box([9, 7])?, 2)?;
        let a = Operator::new(&space, [Term::diffusion(1.0), Term::mass(1.0)])?;
        let b = space.source(Coefficient::scalar(|p| p.x * p.y))?;
        let walls = space.dirichlet(0.0)?;
        for preconditioner in [Preconditioner::None, Preconditioner::Jacobi] {
            let (mut seen, mut u) = (Vec::new(), space.zeros());
            let watch = |_, _| {
                seen.push(device.counters());
                ControlFlow::Continue(())
            };
            let solver = Solver::builder(&a).dirichlet(&walls).preconditioner(preconditioner).monitor(watch);
            assert_eq!(solver.build()?.solve(&b, &mut u)?.method(), Method::Cg);
            // The first iterations also send the kernels' tables.
            let steps: Vec<_> = seen.windows(2).skip(2).collect();
            assert!(steps.len() > 2, "{device}, {preconditioner}");
            for step in steps {
                let [before, after] = [step[0], step[1]];
                let scalars = (after.downloaded_bytes - before.downloaded_bytes) / 8;
                let still = after.uploads == before.uploads && after.allocated_bytes == before.allocated_bytes;
                assert!(still && (1..=4).contains(&scalars), "{device}, {preconditioner}: {step:?}");
            }
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs a CUDA, HIP or OpenCL device"]
fn a_vector_of_another_device_is_an_error() -> Result<()> {
    for (device, twin) in devices()?.into_iter().zip(devices()?) {
        for other in [twin, Device::cpu()] {
            let [x, y] = [&device, &other].map(|device| Vector::<f64>::zeros(device, 3));
            assert_eq!([x.dot(&y), y.dot(&x)].map(|dot| dot.unwrap_err().kind()), [ErrorKind::Argument; 2]);
        }
    }
    Ok(())
}

#[test]
fn auto_takes_what_the_inventory_says_and_never_a_runtime_for_cpus() -> Result<()> {
    let options = DeviceOptions::from_env().backend("auto");
    let (inventory, device) = (options.inventory(), options.open()?);
    let (expected, got) = (&inventory.devices[inventory.auto], device.info());
    assert_eq!((got.backend, got.index), (expected.backend, expected.index));
    assert!(got.backend == "cpu" || got.is_gpu && got.f64);
    Ok(())
}

#[test]
fn a_backend_that_is_missing_or_misspelled_is_an_error() {
    let options = DeviceOptions::from_env();
    let open = |name: &str| options.clone().backend(name).open().unwrap_err();
    for missing in options.inventory().unavailable {
        let error = open(missing.backend);
        assert!(error.kind() == ErrorKind::Unavailable && error.to_string().contains("install"), "{error}");
    }
    for name in ["cpu:1", "cuda:99", "hip:99", "opencl:99", "auto:99"] {
        assert_eq!(open(name).kind(), ErrorKind::Unavailable, "{name}");
    }
    for name in ["", "gpu", "CUDA", "cuda:", "cuda:x", "cpu:-1", "cpu:0:0"] {
        assert_eq!(open(name).kind(), ErrorKind::Argument, "{name}");
    }
}
