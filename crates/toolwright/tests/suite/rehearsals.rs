//! A rehearsal makes a script's reads and nothing else, and says honestly how much of the script it has seen.

use toolwright::Plan;
use toolwright::prelude::*;
use toolwright::python::{Access, Engine, Executor};

use crate::engines::on_both_engines;
use crate::python::on;
use crate::support::*;

on_both_engines!(
    only_reads_are_made,
    a_stand_in_can_be_stored_indexed_and_printed,
    a_plan_ends_where_a_real_result_is_needed,
    calls_are_noted_as_their_handlers_would_get_them,
    a_read_that_needs_approval_ends_the_plan_and_asks_nobody,
    changes_to_files_are_noted_and_a_read_only_folder_refuses_them,
    a_failure_before_any_effect_is_an_error,
);

/// Each call as `tool:n`.
pub(crate) fn listed(plan: &Plan) -> Vec<String> {
    plan.calls().iter().map(|call| format!("{}:{}", call.tool(), call.arguments()["n"])).collect()
}

fn tools(log: &Log) -> ToolRegistry {
    let registry = echo(json!({ "type": "object" }));
    for (name, tier) in [("read", Tier::Observe), ("act", Tier::Act), ("pay", Tier::Confirm)] {
        log.tool(&registry, name, tier);
    }
    registry
}

fn executor(engine: &Engine, registry: &ToolRegistry) -> Executor {
    on(engine, registry).build_one_shot().unwrap()
}

async fn only_reads_are_made(engine: Engine) {
    let (log, rung) = (Log::default(), Log::default());
    let registry = tools(&log).with_approver(Answers(Approval::Granted, 0));
    let bell = rung.clone();
    let ring = move |_, _| {
        bell.push("rung");
        async { Ok(Value::Null) }
    };
    let python = on(&engine, &registry).function_fn("ring", "", ring).build_one_shot().unwrap();
    for code in [
        "act(read(1))\npay(read(2))\nring()",
        "import asyncio\nasync def job(tool, n):\n  await tool(await read(n))\nawait job(act, 1)\nawait job(pay, 2)\nawait ring()",
        "import asyncio\na, b = await asyncio.gather(read(1), read(2))\nawait asyncio.gather(act(a), pay(b), ring())",
    ] {
        let plan = python.rehearse(&ctx(), code).await.unwrap();
        assert!(plan.is_complete(), "{plan}");
        assert_eq!(listed(&plan), ["act:1", "pay:2", "ring:null"]);
        assert_eq!(log.take(), ["read:1", "read:2"]);
    }
    assert!(rung.entries().is_empty());
}

async fn a_stand_in_can_be_stored_indexed_and_printed(engine: Engine) {
    let python = executor(&engine, &tools(&Log::default()));
    for code in [
        "kept = {'all': [r]}",
        "print(r, [r], f'{r} {r!r}', str(r), 'id %s' % (r,))",
        "print(r['id'], r[0]['a']['b'], r.get('id'), r.get('id', 0)['x'])",
        "ids = [x['id'] for x in [r, r]]\nprint(len(ids))",
        "try:\n  last = r['id']\nexcept Exception:\n  pay(9)",
    ] {
        let plan = python.rehearse(&ctx(), &format!("r = pay(1)\n{code}\npay(2)\n[r]")).await.unwrap();
        assert_eq!((listed(&plan).join(" ").as_str(), plan.is_complete()), ("pay:1 pay:2", true), "{code}\n{plan}");
    }
}

#[tokio::test]
#[ignore = "needs CPython"]
async fn on_cpython_a_stand_in_can_also_be_computed_with_and_dumped() {
    let python = executor(&crate::engines::cpython(), &tools(&Log::default()));
    let code = "import copy, json\nr = pay(1)\nprint(json.dumps(r), json.dumps([r], indent=2), copy.deepcopy([r]))\n\
                print('id ' + r['id'].upper(), f\"{sum([r['n'], 1]) / 100:.2f}\")\npay(2)";
    let plan = python.rehearse(&ctx(), code).await.unwrap();
    assert_eq!((listed(&plan).len(), plan.is_complete()), (2, true), "{plan}");
}

async fn a_plan_ends_where_a_real_result_is_needed(engine: Engine) {
    let log = Log::default();
    let python = executor(&engine, &tools(&log));
    for code in [
        "if r: act(0)",
        "if not r['ok']: act(0)",
        "if r == 'paid': act(0)",
        "if 'paid' != r.get('state'): act(0)",
        "if r['n'] > 3: act(0)",
        "if 'id' in r: act(0)",
        "if r in ('a', 'b'): act(0)",
        "if r in {'a', 'b'}: act(0)",
        "if isinstance(r, dict): act(0)",
        "if any([r]): act(0)",
        "if all(x for x in [r]): act(0)",
        "if r.startswith('paid'): act(0)",
        "x = r or 5",
        "x = [each for each in [r] if each]",
        "x = 1 if r else 2",
        "for each in r: act(0)",
        "len(r)",
        "int(r)",
        "assert r",
        "try:\n  if r: act(0)\nexcept BaseException:\n  act(0)",
        "try:\n  len(r)\nexcept Exception:\n  act(0)",
        "act(r)",
        "read(r['n'])",
        "echo(text=f'paid with {r}'.upper())",
        "echo(text=str(r['id'])[:8])",
        "echo(all={'ids': [r]})",
        "1 / 0",
    ] {
        let plan = python.rehearse(&ctx(), &format!("r = pay(1)\n{code}\npay(2)")).await.unwrap();
        assert_eq!((listed(&plan).join(" ").as_str(), plan.is_complete()), ("pay:1", false), "{code}\n{plan}");
    }
    assert!(log.entries().is_empty());
}

