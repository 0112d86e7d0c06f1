"""How leads have set the agent up, as a value that a run freezes."""

from agent.models import Guidance, Topic
from approvals.models import RemoteTool
from core.compiled import compiled
from core.values import Value


class GuidanceEntry(Value):
    pk: int
    shop_name: str
    tone: str
    instructions: str
    hosts: str
    small_model_for_general: bool


class TopicEntry(Value):
    name: str
    description: str
    handling: Topic.Handling


class RemoteEntry(Value):
    pk: int
    server: str
    name: str
    description: str
    takes: str
    digest: str
    lanes: tuple[str, ...]
    read_only: bool
    customer_argument: str


class Setup(Value):
    guidance: GuidanceEntry
    topics: tuple[TopicEntry, ...] = ()
    remote_tools: tuple[RemoteEntry, ...] = ()


_topics = compiled(Topic.objects.all)
_remote_tools = compiled(RemoteTool.in_use)


def load_setup() -> Setup:
    return Setup(
        guidance=GuidanceEntry.model_validate(Guidance.current()),
        topics=tuple(TopicEntry.model_validate(topic) for topic in _topics()),
        remote_tools=tuple(
            RemoteEntry(**vars(tool), pk=tool.pk, server=tool.server.name, takes=tool.schema)
            for tool in _remote_tools()
        ),
    )
