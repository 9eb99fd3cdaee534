"""A LangGraph team as a divlab condition: writers draft, a critic says what the drafts share, and the writers revise.

experiment.toml, beside this file, runs it against the single agent. docs/agents.md has the steps.
"""

import json
import os
import sys
from typing import Any, TypedDict

from langchain_core.callbacks import UsageMetadataCallbackHandler
from langchain_openai import ChatOpenAI
from langgraph.graph import END, START, StateGraph
from pydantic import SecretStr

# The model and its sampling are those of experiment.toml, so that only the design differs.
MODEL = ChatOpenAI(
    base_url=os.environ.get("TEAM_BASE_URL", "http://127.0.0.1:8080/v1"),
    api_key=SecretStr(os.environ.get("TEAM_API_KEY", "none")),
    model="served-model",
    temperature=1.0,
    extra_body={"top_k": 0, "top_p": 1.0, "min_p": 0.05},
    max_completion_tokens=100,
    # A small model runs on, and longer answers would score differently whatever they say.
    stop_sequences=[". ", ".\n"],
)


class Round(TypedDict):
    question: str
    perspectives: list[str]
    previous_answers: list[list[str]]
    answers: list[str]
    criticism: str


def listed(texts: list[str]) -> str:
    return "\n".join(f"- {text}" for text in texts)


def write(state: Round, context: str) -> dict[str, list[str]]:
    """Each writer answers from one perspective, all at once."""
    task = f"{context}Question: {state['question']}\nGive one new answer, in one sentence, from this perspective:"
    return {"answers": [reply.text for reply in MODEL.batch([f"{task} {each}" for each in state["perspectives"]])]}


def draft(state: Round) -> dict[str, list[str]]:
    earlier = [answer for answers in state["previous_answers"] for answer in answers]
    return write(state, f"These answers are taken:\n{listed(earlier)}\n\n" if earlier else "")


def criticise(state: Round) -> dict[str, str]:
    prompt = f"{listed(state['answers'])}\n\nIn one sentence, what do these answers have in common?"
    return {"criticism": MODEL.invoke(prompt).text}


def revise(state: Round) -> dict[str, list[str]]:
    return write(state, f"Avoid what earlier answers had in common: {state['criticism']}\n\n")


GRAPH = StateGraph(Round).add_sequence([draft, criticise, revise]).add_edge(START, "draft").add_edge("revise", END)
TEAM = GRAPH.compile()


def answer(request: Any) -> dict[str, Any]:
    """Plays one round. This is also a function for `divlab.experiment(agents=…)`."""
    counter = UsageMetadataCallbackHandler()
    state = TEAM.invoke(request, {"callbacks": [counter]})
    usages = counter.usage_metadata.values()
    usage = {
        "input_tokens": sum(each["input_tokens"] for each in usages),
        "output_tokens": sum(each["output_tokens"] for each in usages),
    }
    return {"answers": state["answers"], "usage": usage}


if __name__ == "__main__":
    for line in sys.stdin:
        request = json.loads(line)
        print(json.dumps({"id": request["id"], **answer(request)}), flush=True)
