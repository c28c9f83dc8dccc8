//! What a model is told of a call that is turned away for now.

use std::time::Duration;

use crate::context::Effect;
use crate::text::{clip_name, count};
use crate::tool::{ErrorKind, ToolError, ToolResult};

pub(super) fn unavailable(tool: &str, reason: &str, wait: Duration) -> ToolResult {
    let message = format!("`{}` did not run, because {reason}. Try again in {}.", clip_name(tool), in_seconds(wait));
    ToolError::new(ErrorKind::Unavailable, message).with_retry_after(wait).with_effect(Effect::NotStarted).into()
}

/// It is rounded up, so that whoever waits as long as they are told does not come too early.
fn in_seconds(wait: Duration) -> String {
    let seconds = wait.as_secs().saturating_add(u64::from(wait.subsec_nanos() > 0)).max(1);
    count(usize::try_from(seconds).unwrap_or(usize::MAX), "second")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_is_rounded_up_to_whole_seconds() {
        let worded = [0, 1_000, 1_001].map(|millis| in_seconds(Duration::from_millis(millis)));
        assert_eq!(worded, ["1 second", "1 second", "2 seconds"]);
    }
}
