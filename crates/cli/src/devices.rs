//! `sumfact devices`.

use crate::CommonArgs;
use crate::terminal::{self, row};
use serde::{Serialize, Serializer};
use serde_json::json;
use std::fmt;
use sumfact::{DeviceInfo, Inventory, Result, Skipped, Unavailable};
use sumfact_core::budget::human_bytes;

/// The devices of this machine, as text or as JSON.
struct DevicesReport(Inventory);

pub fn run(common: &CommonArgs) -> Result<()> {
    terminal::progress("looking for devices");
    terminal::report(&DevicesReport(common.device_options().inventory()), common.json)
}

impl Serialize for DevicesReport {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Inventory { devices, unavailable, skipped, ratings, auto, auto_reason, .. } = &self.0;
        let usable = |DeviceInfo { backend, index, name, is_gpu, f64, limits, .. }: &DeviceInfo| {
            json!({ "backend": backend, "index": index, "name": name, "is_gpu": is_gpu, "f64": f64, "limits": limits,
                "rated_flops_per_second": ratings.get(&(*backend, *index)) })
        };
        let note = |backend, index, reason| json!({ "backend": backend, "index": index, "reason": reason });
        let missing = |it: &Unavailable| json!({ "backend": it.backend, "reason": it.reason });
        let report = json!({
            "devices": Vec::from_iter(devices.iter().map(usable)),
            "skipped": Vec::from_iter(skipped.iter().map(|it| note(it.backend, it.index, &it.reason))),
            "unavailable": Vec::from_iter(unavailable.iter().map(missing)),
            "auto": note(devices[*auto].backend, devices[*auto].index, auto_reason),
        });
        report.serialize(serializer)
    }
}

impl fmt::Display for DevicesReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Inventory { devices, unavailable, skipped, ratings, auto, auto_reason, .. } = &self.0;
        for device in devices {
            let (kind, types) =
                (if device.is_gpu { "GPU" } else { "CPU" }, if device.f64 { "f64, f32" } else { "f32" });
            row(f, &format!("{}:{}", device.backend, device.index), format_args!("{} [{kind}; {types}]", device.name))?;
            if let Some(rate) = ratings.get(&(device.backend, device.index)) {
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
        for Skipped { backend, index, reason, .. } in skipped {
            row(f, &format!("{backend}:{index}"), format_args!("skipped: {reason}"))?;
        }
        // A backend whose devices are all skipped has been explained.
        for absent in unavailable.iter().filter(|absent| skipped.iter().all(|s| s.backend != absent.backend)) {
            row(f, absent.backend, format_args!("unavailable: {}", absent.reason))?;
        }
        let DeviceInfo { backend, index, .. } = &devices[*auto];
        row(f, "auto", format_args!("takes {backend}:{index}: {auto_reason}"))
    }
}
