//! A request with effects, in the form in which it is planned, reported and compared.

use super::reply::raised;
use super::request::{Request, stored_operation};
use super::sandbox::Sandbox;
use crate::context::ToolContext;
use crate::pipeline::Inspected;
use crate::python::functions::catalog::Catalog;
use crate::python::protocol::{Call, FileOperation, SystemCall, normalise};
use crate::stored::effects::{Callee, DescribedCall};
use crate::tool::ToolResult;

pub(super) struct Described {
    pub(super) call: DescribedCall,
    /// Present if it is a call to a tool.
    pub(super) inspected: Option<Inspected>,
}

impl<Ctx: Send + Sync + 'static> Sandbox<Ctx> {
    /// The error is the result of a request that would be refused for its arguments or its path.
    pub(super) fn describe(
        &self,
        ctx: &ToolContext<Ctx>,
        catalog: &Catalog,
        request: &Request,
    ) -> Result<Described, ToolResult> {
        let call = match request {
            Request::System(SystemCall::File(path, operation)) => {
                self.grants.mounts.check_change(path, operation).map_err(raised)?;
                describe_file(path, operation)
            }
            Request::Call(call) if self.functions.contains_key(&call.name) => {
                DescribedCall::of_host_function(&call.name, &call.args, &call.kwargs)
            }
            Request::Call(call) => return self.describe_tool(ctx, catalog, call),
            Request::System(_) => return Err(ToolResult::error("The request has no effects.")),
        };
        Ok(Described { call, inspected: None })
    }

    fn describe_tool(&self, ctx: &ToolContext<Ctx>, catalog: &Catalog, call: &Call) -> Result<Described, ToolResult> {
        let function = catalog.functions.get(&call.name).ok_or_else(|| ToolResult::error("The tool has gone."))?;
        let inspected = self.registry.inspect(ctx, function.bind(call.clone()).map_err(raised)?)?;
        let call = DescribedCall {
            callee: Callee::Tool,
            tool: inspected.spec.name().to_owned(),
            arguments: inspected.arguments.clone(),
            bound: inspected.bound.clone(),
        };
        Ok(Described { call, inspected: Some(inspected) })
    }

    /// For a request that was made. If its tool has gone since, as with its server, the arguments are as the script sent
    /// them. Should a later call not match those, it is asked about.
    pub(super) fn describe_made(
        &self,
        ctx: &ToolContext<Ctx>,
        catalog: &Catalog,
        request: &Request,
    ) -> Option<DescribedCall> {
        if let Ok(described) = self.describe(ctx, catalog, request) {
            return Some(described.call);
        }
        let Request::Call(call) = request else { return None };
        let function = catalog.functions.get(&call.name)?;
        let arguments = function.arguments(call.clone()).ok()?.into();
        Some(DescribedCall {
            callee: Callee::Tool,
            tool: function.spec.name().to_owned(),
            arguments,
            bound: Vec::new(),
        })
    }
}

fn describe_file(path: &str, operation: &FileOperation) -> DescribedCall {
    let path = normalise(path);
    match operation {
        FileOperation::Rename(target) => {
            DescribedCall::of_file(&path, &stored_operation(&FileOperation::Rename(normalise(target))))
        }
        _ => DescribedCall::of_file(&path, &stored_operation(operation)),
    }
}
