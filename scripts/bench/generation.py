"""Experiments with the `matched` prompts: the embedded model against llama-server.

python scripts/bench/generation.py HuggingFaceTB/SmolLM3-3B SmolLM3-3B-Q8_0.gguf --k 4

llama-server must be on the PATH, and built for this processor (cmake -DGGML_NATIVE=ON), since some packaged builds
use no AVX. Both sides get the same questions, perspectives, prompts, schemas and sampling, and both cache prompts. They
write different texts, so tokens are printed too. Rates include loading the model. With --limit, a run is stopped after
so many seconds. That is only for a first look: it counts no call that is under way, which wrongs the slower side.
"""

import argparse
import json
import socket
import subprocess
import tempfile
import time
import urllib.request
from functools import partial
from pathlib import Path

import measure
from measure import Trial

STUDY = """
name = "bench"
seed = 1
rounds = {rounds}
k = [{k}]
prompts = {{ set = "matched" }}
[questions]
path = "questions.jsonl"
[[models]]
name = "m"
model = "{model}"
one_sentence = true
top_p = 1.0
"""
EMBEDDED = 'provider = "local"\ndevice = "cpu"\nextra = { min_p = 0.05 }'
# Given, since a small model often fails to name sixteen different ones.
PERSPECTIVES = [
    *("Physics and Motion", "Daily Routine", "Money and Trade", "Art and Design"),
    *("Health and Safety", "Childhood Play", "The Natural World", "History and Tradition"),
    *("Music and Sound", "Law and Order", "Food and Cooking", "Travel and Distance"),
    *("New Technology", "Friendship", "Weather and Seasons", "Language and Stories"),
]
# Room for the last prompt of an episode and its reply.
TOKENS_PER_SLOT = 4096


def write_questions(path: Path, count: int, k: int) -> None:
    built_in = (measure.ROOT / "datasets/questions.jsonl").read_text(encoding="utf-8").splitlines()
    # The first of each category.
    chosen = built_in[:: len(built_in) // 5][:count]
    path.write_text(
        "".join(json.dumps(json.loads(line) | {"perspectives": PERSPECTIVES[:k]}) + "\n" for line in chosen)
    )


def experiment(program: str, arguments: argparse.Namespace, model_settings: str, start: float) -> Trial:
    with tempfile.TemporaryDirectory() as folder:
        config, out = Path(folder, "config.toml"), Path(folder, "run")
        study = STUDY.format(rounds=arguments.study_rounds, k=arguments.k, model=arguments.model)
        config.write_text(study + model_settings)
        write_questions(Path(folder, "questions.jsonl"), arguments.questions, arguments.k)
        timeout = ["timeout", "--foreground", "-s", "KILL", arguments.limit] if arguments.limit else []
        command = [*timeout, program, "experiment", config, "--out", out, "--generate-only"]
        # A small model can fail an episode, which only lowers the count of answers.
        process = measure.run(command, allowed=(0, 1, 124, 137))
        seconds = time.time() - start
        records = [json.loads(line) for file in out.glob("journal/*") for line in file.read_text().splitlines()[1:]]
    if not records:
        raise SystemExit(f"no call ended in {seconds:.0f} s:\n{''.join(process.lines)}")
    replies = [json.loads(r.get("json") or r["reply"]["text"]) for r in records if r["outcome"] == "accepted"]
    answers = sum(len(reply["answers"]) for reply in replies)
    usage = [record["reply"]["usage"] for record in records if "reply" in record]
    read, cached, written = (sum(call.get(part, 0) for call in usage) for part in ("input", "cached", "output"))
    tokens = f"{read} tokens in ({cached / read:.0%} cached), {written} out"
    print(f"  {answers} answers in {seconds:.0f} s; {tokens}", flush=True)
    return Trial(answers / seconds, records[0]["time"] / 1000 - start, process.peak_mb)


def embedded(program: str, arguments: argparse.Namespace) -> Trial:
    return experiment(program, arguments, EMBEDDED, time.time())


def served(program: str, arguments: argparse.Namespace, slots: int) -> Trial:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = ["-m", arguments.gguf, "--host", "127.0.0.1", "--port", port, "-t", measure.CORES, "--cache-prompt"]
    # The embedded model does not think either.
    options += ["--reasoning", "off"]
    options += ["-np", slots, "-c", TOKENS_PER_SLOT * slots, *arguments.server_options.split()]
    start, quiet = time.time(), subprocess.DEVNULL
    server = subprocess.Popen(["llama-server", *map(str, options)], stdout=quiet, stderr=quiet, text=True)
    try:
        while not is_ready(port):
            if server.poll() is not None:
                raise SystemExit("llama-server did not start")
            time.sleep(0.05)
        settings = f'provider = "llama-server"\nbase_url = "http://127.0.0.1:{port}/v1"\nconcurrency = {slots}\n'
        settings += "timeout = 3600\nextra = { min_p = 0.05, top_k = 0 }"
        trial = experiment(program, arguments, settings, start)
    finally:
        server.kill()
    return Trial(trial.rate, trial.first_result_seconds, measure.wait(server))


def is_ready(port: int) -> bool:
    try:
        urllib.request.urlopen(f"http://127.0.0.1:{port}/health").close()
    except OSError:
        return False
    return True


def main() -> None:
    parser = measure.parser(__doc__, rounds=3)
    parser.add_argument("model", help="a hub id")
    parser.add_argument("gguf", type=Path, help="the same model, as Q8_0")
    parser.add_argument("--k", type=int, default=16, choices=range(2, 17))
    parser.add_argument("--questions", type=int, default=2, choices=range(1, 6))
    parser.add_argument("--study-rounds", type=int, default=2)
    parser.add_argument("--slots", type=int, nargs="*", default=[1, 3])
    parser.add_argument("--server-options", default="", help="further flags for llama-server")
    parser.add_argument("--limit", type=int, default=0, metavar="SECONDS")
    arguments = parser.parse_args()
    program = measure.build(arguments)["divlab"]
    contenders = {"divlab": partial(embedded, program, arguments)}
    for slots in arguments.slots:
        contenders[f"llama-server -np {slots}"] = partial(served, program, arguments, slots)
    measure.compare(contenders, arguments.rounds, "answers/s")


if __name__ == "__main__":
    main()
