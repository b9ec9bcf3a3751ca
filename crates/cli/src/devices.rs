//! `sumfact devices`.

use crate::CommonArgs;
use crate::terminal::{self, row};
use serde_json::json;
use sumfact::{DeviceInfo, Inventory, Result, Skipped, Unavailable};
use sumfact_core::budget::human_bytes;

pub fn run(common: &CommonArgs) -> Result<()> {
    terminal::progress("looking for devices");
    let Inventory { devices, unavailable, skipped, ratings, auto, auto_reason, .. } =
        common.device_options().inventory();
    let (mut text, mut usable, mut passed_over, mut missing) = (String::new(), Vec::new(), Vec::new(), Vec::new());
    for &DeviceInfo { backend, index, ref name, is_gpu, f64, ref limits, .. } in &devices {
        // What `auto` credits a GPU with in `f64`.
        let rating = ratings.get(&(backend, index));
        usable.push(json!({
            "backend": backend,
            "index": index,
            "name": name,
            "is_gpu": is_gpu,
            "f64": f64,
            "rated_flops_per_second": rating,
            "limits": limits,
        }));
        let (kind, types) = (if is_gpu { "GPU" } else { "CPU" }, if f64 { "f64, f32" } else { "f32" });
        text += &row(&format!("{backend}:{index}"), format_args!("{name} [{kind}; {types}]"));
        text.extend(rating.map(|rate| row("", format_args!("  rated in f64: {:.0} GFLOP/s", rate / 1e9))));
        for (name, &value) in limits {
            let (name, value) = match name.strip_suffix("_bytes") {
                Some(name) => (name, human_bytes(value as f64)),
                None => (*name, value.to_string()),
            };
            text += &row("", format_args!("  {}: {value}", name.replace('_', " ")));
        }
    }
    for Skipped { backend, index, reason, .. } in &skipped {
        passed_over.push(json!({ "backend": backend, "index": index, "reason": reason }));
        text += &row(&format!("{backend}:{index}"), format_args!("skipped: {reason}"));
    }
    for Unavailable { backend, reason, .. } in unavailable {
        missing.push(json!({ "backend": backend, "reason": reason }));
        // A backend whose devices are all skipped has been explained.
        if skipped.iter().all(|device| device.backend != backend) {
            text += &row(backend, format_args!("unavailable: {reason}"));
        }
    }
    let DeviceInfo { backend, index, .. } = devices[auto];
    text += &row("auto", format_args!("takes {backend}:{index}: {auto_reason}"));
    let auto = json!({ "backend": backend, "index": index, "reason": auto_reason });
    let fields = json!({ "devices": usable, "skipped": passed_over, "unavailable": missing, "auto": auto });
    terminal::report(&fields, &text, common.json)
}
