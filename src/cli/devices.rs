//! `benchctl devices`

use super::phones::{self, Found};
use anyhow::{Result, ensure};
use serde_json::json;
use toml_writer::ToTomlValue;

use super::context::Context;
use crate::device::android::session;
use crate::device::file::{DeviceFile, Reach};
use crate::device::{self, Host};
use crate::files;
use crate::run::Status;
use crate::text::escape::plain;
use crate::text::layout::wrap;
use crate::workspace::LOCAL;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  benchctl devices\n  benchctl devices --write pixel --serial R58M1234ABC")]
pub(crate) struct Args {
    /// Write devices/NAME.toml for a phone
    #[arg(long, value_name = "NAME")]
    write: Option<String>,
    /// The phone to write it for [default: ANDROID_SERIAL, else the only one]
    #[arg(long, requires = "write")]
    serial: Option<String>,
    /// The adb server [default: where adb's own variables point, else 127.0.0.1:5037]
    #[arg(long, value_name = "HOST:PORT")]
    server: Option<String>,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<Status> {
    let host = context.host()?;
    let reach = Reach { serial: args.serial, server: args.server, ..Reach::default() };
    if let Some(name) = &args.write {
        return write(name, &reach, &host, context);
    }

    let serial_of =
        |path: &std::path::Path| DeviceFile::load(path, &host.store).ok().and_then(|file| file.reach()?.serial.clone());
    let named: Vec<_> =
        device::files(&context.workspace).into_iter().map(|(name, path)| (name, serial_of(&path))).collect();
    let mut found = phones::attached(reach.server.as_deref(), &host)?;
    for found in &mut found {
        let named = named.iter().filter(|(_, serial)| serial.as_ref() == Some(&found.serial));
        found.names = named.map(|(name, _)| name.clone()).collect();
    }
    context.console.result(json!({ "devices": found }), || match found.is_empty() {
        true => wrap("", "No phone is attached. Plug one in, with USB debugging on; `local` needs nothing."),
        false => found.iter().map(describe).collect::<Vec<_>>().join("\n\n"),
    })?;
    Ok(Status::Done)
}

fn describe(found: &Found) -> String {
    let names = found.names.iter().map(|name| format!(" (--device {name})")).collect::<String>();
    let mut lines = Vec::new();
    lines.extend(found.problem.iter().map(|problem| format!("cannot be used: {problem}")));
    if let Some((phone, health)) = found.phone.as_ref().zip(found.health) {
        let android = phone.android.as_deref().unwrap_or("of unknown version");
        lines.push(format!(
            "{}{}, {}, Android {android}",
            phone.model,
            if found.emulator { " (an emulator)" } else { "" },
            phone.abi
        ));
        let battery = health.battery_percent.map_or("unknown".into(), |percent| format!("{percent}%"));
        let heat = match health.thermal_status {
            None => "unknown".into(),
            Some(0) => "0, not throttled".into(),
            Some(status) => format!("{status}, throttled"),
        };
        let celsius = health.celsius.map(|celsius| format!(", at {celsius:.0} °C")).unwrap_or_default();
        lines.push(format!("battery {battery}; thermal status {heat}{celsius}"));
    }
    let details = lines.iter().map(|line| wrap("  ", &plain(line)));
    std::iter::once(wrap("", &plain(&format!("{}{names}", found.serial)))).chain(details).collect::<Vec<_>>().join("\n")
}

fn write(name: &str, reach: &Reach, host: &Host, context: &Context) -> Result<Status> {
    let is_name = !name.is_empty() && name != LOCAL && !name.starts_with('.') && !name.contains(['/', '\\', ':']);
    ensure!(is_name, "`{name}` cannot name a device file; choose a plain name such as `pixel`");
    let adb = session::connect(reach, host)?;
    let model = plain(&session::read_properties(&adb)?.phone().model);
    let server = reach.server.iter().map(|server| format!("server = {}\n", server.to_toml_value())).collect::<String>();
    let text = format!(
        "# {model}\nkind = \"android\"\nserial = {}\n{server}# cores = \"big\"    # pin the agent to the big or the little cores\n",
        adb.serial.to_toml_value()
    );
    let path = context.workspace.devices().join(format!("{name}.toml"));
    ensure!(files::create_new(&path, text.as_bytes())?, "{} already exists and was left as it is", path.display());
    let shown = context.workspace.relative(&path);
    let next = format!("benchctl run PLAN --device {}", crate::text::escape::shell(name));
    context.console.result(json!({ "name": name, "path": path.to_string_lossy() }), || {
        format!("Wrote {shown} for {model}. Next:\n\n  {next}")
    })?;
    Ok(Status::Done)
}
