import asyncio
import json
import time

from harbor.agents.base import BaseAgent
from harbor.models.trajectories import Agent, Step, ToolCall, Trajectory
from true_times import note, time_calls


class ScriptedAgent(BaseAgent):
    """It records its model's times as Terminus-2 does, and its commands' in each tool call's `extra`."""

    @staticmethod
    def name():
        return "scripted"

    def version(self):
        return "1"

    async def setup(self, environment):
        pass

    async def run(self, instruction, environment, context):
        steps, model_ms = [Step(step_id=1, source="user", message=instruction)], []
        for number, (seconds, command) in enumerate(json.loads(instruction), 2):
            asked = time.monotonic()
            await asyncio.sleep(seconds)
            answered = time.monotonic()
            result = await environment.exec(command)
            extra = {"duration_ms": 1000 * (time.monotonic() - answered), "exit_code": result.return_code}
            model_ms.append(1000 * (answered - asked))
            note("model", seconds)
            note("exec", extra["duration_ms"] / 1000)
            call = ToolCall(
                tool_call_id="1", function_name="bash", arguments={"command": command}, extra=extra
            )
            steps.append(Step(step_id=number, source="agent", message="", tool_calls=[call]))
        context.metadata = {"api_request_times_msec": model_ms}
        trajectory = Trajectory(agent=Agent(name=self.name(), version=self.version()), steps=steps)
        (self.logs_dir / "trajectory.json").write_text(json.dumps(trajectory.to_json_dict()))


def main():
    from harbor.cli.main import app
    from harbor.environments.docker.docker import DockerEnvironment
    from harbor.verifier.verifier import Verifier

    time_calls(DockerEnvironment, "start", "startup")
    time_calls(DockerEnvironment, "stop", "teardown")
    time_calls(Verifier, "verify", "verify")
    app()
