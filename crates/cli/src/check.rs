//! `sumfact check`.

use crate::CommonArgs;
use crate::terminal;
use clap::Args;
use serde::Serialize;
use serde_json::json;
use sumfact::{Device, Result};
use sumfact_conformance::{Case, CaseOutcome, cases};
use sumfact_core::ensure;

/// Compare every form, on every device found or on --backend, with plain dense quadrature
#[derive(Args)]
#[command(
    after_help = "Examples:\n  sumfact check --backend cpu --only diffusion\n  sumfact check --backend cuda:1 --full --only hcurl"
)]
pub struct CheckArgs {
    /// Run every combination, instead of a quick cover
    #[arg(long)]
    full: bool,
    /// Run only the cases whose description contains this
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    only: Option<String>,
}

#[derive(Default, Serialize)]
struct CheckReport {
    passed: usize,
    failed: usize,
    /// The cases that a device cannot run, such as those in a precision that it lacks.
    skipped: usize,
    backends: Vec<&'static str>,
    devices: Vec<String>,
    failures: Vec<String>,
}

impl CheckArgs {
    pub fn run(&self, common: &CommonArgs) -> Result<()> {
        let (mut cases, text) = (cases(self.full), self.only.as_deref().unwrap_or(""));
        let example = cases[0].to_string();
        cases.retain(|case| case.to_string().contains(text));
        ensure!(!cases.is_empty(), Argument, "--only: no case contains `{text}`; a case reads like `{example}`");

        let (options, mut report) = (common.device_options(), CheckReport::default());
        if common.backend.is_some() {
            report.examine(&common.open_device()?, &cases);
        } else {
            for found in options.inventory().devices {
                match options.clone().backend(&format!("{}:{}", found.backend, found.index)).open() {
                    Ok(device) => report.examine(&device, &cases),
                    Err(error) => report.fail(error.to_string()),
                }
            }
        }
        report.failed = report.failures.len();
        let mut text: String = report.devices.iter().map(|device| format!("checked {device}\n")).collect();
        text += &format!("{} passed, {} failed, {} skipped", report.passed, report.failed, report.skipped);
        terminal::report(&json!(report), &text, common.json)?;
        ensure!(report.failed == 0, Device, "{} check(s) failed; repeat one with --backend and --only", report.failed);
        ensure!(report.passed > 0, Unavailable, "no case could run here; choose other cases or another device");
        Ok(())
    }
}

impl CheckReport {
    fn examine(&mut self, device: &Device, cases: &[Case]) {
        for (number, case) in (1..).zip(cases) {
            terminal::progress(format_args!("{number} of {} on {device}: {case}", cases.len()));
            match case.run(device) {
                CaseOutcome::Passed => self.passed += 1,
                CaseOutcome::NotApplicable(_) => self.skipped += 1,
                CaseOutcome::Failed(why) => self.fail(format!("{device} fails `{case}`: {why}")),
            }
        }
        self.devices.push(device.to_string());
        self.backends.push(device.info().backend);
        self.backends.dedup();
    }

    /// Shows a failure at once, because a full check takes long.
    fn fail(&mut self, failure: String) {
        terminal::notice(&failure);
        self.failures.push(failure);
    }
}
