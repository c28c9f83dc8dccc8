//! Whatever middleware is stacked, in whatever order, over whatever handler, no effect is made twice.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::join_all;
use proptest::prelude::*;
use toolwright::Effect;
use toolwright::middleware::{Cache, CircuitBreaker, RateLimit, Retry};
use toolwright::prelude::*;

use crate::generate::seeded;
use crate::middleware::{Custom, MINUTE};
use crate::support::*;

#[derive(Clone, Debug)]
enum Layer {
    Retry,
    Cache,
    RateLimit(usize),
    CircuitBreaker(usize),
    Custom(Custom),
    /// The layers further in belong to another registry, which is merged into this one.
    Merge,
}

#[derive(Clone, Copy, Debug)]
enum Ending {
    Success,
    Failure,
    Transient,
    Panic,
}

#[derive(Clone, Copy, Debug)]
enum Caller {
    Waits,
    CancelsAfter(u64),
    LeavesAfter(u64),
}

/// One call to the write, which has 300 ms.
#[derive(Clone, Debug)]
struct Plan {
    starts_after: u64,
    takes: u64,
    ending: Ending,
    caller: Caller,
}

fn layer() -> impl Strategy<Value = Layer> {
    let custom = [Custom::Twice, Custom::Hedge, Custom::ForeignContext, Custom::Fallback, Custom::PanicsAfter];
    prop_oneof![
        3 => Just(Layer::Retry),
        1 => Just(Layer::Cache),
        1 => (1..6_usize).prop_map(Layer::RateLimit),
        1 => (1..4_usize).prop_map(Layer::CircuitBreaker),
        5 => prop::sample::select(custom.to_vec()).prop_map(Layer::Custom),
        1 => (0..100_u64).prop_map(|millis| Layer::Custom(Custom::ShortFirstTry(millis))),
        1 => (0..100_u64).prop_map(|millis| Layer::Custom(Custom::DropsFirstTry(millis))),
        1 => Just(Layer::Merge),
    ]
}

fn plan() -> impl Strategy<Value = Plan> {
    let takes = prop::sample::select(vec![0, 0, 5, 60, 200, 1_000]);
    let ending = prop::sample::select(vec![Ending::Success, Ending::Failure, Ending::Transient, Ending::Panic]);
    let caller = prop_oneof![
        2 => Just(Caller::Waits),
        1 => (0..250_u64).prop_map(Caller::CancelsAfter),
        1 => (0..250_u64).prop_map(Caller::LeavesAfter),
    ];
    (0..200_u64, takes, ending, caller).prop_map(|(starts_after, takes, ending, caller)| Plan {
        starts_after,
        takes,
        ending,
        caller,
    })
}

/// What the handler did for one call, and what the observer was told of it.
#[derive(Clone, Debug, Default)]
struct Tally {
    started: usize,
    returned: usize,
    reported: Vec<Effect>,
}

type Tallies = Arc<Mutex<Vec<Tally>>>;

fn stack(layers: &[Layer], plans: &[Plan], at_once: usize, tallies: &Tallies) -> ToolRegistry {
    let mut registry = ToolRegistry::new();
    let (plans, tallies) = (plans.to_vec(), tallies.clone());
    let write = spec("write").with_timeout(Duration::from_millis(300)).with_max_concurrency(at_once);
    add(&registry, write, move |_, args| {
        let number = args["n"].as_u64().unwrap() as usize;
        let (plan, tallies) = (plans[number].clone(), tallies.clone());
        async move {
            tallies.lock().unwrap()[number].started += 1;
            if plan.takes > 0 {
                sleep(plan.takes).await;
            }
            let result = match plan.ending {
                Ending::Success => ToolResult::success("done"),
                Ending::Failure => ToolResult::error("no"),
                Ending::Transient => ToolError::transient("busy").into(),
                Ending::Panic => std::panic::resume_unwind(Box::new("boom")),
            };
            tallies.lock().unwrap()[number].returned += 1;
            Ok(result)
        }
    });
    for layer in layers {
        let quick = Retry::new().with_backoff(Duration::ZERO, Duration::ZERO);
        registry = match layer {
            Layer::Retry => registry.with_middleware(quick),
            Layer::Cache => registry.with_middleware(Cache::new(MINUTE)),
            Layer::RateLimit(calls) => registry.with_middleware(RateLimit::new(*calls, Duration::from_millis(100))),
            Layer::CircuitBreaker(failures) => {
                registry.with_middleware(CircuitBreaker::new(*failures, Duration::from_millis(50)))
            }
            Layer::Custom(custom) => registry.with_middleware(custom.clone()),
            Layer::Merge => {
                let outer = ToolRegistry::new();
                outer.merge("", &registry).unwrap();
                outer
            }
        };
    }
    registry
}

async fn make_call(registry: &ToolRegistry, number: usize, plan: &Plan) {
    sleep(plan.starts_after).await;
    let ctx = ctx();
    let call = registry.call(&ctx, numbered("write", number as u32).with_id(number.to_string()));
    match plan.caller {
        Caller::Waits => drop(call.await),
        Caller::CancelsAfter(millis) => drop(tokio::join!(call, async { (sleep(millis).await, ctx.cancel()) })),
        Caller::LeavesAfter(millis) => drop(tokio::time::timeout(Duration::from_millis(millis), call).await),
    }
}

proptest! {
    #![proptest_config(seeded(1_000))]

    #[test]
    fn no_effect_is_made_twice_and_each_is_reported_truly(
        layers in prop::collection::vec(layer(), 1..6),
        plans in prop::collection::vec(plan(), 1..6),
        at_once in 1..4_usize,
    ) {
        let tallies = Tallies::new(Mutex::new(vec![Tally::default(); plans.len()]));
        let observed = tallies.clone();
        let registry = stack(&layers, &plans, at_once, &tallies).with_observer(move |event| {
            observed.lock().unwrap()[event.call_id().unwrap().parse::<usize>().unwrap()].reported.push(event.effect());
        });
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        runtime.block_on(join_all(plans.iter().enumerate().map(|(number, plan)| make_call(&registry, number, plan))));

        let can_answer_itself = layers.iter().any(|layer| matches!(layer, Layer::Custom(Custom::Fallback)));
        for tally in tallies.lock().unwrap().iter() {
            let is_true = match (tally.started, tally.returned, &tally.reported[..]) {
                (0, 0, [Effect::NotStarted]) | (1, 0, [Effect::Unknown]) | (1, 1, [Effect::Finished]) => true,
                (0, 0, [Effect::Finished]) => can_answer_itself,
                _ => false,
            };
            prop_assert!(is_true, "{tally:?}");
        }
    }
}
