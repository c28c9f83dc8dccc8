//! What a tool reports while it works.

/// How much of its work a call has done.
#[derive(Clone, Debug, PartialEq)]
pub struct Progress {
    done: f64,
    total: Option<f64>,
    message: Option<String>,
}

impl Progress {
    /// The amount done so far, in any unit.
    pub fn new(done: f64) -> Self {
        Self { done, total: None, message: None }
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
}
