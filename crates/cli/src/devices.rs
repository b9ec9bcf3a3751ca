//! `sumfact devices`.

use crate::CommonArgs;
use crate::terminal::{self, row};
use serde::Serialize;
use std::collections::BTreeMap;
use std::fmt;
use sumfact::{DeviceInfo, Inventory, Result, Skipped, Unavailable};
use sumfact_core::budget::human_bytes;

#[derive(Serialize)]
struct DevicesReport {
    devices: Vec<UsableDevice>,
    skipped: Vec<DeviceNote>,
    unavailable: Vec<MissingBackend>,
    auto: DeviceNote,
}

#[derive(Serialize)]
struct UsableDevice {
    backend: &'static str,
    index: usize,
    name: String,
    is_gpu: bool,
    f64: bool,
    /// What `auto` credits a GPU with in `f64`.
    rated_flops_per_second: Option<f64>,
    limits: BTreeMap<&'static str, u64>,
}

/// A device, and why it is skipped or chosen.
#[derive(Serialize)]
struct DeviceNote {
    backend: &'static str,
    index: usize,
    reason: String,
}

#[derive(Serialize)]
struct MissingBackend {
    backend: &'static str,
    reason: String,
}

pub fn run(common: &CommonArgs) -> Result<()> {
    terminal::progress("looking for devices");
    let Inventory { devices, unavailable, skipped, ratings, auto, auto_reason, .. } =
        common.device_options().inventory();
    let auto = DeviceNote { backend: devices[auto].backend, index: devices[auto].index, reason: auto_reason };
    let present = |DeviceInfo { backend, index, name, is_gpu, f64, limits, .. }| UsableDevice {
        backend,
        index,
        name,
        is_gpu,
        f64,
        rated_flops_per_second: ratings.get(&(backend, index)).copied(),
        limits,
    };
    let absent = |Unavailable { backend, reason, .. }| MissingBackend { backend, reason };
    let report = DevicesReport {
        devices: devices.into_iter().map(present).collect(),
        skipped: skipped
            .into_iter()
            .map(|Skipped { backend, index, reason, .. }| DeviceNote { backend, index, reason })
            .collect(),
        unavailable: unavailable.into_iter().map(absent).collect(),
        auto,
    };
    terminal::report(&report, common.json)
}

impl fmt::Display for DevicesReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for device in &self.devices {
            let (kind, types) =
                (if device.is_gpu { "GPU" } else { "CPU" }, if device.f64 { "f64, f32" } else { "f32" });
            row(f, &format!("{}:{}", device.backend, device.index), format_args!("{} [{kind}; {types}]", device.name))?;
            if let Some(rate) = device.rated_flops_per_second {
                row(f, "", format_args!("  rated in f64: {:.0} GFLOP/s", rate / 1e9))?;
            }
            for (name, &value) in &device.limits {
                let (name, value) = match name.strip_suffix("_bytes") {
                    Some(name) => (name, human_bytes(value as f64)),
                    None => (*name, value.to_string()),
                };
                row(f, "", format_args!("  {}: {value}", name.replace('_', " ")))?;
            }
        }
        for DeviceNote { backend, index, reason } in &self.skipped {
            row(f, &format!("{backend}:{index}"), format_args!("skipped: {reason}"))?;
        }
        // A backend whose devices are all skipped has been explained.
        for absent in self.unavailable.iter().filter(|absent| self.skipped.iter().all(|s| s.backend != absent.backend))
        {
            row(f, absent.backend, format_args!("unavailable: {}", absent.reason))?;
        }
        let DeviceNote { backend, index, reason } = &self.auto;
        row(f, "auto", format_args!("takes {backend}:{index}: {reason}"))
    }
}
