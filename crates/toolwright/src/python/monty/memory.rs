//! Measures a worker's resident memory from inside.

/// On Linux it holds its file open, because the system-call filter lets nothing be opened later.
pub(super) struct Gauge {
    #[cfg(target_os = "linux")]
    statm: Option<std::fs::File>,
}

#[cfg(target_os = "linux")]
impl Gauge {
    pub(super) fn open() -> Self {
        Self { statm: std::fs::File::open("/proc/self/statm").ok() }
    }

    pub(super) fn resident_bytes(&self) -> Option<usize> {
        use std::os::unix::fs::FileExt;
        let mut text = [0; 128];
        let length = self.statm.as_ref()?.read_at(&mut text, 0).ok()?;
        let pages: usize = str::from_utf8(&text[..length]).ok()?.split(' ').nth(1)?.parse().ok()?;
        Some(pages.saturating_mul(rustix::param::page_size()))
    }
}

#[cfg(not(target_os = "linux"))]
impl Gauge {
    pub(super) fn open() -> Self {
        Self {}
    }

    pub(super) fn resident_bytes(&self) -> Option<usize> {
        memory_stats::memory_stats().map(|usage| usage.physical_mem)
    }
}