struct DeniesThree {
    is_pure: bool,
    log: Log,
}

#[async_trait]
impl Hook for DeniesThree {
    async fn before(&self, _: &ToolContext, call: &CheckedCall<'_>) -> Decision {
        self.log.push(call.name());
        if call.arguments().to_value()["n"] == 3 { Decision::deny("not three") } else { Decision::Continue }
    }

    fn is_pure(&self) -> bool {
        self.is_pure
    }
}

async fn calls_are_noted_as_their_handlers_would_get_them(engine: Engine) {
    let code = "for n in ['1', 'two', 3]:\n  try:\n    shop_pay(n)\n  except ToolError:\n    pass";
    for (is_pure, planned) in [(true, &["shop_pay:1"][..]), (false, &["shop_pay:1", "shop_pay:3"])] {
        let (merged, seen) = (ToolRegistry::new(), Log::default());
        merged.merge("shop_", &tools(&Log::default()).with_hook(DeniesThree { is_pure, log: seen.clone() })).unwrap();
        let observed = seen.clone();
        let merged = merged.with_observer(move |_| observed.push("observed"));
        assert_eq!(listed(&executor(&engine, &merged).rehearse(&ctx(), code).await.unwrap()), planned);
        assert_eq!(seen.entries(), if is_pure { vec!["pay", "pay"] } else { vec![] });
    }
}

async fn a_read_that_needs_approval_ends_the_plan_and_asks_nobody(engine: Engine) {
    let log = Log::default();
    let guarded = tools(&log).with_hook(Says(Decision::ask("it is private")));
    for registry in [guarded.clone(), guarded.with_approver(Answers(Approval::Granted, 0))] {
        let code = "act(1)\ntry:\n  read(2)\nexcept Exception:\n  pass\nact(3)";
        let plan = executor(&engine, &registry).rehearse(&ctx(), code).await.unwrap();
        assert_eq!((listed(&plan), plan.is_complete()), (vec!["act:1".into()], false));
    }
    assert!(log.entries().is_empty());
}

async fn changes_to_files_are_noted_and_a_read_only_folder_refuses_them(engine: Engine) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("old"), "kept").unwrap();
    let builder = on(&engine, &tools(&Log::default())).allow_path("/out", folder.path(), Access::ReadWrite);
    let python = builder.allow_path("/in", folder.path(), Access::ReadOnly).build_one_shot().unwrap();
    let code = "from pathlib import Path\nPath('/out/sub').mkdir()\nwith open('/out/new', 'a') as file:\n  \
                file.write(Path('/in/old').read_text())\nPath('/out/old').unlink()\nassert not Path('/out/old').exists()";
    let plan = python.rehearse(&ctx(), code).await.unwrap();
    let operations: Vec<_> =
        plan.calls().iter().map(|call| call.arguments()).filter(|each| each["text"] != "").collect();
    let expected = [
        json!({ "operation": "make_folder", "path": "/out/sub" }),
        json!({ "operation": "append", "path": "/out/new", "text": "kept" }),
        json!({ "operation": "remove", "path": "/out/old" }),
    ];
    assert_eq!((operations, plan.is_complete()), (expected.iter().collect(), true), "{plan}");

    for unforeseen in [
        "Path('/out/new').read_text()",
        "list(Path('/out').iterdir())",
        "Path('/out/old').rename(f\"/out/{act(1)['id']}\")",
    ] {
        let code = format!("Path('/out/new').write_text('x')\n{unforeseen}");
        assert!(!python.rehearse(&ctx(), &format!("from pathlib import Path\n{code}")).await.unwrap().is_complete());
    }
    assert!(python.rehearse(&ctx(), "open('/in/old', 'w')").await.unwrap_err().to_string().contains("read-only"));
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
    assert_eq!(std::fs::read_to_string(folder.path().join("old")).unwrap(), "kept");
}

async fn a_failure_before_any_effect_is_an_error(engine: Engine) {
    let python = executor(&engine, &tools(&Log::default()));
    assert!(python.rehearse(&ctx(), "read(1)\nmissing").await.unwrap_err().to_string().contains("NameError"));
    let plan = python.rehearse(&ctx(), "pay(1)\nmissing").await.unwrap();
    assert!(plan.to_string().contains("incomplete") && plan.to_string().contains("NameError"), "{plan}");
    let plan = python.rehearse(&ctx(), "read(1)").await.unwrap();
    assert!(plan.is_complete() && plan.calls().is_empty());
}
