use toolwright::prelude::*;
use toolwright::toolset;

struct Receivers;

#[toolset]
impl Receivers {
    /// Changes itself.
    #[tool]
    fn changes(&mut self) {}

    /// Uses itself up.
    #[tool]
    fn consumes(self) {}
}

struct Twins;

#[toolset]
impl Twins {
    /// One.
    #[tool]
    fn find(&self) {}

    /// Another.
    #[tool(name = "find")]
    fn search(&self) {}
}

struct TwoStates;

#[toolset]
impl TwoStates {
    /// One.
    #[tool]
    fn first(&self, _ctx: &ToolContext<u8>) {}

    /// Another.
    #[tool]
    fn second(&self, _ctx: &ToolContext<String>) {}
}

struct Generic<T>(T);

#[toolset]
impl<T> Generic<T> {
    /// Keeps an item.
    #[tool]
    fn keep(&self, _items: Vec<T>) {}

    /// Takes a few.
    #[tool]
    fn take(&self, #[arg(range(max = Self::MAX))] _count: u8) {}
}

struct Empty;

#[toolset]
impl Empty {
    fn helper(&self) {}
}

#[toolset]
impl Default for Empty {
    fn default() -> Self {
        Self
    }
}

#[toolset]
struct NoBlock;

#[toolset(tier = Observe)]
impl NoBlock {}

#[toolset(tags = "manager")]
impl NoBlock {}

struct Unmarked;

fn main() {
    let _ = ToolRegistry::<()>::new().register_all(Unmarked);
}
