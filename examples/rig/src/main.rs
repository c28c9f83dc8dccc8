//! A rig agent whose tools are a registry's. rig speaks to the model, and every call takes the checked path.

use rig::AgentBuilder;
use rig::message::ToolName;
use rig::test_utils::{MockCompletionModel, MockTurn};
use rig::tool::{DynamicTool, ToolOutput};
use toolwright::prelude::*;
use toolwright::provider::Provider;

/// The tools that this caller may see, as rig takes them. `provider` is the API that rig's model speaks.
fn rig_tools(registry: &ToolRegistry, ctx: &ToolContext, provider: Provider) -> anyhow::Result<Vec<DynamicTool>> {
    let offer = provider.offer(&registry.view(ctx))?;
    let mut tools = Vec::new();
    for tool in offer.tools() {
        let shared = (registry.clone(), ctx.clone(), offer.clone());
        let name = tool.name().to_owned();
        tools.push(DynamicTool::new(
            ToolName::new(tool.name())?,
            tool.description(),
            tool.parameters().clone(),
            move |arguments| {
                let (registry, ctx, offer) = shared.clone();
                let call = offer.call(&name, arguments.to_string());
                Box::pin(async move {
                    // A failure is a result too, and its text tells the model what to change.
                    let result = registry.call(&ctx, &call).await;
                    Ok(ToolOutput::text(offer.result_text(&call, &result)))
                })
            },
        ));
    }
    Ok(tools)
}

/// Read the last lines of the log.
#[tool(name = "logs.read", tier = Observe)]
async fn read_log(#[arg(range(max = 1000))] lines: usize) -> String {
    "all is well\n".repeat(lines)
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let registry = ToolRegistry::new();
    registry.register_with(ReadLogTool, |spec| spec.with_max_result_bytes(24))?;
    let ctx = ToolContext::new(()).with_principal("user-1");

    // Put a real model here. This one asks for too much, and then for less, with the number in quotes.
    let model = MockCompletionModel::from_turns([
        MockTurn::tool_call("call_1", "logs_read", json!({ "lines": 5000 })),
        MockTurn::tool_call("call_2", "logs_read", json!({ "lines": "500" })),
        MockTurn::text("All is well."),
    ]);
    let tools = rig_tools(&registry, &ctx, Provider::openai_chat())?;
    let agent = AgentBuilder::new(model.clone()).default_max_turns(5).dynamic_tools(tools).build();
    agent.prompt("How is the service?").run().await?;

    let conversation = serde_json::to_string(&model.requests()[2].chat_history)?;
    println!("{conversation}");
    assert!(conversation.contains("/lines: expected at most 1000"), "the first call was refused");
    assert_eq!(conversation.matches("all is well").count(), 2, "the second was mended, and its result was cut");
    Ok(())
}
