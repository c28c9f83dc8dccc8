//! What a tool reports while it works.

pub(super) struct ProgressListener(pub(super) Box<dyn Fn(Progress) + Send + Sync>);

/// Attached to the scope of a call whose progress has a listener.
pub(super) struct ToolName(pub(super) String);

/// How much of its work a call has done. Two reports are equal if they say the same, whichever calls made them.
#[derive(Clone, Debug)]
pub struct Progress {
    done: f64,
    total: Option<f64>,
    message: Option<String>,
    tool: Option<String>,
    call_id: Option<String>,
}

impl Progress {
    /// The amount done so far, in any unit.
    pub fn new(done: f64) -> Self {
        Self { done, total: None, message: None, tool: None, call_id: None }
    }

    pub(super) fn of_call(self, tool: Option<&ToolName>, call_id: Option<&str>) -> Self {
        Self { tool: tool.map(|name| name.0.clone()), call_id: call_id.map(String::from), ..self }
    }

    /// Sets the amount that there is to do.
    #[must_use]
    pub fn with_total(mut self, total: f64) -> Self {
        self.total = Some(total);
        self
    }

    /// Sets a note for a person.
    #[must_use]
    pub fn with_message(mut self, message: impl Into<String>) -> Self {
        self.message = Some(message.into());
        self
    }

    /// The amount done so far.
    pub fn done(&self) -> f64 {
        self.done
    }

    /// The amount that there is to do.
    pub fn total(&self) -> Option<f64> {
        self.total
    }

    /// The note for a person.
    pub fn message(&self) -> Option<&str> {
        self.message.as_deref()
    }

    /// The tool that made the report. It is set on the way to the listener that the call's caller gave.
    pub fn tool(&self) -> Option<&str> {
        self.tool.as_deref()
    }

    /// The [id](crate::ToolContext::call_id) of the call that made the report. It is set on the way to the listener.
    pub fn call_id(&self) -> Option<&str> {
        self.call_id.as_deref()
    }
}

impl PartialEq for Progress {
    fn eq(&self, other: &Self) -> bool {
        self.done == other.done && self.total == other.total && self.message == other.message
    }
}
