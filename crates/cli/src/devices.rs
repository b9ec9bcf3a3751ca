//! `sumfact devices`.

use crate::Common;
use crate::terminal::{self, row};
use serde::Serialize;
use std::collections::BTreeMap;
use std::fmt;
use sumfact::{DeviceInfo, Inventory, Result, Unavailable};
use sumfact_core::budget::human_bytes;

#[derive(Serialize)]
struct Report {
    devices: Vec<Present>,
    unavailable: Vec<Absent>,
}

#[derive(Serialize)]
struct Present {
    backend: &'static str,
    index: usize,
    name: String,
    is_gpu: bool,
    f64: bool,
    limits: BTreeMap<&'static str, u64>,
}

#[derive(Serialize)]
struct Absent {
    backend: &'static str,
    reason: String,
}

pub fn run(common: &Common) -> Result<()> {
    terminal::progress("looking for devices");
    let Inventory { devices, unavailable, .. } = common.device_options().inventory();
    let present = |DeviceInfo { backend, index, name, is_gpu, f64, limits, .. }| Present {
        backend,
        index,
        name,
        is_gpu,
        f64,
        limits,
    };
    let absent = |Unavailable { backend, reason, .. }| Absent { backend, reason };
    let report = Report {
        devices: devices.into_iter().map(present).collect(),
        unavailable: unavailable.into_iter().map(absent).collect(),
    };
    terminal::report(&report, common.json)
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for device in &self.devices {
            let (kind, types) =
                (if device.is_gpu { "GPU" } else { "CPU" }, if device.f64 { "f64, f32" } else { "f32" });
            row(f, &format!("{}:{}", device.backend, device.index), format_args!("{} [{kind}; {types}]", device.name))?;
            for (name, &value) in &device.limits {
                let (name, value) = match name.strip_suffix("_bytes") {
                    Some(name) => (name, human_bytes(value as f64)),
                    None => (*name, value.to_string()),
                };
                row(f, "", format_args!("  {}: {value}", name.replace('_', " ")))?;
            }
        }
        self.unavailable
            .iter()
            .try_for_each(|absent| row(f, absent.backend, format_args!("unavailable: {}", absent.reason)))
    }
}
