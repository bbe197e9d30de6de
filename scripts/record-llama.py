#!/usr/bin/env python3
"""Print, as JSON, what llama.cpp makes of a model: the reference for the demos' tests.

    record-llama.py examples/model/tests/data/tiny.gguf >examples/model/tests/data/tiny.json

It needs llama.cpp's programs on the PATH, and runs them on the CPU with an F16 cache. They get the
model's weights decoded to F32: with quantized ones llama.cpp also rounds the activations to eight
bits, which moves SmolLM2's logits by about 0.1 and would hide smaller faults.
"""

import argparse
import json
import socket
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path
from typing import Any

PROMPT = (
    "The lighthouse stood at the end of a long stone pier, and in 1887 its keeper, who had "
    "not seen another soul in three"
)
SAMPLES = [
    "Hello, world! It's 12345.678 o'clock; THEY'RE here, aren't they?",
    "  two spaces,\ttabs\t\tand   runs \n\n\n of lines\r\n  ",
    "naïve café — 東京 🦀 Ελληνικά ١٢٣ ½",
    "fn main() {\n    let x = a[i] << 2; // 1+1=2\n}\n",
    "a<|eot_id|> b<|im_end|>\n<|im_start|",
]
TURNS = [("user", " Hi there "), ("assistant", "Hello."), ("user", "What is <b>2 + 2</b>?")]


def record(port: int) -> dict[str, Any]:
    def ask(route: str, **body: Any) -> Any:
        url = f"http://127.0.0.1:{port}/{route}"
        with urllib.request.urlopen(url, json.dumps(body).encode()) as response:
            return json.load(response)

    def tokenize(text: str) -> dict[str, Any]:
        return {"text": text, **ask("tokenize", content=text, add_special=True)}

    for _ in range(600):
        try:
            tokenize("")
            break
        except OSError:
            time.sleep(0.1)
    prompt = tokenize(PROMPT)
    tokens, steps = list(prompt["tokens"]), []
    for _ in range(16):
        # The grammar only keeps the server from withholding a token that is half a character.
        reply = ask("completion", prompt=tokens, n_predict=1, n_probs=4, grammar='root ::= "a"')
        best = reply["completion_probabilities"][0]["top_logprobs"]
        steps.append([[token["id"], round(token["logprob"], 4)] for token in best])
        tokens.append(best[0]["id"])
    chat = ask("apply-template", messages=[{"role": r, "content": c} for r, c in TURNS])
    return {
        "prompt": prompt,
        "steps": steps,
        "samples": [tokenize(sample) for sample in SAMPLES],
        "turns": [content for _, content in TURNS],
        "chat": tokenize(chat["prompt"])["tokens"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", type=Path)
    model = parser.parse_args().model
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--port {port} --ctx-size 256 --device none --threads 1 --log-disable".split()
    with tempfile.TemporaryDirectory() as folder:
        decoded = Path(folder, "decoded.gguf")
        decode = ["llama-quantize", "--allow-requantize", model, decoded, "F32"]
        subprocess.run(decode, check=True, stdout=subprocess.DEVNULL)
        with subprocess.Popen(["llama-server", "--model", decoded, *options]) as server:
            try:
                fields = record(port)
            finally:
                server.terminate()
    lines = [f"  {json.dumps(name)}: {json.dumps(value)}" for name, value in fields.items()]
    print("{\n" + ",\n".join(lines) + "\n}")


if __name__ == "__main__":
    main()
