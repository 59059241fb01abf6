"""mini-swe-agent's trajectories. Each message may carry the moment at which it was complete."""

import re
from collections.abc import Iterator
from typing import Annotated, Any

from msgspec import Meta, Struct, field

from measurements.errors import InputError
from measurements.formats.checks import LATEST
from measurements.jobs.readers.documents import LogFile, exit_code, shaped
from measurements.jobs.readers.elapsed import elapsed
from measurements.jobs.rollout import Rollout, Span, command_text, key_of, label

NAME = "mini-swe-agent"
ADVICE = {
    **dict.fromkeys(
        ("startup", "verify", "teardown"),
        "mini-swe-agent times only its turns. Run it through Harbor, or write a spans CSV.",
    ),
    **dict.fromkeys(
        ("model", "exec"), "Use version 2 or later, with `--yolo`, so that no turn waits for you."
    ),
}

_CODE_BLOCK = re.compile(r"```(?:bash|mswea_bash_command)[ \t]*\n(.*?)(?:\n```|\Z)", re.DOTALL)
_RETURN_CODE = re.compile(r"<returncode>(-?\d{1,9})</returncode>")
_KILLED_IN_VERSION_1 = re.compile(r"The last command <command>.*</command> timed out", re.DOTALL)
# Its Docker and Singularity environments raise these when the sandbox does not start.
FAILED_STARTS = ("CalledProcessError", "TimeoutExpired")
# In these a person approves or types each command, so a command's time includes theirs.
_ATTENDED = ("confirm", "human")

_Moment = Annotated[float, Meta(ge=0, le=LATEST.timestamp())]


class _Action(Struct):
    command: str = ""


class _Extra(Struct):
    timestamp: _Moment | None = None
    actions: list[_Action] | None = None
    returncode: Any = None
    exception_type: Any = None


class _Message(Struct):
    role: str = ""
    content: Any = None
    extra: _Extra | None = None
    timestamp: _Moment | None = None
    """Where version 1 has it."""


class _Settings(Struct):
    mode: Any = None
    image: Any = None
    cwd: Any = None


class _Config(Struct):
    agent: _Settings = field(default_factory=_Settings)
    environment: _Settings = field(default_factory=_Settings)
    environment_type: str = ""


class _Info(Struct):
    config: _Config = field(default_factory=_Config)
    exit_status: str | None = None


class _Trajectory(Struct):
    messages: list[_Message]
    info: _Info = field(default_factory=_Info)
    instance_id: str | None = None


def recognises(document: Any) -> bool:
    match document:
        case {"trajectory_format": str(name)}:
            return name.startswith(NAME)
        case {"messages": list(), "info": dict()}:
            return "trajectory" not in document
        case [{"role": "system"}, {"role": "user"}, {"role": "assistant", "content": str(reply)}, *_]:
            return bool(_CODE_BLOCK.search(reply))  # the first versions saved only the messages
    return False


def read(document: Any, file: LogFile) -> Iterator[Rollout]:
    trajectory = _shaped(document)
    rollout, messages = _rollout(trajectory, file), trajectory.messages
    has_begun = rollout.turns or rollout.started is not None
    if messages and not (has_begun or trajectory.info.exit_status):
        raise InputError("the rollout has no reply and no exit status: it is still running, or was killed")
    marks = [_mark_of(message) for message in messages] if has_begun else []
    yield from file.twins.unless_copy(rollout, file.path, marks)


def rollout_of(document: Any, file: LogFile) -> Rollout:
    return _rollout(_shaped(document), file)


def _shaped(document: Any) -> _Trajectory:
    return shaped({"messages": document} if isinstance(document, list) else document, _Trajectory)


def _rollout(trajectory: _Trajectory, file: LogFile) -> Rollout:
    config, status = trajectory.info.config, trajectory.info.exit_status or ""
    moments = [moment for moment in map(_moment_of, trajectory.messages) if moment is not None]
    if moments != sorted(moments):
        raise InputError("its messages' times go backwards; did the clock change?")
    spans = _spans(trajectory.messages, is_attended=config.agent.mode in _ATTENDED)
    name = label(trajectory.instance_id or file.path.name.removesuffix(".json").removesuffix(".traj"))
    image, workdir = config.environment.image, config.environment.cwd
    failure = "" if status in ("", "Submitted") or not status.isidentifier() else label(status)
    return Rollout(
        format=NAME,
        key=key_of(NAME, name, moments[:1] or [span.command for span in spans]),
        name=name,
        spans=spans,
        total=elapsed(moments[0], moments[-1], "the rollout") if len(moments) > 1 else None,
        started=moments[0] if moments else None,
        turns=sum(span.phase == "model" for span in spans),
        task=name,
        backend=label(config.environment_type.rpartition(".")[2].removesuffix("Environment").lower()),
        failure=failure,
        # Version 1 saves no messages when the sandbox does not start.
        lost=bool(failure and not trajectory.messages) or status in FAILED_STARTS,
        image=label(image) if isinstance(image, str) else "",
        workdir=label(workdir) if isinstance(workdir, str) and workdir.startswith("/") else "",
    )


def _moment_of(message: _Message) -> float | None:
    moment = message.extra.timestamp if message.extra else None
    return message.timestamp if moment is None else moment


def _mark_of(message: _Message) -> tuple[object, ...]:
    actions = (message.extra and message.extra.actions) or ()
    return _moment_of(message) or str(message.content), *(action.command for action in actions)


def _spans(messages: list[_Message], is_attended: bool) -> list[Span]:
    """The time before a reply is the model's, and the time before a command's result is the command's."""
    spans: list[Span] = []
    commands: list[Span] = []
    answered, last, missed_a_time = 0, None, False
    for message in messages:
        extra, moment = message.extra or _Extra(), _moment_of(message)
        is_reply = message.role == "assistant" or extra.actions is not None
        is_result = not is_reply and answered < len(commands)
        seconds = None if moment is None or last is None else moment - last
        if seconds and (missed_a_time or not (is_reply or (is_result and not is_attended))):
            spans.append(Span("unknown", seconds))
            seconds = None
        if moment is not None:
            last, missed_a_time = moment, False
        elif is_reply or is_result:
            missed_a_time = True
        if is_reply:
            commands, answered = [Span("exec", None, text) for text in _commands(message, extra)], 0
            spans += [Span("model", seconds), *commands]
        elif is_result:
            commands[answered].exit_code = _status(message, extra)
            commands[answered].timed_out = _timed_out(message, extra)
            answered += 1
            if len(commands) == 1:
                commands[0].seconds = seconds
            elif seconds:  # one reply's results are stamped together, after its last command
                spans.append(Span("exec", seconds))
    return spans


def _commands(reply: _Message, extra: _Extra) -> list[str]:
    if extra.actions is not None:
        return [command_text(action.command) for action in extra.actions]
    blocks = _CODE_BLOCK.findall(reply.content) if isinstance(reply.content, str) else []
    return [command_text(blocks[0])] if len(blocks) == 1 else []  # it runs nothing unless there is just one


def _status(result: _Message, extra: _Extra) -> int | None:
    found = _RETURN_CODE.match(result.content) if isinstance(result.content, str) else None
    return exit_code(int(found[1]) if found and extra.returncode is None else extra.returncode)


def _timed_out(result: _Message, extra: _Extra) -> bool:
    """Each environment has its own error for it."""
    if extra.exception_type is not None:
        return "Timeout" in str(extra.exception_type)
    return isinstance(result.content, str) and bool(_KILLED_IN_VERSION_1.match(result.content))
