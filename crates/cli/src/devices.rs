//! `sumfact devices`.

use crate::Common;
use crate::terminal::{self, row};
use serde::Serialize;
use std::fmt;
use sumfact::{Inventory, Result};
use sumfact_core::budget::human_bytes;

#[derive(Serialize)]
struct Report(Inventory);

pub fn run(common: &Common) -> Result<()> {
    terminal::progress("looking for devices");
    terminal::report(&Report(common.device_options().inventory()), common.json)
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for device in &self.0.devices {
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
        self.0
            .unavailable
            .iter()
            .try_for_each(|absent| row(f, absent.backend, format_args!("unavailable: {}", absent.reason)))
    }
}
