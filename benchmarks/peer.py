"""One peer in a process of its own: python -m benchmarks.peer langgraph|dbos DATABASE_URL

It reads a batch of tickets a line. With a third argument it runs the kill trial instead.
"""

import json
import operator
import os
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, TypedDict

import django

AT_ONCE = 8


def refund_and_die(charge):
    """The refund as a plain tool makes it. The first process is killed before its checkpoint."""
    from billing.stripe.api import calling

    with calling() as stripe:
        stripe.refunds.create({"charge": charge, "amount": 1000, "reason": "duplicate"})
    if sys.argv[4] == "first":
        os.kill(os.getpid(), 9)


class State(TypedDict):
    ticket: int
    messages: Annotated[list, operator.add]


def langgraph(url, loop):
    from langgraph.checkpoint.postgres import PostgresSaver
    from langgraph.graph import START, StateGraph
    from psycopg.rows import dict_row
    from psycopg_pool import ConnectionPool

    options = {"autocommit": True, "prepare_threshold": 0, "row_factory": dict_row}
    saver = PostgresSaver(ConnectionPool(url, kwargs=options, open=True))
    saver.setup()
    graph = StateGraph(State)
    graph.add_node(
        "model", lambda state: {"messages": [loop.ask(state["ticket"], state["messages"])]}
    )
    graph.add_node(
        "tools", lambda state: {"messages": [loop.act(state["ticket"], state["messages"][-1])]}
    )
    graph.add_node("settle", lambda state: loop.settle(state["ticket"]))
    graph.add_edge(START, "model")
    graph.add_edge("model", "tools")
    graph.add_conditional_edges(
        "tools", lambda state: "settle" if loop.has_replied(state["messages"][-2]) else "model"
    )
    agent = graph.compile(checkpointer=saver)

    def work(address, text):
        start = {
            "ticket": loop.accept(address, text),
            "messages": [{"role": "user", "content": text}],
        }
        agent.invoke(start, {"configurable": {"thread_id": str(uuid.uuid4())}})

    def trial(charge, attempt):
        small = (
            StateGraph(State)
            .add_node("refund", lambda state: refund_and_die(charge))
            .add_edge(START, "refund")
        )
        start = {"ticket": 0} if attempt == "first" else None
        small.compile(checkpointer=saver).invoke(
            start, {"configurable": {"thread_id": charge}}, durability="sync"
        )

    return work, trial


def dbos(url, loop):
    from dbos import DBOS, SetWorkflowID

    DBOS(config={"name": "peer", "system_database_url": url, "log_level": "ERROR"})
    accept, ask, act, settle, pay = (
        DBOS.step()(one) for one in (loop.accept, loop.ask, loop.act, loop.settle, refund_and_die)
    )

    @DBOS.workflow()
    def work(address, text):
        ticket, messages = accept(address, text), [{"role": "user", "content": text}]
        while len(messages) < 2 or not loop.has_replied(messages[-2]):
            answer = ask(ticket, messages)
            messages += [answer, act(ticket, answer)]
        settle(ticket)

    @DBOS.workflow()
    def refund(charge):
        pay(charge)

    def trial(charge, attempt):
        with SetWorkflowID(charge):
            refund(charge) if attempt == "first" else DBOS.retrieve_workflow(charge).get_result()

    DBOS.launch()
    return work, trial


def plain(url, loop):
    """The same with no durability at all: what every peer must pay before its own work."""

    def work(address, text):
        ticket, messages = loop.accept(address, text), [{"role": "user", "content": text}]
        while len(messages) < 2 or not loop.has_replied(messages[-2]):
            answer = loop.ask(ticket, messages)
            messages += [answer, loop.act(ticket, answer)]
        loop.settle(ticket)

    return work, None


def main():
    os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings"
    django.setup()
    from benchmarks import usual_loop
    from core.jobs import Kind

    Kind.enqueue = lambda *arguments, **options: None
    work, trial = {"langgraph": langgraph, "dbos": dbos, "plain": plain}[sys.argv[1]](
        sys.argv[2], usual_loop
    )
    if sys.argv[3:]:
        trial(*sys.argv[3:])
    else:
        with ThreadPoolExecutor(AT_ONCE) as threads:
            for line in sys.stdin:
                list(threads.map(lambda ticket: work(*ticket), json.loads(line)))
                print("done", flush=True)
    os._exit(0)


if __name__ == "__main__":
    main()
