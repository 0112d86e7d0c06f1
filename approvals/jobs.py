from core.jobs import Kind, Queue

EXECUTE = Kind(
    "execute", Queue.MONEY, "approvals.executor.execute", "approvals.executor.give_up", "ticket"
)
REFRESH_TOOLS = Kind("mcp tools", Queue.BULK, "approvals.remote.refresh_server")
# Its subject is the action that started the return.
SETTLE_RETURN = Kind("return", Queue.MONEY, "approvals.returns.settle_return")
