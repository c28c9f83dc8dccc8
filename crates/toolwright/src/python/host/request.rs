//! What a script asks of the host.

use serde_json::Value;

use crate::python::protocol::{Call, FileOperation, SystemCall};
use crate::stored::step as stored;

#[derive(Clone)]
pub(super) enum Request {
    Call(Call),
    System(SystemCall),
}

impl Request {
    /// The request in the stored format, which does not change when the protocol does.
    pub(super) fn to_stored(&self) -> stored::Request<'_> {
        match self {
            Self::Call(Call { name, args, kwargs }) => stored::Request::Call { name, args, kwargs },
            Self::System(call) => stored_system_call(call),
        }
    }

    /// Gives a write to a file other contents.
    pub(super) fn write_instead(&mut self, text: String) {
        if let Self::System(SystemCall::File(_, FileOperation::Write { contents, is_binary, .. })) = self {
            (*contents, *is_binary) = (text, false);
        }
    }

    /// About how many bytes it takes to keep.
    pub(super) fn size(&self) -> usize {
        match self {
            Self::Call(call) => call.args.iter().chain(call.kwargs.values()).map(size_of_value).sum(),
            Self::System(SystemCall::File(path, FileOperation::Write { contents, .. })) => path.len() + contents.len(),
            Self::System(SystemCall::File(path, _)) => path.len(),
            Self::System(_) => 0,
        }
    }
}

pub(super) fn stored_system_call(call: &SystemCall) -> stored::Request<'_> {
    match call {
        SystemCall::Environment => stored::Request::Environment,
        SystemCall::Clock => stored::Request::Clock,
        SystemCall::File(path, operation) => stored::Request::File(path, stored_operation(operation)),
    }
}

pub(super) fn stored_operation(operation: &FileOperation) -> stored::FileOperation<'_> {
    use stored::FileOperation as Stored;
    match *operation {
        FileOperation::Inspect { follows_links } => Stored::Inspect { follows_links },
        FileOperation::Read { is_binary } => Stored::Read { is_binary },
        FileOperation::Write { ref contents, is_binary, appends } => Stored::Write { contents, is_binary, appends },
        FileOperation::List => Stored::List,
        FileOperation::MakeFolder { parents, may_exist } => Stored::MakeFolder { parents, may_exist },
        FileOperation::RemoveFile => Stored::RemoveFile,
        FileOperation::RemoveFolder => Stored::RemoveFolder,
        FileOperation::Rename(ref target) => Stored::Rename(target),
    }
}

fn size_of_value(value: &Value) -> usize {
    let contents: usize = match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(size_of_value).sum(),
        Value::Object(members) => members.iter().map(|(key, member)| key.len() + size_of_value(member)).sum(),
        _ => 0,
    };
    contents + size_of::<Value>()
}
