import asyncio
import json
import sys
from contextlib import nullcontext
from functools import wraps
from pathlib import Path
from random import random

import inspect_ai
from inspect_ai._eval.task import sandbox as sandbox_start
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import Score, accuracy, scorer
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import tool
from inspect_ai.util import sandbox
from inspect_ai.util._sandbox.docker.docker import DockerSandboxEnvironment
from true_times import note, time_calls, timing

SHELL = ["sh", "-c"]


@tool
def shell():
    async def execute(command: str):
        """Run a command.

        Args:
            command: The command.
        """
        return (await sandbox().exec([*SHELL, command])).stdout

    return execute


@scorer(metrics=[accuracy()])
def made():
    async def score(state, target):
        with timing("verify"):
            return Score(value="C" if (await sandbox().exec(["test", "-e", "/made"])).success else "I")

    return score


def noted_random_wait():
    """Inspect waits this long before it starts a sandbox, inside `init`."""
    note("random wait", seconds := random())
    return seconds


def time_the_tools_commands():
    """Inside what Inspect times. Around it, ours would include Inspect's logging, which load can lengthen."""
    original = DockerSandboxEnvironment.exec

    @wraps(original)  # Inspect reads its signature
    async def timed(self, cmd, **options):
        with timing("exec") if cmd[:2] == SHELL else nullcontext():
            return await original(self, cmd, **options)

    DockerSandboxEnvironment.exec = timed


def main():
    image, turns = sys.argv[1], [*json.loads(sys.argv[2]), [0.3, None]]

    async def reply(messages, *_):
        seconds, command = turns[sum(message.role == "assistant" for message in messages)]
        await asyncio.sleep(seconds)
        note("model", seconds)
        output = ModelOutput.for_tool_call("mockllm", "shell", {"command": command})
        output = output if command else ModelOutput.from_content("mockllm", "Done.")
        output.usage = ModelUsage()  # or it would download a tokenizer
        return output

    service = {"image": image, "x-local": True, "command": "sleep 600", "network_mode": "none"}
    Path("compose.yaml").write_text(
        json.dumps({"services": {"default": service | {"stop_grace_period": "0s"}}})
    )
    time_calls(DockerSandboxEnvironment, "sample_init", "startup")
    time_calls(DockerSandboxEnvironment, "connection", "startup")
    time_calls(DockerSandboxEnvironment, "sample_cleanup", "teardown")
    time_the_tools_commands()
    sandbox_start.random = noted_random_wait
    task = inspect_ai.Task(
        dataset=[Sample(input="Make a file.")],
        solver=[use_tools(shell()), generate()],
        scorer=made(),
        sandbox=("docker", "compose.yaml"),
    )
    model = get_model("mockllm/model", custom_outputs=reply)
    [log] = inspect_ai.eval(task, model=model, display="none")
    assert log.status == "success", log.error
