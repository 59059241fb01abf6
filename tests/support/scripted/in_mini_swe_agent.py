import json
import subprocess
import sys
import time
from pathlib import Path

import litellm
from minisweagent.agents.default import DefaultAgent
from minisweagent.environments.docker import DockerEnvironment
from minisweagent.models.litellm_textbased_model import LitellmTextbasedModel
from true_times import note

SUBMIT = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"


class ScriptedModel(LitellmTextbasedModel):
    def _query(self, messages, **options):
        turn = sum(message["role"] == "assistant" for message in messages)
        seconds, command = [*json.loads(sys.argv[2]), [0.3, SUBMIT]][turn]
        time.sleep(seconds)
        if turn:  # the trajectory has no time from before the first reply
            note("model", seconds)
        message = {"role": "assistant", "content": f"```mswea_bash_command\n{command}\n```"}
        return litellm.ModelResponse(choices=[{"message": message}])

    def _calculate_cost(self, response):
        return {"cost": 0.0}


def main():
    environment = DockerEnvironment(
        image=sys.argv[1], run_args=["--rm", "--network=none"], interpreter=["sh", "-c"]
    )
    execute = environment.execute

    def timed(action):
        began = time.monotonic()
        output = execute(action)  # the last command raises, and has no time in the trajectory
        note("exec", time.monotonic() - began)
        return output

    environment.execute = timed
    agent = DefaultAgent(
        ScriptedModel(model_name="scripted"),
        environment,
        system_template="Help.",
        instance_template="{{task}}",
        output_path=Path("scripted.traj.json"),
    )
    try:
        agent.run("Make a file.")
    finally:
        # Its own clean-up goes on in the background, after this program has ended.
        subprocess.run(["docker", "rm", "--force", environment.container_id], check=True)
        environment.container_id = None
