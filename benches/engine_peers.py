"""A chain of nodes that each run `true`, on another durable engine: `engine_peers.py PEER NODES DIR`."""

from __future__ import annotations

import os
import sqlite3
import subprocess
import sys
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from typing import TypedDict


class State(TypedDict):
    done: int


def work(state: State) -> State:
    subprocess.run(["/bin/true"], check=True)
    return {"done": state["done"] + 1}


def langgraph(nodes: int, database: Path) -> State:
    graphs = import_module("langgraph.graph")
    graph, names = graphs.StateGraph(State), [f"n{at}" for at in range(nodes)]
    for name in names:
        graph.add_node(name, work)
    for first, then in pairwise([graphs.START, *names, graphs.END]):
        graph.add_edge(first, then)
    connection = sqlite3.connect(database, check_same_thread=False)
    connection.execute("PRAGMA synchronous = FULL")
    saver = import_module("langgraph.checkpoint.sqlite").SqliteSaver(connection)
    config = {"configurable": {"thread_id": "1"}, "recursion_limit": nodes + 10}
    state: State = graph.compile(checkpointer=saver).invoke(
        {"done": 0}, config, durability="sync"
    )
    return state


def dbos(nodes: int, database: Path) -> State:
    engine = import_module("dbos").DBOS
    url = f"sqlite:///{database}"
    engine(config={"name": "bench", "system_database_url": url, "log_level": "ERROR"})
    step = engine.step()(work)

    def chain() -> State:
        state: State = {"done": 0}
        for _ in range(nodes):
            state = step(state)
        return state

    workflow = engine.workflow()(chain)
    engine.launch()
    state: State = workflow()
    return state


if __name__ == "__main__":
    peer, count = {"LangGraph": langgraph, "DBOS": dbos}[sys.argv[1]], int(sys.argv[2])
    # At once: DBOS's shutdown waits out a polling interval, which would hide what its steps cost.
    os._exit(peer(count, Path(sys.argv[3]) / "peer.db")["done"] != count)
