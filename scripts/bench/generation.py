"""One experiment on SmolLM2-360M (5 questions, k = 4, 2 rounds): embedded against llama-server.

python scripts/bench/generation.py SmolLM2-360M-Instruct-Q8_0.gguf

llama-server must be on the PATH. Both sides get the same prompts, schemas and sampling. The two write different
texts, so tokens a second are printed too. Rates include loading the model. With --limit, a run is stopped after so
many seconds, and its rate is that of the answers so far.
"""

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
rounds = 2
k = [4]
[questions]
per_category = 1
[[models]]
name = "m"
model = "HuggingFaceTB/SmolLM2-360M-Instruct"
one_sentence = true
top_p = 1.0
"""


def experiment(program: str, model_settings: str, start: float, limit: int) -> Trial:
    with tempfile.TemporaryDirectory() as folder:
        config, out = Path(folder, "config.toml"), Path(folder, "run")
        config.write_text(STUDY + model_settings)
        # A small model can fail an episode, which only lowers the count of answers.
        timeout = ["timeout", "--foreground", "-s", "KILL", limit] if limit else []
        command = [*timeout, program, "experiment", config, "--out", out, "--generate-only"]
        process = measure.run(command, allowed=(0, 1, 124, 137))
        seconds = time.time() - start
        records = [json.loads(line) for line in next(out.glob("journal/*")).read_text().splitlines()[1:]]
    replies = [json.loads(r.get("json") or r["reply"]["text"]) for r in records if r["outcome"] == "accepted"]
    answers = sum(len(reply.get("answers", [])) for reply in replies)
    usage = [record["reply"]["usage"] for record in records if "reply" in record]
    read, written = (sum(call[part] for call in usage) for part in ("input", "output"))
    print(f"  {answers} answers in {seconds:.0f} s; {read} tokens in, {written} out ({written / seconds:.1f}/s)")
    return Trial(answers / seconds, records[0]["time"] / 1000 - start, process.peak_mb)


def embedded(program: str, limit: int) -> Trial:
    return experiment(program, 'provider = "local"\ndevice = "cpu"\nextra = { min_p = 0.05 }', time.time(), limit)


def served(program: str, gguf: Path, slots: int, limit: int) -> Trial:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = ["-m", gguf, "--host", "127.0.0.1", "--port", port, "-np", slots, "-c", 2048 * slots, "-t", measure.CORES]
    start, quiet = time.time(), subprocess.DEVNULL
    server = subprocess.Popen(["llama-server", *map(str, options)], stdout=quiet, stderr=quiet, text=True)
    try:
        while not is_ready(port):
            if server.poll() is not None:
                raise SystemExit("llama-server did not start")
            time.sleep(0.05)
        settings = f'provider = "llama-server"\nbase_url = "http://127.0.0.1:{port}/v1"\nconcurrency = {slots}\n'
        trial = experiment(program, settings + "extra = { min_p = 0.05, top_k = 0 }", start, limit)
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
    parser = measure.parser(__doc__, rounds=2)
    parser.add_argument("gguf", type=Path, help="the same model, as Q8_0")
    parser.add_argument("--slots", type=int, nargs="+", default=[1, 4, 16])
    parser.add_argument("--limit", type=int, default=0, metavar="SECONDS")
    arguments = parser.parse_args()
    program = measure.build(arguments)["divlab"]
    contenders = {"divlab": partial(embedded, program, arguments.limit)}
    for slots in arguments.slots:
        contenders[f"llama-server -np {slots}"] = partial(served, program, arguments.gguf, slots, arguments.limit)
    measure.compare(contenders, arguments.rounds, "answers/s")


if __name__ == "__main__":
    main()
