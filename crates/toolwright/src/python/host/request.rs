//! What a script asks of the host.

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
}

pub(super) fn stored_system_call(call: &SystemCall) -> stored::Request<'_> {
    use stored::FileOperation as Stored;
    let (path, operation) = match call {
        SystemCall::Environment => return stored::Request::Environment,
        SystemCall::Clock => return stored::Request::Clock,
        SystemCall::File(path, operation) => (path, operation),
    };
    let operation = match *operation {
        FileOperation::Inspect { follows_links } => Stored::Inspect { follows_links },
        FileOperation::Read { is_binary } => Stored::Read { is_binary },
        FileOperation::Write { ref contents, is_binary, appends } => Stored::Write { contents, is_binary, appends },
        FileOperation::List => Stored::List,
        FileOperation::MakeFolder { parents, may_exist } => Stored::MakeFolder { parents, may_exist },
        FileOperation::RemoveFile => Stored::RemoveFile,
        FileOperation::RemoveFolder => Stored::RemoveFolder,
        FileOperation::Rename(ref target) => Stored::Rename(target),
    };
    stored::Request::File(path, operation)
}
