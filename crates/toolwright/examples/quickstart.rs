//! The README's example.
use toolwright::prelude::*;

/// Convert a temperature to Fahrenheit.
#[tool(tier = Observe)]
async fn fahrenheit(#[arg(range(min = -273.15))] celsius: f64) -> f64 {
    celsius * 1.8 + 32.0
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let registry = ToolRegistry::new();
    registry.register(FahrenheitTool)?;
    let call = ToolCall::new("fahrenheit", r#"{"celsius": "100"}"#); // as a model sent it
    assert_eq!(registry.call(&ToolContext::new(()), call).await.text(), "212.0");
    Ok(())
}
