//! `kernlet devices`: lists what each backend can open, or why it has nothing.

use anyhow::Result;
use kernlet::{AdapterInfo, AdapterKind, BackendKind};
use serde_json::{Value, json};

use crate::output;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Print a JSON array, with one object for each device
    #[arg(long)]
    json: bool,
}

pub(crate) fn execute(args: &Args) -> Result<()> {
    let (mut text, mut objects) = (String::new(), Vec::new());
    for &backend in BackendKind::ALL {
        match kernlet::adapters(backend) {
            Ok(adapters) if adapters.is_empty() => text += &format!("{backend:7} none: it has no device\n"),
            Ok(adapters) => {
                text.extend(adapters.iter().map(|adapter| as_text(backend, adapter)));
                objects.extend(adapters.iter().map(|adapter| as_json(backend, adapter)));
            }
            Err(why) => text += &format!("{backend:7} none: {why}\n"),
        }
    }
    output::print(if args.json { format!("{:#}\n", Value::Array(objects)) } else { text }.as_bytes())
}

fn kind(adapter: &AdapterInfo) -> &'static str {
    match adapter.kind {
        AdapterKind::Discrete => "discrete",
        AdapterKind::Integrated => "integrated",
        AdapterKind::Software => "software",
        _ => "gpu",
    }
}

fn as_text(backend: BackendKind, adapter: &AdapterInfo) -> String {
    let AdapterInfo { name, driver, limits, features, .. } = adapter;
    format!(
        "{backend:7} {name} ({}; {driver})\n        \
         {} invocations, {} KiB of workgroup memory, {} storage bindings of {} MiB\n        \
         features: {features}\n",
        kind(adapter),
        limits.invocations,
        limits.workgroup_memory >> 10,
        limits.storage_bindings,
        limits.storage_range >> 20,
    )
}

fn as_json(backend: BackendKind, adapter: &AdapterInfo) -> Value {
    let limits = &adapter.limits;
    json!({
        "backend": backend.to_string(),
        "name": adapter.name,
        "driver": adapter.driver,
        "kind": kind(adapter),
        "features": adapter.features.iter_names().map(|(name, _)| name).collect::<Vec<_>>(),
        "limits": {
            "workgroup_size": limits.workgroup_size,
            "invocations": limits.invocations,
            "workgroup_memory": limits.workgroup_memory,
            "workgroups": limits.workgroups,
            "storage_bindings": limits.storage_bindings,
            "uniform_bindings": limits.uniform_bindings,
            "storage_range": limits.storage_range,
            "uniform_range": limits.uniform_range,
            "immediate_size": limits.immediate_size,
            "scratch": limits.scratch,
            "storage_alignment": limits.storage_alignment,
            "uniform_alignment": limits.uniform_alignment,
        },
    })
}
