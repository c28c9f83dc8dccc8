//! Turns Monty's requests for files, the environment and the clock into the host's few operations.

use std::collections::BTreeMap;

use chrono::{DateTime, Datelike, NaiveDateTime, TimeDelta, Timelike};
use data_encoding::BASE64;
use monty_types::{
    MontyDate, MontyDateTime, MontyFileHandle, MontyObject, OpenCallArgs, OsFunctionCall, dir_stat, file_stat,
};
use serde::de::DeserializeOwned;

use super::convert::ToJson;
use super::session::{Refusal, ask};
use crate::python::monty::link::Link;
use crate::python::protocol::{FileOperation, FromWorker, Limits, Raise, Status, SystemCall, normalise};

type Outcome<T> = Result<T, Refusal>;

pub(super) fn perform(call: &OsFunctionCall, link: &mut Link, limits: Limits) -> Outcome<MontyObject> {
    use MontyObject as Py;
    use OsFunctionCall as Os;
    let mut host = Host { link, limits };
    let appends = matches!(call, Os::AppendText(_) | Os::AppendBytes(_));
    Ok(match call {
        Os::Exists(path) => Py::Bool(host.inspect(path, true)?.is_some()),
        Os::IsFile(path) => Py::Bool(host.inspect(path, true)?.is_some_and(|status| status.is_file)),
        Os::IsDir(path) => Py::Bool(host.inspect(path, true)?.is_some_and(|status| status.is_folder)),
        Os::IsSymlink(path) => Py::Bool(host.inspect(path, false)?.is_some_and(|status| status.is_link)),
        Os::Stat(path) => match host.existing(path)? {
            Status { is_folder: true, modified, .. } => dir_stat(0o755, modified),
            Status { bytes, modified, .. } => file_stat(0o644, bytes as i64, modified),
        },
        Os::ReadText(path) => Py::String(host.file(path, FileOperation::Read { is_binary: false })?),
        Os::ReadBytes(path) => {
            let base64: String = host.file(path, FileOperation::Read { is_binary: true })?;
            Py::Bytes(BASE64.decode(base64.as_bytes()).map_err(garbled)?)
        }
        Os::WriteText(write) | Os::AppendText(write) => {
            host.write_text(&write.path, &write.data, appends)?;
            Py::Int(write.data.chars().count() as i64)
        }
        Os::WriteBytes(write) | Os::AppendBytes(write) => {
            host.write_bytes(&write.path, &write.data, appends)?;
            Py::Int(write.data.len() as i64)
        }
        Os::Open(open) => host.open(open)?,
        Os::Iterdir(path) => {
            let names: Vec<String> = host.file(path, FileOperation::List)?;
            Py::List(names.iter().map(|name| Py::Path(format!("{}/{name}", path.trim_end_matches('/')))).collect())
        }
        Os::Resolve(path) | Os::Absolute(path) => Py::Path(normalise(path)),
        Os::Mkdir(make) => {
            host.change(&make.path, FileOperation::MakeFolder { parents: make.parents, may_exist: make.exist_ok })?
        }
        Os::Unlink(path) => host.change(path, FileOperation::RemoveFile)?,
        Os::Rmdir(path) => host.change(path, FileOperation::RemoveFolder)?,
        Os::Rename(rename) => host.change(&rename.src, FileOperation::Rename(rename.dst.to_string()))?,
        Os::Getenv(get) => host.environment()?.remove(&get.key).map_or(get.default.clone(), Py::String),
        Os::GetEnviron => Py::Dict(
            host.environment()?.into_iter().map(|(name, value)| (Py::String(name), Py::String(value))).collect(),
        ),
        Os::DateToday => {
            let now = host.now(None)?;
            Py::Date(MontyDate { year: now.year(), month: now.month() as u8, day: now.day() as u8 })
        }
        Os::DateTimeNow(zone) => {
            let offset_seconds = zone.as_ref().map(|zone| zone.offset_seconds);
            let now = host.now(offset_seconds)?;
            Py::DateTime(MontyDateTime {
                year: now.year(),
                month: now.month() as u8,
                day: now.day() as u8,
                hour: now.hour() as u8,
                minute: now.minute() as u8,
                second: now.second() as u8,
                microsecond: now.nanosecond() / 1_000,
                offset_seconds,
                timezone_name: zone.as_ref().and_then(|zone| zone.name.clone()),
            })
        }
    })
}

struct Host<'a> {
    link: &'a mut Link,
    limits: Limits,
}

impl Host<'_> {
    fn ask<T: DeserializeOwned>(&mut self, call: SystemCall) -> Outcome<T> {
        let reply = ask(self.link, &FromWorker::System(call))?;
        serde_json::from_str(reply?.get()).map_err(garbled)
    }

    fn file<T: DeserializeOwned>(&mut self, path: &str, operation: FileOperation) -> Outcome<T> {
        ToJson::new(self.limits).spend(path.len())?;
        self.ask(SystemCall::File(path.to_owned(), operation))
    }

    fn change(&mut self, path: &str, operation: FileOperation) -> Outcome<MontyObject> {
        self.file::<serde::de::IgnoredAny>(path, operation).map(|_| MontyObject::None)
    }

    fn write_text(&mut self, path: &str, text: &str, appends: bool) -> Outcome<MontyObject> {
        ToJson::new(self.limits).spend(text.len())?;
        self.change(path, FileOperation::Write { contents: text.to_owned(), is_binary: false, appends })
    }

    fn write_bytes(&mut self, path: &str, bytes: &[u8], appends: bool) -> Outcome<MontyObject> {
        ToJson::new(self.limits).spend(bytes.len())?;
        self.change(path, FileOperation::Write { contents: BASE64.encode(bytes), is_binary: true, appends })
    }

    fn inspect(&mut self, path: &str, follows_links: bool) -> Outcome<Option<Status>> {
        self.file(path, FileOperation::Inspect { follows_links })
    }

    fn existing(&mut self, path: &str) -> Outcome<Status> {
        Ok(self
            .inspect(path, true)?
            .ok_or_else(|| Raise::new("FileNotFoundError", format!("No such file or directory: '{path}'")))?)
    }

    fn open(&mut self, OpenCallArgs { path, mode }: &OpenCallArgs) -> Outcome<MontyObject> {
        if mode.create() {
            self.write_text(path, "", !mode.truncate())?;
        } else if self.existing(path)?.is_folder {
            return Err(Raise::new("IsADirectoryError", format!("Is a directory: '{}'", path.as_str())).into());
        }
        Ok(MontyObject::FileHandle(MontyFileHandle { path: path.to_string(), mode: *mode, position: 0 }))
    }

    fn environment(&mut self) -> Outcome<BTreeMap<String, String>> {
        self.ask(SystemCall::Environment)
    }

    /// The wall clock at an offset, or else the host's.
    fn now(&mut self, offset_seconds: Option<i32>) -> Outcome<NaiveDateTime> {
        let (micros, local_offset): (i64, i32) = self.ask(SystemCall::Clock)?;
        let offset = TimeDelta::seconds(offset_seconds.unwrap_or(local_offset).into());
        let moment = DateTime::from_timestamp_micros(micros).and_then(|utc| utc.checked_add_signed(offset));
        moment.map(|moment| moment.naive_utc()).ok_or_else(|| garbled("the time is out of range"))
    }
}

fn garbled(cause: impl std::fmt::Display) -> Refusal {
    Raise::new("OSError", format!("the host's answer cannot be read: {cause}")).into()
}
