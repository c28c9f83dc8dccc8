//! An MCP endpoint inside an axum application, with a principal for each request.
use axum::http::StatusCode;
use toolwright::mcp::{HttpOptions, McpServer};
use toolwright::prelude::*;

/// Say who is calling.
#[tool(tier = Observe)]
async fn whoami(ctx: &ToolContext) -> Option<String> {
    ctx.principal().map(String::from)
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let registry = ToolRegistry::new();
    registry.register(WhoamiTool)?;
    let mcp = McpServer::new(registry).into_service(HttpOptions::new(), |request| {
        // A real application takes this from its authentication middleware, through `request.extensions`.
        let user = request.headers.get("x-user").and_then(|user| user.to_str().ok()).ok_or(StatusCode::UNAUTHORIZED)?;
        Ok(ToolContext::new(()).with_principal(user))
    });
    let app = axum::Router::new().route("/health", axum::routing::get("ok")).route_service("/tools", mcp);

    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    println!("http://{}/tools", listener.local_addr()?);
    Ok(axum::serve(listener, app).await?)
}
