//! Races and crashes between real processes. A child is this test binary, started again on the same test.

use std::collections::HashSet;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use toolwright::journal::{Journal, State};
use toolwright::prelude::*;

use crate::journal::{Database, on_both_databases, queue};
use crate::support::*;

const JOB: &str = "TOOLWRIGHT_TEST_JOB";

on_both_databases!(
    eight_processes_race_for_each_call,
    a_kill_at_each_step_doubles_nothing,
    kills_at_random_moments_lose_nothing
);

/// What a child is to do.
#[derive(serde::Serialize, serde::Deserialize, Default)]
struct Job {
    url: String,
    folder: PathBuf,
    /// To resume; if there are none, the child takes calls of its own through their whole life.
    ids: Vec<String>,
    first: u32,
    stop_at: String,
}

pub(crate) async fn or_as_child(test: impl AsyncFnOnce()) {
    let Ok(job) = std::env::var(JOB) else { return test().await };
    let job: Job = serde_json::from_str(&job).unwrap();
    let journal = Journal::open(&job.url).await.unwrap();
    let journal = if job.ids.is_empty() {
        journal.with_lease(Duration::from_millis(200))
    } else {
        journal.with_lease(Duration::from_secs(60))
    };
    let registry = desk(&journal, &job.folder, &job.stop_at);
    println!("\n> ready");
    for (n, id) in job.ids.iter().enumerate() {
        assert_eq!(registry.resume(&ctx(), id).await.text(), n.to_string());
    }
    for n in (job.first..job.first + 1_000).filter(|_| job.ids.is_empty()) {
        let id = queue(&registry, numbered("pay", n)).await;
        acknowledge(&format!("queued {id}"), &job.stop_at);
        journal.approve(&id, "child").await.unwrap();
        acknowledge(&format!("approved {id}"), &job.stop_at);
        if !registry.resume(&ctx(), &id).await.is_error() {
            acknowledge(&format!("done {id}"), &job.stop_at);
        }
    }
}

fn acknowledge(step: &str, stop_at: &str) {
    println!("> {step}");
    if step.split(' ').next() == Some(stop_at) {
        std::thread::sleep(Duration::from_secs(60));
    }
}

/// Its effect is a line in a file.
fn desk(journal: &Journal, folder: &Path, stop_at: &str) -> ToolRegistry {
    let (registry, file, stop_at) =
        (ToolRegistry::new().with_journal(journal.clone()), folder.join("effects"), stop_at.to_owned());
    add(&registry, spec("pay").with_tier(Tier::Confirm), move |ctx, args| {
        let id = ctx.idempotency_key().unwrap();
        let step = |name: &str| (stop_at == name).then(|| acknowledge(&format!("{name} {id}"), &stop_at));
        step("claimed");
        std::fs::File::options()
            .create(true)
            .append(true)
            .open(&file)
            .unwrap()
            .write_all(format!("{id}\n").as_bytes())
            .unwrap();
        step("effected");
        std::future::ready(Ok(ToolResult::success(args["n"].to_string())))
    });
    registry
}

fn start(database: &Database, job: Job) -> (Child, impl Iterator<Item = String> + use<>) {
    let job = Job { url: database.url.clone(), folder: database.folder.path().into(), ..job };
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([&database.test, "--exact", "--include-ignored", "--nocapture"]).env(JOB, json!(job).to_string());
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    let lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    (child, lines.filter_map(|line| line.strip_prefix("> ").map(String::from)))
}

fn kill(mut child: Child) {
    child.kill().unwrap();
    child.wait().unwrap();
}

/// The ids whose effect happened, none of them twice.
fn effects(database: &Database) -> HashSet<String> {
    let text = std::fs::read_to_string(database.folder.path().join("effects")).unwrap_or_default();
    let ids: HashSet<String> = text.lines().map(String::from).collect();
    assert_eq!(ids.len(), text.lines().count(), "an effect was doubled");
    ids
}

async fn eight_processes_race_for_each_call(database: Database) {
    let (journal, mut ids) = (database.open().await, Vec::new());
    let registry = desk(&journal, database.folder.path(), "");
    for n in 0..200 {
        ids.push(journal.approve(&queue(&registry, numbered("pay", n)).await, "me").await.unwrap().id().to_owned());
    }
    let racers: Vec<_> = (0..8).map(|_| start(&database, Job { ids: ids.clone(), ..Job::default() })).collect();
    for (mut racer, said) in racers {
        assert_eq!(said.collect::<Vec<_>>(), ["ready"]);
        assert!(racer.wait().unwrap().success());
    }
    assert_eq!(effects(&database), ids.into_iter().collect());
}

async fn a_kill_at_each_step_doubles_nothing(database: Database) {
    let journal = database.open().await;
    let registry = desk(&journal, database.folder.path(), "");
    let unknown = Some(ErrorKind::OutcomeUnknown);
    let steps = [
        ("queued", Some(ErrorKind::ApprovalRequired), false),
        ("approved", None, true),
        ("claimed", unknown, false),
        ("effected", unknown, true),
        ("done", None, true),
    ];
    for (first, (step, outcome, has_effect)) in (0..).zip(steps) {
        let (child, mut said) = start(&database, Job { first, stop_at: step.into(), ..Job::default() });
        let id = said.find_map(|line| Some(line.strip_prefix(step)?.trim().to_owned())).unwrap();
        kill(child);
        assert_eq!(registry.resume(&ctx(), &id).await.error_kind(), outcome, "{step}");
        assert_eq!(effects(&database).contains(&id), has_effect, "{step}");
    }
}

async fn kills_at_random_moments_lose_nothing(database: Database) {
    let (mut seed, mut acknowledged) = (2026_u64, Vec::new());
    for round in 0..200 {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        let (child, mut said) = start(&database, Job { first: round * 1_000, ..Job::default() });
        // The first few die while the tables are being made, if that is where the moment falls.
        if round >= 10 {
            assert_eq!(said.next().unwrap(), "ready");
        }
        std::thread::sleep(Duration::from_micros((seed >> 33) % 20_000));
        kill(child);
        acknowledged
            .extend(said.filter_map(|line| line.split_once(' ').map(|(step, id)| (step.to_owned(), id.to_owned()))));
    }
    assert!(!acknowledged.is_empty());
    let journal = database.open().await;
    let (registry, before) = (desk(&journal, database.folder.path(), ""), effects(&database));
    for (step, id) in &acknowledged {
        let state = journal.get(id).await.unwrap().expect("an acknowledged record is lost").state();
        match step.as_str() {
            "approved" => assert_ne!(state, State::Pending),
            "done" => assert!(state == State::Done && before.contains(id)),
            _ => assert!(!before.contains(id) || !matches!(state, State::Pending | State::Approved)),
        }
    }
    for (_, id) in acknowledged.iter().filter(|(step, _)| step == "approved") {
        assert!(matches!(registry.resume(&ctx(), id).await.error_kind(), None | Some(ErrorKind::OutcomeUnknown)));
    }
    assert!(effects(&database).is_superset(&before));
}
