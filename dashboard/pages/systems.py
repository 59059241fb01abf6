"""The three published systems, side by side. Each fact is the publisher's account, not our measurement."""

from dataclasses import dataclass

ASPECTS = ("Isolation", "Image format", "Loading", "Pooling", "State", "Resources", "Public code")
_UNKNOWN = "Our sources do not say."


@dataclass(frozen=True, slots=True)
class System:
    name: str
    publisher: str
    source: str
    read: str
    """How directly the source was checked."""
    facts: tuple[str, ...]
    """One for each of ASPECTS."""


SYSTEMS = (
    System(
        "DSec",
        "DeepSeek",
        "https://arxiv.org/abs/2609.22978",
        "We read a third party’s transcription of the paper, without its figures.",
        (
            "Four kinds under one SDK: pooled containers, containers, Firecracker microVMs and QEMU VMs.",
            "EROFS. The base, the workspace and the toolkit are separate layers, stacked by overlayfs.",
            "Metadata sits on the node; file data comes from 3FS when it is read.",
            "FnCall serves calls from containers created in advance.",
            "Pausing freezes a container, or snapshots a microVM.",
            "MicroVMs share a page cache, and CPU classes shield urgent work from background load.",
            "None for the platform. Its OverlayBD storage code is shared with AgentENV.",
        ),
    ),
    System(
        "WeEnv",
        "Tencent WeChat",
        "https://arxiv.org/abs/2609.30766",
        "We read summaries of the paper, but not the paper itself.",
        (
            _UNKNOWN,
            "Each component is published as its own group of layers; overlayfs joins them at the start.",
            "File contents are fetched when they are read.",
            _UNKNOWN,
            _UNKNOWN,
            "CPU and memory quotas track cgroup usage, read every 200 ms. They rise quickly and fall slowly.",
            "None.",
        ),
    ),
    System(
        "AgentENV",
        "Moonshot AI, kvcache-ai",
        "https://github.com/kvcache-ai/AgentENV",
        "We read the publisher’s repository, at commit e3dcc6a.",
        (
            "A Firecracker microVM for each sandbox.",
            "OverlayBD layers, for both disk and memory.",
            "A sandbox is restored from a snapshot, whose blocks are fetched when they are touched.",
            "Network slots and processes are kept ready.",
            "Pause, resume, incremental snapshots and fork.",
            "Memory is overcommitted in production.",
            "Yes, under the MIT licence, with an E2B-compatible API.",
        ),
    ),
)
