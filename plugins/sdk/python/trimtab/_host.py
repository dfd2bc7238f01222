"""The real host, behind `Context`. The bindings that it imports exist only inside a component."""

import builtins
import json
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from componentize_py_types import Err
from wit_world.imports import admission, context, http, types
from wit_world.imports import namespace as wit_namespace

from ._context import Child, Context, Level, Requester, Response
from ._types import Failure, Health, Object, ObjectRef


def parse(text: str | None) -> Any:
    return None if text is None else json.loads(text)


def lower_ref(ref: ObjectRef) -> types.ObjectRef:
    return types.ObjectRef(ref.api_version, ref.kind, ref.namespace, ref.name)


def lift_child(child: context.Child) -> Child:
    health = Health()
    match child.health:
        case types.Health_Progressing(reason):
            health = Health.progressing(reason.code, reason.message)
        case types.Health_Failed(reason):
            health = Health.failed(reason.code, reason.message)
    ref = child.target
    return Child(ObjectRef(ref.api_version, ref.kind, ref.name, ref.namespace), parse(child.live), health)


def read[T](ask: Callable[[], T]) -> T | None:
    """Only a kind that is not installed counts as having no objects."""
    try:
        return ask()
    except Err as error:
        match error.value:
            case context.ReadError_Denied(message):
                raise Failure("ReadDenied", message, permanent=True) from None
            case context.ReadError_Unavailable(message):
                raise Failure("ReadFailed", message) from None
        return None


class Host(Context):
    def config(self) -> Any:
        return parse(context.config())

    def memo(self) -> str | None:
        return context.memo()

    def get(self, target: ObjectRef) -> Any:
        return parse(read(lambda: context.get(lower_ref(target))))

    def list(
        self,
        api_version: str,
        kind: str,
        *,
        namespace: str | None = None,
        labels: str | None = None,
        field: tuple[str, str] | None = None,
    ) -> builtins.list[Object]:
        query = context.Query(api_version, kind, namespace, labels, context.FieldMatch(*field) if field else None, None)
        return [parse(text) for text in read(lambda: context.list(query)) or []]

    def children(self) -> builtins.list[Child]:
        return [lift_child(child) for child in read(context.children) or []]

    def holding(self, target: ObjectRef) -> bool:
        return context.holding(lower_ref(target))

    def is_namespace_terminating(self) -> bool:
        return wit_namespace.is_terminating()

    def parent(self) -> Any:
        return parse(context.parent())

    def requester(self) -> Requester | None:
        asker = admission.asked_by()
        return None if asker is None else Requester(asker.username, asker.groups, asker.is_final)

    def managed_fields(self) -> Any:
        return parse(context.managed_fields())

    def parse_manifests(self, text: bytes) -> builtins.list[Object]:
        try:
            return [parse(document) for document in context.parse_manifests(text)]
        except Err as error:
            raise Failure("InvalidManifests", error.value, permanent=True) from None

    def now(self) -> datetime:
        return datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=context.now())

    def random(self, count: int) -> bytes:
        return context.random(count)

    def log(self, level: Level, message: str, **fields: object) -> None:
        context.log(context.Level[level.upper()], message, json.dumps(fields, default=str))

    def send(
        self,
        method: str,
        url: str,
        *,
        headers: Mapping[str, str] | None = None,
        body: bytes = b"",
        peer: ObjectRef | None = None,
        tls_secret: str | None = None,
    ) -> Response:
        to = lower_ref(peer) if peer else None
        secret = None if tls_secret is None else lower_ref(ObjectRef("v1", "Secret", tls_secret))
        try:
            response = http.send(http.Request(method, url, [*(headers or {}).items()], body, to, secret, None))
        except Err as error:
            denied = isinstance(error.value, http.Error_Denied)
            raise Failure("HttpDenied" if denied else "HttpFailed", error.value.value, permanent=denied) from None
        return Response(response.status, response.headers, response.body)
