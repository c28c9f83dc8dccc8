//! A process is killed in the middle of a plan or a continuation. A child is this test binary, started again.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use toolwright::journal::{Journal, Settlement};
use toolwright::prelude::*;

use crate::continuing::continuing;
use crate::journal::{Database, queue};
use crate::journal_scripts::{front, script};
use crate::python::builder;
use crate::support::*;

const JOB: &str = "TOOLWRIGHT_TEST_SCRIPT_JOB";
const KILLS: u32 = 200;
const CALLS: u32 = 4;

#[derive(serde::Serialize, serde::Deserialize)]
struct Job {
    url: String,
    folder: PathBuf,
    work: Work,
}

#[derive(Clone, serde::Serialize, serde::Deserialize)]
enum Work {
    /// The id of a call whose plan is approved.
    Plan(String),
    /// The failed run, and the corrected script.
    Continuation(ToolResult, String),
}

#[tokio::test]
async fn kills_make_no_effect_twice_on_sqlite() {
    kill_and_finish(false, "script_kills::kills_make_no_effect_twice_on_sqlite").await;
}

#[cfg(feature = "postgres")]
#[tokio::test]
#[ignore = "needs TOOLWRIGHT_TEST_POSTGRES"]
async fn kills_make_no_effect_twice_on_postgres() {
    kill_and_finish(true, "script_kills::kills_make_no_effect_twice_on_postgres").await;
}

/// The effect of `pay` and of `act` is a line in a file.
fn gateway(journal: &Journal, folder: &Path, is_child: bool) -> ToolRegistry {
    let registry = ToolRegistry::new().with_journal(journal.clone());
    for (name, tier) in [("pay", Tier::Confirm), ("act", Tier::Act)] {
        let path = folder.join("effects");
        add(&registry, spec(name).with_tier(tier), move |_, args| {
            let mut file = std::fs::File::options().create(true).append(true).open(&path).unwrap();
            file.write_all(format!("{}\n", args["n"]).as_bytes()).unwrap();
            if is_child {
                println!("> made");
            }
            async { Ok(ToolResult::success("made")) }
        });
    }
    front(builder(&registry))
}

fn effects(folder: &Path) -> Vec<u64> {
    std::fs::read_to_string(folder.join("effects")).unwrap().lines().map(|line| line.parse().unwrap()).collect()
}

async fn perform(gateway: &ToolRegistry, work: &Work) -> ToolResult {
    match work {
        Work::Plan(id) => gateway.resume(&ctx(), id).await,
        Work::Continuation(failed, code) => gateway.call(&ctx(), continuing(failed, code)).await,
    }
}

async fn prepare(journal: &Journal, gateway: &ToolRegistry, round: u32) -> Work {
    let (first, end) = (round * CALLS, (round + 1) * CALLS);
    let calls = |tool: &str| match round % 4 {
        0 | 1 => format!("for n in range({first}, {end}): {tool}(n=n)"),
        _ => format!("import asyncio\nawait asyncio.gather(*[{tool}(n=n) for n in range({first}, {end})])"),
    };
    if round.is_multiple_of(2) {
        let id = queue(gateway, script(&calls("pay"))).await;
        journal.approve_plan(&id, "me").await.unwrap();
        return Work::Plan(id);
    }
    Work::Continuation(gateway.call(&ctx(), script(&format!("act(n={first})\n1 / 0"))).await, calls("act"))
}

/// Kills a child a moment after it has reported so many steps.
fn kill_during(test: &str, job: &Job, steps: usize, delay: Duration) {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([test, "--exact", "--include-ignored", "--nocapture"]).env(JOB, json!(job).to_string());
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut said = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(said.by_ref().filter(|line| line.starts_with("> ")).nth(steps).is_some());
    std::thread::sleep(delay);
    child.kill().unwrap();
    child.wait().unwrap();
}

/// Takes the work to its end, as a person would who checks each unknown outcome. Gives how many there were.
async fn finish(journal: &Journal, gateway: &ToolRegistry, folder: &Path, mut work: Work) -> usize {
    for settled in 0..=CALLS as usize {
        let mut result = perform(gateway, &work).await;
        if let Some((_, id)) = result.text().split_once("can be resumed as ") {
            work = Work::Plan(id.trim_end_matches('.').into());
            result = perform(gateway, &work).await;
        }
        if !result.is_error() {
            return settled;
        }
        assert_eq!(result.error_kind(), Some(ErrorKind::OutcomeUnknown), "{}", result.text());
        let call = journal.get(result.pending_id().unwrap()).await.unwrap().unwrap();
        let was_made = effects(folder).contains(&call.arguments()["n"].as_u64().unwrap());
        let finding = if was_made { Settlement::Finished(ToolResult::success("made")) } else { Settlement::RunAgain };
        journal.settle(call.id(), "me", finding).await.unwrap();
    }
    panic!("more outcomes are unknown than there are calls");
}

async fn kill_and_finish(is_postgres: bool, test: &str) {
    if let Ok(job) = std::env::var(JOB) {
        let job: Job = serde_json::from_str(&job).unwrap();
        let journal = Journal::open(&job.url).await.unwrap().with_lease(Duration::from_secs(2));
        let gateway = gateway(&journal, &job.folder, true);
        println!("\n> ready");
        assert!(!perform(&gateway, &job.work).await.is_error());
        return;
    }
    let database = Database::new(is_postgres, test).await;
    let (journal, folder) = (database.open().await, database.folder.path());
    let gateway = gateway(&journal, folder, false);
    let (mut seed, mut interrupted) = (2027_u64, Vec::new());
    for round in 0..KILLS {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        let job =
            Job { url: database.url.clone(), folder: folder.into(), work: prepare(&journal, &gateway, round).await };
        let steps = (seed >> 60) as usize % CALLS as usize;
        let longest_delay = if steps == 0 { 30_000 } else { 5_000 };
        kill_during(test, &job, steps, Duration::from_micros((seed >> 33) % longest_delay));
        interrupted.push(job.work);
    }
    let mut unknown_outcomes = 0;
    for work in interrupted {
        unknown_outcomes += finish(&journal, &gateway, folder, work).await;
    }
    let mut made = effects(folder);
    made.sort_unstable();
    assert_eq!(made, (0..u64::from(KILLS * CALLS)).collect::<Vec<_>>());
    assert!(unknown_outcomes > 0, "no kill came in the middle of a call");
}
