use std::time::{Duration, Instant};

/// Does the job the given number of times.
pub(crate) type Job<'a> = &'a mut dyn FnMut(u32) -> anyhow::Result<()>;

const ROUNDS: usize = 41;
const ROUND_TIME: Duration = Duration::from_millis(20);

/// Each job's median time. The jobs take turns, so that a change in the machine's load falls on all alike.
pub(crate) fn medians<const N: usize>(mut jobs: [Job<'_>; N]) -> anyhow::Result<[f64; N]> {
    let mut counts = [1; N];
    for (job, count) in jobs.iter_mut().zip(&mut counts) {
        job(1)?;
        while time(job, *count)? * f64::from(*count) < ROUND_TIME.as_secs_f64() / 2.0 {
            *count *= 2;
        }
    }
    let mut samples = [(); N].map(|()| Vec::new());
    for _ in 0..ROUNDS {
        for ((job, count), samples) in jobs.iter_mut().zip(counts).zip(&mut samples) {
            samples.push(time(job, count)?);
        }
    }
    Ok(samples.map(|mut samples| {
        samples.sort_by(f64::total_cmp);
        samples[ROUNDS / 2]
    }))
}

fn time(job: &mut Job<'_>, count: u32) -> anyhow::Result<f64> {
    let start = Instant::now();
    job(count)?;
    Ok(start.elapsed().as_secs_f64() / f64::from(count))
}

pub(crate) fn show(seconds: f64) -> String {
    format!("{:.1?}", Duration::from_secs_f64(seconds))
}

/// Makes a [`Job`] of an async expression.
macro_rules! repeat {
    ($runtime:expr, $body:expr) => {
        &mut |count| {
            $runtime.block_on(async {
                for _ in 0..count {
                    std::hint::black_box(&$body);
                }
                anyhow::Ok(())
            })
        }
    };
}
pub(crate) use repeat;

/// A process's figure from `/proc`, such as `VmRSS`, in MiB.
pub(crate) fn memory(process: impl std::fmt::Display, key: &str) -> anyhow::Result<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status"))?;
    let figure = status.lines().find(|line| line.starts_with(key)).and_then(|line| line.split_whitespace().nth(1));
    Ok(figure.unwrap_or_default().parse::<f64>()? / 1024.0)
}
