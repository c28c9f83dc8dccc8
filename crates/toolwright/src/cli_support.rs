//! What the `toolwright` command shares with the library. It is not part of the API and may change in any release,
//! so the command depends on exactly its own release.

pub use crate::process_tree::parent_of;
pub use crate::python::functions::names::FunctionNames;
pub use crate::spelling::underscored;
