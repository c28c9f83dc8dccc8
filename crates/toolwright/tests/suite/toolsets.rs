//! Methods as tools.

use std::sync::{Arc, Mutex};

use toolwright::prelude::*;
use toolwright::toolset;

use crate::support::*;

const STAFF: &str = "staff";

trait Shelf: Send + Sync + 'static {
    fn count(&self) -> usize;
}

impl Shelf for Vec<u8> {
    fn count(&self) -> usize {
        self.len()
    }
}

#[derive(Default)]
struct Library<S> {
    shelf: S,
    loans: Mutex<Vec<String>>,
}

#[toolset(prefix = "library.", tags = ["books"])]
impl<S: Shelf> Library<S> {
    /// Count the books.
    #[tool(tier = Observe)]
    fn count(&self) -> usize {
        self.shelf.count()
    }

    /// Lend a book.
    #[tool(name = "lend", tags = [STAFF, "books"], idempotent, timeout = "2s")]
    async fn lend_out(
        &self,
        ctx: &ToolContext,
        /// The book's title.
        title: &str,
        #[arg(default = 14, range(max = 30))] days: u8,
    ) -> anyhow::Result<()> {
        self.loans.lock().unwrap().push(format!("{title} to {} for {days}", ctx.principal().unwrap_or("nobody")));
        Ok(())
    }

    /// List the loans, from another task.
    #[toolwright::tool]
    async fn loans(self: Arc<Self>) -> Vec<String> {
        tokio::spawn(async move { self.loans.lock().unwrap().clone() }).await.unwrap()
    }

    /// Give the first loan.
    #[tool]
    fn first(self: &Arc<Self>, _ctx: ToolContext) -> Result<String, &'static str> {
        self.loans.lock().unwrap().first().cloned().ok_or("there is none")
    }

    /// Say when it is open.
    #[tool]
    fn hours() -> &'static str {
        "9 to 5"
    }

    /// This build does not have it.
    #[cfg(any())]
    #[tool]
    fn hours(missing: NoSuchType) {}
}

#[tokio::test]
async fn methods_of_every_shape_become_tools_that_share_their_value() {
    let (registry, library) = (ToolRegistry::new(), Arc::new(Library { shelf: vec![1_u8, 2], ..Library::default() }));
    registry.register_all(library.clone()).unwrap();
    let run = async |name: &str, text: &str| {
        let result = registry.call(&ctx().with_principal("me"), ToolCall::new(format!("library.{name}"), text)).await;
        result.text().into_owned()
    };
    assert_eq!(run("first", "{}").await, "there is none");
    assert!(run("lend", r#"{"title":"Emma","days":31}"#).await.contains("/days"));
    assert_eq!(run("lend", r#"{"title":"Emma"}"#).await, "null");
    let results = [run("count", "{}").await, run("loans", "{}").await, run("hours", "{}").await];
    assert_eq!(results, ["2", r#"["Emma to me for 14"]"#, "9 to 5"]);
    assert_eq!(library.first(ctx()).unwrap(), "Emma to me for 14");

    let lend = registry.spec("library.lend").unwrap();
    assert_eq!((lend.tags().collect::<Vec<_>>(), lend.is_idempotent()), (vec!["staff", "books"], true));
    assert_eq!(lend.input_schema()["properties"]["title"]["description"], "The book's title.");
    assert_eq!(json!(lend)["annotations"], json!({ "readOnlyHint": false, "idempotentHint": true }));
    assert_eq!(registry.spec("library.count").unwrap().output_schema().unwrap()["type"], "integer");
}

#[test]
fn a_toolset_is_registered_whole_or_not_at_all() {
    let registry = ToolRegistry::new();
    Log::default().tool(&registry, "library.hours", Tier::Act);
    assert_eq!(registry.register_all(Library::<Vec<u8>>::default()).unwrap_err().name(), "library.hours");
    assert_eq!(registry.specs().len(), 1);
    assert!(ToolRegistry::new().view(&ctx()).register_all(Library::<Vec<u8>>::default()).is_err());
}

#[tokio::test]
async fn a_toolset_without_a_context_fits_any_registry() {
    struct Greeter(String);

    #[toolset]
    impl Greeter {
        /// Give the greeting, which it lends.
        #[tool]
        async fn greet(&self) -> &str {
            &self.0
        }
    }
    let registry = ToolRegistry::<u8>::new();
    registry.register_all(Greeter("hello".into())).unwrap();
    assert_eq!(registry.call(&ToolContext::new(1), call("greet")).await.text(), "hello");
}
