"""Have inspect_ai, lm-eval, AutoGen and promptfoo each write a small log, on a mock model, for the tests to score.

pip install inspect_ai lm-eval autogen-agentchat autogen-ext
npm install --global promptfoo
python scripts/log_fixtures.py harness/tests/fixtures/logs
"""

import asyncio
import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, Literal

# Each question's replies, in order. promptfoo's mock fails in place of the empty one.
REPLIES = {
    "What else could a brick be for?": ["Prop a door open.", "Press flowers flat.", "Warm a bed, once heated."],
    "What else could a sock be for?": ["Make a hand puppet.", "", "Dust the blinds."],
}


def write_inspect(log_format: Literal["eval", "json"], out: Path) -> None:
    from inspect_ai import Task, eval
    from inspect_ai.dataset import Sample
    from inspect_ai.model import ContentReasoning, ContentText, ModelOutput, ModelUsage, get_model
    from inspect_ai.scorer import includes

    remaining = {question: iter(replies) for question, replies in REPLIES.items()}

    def reply(messages: list[Any], *_: Any) -> Any:
        text = next(remaining[messages[-1].text])
        parts: list[Any] = [ContentReasoning(reasoning="Let me think."), ContentText(text=text)]
        output = ModelOutput.from_content("mockllm", parts if "bed" in text else text)
        output.usage = ModelUsage()
        return output

    samples = [Sample(id=f"q{number}", input=question, target="a") for number, question in enumerate(REPLIES, 1)]
    task = Task(name="uses", dataset=samples, scorer=includes(), epochs=3)
    model = get_model("mockllm/model", custom_outputs=reply, memoize=False)
    [log] = eval(task, model=model, log_dir="logs", log_format=log_format, max_samples=1, display="none")
    shutil.copy(log.location, out / f"inspect.{log_format}")


def write_lm_eval(out: Path) -> None:
    from lm_eval import simple_evaluate
    from lm_eval.loggers import EvaluationTracker
    from lm_eval.models.dummy import DummyLM

    class Replayed(DummyLM):  # type: ignore[misc]
        def generate_until(self, requests: list[Any], **_: Any) -> list[str]:
            remaining = {question: iter(replies) for question, replies in REPLIES.items()}
            return [next(remaining[request.arguments[0]]) for request in requests]

    Path("questions.jsonl").write_text("".join(json.dumps({"question": question}) + "\n" for question in REPLIES))
    common = {
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {"test": "questions.jsonl"}},
        "test_split": "test",
        "doc_to_text": "question",
    }
    first = {"name": "first", "filter": [{"function": "take_first"}]}
    vote = {"name": "vote", "filter": [{"function": "majority_vote"}, {"function": "take_first"}]}
    tasks = {
        "lm-eval": {"doc_to_target": "a", "repeats": 3, "filter_list": [first, vote]},
        "lm-eval-choices": {"output_type": "multiple_choice", "doc_to_choice": ["a", "b"], "doc_to_target": 0},
    }
    for name, task in tasks.items():
        tracker = EvaluationTracker(output_path=name)
        config = {"task": name, **common, **task}
        results = simple_evaluate(Replayed(), tasks=[config], log_samples=True, evaluation_tracker=tracker)
        samples = results.pop("samples")
        tracker.save_results_aggregated(results=results, samples=samples)
        tracker.save_results_samples(task_name=name, samples=samples[name])
        shutil.copy(next(Path(name).rglob("samples_*.jsonl")), out / f"{name}.jsonl")


async def write_autogen(out: Path) -> None:
    from autogen_agentchat.agents import AssistantAgent
    from autogen_agentchat.teams import RoundRobinGroupChat
    from autogen_ext.models.replay import ReplayChatCompletionClient

    with (out / "autogen.jsonl").open("w") as file:
        for question, replies in REPLIES.items():
            client = ReplayChatCompletionClient(replies)
            team = RoundRobinGroupChat([AssistantAgent(name, client) for name in ["maker", "critic"]], max_turns=3)
            result = await team.run(task=question)
            print(json.dumps({"messages": [message.dump() for message in result.messages]}), file=file)


def write_promptfoo(out: Path) -> None:
    Path("provider.cjs").write_text(
        f"const replies = {json.dumps(REPLIES)};\n"
        "module.exports = class { id() { return 'mock'; } async callApi(prompt) {\n"
        "  const output = replies[prompt].shift(); return output ? { output } : { error: 'the provider is down' }; } };"
    )
    # Most replies fail this assertion, and must still be scored.
    tests = [{"vars": {"question": text}, "assert": [{"type": "contains", "value": "door"}]} for text in REPLIES]
    config = {"prompts": ["{{question}}"], "providers": ["file://provider.cjs"], "tests": tests}
    Path("config.json").write_text(json.dumps(config))
    quiet = {f"PROMPTFOO_DISABLE_{name}": "1" for name in ["TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION"]}
    command = ["promptfoo", "eval", "-c", "config.json", "-o", "out.json", "--repeat", "3", "-j", "1", "--no-cache"]
    subprocess.run(command, env=os.environ | quiet | {"PROMPTFOO_CONFIG_DIR": "state"}, check=False)
    shutil.copy("out.json", out / "promptfoo.json")


def main() -> None:
    out = Path(sys.argv[1]).resolve()
    out.mkdir(parents=True, exist_ok=True)
    os.environ["HF_HUB_OFFLINE"] = "1"
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_inspect("eval", out)
        write_inspect("json", out)
        write_lm_eval(out)
        asyncio.run(write_autogen(out))
        write_promptfoo(out)


if __name__ == "__main__":
    main()
