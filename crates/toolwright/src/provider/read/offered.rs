//! What the reader of a reply must know of the request.

use std::collections::BTreeMap;

use crate::arguments::Respelling;
use crate::provider::api::Api;

#[derive(Debug)]
pub(in crate::provider) struct Offered {
    pub(in crate::provider) api: Api,
    pub(in crate::provider) max_result_bytes: usize,
    /// By the names that the model was given.
    pub(in crate::provider) tools: BTreeMap<String, OfferedTool>,
}

#[derive(Debug)]
pub(in crate::provider) struct OfferedTool {
    pub(in crate::provider) own_name: String,
    /// What to undo in its arguments.
    pub(in crate::provider) respelling: Respelling,
}
